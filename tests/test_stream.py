"""Streams, `partial_fit` and `update`."""

import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import keenmeans as km


def groups(n, d=4, k=8, seed=0):
    rng = np.random.default_rng(seed)
    truth = np.sort(rng.integers(0, k, n))
    return 20 + 3 * rng.normal(size=(k, d))[truth] + rng.normal(size=(n, d))


def fed(rows, k, size=4096, **options):
    stream = km.Stream(k, **options)
    for start in range(0, len(rows), size):
        stream.add(rows[start : start + size])
    return stream


@pytest.mark.parametrize("options", [{}, {"scale": True, "log": True}, {"objective": "cosine"}])
def test_sorted_rows_end_near_the_fit_in_memory(options):
    rows = groups(200_000) * [1, 100, 1, 1]
    rows[77_777:77_780] *= [1e3, 1, 1, 1]
    fit, whole = fed(rows, 9, **options).fit(), km.cluster(rows, 9, **options)
    true_cost = fit._model.spec.objective.row_costs(fit.distances(rows)).sum()
    assert true_cost <= fit.cost * (1 + 1e-9) <= 1.02 * true_cost
    assert true_cost <= 1.01 * whole.cost
    assert (fit.sizes.sum(), fit.sizes.min(), fit.labels.shape) == (
        len(rows),
        pytest.approx(whole.sizes.min(), 0.2),
        (0,),
    )


@pytest.mark.parametrize("log", [False, True])
def test_one_column(log, tmp_path):
    values = np.random.default_rng(0).lognormal(size=900_000)
    fit, whole = fed(values.round(2), 6, log=log).fit(), km.cluster(values.round(2), 6, log=log)
    assert (fit.optimal, fit.cost, fit.sizes.tolist()) == (
        True,
        pytest.approx(whole.cost),
        whole.sizes.tolist(),
    )
    fit = fed(np.sort(values), 6, log=log).fit()
    assert not fit.optimal
    assert fit.cost <= 1.0001 * km.cluster(values, 6, log=log).cost
    fit.save(tmp_path / "model.json")
    assert km.load(tmp_path / "model.json").summary().to_dict()["max"][-1] == values.max()


@pytest.mark.parametrize("name", ["state.npz", "state.json"])
@pytest.mark.parametrize("stop", [0, 1, 140_001])
def test_a_saved_stream_goes_on_to_the_same_bits(name, stop, tmp_path):
    rows, options = groups(300_000).astype(np.float32), {"half_life": 9000, "scale": True}
    stream = fed(rows[:stop], 5, **options)
    stream.save(tmp_path / name)
    loaded = km.load(tmp_path / name)
    assert np.array_equal(
        loaded.add(rows[stop:]).fit().centers, stream.add(rows[stop:]).fit().centers
    )


def test_a_stream_of_format_2_keeps_opening():
    stream = km.load(Path(__file__).parent / "models" / "format-2-stream.npz")
    assert stream.add(pd.DataFrame({"y": [4.0], "x": [3.0]})).fit().centers.tolist() == [
        [2, 3],
        [50, 60],
    ]


def test_a_bad_batch_changes_nothing():
    rows = groups(60_000)
    stream, spoilt = fed(rows[:100], 3), rows.copy()
    spoilt[-1, 2], before = np.nan, stream.fit().centers
    for batch, message in (spoilt, "row 59999, column 2"), (rows[:, :2], "has 4 columns"):
        with pytest.raises(ValueError, match=message):
            stream.add(batch)
    assert (stream.rows, stream.fit().centers.tolist()) == (100, before.tolist())
    fresh = km.Stream(1)
    with pytest.raises(ValueError, match="missing"):
        fresh.add([[np.nan, 1]])
    assert fresh.add([4, 6]).fit().centers.tolist() == [5]


def test_frames_weights_missing_values_and_single_rows():
    stream = km.Stream(2, missing="skip", columns=["x", "y"])
    for x, weight in (0, 1), (4, 3), (np.nan, 1), (90, 2), (1e6, 0):
        stream.add(pd.DataFrame({"y": [1.0], "note": ["a"], "x": [x]}), [weight])
    assert (stream.fit().centers.tolist(), stream.fit().weights.tolist()) == (
        [[3, 1], [90, 1]],
        [4, 2],
    )


def test_old_rows_fade():
    stream = km.Stream(1, half_life=1).add([8.0]).add([0.0, 1.0])
    assert stream.fit().centers[0] == pytest.approx((8 / 4 + 1) / 1.75)
    rows = np.vstack([groups(60_000), 100 + groups(60_000)])
    assert fed(rows, 2, half_life=500).fit().centers.min() > 100


def test_merging():
    rows = groups(80_000)
    merged = km.Stream(8).merge(fed(rows[:30_000], 8)).merge(fed(rows[30_000:], 8))
    assert (merged.rows, merged.fit().cost) == (
        80_000,
        pytest.approx(km.cluster(rows, 8).cost, rel=0.02),
    )
    for other, name in (
        (km.Stream(7), "k"),
        (km.Stream(8, scale=True), "scale"),
        (fed(rows[:9, :2], 8), "columns"),
    ):
        with pytest.raises(ValueError, match=f"differ in {name}"):
            merged.merge(other)


def test_memory_does_not_grow():
    rng, stream, peaks = np.random.default_rng(0), fed(groups(900_000), 8), []
    for count in 600, 1200:
        tracemalloc.start()
        for _ in range(count):
            stream.add(rng.normal(size=(4096, 4)))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


def test_batches_given_to_cluster_are_pointed_to_a_stream():
    batches = (np.ones((5, 2)) for _ in range(9))
    with pytest.raises(TypeError, match="Stream"):
        km.cluster(batches, 2)
    assert len(list(batches)) == 8


