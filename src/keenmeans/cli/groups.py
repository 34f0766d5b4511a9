"""`--by`: a fit for each group of rows."""

import itertools
import re
import unicodedata
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..api import cluster_dataset
from ..base.arrays import Array
from ..base.errors import Cell, InputError
from ..data.sources import ArraySource, Source
from ..fit.dataset import Dataset, spec_for
from ..fit.many import MOST_ROWS, Fits, fit_many, suits_many
from ..fit.options import Options
from ..fit.small_column import solve_small
from ..model.queries import NewRows
from ..native.progress import progress_bar, report_progress
from ..objectives import SQUARED
from ..present.text import printable
from ..result import Clustering
from .picking import Picked, described_columns, groups_of
from .reports import fit_fields, report, summary_of
from .running import Group, check_outputs, describe, names_in, summary_for, writes_a_workbook
from .settings import Outputs
from .tables.writing import Added, write_labelled

MOST_GROUPS = 100_000
MOST_GROUPS_SHOWN = 50
FEWEST_AT_ONCE = 100  # groups
MOST_GROUPS_WITH_FILES = 1000
_FILES = "model", "plot", "report"


def _in_group(error: ValueError, title: str, rows: Array) -> InputError:
    parts = error.parts if isinstance(error, InputError) else [str(error)]
    titled = InputError(f"in the group {title}: ", *parts)
    return titled.respelt(Cell, lambda cell: cell._replace(row=int(rows[cell.row])))


class _Fitter:
    """Fits the groups' rows, and keeps their labels."""

    def __init__(
        self, picked: Picked, k: int | None, options: Options, init: Clustering | None
    ) -> None:
        self.k, self.options, self.init = k, options, init
        self.table, self.weights = picked.source.header, picked.source.whole().weights
        self.labels = np.full(picked.sheet.rows, -1, np.int32)
        is_imputed, values = options.missing == "impute", self.table.values
        aside = np.zeros(len(values), bool) if self.table.aside is None else self.table.aside
        self.is_usable = ~aside if is_imputed else ~np.isnan(values).any(axis=1)
        self.is_counted = self.is_usable & (True if self.weights is None else self.weights > 0)
        self.spec = spec = spec_for(self.table, options)
        self.is_plain = spec.objective == SQUARED and self.weights is None
        self.is_plain &= not (init or options.limits or options.scale or options.log or spec.kinds)
        self.is_plain &= not (options.importance or options.outliers)

        self.many: Fits | None = None
        self.places = dict[int, int]()  # of the groups that `many` has fitted

    def fit_small_ones(self, groups: list[Array]) -> None:
        """All at once, if they need nothing special."""
        values, options, k = self.table.values, self.options, self.k or 0
        is_ready = self.is_plain and options.missing == "skip" and len(groups) >= FEWEST_AT_ONCE
        if not (is_ready and suits_many(values.shape[1], k, options)):
            return
        sizes = np.array([len(rows) for rows in groups])
        rows, numbers = np.concatenate(groups), np.repeat(np.arange(len(groups)), sizes)
        kept = self.is_usable[rows] & ((sizes >= k) & (sizes <= MOST_ROWS))[numbers]
        if kept.any() and np.isfinite(some := values[rows[kept]]).all():
            numbers, tables = np.unique(numbers[kept], return_inverse=True)
            self.many = fit_many(some, tables, k, options)
            is_fitted = self.many.is_fitted
            self.labels[rows[kept]] = np.where(is_fitted[tables], self.many.labels, -1)
            self.places = dict(
                zip(numbers[is_fitted].tolist(), np.flatnonzero(is_fitted).tolist(), strict=True)
            )

    def _source(self, rows: Array) -> Source:
        table, aside = self.table, self.table.aside
        own = table._replace(
            values=table.values[rows], aside=None if aside is None else aside[rows]
        )
        return ArraySource(
            own, None if self.weights is None else self.weights[rows], self.options.threads
        )

    def fit(self, number: int, title: str, rows: Array) -> tuple[Clustering, Source] | None:
        """The fit, and the rows as it has them."""
        if self.many is not None and number in self.places:
            model = self.many.model(self.places[number], self.spec)
            return Clustering(model, self.labels[rows]), self._source(rows)
        if not self.is_counted[rows].any():
            return None
        k = self.k and min(self.k, int(np.count_nonzero(self.is_usable[rows])))
        source, options = self._source(rows), self.options
        if options.outliers >= 1:  # a small group spares what rows it can
            spare = int(np.count_nonzero(self.is_counted[rows])) - (k or 1)
            options = options._replace(outliers=max(min(options.outliers, spare), 0))
        is_column = self.is_plain and self.table.values.shape[1] == 1
        if is_column and k and (solved := solve_small(self.table.values[rows, 0], k)):
            fit = Clustering(replace(Clustering(*solved)._model, spec=self.spec), solved[1])
        else:
            try:
                earlier = self.init._model.spec if self.init else None
                dataset = Dataset(source, None, options, earlier=earlier)
                fit = cluster_dataset(dataset, k, self.init if k == self.k else None)
                source = dataset.holed
            except ValueError as error:
                raise _in_group(error, title, rows) from None
        self.labels[rows] = fit.labels
        return fit, source


