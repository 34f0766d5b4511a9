"""Tables with planted groups, of every shape that a search must cope with, drawn from a seed."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial.distance import pdist, squareform

COLUMNS, CLUSTERS, ROWS_EACH = (2, 800), (3, 600), (6, 400)
LAYOUTS = "plain", "nested", "stretched", "words"
TRAIT_ODDS = {
    "skewed": 0.4,
    "heavy tails": 0.2,
    "strays": 0.2,
    "duplicates": 0.1,
    "weights": 0.2,
    "few dimensions": 0.15,
    "large column": 0.15,
}


class Shape(NamedTuple):
    seed: int
    n: int
    d: int
    k: int
    layout: str
    apart: float  # the spread of the groups' centres, in deviations of a group
    traits: tuple[str, ...]

    def __str__(self):
        kinds = ", ".join([self.layout, *self.traits])
        return f"seed {self.seed}: {self.n:,} × {self.d}, k = {self.k}, {kinds}"


class Planted(NamedTuple):
    rows: object  # an array, or a sparse matrix of words
    weights: object
    labels: np.ndarray


def _between(chance, low, high):
    """Evenly on a logarithmic scale."""
    return float(np.exp(chance.uniform(np.log(low), np.log(high))))


def draw_shape(seed):
    chance = np.random.default_rng([seed, 0])
    d, k, each = (round(_between(chance, *ends)) for ends in (COLUMNS, CLUSTERS, ROWS_EACH))
    layout = str(chance.choice(LAYOUTS, p=[0.4, 0.22, 0.22, 0.16]))
    traits = [name for name, odds in TRAIT_ODDS.items() if chance.random() < odds]
    if layout == "words":
        d = round(_between(chance, 100, COLUMNS[1]))
        traits = [name for name in traits if name not in ("heavy tails", "few dimensions")]
    return Shape(seed, k * each, d, k, layout, _between(chance, 0.5, 12), tuple(traits))


def _labels(shape, chance):
    """Every group has three rows at least."""
    skew = chance.uniform(0.5, 1.6) if "skewed" in shape.traits else 0
    odds = 1 / np.arange(1, shape.k + 1) ** skew
    others = chance.choice(shape.k, shape.n - 3 * shape.k, p=odds / odds.sum())
    return np.append(np.tile(np.arange(shape.k), 3), others)


def _words(shape, labels, chance):
    """Counts of a few words a row: about half from its topic's own, and the rest from all."""
    n, d = shape.n, shape.d
    length = round(_between(chance, 8, 40))
    topics = chance.integers(0, d, (shape.k, length))
    own = topics[labels[:, None], chance.integers(0, length, (n, length))]
    is_own = chance.random((n, length)) < chance.uniform(0.4, 0.9)
    words = np.where(is_own, own, chance.integers(0, d, (n, length)))
    rows = np.zeros((n, d))
    np.add.at(rows, (np.arange(n)[:, None], words), 1)
    return rows


def _points(shape, labels, chance):
    n, k, d = shape.n, shape.k, shape.d
    if "few dimensions" in shape.traits:
        d = min(d, int(chance.integers(2, 9)))
    centers = chance.normal(size=(k, d)) * shape.apart * k ** (1 / d)
    if shape.layout == "nested":
        families = chance.normal(size=(int(chance.integers(2, 6)), d))
        centers += families[np.arange(k) % len(families)] * shape.apart * _between(chance, 5, 200)
    noise = chance.normal(size=(n, d))
    if "heavy tails" in shape.traits:
        freedom = chance.uniform(2, 6)
        noise /= np.sqrt(chance.chisquare(freedom, (n, 1)) / freedom)
    if shape.layout == "stretched":
        noise *= chance.lognormal(0, 0.7, (k, d))[labels]
    rows = centers[labels] + noise
    if d < shape.d:
        rows = rows @ np.linalg.qr(chance.normal(size=(shape.d, d)))[0].T
        rows += chance.choice([0, 0.01, 0.1]) * chance.normal(size=rows.shape)
    return rows


def plant(shape):
    chance = np.random.default_rng([shape.seed, 1])
    n, labels = shape.n, _labels(shape, chance)
    is_words = shape.layout == "words"
    rows = (_words if is_words else _points)(shape, labels, chance)
    if "strays" in shape.traits:
        strays = chance.choice(n, chance.choice([2, shape.k // 2 + 1, 2 * shape.k]), replace=False)
        reach = chance.choice([3, 20])
        if is_words:
            rows[strays] *= reach
        else:
            rows[strays] += chance.normal(size=(len(strays), shape.d)) * shape.apart * reach
    if "large column" in shape.traits:
        rows[:, 0] = chance.lognormal(size=n) * _between(chance, 10, 1000)
    if "duplicates" in shape.traits:
        sources = np.minimum(np.arange(n), chance.zipf(1.3, n) % n)
        copies = (chance.random(n) < 0.5) & (np.arange(n) >= 3 * shape.k)
        rows[copies], labels[copies] = rows[sources[copies]], labels[sources[copies]]
    weights = None
    if "weights" in shape.traits:
        decades = chance.choice([1, 3, 8, 25])
        weights = 10 ** chance.uniform(0, decades, n)
    return Planted(sparse.csr_array(rows) if is_words else rows, weights, labels)


def well_separated(shape):
    """The shape's sizes and layout, with round groups whose nearest two are a few radii apart.

    Small groups get more room, so that merging two always costs more than a split saves.
    """
    chance = np.random.default_rng([shape.seed, 2])
    k, d, labels = shape.k, shape.d, _labels(shape, chance)
    centers, sizes = chance.normal(size=(k, d)), np.bincount(labels)
    if shape.layout == "nested":
        centers += chance.normal(size=(3, d))[np.arange(k) % 3] * _between(chance, 5, 200)
    prices = np.square(squareform(pdist(centers))) / (1 / sizes + 1 / sizes[:, None])
    np.fill_diagonal(prices, np.inf)
    split_gain = np.square(np.sqrt(sizes.max()) + np.sqrt(d))
    scale = max(
        np.sqrt(3 * split_gain / prices.min()), max(3 * np.sqrt(d), 12) / pdist(centers).min()
    )
    rows = centers[labels] * scale * _between(chance, 1, 4) + chance.normal(size=(shape.n, d))
    return Planted(rows, None, labels)


def has_found_every_group(labels, table):
    return len(np.unique(table.labels * (labels.max() + 1) + labels)) == labels.max() + 1


def cost_of_partition(rows, labels, weights=None):
    """In float64, each cluster about its own mean."""
    rows = rows.toarray() if sparse.issparse(rows) else rows
    weights = np.ones(len(rows)) if weights is None else weights
    cost, order = 0.0, np.argsort(labels, kind="stable")
    for members in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1):
        own = weights[members]
        gaps = rows[members] - rows[members[own.argmax()]]  # so that no heavy row's error rounds
        cost += own @ np.square(gaps - own @ gaps / own.sum()).sum(axis=1)
    return cost


def rival_costs(table, k):
    """Those of the planted answer, and of the best of three scikit-learn starts."""
    from sklearn.cluster import KMeans

    rows, weights, labels = table
    found = KMeans(k, n_init=3, random_state=0).fit(rows, sample_weight=weights).labels_
    return cost_of_partition(rows, labels, weights), cost_of_partition(rows, found, weights)
