"""Recognising the kind of input, and opening it as a `Sheet`."""

import contextlib
import gzip
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import duckdb

from .binary_input import open_npy, open_parquet
from .reading_options import Reading
from .sheet import Database, Sheet
from .text_input import open_text


def _files_in(folder: Path) -> list[Path]:
    """The Parquet files below a folder, or else the .npy files, with numbers in natural order."""
    for pattern in ("*.parquet", "*.pq", "*.npy"):
        paths = [p for p in folder.rglob(pattern) if p.is_file() and p.name[0] not in "._"]
        if paths:
            return sorted(paths, key=lambda p: re.sub(r"\d+", lambda m: m[0].zfill(20), str(p)))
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
        return open_parquet(database, scratch, paths)
    if magic == b"\x93NUMPY":
        return open_npy(database, scratch, paths, as_raster)
    if magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise ValueError(
            f"{reading.path} is a workbook or a zip archive; save the sheet as CSV first"
        )
    opener: Any = gzip.open if magic.startswith(b"\x1f\x8b") else open
    try:
        with opener(paths[0], "rt", encoding=reading.encoding, newline="") as text:
            return open_text(database, scratch, text, reading)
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
