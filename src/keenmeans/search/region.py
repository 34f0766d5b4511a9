"""A region: a few clusters and their rows, packed once so that iterating on them is cheap."""

from typing import Any, NamedTuple

import numpy as np

from ..base.arrays import Array, Floats, Labels, aligned
from ..distance.cloud import WIDTH, Cloud, Clusters, clusters_from, features, new_clusters
from ..distance.nearest import nearest_two, pack_block
from ..lloyd.hartigan import transfer_costs, transfer_margin
from ..lloyd.sums import move_row, update_center
from ..native.chance import uniform
from ..native.jit import inlined, inner
from ..native.vectors import (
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


class Region(NamedTuple):
    capacity: int
    clusters: Clusters
    rows: Labels
    labels: Labels
    weights: Floats
    blocks: Array
    found: Array  # for each block, as `nearest_two` writes them
    numbers: Labels
    chance: Array


def new_region(cloud: Cloud, rows: int, k: int, seed: int, count: int = 1) -> Region:
    """Room for `count` regions, one after another, which `region_at` tells apart."""
    room, dtype = -(-rows // BLOCK) * BLOCK, cloud.points.dtype
    blocks, size = aligned(count * (room * (cloud.d + 1) + WIDTH * BLOCK), dtype), count * room
    indices = np.empty(4 * size, np.int32)
    chances = [seed + (i >> 3 << 40) for i in range(8 * count)]
    return Region(
        rows, new_clusters(cloud, count * k), indices[:size], indices[size : 2 * size],
        np.empty(size), blocks, np.empty(2 * size, dtype), indices[2 * size :],
        np.array(chances, np.uint64),
    )  # fmt: skip


@inlined
def region_at(cloud: Any, regions: Any, k: int, i: int) -> Region:
    clusters = clusters_from(regions.clusters, i * k)
    at = i * ((regions.capacity + BLOCK - 1) & -BLOCK)
    return Region(
        regions.capacity, clusters, regions.rows + at, regions.labels + at, regions.weights + at,
        regions.blocks + (at * (cloud.d + 1) + i * WIDTH * BLOCK), regions.found + 2 * at,
        regions.numbers + 2 * at, regions.chance + 8 * i,
    )  # fmt: skip


@inlined
def slot(i: int) -> int:
    """Where row i's nearest is in `found` and `numbers`. Its runner-up is BLOCK further."""
    return i + (i & -BLOCK)


@inner
def pack_region(cloud: Any, region: Any, count: int) -> None:
    for at in range(0, count, BLOCK):
        pack_block(cloud, region.rows + at, count - at, region.blocks + at * (cloud.d + 1))
    for i in range(count, (count + BLOCK - 1) & -BLOCK):
        region.weights[i] = 0.0


@inner
def measure(cloud: Any, region: Any, count: int, k: int) -> float:
    """Find every row's two nearest centres. Returns the cost of the nearest."""
    cost = spread(0.0, iota(16))
    for at in range(0, count, BLOCK):
        block, found = region.blocks + at * (cloud.d + 1), region.found + 2 * at
        nearest_two(cloud, region.clusters, k, block, found, region.numbers + 2 * at)
        for i in range(0, BLOCK, 16):
            cost = fma(doubled(load(found + i, 16)), load(region.weights + (at + i), 16), cost)
    return float(total(cost))


@inner
def lloyd_moves(cloud: Any, region: Any, count: int, k: int) -> tuple[int, float]:
    """Move rows to the centres just measured. Returns how many, and what updating saves."""
    moves, clusters = 0, region.clusters
    for at in range(0, count, BLOCK):
        changed = bitmask(load(region.numbers + 2 * at, BLOCK) != load(region.labels + at, BLOCK))
        while changed:
            i = at + lowest_bit(changed)
            changed ^= 1 << (i - at)
            if i < count:
                move_row(cloud, clusters, region.rows[i], region.labels[i], region.numbers[slot(i)])
                region.labels[i] = region.numbers[slot(i)]
                moves += 1
    saved = 0.0
    for j in range(k):
        saved += update_center(cloud, clusters, j) * clusters.effective_masses[j]
    return moves, saved


@inner
def hartigan_moves(cloud: Any, region: Any, count: int, k: int) -> int:
    """Move single rows to their runner-up where that pays. Returns how many."""
    moves, clusters, lightest = 0, region.clusters, np.inf
    for j in range(k):
        lightest = min(lightest, clusters.effective_masses[j])
    for at in range(0, count, 16):
        near, far = load(region.found + slot(at), 16), load(region.found + (slot(at) + BLOCK), 16)
        weights = load(region.weights + at, 16)
        hopeful = bitmask(
            doubled(far) * (lightest - weights) < doubled(near) * (lightest + weights) * 1.02
        )
        while hopeful:
            i = at + lowest_bit(hopeful)
            hopeful ^= 1 << (i - at)
            if i >= count:
                break
            own, other, row = region.labels[i], region.numbers[slot(i) + BLOCK], region.rows[i]
            saving, cost = transfer_costs(clusters, region.weights[i], own, other)
            promising = cost * region.found[slot(i) + BLOCK] < 1.02 * saving * region.found[slot(i)]
            if promising and transfer_margin(cloud, clusters, row, own, other) < 0:
                move_row(cloud, clusters, row, own, other)
                update_center(cloud, clusters, own)
                update_center(cloud, clusters, other)
                region.labels[i] = other
                moves += 1
    return moves


@inner
def place_center(cloud: Any, clusters: Any, j: int, base: Pointer, row: int, share: float) -> None:
    """Put centre j `share` of the way from the padded point `base` to a row."""
    center, norm = clusters.centers + j * clusters.stride, spread(0.0, iota(WIDTH))
    for f in range(0, cloud.d, WIDTH):
        point = doubled(load(base + f, WIDTH)) * (1 - share)
        point = fma(doubled(features(cloud, row, f)), share, point)
        store(center + f, point)
        norm = fma(point, point, norm)
    clusters.norms[j] = total(norm)


@inner
def draw(odds: Pointer, count: int, whole: float, chance: Pointer) -> int:
    """An index with probability odds[i] / whole."""
    remaining, i = uniform(chance) * whole, 0
    for _ in range((count - 1) >> 4):
        part = total(load(odds + i, 16))
        if part > remaining:
            break
        remaining, i = remaining - part, i + 16
    while i + 1 < count and odds[i] <= remaining:
        remaining, i = remaining - odds[i], i + 1
    return i
