"""A model as a SELECT that gives the labels of `predict`. Names and levels are always quoted."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..base.checks import one_of
from ..base.times import DURATION, TIME
from ..model.models import CentreModel, CutModel, Model
from ..transform import AVERAGE, UNSEEN

MOST_TERMS = 20_000  # clusters times features


class Dialect(NamedTuple):
    """Templates, in which {0} is an expression."""

    number: str  # a column as float64, with NaN as NULL
    time: str  # as seconds
    duration: str
    square: str
    least: str


DIALECTS = {
    "duckdb": Dialect(
        "NULLIF(CAST({0} AS DOUBLE), CAST('NaN' AS DOUBLE))",
        "EPOCH({0})",
        "EPOCH({0})",
        "POWER({0}, 2)",
        "LEAST",
    ),
    "postgres": Dialect(
        "NULLIF(CAST({0} AS DOUBLE PRECISION), 'NaN')",
        "CAST(EXTRACT(EPOCH FROM {0}) AS DOUBLE PRECISION)",
        "CAST(EXTRACT(EPOCH FROM {0}) AS DOUBLE PRECISION)",
        "POWER({0}, 2)",
        "LEAST",
    ),
    "sqlite": Dialect(
        "CAST(NULLIF({0}, '') AS REAL)",
        "(STRFTIME('%s', {0}) + STRFTIME('%f', {0}) - STRFTIME('%S', {0}))",
        "CAST({0} AS REAL)",
        "({0}) * ({0})",
        "MIN",
    ),
}


def _quoted(text: str, mark: str) -> str:
    if "\0" in text:
        raise ValueError(f"SQL cannot hold the name or level {text!r}")
    return mark + text.replace(mark, 2 * mark) + mark


def _number(value: float) -> str:
    """With an exponent, which makes it a float64 in DuckDB."""
    text = repr(float(value))
    text += "e0" * ("e" not in text)
    return f"({text})" if text.startswith("-") else text


def _level(level: Any) -> str:
    if isinstance(level, bool):
        return str(level).upper()
    return _quoted(level, "'") if isinstance(level, str) else f"({level!r})"


def _nested(terms: list[str], join: Callable[[list[str]], str]) -> str:
    """Joined a few dozen at a time, as databases limit the depth and the arguments."""
    while len(terms) > 1:
        groups = (terms[i : i + 50] for i in range(0, len(terms), 50))
        terms = [join(group) if len(group) > 1 else group[0] for group in groups]
    return terms[0]


def _sum(terms: list[str]) -> str:
    return _nested(terms, lambda group: f"({' + '.join(group)})")


def _value(model: Model, f: int, column: str, dialect: Dialect) -> str:
    """A column of numbers or times in its own units."""
    spec = model.spec
    kind = spec.kinds[f] if spec.kinds else ""
    value = {TIME: dialect.time, DURATION: dialect.duration}.get(str(kind), dialect.number).format(
        column
    )
    return value if spec.fill is None else f"COALESCE({value}, {_number(spec.fill[f])})"


def _category_terms(model: Model, f: int, column: str, own: slice) -> list[str]:
    """For each cluster, the squared distance that each level adds."""
    transform, levels = model.spec.transform, model.spec.kinds[f]
    rows = np.zeros((len(levels) + 2, model.d))
    rows[:, f] = [*range(len(levels)), UNSEEN, AVERAGE]
    terms = []
    for point in model.points:
        *known, unseen, average = map(
            _number, np.square(transform.apply(rows)[:, own] - point[own]).sum(axis=1)
        )
        cases = " ".join(
            f"WHEN {column} = {_level(x)} THEN {cost}"
            for x, cost in zip(levels, known, strict=True)
        )
        missing = "NULL" if model.spec.fill is None else average
        terms.append(f"CASE WHEN {column} IS NULL THEN {missing} {cases} ELSE {unseen} END")
    return terms


def _distances(model: CentreModel, columns: list[str], dialect: Dialect) -> list[str]:
    """Each cluster's squared distance and price, or what ranks them alike."""
    transform, starts = model.spec.transform, model.spec.transform.starts(model.d)
    prices = [] if model.prices is None else [list(map(_number, model.prices))]
    values = {
        f: _value(model, f, c, dialect)
        for f, c in enumerate(columns)
        if not (transform.shares and transform.shares[f] is not None)
    }
    if transform.unit and not transform.globe:
        length = (
            f"NULLIF(SQRT({_sum([dialect.square.format(v) for v in values.values()])}), 0)"
            if prices
            else "1"
        )
        dots = [
            _sum([f"{v} * {_number(-2 * x)}" for v, x in zip(values.values(), point, strict=True)])
            for point in model.points
        ]
        return (
            [f"{dot} / {length} + {price}" for dot, price in zip(dots, prices[0], strict=True)]
            if prices
            else dots
        )
    if transform.globe:
        east, north = (f"RADIANS({value})" for value in values.values())
        values = dict(
            enumerate(
                [f"COS({north}) * COS({east})", f"COS({north}) * SIN({east})", f"SIN({north})"]
            )
        )
        starts = [0, 1, 2]
    parts = [
        _category_terms(model, f, column, slice(starts[f], starts[f + 1]))
        for f, column in enumerate(columns)
        if f not in values
    ]
    for f, value in values.items():
        if transform.log is True or f in (transform.log or ()):
            value = f"LN(CASE WHEN {value} > -1 THEN 1 + {value} END)"
        if transform.mean is not None and transform.deviation is not None:
            value = (
                f"({value} - {_number(transform.mean[starts[f]])}) / "
                f"{_number(transform.deviation[starts[f]])}"
            )
        parts.append(
            [dialect.square.format(f"{value} - {_number(x)}") for x in model.points[:, starts[f]]]
        )
    return [_sum(list(terms)) for terms in zip(*parts, *prices, strict=True)]


