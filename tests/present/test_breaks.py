import numpy as np
import pandas as pd
import pytest

import keenmeans as km
from tests.shapes import COLUMNS


def test_jenks_convention():
    assert km.breaks([1, 50, 51, 52, 100, 101], 3).tolist() == [1, 1, 52, 101]


def test_rasters_skip_nan_and_masked_cells():
    raster = np.ma.masked_equal([[[1, 2], [-9999, np.nan]], [[8, 9], [10, -9999]]], -9999)
    assert km.breaks(raster, 2).tolist() == [1, 2, 10]
    assert km.breaks(raster, 2, weights=np.ones((2, 2, 2))).tolist() == [1, 2, 10]


@pytest.mark.parametrize("shape", COLUMNS)
@pytest.mark.parametrize("k", [1, 2, 6])
def test_breaks_give_the_labels(shape, k):
    values = COLUMNS[shape](np.random.default_rng(k), 200)
    labels, rounded = km.cluster(values, k).labels, km.breaks(values, k, round=True)
    for edges in km.breaks(values, k), rounded:
        assert np.array_equal(np.digitize(values, edges[1:-1], right=True), labels)
    assert np.all(rounded[1:] > rounded[:-1])
    assert rounded[0] <= values.min()
    assert rounded[-1] >= values.max()
    assert shape == "tiny" or not np.isin(rounded[1:-1], values).any()


@pytest.mark.parametrize(
    ("values", "k", "expected"),
    [
        ([12, 17, 93, 108, 960, 1130], 3, [0, 500, 1000, 1200]),
        ([0.11, 0.14, 0.27, 0.29], 2, [0.1, 0.2, 0.3]),
        ([-7, -6, 3, 4], 2, [-10, 0, 5]),
        ([5, 5], 1, [4, 5]),
    ],
)
def test_round_breaks(values, k, expected):
    assert km.breaks(values, k, round=True) == pytest.approx(expected, rel=0.3)
    assert km.breaks(values, k, round=True)[1:-1].tolist() == expected[1:-1]


def test_log_breaks_are_values_of_the_data():
    values = np.random.default_rng(0).lognormal(5, 3, 5000)
    edges = km.breaks(values, 5, log=True, scale=True)
    assert np.isin(edges, values).all()
    assert np.array_equal(
        np.digitize(values, edges[1:-1], right=True), km.cluster(np.log1p(values), 5).labels
    )


def test_times():
    days = pd.to_datetime(["2024-01-01 10:00", "2024-01-02 10:00", None, "2024-03-01 10:00"])
    assert km.breaks(pd.Series(days), 2).tolist() == list(days.dropna())
    assert km.breaks(days.to_numpy(), 2, round=True)[1] == np.datetime64("2024-02-01")


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_digits_may_be_a_numpy_integer():
    plain, given = (km.breaks([0, 1, 1], 3, digits=digits) for digits in (2, np.int64(2)))
    assert np.array_equal(plain, given)
