"""Input as plain numbers, and what is known of its columns."""

import re
import sys
from collections.abc import Collection
from typing import Any, NamedTuple, TypeAlias

from ..base.arrays import Array
from .levels import Category

Kind: TypeAlias = str | Category  # "" for numbers, and TIME or DURATION for seconds
_PART = re.compile(r"(.*)\[(\d+)\]", re.DOTALL)  # of a column of vectors


class Table(NamedTuple):
    """Real numbers of shape (n, d), in an array or a SciPy CSR matrix. NaN marks the missing."""

    values: Any
    flat: bool = False
    columns: tuple[str, ...] | None = None
    kinds: tuple[Kind, ...] = ()  # each column's, unless all are numbers
    aside: Array | None = None  # which rows are no data; they are missing, and never imputed
    unseen: tuple[str, ...] = ()  # the warnings, yet to be given, about levels that a model lacks

    @property
    def has_categories(self) -> bool:
        return any(isinstance(kind, Category) for kind in self.kinds)


class Wanted(NamedTuple):
    """The columns to read. Without `kinds`, any that hold no numbers are categories."""

    names: tuple[str, ...] | None = None
    kinds: tuple[Kind, ...] | None = ()


def whole_name(name: str, names: Collection[str]) -> str:
    """The column among `names` that has this name, or whose vectors have a part of this name."""
    return part[1] if name not in names and (part := _PART.fullmatch(name)) else name


def vector_part(name: str, names: Collection[str]) -> tuple[str, int] | None:
    """The column and the place, if this is named as a part of a vector among a model's `names`."""
    part = _PART.fullmatch(name)
    return (part[1], int(part[2])) if part and f"{part[1]}[0]" in names else None


def is_sparse(data: Any) -> bool:
    return "scipy.sparse" in sys.modules and bool(sys.modules["scipy.sparse"].issparse(data))


def is_dask(data: Any) -> bool:
    return hasattr(type(data), "__dask_graph__") and type(data).__module__.startswith("dask")


def pick_columns(
    names: list[str], wanted: tuple[str, ...] | None, role: str = "fitted"
) -> list[int]:
    """Where the wanted columns are among `names`; all of them if none is wanted."""
    if wanted is None:
        return list(range(len(names)))
    numbered = list(enumerate(names))[::-1]
    # A model from a file has its columns' names without stray spaces.
    places = {" ".join(name.split()): i for i, name in numbered} | {name: i for i, name in numbered}
    wholes = list(dict.fromkeys(whole_name(name, places) for name in wanted))
    if absent := [name for name in wholes if name not in places]:
        lacking = f"column{'s' * (len(absent) > 1)} {', '.join(map(repr, absent[:20]))}"
        raise ValueError(
            f"the data lacks the {role} {lacking}; it has {', '.join(map(repr, names[:20]))}"
        )
    return [places[name] for name in wholes]
