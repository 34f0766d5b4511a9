"""The optional map from the data's own units to the space in which it is clustered."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from .base.arrays import Array, Floats, Labels, exact_float, plain
from .native.jit import inlined, kernel
from .native.lanes import greatest_lane
from .native.vectors import (
    LANES,
    Pointer,
    doubled,
    fill,
    fma,
    load,
    load_some,
    pointer,
    prefetch,
    reinterpret,
    store,
    store_some,
    total,
)

# A category's codes for a level without a feature, for every level's share, and for a new level.
RARE, AVERAGE, UNSEEN = -1, -2, -3
JOINED_ROWS = 128


class Transform(NamedTuple):
    """Columns become features, a category one for each level. Those become points by
    log(1 + x / offset), standardisation and importance, each only if asked for; or else by scaling
    to unit length.
    """

    log: bool | tuple[int, ...] = False  # for all the columns, or for these
    mean: Floats | None = None  # under `scale`
    deviation: Floats | None = None  # what features are divided by, for `scale` and importance
    unit: bool = False
    globe: bool = False  # the columns are longitude and latitude, and the points have unit length
    shares: tuple[Floats | None, ...] = ()  # if there are categories: each one's levels' shares
    offsets: Floats | None = None  # for each column, unless all are 1
    importance: Floats | None = None  # likewise; it takes effect once it is in `deviation`

    @property
    def is_identity(self) -> bool:
        return not (self.log or self.unit or self.shares or self.deviation is not None)

    def emphasised(self) -> "Transform":
        """With the importance taken into `deviation`, which is the last step of making one."""
        if self.importance is None:
            return self
        widths = np.diff(self.starts(len(self.importance)))
        deviation = 1.0 if self.deviation is None else self.deviation
        return self._replace(deviation=deviation / np.repeat(np.sqrt(self.importance), widths))

    def is_stretched_from(self, before: "Transform", factor: float) -> bool:
        """Whether one feature's scale has changed by more than this against another's."""
        if before.deviation is None or self.deviation is None:
            return False
        return bool(np.ptp(np.log(before.deviation / self.deviation)) > np.log(factor))

    def starts(self, d: int) -> list[int]:
        """Where each of d columns' features start, and then their number."""
        counts = [1 if own is None else len(own) for own in self.shares] or [1] * d
        return [0, *itertools.accumulate(counts)]

    def width(self, d: int) -> int:
        """That of the points of d columns."""
        return 3 if self.globe else self.starts(d)[-1] if self.shares else d

    @property
    def logged(self) -> Any:
        """An index of the features that take the log."""
        if isinstance(self.log, bool):
            return slice(None if self.log else 0)
        starts = self.starts(self.log[-1] + 1)
        return [starts[column] for column in self.log]

    @property
    def logged_offsets(self) -> Floats | float:
        """Those of the `logged` features."""
        if self.offsets is None:
            return 1.0
        return self.offsets if self.log is True else self.offsets[list(self.log or ())]

    def offsets_at(self, columns: Array) -> Floats:
        """Those of these columns, and NaN for any that takes no log."""
        offsets = np.ones(len(columns)) if self.offsets is None else self.offsets[columns]
        return np.where(self.log is True or np.isin(columns, self.log or ()), offsets, np.nan)

    @property
    def encoding(self) -> "Transform":
        """The map from columns to features alone."""
        return Transform(shares=self.shares)

    def encode(self, values: Array) -> Array:
        if not self.shares:
            return values
        starts, rows = self.starts(0), np.arange(len(values))
        features = np.zeros((len(values), starts[-1]))
        for start, column, shares in zip(starts, values.T, self.shares, strict=False):
            if shares is None:
                features[:, start] = column
                continue
            own, is_level = features[:, start : start + len(shares)], column >= 0
            own[rows[is_level], column[is_level].astype(np.intp)] = 1
            own[column == AVERAGE], own[np.isnan(column)] = shares, np.nan
        return features

    def to_points(self, features: Array) -> Floats:
        if self.globe:
            return on_the_globe(features)
        if self.unit:
            return unit_rows(features)
        result: Floats = np.array(features, np.float64, order="C")
        with np.errstate(all="ignore"):  # missing and weightless rows may hold anything
            if self.log is True:
                if self.offsets is not None:
                    result /= self.offsets
                np.log1p(result, out=result)
            elif self.log:
                result[..., self.logged] = np.log1p(result[..., self.logged] / self.logged_offsets)
            if self.mean is not None:
                _by_feature(np.subtract, result, self.mean)
            if self.deviation is not None:
                _by_feature(np.divide, result, self.deviation)
        return result

    def apply(self, values: Array) -> Floats:
        return self.to_points(self.encode(values))

    def undo(self, points: Floats) -> Floats:
        """Map points back to features, all but their length."""
        if self.globe:
            x, y, z = points.T
            return np.column_stack(
                [np.degrees(np.arctan2(y, x)), np.degrees(np.arctan2(z, np.hypot(x, y)))]
            )
        if self.deviation is not None:
            points = points * self.deviation
        if self.mean is not None:
            points = points + self.mean
        if self.log:
            points = points.copy()
            points[..., self.logged] = np.expm1(points[..., self.logged]) * self.logged_offsets
        return points


