"""Fitting under size limits that a fit without them has missed."""

import copy
import zlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ..base.arrays import Floats, Indices, Labels, tally_by, total_of
from ..base.errors import InputError
from ..data.opening import rows_of
from ..exact.banded import banded_cuts
from ..exact.ordered import tabulate
from ..model.limits import ImpossibleLimitsError
from ..model.models import CutModel, Model
from .column import rescaled_column
from .dataset import Dataset
from .options import Start
from .priced import fit_priced, level_for

LARGE_CELLS = 1 << 20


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
    return rescaled_column(model, dataset)


def _fit_whole_values(dataset: Dataset, k: int, bounds: Floats, counted: Floats) -> CutModel:
    """Classes that never part equal values, as no break could."""
    rows = np.flatnonzero(counted)
    values, places = np.unique(dataset.source.whole().values[rows, 0], return_inverse=True)
    values, weights = values.astype(np.float64), tally_by(places, counted[rows])
    amounts, band, k = weights, bounds[:, 0], min(k, len(values))
    if dataset.options.limits and dataset.options.limits.is_equal and weights.max() > band[1]:
        band = np.full(2, level_for(weights, k))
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


def _hastened(dataset: Dataset) -> Dataset:
    """Equal sizes nearly always bind, so on large data the fit without them is only a start."""
    if dataset.is_exact or dataset.distinct.n * dataset.d < LARGE_CELLS:
        return dataset
    hasty = copy.copy(dataset)
    hasty.options = dataset.options._replace(effort="start")
    return hasty


def _checksum_if_parted(model: Model, labels: Any, dataset: Dataset) -> int | None:
    if labels is None or not (
        dataset.is_exact or dataset.distinct.n < len(dataset.distinct.members)
    ):
        return None
    predicted = model.predict(dataset.source, dataset.options.threads)
    return None if np.array_equal(predicted, labels) else zlib.crc32(predicted)


def fit_limited(
    dataset: Dataset,
    k: int,
    start: Start | None,
    fit_unlimited: Callable[[Dataset], tuple[Model, Any]],
) -> tuple[Model, Any]:
    limits = dataset.options.limits
    counted = counted_weights(dataset)
    weighted = dataset.source.weighted
    assert limits is not None
    if not (total := total_of(counted)) < np.inf:
        raise InputError(limits.setting, " needs weights whose sum float64 can hold")
    if k > (rows := np.count_nonzero(counted)):
        raise ImpossibleLimitsError(
            f"k={k} is more than the {rows} rows that ", limits.setting, " can share out"
        )
    bounds = limits.bounds(k, total, float(counted.max()) if weighted else None)
    if limits.most is not None and (lightest := counted[counted > 0].min()) > limits.most.min():
        cause = f" cannot be met: no cluster is empty, and the lightest row weighs {lightest:,.10g}"
        raise ImpossibleLimitsError(limits._replace(balance=None, least=None).setting, cause)
    model, labels = fit_unlimited(_hastened(dataset) if limits.is_equal and not start else dataset)
    held = np.append(model.weights, np.zeros(k - model.k))
    needed = bounds.copy()
    needed[0] *= limits.balance is not None or limits.least is not None
    if k > 1 and not is_within(held, needed):
        if limits.keeps_ties:
            model, labels = _fit_whole_values(dataset, k, bounds, counted), None
        elif dataset.is_exact and not (weighted or start) and (bounds == bounds[:, :1]).all():
            model, labels = _fit_banded(dataset, k, bounds, counted)
        elif dataset.spec.objective.lloyd:
            model, labels = fit_priced(dataset, model, labels, start, bounds, counted)
        else:
            raise InputError(
                dataset.spec.objective.setting,
                " takes limits only without weights, and the same for all",
            )
        model.optimal &= isinstance(model, CutModel) or not model.cost
        model.parted = _checksum_if_parted(model, labels, dataset)
    return replace(model, size_limits=limits.for_first(model.k)), labels


def is_within(weights: Floats, bounds: Floats) -> bool:
    return bool(np.all((weights >= bounds[0] * (1 - 1e-12)) & (weights <= bounds[1] * (1 + 1e-12))))
