"""Prices that come near to meeting the limits, by rounds in which every part chooses afresh.

A cluster that is dearer than the hub is to be full, and one that is cheaper is to hold its least.
"""

import math
from typing import NamedTuple

import numpy as np

from ...base.arrays import Floats, Indices, Labels
from ...native.jit import inlined, inner
from ...native.vectors import Pointer, where
from .moves import Choices

MOST_ROUNDS, MOST_BARREN = 60, 8
SAMPLED_PARTS, SAMPLED_EACH = 256, 24  # in all, and for each cluster
QUICKER, SLOWER = 1.4, 0.5  # for the step of a price that keeps its direction, or turns back


class Nodes(NamedTuple):
    """For each of k clusters, and then for the hub, which trades the room between their limits."""

    k: int
    least: Floats
    most: Floats
    prices: Floats
    loads: Floats
    quotas: Floats  # what each is to hold, which is between its limits
    excess: Floats
    starts: Floats  # the prices at some earlier point
    best: Floats  # those that have come nearest
    gaps: Floats  # how much dearer its parts' second choices typically are
    steps: Floats  # how far a price moves for an excess, with the sign of its last move
    distances: Floats  # the rest is for shortest paths
    parents: Indices
    vias: Indices  # the move that leads here, or -1 for the hub's trade
    reached: Indices
    queue: Labels
    places: Labels  # in the queue


def new_nodes(bounds: Floats, prices: Floats) -> Nodes:
    k = len(prices)
    search = (
        np.full(k + 1, np.inf),
        *np.empty((3, k + 1), np.int64),
        *np.empty((2, k + 1), np.int32),
    )
    return Nodes._make((k, *bounds, np.append(prices, 0.0), *np.zeros((7, k + 1)), *search))


@inlined
def cheapest_entry(choices: Choices, prices: Pointer, part: int) -> tuple[int, float]:
    """And how much dearer the next is."""
    best, least, second = 0, np.inf, np.inf
    for entry in range(part * choices.width, (part + 1) * choices.width):
        priced = choices.costs[entry] + prices[choices.clusters[entry]]
        best, second = where(priced < least, entry, best), min(second, max(least, priced))
        least = min(least, priced)
    return best, second - least


@inner
def choose(choices: Choices, nodes: Nodes, keeps: bool) -> None:
    """Find the loads if each part went whole to its cheapest entry, and if it `keeps`, send it."""
    for j in range(nodes.k):
        nodes.loads[j] = 0.0
    for entry in range(choices.n * choices.width if keeps else 0):
        choices.flows[entry] = 0.0
    for part in range(choices.n):
        best = cheapest_entry(choices, nodes.prices, part)[0]
        nodes.loads[choices.clusters[best]] += choices.amounts[part]
        if keeps:
            choices.flows[best] = choices.amounts[part]


@inner
def price_at(nodes: Nodes, wanted: float, by_count: bool) -> float:
    """The least price at which the quotas, or else the dearer clusters, are at most `wanted`."""
    low, high, k = -np.inf, np.inf, nodes.k
    for attempt in range(k + 1):
        pivot, held = np.nan, 0.0
        for i in range(k):
            price = nodes.prices[(i + attempt * 7919) % k]
            if low < price < high:
                pivot = price
                break
        if pivot != pivot:
            break
        for j in range(k):
            is_dearer = nodes.prices[j] > pivot
            held += is_dearer if by_count else where(is_dearer, nodes.most[j], nodes.least[j])
        low, high = where(held <= wanted, low, pivot), where(held <= wanted, pivot, high)
    return high if high < np.inf else low


@inner
def set_quotas(nodes: Nodes, total: float) -> float:
    """Price the hub so that they about add up. Returns the excess of the clusters that have any."""
    k = nodes.k
    hub = nodes.prices[k] = price_at(nodes, total, False)
    surplus, held = 0.0, 0.0
    for j in range(k):
        quota = min(max(nodes.loads[j], nodes.least[j]), nodes.most[j])
        quota = where(
            nodes.prices[j] > hub,
            nodes.most[j],
            where(nodes.prices[j] < hub, nodes.least[j], quota),
        )
        nodes.quotas[j], nodes.excess[j] = quota, nodes.loads[j] - quota
        surplus, held = surplus + max(nodes.excess[j], 0.0), held + quota
    nodes.excess[k] = held - total
    return surplus + max(nodes.excess[k], 0.0)


