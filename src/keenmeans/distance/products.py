"""Products of rows that are held as entries with a dense table, which has a line for each column.

One entry meets a whole line at once, so the work follows the entries. A table's width is a
multiple of LINE.
"""

from typing import Any

from ..base.arrays import CHUNK_CELLS, Array, Floats, aligned
from ..data.entries import Entries, row_entries
from ..native.jit import inner, kernel
from ..native.threads import WORK_PER_TASK, parallel_map, spans
from ..native.vectors import (
    LANES,
    Pointer,
    doubled,
    fill,
    fma,
    iota,
    load,
    load_some,
    pointer,
    pointers,
    spread,
    store,
    total,
    where,
)

LINE = 16


def new_table(lines: int, width: int, dtype: Any) -> Array:
    return aligned(lines * (width + -width % LINE), dtype, zeroed=True).reshape(lines, -1)


def entry_spans(entries: Entries, width: int) -> list[slice]:
    """Spans of rows that each take a few milliseconds."""
    n, work = len(entries.firsts), (int((entries.stops - entries.firsts).sum()) + 1) * width
    return spans(n, min(n * (WORK_PER_TASK // 16) // work, 2 * CHUNK_CELLS // width))


@inner
def multiply_row(entries: Entries, row: int, table: Pointer, width: int, out: Pointer) -> None:
    columns, values, count = row_entries(entries, row)
    for f in range(0, width, LINE):
        store(out + f, fill(0, load(table, LINE)))
    for i in range(0, count - 3, 4):
        t0, t1 = table + columns[i] * width, table + columns[i + 1] * width
        t2, t3 = table + columns[i + 2] * width, table + columns[i + 3] * width
        v0, v1, v2, v3 = values[i], values[i + 1], values[i + 2], values[i + 3]
        for f in range(0, width, LINE):
            one = fma(load(t0 + f, LINE), v0, load(t1 + f, LINE) * v1)
            other = fma(load(t2 + f, LINE), v2, load(t3 + f, LINE) * v3)
            store(out + f, load(out + f, LINE) + (one + other))
    for i in range(count & -4, count):
        for f in range(0, width, LINE):
            line = load(table + (columns[i] * width + f), LINE)
            store(out + f, fma(line, values[i], load(out + f, LINE)))


@kernel
def multiply(entries: Entries, table: Array, out: Array) -> None:
    """out = rows @ table"""
    width = table.shape[1]
    for row in range(len(out)):
        multiply_row(pointers(entries), row, pointer(table), width, pointer(out) + row * width)


def product(entries: Entries, table: Array, threads: int) -> Array:
    out = aligned(len(entries.firsts) * table.shape[1], table.dtype).reshape(-1, table.shape[1])
    parts = entry_spans(entries, table.shape[1])
    parallel_map(lambda span: multiply(entries.pick(span), table, out[span]), parts, threads)
    return out


@kernel
def add_transposed(entries: Entries, factors: Array, low: int, high: int, table: Array) -> None:
    """table += rows.T @ factors, in its lines low..high - 1."""
    width = table.shape[1]
    for row in range(len(factors)):
        columns, values, count = row_entries(pointers(entries), row)
        own, i, size = pointer(factors) + row * width, 0, count
        while size > 1:
            i = where(columns[i + (size >> 1) - 1] < low, i + (size >> 1), i)
            size = size - (size >> 1)
        i += count > 0 and columns[i] < low
        while i < count and columns[i] < high:
            line, value, i = pointer(table) + columns[i] * width, values[i], i + 1
            for f in range(0, width, LINE):
                store(line + f, fma(load(own + f, LINE), value, load(line + f, LINE)))


@kernel
def squared_lengths(entries: Entries, lengths: Floats) -> None:
    for row in range(len(lengths)):
        _, values, count = row_entries(pointers(entries), row)
        squares = spread(0.0, iota(LANES))
        for i in range(0, count, LANES):
            lanes = doubled(load_some(values + i, count - i))
            squares = fma(lanes, lanes, squares)
        pointer(lengths)[row] = total(squares)
