"""From a model and its rows to a proof: which rows and axes are used, and by which bound."""

import math
from numbers import Real
from typing import NamedTuple

import numpy as np

from ..base.arrays import Floats
from ..base.checks import one_of
from ..fit.dataset import Dataset
from ..fit.options import Options, on_points, read_options
from ..fit.routes import fit_dataset
from ..model.models import CentreModel, Model
from ..model.queries import NewRows
from ..native.progress import progress_bar
from ..native.vectors import LANES
from ..objectives import SQUARED
from .bounding import TOO_MANY_BOXES, Bound, bound_by_prices
from .fitted import difference_from_fitted
from .frame import Frame, frame_of
from .plain_bounds import ACCURACY, by_axes, by_variances
from .statement import Proof

GAP = 1e-3
WORK = {"fast": 5e8, "default": 2e10, "thorough": 3e11}  # about nanoseconds of one core
LEAST_ROUNDS, ROUND_WORK = 10, 400  # that are worth starting on; the work of one for a row
MOST_CELLS = {"fast": 1 << 20, "default": 1 << 25, "thorough": 1 << 25}  # that are used
MOST_COLUMNS = {"fast": 128, "default": 1024, "thorough": 1024}
FEW_AXES, ROUGH_GAP = 4, 0.02  # for data that is too wide
AIM = 0.97  # of the gap, which leaves room for rounding
TOO_WIDE = "The rows spread in too many directions for a close bound."
TOO_LARGE = "The data is too large for a close bound at this effort."


class Points(NamedTuple):
    """Distinct rows after the transform. A bound for some rows or columns holds for all."""

    values: Floats
    weights: Floats  # divided by 2 ** exponent
    exponent: int
    is_whole: bool


