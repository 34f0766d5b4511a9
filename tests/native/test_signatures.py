"""Public calls with every kind of input. `conftest.py` fails any that uses an unlisted kernel."""

import json
import re
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
from scipy import sparse

import keenmeans as km
from keenmeans.native import signatures
from keenmeans.objectives import OBJECTIVES
from keenmeans.warmup import all_kernels

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
DTYPES = [np.float16, np.float32, np.float64, np.int16]


def test_every_kernel_is_listed_and_every_line_reads_back(request):
    if request.config.getoption("--record-signatures"):
        pytest.skip("the list is being rewritten")
    lines, package = signatures.listed_lines(), Path(km.__file__).parent
    for line in lines:
        name, kinds = signatures.read_line(line)
        assert signatures.line_for(name, kinds) == line
        assert all_kernels()[name].py_func.__code__.co_argcount == len(kinds)
    written = {
        f"{'.'.join(path.relative_to(package).with_suffix('').parts)}:{name}"
        for path in package.rglob("*.py")
        for name in re.findall(r"@kernel\s+def (\w+)", path.read_text(encoding="utf-8"))
    }
    assert written == {json.loads(line)[0].partition("[")[0] for line in lines}


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("objective", [name for name, each in OBJECTIVES.items() if each.exact])
def test_one_column(dtype, objective):
    chance = np.random.default_rng(0)
    for n in 80, 9000, 300_000:
        values = (1 + 999 * chance.random(n)).astype(dtype)
        for weights in None, values, np.exp(values / 20.0, dtype=float):
            for k in (4, 70) if n < 10_000 else (4,):
                fit = km.cluster(values, k, weights=weights, objective=objective)
        assert np.array_equal(fit.predict(values, top=2)[:, 0], fit.labels)
        fit.distances(values), fit.summary(values), fit.nearest(values)
    km.cluster(chance.lognormal(size=3000), 2000, objective=objective)
    if OBJECTIVES[objective].power:
        km.cluster(values[:900], 3, balance=True, objective=objective)


@pytest.mark.parametrize("dtype", DTYPES)
def test_breaks_and_codebooks(dtype):
    values = (1 + 999 * np.random.default_rng(0).random(600_000)).astype(dtype)
    for some in values[:500], values, da.from_array(values, 200_000):
        for options in {}, {"log": True, "round": True}, {"digits": 2}:
            assert len(km.breaks(some, 5, **options)) == 6
    km.breaks(values[:500], 5, balance=True), km.Stream(3).add(values).fit().update(values[:99])
    for weights in None, values[:200]:
        km.dequantize(*km.quantize(values[:1000].reshape(5, -1), 4, weights=weights, group_size=64))
    km.KMeansDiscretizer().fit_transform(values[:500, None])


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int16])
@pytest.mark.parametrize("stray", [0, 1e7, 1e30])  # which call for ever finer working copies
@pytest.mark.parametrize(
    ("n", "d", "zeros", "k"),
    [
        (300, 2, 0, 3),
        (200, 2, 40, 3),
        (200, 40, 0, 3),
        (7000, 3, 0, 4),
        (31_000, 8, 0, 4),
        (3000, 3, 0, 170),
        (2500, 80, 0, 60),
    ],
)
def test_several_columns(n, d, zeros, k, stray, dtype):
    rows = np.pad(1 + 99 * np.random.default_rng(0).random((n, d)), [(0, 0), (0, zeros)])
    if stray and dtype is not np.int16:
        rows[: n // 2 if stray < 1e9 else 1, 0] += stray
    rows = rows.astype(dtype)
    for options in {"effort": "fast"}, {"objective": "cosine", "weights": rows[:, 1]}, {}:
        fit = km.cluster(rows, k, **options)
    assert np.array_equal(fit.predict(rows, top=2, return_distances=True)[0][:, 0], fit.labels)
    fit.predict(rows), fit.predict(rows[:1]), fit.update(rows), fit.nearest(rows)
    km.KMeans(k, init=fit.centers, max_iter=2).fit(rows).transform(rows)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int16])
def test_codebooks(dtype):
    rows = (1 + 99 * np.random.default_rng(0).random((6000, 3)) @ np.eye(3, 64)).astype(dtype)
    book = km.codebook(rows[:200], 8, parts=2, levels=2, unique=True)
    book.decode(book.encode(rows)), km.codebook(rows[:99, :4], 4, parts=2).encode(rows[:1, :4])


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int16])
def test_other_storages_and_options(dtype):
    chance = np.random.default_rng(0)
    rows = (1 + 99 * chance.random((400, 3000))).astype(dtype)
    words, narrow = rows * (rows > 97) + np.eye(400, 3000, dtype=dtype), rows[:, :4]
    for data in words, sparse.csr_array(words):
        for options in {}, {"scale": True, "log": True}, {"objective": "cosine"}:
            fit = km.cluster(data, 8, effort="fast", **options)
            fit.predict(data, top=2), fit.distances(data)
        for objective in "squared", "cosine":
            km.KMeans(8, objective=objective).fit(data).transform(data)
    for options in {"balance": True}, {"max_size": 9000, "weights": narrow[:, 0]}:
        assert km.cluster(narrow, 3, effort="fast", **options).predict(narrow).max() == 2
    for some in rows[:, :40], rows.reshape(-1, 64)[:9000]:
        fit = km.cluster(some, 40, balance=True, effort="fast")
        fit.update(some[:50], weights=some[:50, 0]), fit.predict(some, top=2)
    vans = km.cluster(narrow[:9], 6, weights=[7] * 6 + [3, 3, 2.5], max_size=9)
    assert vans.weights.max() > 9  # so every packing was tried
    km.cluster(da.from_array(narrow, 100), 3, objective="cosine").labels.compute()
    km.cluster(narrow[:, :2] % 80, 3, objective="geographic").stability(
        narrow[:, :2] % 80, rounds=2
    )
    km.choose_k(narrow, [2, 3]), km.Stream(2).add(rows.reshape(-1, 4)).fit()
