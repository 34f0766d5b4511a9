"""Every row's nearest centre, kept up to date as the centres move.

A row's slack is a proven lower bound on how much further its runner-up is than its nearest centre,
rounding included. It shrinks by the centres' moves (Hamerly, 2010), and only rows whose slack is
used up are measured again. A row whose fresh slack is not positive is in doubt.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, Floats, Labels, aligned
from ..native.jit import inner, kernel
from ..native.threads import checkpoint, parallel_map, spans
from ..native.vectors import BLOCK, Pointer, load, pointer, pointers, prefetch, root, store
from .cloud import Cloud, Clusters, move_row, padded, transfer_margin, update_center
from .nearest import GROUP, nearest_two, pack_block

WORK_PER_TASK = 1 << 27  # multiply-adds: a few milliseconds
WORK_PER_SWEEPS = 1 << 28  # a fraction of a second, so that Ctrl-C is heard
MOST_SWEEPS = 25
WORK_PER_THREAD = 1 << 23  # below this, waking a thread costs more than it saves


class Bounds(NamedTuple):
    nearest: Labels
    runners_up: Labels
    near: Array  # the distance to the nearest when last measured
    slack: Array


def block_scratch(cloud: Cloud) -> tuple[Array, Labels]:
    """Room for `measure_block`: its distances and packed rows, and its rows and numbers."""
    return aligned((padded(cloud.d) + 3) * BLOCK, cloud.points.dtype), np.empty(3 * BLOCK, np.int32)


@inner
def measure_block(
    cloud: Any,
    clusters: Any,
    k: int,
    rows: Pointer,
    count: int,
    errors: Pointer,
    found: Pointer,
    numbers: Pointer,
) -> None:
    """`nearest_two` for some rows, leaving in `found` their distances and then their slack."""
    packed = found + 2 * BLOCK
    pack_block(cloud, rows, count, packed)
    nearest_two(cloud, clusters, k, packed, found, numbers)
    relative, cancelled, rounded, underflow = errors[0], errors[1], errors[2], errors[3]
    norms, first, second = load(packed, BLOCK), load(found, BLOCK), load(found + BLOCK, BLOCK)
    blur = norms * cancelled + underflow
    upper = root(first * (1 + relative) + blur)
    lower = root(max(second * (1 - relative) - blur, 0))
    store(found, root(first))
    store(found + BLOCK, lower - upper - root(norms) * rounded)


@kernel
def measure_rows(
    cloud: Cloud,
    clusters: Clusters,
    bounds: Bounds,
    shrinkage: Floats,
    floor: float,
    start: int,
    stop: int,
    errors: Floats,
    block: Array,
    indices: Labels,
) -> None:
    """Shrink the slack of rows start..stop - 1, and measure those that fall to `floor`."""
    points = pointers(cloud)
    groups = pointers(clusters)
    (nearest, runners_up, near, slack) = pointers(bounds)
    rows, numbers = pointer(indices), pointer(indices) + BLOCK
    found = pointer(block)
    row = start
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


def error_bounds(cloud: Cloud) -> Floats:
    """The terms that bound a distance's error, given that |centre| <= |x| + distance."""
    limits = np.finfo(cloud.points.dtype)
    unit = float(limits.eps) / 2
    summed = (cloud.d + 8) * unit
    cancelled = 8 * summed if cloud.by_dot else 0.0
    return np.array(
        [2 * summed + 2 * GROUP * unit, cancelled, 6 * unit, 256 * cloud.d * float(limits.tiny)]
    )


class Assignment:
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
        cloud = self.cloud

        def measure(span: slice) -> None:
            checkpoint()
            block, indices = block_scratch(cloud)
            measure_rows(
                cloud,
                clusters,
                self.bounds,
                shrinkage,
                floor,
                span.start,
                span.stop,
                self.errors,
                block,
                indices,
            )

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
        largest, next_largest = (
            max(largest, shrinkage[j]),
            max(next_largest, min(largest, shrinkage[j])),
        )
    for j in range(k):
        shrinkage[j] += next_largest if shrinkage[j] == largest else largest


@kernel
def follow_nearest(
    cloud: Cloud, clusters: Clusters, bounds: Bounds, labels: Labels, hold_doubtful: bool
) -> tuple[int, float]:
    """Move rows to their nearest centres, and those to their means.

    Returns how many moved, and the cost that the centres' moves saved.
    """
    rows = pointers(cloud)
    groups = pointers(clusters)
    found = pointers(bounds)
    label = pointer(labels)
    moves, saved = 0, 0.0
    for row in range(cloud.n):
        if label[row] != found.nearest[row]:
            if hold_doubtful and found.slack[row] <= 0 and label[row] == found.runners_up[row]:
                continue
            move_row(rows, groups, row, label[row], found.nearest[row])
            label[row] = found.nearest[row]
            moves += 1
    for j in range(len(clusters.masses)):
        saved += update_center(rows, groups, j) * groups.inertia[j]
    return moves, saved


@kernel
def sweep_borderline(
    cloud: Cloud,
    clusters: Clusters,
    bounds: Bounds,
    labels: Labels,
    floor: float,
    rows: Labels,
    due: Floats,
    travelled: Floats,
) -> float:
    """Hartigan's single-row moves, between the two nearest centres of the rows near a border.

    A row is looked at again once its two centres have travelled far enough to matter. Their
    moves are mostly sideways to it, so only a share counts; the next update catches any miss.
    Returns about how much the moves saved.
    """
    points = pointers(cloud)
    groups = pointers(clusters)
    found = pointers(bounds)
    label = pointer(labels)
    listed, deadline, travel = pointer(rows), pointer(due), pointer(travelled)
    count, share = 0, min(1.0, 2 / math.sqrt(cloud.d))
    for row in range(cloud.n):
        weight, listed[count], deadline[count] = points.weights[row], row, -1.0
        lighter = min(groups.inertia[found.nearest[row]], groups.inertia[found.runners_up[row]])
        reach = 1.5 * found.near[row] * weight  # a heavy row pulls a centre a long way towards it
        count += (found.slack[row] - floor) * max(lighter - weight, 0.0) <= reach
    moves, saved, work = 0, 0.0, 0
    for _ in range(MOST_SWEEPS):
        before = moves
        for i in range(count):
            row = listed[i]
            prefetch(points.points + listed[min(i + 8, count - 1)] * cloud.d)
            own = label[row]
            other = found.nearest[row] + found.runners_up[row] - own
            if travel[own] + travel[other] <= deadline[i]:
                continue
            work += cloud.d + 32
            margin = transfer_margin(points, groups, row, own, other)
            if margin < 0:
                move_row(points, groups, row, own, other)
                travel[own] += share * math.sqrt(update_center(points, groups, own))
                travel[other] += share * math.sqrt(update_center(points, groups, other))
                label[row] = other
                moves, saved = moves + 1, saved - 2 * points.weights[row] * margin * found.near[row]
            deadline[i] = travel[own] + travel[other] + abs(margin)
        if moves == before or work > WORK_PER_SWEEPS:
            break
    return saved
