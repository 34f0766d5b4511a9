"""Lloyd's step for dense rows in memory: a working copy filters, and float64 decides."""

import itertools
import math
from functools import partial

import numpy as np

from ..base.arrays import CHUNK_CELLS, Array, Floats, Labels, rows_by_label, summed
from ..data.distinct import Distinct
from ..distance.assigner import Assigner
from ..distance.cloud import Clusters, clusters_at
from ..distance.copies import Copy, least_resolved, working_copies
from ..native.threads import parallel_map, spans
from .hamerly import Hamerly
from .in_memory import MemoryStep
from .moments import add_picked, new_sums
from .partition import follow_nearest
from .sums import clusters_of

MOMENT_PARTS = 16  # fixed, so that the order of summation does not depend on the threads
MOST_ROUGH_STEPS = 2000
PROBE = 2048  # rows; they are in hash order, so the first are a fair sample


class DenseStep(MemoryStep):
    def __init__(
        self, distinct: Distinct, from_afar: bool, copy: Copy | None, hamerly: Hamerly | None
    ) -> None:
        """With no working copy, and few steps to take, it measures every row in each."""
        super().__init__(distinct)
        self.copy = next(working_copies(distinct)) if from_afar else copy
        self.hamerly = hamerly
        self.sums: Clusters | None = None  # of the working copy, while means are rough
        self.rough_steps = MOST_ROUGH_STEPS if from_afar else 0

    def assign(self, centers: Floats, order: Array) -> Array:
        if self.copy is None:
            return super().assign(centers, order)
        k, (cloud, coordinates, _) = len(centers), self.copy
        if self.hamerly is None or k != self.k:
            self.hamerly, self.sums = Hamerly(cloud, k, self.distinct.rows.threads), None
        self.hamerly.update(clusters_at(cloud, coordinates.enter(centers)))
        bounds = self.hamerly.bounds
        if len(doubtful := np.flatnonzero(~(bounds.slack > 0))):
            found = Assigner(centers[order]).decide(
                self.distinct.read, doubtful, self.hamerly.threads
            )
            bounds.nearest[doubtful] = order[found[:, 0]]
        if self.sums is None:
            return self.take(bounds.nearest, k)
        if follow_nearest(cloud, self.sums, bounds, self.labels, False)[0]:
            self.measured = None
        else:
            self.rough_steps = 0
        return self.sums.counts

    def rough_means(self) -> Floats | None:
        if self.copy is None or self.hamerly is None:
            return None
        cloud, coordinates, _ = self.copy
        if self.rough_steps:
            near, weights = self.hamerly.bounds.near[:PROBE], cloud.weights[:PROBE]
            probe = cloud._replace(norms=cloud.norms[:PROBE], weights=weights, by_dot=False)
            fine = np.einsum("i,i,i->", near, near, weights) > least_resolved(probe)
            self.rough_steps = self.rough_steps - 1 if fine else 0
        if not self.rough_steps:
            self.sums = None
            return None
        self.sums = self.sums or clusters_of(cloud, self.labels, self.k, self.hamerly.threads)
        return coordinates.leave(self.sums.centers[:, : cloud.d])

    def sums_around(self, members: Labels, anchors: Floats, factor: float) -> Floats:
        (rows, picks, weights), n, k = self.distinct[:3], self.distinct.n, self.k
        labels, size = self.labels, max(2 * CHUNK_CELLS // rows.d, math.ceil(n / MOMENT_PARTS))

        def add_up(part: slice, sums: Floats | None = None) -> Floats:
            sums = new_sums(k, rows.d) if sums is None else sums
            add_picked(rows, picks[part], weights[part], labels[part], anchors, factor, sums)
            return sums

        if size >= min(32 * k, n):
            return summed(parallel_map(add_up, spans(n, size), rows.copying_threads))
        # Sums for each part would outweigh its rows, so the parts are whole clusters.
        order, sums = rows_by_label(labels, k), new_sums(k, rows.d)
        picks, weights, labels = picks[order], weights[order], labels[order]
        ends = [*np.searchsorted(labels, labels[:: size // 2]).tolist(), n]
        parts = [slice(*pair) for pair in itertools.pairwise(ends)]
        parallel_map(partial(add_up, sums=sums), parts, rows.copying_threads)
        return sums
