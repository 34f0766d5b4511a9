"""Lloyd's iteration, which ends every fit of several columns, however the rows are stored.

Between steps, every row is labelled with its nearest centre by float64 distance, and no cluster is
empty. That is all that a result promises, so the loop may stop after any of them.
"""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array, Floats, Labels
from ..distance.routing import Routing
from ..native.progress import report_progress
from ..transform import Transform
from .moments import Moments

CREEPING = 1e-5  # the share of the cost that a step saves when it only creeps


class FarRows(NamedTuple):
    """Distinct rows of positive weight that are furthest from their centres, furthest first."""

    points: Floats
    labels: Labels
    distances: Floats


class Step(ABC):
    """What the loop asks of the rows. It keeps their labels."""

    transform: Transform
    routing: Routing | None = None  # with one, rows may miss their nearest centres

    @abstractmethod
    def assign(self, centers: Floats, order: Array) -> Array:
        """Label the rows, ties going to the first in `order`. Counts those of positive weight."""

    @abstractmethod
    def moments(self) -> Moments:
        """The clusters as last assigned."""

    @abstractmethod
    def far_rows(self, centers: Floats) -> FarRows:
        """Up to one for each centre."""

    def rough_means(self) -> Floats | None:
        """Cheaper means than those of `moments`, for as long as they serve."""
        return None


class Stopping(NamedTuple):
    """When to stop short of a fixed point."""

    most_steps: int
    gain: float = 0.0  # before a step that would save at most this share of the cost
    shift: float = 0.0  # after a step whose centres' squared moves sum to at most this
    patience: float = np.inf  # steps, after which `gain` is at least CREEPING

    def is_last(self, centers: Floats, means: Floats) -> bool:
        return bool(self.shift and np.square(means - centers).sum() <= self.shift)

    def is_needless(self, centers: Floats, means: Floats, moments: Moments, steps: int) -> bool:
        if means is centers or np.array_equal(centers, means):
            return True
        if not (gain := max(self.gain, CREEPING * (steps > self.patience))):
            return False
        cost = moments.errors_around(centers).sum()
        return bool(cost - moments.errors_around(means).sum() <= gain * cost)


class Solution(NamedTuple):
    """Clusters in their published order."""

    centers: Floats
    weights: Floats
    scatter: Floats  # each column's squared error about the centre
    exact: bool  # every row lies on its centre
    order: Array  # the step's own number for each cluster
    converged: bool
    steps: int
    restarted: tuple[int, ...] = ()  # clusters that found no rows, if they kept their numbers
    routing: Routing | None = None


def in_order(table: Floats, order: Array) -> Floats:
    """`table[order]`, without a copy where that changes nothing, as k · d may be large."""
    return table if table.size > 1 << 16 and (np.diff(order) > 0).all() else table[order]


def solution_of(
    centers: Floats, moments: Moments, order: Array, converged: bool, steps: int
) -> Solution:
    exact = not (moments.errors.any() or moments.offsets.any())
    scatter = in_order(moments.errors_around(centers), order)
    return Solution(
        in_order(centers, order), moments.weights[order], scatter, exact, order, converged, steps
    )


def ascending(centers: Floats) -> Array:
    """The lexicographic order of the rows."""
    order, width = np.argsort(centers[:, 0]), 1
    keys = centers[order, 0]
    while width < centers.shape[1] and (keys[1:] == keys[:-1]).any():
        # Big-endian bytes of these integers compare as the floats do, so rows sort as strings.
        bits = (centers[:, : 64 * width] + 0.0).view(np.int64)
        width, bits = bits.shape[1], bits ^ ((bits >> 63) | np.int64(-(2**63)))
        keys = np.ascontiguousarray(bits, ">i8").view(f"S{8 * width}")[:, 0]
        keys = keys[order := np.argsort(keys, kind="stable")]
    return order


def spare_rows(labels: Labels, errors: Array, counts: Array) -> list[int]:
    """For each empty cluster, the row of largest error that its own cluster can spare."""
    counts, wanted = counts.copy(), np.count_nonzero(counts == 0)
    found: list[int] = []
    for row in np.argsort(-errors, kind="stable"):
        if len(found) == wanted:
            break
        if counts[labels[row]] > 1:
            counts[labels[row]] -= 1
            found.append(row)
    return found


def _assign(
    step: Step, centers: Floats, order_of: Callable[[Floats], Array], restarted: set[int]
) -> Floats:
    """Assign the rows, restarting empty clusters on far rows, or dropping them if none is left."""
    attempts = len(centers)
    while not (counts := step.assign(centers, order_of(centers))).all():
        empty, far = np.flatnonzero(counts == 0), step.far_rows(centers)
        rows = [row for row in spare_rows(far.labels, far.distances, counts) if far.distances[row]]
        if rows and attempts:
            centers, attempts = centers.copy(), attempts - 1
            centers[empty[: len(rows)]] = far.points[rows]
            restarted.update(empty[: len(rows)].tolist())
        else:
            centers = np.delete(centers, empty, axis=0)
            restarted.clear()  # the numbers no longer hold
    return centers


def iterate(step: Step, centers: Floats, stopping: Stopping, keep_numbers: bool) -> Solution:
    """Iterate from the centres, numbering the clusters as they are or else in ascending order."""

    def order_of(points: Floats) -> Array:
        return np.arange(len(points)) if keep_numbers else ascending(step.transform.undo(points))

    last, marked, restarted = False, None, set[int]()
    for steps in itertools.count(1):
        report_progress("converging", 0.3 + 0.7 * steps / (steps + 5))
        centers = _assign(step, centers, order_of, restarted)
        means = None if last or steps >= stopping.most_steps else step.rough_means()
        if means is None or stopping.is_last(centers, means):  # what is published must be exact
            moments = step.moments()
            means = centers if stopping.gain >= 1 else moments.centers(step.transform.unit)
            # Rows that differ only by rounding can go in circles.
            circling = marked is not None and np.array_equal(means, marked)
            done = last or circling or stopping.is_needless(centers, means, moments, steps)
            if done or steps > stopping.most_steps:
                break
            marked = means if steps.bit_count() == 1 else marked
        centers, last = means, stopping.is_last(centers, means)
    del means
    steps = min(steps - last, stopping.most_steps)
    solution = solution_of(centers, moments, order_of(centers), done, steps)
    return solution._replace(
        routing=step.routing, restarted=tuple(sorted(restarted)) if keep_numbers else ()
    )
