"""Fitting one column: pick the exact solver's route, and undo the transform."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..base.arrays import Array, Floats, Labels, exact_float, plain
from ..base.errors import nothing_to_cluster
from ..data.sources import BLOCK_CELLS, ArraySource, Piece, Source
from ..data.spec import Spec
from ..exact.classes import COST, LIMIT, TABLE_ROWS, WEIGHT, label_values, widen_ranges
from ..exact.costs import POWERS
from ..exact.histogram import Values
from ..exact.kernels import kernels_for
from ..exact.ordered import shrink_weights, solve_unsorted, weight_exponent
from ..exact.passes import solve_by_passes
from ..exact.pruning import workspace_size
from ..model.models import Model, Ranges, model_of_classes
from ..transform import Transform

MOST_FOR_ONE_CALL = 400_000  # values; beyond it, two passes beat the sort
MOST_CLASSES_BY_PASSES = 32  # in memory; with more, few cells can be ruled out
SAMPLE = 1024


def solve_small(values: Floats, ordered: Floats, k: int) -> tuple[Floats, Labels] | None:
    """The flat class table and the labels from one compiled call, or None if more care is needed.

    `values` must be writable, as the kernel is compiled for that. Their `ordered` copy is used up.
    """
    n = len(values)
    table, labels = np.empty(TABLE_ROWS * k), np.empty(n, np.int32)
    memory = np.empty(n + workspace_size(n, k))
    return (
        None
        if kernels_for("squared").solve_rows(values, ordered, k, memory, table, labels)
        else (table, labels)
    )


class Survey(NamedTuple):
    """What a first pass learns."""

    rows: int  # that are not missing
    weightless: int
    lightest: float
    heaviest: float
    sample: Floats


def _thinned(values: Array) -> Array:
    return values[:: len(values) // SAMPLE + 1]


def _survey(piece: Piece, spec: Spec) -> Survey:
    found = []
    for _, _, values, weights in piece.blocks(spec):
        if weights is None:
            found.append(Survey(len(values), 0, 1.0, 1.0, _thinned(values[:, 0])))
        else:
            positive = weights > 0
            extremes = weights.min(where=positive, initial=np.inf), weights.max(initial=0.0)
            found.append(
                Survey(
                    len(values),
                    len(values) - int(positive.sum()),
                    *extremes,
                    _thinned(values[positive, 0]),
                )
            )
    return _merge_surveys(found)


def _merge_surveys(parts: Sequence[Survey]) -> Survey:
    return Survey(
        sum(part.rows for part in parts),
        sum(part.weightless for part in parts),
        min((part.lightest for part in parts), default=math.inf),
        max((part.heaviest for part in parts), default=0.0),
        _thinned(np.concatenate([np.empty(0), *(part.sample for part in parts)])),
    )


def _weighty_blocks(piece: Piece, spec: Spec, exponent: int, check: bool) -> Iterator[Values]:
    for _, _, values, weights in piece.blocks(spec, BLOCK_CELLS * (1 if check else 4), check):
        column = spec.transform.apply(values[:, 0]) if spec.transform.log else values[:, 0]
        if weights is not None:
            positive = weights > 0
            column, weights = column[positive], plain(shrink_weights(weights[positive], exponent))
        yield plain(column, exact_float(column.dtype)), weights


def _visit_blocks(piece: Piece, visit: Callable[[Iterable[Values]], Any], **settings: Any) -> Any:
    return visit(_weighty_blocks(piece, **settings))


def _by_passes(
    source: Source, spec: Spec, k: int, patient: bool
) -> tuple[Floats, Array | None] | None:
    """The class table, and the sizes unless weightless rows have yet to be counted."""
    survey = None
    if isinstance(source, ArraySource) and not source.weighted:
        sample = _thinned(source.values[:, 0]).astype(np.float64)
        sample = sample[(sample > (-1 if spec.transform.log else -np.inf)) & (sample < np.inf)]
        survey = Survey(1, 0, 1.0, 1.0, sample) if len(sample) else None
    survey = survey or source.fold(partial(_survey, spec=spec), _merge_surveys)
    if survey.rows == survey.weightless:
        raise nothing_to_cluster(survey.rows)
    exponent = weight_exponent(survey.heaviest, survey.lightest, survey.rows)

    passes = itertools.count()

    def fold(visit: Any, merge: Any) -> Any:
        check = next(passes) == 0  # later passes pick values by range, which leaves out NaN
        return source.fold(
            partial(_visit_blocks, visit=visit, spec=spec, exponent=exponent, check=check), merge
        )

    found = solve_by_passes(fold, spec.transform.apply(survey.sample), k, patient)
    if found is None:
        return None
    with np.errstate(over="ignore"):
        found[0][[COST, WEIGHT]] = np.ldexp(found[0][[COST, WEIGHT]], exponent)
    return found[0], None if survey.weightless else found[1]


def _by_sorting(source: ArraySource, spec: Spec, k: int) -> tuple[Floats, Array | None]:
    _, _, rows, weights = source.read(slice(0, len(source.values))).block(slice(0, None), spec)
    if not len(rows) or (weights is not None and not weights.any()):
        raise nothing_to_cluster(len(rows))
    values = (
        spec.transform.apply(rows[:, 0])
        if spec.transform.log
        else rows[:, 0].astype(np.float64, copy=False)
    )
    table = solve_unsorted(spec.objective, values, weights, k)
    return table, table[WEIGHT] if weights is None else None


def _measure_classes(piece: Piece, spec: Spec, limits: Floats) -> Floats:
    """Each class's range of weighty values before the transform, and its number of rows."""
    found = np.repeat([[np.inf], [-np.inf], [0.0]], len(limits), axis=1)
    for _, _, rows, weights in piece.blocks(spec):
        values, labels = plain(rows[:, 0]), np.empty(len(rows), np.int32)
        label_values(
            plain(spec.transform.apply(values)) if spec.transform.log else values, limits, labels
        )
        found[2] += np.bincount(labels, minlength=len(limits))
        if weights is not None:
            values, labels = plain(values[weights > 0]), labels[weights > 0]
        widen_ranges(values, labels, found)
    return found


