"""The first call, and a new process."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from .measuring import RACE, duration, heading, race_row, row, timed, verdict

ROOT = Path(__file__).parents[1]
OURS = "import keenmeans as km, numpy as np; km.cluster(np.random.default_rng(0).random({}), 3)"
THEIRS = (
    "from sklearn.cluster import KMeans; import numpy as np; "
    "KMeans(3).fit(np.random.default_rng(0).random({}))"
)


def python(*arguments, **environment):
    command = [sys.executable, *arguments]
    subprocess.run(command, check=True, env=os.environ | environment, stdout=subprocess.DEVNULL)


def seconds_for(*arguments, **environment):
    start = time.perf_counter()
    python(*arguments, **environment)
    return time.perf_counter() - start


def from_a_wheel():
    """Installed in a folder of its own, which comes before the checkout on the path."""
    with tempfile.TemporaryDirectory() as site, tempfile.TemporaryDirectory() as home:
        install = "-m", "pip", "install", "--quiet", "--no-deps", "--target", site, str(ROOT)
        heading("A new process, from a fresh install", *RACE)
        installing = seconds_for(*install)
        os.chmod(home, 0o555)
        environment = {"PYTHONPATH": site, "HOME": home, "XDG_CACHE_HOME": home}
        for shape in (100, 1), (10**6, 1), (150, 4), (10_000, 4), (20_000, 256):
            ours, theirs = (
                timed(partial(python, "-c", code.format(shape), **environment), budget=3)[0]
                for code in (OURS, THEIRS)
            )
            race_row(
                f"import and cluster {shape[0]:,} × {shape[1]}", "scikit-learn", ours, theirs, 2
            )
        print(f"\nThe install takes {duration(installing)}.")


def from_a_checkout():
    heading("Without shipped kernels, and with an empty cache", "job", "time", "target")
    jobs = [
        ("100 values", ("-c", OURS.format(100)), 5),
        ("1,000,000 values", ("-c", OURS.format(10**6)), 5),
        ("10,000 × 4", ("-c", OURS.format((10_000, 4))), 12),
        ("keenmeans warmup", ("-m", "keenmeans", "warmup"), None),
    ]
    for job, arguments, limit in jobs:
        with tempfile.TemporaryDirectory() as cache:
            seconds = seconds_for(*arguments, NUMBA_CACHE_DIR=cache)
        row(job, duration(seconds), verdict(f"{limit} s", seconds <= limit) if limit else "")


def run(data):
    from_a_wheel()
    from_a_checkout()
