"""Size limits of every kind, on the planted tables and on those that are hard for limits alone."""

from typing import NamedTuple

import numpy as np

from .planted import draw_shape, plant

KINDS = "equal", "within a tenth", "at most", "at least", "both", "one for each"
TWISTS = "as planted", "as planted", "pairs", "k near n", "few distinct rows", "few clusters"
MOST_CELLS = 1 << 22


class Limited(NamedTuple):
    title: str
    rows: object
    k: int
    weights: object
    limits: dict


def _limits(kind, k, total, heaviest, chance):
    """They can be met by sharing out the `total`. `heaviest` is None without weights."""
    mean, slack = total / k, chance.choice([0.02, 0.2, 1])
    if kind in ("equal", "within a tenth"):
        return {"balance": kind == "equal" or 0.1}
    if kind == "one for each":
        mean = (mean + total * chance.dirichlet(np.ones(k))) / 2
    least, most = mean / (1 + slack), np.maximum(mean * (1 + slack), heaviest or 0)
    if heaviest is None:
        least, most = np.floor(least), np.ceil(most)
    limits = {"min_size": least, "max_size": most}
    return {"at most": {"max_size": most}, "at least": {"min_size": least}}.get(kind, limits)


def draw_limited(seed, most_cells=MOST_CELLS):
    chance, shape = np.random.default_rng([seed, 3]), draw_shape(seed)
    shape = shape._replace(n=max(min(shape.n, most_cells // shape.d), 3 * shape.k))
    (rows, weights, _), k = plant(shape), shape.k
    kind, twist = chance.choice(KINDS), chance.choice(TWISTS)
    if twist in ("pairs", "k near n"):
        picks = chance.permutation(shape.n)[: int(chance.choice([60, 600, 3000]))]
        k = len(picks) // 2 if twist == "pairs" else int(0.9 * len(picks))
    elif twist == "few distinct rows":
        picks = chance.integers(0, chance.choice([2, k, 3 * k]), shape.n)
    else:
        picks, k = np.arange(shape.n), k // 4 + 2 if twist == "few clusters" else k
    rows, weights = rows[picks], None if weights is None else weights[picks]
    total, heaviest = (len(picks), None) if weights is None else (weights.sum(), weights.max())
    limits = _limits(kind, k, total, heaviest, chance)
    traits = ", ".join([shape.layout, *shape.traits, twist, kind])
    title = f"seed {seed}: {len(picks):,} × {shape.d}, k = {k}, {traits}"
    return Limited(title, rows, k, weights, limits)
