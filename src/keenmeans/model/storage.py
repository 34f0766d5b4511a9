"""Models as JSON or as .npz. docs/model-format.md describes the format."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from ..base.arrays import Array, Floats
from ..base.checks import one_of, positive_integer
from ..base.files import replacing
from ..data.spec import Spec
from ..objectives import OBJECTIVES
from .archive import check_size, read_archive, write_archive
from .consistency import contradiction_in
from .models import CentreModel, CutModel, Model

FORMAT, VERSION = "keenmeans model", 1
_CUT_FIELDS = "lows", "highs", "limits"


def _listed(values: Any) -> Any:
    """Nested lists. JSON has no infinity, so a cost beyond float64 is the string "inf"."""
    if not isinstance(values, np.ndarray):
        return values
    return np.where(np.isinf(values), "inf", values.astype(object)).tolist()


def save_model(model: Model, path: str | os.PathLike[str]) -> None:
    spec = model.spec
    fields = {
        "format": FORMAT,
        "version": VERSION,
        "objective": spec.objective.name,
        "missing": spec.missing,
        "columns": spec.columns,
        "flat": spec.flat,
        "time": spec.time,
        "log": spec.transform.log,
        "mean": spec.transform.mean,
        "deviation": spec.transform.deviation,
        "optimal": bool(model.optimal),
        "converged": bool(model.converged),
        "steps": model.steps,
        "sizes": model.sizes,
        "weights": model.weights,
        "costs": model.costs,
        "centers": model.centers,
        "points": None if spec.transform.is_identity else model.points,
    }
    own: tuple[Array | None, ...] = ()
    if isinstance(model, CutModel):
        own = model.costs[:, None], model.lows, model.highs, model.limits[:-1]
    elif isinstance(model, CentreModel):
        own = model.scatter * spec.objective.scatter_share, None, None, None
    fields |= zip(("errors", *_CUT_FIELDS), own, strict=True)
    with replacing(path) as draft:
        if Path(path).suffix.lower() == ".npz":
            return write_archive(fields, draft)
        lines = [f'  "{name}": {json.dumps(_listed(value))}' for name, value in fields.items()]
        check_size(draft.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8"))
    return None


def _numbers(
    fields: dict[str, Any], name: str, shape: tuple[int, ...], total: bool = False
) -> Floats:
    """A field of this shape. A `total` is not negative, but unlike the rest may be infinite."""
    items = fields[name]
    if isinstance(items, np.ndarray):
        are_numbers = items.dtype.kind in "if"
    else:
        items = np.array(items, object)
        are_numbers = all(type(x) in (int, float) or x == "inf" for x in items.flat)
    if items.shape != shape or not are_numbers:
        raise ValueError(f"{name!r} must be numbers of shape {shape}")
    values: Floats = np.ascontiguousarray(items, np.float64)
    if not np.all(values >= 0 if total else np.isfinite(values)):
        raise ValueError(f"{name!r} has a value that is out of range")
    return values


def _read_spec(fields: dict[str, Any], d: int) -> Spec:
    one_of("objective", fields["objective"], OBJECTIVES)
    one_of("missing", fields["missing"], ("raise", "skip"))
    for flag in ("flat", "time", "log", "optimal", "converged"):
        one_of(flag, fields[flag], (True, False))
    columns = fields["columns"]
    if columns is not None and (type(columns) is not list or [*map(type, columns)] != [str] * d):
        raise ValueError(f"'columns' must be {d} names")
    objective = OBJECTIVES[fields["objective"]]
    transform = objective.row_map(fields["log"])
    if fields["mean"] is not None or fields["deviation"] is not None:
        deviation = _numbers(fields, "deviation", (d,))
        if deviation.min() <= 0:
            raise ValueError("'deviation' must be positive")
        transform = transform._replace(mean=_numbers(fields, "mean", (d,)), deviation=deviation)
    if d > 1 and (fields["flat"] or fields["time"] or fields["limits"] is not None):
        raise ValueError(f"it has {d} columns, but settings that are for one")
    names = tuple(columns) if columns else None
    return Spec(objective, fields["missing"], transform, fields["flat"], names, fields["time"])


def _read_model(fields: dict[str, Any]) -> Model:
    k, d = len(fields["sizes"]), len(fields["centers"][0])
    spec = _read_spec(fields, d)
    centers = _numbers(fields, "centers", (k, max(d, 1)))
    sizes = _numbers(fields, "sizes", (k,))
    if np.any((sizes < 1) | (sizes % 1 > 0) | (sizes > 2**62)):
        raise ValueError("'sizes' must be positive integers")
    points = centers if spec.transform.is_identity else _numbers(fields, "points", (k, d))
    weights, costs = (_numbers(fields, name, (k,), total=True) for name in ("weights", "costs"))
    errors = _numbers(fields, "errors", (k, d), total=True)
    if spec.transform.is_identity and fields["points"] is not None:
        raise ValueError("it has 'points', but no transform")
    ending = fields["optimal"], fields["converged"], positive_integer("'steps'", fields["steps"])
    shared = spec, centers, points, sizes.astype(np.int64), weights, costs, *ending
    if all(fields[name] is None for name in _CUT_FIELDS):
        model: Model = CentreModel(*shared, errors / spec.objective.scatter_share)
    else:
        lows, highs = _numbers(fields, "lows", (k,)), _numbers(fields, "highs", (k,))
        model = CutModel(
            *shared, lows, highs, np.append(_numbers(fields, "limits", (k - 1,)), np.inf)
        )
    if cause := contradiction_in(model, errors):
        raise ValueError(cause)
    return model


def load_model(path: str | os.PathLike[str]) -> Model:
    name = repr(os.fspath(path))
    with open(path, "rb") as file:
        try:
            check_size(os.fstat(file.fileno()).st_size)
            is_archive = file.peek(2).startswith(b"PK")
            fields = read_archive(Path(path)) if is_archive else json.loads(file.read())
        except (ValueError, RecursionError) as error:
            cause = (
                f"it is not valid JSON ({error})"
                if isinstance(error, json.JSONDecodeError)
                else error
            )
            raise ValueError(f"{name} is damaged or is not a keenmeans model: {cause}") from None
    if not isinstance(fields, dict) or str(fields.get("format")) != FORMAT:
        raise ValueError(f"{name} is not a keenmeans model")
    version = fields.get("version")
    if type(version) is int and version > VERSION:
        cause = f"format version {version}, newer than this release reads ({VERSION})"
        raise ValueError(f"{name} has {cause}; upgrade keenmeans")
    try:
        if version != VERSION:
            raise ValueError(f"its format version is {version!r}")
        return _read_model(fields)
    except KeyError as error:
        raise ValueError(f"{name} is damaged: it has no field {error}") from None
    except (ValueError, TypeError, IndexError, OverflowError) as error:
        raise ValueError(f"{name} is damaged: {error}") from None
