"""Rows that lie in far fewer dimensions than they have columns, searched in those alone."""

from collections.abc import Callable

import numpy as np

from ..base.arrays import Array, Floats
from ..data.entries import full_entries
from ..distance.cloud import Cloud, Clusters
from ..distance.copies import working_copies
from ..distance.products import new_table, product
from ..lloyd.sums import clusters_of
from ..transform import Transform
from .job import Job, Lead
from .swaps.front import polished, resolved_partition

MOST_LEFT_OUT = 0.1  # of the cost
ROUNDING = 1e-6  # of a squared length in float32


def _coordinates(cloud: Cloud, span: Array, threads: int) -> Array:
    """Along the span, and then the distance from it, which keeps far rows far."""
    width = len(span)
    table = new_table(cloud.d, width + 1, cloud.points.dtype)
    table[:, :width] = span.T
    entries = full_entries(cloud.points, cloud.n, cloud.d)
    points = np.ascontiguousarray(product(entries, table, threads)[:, : width + 1])
    left_out = cloud.norms * (1 - ROUNDING) - np.einsum("ij,ij->i", points, points)
    points[:, width] = np.sqrt(np.maximum(left_out, 0))
    return points


def _unseen_error(clusters: Clusters, span: Array, distances: Array, weights: Floats) -> float:
    """The clusters' squared error outside the span, from their rows' distances to it."""
    means = clusters.sums[:, : span.shape[1]] / clusters.masses[:, None]
    outside = means - np.einsum("jr,rf->jf", np.einsum("jf,rf->jr", means, span), span)
    explained = np.einsum("jf,jf,j->", outside, outside, clusters.masses)
    return float(np.einsum("i,i,i->", distances, distances, weights) - explained)


def through_projection(search: Callable[[Job], Lead], span: Array, job: Job) -> Lead | None:
    """Search the rows' coordinates along `span`, and go on from its labels on all the columns.

    None if the span, which came from a sample, turns out to leave out too much.
    """
    copy = next(working_copies(job.distinct, None))
    cloud, points = copy.cloud, _coordinates(copy.cloud, span, job.threads)
    labels = search(job.on_points(points, Transform(unit=cloud.spherical))).labels
    clusters = clusters_of(cloud, labels, job.k, job.threads)
    if (whole := resolved_partition(job, copy, clusters.centers[:, : cloud.d])) is None:
        return None
    if _unseen_error(clusters, span, points[:, -1], cloud.weights) > MOST_LEFT_OUT * whole.cost():
        return None
    return polished(job, copy, whole)
