"""The last step of every fit: Lloyd's iteration in float64, on the rows as given."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..base.arrays import Array, Floats, Labels
from ..data.distinct import Distinct, spread_labels
from ..fit.options import Options, Start
from .moments import Moments
from .partition import fill_empty

MOST_STEPS = 300  # after a search, which leaves next to nothing to do


class Problem(Protocol):
    """Distinct weighted rows, dense or sparse."""

    n: int
    rows: Any
    distinct: Distinct

    def search(self, k: int, options: Options) -> tuple[Labels, bool]:
        """Good labels, and whether they are close enough to rest that one more step will do."""

    def approach(self, start: Start, options: Options) -> tuple[Labels, int, bool]: ...
    def nearest(self, centers: Floats, order: Array) -> tuple[Labels, Array]: ...
    def moments(self, labels: Labels, k: int) -> Moments: ...


class Solution(NamedTuple):
    """Every label is its row's nearest centre, and no cluster is empty."""

    labels: Labels
    centers: Floats
    moments: Moments
    converged: bool
    steps: int


def ascending(centers: Floats) -> Array:
    """The lexicographic order of the rows."""
    order = np.argsort(centers[:, 0])
    if (centers[order[1:], 0] != centers[order[:-1], 0]).all():
        return order
    # Big-endian bytes of these integers compare as the floats do, so whole rows sort as strings.
    bits = (centers + 0.0).view(np.int64)
    keys = np.ascontiguousarray(bits ^ ((bits >> 63) | np.int64(-(2**63))), ">i8")
    return np.argsort(keys.view(f"S{8 * centers.shape[1]}")[:, 0], kind="stable")


def _assign(
    problem: Problem, centers: Floats, order_of: Callable[[Floats], Array], spherical: bool
) -> tuple[Labels, Floats]:
    """The nearest centres, after moving any that no row is nearest to onto a far row."""
    k = len(centers)
    for _ in range(k + 1):
        nearest, distances = problem.nearest(centers, order_of(centers))
        labels, sizes = np.empty_like(nearest), np.zeros(k, np.int64)
        spread_labels(np.arange(k, dtype=np.int32), nearest, labels, sizes)
        empty = sizes == 0
        if not empty.any():
            break
        fill_empty(labels, k, distances)
        centers = np.where(empty[:, None], problem.moments(labels, k).centers(spherical), centers)
    return labels, centers


def solve(problem: Problem, k: int, start: Start | None, options: Options) -> Solution:
    """Cluster into k clusters, numbered as `start` is or else in ascending order."""
    spherical, steps, last_step = options.objective == "cosine", 0, False
    trivial = k == 1 or (k >= problem.n and (start is None or k > problem.n))
    if trivial:
        k, start = min(k, problem.n), None
        labels = np.arange(problem.n, dtype=np.int32) % k
    elif start is None:
        labels, last_step = problem.search(k, options)
    else:
        labels, steps, last_step = problem.approach(start, options)

    def order_of(points: Floats) -> Array:
        return np.arange(k) if start else ascending(problem.rows.transform.undo(points))

    moments, marked = problem.moments(labels, k), b""
    centers, settled = moments.centers(spherical), trivial
    while not settled:
        options.progress("converging", 1.0)
        previous, steps = labels, steps + 1
        labels, centers = _assign(problem, centers, order_of, spherical)
        if settled := np.array_equal(labels, previous):
            break
        moments = problem.moments(labels, k)
        last_step |= centers.tobytes() == marked  # rows that differ by rounding can go in circles
        if last_step or steps >= (start.most_steps if start else MOST_STEPS):
            break
        marked = centers.tobytes() if steps.bit_count() == 1 else marked
        before, centers = centers, moments.centers(spherical)
        if start and start.tolerance:
            last_step = bool(np.square(centers - before).sum() <= start.tolerance)
    order = order_of(centers)
    moments, numbered = Moments(*(field[order] for field in moments)), np.empty_like(labels)
    spread_labels(np.argsort(order).astype(np.int32), labels, numbered, np.zeros(k, np.int64))
    return Solution(numbered, centers[order], moments, settled or last_step, max(steps, 1))
