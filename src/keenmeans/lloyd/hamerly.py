"""Every row's nearest centre, kept up to date as the centres move.

A row's slack is a proven lower bound on how much further its runner-up is than its nearest centre,
rounding included. It shrinks by the centres' moves (Hamerly, 2010), and only rows whose slack is
used up are measured again. A row whose fresh slack is not positive is in doubt.
"""

import math
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array, Floats, Labels
from ..distance.cloud import Cloud, Clusters
from ..distance.nearest import block_scratch, error_bounds, measure_block
from ..native.jit import kernel
from ..native.threads import WORK_PER_TASK, WORK_PER_THREAD, checkpoint, parallel_map, spans
from ..native.vectors import BLOCK, pointer, pointers


class Bounds(NamedTuple):
    nearest: Labels
    runners_up: Labels
    near: Array  # the distance to the nearest when last measured
    slack: Array


@kernel
def measure_rows(
    cloud: Cloud,
    clusters: Clusters,
    bounds: Bounds,
    shrinkage: Floats,
    floor: float,
    span: tuple[int, int],
    errors: Floats,
    block: Array,
    indices: Labels,
) -> None:
    """Shrink the slack of a span of rows, and measure those that fall to `floor`."""
    points, groups = pointers(cloud), pointers(clusters)
    nearest, runners_up, near, slack = pointers(bounds)
    rows, numbers = pointer(indices), pointer(indices) + BLOCK
    found = pointer(block)
    row, stop = span
    while row < stop:
        count = 0
        while row < stop and count < BLOCK:
            slack[row] = slack[row] * (1 - 2e-7) - pointer(shrinkage)[nearest[row]]
            rows[count] = row
            count += not slack[row] > floor
            row += 1
        if not count:
            break
        measure_block(points, groups, len(shrinkage), rows, count, pointer(errors), found, numbers)
        for i in range(count):
            nearest[rows[i]], runners_up[rows[i]] = numbers[i], numbers[BLOCK + i]
            near[rows[i]], slack[rows[i]] = found[i], found[BLOCK + i]


class Hamerly:
    def __init__(self, cloud: Cloud, k: int, threads: int) -> None:
        n, dtype = cloud.n, cloud.points.dtype
        self.cloud, self.errors = cloud, error_bounds(cloud)
        self.bounds = Bounds(
            np.zeros(n, np.int32), np.empty(n, np.int32), np.empty(n, dtype), np.zeros(n, dtype)
        )
        self.measured_at: Array | None = None
        row_work = (k + 24) * (cloud.d + 6)
        self.threads = max(1, min(threads, n * row_work // WORK_PER_THREAD))
        self.spans = spans(n, max(BLOCK, min(WORK_PER_TASK // row_work, -(-n // self.threads))))

    def forget(self) -> None:
        """Have the next update measure every row."""
        self.measured_at = None

    def update(self, clusters: Clusters, floor: float = 0.0) -> None:
        """Bring the bounds up to the centres, measuring each row whose slack is at most `floor`."""
        shrinkage = np.full(len(clusters.masses), np.inf)
        if self.measured_at is not None:
            centers_moved(self.measured_at, clusters.centers, shrinkage)
        self.measured_at = clusters.centers.copy()
        cloud, errors = self.cloud, self.errors

        def measure(span: slice) -> None:
            checkpoint()
            scratch = block_scratch(cloud)
            rows = span.start, span.stop
            measure_rows(cloud, clusters, self.bounds, shrinkage, floor, rows, errors, *scratch)

        parallel_map(measure, self.spans, self.threads)


@kernel
def centers_moved(before: Array, after: Array, shrinkage: Floats) -> None:
    """What each cluster's slack loses: its centre's move plus the largest of any other's."""
    k, stride = before.shape
    largest = next_largest = 0.0
    for j in range(k):
        squares = 0.0
        for f in range(j * stride, (j + 1) * stride):
            squares += (float(pointer(after)[f]) - float(pointer(before)[f])) ** 2
        shrinkage[j] = math.sqrt(squares) * (1 + 1e-6)
        next_largest = max(next_largest, min(largest, shrinkage[j]))
        largest = max(largest, shrinkage[j])
    for j in range(k):
        shrinkage[j] += next_largest if shrinkage[j] == largest else largest
