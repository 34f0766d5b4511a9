"""Hearing Ctrl-C inside a kernel that cannot be cut into short calls."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from .lowering import INT32
from .vectors import intrinsic


@intrinsic
def heed_signals(typing: Any) -> Any:
    """Run Python's pending signal handlers, and leave the kernel with any exception they raise.

    It takes the GIL for a moment, so call it at most every few milliseconds.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        python, kind = context.get_python_api(builder), ir.FunctionType(INT32, [])
        check = cgutils.get_or_insert_function(builder.module, kind, "PyErr_CheckSignals")
        held = python.gil_ensure()
        status = builder.call(check, [])
        python.gil_release(held)
        with cgutils.if_unlikely(builder, builder.icmp_signed("!=", status, INT32(0))):
            context.call_conv.return_exc(builder)

    return types.void(), emit
