"""Finding the table in rows of text: which line names the columns, and where the data starts."""

import itertools
from typing import NamedTuple

from .reading_options import Reading
from .records import MOST_TITLE_ROWS, Record, body_of, commonest
from .spellings import is_error, is_missing, is_number, is_unit, starts_a_note


class Layout(NamedTuple):
    separator: str
    header: list[str] | None
    width: int
    skipped_lines: int  # the header's included
    titles: list[Record]
    newline: str


def _numeric_columns(rows: list[Record], reading: Reading) -> list[int]:
    body = body_of(rows)[: max(10, 20_000 // len(rows[-1].cells))]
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


def _wide_enough(above: list[Record], data: list[Record], width: int) -> list[Record]:
    """The rows above the data that could name it: the full ones, or else a short last one."""
    if full := [row for row in above if row.width >= width]:
        return full
    return [row for row in above[-1:] if row.width > 1 or _has_row_names(row, data or [row])]


def _names_columns(comment: Record, width: int) -> bool:
    names = _without_hash(comment, width)
    is_prose = width == 1 and " " in names.cells[0].strip()
    return names.width == width and not is_prose


def _is_title(row: Record, header: Record, width: int) -> bool:
    """In a narrow table, a title is as wide as the header, and only its form tells it apart."""
    is_phrase = width == 1 and " " in row.cells[0].strip()
    return width <= 2 and (row.end + 1 < header.line or is_phrase)


def _header_among(candidates: list[Record], numeric: list[int], width: int) -> Record:
    """The last, unless that gives units. Any before it must be titles."""
    *earlier, header = candidates
    if earlier and _are_units(header, earlier[-1], numeric):
        header = earlier.pop()
    if earlier and not _is_title(earlier[-1], header, width):
        raise ValueError(
            f"lines {earlier[-1].line} and {header.line} ({', '.join(header.cells)[:60]!r}) "
            "both have words where numbers belong; pass --header-row with the line of the "
            "column names, and --na for a word that means missing"
        )
    return header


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
    above, is_numbered = _words_above_numbers(rest, numeric, width, reading)
    if comments and not above and _names_columns(comments[-1], width):
        return comments[-1], comments[-1].line
    if not (candidates := _wide_enough(above, rest[len(above) :], width)):
        return None, rest[min(len(above), len(rest) - 1)].line
    header = candidates[-1] if is_numbered else _header_among(candidates, numeric, width)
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
