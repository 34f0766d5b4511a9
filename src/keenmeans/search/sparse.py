"""Sparse rows as a problem to solve.

A row's dot products with all k sums cost no more than finding its nearest centre, so the search
is Hartigan's method throughout: each row in turn goes where it adds least. On text, where a row
is always close to the centre that it is part of, that ends far below Lloyd's iteration.
"""

import copy
import math
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, Floats, Indices, Labels
from ..native.jit import inlined, kernel
from ..native.threads import parallel_map, spans
from ..native.vectors import LANES, fma, iota, load, pointer, pointers, spread, store
from ..options import Options, Start
from ..transform import Transform
from .distinct import hash_cell, merge_rows
from .exactly import heaviest_members, new_sums
from .moments import Moments, moments_from_sums
from .partition import fill_empty
from .sparse_rows import SparseRows, dense_rows, squared_norms

# For each effort: fresh starts, the most swaps after each, and multiply-adds to spend on those.
PLANS = {"fast": (1, 5, 1e7), "default": (2, 60, 3e8), "thorough": (8, 300, 1e10)}
MOST_SWEEPS = 100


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
                length, dot = (
                    length + weight * (weight * rows.norms[row] - 2 * dot),
                    dot - weight * rows.norms[row],
                )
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
        groups.errors[row], groups.regrets[row] = (
            weight * max(least, 0.0),
            weight * (second - least),
        )
        if own < 0 or (groups.counts[own] > 1 and least < kept - 1e-10 * abs(kept)):
            shift_row(rows, groups, width, row, best, dots[best], 1)
            groups.labels[row] = best
            if own >= 0:
                shift_row(rows, groups, width, row, own, dots[own], -1)
                saved += weight * (kept - least)
    return saved


@kernel
def add_sparse_moments(
    entries: Entries, labels: Labels, anchors: Floats, factor: float, sums: Floats, seen: Floats
) -> None:
    """`add_moments` for the stored entries. `seen` gets their weight in each column."""
    rows = pointers(entries)
    for row in range(len(labels)):
        j, weight = labels[row], rows.weights[row]
        sums[j, 2, 0] += weight
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            f = rows.columns[entry]
            gap = rows.values[entry] * factor - anchors[j, f] * factor
            sums[j, 0, f] += weight * gap
            sums[j, 1, f] += weight * gap * gap
            seen[j, f] += weight


