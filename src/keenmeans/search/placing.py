"""Placing rows among given centres: float32 as a filter, and float64 where it leaves a doubt."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ..arrays import Array, Floats, Labels, frozen, plain
from ..native.threads import parallel_map, spans
from .assignment import Assignment
from .cloud import DOT_FORM_FROM, Cloud, Clusters, clusters_at, new_cloud
from .exactly import PANEL, all_distances, copy_scaled, panels_of
from .frame import Frame, frame_around

CHUNK_CELLS = 1 << 17  # a converted chunk stays in the cache


class Ruler:
    """Centres, in the forms that measuring against them needs."""

    def __init__(self, centers: Floats) -> None:
        self.centers = plain(centers)

    @cached_property
    def panels(self) -> Floats:
        return panels_of(self.centers)

    @cached_property
    def filter(self) -> tuple[Frame, Clusters]:
        frame = frame_around(self.centers)
        return frame, clusters_at(self._cloud(0), frame.enter(self.centers))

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
            return Ruler(np.ldexp(self.centers, self.exponent)).decide(scaled)
        distances = np.empty((len(values), len(self.centers)))
        self.fill_distances(values, distances)
        nearest: Array = distances.argmin(axis=1)
        return nearest

    def nearest(self, values: Array) -> Array:
        if values.size * len(self.centers) < 1 << 16:
            return self.decide(values)
        (frame, clusters), cloud = self.filter, self._cloud(len(values))
        copy_scaled(values, np.arange(cloud.n, dtype=np.int32), *frame, cloud.points, cloud.norms)
        assignment = Assignment(cloud, len(self.centers), 1)
        assignment.update(clusters)
        self.settle_doubts(lambda which: frozen(values[which]), assignment, None)
        return assignment.bounds.nearest

    def settle_doubts(
        self, read: Callable[[Labels], Array], assignment: Assignment, numbers: Array | None
    ) -> None:
        """Decide the rows that are in doubt. The assignment calls our centre j numbers[j]."""
        doubtful = np.flatnonzero(~(assignment.bounds.slack > 0)).astype(np.int32)

        def settle(span: slice) -> None:
            found = self.decide(read(doubtful[span]))
            assignment.bounds.nearest[doubtful[span]] = found if numbers is None else numbers[found]

        size = max(CHUNK_CELLS // max(self.centers.shape), 4)
        parallel_map(settle, spans(len(doubtful), size), assignment.threads)
