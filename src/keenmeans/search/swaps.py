"""Local search: move one centre from where it is least needed to where the error is large.

Only the clusters around the two places are iterated on, so a trial costs the same at any k. The
moves follow Fritzke's breathing k-means (arXiv:2006.15666), one centre at a time.
"""

from typing import Any, NamedTuple

import numpy as np

from ..base.arrays import Array, Floats, Indices, Labels
from ..distance.cloud import WIDE, WIDTH, Cloud, Clusters, distance_to
from ..native.chance import uniform
from ..native.jit import inlined, inner, kernel
from ..native.vectors import (
    BLOCK,
    Pointer,
    doubled,
    fma,
    iota,
    load,
    pointer,
    pointers,
    spread,
    store,
    total,
)
from .region import Region, hartigan_moves, lloyd_moves, measure, pack_region, place_center, slot

REACH = 12  # clusters in a region
MOST_TRIAL_STEPS = 50
CANDIDATES = 48  # clusters considered for each end of a swap, plus an eighth of k
LUCK = 0.5  # how far chance may reorder them
REFUSAL = 0.2  # how far a failed trial counts against them
NEARBY_ODDS = 0.3  # of taking a neighbour's centre, which rearranges, over the least useful one
FAR_ROW_ODDS = 0.7  # of putting it on a far row, which finds outliers, over splitting the host
HOPE = 8  # a trial is given up when this many more steps like the last would not make it pay
REAL_GAIN = 1e-4  # of a region's cost


class Ledger(NamedTuple):
    """What the search knows of each of k clusters."""

    k: int
    labels: Labels
    heads: Labels  # a cluster's first row
    following: Labels  # a row's next in its cluster, or -1
    errors: Floats
    utilities: Floats  # what the cost would rise by without the centre
    refusals: Floats  # failed trials that added a centre here, then those that removed it
    separations: Floats  # scratch
    members: Indices  # scratch: the region's clusters
    progress: Floats  # work done, trials since the last real gain


def new_ledger(labels: Labels, k: int) -> Ledger:
    lists = np.empty(k, np.int32), np.empty_like(labels)
    tallies = np.zeros(k), np.zeros(k), np.zeros(2 * k), np.zeros(k)
    return Ledger(k, labels, *lists, *tallies, np.empty(REACH + 1, np.int64), np.zeros(2))


@inner
def copy_cluster(source: Any, i: int, target: Any, j: int) -> None:
    stride = source.stride
    for f in range(0, stride, WIDTH):
        store(target.centers + (j * stride + f), load(source.centers + (i * stride + f), WIDTH))
        store(target.sums + (j * stride + f), load(source.sums + (i * stride + f), WIDTH))
    target.norms[j], target.masses[j] = source.norms[i], source.masses[i]
    target.counts[j], target.inertia[j] = source.counts[i], source.inertia[i]


@inner
def choose(ledger: Any, adding: bool, other: int, chance: Pointer) -> int:
    """A cluster of high error to add a centre to, or one of low utility to take it from."""
    k = int(ledger.k)
    best, best_score = (other + 1) % k, -np.inf
    for i in range(min(k, CANDIDATES + (k >> 3))):
        j = i if k <= CANDIDATES else int(uniform(chance) * k)
        luck = 1 + LUCK * uniform(chance)
        if adding:
            score = ledger.errors[j] / (luck * (1 + ledger.refusals[j]))
        else:
            score = -ledger.utilities[j] * luck * (1 + ledger.refusals[k + j])
        if score > best_score and j != other:
            best, best_score = j, score
    return best


@inner
def add_neighbours(
    clusters: Any, ledger: Any, around: int, size: int, wanted: int, room: int
) -> int:
    """Extend the region's `size` members to `wanted` with those nearest to a centre.

    Those that would take it past `room` rows are passed over. Returns the new size.
    """
    stride, separations = clusters.stride, ledger.separations
    origin = clusters.centers + around * stride
    for j in range(ledger.k):
        squares = spread(0.0, iota(WIDTH))
        for f in range(0, stride, WIDTH):
            center = load(clusters.centers + (j * stride + f), WIDTH)
            gap = doubled(center - load(origin + f, WIDTH))
            squares = fma(gap, gap, squares)
        separations[j] = total(squares)
    for i in range(size):
        separations[ledger.members[i]] = np.inf
        room -= clusters.counts[ledger.members[i]]
    for _ in range(wanted - size):
        nearest, least = 0, np.inf
        for j in range(ledger.k):
            if separations[j] < least:
                nearest, least = j, separations[j]
        separations[nearest] = np.inf
        if least < np.inf and clusters.counts[nearest] <= room:
            ledger.members[size] = nearest
            size, room = size + 1, room - clusters.counts[nearest]
    return size


@inlined
def load_region(cloud: Any, clusters: Any, ledger: Any, region: Any, size: int) -> int:
    count = 0
    for i in range(size):
        copy_cluster(clusters, ledger.members[i], region.clusters, i)
        row = ledger.heads[ledger.members[i]]
        while row >= 0:
            region.rows[count], region.labels[count] = row, i
            region.weights[count] = cloud.weights[row]
            count, row = count + 1, ledger.following[row]
    pack_region(cloud, region, count)
    return count


