"""What `KMeans.partial_fit` keeps between calls."""

from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from ..base.arrays import Array
from ..data.rows import DenseRows
from ..distance.assigner import Assigner
from ..model.models import CentreModel, Model
from ..model.pins import Pins
from ..stream import Stream
from ..transform import Transform


class Batches:
    def __init__(self, k: int, init: Any, settings: dict[str, Any], fitted: Model | None) -> None:
        self.stream, self.known = Stream(k, init=init, **settings), fitted
        self.stream._options = self.stream._options._replace(missing="refuse")
        if fitted is not None:
            self.stream._resume(fitted)

    def following(self, replaced: Model, settings: dict[str, Any]) -> "Batches":
        """Those that go on from centres that a program has set."""
        if self.known is None or not _is_reordering(replaced.points, self.known.points):
            return Batches(replaced.k, replaced.centers, settings, replaced)
        self.known = replaced
        return self

    def add(self, rows: Any, weights: Any) -> None:
        self.stream.add(rows, weights)
        self.last = rows.copy()

    def model(self) -> Model:
        """Its clusters have the numbers of those nearest in the last that was read."""
        model = self.stream._model()
        if self.known is not None and model.k >= self.known.k:
            gaps = Assigner(model.points).distances(DenseRows(self.known.points, Transform(), 1))
            # Roots favour one long move over a shift of many numbers, which squares would prefer.
            matched = linear_sum_assignment(np.sqrt(gaps))[1]
            model = _renumbered(
                model, np.append(matched, np.setdiff1d(np.arange(model.k), matched))
            )
        self.known = model
        return model


def _renumbered(model: Model, order: Array) -> Model:
    if np.array_equal(order, np.arange(model.k)):
        return model
    scatter = model.scatter if isinstance(model, CentreModel) else model.costs[:, None]
    prices, pins = (model.prices, model.pins) if isinstance(model, CentreModel) else (None, None)
    ending = model.optimal, model.converged, model.steps
    if (trimming := model.trimming) is not None:
        trimming = trimming._replace(sizes=trimming.sizes[order], weights=trimming.weights[order])
    return CentreModel(
        model.spec, model.centers[order], model.points[order], model.sizes[order],
        model.weights[order], model.costs[order], *ending, scatter[order],
        prices=None if prices is None else prices[order],
        pins=pins and Pins(pins.points, np.argsort(order).astype(np.int32)[pins.labels]),
        trimming=trimming,
    )  # fmt: skip


def _is_reordering(points: Array, others: Array) -> bool:
    return np.array_equal(points[np.lexsort(points.T)], others[np.lexsort(others.T)])


def at_centers(model: Model, centers: Array) -> Model:
    """The model with these centres. Each takes the totals of its equal, or else of its number."""
    places = {row.tobytes(): j for j, row in enumerate(model.centers.astype(centers.dtype))}
    order = np.array([places.get(row.tobytes(), -1) for row in centers])
    if np.array_equal(np.sort(order), np.arange(model.k)):
        return _renumbered(model, order)
    order = np.where(order < 0, np.minimum(np.arange(len(centers)), model.k - 1), order)
    centers, transform = centers.astype(np.float64), model.spec.transform
    points, costs = transform.to_points(centers), np.zeros(len(order))
    totals = model.sizes[order], model.weights[order], costs
    trimming = model.trimming and model.trimming._replace(sizes=0 * order, weights=costs)
    return CentreModel(
        model.spec, centers, points, *totals, False, True, 1, 0 * points, trimming=trimming
    )
