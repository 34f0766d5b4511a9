"""Lists, arrays and dataframes to checked arrays, and the checks on options."""

import array
import collections
import datetime
import numbers
import operator
import os
import sys
import warnings
from collections.abc import Collection, Iterator, Sequence, Set, ValuesView
from typing import Any, NamedTuple

import numpy as np

from .arrays import Array, Floats, plain
from .native.threads import available_cores
from .spec import Place

MOST_ROWS = 2**31 - 1
_NULL_TYPES = ("NoneType", "NAType", "NaTType", "MaskedConstant")
_PACKAGE = os.path.dirname(__file__)


class Table(NamedTuple):
    """Real numbers of shape (n, d), in an array or a SciPy CSR matrix. NaN marks the missing."""

    values: Any
    flat: bool = False
    columns: tuple[str, ...] | None = None
    time: bool = False


def warn(message: str) -> None:
    """Warn, blaming the first caller outside the package."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, UserWarning, stacklevel=level)


def nothing_to_cluster(rows: int) -> ValueError:
    if rows:
        return ValueError("weights are all zero; at least one row needs a positive weight")
    return ValueError("there is nothing to cluster: the data is empty or every row is missing")


def positive_integer(name: str, value: Any, least: int = 1) -> int:
    kind = "a positive integer" if least == 1 else f"an integer of at least {least}"
    if isinstance(value, bool | np.bool_) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be {kind}, not {value!r}")
    if operator.index(value) < least:
        raise ValueError(f"{name} must be {kind}, not {value!r}")
    return operator.index(value)


def one_of(name: str, value: Any, choices: Collection[Any]) -> None:
    if not (isinstance(value, str | bool | np.bool_ | None) and value in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def thread_count(threads: Any) -> int:
    return available_cores() if threads is None else positive_integer("threads", threads)


def is_sparse(data: Any) -> bool:
    return "scipy.sparse" in sys.modules and bool(sys.modules["scipy.sparse"].issparse(data))


def is_dask(data: Any) -> bool:
    return hasattr(type(data), "__dask_graph__") and type(data).__module__.startswith("dask")


def seconds_since_1970(times: Array) -> Floats:
    """Times rounded up to the microsecond, which float64 seconds can hold."""
    coarse = times.astype("datetime64[us]")
    ticks = coarse.view(np.int64) + (coarse < times)
    return np.where(np.isnat(times), np.nan, ticks / 1e6)


def as_times(seconds: Floats) -> Array:
    whole = np.floor(seconds)
    ticks = whole.astype(np.int64) * 10**6 + np.rint((seconds - whole) * 1e6).astype(np.int64)
    return ticks.astype("datetime64[us]")


def warn_of_merged_integers(values: Array, name: str) -> None:
    """Warn if float64 cannot tell apart two of the integers in one column."""
    if values.size and max(int(values.max()), -int(values.min())) > 2**53:
        for column in values.T if values.ndim == 2 else [values.ravel()]:
            distinct = np.unique(column)
            merged = np.flatnonzero(np.diff(distinct.astype(np.float64)) == 0)
            if len(merged):
                first, second = distinct[merged[0] : merged[0] + 2]
                warn(
                    f"{name} has distinct integers, such as {first} and {second}, "
                    "that float64 merges; subtract an offset first to keep them apart"
                )
                return


def _as_time(item: Any, name: str) -> Any:
    if isinstance(item, datetime.datetime) and item.tzinfo:
        return item.astimezone(datetime.UTC).replace(tzinfo=None)
    if isinstance(item, datetime.date | np.datetime64):
        return item
    if isinstance(item, float) and np.isnan(item):
        return None
    raise TypeError(f"{name} mixes times with other values, such as {item!r}")


def _from_objects(values: Array, name: str) -> Array:
    """Numbers or times from Python objects."""
    items = values.ravel().tolist()
    kinds = set(map(type, items))
    nulls = {kind for kind in kinds if kind.__name__ in _NULL_TYPES}
    if nulls:
        items = [np.nan if type(item) in nulls else item for item in items]
    if any(issubclass(kind, datetime.date | np.datetime64) for kind in kinds - nulls):
        return np.array([_as_time(item, name) for item in items], "datetime64[us]").reshape(
            values.shape
        )
    for kind in kinds - nulls:
        if not issubclass(kind, numbers.Real | np.bool_) and kind.__name__ != "Decimal":
            example = next(item for item in items if type(item) is kind)
            raise TypeError(f"{name} must be real numbers, not {example!r}")
    try:
        floats = np.array(items, np.float64).reshape(values.shape)
    except OverflowError:
        raise ValueError(
            f"{name} has a value too large for float64: {max(items, key=abs)}"
        ) from None
    warn_of_merged_integers(
        np.array([item for item in items if isinstance(item, int)], object), name
    )
    return floats


def real_array(data: Any, name: str = "data") -> Array:
    """An array of a real dtype, with NaN where an entry is null or masked. Times pass through."""
    if isinstance(data, Iterator | Set | ValuesView):
        data = list(data)
    try:
        values = np.asarray(data)
    except ValueError as error:
        raise ValueError(
            f"{name} must have the same number of values in every row: {error}"
        ) from None
    mask = np.ma.getmaskarray(data) if hasattr(data, "_mask") and np.ma.is_masked(data) else None
    if values.dtype.kind == "O":
        values = _from_objects(values if mask is None else np.where(mask, np.nan, values), name)
    elif values.dtype.kind not in "biufM":
        if isinstance(data, Sequence) and not isinstance(data, str | bytes):
            _from_objects(np.asarray(data, object), name)  # finds the entry that is not a number
        example = (
            repr(values.flat[0].item())
            if values.size and values.dtype.kind != "V"
            else f"dtype {values.dtype}"
        )
        raise TypeError(f"{name} must be real numbers, not {example}")
    elif values.dtype.kind in "iu" and values.itemsize == 8:
        warn_of_merged_integers(values if mask is None else values[~mask], name)
    elif values.itemsize > 8:
        with np.errstate(over="ignore"):
            values = values.astype(np.float64)
    if mask is not None:
        blank = np.datetime64("NaT", "us") if values.dtype.kind == "M" else np.float32(np.nan)
        values = np.where(mask, blank, values)
    return values


def _from_long_list(items: list[Any]) -> Floats | None:
    """Plain numbers, or equal lists of them, in about half of NumPy's time. Otherwise None."""
    nested, packed = type(items[0]) is list, array.array("d")
    rows = items if nested else [items]
    try:
        if type(rows[0][0]) not in (float, int) or len(set(map(len, rows))) > 1:
            return None
        collections.deque(map(packed.fromlist, rows), 0)
    except (TypeError, IndexError, OverflowError):
        return None
    values = np.frombuffer(packed)
    if not -(2**53) < np.fmin.reduce(values) <= np.fmax.reduce(values) < 2**53:
        return None  # integers may have merged
    return values.reshape(len(items), -1) if nested else values


