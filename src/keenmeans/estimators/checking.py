"""scikit-learn's checks, skipped where their outcome is plain: they would outlast a small fit."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.utils import validation

from ..data.reals import unmasked
from ..native.cores import available_cores

_PLAIN = int, float, str, bool, type(None)
_FLOAT_TYPES = np.dtype(np.float64), np.dtype(np.float32)
_ACCEPTED: dict[type, tuple[Any, ...]] = {}


def check_parameters(estimator: Any, names: Iterable[str]) -> None:
    values = tuple((type(value), value) for value in map(vars(estimator).get, names))
    is_plain = all(kind in _PLAIN for kind, _ in values)
    if not is_plain or _ACCEPTED.get(type(estimator)) != values:
        estimator._validate_params()
        if is_plain:
            _ACCEPTED[type(estimator)] = values


def _fitted_floats(X: Any, names: Any) -> Any:
    """The values of a dataframe of floats that has just the fitted columns."""
    if names is None or type(X).__name__ != "DataFrame" or list(X.columns) != names.tolist():
        return None
    from ..data.frames import as_floats

    return as_floats(X, list(range(len(names))), available_cores()) if len(X) else None


def checked_rows(estimator: Any, X: Any, reset: bool, **options: Any) -> Any:
    """`validate_data`, but for values that are not finite, which the fit reports."""
    fields = vars(estimator)
    if not reset and "n_features_in_" not in fields:
        validation.check_is_fitted(estimator)
    if not reset and (values := _fitted_floats(X, fields.get("feature_names_in_"))) is not None:
        return values
    is_plain = type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype in _FLOAT_TYPES
    if (
        not is_plain
        or "feature_names_in_" in fields
        or not (reset or X.shape[1] == fields["n_features_in_"])
    ):
        refuse_times(X if hasattr(X, "shape") else np.asarray(X[:1] if isinstance(X, list) else 0))
        return validation.validate_data(
            estimator, unmasked(X), reset=reset, ensure_all_finite=False, **options
        )
    estimator.n_features_in_ = X.shape[1]
    return X


def refuse_times(X: Any) -> None:
    """scikit-learn would take their ticks for numbers, whatever their unit, and NaT too."""
    dtypes = getattr(X, "dtypes", None)
    for dtype in dtypes if hasattr(dtypes, "__iter__") else [getattr(X, "dtype", None)]:  # type: ignore[union-attr]
        if getattr(dtype, "kind", "") in ("M", "m") or str(dtype).startswith(("Date", "Duration")):
            raise TypeError(
                f"X holds {dtype} values; turn them into numbers, or use keenmeans.cluster"
            )
