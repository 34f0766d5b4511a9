"""Checks on options."""

import numbers
import operator
from collections.abc import Collection
from typing import Any

import numpy as np


def positive_integer(name: str, value: Any, least: int = 1) -> int:
    if type(value) is int and value >= least:
        return value
    kind = "a positive integer" if least == 1 else f"an integer of at least {least}"
    if isinstance(value, bool | np.bool_) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be {kind}, not {value!r}")
    if operator.index(value) < least:
        raise ValueError(f"{name} must be {kind}, not {value!r}")
    return operator.index(value)


def one_of(name: str, value: Any, choices: Collection[Any]) -> None:
    if not (isinstance(value, str | bool | np.bool_ | None) and value in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
