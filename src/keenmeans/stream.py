"""`Stream`: rows that arrive in batches, kept as a summary of bounded size."""

import copy
import math
import numbers
import os
from typing import Any, Self

import numpy as np

from .base.arrays import Array, Floats, exact_float, plain
from .base.checks import positive_integer
from .base.errors import nothing_to_cluster
from .data.opening import collected, gathered, open_data
from .data.reading import read_table
from .data.rows import DenseRows
from .data.shards import names_files
from .data.sources import ArraySource
from .data.sparse_rows import dense_rows
from .data.spec import Place, Spec, check_columns, find_missing
from .data.table import Table, Wanted, is_dask, is_sparse, whole_name
from .data.weights import check_alignment, read_weights
from .fit.clumps import clumps_of, fit_clumps
from .fit.dataset import spec_for, start_from, wanted_by, without_lent_imputing
from .fit.folding import Digest, fit_points, fold_rows, sizes_for
from .fit.offsets import lent_offsets, under_offsets, with_offsets
from .fit.options import Start, read_options
from .fit.refusals import CHOOSING_K, check_kinds, check_options, refuse
from .fit.routes import warn_about
from .model.fields import STREAM_FORMAT, numbers_in, optional_numbers, write_fields
from .model.models import CutModel, Model
from .model.storage import read_spec, spec_fields
from .native.progress import progress_bar
from .native.threads import spans
from .result import Clustering, centers_of
from .search.coreset import Coreset, coreset_of, rescaled

LARGEST = 1e100


