"""Where rows lie changes nothing if they fit, and little if they do not."""

import json
import tracemalloc
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import keenmeans as km
from keenmeans.data.halves import are_finite, widened
from keenmeans.native import memory


def customers(n=3000):
    """Each part has levels of its own, as the rows are in the order of their groups."""
    chance, groups = np.random.default_rng(0), np.arange(n) * 3 // n
    spend = np.where(chance.random(n) < 0.05, np.nan, chance.lognormal(2 * groups, 0.1))
    columns = {"spend": spend, "visits": chance.normal(5 * groups), "load": 1 + np.arange(n) % 3}
    return pd.DataFrame(columns | {"plan": np.array(["a", "b", "c"])[groups], "age": 30.0 + groups})


def as_folder(table, parts=3):
    Path("parts").mkdir()
    for i, rows in enumerate(np.array_split(np.arange(len(table)), parts)):
        table.iloc[rows].to_parquet(f"parts/{i}.parquet", index=False)
    return "parts"


OPTIONS = {"columns": ["spend", "visits", "plan"], "log": ["spend"], "scale": True}


def test_every_half_is_widened_exactly():
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    assert np.array_equal(widened(halves), halves.astype(np.float32), equal_nan=True)
    assert [are_finite(own) for own in halves[::97, None]] == np.isfinite(halves[::97]).tolist()


def test_the_limit_is_the_least_of_them(tmp_path, monkeypatch):
    (tmp_path / "memory.max").write_text("5000000\n")
    monkeypatch.setattr("keenmeans.native.cores.CGROUPS", tmp_path)
    assert memory.memory_limit() == 5e6
    monkeypatch.setenv("KEENMEANS_MEMORY", "4e6")
    assert memory.memory_limit() == 4e6
    monkeypatch.setenv("KEENMEANS_MEMORY", "4 GB")
    with pytest.raises(ValueError, match="a number of bytes"):
        memory.memory_limit()


@pytest.mark.parametrize("dtype", [np.float16, np.float64, np.int8])
@pytest.mark.parametrize("shape", [(900,), (900, 3)])
def test_files_that_fit_give_the_bits_of_an_array(shape, dtype, run):
    rows = (99 * np.random.default_rng(0).random(shape)).astype(dtype)
    Path("shards").mkdir()
    (
        np.save("all.npy", rows),
        np.save("shards/2.npy", rows[:50]),
        np.save("shards/10.npy", rows[50:]),
    )
    options = {"balance": True, "weights": 1 + np.arange(900) % 2}
    wanted = km.cluster(rows, 4, **options)
    mapped, listed = np.load("all.npy", mmap_mode="r"), ["shards/2.npy", Path("shards/10.npy")]
    for data in "all.npy", Path("shards"), listed, mapped:
        fit = km.cluster(data, 4, **options)
        assert np.array_equal(fit.labels, wanted.labels)
        assert np.array_equal(fit.centers, wanted.centers)
        assert np.array_equal(fit.predict(data), wanted.predict(rows))
        assert [len(part) for part in fit.groups(data)] == wanted.sizes.tolist()


def test_what_is_no_file_of_ours_is_refused(run):
    Path("a.csv").write_text("1\n2\n"), np.save("a.npy", np.ones((3, 2))), np.save("b.npy", [1, 2])
    with pytest.raises(ValueError, match=r"Parquet or \.npy files.*a\.csv"):
        km.cluster("a.csv", 1)
    with pytest.raises(ValueError, match=r"b\.npy has 1 columns, unlike"):
        km.cluster(["a.npy", "b.npy"], 1)
    with pytest.raises(FileNotFoundError):
        km.cluster(["a.npy", "c.npy"], 1)


