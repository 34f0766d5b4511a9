"""Hartigan's method: move single rows wherever that pays, counting the centres' own moves.

It leaves fixed points of Lloyd's iteration (Telgarsky and Vattani, "Hartigan's method", 2010).
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..base.arrays import Array, Floats, Labels
from ..distance.cloud import Cloud, Clusters, distance_to
from ..native.jit import inlined, inner, kernel
from ..native.threads import each_span
from ..native.vectors import LANES, bitmask, load, lowest_bit, pointer, pointers, prefetch, take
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


class Borderline(NamedTuple):
    """Rows near a border, in arrays with LANES spare entries."""

    rows: Labels
    nearest: Labels
    runners_up: Labels
    due: Floats  # how far those two centres must have travelled before the row is looked at again


@kernel
def list_borderline(
    cloud: Cloud,
    clusters: Clusters,
    bounds: Bounds,
    labels: Labels,
    floor: float,
    first: int,
    listed: Borderline,
) -> int:
    """List those of one row fewer than there is room for, with their margins. Returns how many."""
    points, groups, found, near, count = (
        pointers(cloud),
        pointers(clusters),
        pointers(bounds),
        pointers(listed),
        0,
    )
    for row in range(first, first + len(listed.rows) - 1):
        weight, near.rows[count] = points.weights[row], row
        lighter = min(
            groups.effective_masses[found.nearest[row]],
            groups.effective_masses[found.runners_up[row]],
        )
        reach = 1.5 * found.near[row] * weight  # a heavy row pulls a centre a long way towards it
        count += (found.slack[row] - floor) * max(lighter - weight, 0.0) <= reach
    for i in range(count):
        row = near.rows[i]
        prefetch(points.points + near.rows[min(i + 8, count - 1)] * cloud.d)
        own, near.nearest[i], near.runners_up[i] = (
            pointer(labels)[row],
            found.nearest[row],
            found.runners_up[row],
        )
        near.due[i] = transfer_margin(
            points, groups, row, own, near.nearest[i] + near.runners_up[i] - own
        )
    return count


@kernel
def sweep_borderline(
    cloud: Cloud,
    clusters: Clusters,
    distances: Array,
    labels: Labels,
    listed: Borderline,
    travelled: Floats,
) -> float:
    """Hartigan's single-row moves, between the two nearest centres of the rows near a border.

    A row is looked at again once its two centres have travelled far enough to matter. Their
    moves are mostly sideways to it, so only a share counts; the next update catches any miss.
    Returns about how much the moves saved.
    """
    points, groups, near = pointers(cloud), pointers(clusters), pointers(listed)
    label, travel, share = pointer(labels), pointer(travelled), min(1.0, 2 / math.sqrt(cloud.d))
    moves, saved, work = 0, 0.0, 0
    for _ in range(MOST_SWEEPS):
        before = moves
        for start in range(0, len(listed.rows) - LANES, LANES):
            ones, others = load(near.nearest + start, LANES), load(near.runners_up + start, LANES)
            lanes = bitmask(
                take(travel, ones) + take(travel, others) > load(near.due + start, LANES)
            )
            while lanes:
                i, lanes = start + lowest_bit(lanes), lanes & (lanes - 1)
                row, work = near.rows[i], work + cloud.d + 32
                own = label[row]
                other = near.nearest[i] + near.runners_up[i] - own
                margin = transfer_margin(points, groups, row, own, other)
                if margin < 0:
                    own_move, other_move = transfer(points, groups, row, own, other)
                    travel[own] += share * math.sqrt(own_move)
                    travel[other] += share * math.sqrt(other_move)
                    label[row] = other
                    moves, saved = (
                        moves + 1,
                        saved - 2 * points.weights[row] * margin * pointer(distances)[row],
                    )
                near.due[i] = travel[own] + travel[other] + abs(margin)
        if moves == before or work > WORK_PER_SWEEPS:
            break
    return saved


def sweep_near_borders(
    cloud: Cloud, clusters: Clusters, bounds: Bounds, labels: Labels, floor: float, threads: int
) -> float:
    """Of the rows whose slack is about `floor` or less. Returns the saving.

    Their margins are found side by side, and only those that moves use up are found again in order.
    """

    def near(span: slice) -> list[Array]:
        size = span.stop - span.start + 1
        listed = Borderline._make((*np.empty((3, size), np.int32), np.empty(size)))
        count = list_borderline(cloud, clusters, bounds, labels, floor, span.start, listed)
        return [field[:count] for field in listed]

    spare = [*np.zeros((3, LANES), np.int32), np.full(LANES, np.inf)]
    listed = Borderline._make(
        map(np.concatenate, zip(*each_span(near, cloud.n, threads), spare, strict=True))
    )
    return sweep_borderline(
        cloud, clusters, bounds.near, labels, listed, np.zeros(len(clusters.masses))
    )
