"""Data and options, checked once, that can be fitted with any k."""

import copy
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..base.arrays import Array, plain
from ..base.errors import InputError, Setting, nothing_to_cluster, warn
from ..base.places import check_longitude_first
from ..base.times import DURATION, TIME, in_words
from ..data.distinct import Distinct, distinct_rows
from ..data.importance import factors_for
from ..data.levels import is_nominal
from ..data.opening import open_data, rows_of
from ..data.reading import read_table
from ..data.sampling import describing_share, enough_rows, usable_rows
from ..data.sources import ArraySource, Piece, Source, weightless
from ..data.sparse_rows import Narrowing, SparseRows, dense_rows, narrowed
from ..data.spec import Place, Spec, find_missing
from ..data.table import Table, Wanted, is_sparse
from ..lloyd.dense import DenseStep
from ..lloyd.in_memory import MemoryStep
from ..lloyd.moments import Moments
from ..lloyd.sparse import SparseStep
from ..objectives import SQUARED
from ..search.job import Lead
from ..transform import Transform
from .encoding import column_means, logged_columns, settle_levels, standardising
from .offsets import with_offsets
from .options import Options, Start
from .refusals import check_options

MOST_ROWS = 2**31 - 1


def step_for(distinct: Distinct, from_afar: bool = False, lead: Lead | None = None) -> MemoryStep:
    """`from_afar` says that the iteration will take many steps."""
    if isinstance(distinct.rows, SparseRows):
        return SparseStep(distinct)
    return DenseStep(distinct, from_afar, lead and lead.copy, lead and lead.hamerly)


def moments_of_all(distinct: Distinct) -> Moments:
    step = step_for(distinct)
    step.take(np.zeros(distinct.n, np.int32), 1)
    return step.moments()


def seen_through(distinct: Distinct, transform: Transform) -> Distinct:
    rows = distinct.rows
    return distinct._replace(rows=rows_of(rows.values, transform, rows.threads).held())


def wanted_by(options: Options, earlier: Spec | None) -> Wanted:
    """The columns that the options name, or else those of an `earlier` model."""
    if earlier and not options.columns:
        return earlier.wanted
    if earlier and earlier.has_categories:
        if set(options.columns or ()) != set(earlier.columns or ()):
            own = Setting("columns", list(earlier.columns or ()))
            raise InputError("init has categories, so it needs its own ", own)
        return earlier.wanted
    return Wanted(options.columns, None if options.columns else ())


def without_lent_imputing(options: Options, earlier: Spec | None) -> Options:
    """For a route that cannot impute, where only `init` asked for that."""
    is_lent = earlier and options.missing == earlier.missing == "impute"
    return options._replace(missing="raise") if is_lent else options


def spec_for(header: Table, options: Options) -> Spec:
    """Check that the options suit these columns."""
    objective, d = options.objective, header.values.shape[1]
    if options.columns and header.columns is None:
        raise InputError(
            Setting("columns", list(options.columns)), " needs data whose columns have names"
        )
    if objective.globe and d != 2:
        raise InputError(objective.setting, f" needs two columns, longitude then latitude, not {d}")
    if objective.globe:
        check_longitude_first(header.columns)
    if not objective.lloyd and d > 1:
        raise InputError(objective.setting, f" needs one column, not {d}")
    for kind in header.kinds:
        if kind != "" and not (objective.power and (objective.lloyd or not is_nominal(kind))):
            held = in_words(kind) if isinstance(kind, str) else "categories"
            raise InputError(f"{held} cannot be clustered with ", objective.setting)
    if not options.scale and len(set(header.kinds)) > 1 and {TIME, DURATION} & set(header.kinds):
        warn("times count in seconds, which will outweigh the other columns unless you scale them")
    transform = objective.row_map(logged_columns(header, options.log))
    transform = transform._replace(importance=factors_for(header, options.importance))
    return Spec(objective, options.missing, transform, header.flat, header.columns, header.kinds)


def start_from(centers: Any, spec: Spec, d: int, k: int) -> Start:
    """Checked starting centres, in the data's own units."""
    if not spec.objective.lloyd:
        cause = ", which is always solved exactly; leave init out, or pass "
        raise InputError(
            "init cannot be combined with ", spec.objective.setting, cause, SQUARED.setting
        )
    try:
        values, _, columns, kinds, *_ = read_table(centers, spec.wanted)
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


def _check_all_but(aside: Array, spec: Spec, piece: Piece) -> None:
    own = aside[piece.place.first_row :][: len(piece.values)]
    if not own.all():
        stand_in = piece.values[np.argmin(own)]
        find_missing(np.where(own[:, None], stand_in, piece.values), spec, piece.place)


