"""Bounds that take no search. They are loose, but hold at any width."""

import numpy as np

from ..exact.classes import COST
from ..exact.ordered import solve_unsorted
from ..native.threads import parallel_map
from ..objectives import SQUARED
from .frame import Frame

MOST_SOLVED = 1 << 22  # values, on all the axes that are solved exactly
ACCURACY = 1e-8  # of the exact solver and of the variances, with room to spare


def by_axes(frame: Frame, axes: range, k: int, threads: int) -> float:
    """No clustering does better on an axis than that axis's own optimum."""
    points, weights = frame.points, frame.weights

    def optimum(axis: int) -> float:
        return float(solve_unsorted(SQUARED, points[:, axis].copy(), weights, k)[COST].sum())

    axes = axes[: MOST_SOLVED // len(points) + 1]
    return sum(parallel_map(optimum, axes, threads)) * (1 - ACCURACY)


def by_variances(frame: Frame, k: int) -> float:
    """k centres span k - 1 directions, which hold at most the largest variances (Zha, 2001)."""
    if k > frame.points.shape[1]:
        return 0.0
    offsets = frame.points - np.average(frame.points, 0, frame.weights)
    variances = np.linalg.eigvalsh((offsets.T * frame.weights) @ offsets)[::-1]
    return float(variances[k - 1 :].sum() - ACCURACY * variances.sum())
