"""Rows that are no data, workbooks, Parquet, and inputs that are too large to load."""

import datetime
import decimal
import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

import keenmeans as km
from tests.running import CLEAN

SHOPS = "Ash,100\nBay,112\nCove,390\nDale,402\n"


@pytest.mark.parametrize(
    ("given", "center", "note"),
    [
        (
            "n,x\nAsh,100\nBay,112\nSumme,212\nCove,390\nDale,402\nSumme,792\nInsgesamt,1004\n",
            [251],
            "total",
        ),
        ("n,x\na,1\nb,2\nc,3\nd,6\ne,13\n", [5], ""),
        (f"n,x\n{SHOPS}Mission: Impossible,251\n", [251], ""),
        (f"n,x\n{SHOPS}Note: a, b, 7, d\n", [251], "is a note"),
        (f"n,x\n{SHOPS}n,x\n{SHOPS}", [251], "repeats the header"),
        ("# A comment\n# x y\n1.5 4\n# more, of it\n2.5 6\n", [2, 5], "title"),
        ("#x,y\n1.5,4\n2.5,6\nFrom the harbour office\n", [2, 5], "is a note"),
        ('"x" "y"\n"7" 1.5 4\n"12" 2.5 6\n', [2, 5], ""),
        (
            '"A","b",\n\n"n","2021","2020",\n"a","1.5","4",\n"b","2.5","6",\n',
            [2, 5],
            "column names",
        ),
        ('"x" "y"\n"ann" 1.5 4\n"bo" 2.5 6\n', [2, 5], ""),
        ("n,x\na,US$3\nb,:\nc,...\nd,***\ne, $ -  \n", [1.5], ""),
        ("n;x\na;1,50-\nb;4,50\n", [1.5], ""),
        ("n,x\nPoor,1\nGood,2\nFine,3\nAverage,10\n", [4], ""),
        ("#,x\n1,5\n2,6\n3,20\n4,21\n", [13], ""),
        ("# c, d\nx,y\nkg,cm\n1,2\n# mid\n9,12\n", [5, 7], ""),
        ('n,x\na,"$1,200"\nb,$300\n', [750], ""),
        ("shop_id,x\n7,1.5\n7,2.5\n9,2\n", [2], ""),
    ],
)
def test_only_data_is_used(run, given, center, note):
    fields = run("cluster in -k 1 --json", given=given).fields
    assert fields["centers"] == [center]
    assert note in " ".join(fields["notes"])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ('n,x\na,14.5\nb,"2,500-"\nc,16.5\n', "'2,500-'"),
        ("n a b c\nA 1.5 20 300\nB 1.6   310\nC 9.5 21 900\n", "line 3 has 3 cells"),
        ("1.5\t2\n2.5\t\t3\n3.5\t4\n", "line 2 has 3 cells"),
        ("n,x\na,12 kg\nb,14 kg\n", "numbers with a unit or flag, such as '12 kg'"),
    ],
)
def test_doubtful_cells_are_quoted(run, given, message):
    assert message in run("cluster in -k 1", given=given).error


def test_a_missing_number_in_any_spelling_and_roles_are_not_left_out(run):
    given = "z,w\n-9999.0,1\n1.5,1\n2.5,3\n"
    fields = run("cluster in -k 1 --json --na -9999 --weights w", given=given).fields
    assert (fields["centers"], fields["left_out"], fields["weights"]) == ([[2.25]], [], [4])


def test_workbooks(run):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet, day = book.create_sheet("Sales"), datetime.datetime(2024, 1, 2)
    for row in (
        ["Sales"],
        [],
        [None, "shop", "day", "x"],
        [None, "=1+1", day, 1.234],
        [None, "007", day, "n/a"],
        [None, "c", day, 9.766],
    ):
        sheet.append(row)
    sheet["B4"].data_type = "s"
    book.save("t.xlsx")
    assert run("cluster t.xlsx -k 1 --sheet sales --json -o o.xlsx").fields["centers"] == [[5.5]]
    assert run("cluster t.xlsx -k 1 --json").fields["centers"] == [[5.5]]
    rows = list(openpyxl.load_workbook("o.xlsx").active.iter_rows())
    assert [cell.value for cell in rows[1] + rows[2]] == [
        "=1+1",
        day,
        1.234,
        0,
        "007",
        day,
        "n/a",
        None,
    ]
    assert rows[1][0].data_type == "s"
    assert "the sheets are" in run("cluster t.xlsx -k 1 --sheet 3").error
    run("cluster in -k 1 -o o.xlsx", given="code;day;x\n007;2024-01-02;1,5\n")
    assert [cell.value for cell in openpyxl.load_workbook("o.xlsx").active[2]] == [
        "007",
        day,
        1.5,
        0,
    ]
    assert "cannot be written" in run("cluster in -k 1 -o o.xls").error


