"""The commands' options and help."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from .. import __version__
from .settings import Outputs, Picking
from .tables.reading_options import Reading

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

_FORMATS = "CSV or TSV (gzipped too), Parquet, JSON Lines, .npy, a folder of Parquet or .npy files"
File = Annotated[str, Argument(metavar="FILE", help=f"{_FORMATS}, or - for standard input.")]
_COLUMNS = "--columns", "--column", "-c"
Columns = Annotated[
    list[str] | None,
    Option(*_COLUMNS, metavar="A,B", help="The columns to use; by default, all numeric."),
]
Exclude = Annotated[list[str] | None, Option(metavar="A,B", help="Columns to leave out.")]
Weights = Annotated[str | None, Option(metavar="COLUMN", help="The column of row weights.")]
Scale = Annotated[
    bool | None,
    Option("--scale/--no-scale", help="Standardise the columns, so that units do not matter."),
]
Log = Annotated[
    bool | None,
    Option("--log/--no-log", help="Take log(1 + x) first, for money, counts and populations."),
]
_OBJECTIVES = "squared (the default) or cosine; for one column also absolute, kl or itakura-saito."
ObjectiveName = Annotated[str | None, Option(metavar="NAME", help=_OBJECTIVES)]
Effort = Annotated[str, Option(metavar="LEVEL", help="fast, default or thorough.")]
Seed = Annotated[int, Option(metavar="N", help="The seed of the search.")]
Threads = Annotated[
    int | None, Option(metavar="N", help="Threads to use. By default, all that the process may.")
]
_OUTPUT = "Write the rows with their cluster here; - is standard output."
Output = Annotated[str | None, Option("--output", "-o", metavar="FILE", help=_OUTPUT)]
Save = Annotated[Path | None, Option(metavar="MODEL", help="Save the model, as .json or .npz.")]
Plot = Annotated[Path | None, Option(metavar="IMAGE", help="Draw a picture: .png, .svg or .pdf.")]
Json = Annotated[bool, Option("--json", help="Print JSON in place of the summary.")]
_SEPARATOR = "The character between cells, or tab, space or none. Detected by default."
Separator = Annotated[str | None, Option("--separator", "--sep", metavar="CHAR", help=_SEPARATOR)]
Decimal = Annotated[
    str | None, Option(metavar="MARK", help="The decimal mark, . or , Detected by default.")
]
Encoding = Annotated[
    str, Option(metavar="NAME", help="The text encoding, such as cp1252 or utf-16.")
]
_HEADER_ROW = "The line of the column names, or 0 for none. Detected by default."
HeaderRow = Annotated[int | None, Option(metavar="LINE", min=0, help=_HEADER_ROW)]
Na = Annotated[
    list[str] | None,
    Option(metavar="WORD", help="A further word that means missing. May be repeated."),
]


def _examples(*lines: str) -> str:
    return "\b\nExamples:\n" + "\n".join(f"  {line}" for line in lines)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"keenmeans {__version__}")
        raise typer.Exit


@app.callback(
    epilog=_examples(
        "keenmeans cluster customers.csv -k 4 --scale -o segments.csv",
        "keenmeans breaks towns.csv --column population -k 5 --log --round",
    )
)
def root(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """k-means for tables: the proven optimum on one column, a better answer sooner on several."""


@app.command(
    epilog=_examples(
        "keenmeans cluster customers.csv -k 4 --scale -o segments.csv --plot segments.png",
        "keenmeans cluster sales.csv -k auto --columns price --by region",
        "echo 1 2 8 9 10 | keenmeans cluster - -k 2",
    )
)
def cluster(
    file: File,
    k: Annotated[str, Option("-k", metavar="K", help="The number of clusters, or auto.")],
    columns: Columns = None,
    exclude: Exclude = None,
    weights: Weights = None,
    by: Annotated[
        str | None,
        Option(metavar="COLUMN", help="Cluster each of this column's groups on its own."),
    ] = None,
    scale: Scale = None,
    log: Log = None,
    objective: ObjectiveName = None,
    effort: Effort = "default",
    init: Annotated[
        Path | None,
        Option(
            metavar="MODEL",
            help="Iterate from this model's centres, under its objective, log and scale.",
        ),
    ] = None,
    missing: Annotated[
        str, Option(metavar="RULE", help="skip rows with a missing value, or raise an error.")
    ] = "skip",
    seed: Seed = 0,
    threads: Threads = None,
    output: Output = None,
    save: Save = None,
    plot: Plot = None,
    as_json: Json = False,
    separator: Separator = None,
    decimal: Decimal = None,
    encoding: Encoding = "utf-8",
    header_row: HeaderRow = None,
    na: Na = None,
) -> None:
    """Divide a table's rows into clusters."""
    from ..fit.options import read_options
    from . import commands

    reading = Reading(file, separator, decimal, encoding, header_row, na)
    options = partial(read_options, objective, effort, scale, log, missing, seed, threads, None)
    picking, outputs = Picking(columns, exclude, weights, by), Outputs(as_json, output, save, plot)
    commands.cluster(reading, picking, k, options, init, outputs)


