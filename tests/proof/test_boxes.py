"""The height that the boxes give holds for any prices, and is close."""

import numpy as np
import pytest

from keenmeans.proof.boxes import highest


def heights(points, weights, prices, places):
    squares = np.square(places[:, None] - points).sum(axis=2)
    return np.maximum(prices - squares, 0) @ weights


def greatest(points, weights, prices, is_spherical):
    """A peak is the mean of the rows that reach it, so try every set of rows."""
    sets = (np.arange(1, 2 ** len(points))[:, None] >> np.arange(len(points))) & 1
    means = (sets * weights) @ points / (sets @ weights)[:, None]
    if is_spherical:
        means /= np.linalg.norm(means, axis=1, keepdims=True)
    return heights(points, weights, prices, means).max()


@pytest.mark.parametrize("is_spherical", [False, True])
@pytest.mark.parametrize("work", [1, 1e7])
def test_no_place_is_higher(is_spherical, work):
    for seed in range(300):
        rng = np.random.default_rng(seed)
        n, d = rng.integers(1, 10), rng.integers(2, 6)
        points, weights = rng.normal(size=(n, d)), rng.lognormal(size=n)
        if is_spherical:
            points /= np.linalg.norm(points, axis=1, keepdims=True)
        prices = rng.normal(1, 1, n) * rng.choice([0.1, 1, 4])
        sphere = (np.zeros(d), 1.0) if is_spherical else (None, 0.0)
        summit = highest(points, weights, prices, sphere, 0.0, 1e-3, work, 1)
        true = greatest(points, weights, prices, is_spherical)
        assert summit.height >= true, seed
        assert summit.is_whole or work == 1, seed
        assert is_spherical or not summit.is_whole or summit.height <= true + 2e-3, seed
