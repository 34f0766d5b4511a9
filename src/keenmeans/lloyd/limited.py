"""Lloyd's step under limits on the clusters' weights. Rows may be shared between clusters."""

import copy
import itertools
from typing import NamedTuple, Self

import numpy as np

from ..base.arrays import (
    CHUNK_CELLS,
    Array,
    Floats,
    Indices,
    Labels,
    frozen,
    plain,
    rows_by_label,
    summed,
)
from ..data.rows import DenseRows
from ..distance.assigner import placed
from ..distance.euclidean import own_distances
from ..distance.prices import LiftedRows, priced_assigner
from ..native.threads import checkpoint, each_span, parallel_map, spans
from ..transform import Transform
from .loop import FarRows, Step
from .moments import Moments, add_moments, moments_from_sums, new_sums
from .transport import (
    CUT_OFF,
    OUT_OF_REACH,
    OUT_OF_ROOM,
    SOLVED_FLOW,
    Choices,
    Nodes,
    cheapest_choices,
    new_heaps,
    push_excess,
)

LEAPT, MOST_LEAPS = -1, 6
FEWEST_LEAPT, LEAPT_ONE_IN = 200, 500  # rows in excess, and of all, from which prices leap
PROBED, FIRST_NEAR = 4096, 0.1  # rows, and the share of them that count as near a border at first
FIRST_WIDTH, ALL_LISTED = 4, 1 << 14  # choices for each row; entries up to which all are listed


class Pieces(NamedTuple):
    """Parts of rows. The first n are the largest part of each, in order."""

    rows: Labels
    labels: Labels
    shares: Floats


class Cheapest(NamedTuple):
    """Each row's choice at the present prices."""

    places: Labels  # in its list
    labels: Labels
    gaps: Floats  # to its next choice
    loads: Floats  # for each cluster


