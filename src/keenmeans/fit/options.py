"""The options of a fit, checked once and kept as plain values."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from ..base.arrays import Floats
from ..base.checks import one_of, positive_integer
from ..base.errors import InputError, Setting
from ..data.importance import Importance, importance_of, read_importance
from ..data.spec import Spec
from ..lloyd.loop import Stopping
from ..model.limits import Limits, read_limits
from ..model.models import Model
from ..model.trimming import read_outliers
from ..native.cores import thread_count
from ..objectives import OBJECTIVES, Objective
from ..search.efforts import PUBLIC_EFFORTS


class Start(NamedTuple):
    """Centres for Lloyd's iteration, and when to stop it short of a fixed point."""

    centers: Floats
    stopping: Stopping = Stopping(10_000)


class Options(NamedTuple):
    objective: Objective
    effort: str
    scale: bool
    log: bool | tuple[str, ...]
    missing: str
    seed: int
    threads: int
    progress: bool | None
    columns: tuple[str, ...] | None = None
    limits: Limits | None = None
    approximate: bool = False
    importance: Importance | None = None
    outliers: float = 0  # a share of the weight, or from 1 a number of rows


def _names(option: str, given: Any) -> tuple[str, ...]:
    names = (given,) if isinstance(given, str) or not isinstance(given, Iterable) else tuple(given)
    if not names or len(set(names := tuple(map(str, names)))) < len(names):
        raise ValueError(f"{option} must name one or more different columns, not {given!r}")
    return names


def read_options(
    objective: Any = None,
    effort: Any = "default",
    scale: Any = None,
    log: Any = None,
    missing: Any = None,
    seed: Any = 0,
    threads: Any = None,
    progress: Any = None,
    init: Model | None = None,
    columns: Any = None,
    balance: Any = False,
    min_size: Any = None,
    max_size: Any = None,
    approximate: Any = False,
    importance: Any = None,
    outliers: Any = None,
) -> Options:
    """What is None, and an `init` model lends, is that model's, or else the default."""
    earlier = init.spec if init else Spec()
    objective = earlier.objective.name if objective is None else objective
    one_of("objective", objective, OBJECTIVES)
    one_of("effort", effort, PUBLIC_EFFORTS)
    missing = earlier.missing if missing is None else missing
    one_of("missing", missing, ("raise", "skip", "impute"))
    one_of("scale", scale, (True, False, None))
    if isinstance(log, str | list | tuple | set):
        log = _names("log", log) if log else False
    else:
        one_of("log", log, (True, False, None))
        log = log if log is None else bool(log)
    one_of("progress", progress, (True, False, None))
    one_of("approximate", approximate, (True, False))
    record = OBJECTIVES[objective]
    emphasis = None if importance is None else read_importance(importance)
    if record.power:
        emphasis = importance_of(earlier) if importance is None else emphasis
        scale = earlier.transform.mean is not None if scale is None else scale
        if log is None and isinstance(log := earlier.transform.log, tuple):
            log = tuple((earlier.columns or ())[i] for i in log) or True
    if (scale or log or emphasis) and not record.power:
        option = Setting("scale" if scale else "log", True) if scale or log else "importance"
        advice = "; transform the data first"
        raise InputError(option, " cannot be combined with ", record.setting, advice)
    seed, threads = positive_integer("seed", seed, least=0) % 2**63, thread_count(threads)
    columns = None if columns is None else _names("columns", columns)
    if (limits := read_limits(balance, min_size, max_size)) and not (record.lloyd or record.power):
        raise InputError(limits.setting, " cannot be combined with ", record.setting)
    if outliers is None:
        outliers = init.trimming.asked if init and init.trimming else 0
    if (outliers := read_outliers(outliers)) and limits:
        raise InputError(
            Setting("outliers", outliers),
            " cannot be combined with ",
            limits.setting,
            ", as an outlier joins its nearest cluster however full that is; find the outliers "
            "without limits first, and leave them out",
        )
    chosen = record, effort, bool(scale), log or False, missing
    approximate = bool(approximate) and not limits
    return Options(
        *chosen, seed, threads, progress, columns, limits, approximate, emphasis, outliers
    )


def on_points(options: Options) -> Options:
    """For rows that have been through the transform."""
    return options._replace(
        objective=options.objective.on_points,
        scale=False,
        log=False,
        missing="raise",
        columns=None,
        importance=None,
    )
