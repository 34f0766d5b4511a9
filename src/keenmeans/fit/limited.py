"""Fitting under size limits that a fit without them has missed."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ..base.arrays import Floats, Indices, Labels, plain, tally_by
from ..base.errors import InputError
from ..data.opening import rows_of
from ..data.sparse_rows import SparseRows
from ..exact.banded import banded_cuts
from ..exact.ordered import tabulate
from ..lloyd.dealing import deal
from ..lloyd.limited import LimitedStep, Pieces
from ..lloyd.loop import Solution, ascending, solution_of
from ..model.models import CutModel, Model
from ..search.under_limits import LIMITED_PLANS, SETTLED_CELLS, converge, search_under_limits
from .chunked import ROUNDING
from .column import standardised_column
from .dataset import Dataset
from .limits import ImpossibleLimitsError
from .options import Start
from .several import centre_model, label_weightless

MOST_MADE_DENSE_FOR_LIMITS = 1 << 28  # cells


def counted_weights(dataset: Dataset) -> Floats:
    """Each input row's weight, which is 0 if it is missing."""
    values, weights, place = dataset.source.whole()
    missing = rows_of(values, dataset.spec.transform, dataset.options.threads).find_missing(
        dataset.spec, place
    )
    weights = np.ones(values.shape[0]) if weights is None else weights
    return weights if missing is None else np.where(missing, 0.0, weights)


def cut_model_of(
    dataset: Dataset, ordered: Floats, weights: Floats, cuts: Indices, optimal: bool
) -> CutModel:
    """The model of any classes of ascending values. Equal ones may be on both sides of a cut."""
    spec, undo = dataset.spec, dataset.spec.transform.undo
    table = tabulate(spec.objective, spec.transform.apply(ordered), weights, cuts)
    lows, highs = ordered[cuts[:-1]], ordered[cuts[1:] - 1]
    limits = np.append(highs[:-1] / 2 + lows[1:] / 2, np.inf)
    limits[:-1] = np.where(limits[:-1] < lows[1:], limits[:-1], highs[:-1])
    model = CutModel.of_table(spec, table, np.diff(cuts))
    centers = np.clip(undo(model.points), lows[:, None], highs[:, None])
    model = replace(model, centers=centers, lows=lows, highs=highs, limits=limits, optimal=optimal)
    return standardised_column(model, dataset) if dataset.options.scale else model


def _fit_whole_values(dataset: Dataset, k: int, bounds: Floats, counted: Floats) -> CutModel:
    """Classes that never part equal values, as no break could."""
    rows = np.flatnonzero(counted)
    values, places = np.unique(dataset.source.whole().values[rows, 0], return_inverse=True)
    values, weights = values.astype(np.float64), tally_by(places, counted[rows])
    amounts, band, k = weights, bounds[:, 0], min(k, len(values))
    if dataset.options.limits and dataset.options.limits.balance and weights.max() > band[1]:
        band = np.full(2, _level(weights, k))
        amounts = np.minimum(weights, band[1])
    spec, shares = dataset.spec, np.maximum(weights / weights.max(), 1e-100)
    cuts, _ = banded_cuts(spec.objective, spec.transform.apply(values), shares, amounts, k, band)
    model = cut_model_of(dataset, values, weights, cuts, False)
    labels = model.predict(dataset.source, dataset.options.threads)
    return replace(model, sizes=np.bincount(labels + 1, minlength=k + 1)[1:])


def _fit_banded(dataset: Dataset, k: int, bounds: Floats, counted: Floats) -> tuple[Model, Labels]:
    values, rows = dataset.source.whole().values[:, 0], np.flatnonzero(counted)
    rows = rows[np.argsort(values[rows], kind="stable")]
    ordered, n = values[rows].astype(np.float64), len(rows)
    points = dataset.spec.transform.apply(ordered)
    ones = np.ones(n)
    cuts, proven = banded_cuts(dataset.spec.objective, points, ones, ones, k, bounds[:, 0])
    labels = np.full(len(values), -1, np.int32)
    labels[rows] = np.repeat(np.arange(k), np.diff(cuts))
    return cut_model_of(dataset, ordered, ones, cuts, proven), labels


def _level(weights: Floats, k: int) -> float:
    """What each cluster holds if rows that are heavier than that count as just so heavy."""
    ordered = np.sort(weights)
    heaviest, rests = ordered[::-1][: k - 1], np.append(0, np.cumsum(ordered))[::-1]
    levels = rests[: len(heaviest) + 1] / (k - np.arange(len(heaviest) + 1))
    return float(levels[np.argmax(np.append(heaviest, 0) <= levels)])


def _step_for(dataset: Dataset, bounds: Floats, counted: Floats) -> tuple[LimitedStep, Floats]:
    """The step, and what each input row counts for in it."""
    distinct, limits, k = dataset.distinct, dataset.options.limits, bounds.shape[1]
    rows, amounts = distinct.rows, distinct.weights
    assert limits is not None
    if isinstance(rows, SparseRows) and distinct.n * rows.d > MOST_MADE_DENSE_FOR_LIMITS:
        raise InputError(
            limits.setting,
            f" needs dense rows, and {distinct.n:,} × {rows.d:,} are too many to make dense",
        )
    points = np.empty((distinct.n, rows.d), distinct.read(slice(1)).dtype)
    rows.each_chunk(lambda span: np.copyto(points[span], distinct.read(span)), distinct.n)
    if limits.balance and dataset.source.weighted and counted.max() > bounds[1].max():
        counted = np.minimum(counted, level := _level(counted, k))
        amounts = np.add.reduceat(counted[distinct.members], distinct.starts[:-1])
        bounds = np.full((2, k), level)
    step = LimitedStep(
        points, distinct.weights, amounts, bounds / counted.sum(), rows.transform, rows.threads
    )
    if not dataset.source.weighted:  # whole numbers of rows must stay exact
        step.bounds = np.ldexp(bounds, -distinct.exponent)
    return step, counted


