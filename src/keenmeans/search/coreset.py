"""A few weighted points that stand for many rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..base.arrays import Floats, Labels
from ..data.distinct import distinct_rows
from ..data.rows import DenseRows
from ..distance.cloud import Cloud, cloud_of_centers
from ..distance.copies import least_resolved, working_copies
from ..lloyd.sums import clusters_of
from ..transform import Transform
from .divide import divide


def condense_cloud(cloud: Cloud, size: int, seed: int, threads: int) -> tuple[Cloud, Labels]:
    """A smaller cloud, of the weighted means of `size` cells, and each row's cell."""
    labels = divide(cloud, size, seed, threads)
    return cloud_of_centers(cloud, clusters_of(cloud, labels, size, threads)), labels


class Coreset(NamedTuple):
    """A condensed cloud in the rows' own coordinates, so that it can be merged with others."""

    rows: int  # that it stands for, whatever their weight
    points: Floats
    weights: Floats


def _is_resolved(cloud: Cloud, cells: Cloud, labels: Labels) -> bool:
    labels, d = labels[:256], cloud.d  # rows are in hash order, so these are a fair sample
    means = cells.points[: cells.n * d].reshape(-1, d)[labels]
    gaps = cloud.points[: means.size].reshape(-1, d) - means
    return bool(np.square(gaps).sum(axis=1).mean() * cloud.weights.sum() > least_resolved(cloud))


def coreset_of(rows: DenseRows, weights: Floats | None, size: int, seed: int) -> Coreset:
    """At most `size` weighted points that stand for the rows."""
    if not rows.n or (weights is not None and not weights.any()):
        return Coreset(rows.n, np.empty((0, rows.d)), np.empty(0))
    distinct = distinct_rows(rows, weights)
    if distinct.n <= size:
        points, weights = distinct.read(slice(None)).astype(np.float64), distinct.weights
    else:
        for cloud, coordinates, finest in working_copies(distinct):
            cells, labels = condense_cloud(cloud, size, seed, rows.threads)
            points = coordinates.leave(cells.points[: size * rows.d].reshape(size, -1))
            if finest or _is_resolved(cloud, cells, labels):
                break
        weights = cells.weights
    with np.errstate(over="ignore"):
        weights = np.ldexp(weights, distinct.exponent)
    if not np.isfinite(weights).all():
        raise ValueError("the weights of chunked data must have a sum that float64 can hold")
    return Coreset(rows.n, points, weights)


def merge_coresets(parts: Sequence[Coreset], size: int, seed: int, spherical: bool) -> Coreset:
    points = np.concatenate([part.points for part in parts])
    weights = np.concatenate([part.weights for part in parts])
    if len(points) > size:
        rows = DenseRows(points, Transform(unit=spherical), 1)
        _, points, weights = coreset_of(rows, weights, size, seed)
    return Coreset(sum(part.rows for part in parts), points, weights)
