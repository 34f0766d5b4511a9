"""Rows and columns are left out only on proof, and each guess can be switched off."""

import datetime
import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars
import pyarrow as pa
import pytest
import xlsxwriter
from pyarrow import parquet

SHOPS = "Ash,100,7\nBay,112,31\nCove,390,12\nDale,402,5\n"
SIX = [1.5, 2.5, 3.5, 101.5, 102.5, 103.5]


def read(run, given, options=""):
    fields = run(f"cluster in -k 1 --json {options}", given=given).fields
    return fields | {
        "used": fields["sizes"][0],
        "said": " ".join(fields["notes"] + fields["hints"]),
    }


@pytest.mark.parametrize(
    ("rows", "totals"),
    [
        (f"{SHOPS}Total,1004,14\n", 1),
        (f"GRAND TOTAL:,1005,\n{SHOPS}", 1),
        (f"{SHOPS}Σύνολο,1004,55\n", 1),
        (f"{SHOPS},1004,55\n", 1),
        (SHOPS.replace("Cove", "World,1004,55\nCove"), 1),
        (SHOPS.replace("Cove", "East Total,212,38\nCove") + "West Total,792,17\nSumme,1004,1\n", 3),
        (SHOPS.replace("Cove", "East,212,38\nCove") + "West,792,17\nAll,1004,55\n", 3),
        ("All,1004,55\nEast,212,38\n" + SHOPS.replace("Cove", "West,792,17\nCove"), 3),
        ("Total,212,1\n" + SHOPS.replace("Cove", "Total,792,1\nCove"), 2),
        ("1,100,7\n2,112,31\n3,390,12\n4,402,5\nGrand Total,1004,55\n", 1),
        ("3,100,7\n5,112,31\n8,390,12\n9,402,5\nAlle,1004,55\n", 1),
        (SHOPS.replace("Bay", "Total Recall") + "Total,1004,55\nSource: us,,\n", 1),
    ],
)
@pytest.mark.parametrize("columns", ["x", "y", "x,y"])
def test_a_proven_total_is_set_aside_whichever_columns_are_used(run, rows, totals, columns):
    fields = read(run, f"n,x,y\n{rows}", f"-c {columns}")
    assert fields["centers"] == [[{"x": 251, "y": 13.75}[name] for name in columns.split(",")]]
    assert fields["skipped"] == totals + ("Source" in rows)
    assert "--keep-rows" in fields["said"]
    assert "looks like" not in fields["said"] or "Recall" in rows
    assert read(run, None, f"-c {columns} --keep-rows --missing impute")["used"] == fields["rows"]


@pytest.mark.parametrize(
    "row",
    [
        "Total Recall,350,8",
        "Total,999,50",
        "MIN,100,5",
        "Average,251,13.75",
        "Eck,1004,9",
        "By: us,2023,",
    ],
)
def test_a_row_that_only_looks_like_one_is_used_and_pointed_to(run, row):
    fields = read(run, f"n,x,y\n{SHOPS}{row}\n", "--missing impute")
    assert fields["used"] == 5
    assert "--exclude-rows 5" in fields["said"]
    assert read(run, None, "--exclude-rows 5")["centers"] == [[251, 13.75]]


@pytest.mark.parametrize("seed", range(40))
def test_small_and_round_numbers_add_up_by_chance(run, seed):
    chance = np.random.default_rng(seed)
    rows = chance.integers(1, 4, (chance.choice([3, 30]), 2)) * chance.choice([1, 100])
    rows[2] = rows[0] + rows[1]
    text = "".join(f"{name},{x},{y}\n" for name, (x, y) in zip("abc" * 10, rows, strict=False))
    assert read(run, f"n,x,y\n{text}", "-c x,y")["used"] == len(rows)


def test_proportional_columns_are_one_witness(run):
    given = "t,v,i\n" + "".join(f"{i / 2},{i * 1.234:.3f},{i * 0.617:.3f}\n" for i in range(1, 99))
    assert read(run, given)["used"] == 98
    given = "n,net,gross\na,49.99,59.49\nb,49.99,59.49\nc,99.98,118.98\nd,5,5.95\ne,7,8.33\n"
    assert read(run, given)["used"] == 5


@pytest.mark.parametrize("options", ["--exclude-rows 2", "-c n --missing impute", "--weights y"])
def test_a_total_is_found_beside_other_options(run, options):
    assert (
        "Row 5 ('All, 1004, 55') is a total"
        in read(run, f"n,x,y\n{SHOPS}All,1004,55\n", options)["said"]
    )


def test_a_sum_in_the_weights_alone_is_pointed_to(run):
    assert "--exclude-rows 5" in read(run, f"n,x,y\n{SHOPS}All,251,55\n", "--weights y")["said"]


def test_rows_to_exclude_are_checked(run):
    assert read(run, f"n,x,y\n{SHOPS}", "--exclude-rows 1-2 --exclude-rows 4")["centers"] == [
        [390, 12]
    ]
    assert "the last is 4" in run("cluster in -k 1 --exclude-rows 5").error
    for rows in "0", "3-1":
        assert "such as 5 or 7-9" in run(f"cluster in -k 1 --exclude-rows {rows}").error


