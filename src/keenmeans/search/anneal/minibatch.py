"""Mini-batch steps: label a batch of rows, then move the centres that gained or lost one.

A cluster's sums hold each of its rows once, at its weight times the boost of the batch that last
labelled it. Boosts grow, so the centres forget their older rows, as in e-means (arXiv:2611.09501).

Each cluster is updated by one thread in row order. With too few clusters for that, each task of a
batch sums its own changes, and they are added in order. So the threads do not change the result.
"""

from typing import NamedTuple

from ...base.arrays import Array, Floats, Indices
from ...distance.cloud import WIDTH, AnyCloud, clusters_from
from ...lloyd.hartigan import with_pull
from ...lloyd.sums import add_row, clear_cluster, update_center
from ...native.jit import inlined, inner, kernel
from ...native.relay import claim_part, take_seat, take_task
from ...native.vectors import Pointer, bitmask, load, lowest_bit, pointer, pointers, store
from .labelling import Memory, Visits, label_task, publish


@inner
def admit(cloud: AnyCloud, memory: Memory, visits: Visits, first: int, stop: int) -> None:
    """Turn back the rows whose choice no longer holds after those that joined before them.

    Each was measured as if it alone would pull the centre, so a light one could take a whole batch.
    """
    for row in range(first, stop):
        j, own, weight = visits.nearest[row], visits.labels[row], cloud.weights[row]
        if j == own:
            continue
        pull = min(weight * memory.lightness[memory.slots[j]], 1.0)
        left = pull / (1 + memory.joined[j])
        if left < pull / 2 and with_pull(visits.near[row] * (1 + pull), left) > visits.far[row]:
            visits.nearest[row] = own if own >= 0 else visits.runners_up[row]
            visits.near[row], visits.runners_up[row] = visits.far[row], j
        else:
            memory.joined[j] += pull


@inner
def enter(cloud: AnyCloud, memory: Memory, row: int, j: int, old: float, new: float) -> None:
    """Change a row's boost in cluster j, where 0 means that it is not there."""
    clusters, weight = memory.clusters, cloud.weights[row]
    add_row(cloud, clusters, row, weight * (new - old), j, 1)
    clusters.counts[j] += int(new > 0) - int(old > 0) - 1
    memory.squares[j] += weight * (new * new - old * old)
    memory.stale[j] = True


@inner
def follow_rows(
    cloud: AnyCloud,
    memory: Memory,
    visits: Visits,
    span: tuple[int, int],
    owned: tuple[int, int],
    boost: float,
) -> None:
    """Update the sums of the clusters `owned`. With no `boost`, rows keep their own."""
    (first, stop), (low, high) = span, owned
    for at in range(first, stop, 16):
        olds, news = load(visits.labels + at, 16), load(visits.nearest + at, 16)
        mine = bitmask(((olds >= low) & (olds < high)) | ((news >= low) & (news < high)))
        mine &= (1 << min(16, stop - at)) - 1 if boost else bitmask(olds != news)
        while mine:
            row, mine = at + lowest_bit(mine), mine & (mine - 1)
            old, new, before = visits.labels[row], visits.nearest[row], visits.boosts[row]
            if old != new and low <= old < high:
                enter(cloud, memory, row, old, before, 0.0)
            if low <= new < high:
                enter(cloud, memory, row, new, before if old == new else 0.0, boost or before)


@inlined
def fresh_changes(memory: Memory, task: int) -> Memory:
    """A task's own changes, which are kept after the clusters themselves, cleared."""
    k, spacing, clusters, squares, joined, stale, panels, lanes, slots, names, lightness, prices = (
        memory
    )
    at = (task + 1) * spacing
    for j in range(at, at + k):
        clear_cluster(clusters, j)
        squares[j], joined[j], stale[j] = 0.0, 0.0, False
    own = clusters_from(clusters, at)
    return Memory(
        k,
        spacing,
        own,
        squares + at,
        joined + at,
        stale + at,
        panels,
        lanes,
        slots,
        names,
        lightness,
        prices,
    )


@inlined
def take_in_changes(memory: Memory, owned: tuple[int, int], tasks: int) -> None:
    clusters, stride = memory.clusters, memory.clusters.stride
    for j in range(owned[0], owned[1]):
        for i in range(j + memory.spacing, (tasks + 1) * memory.spacing, memory.spacing):
            if memory.stale[i]:
                for f in range(0, stride, WIDTH):
                    own = clusters.sums + (j * stride + f)
                    store(own, load(own, WIDTH) + load(clusters.sums + (i * stride + f), WIDTH))
                clusters.masses[j] += clusters.masses[i]
                clusters.counts[j] += clusters.counts[i]
                memory.squares[j] += memory.squares[i]
                memory.stale[j] = True


@inlined
def move_stale_centers(
    cloud: AnyCloud, memory: Memory, owned: tuple[int, int], scratch: Pointer
) -> None:
    for j in range(owned[0], owned[1]):
        if memory.stale[j]:
            memory.stale[j], memory.joined[j] = False, 0.0
            if memory.clusters.counts[j] == 0:
                clear_cluster(memory.clusters, j)
                memory.squares[j] = 0.0
            update_center(cloud, memory.clusters, j)
            publish(cloud, memory, j, scratch)


class Batching(NamedTuple):
    size: int  # rows in a batch
    task_size: int
    tasks: int  # that label them; none if the rows are only to be moved
    separate: bool  # whether each sums its own changes
    admits: bool  # whether rows were measured by Hartigan's rule, and so must be admitted
    owners: int  # tasks that update the clusters


@kernel
def run_batches(
    given: AnyCloud,
    remembered: Memory,
    visited: Visits,
    starts: Indices,
    boosts: Floats,
    plan: Batching,
    room: Array,
    counters: Indices,
) -> None:
    """Take a step for the batch from each of `starts`. Each thread of a relay calls it.

    The batches' labels and boosts are left for the caller to record, so no two may share a row.
    """
    cloud, memory, visits = pointers(given), pointers(remembered), pointers(visited)
    seat, scratch, k = take_seat(pointer(counters)), pointer(room), memory.k
    share = ((k + plan.owners - 1) // plan.owners + 15) & -16
    for step in range(len(starts)):
        batch, boost = (starts[step], min(starts[step] + plan.size, cloud.n)), boosts[step]
        while take_task(seat, plan.tasks):
            task = seat.task[0]
            first = batch[0] + task * plan.task_size
            stop = min(first + plan.task_size, batch[1])
            label_task(cloud, memory, visits, first, stop - first, scratch)
            if plan.separate:
                changes = fresh_changes(memory, task)
                if plan.admits:
                    admit(cloud, changes, visits, first, stop)
                follow_rows(cloud, changes, visits, (first, stop), (0, k), boost)
        while take_task(seat, int(plan.admits and not plan.separate)):
            admit(cloud, memory, visits, batch[0], batch[1])
        while take_task(seat, plan.owners):
            low = claim_part(seat, plan.owners) * share
            owned = low, min(low + share, k)
            if plan.separate:
                take_in_changes(memory, owned, plan.tasks)
            else:
                follow_rows(cloud, memory, visits, batch, owned, boost)
            move_stale_centers(cloud, memory, owned, scratch)
