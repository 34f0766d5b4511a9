"""Parquet and .npy files as sheets."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ...base.arrays import exact_float
from ...data.files import mapped, npy_shapes
from ...data.parquet_files import parquet_files
from ...data.parts import BATCH_CELLS, Part
from ...native.threads import spans
from .sheet import Sheet, check_width

LARGE_CELLS = 1 << 24  # from which it pays to read only the columns in use


def open_parquet(paths: list[Path], root: Path) -> Sheet:
    found = parquet_files(paths, root)
    names, cells = found.schema.names, sum(found.cells.values())
    return Sheet(
        "parquet",
        names,
        found.parts,
        cells > LARGE_CELLS,
        len(names),
        index=found.index_columns,
        cells=cells,
    )


def _npy_tables(
    path: Path, as_raster: bool, dtype: Any, columns: list[int] | None
) -> Iterator[Any]:
    values = mapped(path, as_raster)
    for span in spans(len(values), BATCH_CELLS // values.shape[1]):
        turned = np.array(
            values[span].T if columns is None else values[span].T[columns], dtype, order="C"
        )
        yield pa.table(list(turned), [str(i) for i in range(len(turned))])


def open_npy(paths: list[Path], as_raster: bool) -> Sheet:
    counts, width, dtype = npy_shapes(paths, as_raster)
    dtype, cells = (
        dtype if dtype.kind in "iu" else np.dtype(exact_float(dtype)),
        sum(counts) * width,
    )
    check_width(width)
    parts = [
        Part(n, partial(_npy_tables, path, as_raster, dtype), partial(mapped, path, as_raster))
        for path, n in zip(paths, counts, strict=True)
    ]
    return Sheet("npy", None, parts, cells > LARGE_CELLS, width, cells=cells)
