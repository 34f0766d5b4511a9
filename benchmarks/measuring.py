"""Timing, recomputing costs, and printing tables."""

import math
import time
import tracemalloc

import numpy as np


def timed(function, budget=0.5, most=15):
    """The least time of several warm calls, in seconds, and the last result."""
    time.sleep(0.12)  # the last contestant's threads may still be spinning
    start = time.perf_counter()
    result = function()
    first = time.perf_counter() - start
    if first > 20 * budget:
        return first, result
    times, batch, deadline = [first], max(1, int(1e-3 / first)), time.perf_counter() + budget
    while len(times) < 2 or (len(times) <= most and time.perf_counter() < deadline):
        start = time.perf_counter()
        for _ in range(batch):
            result = function()
        times.append((time.perf_counter() - start) / batch)
        batch = max(1, int(2e-3 / min(times)))
    return min(times), result


def over_seeds(function, seeds):
    """The median time of one call for each seed, and the results."""
    time.sleep(0.12)
    times, results = [], []
    for seed in seeds:
        start = time.perf_counter()
        results.append(function(seed))
        times.append(time.perf_counter() - start)
    return float(np.median(times)), results


def peak_megabytes(function):
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def cost_of_labels(values, labels, weights=None, absolute=False):
    """One column's cost, each class about its own mean or median."""
    values = np.asarray(values, float)
    if absolute:
        return sum(
            np.abs(values[labels == j] - np.median(values[labels == j])).sum()
            for j in np.unique(labels)
        )
    weights = np.ones(len(values)) if weights is None else weights
    means = np.bincount(labels, weights * values) / np.maximum(np.bincount(labels, weights), 1e-300)
    return float((weights * (values - means[labels]) ** 2).sum())


def cost_of_centers(rows, centers):
    """The float64 cost of all the rows, each at its nearest centre."""
    origin = np.mean(centers, axis=0, dtype=float)
    centers, cost = centers - origin, 0.0
    for start in range(0, len(rows), 8192):
        chunk = rows[start : start + 8192] - origin
        nearest = ((centers**2).sum(axis=1) - 2 * chunk @ centers.T).argmin(axis=1)
        cost += ((chunk - centers[nearest]) ** 2).sum()
    return cost


def geometric_mean(values):
    return math.exp(np.mean(np.log(list(values))))


def duration(seconds):
    unit, size = ("µs", 1e-6) if seconds < 1e-3 else ("ms", 1e-3) if seconds < 1 else ("s", 1)
    return f"{float(f'{seconds / size:.3g}'):g} {unit}"


def speed(ratio):
    return f"{float(f'{ratio:.3g}'):g}×"


def verdict(target, met):
    return f"{target}: {'met' if met else 'MISSED'}"


def heading(title, *columns):
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def race_row(job, peer, ours, theirs, target, *rest):
    """A row of: job, peer, both times, the speed ratio, and its target."""
    goal = verdict(f"{target:g}×", theirs / ours >= target) if target else ""
    row(job, peer, duration(ours), duration(theirs), speed(theirs / ours), goal, *rest)


RACE = ("job", "peer", "keenmeans", "peer's time", "speed", "target")
