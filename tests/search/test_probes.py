"""Rows that measure only their nearest groups of centres."""

import dask.array as da
import numpy as np
import pytest
from scipy import sparse

import keenmeans as km
from keenmeans.data.rows import DenseRows
from keenmeans.distance.routing import RoutedAssigner, Routing
from keenmeans.search.anneal import batches
from keenmeans.transform import Transform
from tests import naive

K = 2048


@pytest.fixture(scope="module")
def rows():
    chance = np.random.default_rng(0)
    topics = chance.normal(size=(60, 50))
    return (topics[chance.integers(0, 60, 12_000)] + 0.6 * chance.normal(size=(12_000, 50))).astype(
        "f4"
    )


@pytest.mark.parametrize("margin", [0, 0.3, 1e9])
@pytest.mark.parametrize(("d", "k", "count"), [(17, 90, 3), (100, 700, 5), (300, 1500, 60)])
def test_rows_get_the_nearest_centres_of_the_groups_within_the_margin(d, k, count, margin):
    chance = np.random.default_rng(d)
    middles = chance.normal(size=(count, d))
    centers, points = (middles[np.arange(n) % count] + chance.normal(size=(n, d)) for n in (k, 301))
    homes, to_middles = (
        naive.squared_distances(centers, middles).argmin(1),
        naive.squared_distances(points, middles),
    )
    is_probed = to_middles <= (1 + margin) * to_middles.min(axis=1, keepdims=True)
    squares = np.where(is_probed[:, homes], naive.squared_distances(points, centers), np.inf)
    assigner = RoutedAssigner(centers, Routing(middles, margin))
    found, longer = (assigner.ranked(DenseRows(points, Transform(), 2), top) for top in (3, 40))
    taken = np.take_along_axis(squares, found, axis=1)
    assert np.mean(np.isclose(taken, np.sort(squares)[:, :3], rtol=0.01)) > 0.98
    assert np.array_equal(longer[:, 0], found[:, 0])
    assert (np.diff(np.sort(longer)) > 0).all()


def test_probing_costs_little_and_labels_stay_exact(rows, monkeypatch):
    calls, probe = [], batches.label_by_probes
    monkeypatch.setattr(batches, "label_by_probes", lambda *given: calls.append(probe(*given)))
    fit = km.cluster(rows, K)
    assert calls
    assert np.array_equal(
        fit.labels[:500], naive.squared_distances(rows[:500], fit.centers).argmin(1)
    )
    monkeypatch.setattr("keenmeans.fit.planner.FEWEST_PROBED", 10**9)
    assert fit.cost < 1.004 * km.cluster(rows, K).cost


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"effort": "fast"},
        {"objective": "cosine"},
        {"scale": True, "weights": 1.0 * (np.arange(12_000) % 5)},
    ],
)
def test_an_approximate_model_keeps_its_labels(rows, options, tmp_path):
    fit = km.cluster(rows, K, approximate=True, threads=1, **options)
    assert fit._model.routing is not None
    assert np.array_equal(
        km.cluster(rows, K, approximate=True, threads=3, **options).labels, fit.labels
    )
    fit.save(tmp_path / "model.npz")
    loaded = km.load(tmp_path / "model.npz")
    assert np.array_equal(loaded.predict(rows), fit.labels)
    for some in rows[:1], rows[:99].astype(float), sparse.csr_array(rows[:99]):
        assert np.array_equal(loaded.predict(some, top=2)[:, 0], fit.labels[: some.shape[0]])
    assert np.array_equal(np.bincount(fit.labels), fit.sizes)
    costs = fit.distances(rows) ** (1 if "objective" in options else 2)
    assert fit.cost == pytest.approx((costs * options.get("weights", 1)).sum())
    assert fit.cost < 1.04 * km.cluster(rows, K, **options).cost
    later = fit.update(rows[:3000] + np.float32(0.1))
    assert np.allclose(later.weights - fit.weights, np.bincount(later.labels, minlength=K))


def test_approximate_on_chunks_with_limits_and_far_rows(rows):
    fit = km.cluster(da.from_array(rows, (5000, 50)), K, approximate=True, effort="fast")
    assert np.array_equal(np.bincount(fit.labels.compute()), fit.sizes)
    assert np.array_equal(fit.predict(rows), fit.labels.compute())
    far = 1e12 * rows[:3].astype(float)
    assert np.array_equal(fit.predict(far), naive.squared_distances(far, fit.centers).argmin(1))
    with pytest.raises(ValueError, match="row 0, column 0 is missing"):
        fit.predict(np.full((1, 50), np.nan))
    assert np.ptp(km.cluster(rows, K, approximate=True, balance=True, effort="fast").sizes) == 1


def test_a_cosine_model_stores_its_centres_once(rows, tmp_path):
    km.cluster(rows[:500], 8, objective="cosine").save(tmp_path / "model.npz")
    with np.load(tmp_path / "model.npz") as arrays:
        assert "points" not in arrays
