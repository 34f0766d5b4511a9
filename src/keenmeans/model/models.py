"""What a fit knows, apart from its labels, and how it places new rows."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..base.arrays import Array, Floats, Indices, Labels, plain
from ..data.sources import BLOCK_CELLS, Piece
from ..data.spec import Spec
from ..exact.classes import CENTER, COST, HIGH, LIMIT, LOW, WEIGHT, label_values
from ..present.legends import round_breaks

if TYPE_CHECKING:
    from ..data.rows import Rows
    from ..data.sparse_rows import SparseRows


class Ranges(NamedTuple):
    """One column's classes, in the data's own units. Class j takes the values up to limits[j]."""

    lows: Floats
    highs: Floats
    limits: Floats


class Model(NamedTuple):
    spec: Spec
    centers: Floats  # (k, d), in the data's own units
    points: Floats  # the same, after the transform
    sizes: Indices
    weights: Floats
    costs: Floats
    errors: Floats  # (k, d): each column's share of the squared error, after the transform
    ranges: Ranges | None
    optimal: bool
    converged: bool
    steps: int

    @property
    def cost(self) -> float:
        return float(sum(self.costs.tolist()))  # Python's sum overflows to inf without a warning

    def breaks(self, rounded: bool) -> Floats:
        """One column's minimum and each class's maximum, or round numbers that part the same."""
        assert self.ranges is not None
        lows, highs, _ = self.ranges
        if rounded:
            return round_breaks(lows, highs, self.spec.time)
        return np.concatenate([lows[:1], highs])

    def label(self, piece: Piece) -> Labels:
        """Check a piece's rows and label them, the missing with -1."""
        labels = np.empty(len(piece.values), np.int32)
        for block in piece.blocks(self.spec, BLOCK_CELLS if self.ranges else 4 * BLOCK_CELLS):
            target = labels[block.span]
            found = target if block.missing is None else np.empty(len(block.values), np.int32)
            if self.ranges:
                label_values(plain(block.values[:, 0]), self.ranges.limits, found)
            else:
                found[:] = rows_of(block.values, self.spec, 1).nearest(self.points)
            if block.missing is not None:
                target[block.missing], target[~block.missing] = -1, found
        return labels


def rows_of(values: Any, spec: Spec, threads: int) -> "Rows | SparseRows":
    if isinstance(values, np.ndarray):
        from ..data.rows import Rows

        return Rows(values, spec.transform, threads)
    from ..data.sparse_rows import SparseRows

    return SparseRows(values, spec.transform, threads)


def model_of_classes(spec: Spec, table: Floats, sizes: Array) -> Model:
    """The model of a class table, before any transform is undone."""
    centers, ranges = table[CENTER][:, None], Ranges(table[LOW], table[HIGH], table[LIMIT])
    costs = table[COST]
    return Model(
        spec,
        centers,
        centers,
        sizes.astype(np.int64),
        table[WEIGHT],
        costs,
        costs[:, None],
        ranges,
        True,
        True,
        1,
    )
