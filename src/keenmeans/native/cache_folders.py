"""Where compiled kernels are kept: a folder for each version of the sources, that only we write.

An entry is code, so whoever can write one can run anything in this process.
"""

import contextlib
import functools
import hashlib
import importlib.resources
import json
import os
import re
import shutil
import stat
import sys
import sysconfig
from collections.abc import Iterator
from importlib.resources.abc import Traversable
from pathlib import Path

import numba

from ..base.files import replacing

PACKAGE = Path(__file__).parent.parent


def _sources(folder: Traversable) -> Iterator[bytes]:
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
        if entry.name.endswith((".py", ".pyc")):
            yield entry.read_bytes()
        elif entry.is_dir() and entry.name != "__pycache__":
            yield from _sources(entry)


@functools.cache
def source_digest() -> str:
    """It covers every source of the package, in a folder or in a zip archive.

    Kernels need neither NumPy nor more of Python than its binary interface.
    """
    abi = sysconfig.get_config_var("EXT_SUFFIX")
    digest = hashlib.sha256(repr((sys.version_info[:2], abi, numba.__version__)).encode())
    for source in _sources(importlib.resources.files(__name__.partition(".")[0])):
        digest.update(source)
    return digest.hexdigest()[:24]


def is_private(path: Path) -> bool:
    """Whether only this user, root or the package's owner can write to it."""
    if os.name != "posix":
        return True
    status, owners = path.stat(), [0, os.geteuid()]
    owners += [PACKAGE.stat().st_uid] if PACKAGE.is_dir() else []
    return status.st_uid in owners and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def _is_open_to_all(folder: Path) -> bool:
    """Whether anyone could put a folder of their own in the place of one within."""
    return (
        os.name == "posix" and folder.stat().st_mode & (stat.S_IWOTH | stat.S_ISVTX) == stat.S_IWOTH
    )


def _homes() -> list[Path]:
    if os.path.isabs(numba.config.CACHE_DIR):
        return [Path(numba.config.CACHE_DIR, "keenmeans")]
    users = [os.environ.get("XDG_CACHE_HOME", ""), os.path.expanduser("~/.cache")]
    own = [Path(folder, "keenmeans") for folder in users if os.path.isabs(folder)]
    return [PACKAGE / "__pycache__" / "kernels", *own[:1]]


def cache_folders(create: bool = False) -> Iterator[Path]:
    """Those that are safe to use, in the order of preference."""
    for home in _homes():
        folder = home / source_digest()
        try:
            if create and any(home.glob("*.kernel")):  # 0.1.0 left its mode to the umask
                home.chmod(0o755)
            for each in (home, folder) if create else ():
                each.mkdir(0o755, parents=True, exist_ok=True)
            if is_private(home) and is_private(folder) and not _is_open_to_all(home.parent):
                yield folder
        except OSError:
            continue


def _remove_old_versions(home: Path) -> None:
    """Each installation leaves a note of its version, so that several can share a home."""
    place = [sys.prefix, str(next(path for path in PACKAGE.parents if path.exists()))]
    name = hashlib.sha256(repr(place).encode()).hexdigest()[:24]
    with replacing(home / f"{name}.user") as draft:
        draft.write_text(json.dumps([source_digest(), *place]))
    wanted = set()
    for note in home.glob("[0-9a-f]*.user"):
        digest, *paths = json.loads(note.read_text())
        if all(map(os.path.exists, paths)):
            wanted.add(digest)
        else:
            note.unlink()
    for entry in home.iterdir():
        if entry.suffix == ".kernel":
            entry.unlink()
        elif re.fullmatch("[0-9a-f]{24}", entry.name) and entry.name not in wanted:
            shutil.rmtree(entry)


def _can_write(folder: Path) -> bool:
    """By trying, as `os.access` calls every folder writable on Windows."""
    probe = folder / f".{os.urandom(6).hex()}"
    try:
        probe.touch(exist_ok=False)
        probe.unlink()
    except OSError:
        return False
    return True


@functools.cache
def writable_folder() -> Path | None:
    """Where new entries go. Finding it removes those that no installation uses any more."""
    for folder in cache_folders(create=True):
        if _can_write(folder):
            with contextlib.suppress(OSError, ValueError):
                _remove_old_versions(folder.parent)
            return folder
    return None
