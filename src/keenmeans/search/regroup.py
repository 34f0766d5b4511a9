"""Split the clusters that hide two groups, and merge as many pairs that share one.

With many features, a cluster's error is mostly noise and says little about where a centre is
needed, so swaps seldom find the place. Here every cluster is tried. A split is paired with a merge
only if it saves more than that costs, so the cost never rises.
"""

import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..base.arrays import Array, Floats, Indices, Labels, rows_by_label
from ..distance.cloud import WIDTH, Cloud, Clusters, cloud_of_centers, features
from ..lloyd.hamerly import Hamerly
from ..lloyd.partition import Partition
from ..native.jit import inlined, kernel
from ..native.threads import checkpoint, parallel_map, spans
from ..native.vectors import (
    Pointer,
    doubled,
    fill,
    fma,
    iota,
    load,
    pointer,
    pointers,
    spread,
    store,
    total,
)

THRESHOLDS = 32
SPLIT_STEPS = 3
MOST_ROUNDS = 12


class Splits(NamedTuple):
    """Cluster j has the rows members[starts[j]:starts[j + 1]]."""

    members: Indices
    starts: Indices
    places: Floats  # by position in `members`: above 0 for the rows that would leave
    gains: Floats
    shares: Floats  # of each cluster's weight, in the rows that would leave


@inlined
def best_threshold(cloud: Any, rows: Pointer, places: Pointer, count: int, bins: Pointer) -> float:
    """About where to cut numbers, whose weighted mean is 0, for the least squared error."""
    low = high = mass = 0.0
    for i in range(count):
        low, high = min(low, places[i]), max(high, places[i])
    for b in range(2 * THRESHOLDS):
        bins[b] = 0.0
    width = (high - low) / (THRESHOLDS - 0.001) + 1e-300
    for i in range(count):
        b, weight = int((places[i] - low) / width), cloud.weights[rows[i]]
        bins[b] += weight
        bins[THRESHOLDS + b] += weight * places[i]
        mass += weight
    threshold, best, below, moment = 0.0, 0.0, 0.0, 0.0
    for b in range(THRESHOLDS - 1):
        below, moment = below + bins[b], moment + bins[THRESHOLDS + b]
        gain = moment / below * moment / (mass - below)
        if best < gain < np.inf:
            threshold, best = low + (b + 1) * width, gain
    return threshold


@kernel
def find_splits(
    cloud: Cloud,
    clusters: Clusters,
    near: Array,
    splits: Splits,
    span: tuple[int, int],
    axis: Array,
    scratch: Floats,
) -> None:
    """Try 2-means on each of a span of clusters, from the direction of its furthest row.

    `axis` has room for two centres, and `scratch` for one and 2 · THRESHOLDS more.
    """
    points, groups, found = pointers(cloud), pointers(clusters), pointers(splits)
    stride = clusters.stride
    direction, mean, sums = pointer(axis), pointer(axis) + stride, pointer(scratch)
    for j in range(span[0], span[1]):
        first, count, mass = found.starts[j], groups.counts[j], groups.masses[j]
        rows, places, seed = found.members + first, found.places + first, 0
        if count < 2:
            continue
        for i in range(count):
            seed = i if pointer(near)[rows[i]] > pointer(near)[rows[seed]] else seed
        for f in range(0, stride, WIDTH):
            store(mean + f, load(groups.sums + (j * stride + f), WIDTH) / mass)
            store(direction + f, features(points, rows[seed], f) - load(mean + f, WIDTH))
        for step in range(SPLIT_STEPS):
            for i in range(count):
                dot = fill(0, load(mean, WIDTH))
                for f in range(0, stride, WIDTH):
                    gap = features(points, rows[i], f) - load(mean + f, WIDTH)
                    dot = fma(gap, load(direction + f, WIDTH), dot)
                places[i] = total(dot)
            if step == 0:  # a row's product with itself would outweigh those with its group
                places[seed] = 0.0
            threshold, leaving = best_threshold(points, rows, places, count, sums + stride), 0.0
            for f in range(0, stride, WIDTH):
                store(sums + f, spread(0.0, iota(WIDTH)))
            for i in range(count):
                places[i] = 1.0 if step == 0 and i == seed else places[i] - threshold
                if places[i] > 0:
                    weight = points.weights[rows[i]]
                    leaving += weight
                    for f in range(0, stride, WIDTH):
                        gap = features(points, rows[i], f) - load(mean + f, WIDTH)
                        store(sums + f, fma(doubled(gap), weight, load(sums + f, WIDTH)))
            squares = spread(0.0, iota(WIDTH))
            for f in range(0, stride, WIDTH):
                offset = load(sums + f, WIDTH) / max(leaving, 1e-300)
                store(direction + f, offset)
                squares = fma(offset, offset, squares)
            parted = leaving < mass * (1 - 1e-9)
            found.gains[j] = total(squares) * leaving * (mass / (mass - leaving)) if parted else 0.0
            found.shares[j] = leaving / mass


