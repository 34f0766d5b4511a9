"""The part of a proof that must be right: how high g(c) = Σ w · max(0, p - |x - c|²) can be.

Space is halved into boxes. Within one, a row's term is 0, or a concave quadratic in c, or at most
the chord between its values at the nearest and furthest points, which is such a quadratic too. So
their sum is one, whose top in the box is known. docs/proofs.md has the argument about rounding.
"""

import math
from typing import NamedTuple

import numpy as np

from ..base.arrays import Floats, Labels
from ..native.jit import inlined, inner, kernel
from ..native.lanes import greatest_lane
from ..native.progress import report_progress
from ..native.threads import checkpoint, parallel_map
from ..native.vectors import (
    LANES,
    Pointer,
    Vector,
    bitmask,
    fma,
    iota,
    load,
    lowest_bit,
    pointer,
    pointers,
    spread,
    store,
    total,
    where,
)

EPSILON = 2.0**-52
MOST_HALVINGS = 48  # of one side, so that every box's middle and sides are exact
# A box is a row of a table. The sums of the rows that hold all of it are about its middle.
MIDDLE, HALF, SUMS, MASS, HEIGHT, TOP, FIRST, STOP = (
    0,
    LANES,
    2 * LANES,
    *range(3 * LANES, 3 * LANES + 5),
)
BOX_SIZE, MOST_WAITING = 4 * LANES, LANES * MOST_HALVINGS + 4
WAVE, ROWS_IN_TASK = 32, 1 << 17  # boxes that are searched side by side; the work on each


class Terrain(NamedTuple):
    points: Floats  # (n, LANES), padded with zeros
    weights: Floats
    prices: Floats
    finest: Floats  # for each axis, the least half side
    sphere: Floats  # the middle of one that the centres must lie on
    radius: float  # or 0 if they need not


class Summit(NamedTuple):
    height: float  # that g does not exceed
    places: Floats  # where it may be above the level that was given
    work: int  # in rows that were measured against boxes
    is_whole: bool  # whether the search ended within its budget


@inlined
def top_within(half: Vector, mass: float, sums: Vector, height: float) -> tuple[float, Vector]:
    """Of height + 2 sums · c - mass |c|², and where that is."""
    place = min(max(sums / max(mass, 1e-300), 0 - half), half)
    return height + total(place * (2 * sums - mass * place)), place


@inlined
def top_on_sphere(
    land: Terrain, box: Pointer, mass: float, sums: Vector, height: float
) -> tuple[float, Vector]:
    """Any multiple of radius² - |c - its middle|² may be added, as that is 0 on the sphere."""
    half, middle = load(box + HALF, LANES), load(land.sphere, LANES) - load(box + MIDDLE, LANES)
    apart, square, pull = max(middle, 0 - middle), land.radius * land.radius, sums - mass * middle
    gaps, multiple = max(apart - half, 0.0), math.sqrt(total(pull * pull)) / land.radius - mass
    if total(gaps * gaps) > square * (1 + 1e-9) or total(
        (apart + half) * (apart + half)
    ) < square * (1 - 1e-9):
        return 0.0, half
    height += multiple * (square - total(middle * middle))
    height += 256 * EPSILON * abs(multiple) * (square + total(middle * middle) + total(half * half))
    return top_within(half, mass + multiple, sums + multiple * middle, height)


@inner
def bound_box(land: Terrain, box: Pointer, rows: Pointer, place: Pointer) -> float:
    """Set its TOP, and list after its rows those that are still in doubt.

    Returns the most that the chords may have added.
    """
    middle, half, stop = load(box + MIDDLE, LANES), load(box + HALF, LANES), int(box[STOP])
    sums, mass, height, count = load(box + SUMS, LANES), box[MASS], box[HEIGHT], stop
    chord_sums, chord_mass, chord_height, looseness = spread(0.0, iota(LANES)), 0.0, 0.0, 0.0
    for i in range(int(box[FIRST]), stop):
        row = rows[count] = rows[i]
        offset, price, weight = (
            load(land.points + row * LANES, LANES) - middle,
            land.prices[row],
            land.weights[row],
        )
        apart = max(offset, 0 - offset)
        gaps = max(apart * (1 - 4 * EPSILON) - half, 0.0)
        near, far, square = (
            total(gaps * gaps),
            total((apart + half) * (apart + half)),
            total(offset * offset),
        )
        is_cut, held = (near < price) & (price < far), weight * (far <= price)
        slope = where(is_cut, (price - near) / (far - near), 0.0)
        sums, mass, height = fma(offset, held, sums), mass + held, height + held * (price - square)
        chord_sums, chord_mass = (
            fma(offset, weight * slope, chord_sums),
            chord_mass + weight * slope,
        )
        chord_height += weight * slope * (far - square)
        looseness, count = looseness + weight * slope * (far - price), count + is_cut
    store(box + SUMS, sums)
    box[MASS], box[HEIGHT], box[FIRST], box[STOP] = mass, height, stop, count
    mass, sums, height = mass + chord_mass, sums + chord_sums, height + chord_height
    top, best = top_within(half, mass, sums, height)
    if land.radius:
        other, best = top_on_sphere(land, box, mass, sums, height)
        top = min(top, other)
    box[TOP] = min(box[TOP], top)
    store(place, middle + best)
    return looseness


