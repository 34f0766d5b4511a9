"""What each effort spends. Budgets count work, never time."""

import math
from typing import NamedTuple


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
    "default": Plan(18, 128, ((2, 1), (2, 3)), 1, 6, 3e7, 5, 500, (5, 12), 4e3, 3e10),
    "thorough": Plan(
        150, 2048, ((12, 1), (8, 1), (6, 1), (4, 5)), 4, 240, 2.4e8, 23, 500, (30, 60), 4e4, 3e11
    ),
}


def summary_size(n: int, d: int, k: int, plan: Plan) -> int:
    """How many cells the search works on, which is n where a summary would save too little."""
    size = max(plan.cells * k, plan.fewest_cells * min(max(1, min(d // 2, n // 2500)), 4))
    return size if 4 * size < n else n


def allowance(n: int, cells: int, d: int, k: int, plan: Plan) -> tuple[float, int]:
    """The work and the patience for a leg."""
    # Swaps gain less with many features, and each costs the same at any k.
    size = n * (min(k, 100) + 8) * math.sqrt((d + 8) * min(d + 8, 40))
    cheapness = min(max(n / cells / 100, 1), 4)  # of the search, beside passes over all rows
    ample = 1.3 if k > 12 and not plan.hasty else 1  # one region no longer holds every cluster
    work, patience = plan.least_work + plan.work * size, plan.patience * math.sqrt(k) * cheapness
    return ample * work, int(ample * patience)
