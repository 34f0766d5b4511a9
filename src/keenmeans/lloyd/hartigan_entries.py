"""Hartigan's method for rows held as entries: each row in turn goes where it adds least.

A row's products with all k sums cost no more than finding its nearest centre, and moving it costs
only its entries. On text, where a row is always close to the centre that it is part of, this ends
far below Lloyd's iteration.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..base.arrays import Floats, Indices, Labels, aligned
from ..data.entries import Entries, row_entries
from ..distance.products import entry_spans, multiply_row, new_table
from ..native.jit import inlined, kernel
from ..native.progress import report_progress
from ..native.threads import checkpoint, parallel_map, spans
from ..native.vectors import pointer, pointers
from .partition import ALLOWANCE, TOLERANCE

BORDER_SHARE = 0.05  # of the rows, besides those that would move, are swept between surveys
BORDER_SWEEPS = 6


class Listed(NamedTuple):
    entries: Entries
    norms: Floats  # squared
    weights: Floats
    spherical: bool


class Groups(NamedTuple):
    labels: Labels
    sums: Floats  # a table, with a column for each cluster
    lengths: Floats  # |sum|²
    masses: Floats
    counts: Indices


@inlined
def shift_row(rows: Any, groups: Any, width: int, row: int, j: int, dot: float, sign: int) -> None:
    """Add a row, whose dot product with cluster j's sum is `dot`, or take it out."""
    weight, (columns, values, count) = sign * rows.weights[row], row_entries(rows.entries, row)
    for i in range(count):
        groups.sums[columns[i] * width + j] += weight * values[i]
    groups.lengths[j] = max(groups.lengths[j] + weight * (2 * dot + weight * rows.norms[row]), 0.0)
    groups.masses[j] += weight
    groups.counts[j] += sign


@inlined
def added_cost(rows: Any, row: int, mass: float, length: float, dot: float) -> float:
    """What a row adds, per unit of weight, to a cluster that does not hold it."""
    weight, norm = float(rows.weights[row]), float(rows.norms[row])
    if rows.spherical:
        growth = 2 * dot + weight * norm
        lengths = math.sqrt(max(length + weight * growth, 0.0)) + math.sqrt(max(length, 0.0))
        return 2 - 2 * growth / (lengths + 1e-300)
    return (mass * norm - 2 * dot + length / mass) / (mass + weight) if mass > 0 else 0.0


@kernel
def add_rows(listed: Listed, state: Groups, start: int, stop: int) -> None:
    """Add some rows to their clusters, all but to their lengths."""
    for row in range(start, stop):
        shift_row(
            pointers(listed), pointers(state), state.sums.shape[1], row, state.labels[row], 0.0, 1
        )


@kernel
def weigh_moves(
    listed: Listed, state: Groups, which: Indices, margins: Floats, move: bool, products: Floats
) -> float:
    """Note how much more these rows would add to their best other cluster, and if `move` act on it.

    Returns what the moves saved.
    """
    rows, groups, dots = pointers(listed), pointers(state), pointer(products)
    k, width, saved = len(state.masses), state.sums.shape[1], 0.0
    for row in which:
        multiply_row(rows.entries, row, groups.sums, width, dots)
        own, weight, norm = groups.labels[row], rows.weights[row], rows.norms[row]
        length = groups.lengths[own] + weight * (weight * norm - 2 * dots[own])
        kept = added_cost(rows, row, groups.masses[own] - weight, length, dots[own] - weight * norm)
        best, least = own, np.inf
        for j in range(k):
            cost = added_cost(rows, row, groups.masses[j], groups.lengths[j], dots[j])
            if cost < least and j != own:
                best, least = j, cost
        margin = (
            least - kept + 1e-9 * abs(kept) + 1e-13 * norm if groups.counts[own] > 1 else np.inf
        )
        pointer(margins)[row] = margin
        if move and margin < 0:
            shift_row(rows, groups, width, row, best, dots[best], 1)
            shift_row(rows, groups, width, row, own, dots[own], -1)
            groups.labels[row], saved = best, saved + weight * (kept - least)
    return saved


def polish_entries(
    listed: Listed, d: int, labels: Labels, k: int, rounds: int, threads: int
) -> tuple[float, bool]:
    """Improve labels that leave no cluster empty, in place.

    Returns about their squared error, and whether they only creep, as `Partition.polish` does.
    """
    n, entries = len(labels), listed.entries
    groups = Groups(
        labels, new_table(d, k, np.float64), np.zeros(k), np.zeros(k), np.zeros(k, np.int64)
    )
    margins, parts = np.empty(n), entry_spans(entries, k)
    for span in parts:
        add_rows(listed, groups, span.start, span.stop)
    groups.lengths[:] = np.einsum("ij,ij->j", groups.sums, groups.sums)[:k]

    def weigh(which: Indices, move: bool) -> float:
        checkpoint()
        return weigh_moves(
            listed, groups, which, margins, move, aligned(groups.sums.shape[1], np.float64)
        )

    def cost() -> float:
        whole = np.einsum("i,i->", listed.norms, listed.weights)
        return float(whole - (groups.lengths / np.maximum(groups.masses, 1e-300)).sum())

    for done in range(rounds):
        report_progress("polishing", 0.7 + 0.3 * done / (done + 10))
        parallel_map(lambda span: weigh(np.arange(span.start, span.stop), False), parts, threads)
        if not (eager := np.count_nonzero(margins < 0)):
            break
        border = np.sort(np.argsort(margins, kind="stable")[: 2 * eager + int(BORDER_SHARE * n)])
        saved = 0.0
        for _ in range(BORDER_SWEEPS):
            gain = sum(weigh(border[span], True) for span in spans(len(border), parts[0].stop))
            saved += gain
            if gain <= 0.02 * saved:
                break
        if done * n > ALLOWANCE / 10 and saved <= TOLERANCE * cost():
            return cost(), True
    return cost(), False
