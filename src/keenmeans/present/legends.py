"""Round numbers that separate classes, for legends."""

import math
from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from ..base.arrays import Floats
from ..model.models import CutModel

TIME_STEPS = (86400, 21600, 3600, 900, 300, 60, 15, 5)  # seconds: a day, six hours, and so on


def _steps(magnitude: float, time: bool) -> Iterator[Fraction]:
    """Ever finer steps to round to, starting above `magnitude`: 100, 50, 10, 5 and so on."""
    yield from map(Fraction, TIME_STEPS if time else ())
    step = Fraction(10) ** (0 if time else math.floor(math.log10(magnitude)) + 1)
    for _ in range(7 if time else 20):
        yield step
        if not time:
            yield step / 2
        step /= 10


def roundest_between(
    low: float, high: float, time: bool, near: float | None = None
) -> float | None:
    """The roundest number strictly between the two. Of equals, the closest to `near`."""
    target = (Fraction(low) + Fraction(high)) / 2 if near is None else Fraction(near)
    for step in _steps(max(abs(low), abs(high), 5e-324), time):
        below = math.floor(target / step) * step
        for candidate in sorted(
            [below - step, below, below + step], key=lambda c: (abs(c - target), -c)
        ):
            if abs(candidate) <= np.finfo(float).max and low < float(candidate) < high:
                return float(candidate)
    return None


def _rounded_outward(end: float, room: float, direction: int, time: bool) -> float:
    """The roundest number from `end` to `room` beyond it, but not across zero."""
    inner = math.nextafter(end, -direction * math.inf)
    outer = max(-np.finfo(float).max, min(end + direction * room, np.finfo(float).max))
    if not math.isfinite(inner):
        return end
    found = roundest_between(min(inner, outer), max(inner, outer), time, end)
    return end if found is None else found


def round_breaks(lows: Floats, highs: Floats, time: bool) -> Floats:
    """k + 1 increasing numbers that enclose the classes, with these lowest and highest values.

    An end moves outward by at most half of its class's width.
    """
    first, last = float(lows[0]), float(highs[-1])
    inner = []
    for high, low in zip(highs[:-1].tolist(), lows[1:].tolist(), strict=True):
        between = roundest_between(high, low, time)
        inner.append(high if between is None else between)  # none between neighbouring floats
    below, above = (inner[0], inner[-1]) if inner else (last, first)
    start = _rounded_outward(first, below / 2 - first / 2, -1, time)
    stop = _rounded_outward(last, last / 2 - above / 2, 1, time)
    if start >= (inner[0] if inner else stop):
        lone_start = math.ceil(start) - max(1.0, abs(start) * 1e-15)
        start = math.nextafter(start, -math.inf) if inner else lone_start
    return np.array([start, *inner, stop])


def breaks_of(model: CutModel, rounded: bool) -> Floats:
    """The minimum and each class's maximum, or round numbers that part the values alike."""
    if rounded:
        return round_breaks(model.lows, model.highs, model.spec.time)
    return np.concatenate([model.lows[:1], model.highs])
