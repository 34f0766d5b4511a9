"""What the commands print, as text and as JSON."""

import json
import math
import shlex
import sys
from typing import Any

import numpy as np

from ..model.models import CentreModel, CutModel, Model
from ..objectives import SQUARED
from ..present.legends import breaks_of
from ..present.summary import Summary
from ..present.text import plain_value, printable, shown_values, text_table
from .picking import Picked
from .settings import Outputs
from .tables.sheet import Sheet

DOMINANT = 0.9  # the share of the variance, or of the rows, that earns a hint
MOST_CODES = 6
MOST_NAMES = 24


def _listed(names: list[str]) -> str:
    return ", ".join(names[:MOST_NAMES]) + (
        f" and {len(names) - MOST_NAMES:,} more" if len(names) > MOST_NAMES else ""
    )


def input_lines(sheet: Sheet, picked: Picked, skipped: int) -> list[str]:
    lines = [f"Columns used: {_listed([sheet.names[i] for i in picked.columns])}"]
    if picked.left_out:
        lines.append(
            f"Left out: {_listed([f'{name} ({why})' for name, why in picked.left_out.items()])}"
        )
    if skipped:
        lines.append(f"Skipped {skipped:,} of {sheet.rows:,} rows for missing values.")
    return lines + sheet.notes


def input_fields(sheet: Sheet, picked: Picked, skipped: int) -> dict[str, Any]:
    return {
        "columns": [sheet.names[i] for i in picked.columns],
        "left_out": list(picked.left_out),
        "rows": sheet.rows,
        "skipped": skipped,
    }


def hints(model: Model, picked: Picked, chosen_by_user: bool) -> list[str]:
    spec, found = model.spec, []
    names, sample = spec.columns or (), picked.sample
    if spec.objective == SQUARED and not spec.time:
        if isinstance(model, CentreModel) and len(names) > 1 and spec.transform.mean is None:
            variances = model.spreads(model.scatter)[1]
            if variances.max() > DOMINANT * variances.sum():
                found.append(
                    f"Hint: {names[variances.argmax()]} holds "
                    f"{variances.max() / variances.sum():.1%} of the variance, so it alone decides; "
                    "try --scale."
                )
        share = model.sizes.max() / model.sizes.sum()
        if (
            len(model.sizes) > 1
            and not spec.transform.log
            and share > (DOMINANT if len(model.sizes) < 4 else 0.8)
            and not (sample <= -1).any()
        ):
            found.append(
                f"Hint: one cluster holds {share:.1%} of the rows; if the values are skewed, "
                "try --log."
            )
    codes = []
    for name, column in zip(
        names, sample.T if len(names) > 1 and not chosen_by_user else (), strict=False
    ):
        levels = np.unique(column[~np.isnan(column)])
        if 1 < len(levels) <= min(MOST_CODES, len(column) / 10) and not (levels % 1).any():
            codes.append(name)
    if codes and len(codes) < min(len(names), MOST_NAMES):
        subject = "looks like a category code" if len(codes) == 1 else "look like category codes"
        found.append(
            f"Hint: {', '.join(codes)} {subject}; if so, "
            f"pass --exclude {shlex.quote(','.join(codes))}"
        )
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


def legend(model: Model, rounded: bool) -> tuple[str, dict[str, Any]]:
    """The classes as text and as fields."""
    assert isinstance(model, CutModel)
    lows, highs, time, sizes = model.lows, model.highs, model.spec.time, model.sizes
    edges = breaks_of(model, rounded).tolist()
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
    text = (
        f"{text_table(columns)}\n\nGoodness of variance "
        f"fit{' (after log)' * model.spec.transform.log}: {fit:.4f}"
    )
    return text, {
        "breaks": [plain_value(edge, time) for edge in edges],
        "counts": sizes.tolist(),
        "gvf": fit,
    }


def summary_text(model: Model) -> str:
    return str(Summary(model, {}))


def _strict(value: Any) -> Any:
    """JSON has no infinity or NaN, so those become null."""
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def report(outputs: Outputs, text: str, lines: list[str], fields: dict[str, Any]) -> None:
    """Print to standard output, unless the table is going there."""
    stream = sys.stderr if outputs.table == "-" else sys.stdout
    if outputs.as_json:
        print(json.dumps(_strict(fields)), file=stream)
        return
    whole = "\n".join([text, "", *map(printable, lines)])
    print(
        whole.encode(stream.encoding or "utf-8", "backslashreplace").decode(
            stream.encoding or "utf-8"
        ),
        file=stream,
    )
