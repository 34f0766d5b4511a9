"""The race: chains start from different seeds, and in each stage the best of them go on.

The number of chains does not depend on the threads, so the result repeats. A small cloud is also
summarised and polished within the same call, as Python between the steps would take longer.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from ...base.arrays import Array, Floats, Indices, Labels
from ...distance.cloud import WIDTH, Cloud, Clusters
from ...distance.nearest import error_bounds, slack_between
from ...native.arena import Arena, open_arena, reals, with_room, words_needed
from ...native.jit import inlined, inner, kernel
from ...native.progress import report_progress
from ...native.relay import leave_relay, relay, take_seat, take_task
from ...native.vectors import BLOCK, Pointer, bitmask, load, pointer, pointers
from ..efforts import Allowance
from .chain import (
    Chain,
    advance,
    carve_chain,
    divide_whole,
    has_run,
    pack_whole,
    scratch_words,
    settle,
)
from .exchanges import sort_by
from .region import (
    Packed,
    Region,
    carve_packed,
    carve_region,
    copy_cluster,
    descend,
    has_empty,
    measure,
    resum,
)

WORK_FOR_THREADS = 60_000  # clumps times clusters and padded columns
AGREEMENT = 1e-5  # chains whose costs are so close have found the same optimum
NEW, RUNNING, PAUSED, OVER = range(4)
UNPOLISHED, POLISHED, PROVEN = range(3)
FIRST, STOP, WORK, ENDING = range(4)
_NO_TABLES = np.zeros((0, 4), np.int64)


class Rules(NamedTuple):
    k: int
    seed: int
    clumps: int  # that the cloud is to be condensed to, or its number of rows
    allowance: Allowance
    work_per_call: int  # on each thread, after which the chains pause
    least_cost: float  # below which rounding would mislead the chains, so they give up
    polishing_steps: int  # on all the rows, for the winner; 0 leaves that to the caller
    chains: Indices  # for each stage, how many run
    legs: Indices  # and how many legs they have run by its end


class Standings(NamedTuple):
    state: Indices  # one number
    stage: Indices  # one number
    ranks: Indices  # the chains, best first
    costs: Floats  # for each chain
    is_resting: Indices  # for each chain: whether it has run this stage's legs
    centers: Array  # (chains, k, d)
    # With polishing, the winner's cost replaces the first of `costs`, and:
    ending: Indices  # one number
    labels: Labels


class Track(NamedTuple):
    """What the chains share. After it in the arena, each has a lane: itself, and then scratch."""

    condensed: Region  # all the rows in their clumps
    final: Region  # all the rows in the winner's clusters
    summary: Cloud  # or the cloud itself
    packed: Packed  # the summary's rows
    first_lane: int
    lane_words: int


@inlined
def carve_track(arena: Arena, cloud: Cloud, k: int, clumps: int) -> Track:
    packed = carve_packed(arena, cloud, cloud.n)
    condensed = final = carve_region(arena, cloud, packed, k)
    summary, leaves = cloud, k
    if clumps < cloud.n:
        leaves = clumps
        condensed = carve_region(arena, cloud, packed, clumps)
        points = reals(arena, clumps * cloud.d + WIDTH, cloud.norms)
        norms, weights = condensed.clusters.norms, condensed.clusters.effective_masses
        summary = Cloud(clumps, cloud.d, points, norms, weights, cloud.by_dot, cloud.spherical)
        packed = carve_packed(arena, summary, clumps)
    first_lane = arena.taken[0]
    carve_chain(arena, summary, packed, k)
    words = arena.taken[0] - first_lane + scratch_words(arena, cloud, leaves, k)
    return Track(condensed, final, summary, packed, first_lane, words)


@inlined
def enter_lane(arena: Arena, track: Track, k: int, number: int) -> Chain:
    """The chain of this number. The arena is left at its scratch."""
    arena.taken[0] = track.first_lane + number * track.lane_words
    return carve_chain(arena, track.summary, track.packed, k)


@inner
def copy_centers(clusters: Clusters, k: int, d: int, target: Pointer) -> None:
    for j in range(k):
        for f in range(d):
            target[j * d + f] = clusters.centers[j * clusters.stride + f]


@inlined
def prepare(cloud: Cloud, scratch: Arena, track: Track, seed: int) -> None:
    """Pack the rows and, if the chains are to run on a summary, make that."""
    summary = track.summary
    pack_whole(cloud, track.final.packed)
    if summary.n < cloud.n:
        divide_whole(cloud, scratch, track.condensed, summary.n, seed)
        copy_centers(track.condensed.clusters, summary.n, cloud.d, summary.points)
        for j in range(summary.n):  # opposite unit rows sum to nothing
            summary.weights[j] = max(summary.weights[j], 1e-300)
        pack_whole(summary, track.packed)


@inlined
def judge_stage(standings: Standings, rules: Rules, stages: int) -> int:
    """Rank the chains if they have all run their legs. Returns the race's next state."""
    stage, ranks, costs, chains = standings.stage[0], standings.ranks, standings.costs, rules.chains
    for place in range(chains[stage]):
        if not standings.is_resting[ranks[place]]:
            return PAUSED
    sort_by(ranks, costs, chains[0])
    standings.stage[0] = min(stage + 1, stages - 1)
    last = ranks[chains[standings.stage[0]] - 1]
    agree = costs[last] <= costs[ranks[0]] * (1 + AGREEMENT)
    return OVER if agree or costs[ranks[0]] < rules.least_cost or stage + 1 == stages else RUNNING