@app.command(epilog=_examples("keenmeans breaks towns.csv --column population -k 5 --log --round"))
def breaks(
    file: File,
    k: Annotated[int, Option("-k", metavar="K", help="The number of classes.")],
    column: Annotated[
        str | None, Option(*_COLUMNS, metavar="NAME", help="The column, if there are several.")
    ] = None,
    rounded: Annotated[
        bool, Option("--round", help="Use the roundest numbers that keep the classes.")
    ] = False,
    weights: Weights = None,
    scale: Scale = None,
    log: Log = None,
    threads: Threads = None,
    output: Output = None,
    save: Save = None,
    plot: Plot = None,
    as_json: Json = False,
    separator: Separator = None,
    decimal: Decimal = None,
    encoding: Encoding = "utf-8",
    header_row: HeaderRow = None,
    na: Na = None,
) -> None:
    """Find the natural breaks of one column, for a legend."""
    from ..fit.options import read_options
    from . import commands

    reading = Reading(file, separator, decimal, encoding, header_row, na)
    options = read_options(scale=scale, log=log, missing="skip", threads=threads)
    picking = Picking(None if column is None else [column], weights=weights)
    commands.breaks(reading, picking, k, rounded, options, Outputs(as_json, output, save, plot))


@app.command(
    "choose-k",
    epilog=_examples("keenmeans choose-k customers.csv --scale --max-k 15 --plot scores.png"),
)
def choose_k(
    file: File,
    min_k: Annotated[int, Option(metavar="K", min=1, help="The least k to try.")] = 1,
    max_k: Annotated[int, Option(metavar="K", min=1, help="The greatest k to try.")] = 10,
    columns: Columns = None,
    exclude: Exclude = None,
    weights: Weights = None,
    scale: Scale = None,
    log: Log = None,
    objective: ObjectiveName = None,
    effort: Effort = "default",
    seed: Seed = 0,
    threads: Threads = None,
    plot: Plot = None,
    as_json: Json = False,
    separator: Separator = None,
    decimal: Decimal = None,
    encoding: Encoding = "utf-8",
    header_row: HeaderRow = None,
    na: Na = None,
) -> None:
    """Score a range of k, and say which suits the table."""
    from ..fit.options import read_options
    from . import commands

    if min_k > max_k:
        raise ValueError(f"--min-k {min_k} is above --max-k {max_k}")
    reading = Reading(file, separator, decimal, encoding, header_row, na)
    options = read_options(objective, effort, scale, log, "skip", seed, threads)
    picking, outputs = Picking(columns, exclude, weights), Outputs(as_json, plot=plot)
    commands.choose_k(reading, picking, range(min_k, max_k + 1), options, outputs)


@app.command(
    epilog=_examples(
        "keenmeans cluster customers.csv -k 4 --save segments.json",
        "keenmeans predict segments.json newcomers.csv -o labelled.csv",
    )
)
def predict(
    model: Annotated[Path, Argument(metavar="MODEL", help="A model that --save wrote.")],
    file: File,
    columns: Annotated[
        list[str] | None,
        Option(
            *_COLUMNS, metavar="A,B", help="The columns in the model's order, if named otherwise."
        ),
    ] = None,
    threads: Threads = None,
    output: Output = None,
    plot: Plot = None,
    as_json: Json = False,
    separator: Separator = None,
    decimal: Decimal = None,
    encoding: Encoding = "utf-8",
    header_row: HeaderRow = None,
    na: Na = None,
) -> None:
    """Label a table's rows with a saved model."""
    from . import commands

    reading = Reading(file, separator, decimal, encoding, header_row, na)
    commands.predict(model, reading, Picking(columns), threads, Outputs(as_json, output, plot=plot))


@app.command(epilog=_examples("keenmeans warmup"))
def warmup() -> None:
    """Compile everything now, as when building a container image."""
    from ..warmup import compile_everything

    print(f"Compiled code is in {compile_everything()}")