@pytest.mark.parametrize("storage", ["fits", "dask", "too large"])
def test_categories_imputing_choosing_and_profiles(storage, run, monkeypatch):
    table = customers()
    wanted = km.cluster(table, 3, weights=table.load, missing="impute", **OPTIONS)
    profile = wanted.profile(table, weights=table.load).to_dict()
    data = dd.from_pandas(table, npartitions=3) if storage == "dask" else as_folder(table)
    if storage == "too large":
        monkeypatch.setenv("KEENMEANS_MEMORY", "20000")
    weights = table.load.to_numpy()
    fit = km.cluster(data, 3, weights=weights, missing="impute", **OPTIONS)
    assert fit.features == wanted.features
    assert np.allclose(fit.centers, wanted.centers)
    assert fit.cost == pytest.approx(wanted.cost)
    for labels in fit.labels, fit.predict(data):
        assert np.array_equal(np.asarray(labels), wanted.labels)
    assert fit.profile(data, weights=weights).to_dict()["all"] == pytest.approx(profile["all"])
    assert fit.update(data).sizes.tolist() == [2000] * 3
    assert km.cluster(data, "auto", missing="skip", **OPTIONS).sizes.sum() == table.spend.count()
    assert fit.stability(data, rounds=2).min() > 0.9


def test_a_sample_describes_what_is_too_large(run, monkeypatch):
    monkeypatch.setattr("keenmeans.data.sampling.DESCRIBED_ROWS", (600, 600))
    data = dd.from_pandas(customers(), npartitions=3)
    choice = km.choose_k(data, [2, 3, 4], missing="skip", **OPTIONS)
    fit = choice[choice.k]
    assert "on a sample of" in choice.notes[-1]
    assert choice.scores["cost"][1] == pytest.approx(fit.cost, rel=0.2)
    profile = fit.profile(data)
    assert np.array_equal(profile.sizes, fit.sizes)
    assert "from a sample of" in str(profile)
    lines = profile.to_dict()
    assert 32 in [
        x for x, own in zip(lines["2"], lines["statistic"], strict=True) if own == "median"
    ]
    fit.report(data, "page.html")
    assert f"{fit.sizes.sum():,} rows in 3 segments" in Path("page.html").read_text(
        encoding="utf-8"
    )


@pytest.mark.parametrize("memory", ["1e9", "1.5e6", "20000"])  # all fits, some columns, or none
@pytest.mark.parametrize("name", ["parts", "t.csv"])
def test_the_command_line_takes_them_too(name, memory, run, monkeypatch):
    table = customers().assign(**{f"unused{i}": 1.5 for i in range(20)})
    table.loc[6, "age"] = 1e6  # in the row that is left out
    as_folder(table), table.to_csv("t.csv", index=False)
    command = (
        f"cluster {name} -k 3 -c spend,visits,plan --scale --missing impute --exclude-rows 7 "
        "--weights load --profile --stability --report r.html -o labels.npy --json"
    )
    wanted, labels = run(command).fields, np.load("labels.npy")
    monkeypatch.setenv("KEENMEANS_MEMORY", memory)
    monkeypatch.setattr("keenmeans.cli.tables.binary_input.LARGE_CELLS", 1)
    monkeypatch.setattr("keenmeans.cli.tables.blocks.BLOCK_CHARACTERS", 50_000)
    monkeypatch.setattr("keenmeans.cli.tables.text_input.SAMPLE_LINES", 20)
    found = run(command).fields
    assert np.array_equal(np.load("labels.npy"), labels)
    assert labels[6] == -1
    assert np.allclose(found["centers"], wanted["centers"])
    assert found["profile"]["all"] == pytest.approx(wanted["profile"]["all"])
    assert run(f"choose-k {name} -c visits --max-k 4 --json").fields["k"] == 3
    if memory != "20000":
        assert (
            len(json.loads(run(f"cluster {name} -k 2 -c visits --by plan --json").out)["groups"])
            == 3
        )


