import gzip
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import keenmeans as km
from tests.running import CLEAN

LABELS = ["cluster", "0", "0", "", "1", "1"]


def labelled(text, separator=",", newline="\n"):
    return "".join(
        f"{line}{separator}{label}{newline}"
        for line, label in zip(text.splitlines(), LABELS, strict=True)
    )


@pytest.mark.parametrize(
    ("separator", "newline", "mark"), [(",", "\n", ""), (";", "\r\n", "\ufeff"), ("\t", "\n", "")]
)
def test_rows_come_back_as_they_were(run, separator, newline, mark):
    text = CLEAN.replace(",", separator)
    assert run("cluster in -k 2 -o out.csv", given=mark + text.replace("\n", newline)).status == 0
    assert Path("out.csv").read_bytes().decode() == mark + labelled(text, separator, newline)


def test_piping_keeps_messages_apart(run):
    status, out, err = run("cluster clean.csv -k 2 -o -")
    assert (status, out) == (0, labelled(CLEAN))
    assert "Skipped 1 of 5 rows" in err
    assert "town (text)" in err


def test_other_outputs(run):
    for name in ("o.csv.gz", "o.parquet", "o.jsonl", "o.npy"):
        assert run(f"cluster clean.csv -k 2 -o {name}").status == 0
    assert gzip.decompress(Path("o.csv.gz").read_bytes()).decode() == labelled(CLEAN)
    assert (
        pd.read_parquet("o.parquet").code[0]
        == json.loads(Path("o.jsonl").read_text().splitlines()[0])["code"]
        == "007"
    )
    assert np.load("o.npy").tolist() == [0, 0, -1, 1, 1]


def test_json_lines_keep_their_objects_and_text_stays_text(run):
    given = '{"x": 1.50, "note": "=1+1", "more": {"a": [1]}}\n{"x": "9"}\n{}\n'
    assert run("cluster in -k 2 -o -", given=given).out == (
        '{"x": 1.50, "note": "=1+1", "more": {"a": [1]}, "cluster": 0}\n{"x": "9", '
        '"cluster": 1}\n{"cluster": null}\n'
    )
    run("cluster in -k 2 -o out.csv")
    assert "'=1+1" in Path("out.csv").read_text()


def test_an_existing_cluster_column_is_kept(run):
    assert (
        run("cluster in -k 1 -c x -o -", given="x,Cluster\n1,a\n").out
        == "x,Cluster,cluster_2\n1,a,0\n"
    )


def test_odd_names(run):
    given = '"a""; DROP TABLE sheet; --",[bold]$x^$\x1b[2J,"b,c","b,c"\n1,2,3,4\n5,6,7,9\n'
    status, out, _ = run("cluster in -k 2 -o out.parquet --plot p.svg --save m.json", given=given)
    assert status == 0
    assert "[bold]$x^$\\x1b[2J" in out
    assert run("predict m.json in --json").fields["sizes"] == [1, 1]
    assert run("cluster in -k 2 --json -c b,c").fields["centers"] == [[3], [7]]


def test_inputs_are_never_overwritten(run):
    os.link("clean.csv", "alias.csv")
    for option in ("-o clean.csv", "-o alias.csv", "--save ./clean.csv"):
        assert "is an input" in run(f"cluster clean.csv -k 2 {option}").error
    assert Path("clean.csv").read_bytes().decode() == CLEAN
    os.mkdir("parts")
    np.save("parts/a.npy", np.eye(3))
    assert "is an input" in run("cluster parts -k 2 -o parts/a.npy").error


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_old_file(run, monkeypatch, failure):
    def fail(_):
        raise failure

    Path("out.csv").write_text("old")
    monkeypatch.setattr(os, "fsync", fail)
    assert run("cluster clean.csv -k 2 -o out.csv").status != 0
    assert Path("out.csv").read_text() == "old"
    assert sorted(os.listdir()) == ["clean.csv", "out.csv"]


def test_weights_and_groups(run):
    given = "g,x,w\na,1,3\nb,100,1\na,2,1\nb,200,1\na,9,1\n,5,1\na,7,\n"
    fields = run("cluster in -k 2 --by G --weights w --json -o out.csv", given=given).fields
    assert [(group["group"], group["centers"]) for group in fields["groups"]] == [
        ("a", [[1.25], [9]]),
        ("b", [[100], [200]]),
        ("", [[5]]),
    ]
    assert pd.read_csv("out.csv").cluster.fillna(-1).tolist() == [0, 0, 0, 1, 1, 0, -1]


def test_a_bad_cell_in_a_group_is_placed_in_the_file(run):
    error = run("cluster in -k 1 --by g --log", given="g,log=True\na,1\nb,2\nb,-5\n").error
    assert "group g = b: row 3 (line 4), column 'log=True' is -5.0; --log takes" in error


def test_hints(run):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "money": np.append(rng.random(99), 1e6),
            "age": rng.random(100),
            "kind": rng.integers(1, 3, 100),
        }
    )
    out = run("cluster in -k 2", given=table.to_csv(index=False)).out
    assert all(hint in out for hint in ("try --scale", "try --log", "--exclude kind"))
    assert "Hint" not in run("cluster in -k 3 --scale --log --exclude kind").out


