"""Rows that are no data: those the user names, notes without numbers, and proven totals."""

import contextlib
from collections.abc import Sequence

import numpy as np
from pyarrow import compute as pc

from ...base.arrays import Array, Floats
from .cell_text import texts_of
from .cells import CellReader
from .labels import why_a_label
from .spellings import SUSPECT, TOTAL, is_missing, is_number, starts_a_note
from .totals import Ledger, may_hold_totals

MOST_EXAMINED, MOST_NAMED, ALWAYS_SUMMED = 2000, 5, 5000  # rows
MOST_SUMMED, LABEL_COLUMNS = 64, 4  # the first columns, in which sums and labels are looked for


def _texts(cells: CellReader, rows: Sequence[int]) -> list[tuple[str, ...]]:
    places = np.array(rows, np.int64)
    columns = (texts_of(own.take(places)).to_pylist() for own in cells.cells.values())
    return list(zip(*columns, strict=True)) if len(rows) else []


def _note(cells: CellReader, rows: list[int], words: str) -> None:
    """In the words, {} stands for the rows' numbers."""
    if rows:
        text = ", ".join(text for text in _texts(cells, rows[:1])[0] if text.strip())[:60]
        numbers = [str(cells.first + row + 1) for row in rows]
        more = f" So it is with {len(rows) - 1:,} more." * (len(rows) > 1)
        said = words.format(",".join(numbers[:MOST_NAMED]))
        cells.sheet.notes.append(f"Row {numbers[0]} ({text!r}) {said}.{more}")


def _set_aside(cells: CellReader, rows: list[int], reason: str) -> None:
    _note(cells, rows, f"{reason}, so it was skipped; --keep-rows keeps it")
    cells.set_aside(rows)


def _set_notes_aside(cells: CellReader, numeric: list[int]) -> None:
    header, firsts = cells.sheet.header and cells.sheet.heading[0], texts_of(cells.cells[0])
    is_odd = (
        np.logical_and.reduce([np.isnan(cells.lenient_numbers(i)) for i in numeric[:MOST_SUMMED]])
        | pc.equal(firsts, (header or [""])[0] or None).fill_null(False).to_numpy()
    )
    rows = np.flatnonzero(is_odd & ~cells.aside & pc.not_equal(firsts, "").to_numpy()).tolist()
    rows = rows[:MOST_EXAMINED] + rows[MOST_EXAMINED:][-MOST_EXAMINED:]
    repeats, notes = [], []
    for row, texts in zip(rows, _texts(cells, rows), strict=True):
        is_lone = 0 in numeric and len(texts) > 1 and not "".join(texts[1:]).strip()
        if header and [text.strip() for text in texts] == [name.strip() for name in header]:
            repeats.append(row)
        elif not any(map(is_number, texts)) and (
            starts_a_note(texts[0]) or (is_lone and cells.present(0)[row].is_valid)
        ):
            notes.append(row)
    _set_aside(cells, repeats, "repeats the header")
    _set_aside(cells, notes, "is a note")


