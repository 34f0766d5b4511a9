import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from keenmeans.cli.tables import binary_input
from tests.running import CLEAN

CENTERS = [[1.875, 11], [80.75, 1250]]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", "  "),
    "decimal commas": EUROPEAN,
    "dotted thousands": EUROPEAN.replace("1200", "1.200").replace("1300", "1.300"),
    "quoted thousands": CLEAN.replace("1200", '"1,200"'),
    "currency": CLEAN.replace("1.5", "$1.5").replace("81,", "81 €,"),
    "mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 3),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "title": "Prices, 2024\n\n" + CLEAN,
    "padded title": "Prices;;;\n;;;\n" + EUROPEAN,
    "other NA": CLEAN.replace("NA", " n/a "),
    "short row": CLEAN.replace(",NA,11", ""),
    "padded names": CLEAN.replace("price,area", " price , area "),
    "hash": CLEAN.replace("\n012", "\n#012"),
    "quoted line break": CLEAN.replace("Os", '"O\ns, ""x"""'),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "line break first": CLEAN.replace("\n", "\r\n").replace("Ås", '"Å\ns"'),
    "title with a comma": "Prices, Jan\n" + EUROPEAN,
    "title with a number": "Year,2024\n\n" + CLEAN,
    "listed tags": CLEAN.replace("Ås", "1;2;3")
    .replace("Bø", "a;4;5")
    .replace("Os", "b;6;7")
    .replace("Vik", "c;8;9"),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("source", ["in", "-"])
def test_every_form_gives_the_clean_result(run, form, source):
    fields = run(f"cluster {source} -k 2 --json", given=FORMS[form]).fields
    assert (fields["columns"], fields["centers"], fields["rows"], fields["skipped"]) == (
        ["price", "area"],
        CENTERS,
        5,
        1,
    )


@pytest.mark.parametrize(
    "text",
    [
        "1.5 2.5 9",
        "1.5,2.5,9\n",
        "[1.5,\n 2.5, 9]",
        "1,5 2,5 9",
        "1.5\n2.5\n\n9\n",
        "1,5\n2,5\n9\n",
        "price\n1,5\n2,5\n9,0\n",
        "All prices\nprice\n1.5\n2.5\n9",
        "price\n1,50 €\n2,50 €\n9,00 €",
        "a x\nb 1,5\nc 2,5\nd 9,0",
        "day x\n1 1.5\n2 2.5\n3 9",
    ],
)
def test_one_column(run, text):
    assert run("cluster - -k 2 --json", given=text).fields["centers"] == [[2], [9]]


def test_headers_that_are_numbers_and_no_header(run):
    assert run("cluster in -k 1 --json", given="land,2019,2020\nA,5,7\nB,7,9\n").fields[
        "columns"
    ] == ["2019", "2020"]
    assert run("cluster in -k 1 --json", given="5.0,7,A\n7.0,9,B\n").fields["centers"] == [[6, 8]]


def test_a_file_without_a_header_keeps_its_incomplete_first_rows(run):
    fields = run("cluster in -k 1 --json", given="a,NA,NA\nz,3,\nb,2,5\nc,9,6\nd,10,7\n").fields
    assert (fields["rows"], fields["skipped"]) == (5, 2)


def test_whatever_was_passed_over_is_named(run):
    assert "title: 'Prices'" in run("cluster in -k 1", given="Prices\n" + CLEAN).out
    swallowing = 'n\tx\n"Big\t1\nb\t2\nc 5"\t9\nd\t10\n'
    assert "stray quotation mark" in run("cluster in -k 1", given=swallowing).out
    assert (
        "Row 4 ('Total, 15') is a total"
        in run("cluster in -k 1", given="n,x\na,4\nb,2\nc,9\nTotal,15\nSource: us,\n").out
    )
    assert "'y' is missing in 75%" in run("cluster in -k 2", given="x,y\n4,\n2,\n9,\n7,3\n").err


def test_late_surprises_are_not_lost(run):
    rows = "x,y\n" + "1,1\n" * 30_000
    assert run("cluster in -k 2 --json", given=rows + "2.6,1\n").fields["centers"][1] == [2.6, 1]
    assert "line 30002 has 3 cells" in run("cluster in -k 2", given=rows + "1,2,3\n").error
    assert (
        "row 30001 (line 30003), column 'y' is 'oops'"
        in run("cluster in -k 2", given=rows + "\n1,oops\n").error
    )


