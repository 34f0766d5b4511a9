"""Labelling the rows of a mini-batch, as floats or as bytes."""

from typing import NamedTuple

import numpy as np

from ...base.arrays import Array, Floats, Labels
from ...distance.cloud import AnyCloud, ByteCloud, Cloud, Clusters
from ...distance.nearest import Neighbours, nearest_two, pack_block
from ...distance.probing import Groups, Probes, meet, own_group, probe_rows
from ...distance.rounding import SCALE, TILE_ROWS, Panels, set_center
from ...distance.shortlist import MOST_IN_CHUNK, chunk_width, multiply_tile
from ...lloyd.hartigan import with_pull
from ...native.jit import generic, implements, inlined, kernel
from ...native.lanes import as_bytes, as_floats, as_quads, least_lane
from ...native.vectors import BLOCK, Pointer, bitmask, fill, fma, load, pointers, where

MOST_PULL = 8  # a row's weight over that of the rest of its cluster, from which it stays


class Visits(NamedTuple):
    """For each row, what was found when it was last labelled."""

    labels: Labels  # -1 until then
    nearest: Labels  # the label that it is about to get
    runners_up: Labels
    near: Array  # squared distances
    far: Array
    boosts: Floats


class Memory(NamedTuple):
    """What the centres remember of the rows."""

    k: int
    spacing: int  # k, padded so that tasks share no cache line
    clusters: Clusters
    squares: Floats  # for each cluster, the sum of its rows' weights times their squared boosts
    joined: Floats  # the weight that has joined it in this batch, as a share of its own
    stale: Array  # whether its centre has yet to follow its sums
    panels: Panels  # for a `ByteCloud`
    lanes: Labels  # 0 to BLOCK - 1
    slots: Labels  # each centre's place in the panels
    names: Labels  # each slot's centre
    lightness: Array  # by slot: one over the weight that a centre acts with
    prices: Array  # by slot: added to the squared distances of bytes, under size limits


@generic
def label_task(
    cloud: AnyCloud, memory: Memory, visits: Visits, first: int, count: int, scratch: Pointer
) -> None:
    """Find the nearest two centres of some rows."""
    raise NotImplementedError


@implements(label_task, Cloud)
def label_float_task(
    cloud: Cloud, memory: Memory, visits: Visits, first: int, count: int, scratch: Pointer
) -> None:
    rows, block = as_quads(scratch + 2 * BLOCK), scratch + 5 * BLOCK
    found = Neighbours(rows + BLOCK, rows + 2 * BLOCK, scratch, scratch + BLOCK)
    for at in range(first, first + count, BLOCK):
        size = min(BLOCK, first + count - at)
        for i in range(size):
            rows[i] = at + i
        pack_block(cloud, rows, size, block)
        nearest_two(cloud, memory.clusters, memory.k, block, found, 0)
        for i in range(size):
            visits.nearest[at + i], visits.near[at + i] = found.nearest[i], found.near[i]
            visits.runners_up[at + i], visits.far[at + i] = found.runners_up[i], found.far[i]


@inlined
def offer(visits: Visits, row: int, j: int, distance: float) -> None:
    if distance < visits.near[row]:
        visits.far[row], visits.runners_up[row] = visits.near[row], visits.nearest[row]
        visits.near[row], visits.nearest[row] = distance, j
    elif distance < visits.far[row]:
        visits.far[row], visits.runners_up[row] = distance, j


@inlined
def rejoining_cost(
    cloud: AnyCloud, memory: Memory, visits: Visits, row: int, distance: float
) -> float:
    """From a row's squared distance to its own centre, what it would cost to join it afresh."""
    j, weight, boost = visits.labels[row], cloud.weights[row], visits.boosts[row]
    mass = memory.clusters.masses[j]
    others = 1 / ((mass - weight * boost) ** 2 + 1e-300)
    pull = weight * max(memory.squares[j] - weight * boost * boost, 0.0) * others
    # The centre lies so near a row that outweighs the rest that rounding would decide.
    if memory.clusters.counts[j] == 1 or not 0 < pull < MOST_PULL:
        return 0.0
    return float(with_pull(distance * (mass * mass * others), pull))


