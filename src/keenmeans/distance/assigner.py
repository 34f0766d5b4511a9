"""Placing rows among given centres: a quick filter, and float64 where it leaves a doubt."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from ..base.arrays import CHUNK_CELLS, Array, Floats, Labels, frozen, plain
from ..data.rows import Rows
from ..data.sparse_rows import SparseRows
from ..native.threads import WORK_PER_TASK, WORK_PER_THREAD, checkpoint, parallel_map, spans
from .coordinates import coordinates_around
from .euclidean import PANEL, all_distances, least_columns, own_distances, panels_of
from .float_filter import float_filter
from .products import entry_spans
from .rounding import KIND, MOST_FEATURES
from .shortlist import MOST_RANKED, byte_filter
from .sparse_centers import Lines, lines_of, sparse_measure

# Features and centres, from which bytes are the quicker filter. Without instructions for them,
# they need nearly a whole sweep of centres.
BYTES_FROM = 32, (24 if KIND.feature else 48)


class Assigner:
    """Centres, prepared on first use in the forms that measuring against them needs."""

    def __init__(self, centers: Floats) -> None:
        self.centers, (self.k, self.d) = plain(centers), centers.shape
        self.lines: Lines | None = None
        self.most_ranked = min(MOST_RANKED, self.k) if self.d <= MOST_FEATURES else 0  # by bytes

    def __reduce__(self) -> tuple[Any, ...]:
        return Assigner, (self.centers,)

    @cached_property
    def panels(self) -> Floats:
        return panels_of(self.centers)

    @cached_property
    def by_floats(self) -> Callable[[Array, Labels], None]:
        return float_filter(self.centers, coordinates_around(self.centers))

    @cached_property
    def by_bytes(self) -> Callable[[Array, Labels], int]:
        return byte_filter(self.centers, coordinates_around(self.centers))

    @cached_property
    def exponent(self) -> int:
        """The power of two that brings centres at either end of float64's range towards 1."""
        largest = np.abs(self.centers).max()
        return -64 if largest > 1e300 else 600 if 0 < largest < 1e-290 else 0

    def _measure(self, values: Array, out: Array) -> None:
        all_distances(values, self.centers, self.panels, np.empty(4 * PANEL), out)

    def _decide(self, values: Array, out: Labels) -> None:
        if self.exponent:
            with np.errstate(over="ignore"):
                scaled = plain(np.ldexp(values.astype(np.float64), self.exponent))
            return Assigner(np.ldexp(self.centers, self.exponent))._decide(scaled, out)
        distances = np.empty((len(values), self.k))
        self._measure(values, distances)
        return least_columns(distances, out)

    def decide(
        self, read: Callable[[Array], Array], which: Array, threads: int = 1, top: int = 1
    ) -> Labels:
        """`ranked` for these rows, with no filter."""
        found = np.empty((len(which), top), np.int32)

        def settle(span: slice) -> None:
            self._decide(values := read(which[span]), found[span])
            if not np.isfinite(values).all():
                found[span][~np.isfinite(values).all(axis=1)] = -1

        parallel_map(settle, spans(len(which), max(CHUNK_CELLS // max(self.k, self.d), 4)), threads)
        return found

    def _rank_sparse(self, rows: SparseRows, found: Labels) -> None:
        def choose(span: slice, distances: Array) -> None:
            least_columns(distances, found[span])
            found[span][~np.isfinite(distances[:, 0])] = -1

        self.visit_distances(rows, choose)
        doubtful = np.flatnonzero(found[:, 0] < 0)
        found[doubtful] = self.decide(rows.read, doubtful, 1, found.shape[1])

    def ranked(self, rows: Rows, top: int) -> Labels:
        """Each row's `top` nearest centres by float64 distance, the first of any that tie first.

        A row that is not finite gets -1.
        """
        found = np.empty((rows.n, top), np.int32)
        if isinstance(rows, SparseRows):
            self._rank_sparse(rows, found)
            return found
        small, row_work = rows.n * self.d * self.k < 1 << 14, (self.k + 24) * (self.d + 6)
        is_wide = self.d >= BYTES_FROM[0] and self.k >= BYTES_FROM[1]
        fill: Callable[[Array, Labels], Any] | None = None
        if not small and top <= self.most_ranked and (is_wide or 1 < top <= self.k // 16):
            fill, row_work = self.by_bytes, (self.k + 200) * (self.d + 32) // 4
        elif not small and top == 1:
            fill = self.by_floats

        def place(span: slice) -> None:
            checkpoint()
            values, own = rows.read(span), found[span]
            if fill:
                fill(values, own.reshape(-1))
            doubtful = np.flatnonzero(own[:, 0] < 0) if fill else np.arange(len(own))
            if len(doubtful):
                own[doubtful] = self.decide(
                    lambda which: frozen(values.take(which, 0)), doubtful, 1, top
                )

        threads = rows.threads if rows.n * row_work > WORK_PER_THREAD else 1
        size = WORK_PER_TASK // row_work
        size = min(size, 2 * CHUNK_CELLS // rows.d) if rows.ready is None else size
        parallel_map(place, spans(rows.n, min(max(size, 256), -(-rows.n // threads))), threads)
        return found

    def nearest(self, rows: Rows) -> Labels:
        return self.ranked(rows, 1).reshape(-1)

    def nearest_with_distances(self, rows: Rows) -> tuple[Labels, Floats]:
        labels = self.nearest(rows)
        return labels, self.own_distances(rows, labels)

    def visit_distances(
        self, rows: Rows, visit: Callable[[slice, Array], None], table: Array | None = None
    ) -> None:
        """Visit spans of the rows with their distances to every centre, kept in any `table`."""
        k = self.k
        parts = spans(rows.n, max(64, 2 * CHUNK_CELLS // max(k, min(rows.d, 1024))))
        fill = None
        if isinstance(rows, SparseRows):
            if self.lines is None:  # a model's rows all have the same shift
                self.lines = lines_of(
                    self.centers + rows.shift if np.any(rows.shift) else self.centers
                )
            parts, fill = entry_spans(rows.entries, k), sparse_measure(rows, self.lines)

        def measure(span: slice) -> None:
            out = np.empty((span.stop - span.start, k)) if table is None else table[span]
            fill(span, out) if fill else self._measure(rows.read(span), out)
            visit(span, out)

        parallel_map(measure, parts, rows.threads)

    def distances(self, rows: Rows, dtype: Any = np.float64) -> Array:
        """The (n, k) Euclidean distances."""
        table = np.empty((rows.n, self.k), dtype)
        self.visit_distances(rows, lambda *_: None, table)
        return table

    def own_distances(self, rows: Rows, labels: Labels) -> Floats:
        """Each row's distance to the centre of its label, or to those of its row of labels."""
        table = labels if labels.ndim == 2 else labels[:, None]
        found = np.empty(table.shape)

        def pick(span: slice, distances: Array) -> None:
            found[span] = np.take_along_axis(distances, table[span], axis=1)

        def measure(span: slice) -> None:
            own_distances(rows.read(span), self.centers, table[span], found[span])

        if isinstance(rows, SparseRows):
            self.visit_distances(rows, pick)
        else:
            work = rows.n * rows.d * table.shape[1]
            parts = spans(rows.n, 2 * CHUNK_CELLS // rows.d // table.shape[1])
            parallel_map(measure, parts, rows.threads if work > 4 * CHUNK_CELLS else 1)
        return found.reshape(labels.shape)


def placed(labels: Labels) -> Labels:
    """The labels of rows that were checked, though a transform may yet have overflowed on them."""
    if labels.min(initial=0) < 0:
        raise ValueError("a row is too far from the fitted data for float64 to hold it once scaled")
    return labels
