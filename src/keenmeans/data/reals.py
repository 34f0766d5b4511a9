"""Lists, objects and arrays of any dtype to real numbers."""

import array
import collections
import datetime
import itertools
import numbers
from collections.abc import Iterator, Sequence, Set, ValuesView
from typing import Any

import numpy as np

from ..base.arrays import Array, Floats, exact_float
from ..base.errors import warn
from ..base.times import kind_of

_NULL_TYPES = ("NoneType", "NAType", "NaTType", "MaskedConstant")
_TIMES, _DURATIONS = (datetime.date, np.datetime64), (datetime.timedelta, np.timedelta64)


def _is_tensor_type(kind: type) -> bool:
    return hasattr(kind, "detach") and hasattr(kind, "requires_grad")


def _is_vector_type(kind: type) -> bool:
    return issubclass(kind, np.ndarray | list | tuple) or _is_tensor_type(kind)


def _hides_values(data: Any) -> bool:
    """Whether a list holds, at any depth, arrays that NumPy would misread or refuse."""
    if not isinstance(data, list | tuple) or not data or not _is_vector_type(type(data[0])):
        return False
    kinds = set(map(type, data))
    return _hides_values(data[0]) or any(
        issubclass(kind, np.ma.MaskedArray) or _is_tensor_type(kind) for kind in kinds
    )


def _from_tensor(tensor: Any, name: str) -> Any:
    if tensor.device.type != "cpu":
        raise TypeError(f"{name} is a tensor on {tensor.device}; move it with .cpu() first")
    tensor = tensor.detach()
    is_narrow = tensor.is_floating_point() and tensor.element_size() < 4  # NumPy lacks most
    return (tensor.float() if is_narrow else tensor).numpy()


def _is_narrow_number(dtype: Any) -> bool:
    """Whether it is one that a library adds to NumPy's own, such as bfloat16."""
    return bool(isinstance(dtype, np.dtype) and dtype.isbuiltin == 2 and np.can_cast(dtype, "f4"))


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


def common_length(lengths: Array, present: Array, name: str) -> int:
    """That of the vectors that are present."""
    width = int(lengths[np.argmax(present)]) if present.any() else 1
    if len(odd := np.flatnonzero(present & ((lengths != width) | (lengths == 0)))):
        found = f"row {odd[0]} has {lengths[odd[0]]}" + f" and the first has {width}" * bool(width)
        raise ValueError(f"{name} must have the same number of values in every row, but {found}")
    return width


def with_gaps(vectors: Array, present: Array) -> Array:
    """The vectors, with rows of NaN where none is present."""
    if present.all():
        return vectors
    table = np.full((len(present), vectors.shape[1]), np.nan, exact_float(vectors.dtype))
    table[present] = vectors
    return table


def _from_vectors(items: list[Any], name: str) -> Array:
    lengths = np.array([len(item) if hasattr(item, "__len__") else -1 for item in items])
    present = np.array([not (type(item) is float and item != item) for item in items])
    common_length(np.abs(lengths), present, name)
    return with_gaps(real_array(list(itertools.compress(items, present)), name), present)


def _as_time(item: Any, kinds: Any, name: str) -> Any:
    if isinstance(item, datetime.datetime) and item.tzinfo and kinds is _TIMES:
        return item.astimezone(datetime.UTC).replace(tzinfo=None)
    if isinstance(item, kinds):
        return item
    if isinstance(item, float) and np.isnan(item):
        return None
    mixed = "times" if kinds is _TIMES else "durations"
    raise TypeError(f"{name} mixes {mixed} with other values, such as {item!r}")


def _from_objects(values: Array, name: str) -> Array:
    """Numbers, times, durations or vectors from Python objects."""
    items = values.ravel().tolist()
    kinds = set(map(type, items))
    nulls = {kind for kind in kinds if kind.__name__ in _NULL_TYPES}
    if nulls:
        items = [np.nan if type(item) in nulls else item for item in items]
    for times, dtype in (_TIMES, "datetime64[us]"), (_DURATIONS, "timedelta64[us]"):
        if any(issubclass(kind, times) for kind in kinds - nulls):
            return np.array([_as_time(x, times, name) for x in items], dtype).reshape(values.shape)
    if values.ndim == 1 and any(map(_is_vector_type, kinds - nulls)):
        return _from_vectors(items, name)
    for kind in kinds - nulls:
        if not issubclass(kind, numbers.Real | np.bool_) and kind.__name__ != "Decimal":
            example = next(item for item in items if type(item) is kind)
            raise TypeError(f"{name} must be real numbers, not {repr(example)[:60]}")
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
    if isinstance(data, Iterator):
        first = list(itertools.islice(data, 1))
        if first and len(getattr(first[0], "shape", ())) > 1:
            advice = "add each to a keenmeans.Stream, starting again from the first"
            raise TypeError(f"{name} yields batches of shape {first[0].shape}, not rows; {advice}")
        data = [*first, *data]
    elif isinstance(data, Set | ValuesView):
        data = list(data)
    if _is_tensor_type(type(data)):
        data = _from_tensor(data, name)
    elif _hides_values(data):
        data = [real_array(part, name) for part in data]
    try:
        values = np.asarray(data)
    except ValueError as error:
        raise ValueError(
            f"{name} must have the same number of values in every row: {error}"
        ) from None
    values = values.astype(np.float32) if _is_narrow_number(values.dtype) else values
    mask = np.ma.getmaskarray(data) if hasattr(data, "_mask") and np.ma.is_masked(data) else None
    if values.dtype.kind == "O":
        values = _from_objects(values if mask is None else np.where(mask, np.nan, values), name)
    elif values.dtype.kind not in "biufMm":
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
        blank = values.dtype.type("NaT", "us") if kind_of(values) else np.float32(np.nan)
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
    """Plain numbers, for libraries that would read the values under a mask, or refuse a tensor."""
    is_foreign = _is_tensor_type(type(data)) or _is_narrow_number(getattr(data, "dtype", None))
    is_masked = isinstance(data, np.ma.MaskedArray) or _hides_values(data)
    return real_array(data) if is_foreign or is_masked else data