def _label(model: Model, columns: list[str], dialect: Dialect) -> str:
    if isinstance(model, CutModel):
        value = _value(model, 0, columns[0], dialect)
        cases = [
            f"WHEN {value} <= {_number(limit)} THEN {j}"
            for j, limit in enumerate(model.limits[:-1])
        ]
        return "\n    ".join(
            [f"CASE WHEN {value} IS NULL THEN -1", *cases, f"ELSE {model.k - 1} END"]
        )
    assert isinstance(model, CentreModel)
    distances = _distances(model, columns, dialect)
    least = _nested(
        distances, lambda group: f"{dialect.least}(\n      " + ",\n      ".join(group) + ")"
    )
    return "\n    ".join(
        [f"CASE {least}", *(f"WHEN {d} THEN {j}" for j, d in enumerate(distances)), "ELSE -1 END"]
    )


def select_for(model: Model, table: Any, dialect: str, columns: Any, label: str) -> str:
    one_of("dialect", dialect, DIALECTS)
    names = (
        model.spec.columns
        if columns is None
        else [columns]
        if isinstance(columns, str)
        else list(columns)
    )
    if names is None or len(names) != model.d:
        raise ValueError(
            f"the query needs the names of the model's {model.d} columns; pass them as columns"
        )
    if model.points.size > MOST_TERMS:
        raise ValueError(
            f"a query can have at most {MOST_TERMS:,} terms, clusters times features, not "
            f"{model.points.size:,}"
        )
    path = [table] if isinstance(table, str) else list(table)
    if not path or not all(isinstance(part, str) and part for part in path):
        raise ValueError(f"table must be a name, or a schema and a name, not {table!r}")
    source, label_name = ".".join(_quoted(part, '"') for part in path), _quoted(label, '"')
    expression = _label(
        model, ["t." + _quoted(str(name), '"') for name in names], DIALECTS[dialect]
    )
    query = f"SELECT t.*,\n  {expression} AS {label_name}\nFROM {source} AS t"
    if model.names is None:
        return query
    cases = " ".join(f"WHEN {j} THEN {_level(name)}" for j, name in enumerate(model.names))
    named = _quoted(f"{label}_name", '"')
    return (
        f"SELECT labelled.*,\n  CASE labelled.{label_name} {cases} END AS {named}\nFROM ({query}"
        ") AS labelled"
    )
