"""Passes over a column that is never sorted, and may never be in one place.

Each visitor reduces some blocks of the column to a small result that can be merged with others.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from ..base.arrays import Array, Floats, Indices, Labels, aligned, frozen, plain
from ..native.jit import kernel
from ..native.vectors import (
    bitmask,
    iota,
    load,
    lowest_bit,
    pointer,
    pointers,
    reinterpret,
    spread,
    store,
    where,
)
from .classes import label_values
from .costs import count_below
from .sorting import distinct_values

Values: TypeAlias = tuple[Array, Floats | None]  # float32 or float64 values, and their weights

TAIL_BINS, TAIL_SHIFT = 3072, 45  # 128 bins to each of 24 doublings
_NO_WEIGHTS = frozen(np.empty(0))
_COUNT, _WEIGHT, _SUM, _SQUARES, _ANCHOR, _LOW, _HIGH = range(7)


class Strips(NamedTuple):
    """Groups of values. The mean is low + head, which keeps its precision at any offset."""

    counts: Floats
    weights: Floats
    lows: Floats
    highs: Floats
    heads: Floats
    errors: Floats  # the weighted sum of squares about the mean

    def select(self, which: Array) -> Self:
        return type(self)(*(field[which] for field in self))

    def grouped(self, starts: Indices) -> "Strips":
        """Merge each run of strips that begins at one of `starts`."""
        merged = Strips(*np.empty((6, len(starts))))
        merge_strips(self, np.append(starts, len(self.lows)), merged)
        return merged


@kernel
def merge_strips(strips: Strips, ends: Indices, merged: Strips) -> None:
    """Merge strips, which are in the order of their lows, between consecutive `ends`."""
    counts, weights, lows, highs, heads, errors = pointers(strips)
    for run in range(len(ends) - 1):
        first, stop = ends[run], ends[run + 1]
        count = weight = head = error = 0.0
        low, high = lows[first], highs[first]
        for i in range(first, stop):
            count, weight, high = count + counts[i], weight + weights[i], max(high, highs[i])
        for i in range(first, stop):
            head += weights[i] / weight * ((lows[i] - low) + heads[i])
        for i in range(first, stop):
            gap = (lows[i] - low) + heads[i] - head
            error += errors[i] + weights[i] * gap * gap
        merged.counts[run], merged.weights[run], merged.errors[run] = count, weight, error
        merged.lows[run], merged.highs[run], merged.heads[run] = low, high, head


def join_strips(parts: Sequence[Strips]) -> Strips:
    """All the strips in ascending order, with those that overlap merged."""
    if len(parts) == 1:
        return parts[0]
    strips = Strips(*(np.concatenate(field) for field in zip(*parts, strict=True)))
    strips = strips.select(np.argsort(strips.lows, kind="stable"))
    if (strips.lows[1:] > strips.highs[:-1]).all():
        return strips
    apart = strips.lows[1:] > np.maximum.accumulate(strips.highs)[:-1]
    return strips.grouped(np.flatnonzero(np.append(True, apart)))


class Grid(NamedTuple):
    """Bins of one width near `origin`, and in proportion to the distance beyond `knee`.

    Past the `fine` bins on either side, which cover a sample, coarser ones catch long tails.
    """

    origin: float
    knee: float
    shift: int  # the low bits of a distance that do not count
    fine: int

    @property
    def size(self) -> int:
        return 2 * (self.fine + TAIL_BINS)


def grid_for(sample: Floats, k: int) -> Grid:
    """A grid with enough bins wherever the ascending, distinct `sample` has values."""
    origin = float(sample[len(sample) // 2])
    distances = np.sort(np.abs(sample / 2 - origin / 2))
    knee = min(max(2 * float(distances[len(sample) * 3 // 4]), 1e-300), 1e300)
    octaves = math.log2(1 + min(2.5 * float(distances[-1]) / knee, 15.0))
    bits = min(14, max(11, (64 * k).bit_length()))
    return Grid(origin, knee, 52 - bits, int(octaves * 2**bits))


@kernel
def bin_values(values: Floats, grid: Grid, bins: Labels) -> None:
    """A float's bits rise with it, evenly within each power of two, so they serve as the bin."""
    source, target, side = pointer(values), pointer(bins), grid.fine + TAIL_BINS
    for i in range(len(values)):
        offset = source[i] - grid.origin
        bits = reinterpret(abs(offset) + grid.knee) - reinterpret(grid.knee)
        beyond = max(bits - (grid.fine << grid.shift), 0) >> TAIL_SHIFT
        steps = min(bits >> grid.shift, grid.fine + min(beyond, TAIL_BINS - 1))
        target[i] = side + where(offset < 0, ~steps, steps)


