"""Pointer and vector functions for compiled code.

Each is written as a typing rule that returns its signature and the LLVM that implements it.
"""

from collections.abc import Callable
from typing import Any, TypeAlias, cast

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from .lowering import INT32, VectorType, shuffle, vector_among, widen
from .target import FEATURES

# Types that exist only in compiled code. A pointer is indexed and offset as in C.
Pointer: TypeAlias = Any
Vector: TypeAlias = Any


# Rows in a block: four centres' running sums for one block must fit the vector registers.
BLOCK = 64 if "avx512f" in FEATURES else 16
LANES = 8


def intrinsic(rule: Callable[..., Any]) -> Callable[..., Any]:
    return cast(Callable[..., Any], extending.intrinsic(prefer_literal=True)(rule))


def call_llvm(builder: Any, name: str, result: Any, args: list[Any]) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def _suffix(kind: VectorType) -> str:
    return f"v{kind.lanes}f{kind.element.bitwidth}"


def _like(model: Any, element: Any) -> Any:
    """`element` in as many lanes as `model` has."""
    return VectorType(element, model.lanes) if isinstance(model, VectorType) else element


@intrinsic
def pointer(typing: Any, array: Any) -> Any:
    """The address of a C-contiguous array's first element."""
    if array.layout != "C":
        return None

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.make_array(array)(context, builder, args[0]).data

    return types.CPointer(array.dtype)(array), emit


@intrinsic
def pointers(typing: Any, record: Any) -> Any:
    """A named tuple with each of its arrays, at any depth, replaced by a pointer."""

    def retype(kind: Any) -> Any:
        if isinstance(kind, types.BaseNamedTuple):
            return types.BaseTuple.from_types([retype(t) for t in kind], kind.instance_class)
        return types.CPointer(kind.dtype) if isinstance(kind, types.Array) else kind

    def convert(context: Any, builder: Any, kind: Any, value: Any) -> Any:
        if isinstance(kind, types.BaseNamedTuple):
            fields = [builder.extract_value(value, i) for i in range(len(kind))]
            fields = [convert(context, builder, *pair) for pair in zip(kind, fields, strict=True)]
            return context.make_tuple(builder, retype(kind), fields)
        if isinstance(kind, types.Array):
            return context.make_array(kind)(context, builder, value).data
        return value

    return retype(record)(record), lambda context, builder, _, args: convert(
        context, builder, record, *args
    )


@intrinsic
def as_integers(typing: Any, address: Any) -> Any:
    """The same address as a pointer to int64, so that one work array can hold both."""
    result = types.CPointer(types.int64)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(result))

    return result(address), emit


