"""Coarse-to-fine pruning: the exact programme, run only where an optimal cut can lie.

A cell is a run of gaps between neighbouring values, and stands in the programme as one relaxed
state. A sweep from each end bounds the cost of any optimum whose j-th cut lies in a cell. Cells
whose bound exceeds a known partition's cost are dropped and the rest are halved, until each is a
single gap. Small inputs start there, which is the plain programme.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from ..native.jit import inlined, inner, reordered
from ..native.vectors import Pointer, as_integers, where
from .costs import (
    EPSILON,
    Line,
    boundary,
    count_below,
    exact_state,
    relaxed_state,
    rounding_scale,
    segment_center,
    shared_term,
)
from .programme import fill_layer, segment_cost

ACCURACY = 2e-10  # the share of the cost that rounding may hide in a result called certain
CELLS_PER_CLUSTER = 4
SAFE_MAGNITUDE = 1e60  # within this factor of 1, no product of weights and values leaves float64


class Workspace(NamedTuple):
    """Scratch memory. Cells are numbered from 1, as states 0 and m + 1 are the line's two ends."""

    cell_limit: int
    table_limit: int
    weight_prefix: Pointer
    sum_prefix: Pointer
    weights: Pointer
    sums: Pointer
    mirrored_weights: Pointer
    mirrored_sums: Pointer
    rows: Pointer  # two layers of the backward sweep
    split: Pointer
    left: Pointer  # a cell spans the values left..right
    right: Pointer
    alive: Pointer
    first: Pointer  # cut j lies in the cells first[j]..last[j]
    last: Pointer
    offset: Pointer  # cut j's value for cell c is table[offset[j] + c]
    cuts: Pointer
    table: Pointer


@functools.lru_cache(maxsize=256)
def workspace_size(n: int, k: int) -> int:
    """How many float64 `carve` needs for up to n values."""
    cells = min(n, 4 * k * k + 8192) + k + 2
    return 2 * (n + 1) + 10 * cells + 4 * (k + 1) + min(k * (n + 2), 24 * k * k + 32768)


@inlined
def carve(memory: Pointer, size: int, n: int, k: int) -> Workspace:
    cells = min(n, 4 * k * k + 8192) + k + 2
    states = memory + 2 * (n + 1)
    indices = as_integers(states + 6 * cells)
    per_cut = indices + 4 * cells
    used = 2 * (n + 1) + 10 * cells + 4 * (k + 1)
    return Workspace(
        cells - 2, size - used, memory, memory + (n + 1),
        states, states + cells, states + 2 * cells, states + 3 * cells, states + 4 * cells,
        indices, indices + cells, indices + 2 * cells, indices + 3 * cells,
        per_cut, per_cut + (k + 1), per_cut + 2 * (k + 1), per_cut + 3 * (k + 1),
        memory + used,
    )  # fmt: skip


@inlined
def rounding_of_sum(first: float, second: float) -> float:
    """Exactly what `first + second` loses (Knuth's two-sum)."""
    rounded = first + second
    part = rounded - first
    return (first - (rounded - part)) + (second - part)


@reordered
def magnitudes(costs: Any, weights: Pointer) -> tuple[float, float, float, float]:
    """The shared term, and the sums of its, the moments' and the weights' fractions' magnitudes."""
    shared = shared_size = moment_size = fractions = 0.0
    for i in range(costs.line.n):
        weight, value = weights[i], costs.line.values[i] - costs.line.origin
        shared += weight * shared_term(costs, value)
        shared_size += weight * abs(shared_term(costs, value))
        moment_size += weight * abs(value)
        fractions += weight != np.floor(weight)
    return shared, shared_size, moment_size, fractions


@inlined
def fill_prefixes(costs: Any, weights: Pointer, k: int) -> tuple[float, float]:
    """Fill the line's prefixes. Returns the shared term and the error bound of a path's cost.

    Rounding is made up for between runs of 8. Within one it only blurs those 8 values a little.
    """
    n, values, origin, weight_prefix, sum_prefix = costs.line
    weight = weight_part = moment = moment_part = 0.0
    weight_prefix[0] = sum_prefix[0] = 0.0
    for start in range(0, n, 8):
        weight_run = moment_run = 0.0
        for i in range(start, min(start + 8, n)):
            weight_run += weights[i]
            moment_run += weights[i] * (values[i] - origin)
            weight_prefix[i + 1] = weight + (weight_part + weight_run)
            sum_prefix[i + 1] = moment + (moment_part + moment_run)
        weight_part += rounding_of_sum(weight, weight_run)
        moment_part += rounding_of_sum(moment, moment_run)
        weight, moment = weight + weight_run, moment + moment_run
    shared, shared_size, moment_size, fractions = magnitudes(costs, weights)
    weight_error = where(fractions > 0 or weight > 2.0**53, 2 * weight, 0.0)
    scale = rounding_scale(costs, k + 6, shared_size, weight_error, 2 * moment_size)
    span = values[n - 1] - values[0]
    safe = min(span, weight) > 1 / SAFE_MAGNITUDE and max(span, weight) < SAFE_MAGNITUDE
    return shared, where(safe, EPSILON * scale, np.inf)


