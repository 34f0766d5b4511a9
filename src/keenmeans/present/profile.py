"""`Profile`: every column of a table, for each cluster beside the whole."""

import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..base.arrays import Array, Floats, Indices, Labels, rows_by_label, tally_by
from ..base.times import TIME
from ..data.columns import Column
from ..data.levels import Category, is_nominal
from ..data.reading import read_table
from ..data.table import Table, is_sparse
from ..fit.encoding import is_identifier
from ..model.models import Model
from ..model.queries import NewRows
from .amounts import amounts_among
from .furthest import furthest_rows
from .text import (
    cluster_names,
    html_table,
    percentage,
    plain_value,
    shortened,
    shown_values,
    text_table,
    wrapped,
)

MOST_LEVELS_SHOWN = 8
YEARS = 1500, 2200  # whole numbers in this range are shown without a comma
RANKING = "Columns are ranked by how much of their variance the clusters explain."


class NothingToProfileError(ValueError):
    """No row has both a label and a weight."""


class Statistic(NamedTuple):
    """One statistic of one column."""

    column: str
    statistic: str  # "mean", "median", "total", "missing" or "share"
    level: str | None
    values: Floats  # for each cluster, and then for all the rows
    scores: Floats  # how many standard deviations each cluster is from the whole
    kind: str = ""
    style: str = ""  # "years" or "flags", if the column's values all look like those
    explained: float = 0.0  # the share of the column's variance that lies between the clusters

    @property
    def title(self) -> str:
        if self.style == "flags":
            return "yes (1)"
        if self.statistic == "total":
            return "share of total"
        return self.statistic if self.level is None else self.level

    def texts(self) -> list[str]:
        if self.statistic in ("mean", "median") and self.style != "flags":
            texts = shown_values(self.values.tolist(), self.kind, True)
            return [text.replace(",", "") for text in texts] if self.style == "years" else texts
        return list(map(percentage, self.values))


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
    scores = np.nan_to_num(offsets / deviation, posinf=0, neginf=0)
    return means, scores * (deviation > 1e-13 * abs(whole))  # or rounding is all the spread


def _level_lines(
    name: str, category: Category, codes: Array, labels: Labels, weights: Floats, k: int
) -> Iterator[Statistic]:
    masses = np.bincount(codes.astype(np.intp), weights, len(category.levels))
    common = np.argsort(-masses, kind="stable")[: min(np.count_nonzero(masses), MOST_LEVELS_SHOWN)]
    for code in np.sort(common) if category.is_ordered else common:
        shares = _mean_line(1.0 * (codes == code), labels, weights, k)
        yield Statistic(name, "share", str(category.levels[code]), *shares)
    if rest := np.count_nonzero(masses) - len(common):  # they have nothing in common, so no scores
        others, _ = _mean_line(1.0 - np.isin(codes, common), labels, weights, k)
        yield Statistic(name, "share", f"({rest:,} more)", others, np.zeros(k))


def _number_lines(
    name: str, kind: str, values: Floats, labels: Labels, weights: Floats, k: int
) -> tuple[Statistic, Statistic]:
    order = np.argsort(values)
    groups = np.split(
        order[rows_by_label(labels[order], k)], np.cumsum(np.bincount(labels, minlength=k))[:-1]
    )
    medians = np.array([_median(values[rows], weights[rows]) for rows in (*groups, order)])
    return (
        Statistic(name, "mean", None, *_mean_line(values, labels, weights, k), kind),
        Statistic(name, "median", None, medians, np.zeros(k), kind),
    )


def _style_of(values: Floats) -> str:
    low, high = values.min(), values.max()
    style = (
        "flags" if (low, high) == (0, 1) else "years" * bool(YEARS[0] <= low <= high <= YEARS[1])
    )
    return style if style and (values % 1 == 0).all() else ""


def _turned(degrees: Array, middle: Any) -> Floats:
    """The same longitudes, within half a turn of the middle."""
    turned: Floats = degrees - 360 * np.round((degrees - middle) / 360)
    return turned


