"""The search's records, carved from one array of zeros, as allocating each takes too long."""

from typing import NamedTuple

from ..distance.cloud import WIDTH, Clusters
from ..native.jit import inner
from ..native.lanes import as_quads, as_singles, as_unsigned
from ..native.vectors import BLOCK, Pointer, as_integers
from .divide import FAN_OUT, SAMPLE, Division, Tally
from .region import Region
from .swaps import NOTES, Ledger


class Arena(NamedTuple):
    start: Pointer
    taken: Pointer  # to a count; each thread keeps its own, and carves the same records


@inner
def doubles(arena: Arena, count: int) -> Pointer:
    start = arena.start + int(arena.taken[0])
    arena.taken[0] += (count + 7) & -8
    return start


@inner
def singles(arena: Arena, count: int) -> Pointer:
    return as_singles(doubles(arena, (count + 1) >> 1))


@inner
def numbers(arena: Arena, count: int) -> Pointer:
    return as_quads(singles(arena, count))


@inner
def indices(arena: Arena, count: int) -> Pointer:
    return as_integers(doubles(arena, count))


@inner
def carve_clusters(arena: Arena, k: int, d: int) -> Clusters:
    stride = (d + WIDTH - 1) & -WIDTH
    return Clusters(
        stride, singles(arena, k * stride), singles(arena, k), doubles(arena, k * stride),
        doubles(arena, k), indices(arena, k), doubles(arena, k),
    )  # fmt: skip


@inner
def carve_region(arena: Arena, rows: int, k: int, d: int) -> Region:
    room = (rows + BLOCK - 1) & -BLOCK
    return Region(
        rows, carve_clusters(arena, k, d), numbers(arena, room), numbers(arena, room),
        doubles(arena, room), singles(arena, room * (d + 1) + WIDTH * BLOCK),
        singles(arena, 2 * room), numbers(arena, 2 * room), as_unsigned(doubles(arena, 1)),
    )  # fmt: skip


@inner
def carve_ledger(arena: Arena, n: int, k: int) -> Ledger:
    return Ledger(
        k, numbers(arena, n), numbers(arena, k), numbers(arena, n), doubles(arena, k),
        doubles(arena, k), doubles(arena, 2 * k), indices(arena, k), doubles(arena, 4),
        doubles(arena, k), indices(arena, NOTES),
    )  # fmt: skip


@inner
def carve_division(arena: Arena, n: int, k: int, d: int) -> tuple[Division, Region, Tally]:
    division = Division(
        numbers(arena, n), singles(arena, n), indices(arena, k + 1), indices(arena, k),
        numbers(arena, n), numbers(arena, n), singles(arena, n), numbers(arena, n),
    )  # fmt: skip
    size = min(n + BLOCK, SAMPLE)
    tally = Tally(
        doubles(arena, size), doubles(arena, size), doubles(arena, FAN_OUT),
        doubles(arena, FAN_OUT), indices(arena, FAN_OUT), indices(arena, FAN_OUT),
    )  # fmt: skip
    return division, carve_region(arena, size, min(k, FAN_OUT), d), tally
