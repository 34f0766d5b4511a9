"""The filters against float64 distances."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import keenmeans as km
from keenmeans.base.arrays import plain
from keenmeans.data.rows import DenseRows
from keenmeans.distance.assigner import Assigner
from keenmeans.transform import Transform
from tests import naive


def hostile(kind, n, d, k, rng):
    rows = rng.normal(size=(n + k, d))
    if kind == "offset":
        rows += 1e9
    elif kind == "giant feature":
        rows[:, 0] *= 1e5
    elif kind == "ties":
        rows = rng.integers(0, 2, rows.shape).astype(float)
    elif kind == "near ties":
        rows[n:] = rows[-1] + 1e-6 * rows[n:]
    elif kind == "lengths":
        rows *= 10.0 ** rng.integers(-25, 25, (n + k, 1))
    elif kind == "one sign":
        rows = np.abs(rows[:, :1]) + 0.01 * rows
    elif kind == "far rows":
        rows[:n] *= 1e40
    return rows[:n], rows[n:]


KINDS = "plain", "offset", "giant feature", "ties", "near ties", "lengths", "one sign", "far rows"


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("d", "k"), [(3, 40), (12, 40), (33, 65), (300, 130), (40, 1500), (4500, 30)]
)
def test_ranks_are_those_of_float64(kind, d, k):
    rows, centers = hostile(kind, 103, d, k, np.random.default_rng(d))
    assigner, table = Assigner(centers), np.sqrt(naive.squared_distances(rows, centers))
    for top in 1, 2, 16:
        found = assigner.ranked(DenseRows(rows, Transform(), 2), top)
        assert np.array_equal(
            found, assigner.decide(lambda i: plain(rows[i]), np.arange(103), 1, top)
        )
        assert np.allclose(np.take_along_axis(table, found, 1), np.sort(table)[:, :top], 1e-12, 0)


def test_bytes_decide_ordinary_rows_alone():
    rows, centers = hostile("plain", 500, 200, 700, np.random.default_rng(0))
    assert Assigner(centers).by_bytes(plain(rows), np.empty(500 * 4, np.int32)) == 0


@pytest.mark.parametrize("options", [{}, {"objective": "cosine"}, {"scale": True}])
@pytest.mark.parametrize("n", [1, 50, 400])
@pytest.mark.parametrize("top", [None, 1, 5, 40])
def test_distances_come_with_the_labels(options, n, top):
    rows = np.random.default_rng(0).normal(size=(400, 48)).astype(np.float32)
    fit = km.cluster(rows, 40, effort="fast", **options)
    model = fit._model
    table = np.sqrt(naive.squared_distances(model.spec.transform.apply(rows[:n]), model.points))
    table = table**2 / 2 if "objective" in options else table
    labels, distances = fit.predict(rows[:n], top=top, return_distances=True)
    pick = np.s_[:, 0] if top is None else np.s_[:, :top]
    assert np.array_equal(labels, table.argsort(axis=1)[pick])
    assert np.allclose(distances, np.sort(table)[pick], atol=1e-12)
    assert np.array_equal(fit.predict(rows[:n], top=top), labels)


def test_a_missing_row_among_few():
    rows = np.random.default_rng(0).normal(size=(200, 48))
    queries = np.vstack([rows[0], np.full(48, np.nan)])
    fit = km.cluster(rows, 30, missing="skip")
    labels, distances = fit.predict(queries, top=2, return_distances=True)
    assert (labels[0, 0], *labels[1], np.isnan(distances).sum()) == (fit.labels[0], -1, -1, 2)
    with pytest.raises(ValueError, match="row 1, column 0 is missing"):
        km.cluster(rows, 30).predict(queries)


def test_many_threads_query_one_model(tmp_path):
    rows = np.random.default_rng(0).normal(size=(3000, 64))
    fit = km.cluster(rows, 100, effort="fast")
    fit.save(tmp_path / "model.npz")
    with ThreadPoolExecutor(8) as pool:
        found = pool.map(km.load(tmp_path / "model.npz").predict, np.split(rows, 300))
    assert np.array_equal(np.concatenate(list(found)), fit.labels)
