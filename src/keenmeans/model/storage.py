"""Models as fields. docs/model-format.md describes the format."""

import os
from typing import Any

import numpy as np

from ..base.arrays import Array, Floats
from ..base.checks import one_of, positive_integer
from ..base.times import DURATION, TIME
from ..data.levels import Category
from ..data.spec import Spec
from ..data.table import Kind
from ..distance.routing import Routing
from ..objectives import OBJECTIVES
from ..transform import RARE, UNSEEN, Transform
from .consistency import contradiction_in
from .fields import MODEL_FORMAT, numbers_in, optional_numbers, read_fields, texts_in, write_fields
from .limits import Limits, read_limits
from .models import CentreModel, CutModel, Model
from .pins import Pins
from .trimming import Trimming, read_outliers

_CUT_FIELDS = "lows", "highs", "limits"


def spec_fields(spec: Spec) -> dict[str, Any]:
    transform = spec.transform
    categories = [kind if isinstance(kind, Category) else Category(()) for kind in spec.kinds]
    return {
        "objective": spec.objective.name,
        "missing": spec.missing,
        "columns": spec.columns,
        "flat": spec.flat,
        "kinds": [kind.levels if isinstance(kind, Category) else kind for kind in spec.kinds],
        "ordered": [own.middle if own.is_ordered else None for own in categories],
        "rare": [own.rare for own in categories],
        "shares": [None if own is None else own.tolist() for own in transform.shares],
        "fill": spec.fill,
        "log": transform.log,
        "offsets": transform.offsets,
        "mean": transform.mean,
        "deviation": transform.deviation,
        "importance": transform.importance,
    }


def _limit_fields(model: Model) -> dict[str, Any]:
    balance, *sizes, _ = model.size_limits or Limits(None, None, None)
    least, most = (None if own is None else np.broadcast_to(own, model.k) for own in sizes)
    pins = model.pins if isinstance(model, CentreModel) else None
    fields = {"balance": balance, "min_size": least, "max_size": most}
    return fields | {"pins": pins and pins.points, "pin_labels": pins and pins.labels}


def _read_limits(fields: dict[str, Any], weights: Floats, rows: float) -> Limits | None:
    k = len(weights)
    if fields["version"] > 2:
        sizes = (
            None if fields[name] is None else numbers_in(fields, name, (k,), total=True)
            for name in ("min_size", "max_size")
        )
        return read_limits(fields["balance"], *sizes)
    if (shares := optional_numbers(fields, "bounds", (2, k))) is None:
        return None
    if np.ptp(shares) * rows <= 1.01:
        return Limits(0.0, None, None)
    least, most = shares * weights.sum() * [[1 - 1e-12], [1 + 1e-12]]
    return Limits(None, least, np.where(shares[1] < 1, most, np.inf))


def _read_pins(fields: dict[str, Any], shape: tuple[int, int]) -> Pins | None:
    if fields["pins"] is None and fields["pin_labels"] is None:
        return None
    count = len(fields["pin_labels"])
    labels = numbers_in(fields, "pin_labels", (count,))
    if not np.isin(labels, np.arange(shape[0])).all() or fields["prices"] is None:
        raise ValueError("'pin_labels' must be those of clusters with prices")
    return Pins(numbers_in(fields, "pins", (count, shape[1])), labels.astype(np.int32))


def _read_routing(fields: dict[str, Any], d: int) -> Routing | None:
    if fields["middles"] is None and fields["margin"] is None:
        return None
    if (
        fields["prices"] is not None
        or not (margin := float(numbers_in(fields, "margin", ()).item())) >= 0
    ):
        raise ValueError("'margin' must not be negative, and does not go with 'prices'")
    return Routing(numbers_in(fields, "middles", (max(len(fields["middles"]), 1), d)), margin)


def _trimming_fields(trimming: Trimming | None) -> dict[str, Any]:
    if trimming is None:
        return {"outliers": None}
    return {
        "outliers": trimming.asked,
        "reach": trimming.reach if trimming.reach < np.inf else "inf",
        "outlier_sizes": trimming.sizes,
        "outlier_weights": trimming.weights,
    }


