import itertools
import tracemalloc

import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris

import keenmeans as km
from keenmeans.fit import several
from keenmeans.lloyd import partition
from keenmeans.native import threads
from keenmeans.search.swaps import front, race
from tests import cases_nd, naive


def assert_fixed_point(fit, rows, weights=None):
    rows, weights = np.asarray(rows, float), np.ones(len(rows)) if weights is None else weights
    assert np.array_equal(fit.predict(rows), fit.labels)
    for j, center in enumerate(fit.centers):
        members = (fit.labels == j) & (weights > 0)
        offset = np.average(rows[members] - center, axis=0, weights=weights[members])
        assert np.all(np.abs(offset) <= 1e-13 * np.abs(rows[members]).max())
    assert fit.cost == pytest.approx(
        (weights * ((rows - fit.centers[fit.labels]) ** 2).sum(axis=1)).sum(), rel=1e-9
    )


@pytest.mark.filterwarnings("ignore:.*distinct")
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("case", cases_nd.CASES)
def test_hard_cases(case, seed):
    rows, weights, k, truth = case(seed)
    fit = km.cluster(rows, k, weights=weights, seed=seed)
    assert_fixed_point(fit, rows, weights)
    if truth is not None:
        pairs = np.unique(fit.labels[truth >= 0] * k + truth[truth >= 0])
        assert len(pairs) == fit.k == truth.max() + 1
    if weights is not None:
        assert np.array_equal(fit.centers, km.cluster(rows[weights > 0], k, seed=seed).centers)


@pytest.mark.parametrize(
    ("n", "d", "k", "options"),
    [
        (150_000, 8, 10, {}),
        (150_000, 8, 10, {"effort": "fast"}),
        (60_000, 8, 5, {"effort": "thorough"}),
        (12_000, 100, 6, {"scale": True}),
        (12_000, 100, 200, {"objective": "cosine"}),
    ],
)
def test_the_same_bits_on_any_threads_and_in_any_order(n, d, k, options, monkeypatch):
    rng = np.random.default_rng(0)
    rows = rng.random((n, d))[rng.integers(0, n, n)]
    weights, order = rng.random(n), rng.permutation(n)
    fit = km.cluster(rows, k, weights=weights, threads=1, **options)
    shared, pool = [], threads._pool
    monkeypatch.setattr(threads, "_pool", lambda process: shared.append(1) or pool(process))
    other = km.cluster(rows[order], k, weights=weights[order], threads=3, **options)
    assert len(shared) > 5
    assert np.array_equal(fit.centers, other.centers)
    assert np.array_equal(fit.labels[order], other.labels)
    assert fit.cost == other.cost
    assert np.array_equal(fit.predict(rows), fit.labels)


@pytest.mark.parametrize("seed", range(40))
def test_awkward_shapes_end_at_a_fixed_point(seed):
    rng = np.random.default_rng(seed)
    n, d = int(rng.integers(3, 700)), int(rng.choice([2, 3, 11, 16, 17, 20, 40]))
    rows = [
        rng.normal(size=(n, d)),
        rng.integers(0, 4, (n, d)),
        rng.standard_cauchy((n, d)) ** 3,
        rng.normal(size=(n, 1)) * np.ones(d),
    ][seed % 4]
    weights = 10.0 ** rng.uniform(-12, 12, n) if seed % 3 == 0 else None
    k = int(rng.integers(2, len(np.unique(rows, axis=0)) + 1 if seed % 2 else min(n, 9)))
    fit = km.cluster(rows, k, weights=weights, seed=seed)
    assert fit.k == k
    assert fit.converged
    assert_fixed_point(fit, rows, weights)


