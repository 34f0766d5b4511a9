"""The summary and the profile, as the rows of a workbook's sheet."""

import math
from typing import Any

from ..present.profile import RANKING, Profile, Statistic
from ..present.summary import traits_of
from ..present.text import cluster_names
from .tables.workbooks import Styled

MOST_CLUSTERS = 1000
SHARE, WHOLE = "0.0%", "#,##0"


def _titles(*texts: str) -> list[Styled]:
    return [Styled(text, is_bold=True) for text in texts]


def _cells(line: Statistic) -> list[Any]:
    """Numbers keep all their digits, and show those that the printed profile does."""
    texts, values = line.texts(), line.values.tolist()
    if line.kind:
        return texts
    if texts[-1].endswith("%"):
        return [Styled(value, SHARE) for value in values]
    if "e" in texts[-1] or not all(map(math.isfinite, values[-1:])):
        return list(values)
    decimals = len(texts[-1].partition(".")[2])
    form = ("0" if line.style == "years" else WHOLE) + f".{'0' * decimals}" * bool(decimals)
    return [Styled(value, form) for value in values]


def sheet_rows(profile: Profile, title: str) -> list[list[Any]]:
    model, sizes = profile.model, [*profile.sizes.tolist(), int(profile.sizes.sum())]
    names = [*cluster_names(model), "all"]
    summary: dict[str, list[Any]] = {
        "rows": [Styled(size, WHOLE) for size in sizes],
        "share": [Styled(size / sizes[-1], SHARE) for size in sizes],
    }
    summary |= {f"share of {line.column}": _cells(line) for line in profile.amounts[:1]}
    if model.trimming is not None:
        summary["outliers"] = [*profile.outliers.tolist(), int(profile.outliers.sum())]
    summary["set apart by"] = [*map(", ".join, traits_of(model)), ""]
    lines = [
        [line.column, line.title, *_cells(line), Styled(line.explained, SHARE), is_used]
        for line in profile.shown
        for is_used in ["yes" if line.column in profile.used else "no"]
    ]
    return [
        _titles(title or "Summary"),
        _titles("cluster", *summary),
        *map(list, zip(names, *summary.values(), strict=True)),
        [],
        _titles("column", "statistic", *names, "explained", "clustered"),
        *lines,
        [],
        *([note] for note in (RANKING, *profile.caveats)),
        [],
    ]
