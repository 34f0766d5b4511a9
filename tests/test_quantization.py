import copy
import pickle

import numpy as np
import pytest

import keenmeans as km
from tests import naive


@pytest.mark.parametrize("k", [1, 4, 70])
@pytest.mark.parametrize("group_size", [None, 80])
def test_every_group_is_optimal(k, group_size):
    rng = np.random.default_rng(k)
    matrix, weights = rng.standard_t(3, (3, 190)), rng.random(190)
    codebooks, codes = km.quantize(matrix, k, weights=weights, group_size=group_size)
    errors = weights * (km.dequantize(codebooks, codes) - matrix) ** 2
    assert codebooks.shape == ((3, k) if group_size is None else (3, 3, k))
    assert (np.diff(codebooks) >= 0).all()
    for row in range(3):
        for start in range(0, 190, group_size or 190):
            part = slice(start, start + (group_size or 190))
            best = naive.optimal_cost_in_floats(matrix[row, part], k, weights[part])
            assert errors[row, part].sum() == pytest.approx(best, rel=1e-8, abs=1e-13)


@pytest.mark.parametrize(
    ("given", "made"), [("f2", "f4"), ("f4", "f4"), ("i8", "f4"), ("f8", "f8")]
)
def test_dtypes(given, made):
    matrix = np.arange(600).reshape(2, 300).astype(given)
    codebooks, codes = km.quantize(matrix, 256)
    assert (codebooks.dtype, codes.dtype) == (made, np.uint8)
    assert km.quantize(matrix, 257)[1].dtype == np.uint16


def test_few_distinct_values_are_reproduced_even_without_weight():
    matrix = np.array([[3.0, 1, 3, 1], [7, 7, 7, 7], [1, 2, 9, 9]])
    codebooks, codes = km.quantize(matrix, 5, weights=[1, 0, 1, 1])
    assert codebooks.tolist() == [[1, 3, 3, 3, 3], [7] * 5, [1, 2, 9, 9, 9]]
    assert np.array_equal(km.dequantize(codebooks, codes), matrix)


def test_a_row_without_weight_counts_as_unweighted():
    codebooks, _ = km.quantize([[1, 2, 9], [1, 2, 9]], 2, weights=[[0, 0, 0], [3, 1, 1]])
    assert codebooks.tolist() == [[1.5, 9], [1.25, 9]]


@pytest.mark.parametrize("weight", [1e-320, 1e308])
def test_extreme_weights(weight):
    for k, expected in (1, [4]), (2, [1.5, 9]):
        assert km.quantize([[1, 2, 9]], k, weights=weight)[0][0] == pytest.approx(expected)


def test_threads_change_nothing():
    matrix = np.random.default_rng(0).normal(size=(300, 500)).astype(np.float16)
    for one, other in zip(
        km.quantize(matrix, 8, threads=1), km.quantize(matrix, 8, threads=3), strict=True
    ):
        assert np.array_equal(one, other)


def test_stored_codebooks_need_an_ambiguous_group_size():
    matrix = np.arange(10.0)[None]
    codebooks, codes = km.quantize(matrix, 8, group_size=7)
    with pytest.raises(ValueError, match="pass group_size"):
        km.dequantize(codebooks.tolist(), codes)
    assert np.array_equal(km.dequantize(codebooks.tolist(), codes, group_size=7), matrix)


@pytest.mark.parametrize(
    ("matrix", "options", "message"),
    [
        ([[1, np.nan]], {}, "row 0, column 1 is nan"),
        ([1, 2], {}, r"shape \(2,\)"),
        ([[1, 2]], {"weights": [1, 2, 3]}, "do not broadcast"),
        ([[1, 2]], {"weights": [1, -2]}, "-2"),
        ([[1, 2]], {"group_size": 0}, "group_size"),
    ],
)
def test_bad_input(matrix, options, message):
    with pytest.raises(ValueError, match=message):
        km.quantize(matrix, 2, **options)


def test_grouped_codebooks_behave_as_arrays():
    matrix = np.arange(10.0)[None]
    codebooks, codes = km.quantize(matrix, 8, group_size=7)
    for value in codebooks.max(), codebooks.mean(), codebooks.std(), np.median(codebooks):
        assert type(value) is np.float64
    for same in pickle.loads(pickle.dumps(codebooks)), copy.deepcopy(codebooks), codebooks * 1:
        assert np.array_equal(km.dequantize(same, codes), matrix)
