"""A model as a SELECT that gives the labels of `predict`. Names and levels are always quoted.

The centres are a small table within the query, and one expression measures a row against any of
them. An expression for each centre would take databases minutes to plan.
"""

import math
from typing import Any

import numpy as np

from ..base.arrays import Floats
from ..base.checks import one_of
from ..base.places import check_longitude_first
from ..data.levels import Category, is_nominal
from ..data.table import vector_part
from ..model.models import CentreModel, CutModel, Model
from ..model.pins import NEARNESS
from ..transform import AVERAGE, RARE
from .dialects import DIALECTS, TINY, Dialect, added_up, listed, number, quoted
from .sql_features import ROW, TICKS, Stage, earlier, place_of, point_stages, value_stages

MOST_TERMS = 20_000  # clusters times features
MOST_COLUMNS = 1600  # as in a table of PostgreSQL
MOST_COMPILED = 100  # columns; PostgreSQL may take minutes to compile the expressions of more
JIT_ADVICE = "With so many columns, this starts far sooner after: SET jit = off"
ORDINARY = 1e40  # centres between this and its inverse are measured as they are


def _level_costs(model: Model, centers: Floats, f: int) -> Floats:
    """For each centre, what each code of a category adds to a squared distance, by its place."""
    column, transform = model.columns[f], model.spec.transform
    assert isinstance(column.kind, Category)
    codes = [*range(len(column.kind.levels)), AVERAGE, RARE]
    rows = np.zeros((len(codes), model.d))
    rows[[place_of(code, column.kind) - 1 for code in codes], f] = codes
    points = transform.apply(rows)[:, column.features]
    costs: Floats = np.square(points - centers[:, None, column.features]).sum(axis=2)
    return costs


def _factor(model: Model) -> float:
    """A power of two that keeps squared distances within float64's range."""
    largest = float(np.abs(model.points).max())
    if not largest or 1 / ORDINARY < largest < ORDINARY:
        return 1.0
    return math.ldexp(1.0, min(-math.frexp(largest)[1], 1000))


def _places(model: Model) -> Floats:
    """The centres, and then any rows that are pinned."""
    pins = model.pins if isinstance(model, CentreModel) else None
    return model.points if pins is None else np.vstack([model.points, pins.points])


def _pin_terms(model: CentreModel, factor: float) -> tuple[Floats, Floats]:
    """For each place, a slope and a price. A pin is the cheapest by far, but only on its spot."""
    assert model.prices is not None
    prices = model.prices * factor * factor
    if (pins := model.pins) is None:
        return np.ones(model.k), prices
    points, own = pins.points * factor, model.points[pins.labels] * factor
    radii = (
        np.maximum(pins.radii * factor, NEARNESS * np.ptp(_places(model) * factor) / 1000) + 1e-100
    )
    lead = np.square(points - own).sum(axis=1) + prices[pins.labels] - prices.min()
    lead += np.square(radii) + 1e-9 * abs(prices.min())
    slopes = lead / np.square(radii)
    return np.append(np.ones(model.k), slopes), np.append(prices, prices.min() - lead)


def _measure(model: CentreModel, dialect: str, factor: float) -> tuple[list[list[str]], str]:
    """The table of centres, by columns, and the squared distance and price of a row `c` of it."""
    places = _places(model)
    table, terms = [list(map(str, range(len(places))))], []
    tiny = TINY * (dialect == "postgres")
    coordinates = places * factor + tiny - tiny
    for f in range(3 if model.spec.transform.globe else model.d):
        column = None if model.spec.transform.unit else model.columns[f]
        own = f"c.column{len(table) + 1}"
        if column and is_nominal(column.kind):
            costs = _level_costs(model, places, f) * factor * factor
            table.append([listed(row, dialect) for row in costs.tolist()])
            terms.append(DIALECTS[dialect].entry.format(own, earlier(f)))
        else:
            table.append(list(map(number, coordinates[:, column.features.start if column else f])))
            terms.append(f"({earlier(f)} - {own}) * ({earlier(f)} - {own})")
    if model.prices is not None:
        table += (list(map(number, own)) for own in _pin_terms(model, factor))
        terms = [f"({added_up(terms)}) * c.column{len(table) - 1}", f"c.column{len(table)}"]
    for cells in table[1:] if dialect == "postgres" else ():
        cells[0] += "::FLOAT8" * ("CAST" not in cells[0])  # or they would all be decimals
    return table, added_up(terms)


def _class_among(limits: Floats, low: int, high: int) -> str:
    """Which of the classes from `low` to `high` the value is in, by halving."""
    if low == high:
        return str(low)
    middle = (low + high) // 2
    below, above = _class_among(limits, low, middle), _class_among(limits, middle + 1, high)
    return f"CASE WHEN {earlier(0)} <= {number(limits[middle])} THEN {below} ELSE {above} END"


def _nearest_in_a_list(table: list[list[str]], distance: str) -> list[Stage]:
    names = ", ".join(f"column{i + 1}" for i in range(len(table)))
    centers = f"(SELECT LIST(c ORDER BY column1) FROM (VALUES {_rows(table)}) AS c({names}))"
    nearest = f"LIST_POSITION({earlier(0)}, LIST_MIN({earlier(0)})) - 1"
    return [
        [f"[{distance} FOR c IN {centers}]"],
        [f"CASE WHEN {earlier(0)}[1] IS NULL THEN -1 ELSE {nearest} END"],
    ]


