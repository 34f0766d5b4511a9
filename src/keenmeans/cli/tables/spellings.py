"""The ways in which people write numbers, missing values, notes and totals.

The patterns suit both Python's `re` and Arrow's.
"""

import re

from ...base.spellings import BLANKS, MISSING_WORDS
from .reading_options import Reading

_CURRENCY = "(\\b[A-Z]{1,3})?[$]|[€£¥₹]"
# Currency and per cent signs, and a spreadsheet's mark for text, say nothing about the value.
ORNAMENT = f"^'|[{BLANKS}]*({_CURRENCY}|%)[{BLANKS}]*"
ACCOUNTING_ZERO = f"^(({_CURRENCY})[{BLANKS}]*[-–]|[-–][{BLANKS}]*({_CURRENCY}))$"
PLAIN_NUMBER = "^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)?$"
_TOTALS = (
    "(sub|zwischen|gesamt)?-?(totals?|totale|totaal|totalt|summ?e?|summa|suma|somme|soma)|"
    "(ins)?gesamt(ergebnis)?|ensemble|razem|ogółem|celkem|yhteensä|összesen|toplam|i alt|итого|"
    "всего|合計|合计|総計|总计|小計|小计|합계"
)
_STATISTICS = (
    "average|avg|mean|median[ae]?|min(imum)?|max(imum)?|std ?(dev)?|sd|count|durchschnitt|"
    "mittelwert|moyenne|m[eé]dia|promedio|gemiddelde|średnia|среднее|平均"
)
_SOURCES = "sources?|notes?|quellen?|fuentes?|fonte|bron|stand|updated"
_EDGE = "[^\\pL\\pN]"
# For Arrow alone: a whole label that is a word for a total, and any that earns a second look.
TOTAL = f"(?i)^{_EDGE}*(grand |overall |sub )?({_TOTALS})( g[eé]n[eé]?rale?)?{_EDGE}*$"
SUSPECT = (
    f"(?i)(^|{_EDGE})({_TOTALS})($|{_EDGE})|^{_EDGE}*((grand |overall )?({_STATISTICS}){_EDGE}*$|"
    f"({_SOURCES}) ?:)"
)
_NOTE = re.compile(r"#(?!\S*\d)|[*†©¹²³]|\(\w\) |[^\W\d][\w ]{1,24}: ")
_SOURCE = re.compile(f"({_SOURCES})\\b", re.IGNORECASE)
_EXPONENT = "([eE][-+]?[0-9]+)?"


def number_pattern(mark: str) -> str:
    """Numbers with this decimal mark, whose thousands may be grouped by the other or by spaces."""
    group = f"[{',' if mark == '.' else '.'}'’\u00a0\u202f\u2009 ]"
    whole = f"([0-9]+|[1-9][0-9]{{0,2}}({group}[0-9]{{2}})*({group}[0-9]{{3}})+)"
    return f"[-+]?({whole}([{mark}][0-9]*)?|[{mark}][0-9]+){_EXPONENT}"


_NUMBER = re.compile(f"{number_pattern('.')}|{number_pattern(',')}|[-+]?inf(inity)?", re.IGNORECASE)
_FLAGGED = re.compile(r"[-+<>~≈≤≥]? ?\d[\d.,]* ?(\(?[^\W\d]{1,8}\)?|[*†+°].{0,3})?")
_ORNAMENT, _PLAIN, _ZERO = map(re.compile, (ORNAMENT, PLAIN_NUMBER, ACCOUNTING_ZERO))


def is_missing(cell: str, reading: Reading | None = None) -> bool:
    return cell.strip().lower() in (
        reading.missing_words() if reading and (reading.na or reading.no_na) else MISSING_WORDS
    )


def is_error(cell: str) -> bool:
    """Whether a spreadsheet left an error such as #DIV/0! in place of a number."""
    return bool(re.fullmatch(r"#[A-Z/0]+[!?]", cell.strip()))


def is_number(cell: str) -> bool:
    if len(cell) > 400:
        return False
    if _PLAIN.match(cell) or _ZERO.match(cell := cell.strip()):
        return True
    return bool(
        _NUMBER.fullmatch(_ORNAMENT.sub("", cell).replace("−", "-").strip("()").rstrip("-"))
    )


def is_flagged(cell: str) -> bool:
    """Whether it is a number with a unit or a flag, such as 12 kg or <0.5."""
    return bool(_FLAGGED.fullmatch(cell.strip()))


def starts_a_note(cell: str) -> bool:
    return bool(_NOTE.match(cell.strip())) and not (is_error(cell) or is_missing(cell))


def names_a_source(cell: str) -> bool:
    return bool(_SOURCE.match(cell.strip()))
