"""A partition of a cloud, and the iterations that improve it."""

from collections.abc import Callable
from typing import Self

import numpy as np

from ..arrays import Array, Labels
from .assignment import Assignment, follow_nearest, sweep_borderline
from .cloud import Cloud, clusters_at
from .divide import clusters_of

SWEEPS = 40
BORDER = [0.1]


def fill_empty(labels: Labels, k: int, errors: Array) -> None:
    """Give each empty cluster the row of largest error that its own cluster can spare."""
    counts = np.bincount(labels, minlength=k)
    empty = np.flatnonzero(counts == 0).tolist()
    for row in np.argsort(-errors, kind="stable") if empty else ():
        if counts[labels[row]] > 1:
            counts[labels[row]] -= 1
            labels[row] = empty.pop(0)
            if not empty:
                break


def resolves(cloud: Cloud, cost: float) -> bool:
    """Whether a float32 cloud's rounding is small beside clusters of this cost."""
    spread = float(np.einsum("i,i->", cloud.norms, cloud.weights))
    return cost > (1e-3 if cloud.by_dot else 1e-9) * spread


class Partition:
    """Labels, the clusters that they make, none empty, and each row's nearest centres."""

    def __init__(self, cloud: Cloud, labels: Labels, k: int, assignment: Assignment) -> None:
        self.cloud, self.labels, self.k, self.assignment = cloud, labels, k, assignment
        self.resum()

    @classmethod
    def around(cls, cloud: Cloud, centers: Array, threads: int) -> Self:
        """The rows grouped by their nearest centre."""
        k = len(centers)
        assignment = Assignment(cloud, k, threads)
        assignment.update(clusters_at(cloud, centers))
        return cls(cloud, assignment.bounds.nearest.copy(), k, assignment)

    def resum(self) -> None:
        self.clusters = clusters_of(self.cloud, self.labels, self.k, self.assignment.threads)
        if not self.clusters.counts.all():
            fill_empty(self.labels, self.k, self.assignment.bounds.near)
            self.assignment.forget()
            self.resum()

    @property
    def centers(self) -> Array:
        return self.clusters.centers[:, : self.cloud.d]

    def cost(self) -> float:
        """The cost of the centres, to the working precision. It measures every row."""
        self.assignment.forget()
        self.assignment.update(self.clusters)
        return self.last_cost()

    def last_cost(self) -> float:
        near = self.assignment.bounds.near
        return float(np.einsum("i,i,i->", near, near, self.cloud.weights))

    def follow(self, hold_doubtful: bool) -> tuple[int, float]:
        moves, saved = follow_nearest(
            self.cloud, self.clusters, self.assignment.bounds, self.labels, hold_doubtful
        )
        if not self.clusters.counts.all():
            self.resum()
        return moves, saved

    def polish(self, rounds: int, tolerance: float, tick: Callable[[], None]) -> int:
        """Alternate Lloyd's step with Hartigan's moves until a round saves less than `tolerance`
        of the cost. Returns the number of rounds.
        """
        cloud, assignment, floor, enough = self.cloud, self.assignment, 0.0, None
        listed, due = np.empty(cloud.n + 1, np.int32), np.empty(cloud.n + 1)
        for done in range(1, rounds + 1):
            tick()
            assignment.update(self.clusters, floor)
            moves, saved = self.follow(hold_doubtful=True)
            if assignment.measured_at is None:
                continue
            enough = tolerance * self.last_cost() if enough is None else enough
            sample = assignment.bounds.slack[:: cloud.n // 256 + 1]
            floor = max(float(np.sort(sample)[int(BORDER[0] * len(sample))]), 0.0)
            swept, gained = sweep_borderline(
                cloud, self.clusters, assignment.bounds, self.labels, floor, SWEEPS, listed, due, np.zeros(self.k)
            )
            if not moves + swept or saved + gained < enough:
                return done
        return rounds
