"""Running a query on a dataframe, as the table t, in each database.

PostgreSQL takes part if KEENMEANS_TEST_POSTGRES has a connection string for psql.
"""

import contextlib
import io
import os
import sqlite3
import subprocess

import duckdb
import pandas as pd

SERVER = os.environ.get("KEENMEANS_TEST_POSTGRES")
DIALECTS = ["duckdb", "sqlite", *["postgres"] * bool(SERVER)]
POSTGRES_TYPES = {"f": "FLOAT8", "i": "INT8", "b": "BOOLEAN", "M": "TIMESTAMP", "m": "INTERVAL"}


def as_texts(frame):
    """A database has no column of mixed types."""
    mixed = [name for name, dtype in frame.dtypes.items() if dtype.kind == "O"]
    texts = {name: [None if pd.isna(x) else str(x) for x in frame[name]] for name in mixed}
    return frame.assign(**{name: pd.array(own, "string") for name, own in texts.items()})


def _in_postgres(query, frame):
    frame = frame.assign(place=range(len(frame)))  # as a table need not keep their order
    kinds = (
        f'"{name}" {POSTGRES_TYPES.get(kind.kind, "TEXT")}' for name, kind in frame.dtypes.items()
    )
    script = (
        f"CREATE TEMPORARY TABLE t ({', '.join(kinds)});\nCOPY t FROM STDIN CSV;\n"
        f"{frame.to_csv(index=False, header=False)}\\.\n{query};"
    )
    command = ["psql", SERVER, "--quiet", "--csv", "--set", "ON_ERROR_STOP=1"]
    done = subprocess.run(command, input=script, capture_output=True, text=True)
    assert not done.returncode, done.stderr
    return pd.read_csv(io.StringIO(done.stdout)).sort_values("place").drop(columns="place")


def queried(query, frame, dialect):
    frame = as_texts(frame)
    if dialect == "postgres":
        return _in_postgres(query, frame)
    if dialect == "duckdb":
        with duckdb.connect() as database:
            return database.register("t", frame).sql(query).df()
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        frame.to_sql("t", database, index=False)
        return pd.read_sql(query, database)


def labels_in(dialect, fit, frame, **options):
    found = queried(fit.to_sql("t", dialect=dialect, **options), frame, dialect)
    return found.iloc[:, frame.shape[1]].to_numpy()
