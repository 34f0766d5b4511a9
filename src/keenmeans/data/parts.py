"""Files that are read part by part, as a source of pieces."""

import itertools
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..base.arrays import Array
from ..native.threads import parallel_map, spans
from .capacity import fits_in_memory
from .sampling import lots
from .sources import PIECE_CELLS, ArraySource, LocalSource, Piece, Source
from .spec import Place
from .table import Table
from .weights import read_weights

BATCH_CELLS = 1 << 21


class Part(NamedTuple):
    rows: int
    tables: Callable[[list[int] | None], Iterable[Any]]  # of some columns or all, in batches
    array: Callable[[], Array] | None = None  # all of it, if it is plain numbers already


class Conversion(NamedTuple):
    """How parts become numbers."""

    columns: list[int] | None  # to read
    convert: Callable[[Any, int], Array] | None  # a table and its first row; None for plain arrays
    dtype: Any  # that holds them
    has_weights: bool = False  # as a last column
    is_dear: bool = False  # so that it is to be done only once


class _Stretch(NamedTuple):
    rows: int
    read: Callable[[slice], Array]
    is_whole: bool = False  # it is best read in one piece


def _read_spilled(path: Path, dtype: Any, d: int, span: slice) -> Array:
    count, offset = (span.stop - span.start) * d, span.start * d * np.dtype(dtype).itemsize
    return np.fromfile(path, dtype, count, offset=offset).reshape(-1, d)


def _read_mapped(array: Callable[[], Array], columns: list[int] | None, span: slice) -> Array:
    values = array()[span]
    return values if columns in (None, list(range(values.shape[1]))) else values[:, columns]


class PartSource(LocalSource):
    """What is dear to convert, or larger than a piece, is kept as numbers in a scratch folder."""

    def __init__(
        self,
        parts: list[Part],
        header: Table,
        conversion: Conversion,
        threads: int,
        weights: Array | None = None,
    ) -> None:
        self.header, self.conversion, self.threads = header, conversion, threads
        self.parts = parts
        self.weights, self.weighted = weights, conversion.has_weights or weights is not None
        self.d = header.values.shape[1] + conversion.has_weights
        firsts = [0, *itertools.accumulate(part.rows for part in parts)]
        self.piece_rows = max(PIECE_CELLS // (4 if conversion.convert else 1) // self.d, 1)
        self.fits = fits_in_memory(firsts[-1], self.d, np.dtype(conversion.dtype).itemsize)
        self.scratch = tempfile.TemporaryDirectory(prefix="keenmeans-")
        weakref.finalize(self, self.scratch.cleanup)
        filled = [(part, first) for part, first in zip(parts, firsts, strict=False) if part.rows]
        self.stretches = parallel_map(lambda pair: self._stretch(*pair), filled, threads)
        self.starts = [*(first for _, first in filled), firsts[-1]]

    def _stretch(self, part: Part, first: int) -> _Stretch:
        columns, convert, dtype, _, is_dear = self.conversion
        if convert is None:
            assert part.array is not None
            return _Stretch(part.rows, partial(_read_mapped, part.array, columns))

        def arrays() -> Iterator[Array]:
            start = first
            for table in part.tables(columns):
                if table.num_rows:
                    yield convert(table, start).astype(dtype, copy=False)
                start += table.num_rows

        if not is_dear and (self.fits or part.rows <= 4 * self.piece_rows):
            return _Stretch(part.rows, lambda span: np.concatenate(list(arrays()))[span], True)
        with (path := Path(self.scratch.name, f"rows{first}")).open("wb") as file:
            for values in arrays():
                values.tofile(file)
        return _Stretch(part.rows, partial(_read_spilled, path, dtype, self.d))

    def loaded_if_it_fits(self) -> Source:
        """A single mapped array is read in place."""
        if not self.fits:
            return self
        if len(self.stretches) == 1:
            values = self._read_cells(slice(0, self.rows))
        else:
            values = np.empty((self.rows, self.d), self.conversion.dtype)
            parallel_map(
                lambda span: np.copyto(values[span], self._read_cells(span)),
                self.spans,
                self.threads,
            )
        values, weights, _ = self._piece(values, slice(0, self.rows))
        weights = read_weights(weights, self.rows)
        return ArraySource(self.header._replace(values=values), weights, self.threads)

    @cached_property
    def spans(self) -> list[slice]:
        """Small parts go together, and large ones are cut."""
        ends = [0]
        for start, (rows, _, is_whole) in zip(self.starts, self.stretches, strict=False):
            for span in [slice(0, rows)] if is_whole else spans(rows, self.piece_rows):
                if len(ends) > 1 and start + span.stop - ends[-2] <= self.piece_rows:
                    ends.pop()
                ends.append(start + span.stop)
        return [slice(*pair) for pair in itertools.pairwise(ends)]

    def frame_sample(self, share: float) -> Any:
        return None if self.conversion.convert is None else drawn_rows(self.parts, share)

    def _read_cells(self, span: slice) -> Array:
        first, stop = np.searchsorted(self.starts, [span.start + 1, span.stop]) - [1, 0]
        parts = (
            own.read(slice(max(span.start - start, 0), min(span.stop - start, own.rows)))
            for start, own in zip(self.starts[first:stop], self.stretches[first:stop], strict=True)
        )
        # A view would keep its file open, and a piece may span thousands of files.
        return next(parts) if stop - first == 1 else np.concatenate(list(map(np.array, parts)))

    def _piece(self, values: Array, span: slice) -> Piece:
        if self.conversion.has_weights:
            return Piece(*without_missing_weights(values[:, :-1], values[:, -1]), Place(span.start))
        return Piece(
            values, None if self.weights is None else self.weights[span], Place(span.start)
        )

    def read(self, span: slice) -> Piece:
        return self._piece(self._read_cells(span), span)


def telling_start(parts: list[Part], columns: list[int] | None) -> Any:
    """The first batch and, for any column that is null there, the first in which it is not."""
    import pyarrow as pa

    def is_blank(table: Any, f: int) -> bool:
        return bool(table.column(f).null_count == table.num_rows)

    start = next(table for part in parts for table in part.tables(columns) if table.num_rows)
    for f, column in enumerate(columns or range(start.num_columns)):
        if is_blank(start, f):
            filled = (own for own in parts if not all(is_blank(x, 0) for x in own.tables([column])))
            tables = (x for own in filled for x in own.tables(columns) if not is_blank(x, f))
            start = pa.concat_tables([start, *itertools.islice(tables, 1)])
    return start


def drawn_rows(parts: list[Part], share: float) -> Any:
    """A table of Arrow, with every column of the rows that `sampled` draws."""
    import pyarrow as pa

    from .arrow import taken

    drawn, first = [], 0
    for table in (table for part in parts for table in part.tables(None)):
        drawn.append(taken(table, np.flatnonzero(lots(Place(first), table.num_rows) < share)))
        first += table.num_rows
    return pa.concat_tables(drawn, promote_options="permissive")


def without_missing_weights(values: Array, weights: Array) -> tuple[Array, Array]:
    """Make a row missing if its weight is."""
    missing = np.isnan(weights)
    if not missing.any():
        return values, weights
    return np.where(missing[:, None], np.nan, values), np.where(missing, 0.0, weights)
