"""The time on the two sides of each threshold of the search.

Those between routes are found by asking the planner, so a new one cannot be overlooked.
"""

import itertools
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

import keenmeans as km
from keenmeans.fit.dataset import Dataset
from keenmeans.fit.options import read_options
from keenmeans.fit.planner import plan_search
from keenmeans.search.efforts import EFFORTS
from keenmeans.search.facts import Facts
from keenmeans.search.job import Job

from .measuring import duration, heading, row, timed, verdict

MOST_RATIO = 2
SHOWN = 8


class Table(NamedTuple):
    kind: str
    n: int
    d: int
    k: int
    detail: int = 0  # the words in a row, or the dimensions that are turned into d

    def rows(self):
        chance, (kind, n, d, k, detail) = np.random.default_rng(0), self
        labels = np.arange(n) % k
        if kind == "words":
            topics, shape = chance.integers(0, d, (k, 2 * detail)), (n, detail)
            own = topics[labels[:, None], chance.integers(0, 2 * detail, shape)]
            words = np.where(chance.random(shape) < 0.4, own, chance.integers(0, d, shape))
            places = np.arange(n).repeat(detail), words.ravel()
            return sparse.csr_array((np.ones(words.size), places), (n, d))
        if kind == "turned":
            return (
                chance.normal(size=(n, detail)) @ np.linalg.qr(chance.normal(size=(d, detail)))[0].T
            )
        rows = chance.normal(size=(n, d))
        if kind == "groups":
            return rows + 3 * chance.normal(size=(k, d))[labels]
        return rows / np.sqrt(chance.chisquare(4, (n, 1))) if kind == "heavy tails" else rows

    def route(self, effort):
        distinct = Dataset(self.rows(), None, read_options()).distinct
        return next(plan_search(Facts(Job(distinct, self.k, EFFORTS[effort], 0)))).name


def sweeps():
    """A table, one of its fields, and the range in which that varies."""
    for kind in "flat", "groups", "heavy tails":
        for d, k in (3, 8), (8, 50), (24, 20), (40, 5), (128, 40), (768, 12), (768, 100):
            yield Table(kind, 0, d, k), "n", 2 * k + 100, 20_000 if d > 200 else 60_000
        for n, k in (2000, 20), (10_000, 200), (60_000, 30):
            yield Table(kind, n, 0, k), "d", 2, 200
        for n, d in (5000, 2), (20_000, 12), (1000, 64):
            yield Table(kind, n, d, 0), "k", 2, 400
    for n, k in (3000, 10), (10_000, 48), (10_000, 200):
        yield Table("words", n, 0, k, 12), "d", 64, 4000
        yield Table("words", n, 2500, k), "detail", 100, 1000
        yield Table("turned", n, 0, k, 3), "d", 4, 100
        yield Table("turned", n, 256, k), "detail", 2, 60


def within_routes():
    """Pairs of tables around the thresholds that a route has within itself."""
    for kind in "flat", "groups":
        for table, field in [
            (Table(kind, 72 * 100, 4, 100), "n"),  # a summary
            (Table(kind, 5000, 4, 12), "k"),  # more than one region
            (Table(kind, 20_000, 128, 16), "k"),  # raced seeds
            (Table(kind, 60_000, 12, 64), "k"),
            (Table(kind, 1 << 14, 64, 30), "n"),  # a fixed point, or more epochs
            (Table(kind, 1 << 13, 512, 64), "n"),
            (Table(kind, 1535, 768, 30), "n"),
        ]:
            yield table, table._replace(**{field: getattr(table, field) + 1})


def between_routes(table, field, low, high, effort):
    """The pairs of tables that differ by one in this field, and take different routes."""
    one, other = (table._replace(**{field: value}) for value in (low, high))
    if one.route(effort) == other.route(effort):
        return []
    if high - low == 1:
        return [(one, other)]
    middle = min(max(round((low * high) ** 0.5), low + 1), high - 1)
    halves = (low, middle), (middle, high)
    return [pair for half in halves for pair in between_routes(table, field, *half, effort)]


def seconds(table, effort):
    fits = (partial(km.cluster, table.rows(), table.k, effort=effort, seed=s) for s in range(3))
    return np.median([timed(fit, 0.02, 3)[0] for fit in fits])


def run(data):
    for effort in "default", "fast":
        pairs = itertools.chain(within_routes(), *(between_routes(*s, effort) for s in sweeps()))
        found = [(pair, [seconds(table, effort) for table in pair]) for pair in pairs]
        found.sort(key=lambda each: min(each[1]) / max(each[1]))
        title = f'"{effort}": the {SHOWN} steepest of {len(found)} thresholds'
        heading(title, "table", "route", "time", "next table", "route", "time", "ratio")
        for pair, times in found[:SHOWN]:
            cells = [
                (
                    f"{t.kind}, {t.n:,} × {t.d}, k = {t.k}" + f", {t.detail}" * (t.detail > 0),
                    t.route(effort),
                    duration(taken),
                )
                for t, taken in zip(pair, times, strict=True)
            ]
            ratio = max(times) / min(times)
            row(
                *cells[0],
                *cells[1],
                f"{ratio:.2f}×; {verdict(f'{MOST_RATIO}×', ratio <= MOST_RATIO)}",
            )
