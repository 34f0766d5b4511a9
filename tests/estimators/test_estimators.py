import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse
from sklearn import cluster, datasets, preprocessing
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import keenmeans as km
from tests import naive

ROWS = datasets.make_blobs(600, 4, centers=5, cluster_std=2.5, random_state=0)[0]


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [km.KMeans(), km.KMeansDiscretizer(), km.KMeansDiscretizer(encode="ordinal")]
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_the_default_is_the_search():
    for rows in ROWS, ROWS[:, :1]:
        model, fit = km.KMeans(7, init="k-means++").fit(rows), km.cluster(rows, 7)
        assert (model.inertia_, model.labels_.tolist()) == (fit.cost, fit.labels.tolist())
        assert model.score(rows) == pytest.approx(-fit.cost)
        assert model.transform(rows) ** 2 == pytest.approx(
            naive.squared_distances(rows, fit.centers)
        )


def test_restarts_are_at_least_as_good_as_asked():
    assert (
        km.KMeans(20, n_init=10).fit(ROWS).inertia_
        <= cluster.KMeans(20, n_init=10, random_state=0).fit(ROWS).inertia_
    )


@pytest.mark.parametrize(
    "options",
    [
        {"tol": 0},
        {"max_iter": 1},
        {"max_iter": 3},
        {"tol": 0.01},
        {"init": "random", "n_init": 3},
        {"init": lambda X, k, random_state: X[:k].copy()},
    ],
)
def test_classic_lloyd_matches_scikit_learn(options):
    options = {"init": ROWS[:9], "n_init": 1, "random_state": 4} | options
    ours, theirs = km.KMeans(9, **options).fit(ROWS), cluster.KMeans(9, **options).fit(ROWS)
    assert ours.cluster_centers_ == pytest.approx(theirs.cluster_centers_)
    assert np.array_equal(ours.labels_, theirs.labels_)
    assert ours.inertia_ == pytest.approx(theirs.inertia_)
    assert abs(ours.n_iter_ - theirs.n_iter_) <= 1


def test_float32_stays_float32():
    rows = ROWS.astype(np.float32)
    model = pickle.loads(pickle.dumps(km.KMeans(3).fit(rows)))
    assert model.cluster_centers_.dtype == model.transform(rows).dtype == np.float32
    assert np.array_equal(model.predict(rows), model.labels_)


def test_transform_keeps_its_width_with_few_distinct_rows():
    with pytest.warns(ConvergenceWarning):
        model = km.KMeans(4).fit([[0, 0], [0, 0], [3, 4], [3, 4]])
    assert model.transform([[0, 0]]).tolist() == [[0, 5, 5, 5]]


def test_centres_that_a_program_replaces_are_used():
    model = km.KMeans(3).fit(ROWS)
    model.cluster_centers_ = model.cluster_centers_[::-1]
    assert np.array_equal(model.predict(ROWS), 2 - model.labels_)


def test_pipelines_and_searches():
    pipeline = make_pipeline(preprocessing.StandardScaler(), km.KMeans()).set_output(
        transform="pandas"
    )
    search = GridSearchCV(pipeline, {"kmeans__n_clusters": [2, 3]}, cv=2).fit(pd.DataFrame(ROWS))
    assert list(search.transform(pd.DataFrame(ROWS))) == ["kmeans0", "kmeans1", "kmeans2"]


@pytest.mark.parametrize("encode", ["ordinal", "onehot", "onehot-dense"])
def test_the_discretizer(encode):
    rows = np.array([[1, 0], [2, 0], [9, 5], [np.nan, 100], [11, 102]])
    binner = km.KMeansDiscretizer([2, 3], encode=encode).fit(rows)
    assert [edges.tolist() for edges in binner.bin_edges_] == [[1, 5.75, 11], [0, 2.5, 53, 102]]
    codes = binner.transform(rows)
    np.testing.assert_equal(
        binner.inverse_transform(codes), [[1.5, 0], [1.5, 0], [10, 5], [np.nan, 101], [10, 101]]
    )
    assert (
        len(binner.get_feature_names_out()) == codes.shape[1] == (2 if encode == "ordinal" else 5)
    )


def test_the_discretizers_bins_are_optimal():
    codes = km.KMeansDiscretizer(6, encode="ordinal").fit_transform(np.exp(ROWS / 4))
    for column, labels in zip(np.exp(ROWS / 4).T, codes.T, strict=True):
        assert np.array_equal(labels, km.cluster(column, 6).labels)


def test_masked_entries_are_missing():
    masked = np.ma.masked_equal([[1.0], [2], [9], [-999]], -999)
    with pytest.raises(ValueError, match="NaN"):
        km.KMeans(2).fit(masked)
    codes = km.KMeansDiscretizer(2, encode="ordinal").fit_transform(masked)
    np.testing.assert_equal(codes[:, 0], [0, 0, 1, np.nan])


def test_weights_by_position():
    weights = np.random.default_rng(0).random(len(ROWS)) ** 9
    model = km.KMeans(7).fit(ROWS, None, weights)
    assert np.array_equal(km.KMeans(7).fit_predict(ROWS, None, weights), model.labels_)
    assert np.array_equal(km.KMeans(7).fit_transform(ROWS, None, weights), model.transform(ROWS))


@pytest.mark.parametrize("objective", ["absolute", "kl", "itakura-saito", "cosine"])
def test_replaced_centres_keep_their_objective(objective):
    rows = np.exp(ROWS[:, : 3 if objective == "cosine" else 1] / 4)
    model = km.KMeans(3, objective=objective).fit(rows)
    model.cluster_centers_ = model.cluster_centers_[::-1]
    assert np.array_equal(model.predict(rows), 2 - model.labels_)
    assert model.score(rows) == pytest.approx(-model.inertia_)


@pytest.mark.skipif("sparse_interface" not in sklearn.get_config(), reason="an older scikit-learn")
@pytest.mark.parametrize("interface", ["sparray", "spmatrix"])
def test_the_discretizer_follows_the_sparse_interface(interface):
    with sklearn.config_context(sparse_interface=interface):
        assert isinstance(km.KMeansDiscretizer().fit_transform(ROWS), getattr(sparse, interface))
