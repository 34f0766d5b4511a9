"""Optimal codebooks for every row of a matrix."""

from typing import Any

import numpy as np

from .base.arrays import Array, Floats
from .base.checks import positive_integer
from .base.errors import Cell, InputError
from .base.times import kind_of
from .data.reals import real_array, unmasked
from .data.spec import Place
from .data.weights import check_weight_values, weight_array
from .exact.classes import CENTER, LIMIT, TABLE_ROWS, WEIGHT
from .exact.kernels import gather_sorted, kernels_for
from .exact.ordered import solve_unsorted, worth_pruning
from .exact.workspace import workspace_size
from .native.cores import thread_count
from .native.progress import progress_bar, report_progress
from .native.threads import parallel_map, spans
from .objectives import SQUARED

BATCH_CELLS = 1 << 16  # values a thread converts and solves at a time


class GroupedCodebooks(np.ndarray[Any, Any]):
    """Codebooks that remember their group size, which their shape does not always tell."""

    group_size: int | None = None

    def __array_finalize__(self, source: Any) -> None:
        self.group_size = getattr(source, "group_size", None)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        """Results of another rank are no codebooks."""
        if array.ndim == self.ndim:
            return super().__array_wrap__(array, context, return_scalar)
        return np.asarray(array)[()]

    def __reduce__(self) -> tuple[Any, ...]:
        return _grouped, (np.asarray(self), self.group_size)


def _grouped(codebooks: Array, group_size: int | None) -> Array:
    grouped = codebooks.view(GroupedCodebooks)
    grouped.group_size = group_size
    return grouped


def _solve_batch(rows: Floats, weights: Floats | None, k: int) -> tuple[Floats, Array]:
    """The (count, k) codebooks and the codes of contiguous, writable, finite rows."""
    count, n = rows.shape
    tables, codes = np.zeros((count, TABLE_ROWS, k)), np.empty((count, n), np.int32)
    if weights is not None:
        weights[~weights.any(axis=1)] = 1.0
    if (worth_pruning(n, k) or k >= n) and (weights is None or weights.max() < 1e290):
        if weights is None:
            ordered = np.sort(rows, axis=1).reshape(-1)
        else:
            ordered = np.empty(2 * rows.size)
            gather_sorted(rows.reshape(-1), weights.reshape(-1), np.argsort(rows, axis=1), ordered)
        memory = np.empty(n + workspace_size(n, k))
        if not kernels_for("squared").solve_rows(
            rows.reshape(-1), ordered, k, memory, tables.reshape(-1), codes.reshape(-1)
        ):
            return tables[:, CENTER], codes
    found = np.count_nonzero(tables[:, WEIGHT], axis=1)
    for row in np.flatnonzero(found == 0):
        table = solve_unsorted(SQUARED, rows[row], None if weights is None else weights[row], k)
        found[row], codes[row] = table.shape[1], np.searchsorted(table[LIMIT], rows[row])
        tables[row, CENTER, : found[row]] = table[CENTER]
    if weights is not None:  # spare entries go to weightless values, if all of those fit
        for row in np.flatnonzero((found < k) & ~weights.all(axis=1)):
            distinct, places = np.unique(rows[row], return_inverse=True)
            if len(distinct) < k:
                found[row] = len(distinct)
                codes[row] = places
                tables[row, CENTER, : len(distinct)] = distinct
    return np.take_along_axis(
        tables[:, CENTER], np.minimum(np.arange(k), found[:, None] - 1), axis=1
    ), codes


def _group_runs(width: int, group_size: int) -> list[tuple[slice, slice, int]]:
    """The groups, columns and group length of the whole groups, then of a short last one."""
    whole = width // group_size
    runs = [(slice(0, whole), slice(0, whole * group_size), group_size)]
    runs.append((slice(whole, whole + 1), slice(whole * group_size, width), width % group_size))
    return [run for run in runs if run[1].stop > run[1].start]


def _broadcast_weights(weights: Any, shape: tuple[int, ...]) -> Array:
    given = weight_array(weights)
    try:
        return np.broadcast_to(given, shape)
    except ValueError:
        raise ValueError(
            f"weights of shape {given.shape} do not broadcast to the matrix's, {shape}"
        ) from None


