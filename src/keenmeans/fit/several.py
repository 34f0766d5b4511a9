"""Fitting centres to rows that are in memory, dense or sparse."""

from dataclasses import replace

import numpy as np

from ..base.arrays import Array, Labels
from ..data.distinct import Distinct
from ..data.sources import Piece
from ..data.spec import Place, Spec
from ..lloyd.loop import Solution, Stopping, ascending, iterate, solution_of
from ..model.models import CentreModel, Model
from ..search.efforts import EFFORTS
from ..search.job import Job, Lead
from ..transform import unit_rows
from .dataset import Dataset, step_for
from .options import Options, Start
from .searching import search

MOST_STEPS = 300  # after a search, which leaves next to nothing to do
PATIENCE = 50  # steps; only rows without groups take more to reach a fixed point


def solve(
    distinct: Distinct, k: int, start: Start | None, options: Options
) -> tuple[Solution, Labels]:
    """A solution, and each distinct row's label by the step's numbers. `start` is transformed."""
    if start and 1 < k <= distinct.n:
        step = step_for(distinct, from_afar=True)
        return iterate(step, *start, keep_numbers=True), step.labels
    effort = EFFORTS[options.effort]
    if k == 1 or k >= distinct.n:
        k = min(k, distinct.n)
        lead = Lead(np.arange(distinct.n, dtype=np.int32) % k, 0.0)
    else:
        job = Job(distinct, k, effort, options.seed, options.approximate)
        lead = search(job.with_capped_weights())
    step = step_for(distinct, lead=lead)
    step.routing = lead.routing
    step.take(lead.labels, k)
    if k == 1 or lead.proven:
        means = step.moments().centers(step.transform.unit)
        order = ascending(step.transform.undo(means))
        return solution_of(means, step.moments(), order, True, 1), step.labels
    centers, stopping = (
        lead.centers,
        Stopping(MOST_STEPS, min(lead.gain, effort.last_gain), patience=PATIENCE),
    )
    if centers is None:
        centers = step.moments().centers(step.transform.unit)
    else:  # in their published order, the loop need not copy them
        centers = centers[ascending(step.transform.undo(centers))]
        centers = unit_rows(centers) if step.transform.unit else centers
    del lead
    return iterate(step, centers, stopping, False), step.labels


def centre_model(spec: Spec, solution: Solution, sizes: Array, exponent: int) -> CentreModel:
    """The model of a solution whose weights were divided by 2 ** exponent."""
    points = solution.centers
    with np.errstate(over="ignore"):
        scatter = np.ldexp(solution.scatter, exponent, out=solution.scatter)
        costs = scatter.sum(axis=1) * spec.objective.scatter_share
        weights = np.ldexp(solution.weights, exponent)
    optimal = len(points) == 1 or solution.exact
    ending, centers = (optimal, solution.converged, solution.steps), spec.transform.undo(points)
    return CentreModel(
        spec,
        centers,
        points,
        sizes,
        weights,
        costs,
        *ending,
        scatter,
        solution.restarted,
        routing=solution.routing,
    )


def label_weightless(model: CentreModel, labels: Labels, dataset: Dataset) -> tuple[Model, Labels]:
    """Label and count the rows that took no part, in place."""
    if model.sizes.sum() < len(labels):
        piece = Piece(dataset.distinct.rows.values[labels < 0], None, Place())
        labels[labels < 0] = found = model.label(piece, dataset.options.threads)
        model.sizes += np.bincount(found + 1, minlength=model.k + 1)[1:]
    return model, labels


def fit_rows(dataset: Dataset, k: int, start: Start | None) -> tuple[Model, Labels]:
    distinct, narrowing = dataset.distinct, dataset.narrowing
    transform = narrow = distinct.rows.transform
    if narrowing and narrow.mean is not None and narrow.deviation is not None:
        mean, deviation = narrowing.widen(narrow.mean), narrowing.widen(narrow.deviation, 1.0)
        transform = narrow._replace(mean=mean, deviation=deviation)
    if start:
        points = transform.to_points(start.centers)
        start = start._replace(centers=narrowing.narrow_points(points) if narrowing else points)
    solution, own = solve(distinct, k, start, dataset.options)
    labels, sizes = distinct.spread(own, np.argsort(solution.order).astype(np.int32))
    spec = dataset.spec._replace(transform=narrow)
    model = centre_model(spec, solution, sizes, distinct.exponent)
    label_weightless(model, labels, dataset)
    if narrowing:
        points = narrowing.widen(model.points)
        centers = points if model.centers is model.points else narrowing.widen(model.centers)
        spec = spec._replace(transform=transform)
        model = replace(model, spec=spec, centers=centers, points=points, narrowing=narrowing)
    return model, labels
