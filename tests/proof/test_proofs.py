"""`prove` against exhaustive search and the exact solver, and at its seams."""

import itertools
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import keenmeans as km
from keenmeans.objectives import EARTH_RADIUS
from keenmeans.proof import proving


def least_cost(rows, weights, k, is_spherical):
    """Over every labelling, in extended precision."""
    rows, weights = rows.astype(np.longdouble), weights.astype(np.longdouble)
    labels = np.array(list(itertools.product(range(k), repeat=len(rows))))
    members = (labels[:, None] == np.arange(k)[:, None]) * weights
    rows = rows / np.linalg.norm(rows, axis=1, keepdims=True) if is_spherical else rows - rows[0]
    sums = members @ rows
    sizes = np.linalg.norm(sums, axis=2) if is_spherical else members.sum(axis=2)
    centers = sums / np.maximum(sizes, 1e-300)[..., None]
    return (members * np.square(rows - centers[:, :, None]).sum(axis=3)).sum(axis=(1, 2)).min()


def on_globe(places):
    east, north = np.radians(places.astype(np.longdouble)).T
    return np.column_stack(
        [np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]
    )


def check_tiny_case(seed):
    """Returns how far below the optimum the bound is."""
    rng, objective = np.random.default_rng(seed), ("squared", "cosine", "geographic")[seed % 3]
    n, k, d = rng.integers(5, 8), rng.integers(2, 4), 2 if seed % 3 == 2 else rng.integers(2, 5)
    rows, weights = rng.normal(size=(n, d)), rng.lognormal(0, rng.choice([0, 1, 5]), n)
    rows[-1] = rows[rng.choice([0, -1])]
    if objective == "squared":
        rows = (rows + rng.choice([0, 1e3, 1e9])) * 10.0 ** rng.integers(-60, 60)
    elif objective == "geographic":
        rows = np.clip(rows * rng.choice([0.01, 3, 50]) + [20, 40], -89, 89)
    init = rows[:k] if seed % 2 else None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        fit = km.cluster(rows, k, weights=weights, objective=objective, init=init)
    proof = fit.prove(rows, weights, gap=1e-5, effort="fast")
    points = on_globe(rows) if objective == "geographic" else rows
    share = {"squared": 1, "cosine": 0.5, "geographic": EARTH_RADIUS**2}[objective]
    least = share * least_cost(points, weights, k, objective != "squared")
    assert proof.lower <= least * (1 + 1e-9), seed
    return float(1 - proof.lower / least)


def test_the_bound_is_under_the_optimum_and_near_it():
    shortfalls = np.reshape([check_tiny_case(seed) for seed in range(600)], (-1, 3))
    assert (np.quantile(shortfalls, 0.7, axis=0) < 1e-3).all()


@pytest.mark.parametrize("d", [2, 5, 40])
def test_one_column_turned_into_several(d):
    rng = np.random.default_rng(d)
    column, direction = rng.lognormal(size=800), rng.normal(size=d)
    rows = 1000 + np.outer(column, direction / np.linalg.norm(direction))
    least = km.cluster(column, 6).cost
    assert least * 0.999 <= km.cluster(rows, 6, init=rows[:6]).prove(rows).lower <= least


def groups(n=600, d=3, k=4):
    rng = np.random.default_rng(0)
    return 3 * rng.normal(size=(k, d))[rng.integers(k, size=n)] + rng.normal(size=(n, d))


@pytest.mark.parametrize("options", [{}, {"scale": True}, {"log": True}, {"objective": "cosine"}])
@pytest.mark.parametrize("form", [np.asarray, np.float32, pd.DataFrame, sparse.csr_array])
def test_ordinary_tables_reach_the_gap(options, form):
    rows = form(groups() + 15)
    fit = km.cluster(rows, 3, **options)
    proof = fit.prove(rows)
    assert 0 < proof.gap <= 1e-3
    assert (proof.cost, proof.reason) == (fit.cost, "")


@pytest.mark.parametrize("missing", ["skip", "impute"])
def test_categories_gaps_and_a_saved_model(missing, tmp_path):
    table = pd.DataFrame(groups(d=2), columns=["a", "b"]).assign(c=["u", "v", "v"] * 200)
    table.loc[::50, "a"] = np.nan
    fit = km.cluster(table, 3, columns=list(table), scale=True, missing=missing)
    fit.save(tmp_path / "m.json")
    proof = km.load(tmp_path / "m.json").prove(table)
    assert proof == fit.prove(table)
    assert proof.gap <= 1e-3


def test_any_number_of_threads_gives_the_same_proof():
    rows = groups(6000, 2, 12)
    fit = km.cluster(rows, 12)
    assert fit.prove(rows, threads=1) == fit.prove(rows, threads=3)


