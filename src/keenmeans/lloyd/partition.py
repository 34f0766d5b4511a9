"""A partition of a cloud, and the iterations that improve it."""

import math
from typing import Self

import numpy as np

from ..base.arrays import Array, Labels
from ..distance.cloud import Cloud, Clusters, clusters_at
from ..native.jit import kernel
from ..native.progress import report_progress
from ..native.threads import each_span
from ..native.vectors import bitmask, load, lowest_bit, pointer, pointers
from .hamerly import Bounds, Hamerly
from .hartigan import list_borderline, sweep_borderline
from .loop import spare_rows
from .sums import clusters_of, move_row, update_center

BORDER_ROWS = 1000  # for each cluster, within 3% to 10% of all rows
ALLOWANCE = 6_000_000  # rows times rounds
MOMENTUM = 0.9
TOLERANCE = 2e-5  # of the cost


class Partition:
    """Labels, the clusters that they make, none empty, and each row's nearest centres."""

    def __init__(self, cloud: Cloud, labels: Labels, k: int, hamerly: Hamerly) -> None:
        self.cloud, self.labels, self.k, self.hamerly = cloud, labels, k, hamerly
        self.resum()

    @classmethod
    def around(cls, cloud: Cloud, centers: Array, threads: int) -> Self:
        """The rows grouped by their nearest centre."""
        k = len(centers)
        hamerly = Hamerly(cloud, k, threads)
        hamerly.update(clusters_at(cloud, centers))
        return cls(cloud, hamerly.bounds.nearest.copy(), k, hamerly)

    def resum(self) -> None:
        self.clusters = clusters_of(self.cloud, self.labels, self.k, self.hamerly.threads)
        if not self.clusters.counts.all():
            counts = self.clusters.counts
            rows = spare_rows(self.labels, self.hamerly.bounds.near, counts)
            self.labels[rows] = np.flatnonzero(counts == 0)
            self.hamerly.forget()
            self.resum()

    @property
    def centers(self) -> Array:
        return self.clusters.centers[:, : self.cloud.d]

    def remeasure(self) -> None:
        """Measure every row, and take one step of Lloyd's iteration."""
        self.hamerly.forget()
        self.hamerly.update(self.clusters)
        self.follow(hold_doubtful=False)

    def cost(self) -> float:
        """The cost of the rows as they were last measured."""
        near, weights = self.hamerly.bounds.near, self.cloud.weights
        return sum(
            each_span(
                lambda s: float(np.einsum("i,i,i->", near[s], near[s], weights[s])),
                len(near),
                self.hamerly.threads,
            )
        )

    def follow(self, hold_doubtful: bool) -> tuple[int, float]:
        """Move the rows to the centres last measured. Returns how many moved, and the saving."""
        moves, saved = follow_nearest(
            self.cloud, self.clusters, self.hamerly.bounds, self.labels, hold_doubtful
        )
        if not self.clusters.counts.all():
            self.resum()
        return moves, saved

    def sweep(self) -> tuple[float, float]:
        """Make Hartigan's moves near the borders. Returns the saving, and how near that was."""
        cloud, bounds = self.cloud, self.hamerly.bounds
        if self.hamerly.measured_at is None:  # a cluster was refilled, so the bounds are void
            return np.inf, 0.0
        sample = np.sort(bounds.slack[:: cloud.n // 256 + 1])
        border = min(max(BORDER_ROWS * self.k / cloud.n, 0.03), 0.1)
        floor = max(float(sample[int(border * len(sample))]), 0.0)

        def borderline(span: slice) -> Labels:
            rows = np.empty(span.stop - span.start + 1, np.int32)
            return rows[: list_borderline(cloud, self.clusters, bounds, floor, span.start, rows)]

        rows = np.concatenate(each_span(borderline, cloud.n, self.hamerly.threads))
        scratch = np.full(len(rows), -1.0), np.zeros(self.k)
        return sweep_borderline(cloud, self.clusters, bounds, self.labels, rows, *scratch), floor

    def polish(self, rounds: int) -> bool:
        """Alternate Hartigan's moves and Lloyd's step until nothing moves.

        On large data without groups, the centres can creep for thousands of steps and gain nothing.
        While they keep one direction, rows are measured from where they are heading. Past an
        allowance, a round that neither saves much nor closes in is the last, which returns True.
        """
        enough, (before, floor) = TOLERANCE * self.cost(), self.sweep()
        centers, moves = self.centers.copy(), 0
        step = np.zeros_like(centers)
        for done in range(1, rounds + 1):
            report_progress("polishing", 0.7 + 0.3 * done / (done + 10))
            last_step, step, centers = step, self.centers - centers, self.centers.copy()
            leading = moves > self.k and _are_aligned(step, last_step)
            aim = clusters_at(self.cloud, centers + MOMENTUM * step) if leading else self.clusters
            self.hamerly.update(aim, floor)
            moves, saved = self.follow(hold_doubtful=True)
            swept, floor = self.sweep()
            if not (moves or swept or leading):
                break
            if done * self.cloud.n > ALLOWANCE and before / 4 < saved + swept < enough:
                return True
            before = saved + swept
        return False


def _are_aligned(one: Array, other: Array) -> bool:
    return bool(
        (one * other).sum() > 0.5 * math.sqrt((one * one).sum()) * math.sqrt((other * other).sum())
    )


@kernel
def follow_nearest(
    cloud: Cloud, clusters: Clusters, bounds: Bounds, labels: Labels, hold_doubtful: bool
) -> tuple[int, float]:
    """Move rows to their nearest centres, and those to their means.

    Returns how many moved, and the cost that the centres' moves saved.
    """
    rows, groups = pointers(cloud), pointers(clusters)
    found, label = pointers(bounds), pointer(labels)
    moves, saved = 0, 0.0
    for start in range(0, cloud.n, 16):
        differing = (1 << min(cloud.n - start, 16)) - 1
        if start + 16 <= cloud.n:
            differing = bitmask(load(label + start, 16) != load(found.nearest + start, 16))
        while differing:
            row, differing = start + lowest_bit(differing), differing & (differing - 1)
            held = hold_doubtful and found.slack[row] <= 0 and label[row] == found.runners_up[row]
            if label[row] != found.nearest[row] and not held:
                move_row(rows, groups, row, label[row], found.nearest[row])
                label[row] = found.nearest[row]
                moves += 1
    for j in range(len(clusters.masses)):
        saved += update_center(rows, groups, j) * groups.effective_masses[j]
    return moves, saved
