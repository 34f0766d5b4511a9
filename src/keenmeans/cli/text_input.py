"""Opening delimited text, JSON Lines and bare lists of numbers."""

import codecs
import contextlib
import csv
import io
import itertools
import re
import shutil
from functools import partial
from pathlib import Path

import duckdb

from .layout import NO_SEPARATOR, Layout, find_layout, records
from .settings import Reading
from .sheet import Database, Sheet, TextStyle, check_width, literal, path_literal
from .spellings import BLANKS, is_missing, is_number

SAMPLE_LINES = 1000


def _as_list(lines: list[str], reading: Reading) -> list[str] | None:
    """The values of a bare list of numbers on one line, or in brackets."""
    text = "".join(lines).strip()
    if (
        len(lines) >= SAMPLE_LINES
        or reading.header_row
        or ("\n" in text and not text.startswith("["))
    ):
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
                allow_quoted_nulls = false, max_line_size = {2**24})
            WHERE CASE WHEN c0 BETWEEN '!' AND '~' THEN true ELSE NOT ({blank}) END"""
        )

    if layout.separator != " ":
        with contextlib.suppress(duckdb.InvalidInputException):
            return load(body)
    _tidy(body, layout, body.with_name("tidied"))
    return load(body.with_name("tidied"))


def _line_of(body: Path, layout: Layout, row: int) -> int:
    with body.open(encoding="utf-8", newline="") as lines:
        return (
            layout.skipped_lines
            + next(itertools.islice(records(lines, layout.separator), row, None)).line
        )


def _open_json(database: Database, scratch: Path, body: Path, is_array: bool) -> Sheet:
    """Cells are read as text, like a CSV's, and each object is kept as it was written."""
    form = "array" if is_array else "unstructured"
    try:
        database.execute(
            "CREATE TABLE objects AS SELECT json AS raw FROM "
            f"read_json_objects({path_literal(body)}, format = '{form}')"
        )
    except duckdb.InvalidInputException as error:
        raise ValueError(
            "the input is not valid JSON: "
            f"{str(error).splitlines()[0].split(chr(34))[-1].strip(' ,')}"
        ) from None
    if odd := database.execute(
        "SELECT rowid, raw FROM objects WHERE raw::VARCHAR NOT LIKE '{%' LIMIT 1"
    ).fetchone():
        raise ValueError(f"row {odd[0] + 1} is {odd[1][:60]!r}, not a JSON object")
    shapes = database.sql(
        "SELECT json_keys(raw) FROM objects GROUP BY 1 ORDER BY min(rowid)"
    ).fetchall()
    keys = list(dict.fromkeys(key for (shape,) in shapes for key in shape))
    check_width(len(keys))
    if not keys:
        raise ValueError("the input is empty")
    paths = ", ".join(literal("/" + key.replace("~", "~0").replace("/", "~1")) for key in keys)
    cells = ", ".join(f"cells[{i + 1}] AS c{i}" for i in range(len(keys)))
    database.execute(
        f"CREATE TABLE sheet AS SELECT {cells}, raw FROM (SELECT json_extract_string(raw, "
        f"[{paths}]) AS cells, raw FROM objects); DROP TABLE objects"
    )
    return Sheet(database, scratch, "json", keys)


def open_text(database: Database, scratch: Path, text: io.TextIOWrapper, reading: Reading) -> Sheet:
    lines, body = list(itertools.islice(text, SAMPLE_LINES)), scratch / "body"
    if not "".join(lines).strip(BLANKS + "\ufeff"):
        raise ValueError("the input is empty")
    if "\0" in lines[0]:
        raise ValueError(
            "the input is not text in this encoding; for Excel's Unicode text, "
            "pass --encoding utf-16"
        )
    marked, lines[0] = lines[0].startswith("\ufeff"), lines[0].removeprefix("\ufeff")
    start = "".join(lines[:9]).lstrip()
    is_json = bool(re.match(r'\[?\s*\{\s*["}]', start))
    if not is_json and (items := _as_list(lines, reading)):
        lines, reading = (
            [f"{item}\n" for item in items],
            reading._replace(separator="none", header_row=0),
        )
    layout = Layout("", None, 0, 0) if is_json else find_layout(lines[:SAMPLE_LINES], reading)
    with body.open("w", encoding="utf-8", newline="") as copy:
        copy.writelines(lines[layout.skipped_lines :])
        shutil.copyfileobj(text, copy, 1 << 22)
    if is_json:
        return _open_json(database, scratch, body, start.startswith("["))
    check_width(layout.width)
    _load_delimited(database, body, layout)
    separator = layout.separator
    if separator == NO_SEPARATOR:
        separator = ";" if any(re.search(r"\d,\d", line) for line in lines) else ","
    encoding = (
        "utf-8-sig"
        if marked and codecs.lookup(reading.encoding).name == "utf-8"
        else reading.encoding
    )
    style = TextStyle(separator, "\r\n" if lines[0].endswith("\r\n") else "\n", encoding)
    return Sheet(
        database, scratch, "text", layout.header, style, line_of=partial(_line_of, body, layout)
    )
