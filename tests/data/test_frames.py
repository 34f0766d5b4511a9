import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import keenmeans as km

DATA = {
    "a": [1, 2, None, 50, 51],
    "b": [1.0, 1.5, 2.0, 9.0, 9.5],
    "c": [True, True, False, False, False],
}
MAKERS = {
    "pandas": pd.DataFrame,
    "nullable": lambda data: pd.DataFrame(data).convert_dtypes(),
    "arrow-backed": lambda data: pd.DataFrame(data).convert_dtypes(dtype_backend="pyarrow"),
    "polars": pl.DataFrame,
    "pyarrow": pa.table,
}


@pytest.fixture(params=MAKERS)
def make(request):
    return MAKERS[request.param]


def test_names_and_nulls(make):
    with pytest.raises(ValueError, match="row 2, column 'a' is missing"):
        km.cluster(make(DATA), 2)
    fit = km.cluster(make(DATA), 2, missing="skip", weights=make(DATA)["b"])
    assert (fit.columns, fit.labels.tolist()) == (("a", "b", "c"), [0, 0, -1, 1, 1])
    assert [(type(part), len(part)) for part in fit.groups(make(DATA))] == [
        (type(make(DATA)), 2)
    ] * 2
    assert km.cluster(make(DATA)["a"], 2, missing="skip").centers.tolist() == [1.5, 50.5]


def test_predict_matches_columns_by_name(make):
    fit = km.cluster(make(DATA), 2, missing="skip")
    new = {"note": ["x", "y"], "c": [0, 1], "b": np.float32([9, 1]), "a": [49, 0]}
    assert fit.predict(make(new)).tolist() == [1, 0]
    with pytest.raises(ValueError, match="lacks the fitted columns 'a', 'c'"):
        fit.predict(make({"b": [1.0]}))


def test_init_matches_columns_by_name():
    frame = pd.DataFrame({"x": [0, 1, 10, 11], "y": [9, 8, 1, 0]})
    assert km.cluster(frame[["y", "x"]], 2, init=km.cluster(frame, 2)).labels.tolist() == [
        0,
        0,
        1,
        1,
    ]


def test_text_is_named(make):
    with pytest.raises(TypeError, match=r"column 'name'.*'Oslo'"):
        km.cluster(make({"size": [1, 2], "name": ["Oslo", "Rome"]}), 2)


def test_times(make):
    times = [datetime.datetime(2024, month, day) for month, day in [(1, 1), (1, 3), (6, 1), (6, 2)]]
    fit = km.cluster(make({"when": times}), 2)
    assert fit.centers[:, 0].tolist() == [
        datetime.datetime(2024, 1, 2),
        datetime.datetime(2024, 6, 1, 12),
    ]
    assert "2024-06-01 12:00:00" in str(fit.summary())
    assert fit.predict([datetime.date(2024, 5, 1)]).tolist() == [1]
    with pytest.raises(TypeError, match="fitted on times"):
        fit.predict([3.0])
    with pytest.warns(UserWarning, match="times count in seconds"):
        km.cluster(make({"when": times, "x": [1, 2, 3, 4]}), 2)


def test_time_zones_are_read_as_utc():
    times = pd.Series(pd.to_datetime(["2024-01-01 01:00"])).dt.tz_localize("Europe/Paris")
    assert km.cluster(times, 1).centers[0] == np.datetime64("2024-01-01T00:00")


def test_lists_of_times():
    times = pd.to_datetime([None, "2020-01-01", "2021-01-01"])
    for given in list(times), [None, *times[1:].to_pydatetime()], list(times.tz_localize("UTC")):
        assert km.cluster(given, 2, missing="skip").labels.tolist() == [-1, 0, 1]
    with pytest.raises(TypeError, match="such as 5"):
        km.cluster([times[1], 5], 1)
    with pytest.raises(TypeError, match="must hold times"):
        km.cluster(list(times[1:]), 1, init=[3.0])


def test_merged_integers_warn_beside_nulls():
    with pytest.warns(UserWarning, match="float64 merges"):
        km.cluster(pl.Series([2**60, 2**60 + 1, None, 5]), 2, missing="skip")
