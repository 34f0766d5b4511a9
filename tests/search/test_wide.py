"""Planted groups in many columns, stored densely and sparsely."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer

import keenmeans as km
from keenmeans.data.entries import entries_of
from keenmeans.distance import products
from keenmeans.lloyd import partition
from tests import naive


def topics(sizes, d, seed):
    """TF-IDF rows in which half of the words come from the row's own topic, and those topics."""
    rng, truth = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    shape, counts = (len(truth), 60), np.zeros((len(truth), d))
    common = np.minimum(rng.zipf(1.2, shape), d // 2) - 1
    own = d // 2 + truth[:, None] * (d // 2 // len(sizes)) + rng.integers(0, 40, shape)
    words = np.where(rng.random(shape) < 0.5, own, common)
    np.add.at(counts, (np.arange(len(truth))[:, None], words), 1)
    return TfidfTransformer().fit_transform(counts).toarray(), truth


def planted_cost(rows, truth):
    return sum(rows[truth == j].var(axis=0).sum() * (truth == j).sum() for j in set(truth))


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("sizes", [[40] * 50, [8, 20, 90] * 10, [30] * 4], ids=len)
def test_topics_are_found(store, sizes):
    rows, truth = topics(sizes, 4000, len(sizes))
    fit = km.cluster(store(rows), len(sizes))
    assert fit.cost <= 1.005 * planted_cost(rows, truth)
    assert np.array_equal(fit.predict(store(rows)), fit.labels)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("k", "d", "spread"), [(200, 32, 3), (40, 150, 1), (12, 3000, 0.3)])
def test_unequal_groups_are_found(store, k, d, spread):
    rng = np.random.default_rng(d)
    truth = np.repeat(np.arange(k), rng.choice([6, 20, 70], k))
    rows = spread * rng.normal(size=(k, d))[truth] + rng.normal(size=(len(truth), d))
    assert km.cluster(store(rows), k).cost <= 1.005 * planted_cost(rows, truth)


@pytest.mark.parametrize("options", [{}, {"objective": "cosine"}, {"scale": True}])
def test_the_same_bits_on_any_threads_and_in_any_order(options):
    rng = np.random.default_rng(0)
    rows = sparse.random(6000, 3000, density=0.02, format="csr", random_state=rng)
    order, fit = rng.permutation(6000), km.cluster(rows, 12, threads=1, **options)
    other = km.cluster(rows[order], 12, threads=3, **options)
    assert np.array_equal(fit.centers, other.centers)
    assert np.array_equal(fit.labels[order], other.labels)


def test_no_single_sparse_row_is_better_off_next_door():
    rows = sparse.random(300, 900, density=0.03, random_state=np.random.default_rng(0)).tocsr()
    assert naive.best_single_move(rows.toarray(), km.cluster(rows, 9).labels) <= 1e-5


def test_wide_groups_too_tight_for_float32():
    rng, truth = np.random.default_rng(0), np.arange(120) % 4
    rows = rng.normal(size=(4, 500))[truth] + 0.1 * rng.normal(size=(120, 500))
    labels = km.cluster(rows + 1e9 * (truth[:, None] % 2), 4).labels
    assert len(set(zip(labels, truth, strict=True))) == 4


@pytest.mark.parametrize("options", [{}, {"log": True, "scale": True}, {"objective": "cosine"}])
def test_unused_columns_change_nothing(options, tmp_path):
    rows = sparse.csr_array(topics([30] * 4, 400, 0)[0])
    padded = sparse.csr_array((rows.data, rows.indices * 7, rows.indptr), (120, 3000))
    start = padded[:4].toarray() + np.random.default_rng(0).random((4, 3000)) / 30
    for init in None, start:
        fit, dense = (
            km.cluster(data, 4, init=init, **options) for data in (padded, padded.toarray())
        )
        assert np.array_equal(fit.labels, dense.labels)
        assert fit.centers == pytest.approx(dense.centers)
        fit.save(tmp_path / "model.json")
        assert km.load(tmp_path / "model.json").distances(start) == pytest.approx(
            dense.distances(start)
        )
        assert fit.distances(sparse.csr_array(start)) == pytest.approx(dense.distances(start))


def test_memory_follows_the_columns_in_use():
    rows = sparse.random(2000, 2**20, density=2e-5, random_state=np.random.default_rng(0)).tocsr()
    km.cluster(rows[:50, :9000], 2)
    tracemalloc.start()
    fit = km.cluster(rows, 20, threads=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.3 * fit.centers.nbytes


def test_stored_zeros_change_nothing():
    rows = np.random.default_rng(0).integers(0, 3, (300, 40)).astype(float)
    padded = sparse.csr_array(rows + 1)
    padded.data -= 1
    one, other = (km.cluster(m, 20, effort="fast").labels for m in (sparse.csr_array(rows), padded))
    assert np.array_equal(one, other)
    assert padded.nnz == rows.size


@pytest.mark.parametrize(("d", "k"), [(1500, 100), (500, 200)])
def test_tied_moves_are_not_made(d, k, monkeypatch):
    sweeps, sweep = [], partition.Partition.sweep
    monkeypatch.setattr(partition.Partition, "sweep", lambda self: sweeps.append(1) or sweep(self))
    assert km.cluster(np.eye(d), k).cost == pytest.approx(d - k)
    assert len(sweeps) < 100


@pytest.mark.parametrize("density", [0.01, 0.3, 1])
def test_products_match_matrices(density):
    rng = np.random.default_rng(0)
    rows = sparse.random(70, 90, density=density, format="csr", random_state=rng)
    entries = entries_of(rows.indptr, rows.indices, rows.data)
    table, out, back = rng.random((90, 32)), np.empty((70, 32)), np.zeros((90, 32))
    products.multiply(entries, table, out)
    for low, high in (0, 1), (1, 37), (37, 90):
        products.add_transposed(entries, out, low, high, back)
    assert out == pytest.approx(rows @ table)
    assert back == pytest.approx(rows.T @ out)
