"""Times and durations as float64 seconds, those of times since 1970 in UTC, and back."""

from typing import Any

import numpy as np

from .arrays import Array, Floats

TIME, DURATION = "time", "duration"
_DTYPES = {TIME: "datetime64[us]", DURATION: "timedelta64[us]"}


def kind_of(values: Array) -> str:
    """TIME, DURATION, or "" for numbers."""
    return {"M": TIME, "m": DURATION}.get(values.dtype.kind, "")


def in_words(kind: str) -> str:
    return f"{kind or 'number'}s"


def _last_tick(dtype: np.dtype[Any]) -> int:
    """In the dtype's unit. Finer ones than microseconds cannot count so far."""
    unit, step = np.datetime_data(dtype)
    if unit in ("ns", "ps", "fs", "as", "generic"):
        return 2**63 - 1
    return (
        int(np.array(2**62, f"{dtype.kind}8[us]").astype(f"{dtype.kind}8[{unit}]").astype(np.int64))
        // step
    )


def as_seconds(times: Array) -> Floats:
    """Rounded up to the microsecond, which float64 seconds can hold.

    Beyond about 146,000 years, as a database's "infinity" is, they are infinite.
    """
    if times.dtype.kind == "m" and np.datetime_data(times.dtype)[0] in ("Y", "M"):
        raise TypeError(f"durations of dtype {times.dtype} have no fixed length; convert to days")
    given = times.astype(np.int64)
    is_beyond = np.abs(given) > _last_tick(times.dtype)
    times = np.where(is_beyond, np.zeros(1, times.dtype), times) if is_beyond.any() else times
    coarse = times.astype(_DTYPES[kind_of(times)])
    ticks = coarse.view(np.int64) + (coarse < times)
    seconds = np.where(np.isnat(times), np.nan, ticks / 1e6)
    seconds[is_beyond] = np.inf * given[is_beyond]
    return seconds


def as_times(seconds: Floats, kind: str) -> Array:
    """The reverse of `as_seconds`. Numbers pass through."""
    if not kind:
        return seconds
    whole = np.floor(seconds)
    ticks = whole.astype(np.int64) * 10**6 + np.rint((seconds - whole) * 1e6).astype(np.int64)
    return ticks.astype(_DTYPES[kind])
