"""Clusters as running sums of a cloud's rows, and the moves that keep them in step."""

import math
from typing import Any

from ..base.arrays import Labels, summed
from ..distance.cloud import WIDTH, Cloud, Clusters, features, new_clusters
from ..native.jit import inlined, inner, kernel
from ..native.threads import parallel_map, spans
from ..native.vectors import doubled, fma, iota, load, pointer, pointers, spread, store, total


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
    clusters.norms[j], clusters.effective_masses[j] = total(norm), divisor
    return float(total(moved))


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
def sum_clusters(
    cloud: Cloud, clusters: Clusters, labels: Labels, span: tuple[int, int], owned: tuple[int, int]
) -> None:
    """Add a span of the rows to such of their clusters as are `owned`, and move the centres."""
    rows, groups, label = pointers(cloud), pointers(clusters), pointer(labels)
    for row in range(span[0], span[1]):
        if owned[0] <= label[row] < owned[1]:
            add_row(rows, groups, row, rows.weights[row], label[row], 1)
    for j in range(owned[0], owned[1]):
        update_center(rows, groups, j)


def clusters_of(cloud: Any, labels: Labels, k: int, threads: int) -> Clusters:
    """The clusters that `labels` describe. The order of the sums does not depend on the threads."""
    n = cloud.n

    def add_up(span: slice) -> Clusters:
        part = new_clusters(cloud, k)
        sum_clusters(cloud, part, labels, (span.start, span.stop), (0, k))
        return part

    if n * (cloud.d + 16) < 1 << 20:
        return add_up(slice(0, n))
    if n >= 256 * k:
        whole, *parts = parallel_map(add_up, spans(n, -(-n // 16)), threads)
        for field in "sums", "masses", "counts":
            summed([getattr(part, field) for part in (whole, *parts)])
        sum_clusters(cloud, whole, labels, (0, 0), (0, k))
        return whole
    whole, owners = new_clusters(cloud, k), spans(k, -(-k // threads))
    parallel_map(
        lambda s: sum_clusters(cloud, whole, labels, (0, n), (s.start, s.stop)), owners, threads
    )
    return whole
