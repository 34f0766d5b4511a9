"""What the user has said about an input."""

from typing import NamedTuple


class Reading(NamedTuple):
    """The input, and whatever the user has said about its form."""

    path: str
    separator: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    header_row: int | None = None
    na: list[str] | None = None
    sheet: str | None = None
