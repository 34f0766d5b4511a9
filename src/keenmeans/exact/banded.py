"""The optimum when every class holds between `least` and `most`.

Classes stay contiguous, so the programme only gains a band. Outside it, a cost that rises steeply
with the excess keeps the quadrangle inequality.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..base.arrays import Floats, Indices, Labels
from ..native.jit import implements, kernel
from ..native.vectors import Pointer, as_integers, pointer
from ..objectives import Objective
from .costs import PREFIX_COSTS, Line, States, exact_state
from .ordered import close_gaps, log_cost_bound
from .prefixes import fill_prefixes
from .programme import fill_layer, segment_cost
from .pruning import ACCURACY

MOST_STATES = 1 << 28


class Banded(NamedTuple):
    costs: States
    marks: Pointer  # how much is counted to the left of each cut
    least: float
    most: float
    steepness: float


@implements(segment_cost, Banded)
def banded_cost(costs: Banded, start: int, end: Any) -> Any:
    size = costs.marks[end] - costs.marks[start]
    excess = max(costs.least - size, size - costs.most, 0.0)
    return segment_cost(costs.costs, start, end) + excess * costs.steepness


@functools.cache
def sweep_for(objective: str) -> Callable[..., tuple[float, float]]:
    kind = PREFIX_COSTS[objective]

    @kernel
    def sweep_band(
        values: Floats,
        marks: Floats,
        least: float,
        most: float,
        ranges: Indices,
        work: Floats,
        splits: Labels,
        cuts: Indices,
    ) -> tuple[float, float]:
        """Fill `cuts`, of which cut j is within ranges[j]. Returns the cost, and its rounding."""
        n, k, row = len(values), len(cuts) - 1, pointer(work)
        line = Line(n, pointer(values), values[n >> 1], row + (n + 1), row + 2 * (n + 1))
        costs = kind(line, row + 3 * (n + 1), row + 4 * (n + 1))
        shared, tolerance = fill_prefixes(costs, row, k)
        for cut in range(n + 1):
            costs.weights[cut], costs.sums[cut] = exact_state(costs, cut)
        span = values[n - 1] - values[0]
        steepness = 4 * line.weight_prefix[n] * max(span, span * span)
        band, at = Banded(costs, pointer(marks), least, most, steepness), 0
        previous, best, split = row + 5 * (n + 1), row + 6 * (n + 1), as_integers(row)
        previous[0] = 0.0
        for j in range(1, k + 1):
            starts, ends = (ranges[j - 1, 0], ranges[j - 1, 1]), (ranges[j, 0], ranges[j, 1])
            fill_layer(band, previous, starts, ends, np.inf, best, split)
            for cut in range(ends[0], ends[1] + 1):
                pointer(splits)[at], at = split[cut], at + 1
            previous, best = best, previous
        cuts[k] = n
        for j in range(k, 0, -1):
            at -= ranges[j, 1] - ranges[j, 0] + 1
            cuts[j - 1] = pointer(splits)[at + cuts[j] - ranges[j, 0]]
        return shared + previous[n], tolerance

    return sweep_band


def _ranges(marks: Floats, k: int, least: float, most: float) -> Indices:
    """Where each cut can be. A heavy value may force every class out of the band by its weight."""
    n, steps, total, heaviest = len(marks) - 1, np.arange(k + 1), marks[-1], np.diff(marks).max()
    slack = k * heaviest if heaviest > 1 else 0
    lows = np.maximum(steps * least, total - (k - steps) * most) - slack
    highs = np.minimum(steps * most, total - (k - steps) * least) + slack
    firsts = np.maximum.accumulate(np.searchsorted(marks, lows) - steps).clip(0, n - k)
    lasts = (np.searchsorted(marks, highs, "right") - 1 - steps).clip(firsts, n - k)
    ranges: Indices = np.column_stack([firsts, lasts]) + steps[:, None]
    ranges[0], ranges[k] = 0, n
    return ranges


def banded_cuts(
    objective: Objective, values: Floats, weights: Floats, amounts: Floats, k: int, band: Floats
) -> tuple[Indices, bool]:
    """The ends of k classes of ascending values, and whether rounding leaves them proven.

    The `band` is the least and the most of `amounts` in a class. If that cannot be met, the classes
    miss it by as little as they can.
    """
    n, unit = len(values), max(float(amounts.min()), 1e-6 * float(amounts.mean()))
    marks = np.append(0.0, np.cumsum(amounts / unit))
    least, most = (band / unit).clip(1, marks[-1]).tolist()
    ranges = _ranges(marks, k, least, most)
    if (states := int(np.ptp(ranges, axis=1).sum()) + k) > MOST_STATES:
        raise ValueError(
            f"{n:,} values in {k:,} classes under these size limits need {states:,} states, and "
            f"at most {MOST_STATES:,} are allowed; narrow the limits, or lower k"
        )
    cuts, splits, work = np.arange(k + 1) * n // k, np.empty(states, np.int32), np.empty((7, n + 1))
    known = (
        cuts if marks[-1] == n else np.array([0, n])
    )  # classes that cost no less than the optimum
    for _ in range(8):
        if np.array_equal(values[known[1:] - 1], values[known[:-1]]):
            return cuts, True
        log_cost = log_cost_bound(objective, values, weights, known)
        closed = close_gaps(objective, values, weights, log_cost)
        work[0, :n] = weights
        sweep = sweep_for(objective.name)
        cost, tolerance = sweep(closed, marks, least, most, ranges, work, splits, known := cuts)
        if tolerance <= 100 * ACCURACY * cost:
            return cuts, True
    return cuts, False
