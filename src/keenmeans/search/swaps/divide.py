"""Divide a cloud into any number of parts, in a few passes. It seeds the search and summarises.

The parts are the leaves of a tree, whose nodes `splitting` splits.
"""

from functools import partial

import numpy as np

from ...base.arrays import Array, Floats, Indices, Labels, rows_by_label, tally_by
from ...distance.cloud import Cloud, clusters_at
from ...lloyd.hamerly import Hamerly
from ...native.arena import open_arena, words_needed
from ...native.jit import inlined, inner, kernel
from ...native.relay import relay, take_seat, take_task
from ...native.threads import checkpoint, parallel_map
from ...native.vectors import Pointer, pointer, pointers
from .region import Region
from .splitting import (
    FAN_OUT,
    Children,
    Division,
    Splitter,
    assign_rows,
    carve_splitter,
    fan_out,
    fit_children,
    gather_rows,
    share_quota,
    split_fully,
)

WORK_FOR_SHARING = 1 << 19  # rows times padded columns, from which threads share the first split
ROOT_TASKS = 32


@inner
def divide_serially(
    cloud: Cloud, division: Division, splitter: Splitter, k: int, seed: int, labels: Pointer
) -> None:
    """`divide`, for compiled code."""
    for row in range(cloud.n):
        division.order[row], division.errors[row] = row, cloud.norms[row]
    division.starts[0], division.quotas[0], division.starts[k] = 0, k, cloud.n
    split_fully(cloud, division, splitter, 0, seed, labels)


@kernel
def splitter_words(cloud: Cloud, memory: Floats, taken: Indices) -> int:
    arena = open_arena(memory, pointer(taken))
    carve_splitter(arena, pointers(cloud), FAN_OUT)
    return words_needed(arena)


@inlined
def add_tallies(tallies: Children, tasks: int, whole: Children, k: int) -> int:
    """Add up the tasks' tallies. Returns the size of the largest child."""
    largest = 0
    for j in range(k):
        whole.sizes[j], whole.errors[j] = 0, 0.0
        for at in range(j, tasks * FAN_OUT, FAN_OUT):
            whole.sizes[j] += tallies.sizes[at]
            whole.errors[j] += tallies.errors[at]
        largest = max(largest, whole.sizes[j])
    return largest


@inlined
def share_positions(sizes: Pointer, tasks: int, positions: Pointer, k: int) -> None:
    """Turn the size of each task's part of a child into that part's first position."""
    for j in range(k):
        for at in range(j, tasks * FAN_OUT, FAN_OUT):
            sizes[at], positions[j] = positions[j], positions[j] + sizes[at]


