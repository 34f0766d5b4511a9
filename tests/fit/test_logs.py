"""The log suits each column's scale, in every form that rows come in."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import keenmeans as km


def mixed(n=2000, seed=0):
    """Rates, of which some are zero, then amounts, and small changes of either sign."""
    chance = np.random.default_rng(seed)
    rates = chance.lognormal(-8, 1.3, n) * (chance.random(n) < 0.8)
    return np.column_stack([rates, chance.lognormal(3, 1, n), chance.normal(0, 0.01, n)])


def offsets_of(fit):
    return [column.offset for column in fit._model.columns]


def test_rates_are_clustered_as_the_same_amounts_would_be():
    rates = mixed()[:, 0]
    fit, amounts = km.cluster(rates, 4, log=True), km.cluster(rates * 1e5, 4, log=True)
    assert np.array_equal(fit.labels, amounts.labels)
    assert fit.centers * 1e5 == pytest.approx(amounts.centers)
    with pytest.raises(ValueError, match=r"log\(1e-05 \+ x\)"):
        fit.predict([-0.001])


@pytest.mark.parametrize(
    ("median", "offset"), [(0.5, 1), (0.1, 1), (0.09, 1e-3), (0.01, 1e-3), (9e-30, 1e-31)]
)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_offset_follows_the_median_of_the_positive_values(median, offset, dtype):
    values = np.array([0, 0, 0, 0, median / 50, median, median * 70], dtype)
    assert offsets_of(km.cluster(values, 2, log=True)) == [offset]


def test_weights_count_as_repeats():
    values = [0.001, 0.002, 5, 6, np.nan]
    for weights, offset in ([3, 3, 1, 1, 9], 1e-4), ([1, 0, 1, 1, 9], 1):
        assert offsets_of(km.cluster(values, 2, log=True, weights=weights, missing="skip")) == [
            offset
        ]


@pytest.mark.parametrize(
    "make", [np.asarray, sparse.csr_array, lambda rows: da.from_array(rows, 700)]
)
def test_every_storage_gets_the_same_offsets(make):
    fit = km.cluster(make(mixed()), 3, log=True, scale=True)
    assert offsets_of(fit) == [1e-5, 1, 1]
    assert np.array_equal(fit.predict(mixed()), np.asarray(fit.labels))
    assert offsets_of(km.cluster(make(mixed() * [0.1, 1, 1]), 3, init=fit)) == [1e-5, 1, 1]


@pytest.mark.parametrize("n", [2000, 140_000])
def test_a_stream_gets_them_from_more_than_its_first_batch(n, tmp_path):
    rows = np.vstack([[5, 0.001, 0.001], mixed(n)])
    km.Stream(3, log=True).add(rows[:1]).save(tmp_path / "stream.npz")
    km.load(tmp_path / "stream.npz").add(rows[1:]).save(tmp_path / "stream.npz")
    fit = km.load(tmp_path / "stream.npz").fit()
    assert offsets_of(fit) == [1e-5, 1, 1]
    assert fit.cost == pytest.approx(km.cluster(rows, 3, log=True).cost, rel=0.01)


def test_streams_with_different_offsets_merge():
    parts = mixed(140_000), mixed(140_000, 1) * [5, 1, 1]
    first, second = (km.Stream(3, log=True).add(rows) for rows in parts)
    fit = first.merge(second).fit()
    assert (offsets_of(fit), offsets_of(second.fit())) == ([1e-5, 1, 1], [1e-4, 1, 1])
    assert fit.cost == pytest.approx(np.square(fit.distances(np.vstack(parts))).sum(), rel=0.02)


def test_a_gap_is_filled_after_the_log():
    values = np.array([0, 9, 99, 999, 9999, np.nan])
    fit = km.cluster(values, 5, log=True, missing="impute")
    assert fit.labels.tolist() == [0, 1, 2, 3, 4, 2]
    assert fit.distances(values)[-1] == pytest.approx(0, abs=1e-12)


def test_sparse_rows_get_only_the_chosen_logs():
    rows = mixed() * [1, 1, 500]
    fit = km.cluster(pd.DataFrame(rows, columns=list("abc")), 4, log=["a"], scale=True)
    assert np.array_equal(fit.predict(sparse.csr_array(rows)), fit.labels)
    assert fit.distances(sparse.csr_array(rows)) == pytest.approx(fit.distances(rows))


def test_a_small_shard_or_a_slight_negative_leaves_the_offset():
    rows, shard = mixed(), km.Stream(3, log=True).add([[0, 1, 0]])
    assert offsets_of(shard.merge(km.Stream(3, log=True).add(rows)).fit()) == [1e-5, 1, 1]
    assert offsets_of(km.cluster(np.vstack([rows, [-1e-12, 1, 0]]), 3, log=True)) == [1e-5, 1, 1]
    assert offsets_of(shard.merge(km.Stream(3, log=True).add([[-0.5, 1, 0]])).fit()) == [1, 1, 1]


@pytest.mark.parametrize(("factor", "offset"), [(1, 1e-5), (1e4, 1)])
def test_init_lends_any_offset_by_the_name_of_its_column(factor, offset):
    table = pd.DataFrame(mixed(), columns=list("abc"))
    fit = km.cluster(table * [factor, 1, 1], 1, log=True)
    options = {"init": fit, "columns": ["b", "a"], "log": ["a"]}
    assert offsets_of(km.cluster(table * 0.01, 1, **options)) == [None, offset]
    other = km.Stream(1, log=True).add(table * 0.01)
    for stream in km.Stream(1, init=fit).add(table * 0.01), km.Stream(1, init=fit).merge(other):
        assert offsets_of(stream.fit()) == [offset, 1, 1]


def test_a_stream_of_format_2_keeps_its_plain_log(tmp_path):
    km.Stream(3, log=True).add(mixed()).save(path := tmp_path / "stream.json")
    path.write_text(path.read_text().replace('"version": 3', '"version": 2'))
    assert offsets_of(km.load(path).fit()) == [1, 1, 1]
