"""Checks on the names of outputs, before any work is done."""

import unicodedata
from pathlib import Path
from typing import Any

_FOREIGN = (
    "xls xlsb xlsm ods numbers feather arrow ipc orc avro h5 hdf5 nc pkl pickle npz sqlite "
    "sqlite3 db duckdb sql "
    "zip tar bz2 xz zst lz4 7z html htm xml yaml yml toml md pdf doc docx sav dta sas7bdat "
    "rds rdata mat "
    "geojson shp gpkg kml png svg jpg"
)


def ending_of(target: str) -> str:
    return Path(target.lower().removesuffix(".gz")).suffix


def refuse_foreign_format(target: str) -> None:
    if (ending := ending_of(target))[1:] in _FOREIGN.split():
        formats = ".csv, .tsv, .xlsx, .parquet, .jsonl, .json or .npy"
        raise ValueError(f"{ending} files cannot be written; end the name with {formats}")


def _is_part_of(path: Path, given: Path) -> bool:
    if given.is_dir():
        return path.resolve().is_relative_to(given.resolve())
    return path.is_file() and given.exists() and path.samefile(given)


def _place(path: Path) -> str:
    """macOS and Windows ignore letter case, and so do their disks wherever those are mounted."""
    return unicodedata.normalize("NFC", str(path.resolve())).casefold()


def refuse_to_overwrite(inputs: list[Any], outputs: list[Any]) -> None:
    """Check, before any work, that each output has a folder and a name of its own."""
    given, paths = (
        [Path(name) for name in names if name not in (None, "-")] for names in (inputs, outputs)
    )
    for path in paths:
        if any(_is_part_of(path, source) for source in given):
            cause = "is an input, or is in an input's folder"
            raise ValueError(f"{path} {cause}; choose another name")
        if path.is_dir():
            raise ValueError(f"{path} cannot be written: it is a folder")
        if not path.parent.is_dir():
            raise ValueError(f"{path} cannot be written: there is no folder {path.parent}")
        if [_place(other) for other in paths].count(_place(path)) > 1:
            cause = "is given for two outputs, in this or another letter case"
            raise ValueError(f"{path} {cause}; choose another name for one")
