"""The types that kernels are compiled for, and the list of all that the package uses.

A wheel is built from that list, so it can compile for processors that the builder cannot run.
"""

import importlib
import importlib.resources
import json
from typing import Any

from numba import types

PACKAGE = __name__.partition(".")[0]
LIST_NAME = "signatures.jsonl"  # a line for each: the kernel's name, then its arguments' types

_SCALARS = {int: types.int64, float: types.float64}


def generalised(kind: Any, annotation: Any = None) -> Any:
    """The type that serves for this one, so that only a float's width calls for another kernel.

    Arrays count as writable, and numbers as what they are annotated with.
    """
    if isinstance(kind, types.Array):
        return kind.copy(readonly=False)
    if isinstance(kind, types.BaseNamedTuple):
        record = kind.instance_class
        hints = getattr(record, "__annotations__", {})
        fields = [generalised(t, hints.get(f)) for t, f in zip(kind, record._fields, strict=True)]
        return types.BaseTuple.from_types(fields, record)
    if isinstance(kind, types.BaseTuple):
        return types.BaseTuple.from_types([generalised(t, int) for t in kind])
    if isinstance(kind, types.Integer) or (annotation is float and isinstance(kind, types.Float)):
        return _SCALARS.get(annotation, kind)
    return kind


def _written(kind: Any) -> Any:
    if isinstance(kind, types.Array):
        oddity = "" if kind.layout == "C" and kind.aligned else f" {kind.name}"
        return f"{kind.dtype}[{kind.ndim}]{oddity}"
    if isinstance(kind, types.BaseNamedTuple):
        record = kind.instance_class
        name = f"{record.__module__.removeprefix(f'{PACKAGE}.')}.{record.__name__}"
        return {name: [_written(field) for field in kind]}
    return [_written(field) for field in kind] if isinstance(kind, types.BaseTuple) else str(kind)


def _read(written: Any) -> Any:
    if isinstance(written, list):
        return types.BaseTuple.from_types([_read(field) for field in written])
    if isinstance(written, dict):
        ((path, fields),) = written.items()
        module, _, name = f"{PACKAGE}.{path}".rpartition(".")
        record = getattr(importlib.import_module(module), name)
        return types.BaseTuple.from_types([_read(field) for field in fields], record)
    name, _, ndim = written.rstrip("]").partition("[")
    element = types.boolean if name == "bool" else getattr(types, name)
    return types.Array(element, int(ndim), "C") if ndim else element


def line_for(name: str, kinds: tuple[Any, ...]) -> str:
    return json.dumps([name, *map(_written, kinds)], separators=(",", ":"))


def read_line(line: str) -> tuple[str, tuple[Any, ...]]:
    name, *written = json.loads(line)
    return name, tuple(map(_read, written))


def listed_lines() -> list[str]:
    return importlib.resources.files(__package__).joinpath(LIST_NAME).read_text().splitlines()
