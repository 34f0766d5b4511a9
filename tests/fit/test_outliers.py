import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

import keenmeans as km
from keenmeans.exact.trimmed import best_trimming
from keenmeans.fit import screening, trimmed
from keenmeans.fit.dataset import Dataset
from keenmeans.fit.options import read_options
from keenmeans.lloyd.trimmed import Quota, TrimmedStep

MISTAKES = "sentinels", "wrong units", "far clumps"


def dirty(seed, mistakes="wrong units", n=1500, d=4, k=5, count=15):
    """The rows, each one's group, and which are mistakes."""
    rng = np.random.default_rng(seed)
    groups = rng.integers(k, size=n)
    middles = np.column_stack([12 * rng.permutation(k) for _ in range(d)])
    rows, bad = middles[groups] + rng.normal(size=(n, d)) + 30, rng.choice(n, count, False)
    columns = rng.integers(d, size=count)
    if mistakes == "sentinels":
        rows[bad, columns] = rng.choice([999.0, -9999.0, 1e9], count)
    elif mistakes == "wrong units":
        rows[bad, columns] *= 100
    else:
        rows[bad] = rng.normal(size=(count, d)) + 2000 * rng.choice([-1, 1], (count, 1))
    return rows, groups, np.isin(np.arange(n), bad)


def finds(labels, groups):
    return len({*zip(labels, groups, strict=True)}) == len({*labels}) == len({*groups})


def check_trimmed(fit, data, weights=None, **options):
    """All that is promised, by way of a plain fit of the other rows from the same centres."""
    distances, out = fit.distances(data), fit.outliers
    np.testing.assert_array_equal(fit.predict(data), fit.labels)
    np.testing.assert_array_equal(fit.is_outlier(data), out)
    np.testing.assert_array_equal(np.bincount(fit.labels[fit.labels >= 0]), fit.sizes)
    counted = np.ones(len(out)) if weights is None else weights
    assert distances[out].min(initial=np.inf) > np.nanmax(distances[~out & (counted > 0)])
    np.testing.assert_allclose(fit.weights, np.bincount(fit.labels + 1, counted)[1:])
    init = None if data.ndim == 1 else fit.centers
    rest = km.cluster(
        data[~out],
        fit.k,
        weights=weights if weights is None else weights[~out],
        init=init,
        **options,
    )
    np.testing.assert_allclose(fit.centers, rest.centers, 1e-6, 1e-9)
    np.testing.assert_allclose(fit.costs, rest.costs, 1e-6)
    means = (pd.DataFrame(each.summary().to_dict()["mean"]) for each in (fit, rest))
    np.testing.assert_allclose(*means, 1e-6)


@pytest.mark.parametrize("mistakes", MISTAKES)
@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("outliers", [15, 0.01, 0.03])
@pytest.mark.parametrize("d", [1, 4])
def test_mistakes_take_no_centre_and_set_no_scale(mistakes, scale, outliers, d):
    rows, groups, is_bad = dirty(d + len(mistakes), mistakes, d=d)
    rows = rows * [1, 1000, 0.01, 5][:d] if scale else rows
    rows = rows[:, 0] if d == 1 else rows
    fit = km.cluster(rows, 5, scale=scale, outliers=outliers)
    assert fit.outliers[is_bad].all() and fit.outliers.sum() == (45 if outliers == 0.03 else 15)
    assert finds(fit.labels[~is_bad], groups[~is_bad]) and not fit.optimal
    check_trimmed(fit, rows, scale=scale)


@pytest.mark.parametrize(
    "options",
    [
        {"objective": "cosine"},
        {"log": True, "scale": True},
        {"importance": [4, 1, 0.5, 1], "scale": True},
        {"importance": [4, 1, 0.5, 1]},
        {"missing": "skip"},
        {"missing": "impute"},
        {"missing": "impute", "scale": True, "log": True},
    ],
    ids=str,
)
@pytest.mark.parametrize("is_weighted", [False, True])
def test_with_other_options(options, is_weighted):
    rows, _, is_bad = dirty(3)
    rng = np.random.default_rng(0)
    weights = rng.integers(4, size=len(rows)) * 1.0 if is_weighted else None
    if "missing" in options:
        rows[np.flatnonzero(~is_bad)[:9], 1] = np.nan
    fit = km.cluster(rows, 5, weights=weights, outliers=0.03, **options)
    assert fit.outliers[is_bad].all()
    check_trimmed(fit, rows, weights, **options)


