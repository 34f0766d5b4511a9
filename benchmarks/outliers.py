"""Tables with mistakes in them, against the fit of their clean rows."""

from typing import NamedTuple

import numpy as np

import keenmeans as km

from .measuring import duration, heading, row, timed, verdict

MISTAKES = "sentinels", "wrong units", "far clumps"
SEEDS = range(1000, 1100)  # none of them played a part in tuning
AGREEMENT, SLOWDOWN = 0.98, 3


class Dirty(NamedTuple):
    rows: np.ndarray
    is_clean: np.ndarray
    k: int
    options: dict


def dirty_table(seed, mistakes, d=None, n=None):
    """Groups in columns of any units. The outliers asked for are one to two times the mistakes."""
    rng = np.random.default_rng(seed)
    n, d = n or int(rng.choice([1000, 5000, 20_000, 100_000])), d or int(rng.choice([2, 4, 8, 30]))
    k, share, scale = int(rng.choice([3, 5, 8, 20])), rng.choice([0.002, 0.005, 0.02]), d > 1
    scale = bool(scale and rng.random() < 0.7)
    middles = (
        rng.normal(size=(k, d)) * 2
        + 8 * rng.permuted(np.tile(np.arange(k), (d, 1)), axis=1).T / d**0.5
    )
    sizes = rng.uniform(1, 3, k)
    rows = middles[rng.choice(k, n, p=sizes / sizes.sum())] + rng.normal(size=(n, d)) + 30
    rows *= 10.0 ** rng.uniform(-2, 3, d) if scale else 1
    bad = rng.choice(n, round(share * n), replace=False)
    columns, top = rng.integers(d, size=len(bad)), rows.max(axis=0)
    if mistakes == "sentinels":
        rows[bad, columns] = (10 ** np.ceil(np.log10(top) + rng.integers(1, 7, d)) - 1)[columns]
    elif mistakes == "wrong units":
        rows[bad, columns] *= rng.choice([10, 100, 1000], len(bad))
    else:
        clumps = top * rng.choice([-1, 1], (3, d)) * rng.uniform(3, 10, (3, d))
        rows[bad] += clumps[rng.integers(3, size=len(bad))] - rows[bad].mean(axis=0)
    options = {"scale": scale, "outliers": float(share * rng.choice([1, 2]))}
    return Dirty(rows, ~np.isin(np.arange(n), bad), k, options)


def adjusted_rand(first, second):
    def pairs(counts):
        return (counts * (counts - 1.0)).sum() / 2

    both = pairs(np.bincount(first * (second.max() + 1) + second))
    one, other = pairs(np.bincount(first)), pairs(np.bincount(second))
    chance = one * other / pairs(np.array([len(first)]))
    return (both - chance) / ((one + other) / 2 - chance)


def measure(table):
    """The agreement with and without `outliers`, the time, and that over the plain fit's."""
    rows, is_clean, k, options = table
    clean = km.cluster(rows[is_clean], k, scale=options["scale"]).labels
    plain_time, plain = timed(lambda: km.cluster(rows, k, scale=options["scale"]), 0.05, 3)
    time, fit = timed(lambda: km.cluster(rows, k, **options), 0.05, 3)
    agreements = (adjusted_rand(clean, own.labels[is_clean]) for own in (fit, plain))
    return *agreements, time, time / plain_time


def run(_):
    heading(
        "Outliers: agreement with the fit of the clean rows, and time over the plain fit's",
        *("mistakes", "without `outliers`", "with", "least", f"under {AGREEMENT}"),
        *("time", "typical ratio", "worst", "target"),
    )
    for mistakes, d in [*((each, None) for each in MISTAKES), ("wrong units", 1)]:
        found = np.array([measure(dirty_table(seed, mistakes, d)) for seed in SEEDS])
        agreement, without, time, ratio = np.median(found, axis=0)
        row(
            mistakes + ", one column" * (d == 1),
            *(f"{x:.3f}" for x in (without, agreement, found[:, 0].min())),
            f"{np.count_nonzero(found[:, 0] < AGREEMENT)} of {len(found)}",
            duration(time),
            f"{ratio:.2f}×",
            f"{found[:, 3].max():.1f}×",
            verdict(f"{SLOWDOWN}×", ratio <= SLOWDOWN),
        )
