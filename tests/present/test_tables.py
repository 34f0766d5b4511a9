"""Real tables: their columns' kinds, and what is handed over."""

import contextlib
import html
import itertools
import re
import sqlite3
from pathlib import Path

import duckdb
import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import keenmeans as km

matplotlib.use("agg")
ODD = "a\"'; DROP TABLE t; --<script>"
OPTIONS = {
    "columns": ["age", "spend", ODD, "member", "joined"],
    "log": ["spend"],
    "scale": True,
    "missing": "impute",
}


def customers(n=600, seed=0):
    rng = np.random.default_rng(seed)
    group = rng.integers(0, 3, n)
    frame = pd.DataFrame(
        {
            "id": [f"c{i}" for i in range(n)],
            "age": 30 + 15 * group + 3 * rng.normal(size=n),
            "spend": rng.lognormal(2 + 2 * group, 0.5),
            ODD: np.array(["north", ODD, "south"])[np.where(rng.random(n) < 0.9, group, 0)],
            "member": group > 0,
            "joined": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(300 * group + rng.integers(0, 99, n), "D"),
            "unused": rng.integers(0, 5, n) + group,
        }
    )
    frame.loc[[3, 9], "age"], frame.loc[[4, 9], ODD] = np.nan, None
    return frame, group


@pytest.mark.parametrize("make", [pd.DataFrame, pl.from_pandas, pa.table])
def test_mixed_columns_are_remembered(make, tmp_path):
    frame, group = customers()
    fit = km.cluster(make(frame), 3, **OPTIONS).named(["Young", ODD, "Old"])
    assert np.array_equal(fit.labels, group)
    fit.save(tmp_path / "model.json")
    loaded = km.load(tmp_path / "model.json")
    assert np.array_equal(loaded.predict(make(frame[::-1].reset_index(drop=True))), group[::-1])
    assert loaded.summary().to_dict() == fit.summary().to_dict()
    assert [row["spend"] for row in loaded.summary().to_dict()["mean"]] == pytest.approx(
        frame.groupby(group).spend.mean().tolist()
    )
    assert np.array_equal(km.cluster(frame, 3, init=loaded, missing="impute").labels, group)
    assert loaded.update(frame[:5]).names == ("Young", ODD, "Old")


def test_a_table_of_format_2_keeps_opening():
    for ending in "json", "npz":
        fit = km.load(Path(__file__).parents[1] / "models" / f"format-2-table.{ending}")
        rows = pd.DataFrame({"x": [1, np.nan, 90], "kind": ["a", "a", "b"]})
        assert (fit.predict(rows).tolist(), fit.names, fit.features) == (
            [0, 0, 1],
            ("low", "high"),
            ("x", "kind=a", "kind=b"),
        )


def test_a_category_weighs_as_one_column_and_unseen_levels_are_equally_far():
    frame = pd.DataFrame({"x": np.arange(60.0), "kind": list("aaabbc") * 10})
    assert km.cluster(frame, 1, columns=["x", "kind"], scale=True).cost == pytest.approx(120)
    fit = km.cluster(frame, 3, columns=["kind"])
    with pytest.warns(UserWarning, match="not seen"):
        _, distances = fit.predict(pd.DataFrame({"kind": ["new"]}), top=3, return_distances=True)
    assert distances[0] == pytest.approx([2**0.5] * 3)  # as far as one level is from another


def test_many_levels_stay_small_and_identifiers_are_refused():
    frame, _ = customers(20_000)
    frame["zip"] = np.random.default_rng(0).integers(0, 4000, len(frame)).astype(str)
    fit = km.cluster(frame, 3, columns=["spend", "zip"], log=True, scale=True)
    assert fit.centers.shape == (3, 101)
    assert np.array_equal(fit.predict(frame), fit.labels)
    with pytest.raises(ValueError, match=r"'id'.*identifier"):
        km.cluster(frame, 3, columns=["spend", "id"])
    with pytest.raises(TypeError, match="columns="):
        km.cluster(frame, 3)


def test_imputing_one_column():
    fit = km.cluster([0, 2, np.nan, 10, 12, 11], 2, missing="impute")
    assert (fit.labels.tolist(), fit.centers.tolist(), fit.predict([np.nan]).tolist()) == (
        [0, 0, 1, 1, 1, 1],
        [1, 10],
        [1],
    )


