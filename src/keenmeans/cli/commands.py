"""What each command does, once its options are read."""

import contextlib
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..api import cluster_dataset
from ..base.arrays import Array, Labels
from ..base.checks import positive_integer
from ..base.errors import Cell, InputError
from ..base.extras import needing
from ..base.files import replacing
from ..data.table import Table
from ..fit.dataset import Dataset
from ..fit.options import Options
from ..model.models import Model
from ..model.queries import NewRows
from ..model.storage import load_model, save_model
from ..present.summary import summarise
from ..present.text import printable, text_table
from ..result import Clustering, load
from ..selection.choice import choose_among
from . import reports
from .messages import say
from .picking import Picked, groups_of, pick
from .settings import Outputs, Picking
from .tables.formats import open_sheet
from .tables.reading_options import Reading
from .tables.sheet import Sheet
from .tables.writing import refuse_to_overwrite, write_labelled

IMAGE_FORMATS = (".png", ".svg", ".pdf", ".jpg", ".jpeg", ".webp")
MOST_GROUPS = 100_000


@contextlib.contextmanager
def _opened(
    reading: Reading,
    picking: Picking,
    outputs: Outputs,
    threads: int,
    model: Path | None = None,
    as_raster: bool = False,
) -> Iterator[tuple[Sheet, Picked]]:
    """Check the outputs and read the input. The library's messages then come out in its terms."""
    refuse_to_overwrite([reading.path], [outputs.table, outputs.model, outputs.plot])
    refuse_to_overwrite([model], [outputs.table, outputs.plot])
    if outputs.plot and outputs.plot.suffix.lower() not in IMAGE_FORMATS:
        raise ValueError(
            f"--plot needs a name that ends in one of {', '.join(IMAGE_FORMATS)}, "
            f"not {outputs.plot}"
        )
    if outputs.plot:
        with needing("plot", "plotting"):
            import matplotlib
        matplotlib.use("agg")
    with open_sheet(reading, threads, as_raster) as sheet, warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: say(message)
        warnings.filterwarnings("ignore", "Glyph")
        picked = pick(sheet, reading, picking, threads)
        if sheet.parts is not None and picking.by is not None:
            raise ValueError(
                "--by needs the whole table in memory, and this one is worked through in chunks"
            )
        try:
            yield sheet, picked
        except InputError as error:

            def locate(cell: Cell) -> str:
                column = None if cell.column is None else picked.columns[cell.column]
                return sheet.where(cell.row, column)

            raise error.respelt(Cell, locate) from None


def _save_picture(path: Path | None, draw: Callable[[], Any]) -> None:
    if path is not None:
        with replacing(path) as draft:
            draw().savefig(draft, format=path.suffix[1:].lower(), dpi=130)


def _write_outputs(
    outputs: Outputs, sheet: Sheet, picked: Picked, model: Model, labels: Labels
) -> None:
    def draw() -> Any:
        from ..present.plots import plot_fit

        return plot_fit(model, _some_rows(sheet, picked), None)

    _save_picture(outputs.plot, draw)
    if outputs.model is not None:
        save_model(model, outputs.model)
    if outputs.table is not None:
        write_labelled(sheet, labels, outputs.table)


def _some_rows(sheet: Sheet, picked: Picked) -> Table:
    """The rows, or an even sample if they are too many to load."""
    header, step = picked.source.header, sheet.rows * len(picked.columns) // 2**22 + 1
    parts = [part.read(picked.columns)[::step].copy() for part in sheet.parts or ()]
    return header._replace(values=np.concatenate(parts)) if parts else header


def _read_k(text: str) -> int | None:
    """None stands for auto."""
    if text.strip().lower() == "auto":
        return None
    if not text.strip().isdecimal() or not int(text):
        raise ValueError(f"-k must be a positive integer or auto, not {text!r}")
    return int(text)


def _in_group(error: ValueError, title: str, rows: Array) -> InputError:
    parts = error.parts if isinstance(error, InputError) else [str(error)]
    titled = InputError(f"in the group {title}: ", *parts)
    return titled.respelt(Cell, lambda cell: cell._replace(row=int(rows[cell.row])))


def _cluster_groups(
    sheet: Sheet,
    picked: Picked,
    by: str,
    k: int | None,
    options: Options,
    init: Clustering | None,
    outputs: Outputs,
) -> None:
    table, groups = picked.source.header, groups_of(sheet, by)
    every_weight = picked.source.whole().weights
    if len(groups) > MOST_GROUPS:
        raise ValueError(
            f"--by {by} makes {len(groups):,} groups; at most {MOST_GROUPS:,} are allowed"
        )
    labels, texts, fields = np.full(sheet.rows, -1, np.int32), [], []
    for name, rows in groups:
        values = table.values[rows]
        weights = None if every_weight is None else every_weight[rows]
        present = ~np.isnan(values).any(axis=1)
        title = f"{sheet.names[sheet.find(by)]} = {printable(name) or '(empty)'}"
        if not (present.any() and (weights is None or weights[present].any())):
            texts.append(f"{title}: no complete rows")
            continue
        dataset = Dataset(table._replace(values=values), weights, options)
        try:
            fit = cluster_dataset(dataset, k and min(k, int(present.sum())), init)
        except ValueError as error:
            raise _in_group(error, title, rows) from None
        model, labels[rows] = fit._model, fit.labels
        texts.append(f"{title}: {reports.summary_text(model)}")
        fields.append({"group": name, **reports.fit_fields(model)})
    if outputs.table is not None:
        write_labelled(sheet, labels, outputs.table)
    skipped = int(np.count_nonzero(labels < 0))
    about = {
        "by": sheet.names[sheet.find(by)],
        **reports.input_fields(sheet, picked, skipped),
        "groups": fields,
    }
    reports.report(outputs, "\n\n".join(texts), reports.input_lines(sheet, picked, skipped), about)


