"""How well a fit suits its data, for choosing k."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..base.arrays import Array, Floats, Labels
from ..data.rows import DenseRows, rows_of
from ..distance.assigner import Assigner
from ..fit.dataset import Dataset
from ..fit.routes import fit_dataset
from ..model.models import CentreModel, CutModel, Model
from ..native.threads import parallel_map, spans
from ..objectives import SQUARED

REFERENCE = 500  # rows that set the spread of data without groups
MOST_SCORED = 10_000
CLEAR_SILHOUETTE = 0.6  # in every cluster, this shows groups even among very few rows
NO_VALLEY = 0.8


def bic(model: CutModel, values: Floats, weights: Floats, counts: Array, threads: int) -> float:
    """2 log L - (3k - 1) ln n for the classes read as a Gaussian mixture, as in Ckmeans.1d.dp.

    `values` are distinct, ascending and before any transform. `weights` sum to the number of rows,
    and `counts` are the rows that each value stands for.
    """
    k, n = len(model.sizes), counts.sum()
    starts = np.searchsorted(values, model.lows)
    lengths = np.diff(starts, append=len(values))
    values = np.log1p(values) if model.spec.transform.log else values
    unit = values[-1] / 2 - values[0] / 2 or 1.0
    values = (values / 2 - values[len(values) // 2] / 2) / unit
    masses, sizes = np.add.reduceat(weights, starts), np.add.reduceat(counts, starts)
    means = np.add.reduceat(weights * values, starts) / masses
    errors = np.add.reduceat(weights * np.square(values - np.repeat(means, lengths)), starts)
    gaps = np.concatenate([[np.inf], values[starts[1:]] - values[starts[1:] - 1], [np.inf]])
    nearest = np.minimum(np.minimum(gaps[:-1], gaps[1:]), 1.0)
    variances = errors / masses * sizes / np.maximum(sizes - 1, 1)
    variances = np.where(lengths > 1, variances, np.square(nearest / np.where(sizes > 1, 6, 1)))
    variances = np.maximum(variances, 1e-300)[:, None]
    log_heights = np.log(masses / n)[:, None] - 0.5 * np.log(2 * math.pi * variances)

    def log_likelihood(span: slice) -> float:
        terms = log_heights - np.square(values[span] - means[:, None]) * (0.5 / variances)
        top = terms.max(axis=0)
        terms = np.exp(np.maximum(terms - top, -50))
        return float((weights[span] * (top + np.log(terms.sum(axis=0)))).sum())

    total = sum(parallel_map(log_likelihood, spans(len(values), 2**17 // k), threads))
    return float(2 * (total - n * (math.log(unit) + math.log(2))) - (3 * k - 1) * math.log(n))


class Sample(NamedTuple):
    """Some distinct rows, measured against a fit's centres."""

    squares: Floats  # (n, k) squared distances
    labels: Labels
    weights: Floats


def measure_sample(model: Model, rows: Any, weights: Floats) -> Sample:
    distances = Assigner(model.points).distances(rows)
    with np.errstate(over="ignore"):
        return Sample(np.square(distances), distances.argmin(axis=1).astype(np.int32), weights)


def silhouettes(model: Model, sample: Sample) -> Floats:
    """Each row's silhouette, by root-mean-square distances to a cluster's members.

    Those follow from the centres and costs alone, so no pair of rows is ever compared.
    """
    rows, sizes = np.arange(len(sample.labels)), model.sizes[sample.labels]
    with np.errstate(all="ignore"):
        if isinstance(model, CentreModel):
            squares = sample.squares + model.scatter.sum(axis=1) / model.weights
        else:
            errors = sample.weights * sample.squares[rows, sample.labels]
            masses = np.bincount(sample.labels, sample.weights, model.k)
            squares = sample.squares + np.bincount(sample.labels, errors, model.k) / masses
        own = np.sqrt(squares[rows, sample.labels] * sizes / np.maximum(sizes - 1, 1))
        squares[rows, sample.labels] = np.inf
        other = np.sqrt(squares.min(axis=1))
        widths: Floats = np.nan_to_num((other - own) / np.maximum(own, other)) * (sizes > 1)
    return widths


