import sqlite3

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import keenmeans as km

FACTORS = np.array([9, 1, 0.25])
ROWS = np.random.default_rng(0).lognormal(size=(400, 3)).round(3)
FRAME = pd.DataFrame(ROWS, columns=["spend", "visits", "age"])
NAMED = {"spend": 9, "age": 0.25}


def stretched(rows, scale=False, log=False):
    rows = np.log1p(rows) if log else rows
    return (rows / rows.std(axis=0) if scale else rows) * np.sqrt(FACTORS[: rows.shape[1]])


def cost_of(points, labels):
    return sum(points[labels == j].var(axis=0).sum() * (labels == j).sum() for j in {*labels})


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize("storage", [np.array, sparse.csr_array, da.from_array])
@pytest.mark.parametrize("d", [1, 3])
def test_it_is_the_fit_of_stretched_columns(scale, log, storage, d):
    rows, points = ROWS[:, :d], stretched(ROWS[:, :d], scale, log)
    fit = km.cluster(storage(rows), 3, scale=scale, log=log, importance=FACTORS[:d])
    assert fit.cost == pytest.approx(cost_of(points, np.asarray(fit.labels)), 1e-3)
    assert fit.cost == pytest.approx(km.cluster(points, 3).cost, 0.02)
    assert np.square(fit.distances(rows)).sum() == pytest.approx(fit.cost)
    np.testing.assert_array_equal(fit.predict(rows), fit.labels)


@pytest.mark.parametrize("options", [{}, {"scale": True}, {"balance": True}], ids=str)
def test_it_is_saved_lent_and_written_as_sql(tmp_path, options):
    frame = FRAME.assign(kind=np.array(["a", "b", "c"])[np.arange(400) % 3])
    fit = km.cluster(frame, 4, columns=list(frame), importance=NAMED | {"kind": 20}, **options)
    fit.save(tmp_path / "model.json")
    loaded = km.load(tmp_path / "model.json")
    np.testing.assert_array_equal(loaded.distances(frame), fit.distances(frame))
    again = km.cluster(frame, 4, init=loaded, **options)
    assert again.cost == pytest.approx(fit.cost) and "importance" in str(again.summary())
    assert ("scale" in str(again.summary())) == ("scale" in options)
    assert "importance" not in str(km.cluster(frame, 4, init=loaded, importance={}).summary())
    frame.to_sql("t", connection := sqlite3.connect(":memory:"), index=False)
    labels = [row[-1] for row in connection.execute(loaded.to_sql("t", dialect="sqlite"))]
    connection.close()
    assert labels == fit.labels.tolist()


def test_a_category_and_a_column_of_vectors_take_one_number():
    frame = pd.DataFrame({"v": list(ROWS[:, :2]), "kind": np.arange(400) % 3 == 0})
    fit = km.cluster(frame, 1, columns=["v", "kind"], scale=True, importance={"v": 2, "kind": 5})
    assert fit.cost == pytest.approx(400 * (2 + 2 + 5))


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("copies", [1, 400])
def test_streams(tmp_path, scale, copies):
    frame = pd.concat([FRAME] * copies)
    km.Stream(3, scale=scale, importance=NAMED).add(frame).save(tmp_path / "stream.npz")
    other = km.Stream(3, scale=scale, importance=NAMED).add(FRAME[:0])
    fit = km.load(tmp_path / "stream.npz").merge(other).fit()
    assert fit.cost / copies == pytest.approx(km.cluster(stretched(ROWS, scale), 3).cost, 0.02)
    assert np.square(fit.distances(FRAME)).sum() == pytest.approx(fit.cost / copies, 0.01)
    with pytest.raises(ValueError, match="differ in importance"):
        other.merge(km.Stream(3, scale=scale))


def test_the_estimator_takes_names_and_goes_on_in_batches():
    fit, model = km.cluster(FRAME, 3, importance=NAMED), km.KMeans(3, importance=NAMED).fit(FRAME)
    np.testing.assert_allclose(model.cluster_centers_, fit.centers)
    np.testing.assert_allclose(model.transform(FRAME).min(axis=1), fit.distances(FRAME))
    np.testing.assert_allclose(model.partial_fit(FRAME).cluster_centers_, fit.centers, 0.05)
    fresh = km.KMeans(3, importance=NAMED).partial_fit(FRAME)
    assert fresh.inertia_ == pytest.approx(fit.cost)
    model.cluster_centers_ = fit.centers + 1e-9
    np.testing.assert_array_equal(model.predict(FRAME), fit.labels)


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        (FRAME, {"importance": {"spent": 2}}, "'spent', but the columns in use are 'spend'"),
        (FRAME, {"importance": {"age": 2}, "columns": ["spend"]}, "columns in use"),
        (FRAME, {"importance": {"age": 0}}, "leave out"),
        (FRAME, {"importance": {"age": np.nan}}, "nan"),
        (FRAME, {"importance": {"age": "2"}}, "must be a number"),
        (FRAME, {"importance": 2}, "a number for each column"),
        (FRAME, {"importance": NAMED, "objective": "cosine"}, "importance cannot be combined"),
        (ROWS, {"importance": NAMED}, "columns have names"),
        (ROWS, {"importance": [1, 2]}, "each of the 3 columns"),
    ],
)
def test_refusals(data, options, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        km.cluster(data, 2, **options)
