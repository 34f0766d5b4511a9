"""Size limits: the published costs, k-means-constrained, and the time that limits add."""

import json
from functools import partial

import numpy as np
from sklearn import datasets

import keenmeans as km

from .embeddings import embeddings
from .measuring import RACE, duration, heading, peak_megabytes, race_row, row, timed, verdict


def records(data):
    heading("Equal sizes: cost above the published", "set", "k", "time", "gap", "target")
    for record in json.loads((data / "balanced_records.json").read_text()):
        rows = np.load(data / "balanced" / f"{record['data']}.npz")["X"].astype(float)
        seconds, fit = timed(partial(km.cluster, rows, record["k"], balance=True), 0.01)
        gap = fit.cost / record["cost"] - 1
        row(
            record["data"],
            record["k"],
            duration(seconds),
            f"{gap:.3%}",
            verdict("0.1%", gap <= 1e-3),
        )


def beside_the_peer(jobs):
    from k_means_constrained import KMeansConstrained

    heading("Size limits", *RACE, "cost", "cost / peer's")
    for name, rows, k, least, most in jobs:
        ours, fit = timed(partial(km.cluster, rows, k, min_size=least, max_size=most))
        peer = KMeansConstrained(k, size_min=least, size_max=most, n_init=1, random_state=0)
        theirs, labels = timed(partial(peer.fit_predict, rows), 0.01)
        cost = sum(rows[labels == j].var(axis=0).sum() * np.sum(labels == j) for j in range(k))
        job = f"{name}, k = {k}, {least} to {most} rows"
        race_row(
            job,
            "k-means-constrained",
            ours,
            theirs,
            100,
            f"{fit.cost:,.0f}",
            f"{fit.cost / cost:.4f}",
        )


def added_time():
    heading("The time that limits add", "job", "without", "with", "ratio", "peak memory")
    blobs = datasets.make_blobs(10**6, 8, centers=30, cluster_std=3.0, random_state=1)[0]
    for name, rows, k, options, limits, target in (
        ("1,000,000 × 8, k = 100, equal", blobs, 100, {}, {"balance": True}, 10),
        (
            "60,000 × 384, k = 512, cosine, at most twice the mean",
            embeddings("MiniLM")[:60_000],
            512,
            {"objective": "cosine"},
            {"max_size": 234},
            2,
        ),
    ):
        free = partial(km.cluster, rows, k, **options)
        without, limited = timed(free, 0.2)[0], timed(partial(free, **limits), 0.05)[0]
        goal = verdict(f"{target}×", limited <= target * without)
        row(
            name,
            duration(without),
            duration(limited),
            f"{limited / without:.2f}×; {goal}",
            f"{peak_megabytes(partial(free, **limits)):.0f} MB",
        )


def run(data):
    jobs = [
        (
            "20,000 log-normal places",
            np.random.default_rng(0).lognormal(0, 0.7, (20_000, 2)),
            25,
            600,
            1000,
        )
    ]
    km.cluster(jobs[0][1], 5, balance=True)
    if data:
        records(data)
        jobs.append(
            ("letter", np.load(data / "nd" / "letter.npz")["X"].astype(float), 26, 769, 770)
        )
    beside_the_peer(jobs)
    added_time()
