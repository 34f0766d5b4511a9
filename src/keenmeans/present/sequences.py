"""Columns that lie in a natural order, such as hours or months, and so make curves."""

import itertools
import re
from collections.abc import Sequence

import numpy as np

from ..base.arrays import Floats

FEWEST_STEPS = 4
SMOOTH = 0.5  # the squared step between neighbours, over that between any two columns
_PERIOD = re.compile(
    r"(.*[\W_])?(h|hr|hour|day|week|wk|month|year|yr|quarter|min|minute)s?[\W_]*|.*:"
)
_MONTHS = "january february march april may june july august september october november december"
_DAYS = "monday tuesday wednesday thursday friday saturday sunday"


def _follow_the_calendar(names: Sequence[str]) -> bool:
    words = [set(re.findall(r"[a-z]{3,}", name.lower())) for name in names]
    for cycle in _MONTHS.split(), _DAYS.split():
        places = [
            next((i for i, full in enumerate(cycle) if any(map(full.startswith, own))), -99)
            for own in words
        ]
        if min(places) >= 0 and (np.diff(places) % len(cycle) == 1).all():
            return True
    return False


def _is_smooth(means: Floats) -> bool:
    with np.errstate(all="ignore"):
        return bool(np.square(np.diff(means)).mean() < SMOOTH * 2 * means.var(axis=1).mean())


def is_a_sequence(names: Sequence[str], means: Floats) -> bool:
    """They are months or weekdays, or differ only in rising numbers.

    Numbers also name questions and components, so those must be of a period, or give smooth curves.
    """
    if len(names) < FEWEST_STEPS:
        return False
    if _follow_the_calendar(names):
        return True
    numbers = [[int(digits[:18]) for digits in re.findall(r"\d+", name)] for name in names]
    frames = {re.sub(r"\d+", "", name).lower() for name in names}
    if len(frames) > 1 or not all(a < b for a, b in itertools.pairwise(numbers)):
        return False
    return bool(_PERIOD.fullmatch(frames.pop())) or _is_smooth(means)
