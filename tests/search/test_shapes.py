"""Planted groups of many shapes: a quick slice of the benchmark, and kinds that are hard."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.cluster import KMeans

import keenmeans as km
from benchmarks import planted
from benchmarks.planted import Shape

QUICK = [s for s in map(planted.draw_shape, range(150)) if s.n * (s.d + 30) * s.k < 2e7]
# Each needs splits and merges on one of the routes, as swaps or annealing alone miss groups.
HARD = [
    Shape(1, 5586, 28, 57, "plain", 11.7, ("skewed",)),
    Shape(2, 4680, 16, 52, "plain", 8.3, ("strays",)),
    Shape(3, 9000, 14, 100, "plain", 6.0, ("skewed",)),
    Shape(4, 8580, 15, 429, "nested", 8.1, ("skewed", "heavy tails")),
    Shape(5, 4030, 31, 310, "stretched", 10.4, ("skewed", "duplicates")),
    Shape(74, 4841, 425, 47, "stretched", 10.6, ("strays",)),
    Shape(863, 6177, 196, 87, "plain", 5.1, ("skewed", "strays")),
    Shape(382, 4560, 192, 48, "words", 9.0, ("strays", "weights")),
    Shape(6, 504, 546, 63, "nested", 1.3, ()),
    Shape(7, 242, 443, 22, "words", 7.8, ("large column",)),
    Shape(8, 1064, 2500, 40, "words", 3.6, ("large column",)),
    Shape(9, 5000, 165, 60, "words", 2.8, ("skewed", "large column")),
]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("shape", QUICK + HARD, ids=str)
def test_the_default_is_no_worse_than_its_rivals(shape):
    table = planted.plant(shape)
    fit = km.cluster(table.rows, shape.k, weights=table.weights)
    assert fit.cost <= 1.01 * min(planted.rival_costs(table, shape.k))


@pytest.mark.parametrize("shape", QUICK[::2] + HARD, ids=str)
def test_fast_finds_every_well_separated_group(shape):
    table = planted.well_separated(shape)
    fit = km.cluster(table.rows, shape.k, effort="fast")
    assert planted.has_found_every_group(fit.labels, table)


def test_a_much_larger_column_hides_no_other_from_the_sketch():
    chance, n, d, k = np.random.default_rng(0), 1000, 2000, 60
    words = np.c_[chance.integers(1, d, (k, 6))[np.arange(n) % k], chance.integers(1, d, (n, 6))]
    rows = np.zeros((n, d))
    rows[np.arange(n)[:, None], words] = 1
    rows[:, 0] = chance.lognormal(0, 1, n) * 300
    rows = sparse.csr_array(rows)
    assert km.cluster(rows, k).cost < 1.01 * KMeans(k, n_init=3, random_state=0).fit(rows).inertia_


@pytest.mark.parametrize("effort", ["fast", "default"])
@pytest.mark.parametrize("decades", [8, 25, 60])
@pytest.mark.parametrize(("n", "d", "k"), [(3000, 2, 30), (3000, 40, 30), (1000, 200, 100)])
@pytest.mark.parametrize("apart", [1, 1e4])
def test_weights_of_many_decades(n, d, k, apart, decades, effort):
    chance = np.random.default_rng(decades)
    rows = chance.normal(size=(n, d)) + apart * chance.normal(size=(8, d))[np.arange(n) % 8]
    weights = 10 ** chance.uniform(0, decades, n)
    lloyd = km.cluster(rows, k, weights=weights, init=rows[np.argsort(weights)[-k:]])
    assert km.cluster(rows, k, weights=weights, effort=effort).cost <= 1.005 * lloyd.cost


@pytest.mark.parametrize("seed", range(3))
def test_fast_finds_small_groups_that_barely_pay(seed):
    rows = np.random.default_rng(seed).normal(size=(50_000, 64))
    for group in range(3):
        rows[4 * group : 4 * group + 4, group] += 115 + 50 * group
    fit = km.cluster(rows, 4, effort="fast", seed=seed)
    assert fit.sizes[fit.labels[:12]].tolist() == [4] * 12


@pytest.mark.parametrize("effort", ["fast", "default"])
@pytest.mark.parametrize(("dimensions", "d"), [(2, 31), (2, 32), (3, 300), (10, 100), (24, 64)])
def test_zero_columns_and_rotations_change_no_cost(dimensions, d, effort):
    chance = np.random.default_rng(0)
    rows = chance.random((5000, dimensions))
    padded = np.pad(rows, [(0, 0), (0, d - dimensions)])
    turned = padded @ np.linalg.qr(chance.normal(size=(d, d)))[0] + 3
    narrow, *others = (
        np.mean([km.cluster(x, 50, seed=seed, effort=effort).cost for seed in range(4)])
        for x in (rows, padded, turned)
    )
    assert others == pytest.approx([narrow] * 2, rel=0.006 if effort == "default" else 0.015)


@pytest.mark.parametrize("objective", ["squared", "cosine"])
def test_a_small_group_outside_the_few_dimensions_of_the_rest(objective):
    rows = np.pad(np.random.default_rng(0).normal(size=(20_000, 3)) + 9, [(0, 0), (0, 60)])
    rows[:3, 40] = 200
    for seed in range(5):
        fit = km.cluster(rows, 10, objective=objective, seed=seed)
        assert fit.sizes[fit.labels[:3]].tolist() == [3] * 3


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("d", [3, 8, 21])
def test_exact_multiples_are_one_direction(d, dtype):
    rows = np.random.default_rng(d).integers(1, 99, (2, d)).astype(dtype)
    rows = np.concatenate([rows * factor for factor in (1, 3, 7, 11, 49, 0.375)])
    for data in rows, sparse.csr_array(rows):
        with pytest.warns(UserWarning, match="distinct rows"):
            assert km.cluster(data, 4, objective="cosine").k == 2


def costs_as_planted(rows, truth, weights=None, **options):
    fit = km.cluster(rows, truth.max() + 1, weights=weights, **options)
    points = fit._model.spec.transform.apply(rows)
    found, aim = (planted.cost_of_partition(points, each, weights) for each in (fit.labels, truth))
    return found <= 1.01 * aim


@pytest.mark.parametrize("effort", ["fast", "default"])
@pytest.mark.parametrize("apart", [1, 3, 10])
def test_nested_topics_under_cosine(apart, effort):
    chance, truth = np.random.default_rng(0), np.arange(4000) % 60
    centers = chance.normal(size=(60, 384)) + 10 * chance.normal(size=(3, 384))[np.arange(60) % 3]
    rows = apart * centers[truth] + chance.normal(size=(4000, 384))
    assert costs_as_planted(rows, truth, objective="cosine", effort=effort)


@pytest.mark.parametrize("effort", ["fast", "default"])
@pytest.mark.parametrize("heaviest", [1e6, 1e11, 1e200])
@pytest.mark.parametrize(("n", "d", "k"), [(600, 16, 20), (7000, 2, 10), (7000, 8, 30)])
def test_one_heavy_row_hides_no_group(n, d, k, heaviest, effort):
    truth, weights = np.arange(n) % k, np.append(heaviest, np.ones(n - 1))
    for seed in range(4):
        chance = np.random.default_rng(seed)
        rows = 200 * chance.normal(size=(k, d))[truth] + chance.normal(size=(n, d))
        assert costs_as_planted(rows, truth, weights, effort=effort)


@pytest.mark.parametrize("seed", range(3))
def test_light_groups_among_heavy_ones(seed):
    chance, truth = np.random.default_rng(seed), np.append(np.arange(1800) % 86, np.arange(170))
    centers = (chance.random((170, 600)) < 0.03) * chance.uniform(10, 30, (170, 600))
    rows = centers[truth] + 0.2 * chance.normal(size=(len(truth), 600))
    assert costs_as_planted(rows, truth, 10 ** chance.uniform(-2, 2, 170)[truth])


@pytest.mark.filterwarnings("ignore:.*distinct")
def test_sparse_directions_in_any_order():
    chance = np.random.default_rng(0)
    rows = chance.normal(size=(200, 5))[np.arange(4000) % 200] * chance.lognormal(size=(4000, 1))
    tables = (sparse.csr_array(each) for each in (rows, chance.permutation(rows)))
    assert np.array_equal(*(km.cluster(each, 8, objective="cosine").centers for each in tables))


def test_labels_are_predicted_under_extreme_weights():
    rows = np.random.default_rng(0).normal(size=(400, 3)) * 1e-300
    fit = km.cluster(rows, 3, weights=np.append(1e30, np.ones(399)))
    assert np.array_equal(fit.predict(rows), fit.labels)
