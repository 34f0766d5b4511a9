"""Feeding one column to the exact solver: sorted whole, or by passes."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..base.arrays import Array, Floats, exact_float, plain
from ..base.errors import nothing_to_cluster
from ..data.sources import BLOCK_CELLS, ArraySource, Piece, Source
from ..data.spec import Spec
from ..data.weights import weight_range
from ..exact.classes import COST, WEIGHT
from ..exact.histogram import Values
from ..exact.ordered import shrink_weights, solve_unsorted, weight_exponent
from ..exact.passes import solve_by_passes
from ..objectives import SQUARED

MOST_FOR_ONE_CALL = 400_000  # values; beyond it, two passes beat the sort
MOST_CLASSES_BY_PASSES = 32  # in memory; with more, few strips can be ruled out
SURVEYED = 1024

# A class table, and the classes' sizes unless weightless rows have yet to be counted.
Classes: TypeAlias = tuple[Floats, Array | None]


class Survey(NamedTuple):
    """What a first pass learns."""

    rows: int  # that are not missing
    weightless: int
    lightest: float
    heaviest: float
    sample: Floats


def _thinned(values: Array) -> Array:
    return values[:: len(values) // SURVEYED + 1]


def _survey(piece: Piece, spec: Spec) -> Survey:
    found = []
    for _, _, values, weights in piece.blocks(spec):
        if weights is None or not len(weights):
            found.append(
                Survey(
                    len(values),
                    0,
                    1.0 if len(values) else math.inf,
                    float(len(values) > 0),
                    _thinned(values[:, 0]),
                )
            )
            continue
        n, column = len(values), values[:, 0]
        if not (lightest := weights.min()):
            column, lightest = column[weights > 0], weights.min(where=weights > 0, initial=np.inf)
        found.append(Survey(n, n - len(column), lightest, weights.max(), _thinned(column)))
    return _merge_surveys(found)


def _merge_surveys(parts: Sequence[Survey]) -> Survey:
    return Survey(
        sum(part.rows for part in parts),
        sum(part.weightless for part in parts),
        min((part.lightest for part in parts), default=math.inf),
        max((part.heaviest for part in parts), default=0.0),
        _thinned(np.concatenate([np.empty(0), *(part.sample for part in parts)])),
    )


def _weighty_blocks(
    piece: Piece, spec: Spec, exponent: int, check: bool, sift: bool
) -> Iterator[Values]:
    for _, _, values, weights in piece.blocks(spec, BLOCK_CELLS * (1 if check else 4), check):
        column = spec.transform.apply(values[:, 0]) if spec.transform.log else values[:, 0]
        if weights is not None and sift:
            column, weights = column[weights > 0], weights[weights > 0]
        weights = None if weights is None else plain(shrink_weights(weights, exponent))
        yield plain(column, exact_float(column.dtype)), weights


def _visit_blocks(piece: Piece, visit: Callable[[Iterable[Values]], Any], **settings: Any) -> Any:
    return visit(_weighty_blocks(piece, **settings))


def _by_passes(source: Source, spec: Spec, k: int, patient: bool) -> Classes | None:
    survey = None
    extremes = (1.0, 1.0)
    if isinstance(source, ArraySource) and source.weighted and source.in_memory:
        extremes = weight_range(source.whole().weights, source.threads)
    if (
        isinstance(source, ArraySource)
        and (source.in_memory or not source.weighted)
        and extremes[0]
    ):
        sample = _thinned(source.header.values[:, 0]).astype(np.float64)
        sample = sample[(sample > (-1 if spec.transform.log else -np.inf)) & (sample < np.inf)]
        survey = Survey(len(source.header.values), 0, *extremes, sample) if len(sample) else None
    survey = survey or source.fold(partial(_survey, spec=spec), _merge_surveys)
    if survey.rows == survey.weightless:
        raise nothing_to_cluster(survey.rows)
    exponent = weight_exponent(survey.heaviest, survey.lightest, survey.rows)

    passes = itertools.count()

    def fold(visit: Any, merge: Any) -> Any:
        check = next(passes) == 0  # later passes pick values by range, which leaves out NaN
        return source.fold(
            partial(
                _visit_blocks,
                visit=visit,
                spec=spec,
                exponent=exponent,
                check=check,
                sift=survey.weightless > 0,
            ),
            merge,
        )

    found = solve_by_passes(fold, spec.transform.apply(survey.sample), k, patient)
    if found is None:
        return None
    with np.errstate(over="ignore"):
        found[0][[COST, WEIGHT]] = np.ldexp(found[0][[COST, WEIGHT]], exponent)
    return found[0], None if survey.weightless else found[1]


def _by_sorting(source: Source, spec: Spec, k: int) -> Classes:
    _, _, rows, weights = source.whole().block(slice(0, None), spec)
    if not len(rows) or (weights is not None and not weights.any()):
        raise nothing_to_cluster(len(rows))
    values = rows[:, 0].astype(np.float64, copy=False)
    values = spec.transform.apply(values) if spec.transform.log else values
    table = solve_unsorted(spec.objective, values, weights, k, getattr(source, "threads", 1))
    return table, table[WEIGHT] if weights is None else None


def solve_in_chunks(source: Source, spec: Spec, k: int) -> Classes:
    found = _by_passes(source, spec, k, patient=True)
    assert found is not None
    return found


def solve_in_memory(source: Source, spec: Spec, k: int) -> Classes:
    n = len(source.header.values) * (1 + source.weighted)
    if n > MOST_FOR_ONE_CALL and k <= MOST_CLASSES_BY_PASSES and spec.objective == SQUARED:
        return _by_passes(source, spec, k, patient=False) or _by_sorting(source, spec, k)
    return _by_sorting(source, spec, k)
