"""The cache of compiled kernels."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import keenmeans as km
from tests.native.test_processes import posix_only, run

LABEL = (
    "import numpy as np; from keenmeans.exact.classes import label_values as f; out = "
    "np.zeros(1, 'i4'); f(np.ones(1), np.array([0, np.inf]), out); print(out[0], "
    "len(f.stats.cache_hits))"
)


def test_the_cache_survives_races_damage_and_upgrades(tmp_path):
    copy_of_the_package(tmp_path)
    environment = {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    with ThreadPoolExecutor(3) as pool:
        assert {
            output[0] for output in pool.map(lambda _: run(LABEL, **environment), range(3))
        } == {"1"}
    assert run(LABEL, **environment) == "1 1"
    (stored,) = (tmp_path / "cache").rglob("*.kernel")
    whole = stored.read_bytes()
    for damaged in whole[:100], whole[:999] + bytes(999) + whole[1998:]:
        stored.write_bytes(damaged)
        assert run(LABEL, **environment) == "1 0"
    callee = tmp_path / "keenmeans" / "exact" / "costs.py"
    callee.write_text(callee.read_text().replace("return where(take(", "return 41 + where(take("))
    assert run(LABEL, **environment) == "42 0"
    (tmp_path / "keenmeans" / "new" / "deep").mkdir(parents=True)
    (tmp_path / "keenmeans" / "new" / "deep" / "module.py").write_text("LANES = 4")
    assert run(LABEL, **environment) == "42 0"
    assert len(list((tmp_path / "cache").rglob("*.kernel"))) == 1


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


def copy_of_the_package(folder):
    shutil.copytree(
        Path(km.__file__).parent, folder / "keenmeans", ignore=shutil.ignore_patterns("__pycache__")
    )
    return folder


def test_a_zipped_install_is_keyed_by_its_sources(tmp_path):
    source, archive = copy_of_the_package(tmp_path / "source"), tmp_path / "site"
    environment = {"PYTHONPATH": f"{archive}.zip", "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    shutil.make_archive(archive, "zip", source)
    assert [run(LABEL, **environment) for _ in range(2)] == ["1 0", "1 1"]
    (source / "keenmeans" / "exact" / "more.py").write_text("LANES = 4")
    shutil.make_archive(archive, "zip", source)
    assert run(LABEL, **environment) == "1 0"


def test_installations_that_share_a_cache_keep_their_entries(tmp_path):
    other, cache = copy_of_the_package(tmp_path / "other"), str(tmp_path / "cache")
    (other / "keenmeans" / "more.py").write_text("LANES = 4")
    for expected in "1 0", "1 1":
        assert run(LABEL, NUMBA_CACHE_DIR=cache) == expected
        assert run(LABEL, NUMBA_CACHE_DIR=cache, PYTHONPATH=str(other)) == expected


@posix_only
@pytest.mark.parametrize("pattern", ["cache", "cache/*", "cache/*/*", "cache/*/*/*"])
def test_nothing_that_others_can_write_is_read(tmp_path, pattern):
    run(LABEL, NUMBA_CACHE_DIR=str(tmp_path / "cache"))
    for path in tmp_path.glob(pattern):
        path.chmod(0o777)
    assert run(LABEL, NUMBA_CACHE_DIR=str(tmp_path / "cache")) == "1 0"


def test_relative_paths_are_passed_over(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = "from keenmeans.native import cache_folders as c; "
    code += "print(all(map(c.Path.is_absolute, c._homes())))"
    assert run(code, NUMBA_CACHE_DIR="here", XDG_CACHE_HOME="there", HOME="home") == "True"
