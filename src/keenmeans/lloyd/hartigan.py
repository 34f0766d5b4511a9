"""Hartigan's method: move single rows wherever that pays, counting the centres' own moves.

It leaves fixed points of Lloyd's iteration (Telgarsky and Vattani, "Hartigan's method", 2010).
"""

import math
from typing import Any

from ..base.arrays import Floats, Labels
from ..distance.cloud import Cloud, Clusters, distance_to
from ..native.jit import inlined, inner, kernel
from ..native.vectors import pointer, pointers, prefetch
from .hamerly import Bounds
from .sums import move_row, update_center

WORK_PER_SWEEPS = 1 << 28  # a fraction of a second, so that Ctrl-C is heard
MOST_SWEEPS = 25


@inlined
def with_pull(distance: Any, pull: Any) -> Any:
    """Hartigan's rule, for numbers or lanes: what a row adds to the cost, for each unit of weight.

    It joins a cluster at this squared distance, and `pull` is its weight over the cluster's. With
    a negative pull, it is what the row saves by leaving.
    """
    return distance / (pull + 1)


@inlined
def joining_cost(distance: float, pull: float, spherical: bool) -> float:
    """`with_pull`, on the sphere too. There a sum grows by less than the row's weight."""
    if spherical:
        length = math.sqrt(max((1 + pull) * (1 + pull) - pull * distance, 0.0))
        pull = (pull + length - 1) / 2
    return float(with_pull(distance, pull))


@inlined
def leaving_gain(distance: float, pull: float, count: int, spherical: bool) -> float:
    """The same for a row that leaves. It is 0 if that would leave the cluster next to nothing."""
    return joining_cost(distance, -pull, spherical) if count > 1 and pull < 1 - 1e-9 else 0.0


@inlined
def transfer_margin(cloud: Cloud, clusters: Clusters, row: int, own: int, other: int) -> float:
    """How far a row is from being better off in `other`, as a distance. Negative if it would be."""
    weight, stride, masses = cloud.weights[row], clusters.stride, clusters.effective_masses
    near = distance_to(cloud, row, clusters.centers + own * stride)
    far = distance_to(cloud, row, clusters.centers + other * stride)
    gain = leaving_gain(near, weight / masses[own], clusters.counts[own], cloud.spherical)
    cost = joining_cost(far, weight / masses[other], cloud.spherical)
    rounding = 1e-6 * max(cloud.d / 64, 1.0)  # or it would move tied rows to and fro
    return math.sqrt(max(cost, 0.0)) - math.sqrt(max(gain, 0.0)) * (1 - rounding)


@inner
def transfer(
    cloud: Cloud, clusters: Clusters, row: int, own: int, other: int
) -> tuple[float, float]:
    """Move a row and both centres. Returns the squares of how far those went."""
    move_row(cloud, clusters, row, own, other)
    return update_center(cloud, clusters, own), update_center(cloud, clusters, other)


@kernel
def list_borderline(
    cloud: Cloud, clusters: Clusters, bounds: Bounds, floor: float, first: int, rows: Labels
) -> int:
    """List those near a border, of one row fewer than `rows` has room for. Returns how many."""
    found, effective_masses, count = pointers(bounds), pointer(clusters.effective_masses), 0
    for row in range(first, first + len(rows) - 1):
        weight, pointer(rows)[count] = pointer(cloud.weights)[row], row
        lighter = min(effective_masses[found.nearest[row]], effective_masses[found.runners_up[row]])
        reach = 1.5 * found.near[row] * weight  # a heavy row pulls a centre a long way towards it
        count += (found.slack[row] - floor) * max(lighter - weight, 0.0) <= reach
    return count


@kernel
def sweep_borderline(
    cloud: Cloud,
    clusters: Clusters,
    bounds: Bounds,
    labels: Labels,
    rows: Labels,
    due: Floats,
    travelled: Floats,
) -> float:
    """Hartigan's single-row moves, between the two nearest centres of the rows near a border.

    A row is looked at again once its two centres have travelled far enough to matter. Their
    moves are mostly sideways to it, so only a share counts; the next update catches any miss.
    Returns about how much the moves saved.
    """
    points, groups = pointers(cloud), pointers(clusters)
    found, label = pointers(bounds), pointer(labels)
    listed, deadline, travel = pointer(rows), pointer(due), pointer(travelled)
    count, share = len(rows), min(1.0, 2 / math.sqrt(cloud.d))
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
                own_move, other_move = transfer(points, groups, row, own, other)
                travel[own] += share * math.sqrt(own_move)
                travel[other] += share * math.sqrt(other_move)
                label[row] = other
                moves, saved = moves + 1, saved - 2 * points.weights[row] * margin * found.near[row]
            deadline[i] = travel[own] + travel[other] + abs(margin)
        if moves == before or work > WORK_PER_SWEEPS:
            break
    return saved
