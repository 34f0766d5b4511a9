"""Finding the table in a text file: its separator, and which line names the columns."""

import csv
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from .reading_options import Reading
from .spellings import is_error, is_missing, is_number, is_unit, starts_a_note

Row = TypeVar("Row")

NAMED_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "none": "\x1f"}
NO_SEPARATOR = NAMED_SEPARATORS["none"]
SEPARATORS = f";\t|, {NO_SEPARATOR}"  # commas and spaces also occur in numbers, so they lose ties
MOST_TITLE_ROWS = 50

csv.field_size_limit(2**21)


class Record(NamedTuple):
    line: int  # where it starts, from 1
    end: int
    cells: list[str]

    @property
    def width(self) -> int:
        """Up to its last cell that is not empty."""
        return max((i + 1 for i, cell in enumerate(self.cells) if cell.strip()), default=0)


class Layout(NamedTuple):
    separator: str
    header: list[str] | None
    width: int
    skipped_lines: int  # the header's included
    titles: list[Record]
    newline: str


def records(
    lines: Iterable[str], separator: str, strict: bool = False, before: int = 0
) -> Iterator[Record]:
    """The rows that are not empty. A lone "" is a missing value, so it counts."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(
        lines, delimiter=separator, skipinitialspace=separator == " ", strict=strict
    )
    end = before
    try:
        for cells in reader:
            line, end = end + 1, before + reader.line_num
            if cells == [""] or "".join(cells).strip():
                yield Record(line, end, cells)
    except csv.Error as error:
        raise ValueError(
            f"line {end + 1} has a quotation mark that is not closed properly ({error})"
        ) from None


def _usual(counts: list[int]) -> int:
    return max(Counter(counts).items(), key=lambda pair: (pair[1], pair[0]))[0]


def _body(rows: list[Row]) -> list[Row]:
    """Rows that are surely past any title and header."""
    return rows[min(len(rows) // 2, MOST_TITLE_ROWS) :]


class Split(NamedTuple):
    """What a separator makes of the lines."""

    even: bool  # most rows have the same number of cells
    numeric: bool  # most rows have a number
    named: bool  # a line just before the numbers has as many cells


def _is_remark(cells: list[str]) -> bool:
    return starts_a_note(cells[0]) and not any(map(is_number, cells))


def _split(lines: list[str], separator: str, reading: Reading) -> Split:
    rows = [row.cells for row in records(lines, separator)]
    if rows and rows[0][0] == "#" and separator != " ":  # it names a column of row numbers
        rows[0] = ["number", *rows[0][1:]]
    rows = [cells for cells in rows if not _is_remark(cells)] or rows
    rows = [cells for cells in rows if not all(is_missing(cell, reading.na) for cell in cells)]
    if not rows:
        return Split(False, False, False)
    body = _body(rows)[:100]
    width = _usual([len(cells) for cells in body])
    even = [cells for cells in body if len(cells) == width or min(len(cells), width) > 1]
    data = (
        at for at, cells in enumerate(rows) if len(cells) == width and any(map(is_number, cells))
    )
    above = rows[: next(data, len(rows))]
    named = any(len(cells) == width for cells in above[-2:])
    # Under one name, "12 kg" and "3 May 2024" are single cells.
    is_one_short = bool(above) and 1 < len(above[-1]) == width - 1  # as R writes names
    enough = all if separator == " " and above and not (named or is_one_short) else any
    numeric = [cells for cells in even if enough(map(is_number, cells))]
    divides = width > 1 or separator == NO_SEPARATOR
    return Split(divides and 2 * len(even) >= len(body), 2 * len(numeric) >= len(body), named)


def find_separator(lines: list[str], reading: Reading) -> str:
    if reading.separator is not None:
        separator = NAMED_SEPARATORS.get(reading.separator.lower(), reading.separator)
        if len(separator) != 1 or separator in '"\r\n':
            choices = "one character, or tab, space or none"
            raise ValueError(f"--separator must be {choices}, not {reading.separator!r}")
        return separator
    lines = lines[max((reading.header_row or 1) - 1, 0) :]
    lines = lines[: max(12, int(np.searchsorted(np.cumsum(list(map(len, lines))), 200_000)))]
    splits = {separator: _split(lines, separator, reading) for separator in SEPARATORS}
    fitting = [separator for separator, split in splits.items() if split.even and split.numeric]
    if not fitting:
        return next((separator for separator in ";\t|," if splits[separator].even), NO_SEPARATOR)
    best = max(fitting, key=lambda separator: splits[separator].named)
    if best not in ", " or NO_SEPARATOR not in fitting:
        return best
    # Each line is also one number, such as 1,5 or 1 200.
    numbers = [line.strip() for line in lines if is_number(line)]
    if not all(best in number for number in numbers) and not splits[best].named:
        return NO_SEPARATOR
    if best == "," and (reading.decimal == "." or splits[best].named):
        if not any(", " in line and line[0] != "#" for line in lines[:MOST_TITLE_ROWS]):
            return best
    elif reading.decimal == ",":
        return NO_SEPARATOR
    options = f"--separator {best.strip() or 'space'} or --separator none"
    if best == "," and not splits[best].named:
        options = "--separator , or --decimal ,"
    raise ValueError(f"{numbers[-1]!r} could be one number or several; pass {options}")


def _numeric_columns(rows: list[Record], reading: Reading) -> list[int]:
    body = _body(rows)[: max(10, 20_000 // len(rows[-1].cells))]
    columns = itertools.zip_longest(*(row.cells for row in body), fillvalue="")
    filled = [[cell for cell in column if not is_missing(cell, reading.na)] for column in columns]
    shares = [sum(map(is_number, cells)) / max(len(cells), 1) for cells in filled]
    return [i for i, share in enumerate(shares) if share >= 0.5]


def _are_numbered_names(row: Record, cells: list[str]) -> bool:
    """Whether a row's numeric cells look like names: 0, 1, 2, or years in order."""
    if not cells or not all(cell.strip().isdecimal() for cell in cells) or row.width < 2:
        return False
    values = [int(cell) for cell in cells]
    is_ordered = sorted(set(values)) in (values, values[::-1])
    years = is_ordered and min(values) >= 1900 and max(values) <= 2100
    return years or (len(values) > 1 and values == list(range(len(values))))


