"""Text in blocks of whole lines, which are kept in memory or, for a large input, read again."""

import io
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ...data.capacity import fits_in_memory

BLOCK_CHARACTERS = 1 << 22
LOADED_BYTES = 8  # that each byte of text comes to take, once it is read into cells


class TextBlock(NamedTuple):
    lines_before: int
    read: Callable[[], bytes]  # in UTF-8

    def lines(self) -> io.StringIO:
        return io.StringIO(self.read().decode(), newline="")


def _end_of_rows(text: bytes, is_quoted: bool) -> int:
    """After the last line break outside quotes or, past a stray quote, after the last of all."""
    mark = b"\n" if b"\n" in text else b"\r"
    end = last = text.rfind(mark) + 1
    quotes = text.count(b'"', 0, end) if is_quoted else 0
    while quotes % 2 and end:
        start = text.rfind(mark, 0, end - 1) + 1
        quotes, end = quotes - text.count(b'"', start, end), start
    return end or last


def _read_span(path: Path, start: int, size: int) -> bytes:
    with path.open("rb") as file:
        file.seek(start)
        return file.read(size)


def blocks_of(
    head: str,
    rest: io.TextIOWrapper,
    lines_before: int,
    copy: Path,
    original: Path | None,
    is_quoted: bool,
) -> tuple[list[TextBlock], bool]:
    """The blocks, and whether they are large. An `original` file ends with the same bytes."""
    texts, places, pending, size = list[bytes](), list[tuple[int, int, int]](), head.encode(), 0
    is_large = False
    with copy.open("wb") as spill:
        while (more := rest.read(BLOCK_CHARACTERS).encode()) or pending:
            pending += more
            end = _end_of_rows(pending, is_quoted) if more else len(pending)
            if len(pending) - end > 16 * BLOCK_CHARACTERS:
                raise ValueError(
                    f"line {lines_before + 1} is longer than {16 * BLOCK_CHARACTERS:,} bytes"
                )
            if end:
                text, pending = pending[:end], pending[end:]
                places.append((lines_before, size, end))
                texts.append(text)
                size = size + end
                lines_before = lines_before + (text.count(b"\n") or text.count(b"\r"))
            is_large = len(places) > 1 and not fits_in_memory(1, size, LOADED_BYTES)
            if is_large:
                spill.writelines(() if original else texts)
                texts.clear()
    if not is_large:
        return [
            TextBlock(place[0], partial(bytes, text))
            for place, text in zip(places, texts, strict=True)
        ], False
    shift = original.stat().st_size - size if original else 0
    return [
        TextBlock(line, partial(_read_span, original or copy, shift + start, length))
        for line, start, length in places
    ], True
