"""A model's description of its columns, as SQL that turns a row's cells into its point.

The work is done in stages. Each is a list of expressions, which know the values of the stage
before as `s.v0`, `s.v1` and so on, so that nothing is written or worked out twice.
"""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from ..base.errors import InputError, Setting
from ..base.spellings import GAP_WORDS, MISSING_WORDS, TRUTHS
from ..base.times import DURATION, TIME
from ..data.levels import DECIMAL, Category, is_nominal
from ..data.spec import ColumnSpec
from ..model.models import Model
from ..objectives import DIVERGENCE_RANGE, Objective
from ..transform import RARE
from .dialects import Dialect, added_up, number, quoted, trimmed

Stage: TypeAlias = list[str]
ROW = "s"
TICKS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}  # in a second
SINGLE_ROUNDING = 2.0**-24
LARGEST = number(np.finfo(np.float64).max)


def earlier(f: int) -> str:
    return f"{ROW}.v{f}"


def _is_among(text: str, words: Sequence[str]) -> str:
    return f"LOWER({text}) IN ({', '.join(map(quoted, words))})"


def _is_level(text: str, key: str, dialect: Dialect) -> str:
    """`level_key`, from the other side. Databases write fractions and huge floats in many ways."""
    if not DECIMAL.fullmatch(key):
        return f"{text} = {quoted(key)}"
    value, found = float(key), dialect.number.format(text)
    if "." in key:
        return f"ABS({found} - {number(value)}) <= {number(abs(value) * SINGLE_ROUNDING)}"
    tests = [f"{text} = '{key}'", f"RTRIM({text}, '0') = '{key}.'"]
    tests += [f"LOWER({text}) = '{word}'" for word, own in TRUTHS.items() if own == key]
    if not 0 < abs(value) < 1e15 and abs(value) < np.inf:
        tests.append(f"({text} LIKE '{'%e+%' if value else '-%'}' AND {found} = {number(value)})")
    return " OR ".join(tests)


def place_of(code: int, category: Category) -> int:
    """Where a code stands in a list of costs, from 1."""
    return code % (len(category.levels) + 2) + 1


def _level(text: str, column: ColumnSpec, category: Category, dialect: Dialect) -> str:
    """The code of an ordered level, or the `place_of` another."""

    def value(code: float) -> str:
        return number(code) if category.is_ordered else str(place_of(int(code), category))

    cases = [
        f"WHEN {_is_level(text, key, dialect)} THEN {value(code)}"
        for key, code in category.codes.items()
        if code != RARE
    ]
    unseen = value(category.middle if category.is_ordered else RARE)
    is_gap = _is_among(f"COALESCE({text}, '')", GAP_WORDS)
    cases += [
        f"WHEN {text} = {quoted(key)} THEN {unseen}"
        for key in category.rare
        if key.lower() in GAP_WORDS
    ]
    gap = "NULL" if column.fill is None else value(column.fill)
    return f"CASE {' '.join(cases)} WHEN {is_gap} THEN {gap} ELSE {unseen} END"


def _read(cell: str, column: ColumnSpec, dialect: Dialect, duration_unit: str | None) -> str:
    """A category's text, or a number in the column's own units. Any other text gives NULL."""
    if isinstance(column.kind, Category):
        return trimmed(cell, dialect)
    if column.kind == TIME:
        value = dialect.time.format(cell)
    elif column.kind == DURATION and duration_unit:
        value = f"{dialect.number.format(cell)} / {number(TICKS[duration_unit])}"
    elif column.kind == DURATION and not dialect.duration:
        raise InputError(
            f"SQLite has no durations, and pandas writes those of {column.name!r} in a unit of its "
            "own; pass that of the column's dtype, as in ",
            Setting("duration_unit", "ns"),
        )
    elif column.kind == DURATION:
        value = dialect.duration.format(cell)
    else:
        value = dialect.number.format(cell)
    if column.fill is None:
        return value
    is_gap = _is_among(f"TRIM(COALESCE(CAST({cell} AS TEXT), ''))", MISSING_WORDS)
    return f"COALESCE({value}, CASE WHEN {is_gap} THEN {number(column.fill)} END)"


def _checked(value: str, column: ColumnSpec, objective: Objective, dialect: Dialect) -> str:
    """NULL where `predict` would refuse the cell."""
    if isinstance(column.kind, Category):
        return _level(value, column, column.kind, dialect)
    is_valid = f"ABS({value}) <= {LARGEST}"
    is_valid += f" AND {value} > {number(-column.offset)}" if column.offset else ""
    if objective.divergence:
        is_valid = "{} BETWEEN {} AND {}".format(value, *map(number, DIVERGENCE_RANGE))
        is_valid += f" OR {value} = 0" * objective.takes_zero
    return f"CASE WHEN {is_valid} THEN {value} END"


def value_stages(
    model: Model, cells: list[str], dialect: Dialect, duration_unit: str | None
) -> list[Stage]:
    """They end with a value for each column, as `Spec.completed` gives it."""
    pairs = list(zip(cells, model.columns, strict=True))
    return [
        [_read(cell, column, dialect, duration_unit) for cell, column in pairs],
        [
            _checked(earlier(f), column, model.spec.objective, dialect)
            for f, column in enumerate(model.columns)
        ],
    ]


def _on_the_globe(dialect: Dialect) -> list[Stage]:
    degrees = [
        f"CASE WHEN ABS({earlier(f)}) <= {most} THEN {dialect.coordinate.format(earlier(f))} END"
        for f, most in enumerate([360, 90])
    ]
    east, north = (f"RADIANS({earlier(f)})" for f in range(2))
    return [
        degrees,
        [f"COS({north}) * COS({east})", f"COS({north}) * SIN({east})", f"SIN({north})"],
    ]


def _of_unit_length(d: int, dialect: Dialect) -> list[Stage]:
    """Divided first by a sum that needs no squares, which could leave float64's range."""
    values = list(map(earlier, range(d)))
    divided = [dialect.coordinate.format(f"{value} / NULLIF({earlier(d)}, 0)") for value in values]
    size = added_up([f"ABS({value})" for value in values])
    length = f"SQRT({added_up([f'{value} * {value}' for value in values])})"
    return [[*values, size], divided, [*values, length], divided]


def point_stages(model: Model, dialect: Dialect, factor: float) -> list[Stage]:
    """From the values to the point times `factor`, as `Transform.apply` goes.

    A category with a feature for each level keeps its one value.
    """
    transform, stage = model.spec.transform, []
    if transform.unit:
        return _on_the_globe(dialect) if transform.globe else _of_unit_length(model.d, dialect)
    for f, column in enumerate(model.columns):
        value, at = earlier(f), column.features.start
        if column.offset:
            value = f"LN(1 + {value} / {number(column.offset)})"
        if transform.mean is not None:
            value = f"({value} - {number(transform.mean[at])})"
        if transform.deviation is not None:
            value = f"{value} / {number(transform.deviation[at])}"
        value = dialect.coordinate.format(value if factor == 1 else f"{value} * {number(factor)}")
        stage.append(earlier(f) if is_nominal(column.kind) else value)
    return [stage]
