"""Local search: move one centre from where it is least needed to where the error is large.

Only the clusters around the two places are iterated on, so a trial costs the same at any k. The
moves follow Fritzke's breathing k-means (arXiv:2006.15666), one centre at a time.

With many clusters, several trials run side by side on the same state. They are then kept in order,
unless an earlier one has changed their region, so the threads do not change the result.
"""

from typing import Any, NamedTuple

import numpy as np

from ..base.arrays import Array, Floats, Indices, Labels
from ..distance.cloud import WIDE, WIDTH, Cloud, Clusters, distance_to
from ..native.chance import uniform
from ..native.jit import inlined, inner, kernel
from ..native.relay import await_tasks, claim_task, finish_task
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
from .region import (
    Region,
    hartigan_moves,
    lloyd_moves,
    measure,
    pack_region,
    place_center,
    region_at,
    slot,
)

REACH = 12  # clusters in a region
MOST_TRIAL_STEPS = 50
CANDIDATES = 48  # clusters considered for each end of a swap, plus an eighth of the rest
LUCK = 0.5  # how far chance may reorder them
REFUSAL = 0.2  # how far a failed trial counts against them
NEARBY_ODDS = 0.3  # of taking a neighbour's centre, which rearranges, over the least useful one
FAR_ROW_ODDS = 0.7  # of putting it on a far row, which finds outliers, over splitting the host
HOPE = 8  # a trial is given up when this many more steps like the last would not make it pay
REAL_GAIN = 1e-4  # of a region's cost
SIZE, ROWS, WORK, SPARE, GAIN, NOTES = 13, 14, 15, 16, 17, 24  # places after a region's clusters


class Ledger(NamedTuple):
    """What the search knows of each of k clusters."""

    k: int
    labels: Labels
    heads: Labels  # a cluster's first row
    following: Labels  # a row's next in its cluster, or -1
    errors: Floats
    utilities: Floats  # what the cost would rise by without the centre
    refusals: Floats  # failed trials that added a centre here, then those that removed it
    versions: Indices  # the round that last changed each cluster
    progress: Floats  # work done, trials since the last real gain, rounds
    # For each trial in a round:
    separations: Floats  # k of scratch
    members: Indices  # NOTES: the region's clusters, and then the outcome


def new_ledger(labels: Labels, k: int, trials: int) -> Ledger:
    lists = np.empty(k, np.int32), np.empty_like(labels)
    tallies = np.zeros(k), np.zeros(k), np.zeros(2 * k)
    return Ledger(
        k,
        labels,
        *lists,
        *tallies,
        np.full(k, -1),
        np.zeros(3),
        np.empty(trials * k),
        np.empty(trials * NOTES, np.int64),
    )


@inner
def copy_cluster(source: Any, i: int, target: Any, j: int) -> None:
    stride = source.stride
    for f in range(0, stride, WIDTH):
        store(target.centers + (j * stride + f), load(source.centers + (i * stride + f), WIDTH))
        store(target.sums + (j * stride + f), load(source.sums + (i * stride + f), WIDTH))
    target.norms[j], target.masses[j] = source.norms[i], source.masses[i]
    target.counts[j], target.effective_masses[j] = source.counts[i], source.effective_masses[i]


@inner
def choose(ledger: Any, adding: bool, other: int, chance: Pointer, first: int, step: int) -> int:
    """A cluster of high error to add a centre to, or one of low utility to take it from.

    It is one of first, first + step and so on, which keeps a round's trials apart.
    """
    k = int(ledger.k)
    best, best_score, count = (other + 1) % k, -np.inf, (k - first + step - 1) // step
    for i in range(min(count, CANDIDATES + (count >> 3))):
        j = first + step * (i if count <= CANDIDATES else int(uniform(chance) * count))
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


@inner
def keep_region(clusters: Any, ledger: Any, region: Any, count: int, size: int) -> None:
    for i in range(size):
        j = ledger.members[i]
        copy_cluster(region.clusters, i, clusters, j)
        ledger.heads[j], ledger.errors[j], ledger.utilities[j] = -1, 0.0, 0.0
        ledger.versions[j] = int(ledger.progress[2])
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


