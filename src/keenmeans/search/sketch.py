"""Rows of very many columns, sparse or not, on their few leading principal components.

Groups stand out there as they cannot in the noise of all the columns, and the one search is cheap.
The components come from subspace iteration, in kernels whose sums do not depend on any threads.
"""

import math
from collections.abc import Callable

import numpy as np

from ..base.arrays import CHUNK_CELLS, Array, Indices, frozen
from ..data.distinct import Distinct
from ..data.entries import Entries, entries_of, full_entries, row_entries
from ..data.sparse_rows import SparseRows
from ..distance.cloud import padded
from ..distance.products import (
    LINE,
    add_transposed,
    entry_spans,
    new_table,
    product,
    squared_lengths,
)
from ..lloyd.hartigan_entries import Listed, polish_entries
from ..native.jit import kernel
from ..native.progress import report_progress
from ..native.threads import checkpoint, parallel_map, spans
from ..native.vectors import pointer, pointers
from ..transform import Transform
from .job import Job, Lead

ITERATIONS = 3
MOST_WHITENINGS = 3
MOST_COMPONENTS = 128
MOST_MADE_DENSE = 1 << 26  # cells
RESOLUTION = 1e-6  # of the squared lengths: the least cost that float32 entries resolve


def components_for(k: int) -> int:
    return min(padded(k + 16), MOST_COMPONENTS)


@kernel
def count_columns(entries: Entries, counts: Indices) -> float:
    """Count each column's entries. Returns the largest magnitude."""
    largest = 0.0
    for row in range(len(entries.firsts)):
        columns, values, count = row_entries(pointers(entries), row)
        for i in range(count):
            pointer(counts)[columns[i]] += 1
            largest = max(largest, abs(values[i]))
    return largest


def _entries_of_dense(distinct: Distinct) -> Entries:
    rows = distinct.rows
    zeros = rows.transform._replace(unit=False).to_points(np.zeros(rows.d))

    def gather(span: slice) -> tuple[Array, ...]:
        chunk = distinct.read(span)
        row, column = np.divmod(np.flatnonzero(chunk != zeros), rows.d)
        return np.bincount(row, minlength=len(chunk)), column, chunk[row, column] - zeros[column]

    counts, columns, values = map(
        np.concatenate, zip(*rows.each_chunk(gather, distinct.n), strict=True)
    )
    return entries_of(np.append(0, np.cumsum(counts)), columns, values)


def _sparse_entries(distinct: Distinct) -> Entries:
    """The distinct rows at a moderate scale, less the offsets of the columns that have no zeros."""
    rows, counts = distinct.rows, np.zeros(distinct.rows.d, np.int64)
    entries = (
        rows.entries.pick(distinct.picks)
        if isinstance(rows, SparseRows)
        else _entries_of_dense(distinct)
    )
    factor = 2.0 ** -max(math.frexp(count_columns(entries, counts))[1], -1000)
    values = entries.values
    scaled = np.empty(len(values), np.float32)
    with np.errstate(over="ignore"):  # weightless rows may hold anything
        if rows.transform.unit:
            factor = 1.0
        elif (full := counts == distinct.n).any():
            first, offsets = slice(entries.firsts[0], entries.stops[0]), np.zeros(rows.d)
            offsets[entries.columns[first]] = values[first] * factor
            values, factor = values * factor - (offsets * full)[entries.columns], 1.0
        np.multiply(values, factor, out=scaled, casting="same_kind")
    return entries._replace(values=frozen(scaled))


def _listed(distinct: Distinct) -> Listed:
    entries, norms = _sparse_entries(distinct), np.empty(distinct.n)
    squared_lengths(entries, norms)
    return Listed(entries, norms, distinct.weights, distinct.rows.transform.unit)


def _transposed_product(entries: Entries, d: int, factors: Array, threads: int) -> Array:
    table, parts = new_table(d, factors.shape[1], np.float32), entry_spans(entries, LINE)

    def add_lines(lines: slice) -> None:
        for span in parts:
            checkpoint()
            add_transposed(entries.pick(span), factors[span], lines.start, lines.stop, table)

    # Each task looks at every row, so rows need many more entries than there are tasks.
    per_row = int((entries.stops - entries.firsts).mean())
    tasks = max(
        1,
        min(
            max(threads, table.size // CHUNK_CELLS),
            max(per_row // 24, min(threads, per_row // 6)),
            len(parts),
        ),
    )
    parallel_map(add_lines, spans(d, -(-d // tasks)), threads)
    return table


def _whitening(products: Array) -> tuple[Array, bool]:
    """The matrix that makes vectors orthonormal, from their products with each other (Cholesky).

    A vector that rounding cannot tell from those before it is left short. Says if none was.
    """
    m, is_whole = len(products), True
    floors = 1e-5 * products.diagonal().astype(np.float64) + 1e-60
    system = np.hstack([products, np.eye(m)])
    for j in range(m):
        line = system[j, j:]
        if line[0] > floors[j]:
            line /= math.sqrt(line[0])
            system[j + 1 :, j:] -= line[1 : m - j, None] * line
        else:
            line /= math.sqrt(floors[j])
            is_whole = False
    return np.ascontiguousarray(system[:, m:].T, np.float32), is_whole


def _coordinates(entries: Entries, basis: Array, threads: int) -> Array:
    """The rows' coordinates in the space that the basis spans.

    A much larger direction swamps the others in every vector. They come out once it is removed.
    """
    d, m = basis.shape
    for attempt in range(1, MOST_WHITENINGS + 1):
        basis /= max(float(basis.max()), -float(basis.min()), 1e-30)
        turn, is_whole = _whitening(
            _transposed_product(full_entries(basis, d, m), m, basis, threads)
        )
        if is_whole or attempt == MOST_WHITENINGS:
            break
        basis = product(full_entries(basis, d, m), turn, threads)
    points = product(entries, basis, threads)
    return product(full_entries(points, len(points), m), turn, threads)


def sketch(listed: Listed, d: int, m: int, seed: int, threads: int) -> Array:
    """The rows' (n, m) coordinates."""
    entries, weights = listed.entries, listed.weights
    shares = (weights / weights.sum()).astype(np.float32)
    points = np.random.default_rng(seed).random((len(weights), m), np.float32)
    for done in range(ITERATIONS):
        report_progress("sketching", 0.1 * done / ITERATIONS)
        points -= np.einsum("i,ij->j", shares, points)
        points *= shares[:, None]
        points /= np.maximum(np.abs(points).max(axis=0), np.float32(1e-30))
        points = _coordinates(entries, _transposed_product(entries, d, points, threads), threads)
    return points


def through_sketch(search: Callable[[Job], Lead], job: Job) -> Lead | None:
    """Search the sketch, and polish its labels on all the columns."""
    (distinct, k, effort, seed, _), listed = job, _listed(job.distinct)
    n, d = distinct.n, distinct.rows.d
    points = sketch(listed, d, components_for(k), seed, job.threads)
    labels = search(job.on_points(points, Transform())).labels
    cost, is_creeping = polish_entries(listed, d, labels, k, effort.rounds, job.threads)
    is_resolved = cost > RESOLUTION * np.einsum("i,i->", listed.norms, listed.weights)
    is_too_large = isinstance(distinct.rows, SparseRows) and n * d > MOST_MADE_DENSE
    return Lead(labels, float(is_creeping or effort.hasty)) if is_resolved or is_too_large else None
