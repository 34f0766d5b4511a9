"""The rows of a fit or an update, shared out whole between clusters that have limits."""

from typing import NamedTuple

import numpy as np

from ..base.arrays import Array, Floats, Labels, tally_by
from ..base.errors import InputError, Setting
from ..data.distinct import Distinct
from ..data.sparse_rows import SparseRows
from ..distance.assigner import placed
from ..distance.prices import PricedAssigner
from ..lloyd.limited.assignment import Assignment, Problem, Settled
from ..lloyd.limited.dealing import deal
from ..lloyd.limited.pieces import Pieces
from ..lloyd.limited.whole_rows import Items, Packing
from ..model.pins import Pins

MOST_MADE_DENSE = 1 << 28  # cells
LISTINGS = 12  # the work for the steps, in listings of all the rows, beside that of the effort
MARGIN = 2  # times that, for one exact assignment
WEIGHTLESS = 1e-200


class Pricing(NamedTuple):
    prices: Floats
    doubtful: Array  # the distinct rows that they may misplace


class Sharing:
    """Weights, bounds and labels are those of the input's rows."""

    def __init__(
        self,
        distinct: Distinct,
        setting: Setting,
        bounds: Floats,
        counted: Floats | None,
        work: float,
    ) -> None:
        """`counted` has what each row counts for, unless that is 1."""
        rows = distinct.rows
        if isinstance(rows, SparseRows) and distinct.n * rows.d > MOST_MADE_DENSE:
            cause = f" needs dense rows, and {distinct.n:,} × {rows.d:,} are too many to make dense"
            raise InputError(setting, cause)
        values = np.empty((distinct.n, rows.d), distinct.read(slice(1)).dtype)
        rows.each_chunk(lambda span: np.copyto(values[span], distinct.read(span)), distinct.n)
        self.distinct, self.counted, self.k = distinct, counted, bounds.shape[1]
        self.unit = 1.0 if counted is None else float(np.ldexp(1.0, distinct.exponent))
        amounts, bounds = self._amounts(counted), bounds / self.unit
        spherical = rows.transform.unit
        self.problem = Problem(values, distinct.weights, amounts, bounds, spherical, rows.threads)
        self.work = work + LISTINGS * self.problem.listing_work

    def _amounts(self, counted: Floats | None) -> Floats:
        members, starts = self.distinct.members, self.distinct.starts
        if counted is None:
            return np.diff(starts).astype(np.float64)
        return np.maximum(np.add.reduceat(counted[members], starts[:-1]) / self.unit, WEIGHTLESS)

    def settled(
        self, centers: Floats, prices: Floats, gain: float, known: Pieces | None = None
    ) -> Settled:
        """With a gain of 1, the centres stay."""
        return Assignment(self.problem, centers, prices, MARGIN * self.work, known).settle(
            gain, self.work
        )

    def dealt(self, found: Settled) -> Labels:
        return deal(self.distinct, found.pieces, self.counted)

    def loads(self, labels: Labels, weights: Floats) -> Floats:
        members = self.distinct.members
        return tally_by(labels[members], weights[members], self.k)

    def resettled(
        self, centers: Floats, prices: Floats, labels: Labels, counted: Floats, bounds: Floats
    ) -> Settled:
        """At these centres, with other amounts, which may be 0, and bounds that the labels meet."""
        own, amounts = self.problem, self._amounts(counted)
        bounds = bounds / self.unit
        bounds[0] *= min(amounts.sum() / (bounds[0].sum() or 1), 1)
        bounds[1] *= max(amounts.sum() / bounds[1].sum(), 1)
        problem = Problem(own.values, amounts, amounts, bounds, own.spherical, own.threads)
        items = self._items(labels, counted)
        known = Pieces(items.points, items.labels, np.maximum(items.weights, WEIGHTLESS))
        work = self.work / 2
        return Assignment(problem, centers, prices, work, known.merged(own.n, self.k)).settle(
            1.0, work
        )

    def _items(self, labels: Labels, weights: Floats) -> Items:
        members, starts = self.distinct.members, self.distinct.starts
        points = np.repeat(np.arange(self.distinct.n, dtype=np.int32), np.diff(starts))
        return Items(points, weights[members] / self.unit, labels[members])

    def packing(
        self, centers: Floats, prices: Floats, labels: Labels, weights: Floats, bounds: Floats
    ) -> Packing:
        items = self._items(labels, weights)
        return Packing(self.problem, items, bounds / self.unit, centers, prices)

    def labels_of(self, packing: Packing) -> Labels:
        labels = np.full(self.distinct.rows.n, -1, np.int32)
        labels[self.distinct.members] = packing.items.labels
        return labels

    def misplaced(self, centers: Floats, prices: Floats, labels: Labels) -> Array:
        """The distinct rows whose cheapest cluster has none of their copies."""
        best = placed(PricedAssigner(centers, prices).ranked(self.problem.rows, 1))[:, 0]
        members, starts = self.distinct.members, self.distinct.starts
        is_right = labels[members] == np.repeat(best, np.diff(starts))
        return np.flatnonzero(~np.logical_or.reduceat(is_right, starts[:-1]))

    def pricing(self, centers: Floats, prices: Floats, labels: Labels, counted: Floats) -> Pricing:
        """The prices that best explain the labels of the rows that count."""
        found = self.resettled(
            centers, prices, labels, counted, np.tile(self.loads(labels, counted), (2, 1))
        )
        shared = found.pieces.rows[self.distinct.n :]
        misplaced = self.misplaced(centers, found.prices, labels)
        return Pricing(found.prices, np.unique(np.concatenate([found.doubtful, shared, misplaced])))

    def pins(self, rows: Array, labels: Labels) -> Pins | None:
        """For these distinct rows."""
        values, picks = self.problem.values[rows].astype(np.float64), self.distinct.picks[rows]
        return Pins(values, labels[picks]) if len(rows) else None
