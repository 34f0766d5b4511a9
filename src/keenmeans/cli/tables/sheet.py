"""An open input: parts that are read as tables of Arrow, whose columns go by position."""

import difflib
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple

import pyarrow as pa

from ...data.parts import Part, telling_start
from ...data.table import whole_name

MOST_COLUMNS = 20_000


def check_width(width: int) -> None:
    if width > MOST_COLUMNS:
        raise ValueError(
            f"the input has {width:,} columns; the command line takes at most {MOST_COLUMNS:,}"
        )


def folded(name: str) -> str:
    """A name without its case and stray spaces."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


class TextStyle(NamedTuple):
    """How delimited text is written."""

    separator: str = ","
    newline: str = "\n"
    encoding: str = "utf-8"
    is_quoted: bool = True  # or else a quotation mark is a character like any other


def only(table: Any, columns: list[int] | None) -> list[Any]:
    return [table if columns is None else table.select(columns)]


def held(table: Any) -> Part:
    return Part(table.num_rows, partial(only, table))


@dataclass
class Sheet:
    kind: str  # "text", "xlsx", "json", "parquet" or "npy"
    header: list[str] | None
    parts: list[Part]
    is_large: bool  # so that it is read part by part, and `table` is only its start
    width: int
    style: TextStyle = field(default_factory=TextStyle)
    line_of: Callable[[int], int] | None = None
    notes: list[str] = field(default_factory=list)
    index: Collection[int] = ()  # columns that hold a dataframe's index
    dotted: Collection[int] = ()  # columns in which numbers were written as text by us
    originals: Callable[[], Iterable[Any]] | None = None  # each row's cells or JSON, as they were
    header_lines: list[list[str]] = field(default_factory=list)  # as they were written
    cells: int = 0  # in a binary format, counting those within lists

    def __post_init__(self) -> None:
        self.rows = sum(part.rows for part in self.parts)
        self.names: list[str] = []
        self.aside: dict[int, int] = {}  # how many rows are set aside, by the first of their part
        self.warnings: list[str] = []  # those shown while it was open
        taken = set()
        for i, written in enumerate(self.header or [""] * self.width):
            name = " ".join(written.split()) or f"column{i + 1}"
            self.names.append(f"{name} ({i + 1})" if name in taken else name)
            taken.add(name)

    @property
    def is_typed_by_hand(self) -> bool:
        """Whether it may have titles, notes and totals."""
        return self.kind in ("text", "xlsx")

    @property
    def heading(self) -> list[list[str]]:
        """The lines that an output starts with."""
        lines = self.header_lines or [self.header or self.names]
        return [(line + [""] * self.width)[: self.width] for line in lines]

    def tables(self) -> Iterator[Any]:
        return (table for part in self.parts for table in part.tables(None))

    @cached_property
    def table(self) -> Any:
        if self.is_large and self.kind == "parquet":
            return telling_start(self.parts, None)
        if self.is_large:
            return next(table for table in self.tables() if table.num_rows)
        table = pa.concat_tables(self.tables())
        self.parts = [held(table)]
        return table

    def column(self, i: int) -> Any:
        """All its rows."""
        tables = (table for part in self.parts for table in part.tables([i]))
        return pa.concat_tables(tables, promote_options="permissive").column(0)

    def where(self, row: int, column: int | None) -> str:
        """A row's or a cell's place, for a message."""
        line = f" (line {self.line_of(row)})" if self.line_of else ""
        name = "" if column is None else f", column {self.names[column]!r}"
        return f"row {row + 1}{line}{name}"

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: i for i, name in enumerate(self.names)}

    def find(self, name: str) -> int:
        """The column of this name, whatever its case and spacing."""
        if (whole := whole_name(name, self._places)) in self._places:
            return self._places[whole]
        keys = [folded(own) for own in self.names]
        matches = [i for i, key in enumerate(keys) if key == folded(name)]
        if len(matches) == 1:
            return matches[0]
        close = difflib.get_close_matches(folded(name), keys, 3, 0.5)
        close = close or [key for key in keys if folded(name) in key][:3]
        nearest = matches or map(keys.index, close)
        offered = [self.names[i] for i in nearest] or self.names[:20]
        listing = "the nearest names are" if close else "the columns are"
        raise ValueError(f"there is no column {name!r}; {listing} {', '.join(map(repr, offered))}")

    def find_all(self, lists: list[str] | None) -> list[int]:
        """The columns in comma-separated lists. A name may hold a comma if it is given alone."""
        keys = {folded(own) for own in self.names}
        groups = ([text] if folded(text) in keys else text.split(",") for text in lists or ())
        names = [name for group in groups for name in group if name.strip()]
        return list(dict.fromkeys(map(self.find, names)))
