"""What a fit knows, apart from its labels: cuts in one column, or centres in any number."""

from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..base.arrays import Array, Floats, Indices, Labels, frozen, plain
from ..data.opening import rows_of
from ..data.rows import DenseRows, Rows
from ..data.sources import Piece, Source
from ..data.sparse_rows import Narrowing
from ..data.spec import ColumnSpec, Place, Spec
from ..distance.assigner import Assigner, placed
from ..distance.euclidean import least_columns, own_distances
from ..distance.prices import LiftedRows, PricedAssigner
from ..distance.routing import Routing, assigner_for
from ..distance.shortlist import ROW_BLOCK
from ..exact.classes import CENTER, COST, HIGH, LIMIT, LOW, WEIGHT, label_values
from ..native.cores import available_cores
from .limits import Limits
from .pins import Pins
from .trimming import Trimming

_FLOATS = np.dtype(np.float32), np.dtype(np.float64)


@dataclass(eq=False)
class Model(ABC):
    spec: Spec
    centers: Floats  # (k, d), in the data's own units
    points: Floats  # the same, after the transform
    sizes: Indices
    weights: Floats
    costs: Floats
    optimal: bool
    converged: bool
    steps: int
    _: KW_ONLY
    means: Floats | None = None  # plain ones, like `centers`, if those are something else
    names: tuple[str, ...] | None = None  # of the clusters
    size_limits: Limits | None = None
    # If limits parted equal rows, a checksum of what `predict` gives the fitted ones. Not saved.
    parted: int | None = None
    kilometres: Floats | None = None  # (2, k): on the globe, the mean and the greatest distance
    trimming: Trimming | None = None

    @property
    def k(self) -> int:
        return len(self.sizes)

    @property
    def cost(self) -> float:
        return float(sum(self.costs.tolist()))  # Python's sum overflows to inf without a warning

    @property
    def all_weights(self) -> Floats:
        """With those of any outliers, as `sizes` are."""
        return self.weights if self.trimming is None else self.weights + self.trimming.weights

    @property
    def d(self) -> int:
        """The number of columns that rows have."""
        return len(self.spec.transform.shares) or self.centers.shape[1]

    @cached_property
    def columns(self) -> list[ColumnSpec]:
        return self.spec.described(self.d)

    @cached_property
    def assigner(self) -> Assigner:
        return Assigner(self.points)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if "assigner" not in name}

    @abstractmethod
    def label(self, piece: Piece) -> Labels:
        """Check a piece's rows and label them, the missing with -1."""

    def predict(self, source: Source, threads: int) -> Any:
        """The rows have been completed."""
        return source.label(self.label)

    def predict_few(self, values: Array, top: int | None, measured: bool) -> Any:
        """What `predict` gives for a few rows, by a short cut, or None if that takes more care."""
        return None

    def distances(self, rows: Rows, labels: Labels) -> Floats:
        """Each row's distance to the centres of its labels, as the objective reports it."""
        objective = self.spec.objective
        if objective.divergence:
            values = (rows.values if labels.ndim == 2 else rows.values[:, 0]).astype(np.float64)
            return objective.divergence(values, self.points[labels, 0])
        return objective.reported(self.assigner.own_distances(rows, labels))

    def is_outlier(self, distances: Floats) -> Array:
        return distances > (np.inf if self.trimming is None else self.trimming.reach)

    def outlier_flags(self, n: int) -> Array:
        """For the n rows whose labels came with this model."""
        flags = np.zeros(n, bool)
        if self.trimming is not None and self.trimming.rows is not None:
            flags[self.trimming.rows] = True
        return flags

    def without_outliers(self, labels: Labels) -> Labels:
        """Those labels, but -1 for outliers."""
        if self.trimming is None:
            return labels
        return np.where(self.outlier_flags(len(labels)), np.int32(-1), labels)

    def remoteness(self, rows: Rows, span: slice, distances: Floats) -> Floats:
        """From some rows' (n, k) Euclidean distances, numbers that rank the clusters for each."""
        divergence = self.spec.objective.divergence
        if divergence:
            return divergence(rows.values[span].astype(np.float64), self.points.T)
        return distances

    def top(self, rows: Rows, count: int) -> Labels:
        """Each row's `count` nearest clusters, its own first."""
        found = np.empty((rows.n, count), np.int32)
        self.assigner.visit_distances(
            rows, lambda span, table: least_columns(self.remoteness(rows, span, table), found[span])
        )
        return found

    def checked_top(self, rows: Rows, count: int, place: Place) -> Labels:
        """`top` for rows that have yet to be checked. The missing get -1."""
        found = self.top(rows, count)
        by_filter = isinstance(self, CentreModel) and isinstance(rows, DenseRows)
        if by_filter and self.spec.objective.lloyd and found.min(initial=0) >= 0:
            return found  # whatever the check refuses would have left a row not finite
        missing = rows.find_missing(self.spec, place)
        placed(found if missing is None else found[~missing])
        if missing is not None:
            found[missing] = -1
        return found

    def spreads(self, scatter: Floats) -> tuple[Floats, Floats]:
        """Each point less the overall mean, and each column's variance, from a (k, d) scatter."""
        with np.errstate(all="ignore"):
            whole = self.weights.sum()
            shares = (self.weights / whole)[:, None]
            offsets = self.points - self.points[0]
            offsets -= (shares * offsets).sum(axis=0)
            return offsets, scatter.sum(axis=0) / whole + (shares * offsets * offsets).sum(axis=0)


