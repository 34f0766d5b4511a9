"""The search: race a few chains of swaps, on a summary where the cloud is large.

Budgets count work, never time, and the number of chains does not depend on the threads, so the
result repeats.
"""

import math
from functools import partial
from operator import methodcaller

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
from .plans import Plan, allowance, summary_size
from .region import new_region
from .regroup import regroup
from .swaps import REACH, new_ledger, open_ledger, try_swaps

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
    work, patience = allowance(rows, cloud.n, cloud.d, k, plan)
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
    size = summary_size(cloud.n, cloud.d, k, plan)
    small = condense_cloud(cloud, size, seed, threads)[0] if size < cloud.n else cloud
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
