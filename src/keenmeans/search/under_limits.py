"""The search under size limits, from a fit without them to good centres and prices.

Centres first move from clusters that are far too small to those that are far too large. Wide rows
are then annealed. Others get swaps on a summary: a price says how much a cluster needs help, so a
swap moves a cheap centre into a dear cluster. In small clusters, rows then trade places.
"""

import heapq
from functools import partial
from typing import NamedTuple

import numpy as np

from ..base.arrays import Floats, Labels, rows_by_label, tally_by
from ..data.rows import DenseRows
from ..distance.cloud import WIDE
from ..distance.prices import PricedAssigner
from ..lloyd.limited.assignment import Assignment, Problem
from ..lloyd.limited.pieces import Pieces
from ..lloyd.limited.whole_rows import moments_of_pieces
from ..native.progress import report_progress
from ..native.threads import parallel_map
from ..transform import Transform, unit_rows
from .anneal.priced import anneal_with_prices
from .coreset import coreset_of
from .halving import halved
from .job import Job
from .trading import traded


class LimitedEffort(NamedTuple):
    trials: int
    work: float  # for the trials
    last_work: float  # at least, for the steps after them
    gain: float  # the share of the cost that a step on many rows must save
    epochs: int


LIMITED_EFFORTS = {
    "fast": LimitedEffort(4, 1e7, 5e7, 1e-3, 2),
    "default": LimitedEffort(600, 3.6e8, 1e8, 1e-4, 6),
    "thorough": LimitedEffort(2000, 5e9, 5e9, 1e-5, 30),
}
CLUMPS, FEWEST_CLUMPS = 30, 1500  # in the summary: for each cluster, and in all
SUMMARY_SHARE = 0.15  # of the work; a summary cannot tell apart the best of the trials
SIDE_BY_SIDE, PATIENCE = 4, 12  # trials; times k, those without gain that end the search
TRIAL_GAIN, TRIAL_STEPS, TRIAL_WORK = 1e-4, 40, 1e6
LOOSE_STEPS, FEW_EACH = 6, 60  # a row's pull on its centre matters in clusters of up to so many
HEATS = (0.6, 0.2), (0.07, 0.02)  # for trades, in turn and side by side
FEW_CLUSTERS = 16  # up to which some trials start afresh
LOPSIDED = 1.5  # a load over its most, or its least over a load, from which a centre is moved


class Guess(NamedTuple):
    centers: Floats
    prices: Floats
    pieces: Pieces | None = None  # of the same rows
    cost: float = np.inf
    work: float = 0.0


def _centers_for_each(loads: Floats, least: float, most: float) -> list[int]:
    """How many of the k centres each cluster's rows should have."""
    counts, by_load = [1] * len(loads), np.argsort(loads, kind="stable").tolist()
    fullest = [(-load, j) for j, load in enumerate(loads.tolist())]
    heapq.heapify(fullest)
    for spare in by_load:
        each, host = -fullest[0][0], fullest[0][1]
        is_needed = each > LOPSIDED * most or (
            LOPSIDED * loads[spare] < least and each > LOPSIDED * least
        )
        if not is_needed or counts[spare] > 1 or host == spare:
            break
        counts[spare], counts[host] = 0, counts[host] + 1
        heapq.heapreplace(fullest, (-loads[host] / counts[host], host))
    return counts


