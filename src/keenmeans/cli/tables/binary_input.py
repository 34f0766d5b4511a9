"""Opening Parquet and .npy files. None is kept open, as a folder may have thousands."""

import contextlib
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from ...base.arrays import Array, exact_float
from ...native.threads import spans
from .sheet import LARGE_CELLS, Part, Sheet, check_width

BATCH_CELLS_READ = 1 << 21


def _folder_columns(paths: list[Path], root: Path) -> dict[str, Any]:
    """Each file's values from folders named key=value below the input."""
    folders = [path.relative_to(root).parts[:-1] if path != root else () for path in paths]
    splits = [[name.partition("=") for name in names if "=" in name] for names in folders]
    pairs = [{unquote(key): unquote(value) for key, _, value in own} for own in splits]
    columns = {}
    for key in dict.fromkeys(key for own in pairs for key in own):
        texts = [
            None if own.get(key) == "__HIVE_DEFAULT_PARTITION__" else own.get(key) for own in pairs
        ]
        are_whole = all(
            re.fullmatch(r"-?(0|[1-9]\d{0,17})", text) for text in texts if text is not None
        )
        columns[key] = pa.array(texts, pa.string()).cast(pa.int64() if are_whole else pa.string())
    return columns


def _read_group(
    path: Path,
    group: int,
    schema: Any,
    constants: dict[str, Any],
    rows: int,
    columns: list[int] | None,
) -> Iterator[Any]:
    wanted = schema if columns is None else pa.schema([schema.field(i) for i in columns])
    with _refusing(path), parquet.ParquetFile(path) as file:
        own = [name for name in wanted.names if name in file.schema_arrow.names]
        for batch in file.iter_batches(rows, [group], own, use_threads=False):
            cells = [
                batch[name] if name in own else pa.repeat(constants.get(name), batch.num_rows)
                for name in wanted.names
            ]
            yield pa.table(cells, wanted.names).cast(wanted)


@contextlib.contextmanager
def _refusing(path: Path) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise ValueError(
            f"{path} cannot be read as Parquet: {str(error).splitlines()[0][:120]}"
        ) from None


def open_parquet(paths: list[Path], root: Path) -> Sheet:
    schemas, groups, cells = [], [], 0
    for number, path in enumerate(paths):
        with _refusing(path), parquet.ParquetFile(path) as file:
            schemas.append(file.schema_arrow)
            for i in range(file.num_row_groups):
                group = file.metadata.row_group(i)
                size = sum(group.column(f).num_values for f in range(group.num_columns))
                groups.append(
                    (
                        number,
                        i,
                        group.num_rows,
                        max(BATCH_CELLS_READ * group.num_rows // max(size, 1), 1),
                    )
                )
                cells += size
    try:
        schema = pa.unify_schemas(schemas, promote_options="permissive")
    except pa.ArrowException as error:
        raise ValueError(f"the columns of {root} do not agree: {str(error)[:160]}") from None
    folders = {
        key: own for key, own in _folder_columns(paths, root).items() if key not in schema.names
    }
    for key, own in folders.items():
        schema = schema.append(pa.field(key, own.type))
    parts = [
        Part(
            rows,
            partial(
                _read_group,
                paths[number],
                i,
                schema,
                {key: own[number] for key, own in folders.items()},
                batch,
            ),
        )
        for number, i, rows, batch in groups
    ]
    stored = [
        name
        for name in (schema.pandas_metadata or {}).get("index_columns", ())
        if isinstance(name, str)
    ]
    index = [i for i, name in enumerate(schema.names) if name in stored]
    return Sheet("parquet", schema.names, parts, cells > LARGE_CELLS, len(schema), index=index)


def _mapped(path: Path, as_raster: bool) -> Array:
    values = np.asarray(np.load(path, mmap_mode="r"))
    if values.dtype.kind not in "biuf" or not (as_raster or values.ndim in (1, 2)):
        found = f"{values.dtype} of shape {values.shape}"
        raise ValueError(f"{path} must hold real numbers in one or two dimensions, not {found}")
    return values.reshape(-1, 1) if as_raster or values.ndim == 1 else values


def _npy_tables(
    path: Path, as_raster: bool, dtype: Any, columns: list[int] | None
) -> Iterator[Any]:
    values = _mapped(path, as_raster)
    for span in spans(len(values), BATCH_CELLS_READ // values.shape[1]):
        turned = np.array(
            values[span].T if columns is None else values[span].T[columns], dtype, order="C"
        )
        yield pa.table(list(turned), [str(i) for i in range(len(turned))])


def open_npy(paths: list[Path], as_raster: bool) -> Sheet:
    shapes, dtypes = zip(
        *((values.shape, values.dtype) for values in (_mapped(path, as_raster) for path in paths)),
        strict=True,
    )
    width, dtype = shapes[0][1], np.result_type(*set(dtypes))
    dtype = dtype.newbyteorder("=") if dtype.kind in "iu" else np.dtype(exact_float(dtype))
    check_width(width)
    for path, shape in zip(paths, shapes, strict=True):
        if shape[1] != width or not width:
            raise ValueError(
                f"{path} has {shape[1]} columns" + ", unlike the files before it" * bool(width)
            )
    parts = [
        Part(
            shape[0],
            partial(_npy_tables, path, as_raster, dtype),
            partial(_mapped, path, as_raster),
        )
        for path, shape in zip(paths, shapes, strict=True)
    ]
    return Sheet("npy", None, parts, sum(part.rows for part in parts) * width > LARGE_CELLS, width)
