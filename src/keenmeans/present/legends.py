"""Round numbers that separate classes, for legends."""

import math
import sys
from typing import Any

import numpy as np

from ..base.arrays import Floats, Indices
from ..fit.digits import rounded_up
from ..model.models import CutModel
from ..native.jit import inlined, kernel
from ..native.vectors import Pointer, pointer
from .text import shown_values

_SECONDS = 86400, 21600, 3600, 900, 300, 60, 15, 5  # a day, six hours, and so on
# Ever finer steps to round to, as a whole number and a power of ten.
_NUMBER_STEPS = np.array([(5 ** (i % 2), -((i + 1) // 2)) for i in range(40)])
_TIME_STEPS = np.array([(step, 0) for step in _SECONDS] + [(1, -i) for i in range(7)])
_TENS = np.array([float(f"1e{i}") for i in range(300)])


@inlined
def shifted(value: float, places: int, tens: Pointer) -> float:
    """value · 10 ** places. Up to 22 places, a whole number gives the float nearest the decimal."""
    first, second = min(abs(places), 299), max(abs(places) - 299, 0)
    return float(
        value * tens[first] * tens[second] if places > 0 else value / tens[first] / tens[second]
    )


@kernel
def find_roundest(
    gaps: Floats, steps: Indices, relative: bool, tens: Floats, found: Floats
) -> None:
    """For each low, high and target, the roundest number strictly between the first two, or NaN.

    Of equals it is the closest to the target. `relative` steps start just above the numbers.
    """
    for i in range(len(found)):
        low, high, target, best = gaps[0, i], gaps[1, i], gaps[2, i], np.nan
        top = (
            int(np.floor(math.log10(min(max(abs(low), abs(high), 5e-324), 1e308)))) + 1
            if relative
            else 0
        )
        for step in range(len(steps)):
            unit, places = steps[step, 0], steps[step, 1] + top
            below = np.floor(shifted(target, -places, pointer(tens)) / unit)
            for offset in range(-1, 2):
                candidate = shifted((below + offset) * unit, places, pointer(tens))
                if low < candidate < high and not abs(candidate - target) > abs(best - target):
                    best = candidate + 0.0
            if best == best:
                break
        found[i] = best


def roundest_between(lows: Any, highs: Any, targets: Any, time: bool) -> Floats:
    gaps = np.array([lows, highs, targets], np.float64)
    found = np.empty(gaps.shape[1])
    find_roundest(gaps, _TIME_STEPS if time else _NUMBER_STEPS, not time, _TENS, found)
    for i in np.flatnonzero((np.abs(found) > 1e22) | (np.abs(found) < 1e-8)):
        if gaps[0, i] < (tidied := float(f"{found[i]:.15g}")) < gaps[1, i]:
            found[i] = tidied
    return found


def round_breaks(lows: Floats, highs: Floats, time: bool) -> Floats:
    """k + 1 increasing numbers that enclose the classes, with these lowest and highest values.

    An end moves outward by at most half of its class's width.
    """
    first, last, most = float(lows[0]), float(highs[-1]), sys.float_info.max
    inner = roundest_between(highs[:-1], lows[1:], highs[:-1] / 2 + lows[1:] / 2, time)
    inner = np.fmax(inner, highs[:-1])  # there is none between neighbouring floats
    below, above = (float(inner[0]), float(inner[-1])) if len(inner) else (last, first)
    start, stop = roundest_between(
        [max(first - (below / 2 - first / 2), -most), math.nextafter(last, -math.inf)],
        [min(math.nextafter(first, math.inf), most), min(last + (last / 2 - above / 2), most)],
        [first, last],
        time,
    ).tolist()
    start, stop = start if start <= first else first, stop if stop >= last else last
    if start >= (below if len(inner) else stop):
        lone_start = math.ceil(start) - max(1.0, abs(start) * 1e-15)
        start = math.nextafter(start, -math.inf) if len(inner) else lone_start
    return np.concatenate([[start], inner, [stop]])


def breaks_of(model: CutModel, rounded: bool) -> Floats:
    """The minimum and each class's maximum, or round numbers that part the values alike."""
    if rounded:
        return round_breaks(model.lows, model.highs, bool(model.spec.time))
    return np.concatenate([model.lows[:1], model.highs])


def breaks_with_digits(model: CutModel, digits: int) -> Floats:
    """The roundest numbers of at most so many digits that part the values alike."""
    highs, lows = model.highs[:-1], model.lows[1:]
    inner = roundest_between(highs, lows, highs / 2 + lows / 2, False)
    inner = np.where(rounded_up(inner, digits) == inner, inner, model.limits[:-1])
    start, stop = rounded_up(np.array([-model.lows[0], model.highs[-1]]), digits)
    if len(inner) and -start == inner[0]:
        start = rounded_up(np.nextafter([start], np.inf), digits)[0] if start else 1.0
    return np.concatenate([[0.0 - start], inner, [stop]])


def class_ranges(model: CutModel, edges: Floats | None) -> tuple[list[str], list[str]]:
    """Where each class starts and ends, as text: at these edges, or else at its own values."""
    ends = np.concatenate(
        [model.lows, model.highs] if edges is None else [edges[:-1], edges[1:]]
    ).tolist()
    is_short = not model.spec.time and all(float(f"{end:.9g}") == end for end in ends)
    texts = [f"{end:,.15g}" for end in ends] if is_short else shown_values(ends, model.spec.time)
    return texts[: model.k], texts[model.k :]