def _longitude_lines(
    name: str, degrees: Floats, labels: Labels, weights: Floats, centers: Floats
) -> Iterator[Statistic]:
    """Each cluster's are taken around its centre, so that none is torn at the date line."""
    k, middle = len(centers), np.angle((weights * np.exp(1j * np.radians(degrees))).sum(), deg=True)
    each = _number_lines(name, "", _turned(degrees, centers[labels]), labels, weights, k)
    whole = _number_lines(name, "", _turned(degrees, middle), labels, weights, k)
    usual = 180 if degrees.max() > 180 else 0  # the middle of the data's own range
    for own, overall in zip(each, whole, strict=True):
        values = _turned(np.append(own.values[:-1], overall.values[-1]), usual)
        # "Higher" and "lower" are said only where the numbers that are shown bear them out.
        is_plain = np.sign(values[:-1] - values[-1]) == np.sign(overall.scores)
        yield own._replace(values=values, scores=overall.scores * is_plain)


@np.errstate(all="ignore")
def _explained(lines: list[Statistic], masses: Floats) -> float:
    """`masses` are the clusters' weights. The levels of a category add up their variances."""
    shares, first = masses / masses.sum(), lines[0]
    if first.statistic == "mean":
        return min(float(shares @ np.square(first.scores)), 1.0)
    variances = np.array([line.values[-1] * (1 - line.values[-1]) for line in lines])
    between = np.array([shares @ np.square(line.scores) for line in lines])
    return min(float(between @ variances / variances.sum()), 1.0) if between.any() else 0.0


@np.errstate(all="ignore")
def _total_line(mean: Statistic, masses: Floats) -> Statistic:
    """Each cluster's share of the column's total."""
    shares = np.nan_to_num(mean.values[:-1] / mean.values[-1]) * (masses / masses.sum())
    return Statistic(mean.column, "total", None, np.append(shares, 1.0), np.zeros(len(masses)))


def _lines(column: Column, labels: Labels, weights: Floats, model: Model) -> list[Statistic]:
    (name, values, kind), k = column, model.k
    is_present, lines, explained = np.isfinite(values), list[Statistic](), 0.0
    present = values[is_present].astype(np.float64), labels[is_present], weights[is_present]
    is_place = model.spec.objective.globe and name in model.spec.names(2)
    if is_present.any():
        masses = tally_by(*present[1:], k)
        if isinstance(kind, Category):
            lines += _level_lines(name, kind, *present, k)
        elif is_place and name == model.columns[0].name:
            lines += _longitude_lines(name, *present, model.centers[:, 0])
        else:
            style = "" if kind else _style_of(present[0])
            lines += (line._replace(style=style) for line in _number_lines(name, kind, *present, k))
            if not (style or is_place or kind == TIME) and present[0].min() >= 0 < present[0].max():
                lines.append(_total_line(lines[0], masses))
        explained = _explained(lines, masses)
    if not is_present.all():
        shares = _mean_line(1.0 - is_present, labels, weights, k)
        lines.append(Statistic(name, "missing", None, *shares))
    return [line._replace(explained=explained) for line in lines]


