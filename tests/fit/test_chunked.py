import gc
import os
import time
import tracemalloc

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import keenmeans as km
from keenmeans.data.dask_source import DaskSource
from keenmeans.exact import passes
from tests import cases_nd
from tests.shapes import COLUMNS, WEIGHTS


@pytest.fixture
def pass_counter(monkeypatch):
    counted, fold = [], DaskSource.fold
    monkeypatch.setattr(DaskSource, "fold", lambda *args: counted.append(1) or fold(*args))
    return counted


@pytest.fixture
def blobs():
    """Rows sorted by group, with a tiny far group in one chunk."""
    rng = np.random.default_rng(0)
    rows = np.repeat(rng.normal(0, 3, (12, 5)), 5000, axis=0) + rng.normal(size=(60_000, 5))
    rows[31_000:31_003] += 1e4
    return rows


@pytest.mark.parametrize("weighting", ["none", "counts", "wild"])
@pytest.mark.parametrize("shape", COLUMNS)
def test_one_column_has_the_optimum_of_memory(shape, weighting, monkeypatch, pass_counter):
    monkeypatch.setattr(passes, "MOST_COLLECTED", 3000)
    rng = np.random.default_rng(1)
    values, weights = COLUMNS[shape](rng, 60_000), WEIGHTS[weighting](rng, 60_000)
    fit = km.cluster(da.from_array(values, 17_000), 7, weights=weights)
    whole = km.cluster(values, 7, weights=weights)
    assert fit.optimal
    assert fit.cost == pytest.approx(whole.cost, rel=1e-9)
    assert np.array_equal(np.bincount(fit.labels.compute()), fit.sizes)
    if weighting != "wild" and shape != "even":
        assert np.array_equal(fit.sizes, whole.sizes)
    if weighting != "wild" and shape in (
        "normal",
        "uniform",
        "lognormal",
        "cauchy",
        "duplicates",
        "offset",
    ):
        assert len(pass_counter) <= 5


def test_data_that_cannot_be_bounded_is_refused(monkeypatch):
    monkeypatch.setattr(passes, "MOST_STRIPS", 100)
    with pytest.raises(ValueError, match="groups of values in memory"):
        km.breaks(da.from_array(COLUMNS["huge"](np.random.default_rng(0), 50_000), 9000), 4)


@pytest.mark.parametrize("d", [1, 3])
@pytest.mark.parametrize("options", [{}, {"log": True, "scale": True}])
def test_unknown_sizes_empty_chunks_weights_and_missing_values(d, options):
    rng = np.random.default_rng(2)
    frame = pd.DataFrame(
        rng.lognormal(0, 0.2, (9000, d)) * 3.0 ** rng.integers(0, 4, (9000, 1)),
        columns=list("abc")[:d],
    )
    frame.loc[::50, "a"] = np.nan
    frame["w"], frame["keep"] = (
        rng.integers(0, 3, 9000),
        (frame.index < 2000) | (frame.index > 5000),
    )
    lazy, names = dd.from_pandas(frame, npartitions=9), list("abc")[:d]
    lazy, frame = lazy[lazy.keep], frame[frame.keep]
    fit, whole = (
        km.cluster(data[names], 4, weights=data.w, missing="skip", **options)
        for data in (lazy, frame)
    )
    assert isinstance(fit.labels, da.Array)
    assert np.array_equal(fit.labels.compute(), whole.labels)
    assert np.array_equal(fit.predict(lazy).compute(), whole.labels)
    assert fit.cost == pytest.approx(whole.cost, rel=1e-3)
    assert fit.sizes.tolist() == whole.sizes.tolist()
    with pytest.raises(ValueError, match=r"row \d+.*, column 'a' is missing"):
        km.cluster(lazy[names], 4)


@pytest.mark.parametrize("objective", ["squared", "cosine"])
def test_several_columns_come_close_to_memory(blobs, objective):
    fits = (
        km.cluster(da.from_array(blobs, (7000, 2)), 13, objective=objective, seed=s)
        for s in range(5)
    )
    fit = sorted(fits, key=lambda fit: fit.cost)[2]
    assert fit.cost <= 1.005 * km.cluster(blobs, 13, objective=objective).cost
    assert fit.cost == pytest.approx(
        (fit.distances(blobs) ** (2 if objective == "squared" else 1)).sum()
    )
    assert np.array_equal(fit.labels.compute(), fit.predict(blobs))


def test_far_tight_groups():
    rows, _, k, _ = cases_nd.far_tight_float64()
    rows = np.tile(rows, (20, 1)) + np.random.default_rng(0).normal(0, 0.01, (16_000, 2))
    assert km.cluster(da.from_array(rows, (8000, 2)), k).sizes.tolist() == [2000] * 8


def test_init_and_the_estimator(blobs):
    lazy, start = da.from_array(blobs, (20_000, 5)), blobs[::15_000]
    assert km.cluster(lazy, 4, init=start).centers == pytest.approx(
        km.cluster(blobs, 4, init=start).centers
    )
    model = km.KMeans(13).fit(lazy)
    assert np.array_equal(model.labels_.compute(), model.predict(lazy).compute())