def _reallocated(
    problem: Problem, centers: Floats, labels: Labels, seed: int
) -> tuple[Floats, Labels]:
    """With a centre for each cluster of the problem. Rows whose cluster has gone get -1."""
    (least, most), k, chance = problem.bounds, problem.k, np.random.default_rng(seed)
    loads, centers = tally_by(labels, problem.amounts, k), np.resize(centers, (k, problem.d))
    if not (problem.bounds == problem.bounds[:, :1]).all() and len(np.unique(labels)) == k:
        by_limit = np.argsort(np.argsort(least + most, kind="stable"))
        order = np.argsort(loads, kind="stable")[by_limit]
        return centers[order], np.argsort(order).astype(np.int32)[labels]
    counts = np.array(
        _centers_for_each(loads, least.mean() if least.min() else 1e-300, most.mean())
    )
    members = np.split(rows_by_label(labels, k), np.cumsum(np.bincount(labels, minlength=k))[:-1])
    spares, labels = np.flatnonzero(counts == 0).tolist(), np.where(counts[labels] > 0, labels, -1)
    for host in np.flatnonzero(counts > 1).tolist():
        own, rows = [host, *(spares.pop() for _ in range(counts[host] - 1))], members[host]
        odds = problem.amounts[rows] / problem.amounts[rows].sum()
        picks = problem.values[
            chance.choice(rows, len(own), len(own) > int(np.count_nonzero(odds)), odds)
        ]
        # One wide row is mostly noise, and would lose every other to a centre nearer the middle.
        centers[own] = picks if problem.d < WIDE else 0.75 * centers[host] + 0.25 * picks
        labels[rows] = np.resize(own, len(rows))
    return np.nan_to_num(unit_rows(centers)) if problem.spherical else centers, labels.astype(
        np.int32
    )


def _guess_of(problem: Problem, pieces: Pieces, prices: Floats) -> Guess:
    moments = moments_of_pieces(problem, pieces)
    return Guess(moments.centers(problem.spherical), prices, pieces, float(moments.errors.sum()))


def _descended(
    problem: Problem,
    guess: Guess,
    gain: float,
    work: float,
    target: float = np.inf,
    steps: int = 100,
) -> Guess:
    found = Assignment(problem, guess.centers, guess.prices, 2 * work, guess.pieces)
    if 4 * problem.k <= problem.n <= FEW_EACH * problem.k and problem.d > 2:
        found.loosen(LOOSE_STEPS)
    found.descend(gain, work, target, steps)
    work = found.work + TRIAL_WORK
    if not found.is_solved and target == np.inf:
        return _guess_of(problem, found.pieces(), found.prices)._replace(work=work)
    pieces = found.pieces() if found.cost < target else None
    return Guess(found.centers.points, found.prices, pieces, found.cost, work)


def _trial(
    problem: Problem, best: Guess, labels: Labels, work: float, seed: tuple[int, int]
) -> Guess:
    chance, k = np.random.default_rng(seed), problem.k
    centers, prices, kind = best.centers.copy(), best.prices.copy(), chance.random()
    odds = problem.amounts / problem.total
    if k <= FEW_CLUSTERS and (seed[1] < 2 or kind < 0.25):  # afresh, where the weight is
        picks = chance.choice(len(odds), k, np.count_nonzero(odds) < k, odds)
        centers, prices = problem.values[picks], np.zeros(k)
    elif kind < 0.5 and (problem.bounds != problem.bounds[:, :1]).any():  # trade places and limits
        pair = chance.choice(k, 2, replace=False)
        centers[pair], prices[pair] = centers[pair[::-1]], prices[pair[::-1]]
    else:
        ranks, steepness = np.argsort(prices), 3 if kind > 0.6 else 1
        spare, host = (ranks[::side][int(k * chance.random() ** steepness)] for side in (1, -1))
        odds = odds * np.where(labels == host, 1, 1e-9)
        centers[spare] = problem.values[chance.choice(len(odds), p=odds / odds.sum())]
        prices[spare] = prices[host]
    return _descended(problem, Guess(centers, prices), TRIAL_GAIN, work, best.cost, TRIAL_STEPS)


def _by_trades(problem: Problem, best: Guess, work: float, seed: int, threads: int) -> Guess:
    def attempt(start: Guess, heat: float) -> Guess:
        assert start.pieces is not None
        pieces = traded(problem, start.pieces, heat, work / np.size(HEATS), seed)
        return _descended(problem, _guess_of(problem, pieces, start.prices), TRIAL_GAIN, work / 8)

    for heats in HEATS if best.pieces else ():
        found = parallel_map(partial(attempt, best), heats, threads)
        best = min(best, *found, key=lambda each: each.cost)
    return best


