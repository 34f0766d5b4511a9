"""The least squared cost of k classes when some rows may be left out, for short columns.

Rows that are left out lie between the classes or beyond them, so the usual programme serves, with
one more index: how many have been left out so far.
"""

import numpy as np

from ..base.arrays import Array, Floats

MOST_ROWS, MOST_WORK = 500, 5e6  # the second is n² · k · (outliers + 1)


def is_affordable(n: int, k: int, outliers: int) -> bool:
    return n <= MOST_ROWS and n * n * k * (outliers + 1) <= MOST_WORK


@np.errstate(all="ignore")
def _class_costs(values: Floats) -> Floats:
    """[start, end] for each run of rows, measured from its first so that no offset cancels."""
    n = len(values)
    gaps, lengths = np.triu(values - values[:, None]), np.arange(1, n + 1) - np.arange(n)[:, None]
    runs = np.cumsum(gaps * gaps, axis=1) - np.square(np.cumsum(gaps, axis=1)) / lengths
    costs = np.full((n + 1, n + 1), np.inf)
    costs[:-1, 1:] = np.where((lengths > 0) & np.isfinite(runs), runs, np.inf)
    return costs


@np.errstate(over="ignore")
def best_trimming(values: Floats, k: int, outliers: int) -> tuple[float, Array]:
    """The cost, and which of the ascending values are kept. Equal ones may be parted."""
    n, costs = len(values), _class_costs(values)
    # layers[j][t, i] is the least cost of the first i rows in j classes, with up to t left out.
    layers = [np.where(np.arange(n + 1) <= np.arange(outliers + 1)[:, None], 0.0, np.inf)]
    for _ in range(k):
        layer = np.array([(before[:, None] + costs).min(axis=0) for before in layers[-1]])
        for t in range(1, outliers + 1):
            layer[t, 1:] = np.minimum(layer[t, 1:], layer[t - 1, :-1])
        layers.append(layer)
    is_kept, t, end = np.zeros(n, bool), outliers, n
    for j in range(k, 0, -1):
        while t and end and layers[j][t, end] == layers[j][t - 1, end - 1]:
            t, end = t - 1, end - 1
        start = int(np.argmin(layers[j - 1][t] + costs[:, end]))
        is_kept[start:end], end = True, start
    return float(layers[k][outliers, n]), is_kept
