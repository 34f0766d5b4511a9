"""A swap: move one centre from where it is least needed to where the error is large.

Only the clusters around the two places are iterated on, so a trial costs the same at any k. The
moves follow Fritzke's breathing k-means (arXiv:2006.15666), one centre at a time.
"""

from typing import NamedTuple

import numpy as np

from ...base.arrays import Array, Floats, Indices, Labels
from ...distance.cloud import WIDE, WIDTH, Cloud, Clusters, distance_to
from ...native.arena import Arena, doubles, indices, numbers
from ...native.chance import uniform
from ...native.jit import inlined, inner
from ...native.lanes import as_unsigned
from ...native.vectors import BLOCK, Pointer, doubled, fma, iota, load, spread, total
from ..efforts import Allowance
from .region import (
    Region,
    carve_packed,
    carve_region,
    copy_cluster,
    descend,
    has_empty,
    pack,
    place_center,
)

REACH = 12  # clusters in a region
ROOM = 4  # in a region, for so many times the rows of as many average clusters
MOST_TRIAL_STEPS = 50
CANDIDATES = 48  # clusters considered for each end of a swap, plus an eighth of the rest
LUCK = 0.5  # how far chance may reorder them
REFUSAL = 0.2  # how far a failed trial counts against them
NEARBY_ODDS = 0.3  # of taking a neighbour's centre, which rearranges, over the least useful one
FAR_ROW_ODDS = 0.7  # of putting it on a far row, which finds outliers, over splitting the host
NUDGE = 0.05  # of the way to that row, which splits the host
SLIGHT_GAIN, REAL_GAIN = 1e-6, 1e-4  # of a region's cost; only a real one renews the patience
UNTRIED = -1.0  # in place of a gain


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


class Spending(NamedTuple):
    """One number each."""

    work: Indices  # in this leg
    barren: Indices  # trials since the last real gain
    round: Indices  # of trials that were made side by side


class Outcome(NamedTuple):
    """Of a trial. One number each."""

    clusters: Indices  # in its region
    rows: Indices
    spare: Indices  # the cluster whose centre it moved
    work: Indices
    gain: Floats  # as a share of the region's cost


class Trial(NamedTuple):
    region: Region
    members: Indices  # the region's clusters; the first is the host
    separations: Floats  # k of scratch
    chance: Array
    outcome: Outcome


@inner
def carve_ledger(arena: Arena, labels: Pointer, n: int, k: int) -> tuple[Ledger, Spending]:
    heads, following = numbers(arena, k), numbers(arena, n)
    errors, utilities, refusals = doubles(arena, k), doubles(arena, k), doubles(arena, 2 * k)
    ledger = Ledger(k, labels, heads, following, errors, utilities, refusals, indices(arena, k))
    return ledger, Spending(indices(arena, 1), indices(arena, 1), indices(arena, 1))