@pytest.mark.parametrize(
    ("given", "message", "option", "center"),
    [
        ("a;b\n1,234;5\n2,000;7\n", "--decimal", "--decimal .", [1617, 6]),
        ("a;b\n1.234;5\n2.000;7\n", "--decimal", "--decimal ,", [1617, 6]),
        ("1,5\n2,7\n", "--separator", "--separator ,", [1.5, 6]),
        ("1,5\n2,7\n", "--decimal", "--decimal ,", [2.1]),
        ("é,b\n1,5\n2,7\n".encode("cp1252"), "--encoding", "--encoding cp1252", [1.5, 6]),
        ("a,b\n1,5\n2,7\n".encode("utf-16"), "--encoding", "--encoding utf-16", [1.5, 6]),
        ("Net price\n1 200\n2 300\n", "--separator none", "--separator none", [1750]),
        ("sum\n1.200\n950\n", "--decimal", "--decimal ,", [1075]),
        ("n,x\nb,2\na,pending\nc,4\n", "--na", "--na pending", [3]),
        ("x\n1,5\noops\n2,5\n", "'oops'", "--na oops", [2]),
        ("n,x\n\na,#DIV/0!\nb,2\nc,4\n", "#DIV/0!", "--na #DIV/0!", [3]),
        ("a,b\n1,5\n2,7\n9,unknown\n", "'unknown'", "--na unknown", [1.5, 6]),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(run, given, message, option, center):
    assert message in run("cluster in -k 1", given=given).error
    assert run(f"cluster in -k 1 --json {option}").fields["centers"] == [pytest.approx(center)]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("", "empty"),
        ("a,b\n", "no rows"),
        ("a,b\nx,y\n", "no numeric columns"),
        ('a;b\n"x; y";1\n1;"2\n3;4\n', "quotation mark"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", "line 2 has 4 cells"),
        ("a,b\n1,2\n3,inf\n", "row 2 (line 3), column 'b' is inf"),
        ("a,b\n1,2\n3,4\n5,1_0\n", "'1_0'"),
        ('{"a": 1}\n{"a": \n', "JSON"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "gzip"),
        (b"PK\x03\x04", "CSV"),
        (b"PAR1 and no more", "error"),
    ],
)
def test_bad_files(run, given, message):
    assert message in run("cluster in -k 1", given=given).error


def test_what_is_left_out(run):
    rows = "".join(f"{i},{900 + 7 * i},x,{i % 3 * 2.5},{i * i}\n" for i in range(1, 9))
    fields = run(
        "cluster in -k 2 --json --exclude SQUARE",
        given=f",shop_id,name,size,square\n{rows},,Total,22.5,204\n".replace(
            ",,Total", "9,999,Total"
        ),
    ).fields
    assert (fields["columns"], fields["skipped"]) == (["size"], 1)


@pytest.mark.parametrize(
    "dates",
    [
        "2024-01-13 2024-01-15 2024-06-02",
        "13/01/2024 15/01/2024 02/06/2024",
        "1/13/24 1/15/24 6/2/24",
        "13-Jan-2024 15-Jan-2024 2-Jun-2024",
    ],
)
def test_dates(run, dates):
    fields = run("cluster in -k 2 --json -c day", given="day\n" + dates.replace(" ", "\n")).fields
    assert fields["centers"] == [["2024-01-14"], ["2024-06-02"]]


def test_dates_with_spaces(run):
    given = "day\n3 May 2024\n5 May 2024\n"
    assert run("cluster in -k 1 --json", given=given).fields["centers"] == [["2024-05-04"]]


def test_a_header_of_numbers_is_named(run):
    out = run("cluster in -k 1", given="land,2020\nA,5\nB,7\n").out
    assert "of 2 rows" in out
    assert "Line 1 was taken for column names" in out


def test_ambiguous_dates(run):
    assert "day or the month" in run("cluster in -k 1", given="day\n01/02/2024\n03/04/2024\n").error


@pytest.mark.parametrize(("large", "memory"), [(False, "1e9"), (True, "1e9"), (True, "100")])
@pytest.mark.parametrize("name", ["t.parquet", "t.jsonl", "t.npy", "parts", "o'dd [1].parquet"])
def test_other_formats(run, name, large, memory, monkeypatch):
    monkeypatch.setenv("KEENMEANS_MEMORY", memory)
    monkeypatch.setattr(binary_input, "LARGE_CELLS", 1 if large else 10**6)
    monkeypatch.setattr("keenmeans.data.parts.PIECE_CELLS", 8)
    frame = pd.read_csv("clean.csv", dtype={"code": str})
    Path("parts").mkdir()
    for path, rows in (
        ("t.parquet", frame),
        ("o'dd [1].parquet", frame),
        ("parts/2.parquet", frame[:3]),
        ("parts/10.parquet", frame[3:]),
    ):
        rows.to_parquet(path, index=False)
    frame.to_json("t.jsonl", orient="records", lines=True)
    np.save("t.npy", frame[["price", "area"]].to_numpy())
    assert (
        run("cluster -k 2 --json -o out.csv --save m.json --plot p.png", name).fields["centers"]
        == CENTERS
    )
    assert pd.read_csv("out.csv").cluster.fillna(-1).tolist() == [0, 0, -1, 1, 1]
    assert run("predict m.json --json", name).fields["sizes"] == [2, 2]
    assert run("breaks -k 2 --json", name, "-c", "column2" if name == "t.npy" else "area").fields[
        "breaks"
    ] == [10, 12, 1300]
