"""Lloyd's step for sparse rows in memory."""

import numpy as np

from ..base.arrays import Floats, Indices, Labels, rows_by_label
from ..data.entries import Entries, row_entries
from ..data.sparse_rows import SparseRows
from ..native.jit import kernel
from ..native.threads import parallel_map
from ..native.vectors import LANES, pointer, pointers, where
from .in_memory import MemoryStep
from .moments import new_sums


@kernel
def add_sparse_moments(
    entries: Entries, weights: Floats, which: Indices, anchor: int, factor: float, sums: Floats
) -> None:
    """`add_moments` for one cluster's rows and its anchor row. Only columns in either count."""
    rows, found, stride = pointers(entries), pointer(sums), (len(sums) - LANES) >> 1
    other_columns, other_values, other_count = row_entries(rows, anchor)
    for row in which:
        (columns, values, count), weight = row_entries(rows, row), weights[row]
        found[2 * stride] += weight
        own = other = 0
        while own < count or other < other_count:
            own_column = columns[own] if own < count else stride
            other_column = other_columns[other] if other < other_count else stride
            f = min(own_column, other_column)
            gap = (
                values[min(own, count - 1)] * where(own_column == f, factor, 0.0) if count else 0.0
            )
            if other_count:
                gap -= other_values[min(other, other_count - 1)] * where(
                    other_column == f, factor, 0.0
                )
            own, other = own + (own_column == f), other + (other_column == f)
            found[f] += weight * gap
            found[stride + f] += weight * gap * gap


class SparseStep(MemoryStep):
    def sums_around(self, members: Labels, anchors: Floats, factor: float) -> Floats:
        rows, picks, weights = self.distinct[:3]
        assert isinstance(rows, SparseRows)
        sums, entries = new_sums(*anchors.shape), rows.entries.pick(picks)
        ends = np.cumsum(np.bincount(self.labels, minlength=self.k))
        clusters = np.split(rows_by_label(self.labels, self.k), ends[:-1])

        def add_up(j: int) -> None:
            add_sparse_moments(entries, weights, clusters[j], int(members[j]), factor, sums[j])

        parallel_map(add_up, range(self.k), rows.threads if len(entries.values) > 1 << 16 else 1)
        return sums
