"""Size limits: the published costs, k-means-constrained, and the time that limits add."""

import json
from functools import partial

import numpy as np
from sklearn import datasets

import keenmeans as km

from . import peers
from .contextual import patches, vectors
from .embeddings import embeddings
from .limited_shapes import draw_limited
from .measuring import (
    RACE,
    duration,
    heading,
    over_seeds,
    peak_megabytes,
    race_row,
    row,
    timed,
    verdict,
)

SEEDS = range(200_000, 200_300)  # they played no part in tuning


def cost_about_means(rows, labels):
    groups = np.split(rows[np.argsort(labels)], np.cumsum(np.bincount(labels))[:-1])
    return sum(own.var(axis=0, dtype=float).sum() * len(own) for own in groups if len(own))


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
        cost = cost_about_means(rows, labels)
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


def on_vectors(name, rows, ks=(256, 1024, 4096)):
    km.cluster(rows[:5000], 64, balance=True)
    for k in ks:
        ours, (fit,) = over_seeds(lambda seed, k=k: km.cluster(rows, k, balance=True), [0])
        theirs, (labels,) = over_seeds(partial(peers.balanced_e_means, rows, k), [0])
        ratio, sizes = fit.cost / cost_about_means(rows, labels), np.bincount(labels, minlength=k)
        cost = f"{ratio:.4f}; {verdict('1.002', ratio <= 1.002)}"
        job = f"{len(rows):,} {name}, k = {k:,}"
        race_row(job, "balanced e-means", ours, theirs, 2, cost, f"{sizes.min()} to {sizes.max()}")


def any_limits(seeds=SEEDS):
    slow = {}
    for title, rows, k, weights, limits in map(draw_limited, seeds):
        free = partial(km.cluster, rows, k, weights=weights)
        without = timed(free, 0.001)[0]
        try:
            limited = timed(partial(free, **limits), 0.001)[0]
        except ValueError:  # a row is heavier than a limit
            continue
        slow[title] = limited / max(20 * without, 1), without, limited
    over = {title: times for title, times in slow.items() if times[0] > 1}
    goal = verdict("none", not over)
    print(f"\n{len(over)} of {len(slow)} shapes take over 20 free fits and a second; {goal}.")
    for title, (_, without, limited) in over.items():
        print(f"\n{duration(limited)} against {duration(without)} on {title}.")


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
    heading("Equal sizes on vectors", *RACE, "cost / peer's", "peer's sizes")
    if (sentences := vectors(data, "sentences", 102_400)) is not None:
        on_vectors("sentences", sentences)
    on_vectors("patches", patches(102_400))
    added_time()
    any_limits()