@pytest.mark.parametrize("option", ["", "--header-row 1"])
@pytest.mark.parametrize(
    "lines",
    [
        ",Petajoules,Gigajoules\n",
        ",2022,2022\n",
        "Name,What was sold,\n,kg,2021\n",
        "The name,,\n,kg,m\n",
        ",-,-\n,kg,m\n",
        "# units,,\n,kg,m\n",
        ",$'000,(000)\n",
        "Name,Sold,\nUnit,kg,m\n",
    ],
)
def test_lines_under_the_names_belong_to_the_header(run, lines, option):
    fields = read(run, f"n,x,y\n{lines}{SHOPS}", f"{option} -o out.csv")
    assert (fields["columns"], fields["rows"], fields["centers"]) == (["x", "y"], 4, [[251, 13.75]])
    assert lines.replace("\n", ",\n") in Path("out.csv").read_text()


@pytest.mark.parametrize(
    "given",
    [
        "built,mended,comment\n" + "1950,1990,\n1962,2001,\n" * 3,
        "name,born,died\n,1920,1990\n" + "a,1931,2001\n" * 5,
        "price,comment\n1950,\n2050,\n1500,ok\n3000,\n2700,\n900,\n",
    ],
)
def test_data_that_could_be_years_stays_data(run, given):
    assert read(run, given)["used"] == 6


def test_a_word_that_the_data_has_too_is_no_unit(run):
    given = f"n,x,y\nEck,ND,ND\n{SHOPS}Fell,ND,3\n"
    assert "row 1 (line 2)" in run("cluster in -k 1", given=given).error


@pytest.mark.parametrize(
    ("top", "names"),
    [
        ("n,2019,2019\n,x,y\n", ["2019 x", "2019 y"]),
        (",u,u\nyear,2019,2020\nshop,,\n", ["u 2019", "u 2020"]),
    ],
)
def test_two_lines_of_names(run, top, names):
    fields = read(run, top + SHOPS)
    assert (fields["columns"], fields["centers"]) == (names, [[251, 13.75]])


def test_those_lines_tell_equal_names_apart_and_can_be_kept(run):
    given = f"n,pop,pop\n,2021,2022\n{SHOPS}"
    assert read(run, given)["columns"] == ["pop 2021", "pop 2022"]
    assert read(run, given, "--keep-rows")["used"] == 5
    assert read(run, f"n,x,y\nEck,NA,\n{SHOPS}")["rows"] == 5


@pytest.mark.parametrize(
    ("name", "outcome"),
    [(name, "left out") for name in ["id", "customer_id", "CustomerID", "Zip Code", "Unnamed: 0"]]
    + [(name, "hinted") for name in ["ID#", "member_number", "lines_of_code", "index", "id_count"]]
    + [(name, "used") for name in ["Air quality index", "height", "key_presses"]],
)
def test_a_column_is_left_out_only_if_it_is_named_as_nothing_but_an_identifier(run, name, outcome):
    fields = read(run, f"{name},x\n3,1.5\n17,2.5\n8,3.5\n")
    found = (
        "left out"
        if name in fields["left_out"]
        else "hinted"
        if "--exclude" in fields["said"]
        else "used"
    )
    assert found == outcome


def test_an_identifier_is_never_all_that_is_clustered(run):
    assert "'id' (identifiers)" in run("cluster in -k 1", given="id,name\n3,a\n8,b\n").error


@pytest.mark.parametrize(
    ("last", "options", "used"),
    [("EU,4", "", 2), ("EU,", "", 2), (",4", "", 2), ("EU,NA", "", 1), ("EU,4", "--no-na", 3)],
)
def test_na_is_a_level_if_gaps_are_marked_otherwise(run, last, options, used):
    fields = read(run, f"region,x\nNA,1\nEU,2\n{last}\n", f"-c region,x {options}")
    assert (fields["used"], "region=NA" in fields["features"]) == (
        used,
        last in ("EU,", ",4") or used == 3,
    )


def test_the_note_on_skipped_rows_names_the_columns(run):
    assert (
        "2 of 4 rows for missing values in x, z."
        in read(run, "x,y,z\n,1,2\n3,5,?\n4,4,4\n9,2,1\n")["said"]
    )
    assert "'?', not a number" in run("cluster in -k 1 --no-na").error


@pytest.mark.parametrize("name", ["t.parquet", "t.jsonl", "t.csv"])
def test_a_column_of_vectors_is_the_data(run, name):
    def write(**more):
        table = pd.DataFrame(
            {"n": [5, 1, 9], "tags": [[1], [2, 3], []], "v": [[1, 2], [3, 4.5], None]} | more
        )
        writers = {"t": table.to_parquet, "v": table.to_csv}
        writers.get(name[-1], lambda path: table.to_json(path, orient="records", lines=True))(name)

    write()
    assert run(f"cluster {name} -k 1 --json").fields["centers"] == [[2, 3.25]]
    assert run(f"cluster {name} -k 1 -c n --json").fields["centers"] == [[5]]
    write(w=[[0, 1]] * 3)
    assert "'v' and 'w' each hold vectors" in run(f"cluster {name} -k 1").error


