"""Distinct rows as bytes: a working copy of a quarter of the size, for many features."""

import numpy as np

from ..base.arrays import Array, Floats, Labels, aligned
from ..data.distinct import Distinct
from ..native.jit import implements, kernel
from ..native.lanes import as_floats
from ..native.vectors import Pointer, Vector, load, pointer, pointers
from .cloud import WIDTH, ByteCloud, address_of, features, padded
from .coordinates import Coordinates
from .copies import coordinates_for
from .euclidean import row_and_next
from .rounding import OFFSET, round_row


@implements(address_of, ByteCloud)
def byte_address(cloud: ByteCloud, row: int, first: int) -> Pointer:
    return cloud.codes + (row * ((cloud.d + WIDTH - 1) & -WIDTH) + first)


@implements(features, ByteCloud)
def byte_features(cloud: ByteCloud, row: int, first: int) -> Vector:
    return as_floats(load(address_of(cloud, row, first), WIDTH) ^ OFFSET) * cloud.scales[row]


@kernel
def round_rows(
    values: Array,
    rows: Labels,
    origin: Floats,
    factor: float,
    cloud: ByteCloud,
    first: int,
    point: Array,
) -> None:
    """Fill the cloud from its row `first` with values[rows]."""
    target, d = pointers(cloud), cloud.d
    for i in range(len(rows)):
        cells, coming = row_and_next(pointer(values), pointer(rows), i, len(rows), d)
        at, codes = first + i, target.codes + (first + i) * len(point)
        found = round_row(cells, coming, pointer(origin), d, factor, pointer(point), codes)
        target.scales[at], target.norms[at], target.losses[at] = found


def byte_copy(distinct: Distinct) -> tuple[ByteCloud, Coordinates]:
    rows, n, d = distinct.rows, distinct.n, distinct.rows.d
    coordinates = coordinates_for(distinct, 63)
    codes, (scales, norms, losses) = aligned(n * padded(d), np.int8), np.empty((3, n), np.float32)
    cloud = ByteCloud(n, d, codes, scales, norms, losses, distinct.weights, rows.transform.unit)

    def fill(span: slice) -> None:
        (values, picks), point = rows.pick(distinct.picks[span]), aligned(padded(d), np.float32)
        round_rows(values, picks, *coordinates, cloud, span.start, point)

    rows.each_chunk(fill, n)
    return cloud, coordinates
