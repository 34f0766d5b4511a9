"""What the steps for dense and for sparse rows share."""

from abc import abstractmethod
from functools import partial

import numpy as np

from ..base.arrays import Array, Floats, Indices, Labels, summed
from ..data.distinct import Distinct
from ..distance.assigner import Assigner
from ..distance.routing import assigner_for
from ..native.jit import kernel
from ..native.threads import each_span
from ..native.vectors import pointer
from .loop import FarRows, Step, in_order
from .moments import Moments, heaviest_members, measure_moments


@kernel
def copy_labels(labels: Labels, target: Labels, counts: Indices) -> int:
    """Count the labels too. Returns how many differ from those that they replace."""
    changed = 0
    for row in range(len(labels)):
        j = pointer(labels)[row]
        changed, pointer(target)[row] = changed + (pointer(target)[row] != j), j
        pointer(counts)[j] += 1
    return changed


class MemoryStep(Step):
    """Keeps a label for each distinct row, and measures the clusters only when one changes."""

    def __init__(self, distinct: Distinct) -> None:
        self.distinct, self.transform = distinct, distinct.rows.transform
        self.labels, self.k = np.zeros(distinct.n, np.int32), 0
        self.measured: Moments | None = None
        self.heaviest = float(distinct.weights.max())

    def take(self, labels: Labels, k: int) -> Array:
        """Adopt a copy of these labels, and count them."""

        def copy(span: slice) -> Indices:
            counts = np.zeros(k + 1, np.int64)
            counts[k] = copy_labels(labels[span], self.labels[span], counts)
            return counts

        counts = summed(each_span(copy, len(labels), self.distinct.rows.threads))
        if k != self.k or counts[k]:
            self.k, self.measured = k, None
        return counts[:k]

    def assign(self, centers: Floats, order: Array) -> Array:
        rows = self.distinct.rows
        nearest = assigner_for(in_order(centers, order), self.routing, rows.threads).nearest(rows)
        numbers = order.astype(np.int32)
        picks = self.distinct.picks
        labels = np.empty_like(self.labels)
        each_span(
            lambda span: np.take(numbers, nearest.take(picks[span]), out=labels[span], mode="clip"),
            len(picks),
            self.distinct.rows.threads,
        )
        return self.take(labels, len(centers))

    @abstractmethod
    def sums_around(self, members: Labels, anchors: Floats, factor: float) -> Floats:
        """The `add_moments` of all rows. The anchors are the distinct rows numbered `members`."""

    def moments(self) -> Moments:
        if self.measured is None:
            members = np.full(self.k, -1, np.int32)
            heaviest_members(self.distinct.weights, self.heaviest, self.labels, members)
            members = np.maximum(members, 0)  # any row will do for an empty cluster
            anchors = self.distinct.read(members).astype(np.float64, copy=False)
            self.measured = measure_moments(partial(self.sums_around, members, anchors), anchors)
        return self.measured

    def far_rows(self, centers: Floats) -> FarRows:
        distinct = self.distinct
        labels = distinct.spread(self.labels, np.arange(self.k, dtype=np.int32))[0]
        distances = Assigner(centers).own_distances(distinct.rows, labels)[distinct.picks]
        far = np.argsort(-distances, kind="stable")[: len(centers)]
        return FarRows(distinct.read(far), self.labels[far], distances[far])
