"""The lines of delimited text as rows of cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeVar

from .spellings import is_number

Row = TypeVar("Row")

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


def records(
    lines: Iterable[str],
    separator: str,
    strict: bool = False,
    before: int = 0,
    is_quoted: bool = True,
) -> Iterator[Record]:
    """The rows that are not empty. A lone "" is a missing value, so it counts."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(
        lines,
        delimiter=separator,
        skipinitialspace=separator == " ",
        strict=strict,
        quoting=csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE,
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


def uses_quotes(text: str, separator: str) -> bool:
    """Whether quotation marks enclose cells, as in CSV, or are part of them.

    They enclose if any cell needs that. Otherwise they do unless as many are out of place. Between
    tabs, they must also be where only a program puts them.
    """
    mark = re.escape(separator)
    start, enclosed = f"(?:^|(?<={mark}))", f'"((?:[^"]|"")*+)" *(?={mark}|\\r?$)'
    cells = re.findall(f'{start}(?:{enclosed}|("))', text, re.MULTILINE) if '"' in text else []
    if any(re.search(f'[{mark}"\\n]', inside) for inside, _ in cells):
        return True
    if cells and 2 * sum(bool(stray) for _, stray in cells) >= len(cells):
        return False
    if separator != "\t" or any("," in inside or is_number(inside) for inside, _ in cells):
        return True
    return bool(re.search(r'^"[^"]*"(\t"[^"]*")+\r?$', text, re.MULTILINE))


def commonest(counts: list[int]) -> int:
    return max(Counter(counts).items(), key=lambda pair: (pair[1], pair[0]))[0]


def body_of(rows: list[Row]) -> list[Row]:
    """Rows that are surely past any title and header."""
    return rows[min(len(rows) // 2, MOST_TITLE_ROWS) :]
