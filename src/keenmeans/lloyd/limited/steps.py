"""Lloyd's steps in which each part of a row chooses among a short list of clusters."""

import math
from typing import NamedTuple

from ...base.arrays import Array, Floats
from ...distance.euclidean import scaled_gaps, squared_distance, squared_gap
from ...native.jit import inlined, inner, kernel
from ...native.vectors import LANES, Pointer, fma, load, pointer, pointers, store
from .moves import Choices, Moves
from .paths import REACH, SOLVED, WORK, push_excess
from .prices import Nodes, center_prices, choose, leap, set_quotas, typical_gap

COST, SAVED, STEPS, EXCESS = range(3, 7)  # in a tally, after those of `paths`
TALLY_SIZE = 7
HOPE = 8  # an iteration is given up when this many more steps like the last would not pay
PATH_ROWS = 200  # a round of leaping takes as long as a path for one in so many parts
FIRST_REACH = 0.05  # of a typical gap


class Points(NamedTuple):
    d: int
    values: Array
    densities: Floats  # each row's weight over its amount
    spherical: bool


class Centers(NamedTuple):
    """The points of the last assignment, and its means."""

    points: Floats
    means: Floats
    sums: Floats  # of offsets from the points, padded
    masses: Floats


class Plan(NamedTuple):
    steps: int  # or 0, to stop once the prices have leapt
    is_measured: bool  # whether the costs are those of the centres already
    is_loose: bool
    span: float  # typical gaps that a price may leap, before the lists are stale
    gain: float  # stop before a step that would save at most this share of the cost
    target: float  # or once the cost is unlikely to get below this
    work: float  # or once the tally has come to this
    total: float


@inlined
def distance_of(points: Points, row: int, centers: Pointer, j: int) -> float:
    cells, center = points.values + row * points.d, centers + j * points.d
    if points.d <= 32:
        return squared_gap(cells, center, points.d, 1.0)
    return squared_distance(cells, center, points.d)


@inner
def measure(points: Points, choices: Choices, centers: Pointer, first: int, stop: int) -> None:
    for part in range(first, stop):
        for entry in range(part * choices.width, (part + 1) * choices.width):
            choices.costs[entry] = distance_of(
                points, choices.rows[part], centers, choices.clusters[entry]
            )


@kernel
def measure_parts(points: Points, choices: Choices, centers: Floats, first: int, stop: int) -> None:
    measure(pointers(points), pointers(choices), pointer(centers), first, stop)


@inner
def add_up(points: Points, choices: Choices, centers: Centers, k: int) -> float:
    """Sum the flows by cluster. Returns their cost."""
    d, stride, cost = points.d, points.d + -points.d % LANES, 0.0
    for f in range(k * stride):
        centers.sums[f] = 0.0
    for j in range(k):
        centers.masses[j] = 0.0
    for part in range(choices.n):
        row = choices.rows[part]
        for entry in range(part * choices.width, (part + 1) * choices.width):
            if choices.flows[entry] > 0:
                j, weight = choices.clusters[entry], choices.flows[entry] * points.densities[row]
                cost, sums = cost + weight * choices.costs[entry], centers.sums + j * stride
                centers.masses[j] += weight
                for f in range(0, d, LANES):
                    gaps = scaled_gaps(points.values + row * d, centers.points + j * d, f, d, 1.0)
                    store(sums + f, fma(gaps, weight, load(sums + f, LANES)))
    return cost


@inner
def find_means(points: Points, centers: Centers, k: int) -> float:
    """Returns the cost that moving the centres there would save."""
    d, stride, saved = points.d, points.d + -points.d % LANES, 0.0
    for j in range(k):
        point, mean, mass, squares = (
            centers.points + j * d,
            centers.means + j * d,
            centers.masses[j],
            0.0,
        )
        share = 1 / max(mass, 1e-300)
        for f in range(d):
            mean[f] = point[f] + centers.sums[j * stride + f] * share
            squares += mean[f] * mean[f]
        length = math.sqrt(squares) if points.spherical else 1.0
        for f in range(d if points.spherical else 0):
            mean[f] = mean[f] / length if length else point[f]
        saved += mass * length * squared_gap(mean, point, d, 1.0)
    return saved


@inner
def loosen_costs(points: Points, choices: Choices, centers: Centers) -> None:
    """Measure each part as if it had left its cluster, as Hartigan's rule does."""
    for part in range(choices.n):
        density = points.densities[choices.rows[part]]
        for entry in range(part * choices.width, (part + 1) * choices.width):
            if choices.flows[entry] > 0:
                pull = choices.flows[entry] * density / centers.masses[choices.clusters[entry]]
                choices.costs[entry] /= (1 - min(pull, 0.5)) ** 2


@inlined
def approach(choices: Choices, nodes: Nodes, tally: Pointer, plan: Plan) -> None:
    """Send each part to its cheapest entry, at prices that leave little excess."""
    n, entries = choices.n, choices.n * choices.width
    choose(choices, nodes, True)
    enough = plan.total / n * max(n / PATH_ROWS, nodes.k / 2, 32)
    tally[EXCESS], rounds = leap(choices, nodes, plan.total, enough, plan.span)
    tally[WORK] += (rounds + 1) * (2 * entries + 40 * nodes.k)
    if rounds:
        choose(choices, nodes, True)
        set_quotas(nodes, plan.total)
    if rounds or not tally[REACH]:
        tally[REACH] = FIRST_REACH * typical_gap(choices, nodes.prices)


@kernel
def run_steps(
    given: Points,
    listed: Choices,
    stored: Moves,
    graph: Nodes,
    placed: Centers,
    plan: Plan,
    notes: Floats,
) -> int:
    """Assign, and move the centres in between. Returns how the last assignment ended."""
    points, choices, moves, nodes = (
        pointers(given),
        pointers(listed),
        pointers(stored),
        pointers(graph),
    )
    centers, tally, k, before = pointers(placed), pointer(notes), graph.k, math.inf
    for step in range(max(plan.steps, 1)):
        for f in range(k * points.d if step else 0):
            centers.points[f] = centers.means[f]
        if step or not plan.is_measured:
            measure(points, choices, centers.points, 0, choices.n)
        if step and plan.is_loose:
            loosen_costs(points, choices, centers)
        tally[WORK] += choices.n * (choices.width + 1) * (3 + points.d / 6) + 2 * k * points.d
        approach(choices, nodes, tally, plan)
        if not plan.steps:
            break
        outcome = push_excess(choices, moves, nodes, tally, 1e-9 * plan.total / k)
        if outcome != SOLVED:
            return outcome
        center_prices(nodes)
        cost = tally[COST] = add_up(points, choices, centers, k)
        saved = tally[SAVED] = find_means(points, centers, k)
        tally[STEPS] += 1
        is_hopeless = step > 1 and cost - saved - HOPE * (before - cost + saved) > plan.target
        is_settled = saved <= plan.gain * cost and (step > 0 or not plan.is_loose)
        if is_settled or is_hopeless or tally[WORK] > plan.work:
            break
        before = cost - saved
    return SOLVED
