"""Threads, forks, signals, other processors and the cache, each of which needs a real process."""

import os
import platform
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
@pytest.mark.parametrize(
    ("data", "call"),
    [
        ("rng.random((200_000, 32))", "km.cluster(data, k, effort='thorough')"),
        ("rng.random(3_000_000)", "km.cluster(data, k, objective='absolute')"),
    ],
)
def test_ctrl_c_stops_a_long_fit(data, call):
    code = f"""
        import signal, numpy as np, keenmeans as km
        signal.signal(signal.SIGINT, signal.default_int_handler)
        rng = np.random.default_rng(0)
        fit, data = lambda data, k: {call}, {data}
        cost = fit(data[:5000], 4).cost
        try:
            print("started", flush=True)
            while True:
                fit(data, 500)
        except KeyboardInterrupt:
            print(fit(data[:5000], 4).cost == cost)
    """
    with start(code) as process:
        process.stdout.readline()
        time.sleep(1)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=30)[0].strip() == "True"


def test_a_fit_after_the_main_thread_has_returned():
    code = """
        import threading, numpy as np, keenmeans as km
        rows = np.random.default_rng(0).random((100_000, 8))
        def fit():
            threading.main_thread().join()
            print(km.cluster(rows, 8, threads=3).cost == cost)
        cost = km.cluster(rows, 8, threads=2).cost
        threading.Thread(target=fit).start()
    """
    assert run(code) == "True"


def test_one_thread_means_no_helper():
    code = """
        import threading, numpy as np, pandas as pd, keenmeans as km
        rows = pd.DataFrame(np.random.default_rng(0).random((100_000, 8)))
        km.cluster(rows, 8, threads=1).predict(rows, threads=1)
        print(threading.active_count())
    """
    assert run(code) == "1"


def test_numba_without_its_compiler_is_named():
    code = """
        import keenmeans as km
        try: km.cluster([1, 2], 1)
        except ImportError as error: print(error)
    """
    assert "unset NUMBA_DISABLE_JIT" in run(code, NUMBA_DISABLE_JIT="1")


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
@pytest.mark.parametrize(
    "settings",
    [{"NUMBA_CPU_NAME": "x86-64-v3", "NUMBA_CPU_FEATURES": ""}, {"NUMBA_ENABLE_AVX": "0"}],
)
def test_older_processors(settings):
    tests = [
        "tests/search/test_search.py::test_predict_matches_float64_distances",
        "tests/exact/test_optimum.py::test_hard_cases",
        "tests/native/test_platform.py::test_planted_groups_by_floats_and_by_bytes",
    ]
    command, root = [sys.executable, "-m", "pytest", "-q", *tests], Path(__file__).parents[2]
    assert subprocess.run(command, cwd=root, env=os.environ | settings).returncode == 0
