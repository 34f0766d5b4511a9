"""The one way from checked options and any input to a model and its labels."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

from ..base.arrays import plain
from ..base.errors import nothing_to_cluster, warn
from ..data.opening import missing_rows, open_data
from ..data.reading import MOST_ROWS, read_table
from ..data.sources import ArraySource, Source
from ..data.spec import Place, Spec, find_missing
from ..data.table import Table
from ..data.weights import read_weights
from ..model.models import Model
from ..transform import Transform
from .column import fit_column
from .options import ONE_COLUMN_OBJECTIVES, Options, Start

if TYPE_CHECKING:
    from .several import Prepared


def check_k(k: int, rows: int) -> None:
    if k > rows:
        raise ValueError(f"k={k} is more than the number of rows, {rows}")


class Job:
    """Data and options, checked once, that can be fitted with any k."""

    def __init__(self, data: Any, weights: Any, options: Options, any_shape: bool = False) -> None:
        opened = open_data(data, weights, options.threads, any_shape=any_shape)
        self.options, self.in_memory = options, isinstance(opened, Table)
        self.table = header = opened if isinstance(opened, Table) else opened.header
        n, self.d = header.values.shape
        if not self.d or (self.in_memory and not n):
            raise ValueError(
                "there is nothing to cluster: the data has shape "
                f"{(n,) if header.flat else (n, self.d)}"
            )
        if options.objective in ONE_COLUMN_OBJECTIVES and (self.d > 1 or not self.in_memory):
            needs = (
                f"one column, not {self.d}"
                if self.d > 1
                else "all the data in memory, not chunked or mapped from a large file"
            )
            raise ValueError(f"objective={options.objective!r} needs {needs}")
        if header.time and (options.log or options.objective not in ("squared", "absolute")):
            raise ValueError(
                "times cannot be clustered with "
                f"{'log=True' if options.log else f'objective={options.objective!r}'}"
            )
        if n > MOST_ROWS:
            raise ValueError(
                f"{n:,} rows are more than the {MOST_ROWS:,} that fit in memory; "
                "use a memmap or Dask"
            )
        transform = Transform(log=options.log, unit=options.objective == "cosine")
        self.spec = Spec(
            options.objective, options.missing, transform, header.flat, header.columns, header.time
        )
        self.weights = read_weights(weights, n) if self.in_memory else None
        self.source: Source | None = None if isinstance(opened, Table) else opened

    def start_from(self, centers: Any, k: int) -> Start:
        """Checked starting centres, in the data's own units."""
        if self.spec.objective in ONE_COLUMN_OBJECTIVES:
            raise ValueError(
                f"init cannot be combined with objective={self.spec.objective!r}, "
                "which is always solved exactly"
            )
        try:
            values, _, _, time = read_table(centers, self.spec.columns)
            if time != self.spec.time:
                raise TypeError(
                    f"it must hold {'times' if self.spec.time else 'numbers'}, as the data does"
                )
            if values.shape != (k, self.d):
                raise ValueError(
                    f"it must have shape {(k, self.d)}, k centres of the data's width, "
                    f"not {values.shape}"
                )
            if find_missing(values, self.spec._replace(missing="skip"), Place()) is not None:
                raise ValueError("it has a missing value (NaN)")
        except (TypeError, ValueError) as error:
            raise type(error)(f"init is not usable: {error}") from None
        return Start(plain(values))

    def pieces(self) -> Source:
        return self.source or ArraySource(self.table, self.weights, self.options.threads)

    @property
    def is_exact(self) -> bool:
        return self.d == 1 and self.spec.objective != "cosine"

    @cached_property
    def prepared(self) -> "Prepared":
        from .several import Prepared

        values, weights = self.table.values, self.weights
        missing = missing_rows(values, self.spec, self.options.threads)
        rows = values.shape[0] - (0 if missing is None else int(missing.sum()))
        if not rows or (
            weights is not None and not (weights if missing is None else weights[~missing]).any()
        ):
            raise nothing_to_cluster(rows)
        return Prepared(values, weights, missing, self.spec, self.options)

    def fit(self, k: int, start: Start | None = None, labelled: bool = True) -> tuple[Model, Any]:
        """The model and, if `labelled` or they come free, the labels."""
        if self.in_memory:
            check_k(k, self.table.values.shape[0])
        labels = None
        if self.is_exact and start is None:
            model = fit_column(self.pieces(), self.in_memory, self.spec, k, self.options.scale)
        elif self.source is None:
            model, labels = self.prepared.fit(k, start)
        else:
            from .chunked import fit_by_passes

            model = fit_by_passes(self.source, self.spec, k, start, self.options)
        if len(model.sizes) < k:
            check_k(k, int(model.sizes.sum()))
        return model, self.pieces().label(model.label) if labelled and labels is None else labels


def warn_about(model: Model, k: int) -> None:
    """Tell the user where the result is not what was asked for."""
    if len(model.sizes) < k:
        warn(
            f"k={k} is more than the number of distinct rows, "
            f"so there are only {len(model.sizes)} clusters"
        )
    if not model.converged:
        warn(f"the iteration was stopped after {model.steps} steps, before it had converged")
