"""Times as float64 seconds since 1970 in UTC, and back."""

import numpy as np

from .arrays import Array, Floats


def seconds_since_1970(times: Array) -> Floats:
    """Times rounded up to the microsecond, which float64 seconds can hold."""
    coarse = times.astype("datetime64[us]")
    ticks = coarse.view(np.int64) + (coarse < times)
    return np.where(np.isnat(times), np.nan, ticks / 1e6)


def as_times(seconds: Floats) -> Array:
    whole = np.floor(seconds)
    ticks = whole.astype(np.int64) * 10**6 + np.rint((seconds - whole) * 1e6).astype(np.int64)
    return ticks.astype("datetime64[us]")
