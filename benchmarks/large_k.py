"""Thousands of clusters, beside faiss, e-means and superkmeans."""

from functools import partial

import numpy as np

import keenmeans as km

from . import peers
from .contextual import vectors
from .measuring import (
    RACE,
    cost_of_centers,
    duration,
    heading,
    over_seeds,
    peak_megabytes,
    race_row,
    row,
    speed,
    verdict,
)


def in_groups():
    rng = np.random.default_rng(2)
    rows = rng.standard_normal((3000, 128), np.float32)[rng.integers(0, 3000, 500_000)]
    rows += 0.7 * rng.standard_normal(rows.shape, np.float32)
    fast = peers.keenmeans("fast")
    fast(rows[:1000], 4, 0)
    ours, (centers,) = over_seeds(partial(fast, rows, 4096), [0])
    heading("Large k", *RACE, "cost / peer's")
    for name, fit, target in ("faiss", peers.faiss, 10), ("superkmeans", peers.superkmeans, None):
        theirs, (found,) = over_seeds(partial(fit, rows, 4096), [0])
        ratio = cost_of_centers(rows, centers) / cost_of_centers(rows, found)
        race_row("fast, 500,000 × 128, k = 4,096", name, ours, theirs, target, f"{ratio:.3f}")


def superkmeans_training(rows, k, seed):
    from superkmeans import SuperKMeans

    return SuperKMeans(k, rows.shape[1], seed=seed).train(rows)


def cost_by_labels(rows, centers):
    """Its exact labels are found by keenmeans, as NumPy would take minutes."""
    centers = np.unique(centers, axis=0)
    return np.square(km.cluster(centers, len(centers), init=centers).distances(rows)).sum()


def by_probes(name, rows, k):
    contests = {
        "e-means": (peers.e_means, [("default", False, 15, 1), ("default", True, 25, 1.003)]),
        "superkmeans' training": (superkmeans_training, [("fast", True, 3, 1)]),
    }
    for peer, (train, jobs) in contests.items():
        theirs, (found,) = over_seeds(partial(train, rows, k), [0])
        cost = cost_by_labels(rows, found)
        for effort, approximate, target, most in jobs:
            job = partial(km.cluster, rows, k, effort=effort, approximate=approximate)
            ours, (fit,) = over_seeds(lambda seed, job=job: job(seed=seed), [0])
            ratio, title = (
                fit.cost / cost,
                f"{name}, k = {k:,}, {effort}" + ", approximate" * approximate,
            )
            race_row(
                title, peer, ours, theirs, target, f"{ratio:.4f}; {verdict(most, ratio <= most)}"
            )


def growth(rows, ks=(2000, 20_000, 200_000)):
    heading(
        "Ten times the k, approximate",
        "k",
        "time",
        "over the last",
        "peak over the data and centres",
    )
    last = None
    for k in ks:
        job, peaks = partial(km.cluster, rows, k, approximate=True), []
        seconds, _ = over_seeds(
            lambda seed, job=job, peaks=peaks: peaks.append(peak_megabytes(job)), [0]
        )
        ratio = f"{speed(seconds / last)}; {verdict('3×', seconds <= 3 * last)}" if last else ""
        peak, last = peaks[0] * 1e6 / (rows.nbytes + 8 * k * rows.shape[1]), seconds
        row(f"{k:,}", duration(seconds), ratio, f"{peak:.2f}×; {verdict('2×', peak <= 2)}")


def run(data):
    in_groups()
    if (tokens := vectors(data, "tokens", 10**6)) is not None:
        heading("Probing", *RACE, "cost / peer's")
        by_probes("a million tokens", tokens, 16_384)
        growth(tokens)
