"""The one way from a dataset to a model and its labels."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from ..base.errors import warn
from ..model.models import CentreModel, CutModel, Model
from ..native.progress import progress_bar
from .chunked import fit_chunks
from .column import fit_column
from .column_solvers import solve_in_chunks, solve_in_memory
from .dataset import Dataset
from .limited import fit_limited, is_within
from .options import Start
from .planner import plan_solver
from .several import fit_rows
from .trimmed import fit_trimmed
from .trimmed_column import fit_trimmed_column

# It gives labels only where they come free.
Solve: TypeAlias = Callable[[Dataset, int, Start | None], tuple[Model, Any]]

SOLVERS: dict[str, Solve] = {
    "exact in memory": lambda dataset, k, _: (fit_column(dataset, k, solve_in_memory), None),
    "exact by passes": lambda dataset, k, _: (fit_column(dataset, k, solve_in_chunks), None),
    "centres in memory": fit_rows,
    "centres by passes": fit_chunks,
}


def _check_k(k: int, rows: int) -> None:
    if k > rows:
        raise ValueError(f"k={k} is more than the number of rows, {rows}")


def fit_freely(dataset: Dataset, k: int, start: Start | None) -> tuple[Model, Any]:
    return SOLVERS[plan_solver(dataset, start is not None).name](dataset, k, start)


def fit_dataset(
    dataset: Dataset, k: int, start: Start | None = None, labelled: bool = True
) -> tuple[Model, Any]:
    """The model and, if `labelled` or they come free, the labels."""
    source, fit = dataset.source, partial(fit_freely, k=k, start=start)
    if source.in_memory:
        _check_k(k, source.header.values.shape[0])
    with progress_bar(dataset.options.progress):
        if dataset.options.limits:
            model, labels = fit_limited(dataset, k, start, fit)
        elif dataset.options.outliers and dataset.is_exact and start is None:
            model, labels = fit_trimmed_column(dataset, k)
        elif dataset.options.outliers:
            model, labels = fit_trimmed(dataset, k, start, fit)
        else:
            model, labels = fit(dataset)
    if model.k < k:
        _check_k(k, int(model.sizes.sum()))
    if labels is not None or not labelled:
        return model, labels
    if isinstance(model, CutModel) and model.sizes.sum() == len(source.header.values):
        return model, source.label(partial(model.label, check=False))  # the fit has seen them all
    return model, source.label(model.label)


def warn_of_restarts(model: Model) -> None:
    if isinstance(model, CentreModel) and model.restarted:
        names = ", ".join(map(str, model.restarted))
        subject = f"clusters {names} were" if len(model.restarted) > 1 else f"cluster {names} was"
        warn(f"{subject} left with no rows, and started afresh away from init")


def warn_of_missed_limits(model: Model) -> None:
    if (limits := model.size_limits) is None:
        return
    stated = limits.stated(model.k, model.weights.sum())
    are_rows = np.array_equal(model.weights, model.sizes) and not limits.keeps_ties
    if not is_within(
        model.weights, limits._replace(balance=None).stated(model.k, 0) if are_rows else stated
    ):
        held = f"{model.weights.min():,.10g} to {model.weights.max():,.10g}"
        cause = (
            "no break parts equal values"
            if limits.keeps_ties
            else "no way was found to meet it with whole rows"
        )
        warn(f"the clusters hold {held}, which misses a size limit, as {cause}")


def warn_about(model: Model, k: int) -> None:
    """Tell the user where the result is not what was asked for."""
    if model.k < k:
        warn(
            f"k={k} is more than the number of distinct rows, so there are only {model.k} clusters"
        )
    warn_of_restarts(model)
    warn_of_missed_limits(model)
    if not model.converged:
        warn(f"the iteration was stopped after {model.steps} steps, before it had converged")
