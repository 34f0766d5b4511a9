"""One column, beside the exact peers."""

from functools import partial

import ckmeans
import ckwrap
import jenkspy
import numpy as np

import keenmeans as km

from .measuring import (
    RACE,
    cost_of_labels,
    heading,
    peak_megabytes,
    race_row,
    row,
    speed,
    timed,
    verdict,
)

SIZES = [
    (30, 3, 0.5),
    (300, 5, 1.5),
    (1000, 8, 4),
    (100_000, 8, 25),
    (10**6, 16, 80),
    (10**6, 255, 80),
]
SHAPES = {
    "uniform": lambda rng, n: rng.random(n),
    "log-normal": lambda rng, n: rng.lognormal(0, 1.5, n),
    "Cauchy": lambda rng, n: rng.standard_cauchy(n),
    "sorted": lambda rng, n: np.sort(rng.normal(size=n)),
    "duplicates": lambda rng, n: np.round(rng.normal(size=n) * min(n / 10, 200)),
}


def labels_of_groups(values, groups):
    return np.searchsorted([group[-1] for group in groups], values)


def beside_ckmeans(values, k):
    """Our time, ckmeans' time, and our cost over its."""
    floats = values.astype(float)
    ours, labels = timed(
        lambda: km.cluster(values, k).labels if len(values) > 1000 else km.cluster(values, k)
    )
    theirs, groups = timed(lambda: ckmeans.ckmeans(floats, k), budget=0.2)
    labels = getattr(labels, "labels", labels)
    return (
        ours,
        theirs,
        cost_of_labels(values, labels) / cost_of_labels(values, labels_of_groups(floats, groups)),
    )


def batches(rng):
    matrix, weights = rng.normal(size=(4096, 4096)).astype(np.float32), rng.random(4096) + 0.01
    ours, (_, codes) = timed(lambda: km.quantize(matrix, 16, weights=weights))
    theirs, found = timed(
        lambda: [ckwrap.ckmeans(line.astype(float), 16, weights=weights).labels for line in matrix]
    )
    costs = [
        sum(cost_of_labels(*pair, weights) for pair in zip(matrix, each, strict=True))
        for each in (codes, found)
    ]
    race_row(
        "quantize 4096 × 4096, weighted, k = 16",
        "ckwrap loop",
        ours,
        theirs,
        25,
        f"{costs[0] / costs[1]:.9f}",
    )
    short = rng.normal(size=(100_000, 30))
    ours, (_, codes) = timed(lambda: km.quantize(short, 3))
    theirs, found = timed(lambda: [ckmeans.ckmeans(line, 3) for line in short])
    ratio = sum(map(cost_of_labels, short, codes)) / sum(
        group.var() * len(group) for groups in found for group in groups
    )
    race_row("quantize 100,000 × 30, k = 3", "ckmeans loop", ours, theirs, 4, f"{ratio:.9f}")


def others(rng):
    values = rng.normal(size=100_000)
    ours, fit = timed(lambda: km.cluster(values, 8, objective="absolute"))
    theirs, found = timed(lambda: ckwrap.ckmedians(values, 8))
    ratio = cost_of_labels(values, fit.labels, absolute=True) / cost_of_labels(
        values, found.labels, absolute=True
    )
    race_row("absolute, n = 100,000, k = 8", "ckwrap", ours, theirs, 4, f"{ratio:.9f}")
    few = values[:10_000]
    (ours, edges) = timed(lambda: km.breaks(few, 7))
    (theirs, found) = timed(lambda: jenkspy.jenks_breaks(few, 7))
    costs = [
        cost_of_labels(few, np.digitize(few, each[1:-1], right=True)) for each in (edges, found)
    ]
    race_row("breaks, n = 10,000, k = 7", "jenkspy", ours, theirs, 2, f"{costs[0] / costs[1]:.9f}")
    million = rng.normal(size=10**6)
    many = partial(km.cluster, million, 10_000)
    memory = peak_megabytes(many)
    race_row(
        "n = 1,000,000, k = 10,000",
        "ckmeans, k = 64",
        timed(many)[0],
        timed(lambda: ckmeans.ckmeans(million, 64))[0],
        1,
        f"{memory:.0f} MB; " + verdict("250 MB", memory < 250),
    )
    large = rng.normal(size=10**7)
    race_row(
        "n = 10,000,000, k = 8",
        "np.sort",
        timed(lambda: km.cluster(large, 8))[0],
        timed(lambda: np.sort(large))[0],
        1,
        "",
    )


def run(data):
    rng = np.random.default_rng(1)
    heading("One column", *RACE, "cost / peer's")
    for n, k, target in SIZES:
        ours, theirs, ratio = beside_ckmeans(rng.normal(size=n), k)
        race_row(f"n = {n:,}, k = {k}", "ckmeans", ours, theirs, target, f"{ratio:.9f}")
    for path in sorted((data / "1d").glob("*.npz")) if data else ():
        if len(values := np.load(path)["x"]) > 50_000:
            ours, theirs, ratio = beside_ckmeans(values, 7)
            race_row(f"{path.stem}, k = 7", "ckmeans", ours, theirs, 20, f"{ratio:.9f}")
    batches(rng)
    others(rng)
    heading("One column, other shapes: speed over ckmeans", "job", *SHAPES, "target")
    for n, k, target in SIZES:
        ratios = [
            theirs / ours
            for ours, theirs, _ in (beside_ckmeans(make(rng, n), k) for make in SHAPES.values())
        ]
        row(
            f"n = {n:,}, k = {k}",
            *map(speed, ratios),
            verdict(f"{target / 2:g}×", min(ratios) >= target / 2),
        )
