"""Data and options, checked once, that can be fitted with any k."""

from functools import cached_property
from typing import Any

import numpy as np

from ..base.arrays import plain
from ..base.errors import InputError, Setting, nothing_to_cluster
from ..data.distinct import Distinct, distinct_rows
from ..data.opening import open_data, rows_of
from ..data.reading import read_table
from ..data.sparse_rows import Narrowing, SparseRows, dense_rows, narrowed
from ..data.spec import Place, Spec, find_missing
from ..data.table import is_sparse
from ..lloyd.dense import DenseStep
from ..lloyd.in_memory import MemoryStep
from ..lloyd.moments import Moments
from ..lloyd.sparse import SparseStep
from ..objectives import SQUARED
from ..search.starting import Lead
from ..transform import Transform
from .options import Options, Start

MOST_ROWS = 2**31 - 1


def standardising(transform: Transform, whole: Moments) -> Transform:
    """Add standardisation, given the moments of all the rows as one cluster."""
    deviation = np.sqrt(whole.errors[0] / whole.weights[0])
    if not np.all((deviation < 1e140) & ((deviation > 1e-140) | (whole.offsets[0] == 0))):
        raise InputError(
            Setting("scale", True),
            " cannot standardise a column whose spread is beyond 1e140 or below 1e-140: "
            f"the standard deviations run from {deviation.min()} to {deviation.max()}",
        )
    deviation = np.where(deviation > 0, deviation, 1.0)
    return transform._replace(mean=whole.centers(False)[0], deviation=deviation)


def step_for(distinct: Distinct, from_afar: bool = False, lead: Lead | None = None) -> MemoryStep:
    """`from_afar` says that the iteration will take many steps."""
    if isinstance(distinct.rows, SparseRows):
        return SparseStep(distinct)
    return DenseStep(distinct, from_afar, lead and lead.copy, lead and lead.hamerly)


class Dataset:
    def __init__(self, data: Any, weights: Any, options: Options, any_shape: bool = False) -> None:
        self.source = source = open_data(data, weights, options.threads, any_shape=any_shape)
        self.options, objective = options, options.objective
        (n, self.d), (_, flat, columns, time) = source.header.values.shape, source.header
        if not self.d or (source.in_memory and not n):
            shape = (n,) if flat else (n, self.d)
            raise ValueError(f"there is nothing to cluster: the data has shape {shape}")
        if not objective.lloyd and self.d > 1:
            raise InputError(objective.setting, f" needs one column, not {self.d}")
        if not objective.lloyd and not source.in_memory:
            needs = " needs all the data in memory, not chunked or mapped from a large file"
            raise InputError(objective.setting, needs)
        if time and (options.log or not objective.power):
            option = Setting("log", True) if options.log else objective.setting
            raise InputError("times cannot be clustered with ", option)
        if source.in_memory and n > MOST_ROWS:
            advice = "use a memmap or Dask"
            raise ValueError(
                f"{n:,} rows are more than the {MOST_ROWS:,} that fit in memory; {advice}"
            )
        transform = objective.row_map(options.log)
        self.spec = Spec(objective, options.missing, transform, flat, columns, time)
        self.narrowing: Narrowing | None = None  # set with `distinct`

    @property
    def is_exact(self) -> bool:
        return self.d == 1 and self.spec.objective.exact

    def start_from(self, centers: Any, k: int) -> Start:
        """Checked starting centres, in the data's own units."""
        if not self.spec.objective.lloyd:
            cause = ", which is always solved exactly; leave init out, or pass "
            raise InputError(
                "init cannot be combined with ", self.spec.objective.setting, cause, SQUARED.setting
            )
        try:
            values, _, _, time = read_table(centers, self.spec.columns)
            if time != self.spec.time:
                wanted = "times" if self.spec.time else "numbers"
                raise TypeError(f"it must hold {wanted}, as the data does")
            if values.shape != (k, self.d):
                raise ValueError(f"k centres must have shape {(k, self.d)}, not {values.shape}")
            values = dense_rows(values) if is_sparse(values) else values
            if find_missing(values, self.spec._replace(missing="skip"), Place()) is not None:
                raise ValueError("it has a missing value (NaN)")
        except (TypeError, ValueError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"init is not usable: {error}") from None
        return Start(plain(values))

    @cached_property
    def distinct(self) -> Distinct:
        """The rows in memory, checked, merged, narrowed and seen through the whole transform."""
        (values, weights, place), threads = self.source.whole(), self.options.threads
        rows = rows_of(values, self.spec.transform, threads).held()
        if (missing := rows.find_missing(self.spec, place)) is not None:
            weights = np.where(missing, 0.0, 1.0 if weights is None else weights)
        if weights is not None and not weights.any():
            raise nothing_to_cluster(rows.n - (0 if missing is None else int(missing.sum())))
        values, self.narrowing = narrowed(values)
        rows = rows_of(values, self.spec.transform, threads) if self.narrowing else rows
        distinct = distinct_rows(rows, weights)
        if not self.options.scale:
            return distinct
        step = step_for(distinct)
        step.take(np.zeros(distinct.n, np.int32), 1)
        transform = standardising(self.spec.transform, step.moments())
        return distinct._replace(rows=rows_of(values, transform, threads).held())
