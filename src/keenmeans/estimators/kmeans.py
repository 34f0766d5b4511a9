"""`KMeans`, a stand-in for scikit-learn's."""

import numbers
import warnings
from typing import Any, ClassVar, Self

import numpy as np

from ..base.arrays import Array, Floats, Labels
from ..base.extras import needing
from ..data.opening import is_large_file
from ..data.table import is_dask
from ..data.weights import read_weights
from ..fit.dataset import Dataset
from ..fit.options import EFFORTS, read_options
from ..fit.routes import fit_dataset, warn_of_restarts
from ..lloyd.loop import Stopping
from ..model.models import CentreModel, Model
from ..model.queries import NewRows
from ..native.cores import threads_for
from ..native.progress import progress_bar
from ..objectives import OBJECTIVES

with needing("sklearn", "keenmeans.KMeans"):
    from sklearn import base
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.utils import check_random_state
    from sklearn.utils._param_validation import Interval, StrOptions
    from sklearn.utils.validation import check_is_fitted, validate_data

    from .checking import check_parameters, checked_rows

THOROUGH_FROM = 5  # restarts asked for
RANDOM_STARTS = 10
_MIXINS = base.ClassNamePrefixFeaturesOutMixin, base.TransformerMixin, base.ClusterMixin


class KMeans(*_MIXINS, base.BaseEstimator):  # type: ignore[misc]
    """k-means with scikit-learn's parameters, attributes and methods, and a better search.

    With init="k-means++" it runs `keenmeans.cluster`: exact on one feature, and otherwise the
    search at `effort`, which `n_init` of 5 or more raises to "thorough". With init="random", an
    array or a callable, it runs Lloyd's iteration under `n_init`, `max_iter` and `tol`.
    `random_state=None` repeats. `copy_x` and `algorithm` change nothing.

    >>> KMeans(2).fit([[1, 2], [2, 1], [8, 9], [9, 8]]).cluster_centers_.tolist()
    [[1.5, 1.5], [8.5, 8.5]]
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_clusters": [Interval(numbers.Integral, 1, None, closed="left")],
        "init": [StrOptions({"k-means++", "random"}), callable, "array-like"],
        "n_init": [StrOptions({"auto"}), Interval(numbers.Integral, 1, None, closed="left")],
        "max_iter": [Interval(numbers.Integral, 1, None, closed="left")],
        "tol": [Interval(numbers.Real, 0, None, closed="left")],
        "verbose": ["verbose"],
        "random_state": ["random_state"],
        "copy_x": ["boolean"],
        "algorithm": [StrOptions({"lloyd", "elkan"})],
        "effort": [StrOptions(set(EFFORTS))],
        "objective": [StrOptions(set(OBJECTIVES))],
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: Any = None,
        copy_x: bool = True,
        algorithm: str = "lloyd",
        effort: str = "default",
        objective: str = "squared",
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.effort = effort
        self.objective = objective

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _checked(self, X: Any, reset: bool) -> Any:
        if not (is_dask(X) or is_large_file(X)):
            return checked_rows(self, X, reset, accept_sparse="csr")
        if X.ndim == 2:  # the values are checked piece by piece
            header = X._meta if hasattr(X, "columns") else np.empty((0, X.shape[1]))
            validate_data(self, header, reset=reset, skip_check_array=True)
        return X

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        check_parameters(self, self._parameter_constraints)
        X, k = self._checked(X, reset=True), int(self.n_clusters)
        seed: Any = self.random_state or 0
        seed = seed if isinstance(seed, numbers.Integral) else seed.randint(2**31)
        restarts = 0 if isinstance(self.n_init, str) else self.n_init
        effort = "thorough" if restarts >= THOROUGH_FROM else self.effort
        options = read_options(
            self.objective,
            effort,
            seed=seed,
            threads=threads_for(X, None),
            progress=bool(self.verbose) or None,
        )
        dataset = Dataset(X, _per_row(sample_weight, X), options._replace(missing="refuse"))
        if dataset.source.in_memory and X.shape[0] < k:
            raise ValueError(f"n_samples={X.shape[0]} should be >= n_clusters={k}.")
        with progress_bar(options.progress):
            searching = isinstance(self.init, str) and self.init == "k-means++"
            model, self.labels_ = (
                fit_dataset(dataset, k) if searching else self._classic(dataset, X)
            )
        if not (isinstance(self.init, str) or callable(self.init)):
            warn_of_restarts(model)
        found = model.k
        if found < k:
            message = f"Number of distinct clusters ({found}) found smaller than n_clusters ({k})."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        self.n_features_in_, self._n_features_out, self._model = dataset.d, k, model
        self.cluster_centers_ = self._published(_float_type(dataset.source.header.values))
        self.inertia_, self.n_iter_ = model.cost, min(model.steps, self.max_iter)
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        return self.fit(X, sample_weight=sample_weight).labels_

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        return self.fit(X, sample_weight=sample_weight).transform(X)

    def _classic(self, dataset: Dataset, X: Any) -> tuple[Model, Any]:
        """The best of `n_init` runs of Lloyd's iteration."""
        k, drawn = int(self.n_clusters), callable(self.init) or isinstance(self.init, str)
        if drawn and not dataset.source.in_memory:
            advice = "use the default or an array of centres"
            raise ValueError(f"init={self.init!r} needs the data in memory; {advice}")
        chance, tolerance = check_random_state(self.random_state or 0), 0.0
        if self.tol:
            whole = fit_dataset(dataset, 1, labelled=False)[0]
            variance = whole.cost / whole.weights.sum() / dataset.d
            tolerance = self.tol * float(np.nan_to_num(variance))

        def run() -> tuple[Model, Any]:
            centers = self.init(X, k, random_state=chance) if callable(self.init) else self.init
            if isinstance(self.init, str):
                weights = dataset.source.whole().weights
                odds = np.ones(X.shape[0]) if weights is None else weights / weights.max() + 1e-300
                centers = X[chance.choice(X.shape[0], size=k, replace=False, p=odds / odds.sum())]
            start = dataset.start_from(centers, k)
            return fit_dataset(
                dataset, k, start._replace(stopping=Stopping(self.max_iter, shift=tolerance))
            )

        runs = (RANDOM_STARTS if isinstance(self.n_init, str) else self.n_init) if drawn else 1
        return min((run() for _ in range(runs)), key=lambda fitted: fitted[0].costs.sum())

    def _padded(self, found: int) -> Array:
        """Indices that repeat the last cluster up to `n_clusters`."""
        return np.minimum(np.arange(self._n_features_out), found - 1)

    def _published(self, dtype: Any) -> Array:
        return self._model.centers[self._padded(len(self._model.sizes))].astype(dtype)

    def _rows(self, X: Any) -> NewRows:
        if "_model" not in vars(self):
            check_is_fitted(self)
        X = self._checked(X, reset=False)
        model = self._model
        centers = np.asarray(self.cluster_centers_)
        if not np.array_equal(centers, self._published(centers.dtype)):  # programs do reorder them
            points, unknown = centers.astype(np.float64), np.zeros(len(centers))
            totals = unknown.astype(np.int64), unknown, unknown
            model = CentreModel(model.spec, points, points, *totals, False, True, 0, 0 * points)
        return NewRows(model, X, None)

    def predict(self, X: Any) -> Labels:
        return self._rows(X).labels()

    def transform(self, X: Any) -> Array:
        """The Euclidean distance from each row to each of the `n_clusters` centres."""
        rows = self._rows(X)
        distances = rows.all_distances(_float_type(rows.source.header.values))
        found = distances.shape[1]
        return distances if found >= self._n_features_out else distances[:, self._padded(found)]

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The opposite of the cost of X under the fitted centres."""
        costs: Floats = self._rows(X).costs()[1]
        weights = read_weights(_per_row(sample_weight, costs), len(costs))
        return -float(costs.sum() if weights is None else (costs * weights).sum())


def _float_type(values: Any) -> Any:
    return np.float32 if values.dtype == np.float32 else np.float64


def _per_row(weights: Any, rows: Any) -> Any:
    """scikit-learn lets one number stand for every row's weight."""
    if not isinstance(weights, numbers.Real):
        return weights
    return np.full(len(rows) if is_dask(rows) else rows.shape[0], weights)
