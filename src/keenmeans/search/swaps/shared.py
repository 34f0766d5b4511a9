"""One chain that all the threads share, for so many clusters that racing chains would end alike.

Several trials run side by side on the same state. They are then kept in order, unless an earlier
one has changed their region, so the threads do not change the result.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from ...base.arrays import Array, Floats, Indices, Labels
from ...distance.cloud import Cloud, Clusters
from ...distance.nearest import Neighbours
from ...lloyd.hamerly import Hamerly
from ...lloyd.partition import Partition
from ...native.arena import Arena, indices, open_arena, with_room, words_needed
from ...native.jit import inlined, kernel
from ...native.progress import report_progress
from ...native.relay import leave_relay, relay, take_seat, take_task
from ...native.vectors import pointer, pointers
from ..efforts import Allowance
from .divide import divide
from .race import Rules
from .regroup import regroup
from .trials import Trial, carve_ledger, carve_trial, is_spent, judge_trial, make_trial, open_ledger

CLUSTERS_PER_TRIAL, MOST_TRIALS = 20, 32  # in a round; more would often clash


class Leg(NamedTuple):
    seed: int
    trials: int  # in a round
    allowance: Allowance
    work_per_call: int
    found: Neighbours  # at its start
    is_running: Indices  # one number


@inlined
def trial_at(arena: Arena, cloud: Cloud, k: int, lanes: tuple[int, int], number: int) -> Trial:
    """`lanes` are where the first trial starts in the arena, and the words that each takes."""
    arena.taken[0] = lanes[0] + number * lanes[1]
    return carve_trial(arena, cloud, k)


@kernel
def run_leg(
    given: Cloud, groups: Clusters, labels: Labels, stated: Leg, memory: Floats, counters: Indices
) -> int:
    """Begin a leg or go on with it, for a while. Each thread of a relay calls it, `with_room`."""
    cloud, clusters, leg = pointers(given), pointers(groups), pointers(stated)
    seat, k = take_seat(pointer(counters)), len(groups.masses)
    arena = open_arena(memory, seat.spare)
    ledger, spending = carve_ledger(arena, pointer(labels), cloud.n, k)
    pause, first_lane = indices(arena, 1), arena.taken[0]
    carve_trial(arena, cloud, k)
    lanes = first_lane, arena.taken[0] - first_lane
    trial_at(arena, cloud, k, lanes, leg.trials - 1)
    needed = words_needed(arena)
    if needed > len(memory):
        return needed
    while take_task(seat, 1):
        if not leg.is_running[0]:
            open_ledger(cloud, ledger, leg.found.near, leg.found.far)
            spending.work[0] = spending.barren[0] = 0
            spending.round[0] += 1
        leg.is_running[0], pause[0] = True, spending.work[0] + leg.work_per_call
    while True:
        while take_task(seat, leg.trials):
            number = seat.task[0]
            if not leg.is_running[0] or spending.work[0] >= pause[0]:
                leave_relay(seat)
                return needed
            trial = trial_at(arena, cloud, k, lanes, number)
            trial.chance[0] = trial.chance[0] or np.uint64(leg.seed ^ (number + 1) << 40)
            make_trial(cloud, clusters, ledger, trial, (number, leg.trials, spending.round[0]))
        while take_task(seat, 1):
            for number in range(leg.trials):
                judge_trial(clusters, ledger, spending, trial_at(arena, cloud, k, lanes, number))
            leg.is_running[0] = not is_spent(spending, leg.allowance)
            spending.round[0] += 1


def shared_chain(cloud: Cloud, rules: Rules, sweeps: bool, threads: int) -> Array | None:
    """Its centres, unless it gives up. With `sweeps`, each leg starts with Hartigan's moves."""
    k, legs, memory = rules.k, rules.legs[-1], np.zeros(0)
    trials = min(max(k // CLUSTERS_PER_TRIAL, 1), MOST_TRIALS)
    partition = Partition(
        cloud, divide(cloud, k, rules.seed, threads), k, Hamerly(cloud, k, threads)
    )

    def go_on(leg: Leg, memory: Floats) -> int:
        run = partial(run_leg, cloud, partition.clusters, partition.labels, leg, memory)
        return relay(run, min(threads, trials))[0]

    for done in range(legs):
        partition.remeasure()
        regroup(partition)
        if partition.cost() < rules.least_cost:
            return None
        if sweeps:
            partition.sweep()
            partition.remeasure()
        found, is_running = partition.neighbours(), np.zeros(1, np.int64)
        leg = Leg(rules.seed, trials, rules.allowance, rules.work_per_call, found, is_running)
        while True:
            report_progress("searching", 0.1 + 0.6 * done / legs)
            memory = with_room(partial(go_on, leg), memory)
            if not leg.is_running[0]:
                break
    return partition.centers
