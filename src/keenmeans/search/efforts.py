"""What each effort spends. Budgets count work, never time."""

import math
from typing import NamedTuple


class Effort(NamedTuple):
    clumps: int  # in the summary, for each cluster
    fewest_clumps: int
    stages: tuple[tuple[int, int], ...]  # of the race: how many chains run, and for how many legs
    finalists: int  # how many are polished on all the rows
    work: float  # for a leg, for each row, feature and cluster
    least_work: float
    patience: float  # times √k: the trials without gain that end a leg
    rounds: int  # of polishing
    annealed_from: float  # rows times (k · d) ** 0.75, from which bytes are quicker than swaps
    epochs: tuple[int, int]  # of annealing: the fewest and the most
    visits: float  # of rows for each cluster, and `ample` multiply-adds: either is enough epochs
    ample: float
    probed: int  # centres that a row of a batch measures at the least, as so many cost little
    training_excess: float  # the share that probing may add to the cost of a batch
    routing_excess: float  # and to that of the last labels, if they are approximate

    last_gain: float = 1.0  # the share of the cost that a step must save after a hasty search

    @property
    def hasty(self) -> bool:
        return self.rounds == 1


EFFORTS = {
    "fast": Effort(
        clumps=12, fewest_clumps=128, stages=((1, 1),), finalists=1,
        work=4, least_work=1e7, patience=3, rounds=1,
        annealed_from=5e5, epochs=(1, 3), visits=192, ample=5e9,
        probed=400, training_excess=0.1, routing_excess=0.02,
    ),
    "default": Effort(
        clumps=18, fewest_clumps=128, stages=((2, 1), (2, 3)), finalists=1,
        work=6, least_work=3e7, patience=5, rounds=500,
        annealed_from=1e6, epochs=(5, 12), visits=4e3, ample=3e10,
        probed=900, training_excess=0.035, routing_excess=0.004,
    ),
    "thorough": Effort(
        clumps=150, fewest_clumps=2048, stages=((12, 1), (8, 1), (6, 1), (4, 5)), finalists=4,
        work=240, least_work=2.4e8, patience=23, rounds=500,
        annealed_from=2e5, epochs=(30, 60), visits=4e4, ample=3e11,
        probed=4000, training_excess=0.005, routing_excess=0.001,
    ),
}  # fmt: skip
PUBLIC_EFFORTS = tuple(EFFORTS)
# For the many fits of a codebook, where the default's last half per cent takes most of its time.
EFFORTS["part"] = EFFORTS["fast"]._replace(clumps=24, epochs=(3, 3), last_gain=5e-4)
# Before equal sizes, whose search does not mend the centres that rough probing misplaces.
EFFORTS["start"] = EFFORTS["fast"]._replace(probed=2**31)


class Allowance(NamedTuple):
    """For one leg of a chain."""

    work: int
    patience: int


def summary_size(n: int, d: int, k: int, effort: Effort) -> int:
    """How many clumps the search works on, which is n where a summary would save too little."""
    size = max(effort.clumps * k, effort.fewest_clumps * min(max(1, min(d // 2, n // 2500)), 4))
    return size if 4 * size < n else n


def allowance_for(n: int, clumps: int, d: int, k: int, effort: Effort) -> Allowance:
    # Swaps gain less with many features, and each costs the same at any k.
    size = n * (min(k, 100) + 8) * math.sqrt((d + 8) * min(d + 8, 40))
    work = (effort.least_work + effort.work * size) * min(
        max(n / 800, 0.2), 1
    )  # few rows, few optima
    cheapness = min(max(n / clumps / 100, 1), 4)  # of the search, beside passes over all rows
    ample = 1.3 if k > 12 and not effort.hasty else 1  # one region no longer holds every cluster
    return Allowance(int(ample * work), int(ample * effort.patience * math.sqrt(k) * cheapness))