@pytest.mark.parametrize("start", [np.zeros((4, 2)), [[0, 0], [1e30, 0], [0, -1e30], [5, 5]]])
def test_empty_clusters_are_refilled(start):
    rows = cases_nd.control()[0]
    with pytest.warns(UserWarning, match="started afresh"):
        fit = km.cluster(da.from_array(rows, (300, 2)), 4, init=start)
    assert fit.sizes.tolist() == np.bincount(fit.labels.compute()).tolist() == [200] * 4
    assert fit.cost == pytest.approx(km.cluster(rows, 4).cost)


def test_the_estimator_checks_column_names():
    frame = pd.DataFrame({"a": [0.0, 0, 9, 9], "b": [9.0, 9, 0, 0]})
    model = km.KMeans(2).fit(dd.from_pandas(frame, 2), sample_weight=2.0)
    with pytest.raises(ValueError, match="feature names"):
        model.predict(dd.from_pandas(frame[["b", "a"]], 2))


def test_rasters():
    raster, weights = np.random.default_rng(0).random((2, 40, 6))
    lazy, expected = da.from_array(raster, (7, 4)), km.breaks(raster, 4, weights=weights)
    for given in weights, weights.ravel().tolist(), da.from_array(weights, 5):
        assert np.array_equal(km.breaks(lazy, 4, weights=given), expected)
    assert np.array_equal(
        km.breaks(lazy[lazy[:, 0] > 0.5], 3), km.breaks(raster[raster[:, 0] > 0.5], 3)
    )
    with pytest.raises(ValueError, match="the values' shape"):
        km.breaks(lazy, 4, weights=da.from_array(weights.T))


def test_few_rows():
    with pytest.warns(UserWarning, match="only 2 clusters"):
        assert km.cluster(da.from_array(np.tile([[1, 2], [3, 4]], (5, 1)), 3), 3).cost == 0
    with pytest.raises(ValueError, match="k=9"):
        km.cluster(da.arange(4, chunks=2), 9)
    with pytest.raises(ValueError, match="nothing to cluster"):
        km.cluster(da.full((4, 2), np.nan, chunks=2), 2, missing="skip")


@pytest.mark.parametrize(
    ("k", "options", "message"),
    [(2, {"objective": "absolute"}, "in memory"), (2, {"weights": [1, 2]}, "shape")],
)
def test_what_cannot_work_is_refused(k, options, message):
    with pytest.raises(ValueError, match=message):
        km.cluster(da.arange(10, chunks=4), k, **options)


def test_a_large_memmap_is_never_loaded(tmp_path, monkeypatch):
    monkeypatch.setenv("KEENMEANS_MEMORY", "1e8")
    values = np.random.default_rng(0).standard_normal(20_000_000, np.float32)
    np.save(tmp_path / "values.npy", values)
    expected, mapped = km.breaks(values, 8), np.load(tmp_path / "values.npy", mmap_mode="r")
    tracemalloc.start()
    edges = km.breaks(mapped, 8, threads=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.array_equal(edges, expected)
    assert peak < values.nbytes * 0.6


def test_a_memmap_of_several_columns(tmp_path, blobs, monkeypatch):
    monkeypatch.setenv("KEENMEANS_MEMORY", "1e6")
    np.save(tmp_path / "rows.npy", blobs)
    fit = km.cluster(np.load(tmp_path / "rows.npy", mmap_mode="r"), 13)
    assert fit.cost <= 1.005 * km.cluster(blobs, 13).cost
    assert np.array_equal(fit.labels, fit.predict(blobs))


def die_once(block, marker, block_id=None):
    if block_id[0] == 2 and not os.path.exists(marker):
        open(marker, "w").close()
        os._exit(1)
    return block


@pytest.mark.filterwarnings("ignore")
def test_a_cluster_that_loses_a_worker_gives_the_same_bits(blobs, tmp_path):
    inputs = da.from_array(blobs, (7000, 5)), da.from_array(blobs[:, 0], 7000)
    with dask.config.set(scheduler="synchronous"):
        expected = [km.cluster(data, 6) for data in inputs]
    settings = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with LocalCluster(**settings) as workers, Client(workers):
        for number, (data, alone) in enumerate(zip(inputs, expected, strict=True)):
            marker = tmp_path / f"died{number}"
            fit = km.cluster(data.map_blocks(die_once, str(marker), meta=data._meta), 6)
            assert marker.exists()
            assert np.array_equal(fit.centers, alone.centers)
            assert fit.cost == alone.cost
            assert np.array_equal(np.bincount(fit.labels.compute()), alone.sizes)
        fit = km.cluster(inputs[0].persist(), 6)
        gc.collect()
        time.sleep(0.3)  # long enough for the scheduler to release what nothing refers to
        assert np.array_equal(np.bincount(fit.labels.compute()), expected[0].sizes)
