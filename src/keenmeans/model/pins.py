"""The few fitted rows that a model's prices would misplace, remembered with their labels."""

from functools import cached_property

import numpy as np

from ..base.arrays import Array, Floats, Labels
from ..data.rows import Rows
from ..distance.routing import with_first
from ..native.threads import checkpoint

NEARNESS = 1e-12  # of a pin's size: a row is that pin if its point differs only by such rounding


class Pins:
    def __init__(self, points: Floats, labels: Labels) -> None:
        self.points, self.labels = points, labels
        self.radii = NEARNESS * np.abs(points).max(axis=1)

    def joined(self, later: "Pins") -> "Pins":
        """Of two that are equal, the later counts."""
        kept = later.labels_for(self.points) < 0
        points = np.vstack([later.points, self.points[kept]])
        return Pins(points, np.append(later.labels, self.labels[kept]))

    def _keys(self, points: Array) -> Floats:
        """Places along a direction that no grid of points is aligned with."""
        direction = 1 + np.arange(1, points.shape[1] + 1) * 0.6180339887498949 % 1
        keys: Floats = np.einsum("ij,j->i", points, direction / direction.sum())
        return keys

    @cached_property
    def _sorted(self) -> tuple[Floats, Array]:
        order = np.argsort(keys := self._keys(self.points), kind="stable")
        return keys[order], order

    def labels_for(self, points: Array) -> Labels:
        """That of the nearest pin that each point is, or -1."""
        (keys, order), own = self._sorted, self._keys(points)
        found, least = np.full(len(points), -1, np.int32), np.full(len(points), np.inf)
        reach = 4 * NEARNESS * np.abs(points).max(axis=1)
        rows, places = np.arange(len(points)), np.searchsorted(keys, own - reach)
        while len(rows := rows[keys.take(places[rows], mode="clip") <= (own + reach)[rows]]):
            rows = rows[places[rows] < len(keys)]
            pins = order[places[rows]]
            gaps = np.abs(points[rows] - self.points[pins]).max(axis=1)
            is_pin = (gaps <= self.radii[pins]) & (gaps < least[rows])
            found[rows[is_pin]], least[rows[is_pin]] = self.labels[pins[is_pin]], gaps[is_pin]
            places[rows] += 1
        return found

    def put_first(self, rows: Rows, ranked: Labels) -> None:
        """Give each row that is a pin its label, before its other clusters."""

        def fix(span: slice) -> None:
            checkpoint()
            labels, own = self.labels_for(rows.read(span)), ranked[span]
            own[labels >= 0] = with_first(own[labels >= 0], labels[labels >= 0])

        rows.each_chunk(fix, rows.n)
