"""Fitting with outliers: search the rows that are not isolated, and then trim by the centres."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..base.arrays import Array, Floats, Labels
from ..data.rows import DenseRows
from ..distance.assigner import Assigner
from ..lloyd.loop import Stopping, iterate
from ..lloyd.rim import foreseen
from ..lloyd.trimmed import TrimmedStep
from ..model.models import CentreModel, Model
from ..model.trimming import trimming_of
from ..search.anneal.front import TOLERANCE
from ..transform import Transform
from .chunked import ROUNDING
from .dataset import Dataset, step_for
from .options import Start
from .screening import Scaler, furthest_from, is_stretched, quota_of, screened
from .several import MOST_STEPS, PATIENCE, centre_model

MOST_SEARCHES = 3
APART = 2  # reaches from any other centre, for a small cluster to be taken for outliers
SETTLING_WORK, FEWEST_SETTLING = 2e7, 3  # n · d · k of all the steps to a fixed point; steps
ONE_TRIMMING = Stopping(1, gain=1.0)  # which moves no centre

Fit: TypeAlias = Callable[[Dataset], tuple[Model, Any]]


class Trimmed(NamedTuple):
    """Each row has its nearest centre's label, and the outliers are the furthest."""

    model: Model
    labels: Labels
    step: TrimmedStep


def _patience(dataset: Dataset, k: int) -> int:
    """How many steps a fixed point is worth. Only rows without groups take more."""
    work = dataset.distinct.n * dataset.distinct.rows.d * k
    return int(np.clip(SETTLING_WORK / work, FEWEST_SETTLING, PATIENCE))


def _iterated(
    dataset: Dataset, model: Model, points: Floats, stopping: Stopping, keep_numbers: bool
) -> Trimmed:
    """Go on from a model, whose centres are now at these points."""
    distinct = dataset.distinct
    spec = dataset.spec._replace(transform=distinct.rows.transform)
    surcharged = partial(spec.surcharged, values=dataset.given)
    step = TrimmedStep(distinct, quota_of(dataset, model.k), step_for, surcharged)
    assert isinstance(model, CentreModel)
    step.routing = model.routing
    solution = iterate(step, points, stopping, keep_numbers)
    labels = np.append(np.argsort(solution.order), -1).astype(np.int32)[step.labels]
    sizes = np.bincount(labels + 1)[1:]
    restarted = tuple(sorted({*model.restarted, *solution.restarted}))
    solution = solution._replace(restarted=restarted, steps=model.steps + solution.steps - 1)
    if stopping is ONE_TRIMMING:
        solution = solution._replace(converged=model.converged)
    model = centre_model(spec, solution, sizes, step.kept.distinct.exponent)
    return Trimmed(model, labels, step)


def _without_far_clusters(dataset: Dataset, found: Trimmed) -> Floats | None:
    """The other centres, if some are spent on far rows that could be left out in place of others.

    What that brings back must cost less than a cluster has in excess of the usual spread, as one
    that holds two groups has.
    """
    model, picks = found.model, dataset.distinct.picks
    quota, is_kept = quota_of(dataset, model.k), ~found.step.is_outlier[picks]
    amounts = np.bincount(found.labels[picks], quota.amounts * is_kept, model.k)
    with np.errstate(all="ignore"):
        excess = np.max(model.costs - model.weights * np.median(model.costs / model.weights))
        brought_back = (
            model.weights * np.square(found.step.reach) * model.spec.objective.scatter_share
        )
    small = np.flatnonzero((amounts <= quota.most) & (brought_back < excess))
    if not 0 < len(small) < model.k:
        return None
    others = Assigner(np.delete(model.points, small, axis=0))
    rows = DenseRows(model.points[small], Transform(), 1)
    far = small[others.nearest_with_distances(rows)[1] > APART * found.step.reach]
    far = far[np.argsort(amounts[far], kind="stable")]
    far = far[np.cumsum(amounts[far]) <= quota.most]
    return np.delete(model.points, far, axis=0) if len(far) else None


def _searched(dataset: Dataset, is_outlier: Array, start: Start | None, fit: Fit) -> Trimmed:
    """The best of a search, and of any more that its result calls for, trimmed once."""
    best = None
    for _ in range(MOST_SEARCHES):
        model = fit(dataset.without(is_outlier))[0]
        found = _iterated(dataset, model, model.points, ONE_TRIMMING, start is not None)
        if best is not None and not found.model.cost < best.model.cost:
            break
        best = found
        if start is not None or (points := _without_far_clusters(dataset, found)) is None:
            break
        is_outlier = furthest_from(points, dataset, quota_of(dataset, model.k))
    assert best is not None
    return best


def _settled(dataset: Dataset, k: int, start: Start | None, fit: Fit) -> Trimmed:
    """Until the outliers are those that the centres, the scale and any imputed values ignore."""
    scaled, is_outlier = screened(scaler := Scaler(dataset, k), k, start)
    found = _searched(scaled, is_outlier, start, fit)
    searched_under, patience = found.step.transform, _patience(scaled, k)
    learns = dataset.options.scale or dataset.spec.fill is not None  # from the kept rows
    gain = ROUNDING if patience > FEWEST_SETTLING else TOLERANCE  # as annealing stops on large data
    stopping = Stopping(MOST_STEPS, gain, patience=patience)
    stopping = start.stopping._replace(gain=ROUNDING) if start else stopping
    for _ in range(patience if learns else 1):
        if np.array_equal(found.step.is_outlier, is_outlier):
            break
        before = found.step.transform
        guess = None if start else foreseen(found.step)
        is_outlier, points = guess or (found.step.is_outlier, found.model.points)
        if learns:
            after = (scaled := scaler.ignoring(is_outlier)).distinct.rows.transform
            if is_stretched(searched_under, after):
                found, searched_under = _searched(scaled, is_outlier, start, fit), after
                continue
            points = after.to_points(before.undo(points)) if dataset.options.scale else points
        found = _iterated(scaled, found.model, points, stopping, start is not None)
    return found


def fit_trimmed(dataset: Dataset, k: int, start: Start | None, fit: Fit) -> tuple[Model, Labels]:
    found = _settled(dataset, k, start, fit)
    model, labels = found.model, found.labels
    reach = float(model.spec.objective.reported(np.array(found.step.reach)))
    weights = dataset.source.whole().weights
    trimming = trimming_of(
        dataset.options.outliers, reach, found.step.is_outlier, labels, weights, model.k
    )
    return replace(model, trimming=trimming, optimal=not model.cost), labels
