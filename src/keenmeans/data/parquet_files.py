"""Parquet files as parts of one table. None is kept open, as a folder may have thousands."""

import collections
import contextlib
import itertools
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import pyarrow as pa
from pyarrow import dataset, fs, parquet

from .parts import BATCH_CELLS, Part

_WHOLE_OR_NULL = re.compile(r"-?(0|[1-9]\d{0,17})|__HIVE_DEFAULT_PARTITION__")
_MICROSECONDS = dataset.ParquetFileFormat(coerce_int96_timestamp_unit="us")


class ParquetFiles(NamedTuple):
    schema: Any
    parts: list[Part]  # the row groups
    cells: dict[str, int]  # in each column, counting those within its lists

    @property
    def index_columns(self) -> list[int]:
        """The columns that hold a dataframe's index."""
        stored = (self.schema.pandas_metadata or {}).get("index_columns", ())
        return [i for i, name in enumerate(self.schema.names) if name in stored]


@contextlib.contextmanager
def _refusing(path: Path | str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise ValueError(
            f"{path} cannot be read as Parquet: {str(error).splitlines()[0][:120]}"
        ) from None


def _merged(schemas: list[Any]) -> Any:
    """Every column, in a type that holds all its values."""
    fields = dict[str, Any]()
    for schema, _ in itertools.groupby(schemas):  # an old Arrow cannot hash one that has metadata
        for own in schema:
            if schema.get_field_index(own.name) < 0:
                raise pa.ArrowInvalid(f"several columns are named {own.name!r}")
            if (known := fields.setdefault(own.name, own)) != own:
                pair = [
                    pa.schema(
                        [x.with_type(x.type.value_type) if pa.types.is_dictionary(x.type) else x]
                    )
                    for x in (known, own)
                ]
                fields[own.name] = pa.unify_schemas(pair, promote_options="permissive").field(0)
    is_alike = all(schema.names == schemas[0].names for schema in schemas)
    return pa.schema(
        [x if is_alike else x.with_nullable(True) for x in fields.values()], schemas[0].metadata
    )


def _folder_columns(paths: list[Path], root: Path, schemas: list[Any]) -> Any:
    """Those of folders named key=value that a file lacks. They are numbers if nothing is lost."""
    types = dict[str, Any]()
    for path, schema in zip(paths, schemas, strict=True):
        for folder in path.relative_to(root).parts[:-1]:
            key, is_key, value = map(unquote, folder.partition("="))
            if is_key and key not in schema.names and types.get(key) != pa.string():
                types[key] = pa.int64() if _WHOLE_OR_NULL.fullmatch(value) else pa.string()
    return pa.schema(types)


def _format_for(files: list[str]) -> Any:
    """Old INT96 times are read as nanoseconds, unless one would wrap around, as after 2262."""
    first = parquet.read_metadata(files[0]).schema
    if names := [own.path.split(".")[0] for own in first if own.physical_type == "INT96"]:
        try:
            fine = dataset.dataset(files[0], format="parquet").schema
            for batch in dataset.dataset(files, format=_MICROSECONDS).to_batches(list({*names})):
                batch.cast(pa.schema(map(fine.field, batch.schema.names)))
        except pa.ArrowInvalid:
            return _MICROSECONDS
        return dataset.ParquetFileFormat()
    return _MICROSECONDS


def _read_group(group: Any, schema: Any, rows: int, columns: list[int] | None) -> Iterator[Any]:
    names = None if columns is None else [schema.names[i] for i in columns]
    with _refusing(group.path):
        for batch in group.to_batches(
            schema, names, batch_size=rows, batch_readahead=0, use_threads=False
        ):
            yield pa.table(batch)


def parquet_files(paths: list[Path], root: Path) -> ParquetFiles:
    files, schemas = [path.absolute().as_posix() for path in paths], []
    with _refusing(files[0]):
        form = _format_for(files)
    for file in files:
        with _refusing(file):
            schemas.append(form.inspect(file, fs.LocalFileSystem()))
    with _refusing(root):
        folders = _folder_columns(paths, root, schemas)
        schema = _merged(schemas)
        added = [own for own in folders if own.name not in schema.names]
        schema = pa.schema([*schema, *added], schema.metadata)
        whole = dataset.dataset(
            files,
            schema,
            form,
            partitioning=dataset.HivePartitioning(pa.schema(map(schema.field, folders.names))),
            partition_base_dir=root.absolute().as_posix(),
        )
        parts, cells = [], collections.Counter[str]()
        for group in (own for file in whole.get_fragments() for own in file.split_by_row_group()):
            facts = group.row_groups[0].metadata
            leaves = [facts.column(f) for f in range(facts.num_columns)]
            for leaf in leaves:
                path = leaf.path_in_schema
                cells[path if schema.get_field_index(path) >= 0 else path.split(".")[0]] += (
                    leaf.num_values
                )
            size = sum(leaf.num_values for leaf in leaves)
            batch = max(BATCH_CELLS * facts.num_rows // max(size, 1), 1)
            parts.append(Part(facts.num_rows, partial(_read_group, group, schema, batch)))
    return ParquetFiles(schema, parts, cells)
