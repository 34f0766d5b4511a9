"""A large CSV from start to finish, beside a pandas and scikit-learn script."""

import tempfile
from pathlib import Path

import pandas as pd
from sklearn.datasets import make_blobs

from .measuring import RACE, duration, heading, race_row, timed, verdict
from .startup import python

SCRIPT = """
import sys, pandas, sklearn.cluster
table = pandas.read_csv(sys.argv[1])
table["cluster"] = sklearn.cluster.KMeans(8, random_state=0).fit_predict(table)
table.to_csv(sys.argv[2], index=False)
"""


def run(data):
    heading("The command line", *RACE)
    table = pd.DataFrame(
        make_blobs(10**6, 8, centers=8, cluster_std=3.0, random_state=5)[0],
        columns=list("abcdefgh"),
    )
    with tempfile.TemporaryDirectory() as folder:
        source, target = str(Path(folder, "in.csv")), str(Path(folder, "out.csv"))
        for job, written in ("4 decimals", table.round(4)), ("full precision", table):
            written.to_csv(source, index=False)
            ours = timed(
                lambda: python("-m", "keenmeans", "cluster", source, "-k", "8", "-o", target),
                budget=6,
            )[0]
            theirs = timed(lambda: python("-c", SCRIPT, source, target), budget=6)[0]
            race_row(f"1,000,000 × 8 CSV, {job}, k = 8", "pandas, scikit-learn", ours, theirs, 3)
    seconds = timed(lambda: python("-m", "keenmeans", "--help"))[0]
    print(f"\n`--help` takes {duration(seconds)} ({verdict('0.3 s', seconds < 0.3)}).")
