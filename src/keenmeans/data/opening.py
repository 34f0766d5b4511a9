"""Deciding whether input is worked on whole or piece by piece."""

from typing import Any

import numpy as np

from ..base.arrays import Array
from ..native.threads import parallel_map, spans
from .reading import read_table
from .sources import BLOCK_CELLS, ArraySource, Source
from .spec import Place, Spec, find_missing
from .table import Table, is_dask
from .weights import weight_array

LARGE_FILE = 1 << 26  # bytes; a smaller mapped file is treated as an array


def is_large_file(data: Any) -> bool:
    return isinstance(data, np.memmap) and data.nbytes > LARGE_FILE and data.dtype.kind in "biuf"


def open_data(
    data: Any,
    weights: Any,
    threads: int,
    wanted: tuple[str, ...] | None = None,
    any_shape: bool = False,
) -> Table | Source:
    """A table in memory, whose weights are left to the caller, or a source that has them."""
    if isinstance(data, Source):
        return data
    if is_dask(data):
        from .dask_source import DaskSource, flattened

        if any_shape and hasattr(data, "chunks") and data.ndim > 1:
            data, weights = flattened(data, weights)
        return DaskSource(data, weights, wanted)
    if not is_large_file(data):
        return read_table(data, wanted, any_shape)
    values = (
        np.asarray(data).ravel("K" if weights is None else "C") if any_shape else np.asarray(data)
    )
    if values.ndim > 2:
        raise ValueError(
            f"data must have shape (n,) or (n, d), not be an array of shape {data.shape}"
        )
    if weights is not None:
        weights = weight_array(weights)
        if weights.shape != values.shape[:1]:
            raise ValueError(
                f"weights must have shape ({len(values)},), one for each row, not {weights.shape}"
            )
    return ArraySource(Table(values.reshape(len(values), -1), values.ndim == 1), weights, threads)


def missing_rows(values: Any, spec: Spec, threads: int) -> Array | None:
    """`find_missing` for a whole table, dense or sparse, without a temporary of its size."""
    if not isinstance(values, np.ndarray):
        from .sparse_rows import find_missing_sparse

        return find_missing_sparse(values, spec)
    parts = spans(len(values), 2 * BLOCK_CELLS // max(values.shape[1], 1))
    found = parallel_map(
        lambda span: find_missing(values[span], spec, Place(span.start)), parts, threads
    )
    if all(part is None for part in found):
        return None
    missing = np.zeros(len(values), bool)
    for span, part in zip(parts, found, strict=True):
        missing[span] = False if part is None else part
    return missing
