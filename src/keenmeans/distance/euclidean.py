"""Distances and copies in float64, from the rows as given."""

import math

import numpy as np

from ..base.arrays import Array, Floats, Labels
from ..native.jit import inlined, kernel
from ..native.lanes import add_square
from ..native.vectors import (
    LANES,
    Pointer,
    Vector,
    doubled,
    fma,
    iota,
    load,
    load_some,
    pointer,
    prefetch,
    root,
    spread,
    store,
    store_some,
    total,
)

PANEL = 16  # centres measured at a time
WIDE_LANES = 4 * LANES


@inlined
def scaled_gaps(cells: Pointer, origin: Pointer, first: int, d: int, factor: float) -> Vector:
    """LANES of (cells - origin) · factor, in the order that cannot overflow early."""
    values = doubled(load_some(cells + first, d - first))
    base = load_some(origin + first, d - first)
    return (values * min(factor, 1.0) - base * min(factor, 1.0)) * max(factor, 1.0)


@inlined
def squared_gap(cells: Pointer, center: Pointer, d: int, factor: float) -> float:
    squares = spread(0.0, iota(LANES))
    for f in range(0, d, LANES):
        gaps = scaled_gaps(cells, center, f, d, factor)
        squares = fma(gaps, gaps, squares)
    return float(total(squares))


@inlined
def squared_distance(cells: Pointer, center: Pointer, d: int) -> float:
    """`squared_gap` with no factor, in four running sums."""
    wide, whole = spread(0.0, iota(WIDE_LANES)), d & -WIDE_LANES
    for f in range(0, whole, WIDE_LANES):
        gaps = doubled(load(cells + f, WIDE_LANES)) - load(center + f, WIDE_LANES)
        wide = fma(gaps, gaps, wide)
    return float(total(wide)) + squared_gap(cells + whole, center + whole, d - whole, 1.0)


@inlined
def distance_between(cells: Pointer, center: Pointer, d: int) -> float:
    """The Euclidean distance, also where its square is out of range."""
    squares = squared_distance(cells, center, d)
    if 1e-280 < squares < 1e280:
        return math.sqrt(squares)
    factor = 2.0**600 if squares < 1 else 2.0**-600
    return math.sqrt(squared_gap(cells, center, d, factor)) / factor


@inlined
def row_and_next(
    values: Pointer, rows: Pointer, i: int, count: int, d: int
) -> tuple[Pointer, Pointer]:
    """Row rows[i], and one that is due soon enough to fetch now, as rows come in no order."""
    coming = values + rows[min(i + 1 + 512 // (d + 8), count - 1)] * d
    prefetch(coming + (d - 1))
    return values + rows[i] * d, coming


@inlined
def scale_row(
    cells: Pointer,
    origin: Pointer,
    d: int,
    factor: float,
    target: Pointer,
    room: int,
    coming: Pointer,
) -> float:
    """Set `target`, which has `room` entries to spoil, to (cells - origin) · factor.

    Returns its squared length.
    """
    wide, shrink, grow = spread(0.0, iota(16)), min(factor, 1.0), max(factor, 1.0)
    for f in range(0, d & -16, 16):
        prefetch(coming + f)
        prefetch(coming + (f + 8))
        lanes = (doubled(load(cells + f, 16)) * shrink - load(origin + f, 16) * shrink) * grow
        store(target + f, lanes)
        wide = fma(lanes, lanes, wide)
    squares = spread(0.0, iota(LANES))
    for f in range(d & -16, d, LANES):
        prefetch(coming + f)
        gaps = scaled_gaps(cells, origin, f, d, factor)
        if f + LANES <= room:  # a masked store is many times slower on some processors
            store(target + f, gaps)
        else:
            store_some(target + f, gaps, d - f)
        squares = fma(gaps, gaps, squares)
    return float(total(squares) + (total(wide) if d >= 16 else 0.0))


@kernel
def copy_scaled(
    values: Array, rows: Labels, origin: Floats, factor: float, points: Array, norms: Array
) -> None:
    """`scale_row` from values[rows] to `points` and `norms`."""
    d = len(origin)
    for i in range(len(rows)):
        cells, coming = row_and_next(pointer(values), pointer(rows), i, len(rows), d)
        target, room = pointer(points) + i * d, (len(rows) - i) * d
        pointer(norms)[i] = scale_row(cells, pointer(origin), d, factor, target, room, coming)


@kernel
def own_distances(values: Array, centers: Floats, labels: Labels, distances: Floats) -> None:
    """From each row to the centres in its row of `labels`."""
    d, top = centers.shape[1], labels.shape[1]
    for row in range(len(labels)):
        for i in range(row * top, (row + 1) * top):
            center = pointer(centers) + max(pointer(labels)[i], 0) * d
            pointer(distances)[i] = distance_between(pointer(values) + row * d, center, d)


def panels_of(centers: Floats) -> Floats:
    """The centres as `all_distances` takes them: PANEL at a time, feature-major."""
    k, d = centers.shape
    panels = np.zeros((-(-k // PANEL) * PANEL, d))
    panels[:k] = centers
    return np.ascontiguousarray(panels.reshape(-1, PANEL, d).transpose(0, 2, 1))


@kernel
def all_distances(
    values: Array, centers: Floats, panels: Floats, squares: Floats, distances: Array
) -> None:
    """Fill the (n, k) Euclidean distances, by differences. `squares` is 4 · PANEL of scratch."""
    (n, k), d, scratch = distances.shape, centers.shape[1], pointer(squares)
    for row in range(0, n, 4):
        x0, x1 = pointer(values) + row * d, pointer(values) + min(row + 1, n - 1) * d
        x2 = pointer(values) + min(row + 2, n - 1) * d
        x3 = pointer(values) + min(row + 3, n - 1) * d
        for first in range(0, k, PANEL):
            s0 = s1 = s2 = s3 = spread(0.0, iota(PANEL))
            for f in range(d):
                panel = load(pointer(panels) + (first * d + f * PANEL), PANEL)
                s0, s1 = add_square(panel - x0[f], s0), add_square(panel - x1[f], s1)
                s2, s3 = add_square(panel - x2[f], s2), add_square(panel - x3[f], s3)
            store(scratch, root(s0))
            store(scratch + PANEL, root(s1))
            store(scratch + 2 * PANEL, root(s2))
            store(scratch + 3 * PANEL, root(s3))
            for i in range(min(4, n - row)):
                for j in range(min(PANEL, k - first)):
                    distance = scratch[i * PANEL + j]
                    if not 1e-140 < distance < 1e140:
                        center = pointer(centers) + (first + j) * d
                        distance = distance_between(pointer(values) + (row + i) * d, center, d)
                    pointer(distances)[(row + i) * k + first + j] = distance


@kernel
def least_columns(distances: Floats, columns: Labels) -> None:
    """Fill each row of `columns` with where its least distances are, least first."""
    k, count = distances.shape[1], columns.shape[1]
    for row in range(len(columns)):
        distance, kept = pointer(distances) + row * k, pointer(columns) + row * count
        for j in range(k):
            at = min(j, count)
            while at and distance[j] < distance[kept[at - 1]]:
                if at < count:
                    kept[at] = kept[at - 1]
                at -= 1
            if at < count:
                kept[at] = j
