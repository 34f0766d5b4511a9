"""Size limits, against a linear programme and brute force."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog

import keenmeans as km
from keenmeans.lloyd.limited.assignment import Assignment, Problem
from tests import naive


def least_transport(costs, weights, least, most):
    n, k = costs.shape
    loads = np.tile(np.eye(k), n)
    limits = (
        np.vstack([loads, -loads]),
        np.append(np.broadcast_to(most, k), -np.broadcast_to(least, k)),
    )
    return linprog(costs.ravel(), *limits, np.kron(np.eye(n), np.ones(k)), weights).fun


@pytest.mark.parametrize("seed", range(40))
def test_the_assignment_solves_the_transportation_problem(seed, monkeypatch):
    monkeypatch.setattr("keenmeans.lloyd.limited.assignment.ALL_LISTED", 5 if seed % 2 else 99)
    rng = np.random.default_rng(seed)
    n, k = rng.integers(20, 90), rng.integers(2, 13)
    rows = (
        rng.integers(0, 5, (n, 2)) * 1.0
        if seed % 3 == 0
        else rng.lognormal(0, 1 + seed % 3, (n, 3))
    )
    weights = rng.random(n) + 0.1 if seed % 4 < 2 else np.ones(n)
    centers = rows[:k] + 0.5 * (seed % 5 > 0)
    middle = rng.dirichlet(np.full(k, 20))
    shares = np.array([middle * rng.choice([0, 0.8, 1]), middle * rng.choice([1, 1.2, 9])])
    problem = Problem(rows, weights, weights, shares * weights.sum(), False, 1)
    parts, labels, amounts = Assignment(problem, centers, np.zeros(k), np.inf).settle(1, 0).pieces
    costs = naive.squared_distances(rows, centers)
    found = costs[parts, labels] @ amounts
    assert found == pytest.approx(
        least_transport(costs, weights, *shares * weights.sum()), rel=1e-6
    )


@pytest.mark.parametrize(
    "options", [{}, {"objective": "cosine"}, {"scale": True, "log": True}, {"effort": "fast"}]
)
@pytest.mark.parametrize(("n", "d", "k"), [(103, 2, 7), (9001, 3, 12), (1500, 40, 9)])
def test_balance(n, d, k, options, tmp_path):
    rows = np.random.default_rng(n).lognormal(size=(n, d))
    fit = km.cluster(rows, k, balance=True, threads=1, **options)
    assert np.ptp(fit.sizes) == 1
    assert np.array_equal(np.bincount(fit.labels), fit.weights)
    fit.save(tmp_path / "model.json")
    assert np.array_equal(km.load(tmp_path / "model.json").predict(rows), fit.labels)
    other = km.cluster(rows[::-1], k, balance=True, threads=3, **options)
    assert np.array_equal(other.labels[::-1], fit.labels)
    if not options:
        assert np.allclose(fit.centers, [rows[fit.labels == j].mean(axis=0) for j in range(k)])
        assert fit.cost == pytest.approx(np.square(rows - fit.centers[fit.labels]).sum())


def test_each_cluster_has_its_own_limit():
    rows = np.random.default_rng(0).random((300, 2))
    assert km.cluster(rows, 3, max_size=[200, 30, 70]).sizes.tolist() == [200, 30, 70]
    assert km.cluster(rows[:, 0], 3, min_size=[200, 30, 70]).sizes.tolist() == [200, 30, 70]
    assert np.bincount(km.KMeans(4, min_size=74).fit(rows).labels_).min() >= 74


@pytest.mark.parametrize("seed", range(12))
def test_a_total_misses_by_less_than_the_heaviest_row(seed):
    rng = np.random.default_rng(seed)
    rows = rng.integers(0, 4, (200, 2)) if seed % 2 else rng.lognormal(size=(200, 2))
    weights = rng.lognormal(0, 0.3 * (1 + seed), 200) * (rng.random(200) > 0.1)
    fit = km.cluster(rows, 6, weights=weights, balance=True)
    assert np.allclose(fit.weights, np.bincount(fit.labels, weights))
    assert np.abs(fit.weights - weights.sum() / 6).max() <= weights.max()
    assert fit.cost == pytest.approx(
        weights @ np.square(rows - fit.centers[fit.labels]).sum(axis=1)
    )


def test_a_missed_limit_is_reported():
    with pytest.warns(UserWarning, match="misses a size limit"):
        km.cluster([[0, 0], [1, 0], [9, 0]], 2, weights=[2, 2, 2], max_size=3)


def test_equal_rows_part_in_input_order():
    assert km.cluster([[1, 1]] * 5 + [[9, 9]], 2, balance=True).labels.tolist() == [
        0,
        0,
        0,
        1,
        1,
        1,
    ]
    assert km.cluster([1] * 5 + [9], 3, balance=True).labels.tolist() == [0, 0, 1, 1, 2, 2]
    assert km.cluster([[1, 1]] * 6, 3, balance=True).sizes.tolist() == [2, 2, 2]


@pytest.mark.parametrize("objective", ["squared", "absolute"])
@pytest.mark.parametrize("seed", range(30))
def test_one_column_gets_the_optimum(seed, objective):
    rng = np.random.default_rng(seed)
    values = rng.lognormal(0, 1.5, 14).round(seed % 3) + 1e9 * (np.arange(14) < 5) * (seed % 5 == 0)
    least, most, ordered = rng.integers(1, 4), rng.integers(4, 8), np.sort(values)

    def cost(part):
        return (
            part.var() * len(part)
            if objective == "squared"
            else np.abs(part - np.median(part)).sum()
        )

    splits = (np.split(ordered, cuts) for cuts in itertools.combinations(range(1, 14), 3))
    best = min(
        sum(map(cost, parts)) for parts in splits if all(least <= len(p) <= most for p in parts)
    )
    fit = km.cluster(values, 4, min_size=least, max_size=most, objective=objective)
    assert (fit.optimal, fit.cost) == (True, pytest.approx(best))
    assert least <= fit.sizes.min() <= fit.sizes.max() <= most


def test_breaks_under_limits():
    assert km.breaks([1, 2, 3, 4, 5, 90, np.nan], 2, balance=True).tolist() == [1, 3, 90]
    assert km.breaks([1, 2, 3, 90], 2, weights=[3, 1, 1, 1], balance=True).tolist() == [1, 1, 90]


def test_limits_that_do_not_bind_change_nothing():
    rows = np.random.default_rng(0).normal(size=(500, 3))
    free, limited = km.cluster(rows, 5), km.cluster(rows, 5, min_size=2, max_size=400)
    assert np.array_equal(free.centers, limited.centers)
    assert np.array_equal(limited.predict(rows), free.labels)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_size": 3}, "3 × 3 = 9 is less than the 10 rows"),
        ({"min_size": [5, 5, 1]}, "their sum, 11, is more than the 10 rows"),
        ({"min_size": [1, 4, 1], "max_size": [9, 3, 9]}, "cluster 1 would need"),
        ({"min_size": [1, 2]}, "each of the 3"),
        ({"max_size": -1}, "not negative"),
        ({"max_size": 20, "weights": [30] + [1] * 9}, "one row alone weighs 30"),
        ({"balance": True, "max_size": [2, 9, 9]}, "outside the other limits"),
    ],
)
def test_impossible_limits(options, message):
    with pytest.raises(ValueError, match=message):
        km.cluster(np.arange(20.0).reshape(10, 2), 3, **options)


def test_chunks_cannot_take_limits():
    import dask.array as da

    with pytest.raises(ValueError, match="balance=True needs all the data in memory"):
        km.cluster(da.ones((10, 2)), 2, balance=True)


def test_places_on_the_globe(tmp_path):
    places = np.array(
        [[179, 10], [-179, 10], [0, 89], [180, 89], [2.3522, 48.8566], [-0.1276, 51.5072]]
    )
    fit = km.cluster(places, 3, objective="geographic")
    assert fit.labels[::2].tolist() == fit.labels[1::2].tolist()
    assert np.abs(fit.centers[fit.labels[0]]) == pytest.approx([180, 10], abs=0.01)
    assert fit.distances(places)[2:] == pytest.approx([111.195, 111.195, 171.8, 171.8], abs=0.1)
    assert fit.cost == pytest.approx(np.square(fit.distances(places)).sum(), rel=1e-4)
    fit.save(tmp_path / "model.npz")
    assert np.array_equal(km.load(tmp_path / "model.npz").predict(places), fit.labels)
    assert np.allclose(km.cluster(places, 3, init=fit).centers, fit.centers)
    with pytest.raises(ValueError, match=r"row 0, column 1 is 179.*swapped"):
        fit.predict(places[:, ::-1])


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("span", [0.001, 20])
def test_territories(span):
    rng = np.random.default_rng(0)
    stops, demand = [10, 60] + span * rng.normal(size=(3000, 2)) / 5, rng.integers(1, 9, 3000)
    fit = km.cluster(stops, 12, weights=demand, balance=True, objective="geographic")
    assert np.ptp(fit.weights) < 16
    assert np.count_nonzero(fit.predict(stops) != fit.labels) < 12
    assert km.choose_k(stops[:300], [2, 3], objective="geographic").scores["k"] == [2, 3]


@pytest.mark.filterwarnings("ignore:the clusters hold")
@pytest.mark.parametrize("seed", range(40))
def test_breaks_keep_ties_together_and_miss_limits_least(seed):
    rng = np.random.default_rng(seed)
    values = np.append(rng.integers(0, 12, 20), [0, 4, 7, 11]) ** 2.0
    weights, k = rng.integers(1, 4, 24) if seed % 2 else np.ones(24), 2 + seed % 3
    least, most = weights.sum() // k - rng.integers(3), weights.sum() // k + rng.integers(1, 4)

    def badness(edges):
        labels = np.digitize(values, edges, right=True)
        held = np.bincount(labels, weights, k)
        means = np.bincount(labels, weights * values, k) / held
        excess = np.maximum(least - held, held - most).clip(0).sum()
        return excess, weights @ (values - means[labels]) ** 2

    given = weights if seed % 2 else None
    found = km.breaks(values, k, weights=given, min_size=least, max_size=most)[1:-1]
    best = min(map(badness, itertools.combinations(np.unique(values)[:-1], k - 1)))
    assert badness(found) == pytest.approx(best)


def test_breaks_with_a_heavy_value():
    assert km.breaks([0] * 50 + [*range(1, 13)], 4, balance=True).tolist() == [0, 0, 4, 8, 12]
    with pytest.warns(UserWarning, match="no break parts equal values"):
        km.breaks([0] * 10 + [1, 2, 3, 4], 3, min_size=3)


@pytest.mark.filterwarnings("ignore")
def test_choosing_k_starts_where_the_rows_fit():
    rows = np.random.default_rng(0).normal(size=(200, 2))
    assert list(km.choose_k(rows, max_size=15)) == [*range(14, 24)]


def test_a_latitude_that_comes_first_is_refused():
    with pytest.raises(ValueError, match=r"longitude first; pass columns=.'lon', 'lat'"):
        km.cluster(pd.DataFrame({"lat": [51, 40], "lon": [0, 9]}), 1, objective="geographic")


def test_balance_beside_a_row_that_outweighs_all_rounding():
    rows = np.random.default_rng(0).normal(size=(10, 2))
    fit = km.cluster(rows, 3, weights=np.append(1e17, np.ones(9)), balance=True)
    assert sorted(fit.sizes) == [1, 4, 5]