def _nearest_in_a_table(table: list[list[str]], distance: str, dialect: Dialect) -> list[Stage]:
    centers = dialect.centers.format(_rows(table))
    measured = f"SELECT {distance} AS d, column1 FROM {centers} AS c ORDER BY 1, 2 LIMIT 1"
    return [[f"(SELECT CASE WHEN d IS NULL THEN -1 ELSE column1 END FROM ({measured}) AS nearest)"]]


def _rows(table: list[list[str]]) -> str:
    return ",".join(f"\n      ({', '.join(row)})" for row in zip(*table, strict=True))


def _label_stages(model: Model, dialect: str) -> list[Stage]:
    """From the columns' values to the label."""
    if isinstance(model, CutModel):
        found = _class_among(model.limits, 0, model.k - 1)
        return [[f"CASE WHEN {earlier(0)} IS NULL THEN -1 ELSE {found} END"]]
    assert isinstance(model, CentreModel)
    factor = _factor(model)
    stages, measure = (
        point_stages(model, DIALECTS[dialect], factor),
        _measure(model, dialect, factor),
    )
    if dialect == "duckdb":
        stages += _nearest_in_a_list(*measure)
    else:
        stages += _nearest_in_a_table(*measure, DIALECTS[dialect])
    if model.pins is not None:
        pinned = enumerate(model.pins.labels.tolist(), model.k)
        cases = "".join(f" WHEN {place} THEN {label}" for place, label in pinned)
        stages.append([f"CASE {earlier(0)}{cases} ELSE {earlier(0)} END"])
    return stages


def _cells(model: Model, columns: Any, dialect: Dialect) -> list[str]:
    """The table's cell for each of the model's columns."""
    own = model.spec.columns
    if columns is None and own:
        return [
            dialect.part.format("t." + quoted(part[0], '"'), part[1], part[1] + 1)
            if (part := vector_part(name, own))
            else "t." + quoted(name, '"')
            for name in own
        ]
    names = (
        []
        if columns is None
        else [columns]
        if isinstance(columns, str)
        else list(map(str, columns))
    )
    if len(names) != model.d:
        raise ValueError(
            f"the query needs the names of the model's {model.d} columns; pass them as columns"
        )
    if model.spec.objective.globe and tuple(names) != own:
        check_longitude_first(names)
    return ["t." + quoted(name, '"') for name in names]


def _as_columns(stage: Stage) -> str:
    return ",".join(f"\n    {value} AS v{f}" for f, value in enumerate(stage))


def _in_layers(stages: list[Stage], source: str, added: dict[str, str]) -> str:
    """For DuckDB, where a subquery for each row would shuffle them. Each travels as a struct."""
    first, *others = stages
    query = f"SELECT STRUCT_PACK(*COLUMNS(*)) AS whole,{_as_columns(first)}\n  FROM {source} AS t"
    for stage in others:
        query = f"SELECT whole,{_as_columns(stage)}\n  FROM ({query}) AS {ROW}"
    columns = "".join(f",\n  {form}{earlier(0)}{ending}" for form, ending in added.items())
    return f"SELECT UNNEST(whole){columns}\nFROM ({query}) AS {ROW}"


def _in_subqueries(stages: list[Stage], source: str, added: dict[str, str]) -> str:
    """The limits keep each stage from being copied into the next."""
    query = ""
    for stage in stages:
        before = f"\n  FROM ({query} LIMIT 1) AS {ROW}" if query else ""
        query = f"SELECT{_as_columns(stage)}{before}"
    columns = "".join(f",\n  {form}({query}){ending}" for form, ending in added.items())
    return f"SELECT t.*{columns}\nFROM {source} AS t"


def select_for(
    model: Model, table: Any, dialect: str, columns: Any, label: str, duration_unit: str | None
) -> str:
    one_of("dialect", dialect, DIALECTS)
    one_of("duration_unit", duration_unit, (*TICKS, None))
    cells = _cells(model, columns, DIALECTS[dialect])
    if (terms := _places(model).size) > MOST_TERMS:
        raise ValueError(
            f"a query can have at most {MOST_TERMS:,} terms, clusters and pinned rows times "
            f"features, not {terms:,}"
        )
    if model.d > MOST_COLUMNS:
        raise ValueError(f"a query can use at most {MOST_COLUMNS:,} columns, not {model.d:,}")
    path = [table] if isinstance(table, str) else list(table)
    if not path or not all(isinstance(part, str) and part for part in path):
        raise ValueError(f"table must be a name, or a schema and a name, not {table!r}")
    stages = value_stages(model, cells, DIALECTS[dialect], duration_unit)
    # What stands before and after the label in each new column. Neither goes by the label's name,
    # which a column of the table may have too.
    added = {"": " AS " + quoted(label, '"')}
    if model.names:
        cases = "".join(f" WHEN {j} THEN {quoted(name)}" for j, name in enumerate(model.names))
        added["CASE "] = f"{cases} END AS " + quoted(f"{label}_name", '"')
    assemble = _in_layers if dialect == "duckdb" else _in_subqueries
    source = ".".join(quoted(part, '"') for part in path)
    advice = f"/* {JIT_ADVICE} */\n" * (dialect == "postgres" and model.d > MOST_COMPILED)
    return advice + assemble(stages + _label_stages(model, dialect), source, added)