@intrinsic
def load(typing: Any, address: Any, lanes: Any) -> Any:
    """`lanes` consecutive elements."""
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    result = VectorType(address.dtype, lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        source = builder.bitcast(args[0], context.get_value_type(result).as_pointer())
        return builder.load(source, align=1)

    return result(address, lanes), emit


def _convert(context: Any, builder: Any, value: Any, source: VectorType, element: Any) -> Any:
    target = context.get_value_type(VectorType(element, source.lanes))
    if source.element.bitwidth == element.bitwidth:
        return value
    grows = element.bitwidth > source.element.bitwidth
    if isinstance(element, types.Float):
        return (builder.fpext if grows else builder.fptrunc)(value, target)
    return (builder.sext if grows else builder.trunc)(value, target)


@intrinsic
def doubled(typing: Any, vector: Any) -> Any:
    """The lanes as float64."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _convert(context, builder, args[0], vector, types.float64)

    return VectorType(types.float64, vector.lanes)(vector), emit


@intrinsic
def fill(typing: Any, scalar: Any, model: Any) -> Any:
    """`scalar`, converted, in every lane of a vector like `model`."""
    return model(scalar, model), lambda context, builder, _, args: widen(
        context, builder, args[0], scalar, model
    )


@intrinsic
def store(typing: Any, address: Any, vector: Any) -> Any:
    """Write consecutive elements, in the pointer's own width."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        value = _convert(context, builder, args[1], vector, address.dtype)
        builder.store(value, builder.bitcast(args[0], value.type.as_pointer()), align=1)

    return types.void(address, vector), emit


def _first_lanes(context: Any, builder: Any, count: Any, lanes: int) -> Any:
    kind = VectorType(types.int64, lanes)
    numbers = context.get_value_type(kind)(list(range(lanes)))
    return builder.icmp_signed("<", numbers, widen(context, builder, count, types.int64, kind))


@intrinsic
def load_some(typing: Any, address: Any, count: Any) -> Any:
    """LANES elements, of which any past `count` are zero and are not read."""
    result = VectorType(address.dtype, LANES)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = context.get_value_type(result)
        mask = _first_lanes(context, builder, args[1], LANES)
        source = builder.bitcast(args[0], kind.as_pointer())
        return call_llvm(
            builder,
            f"llvm.masked.load.{_suffix(result)}.p0",
            kind,
            [source, INT32(1), mask, kind(None)],
        )

    return result(address, types.int64), emit


@intrinsic
def store_some(typing: Any, address: Any, vector: Any, count: Any) -> Any:
    """Like `store`, for at most `count` lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        value = _convert(context, builder, args[1], vector, address.dtype)
        mask = _first_lanes(context, builder, args[2], vector.lanes)
        target = builder.bitcast(args[0], value.type.as_pointer())
        name = f"llvm.masked.store.{_suffix(VectorType(address.dtype, vector.lanes))}.p0"
        call_llvm(builder, name, ir.VoidType(), [value, target, INT32(1), mask])

    return types.void(address, vector, types.int64), emit


@intrinsic
def prefetch(typing: Any, address: Any) -> Any:
    """Start fetching the cache line at an address, which need not be valid."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        target = builder.bitcast(args[0], cgutils.voidptr_t)
        call_llvm(
            builder, "llvm.prefetch.p0", ir.VoidType(), [target, INT32(0), INT32(3), INT32(1)]
        )

    return types.void(address), emit


def _addresses(builder: Any, base: Any, index: Any, kind: VectorType) -> list[Any]:
    return [
        builder.gep(base, [builder.extract_element(index, INT32(i))]) for i in range(kind.lanes)
    ]


@intrinsic
def take(typing: Any, address: Any, index: Any) -> Any:
    """`address[index]`, for one index or a vector of them."""
    result = _like(index, address.dtype)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if not isinstance(index, VectorType):
            return builder.load(builder.gep(args[0], [args[1]]))
        vector = context.get_value_type(result)(ir.Undefined)
        for lane, source in enumerate(_addresses(builder, args[0], args[1], index)):
            vector = builder.insert_element(vector, builder.load(source), INT32(lane))
        return vector

    return result(address, index), emit


@intrinsic
def put(typing: Any, address: Any, index: Any, value: Any) -> Any:
    """`address[index] = value`, for one index or a vector of them."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        if not isinstance(index, VectorType):
            builder.store(args[2], builder.gep(args[0], [args[1]]))
            return
        for lane, target in enumerate(_addresses(builder, args[0], args[1], index)):
            builder.store(builder.extract_element(args[2], INT32(lane)), target)

    return types.void(address, index, value), emit


@intrinsic
def iota(typing: Any, lanes: Any) -> Any:
    """0, 1, 2 and so on, as int64."""
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    result = VectorType(types.int64, lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.get_value_type(result)(list(range(result.lanes)))

    return result(lanes), emit


@intrinsic
def spread(typing: Any, scalar: Any, model: Any) -> Any:
    """`scalar`, keeping its type, in as many lanes as `model` has."""
    result = _like(model, types.unliteral(scalar))

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return widen(context, builder, args[0], scalar, result)

    return result(scalar, model), emit


@intrinsic
def where(typing: Any, condition: Any, then: Any, otherwise: Any) -> Any:
    """A choice without a branch, lane by lane."""
    result = vector_among(then, otherwise) or _like(condition, types.unliteral(otherwise))

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = widen(context, builder, args[1], then, result)
        return builder.select(args[0], first, widen(context, builder, args[2], otherwise, result))

    return result(condition, then, otherwise), emit


@intrinsic
def fma(typing: Any, first: Any, second: Any, addend: Any) -> Any:
    """`first * second + addend` on vectors, fused where the host can."""
    kinds = first, second, addend
    result = vector_among(*kinds)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = [widen(context, builder, *pair, result) for pair in zip(args, kinds, strict=True)]
        return call_llvm(builder, f"llvm.fmuladd.{_suffix(result)}", values[0].type, values)

    return result(*kinds), emit


@intrinsic
def root(typing: Any, vector: Any) -> Any:
    """The square root of each lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return call_llvm(builder, f"llvm.sqrt.{_suffix(vector)}", args[0].type, list(args))

    return vector(vector), emit


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    """The sum of the lanes, in a fixed order."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value, width = args[0], vector.lanes
        while width > 1:
            width //= 2
            halves = [shuffle(builder, value, value, [*range(s, s + width)]) for s in (0, width)]
            value = builder.fadd(*halves)
        return builder.extract_element(value, INT32(0))

    return vector.element(vector), emit


@intrinsic
def reinterpret(typing: Any, value: Any) -> Any:
    """The bits of floats as signed integers of the same width, or the reverse."""
    element = value.element if isinstance(value, VectorType) else value
    family = "int" if isinstance(element, types.Float) else "float"
    result = _like(value, getattr(types, f"{family}{element.bitwidth}"))

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(result))

    return result(value), emit


@intrinsic
def bitmask(typing: Any, condition: Any) -> Any:
    """An integer whose bit i is lane i of `condition`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(args[0], ir.IntType(getattr(condition, "lanes", 1)))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(condition), emit


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    """The position of the lowest set bit, or 64 if there is none."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(0))

    return types.int64(types.int64), emit


@intrinsic
def transpose(typing: Any, source: Any, rows: Any, width: Any, target: Any, stride: Any) -> Any:
    """Copy 4 features of 16 rows: `target[f * stride + i] = source[rows[i] * width + f]`.

    Loads put each row in its own group of four lanes, so no shuffle has to cross between groups.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        index = ir.IntType(64)

        def lanes_at(base: Any, row: Any, step: Any, lanes: int) -> Any:
            kind = context.get_value_type(VectorType(source.dtype, lanes))
            return builder.bitcast(builder.gep(base, [builder.mul(row, step)]), kind.as_pointer())

        picked = [
            builder.sext(builder.load(builder.gep(args[1], [index(i)])), index) for i in range(16)
        ]
        tile = [builder.load(lanes_at(args[0], row, args[2], 4), align=1) for row in picked]
        for lanes in 8, 16:  # in the end, vector i holds rows i, i + 4, i + 8 and i + 12
            firsts = [i for i in range(len(tile)) if not i & 4]
            tile = [shuffle(builder, tile[i], tile[i + 4], [*range(lanes)]) for i in firsts]
        zipped = [
            [(i & -4) + half + i % 4 // 2 + 16 * (i % 2) for i in range(16)] for half in (0, 2)
        ]
        for _ in range(2):  # two perfect shuffles swap the bits of row and column
            tile = [shuffle(builder, tile[i], tile[i + 2], z) for i in range(2) for z in zipped]
        for f, value in enumerate(tile):
            builder.store(value, lanes_at(args[3], index(f), args[4], 16), align=1)

    return types.void(source, rows, types.int64, target, types.int64), emit