@pytest.mark.parametrize(
    "options",
    [
        {"objective": "absolute"},
        {"objective": "kl"},
        {"objective": "itakura-saito"},
        {"log": True, "scale": True, "importance": [3]},
        {"missing": "skip"},
        {"missing": "impute"},
    ],
    ids=str,
)
@pytest.mark.parametrize("is_weighted", [False, True])
def test_one_column_with_other_options(options, is_weighted):
    rows, _, is_bad = dirty(4, d=1)
    values, rng = rows[:, 0], np.random.default_rng(0)
    weights = rng.integers(4, size=len(rows)) * 1.0 if is_weighted else None
    if "missing" in options:
        values[np.flatnonzero(~is_bad)[:9]] = np.nan
    fit = km.cluster(values, 5, weights=weights, outliers=0.03, **options)
    assert fit.outliers[is_bad].all()
    check_trimmed(fit, values, weights, **options)


def test_places_are_trimmed_by_km():
    rng = np.random.default_rng(1)
    places = np.array([[2.3, 48.9], [13.4, 52.5]])[rng.integers(2, size=400)]
    places += rng.normal(size=(400, 2)) / 10
    places[:4] = 0
    fit = km.cluster(places, 2, objective="geographic", outliers=4)
    assert fit.outliers[:4].all() and max(fit.summary().to_dict()["max_km"]) < 60
    check_trimmed(fit, places, objective="geographic")


@pytest.mark.parametrize("scale", [False, True])
def test_storage_order_threads_and_repeats_change_nothing(scale):
    rows, rng = dirty(5)[0].round(), np.random.default_rng(5)
    repeats, order = rng.integers(1, 4, len(rows)), rng.permutation(len(rows))
    options = {"outliers": 0.02, "scale": scale}
    fit = km.cluster(rows, 5, weights=repeats, **options)
    for data in rows.astype(np.float32), sparse.csr_array(rows), pd.DataFrame(rows):
        other = km.cluster(data, 5, weights=repeats, **options)
        np.testing.assert_array_equal(other.outliers, fit.outliers)
    other = km.cluster(rows[order], 5, weights=repeats[order], threads=1, **options)
    np.testing.assert_array_equal(other.centers, fit.centers)
    other = km.cluster(np.repeat(rows, repeats, axis=0), 5, **options)
    np.testing.assert_array_equal(other.outliers, np.repeat(fit.outliers, repeats))
    assert repeats[fit.outliers].sum() <= 0.02 * repeats.sum()


def test_equal_rows_go_or_stay_together_and_k_rows_always_stay():
    values = [*range(10)] * 10 + [500] * 3
    assert not km.cluster(values, 1, outliers=2).outliers.any()
    assert km.cluster(values, 1, outliers=4).outliers.sum() == 3
    for rows in [0] * 50 + [1] * 50 + [7], [[0, 0]] * 50 + [[1, 1]] * 50 + [[7, 0]]:
        fit = km.cluster(rows, 3, outliers=5)
        assert fit.k == 3 and fit.optimal and not fit.outliers.any()


@pytest.mark.parametrize("seed", range(30))
def test_the_reach_is_that_of_a_full_sort(seed):
    rng = np.random.default_rng(seed)
    distances, amounts = rng.integers(40, size=200) * 1.0, rng.lognormal(0, seed % 4, 200)
    most = rng.uniform(0, 0.3) * amounts.sum()
    least = min(x for x in distances if amounts[distances > x].sum() <= most)
    assert Quota(amounts, most, 1).reach(distances) == pytest.approx(least)


def least_cost(values, k, outliers):
    return min(
        km.cluster(np.delete(values, gone), k).cost
        for gone in itertools.combinations(range(len(values)), outliers)
    )


@pytest.mark.filterwarnings("ignore:k=")
def test_a_short_column_is_optimal_only_when_it_is():
    proven = 0
    for seed in range(60):
        rng = np.random.default_rng(seed)
        values, k, outliers = rng.lognormal(size=11).round(1 + seed % 3), 1 + seed % 3, 1 + seed % 2
        least, fit = least_cost(values, k, outliers), km.cluster(values, k, outliers=outliers)
        assert best_trimming(np.sort(values), k, outliers)[0] == pytest.approx(least)
        assert fit.optimal == (fit.cost == pytest.approx(least))
        proven += fit.optimal
    assert proven > 45


def test_a_short_column_takes_whole_weights_as_repeats():
    values, repeats = np.array([16, 14, 30, 30, 18, 26, 29]), [2, 1, 1, 2, 2, 2, 2]
    fit = km.cluster(values, 2, outliers=0.2, weights=repeats)
    assert fit.cost == pytest.approx(km.cluster(values.repeat(repeats), 2, outliers=0.2).cost)
    values, weights = [37, 25, 27, 35, 23, 31, 33, 9, 50], [1] * 8 + [0]
    assert km.cluster(values, 2, outliers=2, weights=weights).cost == 16


