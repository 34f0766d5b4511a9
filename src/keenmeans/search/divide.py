"""Divide a cloud into any number of cells, in a few passes. It seeds the search and summarises.

Each cell with a quota above one is split several ways around centres fitted to a sample of it, and
its quota is shared out by error. Far rows are the likeliest in the sample, so unlike a uniform
sample of the whole, small far groups get cells of their own.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..base.arrays import Array, Floats, Indices, Labels, rows_by_label, tally_by
from ..distance.cloud import WIDE, WIDTH, Cloud, clusters_at
from ..distance.nearest import nearest_two, pack_block
from ..lloyd.hamerly import Hamerly
from ..lloyd.sums import add_row, clear_cluster, update_center
from ..native.chance import scramble, uniform
from ..native.jit import inlined, inner, kernel
from ..native.threads import checkpoint, parallel_map, spans
from ..native.vectors import BLOCK, Pointer, doubled, iota, load, pointers, spread, store, total
from .region import Region, draw, measure, new_region, pack_region, place_center, slot

FAN_OUT = 32
SAMPLE_PER_CHILD = 8
SAMPLE = FAN_OUT * SAMPLE_PER_CHILD + BLOCK
FIT, ASSIGN, SHARE, GATHER, WHOLE = 1, 2, 4, 8, 15  # the stages of a split


class Division(NamedTuple):
    """Cell c holds the rows order[starts[c]:starts[c + quotas[c]]] and owns that many numbers."""

    order: Labels
    errors: Array  # by position in `order`: the squared distance to the cell's centre
    starts: Indices
    quotas: Indices
    labels: Labels  # scratch by position
    spare_order: Labels
    spare_errors: Array
    found: Labels  # each row's cell, in the end


class Tally(NamedTuple):
    odds: Floats
    closest: Floats
    errors: Floats
    priorities: Floats
    sizes: Indices
    quotas: Indices


@inlined
def sample_cell(cloud: Any, division: Any, region: Any, start: int, stop: int, size: int) -> int:
    """Draw about `size` rows, half by weight and half by error, weighted to stand for the cell."""
    mass = error = 0.0
    for i in range(start, stop):
        weight = cloud.weights[division.order[i]]
        mass, error = mass + weight, error + weight * division.errors[i]
    by_mass, by_error = 0.5 * size / mass, 0.5 * size / (error + 1e-300)
    count, credit = 0, uniform(region.chance)
    for i in range(start, stop):
        weight = cloud.weights[division.order[i]]
        odds = min(1.0, weight * (by_mass + by_error * division.errors[i]))
        odds = odds if stop - start > size else 1.0
        credit += odds
        if credit >= 1:
            credit -= 1
            region.rows[count], region.weights[count] = division.order[i], weight / odds
            count += 1
    return count


@inner
def draw_together(clusters: Any, k: int, share: float) -> None:
    """Shrink the centres towards their mean, to `share` of their distance from it.

    With many features, a centre of a few rows is mostly noise, and whichever is nearest the
    middle would take every row. Drawn together, they part the rows by direction instead.
    """
    for j in range(k):
        clusters.norms[j] = 0
    for f in range(0, clusters.stride, WIDTH):
        mean = spread(0.0, iota(WIDTH))
        for j in range(k):
            mean += doubled(load(clusters.centers + (j * clusters.stride + f), WIDTH))
        for j in range(k):
            center = clusters.centers + (j * clusters.stride + f)
            moved = doubled(load(center, WIDTH)) * share + mean * ((1 - share) / k)
            store(center, moved)
            clusters.norms[j] += total(moved * moved)


@inlined
def fit_sample(cloud: Any, region: Any, tally: Any, count: int, k: int) -> None:
    """Place k centres on the packed sample: k-means++, then two steps of Lloyd's iteration."""
    clusters, whole = region.clusters, 0.0
    for i in range((count + 15) & -16):
        tally.odds[i], tally.closest[i] = region.weights[i], np.inf
        whole += region.weights[i]
    for j in range(k - 1, -1, -1):  # each is tried in place 0, where `measure` looks
        row = region.rows[draw(tally.odds, count, whole, region.chance)]
        place_center(cloud, clusters, j, clusters.centers, row, 1.0)
        place_center(cloud, clusters, 0, clusters.centers, row, 1.0)
        measure(cloud, region, count, 1)
        wholes = spread(0.0, iota(16))
        for i in range(0, count, 16):
            closest = min(load(tally.closest + i, 16), doubled(load(region.found + slot(i), 16)))
            store(tally.closest + i, closest)
            store(tally.odds + i, closest * load(region.weights + i, 16))
            wholes += load(tally.odds + i, 16)
        whole = total(wholes)
    for step in range(3):
        if cloud.d >= WIDE:
            draw_together(clusters, k, 0.25)
        if step == 2:
            break
        measure(cloud, region, count, k)
        for j in range(k):
            clear_cluster(clusters, j)
        for i in range(count):
            add_row(cloud, clusters, region.rows[i], region.weights[i], region.numbers[slot(i)], 1)
        for j in range(k):
            update_center(cloud, clusters, j)


