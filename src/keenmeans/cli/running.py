"""What every command does around its work: open the input, and write the outputs."""

import contextlib
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..base.arrays import Array, Floats
from ..base.errors import Cell, InputError
from ..base.extras import needing
from ..base.files import replacing
from ..data.capacity import fits_in_memory
from ..data.columns import Column
from ..data.sampling import describing_share, sampled
from ..data.shards import LOADED_BYTES
from ..data.sources import Source
from ..data.table import Wanted
from ..fit.options import Options
from ..fit.refusals import GROUPING, refuse
from ..model.queries import NewRows, count_labels
from ..present.profile import NothingToProfileError, Profile
from ..present.report import write_report
from ..present.text import cluster_names, text_table, wrapped
from ..proof.proving import GAP, prove
from ..result import Clustering
from ..selection.stability import ROUNDS, stability_of
from .messages import said_last
from .picking import Picked, described_columns, pick
from .reports import input_lines
from .settings import Outputs, Picking
from .summary_sheet import MOST_CLUSTERS, sheet_rows
from .tables.formats import open_sheet
from .tables.reading_options import Reading
from .tables.targets import ending_of, refuse_foreign_format, refuse_to_overwrite
from .tables.workbooks import check_fits_a_workbook
from .tables.writing import Added, write_labelled

IMAGE_FORMATS = (".png", ".svg", ".pdf", ".jpg", ".jpeg", ".webp")


class Group(NamedTuple):
    """One of those of --by."""

    title: str
    rows: Array
    columns: list[Column]  # its rows of those that a profile shows


def writes_a_workbook(outputs: Outputs) -> bool:
    return ending_of(outputs.table or "") == ".xlsx"


def check_outputs(reading: Reading, outputs: Outputs, model: Path | None) -> None:
    refuse_to_overwrite(
        [reading.path], [outputs.table, outputs.model, outputs.plot, outputs.report]
    )
    refuse_to_overwrite([model], [outputs.table, outputs.plot, outputs.report])
    refuse_foreign_format(outputs.table or "")
    is_profiled = outputs.profile or outputs.report or writes_a_workbook(outputs)
    if outputs.amount and not is_profiled:
        raise ValueError("--amount needs --profile, --report or a workbook from -o")
    if outputs.distances and (outputs.table is None or ending_of(outputs.table) == ".npy"):
        raise ValueError("--distances adds a column to a table, so it needs -o, and not .npy")
    if outputs.report and outputs.report.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"--report needs a name that ends in .html, not {outputs.report}")
    if outputs.plot and outputs.plot.suffix.lower() not in IMAGE_FORMATS:
        endings = ", ".join(IMAGE_FORMATS)
        raise ValueError(f"--plot needs a name that ends in one of {endings}, not {outputs.plot}")
    if outputs.plot:
        with needing("plot", "plotting"):
            import matplotlib
        matplotlib.use("agg")


@contextlib.contextmanager
def opened(
    reading: Reading,
    picking: Picking,
    outputs: Outputs,
    threads: int,
    model: Path | None = None,
    wanted: Wanted | None = None,
    as_raster: bool = False,
) -> Iterator[Picked]:
    """Check the outputs and read the input. The library's messages then come out in its terms."""
    check_outputs(reading, outputs, model)
    with (
        tempfile.TemporaryDirectory(prefix="keenmeans-") as scratch,
        warnings.catch_warnings(),
        said_last() as held,
    ):
        sheet = open_sheet(reading, Path(scratch), threads, as_raster)

        def show(message: Any, *_: Any, **__: Any) -> None:
            if str(message) not in sheet.warnings:
                sheet.warnings.append(str(message))
                held.append(message)

        warnings.showwarning = show
        warnings.filterwarnings("ignore", "Glyph")
        needs_every_column = outputs.report or outputs.profile
        if sheet.cells and needs_every_column:
            sheet.is_large &= not fits_in_memory(sheet.rows, sheet.cells / sheet.rows, LOADED_BYTES)
        if writes_a_workbook(outputs):
            check_fits_a_workbook(sheet.rows, sheet.width + 4)
        picked = pick(sheet, reading, picking, threads, wanted)
        refuse("chunks", GROUPING, picking.by and not picked.source.in_memory and "--by")
        try:
            yield picked
        except InputError as error:

            def locate(cell: Cell) -> str:
                return sheet.where(
                    cell.row, None if cell.column is None else picked.columns[cell.column]
                )

            raise error.respelt(Cell, locate) from None


