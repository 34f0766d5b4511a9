"""`--by`: a fit for each group of rows."""

from dataclasses import replace

import numpy as np

from ..api import cluster_dataset
from ..base.arrays import Array
from ..base.errors import Cell, InputError
from ..fit.dataset import Dataset, spec_for
from ..fit.options import Options
from ..fit.small_column import solve_small
from ..model.models import Model
from ..native.progress import progress_bar, report_progress
from ..objectives import SQUARED
from ..present.summary import Summary
from ..present.text import printable
from ..result import Clustering
from .picking import Picked, groups_of
from .reports import fit_fields, report
from .settings import Outputs
from .tables.writing import write_labelled

MOST_GROUPS = 100_000
MOST_GROUPS_SHOWN = 50


def _in_group(error: ValueError, title: str, rows: Array) -> InputError:
    parts = error.parts if isinstance(error, InputError) else [str(error)]
    titled = InputError(f"in the group {title}: ", *parts)
    return titled.respelt(Cell, lambda cell: cell._replace(row=int(rows[cell.row])))


def cluster_groups(
    picked: Picked,
    by: str,
    k: int | None,
    options: Options,
    init: Clustering | None,
    outputs: Outputs,
) -> None:
    sheet, table, groups = picked.sheet, picked.source.header, groups_of(picked.cells, by)
    if len(groups) > MOST_GROUPS:
        raise ValueError(
            f"--by {by} makes {len(groups):,} groups; at most {MOST_GROUPS:,} are allowed"
        )
    every_weight, heading = picked.source.whole().weights, sheet.names[sheet.find(by)]
    is_complete = (
        ~picked.cells.aside if options.missing == "impute" else ~np.isnan(table.values).any(axis=1)
    )
    is_counted = is_complete if every_weight is None else is_complete & (every_weight > 0)
    labels, is_small = np.full(sheet.rows, -1, np.int32), sheet.rows < 2000 * len(groups)
    own_options = options._replace(threads=1 if is_small else options.threads, progress=False)
    spec = spec_for(table, options)
    is_plain = table.values.shape[1] == 1 and spec.objective == SQUARED and every_weight is None
    is_plain &= not (init or options.limits or options.scale or options.log or spec.kinds)

    def fit_group(name: str, rows: Array) -> Model | None:
        if not is_counted[rows].any():
            return None
        count = k and min(k, int(np.count_nonzero(is_complete[rows])))
        if is_plain and count and (solved := solve_small(table.values[rows, 0], count)):
            labels[rows] = solved[1]
            return replace(Clustering(*solved)._model, spec=spec)
        rows = rows[~picked.cells.aside[rows]]
        try:
            dataset = Dataset(
                table._replace(values=table.values[rows]),
                None if every_weight is None else every_weight[rows],
                own_options,
            )
            fit = cluster_dataset(dataset, count, init)
        except ValueError as error:
            raise _in_group(error, f"{heading} = {name}", rows) from None
        labels[rows] = fit.labels
        return fit._model

    texts, fields = [], []
    with progress_bar(None):
        for number, (name, rows) in enumerate(groups):
            report_progress("clustering groups", number / len(groups))
            model = fit_group(name, rows)
            if outputs.as_json and model is not None:
                fields.append({"group": name, **fit_fields(model)})
            elif number < MOST_GROUPS_SHOWN:
                title = printable(f"{heading} = {name or '(empty)'}")
                texts.append(
                    f"{title}: {'no complete rows' if model is None else Summary(model, {})}"
                )
    if (more := len(groups) - MOST_GROUPS_SHOWN) > 0:
        texts.append(f"{more:,} more groups are not shown; --json and -o have them all.")
    if outputs.table is not None:
        write_labelled(picked.cells, labels, None, outputs.table, options.threads)
    report(
        outputs,
        picked,
        int(np.count_nonzero(labels >= 0)),
        "\n\n".join(texts),
        {"by": heading, "groups": fields},
    )
