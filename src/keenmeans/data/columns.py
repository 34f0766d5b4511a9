"""Named columns of any kind, and the table that they make."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..base.arrays import Array, exact_float
from ..base.times import as_seconds, kind_of
from ..native.jit import kernel
from ..native.threads import parallel_map, spans
from ..native.vectors import pointer
from ..transform import UNSEEN
from .levels import Category
from .table import Kind, Table, Wanted

MOST_LEVELS_READ = 1 << 20  # in data that is read in parts


class Column(NamedTuple):
    name: str
    values: Array  # (n,), or (n, d) for vectors; NaN marks the missing
    kind: Kind = ""


def column_of(name: str, values: Array) -> Column:
    """From real numbers, times or durations."""
    kind = kind_of(values)
    return Column(name, as_seconds(values) if kind else values, kind)


def category_of(
    name: str, values: Sequence[Any], places: Array, is_ordered: bool = False
) -> Column:
    """From distinct values and the rows' places among them, -1 if missing."""
    category = Category.of(values, is_ordered)
    return Column(name, category.recoded(places, values), category)


@kernel
def turn_block(columns: Array, rows: Array) -> None:
    d, n = columns.shape
    for i in range(n):
        for f in range(d):
            pointer(rows)[i * d + f] = pointer(columns)[f * n + i]


def side_by_side(columns: list[Array], n: int, threads: int) -> Array:
    """Row-major, as the kernels read it, and filled by blocks that stay in the cache."""
    if len(columns) == 1:
        return columns[0] if columns[0].ndim == 2 else columns[0][:, None]
    if any(column.ndim == 2 for column in columns):
        columns = [part for column in columns for part in np.atleast_2d(column.T)]
    dtype = np.result_type(np.float32, *{exact_float(column.dtype) for column in columns})
    values = np.empty((n, len(columns)), dtype)

    def fill(span: slice) -> None:
        turn_block(np.array([column[span] for column in columns], dtype), values[span])

    parts = spans(n, max(256, (1 << 16) // max(len(columns), 1)))
    parallel_map(fill, parts, threads if values.size > 1 << 18 else 1)
    return values


def as_fitted(column: Column, kind: Kind) -> Column:
    """With the kind that a model has for it, if it can take that."""
    if isinstance(kind, Category) and isinstance(column.kind, Category):
        return Column(column.name, kind.recoded(column.values, column.kind.levels), kind)
    return column._replace(kind=kind) if np.isnan(column.values).all() else column


def with_all_levels(header: Table, found: Iterable[Sequence[Kind]]) -> Table:
    """A header whose categories have the levels of all the parts, whose kinds were `found`."""
    kinds = list(header.kinds)
    levels = {f: dict[Any, None]() for f, kind in enumerate(kinds) if isinstance(kind, Category)}
    for part in found:
        for f, seen in levels.items():
            seen |= dict.fromkeys(getattr(part[f], "levels", ()))
            if len(seen) > MOST_LEVELS_READ:
                raise ValueError(
                    f"column {(header.columns or ['data'])[f]!r} has over {MOST_LEVELS_READ:,} "
                    "levels, so it is an identifier, not a category; leave it out"
                )
    for f, seen in levels.items():
        kinds[f] = Category.of(seen, getattr(kinds[f], "is_ordered", False))
    return header._replace(kinds=tuple(kinds))


def _unseen_note(given: Column, fitted: Column) -> str:
    if not isinstance(given.kind, Category) or not (is_unseen := fitted.values == UNSEEN).any():
        return ""
    counts = np.bincount(given.values[is_unseen].astype(np.intp))
    rows, example = int(counts.sum()), repr(given.kind.levels[counts.argmax()])[:60]
    return (
        f"column {given.name!r} has a level that the model has not seen in {rows:,} of "
        f"{len(is_unseen):,} rows, such as {example}; it counts as far from every cluster"
    )


def table_of(columns: list[Column], n: int, wanted: Wanted, threads: int) -> Table:
    unseen: tuple[str, ...] = ()
    if wanted.names and wanted.kinds:
        fitted, given = dict(zip(wanted.names, wanted.kinds, strict=True)), columns
        columns = [as_fitted(column, fitted.get(column.name, "")) for column in given]
        unseen = tuple(filter(None, map(_unseen_note, given, columns)))
    names, kinds = list[str](), list[Kind]()
    for name, values, kind in columns:
        parts = [f"{name}[{i}]" for i in range(values.shape[1])] if values.ndim == 2 else [name]
        names += parts
        kinds += [kind] * len(parts)
    values = side_by_side([column.values for column in columns], n, threads)
    return Table(values, False, tuple(names), tuple(kinds) * any(kinds), None, unseen)
