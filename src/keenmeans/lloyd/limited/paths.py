"""The cheapest assignment under limits on the clusters' weights: a transportation problem.

It is solved on the k clusters, not the rows (Tokuyama and Nakano, 1995; Brenner, 2008). Every row
is always where its cost plus the price is least. An arc from one cluster to another is the cheapest
move between them, and any excess is pushed along shortest paths while the prices rise. Only moves
within a reach are kept, so no price may rise by more before they are listed again.
"""

import numpy as np

from ...base.arrays import Floats
from ...native.jit import inlined, inner
from ...native.signals import heed_signals
from ...native.vectors import where
from .moves import Choices, Moves, cheapest_move, clear_moves, offer_moves
from .prices import Nodes

SOLVED, OUT_OF_REACH, OUT_OF_ROOM, OUT_OF_WORK = range(4)
WORK, MOST_WORK, REACH = range(3)  # in a tally; work is in about nanoseconds
ARC_WORK, NODE_WORK, MOVE_WORK = 8, 40, 30
CACHED_NODES = 1500  # with so many clusters, the cache's misses double the work
LONG_RUN = 1 << 25  # work between looks for Ctrl-C


@inlined
def sift_up(nodes: Nodes, node: int, at: int) -> None:
    while at and nodes.distances[nodes.queue[(at - 1) >> 1]] > nodes.distances[node]:
        parent = nodes.queue[(at - 1) >> 1]
        nodes.queue[at], nodes.places[parent], at = parent, at, (at - 1) >> 1
    nodes.queue[at], nodes.places[node] = node, at


@inlined
def take_nearest(nodes: Nodes, queued: int) -> int:
    """From the queue, which is a binary heap of so many nodes."""
    nearest, at = nodes.queue[0] + 0, 0
    while 2 * at + 2 < queued:
        child = 2 * at + 1
        child += nodes.distances[nodes.queue[child + 1]] < nodes.distances[nodes.queue[child]]
        nodes.queue[at], nodes.places[nodes.queue[child]], at = nodes.queue[child], at, child
    if at < queued - 1:
        sift_up(nodes, nodes.queue[queued - 1] + 0, at)
    return int(nearest)


@inlined
def relax(
    nodes: Nodes, counts: tuple[int, int], source: int, target: int, extra: float, via: int
) -> int:
    """`counts` are of the nodes reached and settled. Returns the first, which may have grown."""
    (reached, settled), rise = counts, nodes.prices[target] - nodes.prices[source]
    distance = nodes.distances[source] + max(extra + rise, 0.0)
    if distance < nodes.distances[target]:
        if nodes.distances[target] == np.inf:
            nodes.reached[reached], nodes.places[target] = target, reached - settled
            reached += 1
        nodes.distances[target], nodes.parents[target], nodes.vias[target] = distance, source, via
        sift_up(nodes, target, nodes.places[target] + 0)
    return reached


@inner
def shortest_path(
    choices: Choices, moves: Moves, nodes: Nodes, source: int, tiny: float
) -> tuple[int, int, int]:
    """Dijkstra's search for a node that is short. Returns it or -1, those reached, and the work."""
    k, reached, settled, work = nodes.k, 1, 0, 0
    nodes.reached[0], nodes.queue[0], nodes.distances[source] = source, source, 0.0
    while settled < reached:
        node, settled = take_nearest(nodes, reached - settled), settled + 1
        if nodes.excess[node] < -tiny:
            return node, reached, work
        work += NODE_WORK + ARC_WORK * k * (node == k)
        for j in range(k if node == k else 0):
            if nodes.quotas[j] > nodes.least[j] + tiny:
                reached = relax(nodes, (reached, settled), k, j, 0.0, -1)
        if node < k and nodes.quotas[node] < nodes.most[node] - tiny:
            reached = relax(nodes, (reached, settled), node, k, 0.0, -1)
            if nodes.excess[k] < -tiny and nodes.distances[k] <= nodes.distances[node]:
                return k, reached, work  # no need to settle all that tie
        slot = moves.firsts[node] + 0
        while slot >= 0:
            move = cheapest_move(choices, moves, slot)
            if move >= 0:
                target = moves.pairs[slot] - node * k
                reached = relax(nodes, (reached, settled), node, target, moves.extras[move], move)
            slot, work = moves.arcs[2 * slot + 1] + 0, work + ARC_WORK
    return -1, reached, work


