"""The rows on which fits are judged: the distinct ones of positive weight, or a sample of those."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..base.arrays import Array, Floats, Indices, Labels, rows_by_label
from ..data.opening import rows_of
from ..data.rows import DenseRows
from ..data.sampling import lots
from ..data.sources import Piece
from ..data.spec import Place
from ..data.table import is_sparse
from ..distance.assigner import Assigner
from ..fit.dataset import Dataset
from ..model.models import Model
from ..transform import Transform

MOST_SCORED = 10_000
EACH_CLUSTER = 200  # rows that the sample has of a cluster, however small a share it is
LEVEL_STEP = 2**0.5  # two levels lie so far apart, in the gap of one feature of theirs


def steps_after_log(steps: Floats, centers: Floats, transform: Transform) -> Floats:
    shifted = transform.logged_offsets + centers
    return np.log1p(steps / np.maximum(shifted - steps / 2, shifted / 2))


class Grid(NamedTuple):
    """For each column."""

    steps: Floats  # the least gap between its values, which is its step if it lies on a grid
    has_levels: Array  # whether it is a category, or beside others has just two values


def _gaps(rows: Array, fill: Floats | None) -> tuple[Floats, Array]:
    """Each column's least gap between values that were not imputed, and how many gaps it has."""
    rows = rows if fill is None else np.where(rows == fill, np.nan, rows)
    gaps = np.diff(np.sort(rows, axis=0).astype(np.float64), axis=0)
    return gaps.min(axis=0, where=gaps > 0, initial=np.inf), np.count_nonzero(gaps > 0, axis=0)


def _sparse_gaps(rows: Any) -> tuple[Floats, Array]:
    """The same for a matrix, whose other value is zero."""
    d = rows.shape[1]
    columns, values = np.append(rows.indices, np.arange(d)), np.append(rows.data, np.zeros(d))
    order = np.lexsort([values, columns])
    columns, gaps, steps = columns[order], np.diff(values[order]), np.full(d, np.inf)
    within = (gaps > 0) & (columns[1:] == columns[:-1])
    np.minimum.at(steps, columns[1:][within], gaps[within])
    return steps, np.bincount(columns[1:][within], minlength=d)


class Population:
    """Distinct rows in the data's own units, in an order that depends on their values alone."""

    def __init__(self, dataset: Dataset) -> None:
        values, given, _ = dataset.source.whole()
        self.picks: Array | None = None
        weights: Array
        if dataset.is_exact:
            column = values[:, 0].astype(np.float64)
            kept = ~np.isnan(column) if given is None else ~np.isnan(column) & (given > 0)
            levels, counts = np.unique(column[kept], return_counts=True)
            values, weights = levels[:, None], counts * 1.0
            if given is not None:
                places = np.searchsorted(levels, column[kept])
                weights = np.bincount(places, given[kept] / given[kept].max())
        else:
            _, self.picks, weights, _, starts, _ = dataset.distinct
            counts = np.diff(starts).astype(np.int64)
        self.values, self.counts, self.spec = values, counts, dataset.spec
        self.weights: Floats = np.maximum(weights * (self.counts.sum() / weights.sum()), 1e-150)
        self.lots = lots(Place(), len(weights))  # evenly spread over any run

    def read(self, which: Array | slice) -> Any:
        return self.values[which if self.picks is None else self.picks[which]]

    def some(self, count: int) -> Any:
        return self.read(np.flatnonzero(self.lots < count / len(self.lots)))

    @cached_property
    def grid(self) -> Grid:
        rows = self.values if self.picks is None else self.some(MOST_SCORED)
        with np.errstate(over="ignore"):
            steps, counts = _sparse_gaps(rows) if is_sparse(rows) else _gaps(rows, self.spec.fill)
        has_levels = (counts == 1) & (self.picks is not None)
        for column, shares in enumerate(self.spec.transform.shares):
            if shares is not None:
                steps[column], has_levels[column] = 1.0, True
        return Grid(np.where(steps < np.inf, steps, 0.0), has_levels)

    def transformed_steps(self, model: Model) -> Floats:
        """For each cluster and feature. Levels part rows by definition, so they are no evidence of
        groups. Like any value on a grid, each counts as spread over the way to the next.
        """
        transform, centers = model.spec.transform, model.centers
        if transform.globe:
            return np.full(model.points.shape, np.radians(self.grid.steps.max()))
        steps, has_levels = self.grid
        widths = np.diff(transform.starts(len(steps)))
        steps = np.repeat(np.where(has_levels, steps * LEVEL_STEP, steps), widths)
        steps = np.tile(steps, (model.k, 1))
        if transform.log:
            steps[:, transform.logged] = steps_after_log(
                steps[:, transform.logged], centers[:, transform.logged], transform
            )
        if transform.unit:
            rows = rows_of(self.some(100), Transform(), 1)
            return steps / float(np.median(Assigner(np.zeros((1, rows.d))).distances(rows)))
        return steps if transform.deviation is None else steps / transform.deviation


