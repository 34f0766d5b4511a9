"""New rows measured against a model."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..base.arrays import Array, Floats, Labels
from ..data.opening import missing_rows, open_data
from ..data.sources import BLOCK_CELLS, ArraySource, Source
from ..data.table import Table
from ..distance.euclidean import least_columns
from ..native.threads import parallel_map, spans, thread_count
from .models import Model, rows_of


def _divergence(objective: str, values: Floats, centers: Floats) -> Floats:
    with np.errstate(all="ignore"):
        excess = (values - centers) / centers
        logs = np.where(np.abs(excess) < 0.5, np.log1p(excess), np.log(values / centers))
        if objective == "kl":
            return np.maximum(
                np.where(values > 0, values * logs - (values - centers), centers), 0.0
            )
        return np.maximum(excess - logs, 0.0)


class NewRows:
    """Rows that have the model's columns. All but `labels` needs them in memory."""

    def __init__(self, model: Model, data: Any, threads: int | None) -> None:
        self.model, self.threads, d = model, thread_count(threads), model.centers.shape[1]
        if isinstance(data, list | tuple) and not data:
            data = Table(np.empty((0, d)), time=model.spec.time)
        self.opened = open_data(data, None, self.threads, model.spec.columns)
        header = self.opened if isinstance(self.opened, Table) else self.opened.header
        if header.values.shape[1] != d:
            hint = "; pass a single row as [row]" if header.flat else ""
            raise ValueError(
                f"the model was fitted on {d} columns, "
                f"but the data has {header.values.shape[1]}{hint}"
            )
        if header.time != model.spec.time:
            fitted, given = ("times", "numbers") if model.spec.time else ("numbers", "times")
            raise TypeError(f"the model was fitted on {fitted}, but the data holds {given}")

    @property
    def values(self) -> Any:
        if isinstance(self.opened, ArraySource):
            return self.opened.values
        if isinstance(self.opened, Source):
            raise TypeError(
                "this needs data in memory; for Dask, use predict, "
                "or apply it to each chunk with map_blocks"
            )
        return self.opened.values

    def _on_present(self, function: Callable[[Any], Array], blank: float) -> Array:
        """Apply a function to the rows that are not missing, and give the others `blank`."""
        values, spec = self.values, self.model.spec
        missing = missing_rows(values, spec, self.threads)
        found = function(
            rows_of(values if missing is None else values[~missing], spec, self.threads)
        )
        if missing is None:
            return found
        result = np.full((len(missing), *found.shape[1:]), blank, found.dtype)
        result[~missing] = found
        return result

    def labels(self) -> Labels:
        if isinstance(self.opened, Source):
            return self.opened.label(self.model.label)  # type: ignore[no-any-return]
        if self.model.ranges:
            return ArraySource(self.opened, None, self.threads).label(self.model.label)
        if isinstance(self.values, np.ndarray) and self.model.spec.objective == "squared":
            rows: Any = rows_of(self.values, self.model.spec, self.threads)
            labels: Labels | None = rows.nearest_if_finite(self.model.points)
            if labels is not None:  # whatever the check refuses would have left a row not finite
                return labels
        return self._on_present(lambda rows: rows.nearest(self.model.points), -1)

    def _reported(self, euclidean: Floats, values: Any, centers: Floats) -> Floats:
        """The distance that the objective reports."""
        objective = self.model.spec.objective
        if objective in ("kl", "itakura-saito"):
            return _divergence(objective, values.astype(np.float64), centers)
        return euclidean * euclidean / 2 if objective == "cosine" else euclidean

    def placed(self) -> tuple[Labels, Floats]:
        """The labels, and each row's distance to its centre."""
        values, points = self.values, self.model.points
        labels = np.asarray(self.labels())
        distances = rows_of(values, self.model.spec, self.threads).own_distances(points, labels)
        if self.model.spec.objective != "squared":
            column = self.model.ranges is not None
            distances = self._reported(
                distances, values[:, 0] if column else None, points[labels, 0]
            )
        if self.model.spec.missing == "skip":
            distances[labels < 0] = np.nan
        return labels, distances

    def costs(self) -> tuple[Labels, Floats]:
        """The labels, and each row's cost at unit weight."""
        labels, distances = self.placed()
        if self.model.spec.objective == "squared":
            with np.errstate(over="ignore"):
                np.square(distances, out=distances)
        return labels, distances

    def _distance_spans(self, rows: Any) -> list[slice]:
        return spans(
            rows.n, max(64, BLOCK_CELLS // max(self.model.points.shape[0], min(rows.d, 1024)))
        )

    def all_distances(self, dtype: Any) -> Array:
        """The Euclidean distance from every row to every centre."""

        def table(rows: Any) -> Array:
            found = np.empty((rows.n, len(self.model.points)), dtype)
            fill = rows.distances_to(self.model.points)
            parallel_map(
                lambda span: fill(span, found[span]), self._distance_spans(rows), self.threads
            )
            return found

        return self._on_present(table, np.nan)

    def top(self, count: int) -> Labels:
        """Each row's `count` nearest clusters, its own first."""
        model, k = self.model, len(self.model.points)

        def rank(rows: Any) -> Labels:
            found, fill = np.empty((rows.n, count), np.int32), rows.distances_to(model.points)

            def rank_span(span: slice) -> None:
                distances = np.empty((span.stop - span.start, k))
                fill(span, distances)
                if model.ranges:
                    values = rows.values[span]
                    distances = self._reported(distances, values, model.points.T)
                    own = np.searchsorted(model.ranges.limits, values[:, 0])
                    distances[np.arange(len(values)), own] = -1
                least_columns(distances, found[span])

            parallel_map(rank_span, self._distance_spans(rows), self.threads)
            return found

        return self._on_present(rank, -1)
