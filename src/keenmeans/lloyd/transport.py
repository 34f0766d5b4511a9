"""The cheapest assignment under limits on the clusters' weights: a transportation problem.

It is solved on the k clusters, not the rows (Tokuyama and Nakano, 1995; Brenner, 2008). Every row
is always where its cost plus the price is least. An arc from one cluster to another is the cheapest
move between them, kept on a pairing heap, and any excess is pushed along shortest paths while the
prices rise. Node k is a hub with price 0, which trades the room between each cluster's limits.
"""

from typing import NamedTuple

import numpy as np

from ..base.arrays import Floats, Indices, Labels
from ..native.jit import inlined, inner, kernel
from ..native.signals import heed_signals
from ..native.vectors import Pointer, pointer, pointers, where

SOLVED_FLOW, OUT_OF_REACH, OUT_OF_ROOM, CUT_OFF = range(4)
LONG_RUN = 1 << 24  # steps between looks for Ctrl-C


class Choices(NamedTuple):
    """Each row has `width` clusters to choose from. An entry is one row's one choice."""

    width: int
    clusters: Labels
    costs: Floats
    flows: Floats


class Heaps(NamedTuple):
    """A move takes flow between two entries of a row. It lapses when the first has none."""

    room: int  # for moves
    mask: int  # the number of slots for arcs, less one
    counts: Indices  # one: of the moves so far
    moves: Labels  # four each: from, to, child, sibling
    extras: Floats  # what each adds to the cost
    pairs: Indices  # by slot: a · k + b for the arc from a to b, or -1
    arcs: Labels  # two each: the cheapest move, and the cluster's next arc
    firsts: Labels  # each cluster's first arc


class Nodes(NamedTuple):
    prices: Floats
    starts: Floats  # the prices at first
    excess: Floats
    quotas: Floats  # what each cluster is to hold, which is between its limits
    least: Floats
    most: Floats
    distances: Floats
    parents: Indices
    vias: Indices  # the move that leads here, or -1 for the hub's trade
    reached: Indices  # those that are settled come first


@kernel
def cheapest_choices(
    clusters: Labels,
    costs: Floats,
    amounts: Floats,
    prices: Floats,
    places: Labels,
    labels: Labels,
    gaps: Floats,
    loads: Floats,
) -> None:
    """Each row's best place in its list, that cluster, and how much worse the next is."""
    width = clusters.shape[1]
    for row in range(len(labels)):
        own, cost = pointer(clusters) + row * width, pointer(costs) + row * width
        best, least, second = 0, np.inf, np.inf
        for i in range(width):
            priced = cost[i] + pointer(prices)[own[i]]
            best, second = where(priced < least, i, best), min(second, max(least, priced))
            least = min(least, priced)
        pointer(places)[row] = best
        pointer(labels)[row] = own[best]
        pointer(gaps)[row] = second - least
        pointer(loads)[own[best]] += pointer(amounts)[row]


@inlined
def meld(heaps: Heaps, one: int, other: int) -> int:
    if one < 0 or other < 0:
        return max(one, other)
    top = where(heaps.extras[other] < heaps.extras[one], other, one)
    under = one + other - top
    heaps.moves[4 * under + 3], heaps.moves[4 * top + 2] = heaps.moves[4 * top + 2], under
    return int(top)


@inner
def without_top(heaps: Heaps, top: int) -> int:
    child, paired = heaps.moves[4 * top + 2] + 0, -1
    while child >= 0:
        second = heaps.moves[4 * child + 3] + 0
        rest = heaps.moves[4 * second + 3] + 0 if second >= 0 else -1
        pair = meld(heaps, child, second)
        heaps.moves[4 * pair + 3], paired, child = paired, pair, rest
    top = -1
    while paired >= 0:
        following = heaps.moves[4 * paired + 3] + 0
        top, paired = meld(heaps, top, paired), following
    return top


@inner
def offer_moves(
    choices: Choices, heaps: Heaps, prices: Pointer, k: int, entry: int, reach: float
) -> None:
    """Add the moves from an entry that cost less than `reach` at today's prices."""
    first, own = entry - entry % choices.width, choices.clusters[entry]
    for target in range(first, first + choices.width):
        other, extra = choices.clusters[target], choices.costs[target] - choices.costs[entry]
        if other == own or not extra + prices[other] - prices[own] < reach:
            continue
        move, pair = heaps.counts[0], own * k + other
        heaps.moves[4 * move] = entry
        heaps.moves[4 * move + 1] = target
        heaps.moves[4 * move + 2] = -1
        heaps.extras[move], heaps.counts[0], slot = (
            extra,
            move + 1,
            (pair * 2654435761 >> 13) & heaps.mask,
        )
        while heaps.pairs[slot] != pair and heaps.pairs[slot] >= 0:
            slot = (slot + 1) & heaps.mask
        if heaps.pairs[slot] < 0:
            heaps.pairs[slot], heaps.arcs[2 * slot], heaps.arcs[2 * slot + 1] = (
                pair,
                -1,
                heaps.firsts[own],
            )
            heaps.firsts[own] = slot
        heaps.arcs[2 * slot] = meld(heaps, heaps.arcs[2 * slot] + 0, move)


@inlined
def relax(nodes: Nodes, count: int, source: int, target: int, extra: float, via: int) -> int:
    """Returns the new number of nodes reached."""
    distance = nodes.distances[source] + max(
        extra + nodes.prices[target] - nodes.prices[source], 0.0
    )
    if distance < nodes.distances[target]:
        if nodes.distances[target] == np.inf:
            nodes.reached[count], count = target, count + 1
        nodes.distances[target], nodes.parents[target], nodes.vias[target] = distance, source, via
    return count


