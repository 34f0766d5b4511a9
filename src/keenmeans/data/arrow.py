"""Columns of Arrow."""

from typing import Any

import pyarrow as pa
from pyarrow import compute as pc

from ..base.arrays import Array
from .reals import common_length, warn_of_merged_integers, with_gaps


def is_numeric(kind: Any) -> bool:
    return bool(
        pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    )


def holds_vectors(kind: Any) -> bool:
    kind = getattr(kind, "storage_type", kind)
    is_list = pa.types.is_nested(kind) and hasattr(kind, "value_type")
    return bool(is_list and is_numeric(kind.value_type))


def ordered_levels(cells: Any) -> list[Any] | None:
    """All those of a dictionary, if it gives them an order."""
    if not (pa.types.is_dictionary(cells.type) and cells.type.ordered and len(cells)):
        return None
    whole = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    return list(whole.dictionary.drop_null().to_pylist())


def taken(table: Any, rows: Array) -> Any:
    """Some rows of a table or a column. Arrow cannot take those of a view."""
    if isinstance(table, pa.Table):
        return pa.table([taken(cells, rows) for cells in table.columns], schema=table.schema)
    plain = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    if isinstance(table.type, pa.BaseExtensionType) or table.type not in plain:
        return table.take(rows)
    return table.cast(plain[table.type]).take(rows).cast(table.type)


def arrow_values(cells: Any, label: str) -> Array:
    """Numbers, times, durations or equal vectors, without a copy where the memory allows it."""
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()
    cells = getattr(cells, "storage", cells)
    if holds_vectors(cells.type):
        present = cells.is_valid().to_numpy(zero_copy_only=False)
        width = common_length(pc.list_value_length(cells).fill_null(0).to_numpy(), present, label)
        return with_gaps(arrow_values(cells.flatten(), label).reshape(-1, width), present)
    if pa.types.is_date(cells.type):
        cells = cells.cast(pa.timestamp("ms"))
    if pa.types.is_integer(cells.type):
        warn_of_merged_integers(cells.drop_null().to_numpy(), label)
    elif pa.types.is_decimal(cells.type):
        cells = cells.cast(pa.string())  # its own cast to float64 may miss the nearest
    if not (pa.types.is_temporal(cells.type) or pa.types.is_floating(cells.type)):
        is_plain = pa.types.is_integer(cells.type) and not cells.null_count
        cells = cells if is_plain else cells.cast(pa.float64(), safe=False)
    values: Array = cells.to_numpy(zero_copy_only=False)
    return values
