"""The parts of regrouping and of Hartigan's rule, against plain arithmetic."""

import numpy as np
import pytest

import keenmeans as km
from benchmarks.planted import cost_of_partition
from keenmeans.distance.copies import working_copies
from keenmeans.fit.dataset import Dataset
from keenmeans.fit.options import read_options
from keenmeans.lloyd import hartigan
from keenmeans.lloyd.partition import Partition
from keenmeans.search.swaps import regroup
from keenmeans.search.swaps.divide import divide
from keenmeans.search.swaps.regroup import exchange, stock_of


def cloud_of(rows, weights=None):
    return next(working_copies(Dataset(rows, weights, read_options()).distinct, None)).cloud


@pytest.mark.parametrize("seed", range(30))
def test_exchanges_save_what_they_promise(seed):
    chance = np.random.default_rng(seed)
    d, k = chance.choice([2, 7, 40]), int(chance.integers(3, 40))
    rows = chance.normal(size=(12 * k, d)) + 9 * chance.normal(size=(k, d))[np.arange(12 * k) % k]
    cloud = cloud_of(rows, chance.lognormal(size=len(rows)) if seed % 2 else None)
    points = cloud.points[: cloud.n * d].reshape(-1, d).astype(float)
    partition = Partition.around(cloud, points[0] + 0.5 * (points[:k] - points[0]), 1)
    labels, (_, runners_up, near, _) = partition.labels, partition.neighbours()
    before, stock = (
        cost_of_partition(points, labels, cloud.weights),
        stock_of(cloud, labels, near, k, 1),
    )
    saved = exchange(cloud, labels, runners_up, near, stock, 1).savings.sum()
    assert saved > 0
    assert len(set(labels)) == k
    assert cost_of_partition(points, labels, cloud.weights) <= before - 0.999 * saved


@pytest.mark.parametrize("spherical", [False, True])
@pytest.mark.parametrize("weight", [1e-6, 0.3, 40])
def test_hartigans_rule_is_the_change_in_cost(weight, spherical):
    rows = np.random.default_rng(0).normal(size=(6, 3)) + 2
    rows /= np.linalg.norm(rows, axis=1, keepdims=True) if spherical else 1

    def measured(weights):
        total = weights @ rows
        mass = np.linalg.norm(total) if spherical else weights.sum()
        squares = np.square(rows - total / mass).sum(axis=1)
        return weights @ squares, squares[0], weight / mass

    without, *outside = measured(np.append(0, np.ones(5)))
    within, distance, pull = measured(np.append(weight, np.ones(5)))
    rule = {"with_pull": hartigan.with_pull.py_func}
    joining = type(measured)(hartigan.joining_cost.py_func.__code__, vars(hartigan) | rule)
    assert weight * joining(*outside, spherical) == pytest.approx(within - without)
    assert weight * joining(distance, -pull, spherical) == pytest.approx(within - without)


@pytest.mark.parametrize(("n", "d", "k"), [(50, 2, 50), (900, 40, 77), (60_000, 3, 1500)])
@pytest.mark.parametrize("spread", [1, 1e-30])
def test_a_division_has_every_part_on_any_threads(n, d, k, spread):
    rows = np.random.default_rng(0).normal(size=(n, d)) * spread
    cloud = cloud_of(rows)
    if spread < 1:  # rows that the cloud cannot tell apart
        cloud.points[:], cloud.norms[:] = 0, 0
    labels = divide(cloud, k, 0, 1)
    assert np.array_equal(np.unique(labels), np.arange(k))
    assert np.array_equal(labels, divide(cloud, k, 0, 3))


def test_an_exchange_that_raises_the_cost_is_undone(monkeypatch):
    rows = np.log1p(np.random.default_rng(0).integers(0, 100, (600, 3)))
    rows = (rows - rows.mean(axis=0)) / rows.std(axis=0)
    best = min(km.cluster(rows, 3, seed=seed).cost for seed in range(5))
    monkeypatch.setattr(regroup, "SMALLEST_SAMPLE", 0)  # on which one seems to pay here
    assert km.cluster(rows, 3, effort="thorough").cost == pytest.approx(best)
