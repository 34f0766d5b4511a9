"""The rules that hold for one column and for several alike."""

import gc
import pickle
import weakref
from decimal import Decimal

import numpy as np
import pytest

import keenmeans as km


@pytest.fixture(params=[1, 3], ids=["one column", "several"])
def rows(request):
    values = np.random.default_rng(0).integers(0, 100, (600, request.param)).astype(float)
    return values[:, 0] if request.param == 1 else values


def assert_same(fit, other):
    assert np.array_equal(fit.labels, other.labels)
    assert np.array_equal(fit.centers, other.centers)
    assert fit.cost == other.cost


def test_six_points():
    points = np.array([(1, 2), (2, 1), (5, 6), (6, 5), (10, 12), (12, 10)], float)
    before = points.copy()
    fit = km.cluster(points, 2)
    assert (fit.labels.tolist(), fit.cost, fit.optimal, fit.converged) == (
        [0, 0, 0, 0, 1, 1],
        38,
        False,
        True,
    )
    assert [group.tolist() for group in fit.groups(points)] == [
        before[:4].tolist(),
        before[4:].tolist(),
    ]
    assert np.array_equal(points, before)


def test_fields_agree(rows):
    fit = km.cluster(rows, 5)
    assert fit.centers.shape == (5, *rows.shape[1:])
    assert fit.centers.tolist() == sorted(fit.centers.tolist())
    assert np.array_equal(fit.sizes, np.bincount(fit.labels))
    assert np.array_equal(fit.predict(rows), fit.labels)
    assert fit.costs == pytest.approx(np.bincount(fit.labels, fit.distances(rows) ** 2))
    assert fit.cost == pytest.approx(((rows - fit.centers[fit.labels]) ** 2).sum())


@pytest.mark.parametrize("dtype", ["u1", "i2", "i4", "u8", "f2", "f4", ">f8", "longdouble", "O"])
def test_any_dtype(rows, dtype):
    assert_same(km.cluster(rows.astype(dtype), 4), km.cluster(rows, 4))


def test_any_layout(rows):
    unaligned = np.frombuffer(b"\0" + rows.tobytes(), offset=1).reshape(rows.shape)
    strided = np.repeat(rows, 2, axis=0)[::2]
    for data in (
        np.asfortranarray(rows),
        strided,
        unaligned,
        rows.tolist(),
        iter(rows.tolist()),
        np.ma.array(rows),
    ):
        assert_same(km.cluster(data, 4), km.cluster(rows, 4))


def test_row_order_and_repeats(rows):
    rng = np.random.default_rng(1)
    counts = rng.integers(0, 4, len(rows))
    weighted, order = km.cluster(rows, 6, weights=counts), rng.permutation(counts.sum())
    repeated = km.cluster(np.repeat(rows, counts, axis=0)[order], 6)
    assert np.array_equal(repeated.labels, np.repeat(weighted.labels, counts)[order])
    assert np.array_equal(repeated.centers, weighted.centers)
    assert repeated.cost == weighted.cost
    assert np.array_equal(weighted.predict(rows), weighted.labels)
    assert weighted.sizes.sum() == len(rows)


@pytest.mark.parametrize("exponent", [-1060, -600, 600, 1020])
def test_the_scale_of_the_weights(rows, exponent):
    weights = np.random.default_rng(2).integers(1, 8, len(rows)).astype(float)
    fit = km.cluster(rows, 4, weights=np.ldexp(weights, exponent))
    plain = km.cluster(rows, 4, weights=weights)
    assert np.array_equal(fit.labels, plain.labels)
    assert fit.centers == pytest.approx(plain.centers)
    assert fit.cost == pytest.approx(plain.cost * 2.0**exponent, rel=1e-4, abs=0)


@pytest.mark.parametrize("exponent", [-1000, -300, 300, 1000])
def test_the_scale_of_the_values(rows, exponent):
    fit, plain = km.cluster(np.ldexp(rows, exponent), 4), km.cluster(rows, 4)
    assert np.array_equal(fit.labels, plain.labels)
    assert np.ldexp(fit.centers, -exponent) == pytest.approx(plain.centers)
    assert np.array_equal(fit.predict(np.ldexp(rows, exponent)), fit.labels)


