"""Slow, obviously right oracles."""

import math
from collections import defaultdict
from fractions import Fraction
from itertools import accumulate

import numpy as np


def weighted_points(values, weights=None):
    """Ascending (value, weight) pairs in fractions, equal values merged and weight 0 dropped."""
    totals = defaultdict(Fraction)
    for i, value in enumerate(np.asarray(values, np.float64).tolist()):
        totals[Fraction(value)] += 1 if weights is None else Fraction(float(weights[i]))
    return sorted(pair for pair in totals.items() if pair[1])


def divergence(objective, x, c):
    if objective == "kl":
        return float(x) * math.log(x / c) - float(x - c) if x else float(c)
    return float(x / c - 1) - math.log(x / c)


def group_cost(points, objective):
    whole = sum(w for _, w in points)
    if objective == "absolute":
        running = zip(points, accumulate(w for _, w in points), strict=True)
        median = next(x for (x, _), seen in running if 2 * seen >= whole)
        return sum(w * abs(x - median) for x, w in points)
    mean = sum(w * x for x, w in points) / whole
    if objective == "squared":
        return sum(w * x * x for x, w in points) - whole * mean * mean
    return sum(float(w) * divergence(objective, x, mean) for x, w in points)


def cost_of_labels(values, labels, weights=None, objective="squared"):
    values, labels = np.asarray(values), np.asarray(labels)
    groups = [
        weighted_points(
            values[labels == j], None if weights is None else np.asarray(weights)[labels == j]
        )
        for j in np.unique(labels)
    ]
    return sum(group_cost(points, objective) for points in groups if points)


def optimal_cost(values, k, weights=None, objective="squared"):
    """The O(k n²) programme, in exact fractions for the squared and absolute costs."""
    points = weighted_points(values, weights)
    n = len(points)
    cost = {(a, b): group_cost(points[a:b], objective) for b in range(n + 1) for a in range(b)}
    best = {b: cost[0, b] for b in range(1, n + 1)}
    for j in range(2, min(k, n) + 1):
        best = {b: min(best[a] + cost[a, b] for a in range(j - 1, b)) for b in range(j, n + 1)}
    return best[n]


def optimal_cost_in_floats(values, k, weights=None, objective="squared"):
    """The same programme for a few hundred well-behaved values."""
    order = np.argsort(values)
    x = np.asarray(values, float)[order]
    w = np.ones(len(x)) if weights is None else np.asarray(weights, float)[order]
    cost = np.full((len(x) + 1, len(x) + 1), np.inf)
    for a in range(len(x)):
        shifted, mass = x[a:] - x[a], np.cumsum(w[a:])
        moment = np.cumsum(w[a:] * shifted)
        if objective == "squared":
            row = np.cumsum(w[a:] * shifted**2) - moment**2 / mass
        elif objective == "absolute":
            middle = np.searchsorted(mass, mass / 2)
            row = moment - 2 * moment[middle] + shifted[middle] * (2 * mass[middle] - mass)
        elif objective == "kl":
            sums = np.cumsum(w[a:] * x[a:])
            row = np.cumsum(w[a:] * x[a:] * np.log(x[a:])) - sums * np.log(sums / mass)
        else:
            row = mass * np.log(np.cumsum(w[a:] * x[a:]) / mass) - np.cumsum(w[a:] * np.log(x[a:]))
        cost[a, a + 1 :] = row
    best = cost[0]
    for _ in range(k - 1):
        best = np.minimum(best, (best[:, None] + cost).min(axis=0))
    return best[-1]


def squared_distances(rows, centers):
    return ((np.asarray(rows, float)[:, None, :] - centers[None]) ** 2).sum(axis=2)


def lloyd(rows, centers, weights=None):
    """The textbook iteration, for inputs on which no cluster empties."""
    labels = None
    while True:
        nearest = squared_distances(rows, centers).argmin(axis=1)
        if np.array_equal(nearest, labels):
            return centers, labels
        labels = nearest
        centers = np.array(
            [
                np.average(
                    rows[labels == j],
                    axis=0,
                    weights=None if weights is None else weights[labels == j],
                )
                for j in range(len(centers))
            ]
        )


def best_single_move(rows, labels):
    """The most that the cost falls by when one row moves to its second nearest cluster."""
    sizes = np.bincount(labels)
    table = squared_distances(
        rows, np.array([rows[labels == j].mean(0) for j in range(len(sizes))])
    )
    every, others = np.arange(len(rows)), table.argsort(axis=1)[:, 1]
    leaving = table[every, labels] * sizes[labels] / np.maximum(sizes[labels] - 1, 1)
    return (leaving - table[every, others] * sizes[others] / (sizes[others] + 1)).max()


def silhouette(rows, labels):
    """The mean silhouette, by root-mean-square distances between every pair of rows."""
    squares, widths = squared_distances(rows, rows), []
    for row, own in enumerate(labels):
        mates = (labels == own) & (np.arange(len(rows)) != row)
        if not mates.any():
            widths.append(0.0)
            continue
        near = math.sqrt(squares[row, mates].mean())
        far = min(math.sqrt(squares[row, labels == j].mean()) for j in set(labels) - {own})
        widths.append((far - near) / max(near, far))
    return np.mean(widths)
