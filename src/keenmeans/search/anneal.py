"""Annealing: epochs of mini-batches whose centres forget ever less, with exchanges in between.

Centres that are means of a few recent rows are noisy, which carries them past the shallow optima
that wide rows have so many of. In the end they forget nothing, and the steps are Hartigan's.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..base.arrays import Array, Labels
from ..distance.byte_cloud import ByteCloud
from ..distance.cloud import Cloud, clusters_at, head_of
from ..distance.copies import resolves
from ..lloyd.hamerly import Hamerly
from ..lloyd.loop import spare_rows
from ..lloyd.sums import clusters_of
from ..native.progress import report_progress
from .minibatch import MOST_GROWTH, MiniBatches
from .regroup import best_splits, exchanges

BATCH = 1536  # rows; fixed, as the result depends on it
FIRST_MEMORY = 7  # rows for each cluster that the centres remember at the start
SPLIT_ROWS = 4  # for each cluster and feature; in fewer, splits would be found by chance
GREAT_GAIN = 0.02  # the share of the cost that the last exchanges must save to earn another epoch
MOST_EXTRA_EPOCHS = 8
FLAT_DIMENSIONS = 5
SETTLED = 0.002  # if fewer than this share of rows move in the last epoch, the groups are clear


class Annealed(NamedTuple):
    labels: Labels
    centers: Array  # their means, in the cloud's coordinates
    settled: bool


def _split_sample(batches: MiniBatches) -> tuple[Any, Labels]:
    """The first rows, weighted to stand for all, and the costliest. The rest get the label k."""
    cloud, k = batches.cloud, batches.k
    labels, size = batches.visits.labels[: cloud.n], SPLIT_ROWS * k * (cloud.d + 8)
    if 2 * size > cloud.n:
        return cloud, labels
    errors, rank = batches.visits.near * cloud.weights, size - 1 - size * size // (8 * cloud.n)
    usual = errors <= np.partition(errors[:size], rank)[rank]
    weights = np.where(usual, cloud.weights * (cloud.n / size), cloud.weights)
    usual[:size] = False
    return cloud._replace(weights=weights), np.where(usual, np.int32(k), labels)


def _exchange(batches: MiniBatches) -> list[float]:
    """Give up clusters of little use for splits that save more. Returns what each saves."""
    (labels, nearest, runners_up, near, far, _), k = batches.visits, batches.k
    labels, weights = labels[: len(near)], batches.cloud.weights
    sample, sampled = _split_sample(batches)
    clusters = clusters_of(sample, sampled, k, batches.threads)
    splits = best_splits(sample, clusters, sampled, near, batches.threads)
    counts, others = np.maximum(batches.centres.clusters.counts, 1), np.arange(k, dtype=np.int32)
    # A split's gain includes one row's worth of error that its new mean fits by chance.
    costs = np.bincount(labels, weights * near, k) / counts
    costs += np.bincount(labels, weights * (far - near), k)
    others[labels] = runners_up
    if not (found := list(exchanges(splits, others, costs))):
        return []
    is_spare = np.zeros(k, bool)
    is_spare[[spare for spare, *_ in found]] = True
    leaving = np.flatnonzero(is_spare[labels])
    seconds = runners_up[leaving]
    nearest[leaving] = np.where(is_spare[seconds], others[labels[leaving]], seconds)
    for spare, _, _, new in found:
        nearest[new] = spare
    batches.move(len(labels))
    return [gain for _, gain, _, _ in found]


def _resolves(cloud: Any, cost: float) -> bool:
    if not isinstance(cloud, ByteCloud):
        return resolves(cloud, cost)
    # What a row lost is in no particular direction, so about 1 / √d of it tells in a product.
    blur = np.einsum("i,i,i->", np.sqrt(cloud.norms), cloud.losses, cloud.weights)
    return bool(blur < 0.05 * math.sqrt(cloud.d) * cost)


def anneal(cloud: Any, seeds: Labels, k: int, epochs: int, threads: int) -> Annealed | None:
    """Go on from labels for some of the first rows. None means that the cloud is too coarse."""
    n, batches = cloud.n, MiniBatches(cloud, seeds, k, threads)
    size = min(BATCH, max(n // 16, 64))
    hottest = min(1 / (FIRST_MEMORY * k), MOST_GROWTH / (epochs * n))
    rates = hottest * np.linspace(1, 0, epochs + 1) ** 2 / (2 if epochs == 1 else 1)
    for epoch in range(epochs + MOST_EXTRA_EPOCHS):
        report_progress("annealing", 0.1 + 0.8 * epoch / epochs)
        start, end = rates[min(epoch, epochs)], rates[min(epoch + 1, epochs)]
        seeded = 0 if epoch else len(seeds) % n  # these come last, once the centres have moved on
        moved = batches.visit(slice(seeded, n), size, (start, end))
        if seeded:
            batches.visit(slice(0, seeded), size, (end, end))
        cost = float(np.einsum("i,i->", batches.visits.near, cloud.weights))
        if not _resolves(cloud, cost):
            return None
        settled = moved < SETTLED * n
        if end and not settled:
            if epoch < 3 or epoch % 2:
                _exchange(batches)
            continue
        gains = np.array(_exchange(batches)) / cost
        # A split that saves more than whole clusters cost has found a group, and may hide another.
        if gains.sum() < GREAT_GAIN and gains.max(initial=0) < max(2 / k, GREAT_GAIN / 10):
            break
    labels = batches.visits.labels[:n]
    if not (counts := batches.centres.clusters.counts).all():
        labels[spare_rows(labels, batches.visits.near, counts)] = np.flatnonzero(counts == 0)
    clusters = clusters_of(cloud, labels, k, threads)
    return Annealed(labels, clusters.centers[:, : cloud.d], settled)


def is_flat(cloud: Cloud) -> bool:
    """Whether the first rows spread evenly in many directions, where swaps have little to find.

    In D dimensions, a second nearest neighbour is typically 2 ** (1 / D) times as far as the first
    (Facco and others, 2017).
    """
    rows = cloud.points[: 448 * cloud.d].reshape(-1, cloud.d)
    hamerly = Hamerly(head_of(cloud, 384), 64, 1)
    hamerly.update(clusters_at(cloud, rows[384:]))
    _, _, near, slack = hamerly.bounds
    typical = np.sort(near)[192]
    is_even = np.square(near).mean() < 1.5 * typical**2
    return bool(is_even and np.sort(slack / (near + 1e-30))[192] < 2 ** (1 / FLAT_DIMENSIONS) - 1)