@inlined
def is_proven(cloud: Cloud, whole: Region, k: int, errors: Pointer) -> bool:
    """Whether each row is nearest the exact mean of its cluster, by more than rounding can hide."""
    resum(cloud, whole, whole.labels, cloud.n, k)
    measure(cloud, whole, cloud.n, k)
    found, largest, proven = whole.found, 0.0, True
    for row in range(cloud.n):
        largest = max(largest, cloud.norms[row])
        proven = proven & (whole.labels[row] == found.nearest[row])
    for j in range(k):  # scaling a short mean to unit length would magnify its rounding
        proven &= 2 * whole.clusters.effective_masses[j] > whole.clusters.masses[j]
    for at in range(0, cloud.n, BLOCK):
        norms = load(whole.packed.blocks + at * (cloud.d + 1), BLOCK)
        slack = slack_between(
            norms, load(found.near + at, BLOCK), load(found.far + at, BLOCK), errors
        )
        proven &= bitmask(slack <= errors[2] * math.sqrt(largest)) == 0
    return proven


@inlined
def polish(cloud: Cloud, scratch: Arena, whole: Region, winner: Clusters, rules: Rules) -> float:
    """Iterate on all the rows from the winner's centres. Returns the cost."""
    n, k = cloud.n, rules.k
    for j in range(k):
        copy_cluster(winner, j, whole.clusters, j)
    measure(cloud, whole, n, k)
    resum(cloud, whole, whole.found.nearest, n, k)
    if rules.clumps < n:  # a clump may have hidden a small group
        settle(cloud, scratch, whole, k)
    return descend(cloud, whole, n, k, np.inf, rules.polishing_steps)[0]


@inlined
def publish(cloud: Cloud, whole: Region, k: int, errors: Pointer, standings: Standings) -> None:
    """Hand over the polished labels, unless a cluster is empty."""
    if not has_empty(whole.clusters, k):
        standings.ending[0] = PROVEN if is_proven(cloud, whole, k, errors) else POLISHED
        for row in range(cloud.n):
            standings.labels[row] = whole.labels[row]


@inner
def run_one_race(
    cloud: Cloud,
    rules: Rules,
    stages: int,
    standings: Standings,
    errors: Pointer,
    memory: Floats,
    counters: Pointer,
) -> int:
    seat, k, chains, work = take_seat(counters), rules.k, rules.chains[0], 0
    arena = open_arena(memory, seat.spare)
    track = carve_track(arena, cloud, k, rules.clumps)
    arena.taken[0] = track.first_lane + chains * track.lane_words
    needed = words_needed(arena)
    if needed > len(memory):
        return needed
    while take_task(seat, 1):
        if standings.state[0] == NEW:
            enter_lane(arena, track, k, 0)
            prepare(cloud, arena, track, rules.seed)
        standings.state[0] = RUNNING
    while True:
        while take_task(seat, chains):
            place = seat.task[0]
            number, stage = standings.ranks[place], standings.stage[0]
            chain = enter_lane(arena, track, k, number)
            if standings.state[0] != RUNNING:
                leave_relay(seat)
                if standings.state[0] == OVER and place == 0 and rules.polishing_steps:
                    standings.costs[0] = polish(
                        cloud, arena, track.final, chain.whole.clusters, rules
                    )
                    publish(cloud, track.final, k, errors, standings)
                return needed
            if place < rules.chains[stage]:
                seed, legs, most = (
                    rules.seed ^ (number + 1) << 40,
                    rules.legs[stage],
                    rules.work_per_call,
                )
                work += advance(
                    track.summary, arena, chain, seed, legs, rules.allowance, most - work
                )
                standings.is_resting[number] = has_run(chain, legs, rules.allowance)
                standings.costs[number] = chain.cost[0]
                copy_centers(
                    chain.whole.clusters, k, cloud.d, standings.centers + number * k * cloud.d
                )
        while take_task(seat, 1):
            if standings.state[0] == RUNNING:
                standings.state[0] = judge_stage(standings, rules, stages)


