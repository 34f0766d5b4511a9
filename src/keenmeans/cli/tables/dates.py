"""From the text of cells to times."""

import contextlib
import datetime
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc

from ...base.arrays import Floats, Indices
from ...base.errors import warn
from ...base.times import as_seconds

_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_MONTH_FORMS = "%d %b ", "%d-%b-", "%d %B ", "%b %d, ", "%B %d, "
_SHORT_YEAR = r"^(\d\d?[-/. ](\d\d?|\pL+)[-/. ]|\pL+ \d\d?, )\d\d( |$)"
_NAMED_MONTHS = [date + year for year in ("%y", "%Y") for date in _MONTH_FORMS]


def _parsed(texts: list[str], order: tuple[str, str]) -> Floats:
    """Seconds, or NaN, with the day and the month in this order unless the year is first."""
    dates = [mark.join([*order, year]) for mark in "/.-" for year in ("%y", "%Y")]
    forms = [
        date + clock
        for date in [*dates, "%Y/%m/%d", "%Y.%m.%d", "%Y-%m-%d", *_NAMED_MONTHS]
        for clock in _CLOCKS
    ]

    def parse(text: str) -> datetime.datetime | None:
        if text[4:5] == "-":
            with contextlib.suppress(ValueError):
                return datetime.datetime.fromisoformat(text)
        for i, form in enumerate(forms if any(map(str.isdigit, text)) else ()):
            with contextlib.suppress(ValueError):
                time = datetime.datetime.strptime(text, form)
                forms.insert(0, forms.pop(i))
                return time
        return None

    times = (parse(text) for text in texts)
    return np.array(
        [
            time.replace(tzinfo=time.tzinfo or datetime.UTC).timestamp() if time else np.nan
            for time in times
        ]
    )


def read_dates(cells: Any, name: str) -> Floats | None:
    """The seconds of trimmed text, NaN where it is null or no date. None if most of it is none."""
    if cells.null_count == len(cells):
        return None
    for kind in pa.timestamp("us"), pa.timestamp("us", "UTC"):
        with contextlib.suppress(pa.ArrowInvalid):
            return as_seconds(cells.cast(kind).to_numpy())
    texts, orders = pc.unique(cells).drop_null(), (("%d", "%m"), ("%m", "%d"))
    if all(np.isnan(_parsed(texts[:20].to_pylist(), order)).mean() > 0.5 for order in orders):
        return None
    by_day, by_month = (_parsed(texts.to_pylist(), order) for order in orders)
    days, months = np.isfinite(by_day).sum(), np.isfinite(by_month).sum()
    if days == months and len(differing := np.flatnonzero(np.abs(by_day - by_month) > 0)):
        raise ValueError(
            f"column {name!r} has dates such as {texts[differing[0]].as_py()!r}, "
            "which could have the day or the month first; write them as year-month-day"
        )
    if pc.any(pc.match_substring_regex(texts, _SHORT_YEAR)).as_py():
        warn(
            f"column {name!r} has years of two digits, which are read as 1969 to 2068; "
            "write all four if they are not"
        )
    places: Indices = pc.index_in(cells, texts).fill_null(-1).to_numpy()
    return np.append(by_day if days >= months else by_month, np.nan)[places]
