"""Reading a column as what it holds, or as what a model takes it for: numbers, times or levels."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc

from ...base.spellings import BLANKS, GAP_WORDS, TRUTHS
from ...base.times import DURATION, TIME
from ...data.columns import Column, category_of
from ...data.levels import FEWEST_WORDS, Category
from ...data.table import Kind
from .cell_text import texts_of
from .cells import CellReader
from .dates import read_dates

MOST_MIXED_LEVELS = 100


def _times(cells: CellReader, i: int) -> Column | None:
    """None if the column is not mostly times."""
    name, kind = cells.sheet.names[i], cells.cells[i].type
    if not cells.is_text(i):
        return (
            cells.numbers(i) if pa.types.is_temporal(kind) and not pa.types.is_time(kind) else None
        )
    if (seconds := read_dates(cells.present(i), name)) is None:
        return None
    cells.refuse_strays(i, seconds, "a date", "--na with that word")
    return Column(name, seconds, TIME)


def _gap_words(cells: CellReader) -> Collection[str]:
    """Those that are missing in a column of text. NA is a level if gaps are marked otherwise."""
    if not cells.sheet.is_typed_by_hand:  # such formats have null
        return ()
    marks = set[str]()
    for i in cells.cells:
        if not cells.is_text(i):
            marks.update([""] * bool(cells.cells[i].null_count))
        elif cells.present(i).null_count > np.count_nonzero(cells.aside):
            is_gap = pc.and_(cells.present(i).is_null(), pa.array(~cells.aside))
            gaps = pc.unique(texts_of(cells.cells[i]).filter(is_gap)).to_pylist()
            own = {gap.strip(BLANKS).lower() for gap in gaps} & set(GAP_WORDS)
            marks |= own - {"na"} if cells.why_not_numeric(i) == "text" else own
    return set(GAP_WORDS) - {"na"} if marks and "na" not in marks else GAP_WORDS


def as_levels(cells: CellReader, i: int, gap_words: Collection[str] | None = None) -> Column:
    """The words of --na are missing too."""
    column, order = cells.cells[i], cells.orders.get(i)
    values = pc.unique(column).drop_null() if order is None else pa.array(order, column.type)
    words = [str(value).strip(BLANKS).lower() for value in values.to_pylist()]
    if gap_words is None:
        gap_words = _gap_words(cells) if set(GAP_WORDS).intersection(words) else ()
    gaps = set(cells.reading.missing_words(list(gap_words)))
    values = values.filter(pa.array([word not in gaps for word in words], pa.bool_()))
    places = np.where(cells.aside, -1, pc.index_in(column, values).fill_null(-1).to_numpy())
    if order is None:  # without those that only the rows set aside have
        used, places = np.unique(np.append(-1, places), return_inverse=True)
        values, places = values.take(used[1:]), places[1:] - 1
    return category_of(cells.sheet.names[i], values.to_pylist(), places, order is not None)


def _mixes_numbers_and_words(cells: CellReader, i: int) -> bool:
    """As sizes such as 38 and S do, unlike measurements with some slips or flags."""
    if not cells.is_text(i) or cells.census(i).values is not None or cells.vectors(i) is not None:
        return False
    census, distinct = cells.census(i), pc.unique(cells.present(i)).drop_null()
    words = census.present - (census.dotted + census.commaed - census.either)
    are_few = len(distinct) <= min(MOST_MIXED_LEVELS, census.present / 2)
    return words >= FEWEST_WORDS * census.present and are_few


def _truths(cells: CellReader, i: int) -> Column | None:
    """As 0 and 1, if the column is text that is all true or false."""
    if not cells.is_text(i) or cells.census(i).values is not None:
        return None
    places = pc.index_in(pc.ascii_lower(cells.present(i)), pa.array(TRUTHS))
    if places.null_count > cells.present(i).null_count:
        return None
    return Column(cells.sheet.names[i], places.cast(pa.float64()).to_numpy())


def as_found(cells: CellReader, i: int, may_be_mixed: bool) -> Column:
    """As whatever it holds. Numbers beside words `may_be_mixed` into a category."""
    name, why = cells.sheet.names[i], cells.why_not_numeric(i)
    if why == "empty":
        raise ValueError(f"column {name!r} is empty")
    is_mixed = may_be_mixed and (
        cells.orders.get(i) is not None or _mixes_numbers_and_words(cells, i)
    )
    if why in (None, "vectors", "lists") and not is_mixed:
        return cells.numbers(i)
    if times := _times(cells, i):
        return times
    if is_mixed or why in ("text", "true or false"):
        return as_levels(cells, i)
    raise ValueError(f"column {name!r} holds {why}; it must be plain numbers, times or levels")


def as_kind(cells: CellReader, i: int, kind: Kind) -> Column:
    """As a model has it, if it can be read so."""
    if isinstance(kind, Category):  # which knows the words that are its levels
        return as_levels(cells, i, ())
    if kind not in ("", DURATION):
        return _times(cells, i) or cells.numbers(i)._replace(kind="")
    if not cells.is_text(i) and (why := cells.why_not_numeric(i)) in ("nested values", "binary"):
        raise ValueError(f"column {cells.sheet.names[i]!r} holds {why}; it must be numbers")
    return _truths(cells, i) or cells.numbers(i)
