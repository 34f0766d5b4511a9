"""Every route of the one-column solver against the oracles."""

import json
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import keenmeans as km
from keenmeans.exact import ordered
from keenmeans.exact.classes import COST
from keenmeans.exact.sorting import distinct_values
from keenmeans.objectives import OBJECTIVES, SQUARED
from tests import naive
from tests.shapes import COLUMNS, WEIGHTS

CASES = json.loads((Path(__file__).parent.parent / "cases_1d.json").read_text())
WITHIN = 1 + Fraction(1, 10**9)
pytestmark = pytest.mark.filterwarnings("ignore:.*distinct")


@pytest.mark.parametrize(
    ("values", "cost"),
    [
        ([1, 2, 8, 9, 10], 2.5),
        ([1, 2, 3, 10, 11, 12], 4),
        ([0, 2, 2, 5], 8 / 3),
        ([0, 6, 7, 15], 86 / 3),
    ],
)
def test_worked_examples(values, cost):
    fit = km.cluster(values, 2)
    assert fit.cost == pytest.approx(cost, rel=1e-14)
    assert fit.optimal


@pytest.mark.parametrize("case", CASES, ids=[case["name"] for case in CASES])
def test_hard_cases(case):
    prefix = case["name"].split("_")[0]
    values = np.array(case["values"], prefix if prefix in np.sctypeDict else float)
    fit, best = km.cluster(values, case["k"], weights=case["weights"]), Fraction(case["cost"])
    assert naive.cost_of_labels(values, fit.labels, case["weights"]) <= best * WITHIN
    assert fit.cost == pytest.approx(float(case["cost"]), rel=1e-9, abs=0)
    assert np.array_equal(fit.predict(values), fit.labels)
    assert np.all(np.diff(fit.centers / 2) > 0)


@pytest.mark.parametrize("objective", ["squared", "absolute"])
@pytest.mark.parametrize("weighting", WEIGHTS)
@pytest.mark.parametrize("shape", COLUMNS)
def test_small_columns_in_exact_fractions(shape, weighting, objective):
    for seed in range(2):
        rng = np.random.default_rng([seed, len(shape), len(weighting)])
        n = int(rng.integers(5, 18))
        values = COLUMNS[shape](rng, n)
        weights = WEIGHTS[weighting](rng, n)
        k = int(rng.integers(2, n))
        fit = km.cluster(values, k, weights=weights, objective=objective)
        best = naive.optimal_cost(values, k, weights, objective)
        assert naive.cost_of_labels(values, fit.labels, weights, objective) <= best * WITHIN
        if 1e-290 < best < 1e290:
            assert fit.cost == pytest.approx(float(best), rel=1e-9, abs=0)


@pytest.mark.parametrize("shape", COLUMNS)
def test_pruning_and_batches_in_exact_fractions(shape):
    rng = np.random.default_rng(len(shape))
    values = COLUMNS[shape](rng, 48)
    weights = WEIGHTS["smooth" if shape == "decades" else "wild"](rng, 48)
    for given in (None, weights):
        best = naive.optimal_cost(values, 3, given)
        for labels in (
            km.cluster(values, 3, weights=given).labels,
            km.quantize([values], 3, weights=given)[1][0],
        ):
            assert naive.cost_of_labels(values, labels, given) <= best * WITHIN


@pytest.mark.parametrize("objective", ["squared", "absolute", "kl", "itakura-saito"])
def test_any_k_and_objective_against_the_plain_programme(objective):
    for seed in range(30):
        rng = np.random.default_rng(seed)
        n = int(rng.integers(60, 300))
        k = int(rng.integers(2, n if seed % 2 else 12))
        values = np.round(rng.lognormal(1, 1, n), seed % 5) + 0.5
        weights = rng.random(n) if seed % 3 else None
        fit = km.cluster(values, k, weights=weights, objective=objective)
        assert fit.cost == pytest.approx(
            naive.optimal_cost_in_floats(values, k, weights, objective), rel=1e-8, abs=1e-10
        )


def log_cost(objective, values, weights, cuts):
    return ordered.log_cost_bound(OBJECTIVES[objective], values, weights, cuts)


