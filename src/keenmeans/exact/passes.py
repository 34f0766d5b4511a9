"""The squared-cost optimum from a few passes, without sorting or holding the column.

The column is known as strips. Moving each strip's weight to its two ends, keeping its mean, gives a
small column whose pruning shows which strips an optimal cut can fall inside. The next pass looks
closer at those alone. When there are none, the strips' means have the column's own optimum.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from ..base.arrays import Array, Floats, Indices
from ..objectives import SQUARED
from .classes import CENTER, COST, HIGH, LIMIT, LOW, TABLE_ROWS, WEIGHT
from .histogram import (
    Strips,
    Values,
    grid_for,
    join_strips,
    join_values,
    single_values,
    strips_between,
    strips_on_grid,
    values_within,
)
from .ordered import narrow, optimal_cuts, tabulate
from .pruning import ACCURACY

# Runs a visitor over every part of a column and merges the results.
Fold: TypeAlias = Callable[[Callable[[Iterable[Values]], Any], Callable[[Sequence[Any]], Any]], Any]

MOST_COLLECTED = 1 << 19
FEWEST_BINS, MOST_BINS = 1 << 14, 1 << 19
MOST_STRIPS = 1 << 22


def _cuts_of_means(strips: Strips, k: int) -> tuple[Indices, float]:
    """The best cuts between strips, and the weighted square of how far rounding moved them."""
    origin = strips.lows[len(strips.lows) // 2]
    with np.errstate(all="ignore"):
        spans = strips.highs - strips.lows
        means = (strips.lows - origin) + strips.heads
        blur = float((strips.weights * np.square(np.abs(means) + 1e3 * spans)).sum() * 2.0**-104)
        if not np.all(means[1:] > means[:-1]) or not blur < math.inf:
            means = np.fmin(np.fmax(strips.lows + strips.heads, strips.lows), strips.highs)
            blur = math.inf
    return optimal_cuts(SQUARED, means, strips.weights, k), blur


def _is_sharp(blur: float, cost: float) -> bool:
    """Moving the values by a weighted square of `blur` changes a cost by 2 √(blur · cost)."""
    return 1e-280 < cost < 1e280 and blur <= (ACCURACY / 2) ** 2 * cost


def _spread(strips: Strips) -> tuple[Floats, Floats, Indices, float]:
    """Values and weights at the strips' ends, where each one's first is, and the cost so added."""
    wide = strips.highs > strips.lows
    firsts = np.cumsum(wide + 1) - wide - 1
    values, weights = np.empty((2, len(wide) + np.count_nonzero(wide)))
    spans = strips.highs - strips.lows
    share = np.clip(strips.heads / np.where(wide, spans, 1.0), 1e-30, 1 - 1e-16) * wide
    values[firsts + wide], weights[firsts + wide] = strips.highs, strips.weights * share
    values[firsts], weights[firsts] = strips.lows, strips.weights * (1 - share)
    added = (strips.weights * share * (1 - share) * spans * spans - strips.errors).sum()
    return values, np.maximum(weights, 5e-324), firsts, float(added)


def _is_near_optimal(strips: Strips, k: int, cost: float) -> bool:
    """Whether the spread column's exact optimum, a lower bound, vouches for `cost`."""
    values, weights, _, added = _spread(strips)
    if added > 1e3 * ACCURACY * cost:
        return False
    cuts = optimal_cuts(SQUARED, values, weights, k)
    least = tabulate(SQUARED, values, weights, cuts)[COST].sum()
    return bool(cost - (least - added) <= 2 * ACCURACY * cost)


def _open_strips(strips: Strips, k: int, stalled: bool) -> tuple[Indices, Array]:
    """The best cuts between the strips, and which strips might hide a better one."""
    wide = strips.highs > strips.lows
    if not wide.any():
        return optimal_cuts(SQUARED, strips.lows, strips.weights, k), wide
    cuts, blur = _cuts_of_means(strips, k)
    cost = sum(strips.grouped(cuts[:-1]).errors.tolist())
    if len(wide) <= k or not 1e-280 < cost < 1e280:
        return cuts, wide & (k > 1 or not cost < math.inf)
    if k == 1 or (stalled and _is_near_optimal(strips, k, cost)):
        return cuts, np.zeros_like(wide)
    if not _is_sharp(blur, cost):
        return cuts, wide
    values, weights, firsts, added = _spread(strips)
    return cuts, wide & narrow(SQUARED, values, weights, k, cost + added).possible[firsts + 1]


