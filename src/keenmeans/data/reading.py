"""Lists, arrays, sparse matrices and dataframes to a `Table`."""

from typing import Any

import numpy as np

from ..base.times import seconds_since_1970
from .reals import from_long_list, real_array
from .sparse_rows import canonical
from .table import Table, is_sparse


def read_table(
    data: Any, wanted: tuple[str, ...] | None = None, any_shape: bool = False, threads: int = 1
) -> Table:
    """Take in `data`, picking the `wanted` columns if it names its own."""
    if isinstance(data, Table):
        return data
    if is_sparse(data):
        return Table(canonical(data), flat=data.ndim == 1)
    if not isinstance(data, np.ndarray | list | tuple | range):
        from .frames import read_frame

        if (table := read_frame(data, wanted, threads)) is not None:
            return table
    values = from_long_list(data) if type(data) is list and len(data) > 1000 else None
    values = real_array(data) if values is None else values
    time = values.dtype.kind == "M"
    if any_shape and values.ndim:
        values = values.reshape(-1)
    if values.ndim not in (1, 2):
        found = repr(data)[:80] if values.ndim == 0 else f"an array of shape {values.shape}"
        raise ValueError(f"data must have shape (n,) or (n, d), not be {found}")
    if time and values.ndim == 2 and values.shape[1] > 1:
        raise TypeError(f"times can only be clustered as one column, not with shape {values.shape}")
    values = seconds_since_1970(values) if time else values
    return Table(values[:, None] if values.ndim == 1 else values, values.ndim == 1, None, time)