def _own_outputs(outputs: Outputs, names: list[str]) -> list[Outputs]:
    """For each group. Its files have its name after theirs, with a number if that is taken."""
    paths = {field: getattr(outputs, field) for field in _FILES if getattr(outputs, field)}
    if not paths:
        return [outputs] * len(names)
    if len(names) > MOST_GROUPS_WITH_FILES:
        limit = f"at most {MOST_GROUPS_WITH_FILES:,} groups, not {len(names):,}"
        raise ValueError(
            f"--save, --plot and --report write a file for each group, so take {limit}"
        )
    found, taken = [], set[str]()
    for name in names:
        stem = re.sub(r"\W+", "_", unicodedata.normalize("NFC", name)).strip("_")[:40] or "group"
        endings = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
        taken.add((ending := next(x for x in endings if x.casefold() not in taken)).casefold())
        files = {field: path.with_stem(f"{path.stem}-{ending}") for field, path in paths.items()}
        found.append(outputs._replace(**files))
    return found


def _named(fit: Clustering, names: list[str], k: int | None) -> Clustering:
    """A group with fewer clusters than were asked for takes the first names."""
    return fit.named(names[: fit.k] if len(names) == k or not k else names) if names else fit


def cluster_groups(
    picked: Picked,
    by: str,
    k: int | None,
    options: Options,
    init: Clustering | None,
    outputs: Outputs,
    init_path: Path | None,
) -> None:
    sheet, groups = picked.sheet, groups_of(picked.cells, by)
    if len(groups) > MOST_GROUPS:
        raise ValueError(
            f"--by {by} makes {len(groups):,} groups; at most {MOST_GROUPS:,} are allowed"
        )
    own_outputs = _own_outputs(outputs, [name for name, _ in groups])
    for own in own_outputs if own_outputs[0] is not outputs else ():
        check_outputs(picked.cells.reading, own, init_path)
    fitter = _Fitter(picked, k, options._replace(progress=False), init)
    fitter.fit_small_ones([rows for _, rows in groups])
    if sheet.rows < 2000 * len(groups):
        fitter.options = fitter.options._replace(threads=1)
    heading, names = (
        sheet.names[sheet.find(by)],
        names_in(outputs, k or 2) or list((init and init.names) or ()),
    )
    is_described = any(
        [outputs.plot, outputs.report, outputs.profile, outputs.stability, outputs.prove]
    )
    is_workbook = writes_a_workbook(outputs)
    columns = described_columns(picked) if outputs.report or outputs.profile or is_workbook else []
    needs_each = is_described or outputs.as_json or outputs.model or outputs.distances
    texts, fields, fits, summary = [], [], [], list[list[Any]]()
    is_outlier = np.zeros(sheet.rows, bool) if options.outliers else None
    distances = np.zeros(sheet.rows) if outputs.distances else None
    with progress_bar(None):
        for number, (name, rows) in enumerate(groups):
            if number >= MOST_GROUPS_SHOWN and number in fitter.places and not needs_each:
                continue
            report_progress("clustering groups", number / len(groups))
            title, own = f"{heading} = {name or '(empty)'}", own_outputs[number]
            if (fitted := fitter.fit(number, title, rows)) is None:
                texts += [f"{printable(title)}: no complete rows"] * (number < MOST_GROUPS_SHOWN)
                continue
            fit, text, more = _named(fitted[0], names, k), "", dict[str, Any]()
            group = Group(title, rows, [x._replace(values=x.values[rows]) for x in columns])
            if is_outlier is not None:
                is_outlier[rows] = fit.outliers
            if distances is not None:
                distances[rows] = NewRows(fit._model, fitted[1], 1).every_distance(fit.labels)
            if is_workbook and number < MOST_GROUPS_SHOWN:
                summary += summary_for(own, picked, fitted[1], fit, options, group)
            if is_described:
                text, more = describe(own, picked, fitted[1], fit, options, None, group)
            if own.model:
                fits.append((fit, own.model))
            if files := [str(path) for field in _FILES if (path := getattr(own, field))]:
                text, more["files"] = (
                    f"{text}\n\n{printable('Written: ' + ', '.join(files))}",
                    files,
                )
            if outputs.as_json:
                fields.append({"group": name, **fit_fields(fit._model), **more})
            elif number < MOST_GROUPS_SHOWN:
                texts.append(f"{printable(title)}: {summary_of(fit._model, picked)}{text}")
    if (hidden := len(groups) - MOST_GROUPS_SHOWN) > 0:
        texts.append(f"{hidden:,} more groups are not shown; --json and -o have them all.")
    if outputs.table is not None:
        added = Added(fitter.labels, names or None, is_outlier, distances, summary)
        write_labelled(picked.cells, picked.columns, added, outputs.table, options.threads)
    for fit, path in fits:
        fit.save(path)
    used = int(np.count_nonzero(fitter.labels >= 0))
    report(outputs, picked, used, "\n\n".join(texts), {"by": heading, "groups": fields})
