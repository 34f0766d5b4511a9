"""Whether rows are those that a model was fitted on, going by the totals that it keeps."""

from functools import partial

import numpy as np

from ..base.arrays import Floats, summed
from ..data.opening import rows_of
from ..data.sources import Piece
from ..model.models import Model
from ..model.queries import NewRows

AGREEMENT = 1e-6
GRAIN = 2.0**-22  # float32 rows may be rounded by this in a transform


def _totals(model: Model, piece: Piece) -> Floats:
    """(3, k): each cluster's rows, weight and cost.

    Size limits may part equal rows, which `label` cannot. There, all go to the first centre.
    """
    labels = model.label(piece)
    labels = labels if model.size_limits is None else np.minimum(labels, 0)
    distances = model.distances(rows_of(piece.values, model.spec.transform, 1), labels)
    weights = np.ones(len(labels)) if piece.weights is None else piece.weights
    costs = weights * np.where(weights > 0, model.spec.objective.row_costs(distances), 0)
    amounts = None, weights, costs
    return np.array([np.bincount(labels + 1, amount, model.k + 1)[1:] for amount in amounts])


def _cost_at_first_centre(model: Model) -> float:
    objective, offsets = model.spec.objective, model.points - model.points[0]
    # On a sphere, a cluster's rows add up to less than its weight times its centre.
    lost = model.costs / objective.scatter_share / 2 if objective.spherical else 0.0
    squares = np.einsum("ij,ij,i->", offsets, offsets, model.weights - lost)
    return model.cost + objective.scatter_share * float(squares)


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
    if model.size_limits is not None:
        if not objective.lloyd:
            return ""
        found, expected = found[2:, :1], np.array([[_cost_at_first_centre(model)]])
    # Centres are rounded, which shows in the costs of rows that lie far from the origin.
    lengths = np.abs(model.points).max() * np.sqrt(model.points.shape[1])
    grain = lengths * (2.0**-50 if model.spec.transform.is_identity else GRAIN)
    blur = objective.scatter_share * weights.sum() * grain ** (objective.power or 2)
    slack = AGREEMENT * expected
    slack[-1] += blur + 2 * np.sqrt(blur * expected[-1]) * (model.size_limits is not None)
    slack[-1] += AGREEMENT**2 * costs.sum()
    if (np.abs(found - expected) > slack).any():
        return "its rows give the clusters other sizes or costs"
    return ""
