"""Checking the rows' weights."""

from typing import Any

import numpy as np

from ..base.arrays import Array, Floats, plain
from ..base.errors import InputError
from ..base.times import in_words, kind_of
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
    is_series = not isinstance(weights, np.ndarray) and len(getattr(weights, "shape", ())) == 1
    table = read_table(weights) if is_series or hasattr(weights, "null_count") else None
    values = real_array(weights, "weights") if table is None else table.values[:, 0]
    if kind := kind_of(values) or (table and table.kinds and table.kinds[0]):
        raise TypeError(f"weights must be real numbers, not {in_words(str(kind))}")
    return values


def check_alignment(data: Any, weights: Any) -> None:
    """Weights go by position, which is not what pandas' users expect of a shuffled series."""
    rows, own = getattr(data, "index", None), getattr(weights, "index", None)
    if (
        not (hasattr(rows, "equals") and hasattr(own, "equals"))
        or is_dask(data)
        or is_dask(weights)
    ):
        return
    assert rows is not None and own is not None
    if (
        len(rows) == len(own)
        and not rows.equals(own)
        and own.isin(rows).all()
        and rows.isin(own).all()
    ):
        raise ValueError(
            "weights have the data's index in another order; pass weights.loc[data.index] to "
            "match them by index, or weights.to_numpy() to match them by position"
        )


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