@inlined
def assign_cell(
    cloud: Any, division: Any, region: Any, tally: Any, start: int, stop: int, k: int
) -> None:
    for j in range(k):
        tally.sizes[j], tally.errors[j] = 0, 0.0
    for at in range(start, stop, BLOCK):
        count = min(BLOCK, stop - at)
        for i in range(count):
            region.rows[i] = division.order[at + i]
        pack_block(cloud, region.rows, count, region.blocks)
        nearest_two(cloud, region.clusters, k, region.blocks, region.found, region.numbers)
        for i in range(count):
            j, row = region.numbers[i], region.rows[i]
            division.labels[at + i], division.spare_order[at + i] = j, row
            division.spare_errors[at + i] = region.found[i]
            tally.sizes[j] += 1
            tally.errors[j] += cloud.weights[row] * region.found[i]


@inlined
def deal_out(division: Any, tally: Any, start: int, stop: int, k: int) -> None:
    """Part rows that are too close for their distances to."""
    for j in range(k):
        tally.sizes[j] = (stop - start - j + k - 1) // k
    for i in range(start, stop):
        division.labels[i] = (i - start) % k


@inlined
def share_quota(tally: Any, k: int, quota: int, d: int) -> None:
    """Give each child that has rows one cell, and each further cell to the one it helps most."""
    for j in range(k):
        tally.quotas[j] = tally.sizes[j] > 0
        tally.priorities[j] = tally.errors[j] if tally.sizes[j] > 1 else -1.0
        quota -= tally.quotas[j]
    for _ in range(quota):
        best = 0
        for j in range(1, k):
            if tally.priorities[j] > tally.priorities[best]:
                best = j
        share = tally.quotas[best] = tally.quotas[best] + 1
        falloff = share * (share if d <= 2 else math.sqrt(share))
        tally.priorities[best] = tally.errors[best] / falloff if share < tally.sizes[best] else -1.0


@inner
def split_from(
    rows: Any,
    cells: Any,
    work: Any,
    counts: Any,
    cell: int,
    seed: int,
    stages: int,
    span: tuple[int, int],
) -> None:
    """Split a cell and all that descend from it, or take some stages of one split for a span."""
    last = cell + cells.quotas[cell] if stages == WHOLE else cell + 1
    while cell < last:
        quota = cells.quotas[cell] if stages != GATHER else 2
        start, stop = (cells.starts[cell], cells.starts[cell + quota]) if stages == WHOLE else span
        if quota == 1:
            cell += 1
            continue
        levels = math.ceil(math.log(quota) / math.log(FAN_OUT) - 1e-9)
        k = min(FAN_OUT, math.ceil(quota ** (1 / levels) - 1e-9))
        if stages & FIT:
            work.chance[0] = scramble(np.uint64(seed) + scramble(np.uint64(cell * 65537 + quota)))
            size = max(SAMPLE_PER_CHILD * k, BLOCK) - 1
            count = sample_cell(rows, cells, work, start, stop, size)
            pack_region(rows, work, count)
            fit_sample(rows, work, counts, count, k)
        if stages & ASSIGN:
            assign_cell(rows, cells, work, counts, start, stop, k)
        if stages & SHARE:
            if counts.sizes[cells.labels[start]] == stop - start:
                deal_out(cells, counts, start, stop, k)
            share_quota(counts, k, quota, rows.d)
            child, position = cell, start
            for j in range(k):
                if counts.sizes[j]:
                    cells.starts[child], cells.quotas[child] = position, counts.quotas[j]
                child += counts.quotas[j]
                counts.sizes[j], position = position, position + counts.sizes[j]
        for i in range(start, stop if stages & GATHER else start):
            position = counts.sizes[cells.labels[i]]
            counts.sizes[cells.labels[i]] += 1
            cells.order[position] = cells.spare_order[i]
            cells.errors[position] = cells.spare_errors[i]
        cell += stages != WHOLE


@inlined
def label_cells(division: Any, first: int, stop: int, labels: Pointer) -> None:
    for cell in range(first, stop):
        for i in range(division.starts[cell], division.starts[cell + 1]):
            labels[division.order[i]] = cell