def _merge_measures(parts: Sequence[Floats]) -> Floats:
    stacked = np.array(parts)
    return np.array(
        [stacked[:, 0].min(axis=0), stacked[:, 1].max(axis=0), stacked[:, 2].sum(axis=0)]
    )


def _standardised(model: Model, squared: Model) -> Model:
    """Scaling one column moves no cut, so only the costs and the remembered transform change."""
    shares, means = squared.weights / squared.weights.sum(), squared.points[:, 0]
    mean = shares @ means
    with np.errstate(over="ignore"):
        variance = squared.costs.sum() / squared.weights.sum() + shares @ np.square(means - mean)
    if not variance < np.inf or (variance < 1e-300 and len(model.sizes) > 1):
        raise ValueError(
            f"scale=True cannot standardise a column whose variance, {variance}, is beyond float64"
        )
    deviation = math.sqrt(variance) or 1.0
    transform = model.spec.transform._replace(
        mean=np.array([mean]), deviation=np.array([deviation])
    )
    with np.errstate(over="ignore"):
        costs = model.costs / deviation ** POWERS[model.spec.objective]
    spec, points = model.spec._replace(transform=transform), (model.points - mean) / deviation
    return model._replace(spec=spec, points=points, costs=costs, errors=costs[:, None])


def fit_column(source: Source, in_memory: bool, spec: Spec, k: int, scale: bool) -> Model:
    found = None
    if in_memory and isinstance(source, ArraySource):
        plain_squares = spec.objective == "squared" and not source.weighted
        if plain_squares and k <= MOST_CLASSES_BY_PASSES and len(source.values) > MOST_FOR_ONE_CALL:
            found = _by_passes(source, spec, k, patient=False)
        found = found or _by_sorting(source, spec, k)
    found = found or _by_passes(source, spec, k, patient=True)
    assert found is not None
    table, sizes = found
    model = model_of_classes(spec, table, np.zeros(0) if sizes is None else sizes)
    if sizes is None or spec.transform.log:
        lows, highs, sizes = source.fold(
            partial(_measure_classes, spec=spec, limits=table[LIMIT]), _merge_measures
        )
        undo = Transform(log=spec.transform.log).undo
        limits = np.clip(
            undo(table[LIMIT]), highs, np.append(np.nextafter(lows[1:], -np.inf), np.inf)
        )
        centers = np.clip(undo(model.points), lows[:, None], highs[:, None])
        model = model._replace(
            centers=centers, sizes=sizes.astype(np.int64), ranges=Ranges(lows, highs, limits)
        )
    if not scale:
        return model
    whole = model
    if isinstance(source, ArraySource) and source.weights is not None and in_memory:
        column = source.header._replace(values=source.values)  # only the weights' ratios count here
        source = ArraySource(column, source.weights / source.weights.max(), source.threads)
    if source.weighted or spec.objective != "squared":
        whole = fit_column(source, in_memory, spec._replace(objective="squared"), 1, False)
    return _standardised(model, whole)
