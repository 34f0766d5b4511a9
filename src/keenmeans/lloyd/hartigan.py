"""Hartigan's method: move single rows wherever that pays, counting the centres' own moves.

It leaves fixed points of Lloyd's iteration (Telgarsky and Vattani, "Hartigan's method", 2010).
"""

import math
from typing import Any

from ..base.arrays import Floats, Labels
from ..distance.cloud import Cloud, Clusters, distance_to
from ..native.jit import inlined, kernel
from ..native.vectors import pointer, pointers, prefetch, where
from .hamerly import Bounds
from .sums import move_row, update_center

WORK_PER_SWEEPS = 1 << 28  # a fraction of a second, so that Ctrl-C is heard
MOST_SWEEPS = 25


@inlined
def transfer_costs(clusters: Any, weight: float, own: int, other: int) -> tuple[float, float]:
    """The factors on a row's squared distances in Hartigan's rule, which counts the centres' moves.

    Leaving `own` saves the first times the one; joining `other` costs the second times the other.
    """
    remaining = clusters.effective_masses[own] - weight
    movable = clusters.counts[own] > 1 and remaining > 1e-9 * weight
    saving = where(movable, clusters.effective_masses[own] / remaining, 0.0)
    return saving, clusters.effective_masses[other] / (clusters.effective_masses[other] + weight)


@inlined
def spherical_change(effective_masses: float, weight: float, squared_distance: float) -> float:
    """Twice the change in cosine cost, per unit of |weight|, when `weight` joins a cluster."""
    joined = effective_masses + weight
    length = math.sqrt(max(joined * joined - weight * effective_masses * squared_distance, 0.0))
    return 2 * (joined - length) / abs(weight)


@inlined
def transfer_margin(cloud: Any, clusters: Any, row: int, own: int, other: int) -> float:
    """How far a row is from being better off in `other`, as a distance. Negative if it would be."""
    weight, stride = cloud.weights[row], clusters.stride
    near = distance_to(cloud, row, clusters.centers + own * stride)
    far = distance_to(cloud, row, clusters.centers + other * stride)
    saving, cost = transfer_costs(clusters, weight, own, other)
    if cloud.spherical and saving > 0 and weight > 1e-6 * clusters.effective_masses[own]:
        saving = -spherical_change(clusters.effective_masses[own], -weight, near)
        cost = spherical_change(clusters.effective_masses[other], weight, far)
    else:
        saving, cost = saving * near, cost * far
    rounding = 1e-6 * max(cloud.d / 64, 1.0)  # or it would move tied rows to and fro
    return math.sqrt(max(cost, 0.0)) - math.sqrt(max(saving, 0.0)) * (1 - rounding)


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
                move_row(points, groups, row, own, other)
                travel[own] += share * math.sqrt(update_center(points, groups, own))
                travel[other] += share * math.sqrt(update_center(points, groups, other))
                label[row] = other
                moves, saved = moves + 1, saved - 2 * points.weights[row] * margin * found.near[row]
            deadline[i] = travel[own] + travel[other] + abs(margin)
        if moves == before or work > WORK_PER_SWEEPS:
            break
    return saved
