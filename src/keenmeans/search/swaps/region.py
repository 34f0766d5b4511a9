"""A region: a few clusters and their rows, packed once so that iterating on them is cheap."""

from typing import NamedTuple

import numpy as np

from ...base.arrays import Array, Floats, Labels
from ...distance.cloud import WIDTH, Cloud, Clusters, carve_clusters, features
from ...distance.nearest import Neighbours, nearest_two, pack_block
from ...lloyd.hartigan import leaving_gain, transfer, transfer_margin, with_pull
from ...lloyd.sums import Members, add_row, clear_cluster, lloyd_step, move_centers
from ...native.arena import Arena, doubles, numbers, reals
from ...native.jit import inlined, inner
from ...native.vectors import (
    BLOCK,
    Pointer,
    bitmask,
    doubled,
    fma,
    iota,
    load,
    lowest_bit,
    spread,
    store,
    total,
)

HOPE = 8  # an iteration is given up when this many more steps like the last would not pay
STALENESS = 1.02  # how far the distances may have changed since they were measured


class Packed(NamedTuple):
    """Some rows of a cloud, in the blocks that `nearest_two` takes."""

    capacity: int
    rows: Labels
    weights: Floats  # zeros pad the last block
    blocks: Array


class Region(NamedTuple):
    packed: Packed
    clusters: Clusters
    labels: Labels
    found: Neighbours


@inner
def carve_packed(arena: Arena, cloud: Cloud, capacity: int) -> Packed:
    room = (capacity + BLOCK - 1) & -BLOCK
    blocks = reals(arena, room * (cloud.d + 1) + WIDTH * BLOCK, cloud.norms)
    return Packed(capacity, numbers(arena, room), doubles(arena, room), blocks)


@inner
def carve_region(arena: Arena, cloud: Cloud, packed: Packed, k: int) -> Region:
    room = (packed.capacity + BLOCK - 1) & -BLOCK
    near, far = reals(arena, room, cloud.norms), reals(arena, room, cloud.norms)
    found = Neighbours(numbers(arena, room), numbers(arena, room), near, far)
    return Region(packed, carve_clusters(arena, cloud, k), numbers(arena, room), found)


@inner
def pack(cloud: Cloud, packed: Packed, count: int) -> None:
    """Fill the blocks, once the rows and their weights are listed."""
    for at in range(0, count, BLOCK):
        pack_block(cloud, packed.rows + at, count - at, packed.blocks + at * (cloud.d + 1))
    for i in range(count, (count + BLOCK - 1) & -BLOCK):
        packed.weights[i] = 0.0


@inner
def measure(cloud: Cloud, region: Region, count: int, k: int) -> float:
    """Find every row's two nearest centres. Returns the cost of the nearest."""
    packed, found, cost = region.packed, region.found, spread(0.0, iota(16))
    for at in range(0, count, BLOCK):
        nearest_two(cloud, region.clusters, k, packed.blocks + at * (cloud.d + 1), found, at)
        for i in range(at, at + BLOCK, 16):
            cost = fma(doubled(load(found.near + i, 16)), load(packed.weights + i, 16), cost)
    return float(total(cost))


@inner
def resum(cloud: Cloud, region: Region, labels: Pointer, count: int, k: int) -> None:
    """Give the rows these labels, sum the clusters afresh, and put the centres at their means."""
    for j in range(k):
        clear_cluster(region.clusters, j)
    for i in range(count):
        j = region.labels[i] = labels[i]
        add_row(cloud, region.clusters, region.packed.rows[i], region.packed.weights[i], j, 1)
    move_centers(cloud, region.clusters, 0, k)


@inlined
def hartigan_moves(cloud: Cloud, region: Region, count: int, k: int) -> int:
    """Move single rows to their runner-up where that pays. Returns how many."""
    packed, clusters, labels, found = region
    masses, lightest, moves = clusters.effective_masses, np.inf, 0
    for j in range(k):
        lightest = min(lightest, masses[j])
    for at in range(0, count, 16):
        weights = load(packed.weights + at, 16)
        least_cost = doubled(load(found.far + at, 16)) * (lightest - weights)
        most_gain = doubled(load(found.near + at, 16)) * (lightest + weights)
        hopeful = bitmask(least_cost < most_gain * STALENESS) & ((1 << min(count - at, 16)) - 1)
        while hopeful:
            i, hopeful = at + lowest_bit(hopeful), hopeful & (hopeful - 1)
            row, weight, own, other = (
                packed.rows[i],
                packed.weights[i],
                labels[i],
                found.runners_up[i],
            )
            gain = leaving_gain(found.near[i], weight / masses[own], clusters.counts[own], False)
            is_promising = with_pull(found.far[i], weight / masses[other]) < STALENESS * gain
            if is_promising and transfer_margin(cloud, clusters, row, own, other) < 0:
                transfer(cloud, clusters, row, own, other)
                labels[i] = other
                moves += 1
    return moves


@inner
def descend(
    cloud: Cloud, region: Region, count: int, k: int, target: float, most_steps: int
) -> tuple[float, int]:
    """Iterate until nothing moves, or `target` is out of reach. Returns the cost and the steps."""
    members, previous = Members(count, region.labels, region.packed.rows, True), np.inf
    for step in range(1, most_steps + 1):
        cost = measure(cloud, region, count, k)
        moves, saved = lloyd_step(cloud, region.clusters, k, members, region.found.nearest)
        if step > 1 and moves * 16 <= count:
            moves += hartigan_moves(cloud, region, count, k)
        if not moves and step > 1:
            break
        if step > 2 and cost - saved - HOPE * (previous - cost + saved) > target:
            break
        previous = cost - saved
    return cost, step


@inner
def has_empty(clusters: Clusters, k: int) -> bool:
    fewest = 1
    for j in range(k):
        fewest = min(fewest, clusters.counts[j])
    return fewest == 0


@inner
def place_center(
    cloud: Cloud, clusters: Clusters, j: int, base: Pointer, row: int, share: float
) -> None:
    """Put centre j `share` of the way from the padded point `base` to a row."""
    center, norm = clusters.centers + j * clusters.stride, spread(0.0, iota(WIDTH))
    for f in range(0, cloud.d, WIDTH):
        point = doubled(load(base + f, WIDTH)) * (1 - share)
        point = fma(doubled(features(cloud, row, f)), share, point)
        store(center + f, point)
        norm = fma(point, point, norm)
    clusters.norms[j] = total(norm)


@inner
def copy_cluster(source: Clusters, i: int, target: Clusters, j: int) -> None:
    stride = source.stride
    for f in range(0, stride, WIDTH):
        store(target.centers + (j * stride + f), load(source.centers + (i * stride + f), WIDTH))
        store(target.sums + (j * stride + f), load(source.sums + (i * stride + f), WIDTH))
    target.norms[j], target.masses[j] = source.norms[i], source.masses[i]
    target.counts[j], target.effective_masses[j] = source.counts[i], source.effective_masses[i]
