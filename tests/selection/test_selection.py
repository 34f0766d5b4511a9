import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from rich.progress import Progress
from scipy import sparse
from sklearn.datasets import make_blobs

import keenmeans as km
from tests import naive
from tests.selection.mixtures import LUMPS, mixture

quiet = pytest.mark.filterwarnings("ignore:The ")


@quiet
def test_bic_against_its_definition():
    values = np.random.default_rng(0).lognormal(size=200)
    choice = km.choose_k(values, [1, 2, 3])
    for k, score in zip(choice, choice.scores["bic"], strict=True):
        density = sum(
            len(g)
            / 200
            * np.exp(-((values - g.mean()) ** 2) / (2 * g.var(ddof=1)))
            / np.sqrt(2 * np.pi * g.var(ddof=1))
            for g in choice[k].groups(values)
        )
        assert score == pytest.approx(2 * np.log(density).sum() - (3 * k - 1) * np.log(200))


@quiet
def test_the_silhouette_against_its_definition():
    rows = np.random.default_rng(0).lognormal(size=(150, 3))
    choice = km.choose_k(rows, range(2, 9))
    expected = [naive.silhouette(rows, choice[k].labels) for k in choice]
    assert choice.scores["silhouette"] == pytest.approx(expected)


def test_one_column_at_any_scale_of_weights():
    rng = np.random.default_rng(0)
    values, weights = rng.normal(size=300) + 10 * rng.integers(0, 3, 300), rng.random(300)
    choices = [km.choose_k(values, weights=weights * scale) for scale in (1e-200, 1, 1e6)]
    assert [choice.k for choice in choices] == [3, 3, 3]
    assert choices[0].scores["bic"] == pytest.approx(choices[2].scores["bic"])


@pytest.mark.parametrize(("d", "k", "spread"), [(2, 3, 0.4), (5, 7, 0.6), (50, 5, 5)])
def test_planted_groups_are_found(d, k, spread):
    rows = make_blobs(1500, d, centers=k, cluster_std=spread, random_state=1)[0]
    choice = km.choose_k(rows)
    assert (choice.k, choice.clear, choice.notes) == (k, True, [])
    assert np.array_equal(choice[4].labels, km.cluster(rows, 4).labels)
    assert km.cluster(sparse.csr_array(rows) if d == 5 else rows, "auto").k == k
    assert f"The best k is {k}" in str(choice)


@pytest.mark.parametrize("n", [40, 300, 3000])
@pytest.mark.parametrize("d", [2, 5, 50])
@pytest.mark.parametrize("shape", ["random", "standard_normal"])
def test_no_groups(n, d, shape):
    with pytest.warns(UserWarning, match="no clear groups"):
        choice = km.choose_k(getattr(np.random.default_rng(0), shape)((n, d)))
    assert (choice.k, choice.clear) == (1, False)


def test_the_end_of_the_range():
    with pytest.warns(UserWarning, match="end of the range"):
        assert km.choose_k(make_blobs(500, 20, centers=9, random_state=0)[0], range(2, 5)).k == 4


@quiet
def test_a_range_beyond_the_data():
    assert list(km.choose_k([[1, 1], [1, 1], [2, 2], [9, 9]])) == [1, 2, 3]
    assert km.cluster([5, 5, 5], "auto").k == 1
    with pytest.raises(KeyError, match="k=7 was not tried"):
        km.choose_k([1, 2, 3])[7]
    with pytest.raises(ValueError, match="at least one value"):
        km.choose_k([1, 2, 3], [])


@quiet
@pytest.mark.parametrize("kind", ["nested", "unequal", "rounded"])
@pytest.mark.parametrize("d", [1, 2, 6])
def test_groups_that_stand_apart_are_counted(kind, d):
    found = [(km.choose_k(rows), k) for rows, k in (mixture(kind, d, 100 + s) for s in range(20))]
    assert sum(choice.k == k and choice.clear for choice, k in found) >= 19


@quiet
@pytest.mark.parametrize(
    ("d", "options"),
    [(1, {}), (1, {"objective": "absolute"}), (2, {}), (4, {"scale": True}), (60, {})],
)
def test_single_lumps_are_not_clear(d, options):
    rng = np.random.default_rng(d)
    lumps = [make(rng, (n, d)) for make in LUMPS.values() for n in (20, 50, 150, 400, 1500)]
    assert sum(km.choose_k(rows, **options).clear for rows in lumps) <= 1


@quiet
@pytest.mark.parametrize("d", [3, 5, 40])
def test_noise_has_no_groups_of_directions(d):
    noise = np.random.default_rng(d).normal(size=(10, 300, d))
    assert sum(km.choose_k(rows, objective="cosine").k > 1 for rows in noise) <= 1


@quiet
def test_a_small_group_beside_a_large_one_and_an_outlier():
    rows = np.random.default_rng(0).normal(size=(200_000, 2))
    rows[:9, 0] += 500
    rows[9, 1] += 5000
    assert sorted(km.cluster(rows, "auto").sizes) == [1, 9, 199_990]


@quiet
@pytest.mark.parametrize(("d", "objective"), [(1, "squared"), (1, "absolute"), (2, "squared")])
@pytest.mark.parametrize("kind", ["nested", "rounded", "lump"])
def test_units_and_weightless_rows_change_nothing(d, objective, kind):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(50, d)) if kind == "lump" else mixture(kind, d, 3)[0]
    plain = km.choose_k(rows, objective=objective)
    for unit in 1e-120, 1e-3, 7e120:
        choice = km.choose_k(rows * unit, objective=objective)
        assert (choice.k, choice.clear) == (plain.k, plain.clear)
    padded, weights = np.vstack([rows, rng.normal(size=(99, d)) * 50]), np.ones(len(rows))
    choice = km.choose_k(padded, weights=np.append(weights, np.zeros(99)), objective=objective)
    assert (choice.k, choice.clear) == (plain.k, plain.clear)
    assert choice.scores[choice.criterion] == pytest.approx(plain.scores[plain.criterion])


