"""What a fit assumes of its rows, and the check that rows meet it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..base.arrays import Array
from ..base.errors import Cell, InputError, Setting
from ..objectives import DIVERGENCE_RANGE, SQUARED, Objective
from ..transform import Transform


class Spec(NamedTuple):
    objective: Objective = SQUARED
    missing: str = "raise"  # or "skip", or "refuse" for an interface that cannot skip
    transform: Transform = Transform()
    flat: bool = True  # the input had shape (n,)
    columns: tuple[str, ...] | None = None
    time: bool = False  # values are seconds since 1970 in UTC


class Place(NamedTuple):
    """Where some rows are in the input, for messages."""

    first_row: int = 0
    chunk: int | None = None

    def after(self, rows: int) -> "Place":
        return Place(self.first_row + rows, self.chunk)

    def row(self, row: int) -> Cell:
        return Cell(self.first_row + int(row), chunk=self.chunk)

    def cell(self, row: int, column: int, spec: Spec) -> Cell:
        name = spec.columns and spec.columns[column]
        return self.row(row)._replace(column=None if spec.flat else int(column), name=name or None)


def check_values(values: Array, spec: Spec, locate: Callable[[int], Cell]) -> bool:
    """Refuse any value that the spec rules out, given its flat position. True if one is NaN."""

    def refuse(bad: Array, *rule: str | Setting) -> None:
        if bad.any():
            value = values.flat[at := int(np.argmax(bad))]
            raise InputError(
                locate(at), f" is {'missing (NaN)' if value != value else value}", *rule
            )

    objective, holed = spec.objective, values.dtype.kind == "f" and not np.isfinite(values).all()
    if holed:
        refuse(np.isinf(values), "; values must be finite")
    if holed and spec.missing != "skip":
        advice = "; pass ", Setting("missing", "skip"), " to leave such rows out"
        refuse(np.isnan(values), *(advice if spec.missing == "raise" else ()))
    if spec.transform.log:
        rule = " takes log(1 + x), so values must be above -1"
        refuse(values <= -1, "; ", Setting("log", True), rule)
    if objective.divergence:
        (low, high), wide = DIVERGENCE_RANGE, values.astype(np.float64)
        outside = ((wide < low) | (wide > high)) & ((wide != 0) | (not objective.takes_zero))
        rule = f" needs {'zero or ' * objective.takes_zero}positive values, from {low} to {high}"
        refuse(outside, "; ", objective.setting, rule)
    return holed


def check_directions(pointing: Any, spec: Spec, place: Place) -> None:
    if not pointing.all():
        row = place.row(int(np.argmin(pointing)))
        raise InputError(row, " is all zeros, so it has no direction for ", spec.objective.setting)


def find_missing(values: Array, spec: Spec, place: Place) -> Array | None:
    """Check (n, d) rows against the spec. Returns which of them are missing, or None if none is."""
    d = values.shape[1]
    holed = check_values(values, spec, lambda at: place.cell(at // d, at % d, spec))
    if spec.objective.spherical:
        check_directions(values.any(axis=1), spec, place)
    missing: Array | None = np.logical_or.reduce(np.isnan(values), axis=1) if holed else None
    return missing
