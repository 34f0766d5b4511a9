"""From the cells of a table to numbers, times and levels, naming any cell that is none."""

import re
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc

from ...base.arrays import Array, Floats, Indices
from ...base.spellings import BLANKS, GAP_WORDS, TRUTHS
from ...base.times import DURATION, TIME
from ...data.arrow import arrow_values, holds_vectors, is_numeric, ordered_levels
from ...data.columns import Column, category_of, column_of
from ...data.levels import FEWEST_WORDS, Category
from ...data.table import Kind
from .cell_text import decoded, holds, is_text, texts_of
from .dates import read_dates
from .reading_options import Reading
from .sheet import Sheet
from .spellings import (
    ACCOUNTING_ZERO,
    ORNAMENT,
    PLAIN_NUMBER,
    is_flagged,
    is_number,
    missing_words,
    number_pattern,
)

SAMPLED_CELLS = 200
MOST_MIXED_LEVELS = 100


class Census(NamedTuple):
    """What a column of text holds."""

    present: int
    dotted: int  # numbers if the decimal mark is a point
    commaed: int  # numbers if it is a comma
    either: int  # numbers of both kinds
    ambiguous: str | None = None  # one of those that has two different values, such as 1,234
    values: Floats | None = None  # if every cell is a number as a program writes it

    @property
    def mark(self) -> str:
        """The decimal mark that the cells prove, if any."""
        if self.dotted == self.commaed == self.either:
            return ""
        return "." if self.dotted >= self.commaed else ","


def _matches(cells: Any, mark: str) -> Any:
    return pc.match_substring_regex(cells, f"^{number_pattern(mark)}$")


def _count(mask: Any) -> int:
    return int(pc.sum(mask).as_py() or 0)


def _cast(cells: Any) -> Floats | None:
    """The values, if a cast reads them, which is far quicker than patterns."""
    try:
        cells[:SAMPLED_CELLS].cast(pa.float64())
        values: Floats = cells.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None
    return values