def _labelled(cells: CellReader, pattern: str) -> Array:
    """Which rows have such a label. Under numeric labels, it is text in a column of numbers."""
    found = np.zeros(cells.rows, bool)
    for i in range(min(cells.sheet.width, LABEL_COLUMNS)):
        if cells.is_text(i) and not (i and is_number(cells.cells[i][cells.rows // 2].as_py())):
            found |= pc.match_substring_regex(cells.cells[i], pattern).fill_null(False).to_numpy()
    return found & ~cells.aside


def _has_odd_label(cells: CellReader, row: int) -> bool:
    """Whether it alone lacks one, or has a word among numbers, or starts like a note."""
    if not cells.is_text(0):
        return bool(cells.cells[0].null_count == 1 and not cells.cells[0][row].is_valid)
    label, usual = (cells.cells[0][at].as_py().strip() for at in (row, row // 2))
    if not label:
        return cells.census(0).present == np.count_nonzero(~cells.aside) - 1
    return starts_a_note(label) or (
        is_number(usual) and not (is_number(label) or is_missing(label))
    )


def _measures(cells: CellReader, is_suspect: Array) -> Floats:
    """Every column of numbers that is no label, whichever are in use."""
    columns = []
    for i in [i for i in cells.cells if not cells.why_not_numeric(i)][:MOST_SUMMED]:
        with contextlib.suppress(ValueError):  # its decimal mark is in doubt
            values = cells.lenient_numbers(i)
            is_pivot = i == 0 and np.isnan(values[is_suspect]).any()
            if not (is_pivot or why_a_label(cells, i, values[~is_suspect])):
                columns.append(values)
    return np.column_stack(columns or [np.zeros(cells.rows)])


def _totals_among(
    cells: CellReader, values: Floats, is_suspect: Array
) -> tuple[list[int], list[int]]:
    """The rows that are proven totals, and those that only look like one."""
    values = np.nan_to_num(values.astype(np.float64), copy=False, posinf=0, neginf=0)
    values[cells.aside] = 0
    is_live, ledger = np.logical_or.reduce(values != 0, axis=1), Ledger(values)
    plain = np.flatnonzero(is_live & ~is_suspect)
    totals = ledger.subtotals(plain) or ledger.subtotals(plain[::-1])
    values[totals], is_live[totals] = 0, False
    suspects, alike = np.flatnonzero(is_suspect & is_live)[-MOST_EXAMINED:], list[int]()
    if len(suspects):
        totals += ledger.labelled_totals(suspects, _labelled(cells, TOTAL)[suspects])
        is_live[totals] = False
    if not cells.sheet.is_large:
        has_labels = any(cells.why_not_numeric(i) for i in list(cells.cells)[:LABEL_COLUMNS])
        grand, alike = ledger.grand_totals(np.flatnonzero(is_live), has_labels)
        totals += grand
    return sorted(totals), sorted({*suspects.tolist(), *alike} - set(totals))


def _totals(cells: CellReader, numeric: list[int]) -> tuple[list[int], list[int]]:
    """The rows that are proven totals, and those that only look like one."""
    is_suspect, last = _labelled(cells, SUSPECT), cells.rows - 1 - int(np.argmin(cells.aside[::-1]))
    is_suspect[last] |= cells.first + cells.rows == cells.sheet.rows and _has_odd_label(cells, last)
    # The columns in use are already read, and nearly always show that there is nothing to find.
    shown = (may_hold_totals(cells.lenient_numbers(i)) for i in numeric[:LABEL_COLUMNS])
    if cells.rows <= ALWAYS_SUMMED or is_suspect.any() or any(shown):
        return _totals_among(cells, _measures(cells, is_suspect), is_suspect)
    return [], []


@np.errstate(all="ignore")
def set_rows_aside(cells: CellReader, numeric: list[int]) -> None:
    """`numeric` are the columns in use that hold numbers."""
    first, stop = cells.first, cells.first + cells.rows
    excluded = [
        row - first
        for rows in cells.reading.excluded_rows
        for row in range(max(rows.start, first), min(rows.stop, stop))
    ]
    if cells.reading.keeps_rows or not cells.sheet.is_typed_by_hand:
        return cells.set_aside(excluded)
    # A total may sum the excluded rows or not.
    earlier = set(_totals(cells, numeric)[0] if excluded else ()).difference(excluded)
    cells.set_aside(excluded)
    if numeric:
        _set_notes_aside(cells, numeric)
    totals, alike = _totals(cells, numeric)
    _set_aside(cells, sorted(earlier.union(totals)), "is a total of others")
    advice = "was used; if it is no data, pass --exclude-rows {}"
    alike = [row for row in alike if row not in earlier]
    return _note(cells, alike, f"looks like a total, a statistic or a note, but {advice}")
