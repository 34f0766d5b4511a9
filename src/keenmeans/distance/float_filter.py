"""float32 as a filter for the nearest centre, which beats bytes on few features or centres."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..base.arrays import Array, Floats, Labels
from ..native.jit import kernel
from ..native.vectors import BLOCK, pointer, pointers
from .cloud import WIDTH, Cloud, Clusters, clusters_at, new_cloud, suits_dot_form
from .coordinates import Coordinates
from .euclidean import scale_row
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
                cells, pointer(origin), d, factor, points.points + i * d, d + WIDTH, cells + 1024
            )
        measure_block(points, groups, k, rows, count, pointer(errors), found, numbers)
        for i in range(count):
            pointer(labels)[start + i] = numbers[i] if found[BLOCK + i] > 0 else -1


def float_filter(centers: Floats, coordinates: Coordinates) -> Callable[[Array, Labels], None]:
    points = coordinates.enter(centers)
    by_dot = suits_dot_form(points, np.einsum("ij,ij->i", points, points))
    passage = partial(new_cloud, BLOCK, points.shape[1], np.float32, np.empty(0), by_dot, False)
    clusters, errors = clusters_at(passage(), points), error_bounds(passage())

    def fill(values: Array, labels: Labels) -> None:
        cloud = passage()
        filter_rows(values, *coordinates, cloud, clusters, errors, *block_scratch(cloud), labels)

    return fill
