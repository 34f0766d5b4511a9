"""The scratch memory of pruning, carved from one array so that a small call allocates once."""

import functools
from typing import NamedTuple

from ..native.jit import inlined
from ..native.vectors import Pointer, as_integers


class Workspace(NamedTuple):
    """Scratch memory. Strips are numbered from 1, as states 0 and m + 1 are the line's two ends."""

    strip_limit: int
    table_limit: int
    weight_prefix: Pointer
    sum_prefix: Pointer
    weights: Pointer
    sums: Pointer
    mirrored_weights: Pointer
    mirrored_sums: Pointer
    rows: Pointer  # two layers of the backward sweep
    split: Pointer
    left: Pointer  # a strip spans the values left..right
    right: Pointer
    alive: Pointer
    first: Pointer  # cut j lies in the strips first[j]..last[j]
    last: Pointer
    offset: Pointer  # cut j's value for strip c is table[offset[j] + c]
    cuts: Pointer
    table: Pointer


@functools.lru_cache(maxsize=256)
def workspace_size(n: int, k: int) -> int:
    """How many float64 `carve` needs for up to n values."""
    strips = min(n, 4 * k * k + 8192) + k + 2
    return 2 * (n + 1) + 10 * strips + 4 * (k + 1) + min(k * (n + 2), 24 * k * k + 32768)


@inlined
def carve(memory: Pointer, size: int, n: int, k: int) -> Workspace:
    strips = min(n, 4 * k * k + 8192) + k + 2
    states = memory + 2 * (n + 1)
    indices = as_integers(states + 6 * strips)
    per_cut = indices + 4 * strips
    used = 2 * (n + 1) + 10 * strips + 4 * (k + 1)
    return Workspace(
        strips - 2, size - used, memory, memory + (n + 1),
        states, states + strips, states + 2 * strips, states + 3 * strips, states + 4 * strips,
        indices, indices + strips, indices + 2 * strips, indices + 3 * strips,
        per_cut, per_cut + (k + 1), per_cut + 2 * (k + 1), per_cut + 3 * (k + 1),
        memory + used,
    )  # fmt: skip
