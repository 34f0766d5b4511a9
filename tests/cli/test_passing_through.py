"""What was not used comes out as it went in, from any format to any other."""

import csv
import decimal
import gzip
import io
import itertools
import json
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pytest
from pyarrow import parquet

FORMATS = "csv", "tsv", "jsonl", "json", "parquet", "xlsx"
X = [1.5, 2.5, 3.5, 101.5, 102.5, 103.5]
POOLS = {
    "words": ['"Big" deal', 'a 5" nail', "é, ü", " padded ", "NA", "true", "[1", "two\nlines"],
    "zips": ["01234", "90210", "00501"],
    "phones": ["0047 22 33", "22 33 44"],
    "shares": ["12%", "7.5%"],
    "offsets": ["2024-05-06T23:30:00-05:00", "2024-05-07T00:10:00+09:00"],
    "short": ["25/03/55", "26/04/60"],
    "addresses": ["10.100.200.123", "10.100.200.124"],
    "tags": ["3,7", "12,15"],
    "lists": ["103,104,105", "200,201,202"],
    "genes": ["2310009E13", "1700001E04"],
    "fine": ["0.12345678901234567890", "0.22345678901234567891"],
    "counts": [0, -7, 123456789012],
    "huge": [9007199254740993, 9007199254740995],
    "reals": [0.1, -2.25, 1e-7, 0.123456789012345],
}


def draw_rows(seed):
    chance = np.random.default_rng(seed)
    cells = {
        name: [pool[i] for i in chance.integers(len(pool), size=6)] for name, pool in POOLS.items()
    }
    return [
        dict(zip(["x", *cells], row, strict=True)) for row in zip(X, *cells.values(), strict=True)
    ]


def write(rows, name):
    ending = name.partition(".")[2]
    if ending in ("csv", "tsv"):
        with open(name, "w", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter=",\t"[ending == "tsv"]).writerows(
                [rows[0], *map(dict.values, rows)]
            )
    elif ending == "xlsx":
        book = openpyxl.Workbook()
        for row in (
            list(rows[0]),
            *(list((row | {"huge": str(row["huge"])}).values()) for row in rows),
        ):
            book.active.append(row)
        book.save(name)
    elif ending == "parquet":
        parquet.write_table(pa.Table.from_pylist(rows), name)
    else:
        Path(name).write_text(
            json.dumps(rows) if ending == "json" else "\n".join(map(json.dumps, rows))
        )


def read(name):
    content, ending = Path(name).read_bytes(), name.split(".")[1]
    content = gzip.decompress(content) if name.endswith(".gz") else content
    if ending == "parquet":
        return parquet.read_table(io.BytesIO(content)).to_pylist()
    if ending == "xlsx":
        names, *rows = openpyxl.load_workbook(io.BytesIO(content)).active.values
        return [dict(zip(names, row, strict=True)) for row in rows]
    if ending in ("json", "jsonl"):
        return (
            json.loads(content)
            if content.startswith(b"[")
            else list(map(json.loads, content.splitlines()))
        )
    text = io.StringIO(content.decode(), newline="")
    return list(csv.DictReader(text, delimiter=",\t"[b"\t" in content]))


@pytest.mark.parametrize(("source", "target"), list(itertools.product(FORMATS, repeat=2)))
@pytest.mark.parametrize("seed", range(3))
def test_every_pair_of_formats(run, source, target, seed):
    write(rows := draw_rows(seed), f"in.{source}")
    name = f"out.{target}" + ".gz" * (seed == 2)
    assert not run(f"cluster in.{source} -k 2 -c x -o {name}").status
    for given, found in zip(rows, read(name), strict=True):
        for column, value in given.items():
            is_text = target in ("csv", "tsv") or (column == "huge" and "xlsx" in (source, target))
            assert (type(value)(found[column]) if is_text else found[column]) == value
    assert run(f"cluster {name} -k 2 -c x --json").fields["sizes"] == [3, 3]


@pytest.mark.parametrize("cells", [["3.1", "3.10"], ["1.5", "inf"], ["12", "*"]])
@pytest.mark.parametrize("target", ["parquet", "jsonl"])
def test_text_stays_text_if_numbers_would_lose_something(run, cells, target):
    run(f"cluster in -k 1 -c x -o out.{target}", given="x,z\n1,{}\n2,{}\n".format(*cells))
    assert [row["z"] for row in read(f"out.{target}")] == cells


@pytest.mark.parametrize(
    "given",
    [
        '"name","x","y"\n"a "b" c","1","2"\n"b","5","4"\n',
        '"name"\tx\ty\n"a"\t"1"\t2\n"b"\t"5"\t4\n',
        'name,x,y\n"Weird Al,1,2\nb,5,4\n',
        'name,x,y\n"Al" Y,1,2\n' + "b,3,3\n" * 1100 + '"Smith, J",5,4\n',
    ],
    ids=range(4),
)
def test_a_stray_quotation_mark_costs_no_number(run, given):
    assert run("cluster in -k 1 --json", given=given).fields["centers"] == [[3, 3]]


