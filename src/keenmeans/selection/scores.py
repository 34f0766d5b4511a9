"""The scores that are shown for each k: BIC for one column, and the silhouette for several."""

import math
from typing import Any

import numpy as np

from ..base.arrays import Floats
from ..data.opening import rows_of
from ..data.sparse_rows import SparseRows
from ..fit.dataset import Dataset
from ..fit.options import on_points
from ..fit.routes import fit_dataset
from ..model.models import CutModel, Model
from ..native.threads import parallel_map, spans
from .sample import MOST_SCORED, Population, Sample, sample_of, steps_after_log

REFERENCE = 500  # rows that set the spread of data without groups


def bic(model: CutModel, population: Population, threads: int) -> float:
    """2 log L - (3k - 1) ln n for the classes read as a Gaussian mixture, as in Ckmeans.1d.dp.

    A value on a grid stands for its whole step, or each whole number would be a class.
    """
    values, weights, counts = population.values[:, 0], population.weights, population.counts
    k, n = len(model.sizes), counts.sum()
    starts = np.searchsorted(values, model.lows)
    if (np.diff(starts) == 0).any():  # size limits have parted equal values
        return -math.inf
    lengths = np.diff(starts, append=len(values))
    transform = model.spec.transform._replace(mean=None, deviation=None)
    values = transform.apply(values)
    unit = values[-1] / 2 - values[0] / 2 or 1.0
    values = (values / 2 - values[len(values) // 2] / 2) / unit
    masses, sizes = np.add.reduceat(weights, starts), np.add.reduceat(counts, starts)
    means = np.add.reduceat(weights * values, starts) / masses
    errors = np.add.reduceat(weights * np.square(values - np.repeat(means, lengths)), starts)
    steps = np.tile(population.grid.steps, k)
    steps = steps_after_log(steps, model.centers[:, 0], transform) if transform.log else steps
    blur = np.square(steps / 2 / unit) / 12
    gaps = np.concatenate([[np.inf], values[starts[1:]] - values[starts[1:] - 1], [np.inf]])
    nearest = np.minimum(np.minimum(gaps[:-1], gaps[1:]), 1.0)
    variances = errors / masses * sizes / np.maximum(sizes - 1, 1)
    variances = np.where(lengths > 1, variances, np.square(nearest / np.where(sizes > 1, 6, 1)))
    variances = np.maximum(variances + blur, 1e-300)[:, None]
    log_heights = np.log(masses / n)[:, None] - 0.5 * np.log(2 * math.pi * variances)
    log_heights -= 0.5 * blur[:, None] / variances

    def log_likelihood(span: slice) -> float:
        terms = log_heights - np.square(values[span] - means[:, None]) * (0.5 / variances)
        top = terms.max(axis=0)
        terms = np.exp(np.maximum(terms - top, -50))
        return float((weights[span] * (top + np.log(terms.sum(axis=0)))).sum())

    total = sum(parallel_map(log_likelihood, spans(len(values), 2**17 // k), threads))
    return float(2 * (total - n * (math.log(unit) + math.log(2))) - (3 * k - 1) * math.log(n))


def silhouette(sample: Sample) -> float:
    """The mean, by root-mean-square distances to a cluster's members.

    Those follow from the distances to the centres, so no pair of rows is ever compared.
    """
    rows, labels = np.arange(len(sample.labels)), sample.labels
    sizes = sample.sizes[labels]
    with np.errstate(all="ignore"):
        squares = sample.squares + sample.means(sample.squares[rows, labels])
        own = np.sqrt(squares[rows, labels] * sizes / np.maximum(sizes - 1, 1))
        squares[rows, labels] = np.inf
        other = np.sqrt(squares.min(axis=1))
        widths = np.nan_to_num((other - own) / np.maximum(own, other)) * (sizes > 1)
    return float(np.average(widths, weights=sample.weights))


def _shapeless_like(rows: Any, n: int, spherical: bool) -> Floats:
    """n uniform rows with the principal variances of these, which are dense or sparse."""
    if isinstance(rows, np.ndarray):
        centred = rows - rows.mean(axis=0, dtype=np.float64)
        centred /= 1.0 if spherical else np.abs(centred).max() or 1.0
        products = centred.T @ centred if rows.shape[1] < len(rows) else centred @ centred.T
    else:
        products = (rows @ rows.T).toarray()
        products += products.mean() - products.mean(axis=0) - products.mean(axis=1, keepdims=True)
    variances = np.maximum(np.linalg.eigvalsh(products), 0.0) / rows.shape[0]
    shapeless = (np.random.default_rng(0).random((n, len(variances))) - 0.5) * np.sqrt(
        12 * variances
    )
    mean_length = math.sqrt(max(1 - variances.sum(), 1e-9))  # of unit rows
    return np.column_stack([shapeless, np.full(n, mean_length)]) if spherical else shapeless


def _without_groups(population: Population, model: Model, n: int) -> Floats:
    """n rows with the spread of the points. Columns of levels keep those, each drawn by itself."""
    transform, has_levels = model.spec.transform, population.grid.has_levels
    rows = rows_of(population.some(REFERENCE), transform, 1)
    points = rows.matrix if isinstance(rows, SparseRows) else rows.read(slice(None))
    if (
        transform.unit
        and has_levels.all()
        and not (transform.globe or isinstance(rows, SparseRows))
    ):
        drawn = np.random.default_rng(1).permuted(population.some(REFERENCE), axis=0)
        return np.vstack([drawn[drawn.any(axis=1)], points[:1]])
    if isinstance(rows, SparseRows) or transform.unit or not has_levels.any():
        return _shapeless_like(points, n, transform.unit)
    chance, starts = np.random.default_rng(1), transform.starts(len(has_levels))
    parts = [
        points[chance.integers(0, len(points), n), starts[column] : starts[column + 1]]
        for column in np.flatnonzero(has_levels)
    ]
    others = points[:, np.repeat(~has_levels, np.diff(starts))]
    return np.hstack([*parts, _shapeless_like(others, n, False)] if others.size else parts)


def beats_chance(dataset: Dataset, population: Population, model: Model, score: float) -> bool:
    """Whether the same k has a worse silhouette on data that has this spread but no groups.

    With many columns or few rows, a fit carves out valleys of its own.
    """
    n = (
        int(population.counts.sum())
        if population.grid.has_levels.all()
        else len(population.weights)
    )
    shapeless = _without_groups(population, model, min(n, max(4 * REFERENCE, 20 * model.k)))
    options = on_points(dataset.options)._replace(effort="fast", limits=None)
    reference = Dataset(shapeless, None, options)
    chance = silhouette(sample_of(Population(reference), *fit_dataset(reference, model.k)))
    return score > chance + 0.02 + 0.3 / math.sqrt(min(n, MOST_SCORED))
