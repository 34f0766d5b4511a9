"""The keys by which the rows of two tables are matched."""

from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc

from ..base.arrays import Array, Indices
from .frames import as_frame

# Applied in turn, so that a number or a time has one spelling whatever its type or unit.
RESPELLINGS = (
    (r"^(-?\d+)\.0+$", r"\1"),
    (r"^(\d{4}-\d\d-\d\d)T(\d\d:)", r"\1 \2"),
    (r"(:\d\d)(?:\.0+|(\.\d*[1-9])0+)(Z?)$", r"\1\2\3"),
    (r"^(\d{4}-\d\d-\d\d) 00:00:00$", r"\1"),
)


def key_column(data: Any, name: str, which: str) -> Any:
    """A dataframe's column, or pandas' index of that name. `which` names the table."""
    if (frame := as_frame(data)) is None or not hasattr(frame, "columns"):
        raise TypeError(f"{which} must be a dataframe in memory, with the column {name!r}")
    if name in frame.columns:
        values = frame[name].to_numpy()
    elif getattr(getattr(data, "index", None), "name", None) == name:
        values = data.index.to_numpy()
    else:
        raise ValueError(f"{which} has no column {name!r}")
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # such as numbers beside text
        return pa.array([None if v is None or v != v else str(v) for v in values], pa.string())


def without_key(data: Any, name: str) -> Any:
    """For a model that takes columns by position."""
    return as_frame(data).drop(name, strict=False).to_native()


def _as_text(column: Any) -> Any:
    if pa.types.is_floating(column.type):  # or Arrow would write large ones with an exponent
        is_whole = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 2.0**63))
        wholes = column.cast(pa.int64(), safe=False).cast(pa.string())
        return pc.if_else(is_whole, wholes, column.cast(pa.string()))
    if isinstance(column.type, pa.BaseExtensionType) or "binary" in str(column.type):
        values = column.to_pylist()  # UUIDs, or bytes
        return pa.array([None if value is None else str(value) for value in values], pa.string())
    return column


def as_keys(column: Any, name: str, which: str, kept: Array) -> Any:
    """The `kept` rows' keys as text, where 7, 7.0 and " 7" are alike. Each must occur once."""
    if pa.types.is_nested(column.type):
        raise TypeError(f"{name!r} must hold one value in each row, but in {which} it has lists")
    keys = _as_text(column).cast(pa.large_string()).filter(kept)
    keys = pc.utf8_trim_whitespace(keys).fill_null("")
    for pattern, replacement in RESPELLINGS:
        keys = pc.replace_substring_regex(keys, pattern, replacement)
    if len(empty := np.flatnonzero(np.asarray(pc.equal(keys, "")))):
        first = np.flatnonzero(kept)[empty[0]] + 1
        raise ValueError(
            f"{which} has no {name!r} in {len(empty):,} of its rows, first in row {first:,}"
        )
    counts = pc.value_counts(keys)
    if len(counts) < len(keys):
        key, count = counts[int(np.argmax(np.asarray(counts.field("counts"))))].as_py().values()
        raise ValueError(
            f"{name!r} must name each row once, but {which} has {key[:60]!r} {count:,} times"
        )
    return keys


def places_among(keys: Any, others: Any) -> Indices:
    """Each key's position in the `others`, or -1."""
    return np.asarray(pc.index_in(keys, value_set=others).fill_null(-1), np.int64)
