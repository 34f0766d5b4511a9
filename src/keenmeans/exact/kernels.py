"""The compiled entry points of the sorted solver, one set for each objective."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array, Floats, Indices, Labels
from ..native.jit import kernel
from ..native.vectors import pointer
from ..objectives import OBJECTIVES
from .classes import LIMIT, TABLE_ROWS, WEIGHT, describe, label_by_limits, merge_equal
from .costs import PREFIX_COSTS, Line
from .pruning import SOLVED, UNDECIDED, prune
from .workspace import carve


class Kernels(NamedTuple):
    solve_rows: Callable[[Floats, Floats, int, Floats, Floats, Labels], int]
    narrow: Callable[[Floats, Floats, int, float, Floats, Indices, Array], float]
    tabulate: Callable[[Floats, Floats, Indices, Floats], None]


@functools.cache
def kernels_for(objective: str) -> Kernels:
    kind, centred = PREFIX_COSTS[objective], OBJECTIVES[objective].power > 0

    @kernel
    def solve_rows(
        rows: Floats, ordered: Floats, k: int, memory: Floats, tables: Floats, labels: Labels
    ) -> int:
        """Cluster and label each of the flattened rows, one for each class table.

        `ordered` holds the rows sorted, then, if it is twice as long, their weights in that order.
        Classes that a row has too few values for get weight 0, and so do all those of a row that
        is left in doubt or is not finite. Returns how many rows have such classes.
        """
        count = len(tables) // (TABLE_ROWS * k)
        n = len(rows) // count
        weights = pointer(memory)
        work = carve(weights + n, len(memory) - n, n, k)
        incomplete = 0
        for row in range(count):
            values, table = pointer(ordered) + row * n, pointer(tables) + row * TABLE_ROWS * k
            distinct = 0
            if abs(values[0]) < np.inf and abs(values[n - 1]) < np.inf:
                weighted = len(ordered) > len(rows)
                distinct = merge_equal(values, values + len(rows), weighted, n, weights)
            found = min(k, distinct)
            origin = values[distinct >> 1] * centred
            line = Line(distinct, values, origin, work.weight_prefix, work.sum_prefix)
            costs = kind(line, work.weights, work.sums)
            if 1 < k < distinct:
                mirrored = kind(line, work.mirrored_weights, work.mirrored_sums)
                if prune(costs, mirrored, weights, k, np.inf, work).outcome != SOLVED:
                    found = 0
            else:
                for j in range(found):
                    work.cuts[j] = j
                work.cuts[found] = distinct
            describe(costs, values, weights, work.cuts, found, table, k)
            for j in range(found, k):
                table[WEIGHT * k + j] = 0.0
            if found:
                start = row * n
                label_by_limits(
                    pointer(rows) + start, n, table + LIMIT * k, found, pointer(labels) + start
                )
            incomplete += found < k
        return incomplete

    @kernel
    def narrow(
        values: Floats,
        weights: Floats,
        k: int,
        known_cost: float,
        memory: Floats,
        cuts: Indices,
        possible: Array,
    ) -> float:
        """Run `prune` on distinct values and return its cost.

        It either fills `cuts`, or leaves them and marks the cuts that are still `possible`.
        """
        n, source = len(values), pointer(values)
        work = carve(pointer(memory), len(memory), n, k)
        line = Line(n, source, source[n >> 1] * centred, work.weight_prefix, work.sum_prefix)
        costs = kind(line, work.weights, work.sums)
        mirrored = kind(line, work.mirrored_weights, work.mirrored_sums)
        outcome, strips, cost = prune(costs, mirrored, pointer(weights), k, known_cost, work)
        for j in range(k + 1 if outcome == SOLVED else 0):
            cuts[j] = work.cuts[j]
        for cut in range(n + 1):
            possible[cut] = outcome == UNDECIDED or cut == 0 or cut == n
        for c in range(1, strips + 1):
            for cut in range(work.left[c] + 1, work.right[c] + 1):
                possible[cut] = work.alive[c] > 0
        return cost

    @kernel
    def tabulate(values: Floats, weights: Floats, cuts: Indices, table: Floats) -> None:
        """Fill the class table of distinct values, cut as given."""
        source, k = pointer(values), len(cuts) - 1
        costs = kind(Line(len(values), source, 0.0, source, source), source, source)
        describe(costs, source, pointer(weights), pointer(cuts), k, pointer(table), k)

    return Kernels(solve_rows, narrow, tabulate)


@kernel
def gather_sorted(rows: Floats, weights: Floats, order: Indices, ordered: Floats) -> None:
    """Fill `ordered` for `solve_rows` from flattened rows and weights and each row's argsort."""
    n, size, target = order.shape[1], len(rows), pointer(ordered)
    for start in range(0, size, n):
        for i in range(start, start + n):
            source = start + pointer(order)[i]
            target[i], target[size + i] = pointer(rows)[source], pointer(weights)[source]


@kernel
def merge_sorted(values: Floats, given: Floats, weights: Floats) -> int:
    """`merge_equal` on arrays; `given` is empty when there are no weights."""
    return merge_equal(
        pointer(values), pointer(given), len(given) > 0, len(values), pointer(weights)
    )
