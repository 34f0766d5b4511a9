"""From the text of cells to numbers and times, naming any cell that is neither."""

import re
from functools import cached_property
from typing import NamedTuple

from ...base.arrays import Floats
from .reading_options import Reading
from .sheet import Sheet, literal
from .spellings import BLANKS, ORNAMENT, missing_words, number_pattern

NUMERIC_TYPES = re.compile("U?((TINY|SMALL|BIG|HUGE)INT|INTEGER|FLOAT|DOUBLE|DECIMAL)")
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_MONTH_FORMS = "%d %b ", "%d-%b-", "%d %B ", "%b %d, ", "%B %d, "
_NAMED_MONTHS = [date + year for year in ("%y", "%Y") for date in _MONTH_FORMS]


class Census(NamedTuple):
    """How many of a column's cells are of each kind."""

    present: int
    plain: int  # numbers as a program writes them, or -1 if there are other kinds
    dotted: int  # numbers if the decimal mark is a point
    commaed: int  # numbers if it is a comma
    either: int  # numbers of both kinds
    ambiguous: str | None  # one of those that has two different values, such as 1,234
    padded: int  # whole numbers with a leading zero

    @property
    def mark(self) -> str:
        """The decimal mark that the cells prove, if any."""
        if self.dotted == self.commaed == self.either:
            return ""
        return "." if self.dotted >= self.commaed else ","


def _matches(cell: str, mark: str) -> str:
    """SQL for whether a cell is a number with this decimal mark."""
    return f"regexp_full_match({cell}, {literal(number_pattern(mark))})"


def _date_formats(order: tuple[str, str]) -> list[str]:
    dates = [mark.join([*order, year]) for mark in "/.-" for year in ("%y", "%Y")]
    return [date + clock for date in dates + _NAMED_MONTHS for clock in _CLOCKS]


