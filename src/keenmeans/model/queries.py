"""New rows measured against a model."""

import zlib
from functools import partial
from typing import Any

import numpy as np

from ..base.arrays import Array, Floats, Indices, Labels, summed
from ..data.distinct import Distinct, distinct_rows
from ..data.opening import open_data, rows_of
from ..data.rows import Rows
from ..data.sampling import describing_share, sampled
from ..data.sources import Piece, Source
from ..data.spec import Place, check_columns
from ..data.table import Table
from ..native.cores import thread_count, threads_for
from .models import Model


def _count(model: Model, piece: Piece) -> Indices:
    return np.bincount(model.label(piece) + 1, minlength=model.k + 1)[1:]


def count_labels(model: Model, source: Source) -> Indices:
    """How many of the completed rows each cluster gets."""
    return source.fold(partial(_count, model), summed)


class NewRows:
    """Rows that have the model's columns. All but `labels` needs them in memory."""

    def __init__(self, model: Model, data: Any, threads: int | None, weights: Any = None) -> None:
        self.model, self.threads, spec = model, thread_count(threads_for(data, threads)), model.spec
        if isinstance(data, list | tuple) and not data:
            data = Table(np.empty((0, model.d)), kinds=spec.kinds)
        self.source = source = open_data(data, weights, self.threads, spec.wanted)
        check_columns(source.header, spec, model.d, "the model was fitted on")
        self._as_given, self.given = source, source.header.values  # before any cell is filled in
        if spec.fill is not None or spec.has_categories:
            self.source = source.converted(spec.completed)
        self._known: Labels | None = None

    @property
    def rows(self) -> Rows:
        return rows_of(self.source.whole().values, self.model.spec.transform, self.threads)

    @property
    def share(self) -> float:
        """Of the rows, that `some` has."""
        return 1.0 if self.source.in_memory else describing_share(self.source.rows, self.model.d)

    def some(self) -> "NewRows":
        """All of them if they are in memory, and otherwise a sample."""
        if self.source.in_memory:
            return self
        return NewRows(self.model, sampled(self.source, self.share, self.threads), self.threads)

    def prefer(self, fitted: Any) -> None:
        """Take the fit's own labels if these are its rows, where limits parted equal ones."""
        if self.model.parted is not None and isinstance(fitted, np.ndarray):
            predicted = self.labels()
            self._known = fitted if zlib.crc32(predicted.data) == self.model.parted else predicted

    def labels(self) -> Labels:
        if self._known is not None:
            return self._known
        labels: Labels = self.model.predict(self.source, self.threads)
        return labels

    def distinct(self, labels: Labels) -> Distinct | None:
        """The distinct rows that have both a label and a weight, if any has."""
        weights = self.source.whole().weights
        kept = np.where(labels < 0, 0.0, 1.0 if weights is None else weights)
        return distinct_rows(self.rows, kept) if kept.any() else None

    def top(self, count: int) -> Labels:
        return self.model.checked_top(self.rows, count, Place())

    def placed(self, top: int | None = None) -> tuple[Labels, Floats]:
        """The labels or the `top` nearest clusters, and each row's distances to those centres."""
        rows, labels = self.rows, np.asarray(self.labels()) if top is None else self.top(top)
        distances = self.model.spec.surcharged(self.model.distances(rows, labels), self.given)
        if self.model.spec.missing in ("skip", "impute"):
            distances[labels < 0] = np.nan
        return labels, distances

    def every_distance(self, labels: Labels) -> Floats:
        """Each row's, wherever it is stored, to the centre of its label."""
        spec = self.model.spec

        def measure(piece: Piece) -> Floats:
            own = labels[piece.place.first_row :][: len(piece.values)]
            rows = rows_of(spec.filled(piece.values), spec.transform, 1)
            distances = spec.surcharged(self.model.distances(rows, own), piece.values)
            return np.where(own < 0, np.nan, distances)

        return self._as_given.fold(measure, np.concatenate)

    def costs(self) -> tuple[Labels, Floats, Array]:
        """The labels, each row's cost at unit weight, and which are outliers, and so cost 0."""
        labels, distances = self.placed()
        is_outlier = self.model.is_outlier(distances)
        distances[is_outlier] = 0
        return labels, self.model.spec.objective.row_costs(distances), is_outlier

    def kept_labels(self) -> Labels:
        """The labels, but -1 for outliers."""
        if self.model.trimming is None:
            return self.labels()
        labels, distances = self.placed()
        return np.where(self.model.is_outlier(distances), np.int32(-1), labels)

    def all_distances(self, dtype: Any) -> Array:
        """The Euclidean distance from every row to every centre, NaN if the row is missing."""
        (rows := self.rows).find_missing(self.model.spec, Place())
        return self.model.assigner.distances(rows, dtype)
