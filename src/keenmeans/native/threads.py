"""Running kernels on several cores, safely from many callers and across a fork."""

import contextvars
import itertools
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Any, TypeVar

from ..base.checks import positive_integer

Item = TypeVar("Item")
Result = TypeVar("Result")

WORK_PER_TASK = 1 << 27  # multiply-adds: a few milliseconds
WORK_PER_THREAD = 1 << 23  # below this, waking a thread costs more than it saves

# Keyed by process: a forked child inherits a pool's queue but none of its threads.
_POOLS: dict[int, ThreadPoolExecutor] = {}
_CURRENT = threading.local()


def available_cores() -> int:
    """The number of cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _pool() -> ThreadPoolExecutor:
    process = os.getpid()
    if process not in _POOLS:
        _POOLS.setdefault(process, ThreadPoolExecutor(os.cpu_count(), "keenmeans"))
    return _POOLS[process]


def checkpoint() -> None:
    """Give up this thread's item if another has failed, or Ctrl-C has stopped the caller."""
    if getattr(_CURRENT, "failures", None):
        raise CancelledError


def parallel_map(
    function: Callable[[Item], Result], items: Sequence[Item], threads: int | None
) -> list[Result]:
    """`[function(item) for item in items]`, shared between the caller and helper threads."""
    helpers = min(threads or available_cores(), len(items)) - 1 if len(items) > 1 else 0
    if not helpers:
        return [function(item) for item in items]
    results: dict[int, Result] = {}
    failures: dict[int, BaseException] = {}
    tickets = itertools.count()

    def work() -> None:
        outer, _CURRENT.failures = getattr(_CURRENT, "failures", None), failures
        try:
            while not failures and (index := next(tickets)) < len(items):
                try:
                    results[index] = function(items[index])
                except CancelledError:
                    break
                except BaseException as error:
                    failures[index] = error
        finally:
            _CURRENT.failures = outer

    futures = [_pool().submit(contextvars.copy_context().run, work) for _ in range(helpers)]
    try:
        work()
        for future in futures:
            if not future.cancel():
                future.result()
    except BaseException as error:  # Ctrl-C outside an item must stop the helpers too
        failures[-1] = error
    if failures:
        raise failures[min(failures)]  # the first in order, whichever thread met it
    return [results[index] for index in range(len(items))]


def spans(count: int, size: int) -> list[slice]:
    """Consecutive slices of nearly equal length, at most `size`, that cover `count` items."""
    parts = -(-count // max(size, 1))
    return [slice(count * i // parts, count * (i + 1) // parts) for i in range(parts)]


def thread_count(threads: Any) -> int:
    return available_cores() if threads is None else positive_integer("threads", threads)
