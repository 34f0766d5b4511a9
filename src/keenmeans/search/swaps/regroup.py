"""Split the clusters that hide two groups, and merge as many pairs that share one.

A swap is tried where the error is large, which says little if most of it is noise. Here every
cluster is tried, on a sample of the rows where they are many. `chain.settle` does it in one call.
"""

from typing import NamedTuple

import numpy as np

from ...base.arrays import Array, Floats, Indices, Labels, summed
from ...distance.cloud import AnyCloud, Clusters
from ...lloyd.partition import Partition
from ...lloyd.sums import clusters_of
from ...native.jit import kernel
from ...native.threads import checkpoint, each_span, parallel_map, spans
from ...native.vectors import pointer, pointers
from .exchanges import BARGAIN, LEAST_SAVING, MOST_ROUNDS, Exchanges, pair_up, relabel
from .survey import (
    Survey,
    Surveyor,
    find_splits,
    list_members,
    new_survey,
    new_surveyor,
    price_merges,
)

SAMPLED_ROWS = 4  # for each cluster and feature; in fewer, splits would be found by chance
SMALLEST_SAMPLE = 1024
FEWEST_SAMPLED = 6  # a cluster that would have fewer rows in the sample has all its rows there
WORK_PER_TASK = 1 << 18  # rows times columns


class Stock(NamedTuple):
    """For each cluster."""

    counts: Floats
    masses: Floats
    errors: Floats


class Exchanged(NamedTuple):
    """For each cluster."""

    savings: Floats  # by giving it up, if that was done
    gains: Floats  # that splitting it would have brought


@kernel
def add_stock(labels: Labels, weights: Floats, near: Array, table: Floats) -> None:
    """`table` has a row of `Stock` for each cluster."""
    for row in range(len(labels)):
        own, weight = pointer(table) + 3 * pointer(labels)[row], pointer(weights)[row]
        own[0] += 1
        own[1] += weight
        own[2] += weight * pointer(near)[row]


def stock_of(cloud: AnyCloud, labels: Labels, near: Array, k: int, threads: int) -> Stock:
    def add_up(span: slice) -> Floats:
        add_stock(labels[span], cloud.weights[span], near[span], table := np.zeros((k, 3)))
        return table

    return Stock(*summed(each_span(add_up, cloud.n, threads)).T.copy())


def _sample(
    cloud: AnyCloud, labels: Labels, near: Array, counts: Floats, threads: int
) -> tuple[AnyCloud, Array | slice]:
    """A sample, and where its rows are.

    It has the costliest rows and those of small clusters. The first rows stand for all the others.
    """
    n, size = cloud.n, max(SAMPLED_ROWS * len(counts) * (cloud.d + 8), SMALLEST_SAMPLE)
    if 4 * size > n:
        return cloud, slice(n)
    rank = size - 1 - size * size // (8 * n)  # so that about size / 8 rows are costlier
    usual = np.partition(near[:size] * cloud.weights[:size], rank)[rank]
    bars = np.where(counts < FEWEST_SAMPLED * n / size, -1.0, usual)

    def is_special(rows: Array | slice) -> Array:
        found: Array = near[rows] * cloud.weights[rows] > bars.take(labels[rows])
        return found

    def chosen(span: slice) -> Indices:
        is_chosen = is_special(span)
        is_chosen[: max(size - span.start, 0)] = True
        return np.flatnonzero(is_chosen) + int(span.start)

    rows = np.concatenate(each_span(chosen, n, threads))
    sample = cloud.take(rows)
    sample.weights[~is_special(rows)] *= n / size
    return sample, rows


@kernel
def open_survey(survey: Survey, clusters: Clusters, labels: Labels, runners_up: Labels) -> float:
    """Returns the least price."""
    k = len(clusters.counts)
    list_members(pointers(survey), pointer(labels), pointer(clusters.counts), k)
    return price_merges(pointers(clusters), pointers(survey), pointer(runners_up), k)


@kernel
def split_span(
    cloud: AnyCloud,
    clusters: Clusters,
    survey: Survey,
    near: Array,
    span: tuple[int, int],
    least_price: float,
    own: Surveyor,
) -> None:
    rows, groups = pointers(cloud), pointers(clusters)
    find_splits(rows, groups, pointers(survey), pointer(near), span, least_price, pointers(own))


def try_splits(
    cloud: AnyCloud, clusters: Clusters, survey: Survey, near: Array, least: float, threads: int
) -> None:
    """Add to an open survey the split of each cluster that could save the `least`."""
    k = len(survey.gains)

    def split(span: slice) -> None:
        checkpoint()
        scratch = new_surveyor(clusters)
        split_span(cloud, clusters, survey, near, (span.start, span.stop), least, scratch)

    parallel_map(split, spans(k, k * WORK_PER_TASK // (cloud.n * cloud.d)), threads)


@kernel
def make_exchanges(
    clusters: Clusters, survey: Survey, exchanges: Exchanges, labels: Labels
) -> None:
    k = len(survey.gains)
    pair_up(pointers(clusters), pointers(survey), pointers(exchanges), k)
    relabel(pointers(survey), pointer(exchanges.hosts), k, pointer(labels))


def exchange(
    cloud: AnyCloud, labels: Labels, runners_up: Labels, near: Array, stock: Stock, threads: int
) -> Exchanged:
    """Relabel the rows by the exchanges that pay.

    `near` has their squared distances to their centres.
    """
    k = len(stock.masses)
    sample, rows = _sample(cloud, labels, near, stock.counts, threads)
    sampled, near, survey = labels[rows].copy(), near[rows], new_survey(sample.n, stock.masses)
    clusters = clusters_of(sample, sampled, k, threads)
    least = BARGAIN * open_survey(survey, clusters, sampled, runners_up[rows])
    try_splits(sample, clusters, survey, near, least, threads)
    hosts, is_taken = np.empty((2, k), np.int32)
    exchanges = Exchanges(hosts, np.empty(k), np.empty(2 * k, np.int64), is_taken)
    make_exchanges(clusters, survey, exchanges, sampled)
    if (is_spare := hosts >= 0).any():
        merged = np.where(is_spare, survey.partners, np.arange(k)).astype(np.int32)
        each_span(lambda span: np.copyto(labels[span], merged.take(labels[span])), cloud.n, threads)
        labels[rows] = sampled
    return Exchanged(exchanges.savings, survey.gains)


def regroup(partition: Partition) -> None:
    """Improve a partition whose rows have been measured, for as long as exchanges pay."""
    cloud, labels, hamerly = partition.cloud, partition.labels, partition.hamerly
    for _ in range(MOST_ROUNDS):
        near, runners_up = np.square(hamerly.bounds.near), hamerly.bounds.runners_up
        stock = stock_of(cloud, labels, near, partition.k, hamerly.threads)
        if not exchange(cloud, labels, runners_up, near, stock, hamerly.threads).savings.any():
            return
        centers, before = partition.centers.copy(), stock.errors.sum()
        partition.resum()
        partition.remeasure()
        if not (cost := partition.cost()) < before:  # a sample, or rounding, has misled it
            partition.move_to(centers)
        if not cost < before * (1 - LEAST_SAVING):
            return
