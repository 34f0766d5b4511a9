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


def test_no_writable_cache_folder(tmp_path, capfd):
    (tmp_path / "file").touch()
    assert run(LABEL, NUMBA_CACHE_DIR=str(tmp_path / "file" / "cache")) == "1 0"
    assert "cannot be kept; set NUMBA_CACHE_DIR" in capfd.readouterr().err


def test_warmup_fills_the_cache(tmp_path):
    listed = copy_of_the_package(tmp_path) / "keenmeans" / "native" / "signatures.jsonl"
    listed.write_text("".join(x for x in listed.read_text().splitlines(True) if ":label_" in x))
    environment = {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    command = "from keenmeans.cli import main; main(['warmup'])"
    assert str(tmp_path / "cache") in run(command, **environment)
    assert run(LABEL, **environment) == "1 1"


def copy_of_the_package(folder):
    shutil.copytree(
        Path(km.__file__).parent,
        folder / "keenmeans",
        ignore=shutil.ignore_patterns("__pycache__", "shipped"),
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
