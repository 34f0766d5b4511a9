"""The options of a fit, checked once and kept as plain values."""

from typing import Any, NamedTuple

from ..base.arrays import Floats
from ..base.checks import one_of, positive_integer
from ..base.errors import InputError, Setting
from ..data.spec import Spec
from ..lloyd.loop import Stopping
from ..native.cores import thread_count
from ..objectives import OBJECTIVES, Objective

EFFORTS = ("fast", "default", "thorough")


class Start(NamedTuple):
    """Centres for Lloyd's iteration, and when to stop it short of a fixed point."""

    centers: Floats
    stopping: Stopping = Stopping(10_000)


class Options(NamedTuple):
    objective: Objective
    effort: str
    scale: bool
    log: bool
    missing: str
    seed: int
    threads: int
    progress: bool | None


def read_options(
    objective: Any = None,
    effort: Any = "default",
    scale: Any = None,
    log: Any = None,
    missing: Any = "raise",
    seed: Any = 0,
    threads: Any = None,
    progress: Any = None,
    earlier: Spec | None = None,
) -> Options:
    """An objective, scale or log of None is that of the `earlier` model, or else the default."""
    earlier = earlier or Spec()
    objective = earlier.objective.name if objective is None else objective
    one_of("objective", objective, OBJECTIVES)
    one_of("effort", effort, EFFORTS)
    one_of("missing", missing, ("raise", "skip"))
    one_of("scale", scale, (True, False, None))
    one_of("log", log, (True, False, None))
    one_of("progress", progress, (True, False, None))
    record = OBJECTIVES[objective]
    if record.power:
        scale = earlier.transform.mean is not None if scale is None else scale
        log = earlier.transform.log if log is None else log
    if (scale or log) and not record.power:
        option, advice = Setting("scale" if scale else "log", True), "; transform the data first"
        raise InputError(option, " cannot be combined with ", record.setting, advice)
    seed, threads = positive_integer("seed", seed, least=0) % 2**63, thread_count(threads)
    return Options(record, effort, bool(scale), bool(log), missing, seed, threads, progress)
