"""Centres as sparse rows meet them. Only the columns that the centres use take any work."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..base.arrays import CHUNK_CELLS, Array, Floats, Indices, Labels, frozen, plain
from ..data.entries import Entries, row_entries
from ..data.sparse_rows import SparseRows
from ..native.jit import inner, kernel
from ..native.threads import spans
from ..native.vectors import Pointer, pointer, pointers
from .euclidean import distance_between
from .products import multiply_row, new_table, squared_lengths


class Lines(NamedTuple):
    centers: Floats  # (k, d), plus any shift that the rows' entries leave out
    used: Indices  # the columns in which some centre is not zero
    numbers: Labels  # each column's line in the table; line 0 serves the unused ones
    table: Floats
    norms: Floats  # squared


def lines_of(centers: Floats) -> Lines:
    is_used = np.logical_or.reduce(centers != 0, axis=0)
    used = np.flatnonzero(is_used)
    table = new_table(len(used) + 1, len(centers), np.float64)
    for span in spans(len(used), CHUNK_CELLS // 4 // len(centers)):
        table[1:][span, : len(centers)] = centers[:, used[span]].T
    with np.errstate(over="ignore"):
        norms = np.einsum("ij,ij->j", table, table)
    return Lines(plain(centers), used, np.cumsum(is_used, dtype=np.int32) * is_used, table, norms)


@inner
def distance_by_differences(
    lines: Lines, center: Pointer, size: int, entries: Entries, row: int, scratch: Pointer
) -> float:
    """From a row whose columns are lines, with `scratch` for two points on all `size` of those."""
    point, other = scratch, scratch + size
    point[0] = other[0] = 0.0
    for line in range(1, size):
        point[line], other[line] = 0.0, center[lines.used[line - 1]]
    columns, values, count = row_entries(entries, row)
    for i in range(count):
        point[columns[i]] = values[i] if columns[i] else math.hypot(point[0], values[i])
    return distance_between(point, other, size)


@kernel
def entry_distances(
    entries: Entries, lines: Lines, lengths: Floats, scratch: Floats, out: Floats
) -> None:
    """Fill the (n, k) distances: by dot products, or where those cancel by differences.

    `lengths` are the rows', squared. `scratch` has the table's width, and twice its length.
    """
    rows, centers, dots = pointers(entries), pointers(lines), pointer(scratch)
    (size, width), (k, d) = lines.table.shape, lines.centers.shape
    for row in range(len(out)):
        multiply_row(rows, row, centers.table, width, dots)
        for j in range(k):
            both = lengths[row] + centers.norms[j]
            squares = both - 2 * dots[j]
            if squares > 1e-5 * both + 1e-280 and both < 1e280:
                distance = math.sqrt(squares)
            else:
                center = centers.centers + j * d
                distance = distance_by_differences(centers, center, size, rows, row, dots + width)
            pointer(out)[row * k + j] = distance


def sparse_measure(rows: SparseRows, lines: Lines) -> Callable[[slice, Array], None]:
    """A function that fills in the distances from a span of rows to every centre."""
    entries = rows.entries._replace(columns=frozen(lines.numbers.take(rows.entries.columns)))

    def fill(span: slice, out: Array) -> None:
        lengths, (size, width) = np.empty(len(out)), lines.table.shape
        found = out if out.dtype == np.float64 else np.empty(out.shape)
        squared_lengths(entries.pick(span), lengths)
        entry_distances(entries.pick(span), lines, lengths, np.empty(width + 2 * size), found)
        out[:] = found

    return fill
