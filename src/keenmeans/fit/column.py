"""Fitting one column: from the exact solver's classes to a model in the data's own units."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np

from ..base.arrays import Floats, plain
from ..base.errors import InputError, Setting
from ..data.sources import ArraySource, Piece, Source
from ..data.spec import Spec
from ..exact.classes import label_values, widen_ranges
from ..model.models import CutModel
from ..objectives import SQUARED
from .column_solvers import Classes, solve_in_chunks, solve_in_memory
from .dataset import Dataset

Solver: TypeAlias = Callable[[Source, Spec, int], Classes]


def measure_classes(piece: Piece, spec: Spec, limits: Floats, in_points: bool = True) -> Floats:
    """Each class's range of weighty values before the transform, and its number of rows."""
    found = np.repeat([[np.inf], [-np.inf], [0.0]], len(limits), axis=1)
    for _, _, rows, weights in piece.blocks(spec):
        values, labels = plain(rows[:, 0]), np.empty(len(rows), np.int32)
        points = plain(spec.transform.apply(values)) if spec.transform.log and in_points else values
        label_values(points, limits, labels)
        found[2] += np.bincount(labels, minlength=len(limits))
        if weights is not None:
            values, labels = plain(values[weights > 0]), labels[weights > 0]
        widen_ranges(values, labels, found)
    return found


def merge_measures(parts: Sequence[Floats]) -> Floats:
    lows, highs, sizes = np.stack(parts, axis=1)
    return np.array([lows.min(axis=0), highs.max(axis=0), sizes.sum(axis=0)])


def _in_own_units(model: CutModel, source: Source) -> CutModel:
    """Count each class's rows, and undo any log, by one more pass."""
    measure = partial(measure_classes, spec=model.spec, limits=model.limits)
    (lows, highs, sizes), undo = source.fold(measure, merge_measures), model.spec.transform.undo
    limits = np.clip(undo(model.limits), highs, np.append(np.nextafter(lows[1:], -np.inf), np.inf))
    centers = np.clip(undo(model.points), lows[:, None], highs[:, None])
    sizes = sizes.astype(np.int64)
    return replace(model, centers=centers, sizes=sizes, lows=lows, highs=highs, limits=limits)


def _mean_and_variance(model: CutModel, source: Source) -> tuple[float, float]:
    if source.weighted or model.spec.objective != SQUARED:
        solve = solve_in_memory if source.in_memory else solve_in_chunks
        if source.in_memory and (weights := source.whole().weights) is not None:
            source = ArraySource(source.header, weights / weights.max(), 1)  # lest they overflow
        spec = model.spec._replace(objective=SQUARED)
        model = CutModel.of_table(spec, solve(source, spec, 1)[0], np.zeros(1))
    offsets, variances = model.spreads(model.costs[:, None])
    return float(model.points[0, 0] - offsets[0, 0]), float(variances[0])


def rescaled_column(model: CutModel, dataset: Dataset) -> CutModel:
    """Scaling one column moves no cut, so only the costs and the remembered transform change."""
    spec, mean = model.spec, 0.0
    transform = spec.transform
    if dataset.options.scale:
        mean, variance = _mean_and_variance(model, dataset.source)
        if not variance < np.inf or (variance < 1e-300 and model.k > 1):
            cause = f" cannot standardise a column whose variance, {variance}, is beyond float64"
            raise InputError(Setting("scale", True), cause)
        spread = np.array([math.sqrt(variance) or 1.0])
        transform = transform._replace(mean=np.array([mean]), deviation=spread)
    transform = transform.emphasised()
    if transform.deviation is None:
        return model
    with np.errstate(over="ignore"):
        costs = model.costs / transform.deviation**spec.objective.power
    points = (model.points - mean) / transform.deviation
    return replace(model, spec=spec._replace(transform=transform), points=points, costs=costs)


def fit_column(dataset: Dataset, k: int, solve: Solver) -> CutModel:
    source, spec = dataset.source, dataset.spec
    table, sizes = solve(source, spec, k)
    model = CutModel.of_table(spec, table, np.zeros(0) if sizes is None else sizes)
    if sizes is None or spec.transform.log:
        model = _in_own_units(model, source)
    return rescaled_column(model, dataset)