def cluster(
    reading: Reading,
    picking: Picking,
    k_text: str,
    options: Options,
    init: Path | None,
    outputs: Outputs,
) -> None:
    k = _read_k(k_text)
    if picking.by is not None and (outputs.model or outputs.plot):
        raise ValueError(
            "--by makes a model for each group, so it cannot be combined with --save or --plot"
        )
    with _opened(reading, picking, outputs, options.threads, init) as (sheet, picked):
        earlier = None if init is None else load(init)
        if picking.by is not None:
            return _cluster_groups(sheet, picked, picking.by, k, options, earlier, outputs)
        dataset = Dataset(picked.source, None, options)
        fit = cluster_dataset(dataset, k, earlier, outputs.table is not None)
        _write_outputs(outputs, sheet, picked, model := fit._model, fit._labels)
        skipped = sheet.rows - int(model.sizes.sum())
        lines = reports.input_lines(sheet, picked, skipped) + reports.hints(
            model, picked, picking.columns is not None
        )
        fields = reports.fit_fields(model) | reports.input_fields(sheet, picked, skipped)
        return reports.report(outputs, reports.summary_text(model), lines, fields)


def breaks(
    reading: Reading, picking: Picking, k: int, rounded: bool, options: Options, outputs: Outputs
) -> None:
    positive_integer("-k", k)
    as_raster = picking.columns is None and picking.weights is None
    with _opened(reading, picking, outputs, options.threads, as_raster=as_raster) as (
        sheet,
        picked,
    ):
        if len(picked.columns) > 1:
            raise ValueError(
                "breaks takes one column; pass --column with one of "
                f"{', '.join(repr(sheet.names[i]) for i in picked.columns[:20])}"
            )
        picked = picked._replace(left_out={})
        dataset = Dataset(picked.source, None, options)
        fit = cluster_dataset(dataset, k, None, outputs.table is not None)
        _write_outputs(outputs, sheet, picked, model := fit._model, fit._labels)
        skipped = sheet.rows - int(model.sizes.sum())
        text, fields = reports.legend(model, rounded)
        lines = reports.input_lines(sheet, picked, skipped) + reports.hints(model, picked, True)
        reports.report(
            outputs,
            text,
            lines,
            fields | reports.fit_fields(model) | reports.input_fields(sheet, picked, skipped),
        )


def choose_k(
    reading: Reading, picking: Picking, ks: range, options: Options, outputs: Outputs
) -> None:
    with _opened(reading, picking, outputs, options.threads) as (sheet, picked):
        warnings.simplefilter("ignore", UserWarning)  # the report has the same notes
        choice = choose_among(Dataset(picked.source, None, options), ks, None)
        _save_picture(outputs.plot, choice.plot)
        model = choice[choice.k]._model
        skipped = sheet.rows - int(model.sizes.sum())
        lines = reports.input_lines(sheet, picked, skipped) + reports.hints(
            model, picked, picking.columns is not None
        )
        fields = {
            "k": choice.k,
            "clear": choice.clear,
            "notes": choice.notes,
            "scores": choice.scores,
        }
        reports.report(
            outputs, str(choice), lines, fields | reports.input_fields(sheet, picked, skipped)
        )


def predict(path: Path, reading: Reading, picking: Picking, threads: int, outputs: Outputs) -> None:
    model = load_model(path)
    model = replace(model, spec=model.spec._replace(missing="skip"))
    if picking.columns is None and model.spec.columns is not None:
        picking = Picking(list(model.spec.columns))
    with _opened(reading, picking, outputs, threads, path) as (sheet, picked):
        labels = NewRows(model, picked.source, threads).labels()
        _write_outputs(outputs, sheet, picked, model, labels)
        skipped, *sizes = sum(
            np.bincount(labels[at : at + 2**22] + 1, minlength=len(model.sizes) + 1)
            for at in range(0, sheet.rows, 2**22)
        ).tolist()  # type: ignore[union-attr]
        if picked.source.in_memory:
            text = str(summarise(model, picked.source))
        else:
            text = text_table(
                [
                    ("cluster", [str(j) for j in range(len(sizes))]),
                    ("new size", [f"{size:,}" for size in sizes]),
                ]
            )
        fields = {"k": len(sizes), "sizes": sizes} | reports.input_fields(sheet, picked, skipped)
        reports.report(
            outputs, text, reports.input_lines(sheet, picked._replace(left_out={}), skipped), fields
        )
