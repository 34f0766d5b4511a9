"""Segment costs that subtract nothing, so that each is accurate relative to its own size.

They work on a chain of atoms: runs of values that no cut may divide, each with a weight, a mean
and the gap to the next mean. For the Bregman divergences, `prepare` summarises the atoms outward
from an anchor, and any segment across the anchor is then one merge (Chan, Golub and LeVeque's
update). For the absolute cost, a segment is folded from a tree of one-sided costs, unless the
weights are so even that sums from the anchor cannot cancel much.
"""

import math
from typing import Any, NamedTuple

from ..base.arrays import Array, Floats
from ..native.jit import generic, implements, inlined, inner, kernel
from ..native.vectors import Pointer, bitmask, lowest_bit, pointer, take, where
from .costs import count_below, itakura_point, kl_point
from .programme import ends_from, lane_count, segment_cost, vector_ends_from, vector_lane_count

WIDEST_GAP = 1e298  # any gap this wide is certainly cut, and sums of such gaps stay finite


class Atoms(NamedTuple):
    """Atoms, and four scratch arrays. State i is the cut before atom i.

    Bregman: entry i of the scratch describes the atoms between state i and the anchor.
    Absolute: the scratch is a binary tree over `leaves` values, and state i is at value places[i].
    """

    weights: Pointer
    gaps: Pointer  # gaps[i] runs from atom i - 1 to atom i; both ends are 0
    means: Pointer
    places: Pointer
    leaves: int
    mass: Pointer
    reach: Pointer  # from the anchor to the mean; in the tree, the node's length
    cost: Pointer  # in the tree, the cost of moving the node's values to its start
    other: Pointer  # the mean; in the tree, the cost of moving the values to the next node's start


class SquaredAtoms(Atoms):
    pass


class AbsoluteAtoms(Atoms):
    pass


class EvenAbsoluteAtoms(Atoms):
    """The scratch has each value's position from the anchor, and the sums of those before it."""


class KullbackLeiblerAtoms(Atoms):
    pass


class ItakuraSaitoAtoms(Atoms):
    pass


ATOM_COSTS: dict[str, type[Atoms]] = {
    "squared": SquaredAtoms,
    "absolute": AbsoluteAtoms,
    "absolute, even": EvenAbsoluteAtoms,
    "kl": KullbackLeiblerAtoms,
    "itakura-saito": ItakuraSaitoAtoms,
}

implements(lane_count, SquaredAtoms, EvenAbsoluteAtoms)(vector_lane_count)
implements(ends_from, SquaredAtoms, EvenAbsoluteAtoms)(vector_ends_from)


@generic
def merge_cost(
    atoms: Atoms, mass: Any, mean: Any, other_mass: Any, other_mean: Any, gap: Any
) -> Any:
    """What it costs to join two groups whose means differ by `gap`: other_mean - mean."""
    harmonic = min(mass, other_mass) * (max(mass, other_mass) / (mass + other_mass))
    return gap * harmonic * gap


def _divergence_merge(point: Any) -> Any:
    def merge(
        atoms: Atoms, mass: Any, mean: Any, other_mass: Any, other_mean: Any, gap: Any
    ) -> Any:
        share, other_share = mass / (mass + other_mass), other_mass / (mass + other_mass)
        center = share * mean + other_share * other_mean
        first = point(atoms, mass, -gap * other_share, mean, center) if mass > 0 else 0.0
        return first + point(atoms, other_mass, gap * share, other_mean, center)

    return merge


implements(merge_cost, KullbackLeiblerAtoms)(_divergence_merge(inner(kl_point)))
implements(merge_cost, ItakuraSaitoAtoms)(_divergence_merge(inner(itakura_point)))


@implements(segment_cost, SquaredAtoms, KullbackLeiblerAtoms, ItakuraSaitoAtoms)
def merged_cost(costs: Atoms, start: int, end: Any) -> Any:
    gap = costs.reach[start] + take(costs.reach, end)
    mass, mean = take(costs.mass, end), take(costs.other, end)
    joining = merge_cost(costs, costs.mass[start], costs.other[start], mass, mean, gap)
    return costs.cost[start] + take(costs.cost, end) + joining


@inlined
def summarise_outward(atoms: Atoms, anchor: int, count: int, step: int) -> None:
    """Distances run from atom `anchor`, so only the leftward pass crosses a gap to its first."""
    mass = reach = cost = mean = beyond = 0.0
    for i in range(count):
        atom = anchor + i if step > 0 else anchor - 1 - i
        gap = beyond + (atoms.gaps[atom + 1] if step < 0 else where(i > 0, atoms.gaps[atom], 0.0))
        weight = atoms.weights[atom]
        cost += merge_cost(atoms, mass, mean, weight, atoms.means[atom], gap * step)
        old_share, new_share = mass / (mass + weight), weight / (mass + weight)
        reach, beyond = reach + gap * new_share, gap * old_share
        mass, mean = mass + weight, mean * old_share + atoms.means[atom] * new_share
        state = atom + (step > 0)
        atoms.mass[state], atoms.reach[state] = mass, reach
        atoms.cost[state], atoms.other[state] = cost, mean


@generic
def prepare(atoms: Atoms, first: int, anchor: int, last: int) -> None:
    """Make `segment_cost` valid from the states first..anchor to those after, up to `last`."""
    atoms.mass[anchor] = atoms.reach[anchor] = atoms.cost[anchor] = atoms.other[anchor] = 0.0
    summarise_outward(atoms, anchor, anchor - first, -1)
    summarise_outward(atoms, anchor, last - anchor, 1)


@implements(prepare, AbsoluteAtoms)
def tree_is_always_ready(atoms: Atoms, first: int, anchor: int, last: int) -> None:
    return None


