import itertools
import json
import pickle
from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import linear_sum_assignment

import keenmeans as km
from keenmeans.lloyd.limited.matching import matched
from tests import naive

MODELS = Path(__file__).parent / "models"


def vectors(n, d, seed=0):
    return np.random.default_rng(seed).normal(size=(n, d))


def naive_codes(rows, centers):
    rests, codes = rows.astype(float), []
    for level in centers:
        for own, part in zip(level, np.split(rests, len(level), axis=1), strict=True):
            codes.append(naive.squared_distances(part, own).argmin(axis=1))
            part -= own[codes[-1]]
    return np.column_stack(codes), rests


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize(
    ("d", "parts", "levels", "k"), [(6, 6, 1, 4), (12, 3, 2, 40), (64, 1, 3, 30), (64, 2, 1, 300)]
)
def test_codes_are_the_nearest_centres_of_what_is_left(d, parts, levels, k, dtype, tmp_path):
    rows, new = (3 + vectors(n, d, n).astype(dtype) for n in (700, 90))
    book = km.codebook(rows, k, parts=parts, levels=levels, threads=1)
    assert book.centers.shape == (levels, parts, k, d // parts)
    assert book.codes.dtype == (np.uint8 if k <= 256 else np.uint16)
    codes, rests = naive_codes(rows, book.centers)
    assert np.array_equal(book.codes, codes)
    assert book.error == pytest.approx(np.square(rests).sum(axis=1).mean(), rel=1e-5)
    assert np.allclose(book.decode(codes), rows - rests, atol=1e-5)
    other = km.codebook(rows, k, parts=parts, levels=levels, threads=3)
    assert np.array_equal(other.centers, book.centers)
    book.save(path := tmp_path / ("book.npz" if parts % 2 else "book.json"))
    wanted = naive_codes(new, book.centers)[0]
    for own in book, km.load(path), pickle.loads(pickle.dumps(book)):
        assert np.array_equal(own.encode(new), wanted)
        assert np.array_equal(own.encode(new[0]), wanted[0])
        assert np.array_equal(own.decode(wanted[0]), book.decode(wanted)[0])


def test_any_storage_encodes_alike():
    rows = vectors(300, 8)
    frame = pd.DataFrame(rows, columns=list("abcdefgh"))
    book = km.codebook(frame.assign(id="x"), 16, parts=2, columns=list("abcdefgh"))
    forms = (
        frame[frame.columns[::-1]],
        rows.tolist(),
        np.asfortranarray(rows),
        sparse.csr_array(rows),
    )
    for data in *forms, da.from_array(rows, 100):
        assert np.array_equal(book.encode(data), book.codes)
    assert book.encode(rows[:0]).shape == (0, 2)


@pytest.mark.parametrize(("unit", "offset"), [(1e-150, 0), (1e100, 0), (1, 1e12)])
def test_any_scale_and_far_rows(unit, offset):
    rows = vectors(300, 4) * unit + offset
    book = km.codebook(rows, 8, parts=2)
    new = np.vstack([rows, offset + unit * 1e9 * vectors(5, 4)])
    assert np.array_equal(
        book.encode(new), naive_codes((new - offset) / unit, (book.centers - offset) / unit)[0]
    )


def test_weights_cosine_balance_and_few_distinct_rows():
    rows, weights = vectors(400, 4), np.arange(400) % 3
    weighted, repeated = (
        km.codebook(rows, 8, weights=weights),
        km.codebook(rows.repeat(weights, 0), 8),
    )
    assert np.allclose(weighted.centers, repeated.centers)
    assert weighted.error == pytest.approx(repeated.error)
    book = km.codebook(rows, 8, objective="cosine")
    assert np.array_equal(book.encode(7 * rows), book.codes)
    book = km.codebook(rows, 8, levels=2, parts=2, balance=True)
    assert {*map(tuple, map(np.bincount, book.codes.T))} == {(50,) * 8}
    assert np.mean(book.encode(rows) == book.codes) > 0.97
    assert km.codebook(rows > 0, 5, parts=2).error == 0


@pytest.mark.parametrize("seed", range(20))
def test_the_matching_is_the_cheapest(seed):
    chance = np.random.default_rng(seed)
    starts = np.cumsum([0, *chance.integers(1, 10, 5)])
    costs = chance.random((starts[-1], 9)).round(1 + seed % 3)
    labels = matched(costs, starts)
    for first, stop in itertools.pairwise(starts):
        own = costs[first:stop]
        assert len(set(labels[first:stop])) == len(own)
        found = own[np.arange(len(own)), labels[first:stop]].sum()
        assert found == pytest.approx(own[linear_sum_assignment(own)].sum())


@pytest.mark.parametrize(("k", "levels", "parts"), [(8, 3, 1), (23, 2, 1), (3, 3, 2), (512, 1, 1)])
@pytest.mark.parametrize("copies", [1, 64])
def test_unique_codes(k, levels, parts, copies):
    rows = vectors(512 // copies, 4).repeat(copies, 0)
    book = km.codebook(rows, k, levels=levels, parts=parts, unique=True)
    assert len(np.unique(book.codes, axis=0)) == 512
    assert book.error == pytest.approx(np.square(book.decode(book.codes) - rows).sum(axis=1).mean())


def test_unique_codes_change_only_what_clashes():
    rows = vectors(500, 16)
    plain, unique = (km.codebook(rows, 32, levels=2, unique=flag) for flag in (False, True))
    _, places, counts = np.unique(plain.codes, axis=0, return_inverse=True, return_counts=True)
    assert np.array_equal(plain.codes[:, 0], unique.codes[:, 0])
    assert (
        np.mean(
            plain.codes[counts[places.ravel()] == 1] == unique.codes[counts[places.ravel()] == 1]
        )
        > 0.9
    )
    assert plain.error < unique.error < 1.1 * plain.error


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"parts": 5}, "parts=5 must divide the 12 columns evenly, as 4 and 6 would"),
        ({"levels": 0}, "levels must be"),
        ({"levels": 2, "unique": True}, r"4 \^ 2 = 16 codes are fewer than the 50 rows"),
        ({"objective": "kl"}, "objective must be"),
        ({"effort": "part"}, "effort must be"),
    ],
)
def test_bad_shapes(options, message):
    with pytest.raises(ValueError, match=message):
        km.codebook(vectors(50, 12), 4, **options)