@inlined
def scan_products(
    cloud: ByteCloud, memory: Memory, visits: Visits, row: int, dots: Pointer, first: int, stop: int
) -> None:
    """Offer a row the nearest of the centres first..stop - 1, and nearly always the next.

    Distances are shortened by Hartigan's rule, which counts how far the row would pull the centre.
    Without that, the noise in a mean of few wide rows would leave it none.
    """
    terms, width = memory.panels.terms, memory.panels.width
    scale, norm, label = -2 * cloud.scales[row], cloud.norms[row], visits.labels[row]
    own = memory.slots[label] + 0 if label >= 0 else -1
    if first <= own < stop:
        distance = norm + terms[own] + scale * terms[SCALE * width + own] * dots[own - first]
        cost = rejoining_cost(cloud, memory, visits, row, distance) + memory.prices[own]
        offer(visits, row, label, cost)
    least, weight = fill(np.inf, load(terms, BLOCK)), cloud.weights[row]
    places = lanes = load(memory.lanes, BLOCK)
    for j in range(first, stop, BLOCK):
        products = as_floats(load(dots + (j - first), BLOCK)) * load(
            terms + (SCALE * width + j), BLOCK
        )
        found = fma(products, scale, load(terms + j, BLOCK) + norm)
        found = with_pull(found, min(load(memory.lightness + j, BLOCK) * weight, 1))
        found += load(memory.prices + j, BLOCK)
        closer = (found < least) & (lanes != own - j)
        least, places = where(closer, found, least), where(closer, lanes + j, places)
    for _ in range(2):
        if not bitmask(least < visits.far[row]):
            break
        distance = least_lane(least)
        j = least_lane(where(least <= distance, places, 2**31 - 1))
        offer(visits, row, memory.names[j], distance)
        least = where(places != j, least, np.inf)


@inlined
def forget_distances(visits: Visits, first: int, count: int) -> None:
    for row in range(first, first + count):
        visits.near[row] = visits.far[row] = np.inf
        visits.nearest[row] = visits.runners_up[row] = 0


@implements(label_task, ByteCloud)
def label_byte_task(
    cloud: ByteCloud, memory: Memory, visits: Visits, first: int, count: int, scratch: Pointer
) -> None:
    panels, dots = memory.panels, as_quads(scratch)
    forget_distances(visits, first, count)
    for start in range(0, panels.width, chunk_width(panels)):
        stop = min(start + chunk_width(panels), panels.width)
        for row in range(first, first + count, TILE_ROWS):
            rows = min(TILE_ROWS, first + count - row)
            multiply_tile(panels, cloud.codes + row * panels.stride, rows, start, stop, dots)
            for r in range(rows):
                scan_products(cloud, memory, visits, row + r, dots + r * MOST_IN_CHUNK, start, stop)


class Visitor(NamedTuple):
    memory: Memory
    visits: Visits
    homes: Labels  # each centre's group


@implements(own_group, Visitor)
def group_of_label(visitor: Visitor, row: int) -> int:
    label = visitor.visits.labels[row]
    return visitor.homes[label] + 0 if label >= 0 else -1


@implements(meet, Visitor)
def scan_probed(
    visitor: Visitor, cloud: ByteCloud, row: int, dots: Pointer, first: int, stop: int
) -> None:
    scan_products(cloud, visitor.memory, visitor.visits, row, dots, first, stop)


@kernel
def label_by_probes(
    given: Visitor, cloud: ByteCloud, groups: Groups, probes: Probes, first: int
) -> None:
    """`label_task` for as many rows as `probes` has room for, among their nearest groups."""
    visitor, count = pointers(given), len(probes.stops)
    forget_distances(visitor.visits, first, count)
    probe_rows(
        visitor,
        pointers(cloud),
        visitor.memory.panels,
        pointers(groups),
        pointers(probes),
        first,
        count,
    )


@generic
def publish(cloud: AnyCloud, memory: Memory, j: int, scratch: Pointer) -> None:
    """Bring what `label_task` reads of a centre up to date."""


@implements(publish, ByteCloud)
def publish_bytes(cloud: ByteCloud, memory: Memory, j: int, scratch: Pointer) -> None:
    clusters, slot = memory.clusters, memory.slots[j] + 0
    set_center(memory.panels, slot, clusters.centers + j * clusters.stride, as_bytes(scratch))
    lightness = memory.squares[j] / clusters.masses[j] ** 2
    memory.lightness[slot] = lightness if 0 < lightness < 1e30 else 1e30
