"""Choosing a sheet's columns, and turning them into data for the library."""

import re
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array, plain
from ..base.errors import warn
from ..data.frames import side_by_side
from ..data.sources import ArraySource, LocalSource, Piece, Source
from ..data.spec import Place
from ..data.table import Table
from .settings import Picking
from .tables.cells import CellReader
from .tables.reading_options import Reading
from .tables.sheet import Sheet

_ID_NAME = re.compile(
    r"(?i:(.*[ _.-])?(id|index|idx|row|no|nr|#)\.?|unnamed.*|__index_level_\d+__)|.*[a-z](ID|Id)"
)
MOST_FOOTNOTES = 10
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)


class Picked(NamedTuple):
    sheet: Sheet
    source: Source
    columns: list[int]
    left_out: dict[str, str]  # each with the reason
    sample: Array  # some rows, for hints


class PartSource(LocalSource):
    def __init__(
        self, sheet: Sheet, header: Table, columns: list[int], weights: int | None, threads: int
    ) -> None:
        assert sheet.parts is not None
        ends = list(accumulate(part.rows for part in sheet.parts))
        self.header, self.weighted, self.threads = header, weights is not None, threads
        self.parts = dict(zip(ends, sheet.parts, strict=True))
        self.columns = columns
        self.weights = weights

    @cached_property
    def spans(self) -> list[slice]:
        return [slice(end - part.rows, end) for end, part in self.parts.items()]

    def read(self, span: slice) -> Piece:
        part = self.parts[span.stop]
        values, weights = part.read(self.columns), None
        if self.weights is not None:
            values, weights = _without_missing_weights(values, part.read([self.weights])[:, 0])
        return Piece(values, weights, Place(span.start))


def _without_missing_weights(values: Array, weights: Array) -> tuple[Array, Array]:
    """Make a row missing if its weight is."""
    missing = np.isnan(weights)
    if not missing.any():
        return values, weights
    return np.where(missing[:, None], np.nan, values), np.where(missing, 0.0, weights)


def _numbers_rows(name: str, values: Array) -> bool:
    """Whether a column counts the rows, or has distinct whole numbers under a name such as id."""
    if len(values) < 3 or not np.isfinite(values[0]) or values[0] % 1:
        return False
    if np.array_equal(values[:3], values[0] + np.arange(3)) and (np.diff(values) == 1).all():
        return bool(values[0] in (0, 1) or len(values) >= 10 or _ID_NAME.fullmatch(name))
    head = values[:1000]
    if not np.isfinite(head).all() or (head % 1).any() or len(np.unique(head)) < len(head):
        return False
    if _ID_NAME.fullmatch(name):
        return True
    return len(values) >= 20 and bool((np.diff(np.sort(values)) == 1).all())


def _total_row(sheet: Sheet, values: Array) -> int | None:
    """A row at the end that calls itself a total and adds up the others, as a spreadsheet's may."""
    start = max(sheet.rows - MOST_FOOTNOTES, 0)
    filled = np.flatnonzero(~np.isnan(values[start:]).all(axis=1))
    if sheet.kind != "text" or not len(filled) or (row := start + int(filled[-1])) < 2:
        return None
    cells = sheet.one(f"FROM sheet WHERE rowid = {row}")
    if not any(_TOTAL.fullmatch(cell.strip()) for cell in cells if cell):
        return None
    adds_up = np.isclose(np.nansum(values[:row], axis=0), values[row], rtol=0.01, atol=0).any()
    return row if adds_up else None


def _refuse(sheet: Sheet, values: Array, columns: list[int], bad: Array, rule: str) -> None:
    if bad.any():
        row, f = divmod(int(np.argmax(bad)), len(columns))
        raise ValueError(f"{sheet.where(row, columns[f])} is {values[row, f]:g}; {rule}")


def _unwanted(sheet: Sheet, cells: CellReader, picking: Picking) -> dict[int, str]:
    """The columns that their names and types leave out, each with the reason."""
    every = range(len(sheet.names))
    excluded = dict.fromkeys(sheet.find_all(picking.exclude), "excluded")
    if picking.columns is not None:
        asked = sheet.find_all(picking.columns)
        return {i: "not asked for" for i in every if i not in asked} | excluded
    if len(every) == 1:
        return excluded
    roles = (picking.weights, "weights"), (picking.by, "groups")
    reasons = {sheet.find(name): role for name, role in roles if name is not None} | excluded
    reasons |= {i: why for i in every if i not in reasons and (why := cells.why_not_numeric(i))}
    codes = [i for i in cells.texts if i not in reasons and cells.census(i).padded]
    if len(codes) + len(reasons) < len(every):
        reasons |= dict.fromkeys(codes, "codes with leading zeros")
    return reasons


