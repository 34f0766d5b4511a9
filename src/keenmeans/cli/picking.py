"""Choosing a sheet's columns, and turning them into data for the library."""

import re
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from ..arrays import Array, Floats
from ..frames import side_by_side
from ..inputs import Table
from ..pieces import LocalSource, Piece, Source
from ..spec import Place
from .cells import Cells
from .settings import Picking, Reading
from .sheet import Sheet

_ID_NAME = re.compile(
    r"(?i:(.*[ _.-])?(id|index|idx|row|no|nr|#)\.?|unnamed.*|__index_level_\d+__)|.*[a-z](ID|Id)"
)
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)


class Picked(NamedTuple):
    data: Table | Source
    weights: Floats | None  # a source has its own
    columns: list[int]
    left_out: dict[str, str]  # each with the reason
    sample: Array  # some rows, for hints


class PartSource(LocalSource):
    def __init__(
        self, sheet: Sheet, header: Table, columns: list[int], weights: int | None, threads: int
    ) -> None:
        assert sheet.parts is not None
        ends = list(accumulate(part.rows for part in sheet.parts))
        spans = [slice(end - part.rows, end) for part, end in zip(sheet.parts, ends, strict=True)]
        super().__init__(header, weights is not None, spans, threads)
        self.parts, self.columns, self.weights = (
            dict(zip(ends, sheet.parts, strict=True)),
            columns,
            weights,
        )

    def read(self, span: slice) -> Piece:
        part = self.parts[span.stop]
        values, weights = part.read(self.columns), None
        if self.weights is not None:
            values, weights = _without_missing_weights(values, part.read([self.weights])[:, 0])
        return Piece(values, weights, Place(span.start + 1))


def _without_missing_weights(values: Array, weights: Array) -> tuple[Array, Array]:
    """Make a row missing if its weight is."""
    missing = np.isnan(weights)
    return (
        (np.where(missing[:, None], np.nan, values), np.where(missing, 0.0, weights))
        if missing.any()
        else (values, weights)
    )


def _numbers_rows(name: str, values: Array) -> bool:
    """Whether a column counts the rows, or has distinct whole numbers under a name such as id."""
    if len(values) < 3 or not np.isfinite(values[0]) or values[0] % 1:
        return False
    if np.array_equal(values[:3], values[0] + np.arange(3)) and (np.diff(values) == 1).all():
        return bool(values[0] in (0, 1) or len(values) >= 10 or _ID_NAME.fullmatch(name))
    head = values[:1000]
    if not (
        np.isfinite(head).all() and (head % 1 == 0).all() and len(np.unique(head)) == len(head)
    ):
        return False
    return bool(
        _ID_NAME.fullmatch(name)
        or (
            len(values) >= 20
            and np.array_equal(np.sort(values), values.min() + np.arange(len(values)))
        )
    )


def _ends_in_total(sheet: Sheet, values: Array) -> bool:
    """Whether the last row calls itself a total and adds up the others, as a spreadsheet's may."""
    if sheet.kind != "text" or sheet.rows < 3:
        return False
    last = sheet.one(f"FROM sheet WHERE rowid = {sheet.rows - 1}")
    if not any(_TOTAL.fullmatch(cell.strip()) for cell in last if cell):
        return False
    return bool(np.isclose(np.nansum(values[:-1], axis=0), values[-1], rtol=0.01, atol=0).any())


def _refuse_values(
    sheet: Sheet, values: Array, columns: list[int], bad: Array, complaint: str
) -> None:
    if bad.any():
        row, f = divmod(int(np.argmax(bad)), len(columns))
        raise ValueError(f"{sheet.where(row, columns[f])} is {values[row, f]:g}; {complaint}")


