"""A column's distinct values, in order."""

from functools import partial

import numpy as np

from ..base.arrays import Array, Floats, Indices, plain
from ..native.jit import inlined, kernel
from ..native.threads import parallel_map
from ..native.vectors import pointer, prefetch, reinterpret
from .kernels import merge_sorted

SHARED_FROM = 1 << 18  # values


@kernel
def pack_keys(values: Floats, low: int, shift: int, bits: int, keys: Indices) -> None:
    """Each value's place in float64's order, less `low` and coarsened, above `bits` of position."""
    for i in range(len(values)):
        pointer(keys)[i] = (ordinal_of(pointer(values)[i]) >> shift) - (low >> shift) << bits | i


@inlined
def ordinal_of(value: float) -> int:
    bits = reinterpret(value)
    return int(bits ^ (bits >> 63 & 0x7FFFFFFFFFFFFFFF))


@kernel
def gather_by_keys(values: Floats, weights: Floats, keys: Indices, mask: int, out: Floats) -> bool:
    """Sort by insertion what the keys left out of order. False if that would take long."""
    n, key, allowance = len(keys), pointer(keys), 4 * len(keys)
    ordered, heavy = pointer(out), pointer(out) + n
    for i in range(n):
        prefetch(pointer(values) + (key[min(i + 32, n - 1)] & mask))
        prefetch(pointer(weights) + (key[min(i + 32, n - 1)] & mask))
        at, value = i, pointer(values)[key[i] & mask]
        while at and ordered[at - 1] > value:
            ordered[at], heavy[at], at = ordered[at - 1], heavy[at - 1], at - 1
        ordered[at] = value
        heavy[at] = pointer(weights)[key[i] & mask]
        allowance = allowance - (i - at)
        if allowance < 0:
            return False
    return True


def _sorted_by_keys(values: Floats, weights: Floats, threads: int) -> tuple[Floats, Floats] | None:
    """NumPy sorts numbers several times as fast as it finds their order."""
    n, bits = len(values), len(values).bit_length()
    ends = np.array([values.min() or -0.0, values.max() or 0.0]).view(np.int64)
    low, high = (ends ^ (ends >> 63 & 0x7FFFFFFFFFFFFFFF)).tolist()
    keys, pairs = np.empty(n, np.int64), np.empty((2, n))
    pack_keys(values, low, max((high - low).bit_length() + bits - 62, 0), bits, keys)
    sort_in_place(keys, threads)
    return (
        (pairs[0], pairs[1]) if gather_by_keys(values, weights, keys, 2**bits - 1, pairs) else None
    )


def sort_in_place(values: Array, threads: int) -> None:
    """The halves about the median sort side by side."""
    if threads < 2 or len(values) < SHARED_FROM:
        return values.sort()
    values.partition(middle := len(values) // 2)
    halves = values[:middle], values[middle:]
    parallel_map(partial(sort_in_place, threads=(threads + 1) // 2), halves, threads)


def distinct_values(
    values: Floats, weights: Floats | None, threads: int = 1
) -> tuple[Floats, Floats]:
    """The distinct values of positive weight, ascending, and their total weights."""
    if weights is None:
        values, weights = values.copy(), np.empty(0)
        sort_in_place(values, threads)
    elif len(values) > 1000 and (pairs := _sorted_by_keys(plain(values), plain(weights), threads)):
        values, weights = pairs
    else:
        order = np.argsort(values)
        values, weights = values[order], weights[order]
    merged = np.empty(len(values))
    count = merge_sorted(values, weights, merged)
    return values[:count], merged[:count]
