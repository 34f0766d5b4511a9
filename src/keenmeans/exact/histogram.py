"""Passes over a column that is never sorted, and may never be in one place.

Each visitor reduces some blocks of the column to a small result that can be merged with others.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from ..arrays import Array, Floats, Indices, Labels
from ..native.jit import kernel
from ..native.vectors import pointer, reinterpret, where
from .classes import label_values
from .ordered import distinct_values

Block: TypeAlias = tuple[Floats, Floats | None]  # finite values and their weights

_NO_WEIGHTS = np.empty(0)
_NO_WEIGHTS.setflags(write=False)
_COUNT, _WEIGHT, _ANCHOR, _SUM, _SQUARES, _LOW, _HIGH = range(7)


class Cells(NamedTuple):
    """Groups of values. The mean is low + head, which keeps its precision at any offset."""

    counts: Floats
    weights: Floats
    lows: Floats
    highs: Floats
    heads: Floats
    errors: Floats  # the weighted sum of squares about the mean

    def select(self, which: Array) -> Self:
        return type(self)(*(field[which] for field in self))

    def grouped(self, starts: Indices) -> Self:
        """Merge each run of cells that begins at one of `starts`."""
        lengths = np.diff(starts, append=len(self.lows))
        weights, lows = np.add.reduceat(self.weights, starts), np.minimum.reduceat(self.lows, starts)
        with np.errstate(all="ignore"):  # a cell too wide for float64 gets refined
            means = (self.lows - np.repeat(lows, lengths)) + self.heads
            heads = np.add.reduceat(self.weights / np.repeat(weights, lengths) * means, starts)
            gaps = means - np.repeat(heads, lengths)
            errors = np.add.reduceat(self.errors + self.weights * gaps * gaps, starts)
        counts, highs = np.add.reduceat(self.counts, starts), np.maximum.reduceat(self.highs, starts)
        return type(self)(counts, weights, lows, highs, heads, errors)


def join_cells(parts: Sequence[Cells]) -> Cells:
    """All the cells in ascending order, with those that overlap merged."""
    cells = Cells(*(np.concatenate(field) for field in zip(*parts, strict=True)))
    cells = cells.select(np.argsort(cells.lows, kind="stable"))
    apart = cells.lows[1:] > np.maximum.accumulate(cells.highs)[:-1]
    return cells if apart.all() else cells.grouped(np.flatnonzero(np.append(True, apart)))


class Grid(NamedTuple):
    """Bins of one width near `origin`, and of a width in proportion to the distance beyond `knee`."""

    origin: float
    knee: float
    shift: int  # the low bits of a distance that do not count
    below: int  # bins under the origin
    size: int


def grid_for(sample: Floats, k: int) -> Grid:
    """A grid with enough bins wherever the ascending, distinct `sample` has values."""
    origin = float(sample[len(sample) // 2])
    distances = np.abs(sample / 2 - origin / 2)
    knee = min(max(2 * float(np.sort(distances)[len(sample) * 3 // 4]), 1e-300), 1e300)
    octaves = [min(12, math.ceil(math.log2(1 + min(2 * float(end) / knee, 1e9))) + 2) for end in distances[[0, -1]]]
    bits = min(14, max(9, (24 * k).bit_length() + 1))
    return Grid(origin, knee, 52 - bits, octaves[0] << bits, sum(octaves) << bits)


@kernel
def bin_values(values: Floats, grid: Grid, bins: Labels) -> None:
    """A float's bits rise with it, linearly within each power of two, so they serve as the bin."""
    source, target = pointer(values), pointer(bins)
    for i in range(len(values)):
        offset = source[i] - grid.origin
        steps = (reinterpret(abs(offset) + grid.knee) - reinterpret(grid.knee)) >> grid.shift
        target[i] = min(max(grid.below + where(offset < 0, ~steps, steps), 0), grid.size - 1)


@kernel
def tally(values: Floats, weights: Floats, bins: Labels, table: Floats) -> None:
    """Add values to the rows of `table`, which measure from the first value that they met."""
    for i in range(len(values)):
        value, row = pointer(values)[i], pointer(table) + 8 * pointer(bins)[i]
        weight = pointer(weights)[i] if len(weights) else 1.0
        if row[_COUNT] == 0:
            row[_ANCHOR] = row[_LOW] = row[_HIGH] = value
        offset = value - row[_ANCHOR]
        row[_COUNT] += 1
        row[_WEIGHT] += weight
        row[_SUM] += weight * offset
        row[_SQUARES] += weight * offset * offset
        row[_LOW], row[_HIGH] = where(value < row[_LOW], value, row[_LOW]), where(value > row[_HIGH], value, row[_HIGH])


@kernel
def odd_positions(labels: Labels, positions: Indices) -> int:
    count = 0
    for i in range(len(labels)):
        pointer(positions)[count] = i
        count += pointer(labels)[i] & 1
    return count


def _within(blocks: Iterable[Block], bounds: Floats) -> Iterable[Block]:
    """The values above an even entry of `bounds` and at most the next."""
    for values, weights in blocks:
        labels, positions = np.empty(len(values), np.int32), np.empty(len(values), np.int64)
        label_values(values, bounds, labels)
        positions = positions[: odd_positions(labels, positions)]
        values, weights = values[positions], None if weights is None else weights[positions]
        values.setflags(write=False)
        if weights is not None:
            weights.setflags(write=False)
        yield values, weights


def _cells_of(table: Floats) -> Cells:
    counts, weights, anchors, sums, squares, lows, highs, _ = table[table[:, _COUNT] > 0].T
    with np.errstate(all="ignore"):
        offsets = sums / weights
        heads, errors = (anchors - lows) + offsets, np.maximum(squares - sums * offsets, 0.0)
    return Cells(counts, weights, lows + 0.0, highs + 0.0, heads, errors)


def cells_on_grid(blocks: Iterable[Block], grid: Grid) -> Cells:
    table = np.zeros((grid.size, 8))
    for values, weights in blocks:
        bins = np.empty(len(values), np.int32)
        bin_values(values, grid, bins)
        tally(values, _NO_WEIGHTS if weights is None else weights, bins, table)
    return _cells_of(table)


def cells_between(blocks: Iterable[Block], bounds: Floats, edges: Floats) -> Cells:
    """Cells of the values within `bounds`, parted at the ascending `edges`, which end in infinity."""
    table = np.zeros((len(edges), 8))
    for values, weights in _within(blocks, bounds):
        bins = np.empty(len(values), np.int32)
        label_values(values, edges, bins)
        tally(values, _NO_WEIGHTS if weights is None else weights, bins, table)
    return _cells_of(table)


def single_values(blocks: Iterable[Block], bounds: Floats) -> Cells:
    """A cell for each distinct value within `bounds`."""
    found = list(_within(blocks, bounds))
    values = np.concatenate([np.empty(0), *(values for values, _ in found)])
    given = [weights for _, weights in found if weights is not None]
    distinct, counts = distinct_values(values, None)
    weights = distinct_values(values, np.concatenate(given))[1] if given else counts
    return Cells(counts, weights, distinct, distinct, np.zeros(len(counts)), np.zeros(len(counts)))
