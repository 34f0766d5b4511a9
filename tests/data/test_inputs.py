"""Vectors, narrow floats, tensors, durations and masks."""

import datetime
from functools import partial

import dask.dataframe as dd
import ml_dtypes
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import keenmeans as km
from keenmeans.data.reading import read_table

VECTORS = [[0.0, 0], [0, 1], None, [9, 9], [9, 8]]


@pytest.mark.parametrize(
    "column",
    [
        pd.Series([v and np.array(v) for v in VECTORS]),
        pd.DataFrame({"v": VECTORS}),
        pl.Series(VECTORS, dtype=pl.List(pl.Float64)),
        pl.DataFrame({"v": pl.Series(VECTORS, dtype=pl.Array(pl.Float32, 2))}),
        pa.table({"v": pa.array(VECTORS, pa.list_(pa.float32(), 2))}),
        pa.chunked_array([VECTORS[:2], VECTORS[2:]]),
    ],
)
def test_a_column_of_vectors_is_a_table(column):
    fit = km.cluster(column, 2, missing="skip")
    assert fit.centers.tolist() == [[0, 0.5], [9, 8.5]]
    assert fit.predict(column).tolist() == [0, 0, -1, 1, 1]


def test_vectors_are_not_copied_and_must_be_equal():
    values = np.arange(12, dtype=np.float32)
    assert np.shares_memory(read_table(pa.FixedSizeListArray.from_arrays(values, 3)).values, values)
    for make in pd.Series, pa.array:
        with pytest.raises(ValueError, match="row 1 has 1 and the first has 2"):
            km.cluster(make([[1.0, 2], [3.0]]), 1)


@pytest.mark.parametrize(
    "dtype", [ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2]
)
def test_narrow_floats(dtype):
    layer = np.array([[0.5, 0.75, 8, 10]], dtype)
    assert (
        km.quantize(layer, 2)[0].tolist()
        == [km.cluster(layer[0], 2).centers.tolist()]
        == [[0.625, 9]]
    )
    assert km.KMeans(2).fit(layer.T).labels_.tolist() == [0, 0, 1, 1]


class Tensor:
    """What is used of PyTorch's."""

    requires_grad, shape = True, (3, 1)

    def __init__(self, device="cpu"):
        self.device = type("Device", (), {"type": device})

    def detach(self):
        return type(
            "Plain", (), {"is_floating_point": bool, "numpy": lambda: np.array([[1], [2], [9]])}
        )


def test_tensors():
    assert km.cluster(Tensor(), 2).labels.tolist() == [0, 0, 1]
    with pytest.raises(TypeError, match=r"\.cpu\(\)"):
        km.cluster(Tensor("cuda"), 2)


WAITS = [datetime.timedelta(minutes=m) for m in (1, 3, 60)]


@pytest.mark.parametrize(
    "waits",
    [
        WAITS,
        pd.Series(WAITS),
        pl.Series(WAITS),
        pa.array(WAITS),
        [np.timedelta64(60, "s"), WAITS[1], np.timedelta64(1, "h")],
    ],
)
def test_durations(waits, tmp_path):
    km.cluster(waits, 2).save(tmp_path / "model.json")
    fit = km.load(tmp_path / "model.json")
    assert fit.centers.tolist() == [datetime.timedelta(minutes=2), WAITS[2]]
    assert "60 min" in str(fit.summary())
    with pytest.raises(TypeError, match="fitted on durations"):
        fit.predict([1.0])


def test_masks_survive_a_list_and_times_are_not_binned_as_ticks():
    assert km.breaks([[np.ma.masked_equal([1, -9, 3], -9)]], 1).tolist() == [1, 3]
    for frame in (
        pd.DataFrame({"wait": WAITS}),
        pl.DataFrame({"day": [datetime.date(2020, 1, d) for d in (1, 2, 9)]}),
    ):
        with pytest.raises(TypeError, match="turn them into numbers"):
            km.KMeansDiscretizer(2).fit(frame)


def test_weights_in_another_order_are_refused():
    frame = pd.DataFrame({"x": [1.0, 2, 9], "w": [1, 2, 3]})
    for fit in (
        partial(km.cluster, frame[["x"]], 2),
        lambda weights: km.KMeans(2).fit(frame, None, weights),
    ):
        with pytest.raises(ValueError, match="another order"):
            fit(weights=frame.w[::-1])


def test_wide_integers_and_lazy_frames():
    for column in pa.array([2**60, None, 5]), pl.Series([2**70, None, 5], dtype=pl.Int128):
        assert km.cluster(column, 2, missing="skip").labels.tolist() == [1, -1, 0]
    lazy = pl.LazyFrame({"x": [1, 2, 9]})
    assert [len(part) for part in km.cluster(lazy, 2).groups(lazy)] == [2, 1]


def test_dask_frames_from_parquet(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).random((800, 6)), columns=list("abcdef"))
    frame["v"] = frame[["a", "b"]].to_numpy().tolist()
    for i in range(8):
        frame[100 * i :][:100].to_parquet(tmp_path / f"{i}.parquet")
    lazy = dd.read_parquet(tmp_path)
    assert np.array_equal(km.breaks(lazy.a, 3), km.breaks(frame.a, 3))
    for columns in list("abcde"), ["v"]:
        fit = km.cluster(lazy, 1, columns=columns, weights=lazy.f)
        assert np.allclose(
            fit.centers, km.cluster(frame, 1, columns=columns, weights=frame.f).centers
        )
        assert len(fit.labels.compute()) == 800
