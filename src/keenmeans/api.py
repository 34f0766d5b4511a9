"""`cluster` and `breaks`."""

from typing import Any, Literal

import numpy as np

from .base.arrays import Array
from .base.checks import positive_integer
from .base.times import as_times
from .data.table import pick_columns
from .data.weights import raster_weights
from .fit.dataset import Dataset
from .fit.options import read_options
from .fit.routes import fit_dataset, warn_about
from .fit.small_column import solve_small
from .model.models import CutModel
from .native.cores import threads_for
from .present.legends import breaks_of
from .result import Clustering
from .selection.choice import DEFAULT_KS, choose_among


def cluster(
    data: Any,
    k: int | np.integer[Any] | Literal["auto"],
    *,
    weights: Any = None,
    objective: str | None = None,
    effort: str = "default",
    init: Any = None,
    scale: bool | None = None,
    log: bool | None = None,
    missing: str = "raise",
    seed: int = 0,
    threads: int | None = None,
    progress: bool | None = None,
) -> Clustering:
    """Divide the rows of `data` into k clusters: optimally for one column, by search for several.

    data: a list, array, sparse matrix, dataframe or series, or a Dask array or dataframe.
    k: the number of clusters, or "auto" to have `choose_k` pick from 1 to 10.
    weights: one for each row; an integer weight acts as that many repeats.
    objective: "squared", the default, or "cosine"; for one column also "absolute", "kl" or
        "itakura-saito".
    effort: "fast", "default" or "thorough", for several columns.
    init: centres or an earlier result, from which to run Lloyd's iteration with no search.
        A result also lends its objective, log and scale, unless those are given.
    log, scale: take log(1 + x), then standardise each column. The result remembers both.
    missing: "raise", or "skip" to give rows with a missing value the label -1.
    seed: the result depends on it, but never on the number of threads.
    threads: how many to use; by default, as many as the process's limits allow.
    progress: whether to show a bar; by default, on long work in a terminal or notebook.

    >>> fit = cluster([1, 2, 8, 9, 10], 2)
    >>> fit.labels.tolist(), fit.centers.tolist(), fit.cost, fit.optimal
    ([0, 0, 1, 1, 1], [1.5, 9.0], 2.5, True)
    """
    if (
        type(k) is int
        and weights is init is threads is progress is scale is log is None
        and (objective, effort, missing, seed) == (None, "default", "raise", 0)
        and (solved := solve_small(data, k))
    ):
        return Clustering(*solved)
    threads = threads_for(data, threads)
    earlier = init._model.spec if isinstance(init, Clustering) else None
    options = read_options(objective, effort, scale, log, missing, seed, threads, progress, earlier)
    wanted = None if isinstance(k, str) and k == "auto" else positive_integer("k", k)
    return cluster_dataset(Dataset(data, weights, options), wanted, init)


def cluster_dataset(
    dataset: Dataset, k: int | None, init: Any, labelled: bool = True
) -> Clustering:
    """`cluster` for checked data. A k of None is chosen."""
    if k is None:
        choice = choose_among(dataset, DEFAULT_KS, init)
        return choice[choice.k]
    start = None if init is None else dataset.start_from(_centers_of(init, dataset), k)
    model, labels = fit_dataset(dataset, k, start, labelled)
    warn_about(model, k)
    return Clustering(model, labels)


def _centers_of(init: Any, dataset: Dataset) -> Any:
    if not isinstance(init, Clustering):
        return init
    if init.columns is None or dataset.spec.columns is None or dataset.d == 1:
        return init.centers
    return init.centers[:, pick_columns(list(init.columns), dataset.spec.columns)]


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
    `weights`, `log`, `scale` and `threads` are as in `cluster`.

    >>> breaks([1, 50, 51, 52, 100, 101], 3).tolist()
    [1.0, 1.0, 52.0, 101.0]
    >>> breaks([1.3, 50, 51, 52, 100, 101], 3, round=True).tolist()
    [0.0, 30.0, 80.0, 110.0]
    """
    k = positive_integer("k", k)
    options = read_options(
        scale=scale, log=log, missing="skip", threads=threads_for(values, threads)
    )
    if round not in (True, False):
        raise ValueError(f"round must be True or False, not {round!r}")
    plain_call = weights is None and not (log or scale)
    if plain_call and (solved := solve_small(values, k)):
        model = Clustering(*solved)._model
    else:
        dataset = Dataset(values, raster_weights(weights, values), options, any_shape=True)
        if dataset.d > 1:
            names = dataset.spec.columns
            raise ValueError(f"breaks takes one column, not the {dataset.d} columns {names}")
        model = cluster_dataset(dataset, k, None, labelled=False)._model
    assert isinstance(model, CutModel)
    edges = breaks_of(model, round)
    return as_times(edges) if model.spec.time else edges
