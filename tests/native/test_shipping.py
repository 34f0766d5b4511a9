"""Kernels that come with the package. A few stand for all, which take minutes to compile."""

import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from keenmeans.native import signatures, target
from tests.native.test_cache import LABEL, copy_of_the_package
from tests.native.test_processes import posix_only, run

pytestmark = pytest.mark.skipif(not target.runnable_levels(), reason="needs a recent processor")
ROOT = Path(__file__).parents[2]
LEVEL = "from keenmeans.native import target as t; print(t.SHIPPED and t.SHIPPED.name)"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    site = copy_of_the_package(tmp_path_factory.mktemp("site"))
    kept = [line for line in signatures.listed_lines() if ":label_values" in line]
    (site / "keenmeans" / "native" / signatures.LIST_NAME).write_text("\n".join(kept))
    build = f"from keenmeans.warmup import *; compile_for_wheel({str(site / 'keenmeans')!r}, True)"
    run(build, PYTHONPATH=str(site))
    return site


@pytest.fixture
def site(built, tmp_path):
    return shutil.copytree(built, tmp_path / "site")


def use(code, site, **environment):
    return run(
        code, PYTHONPATH=str(site), NUMBA_CACHE_DIR=str(site.parent / "cache"), **environment
    )


def test_the_best_level_is_picked_and_nothing_is_written(site):
    assert len(list(site.rglob("*.kernel"))) == len(target.LEVELS)
    for level in target.runnable_levels():
        assert use(f"{LABEL}; {LEVEL}", site).split() == ["1", "1", level.name]
        shutil.rmtree(next(site.glob(f"keenmeans/shipped/*/{level.name}")))
    assert not (site.parent / "cache").exists()
    assert use(f"{LABEL}; {LEVEL}", site).split() == ["1", "0", "None"]


@posix_only
def test_they_are_trusted_whatever_the_umask(site):
    for path in site.rglob("*"):
        path.chmod(0o777)
    assert use(LABEL, site) == "1 1"


@pytest.mark.parametrize(
    ("change", "hits"),
    [
        ("import numpy, numba; numpy.__version__ += '.1'", 1),
        ("import sys; sys.version += ' patched'", 1),
        ("import numba; numba.__version__ += '.1'", 0),
    ],
)
def test_only_another_numba_outdates_them(site, change, hits):
    assert use(f"{change}; {LABEL}", site) == f"1 {hits}"


def test_a_damaged_one_is_compiled_again(site):
    for path in site.rglob("*.kernel"):
        path.write_bytes(path.read_bytes()[:-9])
    assert use(LABEL, site) == "1 0"


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 processors")
def test_numbas_settings_are_honoured_and_left_alone(site):
    assert use(LEVEL, site, NUMBA_CPU_NAME="x86-64-v3", NUMBA_CPU_FEATURES="") == "avx2"
    assert use(LEVEL, site, NUMBA_ENABLE_AVX="0") == "None"
    settings = "import numba, os; print(numba.config.CPU_NAME, 'NUMBA_CPU_NAME' in os.environ)"
    assert use(f"{LABEL}; {settings}", site).split() == ["1", "1", "None", "False"]


def test_an_old_python_is_told_so_and_leaves_no_environment(tmp_path):
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    posing = "import runpy, sys; sys.version_info = 3, 9, 0; sys.argv[1:] = ['test']; "
    posing += f"runpy.run_path({str(tmp_path / 'scripts' / 'launch.py')!r}, run_name='__main__')"
    done = subprocess.run([sys.executable, "-c", posing], capture_output=True, text=True)
    assert done.returncode == 1
    assert "needs Python 3.11 or later, and this is 3.9" in done.stderr
    assert not (tmp_path / ".venv").exists()
