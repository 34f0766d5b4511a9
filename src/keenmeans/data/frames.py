"""Dataframes and series of pandas, Polars and PyArrow, read through narwhals."""

import contextlib
import sys
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from ..base.arrays import Array
from .columns import Column, category_of, column_of, table_of
from .reals import real_array
from .table import Table, Wanted, pick_columns

_OTHER_NUMBERS = nw.Boolean, nw.Datetime, nw.Date, nw.Duration


def as_frame(data: Any) -> Any:
    """An eager frame or series of narwhals, or else None."""
    if type(data).__module__.startswith("pyarrow"):
        pyarrow = sys.modules["pyarrow"]
        if isinstance(data, pyarrow.Array | pyarrow.RecordBatch):
            is_column = isinstance(data, pyarrow.Array)
            data = pyarrow.chunked_array([data]) if is_column else pyarrow.table(data)
    frame = nw.from_native(data, pass_through=True, allow_series=True)
    frame = frame.collect() if isinstance(frame, nw.LazyFrame) else frame
    return frame if isinstance(frame, nw.Series | nw.DataFrame) else None


def read_category(series: Any, name: str) -> Column:
    items, places = series.to_list(), dict[Any, int]()
    for row in np.flatnonzero(series.is_null().to_numpy()):
        items[row] = None
    try:
        codes = [-1 if x is None or x != x else places.setdefault(x, len(places)) for x in items]
    except (TypeError, ValueError):
        raise TypeError(
            f"column {name!r} holds {series.dtype} values, which are no levels"
        ) from None
    return category_of(name, list(places), np.array(codes, np.int64))


def _first_value(series: Any) -> Any:
    return next(iter(series.drop_nulls().head(1).to_list()), None)


def is_category(series: Any) -> bool:
    if series.dtype == nw.Object:
        return isinstance(_first_value(series), str | bool | np.bool_)
    return isinstance(series.dtype, nw.String | nw.Categorical | nw.Enum | nw.Boolean)


def _as_arrow(series: Any) -> Any:
    return series.to_native() if series.implementation.is_pyarrow() else series.to_arrow()  # a copy


def read_values(series: Any, label: str) -> Array:
    dtype = series.dtype
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    is_numpy = isinstance(getattr(series.to_native(), "dtype", None), np.dtype)
    if (is_numpy and dtype != nw.String) or dtype.is_float():
        return real_array(series.to_numpy(), label)
    if dtype in (nw.Int128, nw.UInt128, nw.Object):
        return real_array(np.fromiter(series.to_list(), object), label)
    if dtype.is_integer() and not series.null_count():
        return real_array(series.to_numpy(), label)
    from .arrow import arrow_values, holds_vectors

    is_known = dtype.is_numeric() or isinstance(dtype, _OTHER_NUMBERS)
    cells = (
        _as_arrow(series)
        if is_known or isinstance(dtype, nw.List | nw.Array | nw.Unknown)
        else None
    )
    if cells is not None and (
        is_known or holds_vectors(cells.type) or cells.null_count == len(cells)
    ):
        return arrow_values(cells, label)
    advice = "leave it out" + ", or name it in columns= to make it a category" * is_category(series)
    example = repr(_first_value(series))[:60]
    raise TypeError(f"{label} holds {dtype} values, such as {example}, not numbers; {advice}")


def _as_floats(frame: Any, picked: list[int]) -> Array | None:
    """Columns of pandas that all have one float type, at once: one by one, each takes 0.1 ms."""
    if not frame.implementation.is_pandas():
        return None
    data = frame.to_native()
    data = data if picked == list(range(data.shape[1])) else data.iloc[:, picked]
    kinds = set(data.dtypes.to_numpy().tolist())
    if len(kinds) > 1 or not isinstance(kind := kinds.pop(), np.dtype) or kind.char not in "fd":
        return None
    if len(data) > 10_000 and data.iloc[:2].to_numpy().strides[1] > kind.itemsize:
        return None  # long columns are better turned by `side_by_side`
    return np.ascontiguousarray(data.to_numpy())


def read_frame(frame: Any, wanted: Wanted, threads: int) -> Table:
    fitted = dict(zip(wanted.names or (), wanted.kinds or (), strict=False))
    categories = {name for name, kind in fitted.items() if isinstance(kind, tuple)}

    def read(series: Any, name: str) -> Column:
        if name in categories or (wanted.kinds is None and is_category(series)):
            return read_category(series, name)
        return column_of(name, read_values(series, f"column {name!r}" if name else "data"))

    if isinstance(frame, nw.Series):
        name = "" if frame.name is None else str(frame.name)
        column = read(frame, next(iter(categories)) if categories else name)
        table = table_of([column], len(frame), wanted, threads)
        return table._replace(flat=column.values.ndim == 1, columns=table.columns if name else None)
    labels = frame.columns
    every = list(map(str, labels))
    picked = pick_columns(every, wanted.names, "named" if wanted.kinds is None else "fitted")
    if len(picked) > 1 and not fitted and (floats := _as_floats(frame, picked)) is not None:
        return Table(floats, False, tuple(every[i] for i in picked))
    columns = [read(frame.get_column(labels[i]), every[i]) for i in picked]
    return table_of(columns, len(frame), wanted, threads)


def every_column(frame: Any) -> list[Column]:
    """All that have one number, time or level in each row."""
    columns = []
    for series in [frame] if isinstance(frame, nw.Series) else frame.iter_columns():
        name = "value" if series.name in (None, "") else str(series.name)
        with contextlib.suppress(TypeError, ValueError):
            is_coded = is_category(series)
            columns.append(
                read_category(series, name)
                if is_coded
                else column_of(name, read_values(series, name))
            )
    return [column for column in columns if column.values.ndim == 1]
