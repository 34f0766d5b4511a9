"""Opening text: delimited rows or a bare list of numbers, unless it turns out to be JSON."""

import codecs
import contextlib
import csv
import io
import itertools
import mmap
import re
import shutil
from functools import partial
from pathlib import Path

import duckdb

from .json_input import open_json
from .layout import NO_SEPARATOR, Layout, find_layout, records
from .reading_options import Reading
from .sheet import Database, Sheet, TextStyle, check_width, literal, path_literal
from .spellings import BLANKS, is_missing, is_number

SAMPLE_LINES = 1000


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


def _tidy(body: Path, layout: Layout, tidied: Path) -> None:
    """Rewrite the rows with one line ending and one width, or name the line that has too many."""
    with (
        body.open(encoding="utf-8", newline="") as source,
        tidied.open("w", encoding="utf-8", newline="") as target,
    ):
        writer = csv.writer(target, delimiter=layout.separator)
        writer.writerow([])  # DuckDB takes the first line break for the file's, even a quoted one
        for line, _, cells in records(
            itertools.chain(["\n"] * layout.skipped_lines, source), layout.separator, strict=True
        ):
            if "".join(cells[layout.width :]).strip():
                raise ValueError(
                    f"line {line} has {len(cells)} cells, but the table has {layout.width} "
                    f"columns: {layout.separator.join(cells)[:80]!r}; "
                    "quote any cell that holds the separator, or pass --separator or --header-row"
                )
            writer.writerow((cells + [""] * layout.width)[: layout.width])


def _load_delimited(database: Database, body: Path, layout: Layout) -> None:
    names = [f"c{i}" for i in range(layout.width)]
    blank = " AND ".join(
        f"coalesce(trim({name}, {literal(BLANKS)}), '') = ''" for name in names[:64]
    )
    if layout.width == 1:
        blank += " AND c0 IS DISTINCT FROM ''"
    elif layout.width > 64:
        blank += f" AND trim(concat({', '.join(names)}), {literal(BLANKS)}) = ''"

    def load(path: Path) -> None:
        # Everything is explicit, because DuckDB's guesses can drop rows and round values.
        database.execute(
            f"""CREATE TABLE sheet AS FROM read_csv(
                {path_literal(path)}, auto_detect = false, header = false,
                columns = {dict.fromkeys(names, "VARCHAR")}, delim = {literal(layout.separator)},
                quote = '"', escape = '"', comment = '', strict_mode = true,
                allow_quoted_nulls = false)
            WHERE CASE WHEN c0 BETWEEN '!' AND '~' THEN true ELSE NOT ({blank}) END"""
        )

    if layout.separator != " ":
        with contextlib.suppress(duckdb.InvalidInputException):
            return load(body)
    _tidy(body, layout, body.with_name("tidied"))
    return load(body.with_name("tidied"))


def _line_of(body: Path, layout: Layout, row: int) -> int:
    with body.open(encoding="utf-8", newline="") as lines:
        record = next(itertools.islice(records(lines, layout.separator), row, None))
        return layout.skipped_lines + record.line


def _notes(sheet: Sheet, layout: Layout, body: Path) -> list[str]:
    """Whatever was read in a way that the user may not expect."""
    notes = []
    if layout.titles:
        text = " / ".join(" ".join(filter(None, row.cells)) for row in layout.titles)
        notes.append(f"Passed over as a title: {text[:80]!r}; --header-row says otherwise.")
    if layout.header is None and layout.width > 1:
        notes.append("The input has no header, so every row is data; --header-row says otherwise.")
    if layout.header and any(map(is_number, layout.header)):
        line = layout.skipped_lines
        notes.append(f"Line {line} was taken for column names; --header-row 0 makes it data.")
    with body.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        if content.find(b'"') < 0:
            return notes
    separator = literal(layout.separator)
    for i in range(min(layout.width, 64)):
        cells = f"len(string_split(c{i}, {separator}))"
        whole_rows = f"contains(c{i}, chr(10)) AND {cells} >= {max(layout.width, 2)}"
        if found := sheet.one(f"SELECT rowid FROM sheet WHERE {whole_rows} LIMIT 1"):
            notes.append(
                f"A quoted cell at {sheet.where(found[0], i)} seems to swallow other rows; "
                "look for a stray quotation mark."
            )
    return notes


def _copy_text(first_lines: list[str], rest: io.TextIOWrapper, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as copy:
        copy.writelines(first_lines)
        shutil.copyfileobj(rest, copy, 1 << 22)


def open_text(database: Database, scratch: Path, text: io.TextIOWrapper, reading: Reading) -> Sheet:
    lines, body = list(itertools.islice(text, SAMPLE_LINES)), scratch / "body"
    if not "".join(lines).strip(BLANKS + "\ufeff"):
        raise ValueError("the input is empty")
    if "\0" in lines[0]:
        raise ValueError("the input is not text in this encoding; try --encoding utf-16")
    encoding = reading.encoding
    if lines[0].startswith("\ufeff") and codecs.lookup(encoding).name == "utf-8":
        encoding = "utf-8-sig"
    lines[0] = lines[0].removeprefix("\ufeff")
    start = "".join(lines[:9]).lstrip()
    if re.match(r'\[?\s*\{\s*["}]|\[\s*\[', start):
        _copy_text(lines, text, body)
        return open_json(database, scratch, body, start.startswith("["))
    if items := _as_list(lines, reading):
        lines = [f"{item}\n" for item in items]
        reading = reading._replace(separator="none", header_row=0)
    layout = find_layout(lines[:SAMPLE_LINES], reading)
    check_width(layout.width)
    _copy_text(lines[layout.skipped_lines :], text, body)
    _load_delimited(database, body, layout)
    separator = layout.separator
    if separator == NO_SEPARATOR:
        separator = ";" if any(re.search(r"\d,\d", line) for line in lines) else ","
    style, line_of = TextStyle(separator, layout.newline, encoding), partial(_line_of, body, layout)
    sheet = Sheet(database, scratch, "text", layout.header, style, line_of=line_of)
    sheet.notes += _notes(sheet, layout, body) if sheet.rows else []
    return sheet
