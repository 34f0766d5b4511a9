"""Finding the table in rows of text: which line names the columns, and where the data starts."""

import itertools
import re
from collections import Counter
from typing import NamedTuple

from .reading_options import Reading
from .records import MOST_TITLE_ROWS, Record, body_of, commonest
from .spellings import is_error, is_flagged, is_missing, is_number, starts_a_note

_THOUSANDS = re.compile(r" *[($€£¥₹']+000\)? *")  # a unit, though it reads as a number


class Layout(NamedTuple):
    separator: str
    header: list[str] | None
    width: int
    skipped_lines: int  # the header's included
    titles: list[Record]
    newline: str
    subheaders: list[Record]  # lines of units, years or descriptions under the names
    names: list[str] | None  # the header's, with those lines' words where it repeats a name


def _numeric_columns(rows: list[Record], reading: Reading) -> list[int]:
    body = body_of(rows)[: max(10, 20_000 // len(rows[-1].cells))]
    columns = itertools.zip_longest(*(row.cells for row in body), fillvalue="")
    filled = [[cell for cell in column if not is_missing(cell, reading)] for column in columns]
    shares = [sum(map(is_number, cells)) / max(len(cells), 1) for cells in filled]
    return [i for i, share in enumerate(shares) if share >= 0.5]


def _is_word(cell: str, reading: Reading) -> bool:
    return not (is_number(cell) or is_missing(cell, reading) or is_error(cell))


def _is_year(cell: str) -> bool:
    return cell.strip().isdecimal() and 1900 <= int(cell) <= 2100


def _are_numbered_names(row: Record, cells: list[str]) -> bool:
    """Whether a row's numeric cells look like names: 0, 1, 2, or years in order."""
    cells = list(filter(str.strip, cells))
    if not cells or not all(cell.strip().isdecimal() for cell in cells) or row.width < 2:
        return False
    values = [int(cell) for cell in cells]
    is_ordered = sorted(values) in (values, values[::-1])
    years = is_ordered and all(map(_is_year, cells))
    return years or (len(values) > 1 and values == list(range(len(values))))


def _lines_above_data(
    rows: list[Record], numeric: list[int], width: int, reading: Reading
) -> list[Record]:
    """Those that are short or have words where numbers belong, and any that numbers the columns."""
    cells = [
        [row.cells[i] for i in numeric if i < row.width] for row in rows[: MOST_TITLE_ROWS + 20]
    ]
    words = [sum(_is_word(cell, reading) for cell in own) for own in cells]
    is_named = False
    for at, row in enumerate(rows[:MOST_TITLE_ROWS]):
        has_numbers, later = any(map(is_number, cells[at])), slice(at + 1, at + 20)
        if is_named and (has_numbers or not words[at]):
            return rows[:at]
        if words[at] or not (has_numbers or row.width >= width):
            is_named |= words[at] > 0 and row.width >= width
        elif (
            cells[later]
            and _are_numbered_names(row, cells[at])
            and not any(map(_are_numbered_names, rows[later], cells[later]))
        ):
            return rows[: at + 1]
        elif not (cells[later] and _is_apart(row, rows[at + 1]) and words[at + 1] == len(numeric)):
            return rows[:at]  # unlike a title such as "Year,2024", which has the names after it
    return rows[:MOST_TITLE_ROWS]


def _is_apart(row: Record, following: Record) -> bool:
    return following.line > row.end + 1 or row.width < following.width


def _is_comment(row: Record) -> bool:
    return starts_a_note(row.cells[0] + " ") and row.cells[0].lstrip().startswith("#")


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


def _wide_enough(above: list[Record], data: list[Record], width: int) -> list[Record]:
    """The rows above the data that could name it: the full ones, or else a short last one."""
    if full := [row for row in above if row.width >= width]:
        return full
    return [row for row in above[-1:] if row.width > 1 or _has_row_names(row, data or [row])]


def _names_columns(comment: Record, width: int) -> bool:
    names = _without_hash(comment, width)
    is_prose = width == 1 and " " in names.cells[0].strip()
    return names.width == width and not is_prose


def _header_among(candidates: list[Record], rows: list[Record], width: int) -> Record:
    """Of the last unbroken lines, the first that is about as full as any. Titles precede it.

    An empty line or a lone cell among the `rows` breaks them, and a comment does not.
    """
    joining = {row.line for row in rows if row.width > 1 or _is_comment(row)}
    pairs = enumerate(itertools.pairwise(candidates), 1)
    breaks = [at for at, (a, b) in pairs if not joining.issuperset(range(a.end + 1, b.line))]
    lines = candidates[max(breaks, default=0) :]
    if width == 1:  # only its form tells a title from a name
        return next((row for row in lines if " " not in row.cells[0].strip()), lines[-1])
    filled = [sum(bool(cell.strip()) for cell in row.cells) for row in lines]
    return next(row for row, own in zip(lines, filled, strict=True) if own >= max(filled) - 1)


def _subheaders(
    header: Record, body: list[Record], data: list[Record], reading: Reading
) -> list[Record]:
    """The lines under the names, up to the last of words or years that is unlike the data."""
    numeric, usual = _numeric_columns(data, reading), body_of(data)[:MOST_TITLE_ROWS]
    usual_cells = [cell for row in usual for cell in _cells_in(row, numeric)]
    usual_numbers = list(filter(is_number, usual_cells))
    years_stand_out = 2 * sum(map(_is_year, usual_numbers)) <= len(usual_numbers)
    rows_have_labels = all(row.cells[0].strip() for row in usual)
    names = list(filter(str.strip, _cells_in(header, numeric)))
    count = 0
    for at, row in enumerate(body[:-1][:MOST_TITLE_ROWS], 1):
        cells = _cells_in(row, numeric)
        has_label = "".join(row.cells).strip() != "".join(cells).strip() or (
            0 in numeric and bool(cells[0].strip())
        )
        numbers = [cell for cell in cells if is_number(cell) and not _THOUSANDS.fullmatch(cell)]
        words = [cell for cell in cells if _is_word(cell, reading) or _THOUSANDS.fullmatch(cell)]
        if numbers:
            tells_names_apart = 0 not in numeric and len(set(names)) < len(names)
            is_placed = tells_names_apart or (rows_have_labels and not has_label)
            if not (is_placed and years_stand_out and all(map(_is_year, numbers))):
                break
            count = at
        elif words and not _is_comment(row):
            later = {
                cell for own in body[at:] if any(map(is_number, own.cells)) for cell in own.cells
            }
            if has_label and all(is_flagged(word) or word in later for word in words):
                break
            count = at
    return body[:count]


def _cells_in(row: Record, columns: list[int]) -> list[str]:
    return [row.cells[i] for i in columns if i < len(row.cells)]


def _told_apart(names: list[str], subheaders: list[Record]) -> list[str]:
    """A name that several columns have gets the words under it."""
    columns = itertools.zip_longest(
        names, *(row.cells[: len(names)] for row in subheaders), fillvalue=""
    )
    counts = Counter(names)
    return [" ".join(own).strip() if counts[own[0]] > 1 else own[0] for own in columns]


def find_header(rows: list[Record], reading: Reading) -> tuple[Record | None, int]:
    """The header, if there is one, and the first line that belongs to the table."""
    comments = list(itertools.takewhile(_is_comment, rows[:-1]))
    rest = [row for row in rows[len(comments) :] if not _is_comment(row)] or rows[-1:]
    numeric, width = (
        _numeric_columns(rest, reading),
        commonest([row.width for row in body_of(rest)]),
    )
    if not numeric:
        first = next(row for row in rest if row.width >= width)
        return first, first.line
    above = _lines_above_data(rest, numeric, width, reading)
    if comments and not above and _names_columns(comments[-1], width):
        return comments[-1], comments[-1].line
    if not (candidates := _wide_enough(above, rest[len(above) :], width)):
        return None, rest[min(len(above), len(rest) - 1)].line
    header = _header_among(candidates, rows, width)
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
    usual = commonest([len(row.cells) for row in data])
    if header is None:
        width = min(usual, max(row.width for row in data))
        return Layout(separator, None, width, start - 1, titles, newline, [], None)
    subheaders = [] if reading.keeps_rows else _subheaders(header, body, data, reading)
    header = _without_hash(header, usual)
    names = [""] * _has_row_names(header, data) + header.cells
    end, distinct = [header, *subheaders][-1].end, _told_apart(names, subheaders)
    return Layout(separator, names, len(names), end, titles, newline, subheaders, distinct)


def layout_notes(layout: Layout) -> list[str]:
    """Whatever was read in a way that the user may not expect."""
    notes = []
    if layout.titles:
        text = " / ".join(" ".join(filter(None, row.cells)) for row in layout.titles)
        notes.append(f"Passed over as a title: {text[:80]!r}; --header-row says otherwise.")
    if layout.header is None and layout.width > 1:
        notes.append("The input has no header, so every row is data; --header-row says otherwise.")
    if layout.header and any(map(is_number, layout.header)):
        line = layout.subheaders[0].line - 1 if layout.subheaders else layout.skipped_lines
        notes.append(f"Line {line} was taken for column names; --header-row 0 makes it data.")
    for row in layout.subheaders:
        text = ", ".join(filter(str.strip, row.cells))[:60]
        notes.append(
            f"Line {row.line} ({text!r}) belongs to the header; --keep-rows makes it data."
        )
    return notes
