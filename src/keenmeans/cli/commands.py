"""What each command does, once its options are read."""

import contextlib
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..api import cluster_dataset
from ..base.arrays import Array
from ..base.checks import positive_integer
from ..base.errors import Cell, InputError
from ..base.extras import needing
from ..base.files import replacing
from ..data.spec import Spec
from ..data.table import Table
from ..fit.dataset import Dataset
from ..fit.options import Options
from ..model.models import CutModel
from ..model.queries import NewRows
from ..model.storage import load_model
from ..native.cores import thread_count
from ..native.threads import spans
from ..present.legends import breaks_of
from ..present.text import printable, text_table
from ..result import Clustering, load
from ..selection.choice import choose_among
from . import reports
from .messages import say
from .picking import Picked, groups_of, pick
from .settings import Outputs, Picking
from .tables.formats import open_sheet
from .tables.reading_options import Reading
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
) -> Iterator[Picked]:
    """Check the outputs and read the input. The library's messages then come out in its terms."""
    refuse_to_overwrite([reading.path], [outputs.table, outputs.model, outputs.plot])
    refuse_to_overwrite([model], [outputs.table, outputs.plot])
    if outputs.plot and outputs.plot.suffix.lower() not in IMAGE_FORMATS:
        endings = ", ".join(IMAGE_FORMATS)
        raise ValueError(f"--plot needs a name that ends in one of {endings}, not {outputs.plot}")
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
            yield picked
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
    outputs: Outputs, picked: Picked, fit: Clustering, legend: Sequence[str] = ()
) -> None:
    def draw() -> Any:
        from ..present.plots import plot_fit

        return plot_fit(fit._model, _some_rows(picked), None, legend)

    _save_picture(outputs.plot, draw)
    if outputs.model is not None:
        fit.save(outputs.model)
    if outputs.table is not None:
        write_labelled(picked.sheet, fit.labels, outputs.table)


def _some_rows(picked: Picked) -> Table:
    """The rows, or an even sample if they are too many to load."""
    sheet, header = picked.sheet, picked.source.header
    step = sheet.rows * len(picked.columns) // 2**22 + 1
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
    picked: Picked,
    by: str,
    k: int | None,
    options: Options,
    init: Clustering | None,
    outputs: Outputs,
) -> None:
    sheet, table, groups = picked.sheet, picked.source.header, groups_of(picked.sheet, by)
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
        texts.append(f"{title}: {fit.summary()}")
        fields.append({"group": name, **reports.fit_fields(model)})
    if outputs.table is not None:
        write_labelled(sheet, labels, outputs.table)
    about = {"by": sheet.names[sheet.find(by)], "groups": fields}
    reports.report(outputs, picked, int(np.count_nonzero(labels >= 0)), "\n\n".join(texts), about)


def cluster(
    reading: Reading,
    picking: Picking,
    k_text: str,
    options_after: Callable[[Spec | None], Options],
    init: Path | None,
    outputs: Outputs,
) -> None:
    k, earlier = _read_k(k_text), None if init is None else load(init)
    options = options_after(None if earlier is None else earlier._model.spec)
    if picking.by is not None and (outputs.model or outputs.plot):
        raise ValueError(
            "--by makes a model for each group, so it cannot be combined with --save or --plot"
        )
    with _opened(reading, picking, outputs, options.threads, init) as picked:
        if picking.by is not None:
            return _cluster_groups(picked, picking.by, k, options, earlier, outputs)
        dataset = Dataset(picked.source, None, options)
        fit = cluster_dataset(dataset, k, earlier, outputs.table is not None)
        _write_outputs(outputs, picked, fit)
        hints = reports.hints(fit._model, picked, picking.columns is not None)
        text, fields = str(fit.summary()), reports.fit_fields(fit._model)
        return reports.report(outputs, picked, fit.sizes.sum(), text, fields, hints)


def breaks(
    reading: Reading, picking: Picking, k: int, rounded: bool, options: Options, outputs: Outputs
) -> None:
    positive_integer("-k", k)
    as_raster = picking.columns is None and picking.weights is None
    with _opened(reading, picking, outputs, options.threads, as_raster=as_raster) as picked:
        if len(picked.columns) > 1:
            names = ", ".join(repr(picked.sheet.names[i]) for i in picked.columns[:20])
            raise ValueError(f"breaks takes one column; pass --column with one of {names}")
        dataset = Dataset(picked.source, None, options)
        fit = cluster_dataset(dataset, k, None, outputs.table is not None)
        model = fit._model
        assert isinstance(model, CutModel)
        edges = breaks_of(model, rounded)
        if rounded:  # so that new values are classed as the legend says
            fit = Clustering(replace(model, limits=np.append(edges[1:-1], np.inf)), fit._labels)
        text, fields, ranges = reports.legend(model, edges.tolist(), rounded)
        _write_outputs(outputs, picked, fit, ranges)
        fields |= reports.fit_fields(fit._model)
        hints = reports.hints(fit._model, picked, True)
        reports.report(outputs, picked._replace(left_out={}), fit.sizes.sum(), text, fields, hints)


def choose_k(
    reading: Reading, picking: Picking, ks: range, options: Options, outputs: Outputs
) -> None:
    with _opened(reading, picking, outputs, options.threads) as picked:
        warnings.simplefilter("ignore", UserWarning)  # the report has the same notes
        choice = choose_among(Dataset(picked.source, None, options), ks, None)
        _save_picture(outputs.plot, choice.plot)
        model = choice[choice.k]._model
        hints = reports.hints(model, picked, picking.columns is not None)
        fields = {
            name: getattr(choice, name) for name in ("k", "clear", "reason", "notes", "scores")
        }
        reports.report(outputs, picked, model.sizes.sum(), str(choice), fields, hints)


def predict(
    path: Path, reading: Reading, picking: Picking, threads: int | None, outputs: Outputs
) -> None:
    model, threads = load_model(path), thread_count(threads)
    model = replace(model, spec=model.spec._replace(missing="skip"))
    if picking.columns is None and model.spec.columns is not None:
        picking = Picking(list(model.spec.columns))
    with _opened(reading, picking, outputs, threads, path) as picked:
        fit = Clustering(model, labels := NewRows(model, picked.source, threads).labels())
        _write_outputs(outputs, picked, fit)
        parts = (labels[span] + 1 for span in spans(len(labels), 2**22))
        sizes = np.sum([np.bincount(part, minlength=fit.k + 1) for part in parts], axis=0)[1:]
        if picked.source.in_memory:
            text = str(fit.summary(picked.source))
        else:
            counts = "new size", [f"{size:,}" for size in sizes]
            text = text_table([("cluster", [str(j) for j in range(fit.k)]), counts])
        picked = picked if outputs.as_json else picked._replace(left_out={})
        reports.report(outputs, picked, sizes.sum(), text, {"k": fit.k, "sizes": sizes.tolist()})
