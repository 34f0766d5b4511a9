"""Gates on the cost, which fail if a part of the search is switched off or starved."""

import dask.array as da
import numpy as np
import pytest

import keenmeans as km
from tests import naive


def table(kind, seed):
    rng = np.random.default_rng(seed)
    if kind == "plane":
        return rng.random((1500, 2)), 50
    if kind == "skewed":
        return rng.lognormal(0, 1, (2000, 4)), 30
    return rng.normal(size=(3000, 24)), 12


# The least costs that many thorough searches have found, for seeds 0 to 3.
BEST_KNOWN = {
    "plane": [4.33826, 4.27748, 4.28458, 4.23998],
    "skewed": [3576.36, 3822.81, 3963.24, 3902.93],
    "wide": [60914.9, 60657.9, 60701.5, 60940.6],
}


@pytest.mark.parametrize(("kind", "gap"), [("plane", 0.01), ("skewed", 0.006), ("wide", 0.006)])
def test_the_default_ends_near_the_best_known_cost(kind, gap):
    costs = [km.cluster(*table(kind, seed)).cost for seed in range(4)]
    assert np.mean(np.divide(costs, BEST_KNOWN[kind])) <= 1 + gap


@pytest.mark.parametrize("kind", BEST_KNOWN)
def test_no_single_row_is_better_off_next_door(kind):
    rows, k = table(kind, 0)
    fit = km.cluster(rows, k)
    assert naive.best_single_move(rows, fit.labels) <= 1e-4 * fit.cost / len(rows)


def noise(seed, *shape):
    return np.random.default_rng(seed).normal(size=shape)


@pytest.mark.parametrize(
    ("n", "d", "k", "effort", "most"),
    [
        (3000, 256, 200, "fast", 0.964),  # swaps would reach 0.969
        (3000, 256, 200, "default", 0.9555),  # and 0.958
        (8000, 24, 200, "default", 0.979),  # without a temperature, 0.981
        (40_000, 12, 300, "fast", 1.031),  # and 1.036
    ],
)
def test_annealing_pays(n, d, k, effort, most):
    tables = [noise(seed, n, d) * np.linspace(1, 0.3, d) for seed in range(4)]
    ratios = [
        km.cluster(x, k, effort=effort).cost / km.cluster(x, k, init=x[:k]).cost for x in tables
    ]
    assert np.mean(ratios) < most


def test_the_search_under_limits_pays():
    ratios = []
    for seed in range(4):
        chance = np.random.default_rng(seed)
        groups = chance.choice(8, 1000, p=chance.dirichlet([0.7] * 8))
        rows = noise(seed, 1000, 3) + 8 * chance.normal(size=(8, 3))[groups]
        unsearched = km.cluster(rows, 16, balance=True, init=km.cluster(rows, 16))
        ratios.append(km.cluster(rows, 16, balance=True).cost / unsearched.cost)
    assert np.mean(ratios) < 0.99


def test_a_streams_guide_pays():
    rows = noise(0, 100_000, 64) + 0.45 * noise(1, 16, 64)[np.arange(100_000) % 16]
    cost = np.square(km.Stream(16).add(rows).fit().distances(rows)).sum()
    assert cost < 1.003 * km.cluster(rows, 16).cost  # without a guide, 1.006 or more


def test_the_later_passes_over_chunks_pay():
    rows = noise(0, 30_000, 48)
    cost = km.cluster(da.from_array(rows, (10_000, 48)), 24).cost
    assert cost < 1.006 * km.cluster(rows, 24).cost  # after one pass, 1.0075
