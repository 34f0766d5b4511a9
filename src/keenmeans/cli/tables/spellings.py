"""The ways in which people write numbers and missing values.

The patterns suit both Python's `re` and DuckDB's.
"""

import re

MISSING = (
    "", "na", "n/a", "n.a.", "n.a", "#n/a", "#na", "<na>", "nan", "-nan", "nat", "null", "(null)",
    "none", "nil", "missing", "\\n", "?", ".", "..", "-", "--", "---", "–", "—",
)  # fmt: skip
BLANKS = " \t\r\n\u00a0\u202f\u2009"
# Currency and per cent signs, and a spreadsheet's mark for text, say nothing about the value.
ORNAMENT = f"^'|[{BLANKS}]*[$€£¥₹%][{BLANKS}]*"
_EXPONENT = "([eE][-+]?[0-9]+)?"


def number_pattern(mark: str) -> str:
    """Numbers with this decimal mark, whose thousands may be grouped by the other or by spaces."""
    group = f"[{',' if mark == '.' else '.'}'’\u00a0\u202f\u2009 ]"
    whole = f"([0-9]+|[1-9][0-9]{{0,2}}({group}[0-9]{{2}})*({group}[0-9]{{3}})+)"
    return f"[-+]?({whole}([{mark}][0-9]*)?|[{mark}][0-9]+){_EXPONENT}"


_NUMBER = re.compile(f"{number_pattern('.')}|{number_pattern(',')}|[-+]?inf(inity)?", re.IGNORECASE)


def missing_words(extra: list[str] | None) -> list[str]:
    return [*MISSING, *(word.strip().lower() for word in extra or ())]


def is_missing(cell: str, extra: list[str] | None = None) -> bool:
    return cell.strip().lower() in missing_words(extra)


def is_error(cell: str) -> bool:
    """Whether a spreadsheet left an error such as #DIV/0! in place of a number."""
    return bool(re.fullmatch(r"#[A-Z/0]+[!?]", cell.strip()))


def is_number(cell: str) -> bool:
    bare = re.sub(ORNAMENT, "", cell.strip()).replace("−", "-").strip("()").rstrip("-")
    return bool(_NUMBER.fullmatch(bare))
