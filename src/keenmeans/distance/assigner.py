"""Placing rows among given centres: a quick filter, and float64 where it leaves a doubt."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from ..base.arrays import CHUNK_CELLS, Array, Floats, Labels, frozen, plain
from ..data.rows import Rows
from ..data.sparse_rows import SparseRows
from ..native.jit import kernel
from ..native.threads import WORK_PER_TASK, WORK_PER_THREAD, parallel_map, spans
from ..native.vectors import BLOCK, pointer, pointers
from .cloud import DOT_FORM_FROM, Cloud, Clusters, clusters_at, new_cloud
from .coordinates import Coordinates, coordinates_around
from .euclidean import PANEL, all_distances, own_distances, panels_of, scale_row
from .nearest import block_scratch, error_bounds, measure_block
from .products import entry_spans
from .sparse_centers import Lines, lines_of, sparse_measure


@kernel
def filter_rows(
    values: Array,
    origin: Floats,
    factor: float,
    cloud: Cloud,
    clusters: Clusters,
    errors: Floats,
    block: Array,
    indices: Labels,
    labels: Labels,
) -> None:
    """Label rows in float32, or with -1 if in doubt, passing them through a cloud of BLOCK rows."""
    points, groups, d, k = pointers(cloud), pointers(clusters), cloud.d, len(clusters.masses)
    rows, numbers, found = pointer(indices), pointer(indices) + BLOCK, pointer(block)
    for start in range(0, len(values), BLOCK):
        count = min(BLOCK, len(values) - start)
        for i in range(count):
            cells, rows[i] = pointer(values) + (start + i) * d, i
            points.norms[i] = scale_row(
                cells, pointer(origin), d, factor, points.points + i * d, cells + 1024
            )
        measure_block(points, groups, k, rows, count, pointer(errors), found, numbers)
        for i in range(count):
            pointer(labels)[start + i] = numbers[i] if found[BLOCK + i] > 0 else -1


class Assigner:
    """Centres, in the forms that measuring against them needs."""

    def __init__(self, centers: Floats) -> None:
        self.centers = plain(centers)
        self.lines: Lines | None = None

    @cached_property
    def panels(self) -> Floats:
        return panels_of(self.centers)

    @cached_property
    def filter(self) -> tuple[Coordinates, Clusters]:
        coordinates = coordinates_around(self.centers)
        return coordinates, clusters_at(self._cloud(0), coordinates.enter(self.centers))

    def _cloud(self, n: int) -> Cloud:
        d = self.centers.shape[1]
        return new_cloud(n, d, np.float32, np.empty(0), d >= DOT_FORM_FROM, False)

    @cached_property
    def exponent(self) -> int:
        """The power of two that brings centres at either end of float64's range towards 1."""
        largest = np.abs(self.centers).max()
        return -64 if largest > 1e300 else 600 if 0 < largest < 1e-290 else 0

    def _measure(self, values: Array, out: Array) -> None:
        all_distances(values, self.centers, self.panels, np.empty(4 * PANEL), out)

    def _decide(self, values: Array) -> Array:
        if self.exponent:
            with np.errstate(over="ignore"):
                scaled = plain(np.ldexp(values.astype(np.float64), self.exponent))
            return Assigner(np.ldexp(self.centers, self.exponent))._decide(scaled)
        distances = np.empty((len(values), len(self.centers)))
        self._measure(values, distances)
        nearest: Array = distances.argmin(axis=1)
        return nearest

    def decide(self, read: Callable[[Array], Array], which: Array, threads: int = 1) -> Labels:
        """`nearest` for these rows, with no filter."""
        labels = np.empty(len(which), np.int32)

        def settle(span: slice) -> None:
            values = read(which[span])
            labels[span] = self._decide(values)
            if not np.isfinite(values).all():
                labels[span][~np.isfinite(values).all(axis=1)] = -1

        batch = max(CHUNK_CELLS // max(self.centers.shape), 4)
        parallel_map(settle, spans(len(which), batch), threads)
        return labels

    def _filter(self, values: Array, labels: Labels) -> None:
        if values.size * len(self.centers) < 1 << 14:
            labels[:] = -1
            return
        (coordinates, clusters), cloud = self.filter, self._cloud(BLOCK)
        errors, scratch = error_bounds(cloud), block_scratch(cloud)
        filter_rows(values, *coordinates, cloud, clusters, errors, *scratch, labels)

    def nearest(self, rows: Rows) -> Labels:
        """Each row's nearest centre by float64 distance, the first of any that tie.

        A row that is not finite gets -1.
        """
        labels = np.empty(rows.n, np.int32)
        if isinstance(rows, SparseRows):

            def choose(span: slice, distances: Array) -> None:
                labels[span] = np.where(np.isfinite(distances[:, 0]), distances.argmin(axis=1), -1)

            self.visit_distances(rows, choose)
            doubtful = np.flatnonzero(labels < 0)
            labels[doubtful] = self.decide(rows.read, doubtful)
            return labels

        def place(span: slice) -> None:
            values, found = rows.read(span), labels[span]
            self._filter(values, found)
            if len(doubtful := np.flatnonzero(found < 0)):
                found[doubtful] = self.decide(lambda which: frozen(values[which]), doubtful)

        row_work = (len(self.centers) + 24) * (rows.d + 6)
        threads = rows.threads if rows.n * row_work > WORK_PER_THREAD else 1
        size = min(-(-rows.n // threads), WORK_PER_TASK // row_work)
        size = min(size, 2 * CHUNK_CELLS // rows.d) if rows.ready is None else size
        parallel_map(place, spans(rows.n, max(size, 256)), threads)
        return labels

    def visit_distances(
        self, rows: Rows, visit: Callable[[slice, Array], None], table: Array | None = None
    ) -> None:
        """Visit spans of the rows with their distances to every centre, kept in any `table`."""
        k = len(self.centers)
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
        table = np.empty((rows.n, len(self.centers)), dtype)
        self.visit_distances(rows, lambda *_: None, table)
        return table

    def own_distances(self, rows: Rows, labels: Labels) -> Floats:
        """Each row's distance to the centre of its label."""
        found = np.empty(rows.n)

        def pick(span: slice, distances: Array) -> None:
            found[span] = distances[np.arange(len(distances)), labels[span]]

        def measure(span: slice) -> None:
            own_distances(rows.read(span), self.centers, labels[span], found[span])

        if isinstance(rows, SparseRows):
            self.visit_distances(rows, pick)
        else:
            rows.each_chunk(measure, rows.n)
        return found


def placed(labels: Labels) -> Labels:
    """The labels of rows that were checked, though a transform may yet have overflowed on them."""
    if labels.min(initial=0) < 0:
        raise ValueError("a row is too far from the fitted data for float64 to hold it once scaled")
    return labels
