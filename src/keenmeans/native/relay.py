"""Phases of tasks within one kernel call on each thread, for steps too short to return to Python.

Tasks are numbered through all the phases. A thread claims the next one, waits until every task of
the earlier phases is done, and does it. So the order of the phases, and hence the result, is the
same whether one thread turns up or many.
"""

import os
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from ..base.arrays import Indices
from .jit import inlined
from .lowering import INT32
from .threads import parallel_map
from .vectors import Pointer, intrinsic

CLAIMED, DONE, SEATS, PARTS = 0, 16, 32, 48  # the counters' places, on separate cache lines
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


@inlined
def claim_task(counters: Pointer) -> int:
    return int(_increment(counters + CLAIMED))


@inlined
def take_seat(counters: Pointer) -> int:
    """A number for this thread."""
    return int(_increment(counters + SEATS))


@inlined
def claim_part(counters: Pointer, seat: int, parts: int, phase: int) -> int:
    """In a phase of one task for each thread, a part that is free.

    A thread's own comes first, as its data is still in that core's cache.
    """
    while _exchange(counters + (PARTS + seat % parts), phase + 1) > phase:
        seat += 1
    return seat % parts


@inlined
def await_tasks(counters: Pointer, count: int) -> None:
    """Wait for the first `count` tasks, which must be those of whole phases."""
    looks = 0
    while _peek(counters + DONE) < count:
        looks += 1
        if looks > PATIENCE:
            _give_way()


@inlined
def finish_task(counters: Pointer) -> None:
    _increment(counters + DONE)


def relay(work: Callable[[Indices], None], threads: int) -> None:
    """Call `work` with the same new counters on each thread."""
    parallel_map(work, [np.zeros(PARTS + threads, np.int64)] * threads, threads)
