"""Gates on the cost, which fail if a part of the search is switched off or starved."""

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
