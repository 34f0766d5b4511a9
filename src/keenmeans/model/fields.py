"""Saved fields: writing them as JSON or as .npz, and checking each as it is read."""

import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..base.arrays import Floats
from ..base.checks import one_of
from ..base.files import replacing
from ..base.times import TIME
from .archive import check_size, read_archive, write_archive

MODEL_FORMAT, STREAM_FORMAT, VERSION = "keenmeans model", "keenmeans stream", 3
BOOK_FORMAT = "keenmeans codebook"
MOST_COLUMNS = 1 << 24  # of a stream; more would be damage
_NEW_IN_2: dict[str, Any] = {
    "shares": [],
    "fill": None,
    "means": None,
    "names": None,
    "bounds": None,
    "prices": None,
}
_NEW_IN_3: dict[str, Any] = dict.fromkeys(
    [
        "offsets",
        "importance",
        "balance",
        "min_size",
        "max_size",
        "pins",
        "pin_labels",
        "kilometres",
        "middles",
        "margin",
        "outliers",
    ]
)
_NEW_IN_3 |= {"ordered": [], "rare": []}


def _listed(values: Any) -> Any:
    """Nested lists. JSON has no infinity, so a cost beyond float64 is the string "inf"."""
    if not isinstance(values, np.ndarray):
        return values
    return np.where(np.isinf(values), "inf", values.astype(object)).tolist()


def numbers_in(
    fields: dict[str, Any], name: str, shape: tuple[int, ...], total: bool = False
) -> Floats:
    """A field of this shape. A `total` is not negative, but unlike the rest may be infinite."""
    items = fields[name]
    if isinstance(items, np.ndarray):
        are_plain = items.dtype.kind in "if"
    else:
        items = np.array(items, object)
        are_plain = all(type(x) in (int, float) or x == "inf" for x in items.flat)
    if items.shape != shape or not are_plain:
        raise ValueError(f"{name!r} must be numbers of shape {shape}")
    values: Floats = np.ascontiguousarray(items, np.float64)
    if not np.all(values >= 0 if total else np.isfinite(values)):
        raise ValueError(f"{name!r} has a value that is out of range")
    return values


def optional_numbers(fields: dict[str, Any], name: str, shape: tuple[int, ...]) -> Floats | None:
    return None if fields[name] is None else numbers_in(fields, name, shape)


def texts_in(fields: dict[str, Any], name: str, count: int) -> tuple[str, ...] | None:
    texts = fields[name]
    if texts is not None and (type(texts) is not list or [*map(type, texts)] != [str] * count):
        raise ValueError(f"{name!r} must be {count} names")
    return None if texts is None else tuple(texts)


def write_fields(kind: str, fields: dict[str, Any], path: str | os.PathLike[str]) -> None:
    fields = {"format": kind, "version": VERSION} | fields
    with replacing(path) as draft:
        if Path(path).suffix.lower() == ".npz":
            write_archive(fields, draft)
        else:
            lines = [f'  "{name}": {json.dumps(_listed(value))}' for name, value in fields.items()]
            check_size(draft.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8"))


def _parsed(path: str | os.PathLike[str]) -> Any:
    with open(path, "rb") as file:
        try:
            check_size(os.fstat(file.fileno()).st_size)
            is_archive = file.peek(2).startswith(b"PK")
            return read_archive(Path(path)) if is_archive else json.loads(file.read())
        except (ValueError, RecursionError) as error:
            cause = (
                f"it is not valid JSON ({error})"
                if isinstance(error, json.JSONDecodeError)
                else error
            )
            raise ValueError(
                f"{os.fspath(path)!r} is damaged or is not a keenmeans model: {cause}"
            ) from None


def read_fields(
    path: str | os.PathLike[str], readers: Mapping[str, Callable[[dict[str, Any]], Any]]
) -> Any:
    """What the reader for the file's format makes of its fields, brought up to this version."""
    name, fields = repr(os.fspath(path)), _parsed(path)
    if not isinstance(fields, dict) or (kind := str(fields.get("format"))) not in readers:
        is_stream = isinstance(fields, dict) and str(fields.get("format")) == STREAM_FORMAT
        raise ValueError(
            f"{name} is not a keenmeans model"
            + "; it is a stream, whose fit can be saved as one" * is_stream
        )
    version = fields.get("version")
    if type(version) is int and version > VERSION:
        cause = f"format version {version}, newer than this release reads ({VERSION})"
        raise ValueError(f"{name} has {cause}; upgrade keenmeans")
    try:
        if type(version) is not int or version < 1:
            raise ValueError(f"its format version is {version!r}")
        if version == 1:
            one_of("time", fields["time"], (True, False))
            fields |= _NEW_IN_2 | {"kinds": [TIME] * fields["time"]}
        if version <= 2:
            fields |= _NEW_IN_3
        if version <= 2 and kind == STREAM_FORMAT and fields.get("log"):
            fields["offsets"] = np.ones(
                min(fields["d"], MOST_COLUMNS)
            )  # so that it learns no others
        return readers[kind](fields)
    except KeyError as error:
        raise ValueError(f"{name} is damaged: it has no field {error}") from None
    except (ValueError, TypeError, IndexError, OverflowError) as error:
        raise ValueError(f"{name} is damaged: {error}") from None
