"""Fitting several columns that are in memory, dense or sparse."""

from typing import Any

import numpy as np

from ..base.arrays import Array, Floats, Labels
from ..data.distinct import spread_labels
from ..data.rows import Rows
from ..data.spec import Spec
from ..lloyd.dense import Dense
from ..lloyd.loop import Solution, solve
from ..lloyd.moments import Moments
from ..model.models import Model, rows_of
from ..transform import Transform
from .options import Options, Start


def standardising(transform: Transform, whole: Moments) -> Transform:
    """Add standardisation, given the moments of all the rows as one cluster."""
    deviation = np.sqrt(whole.errors[0] / whole.weights[0])
    if not np.all((deviation < 1e140) & ((deviation > 1e-140) | (whole.offsets[0] == 0))):
        raise ValueError(
            "scale=True cannot standardise a column whose spread is beyond 1e140 or below 1e-140: "
            f"the standard deviations run from {deviation.min()} to {deviation.max()}"
        )
    return transform._replace(
        mean=whole.centers(False)[0], deviation=np.where(deviation > 0, deviation, 1.0)
    )


def transformed_start(start: Start | None, spec: Spec) -> Start | None:
    return start and start._replace(centers=spec.transform.apply(start.centers))


def model_of_solution(spec: Spec, solution: Solution, sizes: Array, exponent: int) -> Model:
    """The model of a solution whose weights were divided by 2 ** exponent."""
    points, moments = solution.centers, solution.moments
    with np.errstate(over="ignore"):
        errors = np.ldexp(moments.errors_around(points), exponent - (spec.objective == "cosine"))
        costs, weights = errors.sum(axis=1), np.ldexp(moments.weights, exponent)
    optimal = len(points) == 1 or not (moments.errors.any() or moments.offsets.any())
    return Model(
        spec, spec.transform.undo(points), points, sizes, weights, costs, errors, None,
        optimal, solution.converged, solution.steps,
    )  # fmt: skip


class Prepared:
    """Checked rows, merged and transformed once, to be fitted with any k."""

    def __init__(
        self,
        values: Any,
        weights: Floats | None,
        missing: Array | None,
        spec: Spec,
        options: Options,
    ) -> None:
        if missing is not None:
            weights = np.where(missing, 0.0, 1.0 if weights is None else weights)
        rows = rows_of(values, spec, options.threads)
        self.problem: Any
        if isinstance(rows, Rows):
            self.problem = Dense(rows, weights, options.threads)
        else:
            from ..search.sparse_search import Sparse

            self.problem = Sparse(rows, weights, options.threads)
        if options.scale:
            whole = self.problem.moments(np.zeros(self.problem.n, np.int32), 1)
            spec = spec._replace(transform=standardising(spec.transform, whole))
            self.problem.rows = rows_of(values, spec, options.threads)
        self.values, self.missing, self.spec, self.options = values, missing, spec, options

    def fit(self, k: int, start: Start | None = None) -> tuple[Model, Labels]:
        solution = solve(self.problem, k, transformed_start(start, self.spec), self.options)
        distinct = self.problem.distinct
        labels, sizes = np.empty_like(distinct.places), np.zeros(len(solution.centers), np.int64)
        spread_labels(solution.labels, distinct.places, labels, sizes)
        if sizes.sum() < len(labels):
            weightless = labels < 0 if self.missing is None else (labels < 0) & ~self.missing
            rows = rows_of(self.values[weightless], self.spec, self.options.threads)
            labels[weightless] = rows.nearest(solution.centers)
            sizes += np.bincount(labels[weightless], minlength=len(sizes))
        return model_of_solution(self.spec, solution, sizes, distinct.exponent), labels
