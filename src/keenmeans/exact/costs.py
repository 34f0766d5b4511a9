"""The four objectives, as segment costs over prefix sums.

A state is a place to cut, exact or relaxed. For the three Bregman divergences it is the weight and
the weighted sum to its left, and a segment's cost leaves out a term that every partition shares.
For the absolute cost it is a position and the most that a better cut nearby could save. Negating
and reversing the states gives the same problem seen from the right.

Prefix sums cancel, so each objective also bounds its rounding error.
"""

import math
from typing import Any, NamedTuple

from ..native.jit import generic, implements, inlined, inner
from ..native.vectors import Pointer, spread, take, where
from .programme import ends_from, lane_count, segment_cost, vector_ends_from, vector_lane_count

EPSILON = 2.0**-53


class Line(NamedTuple):
    """n distinct ascending values. Entry i of a prefix covers the first i, less `origin`."""

    n: int
    values: Pointer
    origin: float
    weight_prefix: Pointer
    sum_prefix: Pointer


class States(NamedTuple):
    line: Line
    weights: Pointer
    sums: Pointer


class Squared(States):
    """(x - c)²"""


class Absolute(States):
    """|x - c|"""


class KullbackLeibler(States):
    """x log(x / c) - x + c"""


class ItakuraSaito(States):
    """x / c - log(x / c) - 1"""


PREFIX_COSTS: dict[str, type[States]] = {
    "squared": Squared,
    "absolute": Absolute,
    "kl": KullbackLeibler,
    "itakura-saito": ItakuraSaito,
}


@inlined
def count_below(ascending: Pointer, n: int, limit: Any) -> Any:
    """How many of n > 0 ascending numbers are less than `limit`, or than each of its lanes."""
    base = spread(0, limit)
    while n > 1:
        half = n >> 1
        base = where(take(ascending, base + (half - 1)) < limit, base + half, base)
        n -= half
    return where(take(ascending, base) < limit, base + 1, base)


@generic
def point_cost(costs: States, weight: float, gap: float, value: float, center: float) -> float:
    """The cost of one weighted value. `gap` is value - center, known more exactly than that."""
    return weight * gap * gap


@generic
def boundary(costs: States, lower: float, upper: float) -> float:
    """The value that costs the same under two centres."""
    return 0.5 * lower + 0.5 * upper


@generic
def shared_term(costs: States, value: float) -> float:
    """What a value of unit weight, less the origin, adds to every partition's segment costs."""
    return value * value


@generic
def rounding_scale(
    costs: States, k: int, shared: float, weight_error: float, sum_error: float
) -> float:
    """Times EPSILON, a bound on the error of a path's cost.

    `shared` sums the magnitudes of the shared terms, and the prefixes are off by at most EPSILON
    times the two errors. Along a path those telescope to their product with the centres' range.
    """
    line = costs.line
    reach = max(line.origin - line.values[0], line.values[line.n - 1] - line.origin)
    return float(4 * (k + 4) * shared + 8 * (weight_error * reach + 2 * sum_error) * reach)


@generic
def exact_state(costs: States, cut: int) -> tuple[float, float]:
    """The state of the cut that has `cut` values to its left."""
    return costs.line.weight_prefix[cut], costs.line.sum_prefix[cut]


@generic
def relaxed_state(costs: States, left: int, right: int) -> tuple[float, float]:
    """One state that is at least as good as any cut between values `left` and `right`.

    The values inside move to the two ends, keeping their mean. For fixed centres the cost, less
    the shared term, is concave in each value, so this can only lower it.
    """
    line = costs.line
    weight, moment = line.weight_prefix[left + 1], line.sum_prefix[left + 1]
    low, high = line.values[left] - line.origin, line.values[right] - line.origin
    inside = line.weight_prefix[right] - weight
    moved = (inside * high - (line.sum_prefix[right] - moment)) / (high - low)
    moved = (weight + min(where(moved > 0, moved, 0.0), inside)) - weight
    margin = 4 * EPSILON * (weight + moved) * (high - low)  # for the rounding of `moved`
    return weight + moved, moment + moved * low - where(inside > 0, margin, 0.0)


@generic
def segment_center(costs: States, start: int, end: int) -> float:
    """The centre of the segment between two states; NaN if it is empty."""
    weight = costs.weights[end] - costs.weights[start]
    return float(costs.line.origin + (costs.sums[end] - costs.sums[start]) / weight)


implements(lane_count, Squared)(vector_lane_count)
implements(ends_from, Squared)(vector_ends_from)


@implements(segment_cost, Squared)
def squared_cost(costs: States, start: int, end: Any) -> Any:
    negated_weight = costs.weights[start] - take(costs.weights, end)
    moment = take(costs.sums, end) - costs.sums[start]
    return where(negated_weight < 0, moment * moment / negated_weight, 0.0)


@inner
def median_between(line: Line, first: int, stop: int) -> int:
    half = 0.5 * (line.weight_prefix[first] + line.weight_prefix[stop])
    return min(first + count_below(line.weight_prefix + first + 1, stop - first, half), stop - 1)


