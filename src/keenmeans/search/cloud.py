"""The working forms of rows and clusters, and the moves that keep them in step.

Compiled code sees these named tuples with pointers in place of arrays.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array, Floats, Labels, aligned
from ..native.jit import inlined, inner, kernel
from ..native.vectors import (
    Pointer,
    Vector,
    doubled,
    fma,
    iota,
    load,
    pointer,
    pointers,
    spread,
    store,
    total,
    where,
)

WIDTH = 16  # features are handled this many at a time
WIDE = 32  # features, from which a single row says little about its cluster
DOT_FORM_FROM = 20  # features; below it, differences cost little more than dot products


class Cloud(NamedTuple):
    """n distinct weighted rows, centred and scaled, usually in float32."""

    n: int
    d: int
    points: Array  # row after row, then WIDTH spare entries so that a last load stays inside
    norms: Array  # squared
    weights: Floats
    by_dot: bool  # whether distances are |x|² - 2 x·c + |c|², which is quicker but cancels
    spherical: bool  # whether rows and centres have unit length


class Clusters(NamedTuple):
    """k centres and the sums behind them. Rows are `stride` long, padded with zeros."""

    stride: int
    centers: Array
    norms: Array
    sums: Floats
    masses: Floats
    counts: Array
    inertia: Floats  # how much weight a centre acts with: its mass or, on the sphere, |sum|


def padded(d: int) -> int:
    return -(-d // WIDTH) * WIDTH


def new_cloud(n: int, d: int, dtype: Any, weights: Floats, by_dot: bool, spherical: bool) -> Cloud:
    points = np.empty(n * d + WIDTH, dtype)
    points[n * d :] = 0
    return Cloud(n, d, points, np.empty(n, dtype), weights, by_dot, spherical)


def new_clusters(cloud: Cloud, k: int) -> Clusters:
    stride, dtype = padded(cloud.d), cloud.points.dtype
    sums = aligned(k * stride, np.float64).reshape(k, stride)
    sums[:] = 0
    return Clusters(
        stride, np.zeros((k, stride), dtype), np.zeros(k, dtype), sums,
        np.zeros(k), np.zeros(k, np.int64), np.zeros(k),
    )  # fmt: skip


def clusters_at(cloud: Cloud, centers: Array) -> Clusters:
    """Clusters that have centres but no rows yet."""
    clusters = new_clusters(cloud, len(centers))
    limit = math.sqrt(np.finfo(cloud.points.dtype).max / cloud.d) / 4  # still far beyond every row
    inside = clusters.centers[:, : cloud.d]
    inside[:] = np.minimum(np.maximum(centers, -limit), limit)
    np.einsum("ij,ij->i", inside, inside, out=clusters.norms)
    return clusters


@inlined
def features(cloud: Any, row: int, first: int) -> Vector:
    """WIDTH features of a row, with zeros past its end."""
    return where(
        iota(WIDTH) < cloud.d - first, load(cloud.points + (row * cloud.d + first), WIDTH), 0
    )


@inlined
def add_row(cloud: Any, clusters: Any, row: int, weight: float, j: int, sign: int) -> None:
    """Add a row to cluster j's sums or, with sign -1, take it out."""
    weight, sums = sign * weight, clusters.sums + j * clusters.stride
    for f in range(0, cloud.d, WIDTH):
        store(sums + f, fma(doubled(features(cloud, row, f)), weight, load(sums + f, WIDTH)))
    clusters.masses[j] += weight
    clusters.counts[j] += sign


