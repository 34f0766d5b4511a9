"""Mini-batch steps: label a batch of rows, then move the centres that gained or lost one.

A cluster's sums hold each of its rows once, at its weight times the boost of the batch that last
labelled it. Boosts grow, so the centres forget their older rows, as in e-means (arXiv:2611.09501).

Each cluster is updated by one thread in row order. With too few clusters for that, each task of a
batch sums its own changes, and they are added in order. So the threads do not change the result.
"""

from typing import Any, NamedTuple

import numpy as np

from ..base.arrays import Array, Floats, Indices, Labels
from ..distance.byte_cloud import ByteCloud
from ..distance.cloud import WIDE, WIDTH, Clusters, clusters_from
from ..distance.nearest import nearest_two, pack_block
from ..distance.rounding import SCALE, SWEEP, TILE_ROWS, Panels, set_center
from ..distance.shortlist import MOST_IN_CHUNK, chunk_width, multiply_tile
from ..lloyd.sums import add_row, clear_cluster, update_center
from ..native.jit import generic, implements, inlined, inner, kernel
from ..native.lanes import as_bytes, as_floats, as_quads, least_lane
from ..native.relay import await_tasks, claim_part, claim_task, finish_task, take_seat
from ..native.vectors import (
    BLOCK,
    Pointer,
    bitmask,
    fill,
    fma,
    load,
    lowest_bit,
    pointer,
    pointers,
    store,
    where,
)


class Visits(NamedTuple):
    """For each row, what was found when it was last labelled."""

    labels: Labels  # -1 until then
    nearest: Labels  # the label that it is about to get
    runners_up: Labels
    near: Array  # squared distances
    far: Array
    boosts: Floats


class Centres(NamedTuple):
    k: int
    spacing: int  # k, padded so that tasks share no cache line
    clusters: Clusters
    squares: Floats  # for each cluster, the sum of its rows' weights times their squared boosts
    joined: Floats  # the weight that has joined it in this batch, as a share of its own
    stale: Array  # whether its centre has yet to follow its sums
    panels: Panels  # for a `ByteCloud`
    lanes: Labels  # 0 to SWEEP - 1
    lightness: Array  # one over the weight that a centre acts with


@generic
def label_task(
    cloud: Any, centres: Any, visits: Any, first: int, count: int, scratch: Pointer
) -> None:
    """Find the nearest two centres of some rows."""
    rows = as_quads(scratch + 2 * BLOCK)
    numbers, block = rows + BLOCK, scratch + 5 * BLOCK
    for at in range(first, first + count, BLOCK):
        size = min(BLOCK, first + count - at)
        for i in range(size):
            rows[i] = at + i
        pack_block(cloud, rows, size, block)
        nearest_two(cloud, centres.clusters, centres.k, block, scratch, numbers)
        for i in range(size):
            visits.nearest[at + i], visits.runners_up[at + i] = numbers[i], numbers[BLOCK + i]
            visits.near[at + i], visits.far[at + i] = scratch[i], scratch[BLOCK + i]


@inlined
def offer(visits: Any, row: int, j: int, distance: float) -> None:
    if distance < visits.near[row]:
        visits.far[row], visits.runners_up[row] = visits.near[row], visits.nearest[row]
        visits.near[row], visits.nearest[row] = distance, j
    elif distance < visits.far[row]:
        visits.far[row], visits.runners_up[row] = distance, j


@inlined
def leaving_cost(cloud: Any, centres: Any, visits: Any, row: int, distance: float) -> float:
    """From a row's squared distance to its own centre, what it would cost to join it afresh."""
    j, weight, boost = visits.labels[row], cloud.weights[row], visits.boosts[row]
    mass = centres.clusters.masses[j]
    rest = (mass - weight * boost) ** 2
    if centres.clusters.counts[j] == 1:
        return 0.0
    noise = weight * max(centres.squares[j] - weight * boost * boost, 0.0)
    return float(distance * mass * mass / (rest + noise + 1e-300))