def test_one_short_vector_is_an_error_and_no_reason_to_use_another_column(run):
    parquet.write_table(
        pa.table({"doc": [3, 9, 4, 1], "e": [[1, 2], [1, 3], [8, 9], []]}), "t.parquet"
    )
    assert "'e'" in run("cluster t.parquet -k 2").error


def test_a_workbook_follows_the_rules_of_text(run):
    with xlsxwriter.Workbook("t.xlsx") as book:
        notes, sheet = book.add_worksheet(), book.add_worksheet()
        for row in range(1, 30):
            notes.write_row(row, 0, [row, "A note"])
        sheet.merge_range(0, 0, 0, 2, "A title")
        sheet.write_row(1, 0, ["region", "rate", "ratio"])
        sheet.merge_range(2, 0, 4, 0, "north"), sheet.merge_range(5, 0, 7, 0, "south")
        sheet.write_column(2, 1, [x / 100 for x in SIX], book.add_format({"num_format": "0%"}))
        sheet.write_column(2, 2, SIX), sheet.write_formula(3, 2, "=1/0", None, "#DIV/0!")
        sheet.merge_range(8, 0, 8, 2, "Source: us")
    assert not run("cluster t.xlsx -k 2 -c rate --save book.json -o out.csv").status
    written = pd.read_csv("out.csv")
    assert written.region.tolist() == ["north"] * 3 + ["south"] * 3 + ["Source: us"]
    assert written.ratio[1] == "#DIV/0!"
    assert "'#DIV/0!', not a number" in run("cluster t.xlsx -k 2").error
    run("cluster in -k 2 --save text.json", given="rate\n" + "".join(f"{x}%\n" for x in SIX))
    said = {
        job: "12% is 12" in run(f"predict {job}").err
        for job in ["book.json in", "text.json t.xlsx", "book.json t.xlsx", "text.json in"]
    }
    assert list(said.values()) == [True, True, False, False]


def test_the_century_of_a_short_year_is_noted(run):
    assert "1969 to 2068" in read(run, "born\n25/03/55\n26/04/90\n")["said"]
    assert not read(run, "born\n25/03/1955\n26/04/1990\n")["said"]


def test_a_folder_is_read_as_arrow_reads_it(run):
    for folder in "t/part=007", "elsewhere":
        Path(folder).mkdir(parents=True)
    parquet.write_table(pa.table({"x": SIX, "c": list("aaabbb")}), "t/part=007/0.parquet")
    parquet.write_table(
        pa.table({"x": [7], "c": pa.array(["a"]).dictionary_encode()}), "elsewhere/000000_0"
    )
    Path("t/part=8").symlink_to("../elsewhere"), Path("t/README.md").write_text("Hello")
    fields = run("cluster t -k 1 --json -o out.jsonl").fields
    assert (fields["rows"], "README.md" in fields["notes"][0]) == (7, True)
    assert json.loads(Path("out.jsonl").read_text().splitlines()[0])["part"] == "007"


@pytest.mark.parametrize("keys", [[2020, 2021], ["a b", "c/d"], [None, None]])
@pytest.mark.parametrize("is_repeated", [False, True])
def test_files_may_repeat_their_folders_key(run, keys, is_repeated):
    table = pa.table({"x": [1.5, 2.5], "key": pa.array(keys, None if keys[0] else pa.int64())})
    if is_repeated:
        polars.from_arrow(table).write_parquet("t", partition_by="key")
    else:
        parquet.write_to_dataset(table, "t", ["key"])
    assert not run("cluster t -k 1 -c x -o out.parquet").status
    assert parquet.read_table("out.parquet")["key"].to_pylist() == keys


@pytest.mark.parametrize("cells", [["007"], [True], [datetime.date(2020, 1, 1)]])
def test_types_that_do_not_merge_are_refused(run, cells):
    Path("t").mkdir()
    for name, z in ("a", [5]), ("b", cells):
        parquet.write_table(pa.table({"x": [1.5], "z": z}), f"t/{name}.parquet")
    assert "Field z has incompatible types" in run("cluster t -k 1").error


def test_no_column_or_file_is_lost_in_silence(run):
    Path("t").mkdir()
    parquet.write_table(pa.table([SIX, SIX], ["x", "x"]), "t/a.parquet")
    assert "several columns are named 'x'" in run("cluster t -k 1").error
    Path("t/b.parquet").symlink_to("gone")
    assert "b.parquet is a link to nothing" in run("cluster t -k 1").error


@pytest.mark.parametrize(
    ("name", "sign"), [("Delta", "_delta_log/0.json"), ("Iceberg", "metadata/v1.metadata.json")]
)
def test_a_table_with_a_log_is_refused_by_name(run, name, sign):
    for path in Path("u/t", sign), Path("u/t/data/g=1/0.parquet"):
        path.parent.mkdir(parents=True)
        parquet.write_table(pa.table({"x": SIX}), path)
    assert all(
        name in run(f"cluster {folder} -k 1").error for folder in ("u", "u/t", "u/t/data/g=1")
    )
