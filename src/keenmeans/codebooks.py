"""`codebook`: product and residual codes for vectors."""

import numbers
import os
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from .base.arrays import Array, Floats, exact_float, frozen
from .base.checks import one_of, positive_integer
from .base.errors import InputError, Setting, nothing_to_cluster
from .data.opening import open_data, rows_of
from .data.sources import Piece
from .data.spec import Place, check_columns
from .fit.codebooks import TASK_ROWS, fit_book
from .fit.dataset import spec_for, wanted_by
from .fit.options import on_points, read_options
from .fit.refusals import CODEBOOKS, refuse
from .model.books import BOOK_OBJECTIVES, Book, save_book
from .native.cores import thread_count, threads_for
from .native.progress import progress_bar
from .native.threads import parallel_map, spans
from .objectives import SQUARED

MOST_LEVELS, FEW_ROWS = 256, 32
_FLOATS = np.dtype(np.float32), np.dtype(np.float64)


class Codebook:
    """The immutable result of `codebook`. It holds no reference to the data."""

    __slots__ = ("_book", "_codes", "_dtype")

    def __init__(self, book: Book, codes: Array | None) -> None:
        self._book, self._dtype = book, np.min_scalar_type(book.centers.shape[2] - 1)
        self._codes = None if codes is None else codes.astype(self._dtype)

    @property
    def codes(self) -> Array:
        """The training rows', of shape (n, levels × parts), level by level."""
        if self._codes is None:
            raise AttributeError("a saved codebook keeps no codes; get them with book.encode(data)")
        return frozen(self._codes)

    @property
    def centers(self) -> Floats:
        """Of shape (levels, parts, k, d / parts)."""
        return frozen(self._book.centers)

    @property
    def error(self) -> float:
        """The mean squared distance from a training row to what its code stands for."""
        return self._book.error

    def _encode_piece(self, piece: Piece, threads: int) -> Array:
        book, rows = self._book, rows_of(piece.values, self._book.spec.transform, threads)
        levels, parts, _, _ = book.centers.shape
        codes, dtype = (
            np.empty((rows.n, levels * parts), self._dtype),
            exact_float(piece.values.dtype),
        )

        def encode(span: slice) -> None:
            found = book.encode(np.asarray(rows.read(span), dtype))
            if found is None:
                rows.find_missing(book.spec, piece.place)
            assert found is not None
            codes[span] = found

        parallel_map(encode, spans(rows.n, min(TASK_ROWS, -(-rows.n // threads))), threads)
        return codes

    def encode(self, data: Any, *, threads: int | None = None) -> Array:
        """The codes of some vectors, or of one. Each level takes its nearest centres."""
        book = self._book
        is_plain = (
            type(data) is np.ndarray and data.shape[1:] == (book.d,) and data.dtype in _FLOATS
        )
        is_few = is_plain and len(data) <= FEW_ROWS and data.flags.carray
        if is_few and not book.spec.transform.unit and (codes := book.encode(data)) is not None:
            return codes.astype(self._dtype)
        is_list = (
            isinstance(data, list | tuple) and bool(data) and isinstance(data[0], numbers.Real)
        )
        if book.d > 1 and (is_list or (isinstance(data, np.ndarray) and data.ndim == 1)):
            one: Array = self.encode(np.asanyarray(data)[None], threads=threads)[0]
            return one
        threads = thread_count(threads_for(data, threads))
        source = open_data(data, None, threads, book.spec.wanted)
        check_columns(source.header, book.spec, book.d, "the codebook was trained on")
        source.check_order()
        own = threads if source.in_memory else 1
        return source.summed_up(partial(self._encode_piece, threads=own), np.concatenate)

    def decode(self, codes: Any, *, threads: int | None = None) -> Array:
        """The vectors that codes stand for: float32, unless the training rows were wider."""
        levels, parts, k, _ = self._book.centers.shape
        given, count = np.asarray(codes), levels * parts
        if given.ndim not in (1, 2) or given.shape[-1] != count:
            raise ValueError(f"codes must have shape (n, {count}) or ({count},), not {given.shape}")
        if given.dtype.kind not in "iu":
            raise TypeError(f"codes must be integers, not {given.dtype}")
        if given.size and not 0 <= int(given.min()) <= int(given.max()) < k:
            raise ValueError(f"codes run from 0 to {k - 1}, not {given.min()} to {given.max()}")
        values = self._book.decode(
            given.reshape(-1, count), thread_count(threads_for(given, threads))
        )
        return values.reshape(*given.shape[:-1], self._book.d)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it, without codes, for `keenmeans.load`: binary as .npz, or else JSON."""
        save_book(self._book, path)

    def __repr__(self) -> str:
        levels, parts, k, _ = self._book.centers.shape
        return f"Codebook(k={k}, parts={parts}, levels={levels}, error={self.error:.6g})"


def _check_shape(n: int, d: int, shape: tuple[int, int, int], unique: bool) -> None:
    levels, parts, k = shape
    if not n or not d:
        raise nothing_to_cluster(0)
    if d % parts:
        near = sorted((p for p in range(1, d + 1) if not d % p), key=lambda p: abs(p - parts))[:2]
        cause = (
            f" must divide the {d} columns evenly, as {' and '.join(map(str, sorted(near)))} would"
        )
        raise InputError(Setting("parts", parts), cause)
    if levels > MOST_LEVELS:
        raise InputError(Setting("levels", levels), f" is more than the limit, {MOST_LEVELS}")
    if k > n:
        raise ValueError(f"k={k} is more than the number of rows, {n}")
    if unique and (count := k ** min(levels * parts, 32)) < n:
        sums = f"{k} ^ {levels * parts} = {count:,} codes are fewer than the {n:,} rows"
        raise InputError(Setting("unique", True), f" cannot be met: {sums}")


def codebook(
    data: Any,
    k: int | np.integer[Any],
    *,
    parts: int = 1,
    levels: int = 1,
    unique: bool = False,
    weights: Any = None,
    objective: str = "squared",
    effort: str = "default",
    columns: Sequence[str] | None = None,
    balance: bool | float = False,
    min_size: Any = None,
    max_size: Any = None,
    seed: int = 0,
    threads: int | None = None,
    progress: bool | None = None,
) -> Codebook:
    """Learn k centres for each of `parts` runs of the columns, at each of `levels`.

    Each level codes what the earlier ones left. With `unique`, every training row gets a code of
    its own. Under objective="cosine", rows are first scaled to unit length. The other options are
    as in `cluster`, and hold for each part of each level.

    >>> book = codebook([[0, 1], [0, 9], [5, 1], [5, 9]], 2, parts=2)
    >>> book.codes.tolist(), book.decode(book.encode([[4, 2]])).tolist()
    ([[0, 0], [0, 1], [1, 0], [1, 1]], [[5.0, 1.0]])
    """
    shape = (
        positive_integer("levels", levels),
        positive_integer("parts", parts),
        positive_integer("k", k),
    )
    one_of("unique", unique, (True, False))
    one_of("objective", objective, BOOK_OBJECTIVES)
    given: dict[str, Any] = {
        "seed": seed,
        "threads": threads,
        "progress": progress,
        "columns": columns,
    }
    options = read_options(
        objective, effort, **given, balance=balance, min_size=min_size, max_size=max_size
    )
    source = open_data(data, weights, options.threads, wanted_by(options, None))
    refuse(
        "chunks", CODEBOOKS, not source.in_memory and "a codebook", "train it on some of the rows"
    )
    spec, (values, own_weights, _) = spec_for(source.header, options), source.whole()
    if spec.kinds:
        raise TypeError("a codebook needs plain numbers, not times, durations or categories")
    _check_shape(values.shape[0], values.shape[1], shape, unique)
    source.check_order()
    spec, rows = (
        spec._replace(missing="refuse", flat=False),
        rows_of(values, spec.transform, options.threads),
    )
    rows.find_missing(spec, Place())
    rests = np.empty(values.shape, exact_float(values.dtype))
    rows.each_chunk(lambda span: np.copyto(rests[span], rows.read(span)), rows.n)
    with progress_bar(options.progress):
        squared = on_points(options)._replace(objective=SQUARED)
        centers, prices, codes = fit_book(rests, own_weights, shape, bool(unique), squared)
    squares = np.concatenate(
        rows.each_chunk(lambda s: np.einsum("ij,ij->i", rests[s], rests[s], dtype=float), rows.n)
    )
    error = float(
        np.average(
            squares, weights=None if own_weights is None else own_weights / own_weights.max()
        )
    )
    return Codebook(Book(spec, centers, prices, error, rests.dtype == np.float32), codes)
