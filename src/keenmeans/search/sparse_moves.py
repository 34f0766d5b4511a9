"""Kernels for sparse rows.

A row's dot products with all k sums cost no more than finding its nearest centre, so the search
is Hartigan's method throughout: each row in turn goes where it adds least. On text, where a row
is always close to the centre that it is part of, that ends far below Lloyd's iteration.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..base.arrays import Floats, Indices, Labels
from ..lloyd.sparse import Entries
from ..native.jit import inlined, kernel
from ..native.vectors import LANES, fma, iota, load, pointer, pointers, spread, store


class Groups(NamedTuple):
    labels: Labels  # -1 for a row that has yet to be placed
    errors: Floats  # what each row adds to the cost
    regrets: Floats  # how much more it would add to its second choice
    sums: Floats  # (d, k padded to LANES), so that one entry meets all the clusters at once
    lengths: Floats  # |sum|²
    masses: Floats
    counts: Indices


@inlined
def shift_row(rows: Any, groups: Any, width: int, row: int, j: int, dot: float, sign: int) -> None:
    """Add a row, whose dot product with cluster j's sum is `dot`, or take it out."""
    weight = sign * rows.weights[row]
    for entry in range(rows.starts[row], rows.starts[row + 1]):
        groups.sums[rows.columns[entry] * width + j] += weight * rows.values[entry]
    groups.lengths[j] = max(groups.lengths[j] + weight * (2 * dot + weight * rows.norms[row]), 0.0)
    groups.masses[j] += weight
    groups.counts[j] += sign


@inlined
def added_cost(rows: Any, row: int, mass: float, length: float, dot: float) -> float:
    """What a row adds, per unit of weight, to a cluster that does not hold it."""
    weight, norm = float(rows.weights[row]), float(rows.norms[row])
    if rows.spherical:
        growth = 2 * dot + weight
        return 2 - 2 * growth / (
            math.sqrt(max(length + weight * growth, 0.0)) + math.sqrt(max(length, 0.0)) + 1e-300
        )
    return (mass * norm - 2 * dot + length / mass) / (mass + weight) if mass > 0 else 0.0


@kernel
def sweep(entries: Entries, state: Groups, start: int, stop: int, products: Floats) -> float:
    """Move each of these rows to where it adds least. Returns what that saved."""
    rows, groups, dots = pointers(entries), pointers(state), pointer(products)
    k, width, saved = len(state.masses), state.sums.shape[1], 0.0
    for row in range(start, stop):
        for first in range(0, width, LANES):
            lanes = spread(0.0, iota(LANES))
            for entry in range(rows.starts[row], rows.starts[row + 1]):
                sums = load(groups.sums + (rows.columns[entry] * width + first), LANES)
                lanes = fma(sums, rows.values[entry], lanes)
            store(dots + first, lanes)
        own, weight = groups.labels[row], rows.weights[row]
        best, least, second, kept = max(own, 0), np.inf, np.inf, np.inf
        for j in range(k):
            mass, length, dot = groups.masses[j], groups.lengths[j], dots[j]
            if j == own:
                length = length + weight * (weight * rows.norms[row] - 2 * dot)
                dot = dot - weight * rows.norms[row]
                kept = added_cost(rows, row, mass - weight, length, dot)
                cost = kept = kept if groups.counts[j] > 1 else 0.0
            else:
                cost = added_cost(rows, row, mass, length, dot)
            if cost < least:
                best, least, second = j, cost, least
            else:
                second = min(second, cost)
        groups.errors[row] = weight * max(least, 0.0)
        groups.regrets[row] = weight * (second - least)
        if own < 0 or (groups.counts[own] > 1 and least < kept - 1e-10 * abs(kept)):
            shift_row(rows, groups, width, row, best, dots[best], 1)
            groups.labels[row] = best
            if own >= 0:
                shift_row(rows, groups, width, row, own, dots[own], -1)
                saved += weight * (kept - least)
    return saved
