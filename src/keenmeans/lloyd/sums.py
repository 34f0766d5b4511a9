"""Clusters as running sums of a cloud's rows, and the moves that keep them in step."""

import math
from typing import Any

from ..base.arrays import Labels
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
    clusters.norms[j], clusters.inertia[j] = total(norm), divisor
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


def clusters_of(cloud: Cloud, labels: Labels, k: int, threads: int) -> Clusters:
    """The clusters that `labels` describe. Each is summed by one thread, in row order."""
    clusters, parts = new_clusters(cloud, k), min(threads, k) if cloud.d > 16 else 1

    def add_up(span: slice) -> None:
        sum_clusters(cloud, clusters, labels, span.start, span.stop)

    parallel_map(add_up, spans(k, -(-k // parts)), threads)
    return clusters
