"""The search for a small cloud, in one kernel call: Python between its steps would take longer.

It takes the steps of `race.explore`, with the whole cloud as one region in place of a `Partition`.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..base.arrays import Floats, Indices, Labels
from ..distance.cloud import WIDE, WIDTH, Cloud, Clusters
from ..distance.copies import least_resolved
from ..distance.nearest import error_bounds, slack_between
from ..lloyd.hamerly import Hamerly
from ..lloyd.partition import Partition
from ..lloyd.sums import add_row, clear_cluster, update_center
from ..native.chance import GOLDEN
from ..native.jit import inlined, inner, kernel
from ..native.lanes import on_cache_line
from ..native.progress import report_progress
from ..native.relay import await_tasks, claim_task, finish_task, relay, take_seat
from ..native.vectors import BLOCK, Pointer, bitmask, load, pointer, pointers
from .arena import Arena, carve_clusters, carve_division, carve_ledger, carve_region, singles
from .divide import WHOLE, Division, Tally, label_cells, split_from
from .plans import Plan, allowance, summary_size
from .region import Region, measure, pack_region, slot
from .regroup import regroup
from .swaps import REACH, Ledger, copy_cluster, descend, enter_row, make_trial, settle_trial

MOST_SMALL_ROWS, MOST_SMALL_K = 6000, 64
WORK_FOR_TWO = 60_000
SETTLING_STEPS, MOST_POLISHING_STEPS = 3, 300
FAILED, FOUND, PROVEN = -1, -2, -3  # or else the size of arena that is needed


class Budget(NamedTuple):
    cells: int  # in the summary, or the number of rows if there is none
    chains: int
    legs: int  # after the first, unless the chains agree
    work: float
    patience: int
    steps: int  # of polishing


class Runner(NamedTuple):
    """A chain. Its ledger's last `progress` is its cost."""

    parts: tuple[Division, Region, Tally]
    whole: Region
    local: Region
    clusters: Clusters
    ledger: Ledger


