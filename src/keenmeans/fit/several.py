"""Fitting centres to rows that are in memory, dense or sparse."""

import numpy as np

from ..base.arrays import Array, Labels
from ..data.distinct import Distinct, spread_labels
from ..data.sources import Piece
from ..data.spec import Place, Spec
from ..lloyd.dense import DenseStep
from ..lloyd.loop import Solution, Stopping, iterate
from ..lloyd.sparse import SparseStep
from ..model.models import CentreModel, Model
from ..search.race import search
from ..search.sparse_search import SparseSearch
from .dataset import Dataset, step_for
from .options import Options, Start

MOST_STEPS = 300  # after a search, which leaves next to nothing to do


def solve(
    distinct: Distinct, k: int, start: Start | None, options: Options
) -> tuple[Solution, Labels]:
    """A solution, and each distinct row's label by the step's own numbers."""
    step, transform, accept = step_for(distinct), distinct.rows.transform, False
    if start and 1 < k <= distinct.n:
        return iterate(step, transform.apply(start.centers), start.stopping, True), step.labels
    if k == 1 or k >= distinct.n:
        step.take(np.arange(distinct.n, dtype=np.int32) % k, min(k, distinct.n))
    elif isinstance(step, DenseStep):
        accept = search(step, k, options.effort, options.seed)
    elif isinstance(step, SparseStep):
        step.take(SparseSearch(step).search(k, options.effort, options.seed), k)
        accept = options.effort == "fast"
    centers = step.moments().centers(transform.unit)
    if k == 1:
        return Solution(centers, step.moments(), np.arange(1), True, 1), step.labels
    return iterate(step, centers, Stopping(MOST_STEPS, gain=accept), False), step.labels


def centre_model(spec: Spec, solution: Solution, sizes: Array, exponent: int) -> CentreModel:
    """The model of a solution whose weights were divided by 2 ** exponent."""
    points, moments = solution.centers, solution.moments
    with np.errstate(over="ignore"):
        scatter = np.ldexp(moments.errors_around(points), exponent)
        costs = scatter.sum(axis=1) * spec.objective.scatter_share
        weights = np.ldexp(moments.weights, exponent)
    optimal = len(points) == 1 or not (moments.errors.any() or moments.offsets.any())
    ending, centers = (optimal, solution.converged, solution.steps), spec.transform.undo(points)
    return CentreModel(spec, centers, points, sizes, weights, costs, *ending, scatter)


def fit_rows(dataset: Dataset, k: int, start: Start | None) -> tuple[Model, Labels]:
    distinct = dataset.distinct
    solution, own = solve(distinct, k, start, dataset.options)
    labels, sizes = np.empty_like(distinct.places), np.zeros(len(solution.centers), np.int64)
    numbered = np.empty_like(own)
    spread_labels(np.argsort(solution.order).astype(np.int32), own, numbered, sizes.copy())
    spread_labels(numbered, distinct.places, labels, sizes)
    spec = dataset.spec._replace(transform=distinct.rows.transform)
    model = centre_model(spec, solution, sizes, distinct.exponent)
    if sizes.sum() < len(labels):  # some rows are missing or weightless
        piece = Piece(distinct.rows.values[labels < 0], None, Place())
        labels[labels < 0] = found = model.label(piece, dataset.options.threads)
        sizes += np.bincount(found + 1, minlength=model.k + 1)[1:]
    return model, labels