class Sample(NamedTuple):
    """Rows measured against a fit's centres, in a unit that keeps their squares within range."""

    squares: Floats  # (n, k) squared distances
    labels: Labels  # ascending
    weights: Floats  # that make the sample stand for the whole
    starts: Indices  # where each cluster's rows begin
    sizes: Floats  # each cluster's rows in the whole, less what unequal weights take from them
    lengths: Floats  # (k, k) distances between the centres
    blurs: Floats  # [a, b]: the width of a step of the grid at a, along the line to b
    spherical: bool

    def along(self, to_a: Floats, to_b: Floats, length: Floats) -> tuple[Floats, Floats]:
        """How far rows lie from centre a towards b, as a share of the way, and how far off it."""
        across = (to_a - to_b) / (2 * length)
        if not self.spherical:
            return across / length + 0.5, to_a - np.square(across + length / 2)
        # On the sphere the way is an arc, along whose chord even rows would crowd at the ends.
        ahead = (2 - (to_a + to_b) / 2) / np.sqrt(np.maximum(4 - length**2, 1e-12))
        angle = 2 * np.arcsin(np.minimum(length / 2, 1.0))
        return np.arctan2(across, ahead) / angle + 0.5, 1 - across**2 - ahead**2

    def means(self, values: Floats) -> Floats:
        """Each cluster's mean of a number, or of several, for each row."""
        masses = np.add.reduceat(self.weights, self.starts)
        means: Floats = np.add.reduceat(
            (values.T * (self.weights / masses[self.labels])).T, self.starts
        )
        return means


def judged_labels(population: Population, model: Model, labels: Labels) -> Labels:
    """Those of the distinct rows."""
    if population.picks is None:
        return model.label(Piece(population.values, None, Place()))
    return labels.take(population.picks)


def sample_of(population: Population, model: Model, labels: Labels) -> Sample:
    """`labels` are those of the input's rows."""
    k, weights, points = model.k, population.weights, model.points
    labels = judged_labels(population, model, labels)
    share = min(EACH_CLUSTER, MOST_SCORED / k + 8) / np.bincount(labels, minlength=k)
    odds = np.minimum(np.maximum(MOST_SCORED / len(labels), share), 1.0)
    kept: Array = population.lots < odds[labels]
    for absent in np.flatnonzero(np.bincount(labels[kept], minlength=k) == 0):
        kept[np.argmax(labels == absent)] = True
    kept = np.flatnonzero(kept)[rows_by_label(labels[kept], k)]
    sizes = np.bincount(labels, weights) ** 2 / np.bincount(labels, weights**2 / population.counts)
    assigner, labels = Assigner(points), labels[kept]
    distances = assigner.distances(rows_of(population.read(kept), model.spec.transform, 1))
    lengths = assigner.distances(DenseRows(points, Transform(), 1))
    with np.errstate(all="ignore"):
        spherical, blurs = model.spec.objective.spherical, np.zeros((k, k))
        unit = 1.0 if spherical else min(lengths.max(), 1e308) or 1.0
        for j, steps in enumerate(population.transformed_steps(model) / unit):
            parts = (points - points[j]) / np.maximum(lengths[j, :, None], 5e-324) * steps
            blurs[j] = np.sqrt(np.einsum("ij,ij->i", parts, parts))
        squares, starts = np.square(distances / unit), np.searchsorted(labels, np.arange(k))
        return Sample(
            squares,
            labels,
            weights[kept] / odds[labels],
            starts,
            sizes,
            lengths / unit,
            blurs,
            spherical,
        )
