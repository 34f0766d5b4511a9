"""--by takes every option of a plain fit, and models treat files as the library does."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import keenmeans as km
from tests.tables import draw_job

GROUPS = ["a/b", "A b", "east"]
COLUMNS = ["spend", "rate", "zone"]


@pytest.fixture
def table(run):
    rows = draw_job(0).fitted[COLUMNS].assign(g=np.resize(GROUPS, 200))
    rows.loc[::3, "zone"] = ["north", "south"] * 33 + ["north"]  # which the others never see
    rows.to_csv("t.csv", index=False)
    return rows


def test_each_group_is_fitted_and_described_as_it_would_be_alone(run, table):
    options = "-c spend,rate,zone --log-columns SPEND,rate --scale --missing impute --names lo,hi"
    outputs = "--save m.json --plot p.png --report r.html --profile --stability -o out.csv --json"
    groups = run(f"cluster t.csv -k 2 --by g {options} {outputs}").fields["groups"]
    written = pd.read_csv("out.csv")
    for name, fields, ending in zip(GROUPS, groups, ["a_b", "A_b-2", "east"], strict=True):
        rows = table[table.g == name]
        fit = km.cluster(rows, 2, columns=COLUMNS, log=COLUMNS[:2], scale=True, missing="impute")
        assert fields["files"] == [f"m-{ending}.json", f"p-{ending}.png", f"r-{ending}.html"]
        assert all(Path(file).stat().st_size for file in fields["files"])
        assert np.array_equal(km.load(fields["files"][0]).predict(rows), fit.labels)
        assert written.cluster_name[rows.index].tolist() == [["lo", "hi"][j] for j in fit.labels]
        mean = fields["profile"]["0"][fields["profile"]["column"].index("spend")]
        assert mean == pytest.approx(rows.spend[fit.labels == 0].mean())
        assert fields["stability"] == pytest.approx(fit.stability(rows))
    assert "has not seen" in run("predict m-east.json t.csv").err


@pytest.mark.filterwarnings("ignore:column .* has a level")
def test_init_lends_its_columns_and_its_rule_for_gaps(run, table):
    for columns in COLUMNS, ["rate"]:
        fit = km.cluster(table, 2, columns=columns, log=True, scale=True, missing="impute")
        fit.save("m.json")
        fields = run("cluster t.csv -k 2 --init m.json --json").fields
        assert (fields["columns"], fields["sizes"]) == (columns, fit.sizes.tolist())
        groups = run("cluster t.csv -k 2 --init m.json --by g --json").fields["groups"]
        assert groups[2]["cost"] == pytest.approx(km.cluster(table[2::3], 2, init=fit).cost)


def test_rows_set_aside_are_never_imputed(run):
    km.cluster(pd.DataFrame({"x": [0, 1, 9, 10], "y": 5}), 2, missing="impute").save("m.json")
    given = "name,x,y\na,0.5,5.5\nb,0.2,4.5\nc,10.1,\nTotal,10.8,10.0\nSource: survey,,\n"
    assert run("predict m.json in -o labels.npy --json", given=given).fields["sizes"] == [2, 1]
    assert run("update m.json in --json").fields["sizes"] == [4, 3]


def test_a_named_column_of_numbers_and_words_is_a_category(run):
    given = "size,x\n" + "38,1\n40.0,2\nS,3\n40,4\n" * 5
    features = run("cluster in -k 2 -c size,x --json", given=given).fields["features"]
    assert features == ["size=38", "size=40.0", "size=S", "x"]


def test_unseen_levels_are_noted_once(run):
    km.cluster(pd.DataFrame({"zone": ["NA", "EU"]}), 2, columns=["zone"]).save("m.json")
    done = run("predict m.json in --profile -o labels.npy", given="zone,x\nNA,1\nAS,2\n,3\n")
    assert (done.err.count("such as 'AS'"), np.load("labels.npy")[[0, 2]].tolist()) == (1, [0, -1])


def test_proofs_on_the_command_line(run, table):
    options = "-k 2 -c spend,rate --scale --prove --json"
    proof = run(f"cluster t.csv {options} --save m.json").fields["proof"]
    assert proof == km.load("m.json").prove(table).to_dict()
    assert run("predict m.json t.csv --prove --json").fields["proof"] == proof
    for group in run(f"cluster t.csv {options} --by g").fields["groups"]:
        assert 0 < group["proof"]["lower"] <= group["cost"]


def test_a_weighted_model_is_proven_with_its_weights(run, table):
    table.assign(w=np.arange(200) % 3 + 1).to_csv("t.csv", index=False)
    fitted = run("cluster t.csv -k 2 -c spend,rate --weights w --save m.json --prove --json").fields
    assert run("predict m.json t.csv --weights w --prove --json").fields["proof"] == fitted["proof"]
