"""What every command does around its work: open the input, and write the outputs."""

import contextlib
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..base.arrays import Floats
from ..base.errors import Cell, InputError
from ..base.extras import needing
from ..base.files import replacing
from ..data.sources import Source
from ..data.table import Table, Wanted
from ..fit.options import Options
from ..fit.refusals import DESCRIBING, refuse
from ..model.queries import NewRows
from ..present.profile import Profile
from ..present.report import write_report
from ..present.text import cluster_names, text_table
from ..result import Clustering
from ..selection.stability import ROUNDS, stability_of
from .messages import say
from .picking import Picked, described_columns, pick
from .reports import input_lines
from .settings import Outputs, Picking
from .tables.formats import open_sheet
from .tables.reading_options import Reading
from .tables.targets import ending_of, refuse_foreign_format, refuse_to_overwrite
from .tables.workbooks import check_fits_a_workbook
from .tables.writing import write_labelled

IMAGE_FORMATS = (".png", ".svg", ".pdf", ".jpg", ".jpeg", ".webp")


def _check_outputs(reading: Reading, outputs: Outputs, model: Path | None) -> None:
    refuse_to_overwrite(
        [reading.path], [outputs.table, outputs.model, outputs.plot, outputs.report]
    )
    refuse_to_overwrite([model], [outputs.table, outputs.plot, outputs.report])
    refuse_foreign_format(outputs.table or "")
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
    _check_outputs(reading, outputs, model)
    with tempfile.TemporaryDirectory(prefix="keenmeans-") as scratch, warnings.catch_warnings():
        sheet = open_sheet(reading, Path(scratch), threads, as_raster)

        def show(message: Any, *_: Any, **__: Any) -> None:
            sheet.warnings.append(str(message))
            say(message)

        warnings.showwarning = show
        warnings.filterwarnings("ignore", "Glyph")
        wholes = {
            "--by": picking.by,
            "--report": outputs.report,
            "--profile": outputs.profile,
            "--stability": outputs.stability,
        }
        for flag in (flag for flag, given in wholes.items() if given and sheet.is_large):
            refuse("chunks", DESCRIBING, flag)
        if ending_of(outputs.table or "") == ".xlsx":
            check_fits_a_workbook(sheet.rows, sheet.width + 2)
        picked = pick(sheet, reading, picking, Path(scratch), threads, wanted)
        try:
            yield picked
        except InputError as error:

            def locate(cell: Cell) -> str:
                return sheet.where(
                    cell.row, None if cell.column is None else picked.columns[cell.column]
                )

            raise error.respelt(Cell, locate) from None


def save_picture(path: Path | None, draw: Callable[[], Any]) -> None:
    if path is not None:
        with replacing(path) as draft:
            draw().savefig(draft, format=path.suffix[1:].lower(), dpi=130)


def _some_rows(source: Source, rows: int) -> Table:
    """The rows, or an even sample if they are too many to load."""
    step = rows * source.header.values.shape[1] // 2**22 + 1
    if source.in_memory:
        return source.header
    return source.header._replace(
        values=source.fold(lambda piece: piece.values[::step].copy(), np.concatenate)
    )


def write_outputs(
    outputs: Outputs,
    picked: Picked,
    source: Source,
    fit: Clustering,
    options: Options,
    edges: Floats | None = None,
) -> tuple[str, dict[str, Any]]:
    """Write the files. Returns the text and the fields of any profile and stability."""
    model, texts, fields = fit._model, [], dict[str, Any]()

    def draw() -> Any:
        from ..present.plots import plot_fit

        return plot_fit(model, _some_rows(source, picked.sheet.rows), None, edges)

    save_picture(outputs.plot, draw)
    if outputs.report or outputs.profile or outputs.stability:
        new = NewRows(model, source, options.threads)
        weights = source.whole().weights
    if outputs.report or outputs.profile:
        labels = np.where(
            picked.cells.aside, -1, new.labels() if fit._labels is None else fit.labels
        )
        profile = Profile(model, described_columns(picked), labels, weights)
        if outputs.profile:
            texts, fields["profile"] = [str(profile)], profile.to_dict()
        if outputs.report:
            profile.skipped = 0
            title = f"Segments of {Path(picked.cells.reading.path).name}".removesuffix(" of -")
            notes = input_lines(picked, profile.sizes.sum()) + picked.sheet.warnings
            write_report(new, profile, fit._verdict, outputs.report, title, notes, options.seed)
    if outputs.stability:
        fields["stability"] = stability_of(
            model, source.header, weights, ROUNDS, options.seed, options.threads
        ).tolist()
        texts.append(
            text_table(
                [
                    ("cluster", cluster_names(model)),
                    ("stability", [f"{s:.2f}" for s in fields["stability"]]),
                ]
            )
        )
    if outputs.table is not None:
        write_labelled(picked.cells, fit.labels, model.names, outputs.table, options.threads)
    if outputs.model is not None:
        fit.save(outputs.model)
    return "".join(f"\n\n{text}" for text in texts), fields
