"""Rows of a typed table that are no data: units, notes, repeated headers and totals."""

import functools
from collections.abc import Iterator, Sequence

import numpy as np
from pyarrow import compute as pc

from ...base.arrays import Array, Floats
from .cell_text import texts_of
from .cells import CellReader
from .sheet import Sheet
from .spellings import STATISTIC, TOTAL, is_error, is_number, is_unit, names_a_source, starts_a_note

MOST_FOOTNOTES, MOST_EXAMINED = 20, 2000  # rows
MOST_SUBTOTALLED = 200_000  # rows, among which totals are sought by their arithmetic alone
# Digits that must agree, in all the columns together, for a row that is not called a total.
CERTAIN_AT_AN_END, CERTAIN_WITHIN = 3.0, 7.0


def _texts(cells: CellReader, rows: Sequence[int]) -> list[tuple[str, ...]]:
    columns = (
        texts_of(column.take(np.array(rows, np.int64))).to_pylist()
        for column in cells.cells.values()
    )
    return list(zip(*columns, strict=True))


def _is_apart(sheet: Sheet, row: int) -> bool:
    return bool(row and sheet.line_of and sheet.line_of(row) > sheet.line_of(row - 1) + 1)


def _footnotes(cells: CellReader) -> Iterator[int]:
    """From the last row up, for as long as they are notes, even if they hold a number."""
    rows = range(cells.rows - 1, max(cells.rows - MOST_FOOTNOTES, 1), -1)
    if not any(
        starts_a_note(text) or names_a_source(text)
        for text in texts_of(cells.cells[0][-MOST_FOOTNOTES:]).to_pylist()
    ):
        return
    is_usual = any(map(starts_a_note, texts_of(cells.cells[0][:2]).to_pylist()))
    for row, texts in zip(rows, _texts(cells, rows), strict=True):
        if starts_a_note(texts[0]) and not is_usual:
            is_full = all(text.strip() for text in texts) and any(map(is_number, texts))
            if is_full and not (
                names_a_source(texts[0]) or _is_apart(cells.sheet, cells.first + row)
            ):
                return
            yield row
        elif any(map(is_number, texts)) or all(text.strip() for text in texts):
            return


def _kind_of_note(sheet: Sheet, row: int, texts: tuple[str, ...], numeric: list[int]) -> str | None:
    filled = [text for text in texts if text.strip()]
    if sheet.header and [text.strip() for text in texts] == [name.strip() for name in sheet.header]:
        return "repeats the header"
    if any(is_number(texts[i]) for i in numeric):
        return None
    cells = [texts[i] for i in numeric if texts[i].strip()]
    if not row and sheet.header and 2 * sum(map(is_unit, cells)) > len(cells):
        return "holds units"
    is_lone = len(texts) > 1 and filled == [texts[0]] and not is_error(texts[0])
    return "is a note" if filled and (is_lone or starts_a_note(filled[0])) else None


def _note(cells: CellReader, found: dict[int, str]) -> None:
    for kind in dict.fromkeys(found.values()):
        rows = sorted(row for row, own in found.items() if own == kind)
        text = ", ".join(text for text in _texts(cells, rows[:1])[0] if text.strip())[:60]
        more = f", as {'was' if len(rows) == 2 else 'were'} {len(rows) - 1:,} more" * (
            len(rows) > 1
        )
        cells.sheet.notes.append(
            f"Row {cells.first + rows[0] + 1} {kind} ({text!r}), so it was skipped{more}."
        )
    if found:
        cells.set_aside(list(found))


def set_notes_aside(cells: CellReader, numeric: list[int]) -> None:
    """`cells` must have every column."""
    sheet, is_last = cells.sheet, cells.first + cells.rows == cells.sheet.rows
    found = dict.fromkeys(_footnotes(cells), "is a note") if is_last else {}
    odd = [i for i in numeric if cells.is_text(i) and cells.census(i).values is None]
    masks = (
        pc.invert(pc.match_substring_regex(cells.present(i), r"^\D{0,4}\d[^a-zA-Z]*$")).fill_null(
            False
        )
        for i in odd
    )
    rows = (
        np.flatnonzero(functools.reduce(pc.or_, masks).to_numpy())[:MOST_EXAMINED].tolist()
        if odd
        else []
    )
    for row, texts in zip(rows, _texts(cells, rows) if rows else (), strict=True):
        if kind := _kind_of_note(sheet, cells.first + row, texts, numeric):
            found[row] = kind
    _note(cells, found)


@np.errstate(all="ignore")
def _agreement(values: Floats, sums: Floats, tolerance: float) -> Floats:
    """To how many digits, in all their columns, rows equal sums."""
    grain = np.where(values % 1 == 0, 0.5, 1e-4 * np.abs(values))
    errors = np.abs(values - sums) / np.abs(values)
    digits = -np.log10(np.maximum(errors, grain / np.abs(values)))
    agreement: Floats = np.where(errors <= tolerance, np.maximum(digits, 0.1), 0).sum(axis=-1)
    return agreement


