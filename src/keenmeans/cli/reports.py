"""What the commands print, as text and as JSON."""

import json
import math
import shlex
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..model.models import CentreModel, CutModel, Model
from ..objectives import SQUARED
from ..present.text import plain_value, printable, shown_values, text_table
from .picking import Picked
from .settings import Outputs

DOMINANT = 0.9  # the share of the variance, or of the rows, that earns a hint
MOST_CODES = 6
MOST_NAMES = 24


def _listed(names: list[str]) -> str:
    return ", ".join(names[:MOST_NAMES]) + (
        f" and {len(names) - MOST_NAMES:,} more" if len(names) > MOST_NAMES else ""
    )


def hints(model: Model, picked: Picked, chosen_by_user: bool) -> list[str]:
    spec, found = model.spec, []
    names, sample = spec.columns or (), picked.sample
    if spec.objective == SQUARED and not spec.time:
        if isinstance(model, CentreModel) and len(names) > 1 and spec.transform.mean is None:
            variances = model.spreads(model.scatter)[1]
            if variances.max() > DOMINANT * variances.sum():
                name, share = names[variances.argmax()], variances.max() / variances.sum()
                hint = f"{name} holds {share:.1%} of the variance, so it alone decides"
                found.append(f"Hint: {hint}; try --scale.")
        share = model.sizes.max() / model.sizes.sum()
        lopsided = model.k > 1 and share > (DOMINANT if model.k < 4 else 0.8)
        if lopsided and not spec.transform.log and not (sample <= -1).any():
            hint = f"one cluster holds {share:.1%} of the rows"
            found.append(f"Hint: {hint}; if the values are skewed, try --log.")
    codes = []
    for name, column in zip(
        names, sample.T if len(names) > 1 and not chosen_by_user else (), strict=False
    ):
        levels = np.unique(column[~np.isnan(column)])
        if 1 < len(levels) <= min(MOST_CODES, len(column) / 10) and not (levels % 1).any():
            codes.append(name)
    if codes and len(codes) < min(len(names), MOST_NAMES):
        subject = "looks like a category code" if len(codes) == 1 else "look like category codes"
        option = f"--exclude {shlex.quote(','.join(codes))}"
        found.append(f"Hint: {', '.join(codes)} {subject}; if so, pass {option}")
    return found


def fit_fields(model: Model) -> dict[str, Any]:
    time = model.spec.time
    return {
        "k": len(model.sizes),
        "cost": model.cost,
        "optimal": bool(model.optimal),
        "converged": bool(model.converged),
        "sizes": model.sizes.tolist(),
        "centers": [[plain_value(value, time) for value in center] for center in model.centers],
    }


def legend(
    model: CutModel, edges: list[float], rounded: bool
) -> tuple[str, dict[str, Any], list[str]]:
    """The classes as text, as fields, and each one's range in words."""
    lows, highs, time, sizes = model.lows, model.highs, model.spec.time, model.sizes
    variance = float(model.spreads(model.costs[:, None])[1][0])
    fit = 1 - float(model.cost / model.weights.sum()) / variance if variance else 1.0
    ends = [*edges[:-1], *edges[1:]] if rounded else [*lows.tolist(), *highs.tolist()]
    texts = shown_values(ends, True) if time else [f"{end:,.15g}" for end in ends]
    columns = [
        ("class", [str(j) for j in range(len(sizes))]),
        ("from", texts[: len(sizes)]),
        ("to", texts[len(sizes) :]),
        ("count", [f"{size:,}" for size in sizes]),
        ("share", [f"{share:.1%}" for share in sizes / sizes.sum()]),
    ]
    after = " (after log)" * model.spec.transform.log
    text = f"{text_table(columns)}\n\nGoodness of variance fit{after}: {fit:.4f}"
    breaks = [plain_value(edge, time) for edge in edges]
    ranges = list(map("{} to {}".format, texts[: model.k], texts[model.k :]))
    return text, {"breaks": breaks, "counts": sizes.tolist(), "gvf": fit}, ranges


def _strict(value: Any) -> Any:
    """JSON has no infinity or NaN, so those become null."""
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def report(
    outputs: Outputs,
    picked: Picked,
    used: int,
    text: str,
    fields: dict[str, Any],
    tips: Sequence[str] = (),
) -> None:
    """Print a result, and what became of the input, of whose rows so many were `used`."""
    sheet = picked.sheet
    names, skipped = [sheet.names[i] for i in picked.columns], sheet.rows - int(used)
    lines = [f"Columns used: {_listed(names)}"]
    if left_out := [f"{name} ({why})" for name, why in picked.left_out.items()]:
        lines.append(f"Left out: {_listed(left_out)}")
    if skipped:
        lines.append(f"Skipped {skipped:,} of {sheet.rows:,} rows for missing values.")
    fields |= {"columns": names, "left_out": list(picked.left_out)}
    fields |= {"rows": sheet.rows, "skipped": skipped}
    stream = sys.stderr if outputs.table == "-" else sys.stdout
    if outputs.as_json:
        print(json.dumps(_strict(fields)), file=stream)
        return
    whole = "\n".join([text, "", *map(printable, [*lines, *sheet.notes, *tips])])
    encoding = stream.encoding or "utf-8"
    print(whole.encode(encoding, "backslashreplace").decode(encoding), file=stream)
