"""What the user has said about an input."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ...base.spellings import MISSING_WORDS


class Reading(NamedTuple):
    """The input, and whatever the user has said about its form."""

    path: str
    separator: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    header_row: int | None = None
    na: list[str] | None = None
    sheet: str | None = None
    no_na: bool = False
    keeps_rows: bool = False
    exclude_rows: list[str] | None = None

    def missing_words(self, usual: Sequence[str] = MISSING_WORDS) -> list[str]:
        """In lower case. An empty cell is missing whatever the options say."""
        own = [word.strip().lower() for word in self.na or ()]
        return [*(word for word in usual if not (word and self.no_na)), *own]

    @property
    def excluded_rows(self) -> list[range]:
        """Counted from 0."""
        found = []
        for text in (text for texts in self.exclude_rows or () for text in texts.split(",")):
            ends = re.fullmatch(r" *([1-9][0-9]*)(?:-([1-9][0-9]*))? *", text)
            if not ends or int(ends[1]) > int(ends[2] or ends[1]):
                raise ValueError(
                    f"--exclude-rows takes rows such as 5 or 7-9, from 1, not {text!r}"
                )
            found.append(range(int(ends[1]) - 1, int(ends[2] or ends[1])))
        return found
