"""Dense rows as a problem to solve: their distinct form, working copy, means and labels."""

import math
from collections.abc import Iterator

import numpy as np

from ..base.arrays import CHUNK_CELLS, Array, Floats, Labels
from ..data.distinct import hash_rows, merge_rows
from ..data.rows import Rows
from ..distance.assigner import Assigner
from ..distance.cloud import DOT_FORM_FROM, Cloud, clusters_at, new_cloud
from ..distance.coordinates import Coordinates, coordinates_around, exact_coordinates
from ..distance.euclidean import copy_scaled
from ..fit.options import Options, Start
from ..native.threads import parallel_map, spans
from ..search.divide import divide
from ..search.race import explore
from .hamerly import Hamerly
from .moments import Moments, add_moments, heaviest_members, measure_moments, new_sums
from .partition import Partition, resolves
from .sums import clusters_of

MOMENT_PARTS = 16  # fixed, so that the order of summation does not depend on the threads


class Dense:
    def __init__(self, rows: Rows, weights: Floats | None, threads: int) -> None:
        first, second = np.empty(rows.n, np.uint64), np.empty(rows.n, np.uint64)
        rows.each_chunk(lambda span: hash_rows(rows.read(span), first[span], second[span]), rows.n)
        self.rows, self.threads = rows, threads
        self.distinct = merge_rows(first, second, weights)
        self.n = len(self.distinct.rows)
        self.coordinates: Coordinates
        self.hamerly: Hamerly

    def read(self, which: Labels) -> Array:
        return self.rows.read(self.distinct.rows[which])

    def _copy(self, coordinates: Coordinates, dtype: type) -> Cloud:
        rows, d = self.rows, self.rows.d
        self.coordinates = Coordinates(np.zeros(d), 1.0) if rows.transform.unit else coordinates
        cloud = new_cloud(self.n, d, dtype, self.distinct.weights, False, rows.transform.unit)

        def fill(span: slice) -> None:
            picked = rows.pick(self.distinct.rows[span])
            copy_scaled(
                *picked, *self.coordinates, cloud.points[span.start * d :], cloud.norms[span]
            )

        rows.each_chunk(fill, self.n)
        return cloud

    def _clouds(self) -> Iterator[tuple[Cloud, bool]]:
        """Working copies, from the quickest to the most precise, and whether each is the last."""
        cloud = self._copy(coordinates_around(self.rows.read(self.distinct.rows[:31])), np.float32)
        if cloud.norms.max() < 1e30:
            if cloud.d >= DOT_FORM_FROM:
                yield cloud._replace(by_dot=True), False
            yield cloud, False
        del cloud

        def extremes(span: slice) -> Array:
            chunk = self.rows.read(self.distinct.rows[span])
            return np.array([chunk.min(axis=0), chunk.max(axis=0)], np.float64)

        found = np.concatenate(self.rows.each_chunk(extremes, self.n))
        yield self._copy(exact_coordinates(found.min(axis=0), found.max(axis=0)), np.float64), True

    def search(self, k: int, options: Options) -> tuple[Labels, bool]:
        attempts = (explore(cloud, k, options, last) for cloud, last in self._clouds())
        partition, close_enough = next(filter(None, attempts))
        self.hamerly = partition.hamerly
        return partition.labels, close_enough

    def cells(self, k: int, seed: int) -> Labels:
        """The labels of a quick division into k < n cells."""
        for cloud, last in self._clouds():
            labels = divide(cloud, k, seed, self.threads)
            if last:
                break
            cells = clusters_of(cloud, labels, k, self.threads)
            probe = slice(0, 256)  # rows are in hash order, so these are a fair sample
            gaps = (
                cloud.points[: cloud.n * cloud.d].reshape(-1, cloud.d)[probe]
                - cells.centers[labels[probe], : cloud.d]
            )
            if resolves(cloud, float(np.square(gaps).sum(axis=1).mean() * cloud.weights.sum())):
                break
        return labels

    def approach(self, start: Start, options: Options) -> tuple[Labels, int, bool]:
        """Lloyd's iteration on the working copy, short of its last step.

        Returns the labels, the steps taken, and whether the next is within the tolerance.
        """
        k = len(start.centers)
        cloud, _ = next(self._clouds())
        sample = cloud._replace(
            n=2048, norms=cloud.norms[:2048], weights=cloud.weights[:2048], by_dot=False
        )
        self.hamerly = Hamerly(cloud, k, self.threads)
        labels = self.nearest(start.centers, np.arange(k))[0].copy()
        partition, before, steps = Partition(cloud, labels, k, self.hamerly), start.centers, 0
        for steps in range(min(start.most_steps, 2000)):
            options.progress("Lloyd's iteration", steps / (steps + 50))
            near = self.hamerly.bounds.near[: sample.n]
            if not resolves(sample, float(np.einsum("i,i,i->", near, near, sample.weights))):
                break  # the copy's means are too coarse, so the steps in float64 take over
            centers = self.coordinates.leave(partition.centers)
            if start.tolerance and np.square(centers - before).sum() <= start.tolerance:
                return labels, steps, True
            if steps + 1 == start.most_steps:
                break
            self.nearest(centers, np.arange(k))
            if not partition.follow(hold_doubtful=False)[0]:
                break
            before = centers
        return labels, steps, False

    def nearest(self, centers: Floats, order: Array) -> tuple[Labels, Array]:
        """Each row's nearest centre, the first in `order` of any that tie, and roughly how far."""
        hamerly = self.hamerly
        hamerly.update(clusters_at(hamerly.cloud, self.coordinates.enter(centers)))
        Assigner(centers[order]).settle_doubts(self.read, hamerly, order)
        return hamerly.bounds.nearest, hamerly.bounds.near

    def moments(self, labels: Labels, k: int) -> Moments:
        rows, (index, weights, _, _) = self.rows, self.distinct
        members = np.full(k, -1, np.int32)
        heaviest_members(weights, labels, members)
        anchors = self.read(members).astype(np.float64)
        parts = spans(
            self.n, max(2 * CHUNK_CELLS // rows.d, 32 * k, math.ceil(self.n / MOMENT_PARTS))
        )

        def add_up(part: slice, factor: float) -> Floats:
            sums = new_sums(k, rows.d)
            for chunk in rows.chunks(part.stop - part.start):
                span = slice(part.start + chunk.start, part.start + chunk.stop)
                add_moments(
                    *rows.pick(index[span]), weights[span], labels[span], anchors, factor, sums
                )
            return sums

        def sums_at(factor: float) -> Floats:
            sums, *others = parallel_map(lambda part: add_up(part, factor), parts, rows.threads)
            with np.errstate(all="ignore"):
                for other in others:
                    sums += other
            return sums

        return measure_moments(sums_at, anchors)
