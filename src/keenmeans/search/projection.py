"""Rows that lie in far fewer dimensions than they have columns, searched in those alone."""

from collections.abc import Callable

import numpy as np

from ..base.arrays import Array
from ..data.entries import full_entries
from ..distance.copies import working_copies
from ..distance.products import new_table, product
from ..lloyd.sums import clusters_of
from ..transform import Transform
from .job import Job, Lead
from .swaps.front import polished, resolved_partition
from .swaps.regroup import regroup

SHORTEST = 0.5  # what a unit row must keep of its squared length
MOST_LEFT_OUT = 0.1  # of the cost
ROUNDING = 1e-6  # of a squared length in float32


def through_projection(search: Callable[[Job], Lead], span: Array, job: Job) -> Lead | None:
    """Search the rows' coordinates along `span`, and go on from its labels on all the columns.

    None if rows that the span's sample missed lie so far outside it that they matter.
    """
    copy = next(working_copies(job.distinct, None))
    cloud, width = copy.cloud, len(span)
    table = new_table(cloud.d, width, cloud.points.dtype)
    table[:, :width] = span.T
    entries = full_entries(cloud.points, cloud.n, cloud.d)
    points = np.ascontiguousarray(product(entries, table, job.threads)[:, :width])
    kept = np.einsum("ij,ij->i", points, points)
    on_sphere = bool(cloud.spherical and kept.min() > SHORTEST)
    labels = search(job.on_points(points, Transform(unit=on_sphere))).labels
    centers = clusters_of(cloud, labels, job.k, job.threads).centers[:, : cloud.d]
    if (whole := resolved_partition(job, copy, centers)) is None:
        return None
    left_out = np.einsum("i,i->", cloud.norms * (1 - ROUNDING) - kept, cloud.weights)
    if left_out > MOST_LEFT_OUT * whole.cost():
        return None
    regroup(whole)
    return polished(job, copy, whole)