@pytest.mark.parametrize("objective", ["squared", "cosine"])
def test_wide_chunks_keep_a_tiny_far_group(objective, monkeypatch):
    chance = np.random.default_rng(0)
    rows = (
        9
        + chance.normal(size=(12, 48))[chance.integers(0, 12, 30_000)]
        + chance.normal(size=(30_000, 48))
    )
    rows[20_000:20_003, :24] -= 1000
    wanted = km.cluster(rows, 13, objective=objective)
    monkeypatch.setenv("KEENMEANS_MEMORY", "1e7")
    fit = km.cluster(da.from_array(rows, (7000, 48)), 13, objective=objective)
    assert fit.cost <= 1.003 * wanted.cost
    assert np.array_equal(fit.labels.compute(), fit.predict(rows))


def test_passes_keep_within_the_budget_on_any_threads(tmp_path, monkeypatch):
    rows = np.random.default_rng(0).standard_normal((100_000, 256), np.float32).astype(np.float16)
    np.save(path := tmp_path / "rows.npy", rows)
    monkeypatch.setenv("KEENMEANS_MEMORY", "3e7")
    wanted = km.cluster(path, 64, effort="fast", threads=3)
    tracemalloc.start()
    fit = km.cluster(path, 64, effort="fast", threads=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.4 * rows.nbytes
    assert np.array_equal(fit.centers, wanted.centers)


@pytest.mark.parametrize("d", [2, 32])
def test_passes_where_few_rows_count(d, tmp_path, monkeypatch):
    chance = np.random.default_rng(0)
    rows = chance.normal(size=(50_000, d)) + 20 * chance.normal(size=(5, d))[np.arange(50_000) % 5]
    weights = 1.0 * (chance.random(50_000) < 0.001)
    np.save(path := tmp_path / "rows.npy", rows)
    monkeypatch.setenv("KEENMEANS_MEMORY", "1e6")
    wanted = km.cluster(rows, 5, weights=weights).cost
    assert km.cluster(path, 5, weights=weights).cost == pytest.approx(wanted)
    assert km.choose_k(path, [5], weights=weights).scores["cost"] == [pytest.approx(wanted)]


def test_columns_that_start_with_nulls(run, monkeypatch):
    columns = {"a": np.arange(300.0) % 7, "t": [None] * 100 + ["x", "y"] * 100}
    columns["v"] = [None] * 100 + [[1.0, 2.0], [5.0, 6.0]] * 100
    pd.DataFrame(columns).to_parquet("t.parquet", row_group_size=80)
    monkeypatch.setattr("keenmeans.cli.tables.binary_input.LARGE_CELLS", 1)
    monkeypatch.setenv("KEENMEANS_MEMORY", "5000")
    assert run("cluster t.parquet -k 2 -c a,t --json").fields["skipped"] == 100
    assert km.cluster("t.parquet", 2, columns="v", missing="skip").sizes.tolist() == [100, 100]
    assert km.Stream(2, columns="a").add("t.parquet").rows == 300
    with pytest.raises(TypeError, match="groups needs data in memory"):
        km.cluster("t.parquet", 2, columns="a").groups("t.parquet")


def test_breaks_of_shards_of_any_shape(run, monkeypatch):
    raster = np.random.default_rng(0).random((2, 300, 3))
    np.save("a.npy", raster[0]), np.save("b.npy", raster[1])
    monkeypatch.setenv("KEENMEANS_MEMORY", "5000")
    assert np.array_equal(km.breaks(["a.npy", "b.npy"], 3), km.breaks(raster, 3))
    assert np.array_equal(*(km.breaks(x, 3, weights=raster[1]) for x in ("a.npy", raster[0])))


@pytest.mark.parametrize("weight", [1e-170, 1, 1e90])
@pytest.mark.parametrize("unit", [1e-120, 1, 1e90])
def test_a_long_stream_of_one_column_at_any_scale(unit, weight):
    stream = km.Stream(2).add(np.arange(33e4) * unit, np.full(330_000, weight))
    assert stream.fit().sizes == pytest.approx([165_000] * 2, abs=50)