def _bounds_of(strips: Strips, chosen: Array) -> Floats:
    """Just below each run of chosen strips, then its top; infinity closes the list."""
    changes = np.flatnonzero(np.diff(chosen, prepend=False, append=False))
    bounds = np.full(len(changes) + 1, np.inf)
    with np.errstate(over="ignore"):
        bounds[:-1:2] = np.nextafter(strips.lows[changes[::2]], -np.inf)
    bounds[1::2] = strips.highs[changes[1::2] - 1]
    return bounds


def _edges_inside(strips: Strips, bins: int) -> Floats:
    """Edges that part each strip evenly, the looser the finer, and at every power of two."""
    half_spans = strips.highs / 2 - strips.lows / 2
    looseness = np.cbrt(
        strips.weights
        / strips.weights.max()
        * np.square(half_spans / max(half_spans.max(), 5e-324))
    )
    parts = 2 + (bins / 2 * (looseness / max(looseness.sum(), 5e-324) + 1 / len(looseness))).astype(
        np.int64
    )
    owners = np.repeat(np.arange(len(parts)), parts)
    firsts = np.repeat(np.cumsum(parts) - parts, parts)
    share = (np.arange(len(owners)) - firsts + 1) / parts[owners]
    edges = strips.lows[owners] * (1 - share) + strips.highs[owners] * share
    powers = np.ldexp(1.0, np.arange(-1074, 1024))
    return np.unique(np.concatenate([edges, strips.lows, strips.highs, powers, -powers, [np.inf]]))


def _classes(strips: Strips, cuts: Indices) -> tuple[Floats, Floats]:
    """The class table, and each class's number of values."""
    classes = strips.grouped(cuts[:-1])
    if np.array_equal(strips.lows, strips.highs):
        return tabulate(SQUARED, strips.lows, strips.weights, cuts), classes.counts
    table = np.empty((TABLE_ROWS, len(classes.lows)))
    centers = np.clip(classes.lows + classes.heads, classes.lows, classes.highs)
    table[CENTER], table[COST], table[WEIGHT] = centers, classes.errors, classes.weights
    table[LOW], table[HIGH], table[LIMIT, -1] = classes.lows, classes.highs, np.inf
    before_next = np.nextafter(classes.lows[1:], -np.inf)
    table[LIMIT, :-1] = np.clip(centers[:-1] / 2 + centers[1:] / 2, classes.highs[:-1], before_next)
    return table, classes.counts


def solve_by_passes(
    fold: Fold, sample: Floats, k: int, patient: bool
) -> tuple[Floats, Floats] | None:
    """The class table and each class's number of values, given any sample of the column.

    Unless `patient`, returns None where pruning does not bite, as sorting is then quicker.
    """
    strips: Strips = fold(partial(strips_on_grid, grid=grid_for(np.unique(sample), k)), join_strips)
    bins, stalled, total = FEWEST_BINS, False, strips.counts.sum()
    while True:
        cuts, unsettled = _open_strips(strips, k, stalled)
        if not unsettled.any():
            return _classes(strips, cuts)
        inside = strips.counts[unsettled].sum()
        if not patient and inside > strips.counts.sum() / 3:
            return None
        if len(strips.lows) > MOST_STRIPS:
            raise ValueError(
                f"k={k} on this column needs more than {MOST_STRIPS:,} groups of values in memory "
                "to prove the optimum; lower k, round the values, or load the column whole"
            )
        stalled = len(strips.lows) > FEWEST_BINS and inside > total / 4
        bins, total = min(MOST_BINS, 32 * bins if stalled else max(bins, 256 * k)), inside
        bounds, settled = _bounds_of(strips, unsettled), strips.select(~unsettled)
        if inside > MOST_COLLECTED:
            edges = _edges_inside(strips.select(unsettled), bins)
            strips = join_strips(
                [settled, fold(partial(strips_between, bounds=bounds, edges=edges), join_strips)]
            )
            continue
        strips = join_strips(
            [settled, single_values(*fold(partial(values_within, bounds=bounds), join_values))]
        )
        cuts, blur = _cuts_of_means(strips, k)
        found = _classes(strips, cuts)
        if _is_sharp(blur, sum(found[0][COST].tolist())):
            return found