def test_a_column_that_stops_short_is_still_true_to_its_centres():
    values = np.random.default_rng(0).lognormal(size=100_000)
    fit = km.cluster(values, 10, outliers=0.3)
    np.testing.assert_array_equal(fit.is_outlier(values), fit.outliers)
    assert fit.cost == pytest.approx(np.square(fit.distances(values)[~fit.outliers]).sum())


def test_an_imputed_value_that_never_settles_is_not_called_optimal():
    values = [34, 25, 20, 10, 12, 1, 3, 0, np.nan]
    assert not km.cluster(values, 2, outliers=2, missing="impute").optimal


def test_sentinels_do_not_scale_a_constant_column():
    rows = dirty(7, count=0)[0]
    rows[:, 3] = np.where(np.arange(len(rows)) % 100, 1, 1e30)
    assert km.cluster(rows, 5, scale=True, outliers=20).is_outlier([[*rows[1, :3], 1e6]])


def test_a_column_spends_no_class_on_a_sentinel_even_where_that_costs_less():
    values = np.append(np.random.default_rng(0).normal(size=100), [999] * 4)
    fit = km.cluster(values, 12, outliers=4)
    assert fit.outliers[100:].all() and not fit.optimal


def test_a_second_search_frees_a_centre_that_the_first_spent(monkeypatch):
    rows, groups, is_bad = dirty(6, "far clumps")
    monkeypatch.setattr(screening, "isolation", lambda distinct, *_: np.arange(distinct.n) * 1.0)
    fit = km.cluster(rows, 5, outliers=15)
    assert finds(fit.labels[~is_bad], groups[~is_bad])


def test_the_first_guess_needs_no_second_search(monkeypatch):
    """A small true group lies further out than the mistakes."""
    monkeypatch.setattr(trimmed, "MOST_SEARCHES", 1)
    for seed in range(8):
        rows, groups, is_bad = dirty(seed, "far clumps", 6000, k=4, count=20)
        small = np.flatnonzero(~is_bad)[:25]
        rows[small, 0], groups[small] = rows[small, 0] + 1e5, 4
        fit = km.cluster(rows, 5, outliers=20)
        np.testing.assert_array_equal(fit.outliers, is_bad)


@pytest.mark.parametrize("options", [{}, {"scale": True, "importance": [1, 2, 1, 1]}], ids=str)
def test_the_rim_spares_passes_and_changes_nothing(monkeypatch, options):
    rows, passes, assign = dirty(13, n=30_000)[0], [], TrimmedStep.assign
    monkeypatch.setattr(TrimmedStep, "assign", lambda *given: passes.append(1) or assign(*given))
    fit = km.cluster(rows, 5, outliers=0.05, **options)
    assert len(passes) == 2
    monkeypatch.setattr(trimmed, "foreseen", lambda _: None)
    assert km.cluster(rows, 5, outliers=0.05, **options).cost == pytest.approx(fit.cost, 1e-4)
    assert len(passes) > 4


def test_small_groups_are_not_taken_for_far_clumps():
    rng = np.random.default_rng(0)
    groups = np.arange(3000) % 100
    rows = 20 * np.column_stack(divmod(groups, 10)) + rng.normal(size=(3000, 2))
    assert finds(km.cluster(rows, 100, outliers=0.03).labels, groups)


@pytest.mark.parametrize("seed", range(4))
def test_a_rare_flag_settles_as_outliers(seed):
    rows = dirty(seed, count=0)[0]
    rows[:, 3] = (np.arange(len(rows)) < 2) / 100
    fit = km.cluster(rows, 5, scale=True, outliers=2)
    assert fit.outliers[:2].all() and fit.distances(rows)[:2].min() > 10


@pytest.mark.parametrize("d", [1, 4])
@pytest.mark.parametrize("ending", ["json", "npz"])
def test_saving_lending_and_updating(tmp_path, d, ending):
    rows, _, is_bad = dirty(8, d=d)
    fit = km.cluster(rows, 5, scale=True, log=True, outliers=15)
    fit.save(tmp_path / f"model.{ending}")
    loaded = km.load(tmp_path / f"model.{ending}")
    assert str(loaded.summary()) == str(fit.summary())
    for model in loaded, pickle.loads(pickle.dumps(fit)), km.cluster(rows, 5, init=loaded):
        np.testing.assert_array_equal(model.is_outlier(rows), is_bad)
    with pytest.raises(AttributeError, match="is_outlier"):
        _ = loaded.outliers
    assert not km.cluster(rows, 5, init=loaded, outliers=0).outliers.any()
    newer = loaded.update(rows)
    np.testing.assert_array_equal(newer.outliers, is_bad)
    np.testing.assert_allclose(newer.centers, fit.centers)
    assert newer.sizes.tolist() == newer.weights.tolist() == (2 * fit.sizes).tolist()


