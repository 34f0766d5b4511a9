"""The input's columns for an output that has types: text becomes numbers where nothing is lost."""

import contextlib
import json
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc

from .cell_text import values_of
from .cells import CellReader

EXACT_DIGITS = 15  # that float64 keeps of any number


def _has(texts: Any, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(texts, pattern)).as_py())


def _as_numbers(cells: CellReader, i: int, is_used: bool) -> Any:
    """A column of text as numbers, with null for any other cell; or None if it is not numbers.

    Signs for money and per cent, and those of codes, keep a column that was not used as text.
    """
    if not cells.is_text(i) or cells.why_not_numeric(i):
        return None
    texts = cells.present(i)
    if not is_used and _has(texts, "^[-+]?0[0-9]|^[+']|[$€£¥₹%(]|[0-9][ -]([0-9]|$)"):
        return None
    with contextlib.suppress(pa.ArrowInvalid):
        return texts.cast(pa.int64()) if not _has(texts, "[xX]") else None
    if not is_used and _has(texts, f"^-?[0-9]{{{EXACT_DIGITS + 1},}}$"):
        return None
    with contextlib.suppress(ValueError):  # its decimal mark is in doubt
        return pa.array(values := cells.lenient_numbers(i), mask=np.isnan(values))
    return None


def as_cells(cells: CellReader, i: int, is_used: bool) -> list[Any]:
    """Each cell of a column of text as a number or a date, if it is one, or else as it was."""
    typed = _as_numbers(cells, i, is_used)
    for kind in (pa.date32(), pa.timestamp("us")) if typed is None else ():
        with contextlib.suppress(pa.ArrowInvalid):
            typed = cells.present(i).cast(kind) if typed is None else typed
    texts = cells.cells[i].to_pylist()
    if typed is None:
        return list(texts)
    return [text if own is None else own for text, own in zip(texts, values_of(typed), strict=True)]


def _whole_column(cells: CellReader, i: int, is_used: bool) -> Any:
    """As numbers, if every cell is one or is missing. Rows that are set aside count too."""
    if cells.is_text(i) and cells.present(i).null_count == cells.rows:
        return pa.nulls(cells.rows)
    numbers = _as_numbers(cells, i, is_used)
    return (
        numbers
        if numbers is not None and numbers.null_count == cells.present(i).null_count
        else None
    )


def _from_json(texts: list[str], names: list[str]) -> list[Any]:
    """Each key's values in the type that JSON gave them, or None if they have no one type."""
    objects, columns = list(map(json.loads, texts)), list[Any]([None] * len(names))
    for i, name in enumerate(names):
        with contextlib.suppress(pa.ArrowException, OverflowError):
            column = pa.array([each.get(name) for each in objects])
            columns[i] = None if "struct<>" in str(column.type) else column  # which Parquet lacks
    return columns


def readers(first: CellReader) -> Iterator[CellReader]:
    """One for each table of the sheet, with no row set aside."""
    start = 0
    for table in first.sheet.tables():
        if table.num_rows:
            yield CellReader(
                first.sheet, first.reading, dict(enumerate(table.columns)), start, first
            )
        start += table.num_rows


def _candidates(first: CellReader, used: Collection[int]) -> Iterator[tuple[CellReader, list[Any]]]:
    sheet = first.sheet
    originals = iter(sheet.originals()) if sheet.kind == "json" and sheet.originals else None
    for cells in readers(first):
        if originals is not None:
            yield (
                cells,
                _from_json([next(originals) for _ in range(cells.rows)], sheet.header or []),
            )
        else:
            yield cells, [_whole_column(cells, i, i in used) for i in cells.cells]


def _common_type(columns: list[Any]) -> Any:
    """None if the column is to stay as it was read."""
    if any(own is None for own in columns):
        return None
    with contextlib.suppress(pa.ArrowException):
        kind = pa.unify_schemas(
            [pa.schema({"": own}) for own in columns], promote_options="permissive"
        ).types[0]
        return None if pa.types.is_null(kind) else kind
    return None


def typed_tables(first: CellReader, used: Collection[int]) -> Iterator[Any]:
    """All with the same types, which for a large sheet takes a pass of its own."""
    sheet = first.sheet
    if sheet.kind in ("parquet", "npy"):
        yield from sheet.tables()
        return
    held = None if sheet.is_large else list(_candidates(first, used))
    types = [
        [None if own is None else own.type for own in columns]
        for _, columns in held or _candidates(first, used)
    ]
    kinds = [_common_type(list(own)) for own in zip(*types, strict=True)]
    for cells, columns in held or _candidates(first, used):
        chosen = [
            cells.cells[i] if kind is None else own.cast(kind, safe=False)
            for i, (own, kind) in enumerate(zip(columns, kinds, strict=True))
        ]
        yield pa.table(chosen, sheet.names)