def test_tiny_inputs_reach_the_optimum_of_every_partition():
    for seed in range(15):
        rows = np.random.default_rng(seed).lognormal(size=(8, 2))
        hot = np.eye(3)[np.array(list(itertools.product(range(3), repeat=8)))]
        gains = ((hot.transpose(0, 2, 1) @ rows) ** 2).sum(axis=2) / np.maximum(hot.sum(axis=1), 1)
        assert km.cluster(rows, 3).cost == pytest.approx((rows**2).sum() - gains.sum(axis=1).max())


def test_the_search_beats_ten_restarts():
    rows = load_iris().data
    for k in range(2, 11):
        assert (
            km.cluster(rows, k, effort="thorough").cost
            <= KMeans(k, n_init=10, random_state=0).fit(rows).inertia_ + 1e-9
        )


def test_an_outlier_beyond_float32():
    rows, _, k, truth = cases_nd.control()
    fit = km.cluster(np.vstack([rows, [[-1e120, 1e120]]]), k + 1)
    assert len(np.unique(fit.labels[:-1] * k + truth)) == k


@pytest.mark.parametrize(
    ("d", "k", "offset"), [(2, 3, 0), (5, 70, 1e7), (30, 9, 0), (23, 200, 1e3), (130, 65, 0)]
)
def test_predict_matches_float64_distances(d, k, offset):
    rng = np.random.default_rng(d)
    centers = rng.normal(size=(k, d)) + offset * rng.integers(0, 2, (k, 1))
    fit = km.cluster(centers, k)
    first, second = fit.centers[rng.integers(0, k, (2, 6000))]
    rows = first + (second - first) * (
        0.5 + rng.normal(size=(6000, 1)) * 10.0 ** rng.uniform(-9, 0, (6000, 1))
    )
    table = np.concatenate(
        [naive.squared_distances(part, fit.centers) for part in np.array_split(rows, 20)]
    )
    assert table[np.arange(6000), fit.predict(rows)] == pytest.approx(table.min(axis=1), rel=1e-14)


@pytest.mark.parametrize("d", [1, 2, 20])
def test_init_runs_the_textbook_iteration(d):
    rng = np.random.default_rng(d)
    rows, weights = rng.normal(size=(2000, d)), rng.random(2000)
    centers, labels = naive.lloyd(rows, rows[:7], weights)
    fit = km.cluster(rows, 7, weights=weights, init=rows[:7])
    assert np.array_equal(fit.labels, labels)
    assert fit.centers == pytest.approx(centers)
    assert not fit.optimal
    assert np.array_equal(km.cluster(rows, 7, weights=weights, init=fit).labels, labels)


@pytest.mark.parametrize("start", [np.zeros((4, 2)), [[0, 0], [1e30, 0], [0, -1e300], [5, 5]]])
def test_empty_clusters_are_refilled(start):
    rows = cases_nd.control()[0]
    with pytest.warns(UserWarning, match="started afresh"):
        fit = km.cluster(rows, 4, init=start)
    assert fit.sizes.min() > 0
    assert_fixed_point(fit, rows)


def test_init_on_groups_that_float32_cannot_resolve():
    rows, _, k, truth = cases_nd.far_tight_float64()
    start = rows[[np.argmax(truth == j) for j in range(k)]]
    assert np.array_equal(km.cluster(rows, k, init=start).labels, truth)


def test_a_cap_is_reported(monkeypatch):
    monkeypatch.setattr(several, "MOST_STEPS", 1)
    monkeypatch.setattr(partition.Partition, "polish", lambda *_: False)
    rows = np.random.default_rng(0).random((20_000, 5))
    with pytest.warns(UserWarning, match="before it had converged"):
        fit = km.cluster(rows, 8)
    assert not fit.converged
    assert np.array_equal(fit.predict(rows), fit.labels)


