"""The shift and scale that bring rows within reach of float32."""

import math
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array, Floats


class Coordinates(NamedTuple):
    """A cloud's coordinates are (x - origin) · factor."""

    origin: Floats
    factor: float

    def enter(self, points: Floats) -> Floats:
        shrink = min(self.factor, 1.0)
        with np.errstate(over="ignore"):
            return (points * shrink - self.origin * shrink) * max(self.factor, 1.0)

    def leave(self, points: Array) -> Floats:
        shrink = min(self.factor, 1.0)
        return (points.astype(np.float64) / max(self.factor, 1.0) + self.origin * shrink) / shrink


def coordinates_around(points: Array) -> Coordinates:
    """Coordinates in which these points are within about 1 of the median of some of them."""
    some = points[:: len(points) // 64 + 1]
    origin = np.sort(some, axis=0)[len(some) // 2].astype(np.float64)
    ends = points if len(points) < 64 else np.array([points.min(axis=0), points.max(axis=0)])
    return Coordinates(origin, _factor_for(float(np.abs(ends / 2 - origin / 2).max()), 0))


def exact_coordinates(lows: Floats, highs: Floats) -> Coordinates:
    """Coordinates that round nothing within these bounds, and leave squares the most room."""
    # Sterbenz's lemma: numbers within a factor of two subtract exactly.
    close = ((lows > 0) & (highs / 2 <= lows)) | ((highs < 0) & (lows / 2 >= highs))
    origin = np.where(close, lows, 0.0)
    half_reach = np.maximum(np.abs(lows / 2 - origin / 2), np.abs(highs / 2 - origin / 2)).max()
    return Coordinates(origin, _factor_for(float(half_reach), 460))


def _factor_for(half_reach: float, exponent: int) -> float:
    return 2.0 ** max(-1022, min(exponent - math.frexp(half_reach)[1] - 1, 1023))
