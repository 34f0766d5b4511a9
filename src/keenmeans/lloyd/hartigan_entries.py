"""Hartigan's method for rows held as entries: each row in turn goes where it adds least.

A row's products with all k sums cost no more than finding its nearest centre, and moving it costs
only its entries. On text, where a row is always close to the centre that it is part of, this ends
far below Lloyd's iteration.
"""

import math
from typing import NamedTuple

import numpy as np

from ..base.arrays import Floats, Indices, Labels, aligned
from ..data.entries import Entries, row_entries
from ..distance.products import entry_spans, multiply_row, new_table
from ..native.jit import inlined, kernel
from ..native.progress import report_progress
from ..native.threads import checkpoint, parallel_map, spans
from ..native.vectors import pointer, pointers
from .hartigan import joining_cost, leaving_gain
from .partition import ALLOWANCE, TOLERANCE

BORDER_SHARE = 0.05  # of the rows, besides those that would move, are swept between surveys
BORDER_SWEEPS = 6
LEAST_MASS = 1e-150  # opposite unit rows sum to nothing


class Listed(NamedTuple):
    entries: Entries
    norms: Floats  # squared
    weights: Floats
    spherical: bool


class Transposed(NamedTuple):
    """Clusters whose sums are the columns of a table, so that one entry meets them all at once."""

    labels: Labels
    sums: Floats
    lengths: Floats  # |sum|²
    masses: Floats
    counts: Indices
    lightness: Floats  # what turns a sum into its centre: one over the effective mass


@inlined
def shift_row(
    rows: Listed, groups: Transposed, width: int, row: int, j: int, dot: float, sign: int
) -> None:
    """Add a row, whose dot product with cluster j's sum is `dot`, or take it out."""
    weight, (columns, values, count) = sign * rows.weights[row], row_entries(rows.entries, row)
    for i in range(count):
        groups.sums[columns[i] * width + j] += weight * values[i]
    groups.lengths[j] = max(groups.lengths[j] + weight * (2 * dot + weight * rows.norms[row]), 0.0)
    groups.masses[j] += weight
    groups.counts[j] += sign
    effective_mass = math.sqrt(groups.lengths[j]) if rows.spherical else groups.masses[j]
    groups.lightness[j] = 1 / max(effective_mass, LEAST_MASS)


@inlined
def distance_by_dot(groups: Transposed, j: int, norm: float, dot: float) -> float:
    """The squared distance to centre j of a row that has this product with its sum."""
    lightness = groups.lightness[j]
    return float(norm + lightness * (lightness * groups.lengths[j] - 2 * dot))


@kernel
def add_rows(listed: Listed, state: Transposed, start: int, stop: int) -> None:
    """Add some rows to their clusters, all but to their lengths."""
    for row in range(start, stop):
        shift_row(
            pointers(listed), pointers(state), state.sums.shape[1], row, state.labels[row], 0.0, 1
        )


@kernel
def weigh_moves(
    listed: Listed, state: Transposed, which: Indices, margins: Floats, move: bool, products: Floats
) -> float:
    """Note how much more these rows would add to their best other cluster, and if `move` act on it.

    Returns what the moves saved.
    """
    rows, groups, dots = pointers(listed), pointers(state), pointer(products)
    k, width, saved = len(state.masses), state.sums.shape[1], 0.0
    for row in which:
        multiply_row(rows.entries, row, groups.sums, width, dots)
        own, weight, norm = groups.labels[row], rows.weights[row], rows.norms[row]
        near, pull = distance_by_dot(groups, own, norm, dots[own]), weight * groups.lightness[own]
        kept = leaving_gain(near, pull, groups.counts[own], rows.spherical)
        best, least = own, np.inf
        for j in range(k):
            far = distance_by_dot(groups, j, norm, dots[j])
            cost = joining_cost(far, weight * groups.lightness[j], rows.spherical)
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
    sums, counts = new_table(d, k, np.float64), np.zeros(k, np.int64)
    groups = Transposed(labels, sums, np.zeros(k), np.zeros(k), counts, np.zeros(k))
    margins, parts = np.empty(n), entry_spans(entries, k)
    for span in parts:
        add_rows(listed, groups, span.start, span.stop)
    groups.lengths[:] = np.einsum("ij,ij->j", groups.sums, groups.sums)[:k]
    effective_masses = np.sqrt(groups.lengths) if listed.spherical else groups.masses
    groups.lightness[:] = 1 / np.maximum(effective_masses, LEAST_MASS)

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
