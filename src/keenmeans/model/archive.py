"""A model's fields in a .npz file: arrays as they are, and the rest as JSON in the array "header".

Nothing is compressed or pickled, so reading one takes no more memory than its size.
"""

import json
import math
import zipfile
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from ..base.arrays import Array

MOST_BYTES = 1 << 34
MOST_MEMBERS = 64


def write_archive(fields: dict[str, Any], path: Path) -> None:
    arrays: dict[str, Any] = {
        name: value for name, value in fields.items() if isinstance(value, np.ndarray)
    }
    header = {name: value for name, value in fields.items() if name not in arrays}
    check_size(sum(array.nbytes for array in arrays.values()) + (1 << 24))
    with path.open("wb") as file:
        np.savez(file, header=np.array(json.dumps(header)), **arrays)


def check_size(size: int) -> None:
    if size > MOST_BYTES:
        raise ValueError(f"a model's file can have at most {MOST_BYTES:,} bytes, not {size:,}")


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Array:
    with archive.open(member) as file:
        if np.lib.format.read_magic(file) != (1, 0):
            raise ValueError(f"{member.filename!r} has a header that is too long")
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        if dtype.hasobject or math.prod(shape) * dtype.itemsize != member.file_size - file.tell():
            raise ValueError(f"{member.filename!r} is not the plain array that it claims to be")
        file.seek(0)
        return np.lib.format.read_array(file, allow_pickle=False)


def read_archive(path: Path) -> Any:
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            if "header.npy" not in archive.namelist() or len(members) > MOST_MEMBERS:
                return None
            if any(member.compress_type != zipfile.ZIP_STORED for member in members):
                raise ValueError("it is compressed")
            if sum(member.file_size for member in members) > path.stat().st_size:
                raise ValueError("it claims to hold more than its size")
            arrays = {m.filename.removesuffix(".npy"): _read_member(archive, m) for m in members}
        return json.loads(str(arrays.pop("header"))) | arrays
    except (
        zipfile.BadZipFile,
        EOFError,
        RuntimeError,
        TypeError,
        SyntaxError,
        OSError,
        TokenError,
    ) as error:
        raise ValueError(str(error) or "it ends too soon") from None