@pytest.mark.parametrize("d", [1, 4])
def test_choosing_k_proofs_and_stability_ignore_them(d):
    rows, _, is_bad = dirty(9, d=d)
    fit = km.cluster(rows, "auto", scale=True, outliers=15)
    assert fit.k == km.choose_k(rows, range(2, 8), outliers=0.01).k == 5
    np.testing.assert_array_equal(fit.outliers, is_bad)
    assert fit.stability(rows, rounds=3).min() > 0.99
    proof = fit.prove(rows)
    assert proof.gap < 0.002 and "rows that were kept" in str(proof)


def test_the_estimator():
    rows, _, is_bad = dirty(10)
    for init in "k-means++", km.cluster(rows[~is_bad], 5).centers:
        model = km.KMeans(5, init=init, outliers=15).fit(rows)
        np.testing.assert_array_equal(model.outliers_, is_bad)
        assert model.score(rows) == pytest.approx(-model.inertia_)
        model.cluster_centers_ = model.cluster_centers_[::-1]
        np.testing.assert_array_equal(model.is_outlier(rows), is_bad)
    assert not hasattr(model, "partial_fit")


def test_the_summary_names_the_option_and_then_counts_them():
    rows, _, is_bad = dirty(11, n=5000, count=25)
    assert "outliers=0.01" in str(km.cluster(rows, 5, scale=True).summary())
    fit = km.cluster(rows, 5, scale=True, outliers=0.01)
    assert "outliers=" not in str(fit.summary()) and "weight" not in str(fit.summary())
    fields = fit.summary(rows).to_dict()
    assert sum(fields["outliers"]) == sum(fields["new_outliers"]) == 50
    np.testing.assert_allclose(fields["mean_cost"], fields["new_mean_cost"])
    assert not km.cluster(rows[~is_bad], 5).is_outlier(rows).any()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"outliers": -0.1}, "a share under 1"),
        ({"outliers": 1.5}, "whole number"),
        ({"outliers": np.nan}, "nan"),
        ({"outliers": True}, "True"),
        ({"outliers": "1%"}, "1%"),
        ({"outliers": 4}, "fewer than k=2 of the 5 rows"),
        ({"outliers": 1, "balance": True}, "cannot be combined with balance"),
    ],
)
@pytest.mark.parametrize("d", [1, 2])
def test_refusals(options, cause, d):
    with pytest.raises((TypeError, ValueError), match=cause):
        km.cluster(np.arange(5 * d).reshape(5, d), 2, **options)


def hard(seed):
    """Unequal groups in any units, with mistakes of many sizes, and perhaps gaps or a rare flag."""
    rng = np.random.default_rng(seed)
    n, d, k = 2000, rng.integers(2, 6), rng.choice([3, 6, 15, 40])
    sizes, count = rng.uniform(1, 6, k), rng.choice([4, 20, 60])
    groups = rng.choice(k, n, p=sizes / sizes.sum())
    middles = np.column_stack([12 * rng.permutation(k) for _ in range(d)])
    rows, bad = middles[groups] + rng.normal(size=(n, d)), rng.choice(n, count, False)
    if rng.random() < 0.3:
        rows[:, 0] = np.where(groups == 0, rows[:, 0] + 12, 0)
    rows[bad, rng.integers(d, size=count)] = 30 * k * 10.0 ** rng.choice([0, 1, 4, 9], count)
    rows *= 10.0 ** rng.integers(-3, 4, d)
    is_good = ~np.isin(np.arange(n), bad)
    if rng.random() < 0.3:
        rows[np.flatnonzero(is_good)[:100], -1] = np.nan
    options = {"scale": True, "missing": "impute"}
    fit = km.cluster(rows, k, outliers=int(count * rng.choice([1, 2])), **options)
    labels = km.cluster(rows[is_good], k, **options).labels
    return adjusted_rand_score(labels, fit.labels[is_good]) if fit.outliers[bad].all() else 0


@pytest.mark.parametrize("seed", [1, 11, 155, 267, 426, 439])
def test_hard_tables(seed):
    """Between them, they need every second look at the scale, and the rule for small groups."""
    assert hard(seed) > 0.98


def test_the_first_scale_is_near_that_of_the_clean_rows():
    """Or the screening would have to be done again."""
    rows, _, is_bad = dirty(12, "sentinels", count=60)
    dataset = Dataset(rows, None, read_options(scale=True, outliers=60))
    deviation = screening.Scaler(dataset, 5).scaling.deviation
    np.testing.assert_allclose(deviation, rows[~is_bad].std(axis=0), 0.2)