@pytest.mark.parametrize("n", [200, 8000])
def test_cosine(n):
    rng = np.random.default_rng(0)
    truth, weights = rng.integers(0, 5, n), rng.random(n)
    directions = rng.normal(size=(5, 40))[truth] + 0.5 * rng.normal(size=(n, 40))
    rows = directions * 10.0 ** rng.uniform(-200, 200, (n, 1))
    fit = km.cluster(rows, 5, objective="cosine", weights=weights)
    units = directions / np.linalg.norm(directions, axis=1, keepdims=True)
    assert len(np.unique(fit.labels * 5 + truth)) == 5
    sums = np.eye(5)[fit.labels].T @ (units * weights[:, None])
    assert fit.centers == pytest.approx(sums / np.linalg.norm(sums, axis=1, keepdims=True))
    misses = 1 - (units * fit.centers[fit.labels]).sum(axis=1)
    assert fit.distances(rows) == pytest.approx(misses)
    assert fit.cost == pytest.approx(weights @ misses)
    assert np.array_equal(fit.predict(rows), fit.labels)


def test_opposite_directions_still_get_a_unit_centre():
    fit = km.cluster([[1, 0], [-2, 0]], 1, objective="cosine")
    assert (np.linalg.norm(fit.centers), fit.cost) == (1, 2)


@pytest.mark.parametrize(
    ("shape", "order", "dtype"),
    [((400_000, 3), "C", "f8"), ((60_000, 64), "F", "f8"), ((60_000, 64), "C", "u1")],
)
def test_memory(shape, order, dtype):
    rows = np.asarray(np.random.default_rng(0).random(shape) * 200, dtype, order)
    km.cluster(rows[:20_000], 20, threads=2)
    tracemalloc.start()
    km.cluster(rows, 20, threads=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * rows.size + 64 * len(rows) + 4e6


def test_parallel_rows_do_not_go_in_circles():
    rows = [[0.2, 0.3], [0.6, 0.9], [1.4, 2.1], [4, 1]]
    fit = km.cluster(rows, 3, objective="cosine")
    assert fit.converged
    assert np.array_equal(fit.predict(rows), fit.labels)


def test_scaled_clusters_are_numbered_by_their_published_centres():
    centers = km.cluster([[3, 2], [3, 5], [4, 1], [4, 5], [2, 3]], 3, scale=True).centers.tolist()
    assert centers == sorted(centers)


def test_predict_at_the_ends_of_float64():
    huge = np.random.default_rng(0).uniform(-1, 1, (3, 17)) * 1.79e308
    for rows in huge, np.array([[1, -1], [-3, 1], [-2, 0], [-1, -1]]) * 5e-324:
        fit = km.cluster(rows, 2)
        assert np.array_equal(fit.predict(rows), fit.labels)


@pytest.mark.parametrize(
    ("n", "d", "k"), [(3000, 2, 40), (900, 40, 9), (20_000, 3, 400), (150_000, 2, 9)]
)
def test_work_that_threads_share_gives_the_same_bits(n, d, k):
    rng = np.random.default_rng(n)
    rows, weights = rng.lognormal(size=(n, d)).round(2), rng.integers(0, 3, n)
    fit = km.cluster(rows, k, weights=weights, threads=1)
    order = rng.permutation(np.repeat(np.arange(n), weights))
    other = km.cluster(rows[order], k, threads=7)
    assert np.array_equal(other.centers, fit.centers)
    assert np.array_equal(other.labels, fit.predict(rows)[order])
    assert np.allclose(other.centers[0], rows[order][other.labels == 0].mean(axis=0), 1e-12)


@pytest.mark.parametrize(("n", "k", "effort"), [(900, 20, "default"), (3000, 15, "thorough")])
def test_pausing_a_race_changes_nothing(n, k, effort, monkeypatch):
    rows = np.random.default_rng(0).random((n, 2))
    whole, pauses = km.cluster(rows, k, effort=effort), []
    monkeypatch.setattr(front, "WORK_PER_CALL", 10**6)
    monkeypatch.setattr(race, "report_progress", lambda *_: pauses.append(1))
    assert np.array_equal(km.cluster(rows, k, effort=effort, threads=3).centers, whole.centers)
    assert len(pauses) > 5
