"""Rows and centres rounded to bytes, each on a scale of its own, with a bound on what that lost."""

import math
from typing import NamedTuple

import numpy as np

from ..base.arrays import CHUNK_CELLS, Array, Labels, aligned
from ..native.byte_products import runnable
from ..native.jit import inlined, inner, kernel
from ..native.lanes import as_floats, as_quads, greatest_lane
from ..native.threads import parallel_map, spans
from ..native.vectors import (
    Pointer,
    fill,
    fma,
    iota,
    load,
    pointer,
    pointers,
    reinterpret,
    spread,
    store,
    total,
    where,
)
from .cloud import WIDTH, padded
from .coordinates import Coordinates
from .euclidean import scale_row

KIND = runnable()[0]
PANEL_WIDTH, TILE_ROWS, OFFSET, HALVED = KIND.panel, KIND.rows, KIND.offset, KIND.halved
SEGMENT = 256 if HALVED else 4096  # features whose products are summed at a time
SWEEP = 64  # centres that are scanned at a time; k is padded to a multiple
MOST_FEATURES = 1 << 16  # so that a product fits 32 bits
ROW_LIMIT, CENTER_LIMIT = 127.0, 64.0 if HALVED else 127.0
# By Cauchy-Schwarz, halves no longer than 181 have a product that fits 16 bits.
HALF_LENGTH = 180.9 - 0.5 * math.sqrt(SEGMENT / 2)
ROUNDER = np.float32(1.5 * 2**23)  # adding it leaves the nearest integer in the low bits

# Rows of a table of terms, which has a column for each centre.
BASE, SCALE, LENGTH, LOST, BLUR = range(5)


class Panels(NamedTuple):
    """Centres as bytes. Those that pad them have an infinite BASE, so they are never near."""

    stride: int  # features, padded
    width: int  # centres, padded
    quads: Labels  # panel by panel and segment by segment, as `tile_for` takes them
    terms: Array


@inlined
def panel_size(stride: int) -> int:
    return ((stride >> 2) + (stride + SEGMENT - 1) // SEGMENT) * PANEL_WIDTH


def new_panels(k: int, d: int) -> Panels:
    stride, width = padded(d), k + -k % SWEEP
    terms = aligned(5 * width, np.float32, zeroed=True)
    terms[k:width] = np.inf
    size = width // PANEL_WIDTH * panel_size.py_func(stride)  # type: ignore[attr-defined]
    return Panels(stride, width, aligned(size, np.int32, zeroed=True), terms)


@inlined
def relative_blur(stride: int) -> float:
    """More than float32 can lose of a sum over the features, and in the few steps after it."""
    return (stride / WIDTH + 32) * 2.0**-23


@inner
def round_point(
    point: Pointer, stride: int, limit: float, offset: int, codes: Pointer
) -> tuple[float, float, float]:
    """Write a padded float32 point as bytes. Returns their scale, its squared length, and a bound
    on the length of what they lost of it, or of any point that float32 rounds to it.
    """
    zero = fill(0, load(point, WIDTH))
    top, whole, half = zero, zero, 0.0
    for first in range(0, stride, SEGMENT):
        squares = zero
        for f in range(first, min(first + SEGMENT, stride), WIDTH):
            lanes = load(point + f, WIDTH)
            top, squares = max(top, max(lanes, 0 - lanes)), fma(lanes, lanes, squares)
        whole += squares
        if HALVED:
            is_low = (iota(WIDTH) & 2) < 1
            half = max(half, total(where(is_low, squares, 0)), total(where(is_low, 0, squares)))
    scale = np.float32(max(greatest_lane(top) / limit, math.sqrt(half) / HALF_LENGTH, 1e-18))
    inverse, lost = 1 / scale, zero
    for f in range(0, stride, WIDTH):
        shifted = fma(load(point + f, WIDTH), inverse, ROUNDER)
        store(codes + f, reinterpret(shifted) + offset)
        error = fma(shifted - ROUNDER, -scale, load(point + f, WIDTH))
        lost = fma(error, error, lost)
    norm, blur = float(total(whole)), relative_blur(stride)
    return (
        float(scale),
        norm,
        (math.sqrt(total(lost)) + 1e-18 * stride) * (1 + blur) + blur * math.sqrt(norm),
    )


@inner
def set_center(panels: Panels, j: int, point: Pointer, codes: Pointer) -> None:
    """`codes` is scratch for the point's bytes."""
    stride, terms, width = panels.stride, panels.terms + j, panels.width
    scale, norm, lost = round_point(point, stride, CENTER_LIMIT, 0, codes)
    terms[BASE * width], terms[SCALE * width], terms[LOST * width] = norm, scale, lost
    terms[LENGTH * width] = math.sqrt(norm) + lost
    terms[BLUR * width] = relative_blur(stride) * norm
    line = panels.quads + (j // PANEL_WIDTH * panel_size(stride) + j % PANEL_WIDTH)
    is_low = (iota(WIDTH) & 2) < 1
    for first in range(0, stride, SEGMENT):
        stop, sums = min(first + SEGMENT, stride), fill(0, load(point, WIDTH))
        for f in range(first, stop, WIDTH):
            sums += as_floats(load(codes + f, WIDTH))
        start = -OFFSET * np.int64(total(sums))
        if HALVED:
            low = -OFFSET * np.int64(total(where(is_low, sums, 0)))
            start = (start - low) << 16 | low & 0xFFFF
        line[0], quads, count = start, as_quads(codes + first), (stop - first) >> 2
        for quad in range(count):
            line[(quad + 1) * PANEL_WIDTH] = quads[quad]
        line = line + (count + 1) * PANEL_WIDTH


@kernel
def set_centers(panels: Panels, slots: Labels, points: Array, codes: Array) -> None:
    for i in range(len(points)):
        set_center(
            pointers(panels), slots[i] + 0, pointer(points) + i * panels.stride, pointer(codes)
        )


@inlined
def round_row(
    cells: Pointer,
    coming: Pointer,
    origin: Pointer,
    d: int,
    factor: float,
    point: Pointer,
    codes: Pointer,
) -> tuple[float, float, float]:
    """`round_point` for a row as given. `point` is scratch for it in float32, padded."""
    stride = (d + WIDTH - 1) & -WIDTH
    store(point + (stride - WIDTH), spread(0.0, iota(WIDTH)))
    scale_row(cells, origin, d, factor, point, stride, coming)
    return round_point(point, stride, ROW_LIMIT, OFFSET, codes)


def panels_for(
    points: Array,
    coordinates: Coordinates | None = None,
    slots: Labels | None = None,
    threads: int = 1,
) -> Panels:
    """The panels of (k, d) centres, which `coordinates` bring within reach of float32.

    They lie in turn, or else in these `slots`.
    """
    k, d = points.shape
    slots = np.arange(k, dtype=np.int32) if slots is None else slots
    panels = new_panels(int(slots.max()) + 1, d)
    panels.terms[: panels.width] = np.inf

    def set_some(span: slice) -> None:
        floats = np.zeros((span.stop - span.start, panels.stride), np.float32)
        floats[:, :d] = coordinates.enter(points[span]) if coordinates else points[span]
        set_centers(panels, slots[span], floats, np.empty(panels.stride, np.int8))

    parallel_map(set_some, spans(k, CHUNK_CELLS // d), threads)
    return panels
