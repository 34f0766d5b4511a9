"""The search under size limits: swaps on a summary, and then the loop on ever more of the rows.

A cluster's price says how much it needs help, so a swap moves a cheap centre into a dear cluster.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from ..base.arrays import Floats, Labels
from ..data.rows import DenseRows
from ..distance.cloud import WIDE
from ..distance.prices import priced_assigner
from ..lloyd.limited import ALL_LISTED, LimitedStep
from ..lloyd.loop import Solution, Stopping, iterate
from ..native.progress import report_progress
from ..native.threads import parallel_map
from ..transform import Transform
from .coreset import coreset_of

# For each effort: the most trials, their work in all, and what share of the cost a step must save.
LIMITED_PLANS = {"fast": (4, 3e5, 1e-3), "default": (48, 1.8e6, 1e-4), "thorough": (600, 6e7, 1e-5)}
CLUMPS, FEWEST_SUMMARY_CLUMPS = 40, 2000  # for each cluster, and in all
SIDE_BY_SIDE = 4  # trials
TRIAL = Stopping(40, 3e-4)
SETTLED_CELLS = 1 << 19  # up to so many, the loop goes on to a fixed point


class Attempt(NamedTuple):
    cost: float
    centers: Floats
    prices: Floats


def _attempt(step: LimitedStep, centers: Floats, prices: Floats, stopping: Stopping) -> Attempt:
    own = step.restart(prices)
    solution = iterate(own, centers, stopping, True)
    return Attempt(float(solution.scatter.sum()), solution.centers, own.prices)


def _trial(step: LimitedStep, best: Attempt, labels: Labels, seed: tuple[int, int]) -> Attempt:
    chance, (_, centers, prices), k = np.random.default_rng(seed), best, len(best.prices)
    centers, prices, kind = centers.copy(), prices.copy(), chance.random()
    odds = step.weights / step.weights.sum()
    if seed[1] < 2 or (kind < 0.25 and k <= 12):  # start afresh, with centres where the weight is
        centers, prices = step.points[chance.choice(len(odds), k, len(odds) < k, odds)], 0 * prices
    elif kind < 0.5 and (step.bounds != step.bounds[:, :1]).any():  # trade places, and so limits
        pair = chance.choice(k, 2, replace=False)
        centers[pair], prices[pair] = centers[pair[::-1]], prices[pair[::-1]]
    else:
        ranks, steepness = np.argsort(prices), 3 if kind > 0.6 else 1
        spare, host = (ranks[::side][int(k * chance.random() ** steepness)] for side in (1, -1))
        odds = odds * np.where(labels == host, 1, 1e-9)
        centers[spare] = step.points[chance.choice(len(odds), p=odds / odds.sum())]
        prices[spare] = prices[host]
    return _attempt(step, centers.astype(np.float64), prices, TRIAL)


def _swap(step: LimitedStep, best: Attempt, trials: int, seed: int, threads: int) -> Attempt:
    for first in range(0, trials, SIDE_BY_SIDE):
        report_progress("searching", 0.5 * first / trials)
        labels = priced_assigner(best.centers, best.prices).nearest(step.rows)
        seeds = [(seed, first + i) for i in range(SIDE_BY_SIDE)]
        found = parallel_map(partial(_trial, step, best, labels), seeds, threads)
        leader = min(found, key=lambda attempt: attempt.cost)
        if leader.cost < best.cost * (1 + 1e-3):
            leader = _attempt(step, leader.centers, leader.prices, Stopping(100, 1e-6))
        best = leader if leader.cost < best.cost else best
    return best


def search_under_limits(
    step: LimitedStep, centers: Floats, effort: str, seed: int
) -> tuple[LimitedStep, Floats]:
    """The step with good prices, and good centres, from those of a fit without limits."""
    (n, d), k, (most, work, gain) = step.points.shape, len(centers), LIMITED_PLANS[effort]
    shares = step.bounds / step.total
    threads = step.threads
    size = max(CLUMPS * k, FEWEST_SUMMARY_CLUMPS)
    is_condensed = n > 2 * size and d < WIDE
    if not is_condensed and n * (d + 30) > 2 * work:
        return step, centers
    points, weights, amounts = step.points, step.weights, step.amounts
    if is_condensed:
        rows = DenseRows(points, Transform(), threads)
        clumps = coreset_of(rows, amounts, size, seed)
        points, weights, amounts = clumps.points, clumps.weights, clumps.weights
    small = LimitedStep(points, weights, amounts, shares, step.transform, 1)
    best = _attempt(small, centers, np.zeros(k), Stopping(100, 1e-5))
    trials = min(int(work / (len(points) * (min(d, 60) + 30))), most) if k > 1 else 0
    best = _swap(small, best, trials, seed, threads if len(points) * k > ALL_LISTED else 1)
    if (head := n // 8) > 4 * size:
        middle = LimitedStep(
            step.points[:head],
            step.weights[:head],
            step.amounts[:head],
            shares,
            step.transform,
            threads,
        )
        best = _attempt(middle, best.centers, best.prices, Stopping(60, gain))
    return step.restart(best.prices), best.centers


def converge(step: LimitedStep, centers: Floats, gain: float) -> Solution:
    """Iterate on short lists of clusters, and then on all."""
    if gain < 1e-9:  # the few steps to a tolerance would not repay it
        centers = iterate(step, centers, Stopping(300, gain), True).centers
    step.is_exact = True
    return iterate(step, centers, Stopping(300, gain), True)
