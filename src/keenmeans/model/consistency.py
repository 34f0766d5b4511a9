"""What the fields of any model that a fit has made agree on."""

import numpy as np

from ..base.arrays import Floats
from ..base.errors import InputError
from ..base.times import TIME
from ..data.spec import Place, find_missing
from .models import CutModel, Model


def _centers_match_points(model: Model) -> bool:
    transform, centers = model.spec.transform, model.centers
    if transform.globe:
        return np.allclose(transform.to_points(centers), model.points, atol=1e-7)
    if transform.unit and not np.allclose(np.square(centers).sum(axis=1), 1):
        return False
    if transform.is_identity:
        return True
    rounding = np.abs(model.points)
    if transform.deviation is not None:
        rounding = rounding * transform.deviation
    if transform.mean is not None:
        rounding = rounding + np.abs(transform.mean)
    rounding = (1 + rounding) * (2 + np.abs(centers)) if transform.log else rounding
    return not (np.abs(transform.undo(model.points) - centers) > 1e-9 * rounding + 1e-300).any()


def _class_contradiction(model: CutModel) -> str | None:
    lows, highs, limits, centers = model.lows, model.highs, model.limits[:-1], model.centers[:, 0]
    may_part_ties = model.size_limits is not None
    is_below = np.less_equal if may_part_ties else np.less
    if not (np.all(lows <= highs) and np.all((highs[:-1] <= limits) & is_below(limits, lows[1:]))):
        return "its classes are out of order"
    if np.any((centers < lows) | (centers > highs)):
        return "a centre is outside its class"
    if np.any((model.sizes == 1) & (lows < highs)):
        return "a class of one row has two values"
    try:
        find_missing(np.append(lows, highs)[:, None], model.spec._replace(columns=None), Place())
    except InputError:
        return "its classes hold values that its objective or 'log' rules out"
    return None


@np.errstate(all="ignore")
def contradiction_in(model: Model, errors: Floats) -> str | None:
    """In words, if there is one. `errors` are each column's part of each cluster's cost."""
    objective, transform, time = model.spec.objective, model.spec.transform, model.spec.time
    if not (objective.exact if isinstance(model, CutModel) else objective.lloyd):
        having = "has" if isinstance(model, CutModel) else "lacks"
        return f"it {having} 'limits', which does not go with the objective {objective.name!r}"
    is_divided = transform.deviation is not None
    if is_divided != (transform.mean is not None or transform.importance is not None):
        return "'deviation' does not go with 'mean' and 'importance'"
    if not objective.power and (transform.log or is_divided or model.spec.kinds):
        return f"'log', 'mean' and 'time' do not go with the objective {objective.name!r}"
    if transform.offsets is not None and not transform.log:
        return "it has 'offsets', but no 'log'"
    if time == TIME and transform.log:
        return "'log' does not go with 'time'"
    if not _centers_match_points(model):
        return "'centers' are not the 'points' mapped back, or for cosine not of unit length"
    if not np.allclose(errors.sum(axis=1), model.costs, rtol=1e-9, atol=1e-300):
        return "'errors' do not add up to 'costs'"
    if not model.weights.any() or model.costs[model.weights == 0].any():
        return "a cluster has no weight"
    return _class_contradiction(model) if isinstance(model, CutModel) else None
