"""Moving a model's centres to take in new rows. Its old rows stay in their clusters."""

import copy
import numbers
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..base.arrays import Array, Floats
from ..base.errors import InputError, warn
from ..data.distinct import Distinct, distinct_rows
from ..data.sources import UNORDERED, weightless
from ..distance.routing import Routing
from ..lloyd.chunked import ChunkedStep
from ..lloyd.in_memory import MemoryStep
from ..lloyd.loop import FarRows, Step, Stopping, iterate, solution_of
from ..lloyd.moments import Moments
from ..model.limits import Limits
from ..model.models import CentreModel, CutModel, Model, prices_of
from ..model.queries import NewRows, count_labels
from ..model.trimming import trimming_of
from ..search.coreset import Coreset, joined
from .chunked import ROUNDING
from .clumps import as_classes, clumps_of, moments_of
from .column import measure_classes, merge_measures
from .dataset import step_for
from .means import with_means
from .refusals import LIMITS, OUTLIERS, refuse
from .room import Room
from .routes import warn_of_missed_limits
from .several import MOST_STEPS, centre_model
from .unseen import with_surcharges

FADED = 0.01  # of the mean cluster's weight


class Moved(NamedTuple):
    """Where the new rows have taken the centres."""

    moments: Moments
    counts: Array  # of new rows
    converged: bool = True
    steps: int = 1


def _joined_moments(
    old: Coreset, anchors: Floats, new: Moments, counts: Array, exponent: int
) -> Moments:
    """The new rows' weights have been divided by 2 ** exponent."""
    gained = np.flatnonzero(counts).astype(np.int32)
    weights, errors = (np.ldexp(field[gained], exponent) for field in (new.weights, new.errors))
    clumps = joined([old, Coreset(0, new.centers(False)[gained], weights, weights, errors)])
    labels = np.append(np.arange(len(old.points), dtype=np.int32), gained)
    return moments_of(clumps, labels, anchors)


class UpdateStep(Step):
    def __init__(
        self, old: Coreset, anchors: Floats, step: MemoryStep | ChunkedStep, exponent: int
    ) -> None:
        """`step` has the new rows, whose weights it divides by 2 ** exponent."""
        self.anchors = anchors  # the old centres; on the sphere, clumps lie inside them
        self.old, self.step, self.exponent, self.transform = old, step, exponent, step.transform

    def assign(self, centers: Floats, order: Array) -> Array:
        self.centers, self.counts = centers, self.step.assign(centers, order)
        return self.counts + 1

    def moments(self) -> Moments:
        return _joined_moments(
            self.old, self.anchors, self.step.moments(), self.counts, self.exponent
        )

    def far_rows(self, centers: Floats) -> FarRows:
        raise NotImplementedError("no cluster is ever empty")


def _distinct(new: NewRows) -> tuple[Distinct, Floats | None] | None:
    """With the rows' weights, which are 0 for the missing; or None if no row counts."""
    rows, (_, weights, place) = new.rows, new.source.whole()
    if (missing := rows.find_missing(new.model.spec, place)) is not None:
        weights = np.where(missing, 0.0, 1.0 if weights is None else weights)
    if not rows.n or (weights is not None and not weights.any()):
        return None
    return distinct_rows(rows, weights), weights


def _routing_of(model: Model) -> Routing | None:
    return model.routing if isinstance(model, CentreModel) else None


def _move_freely(old: Model, clumps: Coreset, new: NewRows) -> Moved:
    if not new.source.in_memory:
        step = UpdateStep(clumps, old.points, ChunkedStep(new.source, old.spec, 0), 0)
    elif found := _distinct(new):
        step = UpdateStep(clumps, old.points, step_for(found[0]), found[0].exponent)
    else:
        return Moved(
            moments_of(clumps, np.arange(old.k, dtype=np.int32), old.points), np.zeros(old.k)
        )
    step.step.routing = _routing_of(old)
    solution = iterate(step, old.points, Stopping(MOST_STEPS, ROUNDING), True)
    return Moved(step.moments(), step.counts, solution.converged, solution.steps)