def _called_totals(
    cells: CellReader, values: Floats, labels: list[int]
) -> tuple[list[int], list[int]]:
    """The rows that are called totals and add up, and those that only have the name."""
    masks = [pc.match_substring_regex(cells.cells[i], TOTAL).fill_null(False) for i in labels]
    rows = np.flatnonzero(
        functools.reduce(pc.or_, masks).to_numpy() & ~cells.aside & values.any(axis=1)
    )
    if not len(rows) or len(rows) > MOST_EXAMINED or len(rows) == len(values):
        return [], []
    plain_rows = values.copy()
    plain_rows[rows] = 0
    sums = np.vstack([np.zeros(values.shape[1]), np.cumsum(plain_rows, axis=0)])[[0, *rows, -1]]
    adding = [
        _agreement(
            values[row], np.vstack([np.abs(sums - sums[i]) * np.sign(values[row]), sums[-1]]), 0.01
        ).any()
        for i, row in enumerate(rows, 1)
    ]
    return rows[adding].tolist(), rows[np.logical_not(adding)].tolist()


@np.errstate(all="ignore")
def _closing_statistics(cells: CellReader, values: Floats, label: int) -> list[int]:
    """The last rows, if they are named for a statistic or not at all, and hold one of the rest."""
    names = texts_of(cells.cells[label])
    is_blank = pc.equal(pc.utf8_trim_whitespace(names), "").to_numpy()
    is_named = pc.match_substring_regex(names, f"{STATISTIC}|{TOTAL}").to_numpy()
    is_filled = np.count_nonzero(values, axis=1) > 0
    is_plain = is_filled & ~(is_named | is_blank)
    end = len(values) - int(np.argmax(is_plain[::-1]))
    body, rows = values[:end][is_filled[:end]], np.flatnonzero(is_filled[end:]) + end
    if len(body) < 3 or not 0 < len(rows) <= MOST_FOOTNOTES or (is_blank & is_filled)[:end].any():
        return []
    body = body[~is_named[:end][is_filled[:end]]]
    sums, counts = body.sum(axis=0), np.count_nonzero(body, axis=0)
    spreads = [body.std(axis=0, ddof=lost) for lost in (0, 1)]
    known = np.vstack([sums / counts, counts, np.quantile(body, [0, 0.5, 1], axis=0), *spreads])
    return [
        row
        for row in rows.tolist()
        if _agreement(values[row], *((sums, 1e-3) if is_blank[row] else (known, 0.03))).any()
    ]


def _unnamed_totals(values: Floats) -> list[int]:
    """Rows that equal the sum of those since the last total, or of all the others."""
    rows, found = np.flatnonzero(values.any(axis=1)), list[int]()
    if len(rows) < 4:
        return found
    start, own = 0, values[rows]
    before = np.cumsum(own, axis=0) - own if len(rows) <= MOST_SUBTOTALLED else own[:0]
    while start + 2 < len(before) and len(found) < MOST_EXAMINED:
        ahead = slice(start + 2, start + 5000)
        needed = CERTAIN_WITHIN if not found else CERTAIN_AT_AN_END
        if not len(
            hits := np.flatnonzero(
                _agreement(own[ahead], before[ahead] - before[start], 1e-3) >= needed
            )
        ):
            break
        found.append(start := start + 2 + int(hits[0]))
        start += 1
    rest = np.delete(own, found, axis=0).sum(axis=0)
    for end in {0, len(rows) - 1} - set(found):
        is_doubling = _agreement(own[end], 2 * own[1 if end == 0 else end - 1], 1e-3) > 0
        if _agreement(own[end], rest - own[end], 1e-3) >= CERTAIN_AT_AN_END and not is_doubling:
            found.append(end)
    return sorted(rows[found].tolist())


def set_totals_aside(cells: CellReader, values: Array, labels: list[int]) -> bool:
    """Returns whether there may be any. Without a column of `labels`, every row is data."""
    if not labels or not values.size:
        return False
    values = np.nan_to_num(values[:, :16].astype(np.float64), posinf=0, neginf=0)
    closing = [] if cells.sheet.is_large else _closing_statistics(cells, values, labels[0])
    values[closing] = 0
    totals, doubtful = _called_totals(cells, values, labels[:3])
    values[totals] = 0
    totals += [] if cells.sheet.is_large else _unnamed_totals(values)
    for row in [row for row in doubtful if row not in totals]:
        if (
            cells.first + row >= cells.sheet.rows - MOST_FOOTNOTES
            and not values[row + 1 :].any()
            and len(doubtful) == 1
        ):
            _note(cells, {row: "is called a total"})
        elif row == doubtful[0]:
            cells.sheet.notes.append(
                f"Row {cells.first + row + 1} is called a total but does not add up, so it "
                "was used; delete it if it is no data."
            )
    _note(cells, dict.fromkeys(totals, "is a total of others"))
    _note(cells, dict.fromkeys(closing, "is a total or statistic of others"))
    return bool(totals or doubtful or closing)
