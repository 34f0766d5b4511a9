"""One column with outliers: the optimum of the rows that are kept, and then trimming, in turn."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array, Floats, Labels, plain
from ..base.errors import nothing_to_cluster
from ..data.distinct import unmerged_rows
from ..data.rows import DenseRows
from ..exact.classes import CENTER, COST, HIGH, LIMIT, LOW, WEIGHT, label_values
from ..exact.ordered import optimal_cuts, shrink_weights, tabulate, weight_exponent
from ..exact.sorting import distinct_values
from ..exact.trimmed import best_trimming, is_affordable
from ..lloyd.trimmed import ROUNDING, quota_for
from ..model.models import CutModel
from ..model.trimming import trimming_of
from ..objectives import SQUARED
from ..search.isolation import isolation
from ..transform import Transform
from .column import fit_column
from .dataset import Dataset

MOST_TURNS = 200


class Turns(NamedTuple):
    """Where they end."""

    table: Floats
    is_kept: Array  # for each distinct value
    steps: int

    @property
    def cost(self) -> float:
        return float(sum(self.table[COST].tolist()))


class Column:
    """The distinct values that count, ascending, after any log."""

    def __init__(self, dataset: Dataset, k: int) -> None:
        spec, threads, whole = dataset.spec, dataset.options.threads, dataset.source.whole()
        _, _, rows, weights = whole.block(slice(0, None), spec)
        points = spec.transform.apply(rows[:, 0]) if spec.transform.log else plain(rows[:, 0])
        self.objective, self.k, self.threads, self.exponent = spec.objective, k, threads, 0
        self.values, counts = distinct_values(
            points if weights is None else points[weights > 0], None, threads
        )
        if not len(counts):
            raise nothing_to_cluster(len(rows))
        self.weights, self.is_weighted = counts, weights is not None
        if weights is not None:
            self.exponent = weight_exponent(weights.max(), weights[weights > 0].min(), len(rows))
            weights = shrink_weights(weights, self.exponent)
            self.weights = distinct_values(points, weights, threads)[1]
        self.quota = quota_for(dataset.options.outliers, self.weights, counts, k)

    def _within_reach(self, distances: Floats) -> Array:
        return distances <= self.quota.reach(distances)

    def not_isolated(self) -> Array:
        rows = DenseRows(self.values[:, None], Transform(), self.threads)
        return self._within_reach(isolation(unmerged_rows(rows, None), self.quota, self.k))

    @np.errstate(over="ignore")
    def settled(self, is_kept: Array) -> Turns:
        divergence, count = self.objective.divergence, 0
        while True:
            values, weights = self.values[is_kept], self.weights[is_kept]
            cuts = optimal_cuts(self.objective, values, weights, self.k)
            table, count = tabulate(self.objective, values, weights, cuts), count + 1
            ends = np.searchsorted(self.values, table[LIMIT], "right")
            centers = np.repeat(table[CENTER], np.diff(ends, prepend=0))
            nearest = self._within_reach(
                divergence(self.values, centers) if divergence else np.abs(self.values - centers)
            )
            if count > MOST_TURNS or np.array_equal(nearest, is_kept):
                return Turns(table, is_kept, count)
            is_kept = nearest

    def proven(self, found: Turns) -> tuple[Turns, bool]:
        """The optimum of a short column, unless it spends a class on what were outliers."""
        counts, outliers = self.weights, int(self.quota.most)
        if self.quota.most < self.quota.amounts.min() or self.values[found.is_kept].size <= self.k:
            return found, True
        if self.is_weighted or self.objective != SQUARED:
            return found, False
        if not is_affordable(n := int(counts.sum()), self.k, outliers):
            return found, False
        places = np.repeat(np.arange(len(counts)), counts.astype(np.intp))
        least, is_kept = best_trimming(self.values[places], self.k, min(outliers, n - self.k))
        if not 1e-280 < least < 1e280:
            return found, False
        if found.cost > least * ROUNDING:
            other = self.settled(np.bincount(places, is_kept) > 0)
            classes = np.searchsorted(
                other.table[LIMIT], self.values[found.is_kept & other.is_kept]
            )
            if other.cost < found.cost and len(np.unique(classes)) == self.k:
                found = other
        return found, found.cost <= least * ROUNDING


def _fit_as_filled(dataset: Dataset, k: int) -> tuple[CutModel, Labels, Array]:
    column, values = Column(dataset, k), dataset.source.whole().values[:, 0]
    (table, _, turns), optimal = column.proven(column.settled(column.not_isolated()))
    with np.errstate(over="ignore"):
        table[[COST, WEIGHT]] = np.ldexp(table[[COST, WEIGHT]], column.exponent)
    transform, labels = dataset.spec.transform, np.empty(len(values), np.int32)
    points = plain(transform.apply(values) if transform.log else values)
    label_values(points, table[LIMIT], labels)
    is_outlier = (points < table[LOW].take(labels)) | (points > table[HIGH].take(labels))
    labels[np.isnan(points)] = -1
    sizes = np.bincount(labels + 1)[1:]
    model = fit_column(dataset.without(is_outlier), k, lambda *_: (table, sizes))
    model = replace(model, optimal=optimal, converged=turns <= MOST_TURNS, steps=turns)
    return model, labels, is_outlier


def fit_trimmed_column(dataset: Dataset, k: int) -> tuple[CutModel, Labels]:
    model, labels, is_outlier = _fit_as_filled(filled := dataset, k)
    for _ in range(MOST_TURNS * (dataset.spec.fill is not None)):
        model, labels, found = _fit_as_filled(filled := dataset.refilled(is_outlier), k)
        if np.array_equal(found, is_outlier):
            break
        is_outlier = found
    (values, weights, _), transform = filled.source.whole(), model.spec.transform
    ends = DenseRows(np.append(model.lows, model.highs)[:, None], transform, 1)
    classes = np.tile(np.arange(model.k, dtype=np.int32), 2)
    reach = ROUNDING * float(model.distances(ends, classes).max())
    if weights is not None:  # a weightless row may lie beyond its class's ends, yet within reach
        is_outlier &= model.distances(DenseRows(values, transform, 1), labels) > reach
    asked = dataset.options.outliers
    model.trimming = trimming_of(asked, reach, is_outlier, labels, weights, model.k)
    return model, labels
