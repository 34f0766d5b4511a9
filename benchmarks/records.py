"""Several columns: the cost above the best known, on published instances and on held-out ones."""

import json
from functools import partial

import numpy as np
from sklearn import datasets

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

SEEDS = range(3)
CONTESTANTS = {
    "scikit-learn": peers.scikit_learn,
    "scikit-learn, 10 starts": partial(peers.scikit_learn, n_init=10),
    "fast": peers.keenmeans("fast"),
    "default": peers.keenmeans("default"),
    "thorough": peers.keenmeans("thorough"),
}
# The mean and the worst gap in per cent, the peer, and the speed over it.
TARGETS = {
    "default": (0.15, 1.5, "scikit-learn", 3),
    "thorough": (0.02, 0.3, "scikit-learn, 10 starts", 1),
}


def contest(instances):
    """For each contestant, its time on each instance, and its cost on each for each seed."""
    times, costs = {name: [] for name in CONTESTANTS}, {name: [] for name in CONTESTANTS}
    for fit in CONTESTANTS.values():
        fit(*instances[0], 0)
    for rows, k in instances:
        for name, fit in CONTESTANTS.items():
            seconds, found = over_seeds(partial(fit, rows, k), SEEDS)
            times[name].append(seconds)
            costs[name].append([cost_of_centers(rows, centers) for centers in found])
    return {name: geometric_mean(each) for name, each in times.items()}, {
        name: np.array(each) for name, each in costs.items()
    }


def tabulate(title, times, costs, best, targets):
    heading(
        title, "contestant", "mean gap", "worst gap", "time", "speed over scikit-learn", "target"
    )
    for name, seconds in times.items():
        gaps, goal = 100 * (costs[name] / best[:, None] - 1), ""
        if name in targets:
            mean, worst, peer, ratio = targets[name]
            met = gaps.mean() <= mean and gaps.max() <= worst and times[peer] / seconds >= ratio
            goal = verdict(f"{mean}%, {worst}%, {ratio}× {peer}", met)
        row(
            name,
            f"{gaps.mean():.3f}%",
            f"{gaps.max():.2f}%",
            duration(seconds),
            speed(times["scikit-learn"] / seconds),
            goal,
        )


def run(data):
    if data:
        records = [
            r
            for name in ("best_known", "sipu_reference")
            for r in json.loads((data / f"{name}.json").read_text())
        ]
        tables = {
            name: np.load(data / "nd" / f"{name}.npz")["X"].astype(float)
            for name in {r["data"] for r in records}
        }
        times, costs = contest([(tables[r["data"]], r["k"]) for r in records])
        best, proven = np.array([r["cost"] for r in records]), [r["proven"] for r in records]
        tabulate(
            f"The {len(records)} records: cost above the best known", times, costs, best, TARGETS
        )
        reached = (costs["thorough"] <= best[:, None] * (1 + 5e-5)).all(axis=1)[proven]
        print(
            f'\n"thorough" reached {reached.sum()} of the {len(reached)} proven optima on every '
            "seed."
        )
    tables = [
        load().data
        for load in (
            datasets.load_wine,
            datasets.load_breast_cancer,
            datasets.load_digits,
            datasets.load_diabetes,
        )
    ]
    tables += [image.reshape(-1, 3).astype(float) for image in datasets.load_sample_images().images]
    times, costs = contest([(rows, k) for rows in tables for k in (3, 8, 32)])
    best = np.min([each.min(axis=1) for each in costs.values()], axis=0)
    tabulate(
        "scikit-learn's tables and photographs, k = 3, 8 and 32: cost above the best of any run",
        times,
        costs,
        best,
        {},
    )
