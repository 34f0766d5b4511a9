"""Dataframes and series of pandas, Polars and PyArrow, read through narwhals."""

import contextlib
import sys
import time
from collections.abc import Collection
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from ..base.arrays import Array
from ..base.errors import warn
from .columns import Column, category_of, column_of, side_by_side, table_of
from .levels import FEWEST_WORDS, Category
from .reals import real_array
from .table import Kind, Table, Wanted, pick_columns

MOST_RERUNS = 12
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


def is_lazy_frame(data: Any) -> bool:
    return isinstance(nw.from_native(data, pass_through=True, allow_series=True), nw.LazyFrame)


def _are_equal(one: Any, other: Any) -> bool:
    if one.implementation.is_polars():
        return bool(one.to_native().equals(other.to_native()))
    pairs = zip(*(every_column(each, Wanted()) for each in (one, other)), strict=True)
    return all(np.array_equal(a.values, b.values, True) for a, b in pairs)


def run_again(lazy: Any) -> tuple[Any, bool]:
    """A query's rows, and whether further runs gave the same, which is all that can tell.

    A few rows often come in the same order by chance, so those are run more often.
    """
    first, deadline = as_frame(lazy), time.monotonic() + 1
    for _ in range(MOST_RERUNS if len(first) < 1000 else 1):
        if not _are_equal(first, as_frame(lazy)):
            return first.to_native(), False
        if time.monotonic() > deadline:
            break
    return first.to_native(), True


def rows_at(frame: Any, rows: Array) -> Any:
    """Some rows of a frame or series, as its own library's."""
    native = frame.to_native()
    if not frame.implementation.is_pyarrow():
        return frame[rows].to_native()
    from .arrow import taken

    return taken(native, rows)


def _ordered_levels(series: Any) -> list[Any] | None:
    """All that its type has, if that gives them an order."""
    native = series.to_native()
    if isinstance(series.dtype, nw.Enum):
        return list(series.dtype.categories)
    if series.implementation.is_pyarrow():
        from .arrow import ordered_levels

        return ordered_levels(native)
    return native.cat.categories.tolist() if getattr(native.dtype, "ordered", False) else None


def read_category(series: Any, name: str) -> Column:
    items, ordered = series.to_list(), _ordered_levels(series)
    places = {level: place for place, level in enumerate(ordered or ())}
    for row in np.flatnonzero(series.is_null().to_numpy()):
        items[row] = None
    try:
        codes = [-1 if x is None or x != x else places.setdefault(x, len(places)) for x in items]
    except (TypeError, ValueError):
        raise TypeError(
            f"column {name!r} holds {series.dtype} values, which are no levels"
        ) from None
    return category_of(name, list(places), np.array(codes, np.int64), ordered is not None)


def _first_value(series: Any) -> Any:
    return next(iter(series.drop_nulls().head(1).to_list()), None)


def is_category(series: Any) -> bool:
    if series.dtype == nw.Object:
        kinds = set(map(type, series.to_list()))
        return any(issubclass(kind, str | bool | np.bool_) for kind in kinds)
    return isinstance(series.dtype, nw.String | nw.Categorical | nw.Enum | nw.Boolean)


def _as_arrow(series: Any) -> Any:
    return series.to_native() if series.implementation.is_pyarrow() else series.to_arrow()  # a copy


def _familiar(series: Any) -> Any:
    """Without pandas' sparse storage and kinds of time zone, which narwhals does not know."""
    native, pandas = series.to_native(), sys.modules.get("pandas")
    if pandas is None or not isinstance(native, pandas.Series):
        return series
    if isinstance(native.dtype, pandas.SparseDtype):
        return nw.from_native(native.sparse.to_dense(), series_only=True)
    if isinstance(native.dtype, pandas.DatetimeTZDtype):
        return nw.from_native(native.dt.tz_convert(None), series_only=True)
    return series


def _warn_of_stray_words(column: Column) -> None:
    """A few words among numbers make a category, but are more often mistakes."""
    assert isinstance(column.kind, Category)
    levels, codes = column.kind.levels, column.values[column.values >= 0].astype(np.intp)
    is_word = np.array([isinstance(level, str) for level in levels], bool)
    if 0 < is_word[codes].sum() < FEWEST_WORDS * len(codes):
        example = repr(levels[is_word.argmax()])[:60]
        warn(f"column {column.name!r} has text, such as {example}, so it is a category")


