"""Compiling every kernel ahead of its first use: into the cache, or for a wheel."""

import functools
import importlib
import json
import multiprocessing
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from .exact import banded, kernels, penalty
from .exact.costs import PREFIX_COSTS
from .exact.merged import ATOM_COSTS
from .native import cache, jit, target
from .native.cache_folders import writable_folder
from .native.cores import thread_count
from .native.signatures import PACKAGE, listed_lines, read_line

MOST_WORKERS = 16  # each takes about half a gigabyte


@functools.cache
def all_kernels() -> dict[str, Any]:
    """By name. Every module is imported first, as one may implement another's generic function."""
    for module in {json.loads(line)[0].partition(":")[0] for line in listed_lines()}:
        importlib.import_module(f"{PACKAGE}.{module}")
    for objective in PREFIX_COSTS:
        kernels.kernels_for(objective), banded.sweep_for(objective)
    for objective in ATOM_COSTS:
        penalty.advance_for(objective)
    return jit.KERNELS


def _compile(line: str) -> None:
    name, kinds = read_line(line)
    all_kernels()[name].compile(kinds)


def _compile_all() -> None:
    """In new processes, as Numba compiles on one thread. They take this one's environment."""
    lines = sorted(listed_lines(), key=len, reverse=True)  # the slowest tend to come first
    workers, context = min(thread_count(None), MOST_WORKERS), multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(workers, context) as pool:
        list(pool.map(_compile, lines))


def compile_everything() -> str:
    """Returns the folder that holds the compiled code."""
    if target.SHIPPED is not None:
        return str(target.SHIPPED)
    if (folder := writable_folder()) is None:
        advice = "set NUMBA_CACHE_DIR to one that only you can write"
        raise OSError(f"there is no cache folder; {advice}")
    _compile_all()
    return str(folder)


def compile_for_wheel(package: str, every_level: bool) -> None:
    """Put kernels in a folder that is to be merged with the package's.

    It sets Numba's variables in the environment, so call it in a process of its own.
    """
    for level in target.LEVELS if every_level else target.runnable_levels()[:1]:
        folder = Path(package, *target.shipped_path(level))
        folder.mkdir(parents=True)
        with tempfile.TemporaryDirectory() as scratch:
            os.environ.update(level.settings, NUMBA_CACHE_DIR=scratch)
            _compile_all()
            for entry in Path(scratch).rglob("*.kernel"):
                (folder / cache.shipped_name(entry.name)).write_bytes(entry.read_bytes())
        if (count := len(list(folder.iterdir()))) != len(listed_lines()):
            raise OSError(f"only {count} kernels could be kept for {level.name}")