def valley_depth(model: Model, sample: Sample) -> tuple[float, float]:
    """The density halfway between neighbouring centres, over that at the thinner of the two.

    Cutting up one lump gives about 1 or more, and real groups less. Its standard error follows.
    """
    points, middle, ends = model.points, 0.0, 0.0
    pairs = set()
    with np.errstate(all="ignore"):
        for j, point in enumerate(points):
            lengths = np.square(points - point).sum(axis=1)
            lengths[j] = np.inf
            other = int(lengths.argmin())
            pairs.add((min(j, other), max(j, other), float(lengths[other])))
        for a, b, length in sorted(pairs):
            members = np.flatnonzero((sample.labels == a) | (sample.labels == b))
            to_a, weights = sample.squares[members, a], sample.weights[members]
            along = (to_a - sample.squares[members, b]) / (2 * length) + 0.5
            if points.shape[1] > 1 and len(members):  # a tube, as cells narrow at their borders
                off_axis = to_a - along * along * length
                weights = weights * (off_axis <= np.median(off_axis) + 1e-9 * length)
            first, between, second = (
                weights[np.abs(along - place) < 0.15].sum() for place in (0, 0.5, 1)
            )
            middle, ends = middle + between, ends + min(first, second)
    return middle / max(ends, 1e-9), math.sqrt(middle + ends + 1) / max(ends, 1e-9)


def shapeless_like(rows: Any, n: int) -> Floats:
    """n uniform rows with the principal variances of these, which are dense or sparse."""
    if isinstance(rows, np.ndarray):
        centred = rows - rows.mean(axis=0, dtype=np.float64)
        centred /= np.abs(centred).max() or 1.0
        products = centred.T @ centred if rows.shape[1] < len(rows) else centred @ centred.T
    else:
        products = (rows @ rows.T).toarray()
        products += products.mean() - products.mean(axis=0) - products.mean(axis=1, keepdims=True)
    widths = np.sqrt(np.maximum(np.linalg.eigvalsh(products), 0.0))
    return np.random.default_rng(0).random((n, len(widths))) * widths


class Judge:
    """Scores fits on the dataset's distinct rows."""

    def __init__(self, dataset: Dataset) -> None:
        self.options, self.one_column = dataset.options, dataset.is_exact
        values, given, _ = dataset.source.whole()
        if self.one_column:
            column, weights = values[:, 0].astype(np.float64), given
            kept = ~np.isnan(column) if weights is None else ~np.isnan(column) & (weights > 0)
            self.values, self.counts = np.unique(column[kept], return_counts=True)
            self.weights = self.counts.astype(np.float64)
            if weights is not None:
                shares = np.bincount(
                    np.searchsorted(self.values, column[kept]), weights[kept] / weights.max()
                )
                self.weights = np.maximum(shares * (self.counts.sum() / shares.sum()), 1e-300)
            step = len(self.values) // MOST_SCORED + 1
            self.rows, weights = self.values[::step, None], self.weights[::step]
        else:
            distinct = dataset.distinct  # in hash order, so its start is a fair sample
            self.rows = values[distinct.picks[:MOST_SCORED]]
            weights = distinct.weights[:MOST_SCORED]
        self.sample_weights: Floats = weights / weights.mean()

    def assess(self, model: Model) -> tuple[float, bool, bool]:
        """The score, whether the groups are clear, and whether there is any sign of them."""
        k, score = len(model.sizes), 0.0
        if isinstance(model, CutModel):
            score = bic(model, self.values, self.weights, self.counts, self.options.threads)
        if k == 1:
            return score, False, False
        sample = measure_sample(
            model, rows_of(self.rows, model.spec.transform, 1), self.sample_weights
        )
        widths = silhouettes(model, sample) * sample.weights
        depth, error = valley_depth(model, sample)
        apart = np.bincount(sample.labels, widths, k) > CLEAR_SILHOUETTE * np.bincount(
            sample.labels, sample.weights, k
        )
        clear = bool(apart.all() or depth + 2 * error < NO_VALLEY)
        score = score if self.one_column else float(widths.mean())
        return score, clear, clear or depth + error < NO_VALLEY

    def beats_chance(self, model: Model, silhouette: float) -> bool:
        """Whether the same k does worse on data that has this spread but no groups.

        With many columns or few rows, a fit carves out valleys of its own.
        """
        rows = rows_of(self.rows[:REFERENCE], model.spec.transform, 1)
        n = self.rows.shape[0]
        k = len(model.sizes)
        points = rows.read(slice(None)) if isinstance(rows, DenseRows) else rows.matrix
        shapeless = shapeless_like(points, min(n, max(4 * REFERENCE, 20 * k)))
        options = self.options._replace(objective=SQUARED, effort="fast", scale=False, log=False)
        fitted = fit_dataset(Dataset(shapeless, None, options), k)[0]
        sample = measure_sample(
            fitted, rows_of(shapeless, fitted.spec.transform, 1), np.ones(len(shapeless))
        )
        return bool(silhouette > silhouettes(fitted, sample).mean() + 0.02 + 0.3 / math.sqrt(n))