def pick(sheet: Sheet, reading: Reading, picking: Picking, threads: int) -> Picked:
    cells, names = Cells(sheet, reading), sheet.names
    weights = None if picking.weights is None else sheet.find(picking.weights)
    left_out = dict.fromkeys(sheet.find_all(picking.exclude), "excluded")
    columns = [i for i in sheet.find_all(picking.columns) if i not in left_out]
    if picking.columns is None:
        for i in range(len(names)):
            role = (
                "weights"
                if i == weights
                else "groups"
                if picking.by is not None and i == sheet.find(picking.by)
                else None
            )
            if reason := left_out.get(i) or role or cells.why_not_numeric(i):
                left_out[i] = reason
        columns = [i for i in range(len(names)) if i not in left_out]
        codes = [i for i in columns if i in cells.texts and cells.census(i).padded]
        left_out |= dict.fromkeys(codes if codes != columns else (), "codes with leading zeros")
        columns = [i for i in columns if i not in left_out] or ([0] if len(names) == 1 else [])
    else:
        left_out = {
            i: left_out.get(i, "not asked for") for i in range(len(names)) if i not in columns
        }
    if not columns:
        raise ValueError(
            f"there are no numeric columns to use among {', '.join(map(repr, names[:20]))}; "
            "if the table was misread, pass --separator, --decimal or --header-row"
        )
    times = (
        cells.times(columns[0])
        if len(columns) == 1 and sheet.parts is None and cells.why_not_numeric(columns[0])
        else None
    )
    for i in [*(columns if times is None else ()), *([] if weights is None else [weights])]:
        if reason := cells.why_not_numeric(i):
            example = sheet.one(
                f"SELECT c{i}::VARCHAR FROM sheet WHERE {cells.text(i)} IS NOT NULL LIMIT 1"
            )
            found = f"holds {reason}, such as {example[0][:60]!r}" if example else "is empty"
            raise ValueError(f"column {names[i]!r} {found}; it must be numbers")
    if sheet.parts is not None:
        series = list(sheet.parts[0].read(columns).T)
    else:
        series = cells.numbers(columns) if times is None else [times]
    if picking.columns is None and sheet.kind != "npy":
        counting = {
            i for i, values in zip(columns, series, strict=True) if _numbers_rows(names[i], values)
        }
        if len(counting) < len(columns):
            left_out |= dict.fromkeys(counting, "row numbers")
            series = [
                values for i, values in zip(columns, series, strict=True) if i not in counting
            ]
            columns = [i for i in columns if i not in counting]
    reasons = {
        names[i]: left_out[i]
        for i in sorted(left_out)
        if left_out[i] != "empty" or (sheet.header and sheet.header[i].strip())
    }
    if sheet.parts is not None:
        sample = np.column_stack([values[:10_000] for values in series])
        header = Table(sample[:0], False, tuple(names[i] for i in columns))
        return Picked(
            PartSource(sheet, header, columns, weights, threads), None, columns, reasons, sample
        )
    values, weight_values = side_by_side(series, sheet.rows), None
    _refuse_values(sheet, values, columns, np.isinf(values), "values must be finite")
    if weights is not None:
        values, weight_values = _without_missing_weights(values, cells.numbers([weights])[0])
        _refuse_values(
            sheet,
            weight_values[:, None],
            [weights],
            (weight_values < 0) | np.isinf(weight_values),
            "weights must be finite and not negative",
        )
    if _ends_in_total(sheet, values):
        values[-1] = np.nan
        sheet.notes.append(
            f"The last row, {sheet.rows}, is a total of the others, so it was skipped."
        )
    table = Table(values, False, tuple(names[i] for i in columns), times is not None)
    return Picked(table, weight_values, columns, reasons, values[:: sheet.rows // 10_000 + 1])


def groups_of(sheet: Sheet, name: str) -> list[tuple[str, Array]]:
    """Each value of a column, in order of appearance, and its rows. Empty cells are a group too."""
    text = f"coalesce(trim(c{sheet.find(name)}::VARCHAR), '')"
    found = sheet.database.sql(
        f"SELECT name, list(position ORDER BY position) FROM (SELECT {text} AS name, "
        "row_number() OVER () - 1 AS position FROM sheet) GROUP BY name ORDER BY min(position)"
    ).fetchnumpy()
    return [(str(value), np.asarray(rows)) for value, rows in zip(*found.values(), strict=True)]
