"""The on-disk cache of compiled kernels.

Numba's own cache goes stale when a callee in another file changes, refuses to read a folder that
it cannot write, and has an index that concurrent compilers can mix up. Here each compilation is
one file, written atomically and named by everything that its code depends on. A wheel ships
the same files, which are looked at first.
"""

import contextlib
import functools
import hashlib
import pickle
import sys
from collections.abc import Iterator
from typing import Any

from llvmlite import binding
from numba.core import compiler, serialize

from ..base.files import replacing
from .cache_folders import cache_folders, is_private, writable_folder
from .signatures import line_for
from .target import FEATURES, SHIPPED

SEAL_BYTES = 32


def _sealed(name: str, code: bytes) -> bytes:
    """The code behind a checksum, as damaged machine code would crash the process."""
    return hashlib.sha256(shipped_name(name).encode() + code).digest() + code


def _digest(key: object) -> str:
    return hashlib.sha256(repr(key).encode()).hexdigest()[:20]


def shipped_name(name: str) -> str:
    """An entry's name without the part for the processor, for which a level's folder stands."""
    return f"{name.partition('.')[0]}.kernel"


@functools.cache
def announce_compilation() -> None:
    """In a terminal; and anywhere, if every process will have to compile."""
    if sys.stderr is not None and (sys.stderr.isatty() or not writable_folder()):
        lost = "cannot be kept; set NUMBA_CACHE_DIR to a folder that only you can write"
        note = f"It takes a few seconds and {'is kept for later' if writable_folder() else lost}."
        print(f"keenmeans: compiling for this machine. {note}", file=sys.stderr)


def _entries(name: str) -> Iterator[bytes]:
    """Shipped ones are trusted as the package's sources are, whoever else may write them."""
    if SHIPPED is not None:
        with contextlib.suppress(OSError):
            yield (SHIPPED / shipped_name(name)).read_bytes()
    for folder in cache_folders():
        with contextlib.suppress(OSError):
            content = (folder / name).read_bytes()
            if is_private(folder / name):
                yield content


def _packed(result: Any) -> bytes:
    """Without the annotated source and the LLVM code, which only callers that inline would need.

    Numba looks up only symbols that this code defines, so an empty function stands in for it.
    """
    (name, kind, (machine_code, _)), *middle, _, reload, environments = result._reduce()
    stand_in = f'define void @"{result.fndesc.llvm_cpython_wrapper_name}"() {{ ret void }}'
    library = name, kind, (machine_code, binding.parse_assembly(stand_in).as_bitcode())
    return bytes(serialize.dumps((library, *middle, "", reload, environments)))


class KernelCache:
    """The interface that a Numba dispatcher expects of its cache."""

    cache_path = None

    def __init__(self, name: str) -> None:
        self.name = name

    def file_name(self, kinds: Any, context: Any) -> str:
        processor = context.codegen().magic_tuple(), sorted(FEATURES)
        stem = self.name.partition(":")[2].partition("[")[0]
        return f"{stem}-{_digest(line_for(self.name, kinds))}.{_digest(processor)}.kernel"

    def load_overload(self, kinds: Any, context: Any) -> Any:
        name = self.file_name(kinds, context)
        for content in _entries(name):
            if content == _sealed(name, code := content[SEAL_BYTES:]):
                return compiler.CompileResult._rebuild(context, *pickle.loads(code))
        announce_compilation()
        return None

    def save_overload(self, kinds: Any, result: Any) -> None:
        name = self.file_name(kinds, result.target_context)
        if (folder := writable_folder()) is not None:
            with contextlib.suppress(OSError), replacing(folder / name) as draft:
                draft.write_bytes(_sealed(name, _packed(result)))
                draft.chmod(0o644)
