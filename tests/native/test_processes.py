"""Threads, forks, signals, other processors and the cache, each of which needs a real process."""

import os
import platform
import shutil
import signal
import subprocess
import sys
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import keenmeans as km
from keenmeans.native.threads import parallel_map

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")
LABEL = (
    "import numpy as np; from keenmeans.exact.classes import label_values as f; out = "
    "np.zeros(1, 'i4'); f(np.ones(1), np.array([0, np.inf]), out); print(out[0], "
    "len(f.stats.cache_hits))"
)


def start(code, **environment):
    command = [sys.executable, "-c", textwrap.dedent(code)]
    return subprocess.Popen(
        command, env=os.environ | environment, stdout=subprocess.PIPE, text=True
    )


def run(code, **environment):
    with start(code, **environment) as process:
        output = process.communicate(timeout=600)[0]
    assert process.returncode == 0
    return output.strip()


def test_several_callers_at_once():
    rows = np.random.default_rng(0).random((40_000, 8))
    with ThreadPoolExecutor(4) as pool:
        costs = set(pool.map(lambda _: km.cluster(rows, 9, threads=2).cost, range(8)))
    assert len(costs) == 1


def test_the_first_failure_in_order_is_raised():
    def check(item):
        time.sleep(0.02 * (item == 2))
        return 1 / (item < 2) if item < 3 else [][0]

    with pytest.raises(ZeroDivisionError):
        parallel_map(check, range(9), 3)


@posix_only
def test_a_fork_after_a_fit():
    code = """
        import multiprocessing, numpy as np, keenmeans as km
        rows = np.random.default_rng(0).random((60_000, 8))
        def cost(_): return km.cluster(rows, 9, threads=2).cost
        first = cost(0)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(pool.map(cost, range(2)) == [first] * 2)
    """
    assert run(code) == "True"


@posix_only
def test_ctrl_c_stops_a_long_fit():
    code = """
        import signal, numpy as np, keenmeans as km
        signal.signal(signal.SIGINT, signal.default_int_handler)
        rows = np.random.default_rng(0).random((200_000, 32))
        cost = km.cluster(rows[:5000], 4).cost
        try:
            print("started", flush=True)
            km.cluster(rows, 1000, effort="thorough")
        except KeyboardInterrupt:
            print(km.cluster(rows[:5000], 4).cost == cost)
    """
    with start(code) as process:
        process.stdout.readline()
        time.sleep(1)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=30)[0].strip() == "True"


def test_heavy_libraries_are_left_unloaded():
    code = """
        import sys, keenmeans as km
        assert "numpy" not in sys.modules
        km.cluster([1, 2, 8], 2), km.cluster([[1, 2], [2, 1], [8, 9]], 2)
        print([*{"sklearn", "pandas", "matplotlib", "dask", "narwhals"} & {*sys.modules}])
    """
    assert run(code) == "[]"


def test_a_missing_extra_says_how_to_install_it():
    code = """
        import sys, keenmeans as km
        sys.modules["sklearn"] = sys.modules["matplotlib"] = None
        for use in (lambda: km.KMeans, lambda: km.cluster([1, 2], 1).plot([1, 2])):
            try: use()
            except ImportError as error: print(error)
    """
    output = run(code)
    assert "keenmeans[sklearn]" in output
    assert "keenmeans[plot]" in output


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names an x86 processor")
def test_without_avx512():
    root = Path(__file__).parents[2]
    tests = [
        "tests/search/test_search.py::test_predict_matches_float64_distances",
        "tests/search/test_search.py::test_cosine",
        "tests/exact/test_optimum.py::test_hard_cases",
    ]
    environment = os.environ | {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": ""}
    assert (
        subprocess.run(
            [sys.executable, "-m", "pytest", "-q", *tests], cwd=root, env=environment
        ).returncode
        == 0
    )


def test_the_cache_survives_races_damage_and_upgrades(tmp_path):
    shutil.copytree(
        Path(km.__file__).parent,
        tmp_path / "keenmeans",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    environment = {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    with ThreadPoolExecutor(3) as pool:
        assert {
            output[0] for output in pool.map(lambda _: run(LABEL, **environment), range(3))
        } == {"1"}
    assert run(LABEL, **environment) == "1 1"
    (stored,) = (tmp_path / "cache").rglob("*.kernel")
    stored.write_bytes(stored.read_bytes()[:100])
    assert run(LABEL, **environment) == "1 0"
    callee = tmp_path / "keenmeans" / "exact" / "costs.py"
    callee.write_text(callee.read_text().replace("return where(take(", "return 41 + where(take("))
    assert run(LABEL, **environment) == "42 0"
    (tmp_path / "keenmeans" / "new" / "deep").mkdir(parents=True)
    (tmp_path / "keenmeans" / "new" / "deep" / "module.py").write_text("LANES = 4")
    assert run(LABEL, **environment) == "42 0"


def test_no_writable_cache_folder(tmp_path):
    (tmp_path / "file").touch()
    assert run(LABEL, NUMBA_CACHE_DIR=str(tmp_path / "file" / "cache")) == "1 0"


def test_nothing_is_left_to_compile_after_warmup(tmp_path):
    code = """
        import numpy as np, dask.array as da, keenmeans as km
        from scipy import sparse
        rng = np.random.default_rng(5)
        for dtype in np.float32, np.float64, np.int16:
            for n in 80, 9000, 500_000:
                values = (1 + 99 * rng.random(n)).astype(dtype)
                km.cluster(values, 4, weights=values).predict(values, top=2)
                km.breaks(values, 5, log=True), km.cluster(values[:900], 70, objective="kl")
            for shape, k in ((300, 2), 3), ((9000, 400), 300), ((400, 3000), 8):
                rows = (1 + 99 * rng.random(shape)).astype(dtype)
                for data in rows, sparse.csr_array(rows * (rows > 97) + np.eye(*shape)):
                    fit = km.cluster(data, k, effort="fast", scale=k == 3)
                    fit.predict(data, top=2), fit.predict(data[:1]), fit.distances(data)
                    km.KMeans(k, init=fit.centers, max_iter=2).fit(data).transform(data)
            km.cluster(da.from_array(rows[:, :4], 100), 3, objective="cosine").labels.compute()
            km.choose_k(rows[:, :4], [2, 3]), km.quantize(rows[:9], 4, group_size=64)
    """
    command = "from keenmeans.cli import main; main(['warmup'])"
    assert str(tmp_path) in run(command, NUMBA_CACHE_DIR=str(tmp_path))
    compiled = set(tmp_path.rglob("*.kernel"))
    run(code, NUMBA_CACHE_DIR=str(tmp_path), PYTHONWARNINGS="ignore")
    assert compiled
    assert [path.name for path in set(tmp_path.rglob("*.kernel")) - compiled] == []
