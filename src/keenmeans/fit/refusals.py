"""What a route cannot do. The checks, their messages and the manual's test all read this table."""

from typing import Any

from ..base.errors import InputError, Setting
from ..data.table import Table
from .options import Options

# What each route for data that is never in one place says of itself.
ROUTES = {
    "chunks": "but it is Dask's, or too large for that",
    "stream": "so a stream cannot take it",
}

# What needs all the data in memory, in the manual's words, and the routes that so refuse it.
COSTS = "the absolute cost and the divergences"
LIMITS = "size limits"
OUTLIERS = "`outliers`"
IMPUTING = '`missing="impute"`'
CATEGORIES = "categories"
CHOOSING_K = "choosing k"
DRAWING = "drawing `KMeans`' starting centres"
GROUPING = "`--by`"
CODEBOOKS = "training a codebook"
REFUSALS = {
    COSTS: ("chunks", "stream"),
    LIMITS: ("chunks", "stream"),
    OUTLIERS: ("chunks", "stream"),
    IMPUTING: ("stream",),
    CATEGORIES: ("stream",),
    CHOOSING_K: ("stream",),
    DRAWING: ("chunks",),
    GROUPING: ("chunks",),
    CODEBOOKS: ("chunks",),
}


def refuse(route: str, job: str, asked: Any, advice: str = "") -> None:
    """Raise if the route refuses a job. `asked` is how the user put it, or else false."""
    if asked and route in REFUSALS[job]:
        ending = f"; {advice}" if advice else ""
        raise InputError(asked, f" needs all the data in memory, {ROUTES[route]}{ending}")


def check_options(route: str, options: Options) -> None:
    refuse(route, COSTS, not options.objective.lloyd and options.objective.setting)
    refuse(route, LIMITS, options.limits and options.limits.setting)
    refuse(route, OUTLIERS, options.outliers and Setting("outliers", options.outliers))
    refuse(route, IMPUTING, options.missing == "impute" and Setting("missing", "impute"))


def check_kinds(route: str, header: Table) -> None:
    refuse(route, CATEGORIES, header.has_categories and "a category")
