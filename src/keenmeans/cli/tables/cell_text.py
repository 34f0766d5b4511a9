"""Cells of any type as text."""

import json
import math
import os
from typing import Any

import pyarrow as pa
from pyarrow import compute as pc

from ...data.arrow import is_numeric

_OUT_OF_RANGE = r"^<value out of range: (-?)\d+>.*"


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


def _time_texts(cells: Any) -> Any:
    """For times that Python's own cannot hold. A database's infinity is the largest tick."""
    if pa.types.is_duration(cells.type):
        return pc.binary_join_element_wise(
            cells.cast(pa.int64()).cast(pa.string()), cells.type.unit, " "
        )
    if _lacks_zone(cells):
        naive = cells.cast(pa.timestamp(cells.type.unit))
        return pc.binary_join_element_wise(naive.cast(pa.string()), "Z", "")
    return pc.replace_substring_regex(cells.cast(pa.string()), _OUT_OF_RANGE, r"\1infinity")


def _with_textual_times(kind: Any) -> Any:
    """A nested type with text in place of its times."""
    if pa.types.is_struct(kind):
        return pa.struct([own.with_type(_with_textual_times(own.type)) for own in kind])
    if pa.types.is_map(kind):
        return pa.map_(_with_textual_times(kind.key_type), _with_textual_times(kind.item_type))
    if pa.types.is_nested(kind):
        return pa.large_list(_with_textual_times(kind.value_type))
    return pa.string() if pa.types.is_temporal(kind) else kind


def texts_of(cells: Any) -> Any:
    """With "" for null."""
    cells = decoded(cells)
    is_dated = pa.types.is_date(cells.type) or pa.types.is_timestamp(cells.type)
    if is_dated and not _lacks_zone(cells):
        return pc.replace_substring_regex(_time_texts(cells), r"\.0+($|Z|[-+])", r"\1").fill_null(
            ""
        )
    if is_text(cells) or is_numeric(cells.type) or pa.types.is_boolean(cells.type):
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
    """As Python's own objects. Times that need nanoseconds or a year past 9999 become text."""
    kind = (cells := decoded(cells)).type
    if pa.types.is_nested(kind):
        return list(cells.cast(_with_textual_times(kind)).to_pylist())
    try:
        if getattr(kind, "unit", None) == "ns":
            coarse = pa.time64("us") if pa.types.is_time(kind) else pa.duration("us")
            return list(
                cells.cast(
                    pa.timestamp("us", kind.tz) if pa.types.is_timestamp(kind) else coarse
                ).to_pylist()
            )
        return list(cells.to_pylist())
    except (pa.ArrowInvalid, OverflowError):
        return list(_time_texts(cells).to_pylist())
