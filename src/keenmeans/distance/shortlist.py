"""The centres that bytes cannot rule out as a row's nearest, and float64's decision among those.

With x' and c' rounded, x·c is within |x - x'||c| + |x'||c - c'| of x'·c' (Cauchy-Schwarz). So each
centre has a lower and an upper bound on |c|² - 2 x·c, and is ruled out once enough upper bounds are
below its lower one.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array, Floats, Labels
from ..native.byte_products import tile_for
from ..native.jit import inlined, inner, kernel
from ..native.lanes import (
    as_bytes,
    as_doubles,
    as_floats,
    as_quads,
    count_bits,
    least_lane,
    on_cache_line,
)
from ..native.vectors import (
    LANES,
    Pointer,
    bitmask,
    fma,
    iota,
    load,
    lowest_bit,
    pointer,
    spread,
    store,
    where,
)
from .cloud import WIDTH
from .coordinates import Coordinates
from .euclidean import squared_distance
from .rounding import (
    BLUR,
    KIND,
    LENGTH,
    LOST,
    PANEL_WIDTH,
    SCALE,
    SEGMENT,
    SWEEP,
    TILE_ROWS,
    Panels,
    panel_size,
    panels_for,
    round_row,
)

ROW_BLOCK = 96  # rows that meet a chunk of centres while it is in the cache
CHUNK_BYTES = 1 << 18
MOST_IN_CHUNK = 1024
MOST_LISTED = 512
MOST_RANKED = 32
TIED = 1e-12  # distances this close are left to the one function that breaks ties

_whole_tile, _row_tile = tile_for(KIND, TILE_ROWS), tile_for(KIND, 1)


class Shortlists(NamedTuple):
    """Scratch for a block of rows."""

    terms: Pointer  # four for each row: 2 scale, and the factors of a centre's LENGTH and LOST
    ceilings: Pointer  # for each row, the least upper bound in each of SWEEP lanes
    lowers: Pointer  # for each row, MOST_LISTED lower bounds
    bounds: Pointer  # a chunk's lower bounds
    point: Pointer
    dots: Pointer
    counts: Pointer
    listed: Pointer  # the centres of `lowers`


def scratch_size(rows: int, stride: int) -> int:
    """In float32, for `shortlists_in` and after it the rows' bytes."""
    return (
        rows * (16 + SWEEP + 2 * MOST_LISTED + stride // 4)
        + (TILE_ROWS + 1) * MOST_IN_CHUNK
        + stride
        + 16
    )


@inlined
def shortlists_in(memory: Pointer, rows: int, stride: int) -> tuple[Shortlists, Pointer]:
    """The scratch, and room for the rows' bytes."""
    bounds = on_cache_line(memory)
    dots = bounds + MOST_IN_CHUNK
    point = dots + TILE_ROWS * MOST_IN_CHUNK
    ceilings = point + stride
    lowers = ceilings + rows * SWEEP
    listed = lowers + rows * MOST_LISTED
    terms = listed + rows * MOST_LISTED
    lists = Shortlists(
        terms,
        ceilings,
        lowers,
        bounds,
        point,
        as_quads(dots),
        as_quads(terms + 4 * rows),
        as_quads(listed),
    )
    return lists, as_bytes(terms + 16 * rows)


@inlined
def chunk_width(panels: Panels) -> int:
    """How many centres stay in the cache together."""
    return int(min(max(CHUNK_BYTES // panels.stride & -SWEEP, SWEEP), MOST_IN_CHUNK))


@inlined
def multiply_tile(
    panels: Panels, codes: Pointer, rows: int, first: int, stop: int, dots: Pointer
) -> None:
    """The products of TILE_ROWS rows or fewer with the centres first..stop - 1."""
    stride = panels.stride
    line = panels.quads + first // PANEL_WIDTH * panel_size(stride)
    for j in range(0, stop - first, PANEL_WIDTH):
        for f in range(0, stride, SEGMENT):
            quads = min(SEGMENT, stride - f) >> 2
            if rows == TILE_ROWS:
                _whole_tile(codes + f, stride, line, quads, dots + j, MOST_IN_CHUNK, f == 0)
            else:
                for r in range(rows):
                    out = dots + (r * MOST_IN_CHUNK + j)
                    _row_tile(
                        codes + (r * stride + f), stride, line, quads, out, MOST_IN_CHUNK, f == 0
                    )
            line = line + (quads + 1) * PANEL_WIDTH


@inlined
def ceiling_of(ceilings: Pointer, top: int) -> float:
    """A value that `top` centres are sure not to exceed."""
    lanes = load(ceilings, SWEEP)
    if top == 1:
        return float(least_lane(lanes))
    ceiling, undecided = np.inf, bitmask(lanes < np.inf)
    while undecided:  # a quickselect, on the bits of the lanes
        pivot = ceilings[lowest_bit(undecided)]
        within = bitmask(lanes <= pivot)
        enough = count_bits(within) >= top
        ceiling = where(enough, float(pivot), ceiling)
        undecided &= where(enough, bitmask(lanes < pivot), ~within)
    return float(ceiling)


@inlined
def scan_chunk(
    panels: Panels, lists: Shortlists, row: int, dots: Pointer, first: int, stop: int, top: int
) -> None:
    """Lower a row's ceiling by these centres, and list those that are under it."""
    own, ceilings, width = lists.terms + 4 * row, lists.ceilings + row * SWEEP, panels.width
    scale, by_length, by_lost, uppers = -own[0], own[1], own[2], load(ceilings, SWEEP)
    for j in range(0, stop - first, SWEEP):
        terms = panels.terms + (first + j)
        middle = fma(
            as_floats(load(dots + j, SWEEP)) * scale,
            load(terms + SCALE * width, SWEEP),
            load(terms, SWEEP),
        )
        error = fma(
            load(terms + LENGTH * width, SWEEP), by_length, load(terms + BLUR * width, SWEEP)
        )
        error = fma(load(terms + LOST * width, SWEEP), by_lost, error)
        store(lists.bounds + j, middle - error)
        uppers = min(middle + error, uppers)
    store(ceilings, uppers)
    ceiling = own[3] = min(ceiling_of(ceilings, top), 3e38)
    count = lists.counts[row]
    for j in range(0, stop - first, SWEEP):
        hits = bitmask(load(lists.bounds + j, SWEEP) <= ceiling)
        while hits:
            at, place = j + lowest_bit(hits), row * MOST_LISTED + min(count, MOST_LISTED - 1)
            lists.lowers[place], lists.listed[place] = lists.bounds[at], first + at
            count, hits = count + 1, hits & (hits - 1)
    lists.counts[row] = count


@inner
def shortlist(panels: Panels, lists: Shortlists, codes: Pointer, rows: int, top: int) -> None:
    """List, in order, every centre that may be among the `top` nearest of each row in a block.

    The rows' terms must be set. A count of 0 means that the list overflowed.
    """
    chunk = chunk_width(panels)
    for row in range(rows):
        store(lists.ceilings + row * SWEEP, spread(np.inf, iota(SWEEP)))
        lists.counts[row] = 0
    for first in range(0, panels.width, chunk):
        stop = min(first + chunk, panels.width)
        for row in range(0, rows, TILE_ROWS):
            count = min(TILE_ROWS, rows - row)
            multiply_tile(panels, codes + row * panels.stride, count, first, stop, lists.dots)
            for r in range(count):
                scan_chunk(panels, lists, row + r, lists.dots + r * MOST_IN_CHUNK, first, stop, top)
    for row in range(rows):
        lowers, listed, kept = lists.lowers + row * MOST_LISTED, lists.listed + row * MOST_LISTED, 0
        for i in range(lists.counts[row] if lists.counts[row] <= MOST_LISTED else 0):
            lowers[kept], listed[kept] = lowers[i], listed[i]
            kept += lowers[i] <= lists.terms[4 * row + 3]
        lists.counts[row] = kept


@inlined
def rank_listed(
    cells: Pointer,
    centers: Pointer,
    d: int,
    listed: Pointer,
    count: int,
    top: int,
    squares: Pointer,
) -> bool:
    """Sort the nearest top + 1 to the front. False if rounding might have changed their order.

    `squares` has room for twice MOST_LISTED, and more.
    """
    least, names = squares + (MOST_LISTED + LANES), as_quads(squares + (MOST_LISTED + 64))
    for i in range(count):
        squares[i], names[i] = squared_distance(cells, centers + listed[i] * d, d), listed[i]
    store(squares + count, spread(np.inf, iota(LANES)))
    for i in range(top + 1):
        least[i] = np.nan  # which stays where two tie
    for i in range(count):  # counting has no branches to mispredict
        place = 0
        for at in range(0, count, LANES):
            place += count_bits(bitmask(load(squares + at, LANES) < squares[i]))
        least[min(place, top + 1)], listed[min(place, top + 1)] = squares[i], names[i]
    sure = least[top - 1] < 1e290
    for i in range(1, min(count, top + 1)):
        sure &= least[i - 1] + 1e-290 < least[i] * (1 - TIED)
    return bool(sure)


@kernel
def rank_by_bytes(
    values: Array,
    centers: Floats,
    origin: Floats,
    factor: float,
    quads: Labels,
    terms: Array,
    memory: Array,
    ranked: Labels,
) -> int:
    """Fill each row of `ranked` with its nearest centres, or start it with -1 if that is in doubt.

    Returns how many are. The arguments are flat, as a call for one row takes a microsecond or two.
    """
    (n, d), top, doubtful = values.shape, ranked.size // len(values), 0
    panels = Panels((d + WIDTH - 1) & -WIDTH, len(terms) // 5, pointer(quads), pointer(terms))
    lists, codes = shortlists_in(pointer(memory), min(n, ROW_BLOCK), panels.stride)
    for start in range(0, n, ROW_BLOCK):
        rows, block = min(ROW_BLOCK, n - start), pointer(values) + start * d
        for row in range(rows):
            cells, own = block + row * d, lists.terms + 4 * row
            scale, norm, lost = round_row(
                cells,
                cells + 2 * d,
                pointer(origin),
                d,
                factor,
                lists.point,
                codes + row * panels.stride,
            )
            own[0], own[1], own[2] = 2 * scale, 2 * lost, 2 * (math.sqrt(norm) + 2 * lost)
        shortlist(panels, lists, codes, rows, top)
        for row in range(rows):
            listed, count = lists.listed + row * MOST_LISTED, lists.counts[row]
            sure = count >= top and lists.terms[4 * row + 2] < 1e6
            if sure and count > 1:
                squares = as_doubles(lists.bounds)
                sure = rank_listed(
                    block + row * d, pointer(centers), d, listed, count, top, squares
                )
            for i in range(top):
                pointer(ranked)[(start + row) * top + i] = listed[i] if sure else -1
            doubtful += not sure
    return doubtful


def byte_filter(centers: Floats, coordinates: Coordinates) -> Callable[[Array, Labels], int]:
    """`rank_by_bytes` for these centres. Any number of threads may call it at once."""
    (stride, _, quads, terms), (origin, factor) = panels_for(centers, coordinates), coordinates
    sizes = [scratch_size(rows, stride) for rows in range(ROW_BLOCK + 1)]

    def fill(values: Array, ranked: Labels) -> int:
        memory = np.empty(sizes[min(len(values), ROW_BLOCK)], np.float32)
        return rank_by_bytes(values, centers, origin, factor, quads, terms, memory, ranked)

    return fill
