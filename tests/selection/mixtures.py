"""Seeded data whose number of groups is known."""

import numpy as np


def mixture(kind, d, seed):
    """Rows in k groups of unit deviation that are at least nine apart, and k."""
    rng = np.random.default_rng(seed)
    k, centers = int(rng.integers(2, 9)), [np.zeros(d)]
    while len(centers) < k:
        way = rng.normal(size=d)
        far = kind == "nested" and rng.random() < 0.4
        length = rng.uniform(40, 300) if far else rng.uniform(9, 14)
        center = centers[rng.integers(len(centers))] + way / np.linalg.norm(way) * length
        if np.linalg.norm(centers - center, axis=1).min() >= 9:
            centers.append(center)
    sizes = np.full(k, rng.choice([15, 60, 300]))
    if kind == "unequal":
        sizes = np.exp(rng.uniform(np.log(20), np.log(1000), k)).astype(int)
    rows = np.repeat(centers, sizes, axis=0) + rng.normal(size=(sizes.sum(), d))
    return np.round(rows) if kind == "rounded" else rows, k


LUMPS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "uniform": lambda rng, shape: rng.random(shape),
    "log-normal": lambda rng, shape: rng.lognormal(size=shape),
    "exponential": lambda rng, shape: rng.exponential(size=shape),
    "counts": lambda rng, shape: rng.poisson(rng.choice([0.7, 3, 20]), shape),
    "ratings": lambda rng, shape: rng.integers(1, 6, shape),
}
