"""Choosing a sheet's columns, and turning them into data for the library."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from pyarrow import compute as pc

from ..base.arrays import Array, exact_float, plain, rows_by_label
from ..base.errors import Cell, InputError, warn
from ..base.spellings import BLANKS, GAP_WORDS
from ..data.columns import Column, table_of, with_all_levels
from ..data.levels import Category
from ..data.parts import Conversion, PartSource, drawn_rows, without_missing_weights
from ..data.sources import ArraySource, Source
from ..data.table import Kind, Table, Wanted
from ..native.threads import parallel_map
from .settings import Picking
from .tables.asides import set_rows_aside
from .tables.cell_text import decoded, texts_of
from .tables.cells import CellReader
from .tables.kinds import as_found, as_kind, as_levels
from .tables.labels import may_be_a_label, why_a_label
from .tables.reading_options import Reading
from .tables.sheet import Sheet

_ROLES = "weights", "groups"

NOT_ASKED = "not asked for"


class Picked(NamedTuple):
    cells: CellReader
    source: Source
    columns: list[int]  # the sheet's, for each of the source's
    left_out: dict[str, str]  # each with the reason
    sample: Array  # some rows, for hints
    suspects: list[str]  # columns in use that may be identifiers
    holed: set[str]  # the columns in use, weights too, that lack values

    @property
    def sheet(self) -> Sheet:
        return self.cells.sheet


def _refuse(sheet: Sheet, values: Array, columns: list[int], bad: Array, rule: str) -> None:
    if bad.any():
        row, f = divmod(int(np.argmax(bad)), len(columns))
        raise ValueError(f"{sheet.where(row, columns[f])} is {values[row, f]:g}; {rule}")


def _unwanted(cells: CellReader, picking: Picking) -> dict[int, str]:
    """The columns that their names and types leave out, each with the reason."""
    sheet, every = cells.sheet, range(cells.sheet.width)
    roles = {
        sheet.find(name): role
        for name, role in zip((picking.weights, picking.by), _ROLES, strict=True)
        if name is not None
    }
    excluded = dict.fromkeys(sheet.find_all(picking.exclude), "excluded")
    if picking.columns is not None:
        asked = set(sheet.find_all(picking.columns))
        return {i: roles.get(i, NOT_ASKED) for i in every if i not in asked} | excluded
    if len(every) == 1:
        return excluded
    reasons = roles | excluded
    reasons |= {i: why for i in every if i not in reasons and (why := cells.why_not_numeric(i))}
    vectors = [i for i, why in reasons.items() if why == "vectors"]
    if len(vectors) > 1:
        names = " and ".join(repr(sheet.names[i]) for i in vectors)
        raise ValueError(
            f"the columns {names} each hold vectors; pass --columns to say which to use"
        )
    if vectors:
        return {i: reasons.get(i, "beside vectors") for i in every if i not in vectors}
    return reasons


def _note_sparse_columns(found: Iterable[Column], can_exclude: bool) -> None:
    """Name the columns that alone would cost most of the rows."""
    shares = {name: float(np.isnan(values).mean()) for name, values, _ in found}
    for name, share in shares.items():
        if share > 0.5 and min(shares.values()) < 0.5:
            warn(
                f"column {name!r} is missing in {share:.0%} of the rows, which are skipped"
                + "; --exclude it to keep them" * can_exclude
            )


def _numeric(kinds: dict[int, Kind | None], known: CellReader) -> list[int]:
    return [i for i, kind in kinds.items() if not kind and not known.why_not_numeric(i)]


def _read(
    cells: CellReader, kinds: dict[int, Kind | None], threads: int, are_named: bool = False
) -> list[Column]:
    def column(i: int) -> Column:
        kind = kinds[i]
        return as_found(cells, i, are_named) if kind is None else as_kind(cells, i, kind)

    return parallel_map(column, list(kinds), threads if cells.rows > 10_000 else 1)


def _holed(cells: CellReader, columns: Iterable[Column]) -> set[str]:
    return {
        name
        for name, values, _ in columns
        if np.isnan(values[~cells.aside] if cells.aside.any() else values).any()
    }


def _labels_among(cells: CellReader, chosen: list[int]) -> dict[int, str]:
    """Those to leave out. If that would leave none, the ones that only count may be the data."""
    if cells.sheet.kind == "npy" or cells.sheet.width == 1:
        return {}
    labels = {
        i: why
        for i in chosen
        if not cells.why_not_numeric(i) and (why := why_a_label(cells, i, cells.lenient_numbers(i)))
    }
    return {
        i: why for i, why in labels.items() if len(labels) < len(chosen) or why != "row numbers"
    }


def _no_numbers(sheet: Sheet, left_out: dict[int, str]) -> ValueError:
    reasons = ", ".join(f"{sheet.names[i]!r} ({why})" for i, why in sorted(left_out.items())[:12])
    return ValueError(
        f"there are no numeric columns to use among {reasons}; pass --columns to use any of "
        "them, or if the table was misread, --separator, --decimal or --header-row"
    )


def pick(
    sheet: Sheet, reading: Reading, picking: Picking, threads: int, wanted: Wanted | None = None
) -> Picked:
    """`wanted` has the kinds of a model's columns, in the order of those to pick."""
    cells, names = CellReader(sheet, reading, dict(enumerate(sheet.table.columns))), sheet.names
    if picking.columns is None and cells.rows > 10_000:
        parallel_map(cells.why_not_numeric, range(sheet.width), threads)
    left_out = _unwanted(cells, picking)
    chosen = [i for i in sheet.find_all(picking.columns) or range(sheet.width) if i not in left_out]
    if not chosen:
        raise _no_numbers(sheet, left_out)
    kinds: dict[int, Kind | None] = dict.fromkeys(chosen)
    can_exclude = wanted is None  # a model needs all its columns
    if wanted is not None:
        fitted = dict(zip(wanted.names or (), wanted.kinds or (), strict=False))
        by_place = wanted.kinds if wanted.kinds and len(wanted.kinds) == len(chosen) else None
        kinds = {
            i: by_place[at] if by_place else fitted.get(names[i], "") for at, i in enumerate(chosen)
        }
    weight = None if picking.weights is None else sheet.find(picking.weights)
    parallel_map(cells.why_not_numeric, chosen, threads if cells.rows > 10_000 else 1)
    set_rows_aside(cells, _numeric(kinds, cells))
    if picking.columns is None:
        left_out |= _labels_among(cells, chosen)
        if not (kinds := {i: kind for i, kind in kinds.items() if i not in left_out}):
            raise _no_numbers(sheet, left_out)
    found = dict(zip(kinds, _read(cells, kinds, threads, picking.columns is not None), strict=True))
    if picking.columns is None and isinstance(next(iter(found.values())).kind, Category):
        raise ValueError(f"there are no numeric columns to use: {names[0]!r} holds text")
    wanted = Wanted(
        tuple(names[i] for i in found), tuple(kinds[i] or "" for i in found) if wanted else ()
    )
    table = table_of(list(found.values()), cells.rows, wanted, threads)
    if not picking.is_imputed and len(found) > 1 and not sheet.is_large:
        _note_sparse_columns(found.values(), can_exclude)
    unnamed = {i for i, name in enumerate(sheet.header or ()) if not name.strip()}
    reasons_by_name = {
        names[i]: why
        for i, why in sorted(left_out.items())
        if why not in _ROLES and (why != "empty" or i not in unnamed)
    }
    columns = [i for i, own in found.items() for _ in range(own.values.size // cells.rows)]
    weights = [] if weight is None else [Column(names[weight], _weights(cells, weight))]
    holed = _holed(cells, [*found.values(), *weights])
    if sheet.is_large:
        source: Source = _in_parts(cells, table, found, weight, wanted, threads, holed)
    else:
        source = _in_memory(cells, table, columns, weight, threads)
    is_guessed = picking.columns is None and len(found) > 1
    suspects = [
        name for name, values, _ in found.values() if is_guessed and may_be_a_label(name, values)
    ]
    sample = table.values[:: cells.rows // 10_000 + 1]
    return Picked(cells, source, columns, reasons_by_name, sample, suspects, holed)


def _in_memory(
    cells: CellReader, table: Table, columns: list[int], weight: int | None, threads: int
) -> Source:
    _refuse(cells.sheet, table.values, columns, np.isinf(table.values), "values must be finite")
    table = table._replace(aside=cells.aside if cells.aside.any() else None)
    if weight is None:
        return ArraySource(table, None, threads)
    values, weights = without_missing_weights(table.values, _weights(cells, weight))
    bad = (weights < 0) | np.isinf(weights)
    _refuse(cells.sheet, weights[:, None], [weight], bad, "weights must be finite and not negative")
    return ArraySource(table._replace(values=values), plain(weights), threads)


def _weights(cells: CellReader, i: int) -> Array:
    name, values, kind = as_kind(cells, i, "")
    if kind or values.ndim > 1:
        raise ValueError(
            f"column {name!r} holds {cells.why_not_numeric(i)}; weights must be numbers"
        )
    return values


def _in_parts(
    first: CellReader,
    header: Table,
    found: dict[int, Column],
    weight: int | None,
    wanted: Wanted,
    threads: int,
    holed: set[str],
) -> Source:
    """Reading the parts adds to the columns that are `holed`."""
    sheet, kinds = first.sheet, dict[int, Kind | None]({i: own.kind for i, own in found.items()})
    columns, noted = [*found, *([] if weight is None else [weight])], list(sheet.notes)

    numbers = range(sheet.width) if sheet.is_typed_by_hand else columns
    asides = list[Array]()

    def reader(table: Any, start: int) -> CellReader:
        own = dict(zip(numbers, table.columns, strict=True))
        cells = CellReader(sheet, first.reading, own, start, first)
        set_rows_aside(cells, _numeric(kinds, first))
        return cells

    def levels() -> Iterator[list[Kind]]:
        start, widths = 0, [own.values.size // first.rows for own in found.values()]
        for table in (x for part in sheet.parts for x in part.tables(to_read) if x.num_rows):
            cells, start = reader(table, start), start + table.num_rows
            own = (
                as_levels(cells, i).kind if isinstance(kinds[i], Category) else "" for i in found
            )
            yield [kind for kind, width in zip(own, widths, strict=True) for _ in range(width)]

    to_read = None if sheet.is_typed_by_hand else columns
    if header.has_categories and not wanted.kinds:
        header = with_all_levels(header, levels())
        wanted = Wanted(header.columns, header.kinds)

    def convert(table: Any, start: int) -> Array:
        cells = reader(table, start)
        asides.append(start + np.flatnonzero(cells.aside))
        part = table_of(read := _read(cells, kinds, 1), cells.rows, wanted, 1)
        holed.update(_holed(cells, read))
        values: Array = part.values
        for note in part.unseen:
            warn(f"from {sheet.where(start, None)} on, {note}")
        if values.shape[1] != (d := header.values.shape[1]) and np.isnan(values).all():
            values = np.full((cells.rows, d), np.nan)
        if values.shape[1] != d:
            raise ValueError(f"from {sheet.where(start, None)} on, the vectors have another length")
        return values if weight is None else np.column_stack([values, _weights(cells, weight)])

    dtype = (
        exact_float(header.values.dtype)
        if sheet.kind == "parquet" and weight is None
        else np.float64
    )
    is_dear = sheet.kind != "parquet" or bool(first.reading.exclude_rows)
    conversion = Conversion(to_read, convert, dtype, weight is not None, is_dear)
    if sheet.kind == "npy" and not (first.missing_numbers or first.reading.exclude_rows):
        stored = np.result_type(*{part.array().dtype for part in sheet.parts if part.array})
        conversion = conversion._replace(convert=None, dtype=stored.newbyteorder("="))
    empty = header._replace(values=header.values[:0].astype(conversion.dtype))
    source = PartSource(sheet.parts, empty, conversion, threads)
    sheet.notes = noted + sorted(set(sheet.notes) - set(noted))[:5]
    if any(map(len, asides)):
        aside = np.zeros(sheet.rows, bool)
        aside[np.concatenate(asides)] = True
        source.header = empty._replace(aside=aside)
    try:
        return source.loaded_if_it_fits()
    except InputError as error:  # about a weight
        raise error.respelt(Cell, lambda cell: sheet.where(cell.row, weight)) from None


def described_columns(picked: Picked, share: float = 1.0) -> list[Column]:
    """Every column that a profile can show. Of a large sheet, it has a share of the rows."""
    cells, columns = picked.cells, []
    if picked.sheet.is_large:
        drawn = dict(enumerate(drawn_rows(picked.sheet.parts, share).columns))
        cells = CellReader(picked.sheet, cells.reading, drawn, 0, cells)
    kinds = dict(zip(picked.columns, picked.source.header.kinds, strict=False))
    for i, name in enumerate(picked.sheet.names):
        with contextlib.suppress(ValueError, TypeError):
            if isinstance(kind := kinds.get(i), Category):
                column = as_levels(cells, i, set(GAP_WORDS) - {key.lower() for key in kind.codes})
            elif i in picked.columns:
                column = as_kind(cells, i, kind or "")
            else:
                column = (
                    as_levels(cells, i) if cells.has_leading_zeros(i) else as_found(cells, i, True)
                )
                if column.kind == "" and (
                    why_a_label(cells, i, column.values) or may_be_a_label(name, column.values)
                ):
                    continue
            columns += [column] * (column.values.ndim == 1)
    return columns


def groups_of(cells: CellReader, name: str) -> list[tuple[str, Array]]:
    """Each value of a column, in order of appearance, and its rows. Empty cells are a group too."""
    texts = pc.utf8_trim(texts_of(decoded(cells.sheet.column(cells.sheet.find(name)))), BLANKS)
    levels = pc.unique(texts)
    codes = pc.index_in(texts, levels).to_numpy()
    rows, ends = rows_by_label(codes, len(levels)), [0, *np.cumsum(np.bincount(codes)).tolist()]
    return [
        (level, rows[a:b])
        for level, (a, b) in zip(levels.to_pylist(), itertools.pairwise(ends), strict=True)
    ]