@kernel
def split_root(
    given: Cloud, tree: Division, seed: int, parts: Children, memory: Floats, counters: Indices
) -> None:
    """The first split, by a relay. It leaves the root whole if one child would take every row.

    `parts` has a row for each task, and `memory` one for a shared splitter and one for each thread.
    """
    cloud, division, tallies = pointers(given), pointers(tree), pointers(parts)
    seat, tasks, leaves = take_seat(pointer(counters)), len(parts.sizes), len(tree.quotas)
    arena, n, k = open_arena(memory, seat.spare), cloud.n, fan_out(leaves)
    shared = carve_splitter(arena, cloud, FAN_OUT)
    arena.taken[0] *= seat.number + 1
    own = carve_splitter(arena, cloud, FAN_OUT).sample
    sample = Region(own.packed, shared.sample.clusters, own.labels, own.found)
    while take_task(seat, 1):
        fit_children(cloud, division, shared, 0, seed)
    while take_task(seat, tasks):
        task = seat.task[0]
        tally = Children(tallies.sizes + task * FAN_OUT, tallies.errors + task * FAN_OUT)
        assign_rows(cloud, division, sample, tally, (n * task // tasks, n * (task + 1) // tasks), k)
    while take_task(seat, 1):
        if add_tallies(tallies, tasks, shared.children, k) < n:
            share_quota(division, shared, 0, cloud.d)
            share_positions(tallies.sizes, tasks, shared.children.sizes, k)
    while take_task(seat, tasks):
        task = seat.task[0]
        if division.quotas[0] < leaves:
            span = n * task // tasks, n * (task + 1) // tasks
            gather_rows(division, tallies.sizes + task * FAN_OUT, span)


@kernel
def split_node(
    given: Cloud,
    tree: Division,
    node: int,
    seed: int,
    labels: Labels,
    memory: Floats,
    taken: Indices,
) -> None:
    cloud = pointers(given)
    splitter = carve_splitter(open_arena(memory, pointer(taken)), cloud, FAN_OUT)
    split_fully(cloud, pointers(tree), splitter, node, seed, pointer(labels))


def _room_for(cloud: Cloud, splitters: int) -> Floats:
    return np.zeros((splitters, splitter_words(cloud, np.empty(0), np.zeros(1, np.int64))))


def _division(cloud: Cloud, order: Labels, errors: Array, leaves: int) -> Division:
    starts, quotas = np.full(leaves + 1, cloud.n), np.zeros(leaves, np.int64)
    spares = np.empty_like(order), np.empty_like(order), np.empty_like(cloud.norms)
    return Division(order, errors, starts, quotas, *spares)


def _split_nodes(cloud: Cloud, division: Division, seed: int, threads: int) -> Labels:
    labels, starts, quotas = np.empty(cloud.n, np.int32), division.starts, division.quotas

    def split(node: int) -> None:
        checkpoint()
        split_node(cloud, division, node, seed, labels, _room_for(cloud, 1), np.zeros(1, np.int64))

    nodes = np.flatnonzero(quotas)
    largest_first = np.argsort(starts[nodes] - starts[nodes + quotas[nodes]])
    parallel_map(split, nodes[largest_first].tolist(), threads)
    return labels


def divide(cloud: Cloud, k: int, seed: int, threads: int) -> Labels:
    """Labels that divide the cloud into exactly k <= n parts, none empty."""
    division = _division(cloud, np.arange(cloud.n, dtype=np.int32), cloud.norms.copy(), k)
    division.starts[0], division.quotas[0] = 0, k
    if (work := cloud.n * (cloud.d + 16)) >= WORK_FOR_SHARING and k > 1:
        shape = min(2 * work // WORK_FOR_SHARING, ROOT_TASKS), FAN_OUT
        parts, seats = Children(np.zeros(shape, np.int64), np.zeros(shape)), min(threads, shape[0])
        relay(partial(split_root, cloud, division, seed, parts, _room_for(cloud, seats + 1)), seats)
    return _split_nodes(cloud, division, seed, threads)


def divide_within(cloud: Cloud, centers: Array, size: int, seed: int, threads: int) -> Labels:
    """Like `divide`, into about `size` parts, each within the cluster of one centre."""
    hamerly, k = Hamerly(cloud, len(centers), threads), len(centers)
    hamerly.update(clusters_at(cloud, centers))
    labels, errors = hamerly.bounds.nearest, np.minimum(np.square(hamerly.bounds.near), 1e30)
    sizes = np.bincount(labels, minlength=k)
    needs = tally_by(labels, errors * cloud.weights, k) ** (2 / 3)
    quotas = np.minimum(1 + (size - k) * needs / (needs.sum() or 1), sizes).astype(np.int64)
    quotas, sizes = quotas[sizes > 0], sizes[sizes > 0]
    order, nodes = rows_by_label(labels, k).astype(np.int32), np.cumsum(quotas) - quotas
    division = _division(cloud, order, errors[order], int(quotas.sum()))
    division.starts[nodes], division.quotas[nodes] = np.cumsum(sizes) - sizes, quotas
    return _split_nodes(cloud, division, seed, threads)
