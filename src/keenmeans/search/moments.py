"""Clusters' exact means and costs, measured from a member so that no offset cancels."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..arrays import Floats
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
        return np.where(
            self.offsets.any(axis=1, keepdims=True) & directed, unit_rows(means), self.anchors
        )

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
            return Moments(
                weights, (anchors * factor + offsets) / factor, np.zeros_like(offsets), errors
            )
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
