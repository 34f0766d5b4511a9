"""Lists, objects and arrays of any dtype to real numbers."""

import array
import collections
import datetime
import numbers
from collections.abc import Iterator, Sequence, Set, ValuesView
from typing import Any

import numpy as np

from ..base.arrays import Array, Floats
from ..base.errors import warn

_NULL_TYPES = ("NoneType", "NAType", "NaTType", "MaskedConstant")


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
        times = [_as_time(item, name) for item in items]
        return np.array(times, "datetime64[us]").reshape(values.shape)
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
    integers = [item for item in items if isinstance(item, int)]
    warn_of_merged_integers(np.array(integers, object), name)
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
        quotable = values.size and values.dtype.kind != "V"
        example = repr(values.flat[0].item()) if quotable else f"dtype {values.dtype}"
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


def from_long_list(items: list[Any]) -> Floats | None:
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
