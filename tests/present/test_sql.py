"""What databases do differently from arrays, and from each other."""

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import keenmeans as km
from tests.databases import DIALECTS, labels_in, queried

pytestmark = pytest.mark.parametrize("dialect", DIALECTS)
TABLE = pd.DataFrame({"x": [0.0, 1, 10, 11], "y": [5.0, 6, 10, 12]})


@pytest.mark.parametrize("columns", [["x"], ["x", "y"]])
def test_names_follow_the_new_labels_whatever_the_table_has(columns, dialect):
    fit = km.cluster(TABLE, 2, columns=columns).named(["low", "high"])
    table = TABLE.assign(cluster=[1, 1, 0, 0], cluster_name="old", v0=1, s=2, c=3, t=4, column2=5)
    found = queried(fit.to_sql("t", dialect=dialect), table, dialect)
    assert found.iloc[:, :-2].to_numpy().tolist() == table.to_numpy().tolist()
    assert found.iloc[:, -2:].to_numpy().tolist() == [[0, "low"]] * 2 + [[1, "high"]] * 2


@pytest.mark.parametrize(("missing", "gap"), [("skip", -1), ("impute", 1)])
@pytest.mark.parametrize("columns", [["x"], ["x", "y"]])
def test_text_is_a_number_only_if_it_is_one(columns, missing, gap, dialect):
    fit = km.cluster(TABLE, 2, columns=columns, missing=missing, weights=[1, 1, 9, 9])
    texts = [" 11 ", "1e0", "NA", " n/a", "", None, "nan", "$1,250", "12 kg", "1.2.3", "inf"]
    found = labels_in(dialect, fit, pd.DataFrame({"x": texts, "y": 8.0}))
    assert found.tolist() == [1, 0, *[gap] * 5, *[-1] * 4]


@pytest.mark.parametrize("objective", ["squared", "cosine"])
@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
def test_squares_stay_within_float64(unit, objective, dialect):
    table = pd.DataFrame({"x": [0, 0, 10, 11.0], "y": [5, 6, 1e-200 * (unit >= 1), 0]}) * unit
    fit = km.cluster(table, 2, objective=objective)
    assert np.array_equal(labels_in(dialect, fit, table), fit.labels)


def test_a_boolean_may_be_a_number_or_a_category(dialect):
    table = TABLE.assign(y=[True, False] * 2) * [0.01, 1]
    for columns in None, ["x", "y"]:
        fit = km.cluster(table.astype({"y": bool}), 2, columns=columns)
        for dtype in bool, int, float:
            assert np.array_equal(labels_in(dialect, fit, table.astype({"y": dtype})), fit.labels)


def test_durations_kept_as_numbers_need_their_unit(dialect):
    ticks = pd.DataFrame({"wait": np.array([1, 2, 70, 80]) * 10**9})
    table = ticks.astype("timedelta64[ns]")
    fit = km.cluster(table, 2)
    assert labels_in(dialect, fit, ticks, duration_unit="ns").tolist() == [0, 0, 1, 1]
    if dialect == "sqlite":
        with pytest.raises(ValueError, match="duration_unit"):
            fit.to_sql("t", dialect=dialect)
    else:
        assert labels_in(dialect, fit, table).tolist() == [0, 0, 1, 1]


def test_a_column_of_vectors(dialect):
    table = pa.table({"point": TABLE.to_numpy().tolist()})
    fit = km.cluster(table, 2)
    flat = TABLE.set_axis(fit.columns, axis=1)
    assert labels_in(dialect, fit, flat, columns=fit.columns).tolist() == [0, 0, 1, 1]
    if dialect == "duckdb":
        assert [row[-1] for row in duckdb.sql(fit.to_sql("table")).fetchall()] == [0, 0, 1, 1]
    elif dialect == "sqlite":
        texts = pd.DataFrame({"point": map(str, TABLE.to_numpy().tolist())})
        assert labels_in(dialect, fit, texts).tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize(("k", "d"), [(10_000, 2), (250, 80)])
def test_the_largest_query_runs(k, d, dialect):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(k, d))).add_prefix("c")
    fit = km.cluster(table, k)
    assert np.array_equal(labels_in(dialect, fit, table[:20]), fit.labels[:20])


@pytest.mark.parametrize(
    "levels", [np.float32([0.1, 0.2, 0.3]), [1e-5, 2e-5, 1], [1 / 3, 2 / 3, 1], [1e15, 2e16, -0.0]]
)
def test_levels_that_are_floats(levels, dialect):
    table = pd.DataFrame({"x": np.repeat(levels, 2)})
    fit = km.cluster(table.astype("category"), 3, columns=["x"])
    assert np.array_equal(labels_in(dialect, fit, table), fit.labels)
    assert np.array_equal(fit.predict(table.astype(str)), fit.labels)


def test_a_value_that_a_divergence_refuses_gets_no_label(dialect):
    fit = km.cluster(TABLE[["x"]], 2, objective="kl")
    assert labels_in(dialect, fit, pd.DataFrame({"x": [-1.0, 0, 12]})).tolist() == [-1, 0, 1]
