"""Opening each kind of input as a `Sheet`."""

import codecs
import contextlib
import csv
import glob
import gzip
import io
import itertools
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from ..arrays import Array, exact_float
from ..frames import side_by_side
from ..native.threads import spans
from ..pieces import PIECE_CELLS
from .layout import NO_SEPARATOR, Layout, find_layout, records
from .settings import Reading
from .sheet import Part, Sheet, TextStyle, identifier, literal
from .spellings import BLANKS, is_missing, is_number

SAMPLE_LINES = 1000
LARGE_CELLS = 1 << 24  # a Parquet or .npy input with more is worked through in parts
MOST_COLUMNS = 20_000
Database = duckdb.DuckDBPyConnection


def _path_literal(path: Path) -> str:
    return literal(glob.escape(str(path.absolute())))


def _check_width(width: int) -> None:
    if width > MOST_COLUMNS:
        raise ValueError(
            f"the input has {width:,} columns; the command line takes at most {MOST_COLUMNS:,}"
        )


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
                {_path_literal(path)}, auto_detect = false, header = false,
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
            f"read_json_objects({_path_literal(body)}, format = '{form}')"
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
    _check_width(len(keys))
    if not keys:
        raise ValueError("the input is empty")
    paths = ", ".join(literal("/" + key.replace("~", "~0").replace("/", "~1")) for key in keys)
    cells = ", ".join(f"cells[{i + 1}] AS c{i}" for i in range(len(keys)))
    database.execute(
        f"CREATE TABLE sheet AS SELECT {cells}, raw FROM (SELECT json_extract_string(raw, "
        f"[{paths}]) AS cells, raw FROM objects); DROP TABLE objects"
    )
    return Sheet(database, scratch, "json", keys)


def _open_text(
    database: Database, scratch: Path, text: io.TextIOWrapper, reading: Reading
) -> Sheet:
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
    _check_width(layout.width)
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


def _read_parquet_part(
    database: Database, path: Path, names: list[str], span: slice, columns: list[int]
) -> Array:
    cells = ", ".join(f"coalesce({identifier(names[i])}::DOUBLE, 'nan') AS c{i}" for i in columns)
    with database.cursor() as cursor:
        found = cursor.sql(
            f"SELECT {cells} FROM read_parquet({_path_literal(path)}, file_row_number = true) "
            f"WHERE file_row_number >= {span.start} AND file_row_number < {span.stop}"
        ).fetchnumpy()
    return side_by_side([np.asarray(column) for column in found.values()], span.stop - span.start)


def _open_parquet(database: Database, scratch: Path, paths: list[Path]) -> Sheet:
    source = f"read_parquet([{', '.join(map(_path_literal, paths))}], union_by_name = true)"
    names = database.sql(f"FROM {source}").columns
    database.execute(
        "CREATE VIEW sheet AS SELECT "
        f"{', '.join(f'{identifier(name)} AS c{i}' for i, name in enumerate(names))} FROM {source}"
    )
    parts = [
        Part(span.stop - span.start, partial(_read_parquet_part, database, path, names, span))
        for path in paths
        for span in spans(
            database.sql(f"SELECT count(*) FROM read_parquet({_path_literal(path)})").fetchall()[0][
                0
            ],
            PIECE_CELLS // 4 // len(names),
        )
    ]
    large = sum(part.rows for part in parts) * len(names) > LARGE_CELLS
    return Sheet(database, scratch, "parquet", names, parts=parts if large else None)


def _read_npy_part(values: Array, columns: list[int]) -> Array:
    return values if columns == list(range(values.shape[1])) else values[:, columns]


