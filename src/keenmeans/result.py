"""`Clustering`, the result of a fit."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np

from .base.arrays import Array, Floats, Indices, Labels, frozen, rows_by_label
from .base.checks import positive_integer
from .base.times import as_times
from .data.opening import collected
from .data.shards import names_files
from .data.spec import Spec
from .data.table import is_dask, is_sparse, pick_columns
from .exact.classes import TABLE_ROWS, WEIGHT
from .model.models import CutModel, Model, prices_of
from .model.queries import NewRows, count_labels
from .model.storage import save_model

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from .present.moves import Moves
    from .present.profile import Profile
    from .present.summary import Summary
    from .proof.statement import Proof
    from .selection.verdict import Verdict


class Clustering:
    """The immutable result of `cluster`. It holds no reference to the data.

    >>> import keenmeans as km
    >>> fit = km.cluster([1, 2, 8, 9, 10], 2)
    >>> fit.cost, fit.centers.tolist(), fit.predict([0, 7]).tolist()
    (2.5, [1.5, 9.0], [0, 1])
    """

    __slots__ = ("_labels", "_state", "_verdict")

    def __init__(
        self, state: Model | Floats, labels: Any, verdict: "Verdict | None" = None
    ) -> None:
        # The smallest fits take less time than building a model, so they pass a bare class table.
        self._state, self._labels, self._verdict = state, labels, verdict

    @property
    def _model(self) -> Model:
        if not isinstance(self._state, Model):
            table = self._state.reshape(TABLE_ROWS, -1)
            self._state = CutModel.of_table(Spec(), table, table[WEIGHT])
        return self._state

    @property
    def labels(self) -> Labels:
        """Each input row's cluster, or -1 if it was skipped. For Dask input, a lazy Dask array."""
        if self._labels is None:
            raise AttributeError("a saved model keeps no labels; get them with fit.predict(data)")
        if isinstance(self._labels, str):  # the reason why there are none
            raise ValueError(self._labels)
        return frozen(self._labels) if isinstance(self._labels, np.ndarray) else self._labels

    @property
    def outliers(self) -> Array:
        """Whether each input row is one of the `outliers`."""
        if self._labels is None:
            raise AttributeError("a saved model keeps no outliers; use fit.is_outlier(data)")
        return frozen(self._model.outlier_flags(len(self.labels)))

    @property
    def centers(self) -> Array:
        """In the data's own units: shape (k,) for input of shape (n,), and (k, d) otherwise."""
        model = self._model
        centers = model.centers[:, 0] if model.spec.flat else model.centers
        return frozen(as_times(centers, model.spec.time))

    @property
    def k(self) -> int:
        return self._model.k

    @property
    def sizes(self) -> Indices:
        """The number of rows in each cluster, whatever their weight."""
        return frozen(self._model.sizes)

    @property
    def weights(self) -> Floats:
        """Each cluster's total weight."""
        return frozen(self._model.all_weights)

    @property
    def prices(self) -> Floats | None:
        """Under size limits, what each cluster adds to a row's cost when the row is labelled."""
        prices, objective = prices_of(self._model), self._model.spec.objective
        return None if prices is None else frozen(prices * objective.scatter_share)

    @property
    def names(self) -> tuple[str, ...] | None:
        """The clusters' names, if `named` gave them any."""
        return self._model.names

    @property
    def features(self) -> tuple[str, ...]:
        """A name for each column of `centers`. A category has one for each level: its share."""
        from .present.text import feature_names

        return tuple(feature_names(self._model))

    @property
    def costs(self) -> Floats:
        return frozen(self._model.costs)

    @property
    def cost(self) -> float:
        return self._model.cost

    @property
    def optimal(self) -> bool:
        """Whether no other partition can have a lower cost."""
        return self._model.optimal

    @property
    def converged(self) -> bool:
        return self._model.converged

    @property
    def columns(self) -> tuple[str, ...] | None:
        """The names of the columns, if the input had any."""
        return self._model.spec.columns

    @overload
    def predict(
        self,
        data: Any,
        *,
        top: int | None = None,
        return_distances: Literal[False] = False,
        threads: int | None = None,
    ) -> Labels: ...

    @overload
    def predict(
        self,
        data: Any,
        *,
        top: int | None = None,
        return_distances: Literal[True],
        threads: int | None = None,
    ) -> tuple[Labels, Floats]: ...

    def predict(
        self,
        data: Any,
        *,
        top: int | None = None,
        return_distances: bool = False,
        threads: int | None = None,
    ) -> Any:
        """Each row's cluster or, with `top`, its `top` nearest clusters, nearest first.

        `return_distances` adds an array of the same shape, measured as `distances` does.
        `threads` is as in `cluster`.
        """
        model = self._model
        if threads is not None:
            threads = positive_integer("threads", threads)
        if type(data) is np.ndarray and (top is None or type(top) is int):
            found = model.predict_few(data, top, return_distances)
            if found is not None:
                return found
        if top is not None and (top := positive_integer("top", top)) > model.k:
            raise ValueError(f"top={top} is more than the number of clusters, {model.k}")
        rows = self._in_order(data, threads)
        if return_distances:
            return rows.placed(top)
        return rows.labels() if top is None else rows.top(top)

    def _in_order(self, data: Any, threads: int | None) -> NewRows:
        """For a result that the user will match with the rows by position."""
        rows = NewRows(self._model, data, threads)
        rows.source.check_order()
        return rows

    def distances(self, data: Any, *, threads: int | None = None) -> Floats:
        """Each row's distance to its centre, after any transform, or NaN if it is missing.

        That is the Euclidean distance, or the cost of the row under the other objectives.
        `threads` is as in `cluster`.
        """
        return self._in_order(data, threads).placed()[1]

    def is_outlier(self, data: Any, *, threads: int | None = None) -> Array:
        """Whether each row is further from its centre than any that the fit kept.

        Without `outliers`, none is. `threads` is as in `cluster`.
        """
        return self._model.is_outlier(self.distances(data, threads=threads))

    def nearest(self, data: Any, n: int = 1) -> list[Indices]:
        """For each cluster, the positions of its n most typical rows in `data`, nearest first."""
        n = positive_integer("n", n)
        labels, distances = self._in_order(data, None).placed()
        typical = []
        for members in self._members(labels):
            if len(members) > n:
                own = distances[members]
                members = members[own <= np.partition(own, n - 1)[n - 1]]
            typical.append(members[np.argsort(distances[members], kind="stable")[:n]])
        return typical

    def groups(self, data: Any) -> list[Any]:
        """Split the fitted data, or anything with as many rows, into one part for each cluster.

        Dataframes give dataframes. A loaded model has no labels, so it predicts them.
        """
        from .data.frames import as_frame, rows_at

        data, has_fixed_order = collected(data)
        if is_dask(data) or names_files(data):
            raise TypeError("groups needs data in memory; select its rows by fit.labels == j")
        frame = None if isinstance(data, np.ndarray) else as_frame(data)
        data = data if frame is None else frame.to_native()
        is_labelled = has_fixed_order and getattr(self._labels, "shape", (0,)) != (0,)
        labels = self._labels if is_labelled else self.predict(data)
        if not isinstance(labels, np.ndarray):
            raise TypeError(
                "groups needs labels in memory; with Dask, select rows by fit.labels == j"
            )
        rows = data.shape[0] if hasattr(data, "shape") else len(data)
        if rows != len(labels):
            raise ValueError(
                f"groups needs the {len(labels)} fitted rows, not {rows}; label others with predict"
            )
        if frame is not None:
            return [rows_at(frame, members) for members in self._members(labels)]
        if is_sparse(data):
            data = data.tocsr()
        elif not (isinstance(data, np.ndarray) or hasattr(data, "detach")):
            data = np.asarray(data)
        return [data[members] for members in self._members(labels)]

    def _members(self, labels: Labels) -> list[Indices]:
        ends = np.cumsum(np.bincount(labels + 1, minlength=self.k + 1))
        return np.split(rows_by_label(labels, self.k), ends[:-1])[1:]

    def summary(self, new_data: Any = None) -> "Summary":
        """A table that describes each cluster, beside the same for `new_data` if that is given."""
        from .present.summary import summarise

        return summarise(self._model, new_data)

    def profile(self, data: Any, *, weights: Any = None, amount: str | None = None) -> "Profile":
        """Every column of `data`, unused ones too, for each cluster beside the whole.

        `amount` is the column whose total is shared out; by default, any named like one.
        """
        return self._profiled(data, weights, amount)[1]

    def _profiled(self, data: Any, weights: Any, amount: str | None) -> tuple[NewRows, "Profile"]:
        from .present.profile import Profile, columns_in

        data, _ = collected(data, weights)  # so that every use sees the same rows
        rows = NewRows(self._model, data, None, weights)
        rows.prefer(self._labels)
        if rows.source.in_memory:
            return rows, Profile(rows, columns_in(data, self._model), rows.labels(), None, amount)
        some, frame = rows.some(), rows.source.frame_sample(rows.share)
        if frame is not None:
            some = NewRows(self._model, frame, None, some.source.whole().weights)
        columns = columns_in(some.source.header if frame is None else frame, self._model)
        sizes = count_labels(self._model, rows.source)
        return some, Profile(some, columns, some.labels(), sizes, amount)

    def compare(self, old: Any, new: Any, *, on: str, threads: int | None = None) -> "Moves":
        """Label two dataframes, match their rows by the column `on`, and count who moved."""
        from .data.keys import as_keys, key_column, places_among, without_key
        from .present.moves import Moves

        keys, labels = [], []
        for which, data in ("the old table", old), ("the new table", new):
            frame = collected(data)[0]  # so that the keys and the labels are of the same rows
            column = key_column(frame, on, which)
            keys.append(as_keys(column, on, which, np.ones(len(column), bool)))
            rows = frame if self.columns else without_key(frame, on)
            labels.append(np.asarray(self.predict(rows, threads=threads)))
        return Moves(self._model, labels[0], labels[1], places_among(keys[1], keys[0]))

    def stability(
        self,
        data: Any,
        *,
        weights: Any = None,
        rounds: int = 40,
        seed: int = 0,
        threads: int | None = None,
    ) -> Floats:
        """Each cluster's mean best Jaccard overlap with those of bootstrap refits of `data`.

        From 0.75 a cluster is stable, and under 0.6 it should not be relied on.
        """
        from .selection.stability import stability_of

        return stability_of(self._model, data, weights, rounds, seed, threads)

    def prove(
        self,
        data: Any,
        weights: Any = None,
        gap: float = 1e-3,
        effort: str = "default",
        *,
        threads: int | None = None,
    ) -> "Proof":
        """A cost that no clustering of the fitted `data` into k can go below.

        It stops once this one's cost is proven within the `gap`, or the `effort` is spent.
        """
        from .proof.proving import prove

        return prove(NewRows(self._model, data, threads, weights), gap, effort)

    def report(
        self,
        data: Any,
        path: str | os.PathLike[str],
        *,
        weights: Any = None,
        title: str = "Segments",
        amount: str | None = None,
    ) -> None:
        """Write one self-contained HTML page that explains the clusters of `data`."""
        from .present.report import write_report

        write_report(*self._profiled(data, weights, amount), self._verdict, path, title)

    def to_sql(
        self,
        table: str | Sequence[str],
        *,
        dialect: str = "duckdb",
        columns: Any = None,
        label: str = "cluster",
        duration_unit: str | None = None,
    ) -> str:
        """A SELECT of the table's columns plus the labels of `predict`.

        `table` is a name, or a schema and a name. `dialect` is "duckdb", "sqlite" or "postgres".
        `columns` are the table's names for the model's, if they differ. `duration_unit` is "s",
        "ms", "us" or "ns", for durations that the table holds as numbers, as SQLite does.
        """
        from .present.sql import select_for

        return select_for(self._model, table, dialect, columns, label, duration_unit)

    def named(self, names: Iterable[str]) -> "Clustering":
        """The same clusters with a name each, for summaries, plots, reports and SQL."""
        given = (names,) if isinstance(names, str) else tuple(names)
        if not all(isinstance(name, str) and name.strip() for name in given):
            raise TypeError(f"names must be text that is not empty, not {given!r}")
        if not len(given) == len(set(given)) == self.k:
            raise ValueError(f"the {self.k} clusters need {self.k} different names, not {given!r}")
        return Clustering(
            replace(self._model, names=tuple(map(str, given))), self._labels, self._verdict
        )

    def update(
        self, new_rows: Any, *, weights: Any = None, decay: float = 1.0, threads: int | None = None
    ) -> "Clustering":
        """The clusters with new rows taken in, after the old rows' weight is multiplied by `decay`.

        They keep their numbers, and those that get no row stay. `labels` are the new rows'.
        """
        from .fit.updating import updated

        return Clustering(*updated(self._model, new_rows, weights, decay, threads))

    def plot(self, data: Any, *, ax: "Axes | None" = None) -> "Figure":
        """Draw the data by cluster, on `ax` or a new figure. Needs the `plot` extra."""
        from .present.plots import plot_fit

        return plot_fit(self._model, data, ax)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model, without labels, for `keenmeans.load`: binary as .npz, or else JSON."""
        save_model(self._model, path)

    def __repr__(self) -> str:
        return f"Clustering(k={self.k}, cost={self.cost:.6g}, optimal={self.optimal})"


def centers_of(init: Any, spec: Spec) -> Any:
    """Starting centres as given, or an earlier result's in the order of these columns."""
    if not isinstance(init, Clustering):
        return init
    if (
        init.columns is None
        or spec.columns is None
        or len(spec.columns) == 1
        or spec.has_categories
    ):
        return init.centers
    return init.centers[:, pick_columns(list(init.columns), spec.columns)]
