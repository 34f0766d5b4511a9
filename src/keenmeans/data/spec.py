"""What a fit assumes of its rows, and the check that rows meet it."""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..base.arrays import Array, Floats
from ..base.errors import Cell, InputError, Setting, warn
from ..base.places import check_longitude_first
from ..base.times import in_words
from ..objectives import DIVERGENCE_RANGE, SQUARED, Objective
from ..transform import UNSEEN, Transform
from .halves import are_finite
from .levels import Category
from .table import Kind, Table, Wanted, is_sparse


class ColumnSpec(NamedTuple):
    """How the raw values of one column become features."""

    name: str
    kind: Kind
    features: slice
    offset: float | None  # of its log, if it takes one
    fill: float | None  # what a missing cell gets, under "impute"


class Spec(NamedTuple):
    """The one description of a model's rows, which every interface reads."""

    objective: Objective = SQUARED
    missing: str = "raise"  # or "skip", "impute", or "refuse" for an interface that cannot skip
    transform: Transform = Transform()
    flat: bool = True  # the input had shape (n,)
    columns: tuple[str, ...] | None = None
    kinds: tuple[Kind, ...] = ()  # as in `Table`
    fill: Floats | None = None  # what each column's missing cells get, under "impute"

    @property
    def time(self) -> str:
        """TIME or DURATION if the only column is that."""
        return self.kinds[0] if len(self.kinds) == 1 and isinstance(self.kinds[0], str) else ""

    @property
    def wanted(self) -> Wanted:
        return Wanted(self.columns, self.kinds)

    @property
    def has_categories(self) -> bool:
        return any(isinstance(kind, Category) for kind in self.kinds)

    def names(self, d: int) -> list[str]:
        """Those of the d columns, or ones to show if they have none."""
        return list(self.columns or (["value"] if self.flat else [f"column {f}" for f in range(d)]))

    def described(self, d: int) -> list[ColumnSpec]:
        features = itertools.starmap(slice, itertools.pairwise(self.transform.starts(d)))
        offsets = [x if x == x else None for x in self.transform.offsets_at(np.arange(d)).tolist()]
        fills = [None] * d if self.fill is None else self.fill.tolist()
        return list(
            map(ColumnSpec, self.names(d), self.kinds or [""] * d, features, offsets, fills)
        )

    def surcharges(self, values: Any) -> Floats | None:
        """For each cell, what an unseen level adds to the cost; or None if there is none.

        It is the same for every cluster, and so much that no known level would cost more.
        """
        found, deviation = None, self.transform.deviation
        for f, kind in enumerate(self.kinds):
            if isinstance(kind, Category) and (is_unseen := values[:, f] == UNSEEN).any():
                gap = len(kind.levels) - 1.0 if kind.is_ordered else 1.0
                gap /= 1.0 if deviation is None else deviation[self.transform.starts(f + 1)[f]]
                found = np.zeros(values.shape) if found is None else found
                found[is_unseen, f] = gap**self.objective.power
        return found

    def surcharged(self, distances: Floats, values: Any) -> Floats:
        """The rows' distances, with what their unseen levels add."""
        if (charges := self.surcharges(values)) is None:
            return distances
        power = self.objective.power
        total: Floats = (distances.T**power + charges.sum(axis=1)).T ** (1 / power)
        return total

    def completed(self, table: Table) -> Table:
        """The table, ready for the transform. It gives the table's warnings."""
        for note in table.unseen:
            warn(note)
        values = self.filled(table.values)
        if table.aside is not None and self.fill is not None:
            values = np.where(table.aside[:, None], np.nan, values)
        return table._replace(values=values, unseen=())

    def filled(self, values: Any) -> Any:
        """The rows with any missing cells imputed, and a place for unseen ordered levels."""
        for f, kind in enumerate(self.kinds):
            if isinstance(kind, Category) and kind.is_ordered and (values[:, f] == UNSEEN).any():
                values = values.astype(np.float64)
                values[values[:, f] == UNSEEN, f] = kind.middle
        if self.fill is None:
            return values
        if is_sparse(values):
            data = np.where(np.isnan(values.data), self.fill[values.indices], values.data)
            return type(values)((data, values.indices, values.indptr), values.shape)
        holes = np.isnan(values)
        return np.where(holes, self.fill, values) if holes.any() else values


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


def check_values(
    values: Array, spec: Spec, locate: Callable[[int], Cell], columns: Array | None = None
) -> bool:
    """Refuse any value that the spec rules out, given its flat position. True if one is NaN.

    The values are rows, or else lie in these `columns`.
    """

    def refuse(bad: Array, *rule: str | Setting) -> None:
        if bad.any():
            value = values.flat[at := int(np.argmax(bad))]
            raise InputError(
                locate(at), f" is {'missing (NaN)' if value != value else value}", *rule
            )

    objective, holed = spec.objective, values.dtype.kind == "f" and not are_finite(values)
    if holed:
        refuse(np.isinf(values), "; values must be finite")
    if holed and spec.missing not in ("skip", "impute"):
        advice = "; pass ", Setting("missing", "skip"), " to leave such rows out"
        refuse(np.isnan(values), *(advice if spec.missing == "raise" else ()))
    if spec.transform.log and (values < 0).any():
        offsets = spec.transform.offsets_at(
            np.arange(values.shape[1]) if columns is None else columns
        )
        is_low = values <= -offsets
        offset = offsets[int(np.argmax(is_low)) % len(offsets)]
        rule = f" takes log({offset:g} + x), so values must be above -{offset:g}"
        refuse(is_low, "; ", Setting("log", True), rule)
    if objective.globe:
        rule = "; latitudes run from -90 to 90, and follow longitudes: are the columns swapped?"
        refuse(np.abs(values) > [np.inf, 90], rule)
        refuse(np.abs(values) > 360, "; longitudes are in degrees, from -360 to 360")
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
    if spec.objective.spherical and not spec.objective.globe:
        check_directions(values.any(axis=1), spec, place)
    missing: Array | None = np.logical_or.reduce(np.isnan(values), axis=1) if holed else None
    return missing


def check_columns(header: Table, spec: Spec, d: int, subject: str) -> None:
    """Refuse data whose columns are not the d of the spec."""
    if header.values.shape[1] != d:
        hint = "; pass a single row as [row]" if header.flat else ""
        raise ValueError(f"{subject} {d} columns, but the data has {header.values.shape[1]}{hint}")
    if spec.objective.globe and header.columns != spec.columns:
        check_longitude_first(header.columns)
    if header.kinds != spec.kinds:
        pairs = enumerate(zip(spec.kinds or [""] * d, header.kinds or [""] * d, strict=True))
        f, kinds = next((f, pair) for f, pair in pairs if pair[0] != pair[1])
        fitted, given = (in_words(k) if isinstance(k, str) else "categories" for k in kinds)
        column = f" in column {spec.columns[f]!r}" if spec.columns and d > 1 else ""
        raise TypeError(f"{subject} {fitted}{column}, but the data holds {given}")
