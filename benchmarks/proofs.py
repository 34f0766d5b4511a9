"""How close the proofs come, how soon, and how far they reach."""

import json
from functools import partial

import numpy as np
from sklearn import datasets

import keenmeans as km

from .measuring import duration, heading, row, timed, verdict

# The gap and the time to meet, and what Sudoso and Aloise took for full optimality.
PLANAR = [
    ("pr299", 4, 5.9e-4, 0.02 / 3, "89 s"),
    ("gr666", 4, 5.9e-4, 0.06 / 3, "3,516 s"),
    ("ali535", 6, 5.2e-4, 0.06 / 3, "744 s"),
    ("u1060", 10, 7.3e-4, 1 / 3, "1.9 h"),
    ("fl3795", 40, 9.6e-4, 1 / 3, "16.8 h"),
    ("rl5934", 100, 4.7e-3, 15 / 3, "18 h"),
]


def table(data, name):
    return np.load(data / "nd" / f"{name}.npz")["X"].astype(float)


def planar(data):
    heading("Planar sets", "set", "k", "gap", "time", "target", "published, to optimality")
    for name, k, gap, most, published in PLANAR:
        fit = km.cluster(rows := table(data, name), k, effort="thorough")
        seconds, proof = timed(partial(fit.prove, rows, gap=gap))
        goal = verdict(f"{gap:.3%} in {duration(most)}", proof.gap <= gap and seconds <= most)
        row(name, k, f"{proof.gap:.3%}", duration(seconds), goal, published)


def groups(n, d, k, apart=2.0):
    rng = np.random.default_rng([n, d, k])
    return apart * rng.normal(size=(k, d))[rng.integers(k, size=n)] + rng.normal(size=(n, d))


def reach():
    heading("Reach, when 0.1% is asked", "rows", "k", "gap", "time")
    pixels = datasets.load_sample_image("flower.jpg").reshape(-1, 3)
    jobs = [("iris", datasets.load_iris().data, 5), ("a photograph's 273,280 pixels", pixels, 8)]
    shapes = (20_000, 2), (20_000, 4), (200_000, 2), (2000, 6), (2000, 8), (2000, 32)
    jobs += [(f"{n:,} × {d} in groups", groups(n, d, 6), 6) for n, d in shapes]
    jobs += [(f"20,000 × {d} without groups", groups(20_000, d, 1), 5) for d in (2, 4)]
    for name, rows, k in jobs:
        seconds, proof = timed(partial(km.cluster(rows, k).prove, rows), 0.01, 1)
        row(name, k, f"{proof.gap:.3%}", duration(seconds))


def on_records(data, most_rows=6000):
    records = [
        (rows, record["k"])
        for name in ("best_known", "sipu_reference")
        for record in json.loads((data / f"{name}.json").read_text())
        if (rows := table(data, record["data"])).shape[1] <= 4 and len(rows) <= most_rows
    ]
    title = f"Proven gaps on the {len(records)} records of up to 4 columns and {most_rows:,} rows"
    heading(title, "effort", "median", "mean", "worst", "within 0.1%")
    gaps = []
    for rows, k in records:
        fits = [km.cluster(rows, k, effort=effort) for effort in ("default", "thorough")]
        lower = fits[1].prove(rows, gap=2e-4).lower
        gaps.append([1 - lower / fit.cost for fit in fits])
    for effort, own in zip(("default", "thorough"), np.transpose(gaps), strict=True):
        shares = (f"{figure(own):.3%}" for figure in (np.median, np.mean, np.max))
        row(effort, *shares, np.count_nonzero(own <= 1e-3))


def run(data):
    if data:
        planar(data)
    reach()
    if data:
        on_records(data)
