"""Many centres in groups, of which each row measures only those whose middles are nearest.

A row probes every group that is within a margin of its nearest. The rows of a task are then sorted
by group, so that a group's bytes meet all their rows while they are in the cache.
"""

from typing import Any, NamedTuple

import numpy as np

from ..base.arrays import Array, Labels, aligned
from ..native.jit import generic, inlined, inner
from ..native.lanes import as_floats, least_lane
from ..native.vectors import Pointer, bitmask, fma, load, lowest_bit, prefetch, store
from .cloud import WIDTH, ByteCloud, padded
from .rounding import SCALE, SWEEP, TILE_ROWS, Panels
from .shortlist import MOST_IN_CHUNK, chunk_width, multiply_tile

ROWS_AT_ONCE = 8 * TILE_ROWS  # that choose their groups together
NARROWINGS = 6  # of the margin, for a row that is about as near to too many groups


class Groups(NamedTuple):
    middles: Panels
    number: int
    starts: Labels  # each one's first slot in the panels of the centres, and then their width
    margin: float  # a share of the squared distance to the nearest middle
    most: int  # that a row probes


class Probes(NamedTuple):
    """Scratch for the rows of a task."""

    chosen: Labels  # each row's groups in turn
    stops: Labels  # in `chosen`, for each row
    ends: Labels  # in `rows`, for each group
    rows: Labels
    distances: Array  # ROWS_AT_ONCE rows of them, to the middles
    dots: Labels
    codes: Array  # a tile of rows


def new_probes(groups: Groups, n: int, d: int) -> Probes:
    chosen, rows = np.empty((2, n * (groups.most + 1) + TILE_ROWS), np.int32)
    distances = aligned(ROWS_AT_ONCE * groups.middles.width, np.float32)
    tile = (
        aligned(TILE_ROWS * MOST_IN_CHUNK, np.int32),
        aligned(TILE_ROWS * padded(d), np.int8, True),
    )
    return Probes(
        chosen, np.empty(n, np.int32), np.zeros(groups.number + 1, np.int32), rows, distances, *tile
    )


@generic
def own_group(visitor: Any, row: int) -> int:
    """One that the row must probe in any case, or -1."""
    return -1


@generic
def meet(visitor: Any, cloud: ByteCloud, row: int, dots: Pointer, first: int, stop: int) -> None:
    """Take in a row's products with the centres in some slots."""
    raise NotImplementedError


@inlined
def byte_distances(cloud: ByteCloud, panels: Panels, row: int, dots: Pointer, slot: int) -> Any:
    """The squares, for SWEEP centres whose products with the row these are."""
    products = as_floats(load(dots, SWEEP)) * load(
        panels.terms + (SCALE * panels.width + slot), SWEEP
    )
    return fma(
        products, -2 * cloud.scales[row], load(panels.terms + slot, SWEEP) + cloud.norms[row]
    )


@inner
def measure_middles(
    cloud: ByteCloud, middles: Panels, probes: Probes, first: int, count: int
) -> None:
    for start in range(0, middles.width, chunk_width(middles)):
        stop = min(start + chunk_width(middles), middles.width)
        for at in range(0, count, TILE_ROWS):
            rows = min(TILE_ROWS, count - at)
            multiply_tile(
                middles, cloud.codes + (first + at) * middles.stride, rows, start, stop, probes.dots
            )
            for r in range(rows):
                for j in range(start, stop, SWEEP):
                    dots = probes.dots + (r * MOST_IN_CHUNK + j - start)
                    found = byte_distances(cloud, middles, first + at + r, dots, j)
                    store(probes.distances + ((at + r) * middles.width + j), found)


@inner
def choose_groups(groups: Groups, distances: Pointer, own: int, chosen: Pointer) -> int:
    """List a row's. Returns how many there are."""
    width, least = groups.middles.width, load(distances, SWEEP)
    for j in range(SWEEP, width, SWEEP):
        least = min(least, load(distances + j, SWEEP))
    nearest, count = least_lane(least), 0
    margin = abs(nearest) * groups.margin
    for attempt in range(NARROWINGS + 1):
        bound, count = min(nearest + margin * (attempt < NARROWINGS), 3e38), 0
        for j in range(0, width, SWEEP):
            hits = bitmask(load(distances + j, SWEEP) <= bound)
            while hits and count <= groups.most:
                chosen[count], count, hits = j + lowest_bit(hits), count + 1, hits & (hits - 1)
        if count <= groups.most:
            break
        margin *= 0.7
    count, is_absent = min(count, groups.most), own >= 0
    for i in range(count):
        is_absent &= chosen[i] != own
    chosen[count] = own
    return count + is_absent


@inlined
def sort_by_group(groups: Groups, probes: Probes, first: int, count: int) -> None:
    for i in range(probes.stops[count - 1]):
        probes.ends[probes.chosen[i] + 1] += 1
    for g in range(groups.number):
        probes.ends[g + 1] += probes.ends[g]
    start = 0
    for r in range(count):
        for i in range(start, probes.stops[r]):
            probes.rows[probes.ends[probes.chosen[i]]] = first + r
            probes.ends[probes.chosen[i]] += 1
        start = probes.stops[r] + 0
    for i in range(start, start + TILE_ROWS):
        probes.rows[i] = first


@inlined
def gather_tile(cloud: ByteCloud, stride: int, rows: Pointer, count: int, codes: Pointer) -> None:
    for r in range(count):
        source, coming = cloud.codes + rows[r] * stride, cloud.codes + rows[r + TILE_ROWS] * stride
        for f in range(0, stride & -64, 64):
            prefetch(coming + f)
            store(codes + (r * stride + f), load(source + f, 64))
        for f in range(stride & -64, stride, WIDTH):
            store(codes + (r * stride + f), load(source + f, WIDTH))


@inner
def probe_rows(
    visitor: Any,
    cloud: ByteCloud,
    panels: Panels,
    groups: Groups,
    probes: Probes,
    first: int,
    count: int,
) -> int:
    """Have each of some rows `meet` the centres of its groups. Returns the slots that they met."""
    listed = met = start = 0
    for at in range(0, count, ROWS_AT_ONCE):
        rows = min(ROWS_AT_ONCE, count - at)
        measure_middles(cloud, groups.middles, probes, first + at, rows)
        for r in range(rows):
            distances, own = (
                probes.distances + r * groups.middles.width,
                own_group(visitor, first + at + r),
            )
            listed += choose_groups(groups, distances, own, probes.chosen + listed)
            probes.stops[at + r] = listed
    sort_by_group(groups, probes, first, count)
    for g in range(groups.number):
        for slot in range(groups.starts[g], groups.starts[g + 1], chunk_width(panels)):
            stop = min(slot + chunk_width(panels), groups.starts[g + 1])
            for at in range(start, probes.ends[g], TILE_ROWS):
                rows = min(TILE_ROWS, probes.ends[g] - at)
                gather_tile(cloud, panels.stride, probes.rows + at, rows, probes.codes)
                multiply_tile(
                    panels, probes.codes, TILE_ROWS if rows > 2 else rows, slot, stop, probes.dots
                )
                for r in range(rows):
                    meet(
                        visitor,
                        cloud,
                        probes.rows[at + r] + 0,
                        probes.dots + r * MOST_IN_CHUNK,
                        slot,
                        stop,
                    )
                met += rows * (stop - slot)
        start = probes.ends[g] + 0
    return met