def quantize(
    matrix: Any,
    k: int | np.integer[Any],
    *,
    weights: Any = None,
    group_size: int | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> tuple[Array, Array]:
    """The optimal k-entry codebook of every row, or of every `group_size` values in a row.

    Returns (codebooks, codes). Codebooks are ascending, of shape (rows, k) or (rows, groups, k),
    and float32 unless the input is float64. Codes have the matrix's shape and the smallest unsigned
    type. `weights` broadcast, so a vector is per column. `threads` is as in `cluster`.

    >>> codebooks, codes = quantize([[1.0, 2.0, 9.0], [5.0, 5.0, 5.0]], 2)
    >>> codebooks.tolist(), codes.tolist()
    ([[1.5, 9.0], [5.0, 5.0]], [[0, 0, 1], [0, 0, 0]])
    """
    k = positive_integer("k", k)
    threads = thread_count(threads)
    values = real_array(matrix, "matrix")
    if values.ndim != 2 or not values.size or kind_of(values):
        found = f"{values.dtype} of shape {values.shape}"
        raise ValueError(f"matrix must be numbers in rows and columns, not {found}")
    count, width = values.shape
    size = width if group_size is None else positive_integer("group_size", group_size)
    spread = None if weights is None else _broadcast_weights(weights, values.shape)
    dtype = np.float64 if values.dtype.kind == "f" and values.itemsize == 8 else np.float32
    codebooks = np.empty((count, -(-width // size), k), dtype)
    codes = np.empty(values.shape, np.min_scalar_type(k - 1))

    def solve(span: slice) -> None:
        report_progress("quantising", span.start / count)
        if not np.isfinite(values[span]).all():
            row, column = np.argwhere(~np.isfinite(values[span]))[0]
            value = values[span][row, column]
            raise InputError(Cell(span.start + row, column), f" is {value}; values must be finite")
        for groups, columns, length in _group_runs(width, size):
            rows, batch_weights = np.array(values[span, columns], np.float64, order="C"), None
            if spread is not None:
                batch_weights = np.array(spread[span, columns], np.float64, order="C")
                check_weight_values(batch_weights, Place(span.start))
                batch_weights = batch_weights.reshape(-1, length)
            books, labels = _solve_batch(rows.reshape(-1, length), batch_weights, k)
            codebooks[span, groups] = books.reshape(len(rows), -1, k)
            codes[span, columns] = labels.reshape(rows.shape)

    with progress_bar(progress):
        parallel_map(solve, spans(count, BATCH_CELLS // max(width, codebooks[0].size)), threads)
    return codebooks[:, 0] if group_size is None else _grouped(codebooks, size), codes


def _group_size(width: int, groups: int, given: int | None) -> int:
    """The group size that parts `width` columns into `groups`."""
    least = -(-width // groups)
    if given is not None:
        if -(-width // positive_integer("group_size", given)) != groups:
            raise ValueError(
                f"group_size={given} does not part {width} columns into {groups} groups"
            )
        return given
    if groups > 1 and -(-width // (least + 1)) == groups:
        raise ValueError(
            f"{groups} groups of {width} columns can have several sizes; pass group_size"
        )
    return _group_size(width, groups, least)


def dequantize(codebooks: Any, codes: Any, *, group_size: int | None = None) -> Array:
    """Rebuild the matrix. Pass `group_size` for grouped codebooks that were stored and read back.

    >>> dequantize([[1.5, 9.0]], [[0, 0, 1]]).tolist()
    [[1.5, 1.5, 9.0]]
    """
    books, codes = np.asarray(unmasked(codebooks)), np.asarray(unmasked(codes))
    shaped = books.ndim in (2, 3) and codes.ndim == 2 and len(books) == len(codes)
    if not (shaped and books.size and codes.size):
        raise ValueError(
            f"codebooks of shape {books.shape} do not go with codes of shape {codes.shape}"
        )
    books = np.ascontiguousarray(books).reshape(len(books), -1, books.shape[-1])
    (count, groups, k), width = books.shape, codes.shape[1]
    if codes.dtype.kind not in "iu" or codes.min() < 0 or codes.max() >= k:
        found = f"{codes.dtype} from {codes.min()} to {codes.max()}"
        raise ValueError(f"codes must be integers from 0 to {k - 1}, not {found}")
    size = _group_size(
        width, groups, getattr(codebooks, "group_size", None) if group_size is None else group_size
    )
    matrix, offsets = np.empty(codes.shape, books.dtype), np.arange(width) // size * k

    def rebuild(span: slice) -> None:
        places = np.add.outer(np.arange(span.stop - span.start) * groups * k, offsets)
        np.add(places, codes[span], out=places, casting="unsafe")
        books[span].take(places, out=matrix[span], mode="clip")

    parallel_map(rebuild, spans(count, BATCH_CELLS // width), thread_count(None))
    return matrix
