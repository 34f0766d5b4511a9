"""Errors that carry their row, column and option, and warnings."""

import os
import sys
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

PartType = TypeVar("PartType")

_PACKAGE = os.path.dirname(os.path.dirname(__file__))


class Cell(NamedTuple):
    """A place in the input, counted from 0."""

    row: int
    column: int | None = None
    name: str | None = None  # of the column
    chunk: int | None = None  # set when rows can only be counted within their chunk

    def __str__(self) -> str:
        row = f"row {self.row}" + ("" if self.chunk is None else f" of chunk {self.chunk}")
        column = self.column if self.name is None else repr(self.name)
        return row if column is None else f"{row}, column {column}"


class Setting(NamedTuple):
    """An option with its value."""

    option: str
    value: Any

    def __str__(self) -> str:
        value = f'"{self.value}"' if isinstance(self.value, str) else self.value
        return f"{self.option}={value}"


class InputError(ValueError):
    """A message in parts, so that each interface can name cells and options in its own terms."""

    def __init__(self, *parts: str | Cell | Setting) -> None:
        super().__init__("".join(map(str, parts)))
        self.parts = parts

    def respelt(
        self, kind: type[PartType], spell: Callable[[PartType], str | Cell]
    ) -> "InputError":
        return InputError(*(spell(p) if isinstance(p, kind) else p for p in self.parts))


def warn(message: str) -> None:
    """Warn, blaming the first caller outside the package."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, UserWarning, stacklevel=level)


def nothing_to_cluster(rows: int) -> ValueError:
    if rows:
        return ValueError("weights are all zero; at least one row needs a positive weight")
    return ValueError("there is nothing to cluster: the data is empty or every row is missing")
