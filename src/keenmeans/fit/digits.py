"""The best classes whose edges have few significant digits.

No such edge parts two values that round up to the same number. So each run of them is one weighted
value to the exact solver, at their mean.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ..base.arrays import Floats
from ..base.checks import positive_integer
from ..base.errors import InputError, Setting, nothing_to_cluster, warn
from ..base.times import in_words
from ..data.sources import Piece
from ..data.spec import Spec
from ..exact.classes import CENTER, COST, TABLE_ROWS, WEIGHT
from ..exact.histogram import Strips, single_values
from ..exact.ordered import optimal_cuts
from ..model.models import CutModel
from ..objectives import SQUARED
from .column import measure_classes, merge_measures, rescaled_column
from .dataset import Dataset

MOST_DIGITS = 6


def rounded_up(values: Floats, digits: int) -> Floats:
    """To the least number of so many significant digits that is not below each."""
    with np.errstate(all="ignore"):
        places = np.where(values == 0, 0, np.floor(np.log10(np.abs(values))) + 1 - digits).clip(
            -300, 300
        )
        up, down = 10.0 ** np.maximum(places, 0), 10.0 ** np.maximum(-places, 0)
        steps = np.rint(values / up * down)
        found: Floats = (steps + (steps * up / down < values)) * up / down + 0.0
    return found


def _runs(piece: Piece, spec: Spec, digits: int) -> Strips:
    parts = [Strips(*np.empty((6, 0)))]
    for _, _, values, weights in piece.blocks(spec):
        column = values[:, 0].astype(np.float64)
        if weights is not None:
            column, weights = column[weights > 0], weights[weights > 0]
        strips = single_values(column, weights)
        keys = rounded_up(strips.lows, digits)
        strips = strips._replace(lows=spec.transform.apply(strips.lows), highs=keys)
        parts.append(strips.grouped(np.flatnonzero(np.diff(keys, prepend=-np.inf))))
    return _join(parts)


def _join(parts: Sequence[Strips]) -> Strips:
    """A strip's high is its key, in the data's own units."""
    strips = Strips(*(np.concatenate(field) for field in zip(*parts, strict=True)))
    strips = strips.select(np.lexsort([strips.lows, strips.highs]))
    return strips.grouped(np.flatnonzero(np.diff(strips.highs, prepend=-np.inf)))


def fit_digits(dataset: Dataset, k: int, digits: int) -> CutModel:
    """The model's limits are the least such edges that give its classes."""
    spec, source = dataset.spec, dataset.source
    if (digits := positive_integer("digits", digits)) > MOST_DIGITS:
        raise ValueError(f"digits must be at most {MOST_DIGITS}, not {digits}")
    if spec.time or dataset.options.limits:
        other = dataset.options.limits.setting if dataset.options.limits else in_words(spec.time)
        raise InputError(Setting("digits", digits), " cannot be combined with ", other)
    strips = source.fold(partial(_runs, spec=spec, digits=digits), _join)
    if not len(strips.lows):
        raise nothing_to_cluster(0)
    cuts = optimal_cuts(SQUARED, strips.lows + strips.heads, strips.weights, k)
    classes, table = strips.grouped(cuts[:-1]), np.zeros((TABLE_ROWS, len(cuts) - 1))
    table[CENTER] = classes.lows + classes.heads
    table[COST] = classes.errors
    table[WEIGHT] = classes.weights
    limits = np.append(classes.highs[:-1], np.inf)
    if len(limits) < k:
        warn(
            f"edges of {digits} digit{'s' * (digits > 1)} can make only {len(limits)} of "
            f"the {k} classes"
        )
    model = replace(CutModel.of_table(spec, table, classes.counts), optimal=False)
    lows, highs, sizes = source.fold(
        partial(measure_classes, spec=spec, limits=limits, in_points=False), merge_measures
    )
    centers = np.clip(spec.transform.undo(model.points), lows[:, None], highs[:, None])
    model = replace(
        model, centers=centers, sizes=sizes.astype(np.int64), lows=lows, highs=highs, limits=limits
    )
    return rescaled_column(model, dataset)
