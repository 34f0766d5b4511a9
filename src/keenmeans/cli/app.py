"""The commands' options and help."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from .. import __version__
from .flags import (
    COLUMN_FLAGS,
    Amount,
    Balance,
    BalanceWithin,
    Columns,
    Decimal,
    Distances,
    Effort,
    Encoding,
    Exclude,
    ExcludeRows,
    File,
    HeaderRow,
    Importance,
    Json,
    K,
    KeepRows,
    Log,
    LogColumns,
    MaxSize,
    MinSize,
    Missing,
    ModelColumns,
    ModelFile,
    Na,
    Names,
    NoNa,
    ObjectiveName,
    Outliers,
    Output,
    Plot,
    Prove,
    Report,
    Save,
    Scale,
    Seed,
    Separator,
    SheetName,
    ShowProfile,
    Stability,
    Threads,
    Weights,
)
from .settings import Outputs, Picking
from .tables.reading_options import Reading

if TYPE_CHECKING:
    from ..fit.options import Options
    from ..model.models import Model

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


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


def _limits(
    balance: bool, within: float | None, min_size: str | None, max_size: str | None
) -> dict[str, Any]:
    if balance and within is not None:
        raise ValueError("pass either --balance or --balance-within, not both")
    limits: dict[str, Any] = {"balance": balance if within is None else within}
    for name, text in ("min_size", min_size), ("max_size", max_size):
        try:
            sizes = [float(size) for size in text.split(",")] if text else [None]
        except ValueError:
            raise ValueError(f"--{name.replace('_', '-')} must be numbers, not {text!r}") from None
        limits[name] = sizes if len(sizes) > 1 else sizes[0]
    return limits


def _importance(lists: list[str] | None) -> dict[str, float] | None:
    """A name may hold commas, as only a number ends an entry."""
    if not lists:
        return None
    factors: dict[str, float] = {}
    for text in lists:
        *pairs, rest = re.split(r"=\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(?:,|$)", text)
        if rest.strip() or not pairs:
            raise ValueError(f"--importance must be like spend=2,age=0.5, not {text!r}")
        factors |= dict(zip(map(str.strip, pairs[::2]), map(float, pairs[1::2]), strict=True))
    return factors


@app.command(
    epilog=_examples(
        "keenmeans cluster customers.csv -k 4 --scale -o segments.xlsx --report segments.html",
        "keenmeans cluster customers.csv -k 4 --scale --outliers 0.01 --importance spend=2",
        "keenmeans cluster sales.csv -k auto --columns price --by region",
        "keenmeans cluster stops.csv -k 12 -c lon,lat --objective geographic --balance",
        "echo 1 2 8 9 10 | keenmeans cluster - -k 2",
    )
)
def cluster(
    file: File,
    k: K,
    columns: Columns = None,
    exclude: Exclude = None,
    weights: Weights = None,
    by: Annotated[
        str | None,
        Option(metavar="COLUMN", help="Cluster each of this column's groups on its own."),
    ] = None,
    scale: Scale = None,
    log: Log = None,
    log_columns: LogColumns = None,
    importance: Importance = None,
    outliers: Outliers = None,
    objective: ObjectiveName = None,
    effort: Effort = "default",
    balance: Balance = False,
    balance_within: BalanceWithin = None,
    min_size: MinSize = None,
    max_size: MaxSize = None,
    approximate: Annotated[
        bool, Option("--approximate", help="With thousands of clusters, let rows miss the nearest.")
    ] = False,
    init: Annotated[
        Path | None,
        Option(
            metavar="MODEL", help="Iterate from this model's centres, with its columns and options."
        ),
    ] = None,
    missing: Missing = None,
    seed: Seed = 0,
    threads: Threads = None,
    names: Names = None,
    output: Output = None,
    distances: Distances = False,
    save: Save = None,
    plot: Plot = None,
    report: Report = None,
    profile: ShowProfile = False,
    amount: Amount = None,
    stability: Stability = False,
    prove: Prove = False,
    as_json: Json = False,
    sheet: SheetName = None,
    separator: Separator = None,
    decimal: Decimal = None,
    encoding: Encoding = "utf-8",
    header_row: HeaderRow = None,
    na: Na = None,
    no_na: NoNa = False,
    keep_rows: KeepRows = False,
    exclude_rows: ExcludeRows = None,
) -> None:
    """Divide a table's rows into clusters."""
    from ..fit.options import read_options
    from . import commands

    reading = Reading(
        file, separator, decimal, encoding, header_row, na, sheet, no_na, keep_rows, exclude_rows
    )
    limits = _limits(balance, balance_within, min_size, max_size)

    def options(earlier: "Model | None") -> "Options":
        rule = missing or ("impute" if earlier and earlier.spec.missing == "impute" else "skip")
        chosen = objective, effort, scale, log_columns or log, rule, seed, threads, None
        more = {"importance": _importance(importance), "outliers": outliers, **limits}
        return read_options(*chosen, earlier, approximate=approximate, **more)

    outputs = Outputs(
        as_json, output, save, plot, report, profile, stability, names, prove, distances, amount
    )
    commands.cluster(reading, Picking(columns, exclude, weights, by), k, options, init, outputs)


