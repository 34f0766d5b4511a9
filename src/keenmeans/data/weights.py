"""Checking the rows' weights."""

from typing import Any

import numpy as np

from ..base.arrays import Array, Floats, plain
from ..base.errors import InputError
from ..native.threads import each_span
from .reading import read_table
from .reals import real_array
from .spec import Place
from .table import is_dask


def check_weight_values(weights: Floats, place: Place, threads: int = 1) -> None:
    lightest, heaviest = weight_range(weights, threads) if weights.size else (0, 0)
    if not (lightest >= 0 and heaviest < np.inf):
        first = tuple(np.argwhere(~((weights >= 0) & (weights < np.inf)))[0])
        rule = "weights must be finite and not negative, but "
        raise InputError(rule, place.row(first[0]), f" has {weights[first]}")


def weight_array(weights: Any) -> Array:
    if not isinstance(weights, np.ndarray | list | tuple | range) and hasattr(weights, "dtype"):
        table = read_table(weights) if np.ndim(weights) == 1 else None
        weights = weights if table is None else table.values[:, 0]
    values = real_array(weights, "weights")
    if values.dtype.kind == "M":
        raise TypeError(f"weights must be real numbers, not of dtype {values.dtype}")
    return values


def row_weights(weights: Any, n: int) -> Array:
    """One weight for each of n rows, whose values have yet to be checked."""
    values = weight_array(weights)
    if values.shape != (n,):
        raise ValueError(f"weights must have shape ({n},), one for each row, not {values.shape}")
    return values


def read_weights(
    weights: Any, n: int, place: Place | None = None, threads: int = 1
) -> Floats | None:
    if weights is None:
        return None
    values = plain(row_weights(weights, n))
    check_weight_values(values, place or Place(), threads)
    return values


def raster_weights(weights: Any, raster: Any) -> Any:
    """Weights for a raster's cells, which come in its shape or already flat."""
    if weights is None or np.ndim(weights) < 2:
        return weights
    if not np.array_equal(np.shape(weights), np.shape(raster), equal_nan=True):
        raise ValueError(
            f"weights must have the values' shape, {np.shape(raster)}, not {np.shape(weights)}"
        )
    return weights if is_dask(raster) else weight_array(weights).reshape(-1)


def weight_range(weights: Any, threads: int) -> tuple[float, float]:
    if weights.size < 1 << 18:
        return float(weights.min()), float(weights.max())
    found = np.array(
        each_span(lambda s: (weights[s].min(), weights[s].max()), len(weights), threads)
    )
    return float(found.min()), float(found.max())