class Dataset:
    def __init__(
        self,
        data: Any,
        weights: Any,
        options: Options,
        any_shape: bool = False,
        earlier: Spec | None = None,
    ) -> None:
        """An `earlier` model lends its columns, their levels and the offsets of their logs."""
        wanted = wanted_by(options, earlier)
        self.source = source = open_data(data, weights, options.threads, wanted, any_shape)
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
        if options.limits and source.in_memory and np.all(source.whole().weights == 1):
            self.source = ArraySource(header, None, options.threads)  # so the limits count rows
        self.spec = spec_for(header, options)
        self.narrowing: Narrowing | None = None  # set with `merged`
        self.share = 1.0  # of the rows, if these are a sample
        self.given = header.values  # before any cell is filled in
        if not source.in_memory:
            check_options("chunks", options)
        if header.has_categories:
            self._settle_levels(earlier if earlier and earlier.has_categories else None)
        self.spec = self.spec._replace(transform=with_offsets(self.spec, self.source, earlier))
        self.holed = self.source  # before any cell is filled in
        self._complete()

    def _settle_levels(self, earlier: Spec | None) -> None:
        self.source, shares = (
            (self.source, earlier.transform.shares) if earlier else settle_levels(self.source)
        )
        transform = self.spec.transform._replace(shares=shares)
        self.spec = self.spec._replace(
            transform=transform, kinds=self.source.header.kinds, flat=False
        )

    def _complete(self) -> None:
        table, spec = self.source.header, self.spec
        if spec.missing == "impute":
            spec = spec._replace(fill=column_means(self.source, spec))
        elif table.aside is not None and spec.missing == "raise":  # but not for those rows
            self.source.summed_up(partial(_check_all_but, table.aside, spec), lambda _: None)
            spec = spec._replace(missing="skip")
        if spec.fill is not None or spec.has_categories:
            self.source = self.source.converted(spec.completed)
        self.spec = spec

    def on_a_sample(self) -> "Dataset":
        """Itself if it is in memory, and otherwise enough of its rows to describe it."""
        if self.source.in_memory:
            return self
        some, n, odds = copy.copy(self), self.source.rows, partial(usable_rows, self.spec)
        wanted = n * describing_share(n, self.d)
        some.source, some.share = enough_rows(self.source, wanted, self.options.threads, odds)
        return some

    def without(self, is_left_out: Array) -> "Dataset":
        """With no weight for some rows in memory, and no more outliers. The scale stays."""
        kept = copy.copy(self)
        kept.source = weightless(self.source, is_left_out, self.options.threads)
        kept.options = self.options._replace(outliers=0)
        vars(kept).pop("merged", None)
        if "distinct" in vars(self):
            kept.distinct = self.distinct.only(~is_left_out[self.distinct.picks])
        return kept

    def as_filled_by(self, spec: Spec) -> Source:
        """The rows as a model of them has them, whose outliers had no say in what is imputed."""
        if spec.fill is self.spec.fill:
            return self.source
        return self.holed.converted(lambda table: spec.completed(table._replace(unseen=())))

    def refilled(self, is_left_out: Array) -> "Dataset":
        """A copy in which missing cells are imputed from the other rows alone."""
        fresh = copy.copy(self)
        if self.spec.fill is not None:
            spec = self.spec._replace(fill=None)
            others = weightless(self.holed, is_left_out, self.options.threads)
            fill = column_means(others, spec, self.spec.fill)
            fresh.spec = spec._replace(fill=fill)
            fresh.source = self.as_filled_by(fresh.spec)
            for name in "merged", "distinct":
                vars(fresh).pop(name, None)
        return fresh

    @property
    def is_exact(self) -> bool:
        return self.d == 1 and self.spec.objective.exact and not self.spec.transform.shares

    @property
    def is_rescaled(self) -> bool:
        return self.options.scale or self.spec.transform.importance is not None

    @cached_property
    def merged(self) -> Distinct:
        """The rows in memory, checked, merged and narrowed, before any scale or importance."""
        (values, weights, place), threads = self.source.whole(), self.options.threads
        transform = self.spec.transform
        rows = rows_of(values, transform, threads).held()
        if (missing := rows.find_missing(self.spec, place)) is not None:
            weights = np.where(missing, 0.0, 1.0 if weights is None else weights)
        if weights is not None and not weights.any():
            raise nothing_to_cluster(rows.n - (0 if missing is None else int(missing.sum())))
        is_by_column = transform.offsets is not None or transform.importance is not None
        if not (self.options.limits or self.options.outliers or is_by_column):
            values, self.narrowing = narrowed(rows.values)
            rows = rows_of(values, transform, threads) if self.narrowing else rows
        return distinct_rows(rows, weights)

    @cached_property
    def distinct(self) -> Distinct:
        """The same, seen through the whole transform."""
        merged, transform = self.merged, self.spec.transform
        if not self.is_rescaled:
            return merged
        del self.merged  # whose rows may be a copy
        if self.options.scale:
            transform = standardising(transform, moments_of_all(merged))
        return seen_through(merged, transform.emphasised())