def names_in(outputs: Outputs, k: int) -> list[str]:
    """Those of --names. A name may hold a comma if each is given alone."""
    names = outputs.names or []
    return [name.strip() for name in (names[0].split(",") if len(names) == 1 and k > 1 else names)]


def save_picture(path: Path | None, draw: Callable[[], Any]) -> None:
    if path is not None:
        with replacing(path) as draft:
            draw().savefig(draft, format=path.suffix[1:].lower(), dpi=130)


def _profiled(
    picked: Picked,
    source: Source,
    fit: Clustering,
    threads: int,
    amount: str | None,
    group: Group | None = None,
) -> tuple[NewRows, Profile]:
    model, share, sizes = fit._model, 1.0, None
    if group is None and picked.sheet.is_large:
        share = describing_share(source.rows, picked.sheet.width)
        sizes = count_labels(model, NewRows(model, source, threads).source)
        source = sampled(source, share, threads)
    new = NewRows(model, source, threads)
    new.prefer(fit._labels)
    labels = fit.labels if sizes is None and fit._labels is not None else new.labels()
    columns = described_columns(picked, share) if group is None else group.columns
    amount = amount and picked.sheet.names[picked.sheet.find(amount)]
    return new, Profile(new, columns, labels, sizes, amount)


def describe(
    outputs: Outputs,
    picked: Picked,
    source: Source,
    fit: Clustering,
    options: Options,
    edges: Floats | None = None,
    group: Group | None = None,
) -> tuple[str, dict[str, Any]]:
    """Write any plot and report. Returns the text and the fields of whatever else was asked.

    The source has all the rows, or those of a `group`.
    """
    model, texts, fields = fit._model, [], dict[str, Any]()

    def draw() -> Any:
        from matplotlib.figure import Figure

        from ..present.plots import plot_fit

        return plot_fit(model, source, None, edges, Figure)

    proof = (
        prove(NewRows(model, source, options.threads), GAP, options.effort)
        if outputs.prove
        else None
    )
    save_picture(outputs.plot, draw)
    if outputs.report or outputs.profile:
        new, profile = _profiled(picked, source, fit, options.threads, outputs.amount, group)
        if outputs.profile:
            texts, fields["profile"] = [str(profile)], profile.to_dict()
        if outputs.report:
            title = f"Segments of {Path(picked.cells.reading.path).name}".removesuffix(" of -")
            notes = picked.sheet.notes
            if group is None:
                notes, profile.skipped = input_lines(picked, profile.sizes.sum()), 0
            title += f", {group.title}" if group else ""
            notes = notes + picked.sheet.warnings
            more = options.seed, proof, group and group.rows
            write_report(new, profile, fit._verdict, outputs.report, title, notes, *more)
    if outputs.stability:
        scores = stability_of(model, source, None, ROUNDS, options.seed, options.threads)
        shown = [("cluster", cluster_names(model)), ("stability", [f"{s:.2f}" for s in scores])]
        texts, fields["stability"] = [*texts, text_table(shown)], scores.tolist()
    if proof is not None:
        texts, fields["proof"] = [*texts, wrapped(str(proof))], proof.to_dict()
    return "".join(f"\n\n{text}" for text in texts), fields


def summary_for(
    outputs: Outputs,
    picked: Picked,
    source: Source,
    fit: Clustering,
    options: Options,
    group: Group | None = None,
) -> list[list[Any]]:
    """The rows of a workbook's second sheet."""
    if fit.k > MOST_CLUSTERS:
        return []
    try:
        profile = _profiled(picked, source, fit, options.threads, outputs.amount, group)[1]
    except NothingToProfileError:
        return []
    return sheet_rows(profile, group.title if group else "")


def write_outputs(
    outputs: Outputs,
    picked: Picked,
    source: Source,
    fit: Clustering,
    options: Options,
    edges: Floats | None = None,
) -> tuple[str, dict[str, Any]]:
    """`describe`, and then the table and the model."""
    described = describe(outputs, picked, source, fit, options, edges)
    if outputs.table is not None:
        added = Added(fit.labels, fit.names, fit.outliers if fit._model.trimming else None)
        if outputs.distances:
            new = NewRows(fit._model, source, options.threads)
            added = added._replace(distances=new.every_distance(np.asarray(fit.labels)))
        if writes_a_workbook(outputs):
            added = added._replace(summary=summary_for(outputs, picked, source, fit, options))
        write_labelled(picked.cells, picked.columns, added, outputs.table, options.threads)
    if outputs.model is not None:
        fit.save(outputs.model)
    return described
