"""Whether rows are those that a model was fitted on, going by the totals that it keeps."""

from functools import partial

import numpy as np

from ..base.arrays import Floats, summed
from ..data.opening import rows_of
from ..data.sources import Piece
from ..model.models import CutModel, Model
from ..model.queries import NewRows

AGREEMENT = 1e-6
GRAIN = 2.0**-22  # float32 rows may be rounded by this in a transform
OTHER_ROWS = "its rows give the clusters other sizes or costs"


def _totals(model: Model, piece: Piece) -> Floats:
    """(3, k): each cluster's rows, weight and cost.

    Size limits may part equal rows, which `label` cannot. There, all go to the first centre,
    if the model can say what that costs.
    """
    labels = model.label(piece)
    labels = np.minimum(labels, 0) if model.size_limits and model.spec.objective.lloyd else labels
    distances = model.distances(rows_of(piece.values, model.spec.transform, 1), labels)
    weights = np.ones(len(labels)) if piece.weights is None else piece.weights
    weights = np.where(model.is_outlier(distances), 0.0, weights)
    costs = weights * np.where(weights > 0, model.spec.objective.row_costs(distances), 0)
    amounts = None, weights, costs
    return np.array([np.bincount(labels + 1, amount, model.k + 1)[1:] for amount in amounts])


def _cost_at_first_centre(model: Model) -> float:
    objective, offsets = model.spec.objective, model.points - model.points[0]
    # On a sphere, a cluster's rows add up to less than its weight times its centre.
    lost = model.costs / objective.scatter_share / 2 if objective.spherical else 0.0
    squares = np.einsum("ij,ij,i->", offsets, offsets, model.weights - lost)
    return model.cost + objective.scatter_share * float(squares)


def _agrees_but_for_ties(model: CutModel, weights: Floats, costs: Floats) -> bool:
    """For the absolute cost. Weight that a tie moves past a cut changes it by a known amount."""
    moved, is_tied = np.cumsum(weights - model.weights)[:-1], model.highs[:-1] == model.lows[1:]
    gaps = np.abs(
        model.spec.transform.apply(model.highs[:-1]) - [model.points[:-1, 0], model.points[1:, 0]]
    )
    expected = model.cost + moved @ (gaps[0] - gaps[1])
    is_in_place = (np.abs(moved[~is_tied]) <= AGREEMENT * weights.sum()).all()
    return bool(is_in_place and abs(costs.sum() - expected) <= AGREEMENT * (expected + model.cost))


@np.errstate(all="ignore")
def difference_from_fitted(new: NewRows) -> str:
    """In words, or nothing if there is none."""
    model, objective = new.model, new.model.spec.objective
    sizes, weights, costs = found = new.source.fold(partial(_totals, model), summed)
    if sizes.sum() != model.sizes.sum():
        return f"it has {int(sizes.sum()):,} usable rows, not {model.sizes.sum():,}"
    if abs(weights.sum() / model.weights.sum() - 1) > AGREEMENT:
        return f"its weights add up to {weights.sum():,.8g}, not {model.weights.sum():,.8g}"
    expected = np.array([model.sizes, model.weights, model.costs])
    if isinstance(model, CutModel) and model.size_limits and not objective.lloyd:
        return "" if _agrees_but_for_ties(model, weights, costs) else OTHER_ROWS
    if model.size_limits is not None:
        found, expected = found[2:, :1], np.array([[_cost_at_first_centre(model)]])
    # Centres are rounded, which shows in the costs of rows that lie far from the origin.
    lengths = np.abs(model.points).max() * np.sqrt(model.points.shape[1])
    grain = lengths * (2.0**-50 if model.spec.transform.is_identity else GRAIN)
    blur = objective.scatter_share * weights.sum() * grain ** (objective.power or 2)
    slack = AGREEMENT * expected
    slack[-1] += blur + 2 * np.sqrt(blur * expected[-1]) * (model.size_limits is not None)
    slack[-1] += AGREEMENT**2 * costs.sum()
    if (np.abs(found - expected) > slack).any():
        return OTHER_ROWS
    return ""