def _sample(cells: Any) -> list[str]:
    some = cells.take(np.arange(0, len(cells), len(cells) // SAMPLED_CELLS + 1)).drop_null()
    return list((some if len(some) else cells.drop_null()[:SAMPLED_CELLS]).to_pylist())


def _bare(cells: Any) -> Any:
    """Without ornaments, and with any minus as a leading hyphen."""
    if holds(cells, "$€£¥₹%'"):
        cells = pc.replace_substring_regex(
            pc.replace_substring_regex(cells, ACCOUNTING_ZERO, "0"), ORNAMENT, ""
        )
    if holds(cells, "−("):
        cells = pc.replace_substring_regex(
            pc.replace_substring(cells, "−", "-"), r"^\((.*)\)$", r"-\1"
        )
    # A ledger's minus comes last, but so does a census's "or less", always after one whole number.
    signed = pc.unique(cells.filter(pc.ends_with(cells, "-"))).to_pylist()
    if len(signed) > 1 or (signed and re.search(r"[.,]\d\d?-$", signed[0])):
        return pc.replace_substring_regex(cells, "^([0-9].*)-$", r"-\1")
    return cells


class CellReader:
    """Reads some of a sheet's rows. What it learns of one column's numbers settles another's."""

    def __init__(
        self,
        sheet: Sheet,
        reading: Reading,
        cells: dict[int, Any],
        first: int = 0,
        earlier: "CellReader | None" = None,
    ) -> None:
        """`cells` are columns by number, from row `first`. An `earlier` reader lends its marks."""
        self.sheet, self.reading, self.first, self.earlier = sheet, reading, first, earlier
        self.cells = {i: decoded(column) for i, column in cells.items()}
        self.orders = {
            i: ordered_levels(column)
            for i, column in cells.items()
            if pa.types.is_dictionary(column.type)
        }
        self.rows = len(next(iter(cells.values())))
        self.missing = pa.array(missing_words(reading.na))
        self.missing_numbers = [
            float(text)
            for word in reading.na or ()
            if re.match(PLAIN_NUMBER, text := word.strip().replace(",", "."))
        ]
        self.aside = np.zeros(self.rows, bool)  # rows that are no data
        self._present: dict[int, Any] = {}
        self._censuses: dict[int, Census] = {}

    def is_text(self, i: int) -> bool:
        return is_text(self.cells[i])

    def set_aside(self, rows: list[int]) -> None:
        self.aside[rows] = True
        self._present.clear()
        self._censuses.clear()

    def present(self, i: int) -> Any:
        """A column's text without its padding, or null where it is missing."""
        if i not in self._present:
            trimmed = pc.utf8_trim(texts_of(self.cells[i]), BLANKS)
            is_absent = pc.or_(
                pc.is_in(pc.ascii_lower(trimmed), self.missing), pa.array(self.aside)
            )
            self._present[i] = (
                pa.chunked_array([pc.if_else(is_absent, None, trimmed)])
                if isinstance(trimmed, pa.Array)
                else pc.if_else(is_absent, None, trimmed)
            )
        return self._present[i]

    def _given_mark(self, i: int) -> str | None:
        if i in self.sheet.dotted or (
            self.sheet.kind == "json" and self._cast_column(i) is not None
        ):
            return "."
        return self.reading.decimal or (self.earlier and self.earlier.census(i).mark) or None

    def _cast_column(self, i: int) -> Floats | None:
        values = _cast(self.cells[i])
        return _cast(self.present(i)) if values is None else values

    def _quick_census(self, i: int) -> Census | None:
        """For numbers with nothing but digits and a decimal mark that is not in doubt."""
        given, values, mark = self._given_mark(i), self._cast_column(i), "."
        if values is None and given != "." and not holds(self.cells[i], "."):
            values, mark = _cast(pc.replace_substring(self.present(i), ",", ".")), ","
        if values is None:
            return None
        count, other = int(np.count_nonzero(values == values)), "," if mark == "." else "."
        if not holds(self.cells[i], mark):
            return Census(count, count, count, count, None, values)
        commas_taken = self.sheet.style.separator == "," and self.sheet.width > 1 and mark == "."
        is_shown = any(
            mark in cell and not re.fullmatch(number_pattern(other), cell)
            for cell in self.cells[i][:20].to_pylist()
            if cell and is_number(cell)
        )
        if given == other or not (given or commas_taken or is_shown):
            return None
        return Census(count, count * (mark == "."), count * (mark == ","), 0, None, values)

    def _census(self, i: int) -> Census:
        if quick := self._quick_census(i):
            return quick
        cells = self.present(i)
        count, some = len(cells) - cells.null_count, _sample(cells)
        if 4 * sum(map(is_number, some)) < len(some):
            return Census(count, 0, 0, 0)
        dotted, commaed = (_matches(bare := _bare(cells), "."), _matches(bare, ","))
        both = bare.filter(pc.and_(dotted, commaed))
        ambiguous = pc.min(both.filter(pc.match_substring_regex(both, "[.,]"))).as_py()
        return Census(count, _count(dotted), _count(commaed), len(both), ambiguous)

    def census(self, i: int) -> Census:
        if i not in self._censuses:
            self._censuses[i] = self._census(i)
        return self._censuses[i]

    def has_leading_zeros(self, i: int) -> bool:
        if not self.is_text(i) or (self.census(i).mark and self.census(i).values is not None):
            return False
        return bool(
            pc.any(
                pc.match_substring_regex(
                    self.cells[i].filter(pc.starts_with(self.cells[i], "0")), "^0[0-9]+$"
                )
            ).as_py()
        )

    def why_not_numeric(self, i: int) -> str | None:
        """Why a column is no measurement, or None if most of it is numbers."""
        kind = self.cells[i].type
        if not self.is_text(i):
            if is_numeric(kind):
                return None
            words = (
                "vectors"
                if holds_vectors(kind)
                else "durations"
                if pa.types.is_duration(kind)
                else "times"
                if pa.types.is_temporal(kind)
                else None
            )
            return words or (
                "true or false"
                if pa.types.is_boolean(kind)
                else "nested values"
                if pa.types.is_nested(kind)
                else str(kind)
            )
        census = self.census(i)
        if not census.present:
            return "empty"
        if 2 * (census.dotted + census.commaed - census.either) >= census.present:
            return None
        some = _sample(self.present(i))
        flagged = [cell for cell in some if is_flagged(cell) and not is_number(cell)]
        if flagged and 2 * (len(flagged) + sum(map(is_number, some))) > len(some):
            return f"numbers with a unit or flag, such as {flagged[0]!r}"
        return "text"

    def _mark(self, i: int) -> str:
        """The column's decimal mark: as given, or as its cells show, or else the others'."""
        census, given = self.census(i), self._given_mark(i)
        if given or census.mark or census.ambiguous is None:
            return given or census.mark or "."
        known = self.earlier or self
        marks = {
            known.census(j).mark
            for j in known.cells
            if known.is_text(j) and not known.why_not_numeric(j)
        } - {""}
        if (
            not marks
            and "," in census.ambiguous
            and self.sheet.style.separator == ","
            and holds(self.cells[i], "$£")
        ):
            return "."
        if not marks and "." in census.ambiguous and self.sheet.style.separator != ";":
            # Decimals come all of one length or without trailing zeros, unlike 950 and 1.200.
            bare = _bare(self.present(i))
            if not all(
                _count(pc.match_substring_regex(bare, p)) for p in ("^-?[0-9]+$", "[.][0-9][0-9]0")
            ):
                return "."
        if len(marks) != 1:
            raise ValueError(
                f"column {self.sheet.names[i]!r} has numbers such as {census.ambiguous!r}, "
                "whose decimal mark is ambiguous; pass --decimal . or --decimal ,"
            )
        return marks.pop()

    def lenient_numbers(self, i: int) -> Array:
        """With NaN for any cell that is no number."""
        if not self.is_text(i):
            return arrow_values(self.cells[i], f"column {self.sheet.names[i]!r}")
        if (values := self.census(i).values) is not None:
            return values
        mark, bare = self._mark(i), _bare(self.present(i))
        digits = pc.replace_substring_regex(
            pc.if_else(_matches(bare, mark), bare, None), f"[^-+0-9eE{mark}]", ""
        )
        values = pc.replace_substring(digits, ",", ".").cast(pa.float64()).to_numpy()
        return np.asarray(values)

    def strays(self, i: int, values: Array) -> Indices:
        """The rows that have text, but none of these values."""
        if not self.is_text(i) or values is self.census(i).values:
            return np.empty(0, np.int64)
        return np.flatnonzero(np.isnan(values) & self.present(i).is_valid().to_numpy())

    def _refuse_strays(self, i: int, values: Array, wanted: str, options: str) -> None:
        for row in self.strays(i, values)[:1].tolist():
            place, cell = self.sheet.where(self.first + row, i), self.cells[i][row].as_py()
            raise ValueError(
                f"{place} is {cell[:60]!r}, not {wanted}; correct it, or pass {options}"
            )

    def _finished(self, column: Column) -> Column:
        values, absent = column.values, self.aside
        if self.missing_numbers and column.kind == "":
            values = np.where(np.isin(values, self.missing_numbers), np.nan, values)
        return column._replace(
            values=np.where(absent, np.nan, values.T).T if absent.any() else values
        )

    def numbers(self, i: int) -> Column:
        """Or vectors, times or durations, where the file's own types say so."""
        values = self.lenient_numbers(i)
        self._refuse_strays(
            i,
            values,
            "a number",
            "--na with that word, --exclude with the column, --decimal or --header-row",
        )
        return self._finished(column_of(self.sheet.names[i], values))

    def times(self, i: int) -> Column | None:
        """None if the column is not mostly times."""
        if not self.is_text(i):
            kind = self.cells[i].type
            return (
                self.numbers(i)
                if pa.types.is_temporal(kind) and not pa.types.is_time(kind)
                else None
            )
        if (seconds := read_dates(self.present(i), self.sheet.names[i])) is None:
            return None
        self._refuse_strays(i, seconds, "a date", "--na with that word")
        return Column(self.sheet.names[i], seconds, TIME)

    def levels(self, i: int, gap_words: Collection[str] = GAP_WORDS) -> Column:
        """The words of --na are missing too."""
        cells, order = self.cells[i], self.orders.get(i)
        values = pc.unique(cells).drop_null() if order is None else pa.array(order, cells.type)
        gaps = {*gap_words, *(word.strip().lower() for word in self.reading.na or ())}
        is_level = [str(x).strip(BLANKS).lower() not in gaps for x in values.to_pylist()]
        values = values.filter(pa.array(is_level, pa.bool_()))
        places = np.where(self.aside, -1, pc.index_in(cells, values).fill_null(-1).to_numpy())
        if order is None:  # without those that only the rows set aside have
            used, places = np.unique(np.append(-1, places), return_inverse=True)
            values, places = values.take(used[1:]), places[1:] - 1
        return category_of(self.sheet.names[i], values.to_pylist(), places, order is not None)

    def _mixes_numbers_and_words(self, i: int) -> bool:
        """As sizes such as 38 and S do, unlike measurements with some slips or flags."""
        if not self.is_text(i) or self.census(i).values is not None:
            return False
        census, distinct = self.census(i), pc.unique(self.present(i)).drop_null()
        words = census.present - (census.dotted + census.commaed - census.either)
        are_few = len(distinct) <= min(MOST_MIXED_LEVELS, census.present / 2)
        return words >= FEWEST_WORDS * census.present and are_few

    def _truths(self, i: int) -> Column | None:
        """As 0 and 1, if the column is text that is all true or false."""
        if not self.is_text(i) or self.census(i).values is not None:
            return None
        places = pc.index_in(pc.ascii_lower(self.present(i)), pa.array(TRUTHS))
        if places.null_count > self.present(i).null_count:
            return None
        return Column(self.sheet.names[i], places.cast(pa.float64()).to_numpy())

    def named(self, i: int) -> Column:
        """A column that the user has asked for, which may be a category."""
        if self.orders.get(i) is not None or self._mixes_numbers_and_words(i):
            return self.times(i) or self.levels(i)
        return self.column(i)

    def column(self, i: int, kind: Kind | None = None) -> Column:
        """As a model has it or, with no `kind`, as whatever it holds."""
        why, name = self.why_not_numeric(i) if kind is None else None, self.sheet.names[i]
        if kind == "" or kind == DURATION or (kind is None and why in (None, "vectors")):
            if not self.is_text(i) and (why := self.why_not_numeric(i)) in (
                "nested values",
                "binary",
            ):
                raise ValueError(f"column {name!r} holds {why}; it must be numbers")
            return self._truths(i) or self.numbers(i)
        if isinstance(kind, Category):  # which knows the words that are its levels
            return self.levels(i, ())
        if times := self.times(i):
            return times
        if why in ("text", "true or false"):
            return self.levels(i)
        if kind:
            return self.numbers(i)._replace(kind="")
        raise ValueError(
            f"column {name!r} "
            + (
                "is empty"
                if why == "empty"
                else f"holds {why}; it must be plain numbers, times or levels"
            )
        )