@inlined
def halve(box: Pointer, axis: int, side: float) -> None:
    """Keep one half, and move the sums to its middle."""
    box[HALF + axis] /= 2
    step = side * box[HALF + axis]
    box[HEIGHT] += step * (2 * box[SUMS + axis] - box[MASS] * step)
    box[SUMS + axis] -= box[MASS] * step
    box[MIDDLE + axis] += step


@kernel
def search_box(
    given: Terrain, boxes: Floats, rows: Labels, level: float, tolerance: float, peak: Floats
) -> tuple[float, int, int]:
    """Search the first box, depth first, for a while.

    Returns a height that g exceeds only in the boxes that are left, their number, and the work.
    """
    land, waiting, work, place = pointers(given), 1, 0, pointer(peak) + LANES
    for row in range(len(given.weights)):
        rows[row] = row
    while waiting and work < ROWS_IN_TASK + 40 * len(given.weights):
        box, waiting = pointer(boxes) + (waiting - 1) * BOX_SIZE, waiting - 1
        if 2 * box[STOP] - box[FIRST] >= len(rows):
            return level, waiting + 1, work
        work += int(box[STOP] - box[FIRST]) + 8
        looseness = bound_box(land, box, pointer(rows), place)
        half = load(box + HALF, LANES)
        sides = where(half > load(land.finest, LANES), half, 0.0)
        if box[TOP] <= level:
            continue
        if looseness <= tolerance or not greatest_lane(sides) > 0:
            level = box[TOP]
            store(pointer(peak), load(place, LANES))
            continue
        axis, waiting = lowest_bit(bitmask(sides >= greatest_lane(sides))), waiting + 2
        side = 1.0 if place[axis] > box[MIDDLE + axis] else -1.0
        store(box + BOX_SIZE, load(box, BOX_SIZE))
        halve(box, axis, -side)
        halve(box + BOX_SIZE, axis, side)
    return level, waiting, work


def _terrain(
    points: Floats, weights: Floats, prices: Floats, sphere: Floats | None, radius: float
) -> tuple[Terrain, Floats]:
    """With a box that holds the rows, and any sphere. Its sides are powers of two."""
    n, d = points.shape
    padded, middle, root = np.zeros((n, LANES)), np.zeros(LANES), np.zeros((1, BOX_SIZE))
    padded[:, :d], reach = points, np.abs(points).max(axis=0)
    if sphere is not None:
        middle[:d], reach = sphere, np.abs(sphere) + 1.01 * radius
    root[0, HALF : HALF + d], root[0, TOP] = np.ldexp(1.0, np.frexp(reach + 1e-30)[1]), np.inf
    finest = np.ldexp(root[0, HALF:SUMS], -MOST_HALVINGS)
    return Terrain(padded, weights, prices, finest, middle, radius), root


def highest(
    points: Floats,
    weights: Floats,
    prices: Floats,
    sphere: tuple[Floats | None, float],
    level: float,
    tolerance: float,
    most_work: float,
    threads: int,
) -> Summit:
    """A height that g does not exceed: `level`, or else within the `tolerance` of g's greatest."""
    (n, d), (land, waiting) = points.shape, _terrain(points, weights, prices, *sphere)
    work, places = 0, []

    def search(start: Floats) -> tuple[float, Floats, int, Floats]:
        checkpoint()
        boxes, peak = np.empty((MOST_WAITING, BOX_SIZE)), np.zeros(2 * LANES)
        boxes[0] = start
        boxes[0, SUMS:], boxes[0, STOP], boxes[0, TOP] = 0, n, start[TOP]
        height, left, spent = search_box(
            land, boxes, np.empty(16 * n + 4096, np.int32), level, tolerance, peak
        )
        return height, boxes[:left].copy(), spent, peak[:d]

    while len(waiting) and work < most_work:
        report_progress("checking", 0.3 + 0.7 * work / most_work)
        waiting = waiting[np.argsort(-waiting[:, TOP], kind="stable")]
        heights, left, spent, peaks = zip(
            *parallel_map(search, list(waiting[:WAVE]), threads), strict=True
        )
        places += [peak for peak, height in zip(peaks, heights, strict=True) if height > level]
        level, work, waiting = (
            max(heights),
            work + sum(spent),
            np.concatenate([waiting[WAVE:], *left]),
        )
        waiting = waiting[waiting[:, TOP] > level]
    # Every term of every sum is at most a few times its row's weight times its price.
    rounding = (
        32
        * (n + 4 * MOST_WAITING)
        * EPSILON
        * float(np.einsum("i,i->", weights, np.maximum(prices, 0)))
    )
    height = max(level, waiting[:, TOP].max(initial=0)) + rounding
    return Summit(height, np.reshape(places, (-1, d)), work, not len(waiting))
