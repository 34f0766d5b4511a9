"""Opening text: delimited rows or a bare list of numbers, unless it turns out to be JSON."""

import codecs
import contextlib
import io
import itertools
import re
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc
from pyarrow import csv as arrow_csv

from ...base.spellings import BLANKS
from ...data.parts import Part
from ...native.threads import parallel_map
from .blocks import TextBlock, blocks_of
from .json_input import open_json
from .layout import Layout, find_layout, layout_notes
from .reading_options import Reading
from .records import Record, records, uses_quotes
from .separators import NO_SEPARATOR, find_separator
from .sheet import Sheet, TextStyle, check_width, held, only
from .spellings import is_missing, is_number, names_a_source, starts_a_note

SAMPLE_LINES, SAMPLE_CHARACTERS = 1000, 1 << 18


def _as_list(lines: list[str], reading: Reading) -> list[str] | None:
    """The values of a bare list of numbers on one line, or in brackets."""
    text = "".join(lines).strip()
    has_rows = "\n" in text and not text.startswith("[")
    if len(lines) >= SAMPLE_LINES or reading.header_row or has_rows:
        return None
    text = text.strip("[]").strip()
    decimal_commas = reading.decimal == "," or re.search(r"\d,\d+[;\s]", text)
    items = [item for item in re.split(r"[;\s]+" if decimal_commas else r"[,;\s]+", text) if item]
    return items if items and all(is_number(item) or is_missing(item) for item in items) else None


def _fitted(record: Record, layout: Layout) -> list[str]:
    """A row with the table's width, or an error that quotes its line."""
    (line, _, cells), width, separator = record, layout.width, layout.separator
    text, is_long = separator.join(cells), record.width > width
    is_shifted = separator == " " and 1 < len(cells) < width  # a blank leaves no trace
    if is_long or is_shifted:
        is_note = starts_a_note(text) and (cells[0].startswith("#") or names_a_source(text))
        if not (is_note or not any(map(is_number, cells))):
            advice = (
                "quote any cell that holds the separator" if is_long else "fill each blank with NA"
            )
            raise ValueError(
                f"line {line} has {len(cells)} cells, but the table has {width} columns: "
                f"{text[:80]!r}; {advice}, or pass --separator or --header-row"
            )
        cells = [text]
    return (cells + [""] * width)[:width]


def _without_empty_rows(table: Any) -> Any:
    """A lone "" is a missing value, so it counts."""
    is_empty = pc.not_equal(table[0], "") if table.num_columns == 1 else pa.scalar(True)
    for column in table.itercolumns():
        is_empty = pc.and_(is_empty, pc.equal(pc.utf8_trim(column, BLANKS), ""))
        if not pc.any(is_empty).as_py():
            return table
    return table.filter(pc.invert(is_empty))


def _parse(
    block: TextBlock, layout: Layout, is_quoted: bool, columns: list[int] | None
) -> list[Any]:
    """Everything is explicit, because guesses can drop rows and round values."""
    text, names = block.read(), [str(i) for i in range(layout.width)]
    if (
        layout.separator != " "
        and layout.separator.isascii()
        and not (is_quoted and text.count(b'"') % 2)
    ):
        with contextlib.suppress(pa.ArrowInvalid):
            table = arrow_csv.read_csv(
                pa.BufferReader(text),
                arrow_csv.ReadOptions(
                    use_threads=False, block_size=len(text) + 1, column_names=names
                ),
                arrow_csv.ParseOptions(
                    delimiter=layout.separator,
                    quote_char=is_quoted and '"',
                    newlines_in_values=b'"' in text,
                ),
                arrow_csv.ConvertOptions(
                    check_utf8=False, column_types=dict.fromkeys(names, pa.string())
                ),
            )
            return only(_without_empty_rows(table), columns)
    rows = [
        _fitted(row, layout)
        for row in records(block.lines(), layout.separator, True, block.lines_before, is_quoted)
    ]
    cells = zip(*rows, strict=True) if rows else [()] * layout.width
    return only(pa.table([pa.array(column, pa.string()) for column in cells], names), columns)


