"""Distinct rows as bytes: a working copy of a quarter of the size, for many features."""

import numpy as np

from ..base.arrays import Array, Floats, Labels, aligned
from ..data.distinct import Distinct
from ..data.rows import Rows
from ..native.jit import implements, kernel
from ..native.lanes import as_floats
from ..native.threads import parallel_map
from ..native.vectors import Pointer, Vector, load, pointer, pointers
from .cloud import WIDTH, ByteCloud, address_of, features, padded
from .coordinates import Coordinates
from .copies import coordinates_for
from .euclidean import row_and_next
from .rounding import OFFSET, round_row

_NO_WEIGHTS = np.empty(0)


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


def bytes_of(
    rows: Rows,
    picks: Labels,
    coordinates: Coordinates,
    weights: Floats = _NO_WEIGHTS,
    threads: int = 1,
) -> ByteCloud:
    n, d = len(picks), rows.d
    codes, (scales, norms, losses) = aligned(n * padded(d), np.int8), np.empty((3, n), np.float32)
    cloud = ByteCloud(n, d, codes, scales, norms, losses, weights, rows.transform.unit)

    def fill(span: slice) -> None:
        (values, own), point = rows.pick(picks[span]), aligned(padded(d), np.float32)
        round_rows(values, own, *coordinates, cloud, span.start, point)

    parallel_map(fill, rows.chunks(n), threads)
    return cloud


def byte_copy(distinct: Distinct) -> tuple[ByteCloud, Coordinates]:
    rows, coordinates = distinct.rows, coordinates_for(distinct, 63)
    return bytes_of(
        rows, distinct.picks, coordinates, distinct.weights, rows.copying_threads
    ), coordinates
