"""Running kernels on several cores, safely from many callers and across a fork."""

import contextlib
import contextvars
import functools
import itertools
import os
import queue
import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

WORK_PER_TASK = 1 << 27  # multiply-adds: a few milliseconds
WORK_PER_THREAD = 1 << 23  # below this, waking a thread costs more than it saves
LEAST_SPAN, MOST_SPANS = 1 << 14, 32


class _CancelledError(Exception):
    """Another item has failed, so this one is no longer wanted."""


class _Pool:
    """Helper threads, started when first needed.

    Unlike those of `concurrent.futures`, they still take work after the main thread has returned.
    """

    def __init__(self) -> None:
        self.tasks: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self.size, self.lock = 0, threading.Lock()

    def _serve(self) -> None:
        while True:
            self.tasks.get()()

    def enlist(self, count: int, work: Callable[[], None]) -> None:
        with self.lock, contextlib.suppress(RuntimeError):  # with no new threads, fewer do it all
            while self.size < count:
                threading.Thread(target=self._serve, name="keenmeans", daemon=True).start()
                self.size += 1
        for _ in range(min(count, self.size)):
            self.tasks.put(partial(contextvars.copy_context().run, work))


@functools.cache
def _pool(process: int) -> _Pool:
    """One for each process, as a forked child inherits a pool's queue but none of its threads."""
    return _Pool()


# The failures of every `parallel_map` that this thread is working for.
_FAILURES = contextvars.ContextVar[tuple[dict[int, BaseException], ...]]("failures", default=())


def checkpoint() -> None:
    """Give up this thread's item if another has failed, or Ctrl-C has stopped the caller."""
    if any(_FAILURES.get()):
        raise _CancelledError


def parallel_map(
    function: Callable[[Item], Result], items: Sequence[Item], threads: int
) -> list[Result]:
    """`[function(item) for item in items]`, shared between the caller and helper threads."""
    if threads == 1 or len(items) < 2:
        return list(map(function, items))
    results: dict[int, Result] = {}
    failures: dict[int, BaseException] = {}
    tickets, busy = itertools.count(), list[Any]()

    def work() -> None:
        while not failures and (index := next(tickets)) < len(items):
            try:
                results[index] = function(items[index])
            except BaseException as error:
                failures[len(items) if isinstance(error, _CancelledError) else index] = error

    def help_out() -> None:
        with (lock := threading.Lock()):
            busy.append(lock)
            work()

    token = _FAILURES.set((*_FAILURES.get(), failures))
    try:
        _pool(os.getpid()).enlist(min(threads, len(items)) - 1, help_out)
        work()
        _wait_for(busy)
    except BaseException as error:  # Ctrl-C outside an item must stop the helpers too
        failures[-1] = error
        _wait_for(busy)
    finally:
        _FAILURES.reset(token)
    if failures:
        raise failures[min(failures)]  # the first in order, whichever thread met it
    return [results[index] for index in range(len(items))]


def _wait_for(locks: list[Any]) -> None:
    for lock in locks:
        with lock:
            pass


def spans(count: int, size: int) -> list[slice]:
    """Consecutive slices of nearly equal length, at most `size`, that cover `count` items."""
    if 0 < count <= size:
        return [slice(0, count)]
    parts = -(-count // max(size, 1))
    return [slice(count * i // parts, count * (i + 1) // parts) for i in range(parts)]


def each_span(function: Callable[[slice], Result], count: int, threads: int) -> list[Result]:
    """For light work on each of `count` rows. The spans do not depend on the threads."""
    if count <= 2 * LEAST_SPAN:
        return [function(slice(0, count))]
    return parallel_map(function, spans(count, max(LEAST_SPAN, -(-count // MOST_SPANS))), threads)
