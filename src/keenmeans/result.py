"""`Clustering`, the result of a fit."""

import os
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np

from .base.arrays import Array, Floats, Indices, Labels, frozen, rows_by_label
from .base.checks import positive_integer
from .base.times import as_times
from .data.spec import Spec
from .data.table import is_sparse
from .exact.classes import TABLE_ROWS, WEIGHT
from .model.models import CutModel, Model
from .model.queries import NewRows
from .model.storage import load_model, save_model

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from .present.summary import Summary


class Clustering:
    """The immutable result of `cluster`. It holds no reference to the data.

    >>> import keenmeans as km
    >>> fit = km.cluster([1, 2, 8, 9, 10], 2)
    >>> fit.cost, fit.centers.tolist(), fit.predict([0, 7]).tolist()
    (2.5, [1.5, 9.0], [0, 1])
    """

    __slots__ = ("_labels", "_state")

    def __init__(self, state: Model | Floats, labels: Any) -> None:
        # The smallest fits take less time than building a model, so they pass a bare class table.
        self._state, self._labels = state, labels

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
        return frozen(self._labels) if isinstance(self._labels, np.ndarray) else self._labels

    @property
    def centers(self) -> Array:
        """In the data's own units: shape (k,) for input of shape (n,), and (k, d) otherwise."""
        model = self._model
        centers = model.centers[:, 0] if model.spec.flat else model.centers
        return frozen(as_times(centers) if model.spec.time else centers)

    @property
    def k(self) -> int:
        return self._model.k

    @property
    def sizes(self) -> Indices:
        """The number of rows in each cluster, whatever their weight."""
        return frozen(self._model.sizes)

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
        rows = NewRows(model, data, threads)
        if return_distances:
            return rows.placed(top)
        return rows.labels() if top is None else rows.top(top)

    def distances(self, data: Any, *, threads: int | None = None) -> Floats:
        """Each row's distance to its centre, after any transform, or NaN if it is missing.

        That is the Euclidean distance, or the cost of the row under the other objectives.
        `threads` is as in `cluster`.
        """
        return NewRows(self._model, data, threads).placed()[1]

    def nearest(self, data: Any, n: int = 1) -> list[Indices]:
        """For each cluster, the positions of its n most typical rows in `data`, nearest first."""
        n = positive_integer("n", n)
        labels, distances = NewRows(self._model, data, None).placed()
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
        labels = self.predict(data) if self._labels is None else self._labels
        if not isinstance(labels, np.ndarray):
            raise TypeError(
                "groups needs labels in memory; with Dask, select rows by fit.labels == j"
            )
        rows = data.shape[0] if hasattr(data, "shape") else len(data)
        if rows != len(labels):
            raise ValueError(
                f"groups needs the {len(labels)} fitted rows, not {rows}; label others with predict"
            )
        if is_sparse(data):
            data = data.tocsr()
        elif not isinstance(data, np.ndarray):
            from .data.frames import split_frame

            if (parts := split_frame(data, self._members(labels))) is not None:
                return parts
            data = np.asarray(data)
        return [data[members] for members in self._members(labels)]

    def _members(self, labels: Labels) -> list[Indices]:
        ends = np.cumsum(np.bincount(labels + 1, minlength=self.k + 1))
        return np.split(rows_by_label(labels, self.k), ends[:-1])[1:]

    def summary(self, new_data: Any = None) -> "Summary":
        """A table that describes each cluster, beside the same for `new_data` if that is given."""
        from .present.summary import summarise

        return summarise(self._model, new_data)

    def plot(self, data: Any, *, ax: "Axes | None" = None) -> "Figure":
        """Draw the data by cluster, on `ax` or a new figure. Needs the `plot` extra."""
        from .present.plots import plot_fit

        return plot_fit(self._model, data, ax)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model, without labels, for `keenmeans.load`: binary as .npz, or else JSON."""
        save_model(self._model, path)

    def __repr__(self) -> str:
        return f"Clustering(k={self.k}, cost={self.cost:.6g}, optimal={self.optimal})"


def load(path: str | os.PathLike[str]) -> Clustering:
    """Read a model that `Clustering.save` wrote. It predicts the same labels, but holds none."""
    return Clustering(load_model(path), None)
