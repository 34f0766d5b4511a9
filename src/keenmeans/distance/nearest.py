"""The two nearest centres of a block of rows.

A block is feature-major, so that one vector holds one feature of BLOCK rows. Four centres are
measured at a time, with their sums in registers.
"""

from typing import NamedTuple

import numpy as np

from ..base.arrays import Array, Floats, Labels, aligned
from ..native.jit import inlined, inner
from ..native.lanes import add_square
from ..native.vectors import (
    BLOCK,
    Pointer,
    Vector,
    fill,
    fma,
    load,
    reinterpret,
    root,
    store,
    transpose,
    where,
)
from .cloud import Cloud, Clusters, padded

# A centre's number within its group replaces the last bits of its distance, so that one minimum
# finds both. That shortens a float32 distance by less than 2 ** -17 of itself.
GROUP = 64


class Neighbours(NamedTuple):
    """Rows' nearest two centres, and their squared distances."""

    nearest: Labels
    runners_up: Labels
    near: Array
    far: Array  # infinite if there is only one centre


@inner
def pack_block(cloud: Cloud, rows: Pointer, count: int, block: Pointer) -> None:
    """Write the norms, then the features, of up to BLOCK rows. `rows` is padded in place.

    A block takes (d + 1) · BLOCK entries, and 3 · BLOCK after it may be overwritten.
    """
    for i in range(count, BLOCK):
        rows[i] = rows[0]
    for i in range(BLOCK):
        block[i] = cloud.norms[rows[i]]
    for i in range(0, BLOCK, 16):
        for f in range(0, cloud.d, 4):
            transpose(cloud.points + f, rows + i, cloud.d, block + ((f + 1) * BLOCK + i), BLOCK)


@inlined
def rank(distance: Vector, number: int, best: Vector, second: Vector) -> tuple[Vector, Vector]:
    tagged = (reinterpret(distance) & -GROUP) | (number & (GROUP - 1))
    return min(best, tagged), min(second, max(best, tagged))


@inner
def nearest_two(
    cloud: Cloud, clusters: Clusters, k: int, block: Pointer, found: Neighbours, at: int
) -> None:
    """Fill BLOCK entries of `found`, from `at` on."""
    norms, stride = load(block, BLOCK), clusters.stride
    infinite = reinterpret(fill(np.inf, norms))
    best = second = infinite
    best_group = second_group = fill(0, infinite)
    for group in range(0, k, GROUP):
        low = next_low = infinite
        for j in range(group, min(group + GROUP, k), 4):
            j1, j2, j3 = min(j + 1, k - 1), min(j + 2, k - 1), min(j + 3, k - 1)
            c0, c1 = clusters.centers + j * stride, clusters.centers + j1 * stride
            c2, c3 = clusters.centers + j2 * stride, clusters.centers + j3 * stride
            s0 = s1 = s2 = s3 = fill(0, norms)
            if cloud.by_dot:
                for f in range(cloud.d):
                    x = load(block + (f + 1) * BLOCK, BLOCK)
                    s0 = fma(x, c0[f], s0)
                    s1 = fma(x, c1[f], s1)
                    s2 = fma(x, c2[f], s2)
                    s3 = fma(x, c3[f], s3)
                x = load(block, BLOCK)
                s0, s1 = fma(s0, -2, x + clusters.norms[j]), fma(s1, -2, x + clusters.norms[j1])
                s2, s3 = fma(s2, -2, x + clusters.norms[j2]), fma(s3, -2, x + clusters.norms[j3])
            else:
                for f in range(cloud.d):
                    x = load(block + (f + 1) * BLOCK, BLOCK)
                    s0, s1 = add_square(x - c0[f], s0), add_square(x - c1[f], s1)
                    s2, s3 = add_square(x - c2[f], s2), add_square(x - c3[f], s3)
            low, next_low = rank(s0, j, low, next_low)
            if j + 1 < k:
                low, next_low = rank(s1, j1, low, next_low)
            if j + 2 < k:
                low, next_low = rank(s2, j2, low, next_low)
            if j + 3 < k:
                low, next_low = rank(s3, j3, low, next_low)
        if group == 0:
            best, second = low, next_low
        else:
            beaten, kept = max(best, low), min(second, next_low)
            kept_group = where(next_low < second, group, second_group)
            second_group = where(beaten < kept, where(low < best, best_group, group), kept_group)
            best_group = where(low < best, group, best_group)
            best, second = min(best, low), min(beaten, kept)
    store(found.near + at, max(reinterpret(best & -GROUP), 0))
    store(found.far + at, max(reinterpret(second & -GROUP), 0))
    store(found.nearest + at, (best & (GROUP - 1)) + best_group)
    store(found.runners_up + at, (second & (GROUP - 1)) + second_group)


def block_scratch(cloud: Cloud) -> tuple[Array, Labels]:
    """Room for `measure_block`: its distances and packed rows, and its rows and numbers."""
    return aligned((padded(cloud.d) + 3) * BLOCK, cloud.points.dtype), np.empty(3 * BLOCK, np.int32)


@inlined
def slack_between(norms: Vector, first: Vector, second: Vector, errors: Pointer) -> Vector:
    """At most how much further a second squared distance is than a first, by `error_bounds`."""
    relative, cancelled, rounded, underflow = errors[0], errors[1], errors[2], errors[3]
    blur = norms * cancelled + underflow
    upper = root(first * (1 + relative) + blur)
    return root(max(second * (1 - relative) - blur, 0)) - upper - root(norms) * rounded


@inner
def measure_block(
    cloud: Cloud,
    clusters: Clusters,
    k: int,
    rows: Pointer,
    count: int,
    errors: Pointer,
    found: Pointer,
    numbers: Pointer,
) -> None:
    """`nearest_two` for some rows, leaving in `found` their distances and then their slack."""
    packed = found + 2 * BLOCK
    pack_block(cloud, rows, count, packed)
    neighbours = Neighbours(numbers, numbers + BLOCK, found, found + BLOCK)
    nearest_two(cloud, clusters, k, packed, neighbours, 0)
    first = load(found, BLOCK)
    store(
        found + BLOCK, slack_between(load(packed, BLOCK), first, load(found + BLOCK, BLOCK), errors)
    )
    store(found, root(first))


def error_bounds(cloud: Cloud) -> Floats:
    """The terms that bound a distance's error, given that |centre| <= |x| + distance."""
    limits = np.finfo(cloud.points.dtype)
    unit = float(limits.eps) / 2
    summed = (cloud.d + 8) * unit
    cancelled = 8 * summed if cloud.by_dot else 0.0
    return np.array(
        [2 * summed + 2 * GROUP * unit, cancelled, 6 * unit, 256 * cloud.d * float(limits.tiny)]
    )
