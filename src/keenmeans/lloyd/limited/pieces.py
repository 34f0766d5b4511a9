"""Rows shared out between clusters, and a quick way to any sharing that meets the limits."""

from typing import NamedTuple

import numpy as np

from ...base.arrays import Array, Floats, Labels, rows_by_label, tally_by


class Pieces(NamedTuple):
    """No two have the same row and label."""

    rows: Labels
    labels: Labels
    amounts: Floats

    def select(self, which: Array) -> "Pieces":
        return Pieces(self.rows[which], self.labels[which], self.amounts[which])

    def merged(self, n: int, k: int) -> "Pieces":
        """Without repeats, and with the largest piece of each of the n rows first, in order."""
        is_shared = np.bincount(self.rows, minlength=n)[self.rows] > 1
        labels, amounts = np.empty(n, np.int32), np.empty(n)
        labels[self.rows], amounts[self.rows] = self.labels, self.amounts
        shared = self.select(np.flatnonzero(is_shared))
        keys, places = np.unique(
            shared.rows.astype(np.int64) * k + shared.labels, return_inverse=True
        )
        rows, clusters = (part.astype(np.int32) for part in np.divmod(keys, k))
        shared = Pieces(rows, clusters, tally_by(places, shared.amounts, len(keys)))
        shared = shared.select(np.lexsort((-shared.amounts, shared.rows)))
        is_largest = np.diff(shared.rows, prepend=-1) > 0
        largest, others = shared.select(is_largest), shared.select(~is_largest)
        labels[largest.rows], amounts[largest.rows] = largest.labels, largest.amounts
        return joined(Pieces(np.arange(n, dtype=np.int32), labels, amounts), others)


def joined(one: Pieces, other: Pieces) -> Pieces:
    return Pieces(
        np.append(one.rows, other.rows),
        np.append(one.labels, other.labels),
        np.append(one.amounts, other.amounts),
    )


def nearest_loads(loads: Floats, bounds: Floats, are_whole: bool) -> Floats:
    """Some that are within the bounds, and have the same sum."""
    within: Floats = np.clip(loads, *bounds)
    lack = loads.sum() - within.sum()
    room = np.cumsum(bounds[1] - within if lack > 0 else within - bounds[0])
    taken = room * (lack / (room[-1] or 1))
    within += np.diff(np.rint(taken) if are_whole else taken, prepend=0)
    return within


def within_bounds(pieces: Pieces, bounds: Floats, reluctance: Floats, order: Array) -> Pieces:
    """Clusters that hold too much give up their least reluctant pieces to those that lack some.

    Givers and takers are matched as they come in the `order` of the clusters.
    """
    k = bounds.shape[1]
    loads, are_whole = (
        tally_by(pieces.labels, pieces.amounts, k),
        not (bounds % 1).any() and not (pieces.amounts % 1).any(),
    )
    surplus, ranks = (
        loads - nearest_loads(loads, bounds, are_whole),
        np.argsort(order).astype(np.int32),
    )
    if not len(givers := np.flatnonzero(surplus[pieces.labels] > 0)) or surplus.min() >= 0:
        return pieces
    givers = givers[np.argsort(reluctance[givers], kind="stable")]
    givers = givers[rows_by_label(ranks[pieces.labels[givers]], k)]
    rows, labels, amounts = pieces.select(givers)
    before = np.cumsum(amounts) - amounts
    before -= before[np.searchsorted(ranks[labels], ranks[labels])]
    given, kept = np.clip(surplus[labels] - before, 0, amounts), pieces.amounts.copy()
    offered, wanted = np.cumsum(given), np.cumsum(np.maximum(-surplus[order], 0))
    kept[givers] -= np.where(np.diff(offered, prepend=0) > 0, given, 0)  # unless lost to rounding
    ends = np.union1d(offered, wanted[wanted < offered[-1]])
    ends = ends[ends > 0]
    takers = order[np.searchsorted(wanted, np.minimum(ends, wanted[-1]))].astype(np.int32)
    moved = Pieces(rows[np.searchsorted(offered, ends)], takers, np.diff(ends, prepend=0))
    return joined(pieces._replace(amounts=kept).select(np.flatnonzero(kept > 0)), moved)