@pytest.mark.parametrize(
    ("d", "objective"), [(1, "squared"), (1, "absolute"), (2, "squared"), (3, "cosine")]
)
def test_limits_are_compared_with_the_best_without(d, objective):
    rows = np.round(np.exp(groups(d=d) / 3)) + 1
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # no break parts equal values
        fit = km.cluster(rows, 4, balance=True, objective=objective)
    proof, free = fit.prove(rows), km.cluster(rows, 4, objective=objective, effort="thorough")
    assert 0.98 * free.cost < proof.lower <= free.cost
    assert "with or without size limits" in str(proof)
    assert "without limits found one" in proof.reason


@pytest.mark.parametrize(
    ("rows", "k"), [([1, 2, 8, 9], 2), ([[0, 1], [5, 5]], 2), ([[0, 1], [5, 5]], 1)]
)
def test_an_optimal_fit_has_no_gap(rows, k):
    proof = km.cluster(rows, k).prove(rows)
    assert (proof.gap, str(proof)) == (0, f"No clustering into {k} costs less than this one.")


@pytest.mark.parametrize("limits", [{}, {"balance": True}])
def test_other_data_is_refused(limits):
    rows = groups()
    fit = km.cluster(rows, 4, **limits)
    assert fit.prove(rows[::-1]).lower > 0
    for other, weights in (rows[1:], None), (rows * 1.001, None), (rows, np.full(600, 2)):
        with pytest.raises(ValueError, match="that were fitted"):
            fit.prove(other, weights)


@pytest.mark.parametrize("options", [{"gap": -1}, {"gap": 1}, {"gap": "1%"}, {"effort": "high"}])
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        km.cluster(groups(), 2).prove(groups(), **options)


def test_costs_out_of_range_are_refused():
    rows = groups() * 1e-170
    with pytest.raises(ValueError, match="out of range"):
        km.cluster(rows, 3).prove(rows)


@pytest.mark.parametrize(
    ("d", "reason"),
    [(8, "so many columns"), (30, "too many directions"), (1100, "too many directions")],
)
def test_wide_rows_get_a_true_bound_and_the_reason(d, reason):
    rows = groups(d=d, k=600)
    proof = km.cluster(rows, 4).prove(rows, effort="fast")
    assert 0.5 * min(128 / d, 1) < proof.lower / proof.cost < 1
    assert reason in proof.reason


def test_some_of_the_rows_stand_for_too_many(monkeypatch):
    monkeypatch.setitem(proving.MOST_CELLS, "default", 900)
    proof = km.cluster(groups(), 4).prove(groups())
    assert 0.1 * proof.cost < proof.lower < 0.5 * proof.cost
    assert "too large" in proof.reason


def test_dask_rows_get_a_bound():
    rows = pytest.importorskip("dask.array").from_array(groups(), chunks=(200, 3))
    assert 0 < km.cluster(rows, 4).prove(rows).gap <= 1e-3


def test_the_sentence_is_rounded_to_stay_true():
    assert str(km.Proof(5, 1235.0, 1234.5678)) == (
        "No clustering into 5 costs less than 1,234.56, so this one is within 0.036% of the best."
    )
    assert "more than 66.7% of" in str(km.Proof(5, 3.0, 1.0))


def test_the_report_has_the_line_for_the_fitted_rows_alone(tmp_path):
    fit, page = km.cluster(groups(), 4), tmp_path / "r.html"
    fit.report(groups(), page)
    assert "No clustering into 4 costs less than" in page.read_text("utf-8")
    fit.report(groups()[100:], page)
    assert "No clustering" not in page.read_text("utf-8")


@pytest.mark.parametrize("log", [False, True])
def test_limited_medians_know_their_rows_in_spite_of_ties(log):
    for seed in range(40):
        values = np.random.default_rng(seed).integers(1, 4 + seed, 30) ** 2.0
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # too few distinct values
            fit = km.cluster(values, 3, objective="absolute", balance=True, log=log)
        assert fit.prove(values).lower <= fit.cost
        with pytest.raises(ValueError, match="that were fitted"):
            fit.prove(values * 1000)


def test_a_cost_of_nothing_is_proven():
    rows, weights = [[9.3, 6.1], [6.7, 8.8], [5.7, 7.6], [8.2, 2.2]], [0.6, 0, 2.8, 8.6]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the limit cannot be met
        fit = km.cluster(rows, 3, weights=weights, balance=0.5)
    assert fit.prove(rows, weights).gap == 0


def test_a_rounded_mean_does_not_raise_the_bound():
    rows = np.array([[0, 0], [0, 1], [1, 1]]) + 1e15
    assert 1 < km.cluster(rows, 1).prove(rows).lower <= 4 / 3