def _words_above_numbers(
    rows: list[Record], numeric: list[int], width: int, reading: Reading
) -> tuple[list[Record], bool]:
    """The rows before the data, and whether the last of them names columns by number."""

    def numeric_cells(row: Record) -> list[str]:
        return [row.cells[i] for i in numeric if i < len(row.cells) and row.cells[i].strip()]

    def is_word(cell: str) -> bool:
        return not (is_number(cell) or is_missing(cell, reading.na) or is_error(cell))

    named = False
    for at, row in enumerate(rows[:MOST_TITLE_ROWS]):
        cells = numeric_cells(row)
        words = sum(map(is_word, cells))
        if named and not (0 < words == len(cells) and row.width >= width):
            return rows[:at], False
        if words or (not cells and row.width < max(width, 2)):
            named = named or (words > 0 and row.width >= width)
            continue
        later = rows[at + 1 : at + 20]
        numbered = [_are_numbered_names(each, numeric_cells(each)) for each in (row, *later)]
        if later and numbered[0] and not any(numbered[1:]):
            return rows[: at + 1], True
        # A title such as "Year,2024" is set apart from the names that follow it.
        apart = later and (later[0].line > row.end + 1 or row.width < later[0].width)
        if not (apart and later[0].width >= width and all(map(is_word, later[0].cells[:width]))):
            return rows[:at], False
    return rows[:MOST_TITLE_ROWS], False


def _is_comment(row: Record) -> bool:
    return starts_a_note(row.cells[0] + " ") and row.cells[0].lstrip().startswith("#")


def _are_units(row: Record, names: Record, numeric: list[int]) -> bool:
    cells = [row.cells[i] for i in numeric if i < len(row.cells) and row.cells[i].strip()]
    are_names = len(set(names.cells[: names.width])) == names.width and not any(
        map(is_number, row.cells)
    )
    return are_names and row.line == names.end + 1 and 2 * sum(map(is_unit, cells)) > len(cells)


