"""The optional map from the data's own units to the space in which it is clustered."""

from typing import NamedTuple

import numpy as np

from .base.arrays import Array, Floats


class Transform(NamedTuple):
    """log(1 + x), then standardisation, then unit length: each only if asked for."""

    log: bool = False
    mean: Floats | None = None
    deviation: Floats | None = None
    unit: bool = False

    @property
    def is_identity(self) -> bool:
        return not (self.log or self.unit or self.mean is not None)

    def apply(self, values: Array) -> Floats:
        result: Floats = np.array(values, np.float64, order="C")
        with np.errstate(all="ignore"):  # missing and weightless rows may hold anything
            if self.log:
                np.log1p(result, out=result)
            if self.mean is not None and self.deviation is not None:
                result -= self.mean
                result /= self.deviation
            if self.unit:
                result = unit_rows(result)
        return result

    def undo(self, points: Floats) -> Floats:
        """Map points back, all but their length."""
        if self.mean is not None and self.deviation is not None:
            points = points * self.deviation + self.mean
        return np.expm1(points) if self.log else points


def unit_rows(rows: Floats) -> Floats:
    """Scale each row to length 1, in place."""
    squares = np.einsum("ij,ij->i", rows, rows)
    extreme = np.flatnonzero(~((squares > 1e-280) & (squares < 1e280)))
    if len(extreme):
        rows[extreme] /= np.maximum(np.abs(rows[extreme]).max(axis=1, keepdims=True), 5e-324)
        squares[extreme] = np.maximum(np.square(rows[extreme]).sum(axis=1), 1.0)
    rows /= np.sqrt(squares)[:, None]
    return rows
