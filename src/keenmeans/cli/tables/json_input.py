"""Opening JSON Lines, or a JSON array of objects."""

import itertools
import json
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

import pyarrow as pa

from ...data.parts import Part
from .blocks import TextBlock
from .sheet import Sheet, check_width, held

_BETWEEN = re.compile(r"[\s,]*")


class _Number(str):
    """Numbers stay text, like a CSV's cells, so that none is rounded on its way through."""


_DECODER = json.JSONDecoder(parse_float=_Number, parse_int=_Number, parse_constant=_Number)


def _objects(block: TextBlock, is_array: bool) -> Iterator[tuple[dict[str, Any], str]]:
    """Each object, and its text."""
    text = block.read().decode().rstrip()
    at, end = (text.index("[") + 1, len(text) - 1) if is_array else (0, len(text))
    try:
        while (at := _BETWEEN.match(text, at).end()) < end:  # type: ignore[union-attr]
            value, stop = _DECODER.raw_decode(text, at)
            if not isinstance(value, dict):
                raise json.JSONDecodeError(f"{text[at:stop][:60]!r} is not a JSON object", text, at)
            yield value, text[at:stop]
            at = stop
        if is_array and (at > end or text[end] != "]"):
            raise json.JSONDecodeError("the array is not closed", text, end)
    except json.JSONDecodeError as error:
        raise ValueError(
            f"line {block.lines_before + error.lineno} is not valid JSON: {error.msg}"
        ) from None


def _as_json(value: Any) -> str:
    if isinstance(value, list):
        is_vector = set(map(type, value)) == {_Number}
        return f"[{', '.join(value if is_vector else map(_as_json, value))}]"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{_as_json(key)}: {_as_json(own)}' for key, own in value.items())}}}"
    return value if type(value) is _Number else json.dumps(value, ensure_ascii=False)


def _column(cells: list[Any]) -> Any:
    return pa.array(
        [x if x is None or isinstance(x, str) else _as_json(x) for x in cells], pa.string()
    )


def _table(objects: list[dict[str, Any]], keys: list[str], columns: list[int] | None) -> list[Any]:
    names = keys if columns is None else [keys[i] for i in columns]
    return [pa.table([_column([each.get(name) for each in objects]) for name in names], names)]


def open_json(blocks: list[TextBlock], is_large: bool, is_array: bool) -> Sheet:
    """Each object is also kept as it was written."""
    if is_array or not is_large:
        blocks = [TextBlock(0, partial(bytes, b"".join(block.read() for block in blocks)))]
        is_large = False
    found, counts, objects = dict[str, Any](), list[int](), list[dict[str, Any]]()
    for block in blocks:
        objects = [value for value, _ in _objects(block, is_array)]
        found |= dict.fromkeys(itertools.chain.from_iterable(objects))
        counts.append(len(objects))
        check_width(len(found))
    if not (keys := list(found)):
        raise ValueError("the input is empty")

    def read(block: TextBlock, columns: list[int] | None) -> list[Any]:
        return _table([value for value, _ in _objects(block, is_array)], keys, columns)

    def originals() -> Iterator[str]:
        return (text for block in blocks for _, text in _objects(block, is_array))

    parts = [Part(count, partial(read, block)) for count, block in zip(counts, blocks, strict=True)]
    parts = parts if is_large else [held(_table(objects, keys, None)[0])]
    return Sheet("json", keys, parts, is_large, len(keys), originals=originals)