@inlined
def start_afresh(standings: Standings, chains: int, memory: Floats, counters: Indices) -> None:
    standings.state[0] = standings.stage[0] = standings.ending[0] = 0
    for number in range(chains):
        standings.ranks[number], standings.costs[number], standings.is_resting[number] = (
            number,
            0.0,
            0,
        )
    for i in range(len(memory)):
        pointer(memory)[i] = 0.0
    for i in range(len(counters)):
        pointer(counters)[i] = 0


@kernel
def run_race(
    given: Cloud,
    stated: Rules,
    kept: Standings,
    errors: Floats,
    tables: Indices,
    memory: Floats,
    counters: Indices,
) -> int:
    """Run the race until it is over or paused. Each thread of a relay calls it, `with_room`.

    With `tables`, one thread runs a race for each. Their rows have the FIRST row and the STOP in
    the cloud, the allowed WORK, and a place for the ENDING.
    """
    cloud, rules, standings, needed = pointers(given), pointers(stated), pointers(kept), 0
    for i in range(max(len(tables), 1)):
        own, own_rules, found = cloud, rules, standings
        if len(tables):
            at, n, d = tables[i, FIRST], tables[i, STOP] - tables[i, FIRST], cloud.d
            own = Cloud(
                n,
                d,
                cloud.points + at * d,
                cloud.norms + at,
                cloud.weights + at,
                cloud.by_dot,
                cloud.spherical,
            )
            k, seed, _, allowance, most, least, steps, chains, legs = rules
            own_rules = Rules(
                k,
                seed,
                n,
                Allowance(tables[i, WORK], allowance.patience),
                most,
                least,
                steps,
                chains,
                legs,
            )
            state, stage, ranks, costs, is_resting, centers, ending, labels = standings
            found = Standings(state, stage, ranks, costs, is_resting, centers, ending, labels + at)
            start_afresh(found, len(kept.ranks), memory, counters)
        words = run_one_race(
            own, own_rules, len(stated.chains), found, pointer(errors), memory, pointer(counters)
        )
        needed = max(needed, words)
        if len(tables):
            tables[i, ENDING] = found.ending[0]
    return needed


def _new_standings(cloud: Cloud, rules: Rules, labels: Labels) -> Standings:
    chains = int(rules.chains[0])
    state, stage, ending = np.zeros((3, 1), np.int64)
    ranks, centers = (
        np.arange(chains, dtype=np.int64),
        np.empty((chains, rules.k, cloud.d), cloud.norms.dtype),
    )
    return Standings(
        state, stage, ranks, np.zeros(chains), np.zeros(chains, np.int64), centers, ending, labels
    )


def race(cloud: Cloud, rules: Rules, threads: int) -> Standings:
    (n, d), k, chains = cloud[:2], rules.k, int(rules.chains[0])
    standings = _new_standings(cloud, rules, np.empty(n, np.int32))
    threads = min(threads, chains) if rules.clumps * k * (d + 24) > WORK_FOR_THREADS else 1
    run = partial(run_race, cloud, rules, standings, error_bounds(cloud), _NO_TABLES)
    likely_words = (d + 24) * (n + chains * (2 * rules.clumps + 8 * k + 1000))
    memory = np.zeros(likely_words)
    while standings.state[0] != OVER:
        report_progress("searching", 0.1 + 0.6 * standings.stage[0] / len(rules.chains))
        memory = with_room(lambda memory: relay(partial(run, memory), threads)[0], memory)
    return standings


def race_each(cloud: Cloud, rules: Rules, tables: Indices, labels: Labels) -> None:
    """On one thread, for `tables` as `run_race` takes them. The largest is to come first."""
    run = partial(run_race, cloud, rules, _new_standings(cloud, rules, labels), error_bounds(cloud))
    words = relay(partial(run, tables[:1], np.zeros(0)), 1)[0]
    with_room(lambda memory: relay(partial(run, tables, memory), 1)[0], np.zeros(words))