def _centres(old: Model, moved: Moved) -> CentreModel:
    has_moved = moved.counts[:, None] > 0
    points = np.where(has_moved, moved.moments.centers(old.spec.transform.unit), old.points)
    solution = solution_of(points, moved.moments, np.arange(old.k), moved.converged, moved.steps)
    centres = centre_model(old.spec, solution._replace(routing=_routing_of(old)), old.sizes, 0)
    centres.centers = np.where(has_moved, centres.centers, old.centers)
    return centres


def _updated_freely(old: Model, clumps: Coreset, new: NewRows) -> tuple[Model, Any]:
    centres = _centres(old, moved := _move_freely(old, clumps, new))
    model = (
        _in_classes(old, centres, new, moved.counts > 0) if isinstance(old, CutModel) else centres
    )
    return model, model.predict(new.source, new.threads)


def _updated_within(old: Model, limits: Limits, clumps: Coreset, new: NewRows) -> tuple[Model, Any]:
    """The new rows go to the present centres, where there is room, and then those move."""
    if not new.source.in_memory:
        refuse("chunks", LIMITS, "updating a model with size limits")
    if not (found := _distinct(new)):
        faded, shares = replace(old, weights=clumps.weights), clumps.weights / old.weights
        if isinstance(faded, CentreModel):
            faded.narrow_scatter = faded.scatter * shares[:, None]
        return replace(faded, costs=old.costs * shares), new.labels()
    room = Room(old, limits, clumps.weights, *found)
    has_parted_ties = isinstance(old, CutModel) and (old.highs[:-1] >= old.lows[1:]).any()
    if prices_of(old) is None and not has_parted_ties:
        model, labels = _updated_freely(old, clumps, new)
        if room.allows(labels):
            return model, labels
    labels, moments = room.fill()
    counts = np.bincount(labels + 1, minlength=old.k + 1)[1:]
    moments = _joined_moments(clumps, old.points, moments, counts, found[0].exponent)
    model = room.remembering(_centres(old, Moved(moments, counts)), labels)
    if labels.min() < 0:
        labels = np.where(labels < 0, model.predict(new.source, new.threads), labels)
    return model, labels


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


def _without_outliers(new: NewRows) -> tuple[NewRows, Array, Floats | None]:
    """The rows with no weight for the model's outliers, which those are, and the given weights."""
    refuse("chunks", OUTLIERS, not new.source.in_memory and "updating a model with outliers")
    kept, is_outlier = copy.copy(new), new.model.is_outlier(new.placed()[1])
    kept.source = weightless(new.source, is_outlier, new.threads)
    return kept, is_outlier, new.source.whole().weights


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
    if not (np.isfinite(old.weights).all() and np.isfinite(old.costs).all()):
        raise ValueError("an update needs weights and costs that float64 can hold")
    new, clumps, decay = NewRows(old, data, threads, weights), clumps_of(old), float(decay)
    clumps = clumps._replace(
        weights=np.maximum(clumps.weights * decay, 5e-324), errors=clumps.errors * decay
    )
    if old.trimming is not None:
        new, is_outlier, given_weights = _without_outliers(new)
    if (limits := old.size_limits) is None:
        model, labels = _updated_freely(old, clumps, new)
    else:
        model, labels = _updated_within(old, limits, clumps, new)
    if isinstance(labels, np.ndarray):
        sizes = old.sizes + np.bincount(labels + 1, minlength=k + 1)[1:]
    else:
        sizes = old.sizes + count_labels(model, new.source)
    model = replace(model, sizes=sizes, names=old.names, means=None, size_limits=limits)
    if (before := old.trimming) is not None:
        added = trimming_of(before.asked, before.reach, is_outlier, labels, given_weights, k)
        model.trimming = added._replace(
            sizes=before.sizes + added.sizes, weights=before.weights * decay + added.weights
        )
    if new.source.in_memory:
        model = with_surcharges(model, new.given, new.source.whole().weights, labels)
    _warn_of_faded(old, model)
    warn_of_missed_limits(model)
    if old.means is not None and (fresh := with_means(model, new.source, labels).means) is not None:
        share = np.clip(clumps.weights / model.weights, 0, 1)[:, None]
        has_moved = (model.points != old.points).any(axis=1, keepdims=True)
        model.means = np.where(has_moved, share * old.means + (1 - share) * fresh, old.means)
    return model, labels if new.source.has_fixed_order else UNORDERED
