"""More functions on vectors, in the manner of `vectors`."""

from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import cgutils

from .jit import inlined
from .lowering import INT32, VectorType, extreme, shuffle, widen
from .vectors import Vector, fma, intrinsic


@intrinsic
def as_floats(typing: Any, integers: Any) -> Any:
    result = VectorType(types.float32, integers.lanes)
    return result(integers), lambda context, builder, _, args: builder.sitofp(
        args[0], context.get_value_type(result)
    )


@intrinsic
def first_lanes(typing: Any, vector: Any, count: Any) -> Any:
    """The vector with zeros past `count` lanes, which must fit 32 bits.

    The mask is made in lanes of 32 bits, as NEON and AVX2 are slow to narrow one.
    """
    kind = VectorType(types.int32, vector.lanes)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        numbers = context.get_value_type(kind)(list(range(vector.lanes)))
        is_kept = builder.icmp_signed("<", numbers, widen(context, builder, args[1], count, kind))
        return builder.select(is_kept, args[0], args[0].type(None))

    return vector(vector, count), emit


@inlined
def add_square(gap: Vector, sums: Vector) -> Vector:
    """Using each gap as soon as it is made spares registers, which NEON and AVX2 run short of."""
    return fma(gap, gap, sums)


def _reduction(symbol: str) -> Callable[..., Any]:
    def rule(typing: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            value, width = args[0], vector.lanes
            while width := width // 2:
                halves = [
                    shuffle(builder, value, value, [*range(s, s + width)]) for s in (0, width)
                ]
                value = extreme(symbol)(builder, isinstance(vector.element, types.Float), *halves)
            return builder.extract_element(value, INT32(0))

        return vector.element(vector), emit

    return intrinsic(rule)


least_lane, greatest_lane = _reduction("<"), _reduction(">")


@intrinsic
def count_bits(typing: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, _, args: builder.ctpop(args[0])


def _cast_to(element: Any) -> Callable[..., Any]:
    """A function that gives the same address as a pointer to another type."""
    result = types.CPointer(element)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(result))

    return intrinsic(lambda typing, address: (result(address), emit))


as_bytes, as_quads, as_doubles = map(_cast_to, (types.int8, types.int32, types.float64))
as_unsigned = _cast_to(types.uint64)


@intrinsic
def as_kind_of(typing: Any, address: Any, model: Any) -> Any:
    """The same address as a pointer to the type that `model` points to."""
    return model(address, model), lambda context, builder, _, args: builder.bitcast(
        args[0], args[1].type
    )


@intrinsic
def item_bytes(typing: Any, address: Any) -> Any:
    size = address.dtype.bitwidth // 8
    return types.int64(address), lambda context, *_: context.get_constant(types.int64, size)


@intrinsic
def on_cache_line(typing: Any, address: Any) -> Any:
    """The first address from this one that starts a cache line."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        number = builder.ptrtoint(args[0], cgutils.intp_t)
        number = builder.and_(builder.add(number, number.type(63)), number.type(-64))
        return builder.inttoptr(number, args[0].type)

    return address(address), emit
