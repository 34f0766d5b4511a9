"""The first call, and a new process."""

import os
import subprocess
import sys
import tempfile
import time

from .measuring import RACE, duration, heading, race_row, row, timed, verdict

OURS = "import keenmeans as km, numpy as np; km.cluster(np.random.default_rng(0).random({}), 3)"
THEIRS = (
    "from sklearn.cluster import KMeans; import numpy as np; "
    "KMeans(3).fit(np.random.default_rng(0).random({}))"
)


def python(*arguments, **environment):
    subprocess.run(
        [sys.executable, *arguments],
        check=True,
        env=os.environ | environment,
        stdout=subprocess.DEVNULL,
    )


def run(data):
    heading("With an empty cache", "job", "time", "target")
    jobs = [
        ("100 values", ("-c", OURS.format(100)), 5),
        ("1,000,000 values", ("-c", OURS.format(10**6)), 5),
        ("10,000 × 4", ("-c", OURS.format((10_000, 4))), 12),
        ("keenmeans warmup", ("-m", "keenmeans", "warmup"), None),
    ]
    for job, arguments, limit in jobs:
        with tempfile.TemporaryDirectory() as cache:
            start = time.perf_counter()
            python(*arguments, NUMBA_CACHE_DIR=cache)
            seconds = time.perf_counter() - start
        row(job, duration(seconds), verdict(f"{limit} s", seconds <= limit) if limit else "")
    heading("A new process", *RACE)
    for job, shape in (
        ("import and cluster 100 values", (100, 1)),
        ("import and cluster 100 × 4", (100, 4)),
    ):
        ours, theirs = (
            timed(lambda code=code, shape=shape: python("-c", code.format(shape)), budget=4)[0]
            for code in (OURS, THEIRS)
        )
        race_row(job, "scikit-learn", ours, theirs, 1.67)