@kernel
def split_cells(
    cloud: Cloud,
    division: Division,
    region: Region,
    tally: Tally,
    cell: int,
    seed: int,
    stages: int,
    span: tuple[int, int],
) -> None:
    cells, stop = pointers(division), cell + division.quotas[cell]
    split_from(pointers(cloud), cells, pointers(region), pointers(tally), cell, seed, stages, span)
    label_cells(cells, cell, stop if stages == WHOLE else cell, cells.found)


def _scratch(cloud: Cloud) -> tuple[Region, Tally]:
    floats, integers = np.zeros((4, SAMPLE)), np.zeros((2, FAN_OUT), np.int64)
    tally = Tally(floats[0], floats[1], floats[2], floats[3], integers[0], integers[1])
    return new_region(cloud, SAMPLE, FAN_OUT, 0), tally


def _split_root(cloud: Cloud, division: Division, seed: int, threads: int) -> None:
    """The first split, whose rows are shared between the threads."""
    (region, whole), n = _scratch(cloud), cloud.n
    split_cells(cloud, division, region, whole, 0, seed, FIT, (0, n))

    def assign(span: slice) -> tuple[tuple[int, int], Tally]:
        (own, tally), rows = _scratch(cloud), (span.start, span.stop)
        split_cells(
            cloud, division, own._replace(clusters=region.clusters), tally, 0, seed, ASSIGN, rows
        )
        return rows, tally

    parts = parallel_map(assign, spans(n, max(-(-n // 32), (1 << 18) // (cloud.d + 16))), threads)
    sizes = np.array([tally.sizes for _, tally in parts])
    whole.sizes[:], whole.errors[:] = sizes.sum(axis=0), sum(tally.errors for _, tally in parts)
    if whole.sizes.max() == n:
        return split_cells(cloud, division, region, whole, 0, seed, SHARE | GATHER, (0, n))
    split_cells(cloud, division, region, whole, 0, seed, SHARE, (0, n))
    for (_, tally), before in zip(parts, np.cumsum(sizes, axis=0) - sizes, strict=True):
        tally.sizes[:] = whole.sizes + before
    parallel_map(
        lambda part: split_cells(cloud, division, region, part[1], 0, seed, GATHER, part[0]),
        parts,
        threads,
    )
    return None


def _division(cloud: Cloud, order: Labels, errors: Array, k: int) -> Division:
    spares = np.empty_like(order), np.empty_like(order), np.empty_like(cloud.norms)
    return Division(
        order, errors, np.full(k + 1, cloud.n), np.zeros(k, np.int64), *spares, np.empty_like(order)
    )


def _split_rest(cloud: Cloud, division: Division, seed: int, threads: int) -> Labels:
    def split(cell: int) -> None:
        checkpoint()
        split_cells(cloud, division, *_scratch(cloud), cell, seed, WHOLE, (0, 0))

    starts, quotas, cells = division.starts, division.quotas, np.flatnonzero(division.quotas)
    parallel_map(
        split, cells[np.argsort(starts[cells] - starts[cells + quotas[cells]])].tolist(), threads
    )
    return division.found


def divide(cloud: Cloud, k: int, seed: int, threads: int) -> Labels:
    """Labels that divide the cloud into exactly k <= n cells, none empty."""
    division = _division(cloud, np.arange(cloud.n, dtype=np.int32), cloud.norms.copy(), k)
    division.starts[0], division.quotas[0] = 0, k
    if cloud.n * (cloud.d + 16) >= 1 << 19 and k > 1:
        _split_root(cloud, division, seed, threads)
    return _split_rest(cloud, division, seed, threads)


def divide_within(cloud: Cloud, centers: Array, size: int, seed: int, threads: int) -> Labels:
    """Like `divide`, into about `size` cells, each within the cluster of one centre."""
    hamerly, k = Hamerly(cloud, len(centers), threads), len(centers)
    hamerly.update(clusters_at(cloud, centers))
    labels, errors = hamerly.bounds.nearest, np.minimum(np.square(hamerly.bounds.near), 1e30)
    sizes = np.bincount(labels, minlength=k)
    needs = tally_by(labels, errors * cloud.weights, k) ** (2 / 3)
    quotas = np.minimum(1 + (size - k) * needs / (needs.sum() or 1), sizes).astype(np.int64)[
        sizes > 0
    ]
    order, cells = rows_by_label(labels, k).astype(np.int32), np.cumsum(quotas) - quotas
    division = _division(cloud, order, errors[order], int(quotas.sum()))
    division.starts[cells], division.quotas[cells] = (np.cumsum(sizes) - sizes)[sizes > 0], quotas
    return _split_rest(cloud, division, seed, threads)
