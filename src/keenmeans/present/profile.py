"""`Profile`: every column of a table, for each cluster beside the whole."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..base.arrays import Array, Floats, Labels, rows_by_label
from ..data.columns import Column
from ..data.reading import read_table
from ..data.table import is_sparse
from ..fit.encoding import is_identifier
from ..model.models import Model
from .text import (
    cluster_names,
    column_names,
    html_table,
    plain_value,
    shortened,
    shown_values,
    text_table,
    wrapped,
)

MOST_LEVELS_SHOWN = 8


class Statistic(NamedTuple):
    """One statistic of one column."""

    column: str
    statistic: str  # "mean", "median", "missing" or "share"
    level: str | None
    values: Floats  # for each cluster, and then for all the rows
    scores: Floats  # how many standard deviations each cluster is from the whole
    kind: str = ""

    @property
    def title(self) -> str:
        return self.statistic if self.level is None else self.level

    def texts(self) -> list[str]:
        if self.statistic in ("mean", "median"):
            return shown_values(self.values.tolist(), self.kind, True)
        return [
            "" if share != share else "<1%" if 0 < share < 0.005 else f"{share:.0%}"
            for share in self.values
        ]


def _median(values: Floats, weights: Floats) -> float:
    """Of ascending values."""
    if not len(values):
        return math.nan
    totals = np.cumsum(weights)
    low, high = (
        values[np.searchsorted(totals, totals[-1] / 2, side)] for side in ("left", "right")
    )
    return float(low / 2 + high / 2)


@np.errstate(all="ignore")
def _mean_line(values: Array, labels: Labels, weights: Floats, k: int) -> tuple[Floats, Floats]:
    whole = (values * (weights / weights.sum())).sum()
    gaps = values - whole
    offsets = np.bincount(labels, weights * gaps, k) / np.bincount(labels, weights, k)
    deviation = np.sqrt((weights * gaps * gaps).sum() / weights.sum())
    means = np.append(
        np.bincount(labels, weights * values, k) / np.bincount(labels, weights, k), whole
    )
    return means, np.nan_to_num(offsets / deviation, posinf=0, neginf=0)


def _lines(column: Column, labels: Labels, weights: Floats, k: int) -> Iterator[Statistic]:
    name, values, kind = column
    is_present = np.isfinite(values)
    absent = _mean_line(1.0 - is_present, labels, weights, k)
    values = values[is_present].astype(np.float64)
    labels = labels[is_present]
    weights = weights[is_present]
    if isinstance(kind, tuple) and len(values):
        masses = np.bincount(values.astype(np.intp), weights, len(kind))
        common = np.argsort(-masses, kind="stable")[
            : min(np.count_nonzero(masses), MOST_LEVELS_SHOWN)
        ]
        for code in common:
            yield Statistic(
                name,
                "share",
                str(kind[code]),
                *_mean_line(1.0 * (values == code), labels, weights, k),
            )
        if rest := np.count_nonzero(masses) - len(common):
            yield Statistic(
                name,
                "share",
                f"({rest:,} more)",
                *_mean_line(1.0 - np.isin(values, common), labels, weights, k),
            )
    elif len(values) and isinstance(kind, str):
        means, scores = _mean_line(values, labels, weights, k)
        order = np.argsort(values)
        groups = np.split(
            order[rows_by_label(labels[order], k)], np.cumsum(np.bincount(labels, minlength=k))[:-1]
        )
        yield Statistic(name, "mean", None, means, scores, kind)
        medians = np.array([_median(values[rows], weights[rows]) for rows in (*groups, order)])
        yield Statistic(name, "median", None, medians, np.zeros(k), kind)
    if not is_present.all():
        yield Statistic(name, "missing", None, *absent)


class Profile:
    """Print it, show it in a notebook, or export it with `to_dict`."""

    def __init__(
        self, model: Model, columns: list[Column], labels: Labels, weights: Floats | None
    ) -> None:
        weights = (
            np.ones(len(labels)) if weights is None else weights / (weights.max(initial=0) or 1)
        )
        kept = (labels >= 0) & (weights > 0)
        if not kept.any():
            raise ValueError(
                "there is nothing to profile: the data is empty or every row is missing"
            )
        self.model, self.lines, self.identifiers = model, list[Statistic](), list[str]()
        self.sizes = np.bincount(labels[labels >= 0], minlength=model.k)
        self.skipped = int(np.count_nonzero(labels < 0))
        self.used = set(column_names(model.spec, model.d))
        for name, values, kind in columns:
            if isinstance(kind, tuple) and is_identifier(values):
                self.identifiers.append(name)
            else:
                self.lines += _lines(
                    Column(name, values[kept], kind), labels[kept], weights[kept], model.k
                )

    def to_dict(self) -> dict[str, list[Any]]:
        """One entry for each statistic of each column. A cluster's list is under its number."""
        fields: dict[str, list[Any]] = {
            name: [getattr(line, name) for line in self.lines]
            for name in ("column", "statistic", "level")
        }
        fields["used"] = [line.column in self.used for line in self.lines]
        for j, name in enumerate([*map(str, range(self.model.k)), "all"]):
            fields[name] = [plain_value(line.values[j], line.kind) for line in self.lines]
        return fields

    def _columns(self) -> list[tuple[str, list[str]]]:
        titles = [
            f"{shortened(line.column, 24)}{'*' * (line.column not in self.used)}: {line.title}"
            for line in self.lines
        ]
        rows = [
            [f"{size:,}" for size in (*self.sizes, self.sizes.sum())],
            *(line.texts() for line in self.lines),
        ]
        names = [shortened(name, 16) for name in (*cluster_names(self.model), "all")]
        return [
            ("cluster", ["rows", *titles]),
            *zip(names, map(list, zip(*rows, strict=True)), strict=True),
        ]

    def _notes(self) -> list[str]:
        notes = ["* played no part in the clustering."] * any(
            line.column not in self.used for line in self.lines
        )
        return notes + [f"Left out as identifiers: {', '.join(self.identifiers)}."] * bool(
            self.identifiers
        )

    def __repr__(self) -> str:
        return "\n\n".join([text_table(self._columns(), [0]), *map(wrapped, self._notes())])

    def _repr_html_(self) -> str:
        return html_table(" ".join(self._notes()), self._columns())


def columns_in(data: Any, model: Model) -> list[Column]:
    """All of a dataframe's, or else those of the model."""
    from ..data.frames import as_frame, every_column

    if (frame := as_frame(data)) is not None and (columns := every_column(frame)):
        return columns
    table = read_table(data, model.spec.wanted)
    if is_sparse(table.values) or model.d > 1000:
        raise ValueError("a profile needs a dense table of at most 1,000 columns; see summary()")
    return list(
        map(
            Column, column_names(model.spec, model.d), table.values.T, table.kinds or [""] * model.d
        )
    )