@app.command(
    epilog=_examples("keenmeans breaks towns.csv --column population -k 5 --log --digits 1")
)
def breaks(
    file: File,
    k: K,
    column: Annotated[
        str | None, Option(*COLUMN_FLAGS, metavar="NAME", help="The column, if there are several.")
    ] = None,
    rounded: Annotated[
        bool, Option("--round", help="Use the roundest numbers that keep the classes.")
    ] = False,
    digits: Annotated[
        int | None, Option(metavar="N", help="Use the best breaks of at most N significant digits.")
    ] = None,
    weights: Weights = None,
    scale: Scale = None,
    log: Log = None,
    balance: Balance = False,
    balance_within: BalanceWithin = None,
    min_size: MinSize = None,
    max_size: MaxSize = None,
    threads: Threads = None,
    names: Names = None,
    output: Output = None,
    distances: Distances = False,
    save: Save = None,
    plot: Plot = None,
    report: Report = None,
    as_json: Json = False,
    sheet: SheetName = None,
    separator: Separator = None,
    decimal: Decimal = None,
    encoding: Encoding = "utf-8",
    header_row: HeaderRow = None,
    na: Na = None,
    no_na: NoNa = False,
    keep_rows: KeepRows = False,
    exclude_rows: ExcludeRows = None,
) -> None:
    """Find the natural breaks of one column, for a legend."""
    from ..fit.options import read_options
    from . import commands

    reading = Reading(
        file, separator, decimal, encoding, header_row, na, sheet, no_na, keep_rows, exclude_rows
    )
    limits = _limits(balance, balance_within, min_size, max_size)
    options = read_options(scale=scale, log=log, missing="skip", threads=threads, **limits)
    picking = Picking(None if column is None else [column], weights=weights)
    outputs = Outputs(as_json, output, save, plot, report, names=names, distances=distances)
    commands.breaks(reading, picking, k, rounded, digits, options, outputs)


@app.command(
    "choose-k", epilog=_examples("keenmeans choose-k customers.csv --scale --max-k 15 --stability")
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
    log_columns: LogColumns = None,
    importance: Importance = None,
    outliers: Outliers = None,
    objective: ObjectiveName = None,
    effort: Effort = "default",
    missing: Missing = None,
    seed: Seed = 0,
    threads: Threads = None,
    plot: Plot = None,
    stability: Stability = False,
    as_json: Json = False,
    sheet: SheetName = None,
    separator: Separator = None,
    decimal: Decimal = None,
    encoding: Encoding = "utf-8",
    header_row: HeaderRow = None,
    na: Na = None,
    no_na: NoNa = False,
    keep_rows: KeepRows = False,
    exclude_rows: ExcludeRows = None,
) -> None:
    """Score a range of k, and say which suits the table."""
    from ..fit.options import read_options
    from . import commands

    if min_k > max_k:
        raise ValueError(f"--min-k {min_k} is above --max-k {max_k}")
    reading = Reading(
        file, separator, decimal, encoding, header_row, na, sheet, no_na, keep_rows, exclude_rows
    )
    chosen = objective, effort, scale, log_columns or log, missing or "skip", seed, threads
    options = read_options(*chosen, importance=_importance(importance), outliers=outliers)
    picking = Picking(columns, exclude, weights)
    outputs = Outputs(as_json, plot=plot, stability=stability)
    commands.choose_k(reading, picking, range(min_k, max_k + 1), options, outputs)


