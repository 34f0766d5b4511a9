"""Meeting limits with weighted rows that cannot be split: a generalised assignment problem.

Rows are moved and swapped under a penalty on each cluster's breach, which rises for as long as
that lasts. So an excess travels from cluster to cluster until it finds room, as in the ejection
chains of Yagiura, Ibaraki and Glover (2004). If that fails, the heaviest rows are packed first.
"""

from typing import NamedTuple

import numpy as np

from ...base.arrays import CHUNK_CELLS, Floats, Indices, Labels, frozen, rows_by_label, tally_by
from ...distance.assigner import placed
from ...distance.euclidean import own_distances
from ...distance.prices import PricedAssigner
from ...native.jit import inlined, inner, kernel
from ...native.threads import checkpoint, spans
from ...native.vectors import Pointer, pointer, pointers
from ..loop import spare_rows
from ..moments import Moments, add_moments, moments_from_sums, new_sums
from .assignment import Problem
from .pieces import Pieces
from .steps import Points, distance_of

PARTNERS, CHOICES = 24, 6  # rows of a cluster that others may swap with; clusters for each row
GROWTH, FIRST_PENALTY = 1.25, 0.05  # for a unit of breach, of a typical squared distance
MOST_SWEEPS, MOST_WORK = 600, 3e8
MOST_ROUNDS, FEW_ROWS = 20, 20_000
ROUNDING = 1e-13
NEAREST, ROOMIEST, NEEDIEST, FIRST, FULLEST = PACKINGS = range(5)


class Items(NamedTuple):
    """Whole rows, of which equal ones have the same point."""

    points: Labels
    weights: Floats
    labels: Labels


class Bins(NamedTuple):
    k: int
    least: Floats
    most: Floats
    loads: Floats
    counts: Indices
    penalties: Floats
    partners: Labels  # PARTNERS items for each, or -1


@inlined
def breach(bins: Bins, j: int, change: float) -> float:
    load = bins.loads[j] + change
    return float(max(load - bins.most[j], 0.0) + max(bins.least[j] - load, 0.0))


@inlined
def penalty_for(bins: Bins, own: int, other: int, moved: float, is_mending: bool) -> float:
    """What moving so much weight adds. Unless it is mending, no breach may grow."""
    here, there = (
        breach(bins, own, -moved) - breach(bins, own, 0.0),
        breach(bins, other, moved) - breach(bins, other, 0.0),
    )
    if is_mending:
        return float(bins.penalties[own] * here + bins.penalties[other] * there)
    return np.inf if max(here, there) > 0 else 0.0


@inlined
def extra_cost(points: Points, centers: Pointer, items: Items, i: int, j: int) -> float:
    there = distance_of(points, items.points[i], centers, j)
    here = distance_of(points, items.points[i], centers, items.labels[i])
    return float(items.weights[i] * (there - here * (1 - 1e-12)))


@inlined
def move_item(items: Items, bins: Bins, i: int, j: int) -> None:
    own, items.labels[i] = items.labels[i], j
    bins.loads[own], bins.counts[own] = bins.loads[own] - items.weights[i], bins.counts[own] - 1
    bins.loads[j], bins.counts[j] = bins.loads[j] + items.weights[i], bins.counts[j] + 1


@inner
def best_change(
    points: Points, centers: Pointer, items: Items, bins: Bins, i: int, other: int, is_mending: bool
) -> tuple[float, int]:
    """The least that sending an item to another cluster adds, and the item it swaps with, or -1."""
    own, weight, extra = (
        items.labels[i] + 0,
        items.weights[i],
        extra_cost(points, centers, items, i, other),
    )
    if extra >= 0 and not is_mending:
        return 0.0, -1
    least, partner = np.inf, -1
    if bins.counts[own] > 1:
        least = extra + penalty_for(bins, own, other, weight, is_mending)
    for at in range(other * PARTNERS, (other + 1) * PARTNERS):
        swapped = bins.partners[at] + 0
        if swapped < 0:
            break
        penalty = penalty_for(bins, own, other, weight - items.weights[swapped], is_mending)
        if items.labels[swapped] == other and (penalty < 0 if is_mending else penalty == 0):
            added = extra + penalty + extra_cost(points, centers, items, swapped, own)
            if added < least:
                least, partner = added, swapped
    return least, partner


