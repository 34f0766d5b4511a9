"""Where trimming will settle, foreseen from the few rows that lie near the reach.

Late steps only trade such rows in and out, and each would take a pass. This is a guess, which
keeps the labels as they are, so a full step must confirm it.
"""

import numpy as np

from ..base.arrays import Array, Floats, Labels
from ..transform import Transform
from .moments import Moments
from .trimmed import TrimmedStep

RIM = 0.92, 1.08  # of the reach
MOST_STEPS = 12


def _amended(moments: Moments, gaps: Floats, labels: Labels, weights: Floats) -> Moments:
    """With more rows, or with fewer where a weight is negative. `gaps` are from the anchors."""
    masses, sums = moments.weights.copy(), moments.weights[:, None] * moments.offsets
    squares = moments.errors + sums * moments.offsets
    np.add.at(masses, labels, weights)
    np.add.at(sums, labels, weights[:, None] * gaps)
    np.add.at(squares, labels, weights[:, None] * gaps * gaps)
    offsets = sums / masses[:, None]
    return Moments(masses, moments.anchors, offsets, squares - sums * offsets)


def _stretches(moments: Moments, transform: Transform) -> Floats | float:
    """What standardising by these rows would multiply each feature's squares by."""
    if transform.mean is None or transform.shares:
        return 1.0
    means, whole = moments.centers(False), moments.weights.sum()
    between = moments.weights @ np.square(means - moments.weights @ means / whole)
    variances = (moments.errors.sum(axis=0) + between) / whole
    importance = 1.0 if transform.importance is None else transform.importance
    return np.where(variances > 1e-12, importance / variances, 1.0)


@np.errstate(all="ignore")
def foreseen(step: TrimmedStep) -> tuple[Array, Floats] | None:
    """Which of the input's rows will be outliers, and the centres; or None if there is no guess."""
    distinct, quota, distances = step.distinct, step.quota, step.distances
    is_beyond = distances > RIM[1] * step.reach
    rim = np.flatnonzero((distances > RIM[0] * step.reach) & ~is_beyond)
    if step.transform.unit or not isinstance(distinct.rows.values, np.ndarray) or not len(rim):
        return None
    labels, was_kept = step.labels[distinct.picks[rim]], distances[rim] <= step.reach
    first = moments = step.moments()
    gaps = distinct.read(rim) - first.anchors[labels]
    weights = np.ldexp(distinct.weights[rim], distinct.exponent - step.kept.distinct.exponent)
    left = quota.most - float(quota.amounts[is_beyond].sum())
    quota, is_kept = quota._replace(amounts=quota.amounts[rim], most=left, fewest_kept=1), was_kept
    for _ in range(MOST_STEPS):
        squares = np.square(gaps - moments.offsets[labels]) * _stretches(moments, step.transform)
        own, before = np.sqrt(squares.sum(axis=1)), is_kept
        if not (np.isfinite(own).all() and moments.weights.min() > 0):
            return None
        if np.array_equal(is_kept := own <= quota.reach(own), before):
            break
        changed = np.flatnonzero(is_kept != was_kept)
        signed = np.where(is_kept[changed], weights[changed], -weights[changed])
        moments = _amended(first, gaps[changed], labels[changed], signed)
    is_beyond[rim] = ~is_kept
    return distinct.flagged(is_beyond), moments.centers(False)
