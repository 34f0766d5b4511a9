"""Opening Parquet and .npy files, which are read in parts when they are large."""

from functools import partial
from pathlib import Path

import numpy as np

from ...base.arrays import Array, exact_float
from ...data.frames import side_by_side
from ...data.sources import PIECE_CELLS
from ...native.threads import spans
from .sheet import Database, Part, Sheet, check_width, identifier, path_literal

LARGE_CELLS = 1 << 24


def _read_parquet_part(
    database: Database, path: Path, names: list[str], span: slice, columns: list[int]
) -> Array:
    cells = ", ".join(f"coalesce({identifier(names[i])}::DOUBLE, 'nan') AS c{i}" for i in columns)
    with database.cursor() as cursor:
        found = cursor.sql(
            f"SELECT {cells} FROM read_parquet({path_literal(path)}, file_row_number = true) "
            f"WHERE file_row_number >= {span.start} AND file_row_number < {span.stop}"
        ).fetchnumpy()
    return side_by_side(
        [np.asarray(column) for column in found.values()], span.stop - span.start, 1
    )


def open_parquet(database: Database, scratch: Path, paths: list[Path]) -> Sheet:
    source = f"read_parquet([{', '.join(map(path_literal, paths))}], union_by_name = true)"
    names = database.sql(f"FROM {source}").columns
    database.execute(
        "CREATE VIEW sheet AS SELECT "
        f"{', '.join(f'{identifier(name)} AS c{i}' for i, name in enumerate(names))} FROM {source}"
    )
    parts = []
    for path in paths:
        rows = database.sql(f"SELECT count(*) FROM read_parquet({path_literal(path)})").fetchall()
        for span in spans(rows[0][0], PIECE_CELLS // 4 // len(names)):
            read = partial(_read_parquet_part, database, path, names, span)
            parts.append(Part(span.stop - span.start, read))
    large = sum(part.rows for part in parts) * len(names) > LARGE_CELLS
    return Sheet(database, scratch, "parquet", names, parts=parts if large else None)


def _read_npy_part(values: Array, columns: list[int]) -> Array:
    return values if columns == list(range(values.shape[1])) else values[:, columns]


def open_npy(database: Database, scratch: Path, paths: list[Path], as_raster: bool) -> Sheet:
    parts, selects, widths = [], [], set()
    for number, path in enumerate(paths):
        values = np.asarray(np.load(path, mmap_mode="r"))
        well_shaped = values.size and (as_raster or values.ndim in (1, 2))
        if values.dtype.kind not in "biuf" or not well_shaped:
            found = f"{values.dtype} of shape {values.shape}"
            raise ValueError(f"{path} must hold real numbers in one or two dimensions, not {found}")
        values = values.reshape(-1, 1) if as_raster or values.ndim == 1 else values
        check_width(values.shape[1])
        widths.add(values.shape[1])
        if len(widths) > 1:
            raise ValueError(f"{path} has {values.shape[1]} columns, unlike the files before it")
        if values.dtype.name in ("float16", "float128") or not values.dtype.isnative:
            values = values.astype(exact_float(values.dtype))  # those are unknown to DuckDB
        database.register(f"array{number}", {f"c{i}": column for i, column in enumerate(values.T)})
        selects.append(f"FROM array{number}")
        parts += [
            Part(span.stop - span.start, partial(_read_npy_part, values[span]))
            for span in spans(len(values), PIECE_CELLS // values.shape[1])
        ]
    database.execute(f"CREATE TEMP VIEW sheet AS {' UNION ALL '.join(selects)}")
    large = sum(part.rows for part in parts) * values.shape[1] > LARGE_CELLS
    return Sheet(database, scratch, "npy", None, parts=parts if large else None)
