"""`KMeansDiscretizer`: optimal bins for each feature."""

import numbers
from typing import Any, ClassVar, Self

import numpy as np

from ..base.arrays import Array, Floats, plain
from ..base.checks import positive_integer
from ..base.errors import warn
from ..base.extras import needing
from ..data.weights import check_alignment, read_weights
from ..exact.classes import label_values
from ..fit.dataset import Dataset
from ..fit.options import read_options
from ..fit.routes import fit_dataset
from ..model.models import CutModel, Model
from ..native.cores import available_cores
from ..native.threads import parallel_map, spans

with needing("sklearn", "keenmeans.KMeansDiscretizer"):
    from scipy import sparse
    from sklearn import get_config
    from sklearn.base import BaseEstimator, TransformerMixin
    from sklearn.utils import validation
    from sklearn.utils._param_validation import Interval, Options, StrOptions

    from .checking import check_parameters, checked_rows

_FLOATS_OR_NAN = {"dtype": [np.float64, np.float32], "ensure_all_finite": "allow-nan"}


def _edges(model: Model) -> Floats:
    """The extremes and, strictly between the classes where float64 allows, their borders."""
    assert isinstance(model, CutModel)
    lows, highs, limits = model.lows, model.highs, model.limits
    if lows[0] == highs[-1]:
        return np.array([-np.inf, np.inf])
    inner = np.where(limits[:-1] > highs[:-1], limits[:-1], highs[:-1] / 2 + lows[1:] / 2)
    return np.concatenate([lows[:1], np.where(inner > highs[:-1], inner, lows[1:]), highs[-1:]])


class KMeansDiscretizer(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Bins each feature so that the squared error about the bins' means is least.

    It is used like `KBinsDiscretizer`. A missing value stays NaN with encode="ordinal", and has no
    bin set in the one-hot encodings. `inverse_transform` gives the bins' means, `bin_centers_`.

    >>> KMeansDiscretizer(2, encode="ordinal").fit_transform([[1], [2], [9]]).tolist()
    [[0.0], [0.0], [1.0]]
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_bins": [Interval(numbers.Integral, 2, None, closed="left"), "array-like"],
        "encode": [StrOptions({"onehot", "onehot-dense", "ordinal"})],
        "dtype": [Options(type, {np.float64, np.float32}), None],
    }

    def __init__(self, n_bins: Any = 5, *, encode: str = "onehot", dtype: Any = None) -> None:
        self.n_bins = n_bins
        self.encode = encode
        self.dtype = dtype

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _checked(self, X: Any, reset: bool) -> Array:
        checked: Array = checked_rows(self, X, reset, dtype=[np.float64, np.float32])
        if np.isinf(checked).any():
            validation.assert_all_finite(checked, allow_nan=True, input_name="X")
        return checked

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        check_parameters(self, self._parameter_constraints)
        check_alignment(X, sample_weight)
        X = self._checked(X, reset=True)
        n, d = X.shape
        options = read_options(missing="skip", threads=1 if d > 1 else None)
        if np.shape(self.n_bins) not in ((), (d,)):
            raise ValueError(
                f"n_bins must be a number, or one for each of the {d} features, not {self.n_bins!r}"
            )
        wanted = [positive_integer("n_bins", k, least=2) for k in np.broadcast_to(self.n_bins, d)]
        weights = read_weights(sample_weight, n)

        def fit_feature(f: int) -> Model:
            column = np.ascontiguousarray(X[:, f])
            present = n - int(np.isnan(column).sum())
            if not present:
                raise ValueError(f"feature {f} has no values: all are missing")
            dataset = Dataset(column, weights, options)
            return fit_dataset(dataset, min(wanted[f], present), labelled=False)[0]

        models = parallel_map(fit_feature, range(d), available_cores() if n > 2000 else 1)
        self.bin_edges_, self.bin_centers_ = np.empty(d, object), np.empty(d, object)
        for f, model in enumerate(models):
            self.bin_edges_[f], self.bin_centers_[f] = _edges(model), model.centers[:, 0]
        self.n_bins_ = np.array([len(model.sizes) for model in models])
        if short := np.flatnonzero(self.n_bins_ < wanted).tolist():
            warn(f"features {short} have fewer distinct values than n_bins, and a bin for each")
        return self

    def transform(self, X: Any) -> Any:
        if "bin_edges_" not in vars(self):
            validation.check_is_fitted(self)
        X = self._checked(X, reset=False)
        (n, d), dtype = X.shape, self.dtype or X.dtype
        limits = [
            np.append(np.nextafter(edges[1:-1], -np.inf), np.inf) for edges in self.bin_edges_
        ]
        codes = np.empty((n, d), dtype if self.encode == "ordinal" else np.int32)

        def encode_span(span: slice) -> None:
            labels = np.empty((d, span.stop - span.start), np.int32)
            for column, limit, found in zip(X[span].T, limits, labels, strict=True):
                label_values(plain(column), limit, found)
            codes[span] = labels.T

        parallel_map(
            encode_span, spans(n, max(4096, 2**18 // d)), available_cores() if n > 4096 else 1
        )
        missing = np.isnan(X)
        if self.encode == "ordinal":
            codes[missing] = np.nan
            return codes
        codes += np.cumsum(self.n_bins_) - self.n_bins_
        columns, starts = codes.reshape(-1), np.arange(0, n * d + 1, d)
        if missing.any():
            columns, starts = codes[~missing], np.append(0, np.cumsum(d - missing.sum(axis=1)))
        as_array = get_config().get("sparse_interface") == "sparray"
        parts, shape = (np.ones(len(columns), dtype), columns, starts), (n, self.n_bins_.sum())
        hot = (sparse.csr_array if as_array else sparse.csr_matrix)(parts, shape)
        return hot if self.encode == "onehot" else hot.toarray()

    def inverse_transform(self, X: Any) -> Array:
        validation.check_is_fitted(self)
        X = validation.check_array(X, accept_sparse="csc", **_FLOATS_OR_NAN)
        ordinal, ends = self.encode == "ordinal", np.cumsum(self.n_bins_)
        if X.shape[1] != (len(ends) if ordinal else ends[-1]):
            raise ValueError(
                f"X must have {len(ends) if ordinal else ends[-1]} columns, not {X.shape[1]}"
            )
        values = np.empty((X.shape[0], len(ends)), X.dtype)
        for f, centers in enumerate(self.bin_centers_):
            k = len(centers)
            if ordinal:
                numbers_from_1 = np.nan_to_num(X[:, f] + 1)
            else:
                numbers_from_1 = X[:, ends[f] - k : ends[f]] @ np.arange(1, k + 1)
            if numbers_from_1.min() < 0 or numbers_from_1.max() > k:
                raise ValueError(f"feature {f} has codes outside its {k} bins")
            values[:, f] = np.append(np.nan, centers)[numbers_from_1.astype(np.int64)]
        return values

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        validation.check_is_fitted(self)
        names = validation._check_feature_names_in(self, input_features)
        if self.encode != "ordinal":
            counts = zip(names, self.n_bins_, strict=True)
            names = [f"{name}_{float(j)}" for name, k in counts for j in range(k)]
        return np.array(names, object)
