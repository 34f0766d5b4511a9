"""The room that a model's size limits leave for new rows, and which of them goes where."""

from dataclasses import replace

import numpy as np

from ..base.arrays import Floats, Labels, tally_by, total_of
from ..data.distinct import Distinct
from ..lloyd.limited.whole_rows import moments_of_items
from ..lloyd.moments import Moments
from ..model.limits import ImpossibleLimitsError, Limits
from ..model.models import CentreModel, Model, prices_of
from ..search.under_limits import LIMITED_EFFORTS
from .limited import is_within
from .sharing import Sharing


def _poured(loads: Floats, amount: float) -> Floats:
    """What each gets of an amount that is poured in, so that the lowest loads rise together."""
    depths = loads - loads.min()
    level = ((amount + np.cumsum(np.sort(depths))) / np.arange(1, len(loads) + 1)).min()
    gains: Floats = np.maximum(level - depths, 0)
    return gains


class Room:
    def __init__(
        self, old: Model, limits: Limits, held: Floats, distinct: Distinct, weights: Floats | None
    ) -> None:
        """`held` is the old rows' weight in each cluster, and the others describe the new rows."""
        self.old, self.limits, self.held, self.distinct = old, limits, held, distinct
        self.weights = np.ones(distinct.rows.n) if weights is None else weights
        self.amount, prices = total_of(self.weights), prices_of(old)
        if not self.amount + total_of(held) < np.inf:
            raise self._refusal("the weights have a sum that float64 cannot hold")
        self.prices = np.zeros(old.k) if prices is None else prices
        self.are_rows = np.array_equal(held, old.sizes) and bool(
            np.isin(self.weights, (0, 1)).all()
        )
        self.bounds, self.stated = self._bounds()

    def _refusal(self, cause: str) -> ImpossibleLimitsError:
        return ImpossibleLimitsError("the new rows do not fit the model's size limits: " + cause)

    def _bounds(self) -> tuple[Floats, Floats]:
        """For the new rows alone: those to aim at, and those that must hold."""
        limits, held, amount, k = self.limits, self.held, self.amount, self.old.k
        total, unit = held.sum() + amount, "rows" if self.are_rows else "of weight"
        least, most = limits._replace(balance=None).stated(k, total)
        least, most = (np.ceil(least), np.floor(most)) if self.are_rows else (least, most)
        room = np.maximum(most - held, 0)
        if amount > room.sum() * (1 + 1e-12):
            sums = f"{most.sum():,.10g} - {held.sum():,.10g} = {room.sum():,.10g}"
            raise self._refusal(f"there is room for {sums} {unit}, not {amount:,.10g}")
        if self.weights.max() > room.max() * (1 + 1e-12):
            sizes = f"{self.weights.max():,.10g}, and the most room is {room.max():,.10g}"
            raise self._refusal(f"one row weighs {sizes}")
        needs, stated = least - held, np.array([np.zeros(k), room])
        if limits.balance is not None:
            low, high = limits.band(k, total, not self.are_rows)
            needs, band = np.maximum(needs, low - held), np.clip(high - held, 0, room)
            room = band if band.sum() >= amount * (1 - 1e-12) else room
        if np.maximum(needs, 0).sum() > amount:  # so the neediest come first
            needs = np.floor(_poured(-needs, amount)) if self.are_rows else _poured(-needs, amount)
        bounds = np.array([np.clip(needs, 0, room), np.minimum(room, amount)])
        return bounds, stated if limits.is_equal else bounds

    def allows(self, labels: Labels) -> bool:
        return is_within(tally_by(labels + 1, self.weights, self.old.k + 1)[1:], self.bounds)

    def fill(self) -> tuple[Labels, Moments]:
        """The new rows' labels, which are -1 for those without weight, and their moments."""
        counted, work = (
            None if self.are_rows else self.weights,
            LIMITED_EFFORTS["default"].last_work,
        )
        self.sharing = sharing = Sharing(
            self.distinct, self.limits.setting, self.bounds, counted, work
        )
        if not float(np.abs(sharing.problem.values).max()) < 1e140:
            raise self._refusal("float64 cannot hold their squared distances")
        found = sharing.settled(self.old.points, self.prices, 1.0)
        packing = sharing.packing(
            found.centers, found.prices, sharing.dealt(found), self.weights, self.stated
        )
        packing.may_be_empty = True
        if packing.breach():
            packing.meet_limits(moves_centers=False)
        if packing.breach():  # then the least sizes give way
            most = self.limits._replace(balance=None).stated(self.old.k, 0)[1]
            room = np.array([0 * self.held, np.maximum(most - self.held, 0)])
            packing = sharing.packing(
                found.centers, found.prices, sharing.labels_of(packing), self.weights, room
            )
            packing.may_be_empty = True
            if packing.breach():
                packing.meet_limits(moves_centers=False)
            if packing.breach():
                sizes = f"{self.amount:,.10g} of weight into the room of {room.sum():,.10g}"
                raise self._refusal(f"no way was found to pack whole rows with {sizes}")
        if self.amount >= self.held.sum():  # the new rows say more about the borders than the old
            self.prices = found.prices
        # Without weights, the moments' own are scaled like those of the distinct rows.
        scale = sharing.unit / np.ldexp(1.0, self.distinct.exponent)
        items = packing.items._replace(weights=packing.items.weights * scale)
        return sharing.labels_of(packing), moments_of_items(sharing.problem, items, found.centers)

    def remembering(self, model: CentreModel, labels: Labels) -> CentreModel:
        """With prices, and with pins for the new rows that those misplace."""
        pins = self.sharing.pins(self.sharing.misplaced(model.points, self.prices, labels), labels)
        earlier = self.old.pins if isinstance(self.old, CentreModel) else None
        if earlier is not None:
            # A new row that equals an old pin may have gone elsewhere.
            values, picks = self.sharing.problem.values, self.distinct.picks
            found = earlier.labels_for(values)
            clashes = self.sharing.pins(
                np.flatnonzero((found >= 0) & (found != labels[picks])), labels
            )
            for later in filter(None, (clashes, pins)):
                earlier = earlier.joined(later)
        return replace(model, prices=self.prices, pins=earlier or pins)
