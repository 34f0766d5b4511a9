"""Clusters as running sums of a cloud's rows, and the moves that keep them in step."""

import math
from typing import NamedTuple

from ..base.arrays import Labels, summed
from ..distance.cloud import WIDTH, AnyCloud, Clusters, features, new_clusters
from ..native.jit import inlined, inner, kernel
from ..native.threads import parallel_map, spans
from ..native.vectors import (
    Pointer,
    bitmask,
    doubled,
    fma,
    iota,
    load,
    lowest_bit,
    pointer,
    pointers,
    spread,
    store,
    total,
)


@inlined
def add_row(
    cloud: AnyCloud, clusters: Clusters, row: int, weight: float, j: int, sign: int
) -> None:
    """Add a row to cluster j's sums or, with sign -1, take it out."""
    weight, sums = sign * weight, clusters.sums + j * clusters.stride
    for f in range(0, cloud.d, WIDTH):
        store(sums + f, fma(doubled(features(cloud, row, f)), weight, load(sums + f, WIDTH)))
    clusters.masses[j] += weight
    clusters.counts[j] += sign


@inlined
def update_center(cloud: AnyCloud, clusters: Clusters, j: int) -> float:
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
def move_row(cloud: AnyCloud, clusters: Clusters, row: int, own: int, other: int) -> None:
    add_row(cloud, clusters, row, cloud.weights[row], other, 1)
    add_row(cloud, clusters, row, cloud.weights[row], own, -1)


@inner
def move_centers(cloud: AnyCloud, clusters: Clusters, first: int, stop: int) -> float:
    """Put some centres at their rows' means. Returns the cost that this saves."""
    saved = 0.0
    for j in range(first, stop):
        saved += update_center(cloud, clusters, j) * clusters.effective_masses[j]
    return saved


class Members(NamedTuple):
    """Some rows of a cloud, and the clusters whose sums hold them."""

    size: int
    labels: Labels
    rows: Labels
    is_listed: bool  # otherwise they are the first rows, and `rows` is not read


@inner
def lloyd_step(
    cloud: AnyCloud, clusters: Clusters, k: int, members: Members, nearest: Pointer
) -> tuple[int, float]:
    """Move rows to their nearest centres, and those to their means.

    Returns how many rows moved, and the cost that the centres' moves saved.
    """
    labels, moves = members.labels, 0
    for start in range(0, members.size, 16):
        differing = (1 << min(members.size - start, 16)) - 1
        if start + 16 <= members.size:
            differing = bitmask(load(labels + start, 16) != load(nearest + start, 16))
        while differing:
            i, differing = start + lowest_bit(differing), differing & (differing - 1)
            if labels[i] != nearest[i]:
                row = members.rows[i] if members.is_listed else i
                move_row(cloud, clusters, row, labels[i], nearest[i])
                labels[i] = nearest[i]
                moves += 1
    return moves, move_centers(cloud, clusters, 0, k)


@inner
def clear_cluster(clusters: Clusters, j: int) -> None:
    for f in range(0, clusters.stride, WIDTH):
        store(clusters.sums + (j * clusters.stride + f), spread(0.0, iota(WIDTH)))
    clusters.masses[j], clusters.counts[j] = 0.0, 0


@kernel
def sum_clusters(
    cloud: AnyCloud,
    clusters: Clusters,
    labels: Labels,
    span: tuple[int, int],
    owned: tuple[int, int],
) -> None:
    """Add a span of the rows to such of their clusters as are `owned`, and move the centres."""
    rows, groups, label = pointers(cloud), pointers(clusters), pointer(labels)
    for row in range(span[0], span[1]):
        if owned[0] <= label[row] < owned[1]:
            add_row(rows, groups, row, rows.weights[row], label[row], 1)
    move_centers(rows, groups, owned[0], owned[1])


def clusters_of(cloud: AnyCloud, labels: Labels, k: int, threads: int) -> Clusters:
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