@pytest.mark.parametrize(
    "cells",
    [
        ['"Big" deal', '"Open', "plain"],
        ['"Hello"', 'a 5" nail', "c"],
        ['"Hi" there', '"a, b"', "c"],
    ],
)
def test_quotation_marks_between_tabs_are_characters(run, cells):
    given = "name\tx\n" + "".join(f"{cell}\t{x}\n" for cell, x in zip(cells, X, strict=False))
    lines = run("cluster in -k 1 -o -", given=given).out.splitlines()
    assert [line.rpartition("\t")[0] for line in lines] == given.splitlines()


@pytest.mark.parametrize("target", ["csv", "parquet", "xlsx"])
def test_json_keeps_what_its_lists_hold(run, target):
    row = {"zips": ["01234"], "ids": [9007199254740993], "more": {"n": "7", "m": [1.5, None]}}
    write([row | {"x": x} for x in X], "in.jsonl")
    assert not run(f"cluster in.jsonl -k 2 -o out.{target}").status
    found = read(f"out.{target}")[0]
    assert {
        name: json.loads(found[name]) if target != "parquet" else found[name] for name in row
    } == row


def test_a_large_text_gets_the_types_that_suit_all_its_parts(run, monkeypatch):
    monkeypatch.setenv("KEENMEANS_MEMORY", "20000")
    for setting, value in (("blocks.BLOCK_CHARACTERS", 400), ("text_input.SAMPLE_LINES", 20)):
        monkeypatch.setattr(f"keenmeans.cli.tables.{setting}", value)
    given = "x,a,b,c\n" + "1.5,3,4,\n" * 300 + "2.5,3.5,four,5\n"
    assert not run("cluster in -k 2 -c x -o out.parquet", given=given).status
    assert [list(row.values()) for row in read("out.parquet")[-2:]] == [
        [1.5, 3, "4", None, 0],
        [2.5, 3.5, "four", 5, 1],
    ]


def odd_columns():
    ticks = pa.array([1, 2**63 - 1, -(2**63) + 1], pa.int64())
    fine = pa.array([1, 2, 3], pa.timestamp("ns"))
    return {
        "days": pa.array([1, 2**31 - 1, -(2**31) + 1], pa.date32()),
        "moments": ticks.cast(pa.timestamp("us")),
        "zoned": ticks.cast(pa.timestamp("us", "UTC")),
        "waits": ticks.cast(pa.duration("s")),
        "clock": pa.array([1, 2, 3], pa.time64("ns")),
        "listed": pa.ListArray.from_arrays([0, 1, 2, 3], fine),
        "fields": pa.StructArray.from_arrays(
            [fine, fine.cast(pa.int64()).cast(pa.duration("ns"))], ["a", "b"]
        ),
        "mapped": pa.MapArray.from_arrays([0, 1, 2, 3], ["a", "b", "c"], fine),
        "halves": pa.array(np.float16([1, 2, np.inf])),
        "exact": pa.array([decimal.Decimal("1e40")] * 3),
        "bytes": pa.array([b"\xff", b"", None]),
        "nothing": pa.nulls(3),
    }


@pytest.mark.parametrize("target", FORMATS)
def test_no_type_ends_in_a_traceback(run, target):
    parquet.write_table(pa.table({"x": X[:3]} | odd_columns()), "in.parquet")
    done = run(f"cluster in.parquet -k 2 -c x --profile -o out.{target}")
    assert not done.status, done.err
    if target != "parquet":
        rows = read(f"out.{target}")
        assert (rows[1]["days"], rows[1]["moments"]) == ("infinity", "infinity")
        assert "00:00:00.000000001" in str(rows[0]["listed"])


@pytest.mark.parametrize("column", odd_columns())
def test_nor_does_clustering_it(run, column):
    parquet.write_table(pa.table(odd_columns()), "in.parquet")
    done = run(f"cluster in.parquet -k 2 -c {column}")
    assert "of 3 rows" in done.out or column in done.error


@pytest.mark.parametrize(
    ("time", "unit"), [("9999-12-31", "us"), ("2020-01-01 00:00:00.123456789", "ns")]
)
def test_times_in_the_old_form_of_parquet(run, time, unit):
    table = pa.table({"x": X, "to": pa.array([time] * 6).cast(pa.timestamp(unit))})
    parquet.write_table(
        table, "in.parquet", use_deprecated_int96_timestamps=True, store_schema=False
    )
    assert time in run("cluster in.parquet -k 2 -o -").out


def test_json_that_is_nested_too_deeply_is_refused(run):
    given = '{"x": 1, "y": ' + "[" * 2000 + "]" * 2000 + "}"
    assert "too deeply" in run("cluster in -k 1", given=given).error
