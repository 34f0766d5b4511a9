"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

_FORMATS = "CSV or TSV (gzipped too), Excel, Parquet, JSON Lines, .npy, a folder of Parquet or .npy"
File = Annotated[str, Argument(metavar="FILE", help=f"{_FORMATS}, or - for standard input.")]
COLUMN_FLAGS = "--columns", "--column", "-c"
Columns = Annotated[
    list[str] | None,
    Option(
        *COLUMN_FLAGS,
        metavar="A,B",
        help="The columns to use; by default, all numeric. Text is a category.",
    ),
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
_OBJECTIVES = (
    "squared (the default), cosine or geographic; for one column also absolute, kl or "
    "itakura-saito."
)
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
NoNa = Annotated[bool, Option("--no-na", help="Take no word for missing, but those of --na.")]
KeepRows = Annotated[
    bool, Option("--keep-rows", help="Take every row for data, even totals, units and notes.")
]
ExcludeRows = Annotated[
    list[str] | None, Option(metavar="5,7-9", help="Rows to leave out, from 1 after the header.")
]
SheetName = Annotated[
    str | None, Option(metavar="NAME", help="A workbook's sheet, by name or number.")
]
LogColumns = Annotated[
    list[str] | None, Option(metavar="A,B", help="Take the log of these columns alone.")
]
Missing = Annotated[
    str | None,
    Option(
        metavar="RULE",
        help="skip rows with a missing value (the default), impute the mean, or raise.",
    ),
]
Balance = Annotated[
    bool, Option("--balance", help="Make the clusters equal in size, or in weight.")
]
BalanceWithin = Annotated[
    float | None,
    Option(
        metavar="SHARE", min=0, max=1, help="Keep each within this share of the mean, such as 0.1."
    ),
]
_SIZE = "The {} rows, or weight, in a cluster: one number, or one for each."
MinSize = Annotated[str | None, Option(metavar="N", help=_SIZE.format("fewest"))]
MaxSize = Annotated[str | None, Option(metavar="N", help=_SIZE.format("most"))]
Outliers = Annotated[
    float | None,
    Option(
        metavar="SHARE",
        help="Let this share of the rows, such as 0.01, or this number, shape no cluster.",
    ),
]
Importance = Annotated[
    list[str] | None,
    Option(metavar="A=2,B=0.5", help="Multiply these columns' shares of the squared distance."),
]
Distances = Annotated[
    bool, Option("--distances", help="Add each row's distance from its centre to the output.")
]
Amount = Annotated[
    str | None,
    Option(metavar="COLUMN", help="The column whose total a profile or report shares out."),
]
Names = Annotated[
    list[str] | None, Option(metavar="A,B", help="A name for each cluster, in order.")
]
Report = Annotated[Path | None, Option(metavar="PAGE", help="Write a report, as one .html page.")]
ShowProfile = Annotated[bool, Option("--profile", help="Show every column for each cluster.")]
Prove = Annotated[bool, Option("--prove", help="Prove how near the optimum the clusters are.")]
Stability = Annotated[
    bool, Option("--stability", help="Show how well clusters survive resampling.")
]
K = Annotated[str, Option("-k", metavar="K", help="The number of clusters, or auto.")]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A model that --save wrote.")]
ModelColumns = Annotated[
    list[str] | None,
    Option(
        *COLUMN_FLAGS, metavar="A,B", help="The columns in the model's order, if named otherwise."
    ),
]
