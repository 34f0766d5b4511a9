"""The clusters' plain means in the data's own units, where their centres are something else."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..base.arrays import Floats, Labels, summed
from ..data.opening import rows_of
from ..data.sources import Piece, Source
from ..data.table import is_sparse
from ..distance.cloud import WIDE
from ..lloyd.moments import add_moments, moments_from_sums, new_sums
from ..model.models import Model


def _labels_of(piece: Piece, model: Model, labels: Labels | None) -> Labels:
    if labels is None:
        return model.label(piece)
    return labels[piece.place.first_row :][: piece.values.shape[0]]


def _sums(piece: Piece, model: Model, labels: Labels | None) -> Floats:
    spec, sums = model.spec, new_sums(*model.centers.shape)
    labels = _labels_of(piece, model, labels)
    rows = rows_of(piece.values, spec.transform.encoding, 1)
    for span in rows.chunks(rows.n):
        weights = (
            np.ones(span.stop - span.start)
            if piece.weights is None
            else piece.weights[span]
            / (model.weights.max() if model.weights.max() < np.inf else 1e300)
        )
        kept = np.flatnonzero((labels[span] >= 0) & (weights > 0)).astype(np.int32)
        add_moments(
            rows.read(span),
            kept,
            weights[kept].astype(np.float64),
            labels[span][kept].astype(np.int32),
            model.centers.copy(),
            1.0,
            sums,
        )
    return sums


def are_means(model: Model) -> bool:
    """Whether the centres serve as means."""
    objective = model.spec.objective
    return (
        not (model.spec.transform.log or objective.power == 1 or objective.spherical)
        or objective.globe
    )


def _spans_in_km(piece: Piece, model: Model, labels: Labels | None) -> Floats:
    """For each cluster: its weight, its weighted sum of distances, and the greatest."""
    labels = _labels_of(piece, model, labels)
    weights = np.ones(len(labels)) if piece.weights is None else piece.weights / model.weights.max()
    kept = (labels >= 0) & (weights > 0)
    distances = model.distances(rows_of(piece.values, model.spec.transform, 1), labels)[kept]
    labels, weights, greatest = labels[kept], weights[kept], np.zeros(model.k)
    np.maximum.at(greatest, labels, distances)
    sums = (np.bincount(labels, own, model.k) for own in (weights, weights * distances))
    return np.array([*sums, greatest])


def _with_kilometres(model: Model, source: Source, labels: Labels | None) -> Model:
    def merged(parts: Any) -> Floats:
        return np.vstack([np.sum(parts, axis=0)[:2], np.max(parts, axis=0)[2]])

    with np.errstate(all="ignore"):
        weights, sums, greatest = source.fold(
            partial(_spans_in_km, model=model, labels=labels), merged
        )
        found = np.array([sums / weights, greatest])
    return replace(model, kilometres=found) if np.isfinite(found).all() else model


def with_means(model: Model, source: Source, labels: Any) -> Model:
    """The means take a pass, which is not spent on embeddings or sparse rows.

    On the globe, they are the mean distances in km.
    """
    labels = model.without_outliers(labels) if isinstance(labels, np.ndarray) else None
    if model.spec.objective.globe:
        return _with_kilometres(model, source, labels)
    is_wide = model.centers.shape[1] >= WIDE and (
        model.spec.transform.unit or is_sparse(source.header.values)
    )
    if are_means(model) or (
        is_wide and (model.spec.columns is None or model.centers.shape[1] > 256)
    ):
        return model
    visit = partial(_sums, model=model, labels=labels)
    moments = moments_from_sums(source.fold(visit, summed), model.centers, 1.0)
    with np.errstate(all="ignore"):
        means = moments.centers(False)
    return replace(model, means=means) if np.isfinite(means).all() else model
