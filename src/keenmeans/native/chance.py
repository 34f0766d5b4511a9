"""Random numbers for compiled code: SplitMix64 (Steele, Lea and Flood, 2014)."""

import numpy as np

from .jit import inlined, inner
from .vectors import Pointer, load, total

GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_FIRST, _SECOND = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
_11, _27, _30, _31 = (np.uint64(bits) for bits in (11, 27, 30, 31))


@inlined
def scramble(bits: np.uint64) -> np.uint64:
    """A one-to-one mixing of 64 bits that keeps 0."""
    bits = (bits ^ (bits >> _30)) * _FIRST
    bits = (bits ^ (bits >> _27)) * _SECOND
    return bits ^ (bits >> _31)


@inlined
def uniform(state: Pointer) -> float:
    """The next number in [0, 1) from one uint64 of state."""
    state[0] += GOLDEN
    return float(np.int64(scramble(state[0]) >> _11)) * 2.0**-53


@inner
def draw(odds: Pointer, count: int, whole: float, state: Pointer) -> int:
    """An index with probability odds[i] / whole."""
    remaining, i = uniform(state) * whole, 0
    for _ in range((count - 1) >> 4):
        part = total(load(odds + i, 16))
        if part > remaining:
            break
        remaining, i = remaining - part, i + 16
    while i + 1 < count and odds[i] <= remaining:
        remaining, i = remaining - odds[i], i + 1
    return i
