"""The optimum of distinct ascending values, by the quickest route that is sure of its answer."""

import math
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array, Floats, Indices
from ..objectives import Objective
from .classes import CENTER, COST, TABLE_ROWS, WEIGHT
from .kernels import kernels_for
from .merged import scale_gaps
from .penalty import search_penalty
from .sorting import distinct_values
from .workspace import workspace_size

SCALED_COST = -36  # log2 of a cost once scaled: low enough that WIDEST_GAP outweighs it


class Narrowed(NamedTuple):
    cuts: Indices | None  # an optimal partition, if that is certain
    possible: Array  # otherwise, whether each of the n + 1 places can be an optimal cut
    cost: float  # at least the optimum


def worth_pruning(n: int, k: int) -> bool:
    """Pruning's tables grow with k², the penalty search's work with n."""
    return k <= 64 or (k <= 512 and k * k <= 4 * n)


def narrow(
    objective: Objective, values: Floats, weights: Floats, k: int, known_cost: float = math.inf
) -> Narrowed:
    n = len(values)
    if k >= n or not worth_pruning(n, k):
        return Narrowed(None, np.ones(n + 1, bool), math.inf)
    cuts, possible = np.zeros(k + 1, np.int64), np.empty(n + 1, bool)
    memory = np.empty(workspace_size(n, k))
    cost = kernels_for(objective.name).narrow(
        values, weights, k, known_cost, memory, cuts, possible
    )
    return Narrowed(cuts if cuts[-1] else None, possible, cost)


def tabulate(objective: Objective, values: Floats, weights: Floats, cuts: Indices) -> Floats:
    table = np.empty((TABLE_ROWS, len(cuts) - 1))
    kernels_for(objective.name).tabulate(values, weights, cuts, table)
    return table


def log_distances(values: Floats, others: Floats) -> Floats:
    """log2 |values - others|, also where the difference overflows."""
    with np.errstate(over="ignore", divide="ignore"):
        result: Floats = np.log2(np.abs(values - others))
    huge = np.flatnonzero(result == np.inf)
    result[huge] = 1 + np.log2(np.abs(values[huge] / 2 - others[huge] / 2))
    return result


def log_cost_bound(objective: Objective, values: Floats, weights: Floats, cuts: Indices) -> float:
    """log2 of a little more than the cost of a partition, which need not fit in a float64."""
    table = tabulate(objective, values, weights, cuts)
    cost = sum(table[COST].tolist())
    if 1e-280 < cost < math.inf or not objective.power:
        return math.log2(max(cost, 1e-280)) + 0.01
    centers = np.repeat(table[CENTER], np.diff(cuts))
    terms = np.log2(weights) + objective.power * log_distances(values, centers)
    return float(terms.max() + np.log2(np.exp2(terms - terms.max()).sum())) + 0.01


def log_cut_worth(objective: Objective, values: Floats, weights: Floats) -> Floats:
    """log2 of no more than the cost of leaving each gap uncut."""
    lighter = np.log2(np.minimum(weights[1:], weights[:-1]))
    worth: Floats = lighter - 1 + objective.power * log_distances(values[1:], values[:-1])
    return worth


