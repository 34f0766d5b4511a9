"""The on-disk cache of compiled kernels.

Numba's own cache goes stale when a callee in another file changes, refuses to read a folder that
it cannot write, and has an index that concurrent compilers can mix up. Here each compilation is
one file, written atomically and named by everything that its code depends on.
"""

import contextlib
import functools
import hashlib
import pickle
import sys
from collections.abc import Callable
from typing import Any

from numba.core import compiler, serialize

from ..base.files import replacing
from .byte_products import runnable
from .cache_folders import cache_folders, is_private, writable_folder
from .vectors import BLOCK

SEAL_BYTES = 32


def _sealed(name: str, code: bytes) -> bytes:
    """The code behind a checksum, as damaged machine code would crash the process."""
    return hashlib.sha256(name.encode() + code).digest() + code


@functools.cache
def announce_compilation() -> None:
    if sys.stderr is not None and sys.stderr.isatty():
        kept = "is kept for later" if writable_folder() else "cannot be kept in a private folder"
        note = f"It takes a few seconds and {kept}."
        print(f"keenmeans: compiling for this machine. {note}", file=sys.stderr)


class KernelCache:
    """The interface that a Numba dispatcher expects of its cache."""

    cache_path = None

    def __init__(self, function: Callable[..., Any]) -> None:
        self.name = function.__name__
        closure = [cell.cell_contents for cell in function.__closure__ or ()]
        self.identity = repr((function.__module__, function.__qualname__, closure))

    def file_name(self, signature: Any, context: Any) -> str:
        key = repr(
            (
                self.identity,
                str(signature),
                context.codegen().magic_tuple(),
                BLOCK,
                runnable()[0][0],
            )
        )
        return f"{self.name}-{hashlib.sha256(key.encode()).hexdigest()[:32]}.kernel"

    def load_overload(self, signature: Any, context: Any) -> Any:
        name = self.file_name(signature, context)
        for folder in cache_folders():
            with contextlib.suppress(OSError):
                content = (folder / name).read_bytes()
                if is_private(folder / name) and content == _sealed(name, content[SEAL_BYTES:]):
                    return compiler.CompileResult._rebuild(
                        context, *pickle.loads(content[SEAL_BYTES:])
                    )
        announce_compilation()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        name = self.file_name(signature, result.target_context)
        if (folder := writable_folder()) is not None:
            with contextlib.suppress(OSError), replacing(folder / name) as draft:
                draft.write_bytes(_sealed(name, serialize.dumps(result._reduce())))
                draft.chmod(0o644)