def _read_trimming(fields: dict[str, Any], sizes: Floats) -> Trimming | None:
    if fields["outliers"] is None:
        return None
    counts, weights = (
        numbers_in(fields, name, sizes.shape, total=True)
        for name in ("outlier_sizes", "outlier_weights")
    )
    if np.any((counts > sizes) | (counts % 1 > 0)):
        raise ValueError("'outlier_sizes' must be whole numbers within 'sizes'")
    reach = float(numbers_in(fields, "reach", (), total=True).item())
    return Trimming(read_outliers(fields["outliers"]), reach, counts.astype(np.int64), weights)


def _are_centers(transform: Transform) -> bool:
    """Whether the points are the centres as published."""
    return not (transform.log or transform.globe or transform.deviation is not None)


def save_model(model: Model, path: str | os.PathLike[str]) -> None:
    spec, routing = model.spec, model.routing if isinstance(model, CentreModel) else None
    fields = spec_fields(spec) | {
        "optimal": bool(model.optimal),
        "converged": bool(model.converged),
        "steps": model.steps,
        "names": model.names,
        "sizes": model.sizes,
        "weights": model.weights,
        "costs": model.costs,
        **_limit_fields(model),
        **_trimming_fields(model.trimming),
        "kilometres": model.kilometres,
        "centers": model.centers,
        "means": model.means,
        "points": None if _are_centers(spec.transform) else model.points,
        "middles": routing and routing.middles,
        "margin": routing and routing.margin,
    }
    own: tuple[Array | None, ...] = ()
    if isinstance(model, CutModel):
        own = model.costs[:, None], None, model.lows, model.highs, model.limits[:-1]
    elif isinstance(model, CentreModel):
        own = model.scatter * spec.objective.scatter_share, model.prices, None, None, None
    write_fields(
        MODEL_FORMAT, fields | dict(zip(("errors", "prices", *_CUT_FIELDS), own, strict=True)), path
    )


def _for_each_kind(fields: dict[str, Any], name: str, blank: Any) -> list[Any]:
    """An empty list says nothing of any column."""
    count = len(fields["kinds"])
    if type(fields[name]) is not list or len(fields[name]) not in (0, count):
        raise ValueError(f"{name!r} must be a list as long as 'kinds'")
    return list(fields[name] or [blank] * count)


def _read_kind(kind: Any, shares: Any, middle: Any, rare: Any) -> tuple[Kind, Floats | None]:
    if not (type(kind) is list and kind and all(type(x) in (str, bool, int, float) for x in kind)):
        one_of("a column's kind", kind, ("", TIME, DURATION))
        return kind, None
    if middle is None:
        keys = texts_in({"rare": rare}, "rare", len(rare)) or ()
        own = numbers_in({"shares": shares}, "shares", (len(kind),))
        unknown = RARE if own.sum() < 1 - 1e-9 and not keys else UNSEEN
        return Category(tuple(kind), rare=keys, unknown=unknown), own
    if type(middle) not in (int, float) or not 0 <= middle <= len(kind):
        raise ValueError("'ordered' has a place that is not among the levels")
    return Category(tuple(kind), True, middle=middle), None


def _read_kinds(fields: dict[str, Any]) -> tuple[tuple[Kind, ...], tuple[Floats | None, ...]]:
    if type(fields["kinds"]) is not list:
        raise ValueError("'kinds' must be a list")
    blanks: dict[str, Any] = {"shares": None, "ordered": None, "rare": []}
    others = [_for_each_kind(fields, name, blank) for name, blank in blanks.items()]
    pairs = list(map(_read_kind, fields["kinds"], *others))
    kinds, shares = tuple(kind for kind, _ in pairs), tuple(own for _, own in pairs)
    return kinds, shares * any(own is not None for own in shares)


def _optional_positives(fields: dict[str, Any], name: str, count: int) -> Floats | None:
    if (values := optional_numbers(fields, name, (count,))) is not None and values.min() <= 0:
        raise ValueError(f"{name!r} must be positive")
    return values