@inner
def descend(
    cloud: Any, region: Any, count: int, size: int, target: float, most: int
) -> tuple[float, int]:
    """Iterate until nothing moves, or `target` is out of reach. Returns the cost and the steps."""
    previous = np.inf
    for step in range(1, most + 1):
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


@inlined
def ledger_at(book: Any, i: int) -> Ledger:
    return Ledger(
        book.k, book.labels, book.heads, book.following, book.errors, book.utilities, book.refusals,
        book.versions, book.progress, book.separations + i * book.k, book.members + i * NOTES,
    )  # fmt: skip


@inlined
def make_trial(
    cloud: Any, clusters: Any, book: Any, local: Any, reach: int, number: int, trials: int
) -> None:
    """Try a swap in a region. Its GAIN is 2 if real, 1 if slight, 0 if none and -1 if untried."""
    chance, notes = local.chance, book.members
    host = choose(book, True, -1, chance, number, trials)
    spare = choose(book, False, host, chance, (number + int(book.progress[2])) % trials, trials)
    notes[0], notes[1], notes[GAIN], notes[WORK] = host, spare, -1, book.k * (cloud.d + 16) * 8
    size = 1
    if clusters.counts[host] < 2 or clusters.counts[host] + clusters.counts[spare] > local.capacity:
        return
    if uniform(chance) < NEARBY_ODDS:
        size = add_neighbours(clusters, book, host, size, min(reach, REACH - 2), local.capacity)
        if size < 2:
            return
        moved = 1 + int(uniform(chance) * uniform(chance) * (size - 1))
    else:
        size = add_neighbours(clusters, book, spare, size + 1, (reach >> 1) + 1, local.capacity)
        size = add_neighbours(clusters, book, host, size, reach, local.capacity)
        moved = 1
    count, before = load_region(cloud, clusters, book, local, size), 0.0
    for i in range(size):
        before += book.errors[notes[i]]
    on_row = uniform(chance) < (FAR_ROW_ODDS if cloud.d < WIDE else 1 - FAR_ROW_ODDS)
    relocate(cloud, book, local, moved, 0, 1.0 if on_row else 0.05)
    after, steps = descend(cloud, local, count, size, before, MOST_TRIAL_STEPS)
    notes[WORK] += (steps + 2) * (count + BLOCK) * (size + 8) * (cloud.d + 8)
    notes[SIZE], notes[ROWS], notes[SPARE] = size, count, notes[moved]
    notes[GAIN] = int(after < before * (1 - 1e-6)) + int(after < before * (1 - REAL_GAIN))


@inlined
def settle_trial(clusters: Any, book: Any, local: Any) -> None:
    notes, is_current = book.members, True
    book.progress[0] += notes[WORK]
    book.progress[1] = 0 if notes[GAIN] == 2 else book.progress[1] + 1
    if notes[GAIN] < 0:
        book.refusals[notes[0]] += 1
    elif notes[GAIN] == 0:
        book.refusals[notes[0]] += REFUSAL
        book.refusals[book.k + notes[SPARE]] += REFUSAL
    else:
        for i in range(notes[SIZE]):
            is_current &= book.versions[notes[i]] != book.progress[2]
        if is_current:
            keep_region(clusters, book, local, notes[ROWS], notes[SIZE])


@kernel
def try_swaps(
    cloud: Cloud,
    clusters: Clusters,
    ledger: Ledger,
    regions: Region,
    work_limit: float,
    patience: int,
    counters: Indices,
) -> None:
    """Make trials until the work reaches its limit, or `patience` in a row gain next to nothing.

    Each thread of a relay calls it.
    """
    rows = pointers(cloud)
    groups = pointers(clusters)
    book = pointers(ledger)
    room = pointers(regions)
    trials, reach, going = len(ledger.members) // NOTES, min(ledger.k, REACH), True
    while going:
        ticket = claim_task(pointer(counters))
        task = ticket % (trials + 1)
        await_tasks(pointer(counters), ticket if task == trials else ticket - task)
        going = book.progress[0] < work_limit and book.progress[1] < patience
        if going and task < trials:
            local = region_at(rows, room, reach, task)
            make_trial(rows, groups, ledger_at(book, task), local, reach, task, trials)
        elif going:
            for i in range(trials):
                settle_trial(groups, ledger_at(book, i), region_at(rows, room, reach, i))
            book.progress[2] += 1
        finish_task(pointer(counters))