class Sparse:
    def __init__(self, rows: SparseRows, weights: Floats | None, threads: int) -> None:
        first, second, matrix = (
            np.empty(rows.n, np.uint64),
            np.empty(rows.n, np.uint64),
            rows.matrix,
        )
        hash_sparse_rows(matrix.indptr.astype(np.int64), matrix.indices, matrix.data, first, second)
        self.distinct, self.threads = merge_rows(first, second, weights), threads
        self.n = len(self.distinct.rows)
        self.rows = rows

    @property
    def rows(self) -> SparseRows:
        return self._rows

    @rows.setter
    def rows(self, rows: SparseRows) -> None:
        self._rows, self.matrix = rows, rows.matrix[self.distinct.rows]
        self.entries = Entries(
            self.matrix.indptr.astype(np.int64), self.matrix.indices, self.matrix.data,
            squared_norms(self.matrix), self.distinct.weights, rows.transform.unit,
        )  # fmt: skip

    def _found_cluster(self, groups: Groups, j: int, row: int) -> None:
        """Make cluster j of one unplaced row."""
        span, weight = slice(*self.entries.starts[row : row + 2]), self.entries.weights[row]
        groups.sums[:, j] = 0
        groups.sums[self.entries.columns[span], j] = weight * self.entries.values[span]
        groups.lengths[j] = weight * weight * self.entries.norms[row]
        groups.labels[row], groups.masses[j], groups.counts[j] = j, weight, 1

    def _seed(self, k: int, chance: np.random.Generator) -> Groups:
        """k-means++."""
        n, entries = self.n, self.entries
        sums = np.zeros((self.matrix.shape[1], -(-k // LANES) * LANES))
        groups = Groups(
            np.full(n, -1, np.int32),
            np.empty(n),
            np.empty(n),
            sums,
            np.zeros(k),
            np.zeros(k),
            np.zeros(k, np.int64),
        )
        pool = (
            np.arange(n)
            if n <= 64 * k + 2048
            else np.flatnonzero(
                chance.random(n)
                < (64 * k + 2048)
                * _shares(entries.weights * (entries.norms + entries.norms.mean()))
            )
        )
        pool = pool if len(pool) >= k else np.arange(n)
        matrix, closest = self.matrix[pool], np.full(len(pool), 1e300)
        for j in range(k):
            with np.errstate(all="ignore"):
                row = int(
                    pool[
                        chance.choice(
                            len(pool),
                            p=_shares(
                                closest * entries.weights[pool] / 1e10, groups.labels[pool] < 0
                            ),
                        )
                    ]
                )
                self._found_cluster(groups, j, row)
                dots = matrix @ (sums[:, j] / entries.weights[row])
                closest = np.fmin(closest, entries.norms[pool] - 2 * dots + entries.norms[row])
        return groups

    def _descend(self, groups: Groups, tolerance: float, options: Options) -> float:
        """Sweep until one saves at most `tolerance` of the cost. Returns that less a constant."""
        products, work = (
            np.empty(groups.sums.shape[1]),
            (self.matrix.nnz + self.n) * len(groups.masses),
        )
        for done in range(MOST_SWEEPS):
            options.progress("searching", done / (done + 20))
            parts = spans(self.n, self.n // (work // 2**28 + 1) + 1)
            saved = sum(
                sweep(self.entries, groups, part.start, part.stop, products) for part in parts
            )
            if done and not saved > tolerance * groups.errors.sum():
                break
        with np.errstate(all="ignore"):
            return -float(
                (
                    np.sqrt(groups.lengths)
                    if self.entries.spherical
                    else groups.lengths / groups.masses
                ).sum()
            )

    def _swapped(self, groups: Groups, chance: np.random.Generator) -> Groups:
        """A copy in which one of the less useful clusters starts again from a far row."""
        trial, k = copy.deepcopy(groups), len(groups.masses)
        spare = int(np.argmin(np.bincount(groups.labels, groups.regrets, k) * chance.random(k)))
        host = int(
            np.argmax(
                np.bincount(groups.labels, groups.errors, k)
                * chance.random(k)
                * (np.arange(k) != spare)
            )
        )
        members = groups.labels == host
        if host != spare and groups.counts[host] > 1:
            trial.labels[members | (groups.labels == spare)] = -1
            rows = chance.choice(self.n, 2, replace=False, p=_shares(groups.errors, members))
            self._found_cluster(trial, spare, rows[0])
            self._found_cluster(trial, host, rows[1])
        return trial

    def search(self, k: int, options: Options) -> tuple[Labels, bool]:
        starts, most_swaps, budget = PLANS[options.effort]
        swaps = min(
            most_swaps,
            int(budget / (6 * (self.matrix.nnz + 4 * self.n + self.matrix.shape[1]) * (k + 8))),
        )

        def chain(number: int) -> tuple[float, Groups]:
            chance = np.random.default_rng([options.seed, number])
            groups = self._seed(k, chance)
            cost = self._descend(groups, 1e-5, options)
            for _ in range(swaps):
                trial = self._swapped(groups, chance)
                if (trial_cost := self._descend(trial, 1e-5, options)) < cost:
                    groups, cost = trial, trial_cost
            return cost, groups

        best = min(parallel_map(chain, range(starts), self.threads), key=lambda found: found[0])[1]
        if options.effort != "fast":
            self._descend(best, 0.0, options)
        return best.labels, options.effort == "fast"

    def approach(self, start: Start, options: Options) -> tuple[Labels, int, bool]:
        labels, distances = self.nearest(start.centers, np.arange(len(start.centers)))
        fill_empty(labels, len(start.centers), distances)
        return labels, 0, False

    def nearest(self, centers: Floats, order: Array) -> tuple[Labels, Array]:
        rows = SparseRows(self.matrix, Transform(), self.threads)
        labels, distances = rows.nearest_with_distances(centers[order] + self.rows.shift)
        return order[labels].astype(np.int32), distances

    def moments(self, labels: Labels, k: int, factor: float = 1.0) -> Moments:
        members, d = np.full(k, -1, np.int32), self.matrix.shape[1]
        heaviest_members(self.entries.weights, labels, members)
        anchors, sums, seen = dense_rows(self.matrix[members]), new_sums(k, d), np.zeros((k, d))
        add_sparse_moments(self.entries, labels, anchors, factor, sums, seen)
        owners, columns = np.nonzero(anchors)  # where the implied zeros are away from the anchor
        gaps = -anchors[owners, columns] * factor
        moment = (sums[owners, 2, 0] - seen[owners, columns]) * gaps
        sums[owners, 0, columns] += moment
        with np.errstate(over="ignore"):
            sums[owners, 1, columns] += moment * gaps
        return moments_from_sums(sums, anchors - self.rows.shift, factor)


def _shares(odds: Floats, allowed: Array | bool = True) -> Floats:
    """Probabilities in proportion to the odds, and positive wherever allowed."""
    usable = np.clip(np.nan_to_num(odds), 0, 1e290)
    shares: Floats = (usable / max(usable.max(), 5e-324) + 1e-30) * allowed
    return shares / float(shares.sum())
