"""Finding the files of a folder, and mapping those of NumPy."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from ..base.arrays import Array

PARQUET, NPY = b"PAR1", b"\x93NUMPY"
_LOGS = {"Delta": "_delta_log", "Iceberg": "metadata/*.metadata.json*", "Hudi": ".hoodie"}


def magic_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(6)


def files_in(folder: Path) -> tuple[list[Path], list[str]]:
    """The Parquet files below a folder, or else the .npy files, and a note on any others.

    Arrow lists them, and passes over names that start with . or _. Numbers go in natural order.
    """
    import pyarrow as pa
    from pyarrow import dataset

    listed = dataset.dataset(folder, pa.schema([]), "parquet").files
    places = {folder, *(place for file in listed for place in Path(file).absolute().parents)}
    for name, sign in _LOGS.items():
        if any(any(place.glob(sign)) for place in places):
            raise ValueError(
                f"{folder} has files of a {name} table, whose folders also hold rows that were "
                "removed; export the table to Parquet"
            )
    if broken := next((path for path in folder.rglob("[!._]*") if not path.exists()), None):
        raise ValueError(f"{broken} is a link to nothing")
    every = sorted(
        map(Path, listed), key=lambda p: re.sub(r"\d+", lambda m: m[0].zfill(20), str(p))
    )
    for endings, magic in ((".parquet", ".pq"), PARQUET), ((".npy",), NPY):
        paths = [x for x in every if x.suffix.lower() in endings or magic_of(x).startswith(magic)]
        if paths:
            others = sorted(path.name for path in set(every) - set(paths))
            note = f"Passed over {len(others):,} files of other formats: {', '.join(others[:5])}."
            return paths, [note] * bool(others)
    raise ValueError(f"the folder {str(folder)!r} has no .parquet or .npy files")


def mapped(path: Path, as_raster: bool = False) -> Array:
    try:
        values = np.asarray(np.load(path, mmap_mode="r"))
    except (ValueError, EOFError) as error:
        raise ValueError(f"{path} cannot be read as an array of numbers: {error}") from None
    if values.dtype.kind not in "biuf" or not (as_raster or values.ndim in (1, 2)):
        found = f"{values.dtype} of shape {values.shape}"
        raise ValueError(f"{path} must hold real numbers in one or two dimensions, not {found}")
    return values.reshape(-1, 1) if as_raster or values.ndim == 1 else values


def npy_shapes(paths: list[Path], as_raster: bool = False) -> tuple[list[int], int, np.dtype[Any]]:
    """Each file's rows, the width of them all, and a type that holds all their values."""
    arrays = (mapped(path, as_raster) for path in paths)
    shapes, dtypes = zip(*((values.shape, values.dtype) for values in arrays), strict=True)
    for path, (_, width) in zip(paths, shapes, strict=True):
        if width != shapes[0][1] or not width:
            raise ValueError(
                f"{path} has {width} columns" + ", unlike the files before it" * bool(width)
            )
    return [n for n, _ in shapes], shapes[0][1], np.result_type(*set(dtypes)).newbyteorder("=")
