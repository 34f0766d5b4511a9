"""A centre of its own for each row of a small group, at the least cost (Kuhn, 1955)."""

import numpy as np

from ...base.arrays import Floats, Indices, Labels
from ...native.jit import inlined, kernel
from ...native.vectors import Pointer, pointer


@inlined
def add_to_matching(costs: Pointer, k: int, row: int, floats: Pointer, integers: Pointer) -> None:
    """By the shortest path to a free centre. Every row stays where cost plus price is least."""
    prices, distances = floats, floats + k
    owners, parents, is_settled = integers, integers + k, integers + 2 * k
    for j in range(k):
        distances[j], parents[j], is_settled[j] = costs[row * k + j] + prices[j], -1, False
    while True:
        nearest = -1
        for j in range(k):
            if not is_settled[j] and (nearest < 0 or distances[j] < distances[nearest]):
                nearest = j
        if owners[nearest] < 0:
            break
        own, is_settled[nearest] = costs + owners[nearest] * k, True
        base = distances[nearest] - own[nearest] - prices[nearest]
        for j in range(k):
            if not is_settled[j] and base + own[j] + prices[j] < distances[j]:
                distances[j], parents[j] = base + own[j] + prices[j], nearest
    for j in range(k):
        if is_settled[j]:
            prices[j] += distances[nearest] - distances[j]
    while parents[nearest] >= 0:
        owners[nearest], nearest = owners[parents[nearest]], parents[nearest] + 0
    owners[nearest] = row


@kernel
def match_groups(
    costs: Floats, starts: Indices, floats: Floats, integers: Labels, labels: Labels
) -> None:
    k = costs.shape[1]
    for group in range(len(starts) - 1):
        for j in range(k):
            floats[j], integers[j] = 0.0, -1
        for row in range(starts[group], starts[group + 1]):
            add_to_matching(pointer(costs), k, row, pointer(floats), pointer(integers))
        for j in range(k):
            if integers[j] >= 0:
                labels[integers[j]] = j


def matched(costs: Floats, starts: Indices) -> Labels:
    """For (n, k) costs of rows in groups of at most k, which lie between the `starts`."""
    n, k = costs.shape
    labels = np.empty(n, np.int32)
    match_groups(costs, starts, np.empty(2 * k), np.empty(3 * k, np.int32), labels)
    return labels
