"""The moves that rows could make, kept by the pair of clusters, with the cheapest on top.

Each pair is an arc, found through a hash table, and holds its moves in a pairing heap.
"""

from typing import NamedTuple

import numpy as np

from ...base.arrays import Floats, Indices, Labels
from ...native.jit import inlined, inner
from ...native.vectors import Pointer, where


class Choices(NamedTuple):
    """Each of n parts of rows has `width` clusters to choose from. An entry is one such choice."""

    n: int
    width: int
    rows: Labels  # for each part
    amounts: Floats
    clusters: Labels  # for each entry
    costs: Floats
    flows: Floats  # how much of the part it has


class Moves(NamedTuple):
    """A move takes flow between two entries of a part. It lapses when the first has none."""

    room: int
    mask: int  # the number of slots for arcs, less one
    used: Indices  # one number
    links: Labels  # four for each move: from, to, child, sibling
    extras: Floats  # what each adds to the cost
    pairs: Indices  # by slot: a · k + b for the arc from a to b, or -1
    arcs: Labels  # two for each slot: the cheapest move, and the cluster's next arc
    firsts: Labels  # each node's first arc


def new_moves(room: int, k: int) -> Moves:
    slots = 2 << min(room, k * k).bit_length()
    moves = np.zeros(1, np.int64), np.empty(4 * room, np.int32), np.empty(room)
    arcs = np.full(slots, -1), np.empty(2 * slots, np.int32), np.full(k + 1, -1, np.int32)
    return Moves(room, slots - 1, *moves, *arcs)


@inlined
def clear_moves(moves: Moves, k: int) -> None:
    moves.used[0] = 0
    for j in range(k):
        slot, moves.firsts[j] = moves.firsts[j] + 0, -1
        while slot >= 0:
            moves.pairs[slot], slot = -1, moves.arcs[2 * slot + 1] + 0


@inlined
def meld(moves: Moves, one: int, other: int) -> int:
    if one < 0 or other < 0:
        return max(one, other)
    top = where(moves.extras[other] < moves.extras[one], other, one)
    under = one + other - top
    moves.links[4 * under + 3], moves.links[4 * top + 2] = moves.links[4 * top + 2], under
    return int(top)


@inner
def without_top(moves: Moves, top: int) -> int:
    child, paired = moves.links[4 * top + 2] + 0, -1
    while child >= 0:
        second = moves.links[4 * child + 3] + 0
        rest = moves.links[4 * second + 3] + 0 if second >= 0 else -1
        pair = meld(moves, child, second)
        moves.links[4 * pair + 3], paired, child = paired, pair, rest
    top = -1
    while paired >= 0:
        following = moves.links[4 * paired + 3] + 0
        top, paired = meld(moves, top, paired), following
    return top


@inlined
def cheapest_move(choices: Choices, moves: Moves, slot: int) -> int:
    """Of an arc, or -1 if all have lapsed."""
    move = moves.arcs[2 * slot] + 0
    while move >= 0 and choices.flows[moves.links[4 * move]] <= 0:
        move = moves.arcs[2 * slot] = without_top(moves, move)
    return int(move)


@inner
def add_move(
    moves: Moves, k: int, clusters: tuple[int, int], entries: tuple[int, int], extra: float
) -> None:
    (own, other), move = clusters, moves.used[0]
    moves.links[4 * move], moves.links[4 * move + 1] = entries
    moves.links[4 * move + 2], moves.extras[move], moves.used[0] = -1, extra, move + 1
    pair = own * k + other
    slot = (pair * 2654435761 >> 13) & moves.mask
    while moves.pairs[slot] != pair and moves.pairs[slot] >= 0:
        slot = (slot + 1) & moves.mask
    if moves.pairs[slot] < 0:
        moves.pairs[slot], moves.arcs[2 * slot] = pair, -1
        moves.arcs[2 * slot + 1], moves.firsts[own] = moves.firsts[own], slot
    moves.arcs[2 * slot] = meld(moves, moves.arcs[2 * slot] + 0, move)


@inlined
def offer_moves(
    choices: Choices, moves: Moves, prices: Pointer, k: int, first: int, entry: int, reach: float
) -> float:
    """Add the moves from an entry, of the part that starts at `first`, that cost at most `reach`
    at today's prices. Returns the least that any other costs.
    """
    own, least = choices.clusters[entry] + 0, np.inf
    for target in range(first, first + choices.width):
        other, extra = choices.clusters[target] + 0, choices.costs[target] - choices.costs[entry]
        priced = extra + (prices[other] - prices[own])
        if priced > reach:
            least = min(least, priced)
        elif other != own:
            add_move(moves, k, (own, other), (entry + 0, target + 0), extra)
    return least
