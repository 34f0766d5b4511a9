"""Put rows in an order that depends only on their values, and merge the equal ones.

Everything after this step is therefore independent of row order, and cannot tell a weight from
repeats. Rows are told apart by about 100 bits of hash.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array, Floats, Indices, Labels, summed
from ..native.chance import GOLDEN, scramble
from ..native.jit import inlined, kernel
from ..native.threads import each_span, parallel_map
from ..native.vectors import pointer, pointers, reinterpret
from .entries import Entries, row_entries
from .rows import Rows
from .sparse_rows import SparseRows

LIGHTEST = 1e-200  # of the heaviest row's weight; a lighter one counts as this
ROW_BITS = np.uint64(2**31 - 1)  # of a key; fixed, or the order would depend on the repeats
_ONE, _32 = np.uint64(1), np.uint64(32)


class Distinct(NamedTuple):
    rows: Rows  # all the input's
    picks: Labels  # for each distinct row, an input row that equals it
    weights: Floats
    members: Labels  # the input rows of positive weight, in the order of their distinct rows
    starts: Labels  # where each distinct row's members start, and then their number
    exponent: int  # the weights have been divided by 2 ** exponent

    @property
    def n(self) -> int:
        return len(self.picks)

    def read(self, which: slice | Array) -> Array:
        return self.rows.read(self.picks[which])

    def only(self, is_kept: Array) -> "Distinct":
        """Some of the distinct rows, as `distinct_rows` gives them if the rest have no weight."""
        picks, weights = self.picks[is_kept], self.weights[is_kept]
        members, starts = picks, self.starts[: len(picks) + 1]
        if self.n < len(self.members):
            counts = np.diff(self.starts)
            members = self.members[np.repeat(is_kept, counts)]
            starts = np.append(0, np.cumsum(counts[is_kept])).astype(np.int32)
        excess = math.frexp(weights.max())[1]
        weights *= 2.0**-excess
        return Distinct(self.rows, picks, weights, members, starts, self.exponent + excess)

    def flagged(self, flags: Array) -> Array:
        """For each input row, its distinct row's flag. One without weight has none."""
        found = np.zeros(self.rows.n, bool)
        is_plain = self.n == len(self.members)
        found[self.members[flags if is_plain else np.repeat(flags, np.diff(self.starts))]] = True
        return found

    def spread(self, labels: Labels, numbers: Labels) -> tuple[Labels, Indices]:
        """The number of each input row's label, or -1 if it has no weight, and their counts."""
        n, members = self.rows.n, self.members
        found = np.empty(n, np.int32) if len(members) == n else np.full(n, -1, np.int32)

        def fill(span: slice) -> Indices:
            sizes = np.zeros(len(numbers), np.int64)
            spread_labels(labels[span], numbers, members, self.starts[span.start :], found, sizes)
            return sizes

        return found, summed(each_span(fill, self.n, self.rows.threads))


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
def number_keys(keys: Array, first: int, shift: np.uint64, counts: Indices) -> None:
    """Put its row in the low bits of each key, and count the keys by their top bits."""
    for i in range(len(keys)):
        key = pointer(keys)[i] = (pointer(keys)[i] & ~ROW_BITS) | np.uint64(first + i)
        pointer(counts)[key >> _ONE >> shift] += 1


@kernel
def deal_keys(keys: Array, shift: np.uint64, places: Indices, dealt: Array) -> None:
    for i in range(len(keys)):
        bucket = pointer(keys)[i] >> _ONE >> shift
        pointer(dealt)[pointer(places)[bucket]] = pointer(keys)[i]
        pointer(places)[bucket] += 1


@kernel
def spread_labels(
    labels: Labels, numbers: Labels, members: Labels, starts: Labels, found: Labels, sizes: Indices
) -> None:
    start = pointer(starts)
    for row in range(len(labels)):
        number = pointer(numbers)[pointer(labels)[row]]
        pointer(sizes)[number] += start[row + 1] - start[row]
        for i in range(start[row], start[row + 1]):
            pointer(found)[pointer(members)[i]] = number


@kernel
def merge_runs(
    keys: Array, second: Array, first: int, members: Labels, starts: Labels, counts: Floats
) -> int:
    """Find the distinct rows of sorted keys, which come after `first` others. Returns how many."""
    key, check, n = pointer(keys), pointer(second), len(keys)
    count = start = 0
    while start < n:
        stop, alike = start + 1, True
        while stop < n and key[stop] ^ key[start] <= ROW_BITS:
            alike &= check[key[stop] & ROW_BITS] == check[key[start] & ROW_BITS]
            stop += 1
        for i in range(start + 1, start if alike else stop):  # a rare clash: order by the second
            while i > start and check[key[i] & ROW_BITS] < check[key[i - 1] & ROW_BITS]:
                key[i], key[i - 1], i = key[i - 1], key[i], i - 1
        for i in range(start, stop):
            row = pointer(members)[i] = key[i] & ROW_BITS
            if i == start or (not alike and check[row] != check[key[i - 1] & ROW_BITS]):
                pointer(starts)[count], pointer(counts)[count] = first + i, 0.0
                count += 1
            pointer(counts)[count - 1] += 1
        start = stop
    return count


