"""Dataframes and series of pandas, Polars and PyArrow, read through narwhals."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from ..base.arrays import Array, Indices, exact_float
from ..base.times import seconds_since_1970
from ..native.threads import parallel_map, spans
from .reals import real_array, warn_of_merged_integers
from .table import Table, pick_columns


def _read_series(series: Any, label: str) -> Array:
    dtype = series.dtype
    if isinstance(dtype, nw.Datetime | nw.Date):
        if getattr(dtype, "time_zone", None):
            series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        times = series.cast(nw.Datetime("us")) if dtype == nw.Date else series
        values: Array = times.to_numpy()
        return values if values.dtype.kind == "M" else values.astype("datetime64[us]")
    if dtype.is_numeric() or dtype == nw.Boolean:
        if dtype == nw.Decimal or (not dtype.is_float() and series.null_count()):
            if dtype.is_integer():
                warn_of_merged_integers(series.drop_nulls().to_numpy(), label)
            series = series.cast(nw.Float64)
    elif dtype not in (nw.Object, nw.Unknown):
        example = next(iter(series.drop_nulls().head(1).to_list()), None)
        found = f"{dtype} values, such as {example!r}"
        raise TypeError(f"{label} holds {found}, not numbers; leave it out or encode it")
    return real_array(series.to_numpy(), label)


def _as_floats(frame: Any, picked: list[int]) -> Array | None:
    """Columns of pandas that all have one float type, at once: one by one, each takes 0.1 ms."""
    if not frame.implementation.is_pandas():
        return None
    data = frame.to_native()
    data = data if picked == list(range(data.shape[1])) else data.iloc[:, picked]
    kinds = set(data.dtypes.to_numpy().tolist())
    if len(kinds) > 1 or not isinstance(kind := kinds.pop(), np.dtype) or kind.char not in "fd":
        return None
    if len(data) > 10_000 and not data.iloc[:2].to_numpy().flags.c_contiguous:
        return None  # large columns are better turned by `side_by_side`
    return np.ascontiguousarray(data.to_numpy())


def read_frame(data: Any, wanted: tuple[str, ...] | None, threads: int) -> Table | None:
    """The table of a dataframe or series, or None if `data` is neither."""
    if type(data).__module__.startswith("pyarrow"):
        import pyarrow  # type: ignore[import-untyped,import-not-found,unused-ignore]

        if isinstance(data, pyarrow.Array | pyarrow.RecordBatch):
            is_column = isinstance(data, pyarrow.Array)
            data = pyarrow.chunked_array([data]) if is_column else pyarrow.table(data)
    frame = nw.from_native(data, pass_through=True, allow_series=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if isinstance(frame, nw.Series):
        named = frame.name not in (None, "")
        series, names, flat = [frame], [str(frame.name)] if named else None, True
    elif isinstance(frame, nw.DataFrame):
        every = [str(name) for name in frame.columns]
        picked = pick_columns(every, wanted)
        if len(picked) > 1 and (floats := _as_floats(frame, picked)) is not None:
            return Table(floats, False, tuple(every[i] for i in picked))
        series = list(map(frame.get_column, map(frame.columns.__getitem__, picked)))
        names, flat = [every[i] for i in picked], False
    else:
        return None
    labels = [f"column {name!r}" for name in names] if names else ["data"] * len(series)
    columns = [_read_series(*pair) for pair in zip(series, labels, strict=True)]
    times = [
        label for label, column in zip(labels, columns, strict=True) if column.dtype.kind == "M"
    ]
    if times and len(columns) > 1:
        raise TypeError(
            f"{times[0]} holds times, which can only be clustered on their own; "
            "leave it out or turn it into numbers"
        )
    if len(columns) == 1:
        values = (seconds_since_1970(columns[0]) if times else columns[0])[:, None]
    else:
        values = side_by_side(columns, len(frame), threads)
    return Table(values, flat, None if names is None else tuple(names), bool(times))


def side_by_side(columns: list[Array], n: int, threads: int) -> Array:
    """Row-major, as the kernels read it, and filled by blocks that stay in the cache."""
    dtype = np.result_type(np.float32, *{exact_float(column.dtype) for column in columns})
    values = np.empty((n, len(columns)), dtype)

    def fill(span: slice) -> None:
        values[span] = np.array([column[span] for column in columns], dtype).T

    parts = spans(n, max(256, (1 << 16) // max(len(columns), 1)))
    parallel_map(fill, parts, threads if values.size > 1 << 18 else 1)
    return values


def split_frame(data: Any, parts: list[Indices]) -> list[Any] | None:
    """The rows at each list of positions, in the data's own type, or None if it is no dataframe."""
    frame = nw.from_native(data, pass_through=True, allow_series=True, eager_only=True)
    is_frame = isinstance(frame, nw.Series | nw.DataFrame)
    return [frame[rows].to_native() for rows in parts] if is_frame else None
