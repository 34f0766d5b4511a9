"""The instructions that kernels may use: the processor's, or those of a level that was shipped.

Numba's settings are read and never changed, so the user's own compiled code is not affected.
"""

import importlib.resources
import platform
from importlib.resources.abc import Traversable
from typing import NamedTuple

import numba
from numba.core import codegen

from .cache_folders import source_digest

_V3 = "avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "popcnt", "sse4.2", "xsave"
_V4 = *_V3, "avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"
_IMPLIED = {"x86-64-v3": _V3, "x86-64-v4": _V4}  # by the name of a processor
IS_ARM = platform.machine().lower() in ("arm64", "aarch64")


class Level(NamedTuple):
    """A set of instructions that a wheel's kernels are compiled for."""

    name: str
    cpu: str  # as LLVM names it
    features: tuple[str, ...]

    @property
    def settings(self) -> dict[str, str]:
        """The environment in which Numba compiles for it."""
        features = ",".join(f"+{feature}" for feature in self.features)
        return {"NUMBA_CPU_NAME": self.cpu, "NUMBA_CPU_FEATURES": features}


_X86_LEVELS = (
    Level("avx512-vnni", "x86-64-v4", (*_V4, "avx512vnni")),
    Level("avx512", "x86-64-v4", _V4),
    Level("avx-vnni", "x86-64-v3", (*_V3, "avxvnni")),
    Level("avx2", "x86-64-v3", _V3),
)
_ARM_LEVELS = (Level("neon-dot", "generic", ("dotprod",)),)
LEVELS = _ARM_LEVELS if IS_ARM else _X86_LEVELS  # best first


def _has_dot_product() -> bool:
    """LLVM never reports it for an ARM host, but NumPy asks the system."""
    from numpy._core._multiarray_umath import __cpu_features__

    return bool(__cpu_features__.get("ASIMDDP"))


def usable_features() -> frozenset[str]:
    """Those that the processor has and Numba's settings allow."""
    stated = numba.config.CPU_FEATURES
    listed = (codegen.get_host_cpu_features() if stated is None else stated).split(",")
    found = {flag[1:] for flag in listed if flag.startswith("+")}
    found.update(_IMPLIED.get(numba.config.CPU_NAME, ()))
    if IS_ARM and stated is None and _has_dot_product():
        found.add("dotprod")
    return frozenset(found - {flag[1:] for flag in listed if flag.startswith("-")})


def runnable_levels() -> list[Level]:
    return [level for level in LEVELS if usable_features().issuperset(level.features)]


def shipped_path(level: Level) -> tuple[str, ...]:
    """Within the package. The digest holds the versions of the sources, Numba and Python."""
    return "shipped", source_digest(), level.name


def _best_shipped() -> tuple[Traversable | None, frozenset[str]]:
    package = importlib.resources.files(__name__.partition(".")[0])
    for level in runnable_levels():
        if (folder := package.joinpath(*shipped_path(level))).is_dir():
            return folder, frozenset(level.features)
    return None, usable_features()


# The layout of blocks and tiles follows FEATURES, so that all the kernels of a process agree on it.
SHIPPED, FEATURES = _best_shipped()
