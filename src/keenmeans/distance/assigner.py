"""Placing rows among given centres: float32 as a filter, and float64 where it leaves a doubt."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ..base.arrays import CHUNK_CELLS, Array, Floats, Labels, frozen, plain
from ..lloyd.hamerly import Hamerly
from ..native.jit import kernel
from ..native.threads import parallel_map, spans
from ..native.vectors import BLOCK, pointer, pointers
from .cloud import DOT_FORM_FROM, Cloud, Clusters, clusters_at, new_cloud
from .coordinates import Coordinates, coordinates_around
from .euclidean import PANEL, all_distances, panels_of, scale_row
from .nearest import block_scratch, error_bounds, measure_block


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

    def fill_distances(self, values: Array, out: Array) -> None:
        all_distances(values, self.centers, self.panels, np.empty(4 * PANEL), out)

    @cached_property
    def exponent(self) -> int:
        """The power of two that brings centres at either end of float64's range towards 1."""
        largest = np.abs(self.centers).max()
        return -64 if largest > 1e300 else 600 if 0 < largest < 1e-290 else 0

    def decide(self, values: Array) -> Array:
        if self.exponent:
            with np.errstate(over="ignore"):
                scaled = plain(np.ldexp(values.astype(np.float64), self.exponent))
            return Assigner(np.ldexp(self.centers, self.exponent)).decide(scaled)
        distances = np.empty((len(values), len(self.centers)))
        self.fill_distances(values, distances)
        nearest: Array = distances.argmin(axis=1)
        return nearest

    def fill_nearest(self, values: Array, labels: Labels) -> bool:
        """Label the rows. Returns False, leaving the labels unfinished, if one is not finite."""
        doubtful = np.arange(len(values)) if values.size * len(self.centers) < 1 << 14 else None
        if doubtful is None:
            (coordinates, clusters), cloud = self.filter, self._cloud(BLOCK)
            filter_rows(
                values,
                *coordinates,
                cloud,
                clusters,
                error_bounds(cloud),
                *block_scratch(cloud),
                labels,
            )
            doubtful = np.flatnonzero(labels < 0)
        for span in self._batches(len(doubtful)):
            rows = frozen(values[doubtful[span]])
            if not np.isfinite(rows).all():
                return False
            labels[doubtful[span]] = self.decide(rows)
        return True

    def _batches(self, count: int) -> list[slice]:
        return spans(count, max(CHUNK_CELLS // max(self.centers.shape), 4))

    def settle_doubts(
        self, read: Callable[[Labels], Array], hamerly: Hamerly, numbers: Array
    ) -> None:
        """Decide the rows that are in doubt. The hamerly calls our centre j numbers[j]."""
        doubtful = np.flatnonzero(~(hamerly.bounds.slack > 0)).astype(np.int32)

        def settle(span: slice) -> None:
            hamerly.bounds.nearest[doubtful[span]] = numbers[self.decide(read(doubtful[span]))]

        parallel_map(settle, self._batches(len(doubtful)), hamerly.threads)
