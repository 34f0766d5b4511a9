"""Clusters' exact means and costs, measured from a member so that no offset cancels."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..base.arrays import CHUNK_CELLS, Array, Floats, Labels, aligned
from ..data.rows import Rows
from ..distance.euclidean import row_and_next, scaled_gaps
from ..native.jit import kernel
from ..native.threads import spans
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
        errors = np.empty(centers.shape)
        with np.errstate(over="ignore"):
            for part in spans(len(errors), CHUNK_CELLS // 4 // centers.shape[-1]):
                gaps = self.anchors[part] - centers[part] + self.offsets[part]
                errors[part] = gaps * (self.weights[part, None] * gaps) + self.errors[part]
        return errors


@kernel
def centre_sums(sums: Floats, factor: float) -> None:
    """Turn the sums of `add_moments` into offsets, and their squares into errors, in place."""
    stride = (sums.shape[1] - LANES) >> 1
    for j in range(len(sums)):
        row = pointer(sums) + j * sums.shape[1]
        for f in range(0, stride, LANES):
            offsets = load(row + f, LANES) / max(row[2 * stride], 5e-324)
            errors = load(row + (stride + f), LANES) - load(row + f, LANES) * offsets
            store(row + f, offsets)
            store(row + (stride + f), max(errors, 0.0) / factor / factor)


def moments_from_sums(sums: Floats, anchors: Floats, factor: float) -> Moments:
    """From the output of `add_moments`, which it uses up."""
    centre_sums(sums, factor)
    d, stride = anchors.shape[1], (sums.shape[1] - LANES) // 2
    weights, offsets, errors = sums[:, 2 * stride], sums[:, :d], sums[:, stride : stride + d]
    if factor < 1:  # the offset alone may overflow, so fold it into the anchor
        with np.errstate(all="ignore"):
            anchors, offsets = (anchors * factor + offsets) / factor, np.zeros_like(offsets)
    return Moments(weights, anchors, offsets, errors)


def measure_moments(sums_at: Callable[[float], Floats], anchors: Floats) -> Moments:
    """From a function that sums at a given factor. Clusters that overflow are summed again."""
    sums = sums_at(1.0)
    overflowed, found = ~np.isfinite(sums).all(axis=1), moments_from_sums(sums, anchors, 1.0)
    if overflowed.any():
        found = found._replace(anchors=anchors.copy())
        for field, shrunk in zip(
            found, moments_from_sums(sums_at(SHRINK), anchors, SHRINK), strict=True
        ):
            field[overflowed] = shrunk[overflowed]
    return found


def new_sums(k: int, d: int) -> Floats:
    """A row for each cluster: its d sums, its d sums of squares, and its weight, each padded."""
    return aligned(k * (2 * (d + -d % LANES) + LANES), np.float64, zeroed=True).reshape(k, -1)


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
    d, stride = anchors.shape[1], (moments.shape[1] - LANES) >> 1
    for i in range(len(rows)):
        j, weight = pointer(labels)[i], pointer(weights)[i]
        cells, coming = row_and_next(pointer(values), pointer(rows), i, len(rows), d)
        sums = pointer(moments) + j * moments.shape[1]
        for f in range(0, d, LANES):
            prefetch(coming + f)
            gaps = scaled_gaps(cells, pointer(anchors) + j * d, f, d, factor)
            store(sums + f, fma(gaps, weight, load(sums + f, LANES)))
            store(sums + (stride + f), fma(gaps * weight, gaps, load(sums + (stride + f), LANES)))
        sums[2 * stride] += weight


def add_picked(
    rows: Rows,
    picks: Labels,
    weights: Floats,
    labels: Labels,
    anchors: Floats,
    factor: float,
    sums: Floats,
) -> None:
    """`add_moments` for the rows numbered `picks`, which are read a chunk at a time."""
    for span in rows.chunks(len(picks)):
        add_moments(*rows.pick(picks[span]), weights[span], labels[span], anchors, factor, sums)


@kernel
def heaviest_members(weights: Floats, heaviest: float, labels: Labels, members: Labels) -> None:
    """Set members[j], which starts at -1, to the first of cluster j's heaviest rows."""
    weight, member, unsettled = pointer(weights), pointer(members), len(members)
    for row in range(len(labels)):
        j = pointer(labels)[row]
        if member[j] < 0 or weight[row] > weight[member[j]]:
            member[j], unsettled = row, unsettled - (weight[row] == heaviest)
            if not unsettled:
                return