def test_parquet_loses_nothing(run):
    frame = pd.DataFrame(
        {
            "t": [1.0, 2, 9],
            "T": [5.0, np.nan, np.inf],
            "f": ["-2+3", "-2", "a"],
            "b": [b"=x", b"", None],
        },
        index=[70, 3, 41],
    )
    frame["wait"] = pd.to_timedelta([1, 2, 3], "s")
    frame["when"] = pd.date_range("2024", periods=3, tz="Asia/Tokyo")
    frame["exact"] = [decimal.Decimal("1" * 45)] * 3
    frame.to_parquet("t.parquet")
    for name in "o.parquet", "o.csv", "o.jsonl", "o.json":
        assert run(f"cluster t.parquet -k 2 -c t --names a,=b -o {name}").status == 0
    assert pd.read_parquet("o.parquet").drop(columns=["cluster", "cluster_name"]).equals(frame)
    assert pd.read_csv("o.csv").iloc[[0, 2]][["f", "b", "cluster_name"]].fillna(
        ""
    ).to_numpy().tolist() == [["'-2+3", "'=x", "a"], ["a", "", "'=b"]]
    lines = [
        json.loads(line, parse_constant=pytest.fail)
        for line in Path("o.jsonl").read_text().splitlines()
    ]
    assert (lines[2]["T"], lines) == (None, json.loads(Path("o.json").read_text()))
    assert run("cluster t.parquet -k 1 --exclude T,exact --json").fields["columns"] == ["t"]


@pytest.mark.parametrize("large", [False, True])
def test_a_folder_whose_files_differ(run, large, monkeypatch):
    monkeypatch.setattr("keenmeans.cli.tables.binary_input.LARGE_CELLS", 1 if large else 10**6)
    files = {
        "x=5/t/year=2020/a": {"x": [1, 3], "v": [[1, 2], [3, 4]]},
        "x=5/t/year=2022/b": {"x": [5.0], "y": [2]},
        "x=5/t/_old/c": {"x": [99]},
    }
    for name, columns in files.items():
        Path(name).parent.mkdir(parents=True)
        parquet.write_table(pa.table(columns), f"{name}.parquet")
    assert run("cluster x=5/t -k 1 -c x,year --json").fields["centers"] == [
        pytest.approx([3, 6062 / 3])
    ]
    assert run("cluster x=5/t -k 1 -c v --json --save m.npz").fields["centers"] == [[2, 3]]
    assert run("predict m.npz x=5/t --json").fields["skipped"] == 1
    assert "input's folder" in run("cluster x=5/t -k 1 -o x=5/t/new.parquet").error


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz", "t.jsonl"])
def test_large_text_is_read_in_passes(run, name, monkeypatch):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "note": 'é, "a"\nb',
            "x": rng.normal(size=3000).round(3),
            "y": rng.integers(0, 2, 3000) * 50.5,
        }
    )
    frame.to_csv(name, index=False) if "csv" in name else frame.to_json(
        name, orient="records", lines=True
    )
    wanted = run(f"cluster {name} -k 2 --json -o whole.csv").fields
    monkeypatch.setenv("KEENMEANS_MEMORY", "300000")
    for setting, value in (("blocks.BLOCK_CHARACTERS", 9000), ("text_input.SAMPLE_LINES", 20)):
        monkeypatch.setattr(f"keenmeans.cli.tables.{setting}", value)
    assert np.allclose(
        run(f"cluster {name} -k 2 --json -o parts.csv").fields["centers"], wanted["centers"]
    )
    assert Path("parts.csv").read_bytes() == Path("whole.csv").read_bytes()
    assert "too large for that" in run(f"cluster {name} -k 2 --by y").error


def test_limits_and_places(run):
    given = "lat,lon,load\n60,10,1\n60,11,1\n60,12,2\n60,40,4\n"
    assert (
        "--objective geographic --columns lon,lat"
        in run("cluster in -k 2 --weights load --json", given=given).fields["hints"][0]
    )
    fields = run(
        "cluster in -k 2 -c lon,lat --objective geographic --balance --json --plot p.png"
    ).fields
    assert (fields["sizes"], fields["weight_shares"]) == ([2, 2], [0.5, 0.5])
    assert "--max-size 1,2 cannot be met" in run("cluster in -k 2 --max-size 1,2").error


def test_segments_are_handed_over(run):
    given = CLEAN.replace("Bø", "Ås").replace("Vik", "Os") + "Total,,165.25,2533\n"
    command = "cluster in -k 2 -c town,price,area --log-columns AREA --scale --missing impute"
    fields = run(
        f"{command} --names Big,Small --save m.json --report r.html --profile --stability --json",
        given=given,
    ).fields
    assert (fields["sizes"], fields["skipped"], len(fields["stability"])) == ([2, 3], 1, 2)
    assert "is a total" in Path("r.html").read_text()
    assert run("predict m.json in -o -").out.splitlines()[-2:] == [
        "031,Os,81,1300,0,Big",
        "Total,,165.25,2533,,",
    ]
    assert 'FROM "my table"' in run("sql m.json", "my table").out
    assert (
        run("update m.json clean.csv --json").fields["sizes"]
        == km.load("m.json").sizes.tolist()
        == [4, 6]
    )
    assert run("breaks clean.csv -c area -k auto --digits 1 --json").fields["breaks"] == [
        10,
        1000,
        2000,
    ]
    assert "gvf" in run("choose-k clean.csv -c area --stability").out


def test_a_large_folder_keeps_few_files_open(run, monkeypatch):
    resource = pytest.importorskip("resource")
    monkeypatch.setattr("keenmeans.cli.tables.binary_input.LARGE_CELLS", 100)
    Path("parts").mkdir()
    for i in range(400):
        np.save(f"parts/{i:03}.npy", np.full((3, 2), i % 2 * 9.0))
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, before[1]))
    try:
        assert run("cluster parts -k 2 --json -o labels.npy").fields["sizes"] == [600, 600]
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, before)
