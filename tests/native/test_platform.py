"""What differs between processors and systems. `scripts/emulate` runs it as ARM and as Windows."""

import datetime
import os
import shlex
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from numpy._core._multiarray_umath import __cpu_features__
from pyarrow import parquet

import keenmeans as km
from keenmeans.base.files import replacing
from keenmeans.cli.reports import shell_word
from keenmeans.cli.tables.targets import refuse_to_overwrite
from keenmeans.distance.rounding import KIND
from keenmeans.native import target
from tests import naive


def command(*arguments, **environment):
    arguments = [sys.executable, "-m", "keenmeans", *map(str, arguments)]
    done = subprocess.run(arguments, capture_output=True, env=os.environ | environment)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.skipif(not target.IS_ARM, reason="is about ARM")
def test_the_dot_product_is_used_where_there_is_one():
    assert (KIND.feature == "dotprod") == __cpu_features__["ASIMDDP"]


def test_one_column():
    assert km.breaks([1, 50, 51, 52, 100, 101], 3).tolist() == [1, 1, 52, 101]


@pytest.mark.parametrize(("n", "d", "k"), [(300, 3, 5), (2400, 90, 60)])
def test_planted_groups_by_floats_and_by_bytes(n, d, k):
    chance, truth = np.random.default_rng(0), np.arange(n) % k
    rows = chance.normal(size=(n, d)) + (12 / d**0.4) * chance.normal(size=(k, d))[truth]
    fit = km.cluster(rows, k)
    assert len(set(zip(fit.labels, truth, strict=True))) == k
    others = chance.normal(size=(500, d))
    assert np.array_equal(
        fit.predict(others), naive.squared_distances(others, fit.centers).argmin(1)
    )


def test_sql_is_utf8_whatever_the_code_page(tmp_path):
    fit = km.cluster([1, 2, 8, 9], 2).named(["Größe", "東京"])
    fit.save(tmp_path / "model.json")
    query = command("sql", tmp_path / "model.json", "t", "-c", "x", PYTHONIOENCODING="cp1252")
    assert query.decode() == fit.to_sql("t", columns=["x"]) + ";\n"


@pytest.mark.parametrize("ending", ["csv", "jsonl"])
def test_times_with_a_zone_are_written(tmp_path, ending):
    noon = datetime.datetime(2024, 7, 1, 12, tzinfo=datetime.UTC)
    times = pa.array([noon] * 4, pa.timestamp("us", "Europe/Paris"))
    parquet.write_table(pa.table({"x": [1.5, 2, 8, 9], "at": times}), tmp_path / "t.parquet")
    command("cluster", tmp_path / "t.parquet", "-k", 2, "-c", "x", "-o", tmp_path / f"t.{ending}")
    assert "2024-07-01 14:00:00+02" in (tmp_path / f"t.{ending}").read_text()


def test_a_read_only_output_leaves_no_draft(tmp_path):
    (path := tmp_path / "out.csv").write_text("old")
    path.chmod(0o444)
    with pytest.raises(OSError, match=r"out\.csv"), replacing(path) as draft:
        draft.write_text("new")
        raise PermissionError(13, "as anyone but root is told")
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("out.csv", "old")]


def test_outputs_that_differ_only_in_case_are_refused(tmp_path):
    with pytest.raises(ValueError, match="two outputs"):
        refuse_to_overwrite([], [tmp_path / "Out.json", tmp_path / "out.JSON"])


@pytest.mark.parametrize("text", ["lon,lat", "start lon,start lat", "R&D,it's"])
def test_hints_are_quoted_for_the_shell(text):
    python = f'"{sys.executable}"' if os.name == "nt" else shlex.quote(sys.executable)
    line = f'{python} -c "import sys; print(sys.argv[1])" {shell_word(text)}'
    assert subprocess.run(line, shell=True, capture_output=True, text=True).stdout.strip() == text
