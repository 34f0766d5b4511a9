"""The offset of each column's log: log(1 + x / offset) does nothing to x far below the offset.

It is 1, unless most of a column's positive values are below a tenth. Then it is a tenth of the
power of ten below their median. Counts by decade find that in one pass, in any order of the rows.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..base.arrays import Array, Floats, Indices, plain, tally_by
from ..data.sources import BLOCK_CELLS, Piece, Source
from ..data.sparse_rows import row_numbers
from ..data.spec import Spec
from ..data.table import is_sparse
from ..native.threads import spans
from ..search.coreset import Coreset
from ..transform import Transform

ROUNDING = 1 + 1e-6  # so that 0.01 is in its own decade, as float32 too
SMALL, DECADES = 0.1 / ROUNDING, 200
LARGEST = 1e100  # a value beyond it could overflow in units of an offset


class Census(NamedTuple):
    """Of the columns' values."""

    keys: Indices  # for each decade that has small ones: column · DECADES - its exponent
    masses: Floats  # for each key
    large: Floats  # for each column, the weight of its other positive values
    floors: Floats  # for each column, the least offset that leaves room for all its values


def _tallied(keys: Indices, masses: Array, large: Array, floors: Array) -> Census:
    keys, places = np.unique(keys, return_inverse=True)
    return Census(keys, tally_by(places, masses, len(keys)), large, floors)


def _merged(parts: Sequence[Census]) -> Census:
    keys, masses, large, floors = zip(*parts, strict=True)
    return _tallied(
        np.concatenate(keys), np.concatenate(masses), np.sum(large, 0), np.max(floors, 0)
    )


def _keys(small: Array, columns: Array) -> Indices:
    depths = np.minimum(-np.floor(np.log10(small * ROUNDING)), DECADES - 1)
    return columns * np.int64(DECADES) + depths.astype(np.int64)


def _floors(lows: Array, highs: Array) -> Floats:
    return np.where(highs > LARGEST, 1.0, -2 * lows)


def _sparse_census(matrix: Any, weights: Array) -> Census:
    cells, rows, columns = matrix.data.astype(np.float64), row_numbers(matrix), matrix.indices
    weights = np.where(np.bincount(rows, np.isnan(cells), len(weights)), 0, weights)[rows]
    is_small, d = (cells > 0) & (cells < SMALL), matrix.shape[1]
    large = np.bincount(columns, weights * (cells >= SMALL), d)
    np.fmax.at(floors := np.zeros(d), columns, _floors(cells, cells))
    return _tallied(_keys(cells[is_small], columns[is_small]), weights[is_small], large, floors)


def _dense_census(block: Array, weights: Array | None, is_skipping: bool) -> Census:
    cells = np.ascontiguousarray(block.T, np.float64)
    is_large = cells >= SMALL
    columns, rows = np.divmod(np.flatnonzero(~is_large & (cells != 0)), max(len(block), 1))
    others = cells[columns, rows]
    if is_skipping and np.isnan(others).any():
        weights = np.ones(len(block)) if weights is None else weights.copy()
        weights[rows[np.isnan(others)]] = 0
    if weights is None:
        large, masses = np.array([np.count_nonzero(own) for own in is_large]), np.ones(len(rows))
    else:
        large, masses = np.einsum("ji,i->j", is_large, weights), weights[rows]
    floors = _floors(np.fmin.reduce(cells, 1, initial=0), np.fmax.reduce(cells, 1, initial=0))
    is_small = others > 0
    return _tallied(_keys(others[is_small], columns[is_small]), masses[is_small], large, floors)


def _piece_census(piece: Piece, is_skipping: bool) -> Census:
    values, (n, d) = piece.values, piece.values.shape
    # The fit checks the weights later. Scaled down, their sums cannot overflow.
    weights = None if piece.weights is None else np.ldexp(plain(piece.weights), -64)
    if is_sparse(values):
        return _sparse_census(values, np.ones(n) if weights is None else weights)
    parts = [
        _dense_census(values[span], None if weights is None else weights[span], is_skipping)
        for span in spans(n, max(BLOCK_CELLS // d, 1024)) or [slice(0, 0)]
    ]
    return _merged(parts)


def lent_offsets(spec: Spec, d: int, earlier: Spec | None) -> Floats | None:
    """Those of an earlier model, if it takes the log of every column that this spec does."""
    if not (spec.transform.log and earlier and earlier.transform.log):
        return None
    places = np.arange(d)
    if spec.columns and earlier.columns and d > 1:
        known = {name: f for f, name in enumerate(earlier.columns)}
        places = np.array([known.get(name, -1) for name in spec.columns])
    given = earlier.transform.offsets
    if places.min() < 0 or (given is not None and places.max() >= len(given)):
        return None
    lent, is_logged = (
        earlier.transform.offsets_at(places),
        np.isfinite(spec.transform.offsets_at(np.arange(d))),
    )
    return None if np.isnan(lent[is_logged]).any() else np.where(is_logged, lent, 1.0)


def under_offsets(clumps: Coreset, old: Transform, new: Transform) -> Coreset:
    """Clumps of logs, as they would about be with other offsets."""
    points = new.to_points(values := old.undo(clumps.points))
    before, after = (each.offsets_at(np.arange(values.shape[1])) for each in (old, new))
    slopes = np.nan_to_num((before + values) / (after + values), nan=1.0)
    return clumps._replace(points=points, errors=clumps.errors * np.square(slopes))


def with_offsets(spec: Spec, source: Source, earlier: Spec | None = None) -> Transform:
    """The spec's transform with the offsets that suit these rows, unless they are lent."""
    transform, d = spec.transform, source.header.values.shape[1]
    if not transform.log:
        return transform
    if (lent := lent_offsets(spec, d, earlier)) is not None:
        return transform._replace(offsets=lent if lent.min() < 1 else None)
    visit = partial(_piece_census, is_skipping=spec.missing != "impute")
    with np.errstate(invalid="ignore"):
        keys, masses, large, floors = source.fold(visit, _merged)
    (columns, depths), offsets = np.divmod(keys, DECADES), np.ones(d)
    small = np.bincount(columns, masses, d)
    is_logged = np.isfinite(transform.offsets_at(np.arange(d)))
    for column in np.flatnonzero((small > large) & is_logged):
        own = slice(*np.searchsorted(columns, [column, column + 1]))
        above = large[column] + np.cumsum(masses[own])
        offsets[column] = float(f"1e-{depths[own][np.argmax(2 * above >= above[-1])] + 1}")
    offsets[offsets < floors] = 1
    return transform._replace(offsets=offsets) if (offsets < 1).any() else transform
