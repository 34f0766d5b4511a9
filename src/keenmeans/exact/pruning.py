"""Coarse-to-fine pruning: the exact programme, run only where an optimal cut can lie.

A strip is a run of gaps between neighbouring values, and stands in the programme as one relaxed
state. A sweep from each end bounds the cost of any optimum whose j-th cut lies in a strip. Strips
whose bound exceeds a known partition's cost are dropped and the rest are halved, until each is a
single gap. Small inputs start there, which is the plain programme.
"""

import math
from typing import NamedTuple

import numpy as np

from ..native.jit import inlined, inner
from ..native.signals import heed_signals
from ..native.vectors import Pointer, as_integers, where
from .costs import (
    EPSILON,
    Line,
    States,
    boundary,
    count_below,
    exact_state,
    relaxed_state,
    segment_center,
)
from .prefixes import fill_prefixes
from .programme import fill_layer, segment_cost
from .workspace import Workspace

ACCURACY = 2e-10  # the share of the cost that rounding may hide in a result called certain
STRIPS_PER_CLUSTER = 4
LONG_SWEEP = 1 << 16  # strips times cuts, from which a sweep could keep Ctrl-C waiting

# What `prune` ends with.
SOLVED = 0  # work.cuts holds the k + 1 ends of an optimal partition
NARROWED = 1  # rounding or room ran out, and every optimal cut lies in a strip marked alive
UNDECIDED = 2  # nothing was learnt


class Pruned(NamedTuple):
    outcome: int
    strips: int
    cost: float  # an upper bound, or infinity


@inner
def halve_loosest(line: Line, work: Workspace, m: int, k: int, share: float) -> int:
    """Drop the dead strips, and halve those at least `share` as loose as the loosest.

    Returns the new number of strips, or 0, with nothing changed, if they would not fit.
    """
    left, right, alive, looseness, moved = work.left, work.right, work.alive, work.rows, work.split
    loosest = 0.0
    for c in range(1, m + 1):
        span = line.values[right[c]] - line.values[left[c]]
        inside = line.weight_prefix[right[c]] - line.weight_prefix[left[c] + 1]
        divisible = (alive[c] > 0) & (right[c] > left[c] + 1)
        looseness[c] = where(divisible, abs(inside) * span * span, -1.0)
        loosest = max(loosest, looseness[c])
    count = 0
    for c in range(1, m + 1):
        moved[c] = count + 1
        count += alive[c] + (looseness[c] >= share * loosest)
    if count > work.strip_limit:
        return 0
    moved[m + 1] = count + 1
    new_left, new_right = as_integers(work.mirrored_weights), as_integers(work.mirrored_sums)
    for c in range(1, m + 1):  # without branches: a dead strip's writes are overwritten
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
def sweep_forward(costs: States, work: Workspace, m: int, k: int, tie: float) -> float:
    """Fill the table and trace the best path of states into `cuts`. Returns its cost.

    Of paths within `tie` of each other the leftmost wins, so that rounding does not choose.
    """
    first, last, offset, table = work.first, work.last, work.offset, work.table
    table[0] = 0.0
    for j in range(1, k):
        if m * k > LONG_SWEEP and j & 1:
            heed_signals()
        starts, ends = (first[j - 1], last[j - 1]), (first[j], last[j])
        previous, layer = table + offset[j - 1], table + offset[j]
        fill_layer(costs, previous, starts, ends, np.inf, layer, work.split)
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
def sweep_backward(mirrored: States, work: Workspace, m: int, k: int, ceiling: float) -> bool:
    """Keep only the strips through which some path costs at most `ceiling`. False if none does."""
    first, last, end = work.first, work.last, m + 1
    for c in range(end + 1):
        work.mirrored_weights[c] = -work.weights[end - c]
        work.mirrored_sums[c] = -work.sums[end - c]
        work.alive[c] = 0
    previous, behind = work.rows, work.rows + (work.strip_limit + 2)
    previous[0] = 0.0
    starts = (0, 0)
    for j in range(k - 1, 0, -1):
        if m * k > LONG_SWEEP and j & 1:
            heed_signals()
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
def snap_to_partition(costs: States, mirrored: States, work: Workspace, k: int) -> float:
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


@inlined
def open_strips(line: Line, work: Workspace, k: int, listing: bool) -> int:
    """The first strips: every gap of a short line, or else a few for each cluster. Counts them."""
    n = line.n
    short = n <= 6 * k + 24
    m = where(short, n - 1, 1)
    for c in range(1, m + 1):
        work.left[c], work.right[c], work.alive[c] = c - 1, where(short, c, n - 1), 1
    work.first[0] = work.last[0] = work.offset[0] = 0
    for j in range(1, k):
        banded = short and not listing
        work.first[j], work.last[j] = where(banded, j, 1), where(banded, n - k + j, m)
    while m < STRIPS_PER_CLUSTER * k and not short:
        m = halve_loosest(line, work, m, k, 1 / 8)
    return int(m)


@inlined
def lay_out(costs: States, work: Workspace, m: int, k: int) -> tuple[bool, int]:
    """Set the strips' states and the table's offsets. Returns if all are gaps, and its size."""
    finest, size = True, 1
    work.weights[0], work.sums[0] = exact_state(costs, 0)
    work.weights[m + 1], work.sums[m + 1] = exact_state(costs, costs.line.n)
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
    return finest, size


@inlined
def path_to_cuts(work: Workspace, m: int, k: int, n: int) -> bool:
    """Turn a path through single gaps into the classes' ends. False if a class is empty."""
    distinct = True
    for j in range(1, k + 1):
        work.cuts[j] = where(j < k, work.right[min(work.cuts[j], m)], n)
        distinct &= work.cuts[j] > work.cuts[j - 1]
    return distinct


@inner
def prune(
    costs: States, mirrored: States, weights: Pointer, k: int, known_cost: float, work: Workspace
) -> Pruned:
    """Search for the best k - 1 cuts of more than k > 1 values.

    A finite `known_cost` asks instead for the strips of every partition that costs no more.
    """
    n, listing = costs.line.n, known_cost < np.inf
    shared, tolerance = fill_prefixes(costs, weights, k)
    if not tolerance < np.inf:
        return Pruned(UNDECIDED, 0, np.inf)
    feasible = known_cost - shared + where(listing, n * EPSILON * shared, 0.0)
    m, allowance = open_strips(costs.line, work, k, listing), 2 * k * (n + 2)
    while True:
        finest, size = lay_out(costs, work, m, k)
        allowance -= size
        if size > work.table_limit or allowance < 0:
            break
        best = sweep_forward(costs, work, m, k, tolerance / (2 * k))
        if not listing:
            found = best if finest else snap_to_partition(costs, mirrored, work, k)
            feasible = min(feasible, found)
            if finest and tolerance <= ACCURACY * (shared + best) and path_to_cuts(work, m, k, n):
                return Pruned(SOLVED, 0, shared + best + tolerance)
        blurred = not listing and tolerance > 1e-3 * (shared + feasible)
        if blurred or not sweep_backward(mirrored, work, m, k, feasible + 2 * tolerance):
            return Pruned(UNDECIDED, 0, np.inf)
        if finest:
            break
        for _ in range(2):
            count = halve_loosest(costs.line, work, m, k, 1 / 64)
            m, allowance = where(count > 0, count, m), where(count > 0, allowance, 0)
    return Pruned(NARROWED, m, shared + feasible + (1 + n) * tolerance)
