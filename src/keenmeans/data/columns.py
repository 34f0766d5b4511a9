"""Named columns of any kind, and the table that they make."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..base.arrays import Array, Floats, exact_float
from ..base.times import as_seconds, kind_of
from ..native.threads import parallel_map, spans
from ..transform import UNSEEN
from .table import Kind, Table, Wanted


class Column(NamedTuple):
    name: str
    values: Array  # (n,), or (n, d) for vectors; NaN marks the missing
    kind: Kind = ""


def column_of(name: str, values: Array) -> Column:
    """From real numbers, times or durations."""
    kind = kind_of(values)
    return Column(name, as_seconds(values) if kind else values, kind)


def level_key(level: Any) -> str:
    """What tells levels apart, so that a file's "true" or "7" is a table's True or 7."""
    text = str(int(level) if isinstance(level, float) and level.is_integer() else level)
    return text.lower() if text.lower() in ("true", "false") else text


def category_of(name: str, levels: Sequence[Any], codes: Array) -> Column:
    """From any levels and the rows' places among them, -1 if missing. The levels get sorted."""
    plain_levels = (x.item() if isinstance(x, np.generic) else x for x in levels)
    by_key = {
        level_key(x): x if isinstance(x, bool | int | float) else str(x) for x in plain_levels
    }
    kept = tuple(by_key[key] for key in sorted(by_key))
    return Column(name, recoded(np.where(codes < 0, np.nan, codes), levels, kept), kept)


def recoded(codes: Array, levels: Sequence[Any], wanted: Sequence[Any]) -> Floats:
    """Codes of `levels` as codes of the `wanted` ones."""
    places = {level_key(level): i for i, level in enumerate(wanted)}
    table = np.array([*(places.get(level_key(x), UNSEEN) for x in levels), UNSEEN], np.float64)
    return np.where(np.isnan(codes), np.nan, table[np.nan_to_num(codes).astype(np.intp)])


def side_by_side(columns: list[Array], n: int, threads: int) -> Array:
    """Row-major, as the kernels read it, and filled by blocks that stay in the cache."""
    if len(columns) == 1:
        return columns[0] if columns[0].ndim == 2 else columns[0][:, None]
    if any(column.ndim == 2 for column in columns):
        columns = [part for column in columns for part in np.atleast_2d(column.T)]
    dtype = np.result_type(np.float32, *{exact_float(column.dtype) for column in columns})
    values = np.empty((n, len(columns)), dtype)

    def fill(span: slice) -> None:
        values[span] = np.array([column[span] for column in columns], dtype).T

    parts = spans(n, max(256, (1 << 16) // max(len(columns), 1)))
    parallel_map(fill, parts, threads if values.size > 1 << 18 else 1)
    return values


def _as_wanted(column: Column, kind: Kind) -> Column:
    if isinstance(kind, tuple) and isinstance(column.kind, tuple):
        return Column(column.name, recoded(column.values, column.kind, kind), kind)
    return column._replace(kind=kind) if np.isnan(column.values).all() else column


def table_of(columns: list[Column], n: int, wanted: Wanted, threads: int) -> Table:
    if wanted.names and wanted.kinds:
        fitted = dict(zip(wanted.names, wanted.kinds, strict=True))
        columns = [_as_wanted(column, fitted.get(column.name, "")) for column in columns]
    names, kinds = list[str](), list[Kind]()
    for name, values, kind in columns:
        parts = [f"{name}[{i}]" for i in range(values.shape[1])] if values.ndim == 2 else [name]
        names += parts
        kinds += [kind] * len(parts)
    values = side_by_side([column.values for column in columns], n, threads)
    return Table(values, False, tuple(names), tuple(kinds) if any(k != "" for k in kinds) else ())
