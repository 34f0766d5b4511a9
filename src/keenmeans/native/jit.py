"""The decorators that compile.

Kernels allocate nothing: Python owns every array, and compiled code reads and writes them through
pointers. That needs no reference counting, which halves compile time and speeds up small calls.
"""

import gc
import inspect
import re
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.types import unliteral
from numba.extending import overload

from .cache import KernelCache
from .signatures import PACKAGE, generalised

if numba.config.DISABLE_JIT:
    raise ImportError("keenmeans cannot run without compiling its kernels; unset NUMBA_DISABLE_JIT")

Function = TypeVar("Function", bound=Callable[..., Any])

# The defaults are spelt out because a callee inherits whatever it leaves unset from its caller.
OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
    "fastmath": False,
    "forceinline": False,
}
_IDLE_PASSES = "nopython_rewrites", "inline_closure_likes"


class QuickCompiler(compiler.Compiler):  # type: ignore[misc]
    """Leaves out the passes for closures and array expressions, which kernels do not have."""

    def define_pipelines(self) -> list[Any]:
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [each for each in pipeline.passes if each[0].name() not in _IDLE_PASSES]
        pipeline.finalize()
        return [pipeline]

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        if not gc.isenabled():
            return super().compile_extra(function)
        gc.disable()  # it would spend a tenth of the time on objects that are still in use
        try:
            return super().compile_extra(function)
        finally:
            gc.enable()


class LinkOnlyCompiler(QuickCompiler):
    """Leaves a function as LLVM code for its callers to link, and to optimise once.

    Numba would optimise it and make machine code that nothing runs, at every level of nesting.
    """

    def __init__(self, typing: Any, target: Any, library: Any, *rest: Any) -> None:
        library = target.codegen().create_library("inner")
        library._optimize_final_module = lambda: None
        library._finalize_final_module = lambda: setattr(library, "_finalized", True)
        super().__init__(typing, target, library, *rest)
        self.state.flags.no_compile = True


INNER_OPTIONS = OPTIONS | {"no_cpython_wrapper": True, "pipeline_class": LinkOnlyCompiler}


def _for_compiled_callers(function: Function, **options: Any) -> Function:
    dispatcher = numba.njit(**INNER_OPTIONS | options)(function)
    resolve = dispatcher.get_call_template

    def add_overload(result: Any) -> None:
        key = object()  # callers look a function up by its entry point, and this one has none
        dispatcher.targetctx.insert_user_function(key, result.fndesc, [result.library])
        dispatcher.overloads[result.signature.args] = result._replace(entry_point=key)

    dispatcher.add_overload = add_overload
    # Numba would compile a copy for every constant argument, and for a counter's first value.
    dispatcher.get_call_template = lambda args, kws: resolve(tuple(map(unliteral, args)), kws)
    return cast(Function, dispatcher)


KERNELS: dict[str, Any] = {}  # the dispatchers of the modules imported so far, by name


def _name_of(function: Callable[..., Any]) -> str:
    """It tells apart the kernels that one function makes, by what they close over."""
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    closure = f"[{','.join(getattr(cell, '__name__', str(cell)) for cell in cells)}]" * bool(cells)
    return f"{function.__module__.removeprefix(f'{PACKAGE}.')}:{function.__name__}{closure}"


def _share_overloads(dispatcher: Any, annotations: list[Any]) -> None:
    """Have one compiled function serve all the types that are `generalised` to the same."""
    compile_exactly, aliases = dispatcher.compile, set()

    @global_compiler_lock  # type: ignore[untyped-decorator]
    def compile_generally(kinds: tuple[Any, ...]) -> Any:
        general = tuple(map(generalised, kinds, annotations))
        entry_point = compile_exactly(general)
        if kinds != general and kinds not in aliases:
            aliases.add(kinds)
            dispatcher._insert([kind._code for kind in kinds], entry_point, False)
        return entry_point

    dispatcher.compile = compile_generally


def kernel(function: Function) -> Function:
    """Compile, on first use, a function that Python calls. It releases the GIL and is cached."""
    name = _name_of(function)
    # Symbols are named after it, and those from different processes must not clash.
    function.__qualname__ = re.sub(r"\W", "_", name.partition(":")[2])
    dispatcher = numba.njit(nogil=True, pipeline_class=QuickCompiler, **OPTIONS)(function)
    dispatcher._cache, KERNELS[name] = KernelCache(name), dispatcher
    parameters = inspect.signature(function).parameters.values()
    _share_overloads(dispatcher, [parameter.annotation for parameter in parameters])
    return cast(Function, dispatcher)


def inner(function: Function) -> Function:
    """Compile a function that only compiled code calls."""
    return _for_compiled_callers(function)


def inlined(function: Function) -> Function:
    """Like `inner`, for a small function that must melt into its caller's loop."""
    return _for_compiled_callers(function, forceinline=True)


def reordered(function: Function) -> Function:
    """Like `inner`, with leave to reorder sums, which lets them be vectorised."""
    return _for_compiled_callers(function, fastmath={"reassoc", "contract"})


_IMPLEMENTATIONS: dict[Callable[..., Any], dict[type, Callable[..., Any]]] = {}


def generic(declaration: Function) -> Function:
    """Declare a compiled function that dispatches on the named-tuple class of its first argument.

    The declaration's own body serves every class that has no implementation of its own.
    """
    by_class = _IMPLEMENTATIONS[declaration] = {}

    def select(*argument_types: Any) -> Callable[..., Any]:
        return by_class.get(argument_types[0].instance_class, declaration)

    select.__signature__ = inspect.signature(declaration)  # type: ignore[attr-defined]
    overload(declaration, jit_options={**OPTIONS, "forceinline": True}, strict=False)(select)
    return declaration


def implements(declaration: Callable[..., Any], *classes: type) -> Callable[[Function], Function]:
    """Register a function as the implementation of a `generic` for these classes."""

    def register(function: Function) -> Function:
        _IMPLEMENTATIONS[declaration].update(dict.fromkeys(classes, function))
        return function

    return register
