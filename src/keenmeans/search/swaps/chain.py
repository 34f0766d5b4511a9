"""A chain: one partition of a cloud, which one thread improves leg by leg.

A leg settles the whole cloud, and then makes swaps until its work or its patience is spent.
"""

from typing import NamedTuple

import numpy as np

from ...base.arrays import Floats, Indices
from ...distance.cloud import Cloud
from ...native.arena import Arena, doubles, indices
from ...native.jit import inlined, inner
from ..efforts import Allowance
from .divide import divide_serially
from .exchanges import BARGAIN, LEAST_SAVING, MOST_ROUNDS, carve_exchanges, pair_up, relabel
from .region import Packed, Region, carve_region, descend, pack, resum
from .splitting import carve_division, carve_splitter
from .survey import carve_survey, carve_surveyor, find_splits, list_members, price_merges
from .trials import (
    REACH,
    Ledger,
    Spending,
    Trial,
    carve_ledger,
    carve_trial,
    is_spent,
    judge_trial,
    make_trial,
    open_ledger,
)

SETTLING_STEPS = 3
SETTLING_PASSES = 16  # about the work of settling, in passes over the rows


class Chain(NamedTuple):
    whole: Region  # of all the rows, with the chain's clusters and labels
    ledger: Ledger
    spending: Spending
    trial: Trial
    legs: Indices  # one number: how many it has begun
    cost: Floats  # one number


@inner
def carve_chain(arena: Arena, cloud: Cloud, packed: Packed, k: int) -> Chain:
    whole = carve_region(arena, cloud, packed, k)
    ledger, spending = carve_ledger(arena, whole.labels, cloud.n, k)
    trial = carve_trial(arena, cloud, k)
    return Chain(whole, ledger, spending, trial, indices(arena, 1), doubles(arena, 1))


@inner
def scratch_words(arena: Arena, cloud: Cloud, leaves: int, k: int) -> int:
    """What `divide_whole` and `settle` take from their arena, which they then give back."""
    start = arena.taken[0]
    carve_division(arena, cloud, cloud.n, leaves), carve_splitter(arena, cloud, leaves)
    (
        carve_survey(arena, cloud.weights, cloud.n, k),
        carve_surveyor(arena, cloud),
        carve_exchanges(arena, k),
    )
    words, arena.taken[0] = arena.taken[0] - start, start
    return int(words)


@inner
def pack_whole(cloud: Cloud, packed: Packed) -> None:
    for row in range(cloud.n):
        packed.rows[row], packed.weights[row] = row, cloud.weights[row]
    pack(cloud, packed, cloud.n)


@inner
def divide_whole(cloud: Cloud, scratch: Arena, whole: Region, k: int, seed: int) -> None:
    """Make a packed region's k clusters by `divide`."""
    start = scratch.taken[0]
    division = carve_division(scratch, cloud, cloud.n, k)
    divide_serially(cloud, division, carve_splitter(scratch, cloud, k), k, seed, whole.labels)
    resum(cloud, whole, whole.labels, cloud.n, k)
    scratch.taken[0] = start


@inner
def settle(cloud: Cloud, scratch: Arena, whole: Region, k: int) -> None:
    """Take a few of Lloyd's steps on all the rows, and regroup for as long as that pays."""
    start, n, before = scratch.taken[0], cloud.n, np.inf
    survey, surveyor = (
        carve_survey(scratch, whole.clusters.masses, n, k),
        carve_surveyor(scratch, cloud),
    )
    exchanges = carve_exchanges(scratch, k)
    for done in range(MOST_ROUNDS + 1):
        cost = descend(cloud, whole, n, k, np.inf, SETTLING_STEPS)[0]
        resum(cloud, whole, whole.labels, n, k)
        if not cost < before * (1 - LEAST_SAVING) or done == MOST_ROUNDS:
            break
        list_members(survey, whole.labels, whole.clusters.counts, k)
        price = price_merges(whole.clusters, survey, whole.found.runners_up, k)
        find_splits(
            cloud, whole.clusters, survey, whole.found.near, (0, k), price * BARGAIN, surveyor
        )
        if not pair_up(whole.clusters, survey, exchanges, k) > 0:
            break
        before = cost
        relabel(survey, exchanges.hosts, k, whole.labels)
        resum(cloud, whole, whole.labels, n, k)
    scratch.taken[0] = start


@inlined
def begin_leg(cloud: Cloud, scratch: Arena, chain: Chain, seed: int) -> int:
    """Returns about the work that it took."""
    whole, k, is_first = chain.whole, chain.ledger.k, chain.legs[0] == 0
    chain.legs[0] += 1
    chain.spending.work[0] = chain.spending.barren[0] = 0
    if is_first:
        chain.trial.chance[0] = seed
        divide_whole(cloud, scratch, whole, k, seed)
    elif k <= REACH:  # every trial has settled the whole cloud
        return 0
    settle(cloud, scratch, whole, k)
    open_ledger(cloud, chain.ledger, whole.found.near, whole.found.far)
    return SETTLING_PASSES * cloud.n * (k + 8) * (cloud.d + 8)


@inlined
def has_run(chain: Chain, legs: int, allowance: Allowance) -> bool:
    return bool(chain.legs[0] >= legs and is_spent(chain.spending, allowance))


@inlined
def advance(
    cloud: Cloud,
    scratch: Arena,
    chain: Chain,
    seed: int,
    legs: int,
    allowance: Allowance,
    most: int,
) -> int:
    """Go on until the chain has run so many legs, or this call has done the `most` work.

    Returns the work that it did.
    """
    whole, ledger, spending, trial, _, cost = chain
    work = 0
    while work < most and not has_run(chain, legs, allowance):
        if chain.legs[0] == 0 or is_spent(spending, allowance):
            work += begin_leg(cloud, scratch, chain, seed)
        spending.round[0] += 1
        make_trial(cloud, whole.clusters, ledger, trial, (0, 1, 0))
        judge_trial(whole.clusters, ledger, spending, trial)
        work += trial.outcome.work[0]
    cost[0] = 0.0
    for j in range(ledger.k):
        cost[0] += ledger.errors[j]
    return work
