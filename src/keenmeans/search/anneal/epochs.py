"""Annealing: epochs of mini-batches whose centres forget ever less, with exchanges in between.

Centres that are means of a few recent rows are noisy, which carries them past the shallow optima
that wide rows have so many of. In the end they forget nothing, and the steps are Hartigan's.
"""

import math
from typing import NamedTuple

import numpy as np

from ...base.arrays import Array, Labels
from ...distance.cloud import AnyCloud, ByteCloud
from ...distance.copies import least_resolved
from ...lloyd.loop import spare_rows
from ...lloyd.sums import clusters_of
from ...native.progress import report_progress
from ..swaps.exchanges import LEAST_SAVING
from ..swaps.regroup import exchange, stock_of
from .batches import MOST_GROWTH, MiniBatches
from .grouping import Grouping
from .labelling import Visits

BATCH = 1536  # rows, or a multiple where that is little beside what the centres remember
FEWEST_BATCHES, SMALLEST_BATCH = 16, 64
HOTTEST = 40  # the most times in an epoch that the centres forget
FIRST_MEMORY, LEAST_MEMORY = 7, 512  # rows that they remember at first: for each, and in all
EARLY_EPOCHS = 3  # all end in exchanges; after them, every other one does
# An exchange has found a group if it saves this share of an average cluster's error, and the
# error of so many rows, which chance could give; or else this share of the whole cost.
GROUP_SHARE, CHANCE_ROWS, GREAT_SHARE = 0.1, 4, 0.003
MOST_EXTRA_EPOCHS, MOST_FINISHING_EPOCHS = 32, 8
SETTLED = 0.002  # if fewer than this share of rows move in the last epoch, the groups are clear
# A cluster of so many rows is plainly several groups if a split saves this share of its error.
# That matters if such splits save the last share of the whole cost.
PLAIN_ROWS, PLAIN_SHARE, HIDDEN_SHARE = 16, 0.35, 0.05
ROUGH_SAVING = 0.05  # of the cost, for exchanges to earn an epoch that is both fast and approximate
FINISHED = 1 / 4000
BLUR_MARGIN = 20  # the least cost, over what the bytes' rounding adds to it


class Signs(NamedTuple):
    """Of groups that stand apart."""

    is_settled: bool  # next to no row still moves
    hides_groups: bool  # some clusters are plainly a few groups each


class Annealed(NamedTuple):
    labels: Labels
    centers: Array  # their means, in the cloud's coordinates and padded
    visits: Visits
    signs: Signs
    cost: float  # about


def _least_cost(cloud: AnyCloud, k: int, threads: int) -> float:
    """The cost below which the cloud's rounding would matter."""
    if not isinstance(cloud, ByteCloud):
        return least_resolved(cloud, threads)
    # What a row lost is in no particular direction, so about 1 / √d of it tells in a product.
    blurs = np.sqrt(cloud.norms) * cloud.losses * cloud.weights
    blur = blurs.sum()
    if k * blurs.max() > blur:  # such rows can have clusters of their own
        blur = np.partition(blurs, -k)[:-k].sum()
    return float(BLUR_MARGIN * blur / math.sqrt(cloud.d))


def _visit_all(batches: MiniBatches, seeded: int, rates: tuple[float, float]) -> bool:
    """One epoch, in which the `seeded` rows come last. Returns whether the rows have settled."""
    n = batches.cloud.n
    moved = batches.visit(slice(seeded, n), rates)
    if seeded:
        batches.visit(slice(0, seeded), (rates[1], rates[1]))
    return moved < SETTLED * n


def _cool(
    batches: MiniBatches, seeded: int, rates: list[float], grouping: Grouping | None
) -> Signs | None:
    """Take an epoch between each two rates, and more for as long as exchanges find groups.

    Returns None if the cloud is too coarse.
    """
    cloud, k, threads, epochs = batches.cloud, batches.k, batches.threads, len(rates) - 1
    visits, least = batches.visits, _least_cost(cloud, k, threads)
    is_rough = grouping and grouping.job.is_approximate and grouping.job.effort.hasty
    least_saving = ROUGH_SAVING if is_rough else LEAST_SAVING
    for epoch in range(epochs + MOST_EXTRA_EPOCHS):
        report_progress("annealing", 0.1 + 0.8 * epoch / epochs)
        start, end = rates[min(epoch, epochs)], rates[min(epoch + 1, epochs)]
        if grouping:
            grouping.renew(batches)
        is_settled = _visit_all(batches, 0 if epoch else seeded, (start, end))
        if end and not is_settled and epoch >= EARLY_EPOCHS and not epoch % 2:
            continue
        labels, near = visits.nearest[: cloud.n], visits.near
        stock = stock_of(cloud, labels, near, k, threads)
        if not (cost := stock.errors.sum()) > least:
            return None
        savings, gains = exchange(cloud, labels, visits.runners_up, near, stock, threads)
        savings /= cost
        if savings.any():
            batches.move(cloud.n)
        telling = 0 if is_settled else min(GROUP_SHARE / k + CHANCE_ROWS / cloud.n, GREAT_SHARE)
        if (is_settled or not end) and savings[savings > telling].sum() < least_saving:
            break
    is_plain = (gains > PLAIN_SHARE * stock.errors) & (stock.counts >= PLAIN_ROWS)
    return Signs(is_settled, bool(gains[is_plain].sum() > HIDDEN_SHARE * cost))


def schedule(
    cloud: AnyCloud, seeds: Labels, k: int, epochs: int, threads: int
) -> tuple[MiniBatches, list[float]]:
    """The seeded batches, and the rates of forgetting between which the epochs run."""
    n, memory = cloud.n, max(FIRST_MEMORY * k, LEAST_MEMORY)
    hottest = min(1 / memory, MOST_GROWTH / (epochs * n), HOTTEST / n)
    size = max(BATCH, int(0.25 / hottest) // BATCH * BATCH)
    size = min(size, max(n // FEWEST_BATCHES, SMALLEST_BATCH))
    first = hottest / 2 if epochs == 1 else hottest
    rates = [first * (1 - epoch / epochs) ** 2 for epoch in range(epochs + 1)]
    return MiniBatches(cloud, seeds, k, size, threads), rates


def anneal(
    cloud: AnyCloud,
    seeds: Labels,
    k: int,
    epochs: int,
    finishes: bool,
    threads: int,
    grouping: Grouping | None = None,
) -> Annealed | None:
    """Go on from labels for some of the first rows. None means that the cloud is too coarse.

    To finish is to go on until next to nothing moves.
    """
    n, (batches, rates) = cloud.n, schedule(cloud, seeds, k, epochs, threads)
    if (signs := _cool(batches, len(seeds) % n, rates, grouping)) is None:
        return None
    for _ in range(MOST_FINISHING_EPOCHS if finishes else 0):
        if batches.visit(slice(0, n), (0.0, 0.0)) <= FINISHED * n:
            break
    labels = batches.visits.labels[:n]
    if not (counts := batches.counts).all():
        labels[spare_rows(labels, batches.visits.near, counts)] = np.flatnonzero(counts == 0)
    centers = clusters_of(cloud, labels, k, threads).centers
    cost = float(np.einsum("i,i->", batches.visits.near, cloud.weights))
    return Annealed(labels, centers, batches.visits, signs, cost)
