"""Lists, arrays, sparse matrices and dataframes to a `Table`."""

from typing import Any

import numpy as np

from ..base.arrays import Array
from ..base.errors import InputError, warn
from ..base.times import as_seconds, kind_of
from .reals import from_long_list, real_array
from .sparse_rows import canonical
from .spec import Place
from .table import Table, Wanted, is_sparse


def read_table(
    data: Any, wanted: Wanted | None = None, any_shape: bool = False, threads: int = 1
) -> Table:
    """Take in `data`, picking the `wanted` columns if it names its own."""
    if type(data) is np.ndarray and data.ndim == 2 and data.dtype.char in "fd" and not any_shape:
        return Table(data)
    if isinstance(data, Table):
        return data
    if is_sparse(data):
        return Table(canonical(data), flat=data.ndim == 1)
    if not isinstance(data, np.ndarray | list | tuple | range):
        from .frames import as_frame, read_frame

        if (frame := as_frame(data)) is not None:
            return read_frame(frame, wanted or Wanted(), threads)
    values = from_long_list(data) if type(data) is list and len(data) > 1000 else None
    values = real_array(data) if values is None else values
    if any_shape and values.ndim:
        values = values.reshape(-1)
    if values.ndim not in (1, 2):
        found = repr(data)[:80] if values.ndim == 0 else f"an array of shape {values.shape}"
        raise ValueError(f"data must have shape (n,) or (n, d), not be {found}")
    table, kind = values[:, None] if values.ndim == 1 else values, kind_of(values)
    if kind:
        return Table(as_seconds(table), values.ndim == 1, None, (kind,) * table.shape[1])
    return Table(table, values.ndim == 1)


def chunk_values(chunk: Any, wanted: Wanted, d: int, place: Place) -> Array:
    """Some rows of a table whose header has d columns."""
    table = read_table(chunk, wanted)
    for note in table.unseen:
        warn(note)
    values: Array = table.values
    if values.shape[1] != d and not np.isnan(values).all():
        raise InputError(place.row(0), f" starts a chunk with {values.shape[1]} columns, not {d}")
    return values if values.shape[1] == d else np.full((len(values), d), np.nan)