def test_missing_values(rows):
    holed = rows.copy()
    holed.reshape(len(rows), -1)[[7, 9], -1] = np.nan
    with pytest.raises(ValueError, match=r'row 7(, column 2)? is missing.*missing="skip"'):
        km.cluster(holed, 3)
    with pytest.raises(ValueError, match="row 7"):
        km.cluster(rows, 3).predict(holed)
    clean = km.cluster(np.delete(rows, [7, 9], axis=0), 3)
    for data in holed, np.ma.masked_invalid(holed), np.where(np.isnan(holed), None, holed).tolist():
        fit = km.cluster(data, 3, missing="skip")
        assert np.array_equal(fit.labels, np.insert(clean.labels, [7, 8], -1))
        assert np.array_equal(fit.predict(data), fit.labels)
        assert np.array_equal(np.isnan(fit.distances(data)), fit.labels < 0)
        assert np.array_equal(fit.predict(data, top=2)[:, 0], fit.labels)
        assert fit.sizes.tolist() == clean.sizes.tolist()


def test_log_and_scale(rows):
    logs = np.log1p(rows)
    by_hand = km.cluster((logs - logs.mean(axis=0)) / logs.std(axis=0), 3, effort="thorough")
    fit = km.cluster(rows, 3, log=True, scale=True, effort="thorough")
    assert np.array_equal(fit.labels, by_hand.labels)
    assert fit.cost == pytest.approx(by_hand.cost)
    assert fit.centers == pytest.approx(
        np.expm1(by_hand.centers * logs.std(axis=0) + logs.mean(axis=0))
    )
    assert np.array_equal(fit.predict(rows), fit.labels)
    assert (fit.distances(rows) ** 2).sum() == pytest.approx(fit.cost)


def test_a_constant_column_can_be_scaled():
    assert km.cluster([[1, 5], [2, 5], [9, 5]], 2, scale=True).centers.tolist() == [
        [1.5, 5],
        [9, 5],
    ]


def test_fewer_distinct_rows_than_k(rows):
    with pytest.warns(UserWarning, match="only 3 clusters") as caught:
        fit = km.cluster(np.repeat(rows[:3], 4, axis=0), 5)
    assert (fit.k, fit.cost, fit.optimal, caught[0].filename) == (3, 0, True, __file__)


def test_k_of_one_is_optimal(rows):
    fit = km.cluster(rows, np.int8(1))
    assert fit.optimal
    assert fit.centers[0] == pytest.approx(rows.mean(axis=0))


def test_merged_integers_warn():
    for values in (
        np.array([2**60, 2**60 + 1, 0]),
        [2**70, 2**70 + 1, 0],
        [[2**60, 1], [2**60 + 1, 2], [0, 3]],
    ):
        with pytest.warns(UserWarning, match="float64 merges"):
            km.cluster(values, 2)
    assert km.cluster([2**60, 0, Decimal("1.5")], 2).labels.tolist() == [1, 0, 0]


def test_the_result_is_immutable_and_holds_no_data(rows):
    data = rows.copy()
    fit, watched = km.cluster(data, 3), weakref.ref(data)
    del data
    gc.collect()
    assert watched() is None
    with pytest.raises(AttributeError):
        fit.cost = 0
    for field in (fit.labels, fit.centers, fit.sizes, fit.costs):
        assert not field.flags.writeable
    assert_same(pickle.loads(pickle.dumps(fit)), fit)


def test_typical_rows_and_nearest_centres(rows):
    fit = km.cluster(rows, 4)
    table = np.sqrt(((rows.reshape(600, 1, -1) - fit.centers.reshape(4, -1)) ** 2).sum(axis=2))
    assert np.array_equal(fit.predict(rows, top=3), table.argsort(axis=1, kind="stable")[:, :3])
    for j, typical in enumerate(fit.nearest(rows, 5)):
        assert table[typical, j] == pytest.approx(np.sort(table[fit.labels == j, j])[:5])
    assert fit.predict(rows[:0]).shape == (0,)