@inner
def halve_loosest(line: Line, work: Workspace, m: int, k: int, share: float) -> int:
    """Drop the dead cells, and halve those at least `share` as loose as the loosest.

    Returns the new number of cells, or 0, with nothing changed, if they would not fit.
    """
    left, right, alive, looseness, moved = work.left, work.right, work.alive, work.rows, work.split
    loosest = 0.0
    for c in range(1, m + 1):
        span = line.values[right[c]] - line.values[left[c]]
        inside = line.weight_prefix[right[c]] - line.weight_prefix[left[c] + 1]
        looseness[c] = where(
            (alive[c] > 0) & (right[c] > left[c] + 1), abs(inside) * span * span, -1.0
        )
        loosest = max(loosest, looseness[c])
    count = 0
    for c in range(1, m + 1):
        moved[c] = count + 1
        count += alive[c] + (looseness[c] >= share * loosest)
    if count > work.cell_limit:
        return 0
    moved[m + 1] = count + 1
    new_left, new_right = as_integers(work.mirrored_weights), as_integers(work.mirrored_sums)
    for c in range(1, m + 1):  # without branches: a dead cell's writes are overwritten
        at, halves = moved[c], moved[c + 1] - moved[c] == 2
        middle = (left[c] + right[c]) >> 1
        new_left[at], new_right[at + halves] = left[c], right[c]
        new_right[at] = where(halves, middle, right[c])
        new_left[at + halves] = where(halves, middle, left[c])
    for c in range(1, count + 1):
        left[c], right[c], alive[c] = new_left[c], new_right[c], 1
    for j in range(1, k):
        work.first[j], work.last[j] = moved[work.first[j]], moved[work.last[j] + 1] - 1
    return count


@inlined
def sweep_forward(costs: Any, work: Workspace, m: int, k: int, tie: float) -> float:
    """Fill the table and trace the best path of states into `cuts`. Returns its cost.

    Of paths within `tie` of each other the leftmost wins, so that rounding does not choose.
    """
    first, last, offset, table = work.first, work.last, work.offset, work.table
    table[0] = 0.0
    for j in range(1, k):
        starts, ends = (first[j - 1], last[j - 1]), (first[j], last[j])
        fill_layer(
            costs, table + offset[j - 1], starts, ends, np.inf, table + offset[j], work.split
        )
    work.cuts[0], work.cuts[k] = 0, m + 1
    best = 0.0
    for j in range(k - 1, 0, -1):
        end, least = work.cuts[j + 1], np.inf
        for c in range(first[j], min(last[j], end) + 1):
            work.rows[c] = table[offset[j] + c] + segment_cost(costs, c, end)
            least = min(least, work.rows[c])
        c = first[j]
        while c < min(last[j], end) and work.rows[c] > least + tie:
            c += 1
        work.cuts[j] = c
        best = where(j == k - 1, least, best)
    return best


@inlined
def sweep_backward(mirrored: Any, work: Workspace, m: int, k: int, ceiling: float) -> bool:
    """Keep only the cells through which some path costs at most `ceiling`. False if none does."""
    first, last, end = work.first, work.last, m + 1
    for c in range(end + 1):
        work.mirrored_weights[c] = -work.weights[end - c]
        work.mirrored_sums[c] = -work.sums[end - c]
        work.alive[c] = 0
    previous, behind = work.rows, work.rows + (work.cell_limit + 2)
    previous[0] = 0.0
    starts = (0, 0)
    for j in range(k - 1, 0, -1):
        ends = max(end - last[j], starts[0]), end - first[j]
        fill_layer(mirrored, previous, starts, ends, np.inf, behind, work.split)
        lowest, highest = end, 0
        for c in range(first[j], end - ends[0] + 1):
            keep = work.table[work.offset[j] + c] + behind[end - c] <= ceiling
            work.alive[c] |= keep
            lowest, highest = min(lowest, where(keep, c, end)), where(keep, c, highest)
        if not highest:
            return False
        first[j], last[j] = lowest, highest
        starts = end - highest, end - lowest
        previous, behind = behind, previous
    return True


