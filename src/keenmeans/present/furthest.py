"""The outliers that lie furthest from their centres, and what sets each apart."""

from typing import NamedTuple

import numpy as np

from ..base.arrays import Array, Floats, Labels
from ..data.columns import Column
from ..data.levels import Category, is_nominal
from ..fit.encoding import is_identifier
from ..model.models import Model
from ..model.queries import NewRows
from .text import shown_values

MOST_LISTED = 10


class FarRow(NamedTuple):
    row: int
    name: str  # from the first column of text that names the rows, if there is one
    label: int
    distance: float
    column: str  # the one in which it is furthest from its centre
    value: str
    usual: str  # its centre's


def _level(category: Category, code: float) -> str:
    return str(category.levels[round(code)]) if code >= 0 else "another"


def _oddity(model: Model, values: Array, point: Array, label: int) -> tuple[str, str, str]:
    center, starts = model.centers[label], model.spec.transform.starts(model.d)
    if model.spec.objective.globe:
        return "place", "{:.3f}, {:.3f}".format(*values), "{:.3f}, {:.3f}".format(*center)
    with np.errstate(over="ignore"):
        f = int(np.add.reduceat(np.square(point - model.points[label]), starts[:-1]).argmax())
    name, kind, features, *_ = model.columns[f]
    if isinstance(kind, Category):
        usual = center[features][0] if kind.is_ordered else center[features].argmax()
        return name, _level(kind, values[f]), _level(kind, usual)
    value, usual = (shown_values([float(x)], kind, True)[0] for x in (values[f], center[starts[f]]))
    return name, value, usual


def furthest_rows(
    new: NewRows, columns: list[Column], labels: Labels, distances: Floats
) -> list[FarRow]:
    rows = np.flatnonzero(new.model.is_outlier(distances))
    if not len(rows) or not isinstance(values := new.source.whole().values, np.ndarray):
        return []
    rows = rows[np.argsort(-distances[rows], kind="stable")[:MOST_LISTED]]
    names = [""] * len(rows)
    for _, codes, kind in columns:
        if isinstance(kind, Category) and is_nominal(kind) and is_identifier(codes):
            names = [_level(kind, code) if code >= 0 else "" for code in codes[rows]]
            break
    return [
        FarRow(
            row,
            name,
            labels[row],
            distances[row],
            *_oddity(new.model, values[row], point, labels[row]),
        )
        for row, name, point in zip(rows.tolist(), names, new.rows.read(rows), strict=True)
    ]