def unmasked(data: Any) -> Any:
    """Masked entries as NaN, for libraries that would read the values under the mask."""
    return real_array(data) if isinstance(data, np.ma.MaskedArray) else data


def read_table(data: Any, wanted: tuple[str, ...] | None = None, any_shape: bool = False) -> Table:
    """Take in `data`, picking the `wanted` columns if it names its own."""
    if isinstance(data, Table):
        return data
    if is_sparse(data):
        from .search.sparse_rows import canonical

        return Table(canonical(data), flat=data.ndim == 1)
    if not isinstance(data, np.ndarray | list | tuple | range):
        from .frames import read_frame

        if (table := read_frame(data, wanted)) is not None:
            return table
    values = _from_long_list(data) if type(data) is list and len(data) > 1000 else None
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


def check_weight_values(weights: Floats, place: Place) -> None:
    if weights.size and not (weights.min() >= 0 and weights.max() < np.inf):
        first = tuple(np.argwhere(~((weights >= 0) & (weights < np.inf)))[0])
        raise ValueError(
            "weights must be finite and not negative, "
            f"but {place.describe(first[0])} has {weights[first]}"
        )


def weight_array(weights: Any) -> Array:
    if not isinstance(weights, np.ndarray | list | tuple | range) and hasattr(weights, "dtype"):
        table = read_table(weights) if np.ndim(weights) == 1 else None
        weights = weights if table is None else table.values[:, 0]
    values = real_array(weights, "weights")
    if values.dtype.kind == "M":
        raise TypeError(f"weights must be real numbers, not of dtype {values.dtype}")
    return values


def read_weights(weights: Any, n: int, place: Place = Place()) -> Floats | None:  # noqa: B008
    if weights is None:
        return None
    values = weight_array(weights)
    if values.shape != (n,):
        raise ValueError(f"weights must have shape ({n},), one for each row, not {values.shape}")
    values = plain(values)
    check_weight_values(values, place)
    return values
