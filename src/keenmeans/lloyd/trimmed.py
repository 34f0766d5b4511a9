"""Lloyd's step for trimmed k-means: Cuesta-Albertos, Gordaliza and Matrán, 1997.

After each assignment, the rows furthest from their centres are left out of the means.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array, Floats, Labels
from ..base.errors import InputError, Setting
from ..data.distinct import Distinct
from ..distance.assigner import placed
from ..distance.routing import assigner_for
from .in_memory import MemoryStep
from .loop import FarRows, Step, in_order
from .moments import Moments

ROUNDING = 1 + 1e-9  # distances or amounts within this factor are the same


class Quota(NamedTuple):
    """How much may be left out. Rows at one distance go or stay together."""

    amounts: Floats  # what each distinct row counts for: its weight, or its number of rows
    most: float
    fewest_kept: int  # distinct rows

    @property
    def share(self) -> float:
        return self.most / float(self.amounts.sum())

    def reach(self, distances: Floats) -> float:
        """The least distance that has no more than the quota beyond it."""
        n = len(distances)
        count, room = int(1.5 * self.share * n) + 8, max(n - self.fewest_kept, 0)
        while True:
            count = min(count, room + 1)
            far = np.flatnonzero(distances >= np.partition(distances, n - count)[n - count])
            far = far[np.argsort(-distances[far])]
            taken = int(np.searchsorted(np.cumsum(self.amounts[far]), self.most, "right"))
            if taken < len(far) or count > room:
                return float(distances[far[min(taken, room)]]) * ROUNDING
            count *= 4


def quota_for(outliers: float, weights: Floats, counts: Array, k: int) -> Quota:
    """`weights` and `counts` are those of the distinct rows."""
    if outliers < 1:
        return Quota(weights, outliers * float(weights.sum()) * ROUNDING, k)
    if outliers + k > (rows := int(counts.sum())):
        cause = f" leaves fewer than k={k} of the {rows:,} rows to cluster"
        raise InputError(Setting("outliers", outliers), cause)
    return Quota(counts.astype(np.float64), outliers, k)


class TrimmedStep(Step):
    """Its `labels` and `is_outlier` are of the input's rows; `distances`, of the distinct ones."""

    def __init__(
        self,
        distinct: Distinct,
        quota: Quota,
        step_for: Callable[[Distinct], MemoryStep],
        surcharged: Callable[[Floats], Floats],
    ) -> None:
        """`surcharged` adds to the distances what no centre can change."""
        self.distinct, self.quota, self.transform = distinct, quota, distinct.rows.transform
        self.step_for, self.surcharged = step_for, surcharged
        self.is_outlier: Array = np.empty(0, bool)

    def assign(self, centers: Floats, order: Array) -> Array:
        rows, picks = self.distinct[:2]
        assigner = assigner_for(in_order(centers, order), self.routing, rows.threads)
        nearest, distances = assigner.nearest_with_distances(rows)
        distances = self.surcharged(distances)
        self.labels: Labels = np.append(order, -1).astype(np.int32)[nearest]
        labels, own = placed(self.labels[picks]), distances[picks]
        self.distances, self.reach = own, self.quota.reach(own)
        is_outlier, is_kept = (distances > self.reach) & (nearest >= 0), own <= self.reach
        if not np.array_equal(is_outlier, self.is_outlier):
            self.is_outlier, self.kept = is_outlier, self.step_for(self.distinct.only(is_kept))
        return self.kept.take(labels[is_kept], len(centers))

    def moments(self) -> Moments:
        return self.kept.moments()

    def far_rows(self, centers: Floats) -> FarRows:
        return self.kept.far_rows(centers)