@pytest.mark.parametrize("objective", ["squared", "absolute"])
@pytest.mark.parametrize("weighting", ["none", "smooth", "wild"])
@pytest.mark.parametrize("shape", COLUMNS)
def test_pruning_agrees_with_the_penalty_search(shape, weighting, objective, monkeypatch):
    rng = np.random.default_rng(7)
    values, weights = ordered.distinct_values(
        COLUMNS[shape](rng, 5000), WEIGHTS[weighting](rng, 5000)
    )
    pruned = ordered.optimal_cuts(OBJECTIVES[objective], values, weights, 9)
    monkeypatch.setattr(ordered, "worth_pruning", lambda n, k: False)
    searched = ordered.optimal_cuts(OBJECTIVES[objective], values, weights, 9)
    assert log_cost(objective, values, weights, pruned) == pytest.approx(
        log_cost(objective, values, weights, searched), abs=2e-9
    )


@pytest.mark.parametrize("shape", COLUMNS)
def test_passes_agree_with_sorting(shape):
    values = COLUMNS[shape](np.random.default_rng(3), 450_000)
    fit, table = km.cluster(values, 6), ordered.solve_unsorted(SQUARED, values, None, 6)
    assert fit.costs == pytest.approx(table[COST], rel=1e-9)
    assert np.array_equal(np.bincount(fit.labels), fit.sizes)


@pytest.mark.parametrize("k", [8, 255, 10_000])
def test_a_million_values_in_far_groups(k):
    """Evenly spaced groups have a known optimum: equal runs of m values cost (m³ - m) / 12."""
    run = 10**6 // k
    values = np.arange(run * k, dtype=float)
    values[run * (k // 2) :] += 1e15
    fit = km.cluster(np.random.default_rng(0).permutation(values), k)
    assert fit.cost == pytest.approx(k * (run**3 - run) / 12, rel=1e-9)


def test_ties_that_no_penalty_separates_are_spliced():
    for k in (401, 650, 999):
        sizes = km.cluster(np.arange(1000), k).sizes
        assert len(sizes) == k
        assert sizes.max() - sizes.min() == 1


def test_ties_do_not_depend_on_the_route():
    values = np.arange(210_001.0)
    twice = km.cluster(np.random.default_rng(0).permutation(np.tile(values, 2)), 7)
    assert np.array_equal(
        twice.sizes, 2 * km.cluster(values, 7, weights=np.full(len(values), 2)).sizes
    )


def test_the_divergences_keep_their_precision_at_an_offset():
    values = 1e9 + np.array([0, 1, 2, 10, 11, 30, 31, 32.0])
    for objective, scale in ("kl", 1e9), ("itakura-saito", 1e18):
        fit = km.cluster(values, 3, objective=objective)
        assert fit.sizes.tolist() == [3, 2, 3]
        assert fit.cost == pytest.approx(4.5 / 2 / scale, rel=1e-6)


def test_kl_takes_zeros():
    values = [0, 0, 0, 1, 5, 6, 40]
    assert km.cluster(values, 3, objective="kl").cost == pytest.approx(
        naive.optimal_cost(values, 3, None, "kl")
    )


@pytest.mark.parametrize(
    ("objective", "value"), [("kl", -1.0), ("itakura-saito", 0.0), ("kl", 1e200)]
)
def test_values_outside_a_domain_are_named(objective, value):
    with pytest.raises(ValueError, match=f"row 1 is .*{objective}"):
        km.cluster([1, value, 3], 2, objective=objective)


def test_medians():
    fit = km.cluster([1, 2, 4, 50, 51, 52, 60], 2, objective="absolute")
    assert (fit.centers.tolist(), fit.cost) == ([2, 51.5], 14)


@pytest.mark.parametrize("outlier", [0, 1e7])
@pytest.mark.parametrize("spread", [0, 1, 9])
def test_many_medians(outlier, spread):
    rng = np.random.default_rng(spread)
    values = np.append(rng.normal(size=300).round(2), [outlier, -outlier])
    weights = np.exp(spread * rng.normal(size=302))
    fit = km.cluster(values, 90, weights=weights, objective="absolute")
    assert fit.cost == pytest.approx(
        naive.optimal_cost_in_floats(values, 90, weights, "absolute"), rel=1e-6
    )


@pytest.mark.parametrize("offset", [0, 1e12])
def test_weights_follow_their_values_through_the_sort(offset):
    rng = np.random.default_rng(0)
    values = np.append(offset + rng.normal(size=50_000), [-1e300, 0.0, -0.0])
    weights = rng.integers(1, 9, len(values)) * 1.0
    levels, places = np.unique(values, return_inverse=True)
    assert np.array_equal(distinct_values(values, weights), [levels, np.bincount(places, weights)])
