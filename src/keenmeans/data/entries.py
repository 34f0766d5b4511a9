"""Rows as lists of (column, value), which is how kernels see sparse rows and very wide ones."""

from typing import NamedTuple

import numpy as np

from ..base.arrays import Array, Indices, Labels, plain
from ..native.jit import inlined
from ..native.vectors import Pointer, where


class Entries(NamedTuple):
    """Row i has the values firsts[i]..stops[i] - 1, in ascending columns."""

    firsts: Indices
    stops: Indices
    columns: Labels
    values: Array
    full: bool  # every row has every column, so `columns` lists them only once

    def pick(self, rows: slice | Array) -> "Entries":
        return self._replace(firsts=self.firsts[rows], stops=self.stops[rows])


def entries_of(ends: Array, columns: Array, values: Array, full: bool = False) -> Entries:
    ends = ends.astype(np.int64)
    return Entries(ends[:-1], ends[1:], plain(columns, np.int32), plain(values, values.dtype), full)


def full_entries(values: Array, n: int, d: int) -> Entries:
    """A view of n contiguous dense rows."""
    return entries_of(np.arange(n + 1) * d, np.arange(d), values.reshape(-1), True)


@inlined
def row_entries(entries: Entries, row: int) -> tuple[Pointer, Pointer, int]:
    """A row's columns and values, and their number."""
    first = entries.firsts[row]
    columns = entries.columns + where(entries.full, 0, first)
    return columns, entries.values + first, entries.stops[row] - first
