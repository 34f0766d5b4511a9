import numba
import numpy as np
import pytest
from llvmlite import binding, ir

from keenmeans.native.byte_products import MULTIPLY_ADDS, emit_tile, runnable, tile_for
from keenmeans.native.vectors import pointer


def products(kind, rows, centers):
    tile, quads = tile_for(kind, len(rows)), rows.shape[1] // 4
    starts = -kind.offset * centers.reshape(-1, quads, 2, 2).sum(axis=(1, 3))
    low, high = starts.T
    first = (high << 16 | low & 0xFFFF if kind.halved else low + high).astype(np.int32)
    panel = np.vstack([first, centers.astype(np.int8).view(np.int32).T]).copy()
    out = np.full((len(rows), kind.panel), 7, np.int32)

    @numba.njit
    def multiply(codes, panel, out):
        for fresh in True, False:
            tile(
                pointer(codes), 4 * quads, pointer(panel), quads, pointer(out), len(panel[0]), fresh
            )

    multiply((rows + kind.offset).astype(np.int8), panel, out)
    return out / 2


@pytest.mark.parametrize("kind", runnable(), ids=lambda kind: kind.feature or "portable")
def test_each_multiply_add_is_exact(kind):
    rng = np.random.default_rng(0)
    limits = (16, 16) if kind.halved else (127, 127)  # halves must have products of 16 bits
    rows = rng.integers(-limits[0], limits[0] + 1, (kind.rows, 96))
    centers = rng.integers(-limits[1], limits[1] + 1, (kind.panel, 96))
    rows[0, :4], centers[0, :4], centers[1, :4] = 127, 64, -64
    assert np.array_equal(products(kind, rows, centers), rows @ centers.T)


@pytest.mark.parametrize(
    ("name", "triple", "instruction"),
    [
        ("VNNI", "x86_64-unknown-linux-gnu", "vpdpbusd"),
        ("AVX-VNNI", "x86_64-unknown-linux-gnu", "vpdpbusd"),
        ("AVX2", "x86_64-unknown-linux-gnu", "vpmaddubsw"),
        ("NEON", "aarch64-unknown-linux-gnu", "sdot"),
    ],
)
def test_each_multiply_add_compiles_to_its_instruction(name, triple, instruction):
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    kind, module, index = MULTIPLY_ADDS[name], ir.Module(), ir.IntType(64)
    codes, quads = ir.IntType(8).as_pointer(), ir.IntType(32).as_pointer()
    arguments = [codes, index, quads, index, quads, index, ir.IntType(1)]
    function = ir.Function(module, ir.FunctionType(ir.VoidType(), arguments), "tile")
    builder = ir.IRBuilder(function.append_basic_block())
    emit_tile(builder, kind, kind.rows, function.args)
    builder.ret_void()
    try:
        target = binding.Target.from_triple(triple)
    except RuntimeError:
        pytest.skip(f"this LLVM cannot compile for {triple}")
    machine = target.create_target_machine(features=f"+{kind.feature}")
    assert instruction in machine.emit_assembly(binding.parse_assembly(str(module)))
