"""`Summary`: each cluster in a line."""

from typing import Any

import numpy as np

from ..base.arrays import Array, Floats
from ..model.models import CentreModel, CutModel, Model
from ..model.queries import NewRows
from .text import column_names, html_table, plain_value, shown_values, text_table

MOST_COLUMNS_SHOWN = 8
MOST_TRAITS = 3
LEAST_TRAIT = 0.3  # standard deviations from the overall mean


def standard_scores(model: CentreModel) -> Floats:
    """How many standard deviations each centre is from the overall mean, in each column."""
    offsets, variances = model.spreads(model.scatter)
    with np.errstate(all="ignore"):
        return np.nan_to_num(offsets / np.sqrt(variances), posinf=0.0, neginf=0.0)


def telling_columns(scores: Floats, most: int) -> Array:
    """The columns in which the centres differ most, in their own order."""
    return np.sort(np.argsort(-np.square(scores).sum(axis=0), kind="stable")[:most])


class Summary:
    """Print it, show it in a notebook, or export it with `to_dict`."""

    def __init__(self, model: Model, comparison: dict[str, Array]) -> None:
        self._model, self._comparison = model, comparison
        self._names = column_names(model.spec, model.centers.shape[1])
        self._scores = (
            standard_scores(model) if isinstance(model, CentreModel) else np.zeros((1, 1))
        )

    def _traits(self) -> list[list[str]]:
        order = np.argsort(-np.abs(self._scores), axis=1, kind="stable")[:, :MOST_TRAITS]

        def traits(scores: Floats, columns: Array) -> list[str]:
            marked = columns[np.abs(scores[columns]) >= LEAST_TRAIT]
            return [f"{'high' if scores[f] > 0 else 'low'} {self._names[f]}" for f in marked]

        return list(map(traits, self._scores, order))

    def to_dict(self) -> dict[str, list[Any]]:
        """One list for each field, with one entry for each cluster, as `pandas.DataFrame` takes."""
        model, time = self._model, self._model.spec.time
        fields: dict[str, list[Any]] = {
            "cluster": list(range(len(model.sizes))),
            "size": model.sizes.tolist(),
            "share": (model.sizes / model.sizes.sum()).tolist(),
            "cost": model.costs.tolist(),
        }
        if isinstance(model, CutModel):
            columns = {"center": model.centers[:, 0], "min": model.lows, "max": model.highs}
            for name, values in columns.items():
                fields[name] = [plain_value(value, time) for value in values]
        else:
            fields["center"] = [
                dict(zip(self._names, center, strict=True)) for center in model.centers.tolist()
            ]
            fields["traits"] = self._traits()
        return fields | {name: values.tolist() for name, values in self._comparison.items()}

    def _caption(self) -> str:
        model, k = self._model, len(self._model.sizes)
        transform = model.spec.transform
        steps = ["log"] * transform.log + ["scale"] * (transform.mean is not None)
        return (
            f"{k} cluster{'s' * (k > 1)} of {model.sizes.sum():,} rows, "
            f"cost {shown_values([model.cost])[0]}"
            + (f" after {' and '.join(steps)}" if steps else "")
            + (", proven optimal" if model.optimal else "")
        )

    def _columns(self) -> list[tuple[str, list[str]]]:
        model, time, sizes = self._model, self._model.spec.time, self._model.sizes
        columns = [
            ("cluster", [str(j) for j in range(len(sizes))]),
            ("size", [f"{size:,}" for size in sizes]),
            ("share", [f"{share:.1%}" for share in sizes / sizes.sum()]),
        ]
        for f in telling_columns(self._scores, MOST_COLUMNS_SHOWN):
            name = "center" if model.spec.flat and not model.spec.columns else self._names[f]
            columns.append((name, shown_values(model.centers[:, f].tolist(), time)))
        if isinstance(model, CutModel):
            ends = shown_values([*model.lows.tolist(), *model.highs.tolist()], time)
            columns += [("min", ends[: len(sizes)]), ("max", ends[len(sizes) :])]
        columns.append(("cost", [shown_values([cost])[0] for cost in model.costs.tolist()]))
        for name, values in self._comparison.items():
            texts = [
                f"{v:.1%}" if name == "new_share" else shown_values([v])[0] for v in values.tolist()
            ]
            columns.append((name.replace("_", " "), texts))
        if isinstance(model, CentreModel):
            columns.append(("set apart by", [", ".join(traits) for traits in self._traits()]))
        return columns

    def __repr__(self) -> str:
        columns = self._columns()
        if isinstance(self._model, CutModel):
            return f"{self._caption()}\n\n{text_table(columns)}"
        # A table of its own for the words keeps the lines short enough for a terminal.
        return "\n\n".join(
            [self._caption(), text_table(columns[:-1]), text_table([columns[0], columns[-1]], [1])]
        )

    def _repr_html_(self) -> str:
        return html_table(self._caption(), self._columns())


def summarise(model: Model, new_data: Any) -> Summary:
    if new_data is None:
        return Summary(model, {})
    labels, costs = NewRows(model, new_data, None).costs()
    placed, k = labels >= 0, len(model.sizes)
    sizes = np.bincount(labels[placed], minlength=k)
    totals = np.bincount(labels[placed], costs[placed], k)
    with np.errstate(invalid="ignore"):
        comparison = {
            "new_size": sizes,
            "new_share": sizes / sizes.sum(),
            "mean_cost": model.costs / model.weights,
            "new_mean_cost": totals / sizes,
        }
    return Summary(model, comparison)
