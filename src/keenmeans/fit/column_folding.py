"""A stream's summary of one column: its clumps are runs of the sorted values."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array, Floats, plain
from ..native.jit import inlined, kernel
from ..native.vectors import pointers
from ..search.coreset import Coreset

GROWTH = 8  # of the allowance, which about halves the runs


class Runs(NamedTuple):
    means: Floats
    weights: Floats
    sizes: Floats
    errors: Floats


@inlined
def put_run(runs: Runs, at: int, run: tuple[float, float, float, float]) -> None:
    runs.means[at], runs.weights[at], runs.sizes[at], runs.errors[at] = run


@kernel
def merge_runs(
    earlier: Runs, values: Floats, weights: Floats, unit: float, allowance: float, merged: Runs
) -> int:
    """Merge ascending runs and values. Returns how many runs result, or -1 if there is no room.

    A run ends before it would add over the `allowance` to the error, in squares of the `unit`.
    """
    old, out, i, j, count = pointers(earlier), pointers(merged), 0, 0, 0
    first = offsets = squares = mass = size = error = 0.0  # about the run's first value
    for _ in range(len(earlier.means) + len(values) + 1):
        value, weight, rows, own = np.inf, 0.0, 1.0, 0.0
        if i < len(earlier.means) and (j == len(values) or old.means[i] <= values[j]):
            value, weight, rows, own, i = (
                old.means[i],
                old.weights[i],
                old.sizes[i],
                old.errors[i],
                i + 1,
            )
        elif j < len(values):
            value, weight, j = values[j], weights[j], j + 1
        gap = (value - first) * (1 / unit)
        more, more_squares = offsets + weight * gap, squares + weight * gap * gap
        is_near = (more_squares - allowance) * (mass + weight) < more * more and allowance > 0
        if mass and (value == first or is_near):
            offsets, squares = more, more_squares
            mass, size, error = mass + weight, size + rows, error + own
            continue
        if mass:
            if count == len(merged.means):
                return -1
            added = max(squares - offsets * (offsets / mass), 0.0) * unit * unit
            put_run(out, count, (first + offsets / mass * unit, mass, size, error + added))
            count += 1
        first, offsets, squares, mass, size, error = value, 0.0, 0.0, weight, rows, own
    return count


def _first_allowance(earlier: Runs, values: Floats, weights: Floats, unit: float) -> float:
    """One that is unlikely to be too large."""
    errors = earlier.errors[:: len(earlier.errors) // 256 + 1] / unit / unit
    if not errors.any():
        gaps = np.diff(values if len(values) > len(earlier.means) else earlier.means) / unit
        errors = np.square(gaps[gaps > 0][::97]) * np.append(weights[:1], earlier.weights[:1]).min()
    return max(float(np.median(errors[errors > 0])) if errors.any() else 0.0, 1e-300)


def folded_column(clumps: Coreset, given: Array, weights: Floats, most: int) -> Coreset:
    """At most so many clumps for the earlier ones and these values: one for each, if that fits."""
    if (weights == 1).all():
        values = plain(np.sort(given))
    else:
        kept = np.flatnonzero(weights)
        kept = kept[np.argsort(given[kept])]
        values, weights = plain(given[kept]), weights[kept]
    order = np.argsort(clumps.points[:, 0], kind="stable")
    earlier = Runs(*(field.ravel()[order] for field in clumps[1:]))
    heaviest = max(weights.max(initial=0), earlier.weights.max(initial=0), 1e-300)
    factor = 1.0 if 1e-9 < heaviest < 1e30 else 2.0 ** -math.frexp(heaviest)[1]  # lest squares fail
    weights = weights if factor == 1 else np.maximum(weights * factor, 5e-324)
    earlier = earlier._replace(
        weights=np.maximum(earlier.weights * factor, 5e-324), errors=earlier.errors * factor
    )
    ends = np.concatenate([values[:1], values[-1:], earlier.means[:1], earlier.means[-1:]])
    unit = max(float(np.ptp(ends)) if len(ends) else 0.0, 1e-300)
    merged, allowance = Runs(*np.empty((4, most))), 0.0
    for attempt in itertools.count():
        if (count := merge_runs(earlier, values, plain(weights), unit, allowance, merged)) >= 0:
            break
        allowance = allowance * GROWTH ** (1 + attempt // 8) or _first_allowance(
            earlier, values, weights, unit
        )
    means, masses, sizes, errors = (field[:count] for field in merged)
    return Coreset(
        clumps.rows + len(given), means[:, None], masses / factor, sizes, errors[:, None] / factor
    )
