"""`KMeans`, a stand-in for scikit-learn's."""

import numbers
import warnings
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np

from ..base.arrays import Array, Floats, Labels
from ..base.extras import needing
from ..base.places import check_longitude_first
from ..data.importance import factors_for, read_importance
from ..data.opening import is_large_file
from ..data.sources import UNORDERED
from ..data.table import Table, is_dask
from ..data.weights import check_alignment, read_weights
from ..fit.dataset import Dataset, start_from
from ..fit.options import read_options
from ..fit.refusals import DRAWING, refuse
from ..fit.routes import fit_dataset, fit_freely, warn_of_missed_limits, warn_of_restarts
from ..lloyd.loop import Stopping
from ..model.models import Model
from ..model.queries import NewRows
from ..native.cores import threads_for
from ..native.progress import progress_bar
from ..objectives import OBJECTIVES
from ..search.efforts import PUBLIC_EFFORTS

with needing("sklearn", "keenmeans.KMeans"):
    from sklearn import base
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.utils import check_random_state
    from sklearn.utils._param_validation import Interval, StrOptions
    from sklearn.utils.metaestimators import available_if
    from sklearn.utils.validation import check_is_fitted, validate_data

    from .batches import Batches, at_centers
    from .checking import check_parameters, checked_rows

THOROUGH_FROM = 5  # restarts asked for
RANDOM_STARTS = 10
_RESULTS = "_model", "cluster_centers_", "inertia_", "n_iter_", "labels_"
_OPTIONS = "objective", "balance", "min_size", "max_size", "approximate", "outliers"
_MIXINS = base.ClassNamePrefixFeaturesOutMixin, base.TransformerMixin, base.ClusterMixin


def _can_stream(estimator: "KMeans") -> bool:
    is_unlimited = estimator.min_size is None and estimator.max_size is None
    return is_unlimited and not (estimator.balance or estimator.outliers)


