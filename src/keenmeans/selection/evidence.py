"""Whether a fit's clusters are groups of the data, or only pieces of a lump."""

import math
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array, Labels
from ..data.sparse_rows import dense_rows
from ..data.table import is_sparse
from .sample import MOST_SCORED, Population, Sample

# Cutting up an even lump leaves centres √12 deviations apart, or a little more in several columns.
CUT_COLUMN, CUT_LUMP = 3.6, 4.3
FEWEST_ROWS = 5  # in a group; fewer are outliers
WINDOW = 0.15  # of the line between two centres, on either side of a place whose density is taken
NO_VALLEY = 0.8
PURE = 0.95  # the share of the rows whose level must tell their cluster
TRIED_COLUMNS = 64


def _nearest_others(sample: Sample) -> Array:
    others: Array = (sample.lengths + np.diag(np.full(len(sample.sizes), np.inf))).argmin(axis=1)
    return others


def groups_apart(sample: Sample, one_column: bool) -> int:
    """The number of groups if all clusters stand well apart, and otherwise 0.

    Two do if their means are many times the larger of their deviations apart, along the line
    between them. The fewer their rows, the more times it takes.
    """
    labels, sizes, lengths = sample.labels, sample.sizes, sample.lengths
    rows, is_group = np.arange(len(labels)), sizes > np.clip(sizes.sum() / 4, 2, FEWEST_ROWS) - 0.5
    own, least = sample.squares[rows, labels], CUT_COLUMN if one_column else CUT_LUMP
    with np.errstate(all="ignore"):
        nearest = _nearest_others(sample)[labels]  # most fits fail on these few pairs
        along = sample.along(own, sample.squares[rows, nearest], lengths[labels, nearest])[0]
        if (
            sample.means(np.square(along - sample.means(along)[labels]))[is_group] > least**-2
        ).any():
            return 0
        along = sample.along(own[:, None], sample.squares, lengths[labels])[0] * lengths[labels]
        means = sample.means(along)
        variances = sample.means(np.square(along - means[labels])) + np.square(sample.blurs) / 12
        # With many columns, the means of a few rows are far apart by their noise alone.
        noise = sample.means(own) / np.maximum(np.minimum(sizes, np.bincount(labels) + 8) - 1, 1)
        gaps = lengths - means - means.T
        ratios = (gaps - (noise + noise[:, None]) / gaps) / np.sqrt(
            np.maximum(variances, variances.T)
        )
        larger = np.maximum(sizes, sizes[:, None])
        needed = least + 7 / np.sqrt(larger) + 12 / (larger - 1) ** 2
    judged = (is_group | is_group[:, None]) & ~np.eye(len(sizes), dtype=bool)
    count = int(is_group.sum())
    return count if count > 1 and (ratios > needed)[judged].all() else 0


def valley_depth(sample: Sample, one_column: bool) -> tuple[float, float]:
    """The density halfway between neighbouring centres, over that at the thinner of the two.

    Cutting up one lump gives about 1 or more, and real groups less. Its standard error follows.
    """
    k, lengths, weights = len(sample.lengths), sample.lengths, sample.weights
    firsts, seconds = np.unique(np.sort([np.arange(k), _nearest_others(sample)], axis=0), axis=1)
    rows = np.split(np.arange(len(weights)), sample.starts[1:])
    parts = [np.append(rows[a], rows[b]) for a, b in zip(firsts, seconds, strict=True)]
    counts, members = np.array([len(part) for part in parts]), np.concatenate(parts)
    a, b, starts = firsts.repeat(counts), seconds.repeat(counts), np.cumsum(counts) - counts
    observed = min(sample.sizes.sum(), MOST_SCORED)  # so that sums have the errors of counts
    weights, own = weights[members] * (observed / weights.sum()), sample.labels[members]
    with np.errstate(all="ignore"):
        along, off = sample.along(
            sample.squares[members, a], sample.squares[members, b], lengths[a, b]
        )
        if not one_column:  # a tube, as clusters narrow at their borders
            medians = [np.sort(part)[len(part) // 2] for part in np.split(off, starts[1:])]
            weights *= off <= np.repeat(medians, counts) + 1e-9 * lengths[a, b] ** 2
        step = sample.blurs[own, a + b - own] / lengths[a, b] + 1e-9
        gaps = along - np.array([[0], [0.5], [1]])
        inside = np.minimum(gaps + step / 2, WINDOW) - np.maximum(gaps - step / 2, -WINDOW)
        first, between, second = np.add.reduceat(
            np.fmax(weights * inside / step, 0), starts, axis=1
        )
    middle, ends = between.sum(), np.minimum(first, second).sum()
    return middle / max(ends, 1e-9), math.sqrt(middle + ends + 1) / max(ends, 1e-9)


def column_of_levels(population: Population, labels: Labels, k: int) -> int | None:
    """A column whose levels are all that the clusters are. The labels are the distinct rows'."""
    has_levels, some = population.grid.has_levels, population.lots < MOST_SCORED / len(labels)
    rows, labels, weights = (
        population.read(np.flatnonzero(some)),
        labels[some],
        population.weights[some],
    )
    columns = np.flatnonzero(has_levels)
    if is_sparse(rows):  # the fullest are the likeliest
        filled = np.bincount(rows.indices, minlength=len(has_levels))[columns]
        columns = columns[np.argsort(-filled, kind="stable")[:TRIED_COLUMNS]]
    table = dense_rows(rows[:, columns]) if is_sparse(rows) else rows[:, columns]
    for column, values in zip(columns, table.T, strict=True):
        levels, places = np.unique(values, return_inverse=True)
        crossed = np.bincount(places * k + labels, weights, len(levels) * k).reshape(-1, k)
        has_all = len(np.unique(crossed.argmax(axis=1))) == k
        if has_all and crossed.max(axis=1).sum() >= PURE * weights.sum():
            return int(column)
    return None


class Evidence(NamedTuple):
    groups: int = 0  # as `groups_apart` counts them
    dips: bool = False  # the density seems to fall between neighbouring centres
    clear_dips: bool = False  # it does beyond doubt


def evidence_in(sample: Sample, one_column: bool) -> Evidence:
    depth, error = valley_depth(sample, one_column)
    groups = groups_apart(sample, one_column)
    return Evidence(groups, bool(depth + error < NO_VALLEY), bool(depth + 2 * error < NO_VALLEY))
