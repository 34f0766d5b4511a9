"""The optional map from the data's own units to the space in which it is clustered."""

import math
from typing import NamedTuple

import numpy as np

from .base.arrays import Array, Floats, Labels, exact_float, plain
from .native.jit import kernel
from .native.vectors import doubled, fma, iota, load, pointer, prefetch, spread, total


class Transform(NamedTuple):
    """log(1 + x), then standardisation, each only if asked for; or else unit length."""

    log: bool = False
    mean: Floats | None = None
    deviation: Floats | None = None
    unit: bool = False

    @property
    def is_identity(self) -> bool:
        return not (self.log or self.unit or self.mean is not None)

    def apply(self, values: Array) -> Floats:
        if self.unit:
            return unit_rows(values)
        result: Floats = np.array(values, np.float64, order="C")
        with np.errstate(all="ignore"):  # missing and weightless rows may hold anything
            if self.log:
                np.log1p(result, out=result)
            if self.mean is not None and self.deviation is not None:
                result -= self.mean
                result /= self.deviation
        return result

    def undo(self, points: Floats) -> Floats:
        """Map points back, all but their length."""
        if self.mean is not None and self.deviation is not None:
            points = points * self.deviation + self.mean
        return np.expm1(points) if self.log else points


@kernel
def scale_to_unit(values: Array, rows: Labels, out: Floats) -> None:
    d = values.shape[1]
    for i in range(len(rows)):
        cells, target, factor = pointer(values) + rows[i] * d, pointer(out) + i * d, 1.0
        coming = pointer(values) + rows[min(i + 2, len(rows) - 1)] * d
        for _ in range(2):
            squares = spread(0.0, iota(16))
            for f in range(0, d & -16, 16):
                prefetch(coming + f)
                lanes = doubled(load(cells + f, 16)) * factor
                squares = fma(lanes, lanes, squares)
            whole = total(squares)
            for f in range(d & -16, d):
                whole += (cells[f] * factor) ** 2
            if 1e-280 < whole < 1e280 or factor != 1:
                break
            factor = 2.0**600 if whole < 1 else 2.0**-600
        share = 1 / math.sqrt(whole)
        for f in range(d):
            target[f] = cells[f] * factor * share


def unit_rows(rows: Array, which: Array | None = None) -> Floats:
    """Some or all rows, scaled to length 1. One of zeros has no direction, and becomes NaN."""
    which = np.arange(len(rows), dtype=np.int32) if which is None else which
    units = np.empty((len(which), rows.shape[1]))
    scale_to_unit(plain(rows, exact_float(rows.dtype)), plain(which, np.int32), units)
    return units