@implements(segment_cost, Absolute)
def absolute_cost(costs: States, start: int, end: Any) -> Any:
    one, other = int(abs(costs.weights[start])), int(abs(costs.weights[end]))
    first, stop = min(one, other), max(one, other)
    cost = -abs(costs.sums[start]) - abs(costs.sums[end])
    if first < stop:
        line = costs.line
        weights = line.weight_prefix
        sums = line.sum_prefix
        middle = median_between(line, first, stop)
        imbalance = (weights[middle] - weights[first]) - (weights[stop] - weights[middle])
        cost += (sums[stop] - sums[middle]) - (sums[middle] - sums[first])
        cost += imbalance * (line.values[middle] - line.origin)
    return cost


@implements(point_cost, Absolute)
def absolute_point(costs: States, weight: float, gap: float, value: float, center: float) -> float:
    return weight * abs(gap)


@implements(shared_term, Absolute)
def absolute_shared(costs: States, value: float) -> float:
    return 0.0


@implements(rounding_scale, Absolute)
def absolute_rounding(
    costs: States, k: int, shared: float, weight_error: float, sum_error: float
) -> float:
    line = costs.line
    return float(16 * k * (weight_error * (line.values[line.n - 1] - line.values[0]) + sum_error))


@implements(exact_state, Absolute)
def absolute_exact(costs: States, cut: int) -> tuple[float, float]:
    return float(cut), 0.0


@implements(relaxed_state, Absolute)
def absolute_relaxed(costs: States, left: int, right: int) -> tuple[float, float]:
    """Cut in the middle. A value on the wrong side loses at most twice its way to the threshold.

    Both segments that meet here are credited, so the state carries half of that.
    """
    values, weights = costs.line.values, costs.line.weight_prefix
    cut = (left + right + 1) >> 1
    before = (weights[cut] - weights[left + 1]) * (values[cut - 1] - values[left])
    after = (weights[right] - weights[cut]) * (values[right] - values[cut])
    return float(cut), max(before, after)


@implements(segment_center, Absolute)
def absolute_center(costs: States, start: int, end: int) -> float:
    first, stop = int(costs.weights[start]), int(costs.weights[end])
    return costs.line.values[median_between(costs.line, first, stop)] if first < stop else math.nan


@inner
def log_shortfall(gap: float, value: float, center: float) -> float:
    """r - log(1 + r) for r = gap / center, by its series where the two would cancel."""
    ratio = gap / center
    if abs(ratio) > 0.01:
        return ratio - math.log(value / center)
    series = 0.0
    for power in range(9, 1, -1):
        series = 1 / power - ratio * series
    return ratio * ratio * series


@implements(segment_cost, KullbackLeibler)
def kl_cost(costs: States, start: int, end: Any) -> Any:
    weight, moment = costs.weights[end] - costs.weights[start], costs.sums[end] - costs.sums[start]
    return -moment * math.log(moment / weight) if weight > 0 and moment > 0 else 0.0


@implements(point_cost, KullbackLeibler)
def kl_point(costs: States, weight: float, gap: float, value: float, center: float) -> float:
    if value == 0 or center == 0:
        return weight * abs(gap)
    return weight * value * log_shortfall(-gap, center, value)


@implements(shared_term, KullbackLeibler)
def kl_shared(costs: States, value: float) -> float:
    return value * math.log(value) if value > 0 else 0.0


@implements(boundary, KullbackLeibler)
def kl_boundary(costs: States, lower: float, upper: float) -> float:
    return (upper - lower) / math.log1p((upper - lower) / lower)


@implements(rounding_scale, KullbackLeibler)
def kl_rounding(
    costs: States, k: int, shared: float, weight_error: float, sum_error: float
) -> float:
    line = costs.line
    slope = 750.0  # no float64 has a larger logarithm
    return float(
        8 * (k * shared + weight_error * line.values[line.n - 1] + (slope + k) * sum_error)
    )


@implements(segment_cost, ItakuraSaito)
def itakura_cost(costs: States, start: int, end: Any) -> Any:
    weight, moment = costs.weights[end] - costs.weights[start], costs.sums[end] - costs.sums[start]
    return weight * math.log(moment / weight) if weight > 0 and moment > 0 else 0.0


@implements(point_cost, ItakuraSaito)
def itakura_point(costs: States, weight: float, gap: float, value: float, center: float) -> float:
    return weight * log_shortfall(gap, value, center)


@implements(shared_term, ItakuraSaito)
def itakura_shared(costs: States, value: float) -> float:
    return -math.log(value)


@implements(boundary, ItakuraSaito)
def itakura_boundary(costs: States, lower: float, upper: float) -> float:
    return math.log1p((upper - lower) / lower) * lower * (upper / (upper - lower))


@implements(rounding_scale, ItakuraSaito)
def itakura_rounding(
    costs: States, k: int, shared: float, weight_error: float, sum_error: float
) -> float:
    """A prefix sum is at most its weight times the next value, which bounds error / centre."""
    slope = 750.0
    return float(
        8 * (k * (shared + 2 * costs.line.weight_prefix[costs.line.n]) + slope * weight_error)
    )
