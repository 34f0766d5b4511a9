"""Small clusters under size limits: pairs of rows trade places, by simulated annealing.

In a small cluster each row pulls the centre towards itself, so Lloyd's steps hardly move one.
A trade between rows of the same weight changes no load, and its gain is known exactly.
"""

import math
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array, Floats, Indices, Labels, rows_by_label, tally_by
from ..data.rows import DenseRows
from ..distance.assigner import Assigner, placed
from ..lloyd.limited.assignment import Problem
from ..lloyd.limited.pieces import Pieces
from ..lloyd.limited.whole_rows import moments_of_pieces
from ..native.chance import uniform
from ..native.jit import kernel, reordered
from ..native.threads import checkpoint
from ..native.vectors import Pointer, pointer, pointers
from ..transform import Transform

NEIGHBOURS = 8, 32  # the fewest and the most; between those, twice a cluster's rows
COOLING, STAGES, MOST_SWEEPS = 12, 20, 1000  # the first heat over the last; sweeps in a stage


class Market(NamedTuple):
    d: int
    width: int
    values: Array
    neighbours: Labels  # `width` rows for each row
    reaches: Floats  # the squared distance to the last of them
    amounts: Floats  # for each row; NaN if it is split, so that it equals no other
    labels: Labels
    members: Labels  # the rows by cluster
    places: Labels  # each row's among those
    starts: Indices  # each cluster's first
    loads: Floats
    means: Floats


@reordered
def trade_cost(
    one: Pointer, other: Pointer, own: Pointer, far: Pointer, d: int, pull: float
) -> float:
    """For a unit of weight, if two rows leave the means `own` and `far` for each other's."""
    cost = 0.0
    for f in range(d):
        gap = one[f] - other[f]
        cost += gap * (2 * (own[f] - far[f]) - pull * gap)
    return cost


@kernel
def trade_rows(given: Market, sweeps: int, heat: float, seed: Array) -> None:
    """In each sweep, every row tries a trade with some row of a neighbour's cluster."""
    market, state, d = pointers(given), pointer(seed), given.d
    for turn in range(sweeps * len(given.labels)):
        row = turn % len(given.labels)
        neighbour = market.neighbours[row * market.width + int(uniform(state) * market.width)]
        own, far = market.labels[row], market.labels[neighbour]
        count, amount = market.starts[far + 1] - market.starts[far], market.amounts[row]
        partner = market.members[market.starts[far] + int(uniform(state) * count)]
        if own == far or amount != market.amounts[partner]:
            continue
        one, other = market.values + row * d, market.values + partner * d
        here, there = market.means + own * d, market.means + far * d
        pulls = amount / market.loads[own], amount / market.loads[far]
        cost = trade_cost(one, other, here, there, d, pulls[0] + pulls[1])
        warmth = heat * min(market.reaches[row], market.reaches[partner])
        if cost < 12 * warmth and cost < -warmth * math.log(uniform(state)):
            for f in range(d):
                here[f] -= pulls[0] * (one[f] - other[f])
                there[f] += pulls[1] * (one[f] - other[f])
            at, to = market.places[row], market.places[partner]
            market.labels[row], market.places[row], market.members[to] = far, to, row
            market.labels[partner], market.places[partner], market.members[at] = own, at, partner


def traded(problem: Problem, pieces: Pieces, hottest: float, work: float, seed: int) -> Pieces:
    """With the same loads. A heat is a share of a row's reach.

    Finding the neighbours takes time in n², which the caller must allow for.
    """
    (n, d), k, values = problem.values.shape, problem.k, problem.values.astype(np.float64)
    width = min(int(np.clip(2 * n // k, *NEIGHBOURS)), n)
    neighbours = placed(Assigner(values).ranked(DenseRows(values, Transform(), 1), width))
    reaches = np.square(values - values[neighbours[:, -1]]).sum(axis=1)
    amounts, labels = problem.amounts.copy(), pieces.labels[:n].copy()
    amounts[pieces.rows[n:]] = np.nan
    members = rows_by_label(labels, k).astype(np.int32)
    places, starts = (
        np.argsort(members).astype(np.int32),
        np.searchsorted(labels[members], range(k + 1)),
    )
    loads, means = (
        tally_by(pieces.labels, pieces.amounts, k),
        moments_of_pieces(problem, pieces).centers(False),
    )
    lists = amounts, labels, members, places, starts.astype(np.int64), loads, means
    market = Market(d, width, values, neighbours, reaches, *lists)
    sweeps = int(np.clip(work / (STAGES * n * (12 + d / 8)), 1, MOST_SWEEPS))
    state = np.random.default_rng(seed).integers(0, 2**63, 1, np.uint64)
    for heat in *np.geomspace(hottest, hottest / COOLING, STAGES), 0.0:
        checkpoint()
        trade_rows(market, sweeps, heat, state)
    return pieces._replace(labels=np.append(labels, pieces.labels[n:])).merged(n, k)