def first_guess(objective: Objective, values: Floats, weights: Floats, k: int) -> float:
    """`log_cost_bound` of the better of two cheap partitions: equal counts, and the widest gaps."""
    n = len(values)
    guesses = [np.arange(k + 1) * n // k]
    if objective.power:
        widest = np.argpartition(-log_cut_worth(objective, values, weights), k - 1)[: k - 1]
        guesses.append(np.concatenate([[0], np.sort(widest) + 1, [n]]))
    return min(log_cost_bound(objective, values, weights, cuts) for cuts in guesses)


def close_gaps(objective: Objective, values: Floats, weights: Floats, log_cost: float) -> Floats:
    """Other values, of moderate size, that have the same optimal cuts but cancel less.

    A gap that costs more than 2 ** log_cost to leave uncut is cut in every optimum, and still is
    when narrowed to cost only a few times that.
    """
    power = objective.power
    shift = round(np.clip((math.log2(weights.max()) - log_cost) / power, -2000, 2000))
    certain = log_cut_worth(objective, values, weights) > log_cost + 2
    starts = np.flatnonzero(np.append(True, certain))
    sizes = np.diff(starts, append=len(values))
    lighter = np.minimum(weights[starts[1:]], weights[starts[1:] - 1])
    with np.errstate(all="ignore"):  # what does not fit makes `narrow` give up, which is safe
        inside = np.ldexp(values - np.repeat(values[starts], sizes), shift)
        narrowed = np.exp2((log_cost + 3 - np.log2(lighter)) / power + shift)
        offsets = np.append(0.0, np.cumsum(inside[starts[1:] - 1] + narrowed))
        closed: Floats = inside + np.repeat(offsets - offsets[np.argmax(sizes)], sizes)
    return closed


def optimal_cuts(objective: Objective, values: Floats, weights: Floats, k: int) -> Indices:
    """The ends of the min(k, n) classes of an optimal partition of n distinct ascending values."""
    n = len(values)
    if k == 1 or k >= n:
        return np.array([0, n]) if k == 1 else np.arange(n + 1)
    cuts, possible, cost = narrow(objective, values, weights, k)
    if cuts is not None:
        return cuts
    known = 0 < cost < math.inf
    log_cost = math.log2(cost) if known else first_guess(objective, values, weights, k)
    if objective.power and n > 4096 and worth_pruning(n, k) and possible.sum() > n // 8:
        closed = close_gaps(objective, values, weights, log_cost)
        cuts, also_possible, _ = narrow(objective, closed, weights / weights.max(), k)
        if cuts is not None:
            return cuts
        possible &= also_possible
    places, gaps = np.flatnonzero(possible), np.empty(n + 1)
    while len(places) > k + 1:
        shift = round((SCALED_COST - log_cost) / objective.power / 2) if objective.power else 0
        shift = max(-1020, min(shift, 1020))
        scale_gaps(values, 2.0**shift, gaps)
        bound = 2.0 ** (log_cost + 2 * shift * objective.power)
        cuts = search_penalty(objective, values, weights, gaps, places, k, bound)
        expected, log_cost = log_cost, log_cost_bound(objective, values, weights, cuts)
        if log_cost > expected - 20:
            return cuts
    return places


def weight_exponent(heaviest: float, lightest: float, n: int) -> int:
    """A power of two to divide n weights by, so that their sums and ratios stay within float64."""
    top, bottom = math.frexp(heaviest)[1], math.frexp(lightest)[1]
    if top < 64 and bottom > -64:
        return 0
    return max(min(top, bottom + 1000), top + n.bit_length() - 1020)


def shrink_weights(weights: Floats, exponent: int) -> Floats:
    """Divide by 2 ** exponent, keeping positive weights positive."""
    return np.maximum(np.ldexp(weights, -exponent), (weights > 0) * 5e-324) if exponent else weights


def solve_unsorted(
    objective: Objective, values: Floats, weights: Floats | None, k: int, threads: int = 1
) -> Floats:
    """The class table of finite values. It has fewer than k columns if they have too few."""
    exponent = 0
    if weights is not None:
        lightest = weights.min(where=weights > 0, initial=np.inf)
        exponent = weight_exponent(weights.max(), lightest, len(weights))
        weights = shrink_weights(weights, exponent)
    values, weights = distinct_values(values, weights, threads)
    cuts = optimal_cuts(objective, values, weights, k)
    table = tabulate(objective, values, weights, cuts)
    if exponent:
        with np.errstate(over="ignore"):
            unscaled = tabulate(objective, values, np.ldexp(weights, exponent), cuts)[COST]
            rescaled = np.ldexp(table[COST], exponent)
            table[COST] = np.where(np.isfinite(unscaled), unscaled, rescaled)
            table[WEIGHT] = np.ldexp(table[WEIGHT], exponent)
    return table
