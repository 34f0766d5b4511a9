"""One layer of the dynamic programme, for any cost that satisfies the quadrangle inequality.

Grønlund et al., "Fast exact k-means, k-medians and Bregman divergence clustering in 1D"
(arXiv:1701.07204). A cost is a named tuple that implements `segment_cost`.
"""

from typing import Any, TypeAlias

import numpy as np

from ..native.jit import generic, inner
from ..native.signals import heed_signals
from ..native.vectors import LANES, Pointer, Vector, iota, put, spread, where

Costs: TypeAlias = tuple[Any, ...]  # any named tuple that implements `segment_cost`

LONG_LAYER = 1 << 16  # states that are filled between looks for Ctrl-C


@generic
def segment_cost(costs: Costs, start: int, end: Any) -> Any:
    """The cost of one cluster from state `start` to state `end`, or to each lane of it."""
    raise NotImplementedError


@generic
def lane_count(costs: Costs) -> int:
    """How many ends `segment_cost` takes at once."""
    return 1


@generic
def ends_from(costs: Costs, first: int, stride: int, last: int) -> Any:
    """`lane_count` states, `stride` apart, in the form that `segment_cost` takes."""
    return first


def vector_lane_count(costs: Costs) -> int:
    return LANES


def vector_ends_from(costs: Costs, first: int, stride: int, last: int) -> Vector:
    ends = iota(LANES) * stride + first
    return where(ends <= last, ends, first)


@inner
def fill_layer(
    costs: Costs,
    previous: Pointer,
    starts: tuple[int, int],
    ends: tuple[int, int],
    ceiling: float,
    best: Pointer,
    split: Pointer,
) -> None:
    """Set best[c] to the least previous[p] + segment_cost(p, c) over p <= c, and split[c] to p.

    `starts` and `ends` are the inclusive ranges of p and c. The best p never falls as c rises,
    so each round solves evenly spaced ends and confines those between them. A value above
    `ceiling` is too coarsely rounded to confine anything, and may come out too high.
    """
    first, last = ends
    radix = lane_count(costs) + 1
    stride = 1
    while stride * radix <= last - first + 1:
        stride *= radix
    while stride:
        below = first - 1
        while below + stride <= last:
            above = below + stride * radix
            low, high = starts
            if above <= last and best[above] <= ceiling:
                high = split[above]
            if below >= first:
                low = split[below] if best[below] <= ceiling else high
            columns = ends_from(costs, below + stride, stride, last)
            least, chosen = spread(np.inf, columns), spread(low, columns)
            for p in range(low, max(low, min(high, above - stride)) + 1):
                value = where(p <= columns, previous[p] + segment_cost(costs, p, columns), np.inf)
                chosen = where(value < least, p, chosen)
                least = min(value, least)
            put(best, columns, least)
            put(split, columns, chosen)
            if last - first > LONG_LAYER and (below ^ above) >= LONG_LAYER:
                heed_signals()
            below = above
        stride //= radix