def read_values(series: Any, label: str) -> Array:
    dtype = series.dtype
    if dtype == nw.String and series.null_count() == len(series):  # as an empty query gives
        return np.full(len(series), np.nan)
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


def as_floats(data: Any, picked: list[int], threads: int) -> Array | None:
    """Columns of pandas or Polars that all have one float type. Through narwhals, each would take
    0.1 ms.
    """
    library, is_all = type(data).__module__.partition(".")[0], picked == list(range(data.shape[1]))
    if library == "polars":
        every, polars = data.get_columns(), sys.modules["polars"]
        if {every[i].dtype for i in picked} not in ({polars.Float32}, {polars.Float64}):
            return None
        return side_by_side([every[i].to_numpy() for i in picked], len(data), threads)
    if library != "pandas":
        return None
    data = data if is_all else data.iloc[:, picked]
    kinds = set(data.dtypes.to_numpy().tolist())
    if len(kinds) > 1 or not isinstance(kind := kinds.pop(), np.dtype) or kind.char not in "fd":
        return None
    values: Array = data.to_numpy()
    if values.flags.c_contiguous or len(values) <= 10_000:
        return np.ascontiguousarray(values)
    return side_by_side(list(values.T), len(values), threads)


def _as_asked(name: str, asked: Collection[str]) -> str:
    """Without stray spaces, if it was asked for so."""
    tidy = " ".join(name.split())
    return tidy if tidy in asked and name not in asked else name


def read_frame(frame: Any, wanted: Wanted, threads: int) -> Table:
    fitted = dict(zip(wanted.names or (), wanted.kinds or (), strict=False))
    categories = {name for name, kind in fitted.items() if isinstance(kind, Category)}

    def read(series: Any, name: str) -> Column:
        series = _familiar(series)
        if name in categories:
            return read_category(series, name)
        if wanted.kinds is None and is_category(series):
            _warn_of_stray_words(column := read_category(series, name))
            return column
        return column_of(name, read_values(series, f"column {name!r}" if name else "data"))

    if isinstance(frame, nw.Series):
        name = "" if frame.name is None else str(frame.name)
        column = read(frame, next(iter(categories)) if categories else name)
        table = table_of([column], len(frame), wanted, threads)
        return table._replace(flat=column.values.ndim == 1, columns=table.columns if name else None)
    labels, asked = frame.columns, set(wanted.names or ())
    every = list(map(str, labels))
    picked = pick_columns(every, wanted.names, "named" if wanted.kinds is None else "fitted")
    names = [_as_asked(every[i], asked) for i in picked]
    if (
        len(picked) > 1
        and not fitted
        and (floats := as_floats(frame.to_native(), picked, threads)) is not None
    ):
        return Table(floats, False, tuple(names))
    columns = [
        read(frame.get_column(labels[i]), name) for i, name in zip(picked, names, strict=True)
    ]
    return table_of(columns, len(frame), wanted, threads)


def levels_in(header: Table, data: Any) -> list[Kind]:
    """The header's kinds, each category with the levels that these rows have."""
    frame, kinds = as_frame(data), list(header.kinds)
    every = [frame] if isinstance(frame, nw.Series) else list(frame.iter_columns())
    names = [str(series.name) for series in every]
    for f, kind in enumerate(kinds):
        if isinstance(kind, Category):
            place = pick_columns(names, header.columns[f : f + 1])[0] if header.columns else 0
            kinds[f] = read_category(_familiar(every[place]), "").kind
    return kinds


def every_column(frame: Any, wanted: Wanted) -> list[Column]:
    """All that have one number, time or level in each row. A model's categories stay those."""
    fitted, columns = dict(zip(wanted.names or (), wanted.kinds or (), strict=False)), []
    for series in map(_familiar, [frame] if isinstance(frame, nw.Series) else frame.iter_columns()):
        name = (
            _as_asked(str(series.name), wanted.names or ())
            if series.name not in (None, "")
            else "value"
        )
        with contextlib.suppress(TypeError, ValueError):
            if isinstance(fitted.get(name), Category) or is_category(series):
                columns.append(read_category(series, name))
            else:
                columns.append(column_of(name, read_values(series, name)))
    return [column for column in columns if column.values.ndim == 1]
