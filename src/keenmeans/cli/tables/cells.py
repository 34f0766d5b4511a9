"""What the cells of a table hold, and their numbers, naming any cell that is none."""

import contextlib
import re
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc

from ...base.arrays import Array, Floats, Indices
from ...base.spellings import BLANKS
from ...data.arrow import arrow_values, holds_vectors, is_numeric, ordered_levels
from ...data.columns import Column, column_of
from .cell_text import decoded, holds, is_text, texts_of
from .reading_options import Reading
from .sheet import Sheet
from .spellings import (
    ACCOUNTING_ZERO,
    ORNAMENT,
    PLAIN_NUMBER,
    is_flagged,
    is_number,
    number_pattern,
)

SAMPLED_CELLS = 200
EVEN_SHARE = 0.75  # of lists with one length, so that they are vectors and the rest are mistakes
_TYPE_WORDS = (
    (pa.types.is_duration, "durations"),
    (pa.types.is_temporal, "times"),
    (pa.types.is_boolean, "true or false"),
    (pa.types.is_nested, "nested values"),
)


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
        self.missing = pa.array(reading.missing_words())
        self.missing_numbers = [
            float(text)
            for word in reading.na or ()
            if re.match(PLAIN_NUMBER, text := word.strip().replace(",", "."))
        ]
        self.aside = np.zeros(self.rows, bool)  # rows that are no data
        self._present: dict[int, Any] = {}
        self._vectors: dict[int, Any] = {}
        self._numbers: dict[int, Array] = {}
        self._censuses: dict[int, Census] = {}

    def is_text(self, i: int) -> bool:
        return is_text(self.cells[i])

    def set_aside(self, rows: list[int]) -> None:
        if rows:
            self.aside[rows] = True
            self.sheet.aside[self.first] = int(self.aside.sum())
            self._present.clear()
            self._censuses.clear()
            self._numbers.clear()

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

    def vectors(self, i: int) -> Any:
        """The column as lists of numbers, if it is those or is text such as [1.5, 2]; or None."""
        cells = self.cells[i]
        if not self.is_text(i):
            return cells if holds_vectors(cells.type) else None
        if i not in self._vectors:
            self._vectors[i], some = (
                None,
                cells.drop_null()[:SAMPLED_CELLS] if cells.null_count else cells[:SAMPLED_CELLS],
            )
            if (
                pc.any(pc.starts_with(some, "[")).as_py()
                and pc.all(pc.starts_with(self.present(i), "[")).as_py()
            ):
                items = pc.replace_substring(pc.utf8_trim(self.present(i), "[] "), ",", " ")
                with contextlib.suppress(pa.ArrowInvalid):
                    numbers = pc.ascii_split_whitespace(pc.replace_substring(items, "null", "nan"))
                    self._vectors[i] = numbers.cast(pa.list_(pa.float64()))
        return self._vectors[i]

    def why_not_numeric(self, i: int) -> str | None:
        """Why a column is no measurement, or None if most of it is numbers."""
        kind = self.cells[i].type
        if is_numeric(kind):
            return None
        if (vectors := self.vectors(i)) is not None:
            lengths = pc.list_value_length(vectors).drop_null()
            usual = pc.mode(lengths).to_pylist()
            are_even = usual and usual[0]["count"] >= EVEN_SHARE * len(lengths)
            return "vectors" if are_even and usual[0]["mode"] > 1 else "lists"
        if not self.is_text(i):
            return next((words for test, words in _TYPE_WORDS if test(kind)), str(kind))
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
        if i not in self._numbers:
            self._numbers[i] = self._lenient_numbers(i)
        return self._numbers[i]

    def _lenient_numbers(self, i: int) -> Array:
        if (vectors := self.vectors(i)) is not None or not self.is_text(i):
            return arrow_values(
                self.cells[i] if vectors is None else vectors, f"column {self.sheet.names[i]!r}"
            )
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
        if not self.is_text(i) or values.ndim > 1 or values is self.census(i).values:
            return np.empty(0, np.int64)
        return np.flatnonzero(np.isnan(values) & self.present(i).is_valid().to_numpy())

    def refuse_strays(self, i: int, values: Array, wanted: str, options: str) -> None:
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
        self.refuse_strays(
            i,
            values,
            "a number",
            "--na with that word, --exclude, --exclude-rows, --decimal or --header-row",
        )
        return self._finished(column_of(self.sheet.names[i], values))
