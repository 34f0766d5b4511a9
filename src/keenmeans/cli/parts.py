"""A sheet that is too large to load, as a source of pieces."""

import itertools
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..base.arrays import Array
from ..data.sources import PIECE_CELLS, LocalSource, Piece
from ..data.spec import Place
from ..data.table import Table
from ..native.threads import parallel_map, spans
from .tables.sheet import Part, Sheet

Converter: TypeAlias = Callable[[Any, int], Array]  # from a table and its first row to numbers


class _Stretch(NamedTuple):
    rows: int
    read: Callable[[slice], Array]
    is_whole: bool = False  # it is best read in one piece


def _read_spilled(path: Path, dtype: Any, d: int, span: slice) -> Array:
    count, offset = (span.stop - span.start) * d, span.start * d * np.dtype(dtype).itemsize
    return np.fromfile(path, dtype, count, offset=offset).reshape(-1, d)


def _read_mapped(array: Callable[[], Array], columns: list[int], span: slice) -> Array:
    values = array()[span]
    return values if columns == list(range(values.shape[1])) else values[:, columns]


class PartSource(LocalSource):
    """Text, and row groups larger than a piece, are turned into numbers once, in `scratch`."""

    def __init__(
        self,
        sheet: Sheet,
        header: Table,
        columns: list[int],
        weighted: bool,
        convert: Converter,
        scratch: Path,
        threads: int,
        is_plain: bool,
    ) -> None:
        """With `weighted`, the last of `columns` has the weights. `is_plain` arrays need no
        converting.
        """
        self.header, self.weighted, self.threads = header, weighted, threads
        d = header.values.shape[1] + weighted
        firsts = [0, *itertools.accumulate(p.rows for p in sheet.parts)]
        self.piece_rows = max(PIECE_CELLS // (1 if sheet.kind == "npy" else 4) // d, 1)

        def arrays(part: Part, first: int) -> Iterator[Array]:
            for table in part.tables(None if sheet.is_typed_by_hand else columns):
                if table.num_rows:
                    yield convert(table, first)
                first += table.num_rows

        def stretch(number: int) -> _Stretch:
            part, first = sheet.parts[number], firsts[number]
            if part.array and is_plain:
                return _Stretch(part.rows, partial(_read_mapped, part.array, columns))
            if sheet.kind == "parquet" and part.rows <= 4 * self.piece_rows:
                return _Stretch(
                    part.rows, lambda span: np.concatenate(list(arrays(part, first)))[span], True
                )
            dtype = header.values.dtype if sheet.kind == "parquet" and not weighted else np.float64
            with (path := scratch / f"part{number}").open("wb") as file:
                for values in arrays(part, first):
                    values.astype(dtype, copy=False).tofile(file)
            return _Stretch(part.rows, partial(_read_spilled, path, dtype, d))

        filled = [number for number, part in enumerate(sheet.parts) if part.rows]
        self.stretches = parallel_map(stretch, filled, threads)
        self.starts = [*(firsts[number] for number in filled), sheet.rows]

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

    def read(self, span: slice) -> Piece:
        first, stop = np.searchsorted(self.starts, [span.start + 1, span.stop]) - [1, 0]
        parts = (
            own.read(slice(max(span.start - start, 0), min(span.stop - start, own.rows)))
            for start, own in zip(self.starts[first:stop], self.stretches[first:stop], strict=True)
        )
        # A view would keep its file open, and a piece may span thousands of files.
        values = next(parts) if stop - first == 1 else np.concatenate(list(map(np.array, parts)))
        if not self.weighted:
            return Piece(values, None, Place(span.start))
        return Piece(*without_missing_weights(values[:, :-1], values[:, -1]), Place(span.start))


def without_missing_weights(values: Array, weights: Array) -> tuple[Array, Array]:
    """Make a row missing if its weight is."""
    missing = np.isnan(weights)
    if not missing.any():
        return values, weights
    return np.where(missing[:, None], np.nan, values), np.where(missing, 0.0, weights)