@inner
def carve_trial(arena: Arena, cloud: Cloud, k: int) -> Trial:
    reach = min(k, REACH)
    packed = carve_packed(arena, cloud, min(cloud.n, ROOM * reach * cloud.n // k))
    region, notes = carve_region(arena, cloud, packed, reach), indices(arena, 4)
    outcome = Outcome(notes, notes + 1, notes + 2, notes + 3, doubles(arena, 1))
    chance = as_unsigned(doubles(arena, 1))
    return Trial(region, indices(arena, REACH), doubles(arena, k), chance, outcome)


@inlined
def clear_entry(ledger: Ledger, j: int) -> None:
    ledger.heads[j], ledger.errors[j], ledger.utilities[j] = -1, 0.0, 0.0


@inlined
def enter_row(ledger: Ledger, row: int, j: int, weight: float, near: float, far: float) -> None:
    ledger.labels[row], ledger.following[row], ledger.heads[j] = j, ledger.heads[j], row
    ledger.errors[j] += weight * near
    ledger.utilities[j] += weight * (far - near)


@inlined
def is_spent(spending: Spending, allowance: Allowance) -> bool:
    return bool(spending.work[0] >= allowance.work or spending.barren[0] >= allowance.patience)


@inner
def open_ledger(cloud: Cloud, ledger: Ledger, near: Pointer, far: Pointer) -> None:
    """Enter every row, given its squared distances to its centre and to the next."""
    for j in range(ledger.k):
        clear_entry(ledger, j)
    for row in range(cloud.n):
        enter_row(ledger, row, ledger.labels[row], cloud.weights[row], near[row], far[row])


@inner
def choose(ledger: Ledger, adding: bool, other: int, chance: Pointer, first: int, step: int) -> int:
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
    clusters: Clusters, k: int, trial: Trial, around: int, size: int, wanted: int
) -> int:
    """Extend the region's `size` members to `wanted` with those nearest to a centre.

    Those that it has no room for are passed over. Returns the new size.
    """
    stride, separations, room = clusters.stride, trial.separations, trial.region.packed.capacity
    origin = clusters.centers + around * stride
    for j in range(k):
        squares = spread(0.0, iota(WIDTH))
        for f in range(0, stride, WIDTH):
            center = load(clusters.centers + (j * stride + f), WIDTH)
            gap = doubled(center - load(origin + f, WIDTH))
            squares = fma(gap, gap, squares)
        separations[j] = total(squares)
    for i in range(size):
        separations[trial.members[i]] = np.inf
        room -= clusters.counts[trial.members[i]]
    for _ in range(wanted - size):
        nearest, least = 0, np.inf
        for j in range(k):
            if separations[j] < least:
                nearest, least = j, separations[j]
        separations[nearest] = np.inf
        if least < np.inf and clusters.counts[nearest] <= room:
            trial.members[size] = nearest
            size, room = size + 1, room - clusters.counts[nearest]
    return size


@inlined
def pick_region(clusters: Clusters, k: int, trial: Trial, host: int, spare: int) -> tuple[int, int]:
    """List the region's members. Returns how many, and the place of the one whose centre moves."""
    reach, chance = min(k, REACH), trial.chance
    trial.members[0], trial.members[1] = host, spare
    rows = clusters.counts[host] + clusters.counts[spare]
    if clusters.counts[host] < 2 or rows > trial.region.packed.capacity:
        return 1, 0
    if uniform(chance) < NEARBY_ODDS:
        size = add_neighbours(clusters, k, trial, host, 1, min(reach, REACH - 2))
        return size, 1 + int(uniform(chance) * uniform(chance) * (size - 1))
    size = add_neighbours(clusters, k, trial, spare, 2, (reach >> 1) + 1)
    return add_neighbours(clusters, k, trial, host, size, reach), 1


@inlined
def load_region(cloud: Cloud, clusters: Clusters, ledger: Ledger, trial: Trial, size: int) -> int:
    """Copy the members and pack their rows. Returns how many rows."""
    region, packed, count = trial.region, trial.region.packed, 0
    for i in range(size):
        copy_cluster(clusters, trial.members[i], region.clusters, i)
        row = ledger.heads[trial.members[i]]
        while row >= 0:
            packed.rows[count], packed.weights[count] = row, cloud.weights[row]
            region.labels[count] = i
            count, row = count + 1, ledger.following[row]
    pack(cloud, packed, count)
    return count


@inlined
def relocate(cloud: Cloud, ledger: Ledger, trial: Trial, moved: int) -> None:
    """Put the region's centre `moved` on a far row of the host, or a little way towards it."""
    clusters, host = trial.region.clusters, trial.members[0]
    is_noisy = cloud.d >= WIDE and ledger.utilities[host] < ledger.errors[host]
    on_row = uniform(trial.chance) < (1 - FAR_ROW_ODDS if is_noisy else FAR_ROW_ODDS)
    remaining, row = uniform(trial.chance) * ledger.errors[host], ledger.heads[host]
    while ledger.following[row] >= 0:
        remaining -= cloud.weights[row] * distance_to(cloud, row, clusters.centers)
        if remaining < 0:
            break
        row = ledger.following[row]
    place_center(cloud, clusters, moved, clusters.centers, row, 1.0 if on_row else NUDGE)


@inlined
def make_trial(
    cloud: Cloud, clusters: Clusters, ledger: Ledger, trial: Trial, turn: tuple[int, int, int]
) -> None:
    """Try a swap, changing only the trial. `turn` is its number, of how many, and the round."""
    (number, trials, current), outcome = turn, trial.outcome
    host = choose(ledger, True, -1, trial.chance, number, trials)
    spare = choose(ledger, False, host, trial.chance, (number + current) % trials, trials)
    outcome.gain[0], outcome.work[0] = UNTRIED, ledger.k * (cloud.d + 16) * 8
    size, moved = pick_region(clusters, ledger.k, trial, host, spare)
    if size < 2:
        return
    count, before = load_region(cloud, clusters, ledger, trial, size), 0.0
    for i in range(size):
        before += ledger.errors[trial.members[i]]
    relocate(cloud, ledger, trial, moved)
    after, steps = descend(cloud, trial.region, count, size, before, MOST_TRIAL_STEPS)
    is_better = after < before and not has_empty(trial.region.clusters, size)
    outcome.gain[0] = 1 - after / before if is_better else 0.0
    outcome.clusters[0], outcome.rows[0], outcome.spare[0] = size, count, trial.members[moved]
    outcome.work[0] += (steps + 2) * (count + BLOCK) * (size + 8) * (cloud.d + 8)


@inlined
def keep_region(clusters: Clusters, ledger: Ledger, trial: Trial, current: int) -> None:
    """Adopt a trial's clusters, unless another of this round has changed one of them."""
    (packed, local, labels, found), size = trial.region, trial.outcome.clusters[0]
    for i in range(size):
        if ledger.versions[trial.members[i]] == current:
            return
    for i in range(size):
        j = trial.members[i]
        copy_cluster(local, i, clusters, j)
        clear_entry(ledger, j)
        ledger.versions[j] = current
        ledger.refusals[j] *= 0.5
        ledger.refusals[ledger.k + j] *= 0.5
    for i in range(trial.outcome.rows[0]):
        j = trial.members[labels[i]]
        enter_row(ledger, packed.rows[i], j, packed.weights[i], found.near[i], found.far[i])


@inlined
def judge_trial(clusters: Clusters, ledger: Ledger, spending: Spending, trial: Trial) -> None:
    """Keep a trial that gained, and count any other against its two clusters."""
    outcome, gain, host = trial.outcome, trial.outcome.gain[0], trial.members[0]
    spending.work[0] += outcome.work[0]
    spending.barren[0] = 0 if gain > REAL_GAIN else spending.barren[0] + 1
    if gain == UNTRIED:
        ledger.refusals[host] += 1
    elif gain > SLIGHT_GAIN:
        keep_region(clusters, ledger, trial, spending.round[0])
    else:
        ledger.refusals[host] += REFUSAL
        ledger.refusals[ledger.k + outcome.spare[0]] += REFUSAL
