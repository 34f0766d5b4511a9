"""One split of a division: a node's rows are parted several ways, and its quota shared out.

The children's centres are fitted to a sample. Far rows are the likeliest in it, so small far groups
get nodes of their own, as they would not from a uniform sample.
"""

import math
from typing import NamedTuple

import numpy as np

from ...base.arrays import Array, Floats, Indices, Labels
from ...distance.cloud import WIDE, WIDTH, Cloud, Clusters
from ...distance.nearest import nearest_two, pack_block
from ...native.arena import Arena, doubles, indices, numbers, reals
from ...native.chance import draw, scramble, uniform
from ...native.jit import inlined, inner
from ...native.lanes import as_unsigned
from ...native.vectors import BLOCK, Pointer, doubled, iota, load, spread, store, total
from .region import Region, carve_packed, carve_region, measure, pack, place_center, resum

FAN_OUT = 32
SAMPLE_PER_CHILD = 8
SAMPLE = FAN_OUT * SAMPLE_PER_CHILD + BLOCK
DOMINANT = 0.1  # one row's share of the weight or the error, from which odds are set again
MOST_RATINGS = 4
SAMPLE_STEPS = 2  # of Lloyd's iteration
NOISY = 0.7  # of the squared distance to the next centre
TOGETHER = 0.25  # the share of their distance from their mean that wide centres keep


class Division(NamedTuple):
    """Node c is to become the leaves c..c + quotas[c] - 1, and is a leaf if that is one.

    Its rows are order[starts[c]:starts[c + quotas[c]]].
    """

    order: Labels
    errors: Array  # by position in `order`: the squared distance to the node's centre
    starts: Indices
    quotas: Indices
    children: Labels  # by position, during a split: the child that takes the row
    spare_order: Labels
    spare_errors: Array


class Children(NamedTuple):
    """What each child of a split has taken."""

    sizes: Indices
    errors: Floats


class Splitter(NamedTuple):
    """Scratch for one split at a time."""

    sample: Region
    children: Children
    odds: Floats  # for each row of the sample
    closest: Floats
    priorities: Floats  # for each child
    quotas: Indices
    chance: Array


@inner
def carve_division(arena: Arena, cloud: Cloud, n: int, leaves: int) -> Division:
    order, errors = numbers(arena, n), reals(arena, n, cloud.norms)
    starts, quotas = indices(arena, leaves + 1), indices(arena, leaves)
    spare_order, spare_errors = numbers(arena, n), reals(arena, n, cloud.norms)
    return Division(order, errors, starts, quotas, numbers(arena, n), spare_order, spare_errors)


@inner
def carve_splitter(arena: Arena, cloud: Cloud, leaves: int) -> Splitter:
    size = min(cloud.n + BLOCK, SAMPLE)
    sample = carve_region(arena, cloud, carve_packed(arena, cloud, size), min(leaves, FAN_OUT))
    children = Children(indices(arena, FAN_OUT), doubles(arena, FAN_OUT))
    odds, closest = doubles(arena, size), doubles(arena, size)
    priorities, quotas = doubles(arena, FAN_OUT), indices(arena, FAN_OUT)
    chance = as_unsigned(doubles(arena, 1))
    return Splitter(sample, children, odds, closest, priorities, quotas, chance)


@inner
def fan_out(quota: int) -> int:
    """The fewest children that reach the quota in the fewest levels."""
    levels = math.ceil(math.log(quota) / math.log(FAN_OUT) - 1e-9)
    return min(FAN_OUT, math.ceil(quota ** (1 / levels) - 1e-9))


