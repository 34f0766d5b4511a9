"""The same rows in memory, mapped, in shards, on Dask, and under a cap on the memory."""

import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from unittest import mock

import dask.array
import numpy as np

import keenmeans as km

from .contextual import vectors
from .measuring import duration, heading, peak_megabytes, row, timed, verdict

CAPPED = """
import json, resource, sys, time
path, k, cap = sys.argv[1], *map(int, sys.argv[2:])
resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
import keenmeans as km
km.cluster([[0, 1], [1, 0], [5, 5]], 2)
start = time.perf_counter()
cost = km.cluster(path, k).cost
print(json.dumps([time.perf_counter() - start, cost]))
"""


def what_fits(rows, folder, k=256):
    np.save(path := folder / "rows.npy", rows)
    (shards := folder / "shards").mkdir()
    for number, part in enumerate(np.array_split(rows, 8)):
        np.save(shards / f"{number}.npy", part)
    title = f"What fits: {len(rows):,} tokens as float16, k = {k}"
    heading(title, "given as", "time", "over an array's", "peak beside the file")
    usual = timed(lambda: km.cluster(np.load(path), k), 2)[0]
    row("an array, with its loading", duration(usual), "", "")
    for name, data in ("a memmap", np.load(path, mmap_mode="r")), ("eight shards", shards):
        seconds = timed(job := partial(km.cluster, data, k), 2)[0]
        ratio = f"{seconds / usual:.2f}×; {verdict('1.2×', seconds <= 1.2 * usual)}"
        row(name, duration(seconds), ratio, f"{peak_megabytes(job):.0f} MB")


def what_does_not(rows, folder, ks=(256, 2048)):
    np.save(path := folder / "rows.npy", rows)
    cap = rows.nbytes // 4
    title = f"What does not fit: {len(rows):,} tokens, {rows.nbytes / 1e9:.1f} GB"
    heading(title, "job", "in memory", "in passes", "time", "cost")
    for k in ks:
        usual, whole = timed(partial(km.cluster, rows, k), 0.01)
        command = [sys.executable, "-c", CAPPED, path, str(k), str(cap)]
        found = {f"under a cap of {cap / 1e6:.0f} MB": json.loads(subprocess.check_output(command))}
        with mock.patch.dict(os.environ, KEENMEANS_MEMORY=str(rows.nbytes)):
            chunks = dask.array.from_array(rows, (50_000, -1), name=False).persist()
            seconds, fit = timed(partial(km.cluster, chunks, k), 0.01)
        found["on Dask"] = seconds, fit.cost
        for name, (seconds, cost) in found.items():
            ratio, gap = seconds / usual, cost / whole.cost - 1
            goals = (
                f"{ratio:.2f}×; {verdict('3×', ratio <= 3)}",
                f"{gap:+.2%}; {verdict('0.3%', gap <= 0.003)}",
            )
            row(f"k = {k:,}, {name}", duration(usual), duration(seconds), *goals)


def run(data):
    if (tokens := vectors(data, "tokens", 1_500_000)) is None:
        return
    with tempfile.TemporaryDirectory() as folder:
        what_fits(tokens[:215_000].astype(np.float16), Path(folder))
        what_does_not(tokens, Path(folder))