class KMeans(*_MIXINS, base.BaseEstimator):  # type: ignore[misc]
    """k-means with scikit-learn's parameters, attributes and methods, and a better search.

    With init="k-means++" it runs `keenmeans.cluster`: exact on one feature, and otherwise the
    search at `effort`, which `n_init` of 5 or more raises to "thorough". With init="random", an
    array or a callable, it runs Lloyd's iteration under `n_init`, `max_iter` and `tol`.
    `random_state=None` repeats. `copy_x` and `algorithm` change nothing. `partial_fit` adds a
    batch to a `keenmeans.Stream`, which is fitted when a result is next read.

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
        "effort": [StrOptions(set(PUBLIC_EFFORTS))],
        "objective": [StrOptions(set(OBJECTIVES))],
        "balance": ["boolean", Interval(numbers.Real, 0, None, closed="left")],
        "min_size": [numbers.Real, "array-like", None],
        "max_size": [numbers.Real, "array-like", None],
        "outliers": [Interval(numbers.Real, 0, None, closed="left"), None],
        "importance": [Mapping, "array-like", None],
        "approximate": ["boolean"],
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
        balance: bool | float = False,
        min_size: Any = None,
        max_size: Any = None,
        outliers: float | None = None,
        importance: Any = None,
        approximate: bool = False,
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
        self.balance = balance
        self.min_size = min_size
        self.max_size = max_size
        self.outliers = outliers
        self.importance = importance
        self.approximate = approximate

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _checked(self, X: Any, reset: bool) -> Any:
        if self.objective == "geographic" and (reset or "feature_names_in_" not in vars(self)):
            check_longitude_first(list(map(str, getattr(X, "columns", ()))))
        if not (is_dask(X) or is_large_file(X)):
            return checked_rows(self, X, reset, accept_sparse="csr")
        if X.ndim == 2:  # the values are checked piece by piece
            header = X._meta if hasattr(X, "columns") else np.empty((0, X.shape[1]))
            validate_data(self, header, reset=reset, skip_check_array=True)
        return X

    def _settings(self) -> dict[str, Any]:
        """The parameters as options of `cluster`."""
        seed: Any = self.random_state or 0
        restarts = 0 if isinstance(self.n_init, str) else self.n_init
        return {
            "effort": "thorough" if restarts >= THOROUGH_FROM else self.effort,
            "seed": seed if isinstance(seed, numbers.Integral) else seed.randint(2**31),
            "progress": bool(self.verbose) or None,
            "importance": self._importance(),
        } | {name: getattr(self, name) for name in _OPTIONS}

    def _importance(self) -> Any:
        """By position, as the checked rows have lost their columns' names."""
        if self.importance is None or (names := vars(self).get("feature_names_in_")) is None:
            return self.importance
        header = Table(np.empty((0, len(names))), columns=tuple(names))
        return factors_for(header, read_importance(self.importance))

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        check_parameters(self, self._parameter_constraints)
        check_alignment(X, sample_weight)
        X, k = self._checked(X, reset=True), int(self.n_clusters)
        options = read_options(**self._settings(), threads=threads_for(X, None))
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
        warn_of_missed_limits(model)
        self.__dict__.pop("_batches", None)
        if not dataset.source.has_fixed_order:
            del self.labels_
        self.n_features_in_, self._n_features_out = dataset.d, k
        self._publish(model, _float_type(dataset.source.header.values))
        return self

    def _publish(self, model: Model, dtype: Any) -> None:
        if model.k < (k := self._n_features_out):
            message = (
                f"Number of distinct clusters ({model.k}) found smaller than n_clusters ({k})."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        self._model = model
        self.cluster_centers_ = self._published(dtype)
        self.inertia_, self.n_iter_ = model.cost, min(model.steps, self.max_iter)

    @available_if(_can_stream)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Add a batch to all those before it, or to the clusters of `fit`."""
        fields = self.__dict__
        batches: Batches | None = fields.get("_batches")
        replaced = self._replaced_model()
        if batches is None or replaced is not None:
            check_parameters(self, self._parameter_constraints)
        check_alignment(X, sample_weight)
        X = self._checked(X, reset="_batches" not in fields and "_model" not in fields)
        if batches is None:
            init = None if isinstance(self.init, str) or callable(self.init) else self.init
            batches = Batches(int(self.n_clusters), init, self._settings(), fields.get("_model"))
        if replaced is not None:
            batches = batches.following(replaced, self._settings())
        batches.add(X, _per_row(sample_weight, X))
        self._batches, self._n_features_out = batches, batches.stream.k
        for name in _RESULTS:
            fields.pop(name, None)
        return self

    def __getattr__(self, name: str) -> Any:
        """The results of `partial_fit` are worked out when they are read."""
        if name == "partial_fit":
            raise AttributeError("partial_fit cannot take balance, min_size, max_size or outliers")
        if name == "labels_" and "_model" in vars(self) and "_batches" not in vars(self):
            raise AttributeError(UNORDERED)
        if name not in _RESULTS or "_batches" not in vars(self):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        if name == "labels_":
            self.labels_ = NewRows(self._model, self._batches.last, None).labels()
        else:
            self._publish(self._batches.model(), _float_type(self._batches.last))
        return vars(self)[name]

    @property
    def outliers_(self) -> Array:
        """Whether each row that `fit` had is one of the `outliers`."""
        return self._model.outlier_flags(len(self.labels_))

    def is_outlier(self, X: Any) -> Array:
        """Whether each row is further from its centre than any that `fit` kept."""
        (rows := self._rows(X)).source.check_order()
        return rows.model.is_outlier(rows.placed()[1])

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        return self.fit(X, sample_weight=sample_weight).labels_

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        return self.fit(X, sample_weight=sample_weight).transform(X)

    def _classic(self, dataset: Dataset, X: Any) -> tuple[Model, Any]:
        """The best of `n_init` runs of Lloyd's iteration."""
        k, drawn = int(self.n_clusters), callable(self.init) or isinstance(self.init, str)
        if drawn and not dataset.source.in_memory:
            advice = "use the default or an array of centres"
            refuse("chunks", DRAWING, f"init={self.init!r}", advice)
        chance, tolerance = check_random_state(self.random_state or 0), 0.0
        if self.tol:
            whole = (fit_dataset if self.outliers else fit_freely)(dataset, 1, None)[0]
            variance = whole.cost / whole.weights.sum() / dataset.d
            tolerance = self.tol * float(np.nan_to_num(variance))

        def run() -> tuple[Model, Any]:
            centers = self.init(X, k, random_state=chance) if callable(self.init) else self.init
            if isinstance(self.init, str):
                weights = dataset.source.whole().weights
                odds = np.ones(X.shape[0]) if weights is None else weights / weights.max() + 1e-300
                centers = X[chance.choice(X.shape[0], size=k, replace=False, p=odds / odds.sum())]
            start = start_from(centers, dataset.spec, dataset.d, k)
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

    def _replaced_model(self) -> Model | None:
        """That of `cluster_centers_`, if a program has reordered or replaced them."""
        if (given := vars(self).get("cluster_centers_")) is None or not hasattr(self, "_model"):
            return None
        self.cluster_centers_, centers = given, np.asarray(given)  # reading `_model` may reset them
        published = self._published(centers.dtype)
        return None if np.array_equal(centers, published) else at_centers(self._model, centers)

    def _rows(self, X: Any) -> NewRows:
        if "_model" not in vars(self):
            check_is_fitted(self)
        X = self._checked(X, reset=False)
        return NewRows(self._replaced_model() or self._model, X, None)

    def predict(self, X: Any) -> Labels:
        (rows := self._rows(X)).source.check_order()
        return rows.labels()

    def transform(self, X: Any) -> Array:
        """The Euclidean distance, or on the globe the km, from each row to each centre."""
        rows = self._rows(X)
        distances = rows.all_distances(_float_type(rows.source.header.values))
        if self._model.spec.objective.globe:
            distances = self._model.spec.objective.reported(distances)
        found = distances.shape[1]
        return distances if found >= self._n_features_out else distances[:, self._padded(found)]

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The opposite of the cost of X under the fitted centres. Outliers cost nothing."""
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
