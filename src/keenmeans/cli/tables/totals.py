"""Proof, by arithmetic, that a row is the total of others."""

from typing import NamedTuple

import numpy as np

from ...base.arrays import Array, Floats

MOST_ERROR = 0.01  # of a total, however many roundings could explain more
MOST_BORDERS, LONGEST_RUN = 50, 5000  # earlier totals that a run may start from; its rows
# The digits that must agree, in all columns together, where no label speaks for a total. Small or
# round numbers add up by chance, and more often among a few neighbours than among all the rows.
DIGITS_AMONG_ALL, DIGITS_IN_RUNS = 3, 6


class Sums(NamedTuple):
    """For each column, of some runs of rows."""

    totals: Floats
    counts: Floats  # of the values that are not zero


def _last_digits(values: Floats) -> Floats:
    """For each column, the worth of the last digit that any of its values needs."""
    some, units = values[:: len(values) // 1000 + 1, :, None], 10.0 ** np.arange(6, -10, -1)
    is_enough = (np.abs(some / units - np.rint(some / units)) < 1e-4).all(axis=0)
    is_enough &= units <= np.abs(some).max(axis=0)
    return np.where(is_enough.any(axis=1), units[is_enough.argmax(axis=1)], 1e-9)


def _are_proportional(values: Floats) -> bool:
    """Such columns all add up if one does, so they are one witness and not several."""
    values = values[:, values.any(axis=0)]
    shares = np.abs(values) / np.abs(values).sum(axis=0)
    return bool(np.allclose(shares, shares[:, :1], MOST_ERROR))


class Ledger:
    """A table's numbers, with 0 for any that is missing."""

    def __init__(self, values: Floats) -> None:
        self.values, self.units = values, _last_digits(values)

    def adds_up(self, rows: Floats, sums: Sums) -> Array:
        """Where rows are sums of two values or more, to within the rounding of those."""
        rounding = np.minimum(self.units, 1) * (sums.counts + 1) / 2 + 1e-9 * np.abs(rows)
        is_near = np.abs(rows - sums.totals) <= np.minimum(rounding, MOST_ERROR * np.abs(rows))
        found: Array = is_near & (sums.counts >= 2) & (rows != 0)
        return found

    def all_add_up(self, rows: Floats, sums: Sums) -> Array:
        """Whether two columns or more add up, and no other is different."""
        adding = self.adds_up(rows, sums)
        found: Array = (adding | (rows == sums.totals)).all(axis=-1) & (adding.sum(axis=-1) >= 2)
        return found

    def digits(self, rows: Floats) -> Floats:
        found: Floats = np.log10(np.maximum(np.abs(rows) / self.units, 1)).sum(axis=-1)
        return found

    def labelled_totals(self, suspects: Array, is_called_total: Array) -> list[int]:
        """Of some rows in order, those that sum a run above or below them, or all the others."""
        tallies = np.stack([self.values, self.values != 0], axis=1)
        own, tallies[suspects] = tallies[suspects], 0
        upto, found, borders = np.cumsum(tallies, axis=0)[[*suspects, -1]], [], [0 * own[0]]
        for i, row in enumerate(suspects.tolist()):
            runs = [upto[i] - border for border in (borders[0], *borders[-MOST_BORDERS:])]
            runs += [
                *(upto[i + 1 : i + MOST_BORDERS] - upto[i]),
                upto[-1],
                upto[-1] + own[i + 1 :].sum(0),
            ]
            sums = Sums(*np.stack(runs, axis=1))
            proof = self.adds_up if is_called_total[i] else self.all_add_up
            if proof(self.values[row], sums).any():
                found.append(row)
            else:  # so it is one of the rows that later totals sum
                upto[i:] += own[i]
            borders.append(upto[i].copy())
        return found

    def subtotals(self, rows: Array) -> list[int]:
        """Those of these rows that each sum the run since the one before, from the first on."""
        found, start = list[int](), 0
        while len(run := self.values[rows[start : start + LONGEST_RUN]]) > 2:
            sums = Sums(np.cumsum(run, axis=0)[:-1], np.cumsum(run != 0, axis=0)[:-1])
            if not len(hits := np.flatnonzero(self.all_add_up(run[1:], sums))):
                break
            start += int(hits[0]) + 2
            found.append(int(rows[start - 1]))
        if self.digits(self.values[found]).sum() < DIGITS_IN_RUNS:
            return []
        closes_the_table = len(found) > 1 and len(rows) - start <= 1
        return found if closes_the_table or not _are_proportional(self.values[rows[:start]]) else []

    def grand_totals(self, rows: Array, has_labels: bool) -> tuple[list[int], list[int]]:
        """Those of these rows that sum all the others, and those that do so in some columns."""
        values = self.values[rows]
        whole, counts = values.sum(axis=0), np.count_nonzero(values, axis=0)
        near = np.flatnonzero(
            ((np.abs(2 * values - whole) <= MOST_ERROR * np.abs(values)) & (values != 0)).any(
                axis=1
            )
        )
        own = values[near]
        sums = Sums(whole - own, counts - (own != 0))
        is_telling = (self.digits(own) >= DIGITS_AMONG_ALL) | (has_labels and len(rows) > 3)
        is_total = self.all_add_up(own, sums) & is_telling
        is_like = self.adds_up(own, sums).any(axis=1) & is_telling & ~is_total
        return rows[near[is_total]].tolist(), rows[near[is_like]].tolist()


def may_hold_totals(column: Array) -> bool:
    """Whether any value is about the sum of all the others, or of the run from an end to it."""
    values = column[np.isfinite(column) & (column != 0)].astype(np.float64, copy=False)
    for head in (
        (values[:LONGEST_RUN, None], values[::-1][:LONGEST_RUN, None]) if len(values) else ()
    ):
        before = Sums(np.cumsum(head, axis=0) - head, np.arange(len(head), dtype=float)[:, None])
        if Ledger(head).adds_up(head, before).any():
            return True
    return bool((np.abs(2 * values - values.sum()) <= MOST_ERROR * np.abs(values)).any())
