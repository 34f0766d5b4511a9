"""Recognising the kind of input, and opening it as a `Sheet`."""

import contextlib
import gzip
import shutil
import sys
import zlib
from pathlib import Path
from typing import Any

from ...data.files import NPY, PARQUET, files_in, magic_of
from .binary_input import open_npy, open_parquet
from .reading_options import Reading
from .sheet import Sheet
from .text_input import open_text
from .workbooks import open_workbook

_WORKBOOKS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def _open(scratch: Path, reading: Reading, as_raster: bool, threads: int) -> Sheet:
    path = Path(reading.path)
    if reading.path == "-" or (path.exists() and not path.is_file() and not path.is_dir()):
        source = (
            contextlib.nullcontext(sys.stdin.buffer) if reading.path == "-" else path.open("rb")
        )
        with source as stream, (path := scratch / "input").open("wb") as copy:
            shutil.copyfileobj(stream, copy)
    if not path.is_dir():
        return _open_files([path], path, scratch, reading, as_raster, threads)
    paths, notes = files_in(path)
    sheet = _open_files(paths, path, scratch, reading, as_raster, threads)
    sheet.notes += notes
    return sheet


def _open_files(
    paths: list[Path], path: Path, scratch: Path, reading: Reading, as_raster: bool, threads: int
) -> Sheet:
    magic = magic_of(paths[0])
    if magic.startswith(_WORKBOOKS):
        return open_workbook(path, reading)
    if reading.sheet is not None and not reading.path.lower().endswith(".xlsx.gz"):
        raise ValueError(f"--sheet is for workbooks, and {reading.path} is none")
    if magic.startswith(PARQUET) or (
        path.is_dir() and paths[0].suffix.lower() != ".npy" and magic != NPY
    ):
        return open_parquet(paths, path)
    if magic == NPY:
        return open_npy(paths, as_raster)
    opener: Any = gzip.open if magic.startswith(b"\x1f\x8b") else open
    try:
        with opener(paths[0], "rb") as packed:
            if packed.read(6).startswith((*_WORKBOOKS, PARQUET, NPY)):
                packed.seek(0)
                with (unpacked := scratch / "unpacked").open("wb") as copy:
                    shutil.copyfileobj(packed, copy)
                return _open_files([unpacked], unpacked, scratch, reading, as_raster, threads)
        with opener(paths[0], "rt", encoding=reading.encoding, newline="") as text:
            return open_text(
                text, reading, scratch / "text", paths[0] if opener is open else None, threads
            )
    except UnicodeError as error:
        raise ValueError(
            f"{reading.path} is not {reading.encoding} text ({error}); pass its encoding, "
            "such as --encoding cp1252 or --encoding utf-16"
        ) from None
    except RecursionError:
        raise ValueError(f"{reading.path} has values that are nested too deeply") from None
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
    if beyond := [rows for rows in reading.excluded_rows if rows.stop > sheet.rows]:
        raise ValueError(
            f"--exclude-rows names row {beyond[0].stop:,}, but the last is {sheet.rows:,}"
        )
    return sheet
