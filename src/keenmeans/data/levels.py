"""A category's levels, and the one rule for when two values are the same level."""

import math
import numbers
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..base.arrays import Array, Floats
from ..base.spellings import BLANKS, GAP_WORDS, TRUTHS
from ..transform import RARE, UNSEEN

FEWEST_WORDS = 0.1  # of a column's cells; fewer among numbers are more likely mistakes than levels
DECIMAL = re.compile(r"-?[0-9]+(\.[0-9]*)?")
_SCIENTIFIC = re.compile(r"-?[0-9](\.[0-9]+)?e[-+][0-9][0-9]")  # as programs write a float


def plain_level(level: Any) -> Any:
    """As a model saves it: a Boolean, a finite number, or text without padding."""
    level = level.item() if isinstance(level, np.generic) else level
    if isinstance(level, float) and math.isfinite(level):
        if level.is_integer():
            return int(level)
        is_widened = len(repr(level)) > 16 and float(np.float32(level)) == level
        return float(str(np.float32(level))) if is_widened else level  # as float32 is written
    return level if isinstance(level, numbers.Integral) else str(level).strip(BLANKS)


def level_key(level: Any) -> str:
    """What tells levels apart: not padding, nor zeros that end a decimal, nor how truth is spelt.

    >>> {level_key(value) for value in (1, 1.0, True, " 1", "1.00", "TRUE")}
    {'1'}
    """
    text = str(plain_level(level))
    if "e" in text and _SCIENTIFIC.fullmatch(text):
        text = np.format_float_positional(float(text))
    if "." in text and DECIMAL.fullmatch(text):
        text = text.rstrip("0").removesuffix(".")
    return "0" if text == "-0" else TRUTHS.get(text.lower(), text)


@dataclass(frozen=True)
class Category:
    """The kind of a column whose values are codes: places among `levels`, RARE or UNSEEN."""

    levels: tuple[Any, ...]
    is_ordered: bool = False  # if so, its one feature is the code itself
    rare: tuple[str, ...] = ()  # the keys of levels that a fit saw, but gave no feature
    middle: float = 0.0  # the mean code of an ordered one, where unseen levels are put
    unknown: int = UNSEEN  # the code of any other level; an early model does not list its rare ones

    @classmethod
    def of(cls, values: Iterable[Any], is_ordered: bool) -> "Category":
        """Each level is spelt as one of its values, whatever the order that they come in."""
        spellings = dict[str, list[Any]]()
        for value in values:
            spellings.setdefault(level_key(value), []).append(plain_level(value))
        keys = spellings if is_ordered else sorted(spellings)
        return cls(tuple(max(spellings[key], key=repr) for key in keys), is_ordered)

    @cached_property
    def codes(self) -> dict[str, int]:
        """By key, in the order of precedence. An early model may have two levels of one key."""
        codes = dict[str, int]()
        for code, level in enumerate(self.levels):
            codes.setdefault(level_key(level), code)
        return codes | dict.fromkeys(self.rare, RARE)

    def code_of(self, value: Any) -> float:
        """A word such as NA is missing, unless it is one of the levels."""
        key = level_key(value)
        return self.codes.get(key, math.nan if key.lower() in GAP_WORDS else self.unknown)

    def recoded(self, places: Array, values: Sequence[Any]) -> Floats:
        """The codes of values[places]. A place of NaN or -1 is missing."""
        table = np.array([*map(self.code_of, values), math.nan])
        return table[np.nan_to_num(places, nan=-1).astype(np.intp)]


def is_nominal(kind: object) -> bool:
    """Whether it is a category with a feature for each level."""
    return isinstance(kind, Category) and not kind.is_ordered
