"""How much memory the process may use. It is never what happens to be free, so that runs repeat."""

import contextlib
import math
import os
import sys

from .cores import cgroup_folders

VARIABLE = "KEENMEANS_MEMORY"


def _cgroup_limit() -> float:
    limits = [math.inf]
    for folder in cgroup_folders("memory"):
        for name in "memory.max", "memory.limit_in_bytes":
            with contextlib.suppress(OSError, ValueError):  # no limit is "max"
                limits.append(int((folder / name).read_text()))
    return min(limits)


def _process_limit() -> float:
    if sys.platform == "win32":
        return math.inf
    import resource

    limits = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_DATA, resource.RLIMIT_AS))
    return min((limit for limit in limits if limit > 0), default=math.inf)


def _stated_limit() -> float:
    text = os.environ.get(VARIABLE) or "inf"
    with contextlib.suppress(ValueError):
        if float(text) > 0:
            return float(text)
    raise ValueError(f"{VARIABLE} must be a number of bytes, such as 4e9, not {text!r}")


def memory_limit() -> float:
    """In bytes: the least of the machine's, its cgroup's, the process's and the user's."""
    import psutil

    return float(
        min(psutil.virtual_memory().total, _cgroup_limit(), _process_limit(), _stated_limit())
    )
