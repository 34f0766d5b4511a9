"""float16, in which large embeddings are often kept, and which NumPy is slow to read."""

import numpy as np

from ..base.arrays import Array, frozen, plain
from ..native.jit import kernel
from ..native.vectors import pointer

EXPONENT = 0x7C00  # all its bits are set in NaN and the infinities


@kernel
def widen_halves(halves: Array, bits: Array, floats: Array) -> None:
    """`bits` and `floats` are one array, as uint32 and as float32."""
    source, target, values = pointer(halves), pointer(bits), pointer(floats)
    for i in range(len(halves)):
        half = np.uint32(source[i])
        is_special = (half & EXPONENT) == EXPONENT
        target[i] = (half & 0x8000) << 16 | (half & 0x7FFF) << 13 | is_special * 0x7F800000
    for i in range(len(halves)):
        values[i] *= np.float32(2.0**112)  # which moves the exponent's bias


def are_finite(values: Array) -> bool:
    if values.dtype != np.float16 or not values.size:
        return bool(np.isfinite(values).all())
    return bool((values.view(np.uint16) & EXPONENT).max() < EXPONENT)


def widened(values: Array) -> Array:
    """float16 as float32, and any other type as it is."""
    if values.dtype != np.float16:
        return values
    floats = np.empty(values.size, np.float32)
    widen_halves(plain(values.view(np.uint16), np.uint16).ravel(), floats.view(np.uint32), floats)
    return frozen(floats.reshape(values.shape))
