"""What the planner measures of a job's rows, each fact on a small sample and only if it is asked.

Columns say little, as zero columns and rotations change nothing in the problem.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array, Floats
from ..data.sparse_rows import SparseRows
from ..distance.cloud import WIDTH, Cloud, clusters_at, features, head_of, padded
from ..distance.copies import working_copies
from ..lloyd.hamerly import Hamerly
from ..native.jit import inlined, kernel
from ..native.vectors import Pointer, fma, iota, load, pointer, pointers, spread, store, total
from .job import Job

DENSITY_ROWS = 64
LANDMARKS = 32, 256  # the fewest and the most; between those, about two for each cluster
PROBES = 256  # rows that are measured against the landmarks
SPANNING_ROWS, MOST_DIRECTIONS = 64, 15
MOST_LEFT_OUT = 0.03  # of the squared distance to a centre: what a span may leave out
LEAST_WEIGHT = 1e-12  # of the heaviest row; running sums would lose a lighter one


class Spacing(NamedTuple):
    """How rows lie among about as many landmarks as there are to be centres."""

    dimension: float
    reach: float  # the typical squared distance to a centre


@inlined
def dot_of(one: Pointer, other: Pointer, stride: int) -> float:
    products = spread(0.0, iota(WIDTH))
    for f in range(0, stride, WIDTH):
        products = fma(load(one + f, WIDTH), load(other + f, WIDTH), products)
    return float(total(products))


@kernel
def find_span(cloud: Cloud, rests: Floats, basis: Floats, left_out: Floats) -> None:
    """Orthonormal directions, each that of the row which the earlier ones explain least.

    left_out[i] is the mean square of what the first i leave of the first rows, of which `rests`
    has room for some.
    """
    rows, (count, stride), next_row = pointers(cloud), rests.shape, 0
    for row in range(count):
        for f in range(0, stride, WIDTH):
            store(pointer(rests) + (row * stride + f), features(rows, row, f))
    for i in range(len(basis)):
        direction, longest, left_out[i] = pointer(basis) + i * stride, 1e-300, 0.0
        for row in range(count):
            rest = pointer(rests) + row * stride
            if i:
                along = dot_of(rest, direction + -stride, stride)
                for f in range(0, stride, WIDTH):
                    last = load(direction + (f - stride), WIDTH)
                    store(rest + f, fma(last, -along, load(rest + f, WIDTH)))
            square = dot_of(rest, rest, stride)
            left_out[i] += square / (count - i)
            if square > longest:
                next_row, longest = row, square
        for f in range(0, stride, WIDTH):
            rest = load(pointer(rests) + (next_row * stride + f), WIDTH)
            store(direction + f, rest * (1 / math.sqrt(longest)))


def _median(values: Array) -> float:
    return float(np.sort(values)[len(values) // 2])


class Facts:
    def __init__(self, job: Job) -> None:
        self.job, self.n, self.d, self.k = job, job.distinct.n, job.distinct.rows.d, job.k
        self.landmarks = min(max(2 * self.k + 8, LANDMARKS[0]), LANDMARKS[1], self.n // 2)

    @cached_property
    def density(self) -> float:
        """The share of the cells that are not zero."""
        rows, picks = self.job.distinct.rows, self.job.distinct.picks[:DENSITY_ROWS]
        cells = rows.values[picks]
        filled = cells.nnz if isinstance(rows, SparseRows) else np.count_nonzero(cells)
        return float(filled / (len(picks) * self.d))

    @cached_property
    def has_summable_weights(self) -> bool:
        """Whether lifting every weight to LEAST_WEIGHT would add under 1% to those that count."""
        weights = self.job.distinct.weights
        if weights.min() >= LEAST_WEIGHT:
            return True
        return bool(np.sort(weights)[: -self.k].sum() > 100 * LEAST_WEIGHT * self.n)

    @cached_property
    def weighty_rows(self) -> float:
        """How many equal rows the weights are worth."""
        weights = self.job.distinct.weights
        return float(weights.sum() ** 2 / np.einsum("i,i->", weights, weights))

    @cached_property
    def _head(self) -> Cloud:
        copy = next(working_copies(self.job.on_head(PROBES + self.landmarks).distinct, None))
        return copy.cloud

    @cached_property
    def spacing(self) -> Spacing:
        """Among rows that spread in D dimensions, the second nearest landmark is typically 1 / D
        octaves further than the nearest (Facco and others, 2017), and any one is count ** (1 / D)
        times as far. Groups that stand apart make the second measure the smaller.
        """
        cloud, count = self._head, self.landmarks
        points, probes = cloud.points[: cloud.n * self.d].reshape(cloud.n, self.d), cloud.n - count
        hamerly = Hamerly(head_of(cloud, probes), count, 1)
        hamerly.update(clusters_at(cloud, points[probes:]))
        near, slack = hamerly.bounds.near.astype(np.float64) + 1e-150, hamerly.bounds.slack
        gaps = points[:probes] - points[1 : probes + 1]
        reach, apart = _median(near) ** 2, _median(np.einsum("ij,ij->i", gaps, gaps))
        locally = math.log2(1 + min(max(_median(slack / near), 0.0), 1.0))
        overall = math.log(max(apart / reach, 1.0), max(count, 2)) / 2
        dimension = 1 / max(locally, overall, 1 / self.d)
        return Spacing(dimension, reach * min(count / self.k, 1.0) ** (2 / dimension))

    @cached_property
    def span(self) -> Array | None:
        """Orthonormal rows that hold all that matters of the rows, if a few do."""
        count = min(SPANNING_ROWS, self.n)
        most, stride = min(MOST_DIRECTIONS, count // 3), padded(self.d)
        basis, left_out = np.empty((most + 1, stride)), np.empty(most + 1)
        find_span(self._head, np.empty((count, stride)), basis, left_out)
        if not left_out[-1] < MOST_LEFT_OUT * left_out[0]:  # which spares measuring the reach
            return None
        enough = np.flatnonzero(left_out[1:] <= MOST_LEFT_OUT * self.spacing.reach)
        return basis[: enough[0] + 1, : self.d] if len(enough) else None
