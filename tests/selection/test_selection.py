import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import make_blobs

import keenmeans as km
from tests import naive

quiet = pytest.mark.filterwarnings("ignore:The ")


@quiet
def test_bic_against_its_definition():
    values = np.random.default_rng(0).lognormal(size=200)
    choice = km.choose_k(values, [1, 2, 3])
    for k, score in zip(choice, choice.scores["bic"], strict=True):
        density = sum(
            len(g)
            / 200
            * np.exp(-((values - g.mean()) ** 2) / (2 * g.var(ddof=1)))
            / np.sqrt(2 * np.pi * g.var(ddof=1))
            for g in choice[k].groups(values)
        )
        assert score == pytest.approx(2 * np.log(density).sum() - (3 * k - 1) * np.log(200))


@quiet
def test_the_silhouette_against_its_definition():
    rows = np.random.default_rng(0).lognormal(size=(150, 3))
    choice = km.choose_k(rows, range(2, 9))
    expected = [naive.silhouette(rows, choice[k].labels) for k in choice]
    assert choice.scores["silhouette"] == pytest.approx(expected)


def test_one_column_at_any_scale_of_weights():
    rng = np.random.default_rng(0)
    values, weights = rng.normal(size=300) + 10 * rng.integers(0, 3, 300), rng.random(300)
    choices = [km.choose_k(values, weights=weights * scale) for scale in (1e-200, 1, 1e6)]
    assert [choice.k for choice in choices] == [3, 3, 3]
    assert choices[0].scores["bic"] == pytest.approx(choices[2].scores["bic"])


@pytest.mark.parametrize(("d", "k", "spread"), [(2, 3, 0.4), (5, 7, 0.6), (50, 5, 5)])
def test_planted_groups_are_found(d, k, spread):
    rows = make_blobs(1500, d, centers=k, cluster_std=spread, random_state=1)[0]
    choice = km.choose_k(rows)
    assert (choice.k, choice.clear, choice.notes) == (k, True, [])
    assert np.array_equal(choice[4].labels, km.cluster(rows, 4).labels)
    assert km.cluster(sparse.csr_array(rows) if d == 5 else rows, "auto").k == k
    assert f"The best k is {k}" in str(choice)


@pytest.mark.parametrize("n", [40, 300, 3000])
@pytest.mark.parametrize("d", [2, 5, 50])
@pytest.mark.parametrize("shape", ["random", "standard_normal"])
def test_no_groups(n, d, shape):
    with pytest.warns(UserWarning, match="no clear groups"):
        choice = km.choose_k(getattr(np.random.default_rng(0), shape)((n, d)))
    assert (choice.k, choice.clear) == (1, False)


def test_the_end_of_the_range():
    with pytest.warns(UserWarning, match="end of the range"):
        assert km.choose_k(make_blobs(500, 20, centers=9, random_state=0)[0], range(2, 5)).k == 4


@quiet
def test_a_range_beyond_the_data():
    assert list(km.choose_k([[1, 1], [1, 1], [2, 2], [9, 9]])) == [1, 2, 3]
    assert km.cluster([5, 5, 5], "auto").k == 1
    with pytest.raises(KeyError, match="k=7 was not tried"):
        km.choose_k([1, 2, 3])[7]
    with pytest.raises(ValueError, match="at least one value"):
        km.choose_k([1, 2, 3], [])