@pytest.mark.parametrize(
    ("data", "k", "options", "message"),
    [
        ([], 1, {}, "nothing to cluster"),
        (np.empty((3, 0)), 1, {}, r"\(3, 0\)"),
        ([np.nan], 1, {"missing": "skip"}, "every row is missing"),
        ([1, np.inf], 1, {}, "row 1 is inf"),
        ([[1, 2], [3, -np.inf]], 1, {"missing": "skip"}, "row 1, column 1 is -inf"),
        ([1, 2], 3, {}, "k=3"),
        ([1, 2, np.nan], 3, {"missing": "skip"}, "k=3"),
        ([1, 2], 0, {}, "not 0"),
        ([1, 2], 1.0, {}, "not 1.0"),
        ([1, 2], True, {}, "not True"),
        ([1, 2], "two", {}, "not 'two'"),
        ([1, "2"], 1, {}, "not '2'"),
        ("12", 1, {}, "not '12'"),
        ([1, 2j], 1, {}, "2j"),
        (5, 1, {}, "shape"),
        ([[1, 2], [3]], 1, {}, "same number of values"),
        (np.zeros((2, 2, 2)), 1, {}, r"\(2, 2, 2\)"),
        ([1, 10**400], 1, {}, "too large"),
        ([1, 2], 1, {"weights": [1, -1]}, "row 1 has -1"),
        ([1, 2], 1, {"weights": [1, np.nan]}, "row 1 has nan"),
        ([1, 2], 1, {"weights": [0, 0]}, "all zero"),
        ([[1, 2], [3, 4]], 1, {"weights": [0, 0]}, "all zero"),
        ([1, 2], 1, {"weights": [1]}, r"not \(1,\)"),
        ([1, 2], 1, {"objective": "l2"}, "not 'l2'"),
        ([1, 2], 1, {"effort": "max"}, "not 'max'"),
        ([1, 2], 1, {"missing": "drop"}, "not 'drop'"),
        ([1, 2], 1, {"threads": 0}, "threads"),
        ([1, 2], 1, {"seed": -1}, "seed"),
        ([1, 2], 1, {"scale": "yes"}, "not 'yes'"),
        ([1, -2], 1, {"log": True}, "row 1 is -2"),
        ([[1, 2], [3, 4]], 1, {"objective": "absolute"}, "one column"),
        ([[1, 2], [0, 0]], 1, {"objective": "cosine"}, "row 1 is all zeros"),
        ([[1, 2], [3, 4]], 1, {"objective": "cosine", "scale": True}, "cannot be combined"),
        ([[1, 2], [3, 4]], 2, {"init": [[1, 2]]}, r"init.*\(1, 2\)"),
        ([[1, 2], [3, 4]], 1, {"init": [[1, np.nan]]}, "init.*missing"),
    ],
)
def test_bad_input_names_its_cause(data, k, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        km.cluster(data, k, **options)


def test_long_lists():
    rows = np.random.default_rng(0).random((6000, 2))
    for data in rows, rows[:, 0]:
        assert_same(km.cluster(data.tolist(), 3), km.cluster(data, 3))
    for last, message in ([1, "2"], "'2'"), ([1], "same number"), ([None, 1], "row 6000"):
        with pytest.raises((ValueError, TypeError), match=message):
            km.cluster([*rows.tolist(), last], 3)
    with pytest.raises(ValueError, match="row 6000, column 1 is inf"):
        km.cluster(rows, 1).predict([*rows.tolist(), [0, np.inf]])


def test_predict_checks_the_width():
    with pytest.raises(ValueError, match=r"fitted on 2 columns.*\[row\]"):
        km.cluster([[1, 2], [3, 4]], 2).predict([1, 2])


def test_progress_is_shown_only_when_wanted(capsys, monkeypatch):
    monkeypatch.setattr("keenmeans.native.progress.DELAY", 0)
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    rows = np.random.default_rng(0).random((500, 2))
    km.cluster(rows, 3)
    assert capsys.readouterr() == ("", "")
    km.cluster(rows, 3, progress=True)
    assert "summarising" in capsys.readouterr().err


def test_scaling_with_huge_weights(rows):
    fit = km.cluster(rows, 3, weights=np.full(len(rows), 2.0**1023), scale=True)
    assert fit.distances(rows) == pytest.approx(km.cluster(rows, 3, scale=True).distances(rows))
