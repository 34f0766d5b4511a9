"""The squared-cost optimum from a few passes, without sorting or holding the column.

The column is known as cells. Moving each cell's weight to its two ends, keeping its mean, gives a
small column whose pruning shows which cells an optimal cut can fall inside. The next pass looks
closer at those alone. When there are none, the cells' means have the column's own optimum.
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
    Cells,
    Values,
    cells_between,
    cells_on_grid,
    grid_for,
    join_cells,
    join_values,
    single_values,
    values_within,
)
from .ordered import narrow, optimal_cuts, tabulate
from .pruning import ACCURACY

# Runs a visitor over every part of a column and merges the results.
Fold: TypeAlias = Callable[[Callable[[Iterable[Values]], Any], Callable[[Sequence[Any]], Any]], Any]

MOST_COLLECTED = 1 << 19
FEWEST_BINS, MOST_BINS = 1 << 14, 1 << 19
MOST_CELLS = 1 << 22


def _cuts_of_means(cells: Cells, k: int) -> tuple[Indices, float]:
    """The best cuts between cells, and the weighted square of the most that rounding moved them."""
    origin = cells.lows[len(cells.lows) // 2]
    with np.errstate(all="ignore"):
        spans = cells.highs - cells.lows
        means = (cells.lows - origin) + cells.heads
        blur = float((cells.weights * np.square(np.abs(means) + 1e3 * spans)).sum() * 2.0**-104)
        if not np.all(means[1:] > means[:-1]) or not blur < math.inf:
            means = np.fmin(np.fmax(cells.lows + cells.heads, cells.lows), cells.highs)
            blur = math.inf
    return optimal_cuts(SQUARED, means, cells.weights, k), blur


def _is_sharp(blur: float, cost: float) -> bool:
    """Moving the values by a weighted square of `blur` changes a cost by 2 √(blur · cost)."""
    return 1e-280 < cost < 1e280 and blur <= (ACCURACY / 2) ** 2 * cost


def _spread(cells: Cells) -> tuple[Floats, Floats, Indices, float]:
    """Values and weights at the cells' ends, where each cell's first is, and the cost so added."""
    wide = cells.highs > cells.lows
    firsts = np.cumsum(wide + 1) - wide - 1
    values, weights = np.empty((2, len(wide) + np.count_nonzero(wide)))
    spans = cells.highs - cells.lows
    share = np.clip(cells.heads / np.where(wide, spans, 1.0), 1e-30, 1 - 1e-16) * wide
    values[firsts + wide], weights[firsts + wide] = cells.highs, cells.weights * share
    values[firsts], weights[firsts] = cells.lows, cells.weights * (1 - share)
    added = (cells.weights * share * (1 - share) * spans * spans - cells.errors).sum()
    return values, np.maximum(weights, 5e-324), firsts, float(added)


def _is_near_optimal(cells: Cells, k: int, cost: float) -> bool:
    """Whether the spread column's exact optimum, a lower bound, vouches for `cost`."""
    values, weights, _, added = _spread(cells)
    if added > 1e3 * ACCURACY * cost:
        return False
    cuts = optimal_cuts(SQUARED, values, weights, k)
    least = tabulate(SQUARED, values, weights, cuts)[COST].sum()
    return bool(cost - (least - added) <= 2 * ACCURACY * cost)


def _open_cells(cells: Cells, k: int, stalled: bool) -> tuple[Indices, Array]:
    """The best cuts between the cells, and which cells might hide a better one."""
    wide = cells.highs > cells.lows
    if not wide.any():
        return optimal_cuts(SQUARED, cells.lows, cells.weights, k), wide
    cuts, blur = _cuts_of_means(cells, k)
    cost = sum(cells.grouped(cuts[:-1]).errors.tolist())
    if len(wide) <= k or not 1e-280 < cost < 1e280:
        return cuts, wide & (k > 1 or not cost < math.inf)
    if k == 1 or (stalled and _is_near_optimal(cells, k, cost)):
        return cuts, np.zeros_like(wide)
    if not _is_sharp(blur, cost):
        return cuts, wide
    values, weights, firsts, added = _spread(cells)
    return cuts, wide & narrow(SQUARED, values, weights, k, cost + added).possible[firsts + 1]


def _bounds_of(cells: Cells, chosen: Array) -> Floats:
    """Just below each run of chosen cells, then its top; infinity closes the list."""
    changes = np.flatnonzero(np.diff(chosen, prepend=False, append=False))
    bounds = np.full(len(changes) + 1, np.inf)
    with np.errstate(over="ignore"):
        bounds[:-1:2] = np.nextafter(cells.lows[changes[::2]], -np.inf)
    bounds[1::2] = cells.highs[changes[1::2] - 1]
    return bounds


def _edges_inside(cells: Cells, bins: int) -> Floats:
    """Edges that part each cell evenly, the looser the finer, and at every power of two."""
    half_spans = cells.highs / 2 - cells.lows / 2
    looseness = np.cbrt(
        cells.weights / cells.weights.max() * np.square(half_spans / max(half_spans.max(), 5e-324))
    )
    parts = 2 + (bins / 2 * (looseness / max(looseness.sum(), 5e-324) + 1 / len(looseness))).astype(
        np.int64
    )
    owners = np.repeat(np.arange(len(parts)), parts)
    firsts = np.repeat(np.cumsum(parts) - parts, parts)
    share = (np.arange(len(owners)) - firsts + 1) / parts[owners]
    edges = cells.lows[owners] * (1 - share) + cells.highs[owners] * share
    powers = np.ldexp(1.0, np.arange(-1074, 1024))
    return np.unique(np.concatenate([edges, cells.lows, cells.highs, powers, -powers, [np.inf]]))


def _classes(cells: Cells, cuts: Indices) -> tuple[Floats, Floats]:
    """The class table, and each class's number of values."""
    classes = cells.grouped(cuts[:-1])
    if np.array_equal(cells.lows, cells.highs):
        return tabulate(SQUARED, cells.lows, cells.weights, cuts), classes.counts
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
    cells: Cells = fold(partial(cells_on_grid, grid=grid_for(np.unique(sample), k)), join_cells)
    bins, stalled, total = FEWEST_BINS, False, cells.counts.sum()
    while True:
        cuts, unsettled = _open_cells(cells, k, stalled)
        if not unsettled.any():
            return _classes(cells, cuts)
        inside = cells.counts[unsettled].sum()
        if not patient and inside > cells.counts.sum() / 3:
            return None
        if len(cells.lows) > MOST_CELLS:
            raise ValueError(
                f"k={k} on this column needs more than {MOST_CELLS:,} groups of values in memory "
                "to prove the optimum; lower k, round the values, or load the column whole"
            )
        stalled = len(cells.lows) > FEWEST_BINS and inside > total / 4
        bins, total = min(MOST_BINS, 32 * bins if stalled else max(bins, 256 * k)), inside
        bounds, settled = _bounds_of(cells, unsettled), cells.select(~unsettled)
        if inside > MOST_COLLECTED:
            edges = _edges_inside(cells.select(unsettled), bins)
            cells = join_cells(
                [settled, fold(partial(cells_between, bounds=bounds, edges=edges), join_cells)]
            )
            continue
        cells = join_cells(
            [settled, single_values(*fold(partial(values_within, bounds=bounds), join_values))]
        )
        cuts, blur = _cuts_of_means(cells, k)
        found = _classes(cells, cuts)
        if _is_sharp(blur, sum(found[0][COST].tolist())):
            return found
