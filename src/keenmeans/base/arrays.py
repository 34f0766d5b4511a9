"""Names for the array types that pass between modules."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Labels: TypeAlias = NDArray[np.int32]
Indices: TypeAlias = NDArray[np.int64]


def frozen(array: Array) -> Array:
    """A read-only view. Kernels get users' data this way, so that one compilation serves all."""
    view = array.view()
    view.setflags(write=False)
    return view


def plain(array: Array, dtype: Any = np.float64) -> Array:
    """`array` as a kernel takes it: contiguous, aligned, read-only, and copied only if need be."""
    array = np.ascontiguousarray(array, dtype)
    return frozen(array if array.flags.aligned else array.copy())


def exact_float(dtype: np.dtype[Any]) -> type[np.floating[Any]]:
    """The narrower float type that holds what float64 would."""
    return np.float32 if np.can_cast(dtype, np.float32) else np.float64


def aligned(size: int, dtype: Any, zeroed: bool = False) -> Array:
    """Memory that starts on a cache line, unless there is too little for that to pay."""
    if size < 512:
        return (np.zeros if zeroed else np.empty)(size, dtype)
    raw = (np.zeros if zeroed else np.empty)(size + 64, dtype)
    skip = -raw.ctypes.data % 64 // raw.itemsize
    return raw[skip : skip + size]


CHUNK_CELLS = 1 << 17  # a converted chunk stays in the cache


def rows_by_label(labels: Labels, k: int) -> Indices:
    """The positions in the order of their labels, which are below k."""
    keys = labels.astype(np.int16) if k < 2**15 else labels  # 16 bits get a radix sort
    return np.argsort(keys, kind="stable")


def summed(parts: Sequence[Array]) -> Array:
    """The parts added up in order, into the first."""
    whole = parts[0]
    for part in parts[1:]:
        with np.errstate(all="ignore"):
            whole += part
    return whole


def total_of(weights: Array) -> float:
    """Their sum, with the same rounding in any order."""
    with np.errstate(over="ignore"):
        return float(np.sort(weights).sum())


def tally_by(labels: Array, weights: Array | None, k: int = 0) -> Floats:
    """The sum of the weights, or the count, for each label."""
    return np.bincount(labels, weights, k).astype(np.float64, copy=False)
