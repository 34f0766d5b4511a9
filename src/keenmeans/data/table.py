"""Input as plain numbers, and what is known of its columns."""

import sys
from typing import Any, NamedTuple


class Table(NamedTuple):
    """Real numbers of shape (n, d), in an array or a SciPy CSR matrix. NaN marks the missing."""

    values: Any
    flat: bool = False
    columns: tuple[str, ...] | None = None
    time: bool = False


def is_sparse(data: Any) -> bool:
    return "scipy.sparse" in sys.modules and bool(sys.modules["scipy.sparse"].issparse(data))


def is_dask(data: Any) -> bool:
    return hasattr(type(data), "__dask_graph__") and type(data).__module__.startswith("dask")


def pick_columns(names: list[str], wanted: tuple[str, ...] | None) -> list[int]:
    """Where the wanted columns are among `names`; all of them if none is wanted."""
    if wanted is None:
        return list(range(len(names)))
    absent = [name for name in wanted if name not in names]
    if absent:
        listed = ", ".join(map(repr, absent))
        raise ValueError(f"the data lacks the fitted column{'s' * (len(absent) > 1)} {listed}")
    return [names.index(name) for name in wanted]
