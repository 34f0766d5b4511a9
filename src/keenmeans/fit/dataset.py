"""Data and options, checked once, that can be fitted with any k."""

from functools import cached_property
from typing import Any

import numpy as np

from ..base.arrays import Array, plain
from ..base.errors import InputError, Setting, nothing_to_cluster, warn
from ..base.places import as_place
from ..base.times import DURATION, TIME, in_words
from ..data.distinct import Distinct, distinct_rows
from ..data.opening import open_data, rows_of
from ..data.reading import read_table
from ..data.sources import ArraySource
from ..data.sparse_rows import Narrowing, SparseRows, dense_rows, narrowed
from ..data.spec import Place, Spec, find_missing
from ..data.table import Table, Wanted, is_sparse
from ..lloyd.dense import DenseStep
from ..lloyd.in_memory import MemoryStep
from ..lloyd.sparse import SparseStep
from ..objectives import SQUARED
from ..search.job import Lead
from .encoding import column_means, logged_columns, settle_levels, standardising
from .options import Options, Start
from .refusals import check_kinds, check_options

MOST_ROWS = 2**31 - 1


def step_for(distinct: Distinct, from_afar: bool = False, lead: Lead | None = None) -> MemoryStep:
    """`from_afar` says that the iteration will take many steps."""
    if isinstance(distinct.rows, SparseRows):
        return SparseStep(distinct)
    return DenseStep(distinct, from_afar, lead and lead.copy, lead and lead.hamerly)


def spec_for(header: Table, options: Options) -> Spec:
    """Check that the options suit these columns."""
    objective, d = options.objective, header.values.shape[1]
    if options.columns and header.columns is None:
        raise InputError(
            Setting("columns", list(options.columns)), " needs data whose columns have names"
        )
    if objective.globe and d != 2:
        raise InputError(objective.setting, f" needs two columns, longitude then latitude, not {d}")
    order = as_place(header.columns) if objective.globe and header.columns else None
    if order and order[0] != (header.columns or ())[0]:
        advice = " needs the longitude first; pass ", Setting("columns", order)
        raise InputError(objective.setting, *advice)
    if not objective.lloyd and d > 1:
        raise InputError(objective.setting, f" needs one column, not {d}")
    for kind in header.kinds:
        if kind != "" and not (objective.power and (objective.lloyd or isinstance(kind, str))):
            held = in_words(kind) if isinstance(kind, str) else "categories"
            raise InputError(f"{held} cannot be clustered with ", objective.setting)
    if not options.scale and len(set(header.kinds)) > 1 and {TIME, DURATION} & set(header.kinds):
        warn("times count in seconds, which will outweigh the other columns unless you scale them")
    transform = objective.row_map(logged_columns(header, options.log))
    return Spec(objective, options.missing, transform, header.flat, header.columns, header.kinds)


def start_from(centers: Any, spec: Spec, d: int, k: int) -> Start:
    """Checked starting centres, in the data's own units."""
    if not spec.objective.lloyd:
        cause = ", which is always solved exactly; leave init out, or pass "
        raise InputError(
            "init cannot be combined with ", spec.objective.setting, cause, SQUARED.setting
        )
    try:
        values, _, columns, kinds = read_table(centers, spec.wanted)
        if (spec.time and kinds != spec.kinds) or (kinds and not spec.kinds):
            raise TypeError(f"it must hold {in_words(spec.time)}, as the data does")
        values = dense_rows(values) if is_sparse(values) else values
        values = spec.transform.encode(values) if columns else values
        if values.shape != (shape := (k, spec.transform.starts(d)[-1])):
            raise ValueError(f"k centres must have shape {shape}, not {values.shape}")
        rules = Spec() if spec.transform.shares else spec
        if find_missing(values, rules._replace(missing="skip"), Place()) is not None:
            raise ValueError("it has a missing value (NaN)")
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"init is not usable: {error}") from None
    return Start(plain(values))


class Dataset:
    def __init__(
        self,
        data: Any,
        weights: Any,
        options: Options,
        any_shape: bool = False,
        earlier: Spec | None = None,
        aside: Array | None = None,
    ) -> None:
        """An `earlier` model lends its columns and their levels, if it has categories.

        Rows that are `aside` are missing, and stay so whatever the options say.
        """
        wanted = Wanted(options.columns, None if options.columns else ())
        earlier = earlier if earlier and earlier.transform.shares else None
        self.source = source = open_data(
            data, weights, options.threads, earlier.wanted if earlier else wanted, any_shape
        )
        self.options, header = options, source.header
        n, self.d = header.values.shape
        if not self.d or (source.in_memory and not n):
            shape = (n,) if header.flat else (n, self.d)
            raise ValueError(f"there is nothing to cluster: the data has shape {shape}")
        if source.in_memory and n > MOST_ROWS:
            advice = "use a memmap or Dask"
            raise ValueError(
                f"{n:,} rows are more than the {MOST_ROWS:,} that fit in memory; {advice}"
            )
        self.spec = spec_for(header, options)
        self.narrowing: Narrowing | None = None  # set with `distinct`
        has_levels = any(isinstance(kind, tuple) for kind in header.kinds)
        if not source.in_memory:
            check_options("chunks", options)
            check_kinds("chunks", header)
        elif has_levels or options.missing == "impute":
            self._encode(has_levels, earlier)
        if aside is not None:
            table, weights = self.source.header, self.source.whole().weights
            if options.missing == "raise":
                find_missing(
                    np.where(aside[:, None], table.values[np.argmin(aside)], table.values),
                    self.spec,
                    Place(),
                )
            table = table._replace(values=np.where(aside[:, None], np.nan, table.values))
            self.source = ArraySource(table, weights, options.threads)
            self.spec = self.spec._replace(missing="skip" if self.spec.fill is None else "impute")

    def _encode(self, has_levels: bool, earlier: Spec | None) -> None:
        table, weights, spec = self.source.header, self.source.whole().weights, self.spec
        if has_levels:
            table, shares = (
                (table, earlier.transform.shares) if earlier else settle_levels(table, weights)
            )
            spec = spec._replace(
                transform=spec.transform._replace(shares=shares), kinds=table.kinds, flat=False
            )
        if spec.missing == "impute":
            spec = spec._replace(fill=column_means(table, weights))
        table = table._replace(values=spec.filled(table.values))
        self.source, self.spec = ArraySource(table, weights, self.options.threads), spec

    @property
    def is_exact(self) -> bool:
        return self.d == 1 and self.spec.objective.exact and not self.spec.transform.shares

    @cached_property
    def distinct(self) -> Distinct:
        """The rows in memory, checked, merged, narrowed and seen through the whole transform."""
        (values, weights, place), threads = self.source.whole(), self.options.threads
        rows = rows_of(values, self.spec.transform, threads).held()
        if (missing := rows.find_missing(self.spec, place)) is not None:
            weights = np.where(missing, 0.0, 1.0 if weights is None else weights)
        if weights is not None and not weights.any():
            raise nothing_to_cluster(rows.n - (0 if missing is None else int(missing.sum())))
        values, self.narrowing = (
            (rows.values, None) if self.options.limits else narrowed(rows.values)
        )
        rows = rows_of(values, self.spec.transform, threads) if self.narrowing else rows
        distinct = distinct_rows(rows, weights)
        if not self.options.scale:
            return distinct
        step = step_for(distinct)
        step.take(np.zeros(distinct.n, np.int32), 1)
        transform = standardising(self.spec.transform, step.moments())
        return distinct._replace(rows=rows_of(values, transform, threads).held())
