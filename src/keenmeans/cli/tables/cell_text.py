"""Cells of any type as text."""

import json
import math
import os
from typing import Any

import pyarrow as pa
from pyarrow import compute as pc

from ...data.arrow import is_numeric


def jsonable(value: Any) -> Any:
    """JSON has no infinity or NaN, so those become null."""
    if isinstance(value, dict):
        return {str(key): jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else as_text(value)


def as_text(value: Any) -> str:
    if isinstance(value, dict | list | tuple):
        return json.dumps(jsonable(value), ensure_ascii=False)
    return value.decode("utf-8", "backslashreplace") if isinstance(value, bytes) else str(value)


def is_text(cells: Any) -> bool:
    return cells.type in (pa.string(), pa.large_string(), pa.string_view())


def decoded(cells: Any) -> Any:
    """Without a dictionary, and with any text in the one type that every function takes."""
    cells = cells.cast(cells.type.value_type) if pa.types.is_dictionary(cells.type) else cells
    return cells.cast(pa.string()) if is_text(cells) or pa.types.is_null(cells.type) else cells


def _lacks_zone(cells: Any) -> bool:
    """On Windows, Arrow may have no database of time zones. Python has `tzdata`."""
    return os.name == "nt" and getattr(cells.type, "tz", None) is not None


def _nanosecond_texts(cells: Any) -> Any:
    if pa.types.is_duration(cells.type):
        return pc.binary_join_element_wise(cells.cast(pa.int64()).cast(pa.string()), "ns", " ")
    if _lacks_zone(cells):
        return pc.binary_join_element_wise(
            cells.cast(pa.timestamp("ns")).cast(pa.string()), "Z", ""
        )
    return cells.cast(pa.string())


def texts_of(cells: Any) -> Any:
    """With "" for null."""
    cells = decoded(cells)
    if pa.types.is_timestamp(cells.type) and not _lacks_zone(cells):
        return pc.replace_substring_regex(
            cells.cast(pa.string()), r"\.0+($|Z|[-+])", r"\1"
        ).fill_null("")
    if (
        is_text(cells)
        or is_numeric(cells.type)
        or pa.types.is_boolean(cells.type)
        or pa.types.is_date(cells.type)
    ):
        return cells.cast(pa.string()).fill_null("")
    return pa.array(["" if x is None else as_text(x) for x in values_of(cells)], pa.string())


def holds(cells: Any, characters: str) -> bool:
    """Whether text may have any of these: a quick look at its bytes, and at some around them."""
    buffers = (chunk.buffers()[2] for chunk in getattr(cells, "chunks", [cells]))
    marks = [character.encode() for character in characters]
    return any(
        any(mark in data for mark in marks)
        for data in (buffer.to_pybytes() for buffer in buffers if buffer)
    )


def values_of(cells: Any) -> list[Any]:
    """As Python's own objects, which have no nanoseconds: times that need those become text."""
    if getattr(cells.type, "unit", None) == "ns" and not pa.types.is_time(cells.type):
        is_time = pa.types.is_timestamp(cells.type)
        try:
            cells = cells.cast(pa.timestamp("us", cells.type.tz) if is_time else pa.duration("us"))
        except pa.ArrowInvalid:
            cells = _nanosecond_texts(cells)
    return list(cells.to_pylist())