def _line_of(
    blocks: list[TextBlock], ends: list[int], separator: str, is_quoted: bool, row: int
) -> int:
    at = int(np.searchsorted(ends, row, "right"))
    rows = records(blocks[at].lines(), separator, False, blocks[at].lines_before, is_quoted)
    return next(itertools.islice(rows, row - (ends[at - 1] if at else 0), None)).line


def _swallowing_cell(table: Any, layout: Layout) -> tuple[int, int] | None:
    for i, column in enumerate(table.columns[:64]):
        if pc.any(broken := pc.match_substring(column, "\n")).as_py():
            is_long = pc.greater_equal(
                pc.count_substring(column, layout.separator), max(layout.width - 1, 1)
            )
            if (row := pc.index(pc.and_(broken, is_long), True).as_py()) >= 0:
                return row, i
    return None


def _first_lines(text: io.TextIOWrapper) -> list[str]:
    lines, size = list[str](), 0
    while len(lines) < SAMPLE_LINES and (size < SAMPLE_CHARACTERS or len(lines) < 12):
        if not (line := text.readline()):
            break
        lines.append(line)
        size += len(line)
    if not "".join(lines).strip(BLANKS + "\ufeff"):
        raise ValueError("the input is empty")
    if "\0" in lines[0]:
        raise ValueError("the input is not text in this encoding; try --encoding utf-16")
    return lines


def open_text(
    text: io.TextIOWrapper, reading: Reading, copy: Path, original: Path | None, threads: int
) -> Sheet:
    lines, encoding = _first_lines(text), reading.encoding
    is_whole, is_utf8 = not (following := text.readline()), codecs.lookup(encoding).name == "utf-8"
    encoding = "utf-8-sig" if is_utf8 and lines[0].startswith("\ufeff") else encoding
    lines[0], original = lines[0].removeprefix("\ufeff"), original if is_utf8 else None
    start = "".join(lines[:9]).lstrip()
    if re.match(r'\[?\s*\{\s*["}]|\[\s*\[', start):
        return open_json(
            *blocks_of("".join([*lines, following]), text, 0, copy, original, False),
            start.startswith("["),
        )
    if is_whole and (items := _as_list(lines, reading)):
        lines, original = [f"{item}\n" for item in items], None
        reading = reading._replace(separator="none", header_row=0)
    separator = find_separator(lines[:SAMPLE_LINES], reading)
    newline = "\r\n" if next(line for line in lines if line.strip()).endswith("\r\n") else "\n"
    is_quoted = uses_quotes("".join(lines), separator)
    layout = find_layout(
        list(records(lines[:SAMPLE_LINES], separator, is_quoted=is_quoted)),
        separator,
        newline,
        reading,
    )
    check_width(layout.width)
    head = "".join([*lines[layout.skipped_lines :], following])
    blocks, is_large = blocks_of(head, text, layout.skipped_lines, copy, original, True)
    is_quoted = is_quoted or any(
        b'"' in block.read() and uses_quotes(block.read().decode(), separator) for block in blocks
    )

    def survey(block: TextBlock) -> tuple[Part, tuple[int, int] | None]:
        (table,) = _parse(block, layout, is_quoted, None)
        part = (
            Part(table.num_rows, partial(_parse, block, layout, is_quoted))
            if is_large
            else held(table)
        )
        return part, _swallowing_cell(table, layout) if b'"' in block.read() else None

    found = parallel_map(survey, blocks, threads)
    ends = list(itertools.accumulate(part.rows for part, _ in found))
    line_of = partial(_line_of, blocks, ends, separator, is_quoted)
    if separator == NO_SEPARATOR:
        separator = ";" if any(re.search(r"\d,\d", line) for line in lines) else ","
    parts, style = [part for part, _ in found], TextStyle(separator, newline, encoding, is_quoted)
    sheet = Sheet(
        "text", layout.names, parts, is_large, layout.width, style, line_of, layout_notes(layout)
    )
    if layout.header:
        sheet.header_lines = [layout.header, *(row.cells for row in layout.subheaders)]
    for before, (_, cell) in zip([0, *ends], found, strict=False):
        if cell:
            place = sheet.where(before + cell[0], cell[1])
            sheet.notes.append(
                f"A quoted cell at {place} seems to swallow other rows; look for a stray "
                "quotation mark."
            )
            break
    return sheet
