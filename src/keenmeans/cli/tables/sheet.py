"""An open input: a DuckDB view whose columns are c0, c1 and so on.

Users' own column names never enter a query, except as quoted by the functions here.
"""

import difflib
import glob
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import duckdb
import numpy as np

from ...base.arrays import Array

MOST_COLUMNS = 20_000
Database: TypeAlias = duckdb.DuckDBPyConnection


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def path_literal(path: Path) -> str:
    return literal(glob.escape(str(path.absolute())))


def check_width(width: int) -> None:
    if width > MOST_COLUMNS:
        raise ValueError(
            f"the input has {width:,} columns; the command line takes at most {MOST_COLUMNS:,}"
        )


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def folded(name: str) -> str:
    """A name without its case and stray spaces."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


class TextStyle(NamedTuple):
    """How delimited text is written."""

    separator: str = ","
    newline: str = "\n"
    encoding: str = "utf-8"


class Part(NamedTuple):
    """Some rows of a file that is too large to load."""

    rows: int
    read: Callable[[list[int]], Array]  # the given columns, as an (n, d) array


@dataclass
class Sheet:
    database: Database
    scratch: Path
    kind: str  # "text", "json", "parquet" or "npy"
    header: list[str] | None  # as written
    style: TextStyle = field(default_factory=TextStyle)
    parts: list[Part] | None = None
    line_of: Callable[[int], int] | None = None
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        view = self.database.sql("FROM sheet")
        self.types = [
            str(kind) for name, kind in zip(view.columns, view.types, strict=True) if name != "raw"
        ]
        counted = sum(part.rows for part in self.parts or ())
        self.rows: int = counted or self.one("SELECT count(*) FROM sheet")[0]
        self.names: list[str] = []
        taken = set()
        for i, written in enumerate(self.header or [""] * len(self.types)):
            name = " ".join(written.split()) or f"column{i + 1}"
            self.names.append(f"{name} ({i + 1})" if name in taken else name)
            taken.add(name)

    def one(self, query: str) -> Any:
        return next(iter(self.database.execute(query).fetchall()), None)

    def arrays(self, query: str) -> list[Array]:
        return [np.asarray(column) for column in self.database.sql(query).fetchnumpy().values()]

    def where(self, row: int, column: int | None) -> str:
        """A row's or a cell's place, for a message."""
        line = f" (line {self.line_of(row)})" if self.line_of else ""
        name = "" if column is None else f", column {self.names[column]!r}"
        return f"row {row + 1}{line}{name}"

    def find(self, name: str) -> int:
        """The column of this name, whatever its case and spacing."""
        if name in self.names:
            return self.names.index(name)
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