@inlined
def scan_products(
    cloud: Any, centres: Any, visits: Any, row: int, dots: Pointer, first: int, stop: int
) -> None:
    """Offer a row the nearest of the centres first..stop - 1, and nearly always the next.

    Distances are shortened by Hartigan's rule, which counts how far the row would pull the centre.
    Without that, the noise in a mean of few wide rows would leave it none.
    """
    terms, width = centres.panels.terms, centres.panels.width
    scale, norm, own = -2 * cloud.scales[row], cloud.norms[row], visits.labels[row]
    if first <= own < stop:
        distance = norm + terms[own] + scale * terms[SCALE * width + own] * dots[own - first]
        offer(visits, row, own, leaving_cost(cloud, centres, visits, row, distance))
    least, weight = fill(np.inf, load(terms, SWEEP)), cloud.weights[row]
    places = lanes = load(centres.lanes, SWEEP)
    for j in range(first, stop, SWEEP):
        products = as_floats(load(dots + (j - first), SWEEP)) * load(
            terms + (SCALE * width + j), SWEEP
        )
        found = fma(products, scale, load(terms + j, SWEEP) + norm)
        found = found / min(fma(load(centres.lightness + j, SWEEP), weight, 1), 2)
        closer = (found < least) & (lanes != own - j)
        least, places = where(closer, found, least), where(closer, lanes + j, places)
    for _ in range(2):
        distance = least_lane(least)
        if not distance < visits.far[row]:
            break
        j = least_lane(where(least <= distance, places, 2**31 - 1))
        offer(visits, row, j, distance)
        least = where(places != j, least, np.inf)


@implements(label_task, ByteCloud)
def label_byte_task(
    cloud: Any, centres: Any, visits: Any, first: int, count: int, scratch: Pointer
) -> None:
    panels, dots = centres.panels, as_quads(scratch)
    for row in range(first, first + count):
        visits.near[row] = visits.far[row] = np.inf
        visits.nearest[row] = visits.runners_up[row] = 0
    for start in range(0, panels.width, chunk_width(panels)):
        stop = min(start + chunk_width(panels), panels.width)
        for row in range(first, first + count, TILE_ROWS):
            rows = min(TILE_ROWS, first + count - row)
            multiply_tile(panels, cloud.codes + row * panels.stride, rows, start, stop, dots)
            for r in range(rows):
                scan_products(
                    cloud, centres, visits, row + r, dots + r * MOST_IN_CHUNK, start, stop
                )


@inner
def admit(cloud: Any, centres: Any, visits: Any, first: int, stop: int) -> None:
    """Turn back the rows whose choice no longer holds after those that joined before them.

    Each was measured as if it alone would pull the centre, so a light one could take a whole batch.
    """
    for row in range(first, stop):
        j, own, weight = visits.nearest[row], visits.labels[row], cloud.weights[row]
        if j == own:
            continue
        pull = min(weight * centres.lightness[j], 1.0)
        left = pull / (1 + centres.joined[j])
        if visits.near[row] * (1 + pull) > visits.far[row] * (1 + left) and left < pull / 2:
            visits.nearest[row] = own if own >= 0 else visits.runners_up[row]
            visits.near[row], visits.runners_up[row] = visits.far[row], j
        else:
            centres.joined[j] += pull


@generic
def publish(cloud: Any, centres: Any, j: int, scratch: Pointer) -> None:
    """Bring what `label_task` reads of a centre up to date."""


@implements(publish, ByteCloud)
def publish_bytes(cloud: Any, centres: Any, j: int, scratch: Pointer) -> None:
    clusters = centres.clusters
    set_center(centres.panels, j, clusters.centers + j * clusters.stride, as_bytes(scratch))
    lightness = centres.squares[j] / clusters.masses[j] ** 2
    centres.lightness[j] = lightness if 0 < lightness < 1e30 else 1e30


@inner
def enter(cloud: Any, centres: Any, row: int, j: int, old: float, new: float) -> None:
    """Change a row's boost in cluster j, where 0 means that it is not there."""
    clusters, weight = centres.clusters, cloud.weights[row]
    add_row(cloud, clusters, row, weight * (new - old), j, 1)
    clusters.counts[j] += int(new > 0) - int(old > 0) - 1
    centres.squares[j] += weight * (new * new - old * old)
    centres.stale[j] = True


