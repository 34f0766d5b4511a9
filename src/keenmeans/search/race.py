"""The search: race a few chains of swaps, on a summary where the cloud is large.

Budgets count work, never time, and the number of chains does not depend on the threads, so the
result repeats.
"""

import math
from functools import partial
from operator import methodcaller
from typing import NamedTuple

from ..distance.cloud import WIDE, Cloud
from ..distance.copies import Copy, least_resolved
from ..lloyd.hamerly import Hamerly
from ..lloyd.partition import Partition
from ..native.chance import GOLDEN
from ..native.progress import report_progress
from ..native.relay import relay
from ..native.threads import parallel_map
from .coreset import condense_cloud
from .divide import divide
from .region import new_region
from .regroup import regroup
from .swaps import REACH, new_ledger, open_ledger, try_swaps


class Plan(NamedTuple):
    cells: int  # in the summary, for each cluster
    fewest_cells: int
    stages: tuple[tuple[int, int], ...]  # of the race: how many chains run, and for how many legs
    finalists: int  # how many are polished on all the rows
    work: float  # for a leg, for each row, feature and cluster
    least_work: float
    patience: float  # times √k: the trials without gain that end a leg
    rounds: int  # of polishing
    epochs: tuple[int, int]  # of annealing: the fewest and the most
    visits: float  # of rows for each cluster, and `ample` multiply-adds: either is enough epochs
    ample: float

    @property
    def hasty(self) -> bool:
        return self.rounds == 1


PLANS = {
    "fast": Plan(12, 128, ((1, 1),), 1, 4, 1e7, 3, 1, (1, 3), 192, 5e9),
    "default": Plan(18, 128, ((2, 1), (2, 3)), 1, 6, 3e7, 5, 500, (6, 12), 4e3, 3e10),
    "thorough": Plan(
        150, 2048, ((12, 1), (8, 1), (6, 1), (4, 5)), 4, 300, 3e8, 28, 500, (30, 60), 4e4, 3e11
    ),
}
WORK_PER_CALL = 2e10  # a fraction of a second, so that Ctrl-C is heard
WORK_FOR_THREADS = 1e5
MOST_RACED = 160  # with more clusters, chains end so close that one with all threads does better


class Chain:
    """One partition, improved by swaps."""

    def __init__(self, cloud: Cloud, k: int, seed: int, threads: int, sweeps: bool) -> None:
        self.sweeps = sweeps
        labels = divide(cloud, k, seed, threads)
        self.partition = Partition(cloud, labels, k, Hamerly(cloud, k, threads))
        reach, trials = min(k, REACH), 1 if k <= MOST_RACED else min(k // 20, 32)
        self.regions = new_region(
            cloud, min(cloud.n, 4 * reach * cloud.n // k), reach, seed, trials
        )
        self.ledger, self.cost = new_ledger(self.partition.labels, k, trials), math.inf
        self.threads = min(threads, trials)

    def _settle(self) -> None:
        """Let the regions' borders catch up with the swaps, and take stock of the clusters."""
        partition = self.partition
        partition.remeasure()
        if self.cost == math.inf and partition.cloud.d >= WIDE and partition.k > 2:
            regroup(partition)
        if self.sweeps:
            partition.sweep()
            partition.remeasure()
        bounds = partition.hamerly.bounds
        open_ledger(partition.cloud, self.ledger, bounds.near, bounds.slack)

    def run(self, legs: int, work: float, patience: int, share: float) -> None:
        partition, ledger = self.partition, self.ledger
        for _ in range(legs):
            if ledger.k > REACH or self.cost == math.inf:
                self._settle()
            ledger.progress[:2] = 0
            while ledger.progress[0] < work and ledger.progress[1] < patience:
                report_progress("searching", share)
                limit = min(work, ledger.progress[0] + WORK_PER_CALL)
                state = partition.cloud, partition.clusters, ledger, self.regions
                relay(partial(try_swaps, *state, limit, patience), self.threads)
            self.cost = float(ledger.errors.sum())


def race(cloud: Cloud, k: int, rows: int, plan: Plan, seed: int, threads: int) -> list[Chain]:
    """The chains, best first, on a cloud that stands for `rows` rows."""
    # Swaps gain less with many features, and each costs the same at any k.
    size = rows * (min(k, 100) + 8) * math.sqrt((cloud.d + 8) * min(cloud.d + 8, 40))
    work = plan.least_work + plan.work * size
    cheapness = min(max(rows / cloud.n / 100, 1), 4)  # of the search, beside passes over all rows
    patience = int(plan.patience * math.sqrt(k) * cheapness)
    threads = threads if cloud.n * (k + 8) * (cloud.d + 8) > WORK_FOR_THREADS else 1
    stages = [(max(n // (1 if k <= MOST_RACED else 4), 1), legs) for n, legs in plan.stages]
    starters, first_legs = stages[0]

    def start(number: int) -> Chain:
        own_seed = (seed + number * int(GOLDEN)) % 2**63
        chain = Chain(cloud, k, own_seed, max(threads // starters, 1), not plan.hasty)
        chain.run(first_legs, work, patience, 0.1)
        return chain

    chains = sorted(parallel_map(start, range(starters), threads), key=lambda chain: chain.cost)
    for stage, (count, legs) in enumerate(stages[1:], 1):
        chains, share = chains[:count], 0.1 + 0.6 * stage / len(stages)
        if count > 1 and chains[-1].cost <= chains[0].cost * (1 + 1e-5):  # they agree
            break
        parallel_map(methodcaller("run", legs, work, patience, share), chains, threads)
        chains.sort(key=lambda chain: chain.cost)
    return chains


def explore(
    copy: Copy, k: int, plan: Plan, seed: int, threads: int
) -> tuple[Partition, bool] | None:
    """A good partition into 1 < k < n, and whether to accept it short of a fixed point.

    None means that the copy is too coarse for these clusters.
    """
    cloud = copy.cloud
    report_progress("summarising", 0.0)
    richness = min(max(1, min(cloud.d // 2, cloud.n // 2500)), 4)
    size = max(plan.cells * k, plan.fewest_cells * richness)
    small = condense_cloud(cloud, size, seed, threads)[0] if 4 * size < cloud.n else cloud
    best, least, previous = None, math.inf, math.inf
    for chain in race(small, k, cloud.n, plan, seed, threads)[: plan.finalists]:
        if math.isclose(chain.cost, previous, rel_tol=1e-5):
            continue
        whole = Partition.around(cloud, chain.partition.centers, threads)
        previous = chain.cost
        if not copy.finest and not whole.cost() > least_resolved(cloud, threads):
            return None
        creeping = whole.polish(plan.rounds)
        if plan.finalists > 1:
            whole.hamerly.forget()
            whole.hamerly.update(whole.clusters)
        if best is None or whole.cost() < least:
            best, least = (whole, creeping or plan.hasty), whole.cost()
    return best
