"""The one loop, which must end in the same place however the rows are stored."""

import dask.array as da
import numpy as np
import pytest
from scipy import sparse

import keenmeans as km

STORAGES = {
    "dense": np.asarray,
    "sparse": sparse.csr_array,
    "chunked": lambda rows: da.from_array(rows, (len(rows) // 3 + 1, -1)),
}
pytestmark = pytest.mark.filterwarnings("ignore:.*started afresh")
ROWS = np.random.default_rng(0).normal(size=(2000, 3))


@pytest.mark.parametrize("storage", ["sparse", "chunked"])
@pytest.mark.parametrize("options", [{"tol": 10.0}, {"tol": 1e-3}, {"tol": 0}, {"max_iter": 2}])
@pytest.mark.parametrize("start", [ROWS[:6], ROWS[[0, 0, 1, 1, 1, 2]], ROWS[:6] * 50])
def test_stopping_and_refilling_agree(storage, options, start):
    dense, other = (
        km.KMeans(6, init=start, **options).fit(rows) for rows in (ROWS, STORAGES[storage](ROWS))
    )
    assert other.cluster_centers_ == pytest.approx(dense.cluster_centers_, rel=1e-12)
    assert np.array_equal(np.asarray(other.labels_), dense.labels_)
    assert abs(other.n_iter_ - dense.n_iter_) <= 1


@pytest.mark.filterwarnings("ignore:.*distinct")
@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("k", [3, 4, 5])
@pytest.mark.parametrize(
    ("rows", "options"),
    [
        ([[1, 3], [3, 9], [7, 21], [0.1, 0.3], [1, 0]], {"objective": "cosine"}),
        ([[1, 2], [2, 1], [8, 9], [9, 8], [1e20, 1e20]], {"scale": True}),
        ([[1e18, 0], [1e18 + 128, 0], [1e18 + 256, 0], [0, 1], [0, 2]], {"log": True}),
    ],
)
def test_rows_that_the_transform_makes_equal(storage, k, rows, options):
    data = STORAGES[storage](np.array(rows, float))
    fit = km.cluster(data, k, **options)
    assert np.array_equal(np.bincount(np.asarray(fit.labels)), fit.sizes)
    assert fit.sizes.min() > 0
    assert np.array_equal(np.asarray(fit.predict(data)), np.asarray(fit.labels))


@pytest.mark.parametrize("storage", STORAGES)
def test_a_restarted_cluster_is_named(storage):
    rows = np.array([[0, 0], [0, 1], [10, 0], [10, 1], [100, 0], [100, 1.0]])
    with pytest.warns(UserWarning, match="cluster 2 was left with no rows"):
        km.cluster(STORAGES[storage](rows[:4]), 3, init=km.cluster(rows, 3))


@pytest.mark.parametrize("options", [{"objective": "cosine"}, {"log": True}, {"scale": True}])
def test_init_lends_its_options_unless_they_are_given(options):
    rows = np.exp(ROWS * [1, 2, 3])
    earlier = km.cluster(rows, 4, **options)
    assert km.cluster(rows, 4, init=earlier).cost == pytest.approx(earlier.cost)
    plain = km.cluster(rows, 4, init=earlier, objective="squared", log=False, scale=False)
    assert plain.cost == km.cluster(rows, 4, init=earlier.centers).cost
    assert km.cluster(rows, 4, init=earlier, objective="cosine").cost < len(rows)