@inlined
def snap_to_partition(costs: Any, mirrored: Any, work: Workspace, k: int) -> float:
    """The cost of a real partition near the relaxed path: a step of Lloyd's iteration from it."""
    line, path = costs.line, work.cuts
    weights, sums = work.mirrored_weights, work.mirrored_sums
    weights[0], sums[0] = work.weights[0], work.sums[0]
    cost, cut = 0.0, 0
    lower = segment_center(costs, path[0], path[1])
    for j in range(1, k + 1):
        if j < k:
            upper = segment_center(costs, path[j], path[j + 1])
            threshold = boundary(costs, lower, upper)
            lower = upper
            if math.isnan(threshold):
                threshold = line.values[work.right[path[j]]]
            cut = max(cut, count_below(line.values, line.n, threshold))
        weights[j], sums[j] = exact_state(costs, where(j < k, cut, line.n))
        cost += segment_cost(mirrored, j - 1, j)
    return cost


@inner
def prune(
    costs: Any, mirrored: Any, weights: Pointer, k: int, known_cost: float, work: Workspace
) -> tuple[int, float]:
    """Search for the best k - 1 cuts of more than k > 1 values.

    Returns (m, cost). If m is 0, work.cuts holds the k + 1 ends of an optimal partition. If it
    is positive, rounding or room ran out, and every optimal cut lies in one of the cells 1..m
    marked alive. If it is -1, nothing was learnt. `cost` is an upper bound, or infinity.

    A finite `known_cost` asks instead for the cells of every partition that costs no more.
    """
    line = costs.line
    n = line.n
    shared, tolerance = fill_prefixes(costs, weights, k)
    if not tolerance < np.inf:
        return -1, np.inf
    listing = known_cost < np.inf
    feasible = known_cost - shared + where(listing, n * EPSILON * shared, 0.0)
    plain = n <= 6 * k + 24
    m = where(plain, n - 1, 1)
    for c in range(1, m + 1):
        work.left[c], work.right[c], work.alive[c] = c - 1, where(plain, c, n - 1), 1
    work.first[0] = work.last[0] = work.offset[0] = 0
    for j in range(1, k):
        narrow = plain and not listing
        work.first[j], work.last[j] = where(narrow, j, 1), where(narrow, n - k + j, m)
    while m < CELLS_PER_CLUSTER * k and not plain:
        m = halve_loosest(line, work, m, k, 1 / 8)
    effort = 0
    while True:
        finest, size = True, 1
        work.weights[0], work.sums[0] = exact_state(costs, 0)
        work.weights[m + 1], work.sums[m + 1] = exact_state(costs, n)
        for c in range(1, m + 1):
            if work.right[c] == work.left[c] + 1:
                work.weights[c], work.sums[c] = exact_state(costs, work.right[c])
            else:
                work.weights[c], work.sums[c] = relaxed_state(costs, work.left[c], work.right[c])
                finest = False
        for j in range(1, k):
            work.first[j] = max(work.first[j], work.first[j - 1])
            work.offset[j] = size - work.first[j]
            size += work.last[j] - work.first[j] + 1
        effort += size
        if size > work.table_limit or effort > 2 * k * (n + 2):
            break
        best = sweep_forward(costs, work, m, k, tolerance / (2 * k))
        if not listing:
            feasible = min(
                feasible, best if finest else snap_to_partition(costs, mirrored, work, k)
            )
            if finest and tolerance <= ACCURACY * (shared + best):
                distinct = True
                for j in range(1, k + 1):
                    work.cuts[j] = where(j < k, work.right[min(work.cuts[j], m)], n)
                    distinct &= work.cuts[j] > work.cuts[j - 1]
                if distinct:
                    return 0, shared + best + tolerance
            if tolerance > 1e-3 * (shared + feasible):
                return -1, np.inf
        if not sweep_backward(mirrored, work, m, k, feasible + 2 * tolerance):
            return -1, np.inf
        if finest:
            break
        for _ in range(2):
            count = halve_loosest(line, work, m, k, 1 / 64)
            m = where(count > 0, count, m)
            effort += where(count > 0, 0, 2 * k * (n + 2))
    return m, shared + feasible + (1 + n) * tolerance