def _hashes(rows: Rows) -> tuple[Array, Array]:
    first, second = np.empty(rows.n, np.uint64), np.empty(rows.n, np.uint64)
    if isinstance(rows, SparseRows):
        each_span(
            lambda s: hash_entries(rows.entries.pick(s), first[s], second[s]), rows.n, rows.threads
        )
    else:
        rows.each_chunk(lambda span: hash_rows(rows.read(span), first[span], second[span]), rows.n)
    return first, second


def _in_buckets(keys: Array, kept: Array | None, threads: int) -> tuple[Array, list[slice]]:
    """The keys numbered and grouped by their top bits, so that each group sorts in the cache."""
    bits = min((len(keys) >> 16).bit_length(), 8)
    shift = np.uint64(63 - bits)

    def count(span: slice) -> tuple[slice, Indices]:
        counts = np.zeros(1 << bits, np.int64)
        number_keys(keys[span], span.start, shift, counts)
        if kept is not None and bits:
            counts -= np.bincount(
                (keys[span][~kept[span]] >> shift >> _ONE).view(np.int64), minlength=1 << bits
            )
        return span, counts

    parts, found = zip(*each_span(count, len(keys), threads), strict=True)
    if not bits:
        whole = keys if kept is None else keys[kept]
        return whole, [slice(0, len(whole))]
    counts = np.array(found).T
    places = (np.cumsum(counts) - counts.ravel()).reshape(counts.shape).T.copy()
    dealt, ends = np.empty(counts.sum(), np.uint64), [*places[0].tolist(), int(counts.sum())]

    def deal(i: int) -> None:
        part = keys[parts[i]]
        deal_keys(part if kept is None else part[kept[parts[i]]], shift, places[i], dealt)

    parallel_map(deal, range(len(parts)), threads)
    return dealt, [slice(*pair) for pair in itertools.pairwise(ends)]


def distinct_rows(given: Rows, weights: Floats | None) -> Distinct:
    """The distinct rows of positive weight."""
    (keys, second), threads = _hashes(given), given.threads
    keys, buckets = _in_buckets(
        keys, None if weights is None or weights.all() else weights > 0, threads
    )
    n, exponent = len(keys), 0
    members, starts, totals = np.empty(n, np.int32), np.empty(n + 1, np.int32), np.empty(n)

    def merge(span: slice) -> slice:
        keys[span].sort()
        count = merge_runs(
            keys[span], second, span.start, members[span], starts[span], totals[span]
        )
        return slice(span.start, span.start + count)

    filled, picks, starts[n] = parallel_map(merge, buckets, threads), members, n
    if filled != buckets:
        totals = np.concatenate([totals[span] for span in filled])
        starts = np.concatenate([*(starts[span] for span in filled), starts[n:]])
        picks = members[starts[:-1]]
    if weights is not None:
        exponent = math.frexp(weights.max())[1]
        weights = np.ldexp(weights[members], -exponent)
        if picks is not members:
            order = np.argsort(weights)  # summing by size keeps the rounding free of the row order
            places = np.repeat(np.arange(len(picks)), np.diff(starts))
            weights = np.bincount(places[order], weights[order]).astype(np.float64)
        totals = weights
    excess = 1 if weights is None and picks is members else math.frexp(totals.max())[1]
    totals *= 2.0**-excess
    if weights is not None:
        np.maximum(totals, LIGHTEST, out=totals)
    return Distinct(given, picks, totals, members, starts, exponent + excess)


def unmerged_rows(given: Rows, weights: Floats | None) -> Distinct:
    """The rows of positive weight as they come, for work that may depend on their order."""
    if weights is None:
        picks, totals, exponent = np.arange(given.n, dtype=np.int32), np.full(given.n, 0.5), 1
    else:
        picks, exponent = np.flatnonzero(weights).astype(np.int32), math.frexp(weights.max())[1]
        totals = np.maximum(np.ldexp(weights[picks], -exponent), LIGHTEST)
    return Distinct(
        given, picks, totals, picks, np.arange(len(picks) + 1, dtype=np.int32), exponent
    )
