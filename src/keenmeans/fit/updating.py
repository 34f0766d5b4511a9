"""Moving a model's centres to take in new rows. Its old rows stay in their clusters."""

import numbers
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..base.arrays import Array, Floats, Indices, summed
from ..base.errors import InputError, Setting, warn
from ..data.distinct import distinct_rows
from ..data.sources import UNORDERED, Piece
from ..data.spec import Spec
from ..lloyd.chunked import ChunkedStep
from ..lloyd.in_memory import MemoryStep
from ..lloyd.loop import FarRows, Step, Stopping, iterate, solution_of
from ..lloyd.moments import Moments
from ..model.models import CentreModel, CutModel, Model
from ..model.queries import NewRows
from ..search.coreset import Coreset, joined
from .chunked import ROUNDING
from .clumps import as_classes, clumps_of, moments_of
from .column import measure_classes, merge_measures
from .dataset import step_for
from .means import with_means
from .refusals import IMPUTING, refuse
from .several import MOST_STEPS, centre_model
from .unseen import with_surcharges

FADED = 0.01  # of the mean cluster's weight


class UpdateStep(Step):
    def __init__(self, old: Coreset, step: MemoryStep | ChunkedStep, exponent: int) -> None:
        """`step` has the new rows, whose weights it divides by 2 ** exponent."""
        self.old, self.step, self.exponent, self.transform = old, step, exponent, step.transform

    def assign(self, centers: Floats, order: Array) -> Array:
        self.centers, self.counts = centers, self.step.assign(centers, order)
        return self.counts + 1

    def moments(self) -> Moments:
        new = self.step.moments()
        old = self.old
        gained = np.flatnonzero(self.counts).astype(np.int32)
        weights, errors = (
            np.ldexp(field[gained], self.exponent) for field in (new.weights, new.errors)
        )
        clumps = joined([old, Coreset(0, new.centers(False)[gained], weights, weights, errors)])
        return moments_of(
            clumps, np.append(np.arange(len(old.points), dtype=np.int32), gained), old.points
        )

    def far_rows(self, centers: Floats) -> FarRows:
        raise NotImplementedError("no cluster is ever empty")


def _step(new: NewRows, spec: Spec) -> tuple[MemoryStep | ChunkedStep, int] | None:
    if not new.source.in_memory:
        refuse("chunks", IMPUTING, spec.fill is not None and Setting("missing", "impute"))
        return ChunkedStep(new.source, spec, 0), 0
    rows, (_, weights, place) = new.rows, new.source.whole()
    if (missing := rows.find_missing(spec, place)) is not None:
        weights = np.where(missing, 0.0, 1.0 if weights is None else weights)
    if not rows.n or (weights is not None and not weights.any()):
        return None
    distinct = distinct_rows(rows, weights)
    return step_for(distinct), distinct.exponent


def _in_classes(old: CutModel, model: CentreModel, new: NewRows, moved: Array) -> CutModel:
    limits = model.spec.transform.undo(model.points[:-1] / 2 + model.points[1:] / 2)[:, 0]
    limits = np.where(moved[:-1] | moved[1:], limits, old.limits[:-1])
    measure = partial(
        measure_classes, spec=model.spec, limits=np.append(limits, np.inf), in_points=False
    )
    lows, highs, _ = new.source.fold(measure, merge_measures)
    return as_classes(
        replace(model, sizes=model.sizes + 1),
        np.minimum(lows, old.lows),
        np.maximum(highs, old.highs),
        limits,
    )


def _warn_of_faded(old: Model, model: Model) -> None:
    is_light = model.weights < FADED * model.weights.mean()
    if faded := np.flatnonzero(is_light & (model.weights < old.weights * (1 - 1e-9))).tolist():
        names = ", ".join(map(str, faded[:20]))
        subject = f"clusters {names} have" if len(faded) > 1 else f"cluster {names} has"
        warn(
            f"{subject} next to no weight left, so one new row can move it far; consider a new fit"
        )


def updated(
    old: Model, data: Any, weights: Any, decay: Any, threads: int | None
) -> tuple[Model, Any]:
    """The newer model, and the new rows' labels."""
    spec, k = old.spec, old.k
    if isinstance(decay, bool) or not isinstance(decay, numbers.Real) or not 0 < float(decay) <= 1:
        raise ValueError(f"decay must be above 0 and at most 1, not {decay!r}")
    if not spec.objective.lloyd:
        raise InputError(
            "a model with ", spec.objective.setting, " cannot be updated; fit it again"
        )
    if old.bounds is not None:
        raise ValueError("an update cannot keep size limits; fit all the rows again, with init")
    if not (np.isfinite(old.weights).all() and np.isfinite(old.costs).all()):
        raise ValueError("an update needs weights and costs that float64 can hold")
    new, clumps, decay = NewRows(old, data, threads, weights), clumps_of(old), float(decay)
    clumps = clumps._replace(
        weights=np.maximum(clumps.weights * decay, 5e-324), errors=clumps.errors * decay
    )
    points = old.points
    moments = moments_of(clumps, np.arange(k, dtype=np.int32), old.points)
    converged = True
    steps = 1
    moved = np.zeros(k, bool)
    if found := _step(new, spec):
        step = UpdateStep(clumps, *found)
        solution = iterate(step, old.points, Stopping(MOST_STEPS, ROUNDING), True)
        moments = step.moments()
        moved = step.counts > 0
        converged = solution.converged
        steps = solution.steps
        points = np.where(moved[:, None], moments.centers(spec.transform.unit), old.points)
    solution = solution_of(points, moments, np.arange(k), converged, steps)
    centres = centre_model(spec, solution, old.sizes, 0)
    centres.centers = np.where(moved[:, None], centres.centers, old.centers)
    model: Model = (
        replace(_in_classes(old, centres, new, moved), sizes=old.sizes)
        if isinstance(old, CutModel)
        else centres
    )
    labels = model.predict(new.source, new.threads)
    if isinstance(labels, np.ndarray):
        sizes = old.sizes + np.bincount(labels + 1, minlength=k + 1)[1:]
    else:
        sizes = old.sizes + new.source.fold(partial(_count, model=model), summed)
    model = replace(model, sizes=sizes, names=old.names, means=None)
    if new.source.in_memory:
        model = with_surcharges(model, new.given, new.source.whole().weights, labels)
    _warn_of_faded(old, model)
    if old.means is not None and (fresh := with_means(model, new.source, labels).means) is not None:
        share = np.clip(clumps.weights / model.weights, 0, 1)[:, None]
        model.means = np.where(moved[:, None], share * old.means + (1 - share) * fresh, old.means)
    return model, labels if new.source.has_fixed_order else UNORDERED


def _count(piece: Piece, model: Model) -> Indices:
    return np.bincount(model.label(piece) + 1, minlength=model.k + 1)[1:]
