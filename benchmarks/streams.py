"""Streams, beside MiniBatchKMeans."""

import functools
import itertools
from functools import partial

import numpy as np
from sklearn import datasets
from sklearn.cluster import MiniBatchKMeans

import keenmeans as km

from .contextual import vectors
from .measuring import RACE, cost_of_centers, heading, peak_megabytes, race_row, row, timed, verdict

LONG = 1 << 17  # rows


def batches(rows, size):
    return (rows[start : start + size] for start in range(0, len(rows), size))


def streamed(rows, k):
    return functools.reduce(km.Stream.add, batches(rows, 4096), km.Stream(k)).fit().centers


def partly_fitted(model, rows, size):
    return functools.reduce(type(model).partial_fit, batches(rows, size), model).cluster_centers_


def jobs(data):
    rng = np.random.default_rng(7)
    yield (
        "1,000,000 × 8 in groups",
        datasets.make_blobs(10**6, 8, centers=40, cluster_std=2.0, random_state=2)[0],
        32,
    )
    yield "500,000 × 16, normal", rng.normal(size=(500_000, 16)), 16
    yield (
        "200,000 × 64 in groups",
        datasets.make_blobs(200_000, 64, centers=100, cluster_std=8.0, random_state=2)[0],
        64,
    )
    yield "5,000,000 values", rng.lognormal(size=(5 * 10**6, 1)), 12
    if (tokens := vectors(data, "tokens", 400_000)) is not None:
        yield "400,000 tokens", tokens, 64
    yield "a photograph", datasets.load_sample_images().images[0].reshape(-1, 3).astype(float), 16
    for name, k in (("birch1", 100), ("mnist_test", 10), ("letter", 26)) if data else ():
        yield name, np.load(data / "nd" / f"{name}.npz")["X"].astype(float), k


def run(data):
    heading(
        "Streams: batches of 4,096",
        *RACE,
        "cost above ours in memory",
        "sorted by cluster",
        "the peer's",
    )
    for name, rows, k in jobs(data):
        whole = km.cluster(rows, k)
        ours, centers = timed(partial(streamed, rows, k), 0.1)
        theirs, found = timed(
            lambda rows=rows, k=k: partly_fitted(MiniBatchKMeans(k, random_state=0), rows, 4096),
            0.1,
        )
        in_order = streamed(rows[np.argsort(whole.labels)], k)
        gaps = (
            f"{cost_of_centers(rows, each) / whole.cost - 1:.2%}"
            for each in (centers, in_order, found)
        )
        race_row(
            f"{name}, k = {k}", "MiniBatchKMeans", ours, theirs, 2 if len(rows) > LONG else 1, *gaps
        )
    heading("`partial_fit`: batches of 256", *RACE)
    for name, rows, k in itertools.islice(jobs(None), 3):
        ours, theirs = (
            timed(
                lambda kind=kind, rows=rows, k=k: partly_fitted(kind(k), rows[:200_000], 256), 0.05
            )[0]
            for kind in (km.KMeans, MiniBatchKMeans)
        )
        race_row(f"{name}, k = {k}", "MiniBatchKMeans", ours, theirs, 1)
    heading("Streams: peak memory for 4 columns and k = 16", "rows", "peak", "target")
    block, peaks = np.random.default_rng(0).normal(size=(10**5, 4)), []
    for n in 10**6, 10**8:
        moved = (block + i * 1e-4 for i in range(n // len(block)))
        peaks.append(peak_megabytes(partial(functools.reduce, km.Stream.add, moved, km.Stream(16))))
        row(f"{n:,}", f"{peaks[-1]:.1f} MB", verdict("no growth", peaks[-1] < 1.2 * peaks[0]))