def _open_npy(database: Database, scratch: Path, paths: list[Path], as_raster: bool) -> Sheet:
    parts, selects = [], []
    for number, path in enumerate(paths):
        values = np.asarray(np.load(path, mmap_mode="r"))
        if (
            values.dtype.kind not in "biuf"
            or not values.size
            or (values.ndim not in (1, 2) and not as_raster)
        ):
            raise ValueError(
                f"{path} must hold real numbers in one or two dimensions, "
                f"not {values.dtype} of shape {values.shape}"
            )
        values = values.reshape(-1, 1) if as_raster or values.ndim == 1 else values
        _check_width(values.shape[1])
        if (
            values.dtype.name in ("float16", "float128") or not values.dtype.isnative
        ):  # unknown to DuckDB
            values = values.astype(exact_float(values.dtype))
        database.register(f"array{number}", {f"c{i}": column for i, column in enumerate(values.T)})
        selects.append(f"FROM array{number}")
        parts += [
            Part(span.stop - span.start, partial(_read_npy_part, values[span]))
            for span in spans(len(values), PIECE_CELLS // values.shape[1])
        ]
    database.execute(f"CREATE TEMP VIEW sheet AS {' UNION ALL '.join(selects)}")
    large = sum(part.rows for part in parts) * values.shape[1] > LARGE_CELLS
    return Sheet(database, scratch, "npy", None, parts=parts if large else None)


def _files_in(folder: Path) -> list[Path]:
    """The Parquet files below a folder, or else the .npy files, with numbers in natural order."""
    for pattern in ("*.parquet", "*.pq", "*.npy"):
        paths = [
            path
            for path in folder.rglob(pattern)
            if path.is_file() and not path.name.startswith((".", "_"))
        ]
        if paths:
            return sorted(
                paths,
                key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path)),
            )
    raise ValueError(f"the folder {str(folder)!r} has no .parquet or .npy files")


def _open(database: Database, scratch: Path, reading: Reading, as_raster: bool) -> Sheet:
    path = Path(reading.path)
    if reading.path == "-" or (path.exists() and not path.is_file() and not path.is_dir()):
        with (
            (scratch / "input").open("wb") as copy,
            contextlib.nullcontext(sys.stdin.buffer)
            if reading.path == "-"
            else path.open("rb") as stream,
        ):
            shutil.copyfileobj(stream, copy)
        path = scratch / "input"
    paths = _files_in(path) if path.is_dir() else [path]
    with paths[0].open("rb") as file:
        magic = file.read(6)
    if magic.startswith(b"PAR1"):
        return _open_parquet(database, scratch, paths)
    if magic == b"\x93NUMPY":
        return _open_npy(database, scratch, paths, as_raster)
    if magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise ValueError(
            f"{reading.path} is a workbook or a zip archive; save the sheet as CSV first"
        )
    opener: Any = gzip.open if magic.startswith(b"\x1f\x8b") else open
    try:
        with opener(paths[0], "rt", encoding=reading.encoding, newline="") as text:
            return _open_text(database, scratch, text, reading)
    except UnicodeError as error:
        raise ValueError(
            f"{reading.path} is not {reading.encoding} text ({error}); pass its encoding, "
            "such as --encoding cp1252 or --encoding utf-16"
        ) from None
    except (EOFError, zlib.error) as error:
        raise ValueError(f"{reading.path} is a damaged gzip file: {error}") from None


@contextlib.contextmanager
def open_sheet(reading: Reading, threads: int, as_raster: bool = False) -> Iterator[Sheet]:
    """Open the input. With `as_raster`, an array of any shape is one column."""
    if reading.decimal not in (None, ".", ","):
        raise ValueError(f"--decimal must be . or , not {reading.decimal!r}")
    try:
        "".encode(reading.encoding)
    except LookupError:
        raise ValueError(
            f"--encoding {reading.encoding!r} is unknown; common ones are utf-8, cp1252 and utf-16"
        ) from None
    with tempfile.TemporaryDirectory(prefix="keenmeans-") as scratch:
        settings: dict[str, Any] = {
            "threads": threads,
            "temp_directory": f"{scratch}/spill",
            "autoinstall_known_extensions": False,
        }
        with duckdb.connect(config=settings) as database:
            database.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
            sheet = _open(database, Path(scratch), reading, as_raster)
            if not sheet.rows:
                raise ValueError("the input has no rows of data")
            yield sheet
