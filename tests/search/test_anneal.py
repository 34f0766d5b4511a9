"""Large rows without clear groups, and many features."""

import numpy as np
import pytest

import keenmeans as km


def nearest(rows, centers):
    return ((centers**2).sum(axis=1) - 2 * rows @ centers.T).argmin(axis=1)


def cloud(shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


@pytest.mark.parametrize("effort", ["fast", "default"])
@pytest.mark.parametrize("objective", ["squared", "cosine"])
@pytest.mark.parametrize(("shape", "k"), [((6000, 70), 90), ((60_000, 8), 40), ((2600, 33), 2000)])
def test_threads_order_and_repeats_change_nothing(shape, k, objective, effort):
    rng, rows = np.random.default_rng(1), cloud(shape)
    weights = rng.integers(1, 3, len(rows))
    fit = km.cluster(rows, k, weights=weights, objective=objective, effort=effort, threads=1)
    order = rng.permutation(np.repeat(np.arange(len(rows)), weights))
    other = km.cluster(rows[order], k, objective=objective, effort=effort, threads=5)
    assert np.array_equal(other.centers, fit.centers)
    assert np.array_equal(other.labels, fit.labels[order])
    assert np.array_equal(fit.labels, nearest(fit._model.spec.transform.apply(rows), fit.centers))
    assert fit.k == k
    assert fit.sizes.min() > 0


@pytest.mark.parametrize("effort", ["fast", "default"])
@pytest.mark.parametrize(
    ("shape", "k"),
    [
        ((40_000, 32), 8),
        ((8000, 100), 50),
        ((200_000, 8), 20),
        ((20_000, 64), 4),
        ((100_000, 8), 4),
    ],
)
def test_small_far_groups_are_found(shape, k, effort):
    rows = cloud(shape)
    for group in range(3):
        rows[4 * group : 4 * group + 4, group] += 150
    fit = km.cluster(rows, k, effort=effort)
    assert fit.sizes[fit.labels[:12]].tolist() == [4] * 12


@pytest.mark.parametrize("effort", ["fast", "default"])
@pytest.mark.parametrize("apart", [1, 5, 1e3, 1e7])
def test_planted_groups_end_at_their_means(apart, effort):
    truth = np.random.default_rng(2).integers(0, 120, 9000)
    rows = cloud((9000, 96)) + apart * cloud((120, 96), 1)[truth]
    means = np.array([rows[truth == j].mean(axis=0) for j in range(120)])
    fit = km.cluster(rows, 120, effort=effort)
    assert fit.cost <= np.square(rows - means[truth]).sum() * (
        1 + (1e-9 if effort == "default" else 0.01)
    )


@pytest.mark.parametrize(("shape", "k"), [((5000, 64), 100), ((3000, 128), 600), ((60_000, 8), 64)])
def test_annealing_ends_below_lloyds_fixed_point(shape, k):
    rows = cloud(shape) * np.linspace(1, 0.3, shape[1])
    assert km.cluster(rows, k).cost < km.cluster(rows, k, init=rows[:k]).cost * 1.001


@pytest.mark.parametrize("spread", [1, 2, 6])
def test_uneven_weights(spread):
    rows, weights = cloud((4000, 40)), np.exp(spread * cloud(4000, 1))
    heaviest = rows[np.argsort(weights)[-50:]]
    assert (
        km.cluster(rows, 50, weights=weights).cost
        <= km.cluster(rows, 50, weights=weights, init=heaviest).cost * 1.001
    )


@pytest.mark.parametrize("effort", ["default", "thorough"])
def test_creeping_centres_are_not_followed(effort):
    fit = km.cluster(cloud((60_000, 40)), 4, effort=effort)
    assert fit.converged
    assert fit._model.steps <= 60