@inlined
def shortest_path(
    choices: Choices, heaps: Heaps, nodes: Nodes, k: int, source: int, short: float
) -> tuple[int, int, int]:
    """Dijkstra's search for a node below `short`. Returns it or -1, and how many nodes it settled
    and reached.
    """
    nodes.reached[0], nodes.distances[source], settled, count = source, 0.0, 0, 1
    while settled < count:
        best = settled
        for i in range(settled + 1, count):
            best = where(
                nodes.distances[nodes.reached[i]] < nodes.distances[nodes.reached[best]], i, best
            )
        node = nodes.reached[best]
        nodes.reached[best] = nodes.reached[settled]
        nodes.reached[settled] = node
        settled = settled + 1
        if nodes.excess[node] < short:
            return node, settled, count
        if node < k and nodes.excess[k] < short and nodes.quotas[node] < nodes.most[node] + short:
            count = relax(nodes, count, node, k, 0.0, -1)
            if nodes.distances[k] <= nodes.distances[node]:  # no need to settle all that tie
                return k, settled, count
        for j in range(k if node == k else 0):
            if nodes.quotas[j] > nodes.least[j] - short:
                count = relax(nodes, count, k, j, 0.0, -1)
        if node < k and nodes.quotas[node] < nodes.most[node] + short:
            count = relax(nodes, count, node, k, 0.0, -1)
        slot = heaps.firsts[node] + 0
        while slot >= 0:
            move = heaps.arcs[2 * slot] + 0
            while move >= 0 and choices.flows[heaps.moves[4 * move]] <= 0:
                move = heaps.arcs[2 * slot] = without_top(heaps, move)
            if move >= 0:
                count = relax(
                    nodes, count, node, heaps.pairs[slot] - node * k, heaps.extras[move], move
                )
            slot = heaps.arcs[2 * slot + 1] + 0
    return -1, settled, count


@inlined
def push_along(
    choices: Choices, heaps: Heaps, nodes: Nodes, k: int, source: int, sink: int
) -> None:
    amount, node = min(nodes.excess[source], -nodes.excess[sink]), sink
    while node != source:
        parent, move = nodes.parents[node], nodes.vias[node]
        if move >= 0:
            before = nodes.vias[parent] if parent != source else -1
            if before < 0 or heaps.moves[4 * before + 1] != heaps.moves[4 * move]:
                amount = min(amount, choices.flows[heaps.moves[4 * move]])  # else it only passes
        elif node == k:
            amount = min(amount, nodes.most[parent] - nodes.quotas[parent])
        else:
            amount = min(amount, nodes.quotas[node] - nodes.least[node])
        node = parent
    nodes.excess[source] -= amount
    nodes.excess[sink] += amount
    node = sink
    while node != source:
        parent, move = nodes.parents[node], nodes.vias[node]
        if move >= 0:
            origin, target = heaps.moves[4 * move], heaps.moves[4 * move + 1]
            if choices.flows[target] == 0:
                offer_moves(choices, heaps, nodes.prices, k, target + 0, np.inf)
            choices.flows[origin] -= amount
            choices.flows[target] += amount
        else:
            nodes.quotas[min(node, parent)] += where(node == k, amount, -amount)
        node = parent


@kernel
def push_excess(
    given: Choices, stores: Heaps, graph: Nodes, reach: float, tolerance: float
) -> tuple[int, float]:
    """Meet the limits, unless a price must rise by `reach`. Returns how, and the most rise."""
    choices, heaps, nodes = pointers(given), pointers(stores), pointers(graph)
    k, source, idle, risen, work = len(graph.prices) - 1, 0, 0, 0.0, 0
    for entry in range(given.flows.size):
        if choices.flows[entry] > 0:
            offer_moves(choices, heaps, nodes.prices, k, entry, reach)
    while idle <= k:
        if not nodes.excess[source] > tolerance:
            source, idle = (source + 1) % (k + 1), idle + 1
            continue
        if heaps.counts[0] + (k + 1) * choices.width > heaps.room:
            return OUT_OF_ROOM, risen
        sink, settled, count = shortest_path(
            choices, heaps, nodes, k, source, -tolerance / (2 * k + 2)
        )
        length = nodes.distances[sink] if sink >= 0 else np.inf
        if length == np.inf and reach == np.inf:
            return CUT_OFF, risen
        allowed = np.inf
        for i in range(settled):
            node = nodes.reached[i]
            allowed = min(
                allowed, reach - (nodes.prices[node] - nodes.starts[node]) + nodes.distances[node]
            )
        for i in range(count):
            node = nodes.reached[i]
            if sink >= 0:
                nodes.prices[node] += max(min(length, allowed) - nodes.distances[node], 0.0)
            risen = max(risen, nodes.prices[node] - nodes.starts[node])
            nodes.distances[node] = np.inf
        if length > allowed:
            return OUT_OF_REACH, risen
        push_along(choices, heaps, nodes, k, source, sink)
        idle, work = 0, work + settled * count
        if work > LONG_RUN:
            work = 0
            heed_signals()
    return SOLVED_FLOW, risen


def new_heaps(room: int, k: int) -> Heaps:
    slots = 2 << min(room, k * k).bit_length()
    moves = np.zeros(1, np.int64), np.empty(4 * room, np.int32), np.empty(room)
    arcs = np.full(slots, -1), np.empty(2 * slots, np.int32), np.full(k + 1, -1, np.int32)
    return Heaps(room, slots - 1, *moves, *arcs)
