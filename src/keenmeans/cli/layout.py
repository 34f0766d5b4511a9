"""Finding the table in a text file: its separator, and which line names the columns."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .settings import Reading
from .spellings import is_missing, is_number

SEPARATORS = ";\t|,"  # a comma is also a decimal mark, so it loses ties
NAMED_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "none": "\x1f"}
NO_SEPARATOR = NAMED_SEPARATORS["none"]
MOST_TITLE_ROWS = 50
_COMMA_NUMBER = re.compile(
    r"[-+]?(\d+|\d{1,3}(\.\d{3})+)(,\d+)?([eE][-+]?\d+)?|[-+]?\d{1,3}(,\d{3})+(\.\d+)?"
)

csv.field_size_limit(2**24)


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


def records(lines: Iterable[str], separator: str, strict: bool = False) -> Iterator[Record]:
    """The rows that are not empty. A lone "" is a missing value, so it counts."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader, end = (
        csv.reader(lines, delimiter=separator, skipinitialspace=separator == " ", strict=strict),
        0,
    )
    try:
        for cells in reader:
            line, end = end + 1, reader.line_num
            if cells == [""] or "".join(cells).strip():
                yield Record(line, end, cells)
    except csv.Error as error:
        raise ValueError(
            f"line {end + 1} has a quotation mark that is not closed properly ({error})"
        ) from None


def _usual(counts: list[int]) -> int:
    return max(Counter(counts).items(), key=lambda pair: (pair[1], pair[0]))[0]


def _is_one_column_with_commas(lines: list[str], reading: Reading) -> bool:
    """Whether lines such as 1,5 are single numbers."""
    texts = [line.strip() for line in lines if line.strip()]
    start = next((i for i, text in enumerate(texts) if is_number(text)), len(texts))
    body = [text for text in texts[start:] if not is_missing(text)]
    numbers = [text for text in body if _COMMA_NUMBER.fullmatch(text)]
    if len(numbers) <= 0.9 * len(body) or not any("," in text for text in numbers):
        return False
    if start:
        return len(next(csv.reader([texts[start - 1]]))) == 1
    if reading.decimal or not all("," in text for text in numbers):
        return reading.decimal != "." or not all("," in text for text in numbers)
    raise ValueError(
        f"{texts[0]!r} could be two columns or a decimal comma; pass --separator , or --decimal ,"
    )


def find_separator(lines: list[str], reading: Reading) -> str:
    if reading.separator is not None:
        separator = NAMED_SEPARATORS.get(reading.separator.lower(), reading.separator)
        if len(separator) != 1 or separator in '"\r\n':
            raise ValueError(
                "--separator must be one character, or tab, space or none, "
                f"not {reading.separator!r}"
            )
        return separator
    lines = lines[max((reading.header_row or 1) - 1, 0) :]
    if _is_one_column_with_commas(lines, reading):
        return NO_SEPARATOR
    fits = {}
    for separator in SEPARATORS:
        widths = [len(record.cells) for record in records(lines, separator)]
        if widths and _usual(widths) > 1:
            fits[separator] = sum(width > 1 for width in widths) + widths.count(_usual(widths)) / 2
    if fits:
        return max(fits, key=fits.__getitem__)
    spaced = [record.cells for record in records(lines, " ")]
    several = [cells for cells in spaced if len(cells) > 1 and any(map(is_number, cells))]
    thousands = all(
        re.fullmatch(r"-?\d{1,3}( \d{3})+([.,]\d+)?", " ".join(cells)) for cells in several
    )
    units = all(sum(map(is_number, cells)) == 1 for cells in several) and len(spaced[0]) == 1
    return (
        " "
        if len(several) > len(spaced) / 2 and not (units or (thousands and len(spaced[0]) == 1))
        else NO_SEPARATOR
    )


def _numeric_columns(rows: list[Record]) -> list[int]:
    later = rows[min(len(rows) // 2, MOST_TITLE_ROWS) :]
    columns = [
        [row.cells[i] for row in later if i < len(row.cells) and not is_missing(row.cells[i])]
        for i in range(max(row.width for row in later))
    ]
    return [
        i
        for i, cells in enumerate(columns)
        if cells and 2 * sum(map(is_number, cells)) >= len(cells)
    ]


def _counts_up(cells: list[str]) -> bool:
    """Whether numbers look like the names of columns: 0, 1, 2, or rising years."""
    if len(cells) < 2 or not all(cell.strip().isdecimal() for cell in cells):
        return False
    values = [int(cell) for cell in cells]
    return values == list(range(len(values))) or (
        values == sorted(set(values)) and values[0] >= 1800 and values[-1] <= 2200
    )


def find_header(rows: list[Record]) -> tuple[Record | None, int]:
    """The header, if there is one, and the first line that belongs to the table."""
    numeric, width = _numeric_columns(rows), _usual([row.width for row in rows])
    if not numeric:
        first = next(row for row in rows if row.width >= width)
        return first, first.line
    above: list[Record] = []
    for row in rows[:MOST_TITLE_ROWS]:
        cells = [
            row.cells[i] for i in numeric if i < len(row.cells) and not is_missing(row.cells[i])
        ]
        numbers, full = sum(map(is_number, cells)), row.width >= width
        named = any(other.width >= width for other in above)
        if (
            named
            and (numbers or not cells)
            and (full or row.width > 1 or numbers or row.line == above[-1].end + 1)
        ):
            break
        if cells and numbers == len(cells) and (full or numeric[0] == 0):
            if _counts_up(cells) and not _counts_up(
                [cell for cell in rows[-1].cells if is_number(cell)]
            ):
                return row, row.line
            break
        if not above and all(map(is_missing, row.cells)):
            break
        above.append(row)
    candidates = [row for row in above if row.width >= width] or [
        row for row in above[-1:] if row.width > 1
    ]
    if not candidates:
        return None, rows[min(len(above), len(rows) - 1)].line
    *earlier, header = candidates
    if (
        earlier
        and earlier[-1].end + 1 == header.line
        and not (width == 1 and " " in earlier[-1].cells[0].strip())
    ):
        raise ValueError(
            f"lines {earlier[-1].line} and {header.line} ({', '.join(header.cells)[:60]!r}) both "
            "have words where numbers belong; "
            "pass --header-row with the line of the column names, "
            "and --na for a word that means missing"
        )
    return header, header.line


def find_layout(lines: list[str], reading: Reading) -> Layout:
    """The layout of a file that starts with these lines."""
    separator = find_separator(lines, reading)
    rows = list(records(lines, separator))
    if not any(row.width for row in rows):
        raise ValueError("the input is empty")
    if reading.header_row is None:
        header, first_line = find_header(rows)
    else:
        header, first_line = next((row for row in rows if row.line == reading.header_row), None), 1
        if header is None and reading.header_row:
            raise ValueError(
                f"--header-row {reading.header_row} is an empty line, "
                "or is not near the start of the input"
            )
    if header is None:
        return Layout(
            separator,
            None,
            max(row.width for row in rows if row.line >= first_line),
            first_line - 1,
        )
    return Layout(separator, header.cells, len(header.cells), header.end)