def _without_hash(row: Record, width: int) -> Record:
    """A header in a comment, as NumPy writes it."""
    first = row.cells[0].lstrip()
    if not first.startswith("#") or (first == "#" and row.width <= width):
        return row
    if first.strip("# "):
        return row._replace(cells=[first.lstrip("# "), *row.cells[1:]]) if first[1] in "# " else row
    return row._replace(cells=row.cells[1:])


def _has_row_names(header: Record, body: list[Record]) -> bool:
    """R leaves the column of row names out of the header."""
    firsts = [row.cells[0] for row in body]
    are_names = not any(map(is_number, firsts)) or (
        all(map(str.isdecimal, firsts)) and firsts[0] != firsts[-1]
    )
    is_wider = all(len(row.cells) == len(header.cells) + 1 for row in body) and any(
        row.cells[-1].strip() for row in body
    )
    return is_wider and are_names and len(set(firsts)) == len(firsts)


def find_header(rows: list[Record], reading: Reading) -> tuple[Record | None, int]:
    """The header, if there is one, and the first line that belongs to the table."""
    comments = list(itertools.takewhile(_is_comment, rows[:-1]))
    rest = [row for row in rows[len(comments) :] if not _is_comment(row)] or rows[-1:]
    numeric, width = _numeric_columns(rest, reading), _usual([row.width for row in _body(rest)])
    if not numeric:
        first = next(row for row in rest if row.width >= width)
        return first, first.line
    above, numbered = _words_above_numbers(rest, numeric, width, reading)
    full = [row for row in above if row.width >= width]
    full = full or [
        row
        for row in above[-1:]
        if row.width > 1 or _has_row_names(row, rest[len(above) :] or [row])
    ]
    if not full and comments and not above:
        names = _without_hash(comments[-1], width)
        is_prose = width == 1 and " " in names.cells[0].strip()
        full = [comments[-1]] if names.width == width and not is_prose else []
    if not full:
        return None, rest[min(len(above), len(rest) - 1)].line
    *earlier, header = full
    if earlier and not numbered and _are_units(header, earlier[-1], numeric):
        header = earlier.pop()
    if earlier and not numbered:
        # In a narrow table, a title is as wide as the header, and only its form tells it apart.
        is_phrase = width == 1 and " " in earlier[-1].cells[0].strip()
        apart = earlier[-1].end + 1 < header.line or is_phrase
        if not (apart and width <= 2):
            raise ValueError(
                f"lines {earlier[-1].line} and {header.line} ({', '.join(header.cells)[:60]!r}) "
                "both have words where numbers belong; pass --header-row with the line of the "
                "column names, and --na for a word that means missing"
            )
    return header, header.line


def find_layout(rows: list[Record], separator: str, newline: str, reading: Reading) -> Layout:
    """The layout of a table that starts with these rows."""
    if not any(row.width for row in rows):
        raise ValueError("the input is empty")
    if reading.header_row is None:
        header, start = find_header(rows, reading)
    else:
        header, start = next((row for row in rows if row.line == reading.header_row), None), 1
        if header is None and reading.header_row:
            cause = "is an empty line, or is not near the start of the input"
            raise ValueError(f"--header-row {reading.header_row} {cause}")
    titles = [row for row in rows if row.line < start]
    body = [row for row in rows if row.line > (header.end if header else start - 1)]
    data = [row for row in body if not starts_a_note(row.cells[0])] or body or rows
    usual = _usual([len(row.cells) for row in data])
    if header is None:
        return Layout(
            separator, None, min(usual, max(row.width for row in data)), start - 1, titles, newline
        )
    header = _without_hash(header, usual)
    names = [""] * _has_row_names(header, data) + header.cells
    return Layout(separator, names, len(names), header.end, titles, newline)


def layout_notes(layout: Layout) -> list[str]:
    """Whatever was read in a way that the user may not expect."""
    notes = []
    if layout.titles:
        text = " / ".join(" ".join(filter(None, row.cells)) for row in layout.titles)
        notes.append(f"Passed over as a title: {text[:80]!r}; --header-row says otherwise.")
    if layout.header is None and layout.width > 1:
        notes.append("The input has no header, so every row is data; --header-row says otherwise.")
    if layout.header and any(map(is_number, layout.header)):
        line = layout.skipped_lines
        notes.append(f"Line {line} was taken for column names; --header-row 0 makes it data.")
    return notes
