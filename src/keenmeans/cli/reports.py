"""What the commands print, as text and as JSON."""

import itertools
import json
import os
import shlex
import sys
from collections.abc import Sequence
from typing import Any, TextIO

import numpy as np
from pyarrow import compute as pc

from ..base.arrays import Floats
from ..base.places import as_place
from ..model.models import CentreModel, CutModel, Model
from ..objectives import SQUARED
from ..present.legends import class_ranges
from ..present.summary import Spelling, distance_fields, goodness_of_fit, size_columns, summarise
from ..present.text import feature_kinds, feature_names, plain_value, text_table, wrapped
from .messages import flag_of
from .picking import NOT_ASKED, Picked
from .settings import Outputs
from .tables.cell_text import jsonable

DOMINANT = 0.9  # the share of the variance, or of the rows, that earns a hint
MOST_CODES = 6
MOST_NAMES = 24


def _listed(names: list[str]) -> str:
    return ", ".join(names[:MOST_NAMES]) + (
        f" and {len(names) - MOST_NAMES:,} more" if len(names) > MOST_NAMES else ""
    )


def shell_word(text: str) -> str:
    """As this system's shell takes it. cmd.exe knows only double quotes."""
    if os.name != "nt" or shlex.quote(text) == text:
        return shlex.quote(text)
    return '"' + text.replace('"', '""') + '"'


def spelling_for(picked: Picked) -> Spelling | None:
    """Of the option in a hint on outliers, which data too large for the memory cannot take."""
    return flag_of if picked.source.in_memory else None


def summary_of(model: Model, picked: Picked, new_data: Any = None) -> str:
    return str(summarise(model, new_data, spelling_for(picked)))


def _excluding(names: list[str]) -> str:
    """A name with a comma must be given alone."""
    lists = [",".join(name for name in names if "," not in name), *(x for x in names if "," in x)]
    return " ".join(f"--exclude {shell_word(own)}" for own in lists if own)


def hints(model: Model, picked: Picked, chosen_by_user: bool) -> list[str]:
    found = _hints_on_the_fit(model, picked, chosen_by_user)
    if names := picked.suspects:
        option = _excluding(names[:MOST_NAMES])
        found.insert(0, f"Hint: {_listed(names)} may only name the rows; if so, pass {option}")
    return found


def per_cent_notes(model: Model, picked: Picked) -> list[str]:
    """A workbook holds 12% as 0.12, and text as 12. Say if the model has seen the other form."""
    cells, notes = picked.cells, []
    for column, i, values in zip(model.columns, picked.columns, picked.sample.T, strict=False):
        values = np.abs(values[np.isfinite(values) & (values != 0)])
        if column.kind != "" or model.spec.transform.unit or not len(values):
            continue
        usual, given = (
            np.average(np.abs(model.centers[:, column.features.start]), weights=model.sizes),
            values.mean(),
        )
        has_signs = cells.is_text(i) and bool(
            pc.any(pc.match_substring(cells.cells[i], "%")).as_py()
        )
        is_fraction = cells.sheet.kind == "xlsx" and not has_signs and values.max() <= 10
        if (has_signs and given > 10 * usual) or (is_fraction and 10 * given < usual):
            notes.append(
                f"column {column.name!r} is about {given:.3g} here and {usual:.3g} in the model; "
                "12% is 12 in text and 0.12 in a workbook, so use the form that was fitted"
            )
    return notes


def _hints_on_the_fit(model: Model, picked: Picked, chosen_by_user: bool) -> list[str]:
    spec, found = model.spec, []
    names, sample = spec.columns or (), picked.sample
    if len(names) == 2 and not spec.objective.globe and (order := as_place(names)):
        option = f"--objective geographic --columns {shell_word(','.join(order))}"
        return [f"Hint: these look like places on the globe; if so, pass {option}"]
    if spec.has_categories and spec.transform.deviation is None and len(names) > 1:
        return ["Hint: categories count for little beside large numbers; try --scale"]
    if spec.objective == SQUARED and not spec.time and not spec.has_categories:
        if isinstance(model, CentreModel) and len(names) > 1 and spec.transform.deviation is None:
            variances = model.spreads(model.scatter)[1]
            if variances.max() > DOMINANT * variances.sum():
                name, share = names[variances.argmax()], variances.max() / variances.sum()
                hint = f"{name} holds {share:.1%} of the variance, so it alone decides"
                found.append(f"Hint: {hint}; try --scale")
        share = model.sizes.max() / model.sizes.sum()
        lopsided = model.k > 1 and share > (DOMINANT if model.k < 4 else 0.8)
        if lopsided and not spec.transform.log and not (sample <= -1).any():
            hint = f"one cluster holds {share:.1%} of the rows"
            found.append(f"Hint: {hint}; if the values are skewed, try --log")
    codes = []
    for name, column in zip(
        names, sample.T if 1 < len(names) < 200 and not chosen_by_user else (), strict=False
    ):
        levels = np.unique(column[~np.isnan(column)])
        if 1 < len(levels) <= min(MOST_CODES, len(column) / 10) and not (levels % 1).any():
            codes.append(name)
    if codes and len(codes) < min(len(names), MOST_NAMES):
        subject = "looks like a category code" if len(codes) == 1 else "look like category codes"
        option = _excluding(codes)
        found.append(f"Hint: {', '.join(codes)} {subject}; if so, pass {option}")
    return found


