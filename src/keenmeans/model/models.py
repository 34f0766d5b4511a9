"""What a fit knows, apart from its labels: cuts in one column, or centres in any number."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..base.arrays import Array, Floats, Indices, Labels, plain
from ..data.opening import rows_of
from ..data.rows import Rows
from ..data.sources import Piece, Source
from ..data.sparse_rows import Narrowing
from ..data.spec import Spec
from ..distance.assigner import Assigner, placed
from ..distance.euclidean import least_columns
from ..exact.classes import CENTER, COST, HIGH, LIMIT, LOW, WEIGHT, label_values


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

    @property
    def k(self) -> int:
        return len(self.sizes)

    @property
    def cost(self) -> float:
        return float(sum(self.costs.tolist()))  # Python's sum overflows to inf without a warning

    @cached_property
    def assigner(self) -> Assigner:
        return Assigner(self.points)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "assigner"}

    @abstractmethod
    def label(self, piece: Piece) -> Labels:
        """Check a piece's rows and label them, the missing with -1."""

    def predict(self, source: Source, threads: int) -> Any:
        return source.label(self.label)

    def distances(self, rows: Rows, labels: Labels) -> Floats:
        """Each row's distance to the centre of its label, as the objective reports it."""
        objective = self.spec.objective
        if objective.divergence:
            values = rows.values[:, 0].astype(np.float64)
            return objective.divergence(values, self.points[labels, 0])
        return objective.reported(self.assigner.own_distances(rows, labels))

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

    def label(self, piece: Piece) -> Labels:
        labels = np.empty(len(piece.values), np.int32)
        for block in piece._replace(weights=None).blocks(self.spec):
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
    """Each row belongs to the first of its nearest points."""

    narrow_scatter: Floats
    restarted: tuple[int, ...] = ()  # clusters that did not keep to their start; it is not saved
    narrowing: Narrowing | None = None

    @property
    def scatter(self) -> Floats:
        """(k, d): the weighted squares of the rows' offsets from their point."""
        return self.narrowing.widen(self.narrow_scatter) if self.narrowing else self.narrow_scatter

    def label(self, piece: Piece, threads: int = 1) -> Labels:
        rows, objective = rows_of(piece.values, self.spec.transform, threads), self.spec.objective
        if objective.divergence:
            labels = self.top(rows, 1)[:, 0]
        else:
            labels = self.assigner.nearest(rows)
            if objective.power and labels.min(initial=0) >= 0:
                return labels  # whatever the check refuses would have left a row not finite
        missing = rows.find_missing(self.spec, piece.place)
        placed(labels if missing is None else labels[~missing])
        return labels

    def predict(self, source: Source, threads: int) -> Any:
        return self.label(source.whole(), threads) if source.in_memory else source.label(self.label)
