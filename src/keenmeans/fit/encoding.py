"""What a fit learns of its columns before it starts: their levels, their means and their log."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ..base.arrays import Array, Floats, tally_by
from ..base.errors import InputError, Setting
from ..base.times import DURATION
from ..data.levels import Category, is_nominal, level_key
from ..data.sources import Piece, Source
from ..data.spec import Spec
from ..data.table import Kind, Table, is_sparse, pick_columns
from ..exact.sorting import distinct_values
from ..lloyd.moments import Moments
from ..transform import AVERAGE, Transform

MOST_LEVELS = 100  # that get a feature; the rest are too rare to move a centre
IDENTIFYING = 0.9  # levels for each row, from which a column of many only names its rows


def _names_rows(counts: Array) -> bool:
    return bool(counts.sum() > 20 and np.count_nonzero(counts) > IDENTIFYING * counts.sum())


def is_identifier(codes: Array) -> bool:
    return _names_rows(np.unique(codes[codes >= 0], return_counts=True)[1])


def _level_tallies(kinds: tuple[Kind, ...], piece: Piece) -> list[Floats]:
    """For each column, its levels' rows and their weights."""
    tallies = []
    for codes, kind in zip(piece.values.T, kinds, strict=True):
        count = len(kind.levels) if isinstance(kind, Category) else 0
        present = np.flatnonzero(codes >= 0) if count else np.empty(0, int)
        own = (
            codes[present].astype(np.intp),
            None if piece.weights is None else piece.weights[present],
        )
        tallies.append(np.array([tally_by(own[0], None, count), tally_by(*own, count)]))
    return tallies


def _merged_tallies(parts: Sequence[list[Floats]]) -> list[Floats]:
    return [np.sum(own, axis=0) for own in zip(*parts, strict=True)]


def _settled(category: Category, tallies: Floats, name: str) -> tuple[Category, Floats | None]:
    """With only its commonest levels, and their shares. An ordered one keeps all, and has none."""
    levels, counts, shares = category.levels, tallies[0], tallies[1] / (tallies[1].sum() or 1.0)
    if not shares.any():
        raise ValueError(f"column {name!r} has no values: all are missing")
    if category.is_ordered:
        return replace(category, middle=float((shares * np.arange(len(levels))).sum())), None
    if _names_rows(counts):
        raise ValueError(
            f"column {name!r} has {len(levels):,} levels in {counts.sum():,.0f} rows, so it is an "
            "identifier, not a category; leave it out"
        )
    by_share, count = np.argsort(-shares, kind="stable"), min(MOST_LEVELS, np.count_nonzero(shares))
    kept, rare = np.sort(by_share[:count]), np.sort(by_share[count:])
    keys = tuple(level_key(levels[i]) for i in rare if counts[i])
    return Category(tuple(levels[i] for i in kept), rare=keys), shares[kept]


def _recoded(kinds: tuple[Kind, ...], table: Table) -> Table:
    values = table.values.copy()
    for f, (given, kept) in enumerate(zip(table.kinds, kinds, strict=True)):
        if isinstance(given, Category) and isinstance(kept, Category):
            values[:, f] = kept.recoded(values[:, f], given.levels)
    return table._replace(values=values, kinds=kinds)


def settle_levels(source: Source) -> tuple[Source, tuple[Floats | None, ...]]:
    """The rows with the levels that a model keeps, and the shares that its `Transform` has."""
    kinds, names = list(source.header.kinds), source.header.columns or ["data"]
    tallies = source.summed_up(partial(_level_tallies, tuple(kinds)), _merged_tallies)
    shares: list[Floats | None] = [None] * len(kinds)
    for f, kind in enumerate(kinds):
        if isinstance(kind, Category):
            kinds[f], shares[f] = _settled(kind, tallies[f], names[f])
    has_features = any(own is not None for own in shares)
    return source.converted(partial(_recoded, tuple(kinds))), tuple(shares) * has_features


def _column_facts(spec: Spec, piece: Piece) -> Floats:
    """Each column's weight, mean after any log, and range.

    They are summed by value, so the order of the rows does not tell.
    """
    cells, weights = spec.filled(piece.values), piece.weights
    heaviest = 1.0 if weights is None else float(weights.max(initial=0)) or 1.0
    facts = np.repeat([[0.0], [0.0], [np.inf], [-np.inf]], cells.shape[1], axis=1)
    for f, (_, kind, _, offset, _) in enumerate(spec.described(cells.shape[1])):
        # The fit refuses any other values.
        kept = (
            np.isfinite(cells[:, f]) & (cells[:, f] > -(offset or np.inf)) & (not is_nominal(kind))
        )
        shares = None if weights is None else weights[kept] / heaviest
        values, masses = distinct_values(cells[kept, f].astype(np.float64), shares)
        if len(values):
            mean = (
                (np.log1p(values / offset) if offset else values) * (masses / masses.sum())
            ).sum()
            facts[:, f] = float(masses.sum()) * heaviest, mean, values[0], values[-1]
    return facts


def _merged_facts(parts: Sequence[Floats]) -> Floats:
    masses, means, lows, highs = np.stack(parts, axis=1)
    mean = (means * (masses / np.maximum(masses.sum(axis=0), 5e-324))).sum(axis=0)
    return np.array([masses.sum(axis=0), mean, lows.min(axis=0), highs.max(axis=0)])


def column_means(source: Source, spec: Spec, before: Floats | None = None) -> Floats:
    """What missing cells get: the mean after any log, in the column's own units.

    A column without values keeps any mean that it had `before`.
    """
    if is_sparse(source.header.values):
        raise InputError(Setting("missing", "impute"), " needs dense data")
    masses, means, lows, highs = source.summed_up(partial(_column_facts, spec), _merged_facts)
    for f, (name, kind, _, offset, _) in enumerate(spec.described(len(means))):
        if is_nominal(kind):
            means[f] = AVERAGE
        elif masses[f]:
            means[f] = np.clip(
                np.expm1(means[f]) * offset if offset else means[f], lows[f], highs[f]
            )
        elif before is not None:
            means[f] = before[f]
        else:
            column = repr(name) if spec.columns else f
            raise ValueError(f"column {column} has no values to impute from: all are missing")
    return np.array(means)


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


def standardising(transform: Transform, whole: Moments, blank: Floats | float = 1.0) -> Transform:
    """Add standardisation, given the moments of all the rows as one cluster.

    A category's features share one deviation, which gives them a variance of 1 in all.
    A constant column gets `blank`.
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
    deviation = np.where(deviation > 0, deviation, blank)
    return transform._replace(mean=whole.centers(False)[0], deviation=deviation)
