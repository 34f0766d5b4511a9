"""Put rows in an order that depends only on their values, and merge the equal ones.

Everything after this step is therefore independent of row order, and cannot tell a weight from
repeats. Rows are told apart by about 100 bits of hash.
"""

import math
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array, Floats, Labels
from ..native.chance import GOLDEN, scramble
from ..native.jit import inlined, kernel
from ..native.vectors import pointer, pointers, reinterpret
from .entries import Entries, row_entries
from .rows import Rows
from .sparse_rows import SparseRows

LIGHTEST = 1e-200  # of the heaviest row's weight; a lighter one counts as this
_32 = np.uint64(32)


class Distinct(NamedTuple):
    rows: Rows  # all the input's
    picks: Labels  # for each distinct row, an input row that equals it
    weights: Floats
    places: Labels  # for each input row, its distinct row, or -1 if it has no weight
    exponent: int  # the weights have been divided by 2 ** exponent

    @property
    def n(self) -> int:
        return len(self.picks)

    def read(self, which: slice | Array) -> Array:
        return self.rows.read(self.picks[which])


@inlined
def hash_cell(value: float, column: int) -> tuple[np.uint64, np.uint64]:
    """One cell's terms in a row's two hashes. Zero adds nothing, so sparse rows hash alike."""
    key = GOLDEN * np.uint64(2 * column + 1)
    bits = np.uint64(reinterpret(np.float64(value) + 0.0))
    mixed = scramble((bits ^ (bits >> _32)) * key)
    return mixed, (mixed >> _32) * mixed + mixed * key


@kernel
def hash_rows(values: Array, first: Array, second: Array) -> None:
    n, d = values.shape
    for row in range(n):
        cells, one, other = pointer(values) + row * d, np.uint64(0), np.uint64(0)
        for f in range(d):
            term, other_term = hash_cell(cells[f], f)
            one, other = one + term, other + other_term
        pointer(first)[row], pointer(second)[row] = one, other


@kernel
def hash_entries(entries: Entries, first: Array, second: Array) -> None:
    for row in range(len(first)):
        columns, values, count = row_entries(pointers(entries), row)
        one = other = np.uint64(0)
        for i in range(count):
            term, other_term = hash_cell(values[i], columns[i])
            one, other = one + term, other + other_term
        pointer(first)[row], pointer(second)[row] = one, other


@kernel
def number_keys(keys: Array, mask: np.uint64) -> None:
    for row in range(len(keys)):
        pointer(keys)[row] = (pointer(keys)[row] & ~mask) | np.uint64(row)


@kernel
def spread_labels(labels: Labels, places: Labels, found: Labels, sizes: Array) -> None:
    """Set `found` to labels[places], or -1 where the place is, and count each label."""
    for row in range(len(places)):
        place = pointer(places)[row]
        pointer(found)[row] = pointer(labels)[place] if place >= 0 else -1
        if place >= 0:
            pointer(sizes)[pointer(found)[row]] += 1


@kernel
def merge_runs(
    keys: Array, mask: np.uint64, second: Array, rows: Labels, places: Labels, counts: Floats
) -> int:
    """Number the distinct rows. Sorted `keys` hold a first hash, and under `mask` a row."""
    key, check, n = pointer(keys), pointer(second), len(keys)
    count = start = 0
    while start < n:
        stop, alike = start + 1, True
        while stop < n and key[stop] ^ key[start] <= mask:
            alike &= check[key[stop] & mask] == check[key[start] & mask]
            stop += 1
        for i in range(start + 1, start if alike else stop):  # a rare clash: order by the second
            while i > start and check[key[i] & mask] < check[key[i - 1] & mask]:
                key[i], key[i - 1], i = key[i - 1], key[i], i - 1
        for i in range(start, stop):
            row = key[i] & mask
            if i == start or (not alike and check[row] != check[key[i - 1] & mask]):
                pointer(rows)[count], pointer(counts)[count] = row, 0.0
                count += 1
            pointer(places)[row] = count - 1
            pointer(counts)[count - 1] += 1
        start = stop
    return count


def _hashes(rows: Rows) -> tuple[Array, Array]:
    first, second = np.empty(rows.n, np.uint64), np.empty(rows.n, np.uint64)
    if isinstance(rows, SparseRows):
        hash_entries(rows.entries, first, second)
    else:
        rows.each_chunk(lambda span: hash_rows(rows.read(span), first[span], second[span]), rows.n)
    return first, second


def distinct_rows(given: Rows, weights: Floats | None) -> Distinct:
    """The distinct rows of positive weight."""
    n, (keys, second) = given.n, _hashes(given)
    mask = np.uint64(2**31 - 1)  # fixed, or the order would depend on the number of repeats
    number_keys(keys, mask)
    if weights is not None and not weights.all():
        keys = keys[weights > 0]
    keys.sort()
    rows = np.empty(len(keys), np.int32)
    places = np.full(n, -1, np.int32)
    totals = np.empty(len(keys))
    count = merge_runs(keys, mask, second, rows, places, totals)
    rows, totals = rows[:count], totals[:count]
    exponent = 0
    if weights is not None:
        exponent = math.frexp(weights.max())[1]
        weights = np.ldexp(weights, -exponent)
    if weights is not None and count == len(keys):
        totals = weights[rows]
    elif weights is not None:
        order = np.argsort(weights)  # summing by size keeps the rounding free of the row order
        totals = np.bincount(places[order] + 1, weights[order], count + 1)[1:].astype(np.float64)
    excess = math.frexp(totals.max(initial=0.0))[1]
    totals *= 2.0**-excess
    np.maximum(totals, LIGHTEST, out=totals)
    return Distinct(given, rows, totals, places, exponent + excess)
