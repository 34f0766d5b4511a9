"""Numbers, names and tables as text that is safe to show."""

import html
import math
import re
import shutil
import textwrap
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..base.times import DURATION, TIME, as_times
from ..data.levels import Category
from ..model.models import Model

_JOINERS = "\u200c\u200d"  # part of the spelling of Persian, of Indic scripts and of emoji
_OPTIONS = re.compile(r"""\S+( --[\w-]+( (?!--)('[^']*'|"[^"]*"|\S)+)?)+""")
_UNITS = ("d", 86400), ("h", 3600), ("min", 60), ("s", 1)


def printable(text: str) -> str:
    """The text with control characters spelt out, so that it cannot drive a terminal."""
    if text.isprintable():
        return text
    controls = "Cc", "Cf", "Cs", "Zl", "Zp"
    return "".join(
        ascii(c)[1:-1] if unicodedata.category(c) in controls and c not in _JOINERS else c
        for c in text
    )


def feature_names(model: Model) -> list[str]:
    """One for each column of the centres."""
    names = list[str]()
    for name, kind, *_ in model.columns:
        if isinstance(kind, Category) and not kind.is_ordered:
            names += [f"{name}={level}" for level in kind.levels]
        else:
            names.append(name)
    return names


def feature_kinds(model: Model) -> list[str]:
    """TIME, DURATION or "" for each column of the centres."""
    return [
        kind if isinstance(kind, str) else ""
        for _, kind, features, *_ in model.columns
        for _ in range(features.stop - features.start)
    ]


def cluster_names(model: Model) -> list[str]:
    """Each one's number, and any name."""
    return [f"{j} {name}".rstrip() for j, name in enumerate(model.names or [""] * model.k)]


def plain_value(value: float, time: str) -> Any:
    """A value as JSON can hold it: a time in ISO 8601 and UTC, or a float, which may be seconds."""
    if time != TIME:
        return float(value)
    return (
        str(np.datetime_as_string(as_times(np.array(value), time), "auto"))
        if value == value
        else None
    )


def _shown_times(values: list[float], is_rough: bool) -> list[str]:
    times = as_times(np.array(values), TIME)
    is_daily = (times == times.astype("datetime64[D]")).all() or (is_rough and np.ptp(values) > 2e6)
    apart_by_seconds = len(set(np.floor(values))) == len(set(values))
    unit: Any = "D" if is_daily else "s" if apart_by_seconds or is_rough else "us"
    return [str(text).replace("T", " ") for text in np.datetime_as_string(times, unit)]


def _shown_numbers(values: list[float], digits: int) -> list[str]:
    """With equal decimals where the values are of like size, so that their points line up."""
    sizes = [abs(value) for value in values if value] or [1.0]
    if all(value % 1 == 0 and abs(value) < 1e15 for value in values):
        return [f"{value:,.0f}" for value in values]
    if 1e-4 <= max(sizes) < 1e15:
        decimals = digits - 1 - math.floor(math.log10(max(sizes)))
        wanted = 1 - math.floor(math.log10(min(sizes)))  # for two digits of the least
        return [
            f"{value + 0:z,.{max(decimals, min(wanted, decimals + 3), 0)}f}" for value in values
        ]
    return [f"{value:,.{digits}g}" for value in values]


def shown_values(values: Sequence[float], time: str = "", is_rough: bool = False) -> list[str]:
    """The values with three digits, or as many more as it takes to show how they differ.

    If `is_rough`, as means are, those that are close beside the whole range may look alike.
    """
    finite = [value for value in values if math.isfinite(value)]
    if time == TIME and finite:
        texts = _shown_times(finite, is_rough)
    elif time == DURATION:
        longest = max(map(abs, finite), default=0)
        unit, size = next((pair for pair in _UNITS if longest >= 2 * pair[1]), _UNITS[-1])
        texts = [
            f"{text} {unit}" for text in shown_values([v / size for v in finite], "", is_rough)
        ]
    else:
        span = max(finite, default=0) / 2 - min(finite, default=0) / 2
        largest = max(map(abs, finite), default=0)
        for digits in range(3, 18):
            texts = _shown_numbers(finite, digits)
            is_enough = is_rough and (span < 1e-13 * largest or span * 10.0**digits >= 10 * largest)
            if is_enough or len(set(texts)) >= len(set(finite)):
                break
    shown = iter(texts)
    return [next(shown) if math.isfinite(v) else "" if v != v else str(v) for v in values]


def percentage(share: float) -> str:
    return "" if share != share else "<1%" if 0 < share < 0.005 else f"{share:.0%}"


def shortened(text: str, width: int) -> str:
    text = printable(text)
    return text if len(text) <= width else text[: width - 1] + "…"


def terminal_width() -> int:
    return min(max(shutil.get_terminal_size().columns, 40), 120)


def wrapped(text: str, indent: str = "") -> str:
    """Options are never broken, so that they can be pasted."""
    glued = _OPTIONS.sub(lambda match: match[0].replace(" ", "\0"), printable(text))
    return textwrap.fill(
        glued,
        terminal_width(),
        subsequent_indent=indent,
        break_on_hyphens=False,
        break_long_words="--" not in glued,
    ).replace("\0", " ")


def text_table(columns: Sequence[tuple[str, Sequence[str]]], left: Sequence[int] = ()) -> str:
    """Aligned columns under their titles. Those numbered in `left` are set flush left.

    Columns that the terminal has no room for go below, beside the first again.
    """
    room = terminal_width()
    cells = [
        [shortened(text, room // 2 - 1) for text in (title, *values)] for title, values in columns
    ]
    blocks, used = list[list[list[str]]](), room
    first, *others = [
        [text.ljust(width) if i in left else text.rjust(width) for text in column]
        for i, (column, width) in enumerate((column, max(map(len, column))) for column in cells)
    ]
    for column in others:
        if used + 2 + len(column[0]) > room:
            blocks.append([first])
            used = len(first[0])
        blocks[-1].append(column)
        used += 2 + len(column[0])
    return "\n\n".join(
        "\n".join("  ".join(row).rstrip() for row in zip(*block, strict=True)) for block in blocks
    )


def html_table(caption: str, columns: Sequence[tuple[str, Sequence[str]]]) -> str:
    def row(tag: str, texts: Sequence[str]) -> str:
        return (
            "<tr>"
            + "".join(f"<{tag}>{html.escape(printable(text))}</{tag}>" for text in texts)
            + "</tr>"
        )

    head = row("th", [title for title, _ in columns])
    rows = zip(*(values for _, values in columns), strict=True)
    body = "".join(row("td", texts) for texts in rows)
    # These classes stop a notebook from reading "$" in a name as mathematics.
    return (
        '<table class="tex2jax_ignore mathjax_ignore"><caption>'
        f"{html.escape(printable(caption))}</caption>"
        f"<thead>{head}</thead><tbody>{body}</tbody></table>"
    )
