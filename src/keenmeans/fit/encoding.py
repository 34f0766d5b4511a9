"""What a fit learns of its columns before it starts: their levels, their means and their log."""

import math
from dataclasses import replace

import numpy as np

from ..base.arrays import Array, Floats
from ..base.errors import InputError, Setting
from ..base.times import DURATION
from ..data.levels import Category, is_nominal, level_key
from ..data.spec import Spec
from ..data.table import Table, is_sparse, pick_columns
from ..exact.sorting import distinct_values
from ..lloyd.moments import Moments
from ..transform import AVERAGE, Transform

MOST_LEVELS = 100  # that get a feature; the rest are too rare to move a centre
IDENTIFYING = 0.9  # levels for each row, from which a column of many only names its rows


def _shares(codes: Array, weights: Floats | None, count: int) -> Floats:
    present = codes >= 0
    masses = np.bincount(
        codes[present].astype(np.intp), None if weights is None else weights[present], count
    )
    return masses / (masses.sum() or 1.0)


def is_identifier(codes: Array) -> bool:
    present = codes[codes >= 0]
    return len(present) > 20 and len(np.unique(present)) > IDENTIFYING * len(present)


def _settled(
    category: Category, codes: Array, weights: Floats | None, name: str
) -> tuple[Category, Floats | None]:
    """With only its commonest levels, and their shares. An ordered one keeps all, and has none."""
    levels, shares = category.levels, _shares(codes, weights, len(category.levels))
    if not shares.any():
        raise ValueError(f"column {name!r} has no values: all are missing")
    if category.is_ordered:
        return replace(category, middle=float((shares * np.arange(len(levels))).sum())), None
    if is_identifier(codes):
        raise ValueError(
            f"column {name!r} has {len(levels):,} levels in {len(codes):,} rows, so it is an "
            "identifier, not a category; leave it out"
        )
    by_share, count = np.argsort(-shares, kind="stable"), min(MOST_LEVELS, np.count_nonzero(shares))
    kept, rare = np.sort(by_share[:count]), np.sort(by_share[count:])
    rare = rare[np.isin(rare, codes)]
    common = Category(
        tuple(levels[i] for i in kept), rare=tuple(level_key(levels[i]) for i in rare)
    )
    return common, shares[kept]


def settle_levels(table: Table, weights: Floats | None) -> tuple[Table, tuple[Floats | None, ...]]:
    """The table with the levels that a model keeps, and the shares that its `Transform` has."""
    values, kinds = table.values.copy(), list(table.kinds)
    shares: list[Floats | None] = [None] * len(kinds)
    for f, kind in enumerate(table.kinds):
        if isinstance(kind, Category):
            kept, shares[f] = _settled(kind, values[:, f], weights, (table.columns or ["data"])[f])
            values[:, f], kinds[f] = kept.recoded(values[:, f], kind.levels), kept
    has_features = any(own is not None for own in shares)
    return table._replace(values=values, kinds=tuple(kinds)), tuple(shares) * has_features


def column_means(table: Table, weights: Floats | None, spec: Spec) -> Floats:
    """What missing cells get: the mean after any log, in the column's own units.

    They are summed by value, so the order of the rows does not tell.
    """
    if is_sparse(table.values):
        raise InputError(Setting("missing", "impute"), " needs dense data")
    cells, shares = spec.filled(table.values), None if weights is None else weights / weights.max()
    means = np.full(cells.shape[1], float(AVERAGE))
    for f, column in enumerate(spec.described(len(means))):
        if is_nominal(column.kind):
            continue
        offset = column.offset
        kept = np.isfinite(cells[:, f]) & (
            cells[:, f] > -(offset or np.inf)
        )  # the fit refuses others
        values, masses = distinct_values(
            cells[kept, f].astype(np.float64), None if shares is None else shares[kept]
        )
        if not len(values):
            name = repr(table.columns[f]) if table.columns else f
            raise ValueError(f"column {name} has no values to impute from: all are missing")
        mean = ((np.log1p(values / offset) if offset else values) * (masses / masses.sum())).sum()
        means[f] = np.clip(np.expm1(mean) * offset if offset else mean, values[0], values[-1])
    return means


def logged_columns(table: Table, log: bool | tuple[str, ...]) -> bool | tuple[int, ...]:
    """As `Transform` takes them. True means every column of numbers or durations."""
    if not log or (log is True and not table.kinds):
        return bool(log)
    d, names = table.values.shape[1], table.columns or ()
    able = [f for f in range(d) if not table.kinds or table.kinds[f] in ("", DURATION)]
    wanted = (
        able if log is True else sorted(pick_columns(list(names), log, "named") if names else ())
    )
    if log is not True and not names:
        raise InputError(Setting("log", list(log)), " needs data whose columns have names")
    if odd := [f for f in wanted if f not in able] or ([] if wanted else [0]):
        kind = "categories" if isinstance(table.kinds[odd[0]], Category) else "times"
        raise InputError(f"{kind} cannot be clustered with ", Setting("log", True))
    return len(wanted) == d or tuple(wanted)


def standardising(transform: Transform, whole: Moments) -> Transform:
    """Add standardisation, given the moments of all the rows as one cluster.

    A category's features share one deviation, which gives them a variance of 1 in all.
    """
    deviation = np.sqrt(whole.errors[0] / whole.weights[0])
    if not np.all((deviation < 1e140) & ((deviation > 1e-140) | (whole.offsets[0] == 0))):
        raise InputError(
            Setting("scale", True),
            " cannot standardise a column whose spread is beyond 1e140 or below 1e-140: "
            f"the standard deviations run from {deviation.min()} to {deviation.max()}",
        )
    for start, shares in zip(transform.starts(0), transform.shares, strict=False):
        if shares is not None:
            own, rare = deviation[start : start + len(shares)], max(1 - shares.sum() - 1e-12, 0)
            own[:] = math.sqrt(np.square(own).sum() + rare)
    deviation = np.where(deviation > 0, deviation, 1.0)
    return transform._replace(mean=whole.centers(False)[0], deviation=deviation)
