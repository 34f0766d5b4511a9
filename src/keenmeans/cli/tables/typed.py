"""The input's columns for an output that has types: text becomes numbers where nothing is lost."""

import contextlib
import json
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc

from ...base.spellings import BLANKS, MISSING_WORDS
from .cell_text import values_of
from .cells import CellReader
from .spellings import is_number

# As programs write numbers, with no more digits than float64 has, unless there is an exponent.
_PLAIN = "^-?((0|[1-9][0-9]*)({0}[0-9]+)?|[0-9]({0}[0-9]+[eE][-+]?|[eE][-+])[0-9]{{1,3}})$"
# Other signs, such as *, may say why a value is missing, which null would not.
_PLAIN_GAPS = [word for word in MISSING_WORDS if not word or any(map(str.isalpha, word))]
_TOO_FINE = "^-?([0-9]{16,}|[0.,]*[1-9]([.,]?[0-9]){17,})$"


def _has(texts: Any, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(texts, pattern)).as_py())


def _is_plain(cells: CellReader, i: int) -> bool:
    """Whether a column of text is numbers and nothing more, unlike codes, lists or amounts."""
    sheet, texts = cells.sheet, pc.unique(cells.present(i)).drop_null()
    if sheet.kind == "xlsx" and sheet.originals:
        return not any(type(row[i]) is str and is_number(row[i]) for row in sheet.originals())
    may_have_commas = sheet.style.separator == ";" or cells.reading.decimal == ","
    mark = "," if may_have_commas and cells.census(i).mark == "," else "[.]"
    numbers = texts.filter(pc.match_substring_regex(texts, "[0-9]"))
    return bool(pc.all(pc.match_substring_regex(numbers, _PLAIN.format(mark))).as_py())


def _keeps_apart(texts: Any, values: Any) -> bool:
    """Unlike the versions 3.1 and 3.10, or fractions that differ only past float64's digits."""
    texts = pc.unique(texts.filter(values.is_valid()))
    distinct = pc.unique(pc.replace_substring_regex(texts, "^-?0[.,]0+$|[.,]0+$|^-?0$", ""))
    count = len(pc.unique(pc.add(values.drop_null(), 0.0)))
    return len(distinct) == count and not (_has(texts, _TOO_FINE) or _has(texts, "(?i)inf"))


def _as_numbers(cells: CellReader, i: int, is_used: bool) -> Any:
    """A column of text as numbers, with null for any other cell; or None if it is not numbers.

    One that was not used must lose nothing by it.
    """
    if not cells.is_text(i) or cells.why_not_numeric(i) or not (is_used or _is_plain(cells, i)):
        return None
    texts = cells.present(i)
    with contextlib.suppress(pa.ArrowInvalid):
        return texts.cast(pa.int64()) if not _has(texts, "[xX]") else None
    with contextlib.suppress(ValueError):  # its decimal mark is in doubt
        numbers = pa.array(values := cells.lenient_numbers(i), mask=np.isnan(values))
        return numbers if is_used or _keeps_apart(texts, numbers) else None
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
    if (numbers := _as_numbers(cells, i, is_used)) is None:
        return None
    gaps = pc.unique(cells.cells[i].filter(numbers.is_null())).drop_null().to_pylist()
    usual = cells.reading.missing_words(MISSING_WORDS if is_used else _PLAIN_GAPS)
    return numbers if all(gap.strip(BLANKS).lower() in usual for gap in gaps) else None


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


def typed_tables(first: CellReader, used: Collection[int], nests: bool = True) -> Iterator[Any]:
    """All with the same types, which for a large sheet takes a pass of its own.

    Unless the output `nests`, JSON's lists and objects keep their text.
    """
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
    kinds = [
        None if kind is not None and pa.types.is_nested(kind) and not nests else kind
        for kind in kinds
    ]
    for cells, columns in held or _candidates(first, used):
        chosen = [
            cells.cells[i] if kind is None else own.cast(kind, safe=False)
            for i, (own, kind) in enumerate(zip(columns, kinds, strict=True))
        ]
        yield pa.table(chosen, sheet.names)
