"""Clusters' exact means and costs, measured from a member so that no offset cancels."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array, Floats, Labels, aligned
from ..distance.euclidean import row_and_next, scaled_gaps
from ..native.jit import kernel
from ..native.vectors import LANES, fma, load, pointer, prefetch, store
from ..transform import unit_rows

SHRINK = 2.0**-600


class Moments(NamedTuple):
    """Each cluster's weight, its mean as anchor + offset, and each column's squared error."""

    weights: Floats
    anchors: Floats
    offsets: Floats
    errors: Floats

    def centers(self, spherical: bool) -> Floats:
        means = self.anchors + self.offsets
        if not spherical:
            return means
        directed = means.any(axis=1, keepdims=True)  # opposite rows cancel, and any direction does
        moved = self.offsets.any(axis=1, keepdims=True) & directed
        return np.where(moved, unit_rows(means), self.anchors)

    def errors_around(self, centers: Floats) -> Floats:
        with np.errstate(over="ignore"):
            miss = (self.anchors - centers) + self.offsets
            return self.errors + self.weights[:, None] * miss * miss


def moments_from_sums(sums: Floats, anchors: Floats, factor: float) -> Moments:
    """From the output of `add_moments`."""
    d = anchors.shape[1]
    weights, firsts, seconds = sums[:, 2, 0].copy(), sums[:, 0, :d], sums[:, 1, :d]
    with np.errstate(all="ignore"):
        offsets = firsts / np.maximum(weights, 5e-324)[:, None]
        errors = np.maximum(seconds - firsts * offsets, 0.0) / factor / factor
        if factor < 1:  # the offset alone may overflow, so fold it into the anchor
            means = (anchors * factor + offsets) / factor
            return Moments(weights, means, np.zeros_like(offsets), errors)
    return Moments(weights, anchors, offsets / factor, errors)


def measure_moments(sums_at: Callable[[float], Floats], anchors: Floats) -> Moments:
    """From a function that sums at a given factor. Clusters that overflow are summed again."""
    sums = sums_at(1.0)
    found = moments_from_sums(sums, anchors, 1.0)
    if not np.isfinite(sums).all():
        overflowed = ~np.isfinite(sums).all(axis=(1, 2))
        for field, shrunk in zip(
            found, moments_from_sums(sums_at(SHRINK), anchors, SHRINK), strict=True
        ):
            field[overflowed] = shrunk[overflowed]
    return found


def new_sums(k: int, d: int) -> Floats:
    """Three padded rows for each cluster: its d sums, its d sums of squares, and its weight."""
    sums = aligned(3 * k * (d + -d % LANES), np.float64).reshape(k, 3, -1)
    sums[:] = 0
    return sums


@kernel
def add_moments(
    values: Array,
    rows: Labels,
    weights: Floats,
    labels: Labels,
    anchors: Floats,
    factor: float,
    moments: Floats,
) -> None:
    """Add the rows' weighted offsets from their anchors, times `factor`, to some `new_sums`."""
    d, stride = anchors.shape[1], moments.shape[2]
    for i in range(len(rows)):
        j, weight = pointer(labels)[i], pointer(weights)[i]
        cells, coming = row_and_next(pointer(values), pointer(rows), i, len(rows), d)
        sums = pointer(moments) + j * 3 * stride
        for f in range(0, d, LANES):
            prefetch(coming + f)
            gaps = scaled_gaps(cells, pointer(anchors) + j * d, f, d, factor)
            store(sums + f, fma(gaps, weight, load(sums + f, LANES)))
            store(sums + (stride + f), fma(gaps * weight, gaps, load(sums + (stride + f), LANES)))
        sums[2 * stride] += weight


@kernel
def heaviest_members(weights: Floats, labels: Labels, members: Labels) -> None:
    """Set members[j], which starts at -1, to the first of cluster j's heaviest rows."""
    weight, member = pointer(weights), pointer(members)
    for row in range(len(labels)):
        j = pointer(labels)[row]
        if member[j] < 0 or weight[row] > weight[member[j]]:
            member[j] = row
