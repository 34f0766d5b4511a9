"""Hatchling, which also gets what compiling the kernels needs, unless the install is editable."""

import os
import sysconfig
import tomllib
from importlib import metadata
from pathlib import Path

from hatchling import build
from hatchling.build import (  # noqa: F401
    build_editable,
    build_sdist,
    build_wheel,
    get_requires_for_build_editable,
    get_requires_for_build_sdist,
)
from packaging.requirements import Requirement


def _pinned(requirement):
    """The version that is already installed, if that will stay, as kernels suit only one Numba."""
    installed = metadata.distributions(name=requirement.name, path=[sysconfig.get_path("platlib")])
    versions = [each.version for each in installed if each.version in requirement.specifier]
    return f"{requirement.name}=={versions[0]}" if versions else str(requirement)


def get_requires_for_build_wheel(config_settings=None):
    needs = build.get_requires_for_build_wheel(config_settings)
    if os.environ.get("KEENMEANS_KERNELS") == "none":
        return needs
    project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
    numba = next(each for each in map(Requirement, project["dependencies"]) if each.name == "numba")
    return [*needs, _pinned(numba)]
