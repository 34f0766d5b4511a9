"""A partition of a cloud, and the iterations that improve it."""

import math
from typing import Self

import numpy as np

from ..base.arrays import Array, Labels
from ..distance.cloud import Cloud, Clusters, clusters_at
from ..distance.nearest import Neighbours
from ..native.jit import inlined, kernel
from ..native.progress import report_progress
from ..native.threads import each_span
from ..native.vectors import Pointer, bitmask, load, pointer, pointers
from .hamerly import Bounds, Hamerly
from .hartigan import sweep_near_borders
from .loop import spare_rows
from .sums import Members, clusters_of, lloyd_step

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

    def move_to(self, centers: Array) -> None:
        """Group the rows by the nearest of these centres instead."""
        self.hamerly.forget()
        self.hamerly.update(clusters_at(self.cloud, centers))
        self.labels[:] = self.hamerly.bounds.nearest
        self.resum()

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

    def neighbours(self) -> Neighbours:
        """Those of the rows as they were last measured."""
        nearest, runners_up, near, slack = self.hamerly.bounds
        return Neighbours(nearest, runners_up, np.square(near), np.square(near + slack))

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
        threads = self.hamerly.threads
        return sweep_near_borders(cloud, self.clusters, bounds, self.labels, floor, threads), floor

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


@inlined
def _prefer_own(bounds: Bounds, labels: Pointer, n: int) -> None:
    """Where a row's own centre is within rounding of the nearest, count it as the nearest."""
    for start in range(0, n, 16):
        if start + 16 <= n and not bitmask(load(bounds.slack + start, 16) <= 0):
            continue
        for row in range(start, min(start + 16, n)):
            if bounds.slack[row] <= 0 and labels[row] == bounds.runners_up[row]:
                bounds.nearest[row], bounds.runners_up[row] = labels[row], bounds.nearest[row]


@kernel
def follow_nearest(
    cloud: Cloud, clusters: Clusters, bounds: Bounds, labels: Labels, hold_doubtful: bool
) -> tuple[int, float]:
    """`lloyd_step` for all the rows. To hold the doubtful is to leave those that rounding moved."""
    found, label = pointers(bounds), pointer(labels)
    if hold_doubtful:
        _prefer_own(found, label, cloud.n)
    members = Members(cloud.n, label, label, False)
    k = len(clusters.masses)
    return lloyd_step(pointers(cloud), pointers(clusters), k, members, found.nearest)
