"""Size limits hold for whole rows, through every interface, and as the model goes on."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import linear_sum_assignment

import keenmeans as km
from benchmarks.limited_shapes import draw_limited
from tests import naive
from tests.databases import DIALECTS, labels_in


def means_of(rows, labels, weights):
    groups = (labels == j for j in range(labels.max() + 1))
    return np.array([np.average(rows[own], axis=0, weights=weights[own]) for own in groups])


def stops_with_big_accounts(seed, n=60):
    chance = np.random.default_rng(seed)
    stops = pd.DataFrame({"lon": chance.uniform(0, 5, n), "lat": chance.uniform(45, 50, n)})
    return stops, np.append([n] * 3, chance.integers(1, 6, n - 3))


def bins_for_heaviest_first(weights, room):
    loads = []
    for weight in sorted(weights, reverse=True):
        place = next((j for j, load in enumerate(loads) if load + weight <= room), len(loads))
        loads[place : place + 1] = [sum(loads[place : place + 1]) + weight]
    return len(loads)


@pytest.mark.parametrize("seed", range(60))
def test_a_capacity_holds_whenever_heaviest_first_would_meet_it(seed):
    chance = np.random.default_rng(seed)
    n = chance.integers(5, 120)
    weights, rows = chance.integers(1, [8, 40, 100][seed % 3], n), chance.random((n, 1 + seed % 3))
    room = int(weights.max() * chance.uniform(1, 3))
    k = bins_for_heaviest_first(weights, room)
    fit = km.cluster(rows, k, weights=weights, max_size=room)
    assert np.bincount(fit.labels, weights).max() <= room
    assert np.allclose(fit.centers, means_of(rows, fit.labels, weights))
    assert np.array_equal(fit.predict(rows), fit.labels)


def test_two_vans_are_filled_by_neighbours():
    stops = [[0, 0], [0, 1], [1, 0], [9, 9], [9, 8]]
    assert km.cluster(stops, 2, weights=[6, 6, 2, 1, 1], max_size=10).weights.tolist() == [8, 8]


def test_mending_beats_packing_blindly():
    chance = np.random.default_rng(0)
    rows, weights = chance.random((300, 2)), chance.integers(1, 30, 300)
    fit = km.cluster(rows, 25, weights=weights, max_size=np.ceil(1.01 * weights.sum() / 25))
    assert fit.cost < 1.4 * km.cluster(rows, 25, weights=weights).cost


@pytest.mark.parametrize("seed", range(40))
def test_seeded_shapes_keep_their_limits_and_labels(seed):
    _, rows, k, weights, limits = draw_limited(seed, 1 << 14)
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        fit = km.cluster(rows, k, weights=weights, effort="fast", **limits)
    if weights is not None and any("misses" in str(each.message) for each in seen):
        return
    assert np.all(fit.weights >= limits.get("min_size", 0) * (1 - 1e-9))
    assert np.all(fit.weights <= limits.get("max_size", np.inf) * (1 + 1e-9))
    if weights is None and "balance" in limits:
        slack = 0.1 * fit.sizes.mean() * (limits["balance"] is not True)
        assert np.abs(fit.sizes - fit.sizes.mean()).max() <= max(slack, 0.9999)
    dense = rows.toarray() if sparse.issparse(rows) else rows
    _, places, counts = np.unique(dense, axis=0, return_inverse=True, return_counts=True)
    assert np.array_equal(
        *(own[counts[places.ravel()] == 1] for own in (fit.predict(rows), fit.labels))
    )


@pytest.mark.parametrize("limits", [{"balance": True}, {"max_size": 30}, {"min_size": 24}])
def test_weights_of_one_are_no_weights(limits):
    rows = np.random.default_rng(0).integers(0, 3, (200, 2))
    plain, weighted = (km.cluster(rows, 8, weights=w, **limits) for w in (None, np.ones(200)))
    assert np.array_equal(plain.labels, weighted.labels)


@pytest.mark.parametrize("objective", ["squared", "cosine", "geographic"])
@pytest.mark.parametrize("seed", range(6))
def test_every_interface_gives_the_fitted_labels(seed, objective, run):
    stops, demand = stops_with_big_accounts(seed)
    limits = {"balance": True} if seed % 2 else {"max_size": demand.sum() / 3.8}
    scale = {"scale": True} if objective == "squared" and seed % 3 else {}
    fit = km.cluster(stops, 4, weights=demand, objective=objective, **limits, **scale)
    fit.save(path := f"model.{['json', 'npz'][seed % 2]}")
    loaded = km.load(path)
    stops.to_csv("stops.csv", index=False)
    assert not run(f"predict {path} stops.csv -o labels.npy").status
    found = [loaded.predict(stops), loaded.predict(stops, top=2)[:, 0], np.load("labels.npy")]
    found += [labels_in(dialect, loaded, stops) for dialect in DIALECTS]
    assert (np.array(found) == fit.labels).all()
    assert np.array_equal(loaded.profile(stops, weights=demand).sizes, fit.sizes)
    if not scale:
        estimator = km.KMeans(4, objective=objective, **limits).fit(stops, sample_weight=demand)
        assert np.array_equal(estimator.predict(stops), estimator.labels_)


def test_a_pin_is_only_its_own_spot():
    stops, demand = stops_with_big_accounts(0, 400)
    fit = km.cluster(stops, 30, weights=np.minimum(demand, 30), max_size=44)
    near = pd.concat([stops + step for step in (0, 1e-6, -1e-3)], ignore_index=True)
    assert (fit.predict(stops + 1e-6) != fit.labels).any()
    for dialect in DIALECTS:
        assert np.array_equal(labels_in(dialect, fit, near), fit.predict(near))


def test_a_far_row_leaves_the_others_their_labels():
    rows = np.random.default_rng(1).normal(size=(1000, 2))
    rows[0, 0] = 9_999_999_999
    fit = km.cluster(rows, 5, min_size=50)
    assert np.array_equal(fit.predict(rows), fit.labels)


@pytest.mark.parametrize("d", [1, 2])
def test_profiles_and_reports_of_parted_rows_use_the_labels(d, tmp_path):
    rows = np.repeat([[1.0, 1], [9, 9]], [50, 10], axis=0)[:, :d]
    fit = km.cluster(rows, 3, balance=True)
    assert fit.profile(rows).sizes.tolist() == [20, 20, 20]
    assert sorted(fit.profile(rows[:50]).sizes) == [0, 0, 50]
    fit.report(rows, tmp_path / "page.html")
    assert "33.3%" in (tmp_path / "page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("d", [1, 3])
def test_balance_within_a_share_and_its_prices(d):
    rows = np.random.default_rng(0).lognormal(size=(1000, d))
    near, equal = (km.cluster(rows, 5, balance=share) for share in (0.1, True))
    assert (near.sizes.min(), near.sizes.max()) == (180, 220)
    assert near.cost < equal.cost
    costs = np.square(rows[:, None] - near.centers).sum(axis=2)
    assert np.array_equal((costs + near.prices).argmin(axis=1), near.labels)
    assert km.cluster(rows, 5).prices is None
    assert np.histogram(rows[:, 0], km.breaks(rows[:, 0], 5, balance=0.1))[0].min() >= 179


def test_a_share_is_no_limit_on_rows():
    with pytest.raises(ValueError, match="counts rows, and is no share"):
        km.cluster(np.arange(100), 4, min_size=0.05)


def test_stability_under_tight_limits():
    rows = np.random.default_rng(0).random((30, 2))
    assert len(km.cluster(rows, 3, min_size=[1, 1, 27]).stability(rows, rounds=4)) == 3


@pytest.mark.parametrize("d", [1, 2])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_new_rows_go_where_there_is_room(d, is_weighted, tmp_path):
    chance = np.random.default_rng(0)
    rows, new = chance.random((100, d)), 0.2 * chance.random((18, d))
    weights, more = (np.full(len(x), 1.5) if is_weighted else None for x in (rows, new))
    room = 45 if is_weighted else 30
    km.cluster(rows, 4, weights=weights, max_size=room).save(tmp_path / "model.json")
    fit = km.load(tmp_path / "model.json")
    later = fit.update(new, weights=more)
    assert later.weights.max() <= room
    assert np.array_equal(later.sizes, fit.sizes + np.bincount(later.labels, minlength=4))
    assert np.array_equal(later.predict(new), later.labels)
    every, labels = np.vstack([rows, new]), np.append(fit.predict(rows), later.labels)
    assert np.allclose(later.centers, means_of(every, labels, np.ones(118)))
    assert later.cost == pytest.approx(room / 30 * np.square(every - later.centers[labels]).sum())
    with pytest.raises(ValueError, match=r"there is room for \d+ - \d+ = [23] "):
        later.update(new, weights=more)
    assert later.update(new, weights=more, decay=0.5).weights.max() <= room


@pytest.mark.parametrize("balance", [True, 0.1])
def test_updates_keep_the_balance(balance):
    chance = np.random.default_rng(0)
    fit = km.cluster(chance.random((200, 2)), 5, balance=balance)
    for n in 1, 7, 300:
        fit = fit.update(0.3 * chance.random((n, 2)))
        slack = 0.1 * fit.sizes.mean() * (balance is not True)
        assert np.abs(fit.sizes - fit.sizes.mean()).max() <= max(slack, 0.9999)


@pytest.mark.parametrize("limits", [{"max_size": 5}, {"balance": 0.5}])
def test_an_update_after_equal_values_were_parted(limits, tmp_path):
    later = km.cluster([1] * 6 + [5] * 3, 3, **limits).update([2, 2.1])
    later.save(tmp_path / "model.json")
    assert np.array_equal(km.load(tmp_path / "model.json").weights, later.sizes)


def test_limits_stay_with_fewer_clusters_than_were_asked_for():
    with pytest.warns(UserWarning, match="only 2 clusters"):
        fit = km.cluster([1] * 6 + [5] * 3, 3, max_size=[6, 6, 6])
    with pytest.raises(ValueError, match="there is room for 12 - 9 = 3 rows"):
        fit.update([1] * 50)


def test_a_cosine_update_adds_each_row_where_it_is_labelled():
    for seed in range(130, 140):
        chance = np.random.default_rng(seed)
        fit = km.cluster(chance.normal(size=(30, 3)), 3, objective="cosine")
        later = fit.update(chance.normal(size=(5, 3)))
        assert np.allclose(later.weights, later.sizes)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_sql_follows_new_pins_and_parted_rows(dialect):
    values = pd.DataFrame({"x": [14.0, 17, 12, 10]})
    fit = km.cluster(values, 2, weights=[4, 3, 2, 1], balance=True)
    fit = fit.update(values, weights=[1, 2, 3, 4])
    assert np.array_equal(labels_in(dialect, fit, values), fit.labels)
    rows = pd.DataFrame([[0.3, 1.6]] * 3 + [[1.2, 1.8]] * 3 + [[1, 1.2]] * 2, columns=["x", "y"])
    fit = km.cluster(rows, 2, balance=True)
    assert np.array_equal(labels_in(dialect, fit, rows), fit.predict(rows))


@pytest.mark.parametrize("seed", range(5, 25))
def test_weighted_limits_do_not_depend_on_the_row_order(seed):
    chance = np.random.default_rng(seed)
    rows, weights = chance.normal(size=(20, 2)), chance.integers(1, 8, 20) * [1, 0.1][seed % 2 - 1]
    one, other = (km.cluster(rows[::s], 4, weights=weights[::s], balance=True) for s in (1, -1))
    assert np.array_equal(one.labels, other.labels[::-1])


def test_small_fast_fits_end_at_the_means():
    rows = np.random.default_rng(28).normal(size=(200, 2))
    fit = km.cluster(rows, 4, balance=True, effort="fast")
    assert np.allclose(fit.centers, means_of(rows, fit.labels, np.ones(200)))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_choosing_k_under_limits():
    values = np.random.default_rng(0).normal(size=60)
    assert km.cluster(values, "auto", balance=True, weights=np.arange(60) % 3).k > 1
    assert km.cluster(values, "auto", max_size=[10, 30, 30]).k == 3
    with pytest.raises(ValueError, match="1 × 61 = 61 is more than the 60 rows"):
        km.cluster(values, "auto", min_size=61)
    with pytest.raises(ValueError, match="the lightest row weighs 2"):
        km.cluster(values, 3, weights=np.full(60, 2), max_size=[1, 150, 150])


def test_territories_are_described_in_kilometres(run):
    stops, demand = stops_with_big_accounts(0)
    fit = km.cluster(stops, 4, weights=demand, balance=True, objective="geographic")
    distances, fields = fit.distances(stops), fit.summary().to_dict()
    assert fields["mean_km"] == pytest.approx(means_of(distances, fit.labels, demand))
    assert fields["max_km"] == pytest.approx([distances[fit.labels == j].max() for j in range(4)])
    stops.assign(demand=demand).to_csv("stops.csv", index=False)
    command = "cluster stops.csv -k 4 --objective geographic --weights demand --balance-within 0.2"
    shown = run(command).out
    assert all(word in shown for word in ("workload", "mean km", "max km"))
    assert "cost" not in shown
    assert "max_km" in json.dumps(json.loads(run(command + " --json").out))


@pytest.mark.parametrize(
    ("part", "idle", "shape", "k", "effort"),
    [
        (
            "search.under_limits._better_start",
            lambda _, guess, work: guess,
            (9000, 2),
            3000,
            "fast",
        ),
        ("search.under_limits.LOOSE_STEPS", 1, (12_000, 12), 400, "default"),
        ("search.under_limits._by_trades", lambda _, guess, *rest: guess, (600, 8), 200, "default"),
        ("fit.priced.anneals_under_limits", lambda facts: False, (30_000, 64), 200, "default"),
    ],
)
def test_each_part_of_the_search_pays(part, idle, shape, k, effort, monkeypatch):
    rows = np.random.default_rng(0).lognormal(0, 1 if shape[1] == 2 else 0.1, shape)
    whole = km.cluster(rows, k, balance=True, effort=effort).cost
    monkeypatch.setattr(f"keenmeans.{part}", idle)
    assert whole < 0.999 * km.cluster(rows, k, balance=True, effort=effort).cost


def test_pairs_come_near_the_best_matching():
    rows = np.random.default_rng(0).normal(size=(400, 5))
    costs = naive.squared_distances(rows, rows) + 1e9 * np.eye(400)
    bound = costs[linear_sum_assignment(costs)].sum() / 4
    assert km.cluster(rows, 200, balance=True).cost < 1.08 * bound


def test_rows_too_dense_for_annealed_prices_still_end_well():
    chance = np.random.default_rng(0)
    rows = chance.normal(size=(20_000, 64)) * np.where(np.arange(20_000) < 8000, 0.01, 1)[:, None]
    rows[:8000, 0] += 10
    fit = km.cluster(rows, 100, balance=True)
    assert fit.cost < 1.005 * km.cluster(rows[8000:], 60, balance=True).cost