def test_a_summary_fits_the_terminal_and_says_what_it_hides(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    frame = pd.DataFrame(np.random.default_rng(0).lognormal(3, 1, (500, 40))).add_prefix(
        "a rather long name "
    )
    fit = km.cluster(frame, 6, log=True)
    assert max(map(len, f"{fit.summary()}\n{fit.profile(frame)}".splitlines())) <= 80
    assert "28 of the 40 columns" in str(fit.summary())
    assert "1 outlying row" in str(km.cluster([*range(200), 1e6], 3).summary())


def test_the_profile_matches_pandas():
    frame, group = customers()
    table = (
        pd.DataFrame(km.cluster(frame, 3, **OPTIONS).profile(frame).to_dict())
        .set_index(["column", "statistic"])
        .sort_index()
    )
    for column, statistic in itertools.product(["age", "unused"], ["mean", "median"]):
        wanted = [*frame.groupby(group)[column].agg(statistic), frame[column].agg(statistic)]
        assert table.loc[[(column, statistic)], ["0", "1", "2", "all"]].to_numpy()[
            0
        ].tolist() == pytest.approx(wanted)
    assert table.loc[ODD].set_index("level").loc["south", "2"] == pytest.approx(
        (frame[ODD][group == 2].dropna() == "south").mean()
    )
    assert ("id", "share") not in table.index


def test_stability_tells_groups_from_cuts():
    frame, _ = customers()
    assert km.cluster(frame, 3, **OPTIONS).stability(frame).min() > 0.99
    blob = np.random.default_rng(0).normal(size=(400, 6))
    scores = [km.cluster(blob, 5).stability(blob, threads=threads).tolist() for threads in (1, 3)]
    assert scores[0] == scores[1]
    assert max(scores[0]) < 0.7
    assert km.choose_k(frame, [2, 3, 4], stability=True, **OPTIONS).scores["least stable"][1] > 0.99


@pytest.mark.parametrize(
    "options",
    [
        OPTIONS,
        {"columns": ["spend"], "log": True},
        {"columns": ["spend", "unused"], "balance": True},
    ],
)
def test_a_report_is_one_page_in_which_text_stays_text(options, tmp_path):
    frame, _ = customers(200)
    km.cluster(frame, 2, **options).named([ODD, "Rest"]).report(
        frame, tmp_path / "page.html", title=ODD
    )
    page = (tmp_path / "page.html").read_text()
    assert ("Why this number" in page) != ("balance" in options)
    assert "<script" not in page
    assert not re.search(r'(src|href)="(?!data:)|url\(|@import', page)
    assert all(words in page for words in ("stab", "unused", "identifiers: id", html.escape(ODD)))


@pytest.mark.filterwarnings("ignore:column .* has a level")
@pytest.mark.parametrize("dialect", ["duckdb", "sqlite"])
@pytest.mark.parametrize(
    "options",
    [
        OPTIONS,
        OPTIONS | {"missing": "skip"},
        {"columns": ["age"], "missing": "skip", "log": True},
        {"columns": ["joined"]},
        {"columns": ["spend", "unused"], "objective": "cosine", "max_size": 130},
        {"columns": ["unused", "age"], "objective": "geographic", "missing": "skip"},
    ],
)
def test_sql_gives_the_labels_of_predict(options, dialect):
    fit = km.cluster(customers()[0], 5, **options).named([ODD, *"bcde"])
    frame = customers(seed=1)[0]
    frame.loc[7, ODD] = "unseen"
    query = fit.to_sql(ODD, dialect=dialect)
    with contextlib.closing(
        duckdb.connect() if dialect == "duckdb" else sqlite3.connect(":memory:")
    ) as database:
        if dialect == "duckdb":
            database.register(ODD, frame)
        else:
            frame.to_sql(ODD, database, index=False)
        found = database.execute(query).fetchall()
    assert [row[-2] for row in found] == fit.predict(frame).tolist()
    assert [row[-1] for row in found] == [[*fit.names, None][j] for j in fit.predict(frame)]
    assert len(found[0]) == frame.shape[1] + 2


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize("seed", range(10))
def test_digits_give_the_best_classes_with_such_edges(seed, log):
    values = np.random.default_rng(seed).lognormal(4, 1.3, 40).round() - (0 if log else 30)
    points, edges = np.log1p(values) if log else values, km.breaks(values, 3, digits=1, log=log)
    allowed = [0, *(sign * m * 10**e for sign in (1, -1) for m in range(1, 10) for e in range(5))]

    def cost(inner):
        labels = np.digitize(values, sorted(inner), right=True)
        return sum(points[labels == j].var() * np.sum(labels == j) for j in set(labels))

    assert cost(edges[1:-1]) == pytest.approx(min(map(cost, itertools.combinations(allowed, 2))))
    assert all(float(f"{edge:.1g}") == edge for edge in edges)
    assert edges[0] <= values.min() <= values.max() <= edges[-1]
    assert (np.diff(edges) > 0).all()


def test_no_bar_straddles_a_break():
    values = np.random.default_rng(0).normal(size=900)
    fit = km.cluster(values, 4)
    bars = fit.plot(values).axes[0].collections[:4]
    ends = [np.concatenate([path.vertices[:, 0] for path in bar.get_paths()]) for bar in bars]
    assert [own.max() for own in ends[:-1]] == pytest.approx([own.min() for own in ends[1:]])
    assert [own.max() for own in ends[:-1]] == pytest.approx(fit._model.limits[:-1])