@inlined
def bottleneck(choices: Choices, moves: Moves, nodes: Nodes, source: int, sink: int) -> float:
    amount, node = min(nodes.excess[source], -nodes.excess[sink]), sink
    while node != source:
        parent, move = nodes.parents[node], nodes.vias[node]
        if move >= 0:
            before = nodes.vias[parent] if parent != source else -1
            if before < 0 or moves.links[4 * before + 1] != moves.links[4 * move]:
                amount = min(amount, choices.flows[moves.links[4 * move]])  # else it only passes
        elif node == nodes.k:
            amount = min(amount, nodes.most[parent] - nodes.quotas[parent])
        else:
            amount = min(amount, nodes.quotas[node] - nodes.least[node])
        node = parent
    return float(amount)


@inlined
def push_along(choices: Choices, moves: Moves, nodes: Nodes, source: int, sink: int) -> None:
    amount, node, k = bottleneck(choices, moves, nodes, source, sink), sink, nodes.k
    nodes.excess[source] -= amount
    nodes.excess[sink] += amount
    while node != source:
        parent, move = nodes.parents[node], nodes.vias[node]
        if move >= 0:
            origin, target = moves.links[4 * move], moves.links[4 * move + 1] + 0
            if choices.flows[target] == 0:
                first = target - target % choices.width
                offer_moves(choices, moves, nodes.prices, k, first, target, np.inf)
            choices.flows[origin] -= amount
            choices.flows[target] += amount
        else:
            nodes.quotas[min(node, parent)] += where(node == k, amount, -amount)
        node = parent


@inlined
def raise_prices(nodes: Nodes, reached: int, length: float, reach: float) -> bool:
    """So that the shortest path costs nothing, as far as the reach allows. Whether it does."""
    allowed = np.inf
    for i in range(reached):
        node = nodes.reached[i]
        risen = nodes.prices[node] - nodes.starts[node]
        allowed = min(allowed, reach - risen + nodes.distances[node])
    rise = min(length, allowed) if length < np.inf else 0.0
    for i in range(reached):
        node = nodes.reached[i]
        nodes.prices[node] += max(rise - nodes.distances[node], 0.0)
        nodes.distances[node] = np.inf
    return length <= allowed and length < np.inf


@inner
def list_moves(choices: Choices, moves: Moves, nodes: Nodes, reach: float) -> float:
    """Returns the least that any move left out costs, or -1 if there is too little room."""
    clear_moves(moves, nodes.k)
    least, width = np.inf, choices.width
    for j in range(nodes.k + 1):
        nodes.starts[j] = nodes.prices[j]
    for first in range(0, choices.n * width, width):
        if moves.used[0] + width * width > moves.room:
            return -1.0
        for entry in range(first, first + width):
            if choices.flows[entry] > 0:
                least = min(
                    least, offer_moves(choices, moves, nodes.prices, nodes.k, first, entry, reach)
                )
    return least


@inner
def push_within(
    choices: Choices, moves: Moves, nodes: Nodes, tally: Floats, reach: float, tolerance: float
) -> int:
    k, source, idle, heeded = nodes.k, 0, 0, tally[WORK]
    while idle <= k:
        if not nodes.excess[source] > tolerance:
            source, idle = (source + 1) % (k + 1), idle + 1
            continue
        if moves.used[0] + (k + 1) * choices.width > moves.room:
            return OUT_OF_ROOM
        if tally[WORK] > tally[MOST_WORK]:
            return OUT_OF_WORK
        sink, reached, work = shortest_path(choices, moves, nodes, source, tolerance / (2 * k + 2))
        tally[WORK], idle = tally[WORK] + work * (1 + k / CACHED_NODES) + 8 * NODE_WORK, 0
        if raise_prices(nodes, reached, nodes.distances[sink] if sink >= 0 else np.inf, reach):
            push_along(choices, moves, nodes, source, sink)
        elif reach < np.inf:
            return OUT_OF_REACH
        else:  # the lists hold a solution, so this is only rounding
            nodes.excess[source] = 0.0
        if tally[WORK] > heeded + LONG_RUN:
            heeded = tally[WORK]
            heed_signals()
    return SOLVED


@inner
def push_excess(
    choices: Choices, moves: Moves, nodes: Nodes, tally: Floats, tolerance: float
) -> int:
    """Meet the quotas, with a reach that grows as it must. Returns how that ended."""
    while True:
        reach = tally[REACH]
        beyond = list_moves(choices, moves, nodes, reach)
        tally[WORK] += 2 * choices.n * choices.width + MOVE_WORK * moves.used[0]
        if beyond < 0:
            return OUT_OF_ROOM
        outcome = push_within(choices, moves, nodes, tally, beyond, tolerance)
        if outcome != OUT_OF_REACH:
            risen = 0.0
            for j in range(nodes.k):
                risen = max(risen, nodes.prices[j] - nodes.starts[j])
            # The next step's prices will rise about as far, so aim at a few times that.
            tally[REACH] = max(2 * risen, min(reach / 3, 8 * risen))
            return outcome
        tally[REACH] = 4 * beyond
