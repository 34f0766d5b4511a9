"""A few weighted points that stand for many rows."""

import numpy as np

from ..distance.cloud import Cloud, new_cloud
from ..lloyd.sums import clusters_of
from .divide import divide


def condense_cloud(cloud: Cloud, size: int, seed: int, threads: int) -> Cloud:
    """A smaller cloud: the weighted means of `size` cells."""
    cells = clusters_of(cloud, divide(cloud, size, seed, threads), size, threads)
    summary = new_cloud(
        size, cloud.d, cloud.points.dtype, cells.inertia, cloud.by_dot, cloud.spherical
    )
    summary.points[: size * cloud.d].reshape(size, cloud.d)[:] = cells.centers[:, : cloud.d]
    summary.norms[:] = cells.norms
    np.maximum(cells.inertia, 1e-300, out=cells.inertia)  # opposite unit rows sum to nothing
    return summary
