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
from ..lloyd.trimmed import TrimmedStep
from ..model.models import CentreModel, Model
from ..model.trimming import trimming_of
from ..transform import Transform
from .chunked import ROUNDING
from .dataset import Dataset, step_for
from .options import Start
from .screening import Scaler, furthest_from, is_stretched, quota_of, screened
from .several import MOST_STEPS, PATIENCE, centre_model

MOST_SEARCHES = 3
APART = 2  # reaches from any other centre, for a small cluster to be taken for outliers
SETTLING_WORK, FEWEST_SETTLING = 2e7, 3  # n · d · k of all the steps to a fixed point; steps

Fit: TypeAlias = Callable[[Dataset], tuple[Model, Any]]


class Trimmed(NamedTuple):
    """Each row has its nearest centre's label, and the outliers are the furthest."""

    model: Model
    labels: Labels
    is_outlier: Array
    reach: float  # between points


def _patience(dataset: Dataset, k: int) -> int:
    """How many steps a fixed point is worth. Only rows without groups take more."""
    work = dataset.distinct.n * dataset.distinct.rows.d * k
    return int(np.clip(SETTLING_WORK / work, FEWEST_SETTLING, PATIENCE))


def _iterated(dataset: Dataset, model: Model, start: Start | None) -> Trimmed:
    """From a model's centres, which may have had another scale."""
    distinct, before = dataset.distinct, model.spec.transform
    spec, points = dataset.spec._replace(transform=distinct.rows.transform), model.points
    if before.deviation is not spec.transform.deviation:
        points = spec.transform.to_points(model.centers)
    surcharged = partial(spec.surcharged, values=dataset.given)
    step = TrimmedStep(distinct, quota_of(dataset, model.k), step_for, surcharged)
    assert isinstance(model, CentreModel)
    step.routing = model.routing
    stopping = Stopping(MOST_STEPS, ROUNDING, patience=_patience(dataset, model.k))
    stopping = start.stopping._replace(gain=ROUNDING) if start else stopping
    solution = iterate(step, points, stopping, keep_numbers=start is not None)
    labels = np.append(np.argsort(solution.order), -1).astype(np.int32)[step.labels]
    sizes = np.bincount(labels + 1)[1:]
    restarted = tuple(sorted({*model.restarted, *solution.restarted}))
    solution = solution._replace(restarted=restarted, steps=model.steps + solution.steps - 1)
    model = centre_model(spec, solution, sizes, step.kept.distinct.exponent)
    return Trimmed(model, labels, step.is_outlier, step.reach)


def _without_far_clusters(dataset: Dataset, found: Trimmed) -> Floats | None:
    """The other centres, if some are spent on far rows that could be left out in place of others.

    What that brings back must cost less than a cluster has in excess of the usual spread, as one
    that holds two groups has.
    """
    model, picks = found.model, dataset.distinct.picks
    quota, is_kept = quota_of(dataset, model.k), ~found.is_outlier[picks]
    amounts = np.bincount(found.labels[picks], quota.amounts * is_kept, model.k)
    with np.errstate(all="ignore"):
        excess = np.max(model.costs - model.weights * np.median(model.costs / model.weights))
        brought_back = model.weights * np.square(found.reach) * model.spec.objective.scatter_share
    small = np.flatnonzero((amounts <= quota.most) & (brought_back < excess))
    if not 0 < len(small) < model.k:
        return None
    others = Assigner(np.delete(model.points, small, axis=0))
    rows = DenseRows(model.points[small], Transform(), 1)
    far = small[others.own_distances(rows, others.nearest(rows)) > APART * found.reach]
    far = far[np.argsort(amounts[far], kind="stable")]
    far = far[np.cumsum(amounts[far]) <= quota.most]
    return np.delete(model.points, far, axis=0) if len(far) else None


def _searched(dataset: Dataset, is_outlier: Array, start: Start | None, fit: Fit) -> Trimmed:
    """The best of a search, and of any more that its result calls for. All have one scale."""
    best = None
    for _ in range(MOST_SEARCHES):
        model = fit(dataset.without(is_outlier))[0]
        found = _iterated(dataset, model, start)
        if best is not None and not found.model.cost < best.model.cost:
            break
        best = found
        if start is not None or (points := _without_far_clusters(dataset, found)) is None:
            break
        is_outlier = furthest_from(points, dataset, quota_of(dataset, model.k))
    assert best is not None
    return best


def fit_trimmed(dataset: Dataset, k: int, start: Start | None, fit: Fit) -> tuple[Model, Labels]:
    scaler = Scaler(dataset, k)
    scaled, is_outlier = screened(scaler, k, start)
    found, searched_under = (
        _searched(scaled, is_outlier, start, fit),
        scaled.distinct.rows.transform,
    )
    learns = dataset.options.scale or dataset.spec.fill is not None
    for _ in range(_patience(scaled, k) * learns):
        if np.array_equal(found.is_outlier, is_outlier):
            break
        scaled = scaler.ignoring(is_outlier := found.is_outlier)
        if is_stretched(searched_under, scaled.distinct.rows.transform):
            found = _searched(scaled, is_outlier, start, fit)
            searched_under = scaled.distinct.rows.transform
        else:
            found = _iterated(scaled, found.model, start)
    model, labels = found.model, found.labels
    reach = float(model.spec.objective.reported(np.array(found.reach)))
    weights = dataset.source.whole().weights
    trimming = trimming_of(
        dataset.options.outliers, reach, found.is_outlier, labels, weights, model.k
    )
    return replace(model, trimming=trimming, optimal=not model.cost), labels
