"""Kernels for sparse rows.

A row's dot products with all k sums cost no more than finding its nearest centre, so the search
is Hartigan's method throughout: each row in turn goes where it adds least. On text, where a row
is always close to the centre that it is part of, that ends far below Lloyd's iteration.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..base.arrays import Array, Floats, Indices, Labels
from ..data.distinct import hash_cell
from ..native.jit import inlined, kernel
from ..native.vectors import LANES, fma, iota, load, pointer, pointers, spread, store


class Entries(NamedTuple):
    starts: Indices
    columns: Array
    values: Floats
    norms: Floats
    weights: Floats
    spherical: bool


class Groups(NamedTuple):
    labels: Labels  # -1 for a row that has yet to be placed
    errors: Floats  # what each row adds to the cost
    regrets: Floats  # how much more it would add to its second choice
    sums: Floats  # (d, k padded to LANES), so that one entry meets all the clusters at once
    lengths: Floats  # |sum|²
    masses: Floats
    counts: Indices


@kernel
def hash_sparse_rows(
    starts: Indices, columns: Array, values: Floats, first: Array, second: Array
) -> None:
    for row in range(len(first)):
        first[row] = second[row] = 0
        for entry in range(starts[row], starts[row + 1]):
            term, other_term = hash_cell(values[entry], columns[entry])
            first[row] += term
            second[row] += other_term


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
                lanes = fma(
                    load(groups.sums + (rows.columns[entry] * width + first), LANES),
                    rows.values[entry],
                    lanes,
                )
            store(dots + first, lanes)
        own, weight = groups.labels[row], rows.weights[row]
        best, least, second, kept = max(own, 0), np.inf, np.inf, np.inf
        for j in range(k):
            mass, length, dot = groups.masses[j], groups.lengths[j], dots[j]
            if j == own:
                length = length + weight * (weight * rows.norms[row] - 2 * dot)
                dot = dot - weight * rows.norms[row]
                cost = kept = (
                    added_cost(rows, row, mass - weight, length, dot)
                    if groups.counts[j] > 1
                    else 0.0
                )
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


@kernel
def add_sparse_moments(
    entries: Entries, labels: Labels, members: Labels, factor: float, sums: Floats
) -> None:
    """`add_moments`, with row members[j] as cluster j's anchor. Only columns in either count."""
    starts = pointer(entries.starts)
    columns = pointer(entries.columns)
    values = pointer(entries.values)
    for row in range(len(labels)):
        j, weight = labels[row], entries.weights[row]
        sums[j, 2, 0] += weight
        own, own_stop = starts[row], starts[row + 1]
        other, other_stop = starts[members[j]], starts[members[j] + 1]
        while own < own_stop or other < other_stop:
            own_column = columns[own] if own < own_stop else sums.shape[2]
            other_column = columns[other] if other < other_stop else sums.shape[2]
            f, gap = min(own_column, other_column), 0.0
            if own_column == f:
                gap, own = values[own] * factor, own + 1
            if other_column == f:
                gap, other = gap - values[other] * factor, other + 1
            sums[j, 0, f] += weight * gap
            sums[j, 1, f] += weight * gap * gap
