"""The bound of column generation (du Merle and others, 2000): look for prices, then check them.

For any price p on each row, every clustering costs at least Σ w p - k · max g, where g is as in
`boxes`.
"""

import math
from typing import NamedTuple

import numpy as np

from ..base.arrays import Floats
from ..native.progress import report_progress
from .boxes import EPSILON, Summit, highest
from .pricing import Pricing

BOX_WORK = 4  # nanoseconds for a row and a box, about
PRICING_SHARE, CHECK_SHARE, ROUGH_CHECK_SHARE = 0.3, 0.4, 0.15  # of the work
TOLERANCE = 0.25  # of the gap: what the check may give away
ROUGHEST = 0.16  # of the cost: the same, where the boxes are too many
PATIENCE, PROGRESS = 40, 0.03  # rounds in which the gap must fall by this share
STALLED = (
    "The bound stopped rising: either a better clustering exists, or this method can show no more."
)
SPENT = "The work that this effort allows was spent."
TOO_MANY_BOXES = "The work that this effort allows was too little for so many columns and rows."


class Bound(NamedTuple):
    lower: float
    reason: str  # why it stopped; empty if it has reached the goal


class Guess(NamedTuple):
    prices: Floats
    height: float  # the greatest of g that has been seen
    hope: float  # the bound, if there is none greater


class Checker:
    """Turns guesses into bounds, and keeps the best."""

    def __init__(
        self,
        points: Floats,
        weights: Floats,
        sphere: tuple[Floats | None, float],
        k: int,
        threads: int,
    ) -> None:
        self.points, self.weights, self.sphere, self.k, self.threads = (
            points,
            weights,
            sphere,
            k,
            threads,
        )
        self.lower, self.work = 0.0, 0.0

    def check(self, guess: Guess, allowance: float, work: float) -> Summit:
        """It gives up to the `allowance` of the cost away, to spare boxes."""
        amounts, step = self.weights * guess.prices, allowance / self.k
        whole = math.fsum(amounts.tolist()) - 4 * EPSILON * float(np.abs(amounts).sum())
        rules = guess.height + 0.99 * step, step / 2, work / BOX_WORK, self.threads
        summit = highest(self.points, self.weights, guess.prices, self.sphere, *rules)
        self.lower = max(self.lower, whole - self.k * summit.height * (1 + 4 * EPSILON))
        self.work += BOX_WORK * summit.work
        return summit

    def check_roughly(
        self, guess: Guess, allowance: float, least: float, first: float, work: float
    ) -> None:
        """Ever more closely, while the `work` lasts. The first try gets only the `first` of it."""
        end = self.work + work
        while allowance > least and self.check(guess, allowance, first).is_whole:
            allowance, first = allowance / 4, end - self.work


@np.errstate(all="ignore")  # a guess that overflows is never the best
def bound_by_prices(
    points: Floats,
    weights: Floats,
    centers: Floats,
    sphere: tuple[Floats | None, float],
    cost: float,
    gap: float,
    most_work: float,
    threads: int,
) -> Bound:
    """`cost` is that of the `centers`. It stops within the `gap` of that."""
    pricing, k = Pricing(points, weights, centers, sphere, threads), len(centers)
    checker, hints, goal = (
        Checker(points, weights, sphere, k, threads),
        centers[:0],
        cost * (1 - gap),
    )
    best, shortfalls = Guess(np.zeros(len(points)), 0.0, 0.0), []
    while True:
        report_progress("proving", (pricing.work + checker.work) / most_work)
        height, hints = pricing.survey(hints), centers[:0]
        if (hope := pricing.total - k * height) > best.hope:
            best = Guess(pricing.prices(), height, hope)
        shortfalls.append(cost - best.hope)
        is_stalled = (
            len(shortfalls) > PATIENCE and shortfalls[-1] > (1 - PROGRESS) * shortfalls[-PATIENCE]
        )
        left = most_work - pricing.work - checker.work
        is_spent = pricing.work > PRICING_SHARE * most_work or left < CHECK_SHARE * most_work
        if is_stalled or is_spent or best.hope >= goal + TOLERANCE * gap * cost:
            allowance = max(best.hope - goal, TOLERANCE * gap * cost, 0.04 * shortfalls[-1])
            summit = checker.check(best, allowance, CHECK_SHARE * most_work)
            if checker.lower >= goal:
                return Bound(checker.lower, "")
            if not summit.is_whole:
                left = most_work - pricing.work - checker.work
                checker.check_roughly(
                    best, ROUGHEST * cost, allowance, ROUGH_CHECK_SHARE * most_work, left
                )
                return Bound(checker.lower, TOO_MANY_BOXES)
            if is_spent or (is_stalled and not len(summit.places)):
                return Bound(checker.lower, SPENT if is_spent else STALLED)
            hope = best.hope - k * (summit.height - best.height)
            best, hints, shortfalls = Guess(best.prices, summit.height, hope), summit.places, []
        pricing.improve()
