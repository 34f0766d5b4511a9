"""Phases of tasks within one kernel call on each thread, for steps too short to return to Python.

Every thread runs the same program, in which a phase reads:

    while take_task(seat, count):
        task = seat.task[0]
        ...

A task starts only when all those of earlier phases are done. So the result is the same whether one
thread turns up or many. A late thread skips the phases that are over, so shared state may be read
only within a task, and must not decide a phase's count.
"""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from ..base.arrays import Indices
from .jit import inlined, inner
from .lowering import INT32
from .threads import Result, parallel_map
from .vectors import Pointer, intrinsic

LINE = 16  # counters, which keep what threads write on separate cache lines
CLAIMED, DONE, SEATED, SEATS = range(0, 4 * LINE, LINE)
PATIENCE = 4000  # looks at a counter before the thread offers its core to others


@intrinsic
def _increment(typing: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.atomic_rmw("add", args[0], ir.IntType(64)(1), "acq_rel")

    return types.int64(address), emit


@intrinsic
def _exchange(typing: Any, address: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.atomic_rmw("xchg", *args, "acq_rel")

    return types.int64(address, types.int64), emit


@intrinsic
def _peek(typing: Any, address: Any) -> Any:
    return types.int64(address), lambda context, builder, _, args: builder.load_atomic(
        args[0], "acquire", 8
    )


@intrinsic
def _give_way(typing: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        name = "SwitchToThread" if os.name == "nt" else "sched_yield"
        builder.call(
            cgutils.get_or_insert_function(builder.module, ir.FunctionType(INT32, []), name), []
        )

    return types.void(), emit


class Seat(NamedTuple):
    """One thread's place in a relay. Tasks are numbered through all the phases."""

    counters: Pointer
    number: int
    ticket: Pointer  # the task that it has claimed
    passed: Pointer  # how many tasks the phases behind it have
    is_busy: Pointer
    task: Pointer  # that task's number within its phase
    spare: Pointer  # a counter for the thread's own use


@inner
def take_seat(counters: Pointer) -> Seat:
    number = int(_increment(counters + SEATED))
    own = counters + (SEATS + 2 * LINE * number)
    own[0] = _increment(counters + CLAIMED)
    return Seat(counters, number, own, own + 1, own + 2, own + 3, own + 4)


@inner
def take_task(seat: Seat, count: int) -> bool:
    """Whether one of a phase's `count` tasks is left for this thread. If so, it may start."""
    if seat.is_busy[0]:
        _increment(seat.counters + DONE)
        seat.ticket[0], seat.is_busy[0] = _increment(seat.counters + CLAIMED), False
    if seat.ticket[0] >= seat.passed[0] + count:
        seat.passed[0] += count
        return False
    looks = 0
    while _peek(seat.counters + DONE) < seat.passed[0]:
        looks += 1
        if looks > PATIENCE:
            _give_way()
    seat.is_busy[0], seat.task[0] = True, seat.ticket[0] - seat.passed[0]
    return True


@inlined
def leave_relay(seat: Seat) -> None:
    """Call it before returning from within a task. The other threads must then return too."""
    _increment(seat.counters + DONE)


@inlined
def claim_part(seat: Seat, parts: int) -> int:
    """In a phase of at most one task for each thread, a part that is free.

    A thread's own comes first, as its data is still in that core's cache.
    """
    part, phase = seat.number % parts, seat.passed[0] + 1
    while _exchange(seat.counters + (SEATS + LINE + 2 * LINE * part), phase) == phase:
        part = (part + 1) % parts
    return part


def relay(work: Callable[[Indices], Result], threads: int) -> list[Result]:
    """Call `work` with the same new counters on each thread."""
    return parallel_map(work, [np.zeros(SEATS + 2 * LINE * threads, np.int64)] * threads, threads)