class Stream:
    """Clusters rows in one pass and bounded memory. The same batches give the same bits.

    It takes the options of `cluster`, but for size limits, outliers, categories and
    missing="impute". A row's weight halves with every `half_life` rows that follow it.

    >>> stream = Stream(2)
    >>> stream.add([1, 2, 8]).add([9, 10]).fit().centers.tolist()
    [1.5, 9.0]
    """

    def __init__(
        self, k: int, *, half_life: float | None = None, init: Any = None, **options: Any
    ) -> None:
        refuse("stream", CHOOSING_K, isinstance(k, str) and k == "auto" and "choosing k")
        self.k, self._init = positive_integer("k", k), init
        chosen = read_options(**options, init=init._model if isinstance(init, Clustering) else None)
        self._options = chosen = (
            chosen if options.get("missing") else without_lent_imputing(chosen, self._earlier)
        )
        is_number = isinstance(half_life, numbers.Real) and not isinstance(half_life, bool)
        if half_life is not None and not (is_number and 0 < half_life < math.inf):
            raise ValueError(f"half_life must be a positive number of rows, not {half_life!r}")
        self.half_life = None if half_life is None else float(half_life)
        check_options("stream", chosen)
        self._options = chosen._replace(approximate=False)  # as it labels no rows
        self._spec: Spec | None = None
        self._start: Start | None = None
        self._d = 0
        self._summary = Coreset(0, *[np.empty(0)] * 4)  # its weights are as of its last row
        self._guide: Floats | None = None
        self._extremes = math.inf, -math.inf  # of a single column
        self._waiting: list[tuple[Array, Floats]] = []  # points and weights
        self._waited = 0

    @property
    def rows(self) -> int:
        """How many have been added, not counting the missing."""
        return self._summary.rows + self._waited

    @property
    def _earlier(self) -> Spec | None:
        return self._init._model.spec if isinstance(self._init, Clustering) else None

    def _begin(self, header: Table) -> None:
        check_kinds("stream", header)
        if not header.values.shape[1]:
            raise ValueError("there is nothing to cluster: the batch has no columns")
        spec, self._d = spec_for(header, self._options), header.values.shape[1]
        offsets = lent_offsets(spec, self._d, self._earlier)
        self._spec = spec._replace(transform=spec.transform._replace(offsets=offsets))
        self._summary = coreset_of(
            DenseRows(np.empty((0, self._d)), self._spec.transform, 1), None, 1, 0
        )
        if self._init is not None:
            self._start = start_from(
                centers_of(self._init, self._spec), self._spec, self._d, self.k
            )
            self._init = None

    def _resume(self, model: Model) -> None:
        """Begin with a model's clusters as clumps."""
        self._begin(Table(np.empty((0, model.d))))
        self._summary = rescaled(clumps_of(model), model.spec.transform, False)
        if isinstance(model, CutModel):
            self._extremes = float(model.lows[0]), float(model.highs[-1])

    def add(self, batch: Any, weights: Any = None) -> Self:
        """Take in some rows. If they are refused, the stream is left as it was."""
        if isinstance(batch, list | tuple) and not batch:
            return self
        before, wanted = (
            dict(vars(self)),
            self._spec.wanted if self._spec else wanted_by(self._options, self._earlier),
        )
        table, weights = _whole_batch(batch, weights, wanted)
        if not table.values.shape[0]:  # whose columns may have any type
            return self
        try:
            if self._spec is None:
                self._begin(table)
            assert self._spec is not None
            check_columns(table, self._spec, self._d, "the stream has")
            for span in spans(table.values.shape[0], sizes_for(self.k, self._d).waiting // 4):
                self._take(
                    table.values[span],
                    None if weights is None else weights[span],
                    self._spec,
                    Place(span.start),
                )
        except BaseException:
            vars(self).update(before)
            raise
        if not self.rows:  # nor do those that are all missing say what the columns hold
            vars(self).update(before)
        return self

    def _take(self, values: Any, weights: Floats | None, spec: Spec, place: Place) -> None:
        values = dense_rows(values) if is_sparse(values) else values
        weights = np.ones(len(values)) if weights is None else weights.copy()
        points, largest = _copied(values) if spec.transform.is_identity else None, 0.0
        # One quick sum shows that plain rows are all present and in range.
        if points is None or not float(np.einsum("ij,ij->", points, points)) < LARGEST:
            if (missing := find_missing(values, spec, place)) is not None:
                values, weights = values[~missing], weights[~missing]
            points = _copied(values) if spec.transform.is_identity else spec.transform.apply(values)
            largest = float(np.abs(points).max(initial=0))
        if max(largest, weights.max(initial=0)) > LARGEST:
            raise ValueError("a stream needs values and weights within 1e100; rescale them")
        if self._d == 1 and weights.any():
            low, high = self._extremes
            self._extremes = (
                min(low, float(values[weights > 0].min())),
                max(high, float(values[weights > 0].max())),
            )
        self._waiting = [*self._waiting, (points, weights)]
        self._waited = self._waited + len(points)
        if self._waited >= sizes_for(self.k, self._d).waiting:
            self._settle_offsets()
            (self._summary, self._guide), self._waiting, self._waited = self._folded(), [], 0
        elif len(self._waiting) > 64 and len(self._waiting[-64][0]) < 256:
            self._waiting = [*self._waiting[:-64], _together(self._waiting[-64:])]

    def _is_unsettled(self) -> bool:
        """Whether the logs have yet to get their offsets, which the first rows to be folded set."""
        transform = self._spec and self._spec.transform
        return bool(
            transform and transform.log and transform.offsets is None and not self._summary.rows
        )

    def _settle_offsets(self) -> None:
        if self._spec is not None and self._is_unsettled():
            points, weights = self._rows_waiting()
            source = ArraySource(Table(self._spec.transform.undo(points)), weights, 1)
            self._take_offsets(with_offsets(self._spec, source).offsets)

    def _take_offsets(self, offsets: Floats | None) -> None:
        """Put all that it holds in terms of these."""
        assert self._spec is not None
        old, new = self._spec.transform, self._spec.transform._replace(offsets=offsets)
        self._spec = self._spec._replace(transform=new)
        if np.all(old.logged_offsets == new.logged_offsets):
            return
        self._waiting = [(new.to_points(old.undo(points)), own) for points, own in self._waiting]
        self._guide = None if self._guide is None else new.to_points(old.undo(self._guide))
        self._summary = under_offsets(self._summary, old, new)

    def _settled(self) -> "Stream":
        """A copy whose logs have their offsets."""
        (stream := copy.copy(self))._settle_offsets()
        return stream

    def _rows_waiting(self) -> tuple[Array, Floats]:
        return (
            _together(self._waiting) if self._waiting else (self._summary.points[:0], np.empty(0))
        )

    def _folded(self, other: Coreset | None = None) -> Digest:
        digest = Digest(self._summary, self._guide)
        assert self._spec is not None
        (points, weights), importance = self._rows_waiting(), self._spec.transform.importance
        return fold_rows(
            digest, points, weights, self.k, self.half_life, self._options, importance, other
        )

    def merge(self, other: "Stream") -> Self:
        """Take in another stream's rows. Under `half_life`, both end at the same moment."""
        if not isinstance(other, Stream):
            raise TypeError(f"a stream can merge another stream, not {type(other).__name__}")
        own, given = self._settings(), other._settings()
        for name in own.keys() & given.keys():
            if own[name] != given[name]:
                raise ValueError(f"the streams differ in {name}: {own[name]!r} and {given[name]!r}")
        if other._spec is None:
            return self
        merged = copy.copy(self)
        if self._spec is None:
            merged._begin_with(other)
        else:
            merged._fold_in(other)
        vars(self).update(vars(merged))
        return self

    def _offsets(self) -> Floats:
        assert self._spec is not None
        offsets = self._spec.transform.offsets
        return np.ones(self._d) if offsets is None else offsets

    def _offsets_for(self, other: "Stream") -> Floats:
        """Its own, but for columns in which the other has values that those leave no room for."""
        assert other._spec is not None
        points = np.concatenate([other._summary.points, other._rows_waiting()[0]])
        lows = other._spec.transform.undo(points).min(axis=0, initial=0)
        own = self._offsets()
        return np.where(own > -2 * lows, own, np.maximum(own, other._offsets()))

    def _begin_with(self, other: "Stream") -> None:
        """Take over another's rows, under its own `init` and `columns`."""
        assert other._spec is not None
        spec, wanted = other._spec, wanted_by(self._options, self._earlier).names
        if wanted and spec.columns:
            names = tuple(dict.fromkeys(whole_name(name, wanted) for name in spec.columns))
            if names != wanted:
                raise ValueError(f"the streams differ in columns: {wanted!r} and {names!r}")
        self._begin(Table(np.empty((0, other._d)), spec.flat, spec.columns, spec.kinds))
        lent = self._offsets_for(other) if self._options.log and not self._is_unsettled() else None
        own = {"_options": self._options, "_start": self._start or other._start, "_init": None}
        vars(self).update(vars(other) | own)
        if lent is not None:
            self._take_offsets(lent)

    def _fold_in(self, other: "Stream") -> None:
        if self._options.log:
            self._settle_offsets()
            other = other._settled()
            larger, smaller = (self, other) if self.rows >= other.rows else (other, self)
            offsets = larger._offsets_for(smaller)
            self._take_offsets(offsets)
            other._take_offsets(offsets)
        digest, ends = self._folded(other._folded().clumps), [*self._extremes, *other._extremes]
        (self._summary, self._guide), self._waiting, self._waited = digest, [], 0
        self._extremes = min(ends[::2]), max(ends[1::2])

    def _settings(self) -> dict[str, Any]:
        options = self._options
        settings = {"k": self.k, "half_life": self.half_life, "objective": options.objective.name}
        names = "effort", "scale", "log", "missing", "seed", "importance"
        settings |= {name: getattr(options, name) for name in names}
        if self._spec is None:
            return settings
        return settings | {"columns": self._spec.columns or self._d, "kinds": self._spec.kinds}

    def fit(self) -> Clustering:
        """The clusters of all the rows so far, with no labels. The stream can go on."""
        model = self._settled()._model()
        warn_about(model, self.k)
        return Clustering(model, np.empty(0, np.int32))

    def _model(self) -> Model:
        (points, weights), spec = self._rows_waiting(), self._spec
        if spec is None or not (weights.any() or len(self._summary.points)):
            raise nothing_to_cluster(self.rows)
        with progress_bar(self._options.progress):
            if self._d > 1 and not (len(self._summary.points) or self.half_life) and weights.all():
                return fit_points(points, weights, spec, self.k, self._start, self._options)
            if not len((clumps := self._folded().clumps).points):
                raise ValueError("there is nothing to cluster: every row has faded under half_life")
            model = fit_clumps(clumps, spec, self.k, self._start, self._options)
        if isinstance(model, CutModel) and not self.half_life:
            model.centers[[0, -1], 0] = np.clip(model.centers[[0, -1], 0], *self._extremes)
            model.lows[0], model.highs[-1] = self._extremes
            model.lows, model.highs = (
                np.where(model.sizes == 1, model.centers[:, 0], ends)
                for ends in (model.lows, model.highs)
            )
        return model

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write its state for `keenmeans.load`: binary as .npz, or else JSON."""
        if self._init is not None:
            raise ValueError("a stream with init can be saved once it has had a batch")
        settings = self._settings() | {"columns": self._options.columns}
        settings.pop("kinds", None)
        fields: dict[str, Any] = {"settings": settings, "d": self._d}
        if self._spec is not None:
            points, weights = self._rows_waiting()
            fields |= spec_fields(self._spec) | self._summary._asdict()
            fields |= {
                "guide": self._guide,
                "waiting": points,
                "waiting_weights": weights,
                "start": self._start and self._start.centers,
            }
            fields["extremes"] = list(self._extremes) if self._extremes[0] < math.inf else None
        write_fields(STREAM_FORMAT, fields, path)

    def __repr__(self) -> str:
        return f"Stream(k={self.k}, rows={self.rows})"


def _whole_batch(batch: Any, weights: Any, wanted: Wanted) -> tuple[Table, Floats | None]:
    if is_dask(batch) or names_files(batch):
        return gathered(open_data(batch, weights, 1, wanted))
    batch, _ = collected(batch, weights)
    check_alignment(batch, weights)
    if getattr(batch, "shape", ())[:1] == (0,):
        return Table(np.empty((0, 0))), None
    table = read_table(batch, wanted)
    return table, read_weights(weights, table.values.shape[0])


def _copied(values: Array) -> Array:
    return np.array(values, exact_float(values.dtype), order="C")


def _together(waiting: list[tuple[Array, Floats]]) -> tuple[Array, Floats]:
    points, weights = zip(*waiting, strict=True)
    return np.concatenate(points), np.concatenate(weights)


def read_stream(fields: dict[str, Any]) -> Stream:
    stream = Stream(**fields["settings"])
    if not positive_integer("'d'", d := fields["d"], least=0):
        return stream
    stream._spec, stream._d = read_spec(fields, d), d
    if stream._spec.transform.mean is not None or stream._spec.transform.deviation is not None:
        raise ValueError("a stream has no 'mean' or 'deviation'")
    width = stream._spec.transform.width(d)
    clumps = len(fields["weights"])
    waited = len(fields["waiting_weights"])

    def table(name: str, rows: int, total: bool = False) -> Floats:
        return numbers_in(fields, name, (rows, width), total) if rows else np.empty((0, width))

    weights, sizes = (
        numbers_in(fields, name, (clumps,), total=True) for name in ("weights", "sizes")
    )
    if not (
        np.isfinite(weights).all() and weights.all() and ((sizes >= 1) & (sizes < 2**62)).all()
    ):
        raise ValueError("a clump has no weight or no rows")
    rows = positive_integer("'rows'", fields["rows"], least=0)
    stream._summary = Coreset(
        rows, table("points", clumps), weights, sizes, table("errors", clumps, True)
    )
    stream._waiting = [
        (table("waiting", waited), numbers_in(fields, "waiting_weights", (waited,), True))
    ]
    stream._waited = waited
    if fields["guide"] is not None:
        stream._guide = table("guide", len(fields["guide"]))
    if (start := optional_numbers(fields, "start", (stream.k, d))) is not None:
        stream._start = Start(plain(start))
    if (extremes := optional_numbers(fields, "extremes", (2,))) is not None:
        stream._extremes = float(extremes[0]), float(extremes[1])
    return stream
