"""Times and durations as float64 seconds, those of times since 1970 in UTC, and back."""

import numpy as np

from .arrays import Array, Floats

TIME, DURATION = "time", "duration"
_DTYPES = {TIME: "datetime64[us]", DURATION: "timedelta64[us]"}


def kind_of(values: Array) -> str:
    """TIME, DURATION, or "" for numbers."""
    return {"M": TIME, "m": DURATION}.get(values.dtype.kind, "")


def in_words(kind: str) -> str:
    return f"{kind or 'number'}s"


def as_seconds(times: Array) -> Floats:
    """Rounded up to the microsecond, which float64 seconds can hold."""
    if times.dtype.kind == "m" and np.datetime_data(times.dtype)[0] in ("Y", "M"):
        raise TypeError(f"durations of dtype {times.dtype} have no fixed length; convert to days")
    coarse = times.astype(_DTYPES[kind_of(times)])
    ticks = coarse.view(np.int64) + (coarse < times)
    return np.where(np.isnat(times), np.nan, ticks / 1e6)


def as_times(seconds: Floats, kind: str) -> Array:
    """The reverse of `as_seconds`. Numbers pass through."""
    if not kind:
        return seconds
    whole = np.floor(seconds)
    ticks = whole.astype(np.int64) * 10**6 + np.rint((seconds - whole) * 1e6).astype(np.int64)
    return ticks.astype(_DTYPES[kind])