def _by_feature(operation: np.ufunc, points: Floats, operands: Floats) -> None:
    """In place. NumPy is slow on short rows, so many of those are taken as one."""
    if points.ndim == 2 and len(points) > 16 * JOINED_ROWS and 1 < len(operands) < 32:
        joined, points = np.split(points, [len(points) // JOINED_ROWS * JOINED_ROWS])
        joined = joined.reshape(-1, JOINED_ROWS * len(operands))
        operation(joined, np.tile(operands, JOINED_ROWS), out=joined)
    operation(points, operands, out=points)


@np.errstate(invalid="ignore")
def on_the_globe(degrees: Array) -> Floats:
    """Unit vectors, the same for every spelling of one place."""
    east, north = np.asarray(degrees, np.float64).T
    east, is_off = (
        np.radians(east - 360 * np.floor((east + 180) / 360)),
        (np.abs(north) > 90) | (np.abs(east) > 360),
    )
    ring = np.where(np.abs(north) == 90, 0.0, np.cos(np.radians(north)))
    height = np.where(is_off, np.nan, np.sin(np.radians(north)))
    return np.column_stack([ring * np.cos(east), ring * np.sin(east), height])


@inlined
def largest_magnitude(cells: Pointer, d: int) -> float:
    """Of floats without their signs, the larger has the larger bits, which compare sooner."""
    body, first = d & -LANES, reinterpret(load_some(cells + (d & -LANES), d & (LANES - 1)))
    unsigned = fill(-1, first) >> 1
    tops = first & unsigned
    for f in range(0, body, LANES):
        tops = max(tops, reinterpret(load(cells + f, LANES)) & unsigned)
    return float(reinterpret(greatest_lane(tops)))


@kernel
def scale_to_unit(values: Array, rows: Labels, out: Floats) -> None:
    """Each row is first divided by its largest magnitude. That rounds the same for all its exact
    multiples, so they stay equal, and it keeps the squares within range.
    """
    d = values.shape[1]
    body, rest = d & -LANES, d & (LANES - 1)
    for i in range(len(rows)):
        cells, target = pointer(values) + rows[i] * d, pointer(out) + i * d
        coming = pointer(values) + rows[min(i + 2, len(rows) - 1)] * d
        largest = largest_magnitude(cells, d)
        last = doubled(load_some(cells + body, rest)) / largest
        squares = last * last
        for f in range(0, body, LANES):
            prefetch(coming + f)
            lanes = doubled(load(cells + f, LANES)) / largest
            store(target + f, lanes)
            squares = fma(lanes, lanes, squares)
        share = 1 / math.sqrt(total(squares))
        for f in range(0, body, LANES):
            store(target + f, load(target + f, LANES) * share)
        store_some(target + body, last * share, rest)


def unit_rows(rows: Array, which: Array | None = None) -> Floats:
    """Some or all rows, scaled to length 1. One of zeros has no direction, and becomes NaN."""
    which = np.arange(len(rows), dtype=np.int32) if which is None else which
    units = np.empty((len(which), rows.shape[1]))
    scale_to_unit(plain(rows, exact_float(rows.dtype)), plain(which, np.int32), units)
    return units