@inner
def carve_runner(arena: Arena, n: int, k: int, d: int) -> Runner:
    reach = min(k, REACH)
    local = carve_region(arena, min(n, 4 * reach * n // k), reach, d)
    return Runner(
        carve_division(arena, n, k, d), carve_region(arena, n, k, d), local,
        carve_clusters(arena, k, d), carve_ledger(arena, n, k),
    )  # fmt: skip


@inner
def divide_into(cloud: Any, parts: Any, k: int, seed: int, clusters: Any) -> None:
    """`divide`, and the clusters of its labels."""
    division, region, tally = parts
    for row in range(cloud.n):
        division.order[row], division.errors[row] = row, cloud.norms[row]
    division.quotas[0], division.starts[k] = k, cloud.n
    split_from(cloud, division, region, tally, 0, seed, WHOLE, (0, 0))
    label_cells(division, 0, k, division.found)
    add_up(cloud, clusters, division.found, k)


@inner
def add_up(cloud: Any, clusters: Any, labels: Pointer, k: int) -> None:
    for j in range(k):
        clear_cluster(clusters, j)
    for row in range(cloud.n):
        add_row(cloud, clusters, row, cloud.weights[row], labels[row], 1)
    for j in range(k):
        update_center(cloud, clusters, j)


@inner
def settle_whole(cloud: Any, whole: Any, clusters: Any, k: int, steps: int) -> float:
    """Iterate on all the rows from these centres. Returns the cost, or inf if one is empty."""
    for j in range(k):
        copy_cluster(clusters, j, whole.clusters, j)
    for row in range(cloud.n):
        whole.rows[row], whole.weights[row] = row, cloud.weights[row]
    pack_region(cloud, whole, cloud.n)
    measure(cloud, whole, cloud.n, k)
    for row in range(cloud.n):
        whole.labels[row] = whole.numbers[slot(row)]
    add_up(cloud, whole.clusters, whole.labels, k)
    return descend(cloud, whole, cloud.n, k, np.inf, steps)[0]


@inlined
def run_leg(cloud: Any, runner: Runner, budget: Budget, is_first: bool) -> None:
    _, whole, local, clusters, book = runner
    k = book.k
    if is_first or k > REACH:
        book.progress[3] = settle_whole(cloud, whole, clusters, k, SETTLING_STEPS)
        for j in range(k):
            copy_cluster(whole.clusters, j, clusters, j)
            book.heads[j], book.errors[j], book.utilities[j] = -1, 0.0, 0.0
        for row in range(cloud.n):
            near, far = whole.found[slot(row)], whole.found[slot(row) + BLOCK]
            enter_row(book, row, whole.labels[row], cloud.weights[row], near, far)
    book.progress[0] = book.progress[1] = 0
    if book.progress[3] < np.inf:
        while book.progress[0] < budget.work and book.progress[1] < budget.patience:
            book.progress[2] += 1
            make_trial(cloud, clusters, book, local, min(k, REACH), 0, 1)
            settle_trial(clusters, book, local)
        book.progress[3] = 0.0
        for j in range(k):
            book.progress[3] += book.errors[j]


@inlined
def is_proven(cloud: Any, whole: Any, k: int, errors: Pointer) -> bool:
    """Whether each row is nearest the exact mean of its cluster, by more than rounding can hide."""
    add_up(cloud, whole.clusters, whole.labels, k)
    measure(cloud, whole, cloud.n, k)
    largest, proven = 0.0, True
    for row in range(cloud.n):
        largest = max(largest, cloud.norms[row])
        proven = proven & (whole.labels[row] == whole.numbers[slot(row)])
    for j in range(k):  # scaling a short mean to unit length would magnify its rounding
        proven &= 2 * whole.clusters.effective_masses[j] > whole.clusters.masses[j]
    for at in range(0, cloud.n, BLOCK):
        found = whole.found + 2 * at
        slack = slack_between(
            load(whole.blocks + at * (cloud.d + 1), BLOCK),
            load(found, BLOCK),
            load(found + BLOCK, BLOCK),
            errors,
        )
        proven &= bitmask(slack <= errors[2] * math.sqrt(largest)) == 0
    return proven


@kernel
def search_small(
    given: Cloud,
    k: int,
    seed: int,
    budget: Budget,
    errors: Floats,
    memory: Floats,
    labels: Labels,
    outcome: Floats,
    counters: Indices,
) -> None:
    """Set `labels`, and `outcome` to how it ended and the cost. Each thread of a relay calls it."""
    cloud, (cells, chains, legs, _, _, steps), start = pointers(given), budget, pointer(memory)
    n, d, is_condensed = cloud.n, cloud.d, cells < cloud.n
    arena = Arena(on_cache_line(start + 16), start + 8 * take_seat(pointer(counters)))
    one, other = carve_runner(arena, cells, k, d), carve_runner(arena, cells, k, d)
    parts = carve_division(arena, n * is_condensed, cells * is_condensed, d)
    means, whole = carve_clusters(arena, cells * is_condensed, d), carve_region(arena, n, k, d)
    points = singles(arena, cells * d + WIDTH)
    summary = Cloud(
        cells, d, points, means.norms, means.effective_masses, cloud.by_dot, cloud.spherical
    )
    summary = summary if is_condensed else cloud
    if arena.taken[0] + 24 > len(memory):
        outcome[0] = arena.taken[0] + 24
        return
    while True:
        task = claim_task(pointer(counters))
        if task > 2 * chains + 1:
            return
        await_tasks(pointer(counters), task if task == 0 else task - (task - 1) % chains)
        runner = other if task % chains else one
        costs = (one.ledger.progress, other.ledger.progress)
        if task == 0 and is_condensed:
            divide_into(cloud, parts, cells, seed, means)
            for j in range(cells):
                means.effective_masses[j] = max(means.effective_masses[j], 1e-300)
                for f in range(d):
                    points[j * d + f] = means.centers[j * means.stride + f]
        elif 0 < task <= 2 * chains:
            is_first = task <= chains
            if is_first:
                runner.local.chance[0] = np.uint64(seed) + np.uint64(task) * GOLDEN
                divide_into(summary, runner.parts, k, seed ^ task << 40, runner.clusters)
            agree = abs(outcome[2] - outcome[3]) <= 1e-5 * outcome[2]
            for _ in range(1 if is_first else 0 if agree else legs):
                run_leg(summary, runner, budget, is_first)
            if is_first:
                outcome[2 + task % chains] = runner.ledger.progress[3]
        elif task:
            best = other if chains > 1 and costs[1][3] < costs[0][3] else one
            outcome[1] = settle_whole(cloud, whole, best.clusters, k, steps)
            outcome[0] = PROVEN if is_proven(cloud, whole, k, pointer(errors)) else FOUND
            for j in range(k):
                outcome[0] = outcome[0] if whole.clusters.counts[j] else FAILED
            for row in range(n):
                pointer(labels)[row] = whole.labels[row]
        finish_task(pointer(counters))


def is_small(cloud: Cloud, k: int, plan: Plan) -> bool:
    is_tame = cloud.points.dtype == np.float32 and cloud.weights.min() > 1e-6
    fits = cloud.n <= MOST_SMALL_ROWS and cloud.n * cloud.d <= 1 << 18 and k <= MOST_SMALL_K
    return bool(fits and plan.finalists == 1 and is_tame)


def explore_small(
    cloud: Cloud, k: int, plan: Plan, seed: int, threads: int
) -> tuple[Labels, bool] | None:
    """Labels, and whether they are a proven fixed point. None if the cloud needs more care."""
    n, d, (chains, _), legs = cloud.n, cloud.d, plan.stages[0], sum(s[1] for s in plan.stages[1:])
    report_progress("summarising", 0.0)
    cells = summary_size(n, d, k, plan)
    work, patience = allowance(n, cells, d, k, plan)
    work *= min(max(n / 800, 0.2), 1)  # few rows have few optima
    budget = Budget(cells, chains, legs, work, patience, 2 if plan.hasty else MOST_POLISHING_STEPS)
    labels, outcome, errors = np.empty(n, np.int32), np.zeros(4), error_bounds(cloud)
    threads = min(threads, chains) if cells * k * (d + 24) > WORK_FOR_TWO else 1
    outcome[0] = (d + 24) * (n + 4 * cells + 16 * k + 2000)
    while outcome[0] > 0:
        memory = np.zeros(int(outcome[0]))
        relay(
            partial(search_small, cloud, k, seed, budget, errors, memory, labels, outcome), threads
        )
    if outcome[0] == FAILED or not outcome[1] > least_resolved(cloud):
        return None
    if d >= WIDE and k > 2:
        partition = Partition(cloud, labels.copy(), k, Hamerly(cloud, k, 1))
        partition.remeasure()
        if regroup(partition, 1):
            return None
    return labels, bool(outcome[0] == PROVEN)
