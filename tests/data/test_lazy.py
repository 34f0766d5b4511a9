"""Lazy data may give its rows in another order each time."""

import itertools

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest

import keenmeans as km

VALUES = np.random.default_rng(0).random(4000)


def restless():
    seeds = itertools.count()
    table = pl.LazyFrame({"x": VALUES, "twice": 2 * VALUES})
    return table.map_batches(lambda rows: rows.sample(fraction=1, shuffle=True, seed=next(seeds)))


def merged(method="disk"):
    keys = {"id": range(len(VALUES))}
    left, right = pd.DataFrame(keys | {"x": VALUES}), pd.DataFrame(keys | {"w": VALUES > 0.5})
    left, right = (dd.from_pandas(table, npartitions=4) for table in (left, right))
    return left.merge(right, on="id", shuffle_method=method)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_query_without_an_order_is_fitted_and_described_but_gives_no_labels():
    fit, rows = km.cluster(restless(), 3, columns=["x"]), restless().collect()
    assert np.array_equal(fit.centers[:, 0], km.cluster(VALUES, 3).centers)
    assert str(fit.profile(restless())) == str(fit.profile(rows))
    assert [part["x"].mean() for part in fit.groups(restless())] == pytest.approx(fit.centers[:, 0])
    for call in (
        lambda: fit.labels,
        lambda: fit.named(["a", "b", "c"]).labels,
        lambda: fit.update(restless()).labels,
        lambda: km.choose_k(restless(), [2], columns=["x"])[2].labels,
        lambda: fit.predict(restless()),
        lambda: fit.distances(restless()),
        lambda: fit.nearest(restless()),
        lambda: fit.profile(restless(), weights=VALUES),
        lambda: km.cluster(restless(), 3, weights=VALUES),
        lambda: km.Stream(3).add(restless(), VALUES),
    ):
        with pytest.raises(ValueError, match=r"another order.*collect"):
            call()


def test_a_query_with_an_order_is_labelled():
    query = restless().sort("x")
    assert np.array_equal(km.cluster(query, 3).labels, km.cluster(query.collect(), 3).labels)


def test_a_shuffled_frame_keeps_its_weights():
    frame, wanted = merged(), km.cluster(VALUES, 2, weights=VALUES > 0.5).centers
    assert km.cluster(frame["x"], 2, weights=frame["w"]).centers == pytest.approx(wanted)
    assert km.Stream(2).add(frame["x"], frame["w"]).fit().centers == pytest.approx(wanted)
    frame = frame.shuffle("id", shuffle_method="disk")
    for data, weights in (frame["x"], VALUES), (frame["x"].values, frame["w"].values):
        with pytest.raises(ValueError, match="persist"):
            km.cluster(data, 2, weights=weights)


def test_a_shuffled_frame_is_labelled_once_its_order_is_fixed():
    with pytest.raises(ValueError, match="persist"):
        _ = km.cluster(merged()["x"], 2).labels
    for frame in merged().persist(), merged("tasks"):
        fit = km.cluster(frame["x"], 2)
        assert np.array_equal(fit.labels.compute(), fit.predict(frame.compute()["x"]))
