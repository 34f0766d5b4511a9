"""`importance`: what each column's share of the squared distance is multiplied by."""

from collections.abc import Iterable
from numbers import Real
from typing import Any, TypeAlias

import numpy as np

from ..base.arrays import Floats
from ..base.errors import InputError, Setting
from .spec import Spec
from .table import Table, whole_name

Importance: TypeAlias = dict[str, float] | tuple[float, ...]  # by name, or for every column
LEAST, MOST = 1e-30, 1e30


class Lent(dict[str, float]):
    """An earlier model's, for all its columns, of which the new data need not have every one."""


def _factor(given: Any) -> float:
    if isinstance(given, bool) or not isinstance(given, Real):
        raise TypeError(f"an importance must be a number, not {given!r}")
    if not LEAST <= float(given) <= MOST:
        advice = "; leave out a column that is not to count" * (given == 0)
        raise ValueError(f"an importance must be from {LEAST} to {MOST}, not {given}{advice}")
    return float(given)


def read_importance(given: Any) -> Importance | None:
    if hasattr(given, "items"):
        return {str(name): _factor(factor) for name, factor in given.items()} or None
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise TypeError(
            f'importance must be like {{"spend": 2}}, or a number for each column, not {given!r}'
        )
    return tuple(map(_factor, given)) or None


def importance_of(earlier: Spec) -> Importance | None:
    """A model's, as the option that gives it."""
    if (factors := earlier.transform.importance) is None:
        return None
    if earlier.columns is None or len(factors) == 1:
        return tuple(factors.tolist())
    return Lent(zip(earlier.columns, factors.tolist(), strict=True))


def factors_for(header: Table, importance: Importance | None) -> Floats | None:
    """One for each column, unless all are 1. The name of a column of vectors covers its parts."""
    d, names = header.values.shape[1], list(header.columns or ())
    factors = np.ones(d)
    if isinstance(importance, Lent):
        importance = tuple([importance.get(name, 1.0) for name in names] or importance.values())
    if isinstance(importance, tuple):
        if len(importance) != d:
            setting = Setting("importance", list(importance[:12]))
            raise InputError(setting, f" must have a number for each of the {d} columns")
        factors[:] = importance
    elif importance and not names:
        advice = "pass a number for each column"
        raise InputError(
            Setting("importance", importance), f" needs data whose columns have names; {advice}"
        )
    elif importance:
        wholes = [whole_name(name, ()) for name in names]
        for name, factor in importance.items():
            parts = [f for f, whole in enumerate(wholes) if whole == name]
            if not parts and name not in names:
                used = ", ".join(map(repr, names[:20]))
                raise ValueError(f"importance names {name!r}, but the columns in use are {used}")
            factors[parts or names.index(name)] = factor
    return factors if (factors != 1).any() else None