@implements(prepare, EvenAbsoluteAtoms)
def sum_outward(atoms: Atoms, first: int, anchor: int, last: int) -> None:
    origin, mass, position, moment = atoms.places[anchor], 0.0, 0.0, 0.0
    for i in range(origin - 1, atoms.places[first] - 1, -1):
        position = max(position - atoms.gaps[i + 1], -1e250)
        mass, moment = mass - atoms.weights[i], moment - atoms.weights[i] * position
        atoms.mass[i], atoms.reach[i], atoms.cost[i] = mass, position, moment
    atoms.other[0] = atoms.places[last]
    mass = position = moment = atoms.mass[origin] = atoms.cost[origin] = 0.0
    for i in range(origin, atoms.places[last]):
        mass, moment = mass + atoms.weights[i], moment + atoms.weights[i] * position
        atoms.mass[i + 1], atoms.reach[i], atoms.cost[i + 1] = mass, position, moment
        position = min(position + atoms.gaps[i + 1], 1e250)


@implements(segment_cost, EvenAbsoluteAtoms)
def cost_about_median(costs: Atoms, start: int, end: Any) -> Any:
    first, stop, masses = costs.places[start], take(costs.places, end), costs.mass
    ends, median = take(masses, stop) + masses[first], (stop + (first - 1)) >> 1
    if bitmask((take(masses, median) > ends * 0.5) | (take(masses + 1, median) < ends * 0.5)):
        below = count_below(masses + (first + 1), int(costs.other[0]) - first, ends * 0.5)
        median = min(below + first, stop - 1)
    moments = take(costs.cost, stop) + costs.cost[first] - take(costs.cost, median) * 2
    return moments + (take(masses, median) * 2 - ends) * take(costs.reach, median)


@kernel
def build_tree(weights: Floats, gaps: Floats, tree: Floats) -> None:
    """Fill `tree`, zeros of shape (4, 2 · leaves), with the scratch of an `AbsoluteAtoms`."""
    leaves = tree.shape[1] // 2
    for i in range(len(weights)):
        tree[0, leaves + i], tree[1, leaves + i] = weights[i], gaps[i + 1]
        tree[3, leaves + i] = weights[i] * gaps[i + 1]
    for node in range(leaves - 1, 0, -1):
        left, right = 2 * node, 2 * node + 1
        tree[0, node] = tree[0, left] + tree[0, right]
        tree[1, node] = tree[1, left] + tree[1, right]
        tree[2, node] = tree[2, left] + tree[2, right] + tree[0, right] * tree[1, left]
        tree[3, node] = tree[3, left] + tree[3, right] + tree[0, left] * tree[1, right]


@inlined
def widest_node(atoms: Atoms, at: int, stop: int) -> tuple[int, int]:
    """The largest node that starts at value `at` and ends by `stop`, and its number of values."""
    level = lowest_bit(atoms.leaves + at)
    while at + (1 << level) > stop:
        level -= 1
    return (atoms.leaves + at) >> level, 1 << level


@inner
def fold(atoms: Atoms, at: int, stop: int) -> tuple[float, float, float]:
    """The weight of values at..stop - 1, and the costs of moving them to `at` and to `stop`."""
    mass = length = to_start = to_stop = 0.0
    while at < stop:
        node, count = widest_node(atoms, at, stop)
        to_start += atoms.cost[node] + atoms.mass[node] * length
        to_stop += atoms.other[node] + mass * atoms.reach[node]
        mass, length, at = mass + atoms.mass[node], length + atoms.reach[node], at + count
    return mass, to_start, to_stop


@implements(segment_cost, AbsoluteAtoms)
def folded_cost(costs: Atoms, start: int, end: Any) -> Any:
    first, stop = costs.places[start], costs.places[end]
    half, at = 0.5 * fold(costs, first, stop)[0], first
    node, count = widest_node(costs, at, stop)
    while costs.mass[node] < half and at + count < stop:
        half, at = half - costs.mass[node], at + count
        node, count = widest_node(costs, at, stop)
    while node < costs.leaves:
        passed = costs.mass[2 * node] < half
        half, node = half - where(passed, costs.mass[2 * node], 0.0), 2 * node + passed
    median = node - costs.leaves
    return fold(costs, first, median)[2] + fold(costs, median, stop)[1]


@kernel
def scale_gaps(values: Floats, root_factor: float, gaps: Floats) -> None:
    """Set gaps[i] to the gap before value i, times `root_factor` twice."""
    gaps[0] = gaps[len(values)] = 0.0
    for i in range(1, len(values)):
        shrink = where(values[i] - values[i - 1] < math.inf, 1.0, 0.5)
        gap = (values[i] * shrink - values[i - 1] * shrink) * root_factor * root_factor
        gaps[i] = min(gap / shrink, WIDEST_GAP)


@kernel
def glue(values: Floats, weights: Floats, gaps: Floats, places: Array, glued: Floats) -> None:
    """Fill the rows of `glued` with the weight, gap and mean of the values between `places`."""
    tail = 0.0
    weight, gap = pointer(weights), pointer(gaps)
    for atom in range(len(places) - 1):
        first, stop = places[atom], places[atom + 1]
        mass = head = distance = 0.0
        for i in range(first, stop):
            mass += weight[i]
        for i in range(first + 1, stop):
            distance += gap[i]
            head += distance * (weight[i] / mass)
        glued[0, atom], glued[1, atom] = mass, tail + gap[first] + head
        glued[2, atom] = values[first] + head  # only the divergences read it, and they are unscaled
        tail = distance = 0.0
        for i in range(stop - 1, first, -1):
            distance += gap[i]
            tail += distance * (weight[i - 1] / mass)
    glued[1, 0] = glued[1, len(places) - 1] = 0.0