@inlined
def open_sweep(items: Items, bins: Bins, n: int, turn: int) -> tuple[int, int]:
    """List partners. Returns two clusters that any item may try: one with room, and one in need."""
    roomiest = neediest = 0
    for j in range(bins.k):
        bins.partners[j * PARTNERS] = -1
        if bins.most[j] - bins.loads[j] > bins.most[roomiest] - bins.loads[roomiest]:
            roomiest = j
        if bins.least[j] - bins.loads[j] > bins.least[neediest] - bins.loads[neediest]:
            neediest = j
    for i in range(n):
        at, stop = items.labels[i] * PARTNERS, (items.labels[i] + 1) * PARTNERS - 1
        while at < stop and bins.partners[at] >= 0:
            at += 1
        if at < stop:
            bins.partners[at], bins.partners[at + 1] = i, -1
    return roomiest if turn & 1 else turn // 2 * 7919 % bins.k, neediest


@kernel
def sweep_items(
    given: Points,
    centers: Floats,
    listed: Items,
    held: Bins,
    choices: Labels,
    turn: int,
    is_mending: bool,
) -> tuple[int, int]:
    """Make each item's best change that pays. Returns how many were made, and how many tried."""
    points, items, bins, (n, width) = (
        pointers(given),
        pointers(listed),
        pointers(held),
        choices.shape,
    )
    (roomy, needy), changes, tries = open_sweep(items, bins, n, turn), 0, 0
    for i in range(n):
        own, least, target, partner = items.labels[i] + 0, 0.0, -1, -1
        for at in range(width + 2):
            other = (
                pointer(choices)[i * width + at] + 0
                if at < width
                else roomy
                if at == width
                else needy
            )
            if other != own and not (
                is_mending and breach(bins, own, 0.0) + breach(bins, other, 0.0) == 0
            ):
                added, swapped = best_change(
                    points, pointer(centers), items, bins, i, other, is_mending
                )
                tries += 1
                if added < least:
                    least, target, partner = added, other, swapped
        if target >= 0:
            move_item(items, bins, i, target)
            if partner >= 0:
                move_item(items, bins, partner, own)
            changes += 1
    return changes, tries


@kernel
def pack_items(
    given: Points, centers: Floats, listed: Items, held: Bins, order: Indices, rule: int
) -> None:
    """Into empty bins, each by the rule among those with room, or else into the roomiest."""
    points, items, bins = pointers(given), pointers(listed), pointers(held)
    for i in order:
        best, least = 0, np.inf
        for j in range(bins.k):
            room, need = (
                bins.most[j] - bins.loads[j] - items.weights[i],
                bins.least[j] - bins.loads[j],
            )
            if room < 0:
                key = 1e300 * (1 - room / (bins.most[j] - room))
            elif rule == NEAREST:
                key = distance_of(points, items.points[i], pointer(centers), j)
            elif rule == FIRST:
                key = j
            else:
                key = room if rule == FULLEST else -room if rule == ROOMIEST else -need
            if key < least:
                best, least = j, key
        items.labels[i] = best
        bins.loads[best] += items.weights[i]


def moments_of_items(problem: Problem, items: Items, anchors: Floats) -> Moments:
    sums = new_sums(*anchors.shape)
    add_moments(
        problem.values, items.points, items.weights, items.labels, anchors.copy(), 1.0, sums
    )
    return moments_from_sums(sums, anchors, 1.0)


def moments_of_pieces(problem: Problem, pieces: Pieces) -> Moments:
    weights, members = (
        pieces.amounts * problem.points.densities[pieces.rows],
        np.zeros(problem.k, int),
    )
    members[pieces.labels] = pieces.rows
    anchors = problem.values[members].astype(np.float64)
    return moments_of_items(problem, Items(pieces.rows, weights, pieces.labels), anchors)


