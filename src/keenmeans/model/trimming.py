"""What a model knows of its outliers."""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from ..base.arrays import Array, Floats, Indices, Labels, tally_by


class Trimming(NamedTuple):
    """Outliers count in a model's `sizes`, but not in its `weights` or `costs`."""

    asked: float  # a share of the weight, or from 1 a number of rows
    reach: float  # the distance from its centre beyond which a row is an outlier
    sizes: Indices  # each cluster's outliers
    weights: Floats  # and their weight
    rows: Indices | None = None  # where they are among the labelled rows; it is not saved


def trimming_of(
    asked: float, reach: float, is_outlier: Array, labels: Labels, weights: Floats | None, k: int
) -> Trimming:
    rows = np.flatnonzero(is_outlier)
    masses = tally_by(labels[rows], None if weights is None else weights[rows], k)
    return Trimming(asked, reach, np.bincount(labels[rows], minlength=k), masses, rows)


def read_outliers(given: Any) -> float:
    rule = "outliers must be a share under 1, such as 0.01, or a whole number of rows"
    if isinstance(given, bool) or not isinstance(given, Real):
        raise TypeError(f"{rule}, not {given!r}")
    # The text of a float32 is the share that was meant, as 0.01 is and 0.00999999977 is not.
    asked = float(str(given)) if isinstance(given, np.floating) else float(given)
    if not (0 <= asked < 1 or (asked >= 1 and asked.is_integer())):
        raise ValueError(f"{rule}, not {given}")
    return int(asked) if asked.is_integer() else asked
