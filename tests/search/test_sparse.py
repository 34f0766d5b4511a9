import tracemalloc

import numpy as np
import pytest
from scipy import sparse

import keenmeans as km


@pytest.fixture
def topics():
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 4, 300)
    return (
        rng.random((300, 40)) < 0.05 + 0.8 * (np.arange(40) % 4 == truth[:, None])
    ) * rng.integers(3, 5, (300, 40))


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
@pytest.mark.parametrize(
    "options", [{}, {"objective": "cosine"}, {"log": True, "scale": True}, {"effort": "fast"}]
)
def test_sparse_rows_give_the_dense_result(topics, form, options):
    weights = np.arange(300) % 3
    fit, dense = (
        km.cluster(data, 4, weights=weights, **options) for data in (form(topics), topics)
    )
    assert fit.cost == pytest.approx(dense.cost)
    assert len(np.unique(fit.labels * 4 + dense.labels)) == 4
    assert np.array_equal(fit.predict(form(topics)), fit.labels)
    assert np.array_equal(fit.predict(topics), fit.labels)
    assert fit.distances(form(topics)) == pytest.approx(dense.distances(topics))


def test_init(topics):
    fit, dense = (
        km.cluster(data, 6, init=topics[:6] + 0.01 * np.arange(6)[:, None])
        for data in (sparse.csr_array(topics), topics)
    )
    assert np.array_equal(fit.labels, dense.labels)


def test_repeated_entries_are_summed_in_a_copy():
    matrix = sparse.csr_array(([1.0, 1, 2, 9], [0, 0, 0, 1], [0, 2, 3, 4]), (3, 2))
    assert km.cluster(matrix, 2).centers.tolist() == [[0, 9], [2, 0]]
    assert matrix.nnz == 4


def test_missing_entries(topics):
    holed = topics.astype(float)
    holed[5, 6] = np.nan
    with pytest.raises(ValueError, match="row 5, column 6 is missing"):
        km.cluster(sparse.csr_array(holed), 4)
    assert np.flatnonzero(
        km.cluster(sparse.csr_array(holed), 4, missing="skip").labels < 0
    ).tolist() == [5]


def test_a_column_with_a_large_offset(topics):
    rows = np.column_stack([topics, np.full(300, 1.7e12)])
    assert km.cluster(sparse.csr_array(rows), 4).cost == pytest.approx(km.cluster(topics, 4).cost)


def test_the_matrix_is_never_made_dense():
    matrix = sparse.random(
        3000, 20_000, density=1e-3, format="csr", random_state=np.random.default_rng(0)
    )
    km.cluster(matrix[:50], 2)
    tracemalloc.start()
    fit = km.cluster(matrix, 3, threads=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3000 * 20_000 / 2
    assert fit.sizes.sum() == 3000


def test_groups_along_a_column_of_unix_times():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(500, 2)) + np.outer(rng.integers(0, 10, 500) + 1.7e8, [10, 0])
    assert km.cluster(sparse.csr_array(rows), 10).cost == pytest.approx(km.cluster(rows, 10).cost)


def test_extreme_weights_and_values():
    rows = np.array([[1.0, 1], [0, 1], [50, 50]])
    assert km.cluster(sparse.csr_array(rows), 2, weights=[1e17, 1, 1]).cost == 1
    fit = km.cluster(sparse.csr_array(rows * 1e160), 2)
    assert (fit.labels.tolist(), fit.cost) == ([0, 0, 1], np.inf)
