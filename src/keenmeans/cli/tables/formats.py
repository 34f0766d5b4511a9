"""Recognising the kind of input, and opening it as a `Sheet`."""

import contextlib
import gzip
import re
import shutil
import sys
import zlib
from pathlib import Path
from typing import Any

from .binary_input import open_npy, open_parquet
from .reading_options import Reading
from .sheet import Sheet
from .text_input import open_text
from .workbooks import open_workbook


def _files_in(folder: Path) -> list[Path]:
    """The Parquet files below a folder, or else the .npy files, with numbers in natural order.

    As in Arrow and Spark, names that start with . or _ hold no data.
    """
    for pattern in ("*.parquet", "*.pq", "*.npy"):
        paths = [
            path
            for path in folder.rglob(pattern)
            if path.is_file()
            and all(name[0] not in "._" for name in path.relative_to(folder).parts)
        ]
        if paths:
            return sorted(paths, key=lambda p: re.sub(r"\d+", lambda m: m[0].zfill(20), str(p)))
    raise ValueError(f"the folder {str(folder)!r} has no .parquet or .npy files")


def _open(scratch: Path, reading: Reading, as_raster: bool, threads: int) -> Sheet:
    path = Path(reading.path)
    if reading.path == "-" or (path.exists() and not path.is_file() and not path.is_dir()):
        source = (
            contextlib.nullcontext(sys.stdin.buffer) if reading.path == "-" else path.open("rb")
        )
        with source as stream, (path := scratch / "input").open("wb") as copy:
            shutil.copyfileobj(stream, copy)
    paths = _files_in(path) if path.is_dir() else [path]
    with paths[0].open("rb") as file:
        magic = file.read(6)
    if magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return open_workbook(path, reading)
    if reading.sheet is not None:
        raise ValueError(f"--sheet is for workbooks, and {reading.path} is none")
    if magic.startswith(b"PAR1"):
        return open_parquet(paths, path)
    if magic == b"\x93NUMPY":
        return open_npy(paths, as_raster)
    opener: Any = gzip.open if magic.startswith(b"\x1f\x8b") else open
    try:
        with opener(paths[0], "rt", encoding=reading.encoding, newline="") as text:
            return open_text(
                text, reading, scratch / "text", paths[0] if opener is open else None, threads
            )
    except UnicodeError as error:
        raise ValueError(
            f"{reading.path} is not {reading.encoding} text ({error}); pass its encoding, "
            "such as --encoding cp1252 or --encoding utf-16"
        ) from None
    except (EOFError, zlib.error) as error:
        raise ValueError(f"{reading.path} is a damaged gzip file: {error}") from None


def open_sheet(reading: Reading, scratch: Path, threads: int, as_raster: bool = False) -> Sheet:
    """Open the input, with a folder for copies. With `as_raster`, any array is one column."""
    if reading.decimal not in (None, ".", ","):
        raise ValueError(f"--decimal must be . or , not {reading.decimal!r}")
    try:
        "".encode(reading.encoding)
    except LookupError:
        raise ValueError(
            f"--encoding {reading.encoding!r} is unknown; common ones are utf-8, cp1252 and utf-16"
        ) from None
    sheet = _open(scratch, reading, as_raster, threads)
    if not sheet.rows:
        raise ValueError("the input has no rows of data")
    return sheet