@inlined
def sampling_rates(
    cloud: Cloud, division: Division, span: tuple[int, int], size: int
) -> tuple[float, float]:
    """The odds for a unit of weight and of error, which fill at most a sample of this size.

    A row cannot be drawn twice, so the odds that heavy or far rows would waste go to the others.
    """
    by_mass = by_error = 0.0
    for _ in range(MOST_RATINGS):
        mass = error = heaviest = costliest = 0.0
        left = size
        for i in range(span[0], span[1]):
            weight = cloud.weights[division.order[i]]
            cost = weight * division.errors[i]
            if weight * by_mass + cost * by_error >= 1:
                left -= 1
            else:
                mass, error = mass + weight, error + cost
                heaviest, costliest = max(heaviest, weight), max(costliest, cost)
        by_mass, by_error = 0.5 * left / (mass + 1e-300), 0.5 * left / (error + 1e-300)
        if heaviest < DOMINANT * mass and costliest <= DOMINANT * error:
            break
    return by_mass, by_error


@inlined
def draw_sample(
    cloud: Cloud, division: Division, splitter: Splitter, span: tuple[int, int], size: int
) -> int:
    """List about `size` rows, half by weight and half by error, weighted to stand for the node."""
    (start, stop), packed = span, splitter.sample.packed
    by_mass = by_error = 0.0
    if stop - start > size:
        by_mass, by_error = sampling_rates(cloud, division, span, size)
    count, credit = 0, uniform(splitter.chance)
    for i in range(start, stop):
        weight = cloud.weights[division.order[i]]
        odds = min(1.0, weight * (by_mass + by_error * division.errors[i]))
        odds = odds if stop - start > size else 1.0
        credit += odds
        if credit >= 1:
            credit -= 1
            packed.rows[count], packed.weights[count] = division.order[i], weight / odds
            count += 1
    return count


@inlined
def seed_centers(cloud: Cloud, splitter: Splitter, count: int, k: int) -> None:
    """k-means++ on the packed sample."""
    sample, odds, whole = splitter.sample, splitter.odds, 0.0
    packed, clusters = sample.packed, sample.clusters
    for i in range((count + 15) & -16):
        odds[i], splitter.closest[i] = packed.weights[i], np.inf
        whole += packed.weights[i]
    for j in range(k - 1, -1, -1):  # each is tried in place 0, where `measure` looks
        row = packed.rows[draw(odds, count, whole, splitter.chance)]
        place_center(cloud, clusters, j, clusters.centers, row, 1.0)
        place_center(cloud, clusters, 0, clusters.centers, row, 1.0)
        measure(cloud, sample, count, 1)
        wholes = spread(0.0, iota(16))
        for i in range(0, count, 16):
            closest = min(load(splitter.closest + i, 16), doubled(load(sample.found.near + i, 16)))
            store(splitter.closest + i, closest)
            store(odds + i, closest * load(packed.weights + i, 16))
            wholes += load(odds + i, 16)
        whole = total(wholes)


@inlined
def is_noisy(sample: Region, count: int) -> bool:
    """Whether many rows are nearly as far from their centre as from the next."""
    undecided = 0
    for i in range(count):
        undecided += sample.found.near[i] > NOISY * sample.found.far[i]
    return 2 * undecided > count