def fit_fields(model: Model) -> dict[str, Any]:
    kinds, weights = feature_kinds(model), model.all_weights.tolist()

    def listed(table: Floats) -> list[list[Any]]:
        return (
            [list(map(plain_value, row, kinds)) for row in table.tolist()]
            if any(kinds)
            else list(table.tolist())
        )

    fields = {
        "k": model.k,
        "cost": model.cost,
        "optimal": bool(model.optimal),
        "converged": bool(model.converged),
        "sizes": model.sizes.tolist(),
        "weights": weights,
        "weight_shares": [weight / whole for whole in [sum(weights)] for weight in weights],
        "centers": listed(model.centers),
    }
    fields |= distance_fields(model)
    fields |= {} if model.trimming is None else {"outliers": model.trimming.sizes.tolist()}
    fields |= {} if model.means is None else {"means": listed(model.means)}
    fields |= {"features": feature_names(model)} if model.spec.transform.shares else {}
    return fields | ({"names": list(model.names)} if model.names else {})


def legend(model: CutModel, edges: Floats, rounded: bool) -> tuple[str, dict[str, Any]]:
    """The classes as text and as fields."""
    (_, names), (_, counts), *shares = ((title, texts[:-1]) for title, texts in size_columns(model))
    starts, ends = class_ranges(model, edges if rounded else None)
    table = text_table(
        [("class", names), ("from", starts), ("to", ends), ("count", counts), *shares]
    )
    fit, after = goodness_of_fit(model), " (after log)" * bool(model.spec.transform.log)
    breaks = [plain_value(edge, model.spec.time) for edge in edges]
    return f"{table}\n\nGoodness of variance fit{after}: {fit:.4f}", {
        "breaks": breaks,
        "counts": model.sizes.tolist(),
        "gvf": fit,
    }


def input_lines(picked: Picked, used: int) -> list[str]:
    """What became of the input, of whose rows so many were `used`."""
    reasons = itertools.pairwise([*picked.left_out.values(), None])
    left_out = [
        name if why == following == NOT_ASKED else f"{name} ({why})"
        for name, (why, following) in zip(picked.left_out, reasons, strict=True)
    ]
    return [f"Left out: {_listed(left_out)}"] * bool(left_out) + _row_notes(picked, used)


def _row_notes(picked: Picked, used: int) -> list[str]:
    sheet, lines = picked.sheet, []
    if (missing := sheet.rows - int(used) - sum(sheet.aside.values())) > 0:
        names = _listed(
            [name for name in sheet.names if name in picked.holed] or sorted(picked.holed)
        )
        where = f" in {names}" if names else ""
        lines.append(f"Skipped {missing:,} of {sheet.rows:,} rows for missing values{where}.")
    return lines + sheet.notes


def report(
    outputs: Outputs,
    picked: Picked,
    used: int,
    text: str,
    fields: dict[str, Any],
    tips: Sequence[str] = (),
) -> None:
    """Print a result, and what became of the input."""
    sheet, stream = picked.sheet, sys.stderr if outputs.table == "-" else sys.stdout
    names = [sheet.names[i] for i in dict.fromkeys(picked.columns)]
    if outputs.as_json:
        notes = list(
            dict.fromkeys([*fields.get("notes", ()), *_row_notes(picked, used), *sheet.warnings])
        )
        fields |= {"columns": names, "left_out": list(picked.left_out), "reasons": picked.left_out}
        fields |= {
            "rows": sheet.rows,
            "skipped": sheet.rows - int(used),
            "notes": notes,
            "hints": list(tips),
        }
        try:
            print(json.dumps(fields, allow_nan=False), file=stream)
        except ValueError:
            print(json.dumps(jsonable(fields)), file=stream)
        return
    lines = [f"Columns used: {_listed(names)}", *input_lines(picked, used), *tips]
    whole = "\n".join([text, "", *(wrapped(line, "  ") for line in lines)])
    show(whole, stream)


def show(text: str, stream: TextIO) -> None:
    encoding = stream.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream)
