"""Seeded generators of awkward columns and weights."""

import numpy as np


def _far_groups(rng, n):
    return rng.choice([0, 1e9, -1e15], n) + rng.normal(size=n) * 10.0 ** rng.integers(-6, 2)


def _outliers(rng, n):
    values = rng.normal(size=n)
    values[:2] = rng.choice([-3.4e38, 1e12, -1.7e308, 1.7e308], 2)
    return values


COLUMNS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "uniform": lambda rng, n: rng.random(n),
    "lognormal": lambda rng, n: rng.lognormal(0, 2, n),
    "cauchy": lambda rng, n: rng.standard_cauchy(n),
    "even": lambda rng, n: rng.permutation(n).astype(float),
    "duplicates": lambda rng, n: rng.poisson(20, n).astype(float),
    "offset": lambda rng, n: 10.0 ** rng.integers(6, 16) + np.round(rng.normal(size=n) * 100),
    "far_groups": _far_groups,
    "outliers": _outliers,
    "decades": lambda rng, n: rng.choice([-1, 1], n) * 10.0 ** rng.uniform(-300, 300, n),
    "tiny": lambda rng, n: rng.integers(0, 1000, n) * 5e-324,
    "huge": lambda rng, n: rng.uniform(-1, 1, n) * 1.7e308,
}

WEIGHTS = {
    "none": lambda rng, n: None,
    "counts": lambda rng, n: np.append(1.0, rng.integers(0, 4, n - 1)),
    "smooth": lambda rng, n: rng.random(n) + 1e-3,
    "wild": lambda rng, n: 10.0 ** rng.uniform(-20, 20, n),
    "extreme": lambda rng, n: 10.0 ** rng.uniform(-300, 300, n),
    "minute": lambda rng, n: rng.random(n) * 1e-310 + 5e-324,
}