def test_bad_rows_and_codes():
    book = km.codebook(vectors(50, 4), 4, parts=2)
    for call, given, message in [
        (book.encode, np.array([[1, 2, np.nan, 4]]), "row 0, column 2 is missing"),
        (book.encode, np.ones((2, 3)), "trained on 4 columns, but the data has 3"),
        (book.decode, [[1, 4]], "codes run from 0 to 3, not 1 to 4"),
        (book.decode, [[1, 2, 3]], r"shape \(n, 2\)"),
        (book.decode, [[1.0, 2.0]], "must be integers"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            call(given)


@pytest.mark.parametrize("ending", ["json", "npz"])
def test_a_codebook_of_format_3_keeps_opening(ending):
    book = km.load(MODELS / f"format-3-codebook.{ending}")
    assert np.allclose(book.decode(book.encode([[0, 1], [6, 8]])), [[0, 1], [6, 8]], atol=0.2)


def test_a_damaged_codebook_is_refused(tmp_path):
    fields = json.loads((MODELS / "format-3-codebook.json").read_text())
    for name, bad in itertools.product(fields, ("x", [[1], 2], {})):
        (tmp_path / "book.json").write_text(json.dumps(fields | {name: bad}))
        with pytest.raises(ValueError, match=r"damaged|not a keenmeans model"):
            km.load(tmp_path / "book.json")


@pytest.mark.parametrize("shape", [{"levels": 3}, {"levels": 2, "parts": 2}])
@pytest.mark.parametrize(
    ("limits", "least", "most"),
    [({"balance": True}, 60, 60), ({"max_size": 63}, 0, 63), ({"min_size": 58}, 58, 600)],
)
def test_unique_codes_keep_to_size_limits(shape, limits, least, most):
    rows = np.random.default_rng(0).normal(size=(600, 8))
    codes = km.codebook(rows, 10, unique=True, **shape, **limits).codes
    sizes = np.array([np.bincount(column, minlength=10) for column in codes.T])
    assert len(np.unique(codes, axis=0)) == 600
    assert least <= sizes.min() <= sizes.max() <= most


@pytest.mark.parametrize("apart", [1e3, 1e5, 1e6, 1e8, 1e12])
@pytest.mark.parametrize("d", [1, 4])
def test_groups_far_apart_get_their_nearest_centres(apart, d):
    rows = np.random.default_rng(0).normal(size=(600, d))
    rows[:200] += apart
    book = km.codebook(rows, 32)
    least = np.square(rows[:, None] - book.centers[0, 0]).sum(axis=2).min(axis=1).mean()
    assert book.error == pytest.approx(least, rel=1e-3)


def test_odd_input_is_taken_or_named():
    rows = np.random.default_rng(0).normal(size=(60, 4))
    book = km.codebook(rows, 4, parts=2, seed=2**63 - 1)
    with pytest.raises(ValueError, match="missing"):
        book.encode(np.ma.masked_array(rows[0], [0, 1, 0, 0]))
    frame = pytest.importorskip("pandas").DataFrame({"a": rows[:, 0], "z": ["u", "v"] * 30})
    with pytest.raises(TypeError, match="plain numbers"):
        km.codebook(frame, 4, columns=["a", "z"])
