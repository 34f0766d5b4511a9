"""New rows measured against a model."""

import zlib
from typing import Any

import numpy as np

from ..base.arrays import Array, Floats, Labels
from ..data.opening import open_data, rows_of
from ..data.rows import Rows
from ..data.sources import ArraySource
from ..data.spec import Place, check_columns
from ..data.table import Table
from ..native.cores import thread_count, threads_for
from .models import Model


class NewRows:
    """Rows that have the model's columns. All but `labels` needs them in memory."""

    def __init__(self, model: Model, data: Any, threads: int | None, weights: Any = None) -> None:
        self.model, self.threads, spec = model, thread_count(threads_for(data, threads)), model.spec
        if isinstance(data, list | tuple) and not data:
            data = Table(np.empty((0, model.d)), kinds=spec.kinds)
        self.source = source = open_data(data, weights, self.threads, spec.wanted)
        check_columns(source.header, spec, model.d, "the model was fitted on")
        self.given = source.header.values  # before any cell is filled in
        if isinstance(source, ArraySource) and source.in_memory:
            self.source = source.holding(spec.completed(source.header))
        self._known: Labels | None = None

    @property
    def rows(self) -> Rows:
        return rows_of(self.source.whole().values, self.model.spec.transform, self.threads)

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

    def top(self, count: int) -> Labels:
        return self.model.checked_top(self.rows, count, Place())

    def placed(self, top: int | None = None) -> tuple[Labels, Floats]:
        """The labels or the `top` nearest clusters, and each row's distances to those centres."""
        rows, labels = self.rows, np.asarray(self.labels()) if top is None else self.top(top)
        distances = self.model.distances(rows, labels)
        if (charges := self.model.spec.surcharges(self.given)) is not None:
            power = self.model.spec.objective.power
            distances = (distances.T**power + charges.sum(axis=1)).T ** (1 / power)
        if self.model.spec.missing in ("skip", "impute"):
            distances[labels < 0] = np.nan
        return labels, distances

    def costs(self) -> tuple[Labels, Floats]:
        """The labels, and each row's cost at unit weight."""
        labels, distances = self.placed()
        return labels, self.model.spec.objective.row_costs(distances)

    def all_distances(self, dtype: Any) -> Array:
        """The Euclidean distance from every row to every centre, NaN if the row is missing."""
        (rows := self.rows).find_missing(self.model.spec, Place())
        return self.model.assigner.distances(rows, dtype)
