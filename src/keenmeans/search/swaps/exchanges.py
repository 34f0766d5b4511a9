"""Pairing each split of a survey with a merge that costs less than it saves."""

import math
from typing import NamedTuple

import numpy as np

from ...base.arrays import Floats, Indices, Labels
from ...distance.cloud import Clusters
from ...native.arena import Arena, doubles, indices, numbers
from ...native.jit import inlined, inner
from ...native.vectors import Pointer
from .survey import Survey, merge_cost

MOST_ROUNDS = 64
LEAST_SAVING = 1e-3  # of the cost, for a round to earn another
MARGIN = 1 + 1e-4  # by which a split must outweigh a merge, or rounding would undo it
SEARCHES = 8  # for a partner among all the clusters; or more, up to the work of a pass
CHEAP_WORK = 1 << 18  # features that such searches may read in any case
BARGAIN = 0.5  # about the least share of its price that such a search leaves


class Exchanges(NamedTuple):
    """Each cluster that is given up joins its partner, and takes the rows that leave its host."""

    hosts: Labels  # -1 for a cluster that stays
    savings: Floats
    order: Indices  # 2k of scratch
    is_taken: Labels


@inner
def carve_exchanges(arena: Arena, k: int) -> Exchanges:
    return Exchanges(numbers(arena, k), doubles(arena, k), indices(arena, 2 * k), numbers(arena, k))


@inner
def sort_by(order: Pointer, keys: Pointer, count: int) -> None:
    """The numbers below `count`, by ascending key (Shell's sort)."""
    for i in range(count):
        order[i] = i
    gap = count
    while gap > 1:
        gap = gap * 5 // 11 | 1
        for i in range(gap, count):
            item, at = order[i], i
            while at >= gap and keys[order[at - gap]] > keys[item]:
                order[at], at = order[at - gap], at - gap
            order[at] = item


@inner
def best_host(
    survey: Survey, by_gain: Pointer, is_taken: Pointer, top: int, pair: tuple[int, int]
) -> tuple[int, float]:
    """The free cluster whose split saves most once a pair has merged, and that saving."""
    host, gain = pair[0], 0.0
    for i in range(top, -1, -1):
        if not (is_taken[by_gain[i]] or by_gain[i] == pair[0] or by_gain[i] == pair[1]):
            host, gain = by_gain[i], survey.gains[by_gain[i]]
            break
    # Splitting one of the pair moves its mean, which may raise the root of the merge's cost by the
    # root of its gain times `shift`.
    for j in pair:
        share, other_mass = survey.shares[j], survey.masses[pair[0] + pair[1] - j]
        shift = share * other_mass / (other_mass + (1 - share) * survey.masses[j])
        within = survey.gains[j] * (1 - math.sqrt(shift)) ** 2
        if within > gain:
            host, gain = j, within
    return host, gain


@inlined
def cheapest_partner(
    clusters: Clusters, survey: Survey, is_taken: Pointer, k: int, spare: int, host: int
) -> tuple[int, float]:
    """Of all the free clusters but the host, and the price."""
    partner, least = spare, np.inf
    for j in range(k):
        if j != spare and not is_taken[j] and j != host:
            price = merge_cost(clusters, survey.masses, spare, j)
            if price < least:
                partner, least = j, price
    return partner, least


@inner
def pair_up(clusters: Clusters, survey: Survey, exchanges: Exchanges, k: int) -> float:
    """Match the cheapest merges with the best splits, no cluster twice. Returns what that saves.

    With many features, a cluster of several groups lies near the middle, and is every row's
    runner-up. So a few merges that it would block look for a partner among all the clusters.
    """
    hosts, savings, by_price, is_taken = exchanges
    by_gain, top, saved = by_price + k, k - 1, 0.0
    searches = max(survey.starts[k] // k, SEARCHES, CHEAP_WORK // (k * clusters.stride))
    sort_by(by_price, survey.prices, k)
    sort_by(by_gain, survey.gains, k)
    for j in range(k):
        hosts[j], savings[j], is_taken[j] = -1, 0.0, False
    for i in range(k):
        spare = by_price[i]
        if is_taken[spare]:
            continue
        while is_taken[by_gain[top]]:
            top -= 1
        best, partner = by_gain[top], survey.partners[spare]
        price = np.inf if is_taken[partner] else max(survey.prices[spare], 0.0)
        if not survey.gains[best] > survey.prices[spare] * (BARGAIN if searches else 1):
            break
        host, gain = best_host(survey, by_gain, is_taken, top, (spare, partner))
        if searches and (partner == best or price >= gain):
            searches -= 1
            other, other_price = cheapest_partner(clusters, survey, is_taken, k, spare, best)
            other_host, other_gain = best_host(survey, by_gain, is_taken, top, (spare, other))
            if other_gain - other_price > gain - price:
                partner, price, host, gain = other, other_price, other_host, other_gain
        if gain > price * MARGIN:
            is_taken[spare] = is_taken[partner] = is_taken[host] = True
            survey.partners[spare], survey.prices[spare] = partner, price
            hosts[spare], savings[spare] = host, gain - price
            saved += gain - price
    return saved


@inner
def relabel(survey: Survey, hosts: Pointer, k: int, labels: Pointer) -> None:
    for spare in range(k):
        host = hosts[spare]
        if host >= 0:
            for i in range(survey.starts[spare], survey.starts[spare + 1]):
                labels[survey.members[i]] = survey.partners[spare]
            for i in range(survey.starts[host], survey.starts[host + 1]):
                if survey.places[i] > 0:
                    labels[survey.members[i]] = spare
