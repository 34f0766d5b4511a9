"""Data as a sequence of pieces, which is all that the solvers fed by passes ask of it."""

import copy
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from ..base.arrays import Array, Floats, Labels, plain
from ..native.threads import Result, parallel_map, spans
from .spec import Place, Spec, find_missing
from .table import Table
from .weights import check_weight_values

BLOCK_CELLS = 1 << 18  # small enough for the cache, large enough that threads seldom want the GIL
PIECE_CELLS = 1 << 23
MOST_LABELS_IN_MEMORY = 1 << 26
UNORDERED = (
    "this lazy data may give its rows in another order each time, so labels and weights cannot be "
    "matched with them; call collect() on a lazy frame first, or persist() on Dask's"
)


class Block(NamedTuple):
    """Checked rows. `span` is where they are in their piece, less any that are `missing`."""

    span: slice
    missing: Array | None
    values: Array
    weights: Floats | None


class Piece(NamedTuple):
    values: Any  # (n, d), as stored; only a whole table in memory can be sparse
    weights: Array | None
    place: Place

    def block(self, span: slice, spec: Spec, check: bool = True) -> Block:
        place = self.place.after(span.start)
        values, weights = self.values[span], None
        missing = find_missing(values, spec, place) if check else None
        if self.weights is not None:
            weights = plain(self.weights[span])
            if check:
                check_weight_values(weights, place)
        if missing is not None:
            values = values[~missing]
            weights = None if weights is None else plain(weights[~missing])
        return Block(span, missing, values, weights)

    def blocks(self, spec: Spec, cells: int = BLOCK_CELLS, check: bool = True) -> Iterator[Block]:
        n, d = self.values.shape
        return (self.block(span, spec, check) for span in spans(n, cells // d))


class Source(ABC):
    """Rows that can be read many times over, piece by piece."""

    header: Table  # its values tell the width and the dtype, and need have no rows
    weighted: bool
    in_memory = False
    has_fixed_order = True  # whether the user's data gives its rows in this order every time

    @property
    @abstractmethod
    def rows(self) -> int:
        """How many there are, the missing too."""

    def converted(self, convert: Callable[[Table], Table]) -> "Source":
        """The same rows in another form."""
        return ConvertedSource(self, convert)

    def frame_sample(self, share: float) -> Any:
        """A dataframe with every column of the rows that `sampled` draws, if it has more."""
        return None

    def summed_up(
        self, visit: Callable[[Piece], Result], merge: Callable[[Sequence[Result]], Result]
    ) -> Result:
        """`fold`, but with rows in memory as one piece, so that their order need not tell."""
        return visit(self.whole()) if self.in_memory else self.fold(visit, merge)

    def whole(self) -> Piece:
        """All the rows at once."""
        advice = "use predict, or apply this to each chunk or shard"
        raise TypeError(f"this needs data in memory, not Dask's or more than fits; {advice}")

    def check_order(self) -> None:
        """Before anything is matched with the user's rows by position."""
        if not self.has_fixed_order:
            raise ValueError(UNORDERED)

    @abstractmethod
    def fold(
        self,
        visit: Callable[[Piece], Result],
        merge: Callable[[Sequence[Result]], Result],
        is_bulky: bool = False,
    ) -> Result:
        """Visit every piece and merge the results, in an order that depends on the pieces alone.

        Few results are held at once if each `is_bulky`.
        """

    @abstractmethod
    def label(self, function: Callable[[Piece], Labels]) -> Any:
        """One label for each row."""


def _on_converted(
    function: Callable[[Piece], Result],
    convert: Callable[[Table], Table],
    header: Table,
    piece: Piece,
) -> Result:
    first, n = piece.place.first_row, len(piece.values)
    aside = None if header.aside is None else header.aside[first : first + n]
    return function(
        piece._replace(values=convert(header._replace(values=piece.values, aside=aside)).values)
    )


class ConvertedSource(Source):
    """Another's pieces, each converted as it is read."""

    def __init__(self, given: Source, convert: Callable[[Table], Table]) -> None:
        self.given, self.convert = given, convert
        self.weighted, self.has_fixed_order = given.weighted, given.has_fixed_order
        self.empty = given.header._replace(values=given.header.values[:0], unseen=())
        self.header = convert(self.empty._replace(aside=None))._replace(aside=given.header.aside)

    @property
    def rows(self) -> int:
        return self.given.rows

    def frame_sample(self, share: float) -> Any:
        return self.given.frame_sample(share)

    def fold(
        self,
        visit: Callable[[Piece], Result],
        merge: Callable[[Sequence[Result]], Result],
        is_bulky: bool = False,
    ) -> Result:
        return self.given.fold(
            partial(_on_converted, visit, self.convert, self.empty), merge, is_bulky
        )

    def label(self, function: Callable[[Piece], Labels]) -> Any:
        return self.given.label(partial(_on_converted, function, self.convert, self.empty))


class LocalSource(Source):
    """Pieces that this process reads, a few at a time, on several threads."""

    threads: int

    @property
    @abstractmethod
    def spans(self) -> list[slice]:
        """Where each piece's rows are in the whole."""

    @abstractmethod
    def read(self, span: slice) -> Piece:
        """The rows of one of `spans`."""

    @property
    def rows(self) -> int:
        return int(self.spans[-1].stop)

    def fold(
        self,
        visit: Callable[[Piece], Result],
        merge: Callable[[Sequence[Result]], Result],
        is_bulky: bool = False,
    ) -> Result:
        merged: list[Result] = []
        for batch in spans(len(self.spans), self.threads if is_bulky else 16):
            found = parallel_map(
                lambda span: visit(self.read(span)), self.spans[batch], self.threads
            )
            for group in [[each] for each in found] if is_bulky else [found]:
                merged = [merge(merged + group)]
        return merged[0]

    def label(self, function: Callable[[Piece], Labels]) -> Labels:
        n = self.rows
        if len(self.spans) == 1 and n <= MOST_LABELS_IN_MEMORY:
            return function(self.read(self.spans[0]))
        if n <= MOST_LABELS_IN_MEMORY:
            labels = np.empty(n, np.int32)
        else:
            with tempfile.TemporaryFile() as scratch:
                labels = np.memmap(scratch, np.int32, "w+", shape=n)

        def fill(span: slice) -> None:
            labels[span] = function(self.read(span))

        parallel_map(fill, self.spans, self.threads)
        return labels


class ArraySource(LocalSource):
    """An array or sparse matrix in memory, or an array mapped from a large file."""

    def __init__(
        self, table: Table, weights: Array | None, threads: int, in_memory: bool = True
    ) -> None:
        self.header, self.weights, self.weighted = table, weights, weights is not None
        self.threads, self.in_memory = threads, in_memory

    @cached_property
    def spans(self) -> list[slice]:
        n, d = self.header.values.shape
        return spans(n, min(PIECE_CELLS, max(-(-n * d // 16), 1 << 19)) // d) or [slice(0, 0)]

    def converted(self, convert: Callable[[Table], Table]) -> Source:
        if not self.in_memory:
            return super().converted(convert)
        source = copy.copy(self)
        source.header = convert(self.header)
        return source

    def whole(self) -> Piece:
        return Piece(self.header.values, self.weights, Place())

    def read(self, span: slice) -> Piece:
        weights = None if self.weights is None else self.weights[span]
        return Piece(self.header.values[span], weights, Place(span.start))


def weightless(source: Source, is_left_out: Array, threads: int) -> Source:
    """The same rows in memory, of which some have no weight."""
    weights = source.whole().weights
    weights = np.where(is_left_out, 0.0, 1.0 if weights is None else weights)
    lighter = ArraySource(source.header, weights, threads)
    lighter.has_fixed_order = source.has_fixed_order
    return lighter
