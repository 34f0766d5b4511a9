"""`cluster` and `breaks`."""

from typing import Any, Literal

import numpy as np

from .base.arrays import Array
from .base.checks import positive_integer
from .base.times import as_times
from .data.weights import raster_weights
from .fit.column import MOST_FOR_ONE_CALL, solve_small
from .fit.dataset import Job, warn_about
from .fit.options import read_options
from .result import Clustering

_FLOAT64 = np.dtype(np.float64)


def _cluster_small_column(data: Any, k: int) -> Clustering | None:
    """The commonest small call, which would otherwise spend most of its time on checks.

    Anything out of the ordinary returns None and takes the general route.
    """
    if type(data) is not np.ndarray:
        if type(data) is not list or not 0 < len(data) <= 5000 or type(data[0]) not in (float, int):
            return None
        try:
            data = np.array(data)
        except ValueError:
            return None
    if data.ndim != 1 or not 0 < k <= len(data) <= MOST_FOR_ONE_CALL or k > 64:
        return None
    if data.dtype is _FLOAT64 and data.flags.carray:
        ordered = data.copy()
        ordered.sort()
    elif data.dtype.kind in "biuf" and data.itemsize <= 8:
        # Four-byte values sort twice as fast, and NumPy vectorises no narrower ones on most hosts.
        ordered = np.sort(data if data.itemsize >= 4 else data.astype(np.float32)).astype(
            np.float64
        )
        if data.dtype.kind in "iu" and max(-ordered[0], ordered[-1]) >= 2**53:
            return None
        data = data.astype(np.float64)
    else:
        return None
    solved = solve_small(data, ordered, k)
    return solved and Clustering(*solved)


def cluster(
    data: Any,
    k: int | np.integer[Any] | Literal["auto"],
    *,
    weights: Any = None,
    objective: str = "squared",
    effort: str = "default",
    init: Any = None,
    scale: bool = False,
    log: bool = False,
    missing: str = "raise",
    seed: int = 0,
    threads: int | None = None,
    progress: bool | None = None,
) -> Clustering:
    """Divide the rows of `data` into k clusters: optimally for one column, by search for several.

    data: a list, array, sparse matrix, dataframe or series, or a Dask array or dataframe.
    k: the number of clusters, or "auto" to have `choose_k` pick from 1 to 10.
    weights: one for each row; an integer weight acts as that many repeats.
    objective: "squared" or "cosine"; for one column also "absolute", "kl" or "itakura-saito".
    effort: "fast", "default" or "thorough", for several columns.
    init: centres or an earlier result, from which to run Lloyd's iteration with no search.
    log, scale: take log(1 + x), then standardise each column. The result remembers both.
    missing: "raise", or "skip" to give rows with a missing value the label -1.
    seed, threads: the result depends on the seed, but never on the number of threads.
    progress: whether to show a bar; by default, on long work in a terminal or notebook.

    >>> fit = cluster([1, 2, 8, 9, 10], 2)
    >>> fit.labels.tolist(), fit.centers.tolist(), fit.cost, fit.optimal
    ([0, 0, 1, 1, 1], [1.5, 9.0], 2.5, True)
    """
    if (
        type(k) is int
        and weights is init is threads is progress is None
        and scale is log is False
        and (objective, effort, missing, seed) == ("squared", "default", "raise", 0)
        and (fit := _cluster_small_column(data, k)) is not None
    ):
        return fit
    options = read_options(objective, effort, scale, log, missing, seed, threads, progress)
    if isinstance(k, str) and k == "auto":
        from .selection.choice import DEFAULT_KS, choose_among

        choice = choose_among(Job(data, weights, options), DEFAULT_KS, init)
        return choice[choice.k]
    k = positive_integer("k", k)
    with options.progress:
        job = Job(data, weights, options)
        start = None if init is None else job.start_from(centers_of(init, job), k)
        model, labels = job.fit(k, start)
    warn_about(model, k)
    return Clustering(model, labels)


def centers_of(init: Any, job: Job) -> Any:
    if not isinstance(init, Clustering):
        return init
    if init.columns is None or job.spec.columns is None or job.d == 1:
        return init.centers
    from .data.frames import pick_columns

    return init.centers[:, pick_columns(list(init.columns), job.spec.columns)]


def breaks(
    values: Any,
    k: int | np.integer[Any],
    *,
    weights: Any = None,
    round: bool = False,
    log: bool = False,
    scale: bool = False,
    threads: int | None = None,
) -> Array:
    """Natural breaks: the minimum, then each class's maximum. `values` may have any shape.

    Missing values are skipped, and `np.digitize(x, b[1:-1], right=True)` gives the classes.
    With `round`, the breaks are the roundest numbers that leave every value in its class.

    >>> breaks([1, 50, 51, 52, 100, 101], 3).tolist()
    [1.0, 1.0, 52.0, 101.0]
    >>> breaks([1.3, 50, 51, 52, 100, 101], 3, round=True).tolist()
    [0.0, 30.0, 80.0, 110.0]
    """
    k = positive_integer("k", k)
    options = read_options(scale=scale, log=log, missing="skip", threads=threads)
    if round not in (True, False):
        raise ValueError(f"round must be True or False, not {round!r}")
    plain_call = weights is None and not (log or scale)
    if plain_call and (fit := _cluster_small_column(values, k)) is not None:
        model = fit._model
    else:
        job = Job(values, raster_weights(weights, values), options, any_shape=True)
        if job.d > 1:
            raise ValueError(f"breaks takes one column, not the {job.d} columns {job.spec.columns}")
        model = job.fit(k, labelled=False)[0]
        warn_about(model, k)
    edges = model.breaks(round)
    return as_times(edges) if model.spec.time else edges