def _require_numbers(sheet: Sheet, cells: CellReader, columns: list[int]) -> None:
    for i in columns:
        present = f"SELECT c{i}::VARCHAR FROM sheet WHERE {cells.text(i)} IS NOT NULL LIMIT 1"
        if (kind := cells.why_not_numeric(i)) and (example := sheet.one(present)):
            found = f"{kind}, such as {example[0][:60]!r}"
            raise ValueError(f"column {sheet.names[i]!r} holds {found}; it must be numbers")


def _read_columns(sheet: Sheet, cells: CellReader, columns: list[int]) -> tuple[list[Array], bool]:
    """The values, of a large input's first part only, and whether they are times."""
    may_be_times = len(columns) == 1 and sheet.parts is None and cells.why_not_numeric(columns[0])
    if may_be_times and (times := cells.times(columns[0])) is not None:
        return [times], True
    _require_numbers(sheet, cells, columns)
    return list(sheet.parts[0].read(columns).T) if sheet.parts else cells.numbers(columns), False


def _note_sparse_columns(sheet: Sheet, found: dict[int, Array]) -> None:
    """Name the columns that alone would cost most of the rows."""
    shares = {i: float(np.isnan(values).mean()) for i, values in found.items()}
    for i, share in shares.items():
        if share > 0.5 and min(shares.values()) < 0.5:
            warn(
                f"column {sheet.names[i]!r} is missing in {share:.0%} of the rows, "
                "which are skipped; --exclude it to keep them"
            )


def pick(sheet: Sheet, reading: Reading, picking: Picking, threads: int) -> Picked:
    cells, names = CellReader(sheet, reading), sheet.names
    left_out = _unwanted(sheet, cells, picking)
    columns = [i for i in sheet.find_all(picking.columns) or range(len(names)) if i not in left_out]
    if not columns:
        raise ValueError(
            f"there are no numeric columns to use among {', '.join(map(repr, names[:20]))}; "
            "if the table was misread, pass --separator, --decimal or --header-row"
        )
    series, time = _read_columns(sheet, cells, columns)
    found = dict(zip(columns, series, strict=True))
    if picking.columns is None and sheet.kind != "npy":
        counting = [i for i in columns if _numbers_rows(names[i], found[i])]
        left_out |= dict.fromkeys(counting if counting != columns else (), "row numbers")
        found = {i: values for i, values in found.items() if i not in left_out}
    _note_sparse_columns(sheet, found)
    columns, values = list(found), side_by_side(list(found.values()), len(series[0]), threads)
    table = Table(values, False, tuple(names[i] for i in columns), time)
    sample = values[:: len(values) // 10_000 + 1]
    unnamed = {i for i, name in enumerate(sheet.header or ()) if not name.strip()}
    reasons = {
        names[i]: why for i, why in sorted(left_out.items()) if why != "empty" or i not in unnamed
    }
    weight_column = None if picking.weights is None else sheet.find(picking.weights)
    _require_numbers(sheet, cells, [] if weight_column is None else [weight_column])
    if sheet.parts is not None:
        header = table._replace(values=values[:0])
        source = PartSource(sheet, header, columns, weight_column, threads)
        return Picked(sheet, source, columns, reasons, sample)
    _refuse(sheet, values, columns, np.isinf(values), "values must be finite")
    if (total := _total_row(sheet, values)) is not None:
        values[total] = np.nan
        sheet.notes.append(f"Row {total + 1} is a total of the others, so it was skipped.")
    if weight_column is None:
        return Picked(sheet, ArraySource(table, None, threads), columns, reasons, sample)
    values, weights = _without_missing_weights(values, cells.numbers([weight_column])[0])
    bad = (weights < 0) | np.isinf(weights)
    _refuse(
        sheet, weights[:, None], [weight_column], bad, "weights must be finite and not negative"
    )
    table = table._replace(values=values)
    return Picked(sheet, ArraySource(table, plain(weights), threads), columns, reasons, sample)


def groups_of(sheet: Sheet, name: str) -> list[tuple[str, Array]]:
    """Each value of a column, in order of appearance, and its rows. Empty cells are a group too."""
    text = f"coalesce(trim(c{sheet.find(name)}::VARCHAR), '')"
    found = sheet.arrays(
        f"SELECT name, list(position ORDER BY position) FROM (SELECT {text} AS name, "
        "row_number() OVER () - 1 AS position FROM sheet) GROUP BY name ORDER BY min(position)"
    )
    return [(str(value), np.asarray(rows)) for value, rows in zip(*found, strict=True)]
