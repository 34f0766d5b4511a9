"""Rows assigned under limits, with the centres and prices that go with that.

Each row chooses among a few clusters, listed now and then. The lists always hold some assignment
that meets the limits, so the best one among them exists, and the work can stop at any point.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...base.arrays import CHUNK_CELLS, Array, Floats, Labels, frozen
from ...data.rows import DenseRows
from ...distance.assigner import placed
from ...distance.prices import LiftedRows, PricedAssigner
from ...native.threads import checkpoint, parallel_map, spans
from ...native.vectors import LANES
from ...transform import Transform
from .moves import Choices, new_moves
from .paths import MOST_WORK, OUT_OF_ROOM, SOLVED, WORK
from .pieces import Pieces, within_bounds
from .prices import new_nodes
from .steps import (
    COST,
    EXCESS,
    SAVED,
    STEPS,
    TALLY_SIZE,
    Centers,
    Plan,
    Points,
    measure_parts,
    run_steps,
)

WIDTH, WIDE_WIDTH = 5, 4  # choices for each part
ALL_LISTED = 8  # up to so many clusters are all listed
MOST_APPROACHES, FIRST_SPAN = 8, 4.0
FAR_OFF = 0.02  # the excess, as a share of the total, from which it pays to list again and leap
STEPS_FOR_A_LIST = 10
WORK_PER_CALL, SHARED_CELLS = 1e8, 1 << 20
OVERRUN = 1.5  # times the most work, to finish an assignment that has begun
MENDING_WORK = 2e6  # Python's share of a round
DEAR_LISTINGS = 2e9
LATE_GAIN = 1e-3  # once the work is spent, centres move only for this share of the cost
PARTING = 1e-8  # of a typical cost: how far a price is set from a tie


class Problem:
    """The limits count `amounts`, which are the weights unless those are capped."""

    def __init__(
        self,
        values: Array,
        weights: Floats,
        amounts: Floats,
        bounds: Floats,
        spherical: bool,
        threads: int,
    ) -> None:
        (self.n, self.d), self.k, self.threads = values.shape, bounds.shape[1], threads
        self.values, self.weights, self.amounts = frozen(values), weights, amounts
        self.total, self.spherical = float(amounts.sum()), spherical
        self.bounds = np.minimum(bounds, self.total)
        self.points = Points(self.d, self.values, weights / amounts, spherical)

    def like(self, values: Array, weights: Floats, amounts: Floats, threads: int) -> "Problem":
        """For rows that stand for these."""
        bounds = self.bounds * (amounts.sum() / self.total)
        return Problem(values, weights, amounts, bounds, self.spherical, threads)

    @cached_property
    def rows(self) -> LiftedRows:
        return LiftedRows(DenseRows(self.values, Transform(), self.threads))

    @property
    def listing_work(self) -> float:
        """In about nanoseconds, as all work here."""
        for_a_centre = min(3 + self.d / 16, 0.5 + self.d / 400 + 60 / self.d)
        return float(1e5 + self.n * (self.k * for_a_centre + self.d))


class Settled(NamedTuple):
    """An assignment's end, and the rows that its prices leave on a border."""

    pieces: Pieces
    centers: Floats
    prices: Floats
    doubtful: Array
    steps: int


