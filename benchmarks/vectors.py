"""Several columns in float32, beside the vector libraries."""

from functools import partial

import numpy as np

from . import peers
from .measuring import (
    cost_of_centers,
    duration,
    geometric_mean,
    heading,
    over_seeds,
    row,
    speed,
    verdict,
)

JOBS = [
    ("mnist_test", 10),
    ("mnist_test", 256),
    ("sift5k", 64),
    ("minilm_words", 128),
    ("skin", 64),
    ("birch1", 100),
]
CONTESTANTS = {
    "default": peers.keenmeans("default"),
    "fast": peers.keenmeans("fast"),
    "scikit-learn": peers.scikit_learn,
    "intelex": peers.intelex,
    "faiss": peers.faiss,
    "superkmeans": peers.superkmeans,
}
SPEED_TARGETS = [
    ("default", "intelex", 2),
    ("default", "scikit-learn", 4),
    ("fast", "faiss", 3),
    ("fast", "superkmeans", 2),
]


def run(data):
    if not data:
        return
    heading("Vector jobs: time, and cost above the lowest", "job", *CONTESTANTS, "cost targets")
    times = {name: [] for name in CONTESTANTS}
    for table, k in JOBS:
        rows, costs = np.load(data / "nd" / f"{table}.npz")["X"].astype(np.float32), {}
        for name, fit in CONTESTANTS.items():
            fit(rows[:1000], 4, 0)
            seconds, found = over_seeds(partial(fit, rows, k), range(5))
            times[name].append(seconds)
            costs[name] = np.median([cost_of_centers(rows, centers) for centers in found])
        met = costs["default"] <= 1.001 * min(
            costs[name] for name in ("scikit-learn", "intelex", "faiss")
        )
        met &= costs["fast"] <= min(costs["faiss"], costs["superkmeans"])
        cells = [
            f"{duration(times[name][-1])}, {cost / min(costs.values()) - 1:.2%}"
            for name, cost in costs.items()
        ]
        row(f"{table}, k = {k}", *cells, "met" if met else "MISSED")
    means = {name: geometric_mean(each) for name, each in times.items()}
    row("geometric mean", *map(duration, means.values()), "")
    heading("Vector jobs: speed", "effort", "peer", "speed", "target")
    for effort, peer, target in SPEED_TARGETS:
        row(
            effort,
            peer,
            speed(means[peer] / means[effort]),
            verdict(f"{target}×", means[peer] / means[effort] >= target),
        )
