"""Lloyd's step for sparse rows in memory."""

from typing import Any, NamedTuple

import numpy as np

from ..base.arrays import Array, Floats, Indices, Labels
from ..data.distinct import Distinct
from ..data.sparse_rows import squared_norms
from ..distance.assigner import Assigner
from ..native.jit import kernel
from ..native.vectors import pointer
from .in_memory import MemoryStep
from .moments import new_sums


class Entries(NamedTuple):
    starts: Indices
    columns: Array
    values: Floats
    norms: Floats
    weights: Floats
    spherical: bool


@kernel
def add_sparse_moments(
    entries: Entries, labels: Labels, members: Labels, factor: float, sums: Floats
) -> None:
    """`add_moments`, with row members[j] as cluster j's anchor. Only columns in either count."""
    starts = pointer(entries.starts)
    columns = pointer(entries.columns)
    values = pointer(entries.values)
    for row in range(len(labels)):
        j, weight = labels[row], entries.weights[row]
        sums[j, 2, 0] += weight
        own, own_stop = starts[row], starts[row + 1]
        other, other_stop = starts[members[j]], starts[members[j] + 1]
        while own < own_stop or other < other_stop:
            own_column = columns[own] if own < own_stop else sums.shape[2]
            other_column = columns[other] if other < other_stop else sums.shape[2]
            f, gap = min(own_column, other_column), 0.0
            if own_column == f:
                gap, own = values[own] * factor, own + 1
            if other_column == f:
                gap, other = gap - values[other] * factor, other + 1
            sums[j, 0, f] += weight * gap
            sums[j, 1, f] += weight * gap * gap


def entries_of(matrix: Any, weights: Floats, spherical: bool) -> Entries:
    starts = matrix.indptr.astype(np.int64)
    return Entries(starts, matrix.indices, matrix.data, squared_norms(matrix), weights, spherical)


class SparseStep(MemoryStep):
    def __init__(self, distinct: Distinct) -> None:
        super().__init__(distinct)
        self.matrix = distinct.rows.matrix[distinct.picks]
        self.entries = entries_of(self.matrix, distinct.weights, self.transform.unit)

    def assign(self, centers: Floats, order: Array) -> Array:
        nearest = Assigner(centers[order]).nearest(self.distinct.rows)[self.distinct.picks]
        return self.take(order[nearest].astype(np.int32), len(centers))

    def sums_around(self, members: Labels, anchors: Floats, factor: float) -> Floats:
        sums = new_sums(*anchors.shape)
        add_sparse_moments(self.entries, self.labels, members, factor, sums)
        return sums