class Assignment:
    def __init__(
        self,
        problem: Problem,
        centers: Floats,
        prices: Floats,
        most_work: float,
        known: Pieces | None = None,
    ) -> None:
        """Beyond the `most_work`, an assignment only meets the limits, and may not be the best.

        It is never worse than pieces that are `known` to meet them.
        """
        n, d, k = problem.n, problem.d, problem.k
        self.problem, self.nodes = problem, new_nodes(problem.bounds, prices)
        points = np.array(centers, np.float64, order="C")
        self.centers = Centers(points, points.copy(), np.zeros((k, d + -d % LANES)), np.zeros(k))
        self.width = k if k <= ALL_LISTED else WIDTH if d < 32 else WIDE_WIDTH
        self.moves = new_moves(
            min(n, 1 << 14) * self.width + n + 4 * (k + self.width) * self.width, k
        )
        self.tally = np.zeros(TALLY_SIZE)
        self.most_work, self.tally[MOST_WORK] = most_work, OVERRUN * most_work
        self.known, self.is_measured, self.is_solved = known, False, False
        self._begin()

    @property
    def prices(self) -> Floats:
        return self.nodes.prices[:-1]

    @property
    def work(self) -> float:
        return float(self.tally[WORK])

    @property
    def cost(self) -> float:
        """About the means."""
        return float(self.tally[COST] - self.tally[SAVED]) if self.is_solved else np.inf

    def _ranked(self, prices: Floats, count: int) -> Labels:
        self.tally[WORK] += self.problem.listing_work / (1 if count > 1 else 4)
        return placed(PricedAssigner(self.centers.points, prices).ranked(self.problem.rows, count))

    def _choose_among(self, rows: Labels, amounts: Floats, clusters: Labels) -> None:
        costs, flows = np.empty(clusters.shape), np.zeros(clusters.shape)
        self.choices = Choices(len(rows), self.width, rows, amounts, clusters, costs, flows)
        self.is_measured = False

    def _run(
        self,
        steps: int,
        span: float = FIRST_SPAN,
        gain: float = 0.0,
        target: float = np.inf,
        work: float = np.inf,
        is_loose: bool = False,
    ) -> int:
        problem, choices = self.problem, self.choices
        cells = choices.costs.size * (problem.d + 16)
        if problem.threads > 1 and cells > SHARED_CELLS and not self.is_measured:

            def measure(part: slice) -> None:
                measure_parts(problem.points, choices, self.centers.points, part.start, part.stop)

            parallel_map(
                measure, spans(choices.n, 8 * CHUNK_CELLS * choices.n // cells), problem.threads
            )
            self.is_measured = True
        span = np.inf if self.width == problem.k else span
        while True:
            checkpoint()
            plan = Plan(steps, self.is_measured, is_loose, span, gain, target, work, problem.total)
            outcome = run_steps(
                problem.points, choices, self.moves, self.nodes, self.centers, plan, self.tally
            )
            self.is_measured = True
            if outcome != OUT_OF_ROOM:
                return outcome
            self.moves = new_moves(2 * self.moves.room, problem.k)

    def _flowing(self) -> Pieces:
        choices = self.choices
        entries = np.flatnonzero(choices.flows > 0)
        rows = choices.rows.take(entries // self.width)
        return Pieces(rows, choices.clusters.take(entries), choices.flows.take(entries))

    def _made_feasible(self) -> Pieces:
        """The flows, of which those nearest a border are moved until they meet the limits."""
        choices, pieces = self.choices, self._flowing()
        priced = np.sort(choices.costs + self.prices[choices.clusters], axis=1)
        gaps = (priced[:, 1] - priced[:, 0])[np.flatnonzero(choices.flows > 0) // self.width]
        points = self.centers.points
        order = np.argsort(points[:, np.ptp(points, axis=0).argmax()], kind="stable")
        return within_bounds(pieces, self.problem.bounds, gaps, order).merged(
            self.problem.n, self.problem.k
        )

    def _list_beside(self, pieces: Pieces, ranked: Labels) -> None:
        """Each piece gets its row's ranked clusters, with its own in the last place if need be."""
        clusters = ranked.take(pieces.rows, 0)
        lacks = np.flatnonzero(~(clusters == pieces.labels[:, None]).any(axis=1))
        clusters[lacks, -1] = pieces.labels[lacks]
        self._choose_among(pieces.rows, pieces.amounts, clusters)
        self.known = pieces

    def _begin(self) -> None:
        """List and leap in turn until the prices are near, and then make the lists feasible."""
        problem, rows = self.problem, np.arange(self.problem.n, dtype=np.int32)
        if self.width == problem.k:
            every = np.tile(np.arange(problem.k, dtype=np.int32), (problem.n, 1))
            return self._choose_among(rows, problem.amounts, every)
        if self.known is not None:
            return self._list_beside(self.known, self._ranked(self.prices, self.width))
        before = np.inf
        for attempt in range(MOST_APPROACHES):
            self._choose_among(rows, problem.amounts, self._ranked(self.prices, self.width))
            self._run(0, FIRST_SPAN * 1.5**attempt)
            excess, enough = self.tally[EXCESS], max(FAR_OFF, problem.k / problem.n) * problem.total
            if excess <= enough or excess > 0.9 * before or 3 * self.work > self.most_work:
                break
            before = excess
        return self._list_beside(self._made_feasible(), self.choices.clusters)

    def pieces(self) -> Pieces:
        """They meet the limits."""
        if not self.is_solved:
            return self.known or self._made_feasible()
        return self._flowing().merged(self.problem.n, self.problem.k)

    def _move_to_means(self) -> None:
        self.centers.points[:], self.is_measured = self.centers.means, False

    def loosen(self, steps: int) -> None:
        """Take steps in which no row is held by its own pull on its centre."""
        if self._run(steps, is_loose=True) == SOLVED:
            self._move_to_means()
        self.is_measured = False

    def descend(
        self, gain: float, work: float, target: float = np.inf, most_steps: int = 300
    ) -> None:
        """Take steps until one would save at most a share of the cost, or the work comes to this.

        It also ends once the cost is unlikely to get below the `target`.
        """
        problem, tally = self.problem, self.tally
        is_shared = (
            problem.threads > 1 and self.choices.costs.size * (problem.d + 16) > 8 * SHARED_CELLS
        )
        step_work = problem.n * self.width * (10 + problem.d / 6)
        each = 1 if is_shared or step_work > WORK_PER_CALL / STEPS_FOR_A_LIST else STEPS_FOR_A_LIST
        listed, last, wait = tally[STEPS], tally[STEPS] + most_steps, 2
        while True:
            start, steps = tally[STEPS], int(min(each, max(listed + wait - tally[STEPS], 1)))
            self.is_solved = self._run(steps, gain=gain, target=target, work=work) == SOLVED
            is_over = tally[SAVED] <= gain * tally[COST] or tally[STEPS] < start + steps
            if not self.is_solved or is_over or tally[STEPS] >= last or self.work > work:
                return
            self._move_to_means()
            if tally[STEPS] >= listed + wait:
                listed, wait = tally[STEPS], min(3 * wait, 3 * STEPS_FOR_A_LIST)
                if self.width < problem.k:
                    self._list_beside(self.pieces(), self._ranked(self.prices, self.width))

    def _parting_prices(self, pieces: Pieces) -> tuple[Floats, Array]:
        """Prices that leave no whole row on a border, where paths leave the last that they moved.

        Also the rows that they fail to part.
        """
        choices, n, k = self.choices, self.problem.n, self.problem.k
        priced = choices.costs + self.prices[choices.clusters]
        is_own = choices.clusters == pieces.labels[choices.rows, None]
        gaps = priced - np.where(is_own, priced, np.inf).min(axis=1, keepdims=True)
        typical = np.median(choices.costs[:4096]) or np.ptp(self.prices)
        margin, is_whole = PARTING * typical, np.bincount(pieces.rows, minlength=n) == 1
        parts, places = np.nonzero(
            (np.abs(gaps) <= 4 * min(k, 64) * margin) & ~is_own & is_whole[choices.rows, None]
        )
        rows, gaps, nudges = choices.rows[parts], gaps[parts, places], np.zeros(k)
        own, other = pieces.labels[rows], choices.clusters[parts, places]
        for _ in range(min(k, 64)):
            if not (is_near := gaps + nudges[other] - nudges[own] < margin / 2).any():
                break
            np.maximum.at(nudges, other[is_near], (nudges[own] - gaps + margin)[is_near])
        prices = self.prices + nudges
        rounding = 1e-14 * (np.abs(prices[own]) + np.abs(prices[other]))
        return prices, rows[gaps + nudges[other] - nudges[own] <= margin / 8 + rounding]

    def _mend_lists(self, best: Labels) -> int:
        """List each row's best cluster in place of its dearest idle one. How many lacked it."""
        choices = self.choices
        parts = np.flatnonzero(~(choices.clusters == best[choices.rows, None]).any(axis=1))
        rows, count = choices.rows[parts], len(parts)
        clusters, costs = best[rows], np.empty(count)
        lacked = Choices(count, 1, rows, costs, clusters[:, None], costs[:, None], costs[:, None])
        measure_parts(self.problem.points, lacked, self.centers.points, 0, count)
        priced = choices.costs[parts] + self.prices[choices.clusters[parts]]
        slack = 1e-12 * (costs + np.abs(self.prices[clusters]))
        priced, least = np.where(choices.flows[parts] > 0, -np.inf, priced), priced.min(axis=1)
        is_better = costs + self.prices[clusters] + slack < least
        if (priced[is_better].max(axis=1) == -np.inf).any():  # a part with no idle entry
            self._list_beside(self.pieces(), self._ranked(self.prices, self.width))
        else:
            entries = parts[is_better], priced[is_better].argmax(axis=1)
            choices.clusters[entries], choices.costs[entries] = (
                clusters[is_better],
                costs[is_better],
            )
        return int(is_better.sum())

    def settle(self, gain: float, work: float) -> Settled:
        """Descend, and go on until the assignment is the best among all the clusters."""
        self.descend(gain, work)
        problem, rounds = self.problem, 0
        while self.is_solved and self.width < problem.k and self.work < self.most_work:
            self.tally[WORK] += MENDING_WORK
            self.known = self.pieces() if 2 * self.work > self.most_work else self.known
            lacking, rounds = self._mend_lists(self._ranked(self.prices, 1)[:, 0]), rounds + 1
            if lacking:
                self.descend(gain if self.work < work else max(gain, LATE_GAIN), self.most_work)
            # The last few can take a listing each, and cost less to pin.
            if lacking <= (rounds * problem.listing_work > DEAR_LISTINGS) * problem.k / 16:
                break
        pieces = self.pieces()
        prices, doubtful = self._parting_prices(pieces)
        return Settled(pieces, self.centers.points, prices, doubtful, int(self.tally[STEPS]))
