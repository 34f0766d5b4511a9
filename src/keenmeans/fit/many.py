"""Many small tables fitted at once, as Python's share of each fit would far outweigh its work."""

from typing import NamedTuple

import numpy as np

from ..base.arrays import Array, Floats, Indices, Labels, plain, tally_by
from ..data.distinct import distinct_rows
from ..data.rows import DenseRows
from ..data.spec import Spec
from ..distance.cloud import DOT_FORM_FROM, Cloud, new_cloud
from ..lloyd.loop import Solution
from ..lloyd.moments import add_moments, moments_from_sums, new_sums
from ..model.models import CentreModel
from ..search.efforts import EFFORTS
from ..search.swaps.front import MOST_OFFSET, in_one_call_each
from ..transform import Transform
from .options import Options
from .several import centre_model

MOST_ROWS = 512  # in a table; with more, a call of its own costs little beside the work
RESOLUTION = 1e-9  # of a cloud's squared lengths: the least cost that float32 resolves


class Fits(NamedTuple):
    """Of the tables that `is_fitted` marks, each with k clusters."""

    is_fitted: Array
    labels: Labels  # for each row
    centers: Floats  # (tables, k, d)
    sizes: Indices
    scatter: Floats

    def model(self, table: int, spec: Spec) -> CentreModel:
        sizes, scatter = self.sizes[table], self.scatter[table]
        solution = Solution(
            self.centers[table], 1.0 * sizes, scatter, not scatter.any(), sizes, True, 1
        )
        return centre_model(spec, solution, sizes, 0)


def suits_many(d: int, k: int, options: Options) -> bool:
    return 1 < d < 2 * DOT_FORM_FROM and 1 < k <= 64 and EFFORTS[options.effort].finalists == 1


def _cloud_of(
    points: Floats, counts: Indices, tables: Indices, starts: Indices
) -> tuple[Cloud, Floats]:
    """Each table about its first row, on a scale of its own. Also those scales."""
    offsets = points / 2 - points[starts[tables]] / 2
    reaches = np.maximum.reduceat(np.abs(offsets).max(axis=1), starts[:-1])
    offsets /= np.maximum(reaches, 1e-300)[tables, None]
    cloud = new_cloud(len(points), points.shape[1], np.float32, counts / 2, False, False)
    cloud.points[: points.size], cloud.norms[:] = (
        offsets.ravel(),
        np.einsum("ij,ij->i", offsets, offsets),
    )
    return cloud, 2 * reaches


@np.errstate(all="ignore")
def fit_many(values: Array, tables: Indices, k: int, options: Options) -> Fits:
    """`tables` numbers each finite row's, leaving none out. Those that need more care are left."""
    rows, m = DenseRows(plain(values), Transform(), options.threads), int(tables.max()) + 1
    distinct = distinct_rows(rows, None)
    ranks = distinct.spread(*[np.arange(distinct.n, dtype=np.int32)] * 2)[0]
    keys, picks, places, counts = np.unique(tables * distinct.n + ranks, True, True, True)
    points, tables = rows.read(picks), keys // distinct.n
    starts = np.searchsorted(tables, np.arange(m + 1))
    cloud, reaches = _cloud_of(points, counts, tables, starts)
    labels = (np.arange(len(points)) - starts[tables]).clip(max=k - 1).astype(np.int32)
    is_plain = (
        (reaches > 1e-100)
        & (np.abs(points[starts[:-1]]).max(axis=1) < MOST_OFFSET * reaches)
        & (reaches < 1e100)
    )
    raced = np.flatnonzero(is_plain & (np.diff(starts) > k) & (np.diff(starts) <= MOST_ROWS))
    is_fitted = is_plain & (np.diff(starts) == k)
    spans = np.column_stack([starts[raced], starts[raced + 1]])
    is_fitted[raced] = in_one_call_each(
        cloud, spans, k, EFFORTS[options.effort], options.seed, labels, options.threads
    )

    clusters, members = (tables * k + labels).astype(np.int32), np.zeros(m * k, np.intp)
    members[clusters] = np.arange(len(points))
    sums, anchors = new_sums(m * k, rows.d), points[members]
    add_moments(
        points,
        np.arange(len(points), dtype=np.int32),
        counts.astype(float),
        clusters,
        anchors,
        1.0,
        sums,
    )
    moments = moments_from_sums(sums, anchors, 1.0)
    costs = moments.errors.reshape(m, -1).sum(axis=1)
    is_fitted[raced] &= (costs > RESOLUTION * reaches**2 * tally_by(tables, cloud.norms * counts))[
        raced
    ]
    order = np.lexsort([*(centers := moments.centers(False)).T[::-1], np.arange(m * k) // k])
    numbers, shape = (np.argsort(order) % k).astype(np.int32), (m, k, rows.d)
    sizes = moments.weights[order].astype(np.int64).reshape(m, k)
    return Fits(
        is_fitted,
        numbers[clusters][places],
        centers[order].reshape(shape),
        sizes,
        moments.errors[order].reshape(shape),
    )
