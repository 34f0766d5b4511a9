"""From cuts to the table of classes, and from values to labels."""

import numpy as np

from ..base.arrays import Floats, Labels
from ..native.jit import generic, implements, inlined, inner, kernel, reordered
from ..native.vectors import Pointer, bitmask, load, pointer, reinterpret, spread, store, where
from .costs import Absolute, States, boundary, count_below, point_cost

# Rows of a class table, which has one column a class. A class takes the values up to its LIMIT.
CENTER, COST, WEIGHT, LOW, HIGH, LIMIT = range(6)
TABLE_ROWS = 6
EXPONENT_BITS = 0x7FF << 52


@inlined
def merge_equal(values: Pointer, given: Pointer, weighted: bool, n: int, weights: Pointer) -> int:
    """Move the distinct ascending values of positive weight to the front. Returns their number."""
    count, previous, weight = 0, np.nan, 0.0
    for start in range(0, n, 16):
        if not weighted and 0 < start <= n - 16:  # whole blocks are mostly all new or all the same
            lanes = load(values + start, 16) + 0.0
            if values[start + 15] == previous:
                weight = weights[count - 1] = weight + 16
                continue
            all_rise = bitmask(lanes != load(values + (start - 1), 16)) == 0xFFFF
            if values[start] != previous and all_rise:
                previous, weight = values[start + 15], 1.0
                store(values + count, lanes)
                store(weights + count, spread(1.0, lanes))
                count += 16
                continue
        for i in range(start, min(start + 16, n)):
            value = values[i] + 0.0  # turns -0.0 into 0.0
            own = given[i] if weighted else 1.0
            if own > 0:
                fresh = value != previous
                count += fresh
                weight = own + where(fresh, 0.0, weight)
                values[count - 1], weights[count - 1], previous = value, weight, value
    return count


@reordered
def weighted_offset(
    values: Pointer, weights: Pointer, n: int, anchor: float, shrink: float
) -> float:
    """The weighted mean of the values less `anchor`, all times `shrink`."""
    weight = moment = 0.0
    for i in range(n):
        weight += weights[i]
    whole = 2 * reinterpret(reinterpret(max(weight, 1e-300)) & EXPONENT_BITS)  # divides exactly
    for i in range(n):
        moment += weighted_gap(values[i], anchor, shrink, weights[i], whole)
    return unscaled_mean(moment, weight, whole)


@inlined
def unscaled_mean(moment: float, weight: float, whole: float) -> float:
    return moment / (weight / whole)


@inlined
def weighted_gap(value: float, anchor: float, shrink: float, weight: float, whole: float) -> float:
    """Apart from its caller, as is `gap_to`, so that no reordering makes it cancel or overflow."""
    return gap_to(value, anchor, 0.0, shrink) * (weight / whole)


@generic
def locate_center(
    costs: States, values: Pointer, weights: Pointer, n: int, shrink: float
) -> tuple[float, float]:
    """The centre of n values as a member and an offset from it, which is multiplied by `shrink`."""
    anchor, heaviest = values[0], weights[0]
    for i in range(1, n):
        if weights[i] > heaviest:
            anchor, heaviest = values[i], weights[i]
    return anchor, weighted_offset(values, weights, n, anchor, shrink)


@implements(locate_center, Absolute)
def locate_median(
    costs: States, values: Pointer, weights: Pointer, n: int, shrink: float
) -> tuple[float, float]:
    low, high, below, above = 0, n - 1, weights[0], weights[n - 1]
    while low < high:
        if below == above and low + 1 == high:
            return values[low], 0.5 * (values[high] * shrink - values[low] * shrink)
        if below < above:
            low += 1
            below += weights[low]
        else:
            high -= 1
            above += weights[high]
    return values[low], 0.0


@inlined
def gap_to(value: float, anchor: float, offset: float, shrink: float) -> float:
    return (value * shrink - anchor * shrink) - offset


@reordered
def cost_around(
    costs: States,
    values: Pointer,
    weights: Pointer,
    n: int,
    place: tuple[float, float, float, float],
) -> tuple[float, float]:
    """The cost of n values, with their gaps times `shrink`, and their weight."""
    anchor, offset, shrink, center = place
    cost = weight = 0.0
    for i in range(n):
        gap = gap_to(values[i], anchor, offset, shrink)
        cost += point_cost(costs, weights[i], gap, values[i], center)
        weight += weights[i]
    return cost, weight


@inner
def describe(
    costs: States,
    values: Pointer,
    weights: Pointer,
    cuts: Pointer,
    k: int,
    table: Pointer,
    width: int,
) -> None:
    """Fill k columns of a class table that is `width` wide, from the members themselves."""
    for j in range(k):
        first, stop = cuts[j], cuts[j + 1]
        shrink = where(values[stop - 1] - values[first] < np.inf, 1.0, 0.5)
        anchor, offset = locate_center(costs, values + first, weights + first, stop - first, shrink)
        center = min(max((anchor * shrink + offset) / shrink, values[first]), values[stop - 1])
        cost, weight = cost_around(
            costs, values + first, weights + first, stop - first, (anchor, offset, shrink, center)
        )
        if shrink < 1:
            cost *= point_cost(costs, 1.0, 1 / shrink, 1.0, 1.0)
        table[CENTER * width + j], table[COST * width + j] = center, cost
        table[LOW * width + j], table[HIGH * width + j] = values[first], values[stop - 1]
        table[WEIGHT * width + j], table[LIMIT * width + j] = weight, np.inf
        if j:
            limit = boundary(costs, table[CENTER * width + j - 1], center)
            limit = limit if limit < values[first] else float_before(values[first])
            table[LIMIT * width + j - 1] = max(limit, values[first - 1])


@inlined
def float_before(value: float) -> float:
    if value == 0:
        return -5e-324
    return float(reinterpret(reinterpret(value) + where(value > 0, -1, 1)))


@inner
def label_by_limits(values: Pointer, n: int, limits: Pointer, k: int, labels: Pointer) -> None:
    """Label each value with the number of limits, of k that end in infinity, below it."""
    for start in range(0, n - 15, 16):
        lanes = load(values + start, 16)
        count = spread(0, lanes)
        if k <= 48:
            for j in range(k - 1):
                count = where(lanes > limits[j], count + 1, count)
        else:
            count = count_below(limits, k, lanes)
        store(labels + start, count)
    for i in range(n & -16, n):
        labels[i] = count_below(limits, k, values[i])


@kernel
def label_values(values: Floats, limits: Floats, labels: Labels) -> None:
    label_by_limits(pointer(values), len(values), pointer(limits), len(limits), pointer(labels))


@kernel
def widen_ranges(values: Floats, labels: Labels, ranges: Floats) -> None:
    """Stretch each class's (lowest, highest) to take in its values."""
    for i in range(len(values)):
        j = labels[i]
        ranges[0, j], ranges[1, j] = min(ranges[0, j], values[i]), max(ranges[1, j], values[i])
