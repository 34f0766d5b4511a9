"""The rows on their principal axes, and how a bound there carries back, whatever was rounded."""

import math
from typing import NamedTuple

import numpy as np

from ..base.arrays import Floats
from .boxes import EPSILON

FLATTEST = 1000  # radii in units, beyond which a sphere tells a bound next to nothing


class Frame(NamedTuple):
    """Its unit of length is such that a good clustering costs about 1 for each unit of weight."""

    points: Floats  # on the axes, from the widest
    weights: Floats  # with a mean of 1
    origin: Floats
    axes: Floats  # as columns
    unit: float
    stretch: float  # the most that the axes lengthen anything
    blur: float  # the root of the weighted squares by which rounding may have moved the points
    is_spherical: bool

    def enter(self, points: Floats) -> Floats:
        turned: Floats = np.einsum("ij,jk->ik", (points - self.origin) / self.unit, self.axes)
        return turned

    def sphere(self, columns: int) -> tuple[Floats | None, float]:
        """The middle and the radius of that which the centres lie on, if it is of use."""
        if not self.is_spherical or columns < len(self.axes) or self.unit * FLATTEST < 1:
            return None, 0.0
        return self.enter(np.zeros((1, columns)))[0], 1 / self.unit

    def true_share(self, lower: float) -> float:
        """From a bound on the points, one on the rows themselves, for each unit of weight.

        The root of a cost is a norm, so moving the points changes it by at most the `blur`.
        """
        root = max(math.sqrt(max(lower, 0.0)) - self.blur, 0.0) / self.stretch
        return root * root / len(self.weights) * (1 - 4 * (len(self.weights) + 16) * EPSILON)


def frame_of(points: Floats, weights: Floats, unit: float, is_spherical: bool) -> Frame:
    (n, d), weights = points.shape, weights * (len(weights) / weights.sum())
    origin = np.einsum("i,ij->j", weights / n, points)
    offsets = (points - origin) / unit
    axes = np.linalg.eigh((offsets.T * weights) @ offsets)[1][:, ::-1]
    skew = float(np.linalg.norm(axes.T @ axes - np.eye(d))) + d * d * EPSILON
    lengths = math.sqrt(np.einsum("i,ij,ij->", weights, offsets, offsets))
    blur = 2 * (d + 4) ** 1.5 * EPSILON * lengths
    if is_spherical:  # rows are unit vectors only to rounding, and the axes bend the sphere
        blur += (4 * skew + 64 * (d + 4) * EPSILON) * math.sqrt(n) / unit
    return Frame(offsets @ axes, weights, origin, axes, unit, 1 + skew, blur, is_spherical)
