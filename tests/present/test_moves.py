"""`compare` against a join in pandas."""

import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import keenmeans as km


def months():
    rng = np.random.default_rng(0)
    old = pd.DataFrame(rng.normal(size=(300, 2)), columns=["a", "b"]).assign(
        id=10**15 + np.arange(300)
    )
    new = old.assign(a=old.a + rng.normal(size=300)).sample(frac=1, random_state=0)
    old.loc[[50, 299], "a"] = np.nan
    return (
        old[20:],
        new[new.id % 1000 < 290],
        km.cluster(old, 3, columns=["a", "b"], missing="skip"),
    )


def joined_by_pandas(fit, old, new):
    both = old.assign(c=fit.predict(old)).merge(new.assign(c=fit.predict(new)), "outer", "id")
    before, after = both.c_x.fillna(3), both.c_y.fillna(3)
    table = [[int(((before == i) & (after == j)).sum()) for j in range(4)] for i in range(4)]
    counts = [row[:3] for row in table[:3]]
    return {
        "counts": counts,
        "joined": table[3][:3],
        "left": [row[3] for row in table[:3]],
        "moved": int(np.sum(counts) - np.trace(counts)),
        "unlabelled": 2,
    }


FORMS = [
    lambda t: t,
    lambda t: t.set_index("id"),
    lambda t: t.astype({"id": float}),
    lambda t: t.astype({"id": "category"}),
    lambda t: t.assign(id=[f" {key}" if key % 2 else key for key in t.id]),
    pl.from_pandas,
    lambda t: pl.from_pandas(t).lazy(),
    pa.Table.from_pandas,
]


@pytest.mark.parametrize("form", FORMS)
def test_the_counts_are_those_of_a_join(form):
    old, new, fit = months()
    assert fit.compare(old, form(new), on="id").to_dict() == joined_by_pandas(fit, old, new)


@pytest.mark.parametrize(
    ("keys", "message"),
    [([1, 2, 1], "has '1' 2 times"), ([1, None, 3], "first in row 2"), (["a", "b", " "], "row 3")],
)
def test_bad_keys_are_named(keys, message):
    old, new, fit = months()
    with pytest.raises(ValueError, match=f"the new table .*{message}"):
        fit.compare(old, new[:3].assign(id=keys), on="id")


def test_tables_without_the_key_or_without_rows():
    old, new, fit = months()
    with pytest.raises(ValueError, match="the old table has no column 'key'"):
        fit.compare(old, new, on="key")
    with pytest.raises(TypeError, match="must be a dataframe"):
        fit.compare(old.to_numpy(), new, on="id")
    assert fit.compare(old[:0], new, on="id").joined.sum() == len(new)


def test_names_stay_text(tmp_path):
    old, new, fit = months()
    moves = fit.named(["<b>", "\x1b[0m", "c"]).compare(old, new, on="id")
    moves.report(page := tmp_path / "moves.html")
    assert "\x1b" not in str(moves)
    for text in page.read_text("utf-8"), moves._repr_html_():
        assert "<b>" not in text
        assert f"{moves.moved} changed segment" in text


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_the_command_agrees(run, ending):
    old, new, fit = months()
    fit.save("m.json")
    old.astype({"id": float}).to_csv("old.csv", index=False, sep=";")
    getattr(new, f"to_{ending}")(f"new.{ending}", index=False)
    fields = run(f"compare m.json old.csv new.{ending} --on ID --json --report r.html").fields
    assert fields == joined_by_pandas(fit, old, new) | {"notes": []}


DAYS = pd.date_range("2020-01-01", periods=4)
TIMES, UUIDS = (
    DAYS + pd.Timedelta(milliseconds=500) * np.arange(4),
    [uuid.UUID(int=2**127 + i) for i in range(4)],
)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (DAYS.as_unit("s"), DAYS.as_unit("ns")),
        (DAYS, DAYS.date),
        (TIMES.as_unit("ms"), [time.isoformat() for time in TIMES]),
        (UUIDS, list(map(str, UUIDS))),
        ([key.bytes for key in UUIDS],) * 2,
        ([Decimal(f"{i}.00") for i in range(4)], range(4)),
    ],
)
def test_equal_keys_match_whatever_their_type(old, new):
    table, fit = pd.DataFrame({"x": [1, 2, 11, 12]}), km.cluster([1, 2, 11, 12], 2)
    moves = fit.compare(table.assign(id=old), table.assign(id=new)[::-1], on="id")
    assert moves.counts.tolist() == [[2, 0], [0, 2]]


def test_the_key_is_no_column_of_a_model_without_names(run):
    km.cluster([1, 2, 11, 12], 2).save("m.json")
    pd.DataFrame({"cust": [5, 9, 2, 70], "x": [1, 2, 11, 12]}).to_csv("t.csv", index=False)
    assert run("compare m.json t.csv t.csv --on cust --json").fields["counts"] == [[2, 0], [0, 2]]