def best_splits(
    cloud: Any, clusters: Clusters, labels: Labels, near: Array, threads: int
) -> Splits:
    k, stride = len(clusters.masses), clusters.stride
    starts = np.append(0, np.cumsum(clusters.counts))
    splits = Splits(rows_by_label(labels, k), starts, np.empty(cloud.n), *np.zeros((2, k)))

    def split(span: slice) -> None:
        checkpoint()
        scratch = np.empty(2 * stride, cloud.norms.dtype), np.empty(stride + 2 * THRESHOLDS)
        find_splits(cloud, clusters, near, splits, (span.start, span.stop), *scratch)

    parallel_map(split, spans(k, k * (1 << 18) // (cloud.n * cloud.d)), threads)
    return splits


def exchanges(
    splits: Splits, others: Labels, costs: Floats
) -> Iterator[tuple[int, float, Array, Array]]:
    """Each cluster that costs less to give up than a split saves, with the saving, its rows, and
    its new rows.

    Its cost assumes that its entry in `others` stays.
    """
    members, starts, places, gains, shares = splits
    hosts, taken = np.argsort(gains, kind="stable").tolist(), set[int]()
    for spare in np.argsort(costs, kind="stable").tolist():
        other = int(others[spare])
        if spare in taken or other in taken:
            continue
        while hosts and hosts[-1] in taken:
            hosts.pop()
        price = max(costs[spare], 0) * (1 + 1e-4)
        if not (hosts and gains[hosts[-1]] > price):
            return
        free = (j for j in reversed(hosts) if j not in taken and j != spare and j != other)
        offers = [(gains[j], j) for j in itertools.islice(free, 1)]
        # Splitting one of the pair moves its mean, which may raise the root of the merge's cost by
        # the root of gain · share.
        offers += [(gains[j] * (1 - math.sqrt(shares[j])) ** 2, j) for j in (spare, other)]
        gain, host = max(offers)
        if not gain > price:
            continue
        taken |= {spare, other, host}
        own = slice(starts[host], starts[host + 1])
        old, new = members[starts[spare] : starts[spare + 1]], members[own][places[own] > 0]
        yield spare, gain - costs[spare], old, new


def merge_costs(clusters: Clusters, others: Labels) -> Floats:
    """What joining each cluster to its entry in `others` would cost (Ward, 1963)."""
    means, masses = clusters.sums / clusters.masses[:, None], clusters.masses
    gaps = means - means[others]
    squares: Floats = np.einsum("ij,ij->i", gaps, gaps)
    return squares / (1 / masses + 1 / masses[others])


def _merges(partition: Partition) -> tuple[Labels, Floats]:
    """Each cluster's nearest other, and what joining the two would cost."""
    clusters, k = partition.clusters, partition.k
    hamerly = Hamerly(cloud_of_centers(partition.cloud, clusters), k, partition.hamerly.threads)
    hamerly.update(clusters)
    nearest, runners_up = hamerly.bounds[:2]
    others = np.where(nearest == np.arange(k), runners_up, nearest)
    return others, merge_costs(clusters, others)


def regroup(partition: Partition, rounds: int = MOST_ROUNDS) -> bool:
    """Improve a partition whose rows have been measured, until no split pays for a merge.

    Returns whether any did.
    """
    cloud, labels, hamerly = partition.cloud, partition.labels, partition.hamerly
    for done in range(rounds):
        splits = best_splits(
            cloud, partition.clusters, labels, hamerly.bounds.near, hamerly.threads
        )
        others, costs = _merges(partition)
        if not (found := list(exchanges(splits, others, costs))):
            return done > 0
        for spare, _, old, new in found:
            labels[old], labels[new] = others[spare], spare
        partition.resum()
        partition.remeasure()
    return True
