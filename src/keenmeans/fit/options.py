"""The options of a fit, checked once."""

from typing import Any, NamedTuple

from ..base.arrays import Floats
from ..base.checks import one_of, positive_integer
from ..native.progress import Progress
from ..native.threads import thread_count

EFFORTS = ("fast", "default", "thorough")
ONE_COLUMN_OBJECTIVES = ("absolute", "kl", "itakura-saito")
OBJECTIVES = ("squared", "cosine", *ONE_COLUMN_OBJECTIVES)


class Start(NamedTuple):
    """Centres for Lloyd's iteration, and when to stop it short of a fixed point."""

    centers: Floats
    most_steps: int = 10_000
    tolerance: float = 0.0  # on the sum of the centres' squared moves


class Options(NamedTuple):
    objective: str
    effort: str
    scale: bool
    log: bool
    missing: str
    seed: int
    threads: int
    progress: Progress


def read_options(
    objective: Any = "squared",
    effort: Any = "default",
    scale: Any = False,
    log: Any = False,
    missing: Any = "raise",
    seed: Any = 0,
    threads: Any = None,
    progress: Any = None,
) -> Options:
    one_of("objective", objective, OBJECTIVES)
    one_of("effort", effort, EFFORTS)
    one_of("missing", missing, ("raise", "skip"))
    one_of("scale", scale, (True, False))
    one_of("log", log, (True, False))
    one_of("progress", progress, (True, False, None))
    if (scale or log) and objective not in ("squared", "absolute"):
        option = "scale" if scale else "log"
        raise ValueError(
            f"{option}=True cannot be combined with objective={objective!r}; "
            "transform the data first"
        )
    seed = positive_integer("seed", seed, least=0) % 2**63
    return Options(
        objective,
        effort,
        bool(scale),
        bool(log),
        missing,
        seed,
        thread_count(threads),
        Progress(progress),
    )