def test_breaks(run):
    fields = run("breaks clean.csv --column AREA -k 2 --round --json").fields
    assert (fields["breaks"], fields["counts"]) == ([0, 1000, 1300], [3, 2])
    assert fields["gvf"] == pytest.approx(1 - 5002 / (5 * np.var([10, 12, 11, 1200, 1300])))
    assert "Goodness of variance fit" in run("breaks clean.csv --column area -k 2").out


def test_choosing_k(run):
    assert run("choose-k clean.csv --max-k 3 --json --plot p.png").fields["k"] == 2
    assert run("cluster clean.csv -k auto --json").fields["k"] == 2


def test_predict_and_init(run):
    run("cluster clean.csv -k 2 --scale --save m.json")
    assert (
        run("predict m.json in -o -", given="AREA;x;Price\n1000;a;70,5\n;b;1\n").out
        == "AREA;x;Price;cluster\n1000;a;70,5;1\n;b;1;\n"
    )
    assert "no column 'price'" in run("predict m.json in", given="area\n1\n").error
    assert run("cluster clean.csv -k 2 --init m.json --json").fields["sizes"] == [2, 2]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("cluster clean.csv", "-k"),
        ("cluster clean.csv -k 0", "positive integer"),
        ("cluster clean.csv -k 9", "k=9"),
        ("cluster absent.csv -k 2", "absent.csv"),
        ("cluster clean.csv -k 2 --columns prise", "nearest names are 'price'"),
        ("breaks clean.csv -k 2 --column town", "numbers or times, not 'town'"),
        ("cluster clean.csv -k 2 --effort most", "'most'"),
        ("cluster clean.csv -k 2 --missing raise", "row 3 (line 4), column 'price' is missing"),
        ("cluster clean.csv -k 1 --missing raise -c area,price", "pass --missing skip"),
        ("cluster clean.csv -k 2 --objective cosine --log", "--log cannot"),
        ("cluster clean.csv -k 2 -o no/where.csv", "no folder"),
        ("cluster clean.csv -k 2 --plot p.doc", ".png"),
        ("cluster clean.csv -k 2 --encoding klingon", "unknown"),
        ("cluster clean.csv -k 2 --scael", "--scale"),
        ("breaks clean.csv -k 2", "--column"),
        ("predict clean.csv clean.csv", "not a keenmeans model"),
        ("clutser", "clutser"),
    ],
)
def test_a_mistake_gives_one_line(run, command, message):
    assert message in run(command).error


def test_help_loads_no_solver():
    code = (
        "import sys; from keenmeans.cli import main; main(['cluster', '--help']); "
        "print('numpy' in sys.modules)"
    )
    out = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout
    assert "Examples:" in out
    assert out.endswith("False\n")
    assert subprocess.check_output(
        [sys.executable, "-m", "keenmeans", "--version"], text=True
    ).startswith("keenmeans 0.")


def test_init_lends_its_options(run):
    cost = run("cluster clean.csv -k 2 --scale --log --save m.json --json").fields["cost"]
    assert run("cluster clean.csv -k 2 --init m.json --json").fields["cost"] == pytest.approx(cost)
    plain = run("cluster clean.csv -k 2 --init m.json --no-log --no-scale --json").fields
    assert plain["cost"] == run("cluster clean.csv -k 2 --json").fields["cost"]


def test_a_round_legend_is_saved_and_drawn(run):
    command = "breaks in -k 2 --round --save m.json --plot p.svg --json"
    assert run(command, given="x\n1\n2\n3\n80\n90\n").fields["breaks"] == [0, 50, 100]
    assert km.load("m.json").predict([49, 50, 51]).tolist() == [0, 0, 1]
    assert "50 to 100" in Path("p.svg").read_text()


@pytest.mark.parametrize("effort", ["default", "fast"])
def test_many_small_groups_are_fitted_as_each_would_be_alone(effort, run):
    chance = np.random.default_rng(0)
    groups = chance.permutation(np.repeat(np.arange(150), [600, *chance.integers(1, 40, 149)]))
    rows = chance.normal(size=(len(groups), 2)) * 10.0 ** (groups % 5 - 2)[:, None]
    rows[groups % 7 == 0] = rows[groups % 7 == 0].round()
    rows[groups % 11 == 0] += 1e9
    rows[::50, 0] = np.nan
    table = pd.DataFrame({"g": groups, "a": rows[:, 0], "b": rows[:, 1]})
    table.to_parquet("t.parquet")
    command = f"cluster t.parquet -k 3 --by g --effort {effort} -o labels.npy"
    found, labels, gaps = run(f"{command} --json").fields["groups"], np.load("labels.npy"), []
    for fields in found:
        own = (groups == int(fields["group"])) & (labels >= 0)
        assert np.array_equal(
            km.cluster(rows[own], fields["k"], init=fields["centers"]).labels, labels[own]
        )
        assert fields["centers"] == sorted(fields["centers"])
        assert fields["sizes"] == np.bincount(labels[own]).tolist()
        cost = km.cluster(rows[own], fields["k"], effort=effort).cost
        gaps.append(fields["cost"] / cost if cost else 1 + fields["cost"])
    assert np.count_nonzero(np.abs(np.array(gaps) - 1) > 1e-6) <= 3
    assert np.array_equal(labels < 0, np.isnan(rows[:, 0]))
    assert not run(f"{command} --threads 1").status
    assert np.array_equal(np.load("labels.npy"), labels)
