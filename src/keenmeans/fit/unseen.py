"""The cost of levels that a model has not seen, when it goes on to learn from their rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..model.models import CentreModel, Model


def with_surcharges(model: Model, values: Any, weights: Any, labels: Any) -> Model:
    """With what the unseen levels among these rows add, so that the cost is that of `distances`."""
    if (charges := model.spec.surcharges(values)) is None:
        return model
    charges = charges if weights is None else charges * weights[:, None]
    kept = model.without_outliers(labels) >= 0
    added = np.column_stack([np.bincount(labels[kept], own, model.k) for own in charges[kept].T])
    if isinstance(model, CentreModel):
        widths = np.diff(model.spec.transform.starts(model.d))
        model = replace(model, narrow_scatter=model.scatter + np.repeat(added / widths, widths, 1))
    return replace(model, costs=model.costs + added.sum(axis=1))
