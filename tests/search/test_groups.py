"""Wide groups that stand apart, when there are too few centres for each to have its own."""

import itertools

import numpy as np
import pytest

import keenmeans as km
from benchmarks.planted import cost_of_partition
from keenmeans.search.anneal import front


def groups_and_strays(seed, groups, strays):
    chance = np.random.default_rng(seed)
    labels = chance.integers(0, groups, 50 * groups)
    rows = 8 * chance.normal(size=(groups, 128))[labels] + chance.normal(size=(len(labels), 128))
    rows[:strays] += 170 * chance.normal(size=(strays, 128))
    labels[:strays] = groups + np.arange(strays)
    return rows, labels


def merged_greedily(rows, labels, k):
    """Ward's agglomeration of the planted groups."""
    labels = labels.copy()
    while len(names := np.unique(labels)) > k:
        parts = {j: (rows[labels == j].mean(axis=0), np.sum(labels == j)) for j in names}

        def price(pair, parts=parts):
            (one, size), (other, other_size) = parts[pair[0]], parts[pair[1]]
            return np.square(one - other).sum() / (1 / size + 1 / other_size)

        kept, lost = min(itertools.combinations(names, 2), key=price)
        labels[labels == lost] = kept
    return labels


def excess(seed, groups, strays):
    rows, labels = groups_and_strays(seed, groups, strays)
    return km.cluster(rows, 40).cost / cost_of_partition(rows, merged_greedily(rows, labels, 40))


SHAPES = [(seed, *shape) for seed in range(3) for shape in [(40, 2), (40, 21), (60, 0)]]


@pytest.mark.parametrize(("seed", "groups", "strays"), SHAPES)
def test_the_right_groups_share_a_centre(seed, groups, strays):
    assert excess(seed, groups, strays) < 1.01


def test_annealing_alone_does_not_find_them(monkeypatch):
    monkeypatch.setattr(front, "recombined", lambda *_: None)
    assert max(excess(*shape) for shape in SHAPES) > 1.02


@pytest.mark.parametrize("objective", ["squared", "cosine"])
def test_groups_are_recombined_alike_on_any_threads(objective, monkeypatch):
    rows, _ = groups_and_strays(5, 70, 0)
    options = {"objective": objective, "weights": 1 + np.arange(len(rows)) % 7}
    one, several = (km.cluster(rows, 40, threads=threads, **options) for threads in (1, 3))
    assert np.array_equal(one.centers, several.centers)
    monkeypatch.setattr(front, "recombined", lambda *_: None)
    assert one.cost < km.cluster(rows, 40, **options).cost


@pytest.mark.parametrize(("effort", "groups", "spread"), [("default", 12, 1), ("fast", 9, 0)])
@pytest.mark.parametrize("seed", range(5, 13))
def test_groups_are_recombined_though_annealing_has_not_settled(seed, effort, groups, spread):
    chance = np.random.default_rng(seed)
    labels = chance.integers(0, groups, 14_000)
    rows = 8 * chance.normal(size=(groups, 48))[labels] + chance.normal(size=(len(labels), 48))
    weights = np.ceil(np.exp(spread * chance.normal(size=len(labels))))
    rival = cost_of_partition(rows, merged_greedily(rows, labels, 8), weights)
    assert km.cluster(rows, 8, weights=weights, effort=effort).cost < 1.01 * rival