@inner
def draw_together(clusters: Clusters, k: int) -> None:
    """Shrink the centres towards their mean.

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
            moved = doubled(load(center, WIDTH)) * TOGETHER + mean * ((1 - TOGETHER) / k)
            store(center, moved)
            clusters.norms[j] += total(moved * moved)


@inner
def fit_children(
    cloud: Cloud, division: Division, splitter: Splitter, node: int, seed: int
) -> None:
    """Place the centres of a node's children, as the clusters of the splitter's sample."""
    quota, sample = division.quotas[node], splitter.sample
    k, span = fan_out(quota), (division.starts[node], division.starts[node + quota])
    splitter.chance[0] = scramble(np.uint64(seed) + scramble(np.uint64(node * 65537 + quota)))
    count = draw_sample(cloud, division, splitter, span, max(SAMPLE_PER_CHILD * k, BLOCK) - 1)
    pack(cloud, sample.packed, count)
    seed_centers(cloud, splitter, count, k)
    for _ in range(SAMPLE_STEPS):
        measure(cloud, sample, count, k)
        resum(cloud, sample, sample.found.nearest, count, k)
        if cloud.d >= WIDE and is_noisy(sample, count):
            draw_together(sample.clusters, k)


@inner
def assign_rows(
    cloud: Cloud,
    division: Division,
    sample: Region,
    children: Children,
    span: tuple[int, int],
    k: int,
) -> None:
    """Give each row of a span of positions to the child with the nearest centre."""
    packed, found = sample.packed, sample.found
    for j in range(k):
        children.sizes[j], children.errors[j] = 0, 0.0
    for at in range(span[0], span[1], BLOCK):
        count = min(BLOCK, span[1] - at)
        for i in range(count):
            packed.rows[i] = division.order[at + i]
        pack_block(cloud, packed.rows, count, packed.blocks)
        nearest_two(cloud, sample.clusters, k, packed.blocks, found, 0)
        for i in range(count):
            j, row = found.nearest[i], packed.rows[i]
            division.children[at + i], division.spare_order[at + i] = j, row
            division.spare_errors[at + i] = found.near[i]
            children.sizes[j] += 1
            children.errors[j] += cloud.weights[row] * found.near[i]


@inlined
def deal_out(division: Division, children: Children, span: tuple[int, int], k: int) -> None:
    """If one child has every row, they are too close for distances to part, so take turns."""
    start, stop = span
    if children.sizes[division.children[start]] == stop - start:
        for j in range(k):
            children.sizes[j] = (stop - start - j + k - 1) // k
        for i in range(start, stop):
            division.children[i] = (i - start) % k


@inner
def share_quota(division: Division, splitter: Splitter, node: int, d: int) -> None:
    """Make the children nodes. Each with rows gets a leaf, and the rest go where they help most.

    Their sizes become their first positions, for `gather_rows`.
    """
    (sizes, errors), priorities, quotas = splitter.children, splitter.priorities, splitter.quotas
    k, left = fan_out(division.quotas[node]), division.quotas[node]
    for j in range(k):
        quotas[j] = sizes[j] > 0
        priorities[j] = errors[j] if sizes[j] > 1 else -1.0
        left -= quotas[j]
    for _ in range(left):
        best = 0
        for j in range(1, k):
            if priorities[j] > priorities[best]:
                best = j
        share = quotas[best] = quotas[best] + 1
        falloff = share * (share if d <= 2 else math.sqrt(share))
        priorities[best] = errors[best] / falloff if share < sizes[best] else -1.0
    position = division.starts[node]
    for j in range(k):
        if sizes[j]:
            division.starts[node], division.quotas[node] = position, quotas[j]
        node += quotas[j]
        sizes[j], position = position, position + sizes[j]


@inner
def gather_rows(division: Division, positions: Pointer, span: tuple[int, int]) -> None:
    """Move each row of a span to its child's next position."""
    for i in range(span[0], span[1]):
        position = positions[division.children[i]]
        positions[division.children[i]] += 1
        division.order[position] = division.spare_order[i]
        division.errors[position] = division.spare_errors[i]


@inner
def split_fully(
    cloud: Cloud, division: Division, splitter: Splitter, node: int, seed: int, labels: Pointer
) -> None:
    """Split a node and all that descend from it, and label their rows by their leaves."""
    for leaf in range(node, node + division.quotas[node]):
        while division.quotas[leaf] > 1:
            quota = division.quotas[leaf]
            k, span = fan_out(quota), (division.starts[leaf], division.starts[leaf + quota])
            fit_children(cloud, division, splitter, leaf, seed)
            assign_rows(cloud, division, splitter.sample, splitter.children, span, k)
            deal_out(division, splitter.children, span, k)
            share_quota(division, splitter, leaf, cloud.d)
            gather_rows(division, splitter.children.sizes, span)
        for i in range(division.starts[leaf], division.starts[leaf + 1]):
            labels[division.order[i]] = leaf
