"""What a fit assumes of its rows, and the check that rows meet it."""

from typing import NamedTuple

import numpy as np

from ..base.arrays import Array
from ..transform import Transform

DIVERGENCE_RANGE = 1e-100, 1e100


class Spec(NamedTuple):
    objective: str = "squared"
    missing: str = "raise"  # or "skip", or "refuse" for an interface that cannot skip
    transform: Transform = Transform()
    flat: bool = True  # the input had shape (n,)
    columns: tuple[str, ...] | None = None
    time: bool = False  # values are seconds since 1970 in UTC


class Place(NamedTuple):
    """Where some rows are in the input, for messages."""

    first_row: int = 0
    chunk: int | None = None  # set when rows can only be counted within their chunk

    def describe(self, row: int) -> str:
        return f"row {self.first_row + row}" + (
            "" if self.chunk is None else f" of chunk {self.chunk}"
        )


def _refuse(bad: Array, values: Array, spec: Spec, place: Place, complaint: str) -> None:
    if bad.any():
        row, column = divmod(int(np.argmax(bad)), bad.shape[1])
        raise ValueError(
            complaint.format(value=values[row, column], cell=cell_name(spec, place, row, column))
        )


def cell_name(spec: Spec, place: Place, row: int, column: int) -> str:
    if spec.columns is not None:
        return f"{place.describe(row)}, column {spec.columns[column]!r}"
    return place.describe(row) + ("" if spec.flat else f", column {column}")


def complaints(values: Array, spec: Spec) -> list[tuple[Array, str]]:
    """For each rule on single values that some break, which do, and the message for them."""
    rules = []
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        rules.append((np.isinf(values), "{cell} is {value}; values must be finite"))
        if spec.missing != "skip":
            advice = '; pass missing="skip" to give such rows the label -1' * (
                spec.missing == "raise"
            )
            rules.append((np.isnan(values), "{cell} is missing (NaN)" + advice))
    if spec.transform.log:
        rules.append(
            (
                values <= -1,
                "{cell} is {value}; log=True takes log(1 + x), so values must be above -1",
            )
        )
    if spec.objective in ("kl", "itakura-saito"):
        (low, high), wide = DIVERGENCE_RANGE, values.astype(np.float64)
        outside = ((wide < low) | (wide > high)) & ((wide != 0) | (spec.objective != "kl"))
        allowed = "zero or positive" if spec.objective == "kl" else "positive"
        rules.append(
            (
                outside,
                f"{{cell}} is {{value}}; objective={spec.objective!r} needs {allowed} values, "
                f"from {low} to {high}",
            )
        )
    return rules


def zero_row_error(place: Place, row: int) -> ValueError:
    return ValueError(
        f'{place.describe(row)} is all zeros, so it has no direction for objective="cosine"'
    )


def find_missing(values: Array, spec: Spec, place: Place) -> Array | None:
    """Check (n, d) rows against the spec. Returns which of them are missing, or None if none is."""
    rules = complaints(values, spec)
    for bad, complaint in rules:
        _refuse(bad, values, spec, place, complaint)
    if spec.objective == "cosine" and not (pointing := values.any(axis=1)).all():
        raise zero_row_error(place, int(np.argmin(pointing)))
    if not rules or values.dtype.kind != "f":
        return None
    missing: Array = np.logical_or.reduce(np.isnan(values), axis=1)
    return missing if missing.any() else None
