"""Compiles the kernels into a wheel. KEENMEANS_KERNELS says for which levels of instructions."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

CHOICES = "host", "all", "none"
# Not by PYTHONPATH, from which pip drops the sources if they are also installed as editable.
COMPILE = """
import sys
sys.path.insert(0, sys.argv[3])
from keenmeans.warmup import compile_for_wheel
compile_for_wheel(sys.argv[1], sys.argv[2] == "all")
"""


class KernelHook(BuildHookInterface):
    def initialize(self, version, build_data):
        choice = os.environ.get("KEENMEANS_KERNELS") or "host"
        if choice not in CHOICES:
            raise ValueError(f"KEENMEANS_KERNELS must be host, all or none, not {choice!r}")
        if version == "editable" or choice == "none":
            return
        self.scratch = tempfile.TemporaryDirectory()
        arguments = self.scratch.name, choice, str(Path(self.root, "src"))
        subprocess.run([sys.executable, "-B", "-c", COMPILE, *arguments], check=True)
        if (shipped := Path(self.scratch.name, "shipped")).is_dir():
            build_data["force_include"][str(shipped)] = "keenmeans/shipped"
            build_data.update(pure_python=False, infer_tag=True)

    def finalize(self, version, build_data, artifact_path):
        if hasattr(self, "scratch"):
            self.scratch.cleanup()