class Packing:
    """Labels for whole rows, which are changed in place."""

    def __init__(
        self, problem: Problem, items: Items, bounds: Floats, centers: Floats, prices: Floats
    ) -> None:
        self.problem, self.items, self.centers, self.prices = problem, items, centers, prices
        self.may_be_empty = False  # as clusters that have earlier rows may
        finite = np.minimum(bounds, 2 * items.weights.sum())
        self.k, self.bounds = problem.k, finite * [[1 - ROUNDING], [1 + ROUNDING]]

    def _bins(self, penalty: float = 0.0) -> Bins:
        (_, weights, labels), k = self.items, self.k
        loads, counts = (
            tally_by(labels, weights, k),
            np.bincount(labels, minlength=k) + self.may_be_empty,
        )
        (least, most), partners = self.bounds, np.empty(k * PARTNERS, np.int32)
        return Bins(k, least, most, loads, counts.astype(np.int64), np.full(k, penalty), partners)

    def _breaches(self, loads: Floats) -> Floats:
        breaches: Floats = np.maximum(np.maximum(loads - self.bounds[1], self.bounds[0] - loads), 0)
        return breaches

    def breach(self) -> float:
        return float(self._breaches(self._bins().loads).sum())

    def _distances(self, points: Labels, labels: Labels) -> Floats:
        found, problem = np.empty((len(points), 1)), self.problem
        for span in spans(len(points), CHUNK_CELLS // problem.d):
            own_distances(
                frozen(problem.values[points[span]]),
                self.centers,
                labels[span, None].copy(),
                found[span],
            )
        return np.square(found[:, 0])

    def fill_empty(self) -> None:
        points, _, labels = self.items
        if not (self.may_be_empty or (counts := np.bincount(labels, minlength=self.k)).all()):
            labels[spare_rows(labels, self._distances(points, labels), counts)] = np.flatnonzero(
                counts == 0
            )

    def _movable(self, enough: float) -> tuple[Indices, Labels]:
        """Each cluster's heaviest items and `enough` weight of its keenest, with their choices."""
        (points, weights, labels), problem, k = self.items, self.problem, self.k
        choices = placed(
            PricedAssigner(self.centers, self.prices).ranked(problem.rows, min(k, CHOICES))
        )[points]
        others = np.where(choices[:, 0] == labels, choices[:, 1], choices[:, 0])
        gaps = (
            self._distances(points, others)
            - self._distances(points, labels)
            + self.prices[others]
            - self.prices[labels]
        )
        starts = np.searchsorted(np.sort(labels), labels)

        def places(keys: Floats) -> tuple[Indices, Floats]:
            """Each item's place in its cluster by these keys, and the weight before it."""
            order = np.argsort(keys, kind="stable")
            order = order[rows_by_label(labels[order], k)]
            ranks, sums = np.argsort(order), np.append(0, np.cumsum(weights[order]))
            return ranks - starts, sums[ranks] - sums[starts]

        (by_gap, before), (by_weight, _) = places(gaps), places(-weights)
        turns = np.minimum(by_gap, 4 * by_weight)
        movable = np.flatnonzero((turns < PARTNERS) | (before < enough))
        movable = movable[np.argsort(turns[movable], kind="stable")]
        return movable, choices[movable]

    def mend(self) -> None:
        """End with the labels of the least breach that was seen."""
        points, weights, labels = self.items
        bins = self._bins(
            FIRST_PENALTY
            * (
                float(np.median(self._distances(points[:4096], labels[:4096])))
                or np.ptp(self.centers) ** 2
                or 1.0
            )
        )
        least = self._breaches(bins.loads).sum()
        movable, choices = self._movable(2 * self._breaches(bins.loads).max())
        some, work = Items(points[movable], weights[movable], labels[movable]), 0.0
        for turn in range(MOST_SWEEPS):
            checkpoint()
            _, tries = sweep_items(
                self.problem.points, self.centers, some, bins, choices, turn, True
            )
            work += 30 * len(movable) + tries * 10 * PARTNERS
            if (breaches := self._breaches(bins.loads)).sum() < least:
                least, labels[movable] = breaches.sum(), some.labels
            if not least or work > MOST_WORK:
                break
            bins.penalties[breaches > 0] *= GROWTH

    def pack(self) -> bool:
        """By the first rule that meets the limits, if any does. Otherwise nothing changes."""
        kept, order = self.items.labels.copy(), np.argsort(-self.items.weights, kind="stable")
        for rule in PACKINGS:
            bins = self._bins()._replace(loads=np.zeros(self.k))
            pack_items(self.problem.points, self.centers, self.items, bins, order, rule)
            self.fill_empty()
            if not self.breach():
                return True
        self.items.labels[:] = kept
        return False

    def move_to_means(self) -> Moments:
        moments = moments_of_items(self.problem, self.items, self.centers)
        self.centers = moments.centers(self.problem.spherical)
        return moments

    def improve(self, moves_centers: bool) -> None:
        """Make the changes that lower the cost and add to no breach."""
        points, weights, labels = self.items
        is_few = len(points) * (self.problem.d + self.k) <= 100 * FEW_ROWS
        for turn in range(MOST_ROUNDS if is_few else 1):
            if moves_centers:
                self.move_to_means()
            movable, choices = self._movable(np.inf if is_few else 0.0)
            some = Items(points[movable], weights[movable], labels[movable])
            if not sweep_items(
                self.problem.points, self.centers, some, self._bins(), choices, turn, False
            )[0]:
                break
            labels[movable] = some.labels

    def meet_limits(self, moves_centers: bool) -> None:
        if self.breach():
            self.mend()
        if self.breach():
            self.pack()
        self.improve(moves_centers)
