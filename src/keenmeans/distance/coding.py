"""The nearest centre in each part of a row, for all the parts in one call."""

import numpy as np

from ..base.arrays import Array, Floats, Labels, aligned, plain
from ..data.rows import DenseRows
from ..native.jit import kernel
from ..native.lanes import least_lane
from ..native.vectors import BLOCK, fill, fma, load, pointer, where
from ..transform import Transform
from .assigner import Assigner
from .cloud import WIDE
from .coordinates import coordinates_around
from .prices import LiftedRows, PricedAssigner

AT_ONCE = max(BLOCK, 32)  # centres
ROWS_AT_ONCE = 64  # that meet a part's centres while those are in the cache
CLOSEST = 2.0**-15  # of the centres' range: how near two may be for float32 to tell them apart


@kernel
def code_rows(
    values: Array,
    origin: Floats,
    factors: Floats,
    table: Array,
    lanes: Labels,
    point: Array,
    codes: Labels,
) -> int:
    """In float32. Returns how many codes are -1, as no distance was finite.

    `table` is (parts, columns + 1, centres): their prices, and then their coordinates.
    """
    (n, d), (parts, lines, k), failures = values.shape, table.shape, 0
    width, x = lines - 1, pointer(point)
    for start in range(0, n, ROWS_AT_ONCE):
        for part in range(parts):
            own, first = pointer(table) + part * lines * k, part * width
            for row in range(start, min(start + ROWS_AT_ONCE, n)):
                for f in range(width):
                    x[f] = (
                        pointer(values)[row * d + first + f] - pointer(origin)[first + f]
                    ) * factors[part]
                least, places = fill(np.inf, load(own, AT_ONCE)), load(pointer(lanes), AT_ONCE)
                for j in range(0, k, AT_ONCE):
                    squares = load(own + j, AT_ONCE)
                    for f in range(width):
                        gaps = load(own + ((f + 1) * k + j), AT_ONCE) - x[f]
                        squares = fma(gaps, gaps, squares)
                    is_nearer = squares < least
                    least, places = (
                        where(is_nearer, squares, least),
                        where(is_nearer, load(pointer(lanes) + j, AT_ONCE), places),
                    )
                nearest = least_lane(least)
                code = least_lane(where(least <= nearest, places, 2**31 - 1))
                pointer(codes)[row * parts + part] = code if nearest < 1e12 else -1
                failures += not nearest < 1e12
    return failures


def _are_apart(centers: Floats) -> bool:
    """Two that are too near are all but sure to share a cell in one of three grids."""
    low = centers.min(axis=0)
    steps = (centers - low) / ((centers - low).max() * CLOSEST or 1)
    key = 1 / np.arange(np.pi, np.pi + centers.shape[1] - 0.5)

    def count(rows: Floats) -> int:
        return len(np.unique(np.einsum("ij,j->i", rows, key)))

    return min(count(np.floor(steps + shift)) for shift in (0.1, 0.4, 0.7)) >= count(steps)


class Coder:
    """One level of a codebook: (parts, k, columns) centres, and perhaps a price for each."""

    def __init__(self, centers: Floats, prices: Floats | None) -> None:
        self.centers, self.prices, (parts, k, width) = centers, prices, centers.shape
        self.assigners = [
            Assigner(own) if prices is None else PricedAssigner(own, prices[part])
            for part, own in enumerate(centers)
        ]
        self.has_tables = width < WIDE and all(map(_are_apart, centers))
        if self.has_tables:
            padded, frames = k + -k % AT_ONCE, list(map(coordinates_around, centers))
            table = aligned(parts * (width + 1) * padded, np.float32, True).reshape(
                parts, -1, padded
            )
            table[:, 0, k:], factors = np.inf, np.array([frame.factor for frame in frames])
            table[:, 1:, :k] = [
                frame.enter(own).T for frame, own in zip(frames, centers, strict=True)
            ]
            if prices is not None:
                table[:, 0, :k] = (
                    (prices - prices.min(axis=1, keepdims=True))
                    * factors[:, None]
                    * factors[:, None]
                )
            origin = np.concatenate([frame.origin for frame in frames])
            self.tables = origin, factors, table, np.arange(padded, dtype=np.int32)

    def codes(self, values: Array) -> tuple[Labels, bool]:
        """For contiguous rows of floats, on one thread. Also whether all of them were finite."""
        parts, _, width = self.centers.shape
        codes = np.empty((len(values), parts), np.int32)
        if not self.has_tables:
            codes[:] = -1
        elif not code_rows(values, *self.tables, np.empty(width, np.float32), codes):
            return codes, True
        for part, assigner in enumerate(self.assigners):
            left = np.flatnonzero(codes[:, part] < 0) if self.has_tables else slice(None)
            rows = DenseRows(
                plain(values[left, part * width :][:, :width], values.dtype), Transform(), 1
            )
            codes[left, part] = assigner.nearest(rows if self.prices is None else LiftedRows(rows))
        return np.maximum(codes, 0), bool(codes.min(initial=0) >= 0)