@app.command(
    epilog=_examples(
        "keenmeans cluster customers.csv -k 2 --save segments.json",
        "keenmeans predict segments.json newcomers.csv --names Savers,Spenders -o labelled.csv",
    )
)
def predict(
    model: ModelFile,
    file: File,
    columns: ModelColumns = None,
    weights: Weights = None,
    threads: Threads = None,
    names: Names = None,
    output: Output = None,
    distances: Distances = False,
    save: Annotated[
        Path | None, Option(metavar="MODEL", help="Save the model with its --names.")
    ] = None,
    plot: Plot = None,
    report: Report = None,
    profile: ShowProfile = False,
    amount: Amount = None,
    stability: Stability = False,
    prove: Prove = False,
    as_json: Json = False,
    sheet: SheetName = None,
    separator: Separator = None,
    decimal: Decimal = None,
    encoding: Encoding = "utf-8",
    header_row: HeaderRow = None,
    na: Na = None,
    no_na: NoNa = False,
    keep_rows: KeepRows = False,
    exclude_rows: ExcludeRows = None,
) -> None:
    """Label a table's rows with a saved model."""
    from ..fit.options import read_options
    from . import commands

    reading = Reading(
        file, separator, decimal, encoding, header_row, na, sheet, no_na, keep_rows, exclude_rows
    )
    outputs = Outputs(
        as_json, output, save, plot, report, profile, stability, names, prove, distances, amount
    )
    commands.predict(
        model, reading, Picking(columns, None, weights), read_options(threads=threads), outputs
    )


@app.command(
    epilog=_examples(
        "keenmeans compare segments.json may.csv june.csv --on customer --report moves.html"
    )
)
def compare(
    model: ModelFile,
    old: File,
    new: File,
    on: Annotated[str, Option(metavar="KEY", help="The column that names each row in both.")],
    threads: Threads = None,
    names: Names = None,
    report: Report = None,
    as_json: Json = False,
    sheet: SheetName = None,
    separator: Separator = None,
    decimal: Decimal = None,
    encoding: Encoding = "utf-8",
    header_row: HeaderRow = None,
    na: Na = None,
    no_na: NoNa = False,
    keep_rows: KeepRows = False,
) -> None:
    """Count who changed cluster between two tables."""
    from ..native.cores import thread_count
    from . import commands

    how = separator, decimal, encoding, header_row, na, sheet, no_na, keep_rows, None
    outputs = Outputs(as_json, report=report, names=names)
    commands.compare(
        model, [Reading(old, *how), Reading(new, *how)], on, thread_count(threads), outputs
    )


@app.command(
    epilog=_examples("keenmeans update segments.json today.csv --decay 0.98 -o labelled.csv")
)
def update(
    model: ModelFile,
    file: File,
    columns: ModelColumns = None,
    weights: Weights = None,
    decay: Annotated[
        float, Option(metavar="SHARE", help="What the old rows' weight is multiplied by.")
    ] = 1.0,
    threads: Threads = None,
    output: Output = None,
    distances: Distances = False,
    save: Annotated[
        Path | None, Option(metavar="MODEL", help="Save here, and leave MODEL as it is.")
    ] = None,
    as_json: Json = False,
    sheet: SheetName = None,
    separator: Separator = None,
    decimal: Decimal = None,
    encoding: Encoding = "utf-8",
    header_row: HeaderRow = None,
    na: Na = None,
    no_na: NoNa = False,
    keep_rows: KeepRows = False,
    exclude_rows: ExcludeRows = None,
) -> None:
    """Take new rows into a saved model, whose clusters keep their numbers."""
    from ..fit.options import read_options
    from . import commands

    reading = Reading(
        file, separator, decimal, encoding, header_row, na, sheet, no_na, keep_rows, exclude_rows
    )
    picking, outputs = (
        Picking(columns, weights=weights),
        Outputs(as_json, output, save, distances=distances),
    )
    commands.update(model, reading, picking, decay, read_options(threads=threads), outputs)


@app.command(epilog=_examples("keenmeans sql segments.json customers --dialect postgres"))
def sql(
    model: ModelFile,
    table: Annotated[str, Argument(metavar="TABLE", help="The table's name in the database.")],
    dialect: Annotated[str, Option(metavar="NAME", help="duckdb, sqlite or postgres.")] = "duckdb",
    schema: Annotated[str | None, Option(metavar="NAME", help="The table's schema.")] = None,
    columns: ModelColumns = None,
    label: Annotated[str, Option(metavar="NAME", help="The name of the new column.")] = "cluster",
    duration_unit: Annotated[
        str | None,
        Option(metavar="UNIT", help="s, ms, us or ns, if the table holds durations as numbers."),
    ] = None,
) -> None:
    """Print a query that labels a database's rows as predict would."""
    from . import commands

    commands.sql(model, table, schema, dialect, columns, label, duration_unit)


@app.command(epilog=_examples("keenmeans warmup"))
def warmup() -> None:
    """Compile everything now, if the installation has no kernels for this machine."""
    from ..warmup import compile_everything

    print(f"Compiled code is in {compile_everything()}")
