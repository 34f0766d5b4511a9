"""What the steps for dense and for sparse rows share."""

from abc import abstractmethod
from functools import partial

import numpy as np

from ..base.arrays import Array, Floats, Labels
from ..data.distinct import Distinct, spread_labels
from ..distance.assigner import Assigner
from .loop import FarRows, Step, in_order
from .moments import Moments, heaviest_members, measure_moments


class MemoryStep(Step):
    """Keeps a label for each distinct row, and measures the clusters only when one changes."""

    def __init__(self, distinct: Distinct) -> None:
        self.distinct, self.transform = distinct, distinct.rows.transform
        self.labels, self.k = np.empty(0, np.int32), 0
        self.measured: Moments | None = None

    def take(self, labels: Labels, k: int) -> Array:
        """Adopt a copy of these labels, and count them."""
        copy, counts = np.empty_like(labels), np.zeros(k, np.int64)
        spread_labels(np.arange(k, dtype=np.int32), labels, copy, counts)
        if k != self.k or not np.array_equal(copy, self.labels):
            self.labels, self.k, self.measured = copy, k, None
        return counts

    def assign(self, centers: Floats, order: Array) -> Array:
        nearest = Assigner(in_order(centers, order)).nearest(self.distinct.rows)
        return self.take(order.astype(np.int32)[nearest[self.distinct.picks]], len(centers))

    @abstractmethod
    def sums_around(self, members: Labels, anchors: Floats, factor: float) -> Floats:
        """The `add_moments` of all rows. The anchors are the distinct rows numbered `members`."""

    def moments(self) -> Moments:
        if self.measured is None:
            members = np.full(self.k, -1, np.int32)
            heaviest_members(self.distinct.weights, self.labels, members)
            anchors = self.distinct.read(members).astype(np.float64, copy=False)
            self.measured = measure_moments(partial(self.sums_around, members, anchors), anchors)
        return self.measured

    def far_rows(self, centers: Floats) -> FarRows:
        distinct = self.distinct
        distances = Assigner(centers).own_distances(distinct.rows, self.labels[distinct.places])
        distances = distances[distinct.picks]
        far = np.argsort(-distances, kind="stable")[: len(centers)]
        return FarRows(distinct.read(far), self.labels[far], distances[far])
