"""How each database spells what a query needs. In the templates, {0} is an expression."""

from typing import NamedTuple

from ..base.spellings import BLANKS

_PLAIN_NUMBER = "^ *[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)? *$"
TINY = 1e-100  # adding it and taking it away leaves nothing whose square would vanish
ENTRY = 24  # characters, which hold any float64


class Dialect(NamedTuple):
    character: str  # of a code point
    number: str  # a cell as float64, or NULL if it is other text or NaN
    time: str  # as seconds
    duration: str  # or empty, if there is no such type
    part: str  # of a vector: {1} counts from 0, and {2} from 1
    entry: str  # of a list of numbers, by a place {1} that counts from 1
    coordinate: str = "{0}"  # as it is measured
    centers: str = "(VALUES {0})"


DIALECTS = {
    "duckdb": Dialect(
        character="CHR({0})",
        number="NULLIF(TRY_CAST({0} AS DOUBLE), 'NaN')",
        time="EPOCH({0})",
        duration="EPOCH({0})",
        part="{0}[{2}]",
        entry="{0}[{1}]",
    ),
    # A cast that a column's type lacks is an error even where it is never reached, so all go by
    # way of text. A square that rounds to zero is an error too.
    "postgres": Dialect(
        character="CHR({0})",
        number=(
            f"CASE WHEN {{0}}::TEXT ~ '{_PLAIN_NUMBER}' THEN {{0}}::TEXT::FLOAT8 "
            "ELSE CASE {0}::TEXT WHEN 'true' THEN 1 WHEN 'false' THEN 0 END END"
        ),
        coordinate=f"({{0}} + {TINY} - {TINY})",
        centers="(WITH kept AS MATERIALIZED (VALUES {0}) SELECT * FROM kept)",
        time="CAST(EXTRACT(EPOCH FROM {0}) AS FLOAT8)",
        duration="CAST(EXTRACT(EPOCH FROM {0}) AS FLOAT8)",
        part="{0}[{2}]",
        entry="{0}[{1}]",
    ),
    # A cast takes any text, but a comparison with a number converts only text that is one.
    "sqlite": Dialect(
        character="CHAR({0})",
        number="CASE WHEN CAST({0} AS REAL) = {0} THEN CAST({0} AS REAL) END",
        time="(STRFTIME('%s', {0}) + (STRFTIME('%f', {0}) - STRFTIME('%S', {0})))",
        duration="",
        part="JSON_EXTRACT({0}, '$[{1}]')",
        entry=f"CAST(SUBSTR({{0}}, {ENTRY} * {{1}} - {ENTRY - 1}, {ENTRY}) AS REAL)",
    ),
}


def quoted(text: str, mark: str = "'") -> str:
    """A value, or with the mark " a name."""
    if "\0" in text:
        raise ValueError(f"SQL cannot hold the name or level {text!r}")
    return mark + text.replace(mark, 2 * mark) + mark


def number(value: float) -> str:
    """With an exponent, which makes it a float64 in DuckDB."""
    text = repr(float(value))
    text += "e0" * ("e" not in text)
    return f"({text})" if text.startswith("-") else text


def listed(values: list[float], dialect: str) -> str:
    """What a dialect's `entry` reads. SQLite has no lists, so there it is text in even fields."""
    if dialect == "sqlite":
        return quoted("".join(repr(value).ljust(ENTRY) for value in values))
    items = ", ".join(map(repr, values))
    return (
        f"CAST('{{{items}}}' AS FLOAT8[])"
        if dialect == "postgres"
        else f"CAST('[{items}]' AS DOUBLE[])"
    )


def trimmed(cell: str, dialect: Dialect) -> str:
    """Any cell as text without padding."""
    blanks = " || ".join(dialect.character.format(ord(blank)) for blank in BLANKS)
    return f"TRIM(CAST({cell} AS TEXT), {blanks})"


def added_up(terms: list[str]) -> str:
    """A few dozen at a time, as databases limit an expression's depth."""
    while len(terms) > 1:
        terms = [f"({' + '.join(terms[i : i + 30])})" for i in range(0, len(terms), 30)]
    return terms[0]
