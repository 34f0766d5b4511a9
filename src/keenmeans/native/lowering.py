"""Teaches Numba a portable SIMD vector type and its operators. `vectors` has the functions.

A vector of any width is plain LLVM, which maps it to the registers that the host has. Scalars
broadcast, so the same source often serves one lane or many.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

INT32 = ir.IntType(32)


class VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, element: Any, lanes: int) -> None:
        self.element, self.lanes = element, lanes
        super().__init__(name=f"{element}x{lanes}")


@register_model(VectorType)
class VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: VectorType) -> None:
        element = manager.lookup(kind.element).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.lanes))


def shuffle(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(INT32, len(order))(order))


def widen(context: Any, builder: Any, value: Any, source: Any, target: Any) -> Any:
    """Cast `value` to `target`, repeating a scalar in every lane of a vector."""
    if isinstance(source, VectorType):
        return value
    if not isinstance(target, VectorType):
        return context.cast(builder, value, source, target)
    scalar = context.cast(builder, value, source, target.element)
    one = builder.insert_element(context.get_value_type(target)(ir.Undefined), scalar, INT32(0))
    return shuffle(builder, one, one, [0] * target.lanes)


def vector_among(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, VectorType)), None)


def define_operator(functions: list[Any], emit: Callable[..., Any], compares: bool = False) -> None:
    def typer(left: Any, right: Any) -> Any:
        kind = vector_among(left, right)
        if kind is None or not all(isinstance(t, VectorType | types.Number) for t in (left, right)):
            return None
        return VectorType(types.boolean, kind.lanes) if compares else kind

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = vector_among(*signature.args)
        pairs = zip(args, signature.args, strict=True)
        operands = [widen(context, builder, value, source, kind) for value, source in pairs]
        return emit(builder, isinstance(kind.element, types.Float), *operands)

    for function in functions:
        type_callable(function)(lambda context: typer)
        lower_builtin(function, VectorType, VectorType)(lower)
        lower_builtin(function, VectorType, types.Number)(lower)
        lower_builtin(function, types.Number, VectorType)(lower)


def arithmetic(on_floats: str, on_integers: str) -> Callable[..., Any]:
    return lambda builder, real, a, b: getattr(builder, on_floats if real else on_integers)(a, b)


def comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, real, a, b: (builder.fcmp_ordered if real else builder.icmp_signed)(
        symbol, a, b
    )


def extreme(symbol: str) -> Callable[..., Any]:
    return lambda builder, real, a, b: builder.select(comparison(symbol)(builder, real, a, b), a, b)


define_operator([operator.add, operator.iadd], arithmetic("fadd", "add"))
define_operator([operator.sub, operator.isub], arithmetic("fsub", "sub"))
define_operator([operator.mul], arithmetic("fmul", "mul"))
define_operator([operator.truediv], arithmetic("fdiv", "sdiv"))
define_operator([operator.and_], arithmetic("and_", "and_"))
define_operator([operator.or_, operator.ior], arithmetic("or_", "or_"))
define_operator([operator.xor], arithmetic("xor", "xor"))
define_operator([operator.rshift], arithmetic("lshr", "lshr"))
define_operator([min], extreme("<"))
define_operator([max], extreme(">"))
define_operator([operator.lt], comparison("<"), compares=True)
define_operator([operator.le], comparison("<="), compares=True)
define_operator([operator.gt], comparison(">"), compares=True)
define_operator([operator.ge], comparison(">="), compares=True)
define_operator([operator.ne], comparison("!="), compares=True)


def type_pointer_sum(base: Any, offset: Any) -> Any:
    return base if isinstance(base, types.CPointer) and isinstance(offset, types.Integer) else None


def lower_pointer_sum(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.gep(args[0], [context.cast(builder, args[1], signature.args[1], types.intp)])


type_callable(operator.add)(lambda context: type_pointer_sum)
lower_builtin(operator.add, types.CPointer, types.Integer)(lower_pointer_sum)
