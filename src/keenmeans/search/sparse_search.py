"""The search for sparse rows: seeds and swaps."""

import copy
import math
from typing import Any

import numpy as np

from ..base.arrays import Array, Floats, Labels
from ..data.sparse_rows import with_data
from ..lloyd.sparse import SparseStep, entries_of
from ..native.progress import report_progress
from ..native.threads import parallel_map, spans
from ..native.vectors import LANES
from .sparse_moves import Groups, sweep

# For each effort: fresh starts, the most swaps after each, and multiply-adds to spend on those.
SPARSE_PLANS = {"fast": (1, 5, 1e7), "default": (2, 60, 3e8), "thorough": (8, 300, 1e10)}
MOST_DESCENTS = 100


class SparseSearch:
    def __init__(self, step: SparseStep) -> None:
        self.n, self.matrix, self.threads = step.distinct.n, step.matrix, step.distinct.rows.threads
        self.working = self.matrix if step.transform.unit else _conditioned(self.matrix)
        self.entries = entries_of(self.working, step.distinct.weights, step.transform.unit)

    def _found_cluster(self, groups: Groups, j: int, row: int) -> None:
        """Make cluster j of one unplaced row."""
        span, weight = slice(*self.entries.starts[row : row + 2]), self.entries.weights[row]
        groups.sums[:, j] = 0
        groups.sums[self.entries.columns[span], j] = weight * self.entries.values[span]
        groups.lengths[j] = weight * weight * self.entries.norms[row]
        groups.labels[row], groups.masses[j], groups.counts[j] = j, weight, 1

    def _seed(self, k: int, chance: np.random.Generator) -> Groups:
        """k-means++, on a sample that favours long rows."""
        n, entries = self.n, self.entries
        sums = np.zeros((self.matrix.shape[1], -(-k // LANES) * LANES))
        totals = np.zeros(k), np.zeros(k), np.zeros(k, np.int64)
        groups = Groups(np.full(n, -1, np.int32), np.empty(n), np.empty(n), sums, *totals)
        odds = (64 * k + 2048) * _shares(entries.weights * (entries.norms + entries.norms.mean()))
        pool = np.flatnonzero(chance.random(n) < odds)
        pool = pool if len(pool) >= 32 * k + 1024 else np.arange(n)
        matrix, norms, closest = self.working[pool], entries.norms[pool], np.full(len(pool), 1e290)
        for j in range(k):
            shares = _shares(closest * entries.weights[pool], groups.labels[pool] < 0)
            row = int(chance.choice(pool, p=shares))
            self._found_cluster(groups, j, row)
            with np.errstate(all="ignore"):
                dots = matrix @ (sums[:, j] / entries.weights[row])
                closest = np.fmin(closest, norms - 2 * dots + entries.norms[row])
        return groups

    def _descend(self, groups: Groups, tolerance: float) -> float:
        """Sweep until one saves at most `tolerance` of the cost. Returns that less a constant."""
        products = np.empty(groups.sums.shape[1])
        work = (self.matrix.nnz + self.n) * len(groups.masses)
        for done in range(MOST_DESCENTS):
            report_progress("searching", done / (done + 20))
            parts = spans(self.n, self.n // (work // 2**28 + 1) + 1)
            saved = sum(
                sweep(self.entries, groups, part.start, part.stop, products) for part in parts
            )
            if done and not saved > tolerance * groups.errors.sum():
                break
        with np.errstate(all="ignore"):
            lengths, spherical = groups.lengths, self.entries.spherical
            return -float((np.sqrt(lengths) if spherical else lengths / groups.masses).sum())

    def _swapped(self, groups: Groups, chance: np.random.Generator) -> Groups:
        """A copy in which one of the less useful clusters starts again from a far row."""
        trial, k = copy.deepcopy(groups), len(groups.masses)
        spare = int(np.argmin(np.bincount(groups.labels, groups.regrets, k) * chance.random(k)))
        errors = np.bincount(groups.labels, groups.errors, k)
        host = int(np.argmax(errors * chance.random(k) * (np.arange(k) != spare)))
        members = groups.labels == host
        if host != spare and groups.counts[host] > 1:
            trial.labels[members | (groups.labels == spare)] = -1
            rows = chance.choice(self.n, 2, replace=False, p=_shares(groups.errors, members))
            self._found_cluster(trial, spare, rows[0])
            self._found_cluster(trial, host, rows[1])
        return trial

    def search(self, k: int, effort: str, seed: int) -> Labels:
        starts, most_swaps, budget = SPARSE_PLANS[effort]
        swaps = min(
            most_swaps,
            int(budget / (6 * (self.matrix.nnz + 4 * self.n + self.matrix.shape[1]) * (k + 8))),
        )

        def chain(number: int) -> tuple[float, Groups]:
            chance = np.random.default_rng([seed, number])
            groups = self._seed(k, chance)
            cost = self._descend(groups, 1e-5)
            for _ in range(swaps):
                trial = self._swapped(groups, chance)
                if (trial_cost := self._descend(trial, 1e-5)) < cost:
                    groups, cost = trial, trial_cost
            return cost, groups

        best = min(parallel_map(chain, range(starts), self.threads), key=lambda found: found[0])[1]
        if effort != "fast":
            self._descend(best, 0.0)
        return best.labels


def _conditioned(matrix: Any) -> Any:
    """The same clusters at a moderate scale, less the offsets of the columns that have no zeros."""
    data = np.ldexp(matrix.data, -math.frexp(np.abs(matrix.data).max(initial=0.0))[1])
    counts = np.bincount(matrix.indices, minlength=matrix.shape[1])
    if (full := counts == matrix.shape[0]).any():
        data -= (np.bincount(matrix.indices, data, len(counts)) * full / matrix.shape[0])[
            matrix.indices
        ]
    return with_data(matrix, data)


def _shares(odds: Floats, allowed: Array | bool = True) -> Floats:
    """Probabilities in proportion to the odds, and positive wherever allowed."""
    usable = np.clip(np.nan_to_num(odds), 0, 1e290)
    shares: Floats = (usable / max(usable.max(), 5e-324) + 1e-30) * allowed
    return shares / float(shares.sum())