@inlined
def update_center(cloud: Any, clusters: Any, j: int) -> float:
    """Put centre j at its rows' mean, if it has any. Returns the square of the distance moved."""
    sums, center = clusters.sums + j * clusters.stride, clusters.centers + j * clusters.stride
    zero = spread(0.0, iota(WIDTH))
    divisor = clusters.masses[j]
    if cloud.spherical:
        length = zero
        for f in range(0, cloud.d, WIDTH):
            length = fma(load(sums + f, WIDTH), load(sums + f, WIDTH), length)
        divisor = math.sqrt(total(length))
    if clusters.counts[j] == 0 or not divisor > 0:
        return 0.0
    moved, norm, share = zero, zero, 1 / divisor
    for f in range(0, cloud.d, WIDTH):
        mean = load(sums + f, WIDTH) * share
        step = doubled(load(center + f, WIDTH))
        store(center + f, mean)
        step = step - doubled(load(center + f, WIDTH))
        moved, norm = fma(step, step, moved), fma(mean, mean, norm)
    clusters.norms[j], clusters.inertia[j] = total(norm), divisor
    return float(total(moved))


@inlined
def distance_to(cloud: Any, row: int, center: Pointer) -> float:
    """The squared distance from a row to a padded centre."""
    gap = features(cloud, row, 0) - load(center, WIDTH)
    squares = gap * gap
    for f in range(WIDTH, cloud.d, WIDTH):
        gap = features(cloud, row, f) - load(center + f, WIDTH)
        squares = fma(gap, gap, squares)
    return float(total(squares))


@inlined
def transfer_costs(clusters: Any, weight: float, own: int, other: int) -> tuple[float, float]:
    """The factors on a row's squared distances in Hartigan's rule, which counts the centres' moves.

    Leaving `own` saves the first times the one; joining `other` costs the second times the other.
    """
    remaining = clusters.inertia[own] - weight
    movable = clusters.counts[own] > 1 and remaining > 1e-9 * weight
    saving = where(movable, clusters.inertia[own] / remaining, 0.0)
    return saving, clusters.inertia[other] / (clusters.inertia[other] + weight)


@inlined
def spherical_change(inertia: float, weight: float, squared_distance: float) -> float:
    """Twice the change in cosine cost, per unit of |weight|, when `weight` joins a cluster."""
    joined = inertia + weight
    length = math.sqrt(max(joined * joined - weight * inertia * squared_distance, 0.0))
    return 2 * (joined - length) / abs(weight)


@inlined
def transfer_margin(cloud: Any, clusters: Any, row: int, own: int, other: int) -> float:
    """How far a row is from being better off in `other`, as a distance. Negative if it would be."""
    weight, stride = cloud.weights[row], clusters.stride
    near = distance_to(cloud, row, clusters.centers + own * stride)
    far = distance_to(cloud, row, clusters.centers + other * stride)
    saving, cost = transfer_costs(clusters, weight, own, other)
    if cloud.spherical and saving > 0 and weight > 1e-6 * clusters.inertia[own]:
        saving = -spherical_change(clusters.inertia[own], -weight, near)
        cost = spherical_change(clusters.inertia[other], weight, far)
    else:
        saving, cost = saving * near, cost * far
    return math.sqrt(max(cost, 0.0)) - math.sqrt(max(saving, 0.0)) * (1 - 1e-6)


@inlined
def move_row(cloud: Any, clusters: Any, row: int, own: int, other: int) -> None:
    add_row(cloud, clusters, row, cloud.weights[row], other, 1)
    add_row(cloud, clusters, row, cloud.weights[row], own, -1)


@inner
def clear_cluster(clusters: Any, j: int) -> None:
    for f in range(0, clusters.stride, WIDTH):
        store(clusters.sums + (j * clusters.stride + f), spread(0.0, iota(WIDTH)))
    clusters.masses[j], clusters.counts[j] = 0.0, 0


@kernel
def sum_clusters(cloud: Cloud, clusters: Clusters, labels: Labels, first: int, stop: int) -> None:
    """Work out the sums and centres of clusters first..stop - 1 afresh."""
    rows, groups, label = pointers(cloud), pointers(clusters), pointer(labels)
    for j in range(first, stop):
        clear_cluster(groups, j)
    for row in range(cloud.n):
        if first <= label[row] < stop:
            add_row(rows, groups, row, rows.weights[row], label[row], 1)
    for j in range(first, stop):
        update_center(rows, groups, j)
