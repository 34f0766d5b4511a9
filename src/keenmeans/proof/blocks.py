"""Rows in blocks of neighbours, so that a candidate centre meets only those within their prices."""

import math
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array, Floats, Indices, Labels, rows_by_label
from ..lloyd.limited.assignment import Problem
from ..native.jit import inlined, inner, kernel
from ..native.lanes import greatest_lane
from ..native.vectors import (
    Pointer,
    Vector,
    bitmask,
    fill,
    fma,
    load,
    lowest_bit,
    pointer,
    pointers,
    store,
    total,
    where,
)
from ..search.halving import halved

SIZE = 16  # rows in a block


class Blocks(NamedTuple):
    """In float32. The last rows may be repeats without weight."""

    d: int
    number: int  # of blocks
    width: int  # the same, padded to a multiple of SIZE
    cells: Array  # (blocks, d, SIZE)
    weights: Array
    lows: Array  # (d, width)
    highs: Array
    reaches: Array  # for each row, the squared distance within which a centre counts
    caps: Array  # each block's greatest


def blocks_of(points: Floats, weights: Floats, threads: int) -> tuple[Blocks, Indices]:
    """Also the row at each place, where n or more stands for a repeat of the last."""
    (n, d), number = points.shape, -(-len(points) // SIZE)
    padded, ones = points[np.minimum(np.arange(number * SIZE), n - 1)], np.ones(number * SIZE)
    problem = Problem(padded, ones, ones, np.full((2, number), float(SIZE)), False, threads)
    order, width = rows_by_label(halved(problem).labels, number), number + -number % SIZE
    cells = np.ascontiguousarray(
        padded[order].reshape(number, SIZE, d).transpose(0, 2, 1), np.float32
    )
    lows, highs = np.zeros((2, d, width), np.float32)
    lows[:, :number], highs[:, :number] = cells.min(axis=2).T, cells.max(axis=2).T
    own = np.append(weights, np.zeros(SIZE))[order].astype(np.float32)
    reaches, caps = np.zeros(number * SIZE, np.float32), np.full(width, -1, np.float32)
    return Blocks(d, number, width, cells, own, lows, highs, reaches, caps), order


@inlined
def set_caps(blocks: Blocks) -> None:
    for block in range(blocks.number):
        blocks.caps[block] = greatest_lane(load(blocks.reaches + block * SIZE, SIZE))


@inner
def near_blocks(blocks: Blocks, center: Pointer, hits: Pointer) -> int:
    """List those that may have a row within its reach. Returns how many."""
    count = 0
    for first in range(0, blocks.width, SIZE):
        squares = fill(0, load(blocks.caps, SIZE))
        for f in range(blocks.d):
            at = f * blocks.width + first
            gaps = max(
                max(
                    load(blocks.lows + at, SIZE) - center[f],
                    center[f] - load(blocks.highs + at, SIZE),
                ),
                0,
            )
            squares = fma(gaps, gaps, squares)
        lanes = bitmask(squares < load(blocks.caps + first, SIZE))
        while lanes:
            hits[count], count, lanes = first + lowest_bit(lanes), count + 1, lanes & (lanes - 1)
    return count


@inlined
def margins_in(blocks: Blocks, block: int, center: Pointer) -> Vector:
    """Each row's reach, less its squared distance."""
    margins = load(blocks.reaches + block * SIZE, SIZE)
    for f in range(blocks.d):
        gaps = load(blocks.cells + (block * blocks.d + f) * SIZE, SIZE) - center[f]
        margins = fma(gaps, 0 - gaps, margins)
    return margins


@inlined
def onto_sphere(center: Pointer, d: int, sphere: Pointer) -> None:
    """`sphere` has its middle and then its radius, or 0 if there is none."""
    squares = 1e-300
    for f in range(d):
        squares += (center[f] - sphere[f]) ** 2
    for f in range(d if sphere[d] else 0):
        center[f] = sphere[f] + (center[f] - sphere[f]) * (sphere[d] / math.sqrt(squares))


@kernel
def climb(
    given: Blocks,
    sphere: Floats,
    centers: Array,
    steps: int,
    heights: Floats,
    hits: Labels,
    inside: Array,
) -> int:
    """Move each centre uphill, to the mean of the rows that reach it. Returns the blocks met."""
    blocks, d, met = pointers(given), given.d, 0
    for j in range(len(centers)):
        center, last = pointer(centers) + j * d, 0.0
        onto_sphere(center, d, pointer(sphere))
        for step in range(steps + 1):
            count = near_blocks(blocks, center, pointer(hits))
            height = mass = fill(0, load(blocks.caps, SIZE))
            for i in range(count):
                margins = margins_in(blocks, hits[i], center)
                weights = where(margins > 0, load(blocks.weights + hits[i] * SIZE, SIZE), 0)
                height, mass = fma(weights, margins, height), mass + weights
                store(pointer(inside) + i * SIZE, weights)
            heights[j], met = total(height), met + count + blocks.width // SIZE
            if step == steps or heights[j] <= last * (1 + 1e-6):
                break
            last = heights[j]
            for f in range(d):
                shift = fill(0, mass)
                for i in range(count):
                    gaps = load(blocks.cells + (hits[i] * d + f) * SIZE, SIZE) - center[f]
                    shift = fma(gaps, load(pointer(inside) + i * SIZE, SIZE), shift)
                center[f] += total(shift) / total(mass)
            onto_sphere(center, d, pointer(sphere))
    return met
