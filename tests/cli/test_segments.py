import shlex
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import python_calamine as calamine

import keenmeans as km


@pytest.fixture
def table(run):
    """Two groups in two regions. Row 8 has a mistyped amount, and row 12 lacks one."""
    rng = np.random.default_rng(0)
    is_big = np.arange(200) % 5 == 0
    frame = pd.DataFrame({"name": [f"<b>{i}" for i in range(200)], "region": ["n", "s"] * 100})
    frame["Total spend"] = (np.where(is_big, 900, 100) + rng.normal(size=200) * 9).round(2)
    frame["age"] = (np.where(is_big, 50, 30) + rng.normal(size=200) * 4).round(1)
    frame.loc[[7, 11], "Total spend"] = 99999, np.nan
    frame.to_csv("t.csv", index=False)
    return frame


@pytest.mark.parametrize("ending", ["csv", "parquet", "jsonl"])
@pytest.mark.parametrize("by", ["", "--by region"])
def test_the_output_has_outliers_and_distances(run, table, ending, by):
    command = f"cluster t.csv -k 2 --scale --outliers 1 --distances -o out.{ending} {by}"
    assert run(command, "--importance", "total SPEND=2,age=0.5").status == 0
    readers = {"csv": pd.read_csv, "parquet": pd.read_parquet}
    out = readers.get(ending, lambda x: pd.read_json(x, lines=True))(f"out.{ending}")
    assert out.iloc[11, -3:].isna().all() and out.cluster_outlier[7]
    rows = table.iloc[1::2, 2:] if by else table.iloc[:, 2:]
    options = {"scale": True, "outliers": 1, "missing": "skip", "importance": [2, 0.5]}
    distances = km.cluster(rows, 2, **options).distances(rows)
    np.testing.assert_allclose(out.cluster_distance[rows.index], distances, 1e-6)


def test_a_saved_model_flags_new_rows(run, table):
    assert run("cluster t.csv -k 2 --outliers 1 --save m.json --json").fields["outliers"] == [0, 1]
    assert run("cluster t.csv -k 2 --init m.json --json").fields["outliers"] == [0, 1]
    assert run("update m.json t.csv --save n.json -o a.csv --json").fields["outliers"] == [0, 2]
    assert run("predict m.json t.csv -o b.csv --distances --json").fields["outliers"] == [0, 1]
    for name in "a.csv", "b.csv":
        assert np.flatnonzero(pd.read_csv(name).cluster_outlier.eq(True)).tolist() == [7]
    assert "needs -o" in run("predict m.json t.csv --distances").error
    assert "must be like" in run("cluster t.csv -k 2 --importance age").error


def test_the_report_lists_the_furthest_and_shares_out_the_amount(run, table):
    assert run("cluster t.csv -k 2 --outliers 1 --report r.html --by region").status == 0
    page = Path("r-s.html").read_text("utf-8")
    assert "<td>8</td><td>&lt;b&gt;7</td><td>Total spend</td><td>99,999</td>" in page
    assert "21% of rows, 69% of Total spend" in page
    text = run("cluster t.csv -k 2 --outliers 1 --profile --amount AGE").out
    ages = table.age.drop([7, 11])
    assert f"21% of rows, {ages[ages.index % 5 == 0].sum() / ages.sum():.0%} of age" in text


@pytest.mark.parametrize("more", ["", "--by region"])
def test_a_workbook_gets_a_summary_that_is_never_read_as_data(run, table, more):
    table[:6].to_csv("few.csv", index=False)
    assert run(f"cluster few.csv -k 2 -o out.xlsx --names =1+1,b {more}").status == 0
    book = calamine.CalamineWorkbook.from_path("out.xlsx")
    rows = book.get_sheet_by_name("Cluster summary", load_merged_cells=False).to_python()
    book.close()
    assert rows[1][:4] == ["cluster", "rows", "share", "share of Total spend"]
    assert rows[2][:2] == ["0 =1+1", 2 if more else 4]
    whole = next(row for row in rows if row[:2] == ["age", "mean"])[4]
    assert whole == pytest.approx(table.age[: 6 : 2 if more else 1].mean())
    fields = run("cluster out.xlsx -k 2 -c age --json").fields
    assert fields["rows"] == 6 and not fields["notes"]


@pytest.mark.parametrize("width", [40, 57, 80])
def test_hints_can_be_pasted(run, table, monkeypatch, width):
    monkeypatch.setenv("COLUMNS", str(width))
    table["a rather long name, of a category code"] = np.arange(200) % 3
    table["code"] = np.arange(200) % 4
    table.to_csv("t.csv", index=False)
    lines = run("cluster t.csv -k 3").out.splitlines()
    options = [shlex.split(line[line.index(" --") :]) for line in lines if " --" in line]
    assert {own[0] for own in options} == {"--outliers", "--scale", "--exclude"}
    assert run("cluster t.csv -k 3", *(word for own in options for word in own)).status == 0


def test_warnings_follow_the_result(run, monkeypatch):
    monkeypatch.setattr("sys.stderr", sys.stdout)
    assert run("cluster in -k 3", given="1 1 2 2").out.splitlines()[-1].startswith("keenmeans: k=3")


@pytest.mark.parametrize("by", ["", "--by region"])
def test_every_output_imputes_as_the_model_does(run, table, by):
    table.loc[7, "Total spend"], table.loc[20:40, "Total spend"] = 1e9, np.nan
    table.assign(kind=np.arange(200) % 3 == 0).to_csv("t.csv", index=False)
    options = "--scale --missing impute --outliers 1 --prove --profile --distances -o out.csv"
    done = run(f"cluster t.csv -k 2 {options} {by}", "-c", "Total spend,age,kind")
    assert done.status == 0, done.err
    assert np.flatnonzero(pd.read_csv("out.csv").cluster_distance > 10).tolist() == [7]


def test_rows_that_are_all_outliers_are_still_written_and_listed(run, table):
    run("cluster t.csv -k 2 --outliers 1 --save m.json")
    table.assign(age=table.age * 1000).to_csv("far.csv", index=False)
    assert run("predict m.json far.csv --report r.html --profile -o out.xlsx").status == 0
    assert "Every row is an outlier" in Path("r.html").read_text("utf-8")
    assert "every row is an outlier" in run("predict m.json far.csv --stability").error


def test_a_group_may_lack_the_amount(run, table):
    table.loc[table.region == "n", "Total spend"] = np.nan
    table.to_csv("t.csv", index=False)
    text = run("cluster t.csv -k 2 -c age --by region --profile --amount", "total spend").out
    assert text.count("% of Total spend") == 2
    assert "--amount needs" in run("cluster t.csv -k 2 --amount age").error


def test_lent_importance_lets_a_column_go(run, table):
    table.assign(other=np.arange(200) % 17 / 3).to_csv("t.csv", index=False)
    run("cluster t.csv -k 2 --importance age=2 --save m.json")
    assert run("cluster t.csv -k 2 --init m.json --exclude age").status == 0
    rows = pd.read_csv("t.csv").iloc[:, 2:].dropna().to_numpy()
    assert km.cluster(rows, 2, init=km.load("m.json")).cost == pytest.approx(km.load("m.json").cost)
