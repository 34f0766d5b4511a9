"""How well a fit suits its data, for choosing k."""

import math
from typing import Any, NamedTuple

import numpy as np

from .arrays import Array, Floats, Labels
from .model import Model
from .native.threads import parallel_map, spans


def bic(model: Model, values: Floats, weights: Floats, counts: Array, threads: int) -> float:
    """2 log L - (3k - 1) ln n for the classes read as a Gaussian mixture, as in Ckmeans.1d.dp.

    `values` are distinct, ascending and before any transform. `weights` sum to the number of rows,
    and `counts` are the rows that each value stands for.
    """
    assert model.ranges is not None
    k, n = len(model.sizes), counts.sum()
    starts = np.searchsorted(values, model.ranges.lows)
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
    distances = np.empty((rows.n, len(model.sizes)))
    rows.distances_to(model.points)(slice(0, rows.n), distances)
    with np.errstate(over="ignore"):
        return Sample(np.square(distances), distances.argmin(axis=1).astype(np.int32), weights)


def silhouettes(model: Model, sample: Sample) -> Floats:
    """Each row's silhouette, by root-mean-square distances to a cluster's members.

    Those follow from the centres and costs alone, so no pair of rows is ever compared.
    """
    rows, sizes = np.arange(len(sample.labels)), model.sizes[sample.labels]
    with np.errstate(all="ignore"):
        squares = sample.squares + model.errors.sum(axis=1) / model.weights
        own = np.sqrt(squares[rows, sample.labels] * sizes / np.maximum(sizes - 1, 1))
        squares[rows, sample.labels] = np.inf
        other = np.sqrt(squares.min(axis=1))
        return np.nan_to_num((other - own) / np.maximum(own, other)) * (sizes > 1)


def valley_depth(model: Model, sample: Sample) -> tuple[float, float]:
    """The density halfway between neighbouring centres, over that at the thinner of the two.

    Cutting up one lump gives about 1 or more, and real groups less. Returns it with its standard error.
    """
    points, middle, ends = model.points, 0.0, 0.0
    pairs = set()
    with np.errstate(all="ignore"):
        for j, point in enumerate(points):
            lengths = np.square(points - point).sum(axis=1)
            lengths[j] = np.inf
            pairs.add((*sorted((j, int(lengths.argmin()))), float(lengths.min())))
        for a, b, length in sorted(pairs):
            members = np.flatnonzero((sample.labels == a) | (sample.labels == b))
            to_a, weights = sample.squares[members, a], sample.weights[members]
            along = (to_a - sample.squares[members, b]) / (2 * length) + 0.5
            if points.shape[1] > 1 and len(members):  # a tube, since cells narrow towards their borders
                weights = weights * (to_a - along * along * length <= np.median(to_a - along * along * length) + 1e-9 * length)
            first, between, second = (weights[np.abs(along - place) < 0.15].sum() for place in (0, 0.5, 1))
            middle, ends = middle + between, ends + min(first, second)
    return middle / max(ends, 1e-9), math.sqrt(middle + ends + 1) / max(ends, 1e-9)