def _fit_priced(
    dataset: Dataset, free: Model, start: Start | None, bounds: Floats, counted: Floats
) -> tuple[Model, Labels]:
    distinct, options, k = dataset.distinct, dataset.options, bounds.shape[1]
    (step, counted), transform = _step_for(dataset, bounds, counted), distinct.rows.transform
    if free.k > 1 and not 1e-140 < np.ptp(free.points, axis=0).max() < 1e140:
        raise ValueError(
            "size limits need squared distances that float64 can hold; rescale the data"
        )
    is_uniform, gain = (bounds == bounds[:, :1]).all(), LIMITED_PLANS[options.effort][2]
    if start:
        centers, gain = transform.to_points(start.centers), 0.0
    else:
        by_size = np.argsort(np.resize(free.weights, k), kind="stable")
        by_limit = np.argsort(
            np.argsort(np.minimum(bounds, counted.sum()).sum(axis=0), kind="stable")
        )
        centers = transform.to_points(free.centers)[by_size[by_limit] % free.k]
        step, centers = search_under_limits(step, centers, options.effort, options.seed)
        gain = 0.0 if step.points.size <= SETTLED_CELLS and options.effort != "fast" else gain
    solution = converge(step, centers, gain or ROUNDING)
    order = (
        ascending(transform.undo(solution.centers)) if is_uniform and not start else np.arange(k)
    )
    pieces = step.pieces._replace(labels=np.argsort(order).astype(np.int32)[step.pieces.labels])
    points = solution.centers[order]
    prices = step.parting_prices()[order]
    labels = deal(distinct, pieces, counted if dataset.source.weighted else None)
    if dataset.source.weighted and len(pieces.rows) > distinct.n:
        solution = _remeasured(dataset, step, labels, points)
    else:
        solution = solution._replace(
            centers=points, weights=solution.weights[order], scatter=solution.scatter[order]
        )
    spec = dataset.spec._replace(transform=transform)
    sizes = np.bincount(labels + 1, minlength=k + 1)[1:]
    if not sizes.all():
        raise ValueError(f"the size limits leave one of the k={k} clusters without a whole row")
    model = replace(
        centre_model(spec, solution, sizes, distinct.exponent), prices=prices, restarted=()
    )
    return label_weightless(model, labels, dataset)


def _remeasured(dataset: Dataset, step: LimitedStep, labels: Labels, points: Floats) -> Solution:
    """The clusters of whole rows, about centres that shared rows have set."""
    distinct, given = dataset.distinct, dataset.source.whole().weights
    assert given is not None
    rows = np.repeat(np.arange(distinct.n, dtype=np.int32), np.diff(distinct.starts))
    shares = np.ldexp(given[distinct.members], -distinct.exponent) / distinct.weights[rows]
    step.pieces, step.centers = Pieces(rows, labels[distinct.members], shares), plain(points)
    return solution_of(points, step.moments(), np.arange(len(points)), True, step.steps)


def fit_limited(
    dataset: Dataset, k: int, start: Start | None, fit_unlimited: Callable[[], tuple[Model, Any]]
) -> tuple[Model, Any]:
    limits = dataset.options.limits
    counted = counted_weights(dataset)
    weighted = dataset.source.weighted
    assert limits is not None
    if not (total := float(counted.sum())) < np.inf:
        raise InputError(limits.setting, " needs weights whose sum float64 can hold")
    if k > (rows := np.count_nonzero(counted)):
        raise ImpossibleLimitsError(
            f"k={k} is more than the {rows} rows that ", limits.setting, " can share out"
        )
    bounds = limits.bounds(k, total, float(counted.max()) if weighted else None)
    model, labels = fit_unlimited()
    held = np.append(model.weights, np.zeros(k - model.k))
    needed = (
        bounds if limits.balance or limits.least is not None else np.array([np.zeros(k), bounds[1]])
    )
    if k > 1 and not is_within(held, needed):
        if limits.keeps_ties:
            model, labels = _fit_whole_values(dataset, k, bounds, counted), None
        elif dataset.is_exact and not (weighted or start) and (bounds == bounds[:, :1]).all():
            model, labels = _fit_banded(dataset, k, bounds, counted)
        elif dataset.spec.objective.lloyd:
            model, labels = _fit_priced(dataset, model, start, bounds, counted)
        else:
            raise InputError(
                dataset.spec.objective.setting,
                " takes limits only without weights, and the same for all",
            )
        model.optimal &= isinstance(model, CutModel) or not model.cost
    return replace(
        model, bounds=np.minimum(bounds, total) / total if model.k == k else None
    ), labels


def is_within(weights: Floats, bounds: Floats) -> bool:
    return bool(np.all((weights >= bounds[0] * (1 - 1e-12)) & (weights <= bounds[1] * (1 + 1e-12))))
