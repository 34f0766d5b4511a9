"""Columns of numbers that name the rows, and do not measure them."""

import re

import numpy as np

from ...base.arrays import Array
from .cells import CellReader

_IDENTIFIER = re.compile(
    r"(.* )?id|zip( ?code)?|post(al)? ?code|plz|fips|geoid|sku|ean|isbn|unnamed|index level"
)
_SUSPECT = re.compile(r"(.* )?(no|nr|num|number|code|key|idx|phone|zip)|.*id|id .*|index|row|.*#")


def _words(name: str) -> str:
    """In lower case and parted by single spaces, also where a capital began one."""
    return " ".join(re.sub(r"[^\w#]|[\d_]|(?<=[a-z])(?=[A-Z])", " ", name).lower().split())


def _whole_numbers(values: Array) -> Array | None:
    if (
        values.ndim > 1
        or values.dtype.kind not in "iuf"
        or (np.floor(values[:1000]) < values[:1000]).any()
    ):
        return None
    values = values[np.isfinite(values)]
    return values if len(values) and (np.floor(values) == values).all() else None


def why_a_label(cells: CellReader, i: int, values: Array) -> str | None:
    """The reason to leave a column out, if there is proof."""
    header = cells.sheet.header
    if i in cells.sheet.index:
        return "a dataframe's index"
    if (numbers := _whole_numbers(values)) is None:
        return None
    if cells.has_leading_zeros(i):
        return "codes with leading zeros"
    if _IDENTIFIER.fullmatch(_words(cells.sheet.names[i])):
        return "identifiers"
    is_counting = len(numbers) >= (3 if numbers[0] in (0, 1) else 10)
    if is_counting and (np.diff(numbers) == 1).all():
        return "row numbers"
    is_corner = i == 0 and header and not header[0].strip() and all(map(str.strip, header[1:2]))
    return "row names" if is_corner and len(np.unique(numbers)) == len(numbers) else None


def may_be_a_label(name: str, values: Array) -> bool:
    """Whether all differ, and either the name or a lack of gaps speaks for it."""
    if (numbers := _whole_numbers(values)) is None or len(np.unique(numbers[:1000])) < len(
        numbers[:1000]
    ):
        return False
    return bool(
        _SUSPECT.fullmatch(_words(name))
        or (len(numbers) >= 20 and np.ptp(numbers) == len(numbers) - 1)
    )
