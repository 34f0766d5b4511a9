"""`cluster` and `breaks`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, cast

import numpy as np

from .base.arrays import Array, Floats
from .base.checks import positive_integer
from .base.errors import InputError
from .base.times import as_times
from .choice import choose_among
from .codebooks import Codebook
from .data.opening import collected
from .data.shards import names_files
from .data.sources import UNORDERED
from .data.weights import check_alignment, raster_weights
from .fit.dataset import Dataset, start_from
from .fit.digits import fit_digits
from .fit.means import with_means
from .fit.options import read_options
from .fit.routes import fit_dataset, warn_about
from .fit.small_column import solve_small
from .fit.unseen import with_surcharges
from .model.books import read_book
from .model.fields import BOOK_FORMAT, MODEL_FORMAT, STREAM_FORMAT, read_fields
from .model.models import CutModel
from .model.storage import read_model
from .native.cores import threads_for
from .present.legends import breaks_of, breaks_with_digits
from .result import Clustering, centers_of
from .stream import read_stream


def cluster(
    data: Any,
    k: int | np.integer[Any] | Literal["auto"],
    *,
    weights: Any = None,
    objective: str | None = None,
    effort: str = "default",
    init: Any = None,
    scale: bool | None = None,
    log: bool | Sequence[str] | None = None,
    missing: str | None = None,
    columns: Sequence[str] | None = None,
    balance: bool | float = False,
    min_size: Any = None,
    max_size: Any = None,
    outliers: float | None = None,
    importance: Mapping[str, float] | Sequence[float] | None = None,
    approximate: bool = False,
    seed: int = 0,
    threads: int | None = None,
    progress: bool | None = None,
) -> Clustering:
    """Divide the rows of `data` into k clusters: optimally for one column, by search for several.

    data: a list, array, sparse matrix, dataframe or series, or a Dask array or dataframe.
    k: the number of clusters, or "auto" to pick it as `choose_k` does, from a range that widens.
    weights: one for each row; an integer weight acts as that many repeats.
    objective: "squared", the default, "cosine", or "geographic" for longitude and latitude; for
        one column also "absolute", "kl" or "itakura-saito".
    effort: "fast", "default" or "thorough", for several columns.
    init: centres or an earlier result, from which to run Lloyd's iteration with no search.
        A result also lends its columns, objective, log, scale, missing, outliers and importance,
        unless those are given.
    log, scale: take log(1 + x), of all columns or those named, then standardise each. A column
        of rates far below 1 gets a smaller offset than 1.
    missing: "raise", the default, "skip" to give such rows the label -1, or "impute".
    columns: those of a dataframe to use. Any that are text, categorical or Boolean are categories.
    balance, min_size, max_size: equal sizes, or with balance=0.1 sizes within a tenth of the mean,
        or limits for all clusters or each. They count weight.
    outliers: a share of the weight, or a whole number of rows. So many, the furthest from their
        centres, have no effect on the centres, the scale or the cost.
    importance: such as {"spend": 2}, or a number for each column. It multiplies a column's share
        of the squared distance, after any scale.
    approximate: for thousands of clusters of wide rows: a row may miss its nearest centre, which
        makes the fit and `predict` far quicker.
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
        and columns is min_size is max_size is outliers is None
        and importance is None
        and balance is approximate is False
        and (objective, effort, missing, seed) == (None, "default", None, 0)
        and (solved := solve_small(data, k))
    ):
        return Clustering(*solved)
    threads = threads_for(data, threads)
    earlier = init._model if isinstance(init, Clustering) else None
    options = read_options(
        objective,
        effort,
        scale,
        log,
        missing,
        seed,
        threads,
        progress,
        earlier,
        columns,
        balance,
        min_size,
        max_size,
        approximate,
        importance,
        outliers,
    )
    wanted = None if isinstance(k, str) and k == "auto" else positive_integer("k", k)
    dataset = Dataset(data, weights, options, earlier=earlier.spec if earlier else None)
    return cluster_dataset(dataset, wanted, init)


