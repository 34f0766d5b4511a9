"""Numbers, names and tables as text that is safe to show."""

import html
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..base.times import as_times
from ..data.spec import Spec


def printable(text: str) -> str:
    """The text with control characters spelt out, so that it cannot drive a terminal."""
    controls = "Cc", "Cf", "Cs", "Zl", "Zp"
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in controls else c for c in text)


def column_names(spec: Spec, d: int) -> list[str]:
    return list(spec.columns or (["value"] if spec.flat else [f"column {f}" for f in range(d)]))


def plain_value(value: float, time: bool) -> Any:
    """A value as JSON can hold it: a float, or a time in ISO 8601 and UTC."""
    return str(np.datetime_as_string(as_times(np.array(value)), "auto")) if time else float(value)


def shown_values(values: Sequence[float], time: bool = False) -> list[str]:
    """The values with five digits, or as many more as it takes to keep them apart."""
    if time:
        times = as_times(np.array(values))
        daily = (times == times.astype("datetime64[D]")).all()
        apart_by_seconds = len(set(np.floor(values))) == len(set(values))
        unit: Any = "D" if daily else "s" if apart_by_seconds else "us"
        return [str(text).replace("T", " ") for text in np.datetime_as_string(times, unit)]
    for digits in range(5, 18):
        whole = 10 ** (digits - 1)
        texts = [f"{v:,.0f}" if whole <= abs(v) < 1e15 else f"{v:,.{digits}g}" for v in values]
        if len(set(texts)) >= len(set(values)):
            break
    return texts


def text_table(columns: Sequence[tuple[str, Sequence[str]]], left: Sequence[int] = ()) -> str:
    """Aligned columns under their titles. Those numbered in `left` are set flush left."""
    cells = [[printable(text) for text in (title, *values)] for title, values in columns]
    widths = [max(map(len, column)) for column in cells]
    padded = [
        [text.ljust(width) if i in left else text.rjust(width) for text in column]
        for i, (column, width) in enumerate(zip(cells, widths, strict=True))
    ]
    return "\n".join("  ".join(row).rstrip() for row in zip(*padded, strict=True))


def html_table(caption: str, columns: Sequence[tuple[str, Sequence[str]]]) -> str:
    def row(tag: str, texts: Sequence[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts) + "</tr>"

    head = row("th", [title for title, _ in columns])
    rows = zip(*(values for _, values in columns), strict=True)
    body = "".join(row("td", texts) for texts in rows)
    # These classes stop a notebook from reading "$" in a name as mathematics.
    return (
        f'<table class="tex2jax_ignore mathjax_ignore"><caption>{html.escape(caption)}</caption>'
        f"<thead>{head}</thead><tbody>{body}</tbody></table>"
    )
