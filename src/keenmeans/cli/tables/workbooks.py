"""Reading and writing Excel's workbooks."""

import contextlib
import datetime
import decimal
import math
from collections.abc import Iterable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import pyarrow as pa

from ...base.extras import needing
from .cell_text import as_text
from .layout import find_layout, layout_notes
from .reading_options import Reading
from .records import Record
from .sheet import Sheet, folded, held
from .spellings import is_number

MOST_SHEET_ROWS, MOST_SHEET_COLUMNS, MOST_CELL_CHARACTERS = 1_048_576, 16_384, 32_767
SAMPLED_ROWS = 1000
SUMMARY_SHEET = "Cluster summary"  # which is never taken for the data, unless it is asked for
Merged: TypeAlias = tuple[tuple[int, int], tuple[int, int]]  # the first and last row and column
_FORMATS = {
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.date: "yyyy-mm-dd",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}


class Styled(NamedTuple):
    """A cell to write."""

    value: Any
    form: str = "General"  # as Excel's number formats go
    is_bold: bool = False


def _text(cell: Any) -> str:
    return str(
        int(cell) if type(cell) is float and cell.is_integer() and abs(cell) < 1e15 else cell
    )


def _count_numbers(sheet: Any) -> tuple[float, bool]:
    """About how many a sheet has that do not count its rows, and whether it has anything."""
    rows, count = sheet.to_python(nrows=SAMPLED_ROWS), 0
    for column in zip(*rows, strict=True):
        numbers = [text for text in map(_text, column) if text and is_number(text)]
        count += len(numbers) * (numbers != [str(i + 1) for i in range(len(numbers))])
    return count * max(sheet.height / SAMPLED_ROWS, 1), bool(rows)


def _pick_sheet(book: Any, wanted: str | None, visible: Any) -> Any:
    sheet_of = partial(book.get_sheet_by_name, load_merged_cells=True)
    if wanted is None:
        shown = [each.name for each in book.sheets_metadata if each.visible == visible]
        shown = [name for name in shown if name != SUMMARY_SHEET] or shown
        return max(map(sheet_of, shown or book.sheet_names), key=_count_numbers)
    by_key = {str(i): name for i, name in enumerate(book.sheet_names, 1)}
    by_key |= {folded(name): name for name in book.sheet_names}
    if folded(wanted) not in by_key:
        listing = ", ".join(map(repr, book.sheet_names))
        raise ValueError(f"there is no sheet {wanted!r}; the sheets are {listing}")
    return sheet_of(by_key[folded(wanted)])


def _cells(path: Path, wanted: str | None) -> tuple[list[list[Any]], list[Merged], list[str]]:
    """A sheet's rows, its merged cells, and a note if there are other sheets."""
    with needing("excel", "reading a workbook"):
        import python_calamine as calamine
    try:
        with path.open("rb") as file:
            book = calamine.CalamineWorkbook.from_filelike(file)
        sheet, merged = _pick_sheet(book, wanted, calamine.SheetVisibleEnum.Visible), []
        rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
        with contextlib.suppress(calamine.MergedCellsNotSupported):
            merged = sheet.merged_cell_ranges
    except calamine.CalamineError:
        raise ValueError(
            f"{path.name} is a damaged workbook, or a zip archive; unpack it, or save it as CSV"
        ) from None
    rows = [[x.value if type(x) is calamine.CellError else x for x in row] for row in rows]
    listing = ", ".join(map(repr, book.sheet_names))
    note = f"Read the sheet {sheet.name!r} of {listing}; --sheet picks another."
    return (
        rows,
        merged,
        [note] * (wanted is None and len({*book.sheet_names} - {SUMMARY_SHEET}) > 1),
    )


def _spread_across(rows: list[list[Any]], merged: list[Merged]) -> None:
    """Give each merged cell to its whole width, unless it is alone in its row, as a title is."""
    for (top, left), (_, right) in merged:
        row = rows[top] if top < len(rows) else []
        if left < len(row) and sum(cell != "" for cell in row) > 1:
            row[left : right + 1] = [row[left]] * len(row[left : right + 1])


def _spread_down(rows: list[list[Any]], merged: list[Merged], first: int) -> None:
    """The same for its whole height, from the row `first` on."""
    for (top, left), (bottom, right) in merged:
        for row in rows[top + 1 : bottom + 1] if top >= first else ():
            row[left : right + 1] = rows[top][left : right + 1]


