"""Two threads against one, and what the tasks' own times imply for more cores.

Each job is run once more with its tasks cut as for 16 threads, but done in turn and timed. Time
outside any task is serial. The speed-ups are those of the best schedule, so they leave out the
memory's bandwidth and Python's lock. The tasks of a relay run inside one kernel, so they cannot be
timed, and are taken as equal; its one serial task in each round is not counted.
"""

import contextlib
import itertools
import sys
import time
from functools import partial
from unittest import mock

import numpy as np
from sklearn import datasets

import keenmeans as km
from keenmeans.native import relay as relays
from keenmeans.native import threads as threading

from . import peers
from .embeddings import embeddings
from .interfaces import topics
from .measuring import (
    RACE,
    cost_of_centers,
    duration,
    heading,
    race_row,
    row,
    speed,
    timed,
    verdict,
)

CORES = 8, 16


class Clock:
    """Stands in for `parallel_map`, and adds up the time that more cores would save."""

    def __init__(self):
        self.saved, self.wide = np.zeros(len(CORES)), 0.0

    def __call__(self, function, items, threads):
        saved, wide, times, spans, results = self.saved, self.wide, [], [], []
        for item in items:
            self.saved, start = np.zeros(len(CORES)), time.perf_counter()
            results.append(function(item))
            times.append(time.perf_counter() - start)
            spans.append(times[-1] - self.saved)
        whole, width = sum(times), min(threads, len(items))
        if sys._getframe(1).f_code is relays.relay.__code__:
            least = whole / np.minimum(CORES, width)
        elif width > 1:
            least = np.maximum(whole / np.array(CORES), np.max(spans, axis=0))
        else:
            least = np.sum(spans, axis=0)
        self.saved, self.wide = saved + whole - least, wide + whole if width >= 16 else self.wide
        return results


def derived(job):
    """The share of the time that is serial or has under 16 tasks, and the speed-ups."""
    clock, original = Clock(), threading.parallel_map
    users = [
        m
        for m in list(sys.modules.values())
        if getattr(m, "__dict__", {}).get("parallel_map") is original
    ]
    with contextlib.ExitStack() as stack:
        for module in users:
            stack.enter_context(mock.patch.object(module, "parallel_map", clock))
        start = time.perf_counter()
        job(threads=16)
        whole = time.perf_counter() - start
    return 1 - clock.wide / whole, whole / (whole - clock.saved)


def jobs():
    rng = np.random.default_rng(4)
    yield "uniform, 1,000,000 × 8, k = 16", rng.random((10**6, 8)), 16
    yield "uniform, 200,000 × 64, k = 32", rng.random((200_000, 64)), 32
    yield "log-normal, 300,000 × 3, k = 500", rng.lognormal(size=(300_000, 3)), 500
    yield (
        "groups, 4,000,000 × 8, k = 8",
        datasets.make_blobs(4 * 10**6, 8, centers=8, cluster_std=3.0, random_state=5)[0],
        8,
    )
    yield "GPT-2, k = 1,024", embeddings("GPT-2"), 1024
    yield "TF-IDF, 40,000 × 50,000, k = 20", topics(rng, 40_000), 20
    column = rng.normal(size=5 * 10**7)
    yield "50,000,000 values, k = 16", column, 16
    yield "5,000,000 values, k = 200", column[: 5 * 10**6], 200


def without_groups():
    heading("Large data without groups", *RACE, "cost / peer's")
    rng = np.random.default_rng(6)
    for (n, d, k), draw in itertools.product(
        [(10**6, 8, 16), (200_000, 64, 32), (200_000, 16, 100)], ["random", "standard_normal"]
    ):
        rows = getattr(rng, draw)((n, d))
        (ours, centers), (theirs, found) = (
            timed(partial(fit, rows, k, 0), 0.1)
            for fit in (peers.keenmeans("default"), peers.scikit_learn)
        )
        ratio = cost_of_centers(rows, centers) / cost_of_centers(rows, found)
        job = f"{'uniform' if draw == 'random' else 'normal'}, {n:,} × {d}, k = {k}"
        race_row(job, "scikit-learn", ours, theirs, 3, f"{ratio:.4f}")


def run(data):
    more = (f"{cores} cores, derived" for cores in CORES)
    heading("Cores", "job", "one thread", "two threads", "serial or under 16 tasks", *more)
    for name, rows, k in jobs():
        job = partial(km.cluster, rows, k)
        one, two = (timed(partial(job, threads=threads), 1)[0] for threads in (1, 2))
        share, speeds = derived(job)
        gain, narrow = verdict("1.75×", one / two >= 1.75), verdict("5%", share <= 0.05)
        row(
            name,
            duration(one),
            f"{speed(one / two)}; {gain}",
            f"{share:.1%}; {narrow}",
            *map(speed, speeds),
        )
    without_groups()