def cluster_dataset(
    dataset: Dataset, k: int | None, init: Any, labelled: bool = True
) -> Clustering:
    """`cluster` for checked data. A k of None is chosen."""
    if k is None:
        choice = choose_among(dataset, None, init)
        return choice[choice.k]
    start = (
        None
        if init is None
        else start_from(centers_of(init, dataset.spec), dataset.spec, dataset.d, k)
    )
    model, labels = fit_dataset(dataset, k, start, labelled)
    warn_about(model, k)
    if isinstance(init, Clustering) and init.k == model.k and not getattr(model, "restarted", ()):
        model.names = init.names
    model = with_means(model, source := dataset.as_filled_by(model.spec), labels)
    if init is not None and source.in_memory:
        model = with_surcharges(model, dataset.given, source.whole().weights, labels)
    return Clustering(model, labels if source.has_fixed_order else UNORDERED)


def breaks(
    values: Any,
    k: int | np.integer[Any],
    *,
    weights: Any = None,
    round: bool = False,
    digits: int | None = None,
    log: bool = False,
    scale: bool = False,
    balance: bool | float = False,
    min_size: float | None = None,
    max_size: float | None = None,
    threads: int | None = None,
) -> Array:
    """Natural breaks: the minimum, then each class's maximum. `values` may have any shape.

    Missing values are skipped, and `np.digitize(x, b[1:-1], right=True)` gives the classes.
    With `round`, the breaks are the roundest numbers that leave every value in its class.
    With `digits`, the classes are the best whose breaks have at most so many significant digits.
    The other options are as in `cluster`.

    >>> breaks([1, 50, 51, 52, 100, 101], 3).tolist()
    [1.0, 1.0, 52.0, 101.0]
    >>> breaks([1.3, 50, 51, 52, 100, 101], 3, round=True).tolist()
    [0.0, 30.0, 80.0, 110.0]
    """
    k = positive_integer("k", k)
    if round not in (True, False):
        raise ValueError(f"round must be True or False, not {round!r}")
    is_plain = (
        weights is digits is min_size is max_size is threads is None
        and log is scale is balance is False
    )
    if is_plain and (solved := solve_small(values, k)):
        model = Clustering(*solved)._model
        assert isinstance(model, CutModel)
        return breaks_of(model, round)
    sizes: dict[str, Any] = {"balance": balance, "min_size": min_size, "max_size": max_size}
    options = read_options(
        scale=scale, log=log, missing="skip", threads=threads_for(values, threads), **sizes
    )
    values = collected(values)[0] if np.ndim(weights) > 1 and names_files(values) else values
    check_alignment(values, weights)
    dataset = Dataset(values, raster_weights(weights, values), options, any_shape=True)
    if dataset.d > 1:
        raise ValueError(
            f"breaks takes one column, not the {dataset.d} columns {dataset.spec.columns}"
        )
    model, _, edges = classes_of(dataset, k, round, digits, False)
    return as_times(edges, model.spec.time)


def classes_of(
    dataset: Dataset, k: int, rounded: bool, digits: int | None, labelled: bool
) -> tuple[CutModel, Any, Floats]:
    """The model of one column, any labels, and the breaks, by which it classes new values."""
    limits = dataset.options.limits
    if limits and any(given is not None and given.ndim for given in (limits.least, limits.most)):
        raise InputError("breaks takes one limit for all its classes, not ", limits.setting)
    if digits is not None:
        model = fit_digits(dataset, k, digits)
        labels = model.predict(dataset.source, 1) if labelled else None
        edges = breaks_with_digits(model, digits)
    else:
        dataset.options = dataset.options._replace(
            limits=limits and limits._replace(keeps_ties=True)
        )
        found, labels = fit_dataset(dataset, k, None, labelled)
        warn_about(found, k)
        model = cast(CutModel, found)
        edges = breaks_of(model, rounded)
    if rounded or digits:
        model = replace(model, limits=np.append(edges[1:-1], np.inf))
    return model, labels, edges


def load(path: str | os.PathLike[str]) -> Any:
    """Read what `save` wrote: a `Clustering` without labels, a `Stream` or a `Codebook`."""
    readers = {
        MODEL_FORMAT: lambda fields: Clustering(read_model(fields), None),
        STREAM_FORMAT: read_stream,
        BOOK_FORMAT: lambda fields: Codebook(read_book(fields), None),
    }
    return read_fields(path, readers)