@dataclass(eq=False)
class CutModel(Model):
    """One column's classes, in the data's own units. Class j takes the values up to limits[j]."""

    lows: Floats
    highs: Floats
    limits: Floats

    @classmethod
    def of_table(cls, spec: Spec, table: Floats, sizes: Array) -> Self:
        """The model of a class table, before any transform is undone."""
        centers, ranges = table[CENTER][:, None], (table[LOW], table[HIGH], table[LIMIT])
        totals = sizes.astype(np.int64), table[WEIGHT], table[COST]
        return cls(spec, centers, centers, *totals, True, True, 1, *ranges)

    @property
    def prices(self) -> Floats | None:
        """Those that give its classes, if size limits have moved them from the middle."""
        if self.size_limits is None or self.spec.objective.power != 2 or self.k < 2:
            return None
        cuts, points = self.spec.transform.apply(self.limits[:-1]), self.points[:, 0]
        steps = np.diff(points) * (2 * cuts - points[1:] - points[:-1])
        return (
            np.append(0, np.cumsum(steps))
            if (np.abs(steps) > 1e-9 * np.diff(points) ** 2).any()
            else None
        )

    def label(self, piece: Piece, check: bool = True) -> Labels:
        labels = np.empty(len(piece.values), np.int32)
        for block in piece._replace(weights=None).blocks(self.spec, check=check):
            target = labels[block.span]
            found = target if block.missing is None else np.empty(len(block.values), np.int32)
            label_values(plain(block.values[:, 0]), self.limits, found)
            if block.missing is not None:
                target[block.missing], target[~block.missing] = -1, found
        return labels

    def remoteness(self, rows: Rows, span: slice, distances: Floats) -> Floats:
        table, values = super().remoteness(rows, span, distances), rows.values[span, 0]
        table[np.arange(len(values)), np.searchsorted(self.limits[:-1], values)] = -1
        return table


@dataclass(eq=False)
class CentreModel(Model):
    """Each row belongs to the first of its nearest points, counting any prices."""

    narrow_scatter: Floats
    restarted: tuple[int, ...] = ()  # clusters that did not keep to their start; it is not saved
    narrowing: Narrowing | None = None
    prices: Floats | None = None  # added to squared distances, to keep to size limits
    pins: Pins | None = None
    routing: Routing | None = None  # with one, a row may miss its nearest point

    @cached_property
    def assigner(self) -> Assigner:
        return assigner_for(self.points, self.routing, available_cores() if self.routing else 1)

    @property
    def scatter(self) -> Floats:
        """(k, d): the weighted squares of the rows' offsets from their point."""
        return self.narrowing.widen(self.narrow_scatter) if self.narrowing else self.narrow_scatter

    def top(self, rows: Rows, count: int) -> Labels:
        if self.spec.objective.divergence:
            return super().top(rows, count)
        if self.prices is None:
            return self.assigner.ranked(rows, count)
        found = self.priced_assigner.ranked(LiftedRows(rows), count)
        if self.pins is not None:
            self.pins.put_first(rows, found)
        return found

    @cached_property
    def priced_assigner(self) -> Assigner:
        assert self.prices is not None
        return PricedAssigner(self.points, self.prices)

    def label(self, piece: Piece, threads: int = 1) -> Labels:
        return self.checked_top(
            rows_of(piece.values, self.spec.transform, threads), 1, piece.place
        ).reshape(-1)

    @cached_property
    def few(self) -> int:
        """The most rows for which one call on one thread is the quickest way."""
        objective = self.spec.objective
        if self.spec.kinds or objective.divergence or objective.globe or self.prices is not None:
            return 0
        return 0 if self.routing else min(ROW_BLOCK, (1 << 26) // self.points.size + 1)

    def predict_few(self, values: Array, top: int | None, measured: bool) -> Any:
        assigner, transform = self.assigner, self.spec.transform
        if values.ndim != 2 or values.shape[1] != assigner.d or not 0 < len(values) <= self.few:
            return None
        if (
            values.dtype not in _FLOATS
            or not 0 < (1 if top is None else top) <= assigner.most_ranked
        ):
            return None
        values = frozen(
            values if transform.is_identity and values.flags.carray else transform.apply(values)
        )
        labels = np.empty(len(values) * (top or 1), np.int32)
        if assigner.by_bytes(values, labels):
            return None
        if not measured:
            return labels if top is None else labels.reshape(-1, top)
        distances = np.empty((len(values), top or 1))
        own_distances(values, assigner.centers, labels.reshape(distances.shape), distances)
        shape = distances.shape if top else -1
        return labels.reshape(shape), self.spec.objective.reported(distances.reshape(shape))

    def predict(self, source: Source, threads: int) -> Any:
        return (
            self.label(source.whole(), threads)
            if source.in_memory
            else super().predict(source, threads)
        )


def prices_of(model: Model) -> Floats | None:
    assert isinstance(model, CutModel | CentreModel)
    return model.prices
