"""Finding the character that parts the cells of delimited text."""

from typing import NamedTuple

import numpy as np

from .reading_options import Reading
from .records import MOST_TITLE_ROWS, body_of, commonest, records, uses_quotes
from .spellings import is_missing, is_number, starts_a_note

NAMED_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "none": "\x1f"}
NO_SEPARATOR = NAMED_SEPARATORS["none"]
SEPARATORS = f";\t|, {NO_SEPARATOR}"  # commas and spaces also occur in numbers, so they lose ties
FEWEST_LINES, MOST_CHARACTERS, MOST_ROWS = 12, 200_000, 100  # that are looked at


class Split(NamedTuple):
    """What a separator makes of the lines."""

    even: bool  # most rows have the same number of cells
    numeric: bool  # most rows have a number
    named: bool  # a line just before the numbers has as many cells


def _is_remark(cells: list[str]) -> bool:
    return starts_a_note(cells[0]) and not any(map(is_number, cells))


def _telling_rows(lines: list[str], separator: str, reading: Reading) -> list[list[str]]:
    """The rows, without remarks and those that are all missing."""
    is_quoted = uses_quotes("".join(lines), separator) or separator == "\t"
    rows = [row.cells for row in records(lines, separator, is_quoted=is_quoted)]
    if rows and rows[0][0] == "#" and separator != " ":  # it names a column of row numbers
        rows[0] = ["number", *rows[0][1:]]
    rows = [cells for cells in rows if not _is_remark(cells)] or rows
    return [cells for cells in rows if not all(is_missing(cell, reading) for cell in cells)]


def _above_the_numbers(rows: list[list[str]], width: int) -> list[list[str]]:
    for at, cells in enumerate(rows):
        if len(cells) == width and any(map(is_number, cells)):
            return rows[:at]
    return rows


def _split(lines: list[str], separator: str, reading: Reading) -> Split:
    if not (rows := _telling_rows(lines, separator, reading)):
        return Split(False, False, False)
    body = body_of(rows)[:MOST_ROWS]
    width = commonest([len(cells) for cells in body])
    even = [cells for cells in body if len(cells) == width or min(len(cells), width) > 1]
    above = _above_the_numbers(rows, width)
    named = any(len(cells) == width for cells in above[-2:])
    is_one_short = bool(above) and 1 < len(above[-1]) == width - 1  # as R writes names
    # Under one name, "12 kg" and "3 May 2024" are single cells.
    enough = all if separator == " " and above and not (named or is_one_short) else any
    numeric = [cells for cells in even if enough(map(is_number, cells))]
    divides = width > 1 or separator == NO_SEPARATOR
    return Split(divides and 2 * len(even) >= len(body), 2 * len(numeric) >= len(body), named)


def _stated(given: str) -> str:
    separator = NAMED_SEPARATORS.get(given.lower(), given)
    if len(separator) != 1 or separator in '"\r\n':
        choices = "one character, or tab, space or none"
        raise ValueError(f"--separator must be {choices}, not {given!r}")
    return separator


def _first_lines(lines: list[str], reading: Reading) -> list[str]:
    lines = lines[max((reading.header_row or 1) - 1, 0) :]
    count = int(np.searchsorted(np.cumsum(list(map(len, lines))), MOST_CHARACTERS))
    return lines[: max(FEWEST_LINES, count)]


def _one_number_or_several(lines: list[str], mark: str, is_named: bool, reading: Reading) -> str:
    """The separator, where each line is also one number, such as 1,5 or 1 200."""
    numbers = [line.strip() for line in lines if is_number(line)]
    if not is_named and not all(mark in number for number in numbers):
        return NO_SEPARATOR
    if mark == "," and (reading.decimal == "." or is_named):
        has_prose = any(", " in line and line[0] != "#" for line in lines[:MOST_TITLE_ROWS])
        if not has_prose:
            return mark
    elif reading.decimal == ",":
        return NO_SEPARATOR
    options = f"--separator {mark.strip() or 'space'} or --separator none"
    if mark == "," and not is_named:
        options = "--separator , or --decimal ,"
    raise ValueError(f"{numbers[-1]!r} could be one number or several; pass {options}")


def find_separator(lines: list[str], reading: Reading) -> str:
    """One that gives even rows with numbers, and a header if any does."""
    if reading.separator is not None:
        return _stated(reading.separator)
    lines = _first_lines(lines, reading)
    splits = {separator: _split(lines, separator, reading) for separator in SEPARATORS}
    fitting = [separator for separator, split in splits.items() if split.even and split.numeric]
    if not fitting:
        return next((separator for separator in ";\t|," if splits[separator].even), NO_SEPARATOR)
    best = max(fitting, key=lambda separator: splits[separator].named)
    if best in ", " and NO_SEPARATOR in fitting:
        return _one_number_or_several(lines, best, splits[best].named, reading)
    return best