@inner
def follow_rows(
    cloud: Any,
    centres: Any,
    visits: Any,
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
                enter(cloud, centres, row, old, before, 0.0)
            if low <= new < high:
                enter(cloud, centres, row, new, before if old == new else 0.0, boost or before)


@inlined
def changes_of(centres: Any, task: int) -> Centres:
    """A task's own changes, which are kept after the clusters themselves."""
    j = (task + 1) * centres.spacing
    return Centres(
        centres.k, centres.spacing, clusters_from(centres.clusters, j), centres.squares + j,
        centres.joined + j, centres.stale + j, centres.panels, centres.lanes, centres.lightness,
    )  # fmt: skip


@inlined
def update_cluster(cloud: Any, centres: Any, j: int, tasks: int, scratch: Pointer) -> None:
    """Take in the changes of some tasks, and move the centre if its sums have changed."""
    clusters, stride = centres.clusters, centres.clusters.stride
    for i in range(j + centres.spacing, (tasks + 1) * centres.spacing, centres.spacing):
        if centres.stale[i]:
            for f in range(0, stride, WIDTH):
                own = clusters.sums + (j * stride + f)
                store(own, load(own, WIDTH) + load(clusters.sums + (i * stride + f), WIDTH))
            clusters.masses[j] += clusters.masses[i]
            clusters.counts[j] += clusters.counts[i]
            centres.squares[j] += centres.squares[i]
            centres.stale[j] = True
    if centres.stale[j]:
        centres.stale[j], centres.joined[j] = False, 0.0
        if clusters.counts[j] == 0:
            clear_cluster(clusters, j)
            centres.squares[j] = 0.0
        update_center(cloud, clusters, j)
        publish(cloud, centres, j, scratch)


class Batching(NamedTuple):
    size: int  # rows in a batch
    task_size: int
    tasks: int  # that label them
    separate: bool  # whether each sums its own changes
    owners: int  # tasks that update the clusters


@kernel
def run_batches(
    cloud: Any,
    centres: Centres,
    visits: Visits,
    starts: Indices,
    boosts: Floats,
    plan: Batching,
    counters: Indices,
    memory: Array,
) -> None:
    """Take a step for the batch from each of `starts`. Each thread of a relay calls it.

    The batches' labels and boosts are left for the caller to record, so no two may share a row.
    """
    rows, state, seen = pointers(cloud), pointers(centres), pointers(visits)
    (size, task_size, tasks, separate, owners), k, scratch = plan, centres.k, pointer(memory)
    deciders = tasks + (tasks > 0 and cloud.d >= WIDE and not separate)
    seat, share = take_seat(pointer(counters)), ((k + owners - 1) // owners + 15) & -16
    while True:
        ticket = claim_task(pointer(counters))
        step, task = ticket // (deciders + owners), ticket % (deciders + owners)
        if step >= len(starts):
            return
        first, stop = starts[step], min(starts[step] + size, cloud.n)
        await_tasks(
            pointer(counters), ticket - task + (min(task, deciders) if task >= tasks else 0)
        )
        target, low, high = state, 0, k
        if task < tasks:
            first, stop = first + task * task_size, min(first + (task + 1) * task_size, stop)
            label_task(rows, state, seen, first, stop - first, scratch)
            target = changes_of(state, task)
            for j in range(k if separate else 0):
                clear_cluster(target.clusters, j)
                target.squares[j], target.joined[j], target.stale[j] = 0.0, 0.0, False
        elif task >= deciders:
            low = claim_part(pointer(counters), seat, owners, step) * share
            high = min(low + share, k)
        if cloud.d >= WIDE and (task < tasks if separate else tasks <= task < deciders):
            admit(rows, target, seen, first, stop)
        if task < tasks if separate else task >= deciders:
            follow_rows(rows, target, seen, (first, stop), (low, high), boosts[step])
        for j in range(low, high if task >= deciders else low):
            update_cluster(rows, state, j, tasks * separate, scratch)
        finish_task(pointer(counters))