@inner
def center_prices(nodes: Nodes) -> None:
    """Make the median 0, so that a far cluster's price leaves the others their digits."""
    k = nodes.k
    for j in range(k):  # rounding must not part a cluster that is free from the hub
        if nodes.least[j] < nodes.quotas[j] < nodes.most[j]:
            nodes.prices[j] = nodes.prices[k]
    middle = price_at(nodes, k // 2, True)
    for j in range(k + 1):
        nodes.prices[j] -= middle


@inner
def typical_gap(choices: Choices, prices: Pointer) -> float:
    """The geometric mean of how much dearer some parts' second choices are, or 0."""
    logs, count = 0.0, 0
    for part in range(0, choices.n, choices.n // SAMPLED_PARTS + 1):
        gap = cheapest_entry(choices, prices, part)[1]
        if gap > 1e-9 * choices.costs[part * choices.width]:
            logs, count = logs + math.log(gap), count + 1
    return math.exp(logs / count) if count else 0.0


@inlined
def find_gaps(choices: Choices, nodes: Nodes) -> None:
    """Each cluster has its own, as a step that suits sparse rows would scatter dense ones."""
    counts, gap = nodes.best, typical_gap(choices, nodes.prices)
    for j in range(nodes.k):
        nodes.gaps[j], counts[j] = 0.0, 0.0
    for part in range(0, choices.n, choices.n // (SAMPLED_EACH * nodes.k) + 1):
        entry, own = cheapest_entry(choices, nodes.prices, part)
        if own > 1e-9 * choices.costs[entry]:
            nodes.gaps[choices.clusters[entry]] += math.log(own)
            counts[choices.clusters[entry]] += 1
    for j in range(nodes.k):
        nodes.gaps[j] = math.exp(nodes.gaps[j] / counts[j]) if counts[j] else gap


@inlined
def adjust_price(nodes: Nodes, j: int, usual: float, grain: float, span: float) -> None:
    """By its excess over a `usual` load, but for the `grain` of one part, and within a `span`."""
    hub, excess, price = nodes.prices[nodes.k], nodes.excess[j], nodes.prices[j]
    if abs(excess) <= grain:
        return
    step = abs(nodes.steps[j]) * where((nodes.steps[j] > 0) == (excess > 0), QUICKER, SLOWER)
    nodes.steps[j], moved = (
        math.copysign(step, excess),
        price + step * min(max(excess / usual, -1.0), 2.0),
    )
    if (moved - hub) * (price - hub) < 0 and nodes.most[j] - nodes.least[j] > 2 * grain:
        moved = hub
    nodes.prices[j] = min(max(moved, nodes.starts[j] - span), nodes.starts[j] + span)


@inner
def leap(
    choices: Choices, nodes: Nodes, total: float, enough: float, span: float
) -> tuple[float, int]:
    """Adjust all prices until the excess is `enough`, or stops falling, which spares many paths.

    The loads must be those of the present prices. Returns the least excess, and the rounds taken.
    """
    k, least, barren, rounds = nodes.k, np.inf, 0, 0
    find_gaps(choices, nodes)
    while True:
        excess = set_quotas(nodes, total)
        barren = where(excess < 0.95 * least, 0, barren + 1)
        for j in range(k if excess < least else 0):
            nodes.best[j] = nodes.prices[j]
        for j in range(0 if rounds else k):
            nodes.starts[j], nodes.steps[j] = (
                nodes.prices[j],
                math.copysign(nodes.gaps[j] / 2, nodes.excess[j]),
            )
        least = min(least, excess)
        if least <= enough or barren > MOST_BARREN or rounds == MOST_ROUNDS:
            break
        for j in range(k):
            adjust_price(nodes, j, total / k, 0.5 * total / choices.n, span * nodes.gaps[j])
        choose(choices, nodes, False)
        rounds += 1
    for j in range(k):
        nodes.prices[j] = nodes.best[j]
    return least, rounds
