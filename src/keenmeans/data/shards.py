"""A path, a folder or a list of .npy or Parquet files, as data."""

import os
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..base.arrays import Array, exact_float
from ..base.errors import warn
from ..native.threads import parallel_map
from .capacity import fits_in_memory
from .columns import with_all_levels
from .files import NPY, PARQUET, files_in, magic_of, mapped, npy_shapes
from .parts import Conversion, Part, PartSource, telling_start
from .reading import chunk_values, read_table
from .sources import Source
from .spec import Place
from .table import Table, Wanted, pick_columns
from .weights import row_weights

ENDINGS = ".npy", ".parquet", ".pq"
LOADED_BYTES = 16  # for a cell of Parquet: in Arrow's table, and in the array made of that


def names_files(data: Any) -> bool:
    """Any other text is data, which is refused for being text."""
    first = data[0] if type(data) in (list, tuple) and data else data
    if not isinstance(first, str):
        return isinstance(first, os.PathLike)
    return (
        first.lower().endswith(ENDINGS) or os.path.exists(first) or (first is data and "/" in first)
    )


class Shards:
    def __init__(self, given: Any, as_raster: bool = False) -> None:
        """With `as_raster`, arrays of any shape are one column."""
        self.as_raster = as_raster
        places = [
            Path(each) for each in ([given] if isinstance(given, str | os.PathLike) else given)
        ]
        self.paths = list[Path]()
        for place in places:
            paths, notes = files_in(place) if place.is_dir() else ([place], [])
            self.paths += paths
            for note in notes:
                warn(note)
        if len(set(map(os.path.realpath, self.paths))) < len(self.paths):
            warn("a file is listed more than once, so its rows count again")
        self.is_npy = magic_of(self.paths[0]) == NPY
        for path in self.paths:
            if not magic_of(path).startswith(NPY if self.is_npy else PARQUET):
                kinds = ".npy files" if self.is_npy else "Parquet or .npy files, and all alike"
                raise ValueError(f"data must be {kinds}, which {path} is not; load it first")
        if not self.is_npy:
            from .parquet_files import parquet_files

            root = Path(os.path.commonpath([place.absolute() for place in places]))
            self.parquet = parquet_files([path.absolute() for path in self.paths], root)

    def _columns(self, names: tuple[str, ...] | None) -> list[int]:
        every, index = self.parquet.schema.names, self.parquet.index_columns
        return [i for i in pick_columns(every, names, "named") if names or i not in index]

    def loaded(self, names: tuple[str, ...] | None, threads: int) -> Any:
        """An array, mapped if there is one, or a table of Arrow; or None if it is too large."""
        if self.is_npy and len(self.paths) == 1:
            mapped(self.paths[0], as_raster=True)  # which checks its type
            return np.load(self.paths[0], mmap_mode="r")
        if self.is_npy:
            source = self._npy_source(None, threads).loaded_if_it_fits()
            if not source.in_memory:
                return None
            return source.header.values[:, 0] if source.header.flat else source.header.values
        import pyarrow as pa

        (schema, parts, cells), columns = self.parquet, self._columns(names)
        n = sum(part.rows for part in parts)
        if not fits_in_memory(
            n, sum(max(cells[schema.names[i]] / (n or 1), 1) for i in columns), LOADED_BYTES
        ):
            return None
        tables = parallel_map(lambda part: list(part.tables(columns)), parts, threads)
        return pa.concat_tables(
            [schema.empty_table().select(columns), *(x for own in tables for x in own)]
        )

    def _npy_source(self, weights: Any, threads: int) -> PartSource:
        counts, width, dtype = npy_shapes(self.paths, self.as_raster)
        if not sum(counts):
            raise ValueError("there is nothing to cluster: the files have no rows")
        parts = [
            Part(n, lambda _: (), partial(mapped, path, self.as_raster))
            for path, n in zip(self.paths, counts, strict=True)
        ]
        header = Table(
            np.empty((0, width), dtype),
            self.as_raster or np.load(self.paths[0], mmap_mode="r").ndim == 1,
        )
        weights = None if weights is None else row_weights(weights, sum(counts))
        return PartSource(parts, header, Conversion(None, None, dtype), threads, weights)

    def source(self, weights: Any, wanted: Wanted, threads: int) -> Source:
        """For what is too large to load."""
        if self.is_npy:
            return self._npy_source(weights, threads)
        from .frames import levels_in

        parts, columns = self.parquet.parts, self._columns(wanted.names)
        header = read_table(telling_start(parts, columns), wanted)
        header = header._replace(values=header.values[:0], unseen=())
        if wanted.kinds is None and header.has_categories:
            tables = (table for part in parts for table in part.tables(columns))
            header = with_all_levels(header, map(partial(levels_in, header), tables))
            wanted = Wanted(header.columns, header.kinds)
        dtype = exact_float(header.values.dtype)
        weights = (
            None if weights is None else row_weights(weights, sum(part.rows for part in parts))
        )
        conversion = Conversion(columns, partial(_converted, wanted, header.values.shape[1]), dtype)
        return PartSource(parts, header, conversion, threads, weights).loaded_if_it_fits()


def _converted(wanted: Wanted, d: int, table: Any, first: int) -> Array:
    return chunk_values(table, wanted, d, Place(first))