class Profile:
    """Print it, show it in a notebook, or export it with `to_dict`."""

    def __init__(
        self,
        new: NewRows,
        columns: list[Column],
        labels: Labels,
        sizes: Indices | None,
        amount: str | None,
    ) -> None:
        """If the `new` rows are a sample, `sizes` are the clusters' in the whole."""
        model, weights = new.model, new.source.whole().weights
        weights = (
            np.ones(len(labels)) if weights is None else weights / (weights.max(initial=0) or 1)
        )
        distances = new.placed()[1] if model.trimming else np.zeros(len(labels))
        is_outlier = model.is_outlier(distances)
        kept = (labels >= 0) & (weights > 0)
        if not kept.any():
            raise NothingToProfileError(
                "there is nothing to profile: the data is empty or every row is missing"
            )
        kept &= ~is_outlier
        self.model, self.lines, self.identifiers = model, list[Statistic](), list[str]()
        self.sizes = np.bincount(labels[labels >= 0], minlength=model.k)
        self.skipped, self.sampled = int(np.count_nonzero(labels < 0)), 0
        if sizes is not None and sizes.sum() > self.sizes.sum():
            self.sizes, self.sampled, self.skipped = sizes, int(self.sizes.sum()), 0
        self.outliers = np.bincount(labels[is_outlier], minlength=model.k)
        self.used = set(model.spec.names(model.d))
        self.furthest = furthest_rows(new, columns, labels, distances)
        for name, values, kind in columns:
            if is_nominal(kind) and is_identifier(values):
                self.identifiers.append(name)
            elif kept.any():
                self.lines += _lines(
                    Column(name, values[kept], kind), labels[kept], weights[kept], model
                )
        self.lines.sort(key=lambda line: -round(line.explained, 12))
        totals = {line.column: line for line in self.lines if line.statistic == "total"}
        is_nil = any(x.name == amount and not np.nan_to_num(x.values[kept]).any() for x in columns)
        self.amounts = [] if is_nil else [totals[x] for x in amounts_among(list(totals), amount)]

    def to_dict(self) -> dict[str, list[Any]]:
        """One entry for each statistic of each column. A cluster's list is under its number."""
        fields: dict[str, list[Any]] = {
            name: [getattr(line, name) for line in self.lines]
            for name in ("column", "statistic", "level", "explained")
        }
        fields["used"] = [line.column in self.used for line in self.lines]
        for j, name in enumerate([*map(str, range(self.model.k)), "all"]):
            fields[name] = [plain_value(line.values[j], line.kind) for line in self.lines]
        return fields

    @property
    def shown(self) -> list[Statistic]:
        """The lines that are worth reading."""
        amounts = {line.column for line in self.amounts}
        return [
            line
            for line in self.lines
            if (line.style, line.statistic) != ("flags", "median")
            and (line.statistic != "total" or line.column in amounts)
        ]

    def shares(self, j: int) -> str:
        """A cluster's share of the rows, and of the chief amount."""
        rows = f"{percentage(self.sizes[j] / self.sizes.sum())} of rows"
        amounts = (
            f"{'about ' * bool(self.sampled)}{x.texts()[j]} of {x.column}" for x in self.amounts
        )
        return ", ".join([rows, *amounts][:2])

    def _columns(self) -> list[tuple[str, list[str]]]:
        shown = self.shown
        titles = [
            f"{shortened(line.column, 24)}{'*' * (line.column not in self.used)}: {line.title}"
            for line in shown
        ]
        rows = [
            [f"{size:,}" for size in (*self.sizes, self.sizes.sum())],
            *(line.texts() for line in shown),
        ]
        names = [shortened(name, 16) for name in (*cluster_names(self.model), "all")]
        explained = [
            "" if before and before.column == line.column else percentage(line.explained)
            for before, line in zip([None, *shown], shown, strict=False)
        ]
        return [
            ("cluster", ["rows", *titles]),
            *zip(names, map(list, zip(*rows, strict=True)), strict=True),
            ("explained", ["", *explained]),
        ]

    @property
    def caveats(self) -> list[str]:
        """What the figures leave out."""
        sample = f"All but the numbers of rows is from a sample of {self.sampled:,}."
        outliers = "Outliers count in the numbers of rows, and in nothing else."
        identifiers = f"Left out of the profile as identifiers: {', '.join(self.identifiers)}."
        needed = self.sampled, self.outliers.any(), self.identifiers
        return list(itertools.compress([sample, outliers, identifiers], needed))

    def _notes(self) -> list[str]:
        has_unused = any(line.column not in self.used for line in self.lines)
        return [RANKING, *["* played no part in the clustering."] * has_unused, *self.caveats]

    def __repr__(self) -> str:
        names = cluster_names(self.model) if self.amounts else []
        shares = [wrapped(f"{name}: {self.shares(j)}", "   ") for j, name in enumerate(names)]
        parts = [text_table(self._columns(), [0])], shares, map(wrapped, self._notes())
        return "\n\n".join(filter(None, map("\n".join, parts)))

    def _repr_html_(self) -> str:
        return html_table(" ".join(self._notes()), self._columns())


def columns_in(data: Any, model: Model) -> list[Column]:
    """All of a dataframe's, or else those of the model."""
    from ..data.frames import as_frame, every_column

    if (
        not isinstance(data, Table)
        and (frame := as_frame(data)) is not None
        and (columns := every_column(frame, model.spec.wanted))
    ):
        return columns
    table = read_table(data, model.spec.wanted)
    if is_sparse(table.values) or model.d > 1000:
        raise ValueError("a profile needs a dense table of at most 1,000 columns; see summary()")
    return list(
        map(Column, model.spec.names(model.d), table.values.T, table.kinds or [""] * model.d)
    )
