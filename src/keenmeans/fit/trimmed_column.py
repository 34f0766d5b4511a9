"""One column with outliers: the optimum of the rows that are kept, and then trimming, in turn."""

import itertools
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

FEWEST_TURNS, MOST_TURNS, SETTLING_WORK = 8, 200, 500_000  # the last is values times turns
CREEPING = 1e-4  # the share of the cost that a turn saves when it only creeps
MOST_REFILLS = 20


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
        self.weights = counts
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

    def _distances(self, table: Floats) -> Floats:
        ends = np.searchsorted(self.values, table[LIMIT], "right")
        centers = np.repeat(table[CENTER], np.diff(ends, prepend=0))
        if divergence := self.objective.divergence:
            return divergence(self.values, centers)
        gaps: Floats = np.abs(self.values - centers)
        return gaps

    def _about_centres(self, table: Floats, is_kept: Array, distances: Floats) -> Floats | None:
        """The table of other rows about the same centres, if each still lies within its class."""
        values, weights = self.values[is_kept], self.weights[is_kept]
        ends = np.searchsorted(values, table[LIMIT], "right")
        starts, table = np.append(0, ends[:-1]), table.copy()
        if (starts == ends).any():
            return None
        table[LOW], table[HIGH] = values[starts], values[ends - 1]
        table[WEIGHT] = np.add.reduceat(weights, starts)
        table[COST] = np.add.reduceat(
            weights * self.objective.row_costs(distances[is_kept]), starts
        )
        is_within = (table[LOW] <= table[CENTER]) & (table[CENTER] <= table[HIGH])
        return table if is_within.all() else None

    @np.errstate(over="ignore")
    def settled(self, is_kept: Array) -> Turns:
        """A long column without groups can creep, so it may stop short of a fixed point."""
        before, patience = np.inf, max(SETTLING_WORK // len(self.values), FEWEST_TURNS)
        for steps in itertools.count(1):
            values, weights = self.values[is_kept], self.weights[is_kept]
            cuts = optimal_cuts(self.objective, values, weights, self.k)
            found = Turns(tabulate(self.objective, values, weights, cuts), is_kept, steps)
            is_kept = self._within_reach(distances := self._distances(found.table))
            if np.array_equal(is_kept, found.is_kept):
                break
            is_creeping = steps > patience and not found.cost < before * (1 - CREEPING)
            if is_creeping or steps >= MOST_TURNS:
                if (table := self._about_centres(found.table, is_kept, distances)) is not None:
                    return Turns(table, is_kept, steps)
                if steps > MOST_TURNS:
                    break
            before = found.cost
        return found

    def proven(self, found: Turns) -> tuple[Turns, bool]:
        """The optimum of a short column, unless it spends a class on what were outliers."""
        counts, outliers = self.weights, int(self.quota.most)
        if self.quota.most < self.quota.amounts.min() or self.values[found.is_kept].size <= self.k:
            return found, True
        are_repeats = not (self.exponent or (counts % 1).any())
        if not (are_repeats and np.array_equal(counts, self.quota.amounts)):
            return found, False
        n = int(counts.sum())
        if self.objective != SQUARED or not is_affordable(n, self.k, outliers):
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
    for _ in range(MOST_REFILLS * (dataset.spec.fill is not None)):
        before, filled = is_outlier, dataset.refilled(is_outlier)
        model, labels, is_outlier = _fit_as_filled(filled, k)
        if np.array_equal(is_outlier, before):
            break
        model.optimal = False  # as the imputed value has yet to settle
    (values, weights, _), transform = filled.source.whole(), model.spec.transform
    ends = DenseRows(np.append(model.lows, model.highs)[:, None], transform, 1)
    classes = np.tile(np.arange(model.k, dtype=np.int32), 2)
    reach = ROUNDING * float(model.distances(ends, classes).max())
    if weights is not None:  # a weightless row may lie beyond its class's ends, yet within reach
        is_outlier &= model.distances(DenseRows(values, transform, 1), labels) > reach
    asked = dataset.options.outliers
    model.trimming = trimming_of(asked, reach, is_outlier, labels, weights, model.k)
    return model, labels