def _better_start(problem: Problem, guess: Guess, work: float) -> Guess:
    """The guess, or the rows halved."""
    if problem.k <= FEW_CLUSTERS:
        return guess
    halves = _guess_of(problem, halved(problem), np.zeros(problem.k))
    work = work / 8 + problem.listing_work
    first = _descended(problem, halves, TRIAL_GAIN, work, steps=3)
    # A guess whose prices are far harder to find is a poor one.
    second = _descended(problem, guess, TRIAL_GAIN, min(work, first.work), steps=3)
    return min(second, first, key=lambda each: each.cost)


def _swapped(
    problem: Problem, guess: Guess, effort: LimitedEffort, seed: int, threads: int
) -> Guess:
    best = _descended(problem, guess, TRIAL_GAIN / 10, effort.work)
    work, barren, labels = best.work, 0, None
    for first in range(0, effort.trials, SIDE_BY_SIDE):
        if (
            work + best.work * (not first) * SIDE_BY_SIDE > effort.work
            or barren > PATIENCE * problem.k
        ):
            break
        report_progress("searching", 0.5 * work / effort.work)
        if labels is None:
            labels = PricedAssigner(best.centers, best.prices).nearest(problem.rows)
        seeds = [(seed, first + i) for i in range(SIDE_BY_SIDE)]
        found = parallel_map(
            partial(_trial, problem, best, labels, effort.work / 8), seeds, threads
        )
        leader, work = (
            min(found, key=lambda each: each.cost),
            work + sum(each.work for each in found),
        )
        barren = 0 if leader.cost < best.cost * (1 - TRIAL_GAIN) else barren + SIDE_BY_SIDE
        if leader.cost < best.cost:
            best, labels = leader, None
    return best


def _by_swaps(problem: Problem, guess: Guess, effort: LimitedEffort, seed: int) -> Guess:
    n, size, threads = problem.n, max(CLUMPS * problem.k, FEWEST_CLUMPS), problem.threads
    if n <= 2 * size or problem.d >= WIDE:
        guess = _better_start(problem, guess, effort.last_work + 4 * problem.listing_work)
        if problem.listing_work > effort.work / 20:
            return guess
        alone = problem.like(problem.values, problem.weights, problem.amounts, 1)
        if n > FEW_EACH * problem.k or problem.listing_work * n / problem.k > effort.work / 4:
            return _swapped(alone, guess, effort, seed, threads)
        guess = _swapped(alone, guess, effort._replace(work=effort.work / 3), seed, threads)
        return _by_trades(alone, guess, effort.work * 2 / 3, seed, threads)
    clumps = coreset_of(
        DenseRows(problem.values, Transform(), threads), problem.amounts, size, seed
    )
    summary = problem.like(clumps.points, clumps.weights, clumps.weights, 1)
    guess = _better_start(summary, guess, effort.last_work + 4 * summary.listing_work)
    effort = effort._replace(work=effort.work * SUMMARY_SHARE)
    guess = Guess(*_swapped(summary, guess, effort, seed, threads)[:2])
    if (head := n // 8) > 4 * size:  # the first rows are a fair sample
        some = problem.like(
            problem.values[:head], problem.weights[:head], problem.amounts[:head], threads
        )
        guess = _descended(some, guess, effort.gain, effort.last_work + 8 * some.listing_work)
    return Guess(guess.centers, guess.prices)


def search_under_limits(
    job: Job, problem: Problem, free: tuple[Floats, Labels], effort: LimitedEffort, anneals: bool
) -> Guess:
    """`free` has the centres of a fit without limits, and the labels of the job's rows."""
    centers, labels = _reallocated(problem, *free, job.seed)
    shares = problem.bounds / problem.total
    if anneals and (
        found := anneal_with_prices(job, labels, problem.amounts, shares, effort.epochs)
    ):
        return Guess(*found)
    return _by_swaps(problem, Guess(centers, np.zeros(problem.k)), effort, job.seed)
