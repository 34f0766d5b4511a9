"""The optimum when every class has between `least` and `most` values.

Classes stay contiguous, so the programme only gains a band. Outside it, a cost that rises steeply
with the excess keeps the quadrangle inequality.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..base.arrays import Floats, Indices, Labels
from ..native.jit import implements, kernel
from ..native.vectors import as_integers, pointer
from ..objectives import Objective
from .costs import PREFIX_COSTS, Line, exact_state
from .ordered import close_gaps, log_cost_bound
from .prefixes import fill_prefixes
from .programme import fill_layer, segment_cost
from .pruning import ACCURACY

MOST_STATES = 1 << 28


class Banded(NamedTuple):
    costs: Any
    least: int
    most: int
    steepness: float


@implements(segment_cost, Banded)
def banded_cost(costs: Any, start: int, end: Any) -> Any:
    excess = max(costs.least - (end - start), end - start - costs.most, 0)
    return segment_cost(costs.costs, start, end) + excess * costs.steepness


@functools.cache
def _sweep_for(objective: str) -> Callable[..., tuple[float, float]]:
    kind = PREFIX_COSTS[objective]

    @kernel
    def sweep_band(
        values: Floats,
        least: int,
        most: int,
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
        band, at = Banded(costs, least, most, 4 * n * max(span, span * span)), 0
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


def banded_cuts(
    objective: Objective, values: Floats, k: int, least: int, most: int
) -> tuple[Indices, bool]:
    """The ends of k classes of ascending values, and whether rounding leaves them proven."""
    n, steps, weights = len(values), np.arange(k + 1), np.ones(len(values))
    ranges = np.column_stack(
        [
            np.maximum(steps * least, n - (k - steps) * most),
            np.minimum(steps * most, n - (k - steps) * least),
        ]
    )
    if (states := int(np.ptp(ranges, axis=1).sum()) + k) > MOST_STATES:
        raise ValueError(
            f"{n:,} values in {k:,} classes of {least:,} to {most:,} need {states:,} "
            "states to prove "
            f"the optimum, and at most {MOST_STATES:,} are allowed; narrow the limits, or lower k"
        )
    cuts, splits, work = steps * n // k, np.empty(states, np.int32), np.empty((7, n + 1))
    for _ in range(8):
        if np.array_equal(values[cuts[1:] - 1], values[cuts[:-1]]):
            return cuts, True
        closed = close_gaps(
            objective, values, weights, log_cost_bound(objective, values, weights, cuts)
        )
        work[0] = 1.0
        cost, tolerance = _sweep_for(objective.name)(
            closed, least, most, ranges, work, splits, cuts
        )
        if tolerance <= 100 * ACCURACY * cost:
            return cuts, True
    return cuts, False
