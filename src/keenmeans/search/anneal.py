"""Annealing: epochs of mini-batches whose centres forget ever less, with exchanges in between.

Centres that are means of a few recent rows are noisy, which carries them past the shallow optima
that wide rows have so many of. In the end they forget nothing, and the steps are Hartigan's.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..base.arrays import Array, Floats, Indices, Labels
from ..distance.byte_cloud import ByteCloud
from ..distance.copies import least_resolved
from ..lloyd.loop import spare_rows
from ..lloyd.sums import clusters_of
from ..native.progress import report_progress
from ..native.threads import each_span
from .batches import MOST_GROWTH, MiniBatches
from .regroup import best_splits, exchanges, merge_costs

BATCH = 1536  # rows, or a multiple where that is little beside what the centres remember
HOTTEST = 40  # the most times in an epoch that the centres forget
FIRST_MEMORY = 7  # rows for each cluster that the centres remember at the start
SPLIT_ROWS = 4  # for each cluster and feature; in fewer, splits would be found by chance
GREAT_GAIN = 0.02  # the share of the cost that the last exchanges must save to earn another epoch
MOST_EXTRA_EPOCHS = 8
FEW_CLUSTERS = 16  # among so few, most of one's rows would go to one neighbour, and move it
SETTLED = 0.002  # if fewer than this share of rows move in the last epoch, the groups are clear


class Annealed(NamedTuple):
    labels: Labels
    centers: Array  # their means, in the cloud's coordinates
    settled: bool


def _split_sample(batches: MiniBatches) -> tuple[Any, Array | slice]:
    """The first rows, weighted to stand for all, and the costliest; and where they are."""
    cloud, near = batches.cloud, batches.visits.near
    n, size = cloud.n, SPLIT_ROWS * batches.k * (cloud.d + 8)
    if 4 * size > n:
        return cloud, slice(n)
    rank = size - 1 - size * size // (8 * n)
    usual = np.partition(near[:size] * cloud.weights[:size], rank)[rank]

    def chosen(span: slice) -> Indices:
        is_chosen = near[span] * cloud.weights[span] > usual
        is_chosen[: max(size - span.start, 0)] = True
        return np.flatnonzero(is_chosen) + int(span.start)

    rows = np.concatenate(each_span(chosen, n, batches.threads))
    weights = cloud.weights[rows]
    weights[near[rows] * weights <= usual] *= n / size
    return cloud.take(rows)._replace(weights=weights), rows


def _exchange(batches: MiniBatches, errors: Floats, utilities: Floats, others: Labels) -> Floats:
    """Give up clusters of little use for splits that save more. Returns what each saves."""
    (labels, nearest, runners_up, near, *_), k, threads = batches.visits, batches.k, batches.threads
    sample, rows = _split_sample(batches)
    clusters = clusters_of(sample, labels[rows], k, threads)
    splits = best_splits(sample, clusters, labels[rows], near[rows], threads)
    if k <= FEW_CLUSTERS:
        with np.errstate(all="ignore"):  # the sample may lack a cluster
            merged = merge_costs(clusters, others)
        utilities = np.where((merged < utilities) & (others != np.arange(k)), merged, utilities)
    # A split's gain includes one row's worth of error that its new mean fits by chance.
    costs = utilities + errors / np.maximum(batches.counts, 1)
    if not (found := list(exchanges(splits, others, costs))):
        return np.zeros(1)
    is_spare = np.zeros(k, bool)
    is_spare[[spare for spare, *_ in found]] = True

    def evict(span: slice) -> None:
        leaving = span.start + np.flatnonzero(is_spare.take(labels[span]))
        seconds = runners_up[leaving]
        nearest[leaving] = np.where(is_spare[seconds], others[labels[leaving]], seconds)

    each_span(evict, len(near), threads)
    for spare, _, _, new in found:
        nearest[new if isinstance(rows, slice) else rows[new]] = spare
    batches.move(len(near))
    return np.array([gain for _, gain, _, _ in found])


def _least_cost(cloud: Any, k: int, threads: int) -> float:
    """The cost below which the cloud's rounding would matter."""
    if not isinstance(cloud, ByteCloud):
        return least_resolved(cloud, threads)
    # What a row lost is in no particular direction, so about 1 / √d of it tells in a product.
    blurs = np.sqrt(cloud.norms) * cloud.losses * cloud.weights
    blur = blurs.sum()
    if k * blurs.max() > blur:  # such rows can have clusters of their own
        blur = np.partition(blurs, -k)[:-k].sum()
    return float(20 * blur / math.sqrt(cloud.d))


def anneal(
    cloud: Any, seeds: Labels, k: int, epochs: int, finish: bool, threads: int
) -> Annealed | None:
    """Go on from labels for some of the first rows. None means that the cloud is too coarse.

    To `finish` is to go on until next to nothing moves.
    """
    n, least = cloud.n, _least_cost(cloud, k, threads)
    hottest = min(1 / max(FIRST_MEMORY * k, 512), MOST_GROWTH / (epochs * n), HOTTEST / n)
    size = min(max(BATCH, int(0.25 / hottest) // BATCH * BATCH), max(n // 16, 64))
    batches = MiniBatches(cloud, seeds, k, size, threads)
    rates = [
        hottest * (1 - epoch / epochs) ** 2 / (2 if epochs == 1 else 1)
        for epoch in range(epochs + 1)
    ]
    for epoch in range(epochs + MOST_EXTRA_EPOCHS):
        report_progress("annealing", 0.1 + 0.8 * epoch / epochs)
        start, end = rates[min(epoch, epochs)], rates[min(epoch + 1, epochs)]
        seeded = 0 if epoch else len(seeds) % n  # these come last, once the centres have moved on
        settled = batches.visit(slice(seeded, n), (start, end)) < SETTLED * n
        if seeded:
            batches.visit(slice(0, seeded), (end, end))
        if end and not settled and epoch > 2 and not epoch % 2:
            continue
        errors, utilities, others = batches.stock()
        if not errors.sum() > least:
            return None
        gains = _exchange(batches, errors, utilities, others) / errors.sum()
        # A split that saves more than whole clusters cost has found a group, and may hide another.
        great = gains.sum() > GREAT_GAIN or gains.max() > max(2 / k, GREAT_GAIN / 10)
        if (settled or not end) and not great:
            break
    for _ in range(MOST_EXTRA_EPOCHS if finish else 0):
        if batches.visit(slice(0, n), (0.0, 0.0)) <= n // 4000:
            break
    labels = batches.visits.labels[:n]
    if not (counts := batches.counts).all():
        labels[spare_rows(labels, batches.visits.near, counts)] = np.flatnonzero(counts == 0)
    return Annealed(
        labels, clusters_of(cloud, labels, k, threads).centers[:, : cloud.d], settled or finish
    )