@quiet
def test_a_k_away_from_the_peak_is_explained():
    rng = np.random.default_rng(0)
    nested = np.repeat([[0, 0], [10, 0], [90, 0]], 200, axis=0) + rng.normal(size=(600, 2))
    for rows, k, words in (nested, 3, "stand well apart"), (nested[:200], 1, "no k shows"):
        choice = km.choose_k(rows)
        assert choice.k == k != 1 + np.argmax(choice.scores["silhouette"])
        assert words in choice.reason in str(choice)
        assert words in choice._repr_html_()
        assert choice.reason in choice.plot(ax=Figure().subplots()).axes[0].get_title().replace(
            "\n", " "
        )
    assert km.choose_k(nested[:400]).reason == ""


@quiet
def test_no_progress_bar_outlives_the_call(monkeypatch):
    running = []
    monkeypatch.setattr(Progress, "start", lambda bar: running.append(bar))
    monkeypatch.setattr(Progress, "stop", lambda bar: running.remove(bar))
    rows = np.random.default_rng(0).normal(size=(300, 2)) + [[5, 0], [0, 0]] * 150
    assert km.choose_k(rows, progress=True).k == 2
    assert not running


def noise_and_levels(kind, seed):
    rng = np.random.default_rng(seed)
    n = [150, 400, 3000][seed % 3]
    frame = pd.DataFrame(rng.normal(size=(n, 2 + seed % 2))).add_prefix("x")
    letters, flags = rng.choice(list("abcd"), n), rng.random(n) < 0.4
    return frame.assign(
        **{
            "category": {"c": letters},
            "Boolean": {"c": flags},
            "0 and 1": {"c": flags * 1},
            "with gaps": {"c": np.where(rng.random(n) < 0.03, np.nan, flags)},
            "dummies": {letter: (letters == letter) * 1 for letter in "abcd"},
            "both": {"c": letters, "flag": flags},
        }[kind]
    )


@quiet
@pytest.mark.parametrize("kind", ["category", "Boolean", "0 and 1", "with gaps", "dummies", "both"])
def test_levels_are_no_evidence_of_groups(kind):
    for seed in range(6):
        frame = noise_and_levels(kind, seed)
        choice = km.choose_k(frame, columns=list(frame), scale=True, missing="impute")
        assert (choice.k, choice.clear) == (1, False)


@quiet
def test_clusters_that_are_only_levels_are_named(tmp_path):
    frame = noise_and_levels("category", 0).eval("x0 = x0 / 50\nx1 = x1 / 50")
    note = "k=4 the clusters are only the levels of column 'c'"
    assert note in km.choose_k(frame, columns=list(frame)).notes[0]
    km.cluster(frame, 4, columns=list(frame)).report(frame, tmp_path / "report.html")
    assert "no clear groups" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_groups_beside_a_category_still_count():
    frame = noise_and_levels("category", 2)
    frame[["x0", "x1"]] += np.array([[0, 0], [20, 0], [0, 20]])[np.arange(len(frame)) % 3]
    choice = km.choose_k(frame, columns=list(frame), scale=True)
    assert (choice.k, choice.clear) == (3, True)


@pytest.mark.parametrize(
    ("k", "d", "noise", "objective"),
    [
        (30, 128, 2, "cosine"),
        (10, 20, 0.3, None),
        (11, 20, 0.3, None),
        (57, 5, 0.02, None),
        (200, 64, 0.5, None),
    ],
)
def test_auto_widens_its_range(k, d, noise, objective):
    rng, n = np.random.default_rng(0), max(3000, 30 * k)
    rows = rng.normal(size=(k, d))[np.arange(n) % k] + noise * rng.normal(size=(n, d))
    assert km.cluster(rows, "auto", objective=objective).k == k


def test_auto_widens_for_one_column():
    values = np.arange(2000) % 25 * 12 + np.random.default_rng(0).normal(size=2000)
    assert km.cluster(values, "auto").k == 25


@pytest.mark.parametrize("shape", [(500,), (500, 2), (2000, 60)])
def test_auto_divides_data_without_groups(shape):
    rows = np.random.default_rng(0).normal(size=shape)
    with pytest.warns(UserWarning, match="no clear groups.*To divide it anyway"):
        choice, fit = km.choose_k(rows), km.cluster(rows, "auto")
    assert choice.k == 1 < fit.k
    assert f"try k={fit.k}." in choice.notes[0]


@pytest.mark.parametrize("families", [1, 3])
def test_auto_looks_past_a_coarse_split(families):
    rng = np.random.default_rng(2)
    centers = 50 * rng.normal(size=(25, 8)) + 900 * np.eye(8)[np.arange(25) % families]
    assert km.cluster(centers.repeat(30, 0) + rng.normal(size=(750, 8)), "auto").k == 25


@quiet
@pytest.mark.parametrize("d", [6, 7, 8])
def test_independent_signs_have_no_groups_of_directions(d):
    signs = np.random.default_rng(d).choice([-1, 1], (1000, d))
    assert not km.choose_k(signs, objective="cosine").clear