@pytest.mark.parametrize("d", [1, 3])
def test_partial_fit_keeps_the_numbers(d):
    rng, model = np.random.default_rng(0), km.KMeans(3)
    for middle in 0, 50, 100:
        model.partial_fit(middle + rng.normal(size=(200, d)))
    assert model.predict(np.full((1, d), 100.0)).tolist() == [2]
    model.partial_fit(-5000 + rng.normal(size=(200, d)))
    model.partial_fit(rng.normal(size=(900, d)))
    assert model.predict(np.array([[0.0] * d, [100.0] * d])).tolist() == [0, 2]
    assert model.labels_.tolist() == [0] * 900
    fitted = km.KMeans(2).fit([[0.0] * d, [2.0] * d, [50.0] * d]).partial_fit([[4.0] * d])
    assert fitted.cluster_centers_[:, 0].tolist() == [2, 50]


@pytest.mark.parametrize(
    ("d", "options"),
    [(1, {}), (1, {"log": True}), (4, {"scale": True}), (4, {"objective": "cosine"})],
)
def test_an_update_moves_only_the_clusters_that_gain_rows(d, options, tmp_path):
    rows = groups(20_000, d)
    old = km.cluster(rows, 8, **options)
    old.save(tmp_path / "model.json")
    fresh = rows[old.nearest(rows, 5)[3]]
    new = km.load(tmp_path / "model.json").update(fresh, weights=[2] * 5)
    assert (new.labels.tolist(), (new.sizes - old.sizes)[3], (new.weights - old.weights).sum()) == (
        [3] * 5,
        5,
        10,
    )
    assert np.array_equal(np.delete(new.centers, 3, 0), np.delete(old.centers, 3, 0))
    assert np.mean(new.predict(rows) == old.labels) > 0.999
    assert new.cost == pytest.approx(old.cost, rel=1e-4)
    new.save(tmp_path / "model.json")
    assert km.load(tmp_path / "model.json").cost == new.cost


def test_an_update_is_the_weighted_mean():
    import dask.array as da

    old, fresh = km.cluster([[0, 0], [2, 0], [50, 50]], 2), np.array([[7.0, 0]])
    for rows in fresh, da.from_array(fresh):
        new = old.update(rows, decay=0.5)
        assert (new.centers.tolist(), new.weights.tolist(), new.cost) == (
            [[4, 0], [50, 50]],
            [2, 0.5],
            19,
        )
    assert old.update([]).centers.tolist() == old.centers.tolist()
    with pytest.raises(ValueError, match="decay"):
        old.update(fresh, decay=0)


def three_groups():
    chance = np.random.default_rng(0)
    return pd.DataFrame(
        chance.normal(size=(600, 2)) + chance.integers(0, 3, (600, 1)) * 10, None, ["a", "b"]
    )


def test_an_empty_stream_keeps_its_options_in_a_merge():
    start, other = np.array([[20, 20], [0, 0], [10, 10]]), km.Stream(3).add(three_groups())
    assert km.Stream(3, init=start).merge(other).fit().centers == pytest.approx(start, abs=0.5)
    assert km.Stream(3, columns=["a"]).merge(km.Stream(3)).add(three_groups()).fit().columns == (
        "a",
    )
    with pytest.raises(ValueError, match="differ in columns"):
        km.Stream(3, columns=["a"]).merge(other)


def test_batches_without_values_say_nothing_of_the_columns():
    table = three_groups().assign(a=lambda own: pd.to_datetime(own.a, unit="D"))
    empty = [
        pd.DataFrame(),
        pd.DataFrame(columns=["a", "b"]),
        pd.DataFrame([{"a": None, "b": 1.0}]),
    ]
    stream = km.Stream(3, missing="skip", scale=True)
    for batch in *empty, table, *empty:
        stream.add(batch)
    assert np.array_equal(stream.fit().centers, km.cluster(table, 3, scale=True).centers)
    assert stream.fit().predict(empty[1]).shape == (0,)


def test_a_stream_whose_rows_have_all_faded_says_so():
    stream = km.Stream(3, half_life=5).add(three_groups())
    with pytest.raises(ValueError, match="faded"):
        stream.add(np.zeros((6000, 2)), np.zeros(6000)).fit()


@pytest.mark.parametrize("factor", [1e-4, 1e3])
def test_a_scaled_stream_follows_a_change_of_units(factor):
    chance, n = np.random.default_rng(1), 300_000
    rows = 6 * chance.normal(size=(40, 2))[chance.integers(0, 40, n)] + chance.normal(size=(n, 2))
    rows[180_000:, 0] *= factor
    weights = np.exp2(np.arange(1 - n, 1) / 10_000)
    fit = km.Stream(40, scale=True, half_life=10_000).add(rows).fit()
    best = km.cluster(rows, 40, weights=weights, scale=True)
    assert weights @ np.square(fit.distances(rows)) < 1.01 * best.cost


def test_partial_fit_goes_on_from_replaced_centres():
    rows = three_groups().to_numpy()
    for estimator in km.KMeans(3).fit(rows), km.KMeans(3).partial_fit(rows):
        for centers in [[20, 20], [0, 0], [10, 10.0]], None:
            estimator.cluster_centers_ = np.array(centers or estimator.cluster_centers_[::-1])
            before = estimator.predict(rows)
            assert np.array_equal(estimator.partial_fit(rows).predict(rows), before)


def test_an_update_names_a_cluster_that_has_faded():
    table = three_groups()
    with pytest.warns(UserWarning, match="cluster 2 has next to no weight"):
        km.cluster(table, 3).update(table[table.a < 15], decay=0.001)
