"""The on-disk cache of compiled kernels.

Numba's own cache goes stale when a callee in another file changes, refuses to read a folder that
it cannot write, and has an index that concurrent compilers can mix up. Here each compilation is
one file, written atomically and named by everything that its code depends on.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import compiler, serialize

from ..base.files import replacing

PACKAGE = Path(__file__).parent.parent


def folders() -> list[Path]:
    """Where compiled kernels are looked for. The first that can be written gets new ones."""
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR, "keenmeans")]
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return [PACKAGE / "__pycache__" / "kernels", Path(home, "keenmeans")]


def writable_folder() -> Path | None:
    for folder in folders():
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                return folder
    return None


@functools.cache
def source_digest() -> str:
    digest = hashlib.sha256(repr((sys.version, numba.__version__, np.__version__)).encode())
    for path in sorted(PACKAGE.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


@functools.cache
def announce_compilation() -> None:
    if sys.stderr is not None and sys.stderr.isatty():
        note = "It takes a few seconds and is kept for later."
        print(f"keenmeans: compiling for this machine. {note}", file=sys.stderr)


class KernelCache:
    """The interface that a Numba dispatcher expects of its cache."""

    cache_path = None

    def __init__(self, function: Callable[..., Any]) -> None:
        self.name = function.__name__
        closure = [cell.cell_contents for cell in function.__closure__ or ()]
        self.identity = repr((function.__module__, function.__qualname__, closure))

    def file_name(self, signature: Any, context: Any) -> str:
        processor = context.codegen().magic_tuple()
        key = repr((source_digest(), self.identity, str(signature), processor))
        return f"{self.name}-{hashlib.sha256(key.encode()).hexdigest()[:32]}.kernel"

    def load_overload(self, signature: Any, context: Any) -> Any:
        for folder in folders():
            try:
                parts = pickle.loads((folder / self.file_name(signature, context)).read_bytes())
            except (OSError, EOFError, pickle.UnpicklingError):
                continue
            return compiler.CompileResult._rebuild(context, *parts)
        announce_compilation()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        name = self.file_name(signature, result.target_context)
        if (folder := writable_folder()) is not None:
            with contextlib.suppress(OSError), replacing(folder / name) as draft:
                draft.write_bytes(serialize.dumps(result._reduce()))