def _points_of(new: NewRows, effort: str) -> Points:
    some, columns = new.some(), MOST_COLUMNS[effort]
    if (distinct := some.distinct(some.kept_labels())) is None:
        return Points(np.zeros((1, 1)), np.ones(1), 0, False)
    picked = slice(
        None, None, math.ceil(distinct.n / max(MOST_CELLS[effort] // distinct.rows.d, 1))
    )
    values = distinct.read(picked)
    is_whole = new.share == 1 and picked.step == 1 and values.shape[1] <= columns
    if values.shape[1] > columns:
        values = values[:, np.argsort(-values.std(axis=0), kind="stable")[:columns]]
    return Points(
        values.astype(float), distinct.weights[picked].copy(), distinct.exponent, is_whole
    )


def _searched(values: Floats, weights: Floats, k: int, options: Options) -> Model:
    """A good clustering without limits, from which the prices start."""
    is_small = values.size * k <= WORK[options.effort] / 2e4
    options = options._replace(effort="thorough" if is_small else "default")
    return fit_dataset(Dataset(values, weights, options), min(k, len(values)), labelled=False)[0]


def _spanned_axes(frame: Frame, gap: float) -> int:
    """How many axes hold all but a tenth of the gap."""
    if frame.sphere(len(frame.axes))[1]:
        return len(frame.axes)
    variances = np.einsum("i,ij,ij->j", frame.weights, frame.points, frame.points)
    beyond = np.cumsum(variances[::-1]) / len(frame.weights)
    return max(int(np.count_nonzero(beyond > gap / 10)), 1)


def _by_prices(
    frame: Frame, centers: Floats, axes: int, gap: float, work: float, threads: int
) -> Bound:
    points, centers = frame.points[:, :axes].copy(), frame.enter(centers)[:, :axes].copy()
    rules = frame.sphere(axes), len(points), AIM * gap, work, threads
    return bound_by_prices(points, frame.weights, centers, *rules)


def _on_few_axes(frame: Frame, k: int, work: float, options: Options) -> float:
    """On the widest axes alone, where the boxes are few."""
    points, weights = frame.points[:, :FEW_AXES].copy(), frame.weights
    best = _searched(points, weights, k, options._replace(objective=SQUARED))
    if best.optimal or not best.cost > 0:
        return 0.0
    own = frame_of(points, weights, math.sqrt(best.cost / len(points)), False)
    bound = _by_prices(own, best.points, FEW_AXES, ROUGH_GAP, work, options.threads)
    return own.true_share(bound.lower) * own.unit**2 * float(weights.sum()) * (1 - ACCURACY)


def _bound_in(frame: Frame, centers: Floats, gap: float, work: float, options: Options) -> Bound:
    """The best of the bounds that the `work` allows, in the frame's unit."""
    (n, d), k, threads = frame.points.shape, len(centers), options.threads
    axes, can_search = _spanned_axes(frame, gap), LEAST_ROUNDS * ROUND_WORK * n < work
    bound = Bound(0.0, TOO_WIDE if axes > LANES else TOO_LARGE)
    if can_search and axes <= LANES and k > 1:
        bound = _by_prices(frame, centers, axes, gap, work, threads)
    if bound.lower >= n * (1 - max(gap, ROUGH_GAP)):
        return bound
    few = min(FEW_AXES, d)
    widest = by_axes(frame, range(few), k, threads)
    if can_search and d > few and bound.reason in (TOO_WIDE, TOO_MANY_BOXES):
        widest = max(widest, _on_few_axes(frame, k, work / 10, options))
    by_parts = widest + by_axes(frame, range(few, d), k, threads)
    return bound._replace(lower=max(bound.lower, by_parts, by_variances(frame, k)))


def _mean_square(model: Model) -> float:
    """The squared distance from a row to its centre, on average."""
    return model.cost / model.spec.objective.scatter_share / float(model.weights.sum())


def has_plain_cost(model: Model) -> bool:
    """Whether it is well within the range of floating point."""
    return all(1e-280 < cost < 1e280 for cost in (model.cost, _mean_square(model)))


def _about_true_means(model: Model) -> float:
    """The cost, less what the rounding of the centres may have added, if that shows."""
    if not isinstance(model, CentreModel) or not has_plain_cost(model):
        return model.cost
    added = float(model.weights @ np.square(np.spacing(model.points)).sum(axis=1))
    added *= model.spec.objective.scatter_share
    return max(model.cost - added, 0.0) if added > 1e-12 * model.cost else model.cost


def _bound_for(new: NewRows, gap: float, options: Options) -> Bound:
    model, objective = new.model, new.model.spec.objective
    values, weights, exponent, is_whole = _points_of(new, options.effort)
    scale = math.ldexp(objective.scatter_share * float(weights.sum()), exponent)
    work, best = WORK[options.effort] * is_whole, model
    is_one_column = values.shape[1] == 1 and objective.exact
    if is_one_column or (is_whole and len(values) * model.k * values.shape[1] < work):
        found = _searched(values, weights, model.k, options)
        if found.optimal:
            best = found
        elif model.size_limits is not None or _mean_square(found) < _mean_square(model):
            best = found if has_plain_cost(found) else model
    saving = 1 - _mean_square(best) / _mean_square(model)
    if best.optimal and best is not model:
        bound = Bound(scale * _mean_square(best) * (1 - ACCURACY), "" if is_whole else TOO_LARGE)
    else:
        unit, centers = math.sqrt(_mean_square(best)), best.points
        frame = frame_of(values, weights, unit, objective.spherical and is_whole)
        bound = _bound_in(frame, centers, gap - saving if saving < gap else gap, work, options)
        bound = bound._replace(lower=scale * unit**2 * frame.true_share(bound.lower))
    if is_whole and saving > max(gap / 10, 1e-6):
        which = " without limits" * (model.size_limits is not None)
        better = f"A search{which} found one that costs {100 * saving:.3g}% less."
        return bound._replace(reason=f"{better} {bound.reason}".rstrip())
    return bound


def prove_fitted(new: NewRows, gap: float, effort: str) -> Proof:
    """For rows that are known to be the fitted ones."""
    model, had_limits = new.model, new.model.size_limits is not None
    had_outliers = model.trimming is not None
    is_free = model.cost == 0 and np.abs(model.points).max() > 1e-100  # and no underflow
    if is_free or (model.optimal and not had_limits):
        return Proof(model.k, model.cost, _about_true_means(model), had_outliers=had_outliers)
    if not has_plain_cost(model):
        raise ValueError(
            f"a cost of {model.cost:.3g} is out of range for a proof; scale the rows or weights"
        )
    options = read_options(model.spec.objective.name, effort, seed=1, threads=new.threads)
    with progress_bar(None):
        lower, reason = _bound_for(new, float(gap), on_points(options))
    reason = "" if lower >= model.cost * (1 - gap) else reason or "Rounding allows no closer bound."
    return Proof(model.k, model.cost, min(lower, model.cost), reason, had_limits, had_outliers)


def prove(new: NewRows, gap: float, effort: str) -> Proof:
    one_of("effort", effort, WORK)
    if isinstance(gap, bool) or not isinstance(gap, Real) or not 0 <= float(gap) < 1:
        raise ValueError(f"gap must be a share from 0 to under 1, such as 0.001, not {gap!r}")
    with progress_bar(None):
        if difference := difference_from_fitted(new):
            raise ValueError(
                f"a proof needs the data and weights that were fitted, but {difference}"
            )
        return prove_fitted(new, gap, effort)