class CellReader:
    """Reads a sheet's columns. What it learns of one column's numbers settles another's."""

    def __init__(self, sheet: Sheet, reading: Reading) -> None:
        self.sheet, self.decimal = sheet, reading.decimal
        self.missing = ", ".join(map(literal, missing_words(reading.na)))
        self.numeric_na = [word for word in reading.na or () if any(map(str.isdigit, word))]
        self.texts = [
            i for i, kind in enumerate(sheet.types) if kind == "VARCHAR" and sheet.parts is None
        ]
        self.censuses: dict[int, Census] = {}

    def text(self, i: int) -> str:
        """SQL for a cell without its padding, or NULL if it is missing."""
        trimmed = f"trim(c{i}::VARCHAR, {literal(BLANKS)})"
        return f"CASE WHEN lower({trimmed}) NOT IN ({self.missing}) THEN {trimmed} END"

    def _bare(self, i: int) -> str:
        """SQL for a cell without ornaments, and with any minus as a leading hyphen."""
        bare = f"replace(regexp_replace({self.text(i)}, {literal(ORNAMENT)}, '', 'g'), '−', '-')"
        return rf"regexp_replace({bare}, '^\((.*)\)$|^([0-9].*)-$', '-\1\2')"

    @cached_property
    def _quick(self) -> dict[int, tuple[int, int, int]]:
        """Each text column's cells, plain numbers and leading zeros, from one scan."""
        counts = [
            f"count(c{i}), count(CASE WHEN NOT contains(c{i}, "
            f"'_') THEN try_cast(c{i} AS DOUBLE) END), "
            f"count(CASE WHEN starts_with(c{i}, '0') AND NOT contains(c{i}, "
            f"'.') AND regexp_full_match(c{i}, '0[0-9]+') THEN 1 END)"
            for i in self.texts
        ]
        found = self.sheet.one(f"SELECT {', '.join(counts)} FROM sheet")
        return {i: found[3 * at : 3 * at + 3] for at, i in enumerate(self.texts)}

    def _any(self, condition: str) -> bool:
        return self.sheet.one(f"SELECT 1 FROM sheet WHERE {condition} LIMIT 1") is not None

    def _is_plain(self, i: int) -> bool:
        """Whether a cast reads the column, which is far quicker than patterns."""
        cells, plain, _ = self._quick[i]
        if self.decimal == "," or self.numeric_na or (cells and not plain):
            return False
        commas_taken = self.sheet.style.separator == "," and len(self.sheet.names) > 1
        if self.decimal is None and not commas_taken and self._may_be_grouped(i):
            return False
        odd = f"(try_cast(c{i} AS DOUBLE) IS NULL OR contains(c{i}, '_'))"
        return cells == plain or not self._any(f"{odd} AND {self.text(i)} IS NOT NULL")

    def _may_be_grouped(self, i: int) -> bool:
        """Whether the column has points, and all of them could separate thousands, as in 1.234."""
        dotted = f"contains(c{i}, '.') AND {self.text(i)} IS NOT NULL"
        ungrouped = f"{dotted} AND NOT {_matches(self._bare(i), ',')}"
        return not self._any(ungrouped) and self._any(dotted)

    def _plain_census(self, i: int) -> Census:
        _, plain, padded = self._quick[i]
        pointed = f"contains(c{i}, '.') AND try_cast(c{i} AS DOUBLE) IS NOT NULL"
        whole = 0 if self._any(pointed) else plain
        return Census(plain, plain, plain, whole, whole, None, padded)

    def _pattern_census(self, i: int) -> Census:
        dotted, commaed = (_matches("cell", mark) for mark in ".,")
        counts = self.sheet.one(
            f"""SELECT count(cell), -1, count(*) FILTER (dotted), count(*) FILTER (commaed),
                count(*) FILTER (dotted AND commaed),
                min(cell) FILTER (dotted AND commaed AND regexp_matches(cell, '[.,]'))
            FROM (SELECT cell, {dotted} AS dotted, {commaed} AS commaed
                FROM (SELECT {self._bare(i)} AS cell FROM sheet))"""
        )
        return Census._make((*counts, self._quick[i][2]))

    def census(self, i: int) -> Census:
        if i not in self.censuses:
            count = self._plain_census if self._is_plain(i) else self._pattern_census
            self.censuses[i] = count(i)
        return self.censuses[i]

    def why_not_numeric(self, i: int) -> str | None:
        """Why a column is no measurement, or None if most of it is numbers."""
        kind = self.sheet.types[i]
        if i not in self.texts:
            return None if NUMERIC_TYPES.match(kind) else kind.lower().replace("varchar", "text")
        census = self.census(i)
        if not census.present:
            return "empty"
        numbers = census.dotted + census.commaed - census.either
        return None if 2 * numbers >= census.present else "text"

    def _mark(self, i: int) -> str:
        """The column's decimal mark: as given, or as its cells show, or else the others'."""
        census = self.census(i)
        if self.decimal or census.mark or census.ambiguous is None:
            return self.decimal or census.mark or "."
        marks = {self.census(j).mark for j in self.texts if not self.why_not_numeric(j)} - {""}
        if not marks and "." in census.ambiguous and self.sheet.style.separator != ";":
            # Decimals come all of one length or without trailing zeros, unlike 950 and 1.200.
            whole = f"regexp_full_match({self._bare(i)}, '-?[0-9]+')"
            if not (self._any(whole) and self._any(f"regexp_matches(c{i}, '[.][0-9][0-9]0')")):
                return "."
        if len(marks) != 1:
            raise ValueError(
                f"column {self.sheet.names[i]!r} has numbers such as {census.ambiguous!r}, "
                "whose decimal mark is ambiguous; pass --decimal . or --decimal ,"
            )
        return marks.pop()

    def _refuse_strays(self, i: int, value: str, wanted: str, advice: str) -> None:
        stray = self.sheet.one(
            f"SELECT position, c{i} FROM (SELECT row_number() OVER () - 1 AS position, "
            f"c{i} FROM sheet) WHERE {self.text(i)} IS NOT NULL AND ({value}) IS NULL LIMIT 1"
        )
        if stray:
            raise ValueError(
                f"{self.sheet.where(stray[0], i)} is {stray[1][:60]!r}, not {wanted}; {advice}"
            )

    def _number(self, i: int) -> str:
        """SQL for the column's values."""
        if i not in self.texts:
            value = f"c{i}::DOUBLE"
            return f"if({self.text(i)} IS NULL, NULL, {value})" if self.numeric_na else value
        census = self.census(i)
        if census.plain == census.present:
            return f"try_cast(c{i} AS DOUBLE)"
        mark, bare = self._mark(i), self._bare(i)
        digits = f"replace(regexp_replace({bare}, '[^-+0-9eE{mark}]', '', 'g'), ',', '.')"
        if (census.dotted if mark == "." else census.commaed) < census.present:
            checked = f"CASE WHEN {_matches(bare, mark)} THEN 1 END"
            options = "--na with that word, --exclude with the column, --decimal or --header-row"
            self._refuse_strays(i, checked, "a number", f"correct it, or pass {options}")
        return f"try_cast({digits} AS DOUBLE)"

    def numbers(self, columns: list[int]) -> list[Floats]:
        cells = ", ".join(
            f"coalesce({self._number(i)}, 'nan') AS v{at}" for at, i in enumerate(columns)
        )
        return self.sheet.arrays(f"SELECT {cells} FROM sheet")

    def times(self, i: int) -> Floats | None:
        """Seconds since 1970, or None if the column is not mostly times."""
        text, name = self.text(i), self.sheet.names[i]
        instant = f"try_cast({text} AS TIMESTAMPTZ)::TIMESTAMP"
        iso = f"CASE WHEN regexp_matches({text}, '^[0-9]{{4}}') THEN {instant} END"
        day_first, month_first = (
            f"coalesce({iso}, try_strptime({text}, {_date_formats(order)}))"
            for order in (("%d", "%m"), ("%m", "%d"))
        )
        present, days, months, example = self.sheet.one(
            "SELECT count(cell), count(a), count(b), min(cell) FILTER (a <> b) FROM (SELECT "
            f"{text} AS cell, {day_first} AS a, {month_first} AS b FROM sheet)"
        )
        if 2 * max(days, months) <= present:
            return None
        if days == months and example:
            raise ValueError(
                f"column {name!r} has dates such as {example!r}, "
                "which could have the day or the month first; write them as year-month-day"
            )
        value = day_first if days >= months else month_first
        self._refuse_strays(i, value, "a date", "correct it, or pass --na with that word")
        return self.sheet.arrays(f"SELECT coalesce(epoch_us({value}) / 1e6, 'nan') FROM sheet")[0]
