"""Split the clusters that hide two groups, and give up as many that are of little use.

A swap is tried where the error is large, which says little if most of it is noise. Here every
cluster is tried, on a sample of the rows where they are many. `chain.settle` does it in one call.
"""

from typing import NamedTuple

import numpy as np

from ...base.arrays import Array, Floats, Indices, Labels, summed
from ...distance.cloud import AnyCloud, Clusters
from ...distance.nearest import Neighbours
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
WORK_PER_TASK = 1 << 18  # rows times columns


class Stock(NamedTuple):
    """For each cluster."""

    counts: Floats
    masses: Floats
    errors: Floats
    utilities: Floats  # what its rows would add at their runners-up


@kernel
def add_stock(
    labels: Labels, weights: Floats, near: Array, far: Array, span: tuple[int, int], table: Floats
) -> None:
    """`table` has a row of `Stock` for each cluster."""
    for row in range(span[0], span[1]):
        own, weight = pointer(table) + 4 * pointer(labels)[row], pointer(weights)[row]
        own[0] += 1
        own[1] += weight
        own[2] += weight * pointer(near)[row]
        own[3] += weight * (pointer(far)[row] - pointer(near)[row])


def stock_of(cloud: AnyCloud, labels: Labels, found: Neighbours, k: int, threads: int) -> Stock:
    def add_up(span: slice) -> Floats:
        table = np.zeros((k, 4))
        add_stock(labels, cloud.weights, found.near, found.far, (span.start, span.stop), table)
        return table

    return Stock(*summed(each_span(add_up, cloud.n, threads)).T)


def _sample(cloud: AnyCloud, near: Array, k: int, threads: int) -> tuple[AnyCloud, Array | slice]:
    """The first rows, weighted to stand for all, and the costliest; and where they are."""
    n, size = cloud.n, SAMPLED_ROWS * k * (cloud.d + 8)
    if 4 * size > n:
        return cloud, slice(n)
    rank = size - 1 - size * size // (8 * n)
    usual = np.partition(near[:size] * cloud.weights[:size], rank)[rank]

    def chosen(span: slice) -> Indices:
        is_chosen = near[span] * cloud.weights[span] > usual
        is_chosen[: max(size - span.start, 0)] = True
        return np.flatnonzero(is_chosen) + int(span.start)

    rows = np.concatenate(each_span(chosen, n, threads))
    sample = cloud.take(rows)
    sample.weights[near[rows] * sample.weights <= usual] *= n / size
    return sample, rows


@kernel
def open_survey(survey: Survey, clusters: Clusters, labels: Labels, runners_up: Labels) -> None:
    k = len(clusters.counts)
    list_members(pointers(survey), pointer(labels), pointer(clusters.counts), k)
    price_merges(pointers(clusters), pointers(survey), pointer(runners_up), k)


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


@kernel
def make_exchanges(
    clusters: Clusters, survey: Survey, exchanges: Exchanges, labels: Labels
) -> None:
    k = len(survey.gains)
    pair_up(pointers(clusters), pointers(survey), pointers(exchanges), k)
    relabel(pointers(survey), pointer(exchanges.hosts), k, pointer(labels))


def exchange(
    cloud: AnyCloud, labels: Labels, found: Neighbours, stock: Stock, threads: int
) -> Floats:
    """Relabel the rows by the exchanges that pay. Returns what giving up each cluster has saved."""
    k = len(stock.masses)
    sample, rows = _sample(cloud, found.near, k, threads)
    sampled, near, survey = (
        labels[rows].copy(),
        found.near[rows],
        new_survey(sample.n, stock.masses.copy()),
    )
    clusters = clusters_of(sample, sampled, k, threads)
    open_survey(survey, clusters, sampled, found.runners_up[rows])
    # Rather than merge, a cluster may send its rows to their runners-up. A split's gain includes
    # one row's worth of error that its new mean fits by chance, so that counts too.
    scattering = stock.utilities + stock.errors / np.maximum(stock.counts, 1)
    least = BARGAIN * float(np.fmin(survey.prices, scattering, out=survey.prices).min())

    def split(span: slice) -> None:
        checkpoint()
        scratch = new_surveyor(clusters)
        split_span(sample, clusters, survey, near, (span.start, span.stop), least, scratch)

    parallel_map(split, spans(k, k * WORK_PER_TASK // (sample.n * sample.d)), threads)
    hosts, is_taken = np.empty((2, k), np.int32)
    exchanges = Exchanges(hosts, np.empty(k), np.empty(2 * k, np.int64), is_taken)
    make_exchanges(clusters, survey, exchanges, sampled)
    is_spare, is_merged = hosts >= 0, survey.prices < scattering

    def evict(span: slice) -> None:
        leaving = span.start + np.flatnonzero(is_spare.take(labels[span]))
        own, next_best = labels[leaving], found.runners_up[leaving]
        merges = is_merged[own] | is_spare[next_best]
        labels[leaving] = np.where(merges, survey.partners[own], next_best)

    if is_spare.any():
        each_span(evict, cloud.n, threads)
        labels[rows] = np.where(is_spare[sampled], sampled, labels[rows])
    return exchanges.savings


def regroup(partition: Partition) -> None:
    """Improve a partition whose rows have been measured, for as long as exchanges pay."""
    cloud, labels, threads = partition.cloud, partition.labels, partition.hamerly.threads
    before = np.inf
    for _ in range(MOST_ROUNDS):
        found = partition.neighbours()
        stock = stock_of(cloud, labels, found, partition.k, threads)
        if not (cost := stock.errors.sum()) < before * (1 - LEAST_SAVING):
            return
        if not exchange(cloud, labels, found, stock, threads).any():
            return
        partition.resum()
        partition.remeasure()
        before = cost