class LimitedStep(Step):
    """Each row chooses among a few clusters, listed now and then. While `is_exact`, any that a
    list lacks is added, so the assignment is the best of all.
    """

    def __init__(
        self,
        points: Array,
        weights: Floats,
        amounts: Floats,
        shares: Floats,
        transform: Transform,
        threads: int,
    ) -> None:
        """The limits count `amounts`, and are given as (2, k) `shares` of their sum."""
        self.points = frozen(points)
        self.weights = weights
        self.amounts = amounts
        self.transform = transform
        self.rows, self.threads = LiftedRows(DenseRows(points, Transform(), threads)), threads
        (n, k), self.total = (len(points), shares.shape[1]), float(amounts.sum())
        self.bounds, self.prices = shares * self.total, np.zeros(k)
        self.width = k if n * k <= ALL_LISTED else min(k, FIRST_WIDTH)
        self.steps, self.reach, self.is_exact = 0, 0.0, False

    def restart(self, prices: Floats) -> Self:
        """A step on the same rows, for another run of the loop."""
        other = copy.copy(self)
        other.prices, other.steps, other.reach = prices.copy(), 0, 0.0
        return other

    def _list(self) -> None:
        if self.width == len(self.prices):
            self.lists = np.tile(np.arange(self.width, dtype=np.int32), (self.rows.n, 1))
        else:
            self.lists = placed(
                priced_assigner(self.centers, self.prices).ranked(self.rows, self.width)
            )

    def _costs(self, points: Array, lists: Labels) -> Floats:
        costs = np.empty(lists.shape)

        def measure(span: slice) -> None:
            own_distances(points[span], self.centers, lists[span], costs[span])
            np.square(costs[span], out=costs[span])

        size = 8 * CHUNK_CELLS // (lists.shape[1] * (points.shape[1] + 32))
        parallel_map(measure, spans(len(lists), size), self.threads)
        return costs

    def _leap(self, rows: Indices, labels: Labels, gaps: Floats, surplus: Floats) -> None:
        """Raise each full cluster's price until it sheds its surplus, which spares many paths."""
        rows, k = rows[np.argsort(gaps[rows])], len(surplus)
        rows = rows[rows_by_label(labels[rows], k)]
        starts = np.searchsorted(labels[rows], np.arange(k + 1))
        shed = np.append(0, np.cumsum(self.amounts[rows]))
        lasts = np.searchsorted(shed, shed[starts[:-1]] + surplus, "right") - 2
        if (lasts >= starts[1:] - 1).any():
            self.reach *= 2
        lasts = np.minimum(lasts, starts[1:] - 1)
        self.prices[lasts >= starts[:-1]] += gaps[rows[lasts[lasts >= starts[:-1]]]]
        self.prices -= np.median(self.prices) * (self.bounds[0].sum() > 0.99 * self.total)

    def _choose(self, costs: Floats) -> Cheapest:
        n, k = len(costs), len(self.prices)
        places, labels, gaps = np.empty(n, np.int32), np.empty(n, np.int32), np.empty(n)

        def choose(s: slice) -> Floats:
            given, loads = (self.lists[s], costs[s], self.amounts[s], self.prices), np.zeros(k)
            cheapest_choices(*given, places[s], labels[s], gaps[s], loads)
            return loads

        return Cheapest(places, labels, gaps, summed(each_span(choose, n, self.threads)))

    def _near_a_border(self, gaps: Floats) -> Indices:
        if not self.reach:
            is_large = len(gaps) > ALL_LISTED
            self.reach = (is_large and float(np.quantile(gaps[:PROBED], FIRST_NEAR))) or np.inf
        return np.flatnonzero(gaps < self.reach)

    def _is_far_off(self, surplus: Floats) -> bool:
        """Whether so many rows are in excess that a path for each would be slow."""
        n, k = len(self.amounts), len(surplus)
        rows = max(k, FEWEST_LEAPT, n // LEAPT_ONE_IN)
        return bool(surplus.clip(0).sum() > rows * self.total / n)

    def _nodes(self, loads: Floats) -> Nodes:
        """A cluster with a price must be at that limit. The last node takes up what is left."""
        (least, most), k = self.bounds, len(loads)
        quotas = np.clip(loads, least, most)
        quotas = np.where(self.prices > 0, np.minimum(most, self.total), quotas)
        quotas = np.where(self.prices < 0, least, quotas)
        prices = np.append(self.prices, 0.0)
        excess = np.append(loads - quotas, quotas.sum() - self.total)
        scratch = np.full(k + 1, np.inf), *np.empty((3, k + 1), np.int64)
        return Nodes(prices, prices.copy(), excess, quotas, least, most, *scratch)

    def _push(self, choices: Choices, loads: Floats, room: int) -> tuple[int, float]:
        """Push the excess along shortest paths. Returns the outcome, and how far prices rose."""
        k, nodes = len(loads), self._nodes(loads)
        heaps = new_heaps(room * (choices.flows.size + 2 * (k + 1) * choices.width), k)
        outcome, risen = push_excess(choices, heaps, nodes, self.reach, 1e-9 * self.total / k)
        self.prices = nodes.prices[:k] - nodes.prices[k]
        self.prices[np.abs(self.prices) <= 1e-14 * np.abs(nodes.prices).max()] = 0
        return outcome, risen

    def _pieces(self, labels: Labels, near: Indices, choices: Choices) -> Pieces:
        """From each row's cheapest cluster, and the flows of those that are `near` a border."""
        n, shares = len(labels), choices.flows / self.amounts[near, None]
        largest = np.arange(len(near)), shares.argmax(axis=1)
        main_shares = np.ones(n)
        labels[near], main_shares[near] = choices.clusters[largest], shares[largest]
        shares[largest] = 0
        others = np.nonzero(shares > 1e-12)
        rows = np.append(np.arange(n, dtype=np.int32), near[others[0]].astype(np.int32))
        labels = np.append(labels, choices.clusters[others])
        return Pieces(rows, labels, np.append(main_shares, shares[others]))

    def _solve_near(self, costs: Floats, room: int, may_leap: bool) -> int:
        """Solve for the rows within reach of a border. The others keep their cheapest cluster."""
        (n, width), (places, labels, gaps, loads) = costs.shape, self._choose(costs)
        near, surplus = self._near_a_border(gaps), loads - self.bounds[1]
        if may_leap and self._is_far_off(surplus):
            self._leap(near[surplus[labels[near]] > 0], labels, gaps, surplus)
            return LEAPT
        flows = np.zeros((len(near), width))
        flows[np.arange(len(near)), places[near]] = self.amounts[near]
        choices = Choices(width, self.lists.take(near, 0), costs.take(near, 0), flows)
        outcome, risen = self._push(choices, loads, room)
        if outcome == OUT_OF_REACH:
            self.reach = 4 * self.reach if len(near) < n / 2 else np.inf
        elif outcome == SOLVED_FLOW or (outcome == CUT_OFF and width == len(loads)):
            # The next step's prices will rise about as far, so aim at a few times that.
            self.reach = max(2 * risen, min(self.reach / 3, 8 * risen)) or self.reach
            self.pieces = self._pieces(labels, near, choices)
            return SOLVED_FLOW
        return outcome

    def _add_missing(self, costs: Floats) -> bool:
        """List any cluster that a row would rather have. Returns whether there was one."""
        best = placed(priced_assigner(self.centers, self.prices).ranked(self.rows, 1))
        rows = np.flatnonzero(best[:, 0] != self.pieces.labels[: len(best)])
        found = self._costs(frozen(self.points[rows]), best[rows])[:, 0]
        priced = costs[rows] + self.prices[self.lists[rows]]
        slack = 1e-12 * (found + np.abs(self.prices).max())
        is_better = found + self.prices[best[rows, 0]] + slack < priced.min(axis=1)
        rows, worst = rows[is_better], priced[is_better].argmax(axis=1)
        self.lists[rows, worst], costs[rows, worst] = best[rows, 0], found[is_better]
        return bool(len(rows))

    def assign(self, centers: Floats, order: Array) -> Array:
        k, self.centers = len(self.prices), plain(centers)
        if len(centers) != k:
            raise ValueError(f"the size limits need k={k} clusters, but too few rows are distinct")
        if not self.steps or (self.steps % 12 == 3 and self.width < k):
            self._list()
        costs, room, additions = self._costs(self.points, self.lists), 1, 0
        for attempt in itertools.count():
            checkpoint()
            outcome = self._solve_near(costs, room, attempt < MOST_LEAPS)
            room *= 2 if outcome == OUT_OF_ROOM else 1
            if outcome == SOLVED_FLOW:
                if not (self.is_exact and self.width < k and self._add_missing(costs)):
                    break
                additions += 1
            if outcome == CUT_OFF or additions > 5:
                self.width, additions = min(2 * self.width, k), 0
                self._list()
                costs = self._costs(self.points, self.lists)
        self.steps += 1
        return np.bincount(self.pieces.labels, minlength=k)

    def moments(self) -> Moments:
        rows, labels, shares = self.pieces
        weights = self.weights[rows] * shares

        def add_up(s: slice) -> Floats:
            sums = new_sums(*self.centers.shape)
            add_moments(self.points, rows[s], weights[s], labels[s], self.centers.copy(), 1.0, sums)
            return sums

        return moments_from_sums(
            summed(each_span(add_up, len(rows), self.threads)), self.centers, 1.0
        )

    def far_rows(self, centers: Floats) -> FarRows:
        labels = self.pieces.labels[: len(self.points)]
        distances = np.sqrt(self._costs(self.points, labels[:, None])[:, 0])
        far, self.steps = np.argsort(-distances, kind="stable")[: len(centers)], 0
        return FarRows(self.points[far], labels[far], distances[far])

    def parting_prices(self) -> Floats:
        """Prices that leave no whole row on a border, as the solver's leave the last moved."""
        (rows, labels, _), k = self.pieces, len(self.prices)
        priced = self._costs(self.points, self.lists) + self.prices[self.lists]
        least = priced.min(axis=1)
        nudge = 1e-7 * float(
            np.median(least - self.prices[labels[: len(least)]]) or np.ptp(self.prices)
        )
        nudges = np.zeros(k)
        piece, place = np.nonzero(
            (priced < (least + 100 * nudge)[:, None])[rows] & (self.lists[rows] != labels[:, None])
        )
        own, other = labels[piece], self.lists[rows[piece], place]
        gaps = priced[rows[piece], place] - least[rows[piece]]
        for _ in range(min(k, 40)):
            up = np.full(k, nudge)
            down = np.full(k, nudge)
            slack = gaps + nudges[other] - nudges[own]
            np.minimum.at(up, own, slack)
            np.minimum.at(down, other, slack)
            nudges += (up - down) / 2.5
        prices: Floats = self.prices + nudges
        return prices
