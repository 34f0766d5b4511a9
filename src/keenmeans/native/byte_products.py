"""Exact dot products of vectors of bytes, in a tile of rows by centres that stays in registers.

The tile is written once. Processors differ only in the multiply-add, which takes four features of
one row and of each of `lanes` centres.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils

from .lowering import INT32, shuffle
from .target import FEATURES
from .vectors import call_llvm, intrinsic

BYTE, SHORT, INDEX = ir.IntType(8), ir.IntType(16), ir.IntType(64)
_WITH_DOT_PRODUCT = '"target-features"="+neon,+dotprod"'


def _as(builder: Any, value: Any, element: Any) -> Any:
    bits = value.type.count * value.type.element.width
    return builder.bitcast(value, ir.VectorType(element, bits // element.width))


def _portable(builder: Any, sums: Any, row: Any, centers: Any) -> Any:
    """In lanes of 16 bits, which every processor multiplies: the even bytes, then the odd."""
    halves = _as(builder, sums, SHORT)
    eight = halves.type([8] * halves.type.count)
    odd = [_as(builder, each, SHORT) for each in (row, centers)]
    for pair in [builder.shl(each, eight) for each in odd], odd:
        halves = builder.add(halves, builder.mul(*(builder.ashr(each, eight) for each in pair)))
    return _as(builder, halves, INT32)


def _vnni(builder: Any, sums: Any, row: Any, centers: Any) -> Any:
    name = f"llvm.x86.avx512.vpdpbusd.{32 * sums.type.count}"
    if binding.llvm_version_info[0] >= 22:  # which changed the operands' declared type
        row, centers = _as(builder, row, BYTE), _as(builder, centers, BYTE)
    return call_llvm(builder, name, sums.type, [sums, row, centers])


def _neon(builder: Any, sums: Any, row: Any, centers: Any) -> Any:
    operands = [sums, _as(builder, row, BYTE), _as(builder, centers, BYTE)]
    return call_llvm(builder, "llvm.aarch64.neon.sdot.v4i32.v16i8", sums.type, operands)


def _avx2(builder: Any, sums: Any, row: Any, centers: Any) -> Any:
    halves = _as(builder, sums, SHORT)
    operands = [_as(builder, each, BYTE) for each in (row, centers)]
    pairs = call_llvm(builder, "llvm.x86.avx2.pmadd.ub.sw", halves.type, operands)
    return _as(builder, builder.add(halves, pairs), INT32)


class MultiplyAdd(NamedTuple):
    feature: str  # that the processor needs
    emit: Callable[[Any, Any, Any, Any], Any]
    lanes: int
    vectors: int  # of centres in a tile
    rows: int
    offset: int  # added to a row's bytes, where the instruction takes them unsigned
    # Whether a lane is two sums of 16 bits, of features 0 and 1 and of 2 and 3. They may wrap on
    # the way, but a centre's bytes must be within ±64, and each sum must end in range.
    halved: bool = False

    @property
    def panel(self) -> int:
        return self.lanes * self.vectors


MULTIPLY_ADDS = {
    "VNNI": MultiplyAdd("avx512vnni", _vnni, 16, 4, 6, 128),
    "AVX-VNNI": MultiplyAdd("avxvnni", _vnni, 8, 2, 6, 128),
    "AVX2": MultiplyAdd("avx2", _avx2, 8, 2, 4, 128, halved=True),
    "NEON": MultiplyAdd("dotprod", _neon, 4, 4, 6, 0),
    "portable": MultiplyAdd("", _portable, 4, 2, 4, 0, halved=True),
}


def runnable() -> list[MultiplyAdd]:
    """Those that the target has, best first."""
    return [kind for kind in MULTIPLY_ADDS.values() if kind.feature in {"", *FEATURES}]


def emit_tile(builder: Any, kind: MultiplyAdd, rows: int, args: Sequence[Any]) -> None:
    """See `tile_for`."""
    codes, stride, panel, quads, out, width, fresh = args
    vector = ir.VectorType(INT32, kind.lanes)

    def at(base: Any, index: Any, target: Any) -> Any:
        return builder.bitcast(builder.gep(base, [index]), target.as_pointer())

    def line(number: Any) -> list[Any]:
        first = builder.mul(number, INDEX(kind.panel))
        places = (builder.add(first, INDEX(v * kind.lanes)) for v in range(kind.vectors))
        return [builder.load(at(panel, place, vector), align=4) for place in places]

    starts = line(INDEX(0))
    sums = [[cgutils.alloca_once_value(builder, start) for start in starts] for _ in range(rows)]
    bases = [builder.gep(codes, [builder.mul(stride, INDEX(r))]) for r in range(rows)]
    with cgutils.for_range(builder, quads) as loop:
        centers = line(builder.add(loop.index, INDEX(1)))
        for base, slots in zip(bases, sums, strict=True):
            quad = builder.load(at(base, builder.mul(loop.index, INDEX(4)), INT32), align=1)
            row = builder.insert_element(vector(ir.Undefined), quad, INT32(0))
            row = shuffle(builder, row, row, [0] * kind.lanes)
            for slot, center in zip(slots, centers, strict=True):
                builder.store(kind.emit(builder, builder.load(slot), row, center), slot)
    for r, slots in enumerate(sums):
        for v, slot in enumerate(slots):
            dots, sixteen = builder.load(slot), vector([16] * kind.lanes)
            if kind.halved:
                dots = builder.add(
                    builder.ashr(builder.shl(dots, sixteen), sixteen), builder.ashr(dots, sixteen)
                )
            target = at(
                out, builder.add(builder.mul(width, INDEX(r)), INDEX(v * kind.lanes)), vector
            )
            before = builder.select(fresh, vector(None), builder.load(target, align=4))
            builder.store(builder.add(before, dots), target, align=4)


def _call_tile(builder: Any, kind: MultiplyAdd, rows: int, args: Sequence[Any]) -> None:
    """On ARM, Numba does not know of the dot product, so a function of its own asks for it."""
    if kind.feature != "dotprod":
        return emit_tile(builder, kind, rows, args)
    module, signature = builder.module, ir.FunctionType(ir.VoidType(), [arg.type for arg in args])
    function = ir.Function(module, signature, module.get_unique_name("dot_product_tile"))
    function.linkage = "internal"
    function.attributes.add("noinline")
    function.attributes._known = {*function.attributes._known, _WITH_DOT_PRODUCT}
    function.attributes.add(_WITH_DOT_PRODUCT)
    within = ir.IRBuilder(function.append_basic_block())
    emit_tile(within, kind, rows, function.args)
    within.ret_void()
    builder.call(function, args)
    return None


def tile_for(kind: MultiplyAdd, rows: int) -> Callable[..., Any]:
    @intrinsic
    def tile(
        typing: Any,
        codes: Any,
        stride: Any,
        panel: Any,
        quads: Any,
        out: Any,
        width: Any,
        fresh: Any,
    ) -> Any:
        """Add to out[r * width + j], or if `fresh` set it to, row r's product with centre j.

        Rows are `stride` bytes apart. The panel is int32: a line of starting sums, which undo the
        rows' offset, and then a line of every centre's bytes for each of `quads` fours of features.
        """
        index = types.int64
        signature = types.void(codes, index, panel, index, out, index, types.boolean)
        return signature, lambda context, builder, _, args: _call_tile(builder, kind, rows, args)

    return tile
