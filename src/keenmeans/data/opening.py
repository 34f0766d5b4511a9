"""Any input to a `Source`, which is in memory or is read piece by piece."""

from typing import Any

import numpy as np

from ..native.cores import available_cores
from ..transform import Transform
from .capacity import fits_in_memory
from .reading import read_table
from .rows import DenseRows, Rows
from .shards import Shards, names_files
from .sources import UNORDERED, ArraySource, Source
from .sparse_rows import SparseRows, dense_rows
from .table import Table, Wanted, is_dask, is_sparse
from .weights import check_alignment, read_weights, row_weights


def is_large_file(data: Any) -> bool:
    """Whether it is mapped, and too large to take whole. Any other is read in place."""
    if not (isinstance(data, np.memmap) and data.size and data.ndim and data.dtype.kind in "biuf"):
        return False
    return not fits_in_memory(len(data), data.size / len(data), data.itemsize)


def is_lazy(data: Any) -> bool:
    """Whether it is a query, of Polars or the like, that is run each time that it is read."""
    if (
        isinstance(data, np.ndarray | list | tuple)
        or hasattr(type(data), "ndim")
        or is_sparse(data)
    ):
        return False
    from .frames import is_lazy_frame

    return is_lazy_frame(data)


def collected(data: Any, weights: Any = None) -> tuple[Any, bool]:
    """The data with any query run, and whether its rows come in this order every time.

    Files are loaded, if they fit.
    """
    if names_files(data) and (loaded := Shards(data).loaded(None, available_cores())) is not None:
        return loaded, True
    if not is_lazy(data):
        return data, True
    from .frames import run_again

    data, has_fixed_order = run_again(data)
    if weights is not None and not has_fixed_order:
        raise ValueError(UNORDERED)
    return data, has_fixed_order


def gathered(source: Source) -> tuple[Table, Any]:
    """All the rows and their weights, from one reading."""
    pieces = source.fold(lambda piece: [piece], lambda parts: [x for part in parts for x in part])
    values, weights, _ = zip(*pieces, strict=True)
    table = source.header._replace(values=np.concatenate(values))
    return table, np.concatenate(weights) if source.weighted else None


def open_data(
    data: Any, weights: Any, threads: int, wanted: Wanted | None = None, any_shape: bool = False
) -> Source:
    if isinstance(data, Source):
        return data
    if type(data) is not np.ndarray and names_files(data):
        shards, wanted = Shards(data, any_shape), wanted or Wanted()
        if (data := shards.loaded(wanted.names, threads)) is None:
            return shards.source(weights, wanted, threads)
    if is_dask(data):
        from .dask_source import DaskSource, flattened

        if any_shape and hasattr(data, "chunks") and data.ndim > 1:
            data, weights = flattened(data, weights)
        return DaskSource(data, weights, wanted or Wanted())
    if not is_large_file(data):
        data, has_fixed_order = collected(data, weights)
        check_alignment(data, weights)
        table = read_table(data, wanted, any_shape, threads)
        source = ArraySource(
            table, read_weights(weights, table.values.shape[0], None, threads), threads
        )
        source.has_fixed_order = has_fixed_order
        return source
    values = np.asarray(data)
    values = values.ravel("K" if weights is None else "C") if any_shape else values
    if values.ndim > 2:
        raise ValueError(
            f"data must have shape (n,) or (n, d), not be an array of shape {data.shape}"
        )
    weights = None if weights is None else row_weights(weights, len(values))
    table = Table(values.reshape(len(values), -1), values.ndim == 1)
    return ArraySource(table, weights, threads, in_memory=False)


def rows_of(values: Any, transform: Transform, threads: int) -> Rows:
    if transform.globe and is_sparse(values):
        values = dense_rows(values)
    return (DenseRows if isinstance(values, np.ndarray) else SparseRows)(values, transform, threads)