@inlined
def keep_region(clusters: Any, ledger: Any, region: Any, count: int, size: int) -> None:
    for i in range(size):
        j = ledger.members[i]
        copy_cluster(region.clusters, i, clusters, j)
        ledger.heads[j], ledger.errors[j], ledger.utilities[j] = -1, 0.0, 0.0
        ledger.refusals[j] *= 0.5
        ledger.refusals[ledger.k + j] *= 0.5
    for i in range(count):
        j, near = ledger.members[region.labels[i]], region.found[slot(i)]
        enter_row(ledger, region.rows[i], j, region.weights[i], near, region.found[slot(i) + BLOCK])


@inlined
def enter_row(ledger: Any, row: int, j: int, weight: float, near: float, far: float) -> None:
    ledger.labels[row], ledger.following[row], ledger.heads[j] = j, ledger.heads[j], row
    ledger.errors[j] += weight * near
    ledger.utilities[j] += weight * (far - near)


@inlined
def relocate(cloud: Any, ledger: Any, region: Any, moved: int, host: int, share: float) -> None:
    """Move the region's centre `moved` towards a far row of its cluster `host`."""
    center = region.clusters.centers + host * region.clusters.stride
    remaining = uniform(region.chance) * ledger.errors[ledger.members[host]]
    row = ledger.heads[ledger.members[host]]
    while ledger.following[row] >= 0:
        remaining -= cloud.weights[row] * distance_to(cloud, row, center)
        if remaining < 0:
            break
        row = ledger.following[row]
    place_center(cloud, region.clusters, moved, center, row, share)


@inlined
def descend(cloud: Any, region: Any, count: int, size: int, target: float) -> tuple[float, int]:
    """Iterate until nothing moves, or `target` is out of reach. Returns the cost and the steps."""
    previous = np.inf
    for step in range(1, MOST_TRIAL_STEPS + 1):
        cost = measure(cloud, region, count, size)
        moves, saved = lloyd_moves(cloud, region, count, size)
        if step > 1 and moves * 16 <= count:
            moves += hartigan_moves(cloud, region, count, size)
        if not moves and step > 1:
            break
        if step > 2 and cost - saved - HOPE * (previous - cost + saved) > target:
            break
        previous = cost - saved
    for j in range(size):
        if region.clusters.counts[j] == 0:
            cost = np.inf
    return cost, step


@kernel
def open_ledger(cloud: Cloud, ledger: Ledger, near: Array, slack: Array) -> None:
    """Enter every row, given its distance to its centre and how much further the next is."""
    book, weights = pointers(ledger), pointer(cloud.weights)
    for j in range(ledger.k):
        book.heads[j], book.errors[j], book.utilities[j] = -1, 0.0, 0.0
    for row in range(cloud.n):
        own, further = float(pointer(near)[row]), float(pointer(slack)[row])
        enter_row(book, row, book.labels[row], weights[row], own * own, (own + further) ** 2)


@kernel
def try_swaps(
    cloud: Cloud,
    clusters: Clusters,
    ledger: Ledger,
    region: Region,
    work_limit: float,
    patience: int,
) -> None:
    """Make trials until the work reaches its limit, or `patience` in a row gain next to nothing."""
    rows, groups = pointers(cloud), pointers(clusters)
    book, local = pointers(ledger), pointers(region)
    k, chance, reach = ledger.k, local.chance, len(region.clusters.masses)
    while book.progress[0] < work_limit and book.progress[1] < patience:
        host = choose(book, True, -1, chance)
        spare = choose(book, False, host, chance)
        book.members[0], book.members[1] = host, spare
        book.progress[0] += k * (cloud.d + 16) * 8
        book.progress[1] += 1
        size = 1
        if groups.counts[host] < 2 or groups.counts[host] + groups.counts[spare] > local.capacity:
            book.refusals[host] += 1
            continue
        if uniform(chance) < NEARBY_ODDS:
            size = add_neighbours(groups, book, host, size, min(reach, REACH - 2), local.capacity)
            if size < 2:
                continue
            moved = 1 + int(uniform(chance) * uniform(chance) * (size - 1))
        else:
            size = add_neighbours(groups, book, spare, size + 1, (reach >> 1) + 1, local.capacity)
            size = add_neighbours(groups, book, host, size, reach, local.capacity)
            moved = 1
        count, before = load_region(rows, groups, book, local, size), 0.0
        for i in range(size):
            before += book.errors[book.members[i]]
        on_row = uniform(chance) < (FAR_ROW_ODDS if cloud.d < WIDE else 1 - FAR_ROW_ODDS)
        relocate(rows, book, local, moved, 0, 1.0 if on_row else 0.05)
        after, steps = descend(rows, local, count, size, before)
        book.progress[0] += (steps + 2) * (count + BLOCK) * (size + 8) * (cloud.d + 8)
        if after < before * (1 - 1e-6):
            keep_region(groups, book, local, count, size)
            if after < before * (1 - REAL_GAIN):
                book.progress[1] = 0
        else:
            book.refusals[host] += REFUSAL
            book.refusals[k + book.members[moved]] += REFUSAL