def read_spec(fields: dict[str, Any], features: int) -> Spec:
    one_of("objective", fields["objective"], OBJECTIVES)
    one_of("missing", fields["missing"], ("raise", "skip", "impute"))
    one_of("flat", fields["flat"], (True, False))
    (kinds, shares) = _read_kinds(fields)
    log = fields["log"]
    objective = OBJECTIVES[fields["objective"]]
    d = len(kinds) or features
    if type(log) is list and log and all(type(f) is int and 0 <= f < d for f in log):
        log = tuple(sorted(set(log)))
    else:
        one_of("log", log, (True, False))
    transform = objective.row_map(log)._replace(
        shares=shares,
        offsets=_optional_positives(fields, "offsets", d),
        importance=_optional_positives(fields, "importance", d),
    )
    if transform.starts(d)[-1] != features or (objective.globe and d != 2):
        raise ValueError(f"its centres have {features} values, which do not go with its columns")
    transform = transform._replace(
        mean=optional_numbers(fields, "mean", (features,)),
        deviation=_optional_positives(fields, "deviation", features),
    )
    if features > 1 and (fields["flat"] or fields.get("limits") is not None):
        raise ValueError(f"it has {features} columns, but settings that are for one")
    fill = optional_numbers(fields, "fill", (d,))
    if (fill is None) == (fields["missing"] == "impute"):
        raise ValueError("'fill' does not go with 'missing'")
    return Spec(
        objective,
        fields["missing"],
        transform,
        fields["flat"],
        texts_in(fields, "columns", d),
        kinds,
        fill,
    )


def read_model(fields: dict[str, Any]) -> Model:
    k, features = len(fields["sizes"]), len(fields["centers"][0])
    spec = read_spec(fields, features)
    centers = numbers_in(fields, "centers", (k, max(features, 1)))
    shape = (k, 3 if spec.objective.globe else features)
    sizes = numbers_in(fields, "sizes", (k,))
    if np.any((sizes < 1) | (sizes % 1 > 0) | (sizes > 2**62)):
        raise ValueError("'sizes' must be positive integers")
    are_centers = _are_centers(spec.transform) and fields["points"] is None
    points = centers if are_centers else numbers_in(fields, "points", shape)
    weights, costs = (numbers_in(fields, name, (k,), total=True) for name in ("weights", "costs"))
    errors = numbers_in(fields, "errors", shape, total=True)
    if spec.transform.is_identity and fields["points"] is not None:
        raise ValueError("it has 'points', but no transform")
    for flag in "optimal", "converged":
        one_of(flag, fields[flag], (True, False))
    ending = fields["optimal"], fields["converged"], positive_integer("'steps'", fields["steps"])
    shared = spec, centers, points, sizes.astype(np.int64), weights, costs, *ending
    prices = optional_numbers(fields, "prices", (k,))
    if all(fields[name] is None for name in _CUT_FIELDS):
        model: Model = CentreModel(
            *shared,
            errors / spec.objective.scatter_share,
            prices=prices,
            pins=_read_pins(fields, shape),
            routing=_read_routing(fields, shape[1]),
        )
    else:
        lows, highs = numbers_in(fields, "lows", (k,)), numbers_in(fields, "highs", (k,))
        model = CutModel(
            *shared, lows, highs, np.append(numbers_in(fields, "limits", (k - 1,)), np.inf)
        )
    model.means = optional_numbers(fields, "means", centers.shape)
    model.names = texts_in(fields, "names", k)
    model.size_limits = _read_limits(fields, weights, sizes.sum())
    model.kilometres = optional_numbers(fields, "kilometres", (2, k))
    model.trimming = _read_trimming(fields, sizes)
    if cause := contradiction_in(model, errors):
        raise ValueError(cause)
    return model


def load_model(path: str | os.PathLike[str]) -> Model:
    model: Model = read_fields(path, {MODEL_FORMAT: read_model})
    return model
