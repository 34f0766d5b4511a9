"""Fitting a coreset whose rows are gone, and taking a model's clusters as clumps of one."""

import numpy as np

from ..base.arrays import Floats, Labels, plain
from ..data.spec import Spec
from ..exact.classes import CENTER, HIGH, LIMIT, LOW
from ..exact.ordered import solve_unsorted
from ..lloyd.loop import ascending, solution_of
from ..lloyd.moments import Moments, add_moments, moments_from_sums, new_sums
from ..model.models import CentreModel, CutModel, Model
from ..objectives import SQUARED
from ..search.coreset import Coreset, rescaled, sums_by_label
from ..transform import Transform
from .chunked import distinct_clumps
from .encoding import standardising
from .options import Options, Start
from .several import centre_model, solve


def moments_of_means(coreset: Coreset, labels: Labels, anchors: Floats) -> Moments:
    """Without the errors within the clumps."""
    sums, rows = new_sums(*anchors.shape), np.arange(len(labels), dtype=np.int32)
    add_moments(
        plain(coreset.points), rows, coreset.weights.copy(), labels, anchors.copy(), 1.0, sums
    )
    return moments_from_sums(sums, anchors, 1.0)


def moments_of(coreset: Coreset, labels: Labels, anchors: Floats) -> Moments:
    moments = moments_of_means(coreset, labels, anchors)
    return moments._replace(
        errors=moments.errors + sums_by_label(coreset.errors, labels, len(anchors))
    )


def scaling_of(coreset: Coreset) -> Transform:
    whole = moments_of(coreset, np.zeros(len(coreset.points), np.int32), coreset.points[:1])
    return standardising(Transform(), whole)


def clumps_of(model: Model) -> Coreset:
    """One clump for each cluster."""
    points, weights = model.points, model.weights
    errors = model.scatter if isinstance(model, CentreModel) else model.costs[:, None]
    if model.spec.transform.unit:  # the mean of unit rows lies inside the sphere
        points = points * (1 - errors.sum(axis=1) / 2 / weights)[:, None]
        about_means = errors.sum(axis=1) - weights * np.square(points - model.points).sum(axis=1)
        errors = (
            errors * (np.maximum(about_means, 0) / np.maximum(errors.sum(axis=1), 5e-324))[:, None]
        )
    return Coreset(int(model.sizes.sum()), points, weights, model.sizes.astype(np.float64), errors)


def as_classes(
    model: CentreModel, lows: Floats, highs: Floats, limits: Floats | None = None
) -> CutModel:
    """A model of ascending centres in one column as classes, with about these ranges."""
    centers, undo = model.centers[:, 0], model.spec.transform.undo
    if limits is None:
        limits = undo(model.points[:-1] / 2 + model.points[1:] / 2)[:, 0]
    limits = np.append(np.clip(limits, centers[:-1], np.nextafter(centers[1:], -np.inf)), np.inf)
    lows = np.clip(lows, np.append(-np.inf, np.nextafter(limits[:-1], np.inf)), centers)
    lows, highs = (
        np.where(model.sizes == 1, centers, ends)
        for ends in (lows, np.clip(highs, centers, limits))
    )
    totals = model.sizes, model.weights, model.costs, model.optimal, model.converged, model.steps
    return CutModel(
        model.spec,
        model.centers,
        model.points,
        *totals,
        lows,
        highs,
        limits,
        means=model.means,
        names=model.names,
    )


def fit_clumps(
    coreset: Coreset, spec: Spec, k: int, start: Start | None, options: Options
) -> Model:
    """The model of the rows that the clumps stand for. Their points are yet to be standardised."""
    scaling = scaling_of(coreset) if options.scale else Transform()
    scaling = scaling._replace(importance=spec.transform.importance).emphasised()
    coreset = rescaled(coreset, scaling, True)
    spec = spec._replace(
        transform=spec.transform._replace(mean=scaling.mean, deviation=scaling.deviation)
    )
    transform = spec.transform
    is_column = coreset.points.shape[1] == 1 and spec.objective.exact and not start
    if is_column:
        table = solve_unsorted(SQUARED, coreset.points[:, 0], coreset.weights, k)
        points, ending = table[CENTER][:, None], (True, 1)
        labels = np.searchsorted(table[LIMIT], coreset.points[:, 0]).astype(np.int32)
    else:
        distinct = distinct_clumps(coreset, transform.unit, options.threads)
        start = start and start._replace(centers=transform.to_points(start.centers))
        found, own = solve(distinct, k, start, options)
        order = np.arange(len(found.centers)) if start else ascending(transform.undo(found.centers))
        labels = distinct.spread(own, np.argsort(found.order[order]).astype(np.int32))[0]
        points, ending = found.centers[order], (found.converged, found.steps)
    solution = solution_of(
        points, moments_of(coreset, labels, points), np.arange(len(points)), *ending
    )
    model = centre_model(spec, solution, np.bincount(labels, coreset.sizes).astype(np.int64), 0)
    if not is_column:
        return model
    model.optimal = model.k == 1 or not coreset.errors.any()
    return as_classes(model, *transform.undo(table[[LOW, HIGH]].reshape(-1, 1)).reshape(2, -1))