def _column(cells: Sequence[Any]) -> Any:
    kinds = {type(cell) for cell in cells if cell != ""}
    values = [None if cell == "" else cell for cell in cells]
    if kinds and kinds <= {int, float}:
        numbers = pa.array(values, pa.float64())
        return (
            numbers.cast(pa.int64())
            if all(x is None or (x % 1 == 0 and abs(x) < 1e15) for x in values)
            else numbers
        )
    if kinds == {datetime.date, datetime.datetime}:
        return pa.array(
            [
                datetime.datetime.combine(x, datetime.time()) if type(x) is datetime.date else x
                for x in values
            ]
        )
    return (
        pa.array(values)
        if len(kinds) == 1 and str not in kinds
        else pa.array(list(map(_text, cells)), pa.string())
    )


def open_workbook(path: Path, reading: Reading) -> Sheet:
    every, merged, notes = _cells(path, reading.sheet)
    _spread_across(every, merged)
    filled = [
        (line, row)
        for line, row in enumerate(every, 1)
        if any(cell != "" and str(cell).strip() for cell in row)
    ]
    layout = find_layout(
        [Record(line, line, list(map(_text, row))) for line, row in filled[:1000]],
        ",",
        "\n",
        reading,
    )
    _spread_down(every, merged, layout.skipped_lines)
    table_rows = [row for _, row in filled[len(layout.titles) :]]
    margin = next((f for f in range(len(every[0])) if any(row[f] != "" for row in table_rows)), 0)
    lines = [line for line, _ in filled if line > layout.skipped_lines]
    rows = [every[line - 1][margin:] for line in lines]
    header = layout.names and layout.names[margin:]
    if not rows:
        raise ValueError("the input has no rows of data")
    columns = list(zip(*rows, strict=True))
    table = pa.table(list(map(_column, columns)), [str(i) for i in range(len(columns))])
    dotted = [
        i for i, column in enumerate(columns) if any(type(x) is float and x % 1 for x in column)
    ]
    notes += layout_notes(layout)
    return Sheet(
        "xlsx",
        header,
        [held(table)],
        False,
        len(columns),
        line_of=lines.__getitem__,
        notes=notes,
        dotted=dotted,
        originals=lambda: rows,
        header_lines=[
            line[margin:]
            for line in (layout.header, *(row.cells for row in layout.subheaders))
            if line
        ],
    )


def check_fits_a_workbook(rows: int, columns: int) -> None:
    with needing("excel", "writing a workbook"):
        import xlsxwriter  # noqa: F401
    if rows >= MOST_SHEET_ROWS or columns > MOST_SHEET_COLUMNS:
        limits = f"{MOST_SHEET_ROWS - 1:,} rows and {MOST_SHEET_COLUMNS:,} columns"
        raise ValueError(
            f"a workbook holds at most {limits}, not {rows:,} and {columns:,}; write CSV or Parquet"
        )


def _is_exact_in_excel(cell: Any) -> bool:
    if isinstance(cell, datetime.date):
        is_plain = (
            getattr(cell, "tzinfo", None) is None and not getattr(cell, "microsecond", 0) % 1000
        )
        return cell.year > 1900 and is_plain
    if isinstance(cell, float):
        return math.isfinite(cell)
    return isinstance(cell, datetime.time | datetime.timedelta) or (
        isinstance(cell, int | decimal.Decimal) and len(str(abs(cell))) < 16
    )


def _write_sheet(book: Any, name: str | None, rows: Iterable[Sequence[Any]], width: int) -> Any:
    """Text stays text, never a formula, and so does what Excel would round."""
    sheet = book.add_worksheet(name)
    sheet.set_column(0, width - 1, 18)

    @cache
    def style(form: str, is_bold: bool = False) -> Any:
        return book.add_format({"num_format": form, "bold": is_bold})

    for line, row in enumerate(rows):
        for f, given in enumerate(row):
            cell, own = (given[0], style(*given[1:])) if type(given) is Styled else (given, None)
            if cell is None or cell == "" or cell != cell:
                continue
            if isinstance(cell, bool) or _is_exact_in_excel(cell):
                forms = (style(form) for kind, form in _FORMATS.items() if isinstance(cell, kind))
                sheet.write(line, f, cell, next(forms, own))
            elif sheet.write_string(line, f, text := as_text(cell), own):
                raise ValueError(
                    f"row {line} has a cell of {len(text):,} characters, more than a "
                    f"workbook's {MOST_CELL_CHARACTERS:,}"
                )
    return sheet


def write_workbook(
    rows: Iterable[Sequence[Any]], width: int, summary: Sequence[Sequence[Any]], stream: Any
) -> None:
    import xlsxwriter

    with xlsxwriter.Workbook(stream, {"constant_memory": True}) as book:
        _write_sheet(book, None, rows, width).freeze_panes(1, 0)
        if summary:
            _write_sheet(book, SUMMARY_SHEET, summary, max(map(len, summary)))
