"""How many threads to use unasked: the least of the limits that the process is under."""

import contextlib
import functools
import math
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from ..base.checks import positive_integer

CGROUPS, MEMBERSHIPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def _quota_in(folder: Path) -> float:
    for names in ("cpu.max",), ("cpu.cfs_quota_us", "cpu.cfs_period_us"):
        with contextlib.suppress(OSError, ValueError):  # no quota is "max" or -1
            quota, period = map(
                int, " ".join((folder / name).read_text() for name in names).split()
            )
            return math.ceil(quota / period) if quota > 0 else math.inf
    return math.inf


def cgroup_folders(controller: str, memberships: Path = MEMBERSHIPS) -> list[Path]:
    """Those of this process's control group and the ones above it, in either version."""
    folders = [CGROUPS, CGROUPS / controller]
    with contextlib.suppress(OSError, ValueError):
        for line in memberships.read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                group = Path(name.lstrip("/"))
                folders += [folders[bool(controllers)] / each for each in (group, *group.parents)]
    return folders


@functools.cache
def cgroup_quota(memberships: Path = MEMBERSHIPS) -> float:
    """The cores' worth of time that Linux grants."""
    return min(map(_quota_in, cgroup_folders("cpu", memberships)))


@functools.lru_cache(maxsize=1)
def _native_pools(modules_loaded: int) -> list[Any]:
    """Finding the libraries is slow, so it is done again only after an import."""
    return list(sys.modules["threadpoolctl"].ThreadpoolController().lib_controllers)


def _threadpoolctl_limits() -> Iterable[int]:
    """It sets every library of a kind, so one that was built without threads does not count."""
    most: dict[str, int] = {}
    if hasattr(sys.modules.get("threadpoolctl"), "ThreadpoolController"):
        for pool in _native_pools(len(sys.modules)):
            if count := pool.get_num_threads():
                most[pool.user_api] = max(count, most.get(pool.user_api, 0))
    return most.values()


def available_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = [cores or 1, cgroup_quota(), *_threadpoolctl_limits()]
    for name in "OMP_NUM_THREADS", "NUMBA_NUM_THREADS":
        first = os.environ.get(name, "").partition(",")[0].strip()  # OpenMP has one for each level
        limits += [int(first)] if first.isdecimal() and int(first) else []
    return int(min(limits))


def thread_count(threads: Any) -> int:
    return available_cores() if threads is None else positive_integer("threads", threads)


def threads_for(data: Any, threads: Any) -> Any:
    """One in place of the default for a small array, as finding the default would outlast it."""
    return 1 if threads is None and type(data) is np.ndarray and data.size <= 1024 else threads
