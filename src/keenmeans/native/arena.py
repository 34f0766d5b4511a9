"""Arrays carved within a kernel from one array of zeros, as allocating each takes too long.

Carving touches no memory. So a kernel can carve first, and ask for more room if it has too little.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..base.arrays import Floats
from .jit import inlined, inner
from .lanes import as_kind_of, as_quads, item_bytes, on_cache_line
from .vectors import Pointer, as_integers, pointer

LINE = 8  # float64 words in a cache line, on which every array starts


class Arena(NamedTuple):
    start: Pointer
    taken: Pointer  # to a count of words. Threads that keep their own carve the same arrays.


@inlined
def open_arena(memory: Floats, taken: Pointer) -> Arena:
    return Arena(on_cache_line(pointer(memory)), taken)


@inlined
def words_needed(arena: Arena) -> int:
    return int(arena.taken[0]) + LINE


@inner
def doubles(arena: Arena, count: int) -> Pointer:
    start = arena.start + int(arena.taken[0])
    arena.taken[0] += (count + LINE - 1) & -LINE
    return start


@inner
def reals(arena: Arena, count: int, model: Pointer) -> Pointer:
    """Floats as wide as those at `model`."""
    return as_kind_of(doubles(arena, (count * item_bytes(model) + 7) >> 3), model)


@inner
def numbers(arena: Arena, count: int) -> Pointer:
    return as_quads(doubles(arena, (count + 1) >> 1))


@inner
def indices(arena: Arena, count: int) -> Pointer:
    return as_integers(doubles(arena, count))


def with_room(call: Callable[[Floats], int], memory: Floats) -> Floats:
    """Call a kernel that returns `words_needed`, and does nothing if it was given fewer.

    Returns the memory that served.
    """
    while (needed := call(memory)) > len(memory):
        memory = np.zeros(needed)
    return memory