@kernel
def tally(values: Floats, weights: Floats, bins: Labels, table: Floats) -> None:
    """Add values to the rows of `table`, which measure from the first value that they met."""
    lane, quarter = iota(8), (len(values) + 3) >> 2
    for step in range(4 * quarter):
        i = (step & 3) * quarter + (step >> 2)  # neighbours often share a bin, and would wait on it
        if i >= len(values):
            continue
        value, address = pointer(values)[i], pointer(table) + 8 * pointer(bins)[i]
        weight = pointer(weights)[i] if len(weights) else 1.0
        if address[_COUNT] == 0:
            address[_ANCHOR] = address[_LOW] = address[_HIGH] = value
        row, offset = load(address, 8), spread(value, lane) - address[_ANCHOR]
        term = where(lane > _COUNT, weight, 1.0) * where(lane > _WEIGHT, offset, 1.0)
        term = term * where(lane > _SUM, offset, 1.0)
        extremes = where(lane > _LOW, max(row, value), min(row, value))
        store(address, where(lane < _ANCHOR, row + term, where(lane > _ANCHOR, extremes, row)))


@kernel
def find_within(values: Array, bounds: Array, positions: Labels) -> int:
    """Note where the values are that have an odd number of `bounds` below them. NaN has none."""
    source, bound, target = pointer(values), pointer(bounds), pointer(positions)
    count, whole = 0, len(values) & -32 if len(bounds) <= 128 else 0
    for start in range(0, whole, 32):
        lanes = load(source + start, 32)
        odd = lanes > bound[0]
        for j in range(1, len(bounds) - 1):
            odd = odd ^ (lanes > bound[j])
        found = bitmask(odd)
        while found:
            target[count], count, found = start + lowest_bit(found), count + 1, found & (found - 1)
    for i in range(whole, len(values)):
        target[count] = i
        count += count_below(bound, len(bounds), source[i]) & 1
    return count


def _rounded_down(bounds: Floats, dtype: Any) -> Array:
    """Bounds that part values of `dtype` in the same way, and compare at their own speed."""
    with np.errstate(over="ignore"):
        rounded = bounds.astype(dtype)
        return np.where(rounded > bounds, np.nextafter(rounded, -np.inf), rounded)


def _within(blocks: Iterable[Values], bounds: Floats) -> Iterable[Values]:
    """The values above an even entry of `bounds` and at most the next."""
    for values, weights in blocks:
        positions = np.empty(len(values), np.int32)
        positions = positions[: find_within(values, _rounded_down(bounds, values.dtype), positions)]
        yield plain(values[positions]), None if weights is None else frozen(weights[positions])


def _new_table(bins: int) -> Floats:
    return aligned(8 * bins, np.float64, zeroed=True).reshape(bins, 8)  # a row is one cache line


def _strips_of(table: Floats) -> Strips:
    counts, weights, sums, squares, anchors, lows, highs, _ = table.compress(
        table[:, _COUNT] > 0, axis=0
    ).T.copy()
    with np.errstate(all="ignore"):
        offsets = sums / weights
        heads, errors = (anchors - lows) + offsets, np.maximum(squares - sums * offsets, 0.0)
    return Strips(counts, weights, lows + 0.0, highs + 0.0, heads, errors)


def strips_on_grid(blocks: Iterable[Values], grid: Grid) -> Strips:
    table = _new_table(grid.size)
    for values, weights in blocks:
        values, bins = plain(values), np.empty(len(values), np.int32)
        bin_values(values, grid, bins)
        tally(values, _NO_WEIGHTS if weights is None else weights, bins, table)
    return _strips_of(table)


def strips_between(blocks: Iterable[Values], bounds: Floats, edges: Floats) -> Strips:
    """Strips of the values within `bounds`, parted at `edges`, which rise to infinity."""
    table = _new_table(len(edges))
    for values, weights in _within(blocks, bounds):
        bins = np.empty(len(values), np.int32)
        label_values(values, edges, bins)
        tally(values, _NO_WEIGHTS if weights is None else weights, bins, table)
    return _strips_of(table)


def values_within(blocks: Iterable[Values], bounds: Floats) -> Values:
    return join_values(list(_within(blocks, bounds)))


def join_values(parts: Sequence[Values]) -> Values:
    weights = [weights for _, weights in parts if weights is not None]
    return np.concatenate([np.empty(0), *(part[0] for part in parts)]), np.concatenate(
        weights
    ) if weights else None


def single_values(values: Floats, weights: Floats | None) -> Strips:
    """A strip for each distinct value."""
    distinct, counts = distinct_values(values, None)
    weights = counts if weights is None else distinct_values(values, weights)[1]
    return Strips(counts, weights, distinct, distinct, np.zeros(len(counts)), np.zeros(len(counts)))
