"""Any k in linear memory: search for the penalty per cluster under which k clusters are best.

The least cost is convex in k, so every k is best under some penalty. Where ties skip the wanted
k, two optimal paths are spliced (Grønlund et al., arXiv:1701.07204).
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..base.arrays import Floats, Indices
from ..native.jit import kernel
from ..native.vectors import as_integers, pointer
from ..objectives import Objective
from .merged import ATOM_COSTS, AbsoluteAtoms, build_tree, glue, prepare
from .programme import fill_layer, segment_cost

STATES_PER_CALL = 1 << 15  # a fraction of a second, so that Ctrl-C is heard
NEGLIGIBLE = 2.0**-100  # costs this far below the expected one need a new scale


class Path(NamedTuple):
    states: Indices
    cost: float
    penalty: float

    @property
    def clusters(self) -> int:
        return len(self.states) - 1


@functools.cache
def advance_for(objective: str) -> Callable[..., int]:
    kind = ATOM_COSTS[objective]

    @kernel
    def advance(
        glued: Floats, places: Indices, scratch: Floats, penalty: float, anchor: int, work: Floats
    ) -> int:
        """Extend the best penalised paths from `anchor`, and return the last state settled.

        A path through an unsettled state costs a whole penalty more than the first of them, so
        every state that the settled ones reach within that margin is settled too. The rows of
        `work` are each state's cost less the anchor's, its split, and its last segment's cost.
        """
        n, width, atom_width = len(places) - 1, scratch.shape[1], glued.shape[1]
        given, spare = pointer(glued), pointer(scratch)
        atoms = kind(
            given, given + atom_width, given + 2 * atom_width, pointer(places), width // 2,
            spare, spare + width, spare + 2 * width, spare + 3 * width,
        )  # fmt: skip
        best = pointer(work)
        split = as_integers(pointer(work) + (n + 1))
        own = pointer(work) + 2 * (n + 1)
        if anchor == 0:
            best[0], split[0] = 0.0, 0
        stop, reach = min(n, anchor + STATES_PER_CALL), 8
        while anchor < stop:
            first, last, base = split[anchor], min(n, anchor + reach), best[anchor]
            for state in range(first, anchor + 1):
                best[state] -= base
            prepare(atoms, first, anchor, last)
            ceiling = penalty + segment_cost(atoms, anchor, anchor + 1)
            fill_layer(atoms, best, (first, anchor), (anchor + 1, last), ceiling, best, split)
            margin, settled = best[anchor + 1] + penalty, anchor
            while settled < last and (settled == anchor or best[settled + 1] <= margin):
                settled += 1
                split[settled] = max(split[settled], split[settled - 1])
                own[settled] = segment_cost(atoms, split[settled], settled)
                best[settled] += penalty
            gained = settled - anchor
            reach = 2 * reach if settled == last else max(8, gained + (gained >> 3) + 1)
            anchor = settled
        return anchor

    return advance


@kernel
def trace(split: Indices, states: Indices) -> int:
    """Write the path to the last state into the end of `states`. Returns where it starts."""
    at = state = len(split) - 1
    states[at] = state
    while state:
        at, state = at - 1, split[state]
        states[at] = state
    return at


def splice(few: Indices, many: Indices, k: int) -> Indices:
    """A path of k segments, optimal if these two are under one penalty."""
    shift = k - (len(few) - 1)
    join = int(np.argmax(many[shift + 1 : shift + len(few)] <= few[1:]))
    return np.concatenate([many[: join + shift + 1], few[join + 1 :]])


def _prober(
    objective: Objective, values: Floats, weights: Floats, gaps: Floats, places: Indices
) -> Callable[[float], Path]:
    n, name = len(places) - 1, objective.name
    # A segment costs at least its length times the least weight, which bounds the cancellation.
    is_even = weights.sum() <= 2**23 * weights.min() and weights.max() < 1e40
    if ATOM_COSTS[name] is AbsoluteAtoms and is_even and 8 * n > len(values):
        name, scratch = "absolute, even", np.empty((4, len(gaps)))
        glued = np.array([np.append(weights, 0.0), gaps])
    elif ATOM_COSTS[name] is AbsoluteAtoms:
        glued, scratch = np.empty((3, 1)), np.zeros((4, 2 << (len(values) - 1).bit_length()))
        build_tree(weights, gaps, scratch)
    else:
        glued, scratch = np.empty((3, n + 1)), np.empty((4, n + 1))
        glue(values, weights, gaps, places, glued)
    advance, work = advance_for(name), np.empty((3, n + 1))

    def probe(penalty: float) -> Path:
        anchor = 0
        while anchor < n:
            anchor = advance(glued, places, scratch, penalty, anchor, work)
        states = work[0].view(np.int64)
        states = states[trace(work[1].view(np.int64), states) :].copy()
        return Path(states, float(work[2, states[1:]].sum()), penalty)

    return probe


def search_penalty(
    objective: Objective,
    values: Floats,
    weights: Floats,
    gaps: Floats,
    places: Indices,
    k: int,
    upper_bound: float,
) -> Indices:
    """The best k + 1 of `places` to cut at, given a cost that some such partition does not exceed.

    If the optimum is negligible beside `upper_bound`, the result only shows that it is.
    """
    probe = _prober(objective, values, weights, gaps, places)
    power = objective.power or 2  # on smooth data, cost falls as k ** -power
    # Glued atoms cost nothing on their own, but the absolute cost sees the values inside them.
    sees_inside = ATOM_COSTS[objective.name] is AbsoluteAtoms
    floor = probe(0.0).cost if sees_inside and len(places) <= len(values) else 0.0
    many, few = Path(np.arange(len(places)), floor, 0.0), None
    penalty, on_chord, width = power * upper_bound / k, False, len(places)
    while many.clusters != k:
        path = probe(penalty)
        if path.clusters == k:
            return places[path.states]
        is_new = (few.clusters if few else 0) < path.clusters < many.clusters
        if few and (on_chord and not is_new):
            return places[splice(few.states, many.states, k)]
        few, many = (path, many) if path.clusters < k else (few, path)
        guess = penalty * (path.clusters / k) ** (power + 1)
        if few is None:
            penalty = guess if is_new else 4 * guess
            continue
        if few.cost < NEGLIGIBLE * upper_bound:
            return places[splice(few.states, many.states, k)]
        if many.penalty:
            share = math.log(k / few.clusters) / math.log(many.clusters / few.clusters)
            guess = few.penalty * (many.penalty / few.penalty) ** share
        else:
            guess = min(guess, power * path.cost / k * (path.clusters / k) ** power)
        previous_width, width = width, many.clusters - few.clusters
        # The chord's slope always finds a new count or proves that there is none.
        on_chord = not is_new or (many.penalty > 0 and not on_chord and 2 * width > previous_width)
        penalty = (few.cost - many.cost) / width if on_chord else guess
    return places[many.states]
