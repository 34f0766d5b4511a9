"""`Summary`: each cluster in a line."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from ..base.arrays import Array, Floats
from ..base.errors import Setting
from ..base.times import DURATION, TIME
from ..data.levels import Category, is_nominal
from ..fit.means import are_means
from ..model.models import CentreModel, CutModel, Model
from ..model.queries import NewRows
from .text import (
    cluster_names,
    feature_kinds,
    feature_names,
    html_table,
    plain_value,
    shortened,
    shown_values,
    text_table,
    wrapped,
)

MOST_COLUMNS_SHOWN = 12
MOST_TRAITS = 3
LEAST_TRAIT = 0.3  # standard deviations from the overall mean
OUTLYING = 5  # standard deviations, for a cluster of under a hundredth of the rows
OUTLIER_SHARES = 0.01, 0.02, 0.05, 0.1  # that a hint may suggest
MOST_SPENT_NAMED = 8

Spelling: TypeAlias = Callable[[Setting], str]  # of an option, by the interface in use


def standard_scores(model: Model) -> Floats:
    """How many standard deviations each centre is from the overall mean, in each feature."""
    if model.spec.objective.globe or not model.spec.objective.lloyd:
        return np.zeros(model.centers.shape)
    offsets, variances = model.spreads(
        model.scatter if isinstance(model, CentreModel) else model.costs[:, None]
    )
    with np.errstate(all="ignore"):
        scores = np.nan_to_num(offsets / np.sqrt(variances), posinf=0.0, neginf=0.0)
    # The means of a constant column differ by their rounding, which is then all its variance.
    return np.where(np.abs(offsets) > 1e-15 * np.abs(model.points), scores, 0.0)


def goodness_of_fit(model: Model) -> float:
    """The share of one column's variance that lies between its classes."""
    variance = float(model.spreads(model.costs[:, None])[1][0])
    return 1 - float(model.cost / model.weights.sum()) / variance if variance else 1.0


def outlying(model: Model) -> Array:
    """Which clusters are a few rows far from all the others."""
    is_few = model.sizes <= max(0.01 * model.sizes.sum(), 2) * (model.sizes.sum() >= 30)
    is_few &= model.sizes * 10 * model.k < model.sizes.sum()
    is_outlying: Array = (
        is_few & (np.abs(standard_scores(model)).max(axis=1) > OUTLYING) if is_few.any() else is_few
    )
    return is_outlying


def outlier_hint(model: Model, spell: Spelling | None = str) -> list[str]:
    """If clusters are spent on a few far rows. Without a way to `spell` options, it names none."""
    if not len(spent := np.flatnonzero(outlying(model))):
        return []
    rows, names = int(model.sizes[spent].sum()), ", ".join(map(str, spent[:MOST_SPENT_NAMED]))
    names += " and more" * (len(spent) > MOST_SPENT_NAMED)
    subject = f"Clusters {names} are" if len(spent) > 1 else f"Cluster {names} is"
    finding = f"{subject} only {rows:,} outlying row{'s' * (rows > 1)}."
    advice = f"{finding} Check them, or take the log of skewed columns"
    if spell is None or model.size_limits is not None:
        return [f"{advice}."]
    left_out = 0.0 if model.trimming is None else model.trimming.weights.sum()
    share = (model.weights[spent].sum() + left_out) / model.all_weights.sum()
    enough = next((x for x in OUTLIER_SHARES if x >= 2 * share), OUTLIER_SHARES[-1])
    return [f"{advice}. To spend no cluster on them, pass {spell(Setting('outliers', enough))}"]


def outlier_note(model: Model) -> list[str]:
    if model.trimming is None:
        return []
    count = int(model.trimming.sizes.sum())
    if count == 1:
        return ["The outlier counts in the sizes, but not in the means or the cost."]
    return [f"The {count:,} outliers count in the sizes, but not in the means or the cost."] * bool(
        count
    )


def telling_columns(scores: Floats, most: int) -> Array:
    """The columns in which the centres differ most, in their own order."""
    return np.sort(np.argsort(-np.square(scores.clip(-3, 3)).sum(axis=0), kind="stable")[:most])


def traits_of(model: Model, allowed: Array | None = None) -> list[list[str]]:
    """For each cluster, the columns that set it apart, in words. Only the `allowed` ones count."""
    scores, starts = standard_scores(model), model.spec.transform.starts(model.d)
    names, kinds = model.spec.names(model.d), model.spec.kinds or [""] * model.d
    strengths = np.abs(scores)
    if model.spec.transform.shares:  # a level tells by being common
        is_level = np.repeat(list(map(is_nominal, kinds)), np.diff(starts))
        strengths = np.maximum.reduceat(np.where(is_level, scores, strengths), starts[:-1], axis=1)
    if allowed is not None:
        strengths = strengths * np.isin(np.arange(model.d), allowed)

    def trait(j: int, f: int) -> str:
        if isinstance(kind := kinds[f], Category) and not kind.is_ordered:
            level = int(scores[j, starts[f] : starts[f + 1]].argmax())
            return (
                f"{names[f]} {'mostly' if model.centers[j, starts[f] + level] > 0.5 else 'often'} "
                f"{kind.levels[level]}"
            )
        words = {TIME: ("early", "late"), DURATION: ("short", "long")}.get(
            str(kind), ("low", "high")
        )
        return f"{words[int(scores[j, starts[f]] > 0)]} {names[f]}"

    order = np.argsort(-strengths, axis=1, kind="stable")[:, :MOST_TRAITS].tolist()
    return [
        [trait(j, f) for f in own if strengths[j, f] >= LEAST_TRAIT] for j, own in enumerate(order)
    ]


def is_weighted(model: Model) -> bool:
    return not np.array_equal(model.all_weights, model.sizes)


def size_columns(model: Model) -> list[tuple[str, list[str]]]:
    """Each cluster's name and size, and then those of all the rows."""
    sizes, weights = (
        np.append(each, sum(each.tolist())) for each in (model.sizes, model.all_weights)
    )
    columns = [
        ("cluster", [*cluster_names(model), "all"]),
        ("size", [f"{size:,}" for size in sizes]),
        ("share", [f"{share:.1%}" for share in sizes / sizes[-1]]),
    ]
    if is_weighted(model):
        shares = [f"{weight / float(weights[-1]):.1%}" for weight in weights.tolist()]
        columns += [
            (
                "workload" if model.spec.objective.globe else "weight",
                shown_values(weights.tolist(), "", True),
            ),
            ("weight share", shares),
        ]
    if model.trimming is not None:
        counts = model.trimming.sizes.tolist()
        columns.append(("outliers", [f"{count:,}" for count in (*counts, sum(counts))]))
    return columns


def distance_columns(model: Model) -> list[tuple[str, list[str]]]:
    """On the globe, how far each cluster's rows are from its centre, and then all the rows."""
    if not model.spec.objective.globe:
        return []
    if model.kilometres is None:  # its rows are gone
        squares = np.append(model.costs / model.weights, model.cost / model.weights.sum())
        return [("rms km", shown_values(np.sqrt(squares).tolist(), "", True))]
    means, greatest = model.kilometres
    return [
        ("mean km", shown_values([*means, np.average(means, weights=model.weights)], "", True)),
        ("max km", shown_values([*greatest, greatest.max()], "", True)),
    ]


def distance_fields(model: Model) -> dict[str, list[float]]:
    if model.kilometres is None:
        return {}
    return dict(zip(("mean_km", "max_km"), model.kilometres.tolist(), strict=True))


def _typical_level(category: Category, features: Floats) -> str:
    """The commonest and its share, or if they are ordered, the nearest and the mean place."""
    if not category.is_ordered:
        return f"{shortened(str(category.levels[features.argmax()]), 16)} {features.max():.0%}"
    if np.isnan(place := features[0]):
        return ""
    return f"{shortened(str(category.levels[round(place)]), 18)} ({place:.1f})"


class Summary:
    """Print it, show it in a notebook, or export it with `to_dict`."""

    def __init__(
        self, model: Model, comparison: dict[str, Array], spell: Spelling | None = str
    ) -> None:
        self._model, self._comparison, self._spell = model, comparison, spell
        self._means = model.centers if model.means is None else model.means
        self._has_means = model.means is not None or are_means(model)

    @cached_property
    def _shown(self) -> Array:
        model = self._model
        starts = model.spec.transform.starts(model.d)[:-1]
        return telling_columns(
            np.maximum.reduceat(np.abs(standard_scores(model)), starts, axis=1), MOST_COLUMNS_SHOWN
        )

    def to_dict(self) -> dict[str, list[Any]]:
        """One list for each field, with one entry for each cluster, as `pandas.DataFrame` takes."""
        model, names, kinds = self._model, feature_names(self._model), feature_kinds(self._model)

        def entries(table: Floats) -> list[Any]:
            rows = [list(map(plain_value, row, kinds)) for row in table.tolist()]
            return [
                row[0] if isinstance(model, CutModel) else dict(zip(names, row, strict=True))
                for row in rows
            ]

        fields: dict[str, list[Any]] = {"cluster": list(range(model.k))}
        if model.names:
            fields["name"] = list(model.names)
        fields |= {
            "size": model.sizes.tolist(),
            "share": (model.sizes / model.sizes.sum()).tolist(),
            "weight": model.all_weights.tolist(),
            "cost": model.costs.tolist(),
            "center": entries(model.centers),
            "mean": entries(self._means) if self._has_means else [None] * model.k,
        }
        if model.trimming is not None:
            fields["outliers"] = model.trimming.sizes.tolist()
        if isinstance(model, CutModel):
            fields |= {"min": entries(model.lows[:, None]), "max": entries(model.highs[:, None])}
        else:
            fields |= {"traits": traits_of(model), **distance_fields(model)}
        return fields | {name: values.tolist() for name, values in self._comparison.items()}

    def _caption(self) -> str:
        model, transform = self._model, self._model.spec.transform
        steps = ["log"] * bool(transform.log) + ["scale"] * (transform.mean is not None)
        steps += ["importance"] * (transform.importance is not None)
        return (
            f"{model.k} cluster{'s' * (model.k > 1)} of {model.sizes.sum():,} rows"
            + f", cost {shown_values([model.cost])[0]}" * (not transform.globe)
            + (f" after {' and '.join(steps)}" if steps else "")
            + (", proven optimal" if model.optimal else "")
        )

    def _notes(self) -> list[str]:
        model, notes = self._model, []
        if not self._has_means:
            notes.append("The values are centres, not plain means.")
        if hidden := model.d - len(self._shown):
            notes.append(
                f"{hidden:,} of the {model.d:,} columns, which differ least, are not shown."
            )
        return notes + outlier_note(model) + outlier_hint(model, self._spell)

    def _value_columns(self) -> Iterator[tuple[str, list[str]]]:
        model, spec = self._model, self._model.spec
        with np.errstate(all="ignore"):
            overall = np.einsum("i,ij->j", model.weights / model.weights.sum(), self._means)
        is_mean = self._has_means and not spec.objective.globe
        table = np.vstack([self._means, overall if is_mean else overall * np.nan])
        for name, kind, features, *_ in (model.columns[f] for f in self._shown):
            if spec.flat and not spec.columns:
                name = "mean" if is_mean else "center"
            values = table[:, features]
            if isinstance(kind, Category):
                yield name, [_typical_level(kind, row) for row in values]
            elif spec.objective.globe:
                yield name, [f"{value:.4f}" for value in values[:-1, 0]] + [""]
            else:
                yield (
                    name,
                    shown_values(values[:, 0].tolist(), kind, isinstance(model, CentreModel)),
                )

    def _columns(self) -> list[tuple[str, list[str]]]:
        model = self._model
        columns = [*size_columns(model), *self._value_columns()]
        if isinstance(model, CutModel):
            lows, highs = model.lows.tolist(), model.highs.tolist()
            ends = shown_values([*lows, lows[0], *highs, highs[-1]], model.spec.time)
            columns += [("min", ends[: model.k + 1]), ("max", ends[model.k + 1 :])]
        costs = shown_values([*model.costs.tolist(), model.cost], "", True)
        columns += distance_columns(model) or [("cost", costs)]
        comparison = dict(self._comparison)
        if comparison and model.spec.objective.globe:
            del comparison["mean_cost"]
            comparison["new_rms_km"] = np.sqrt(comparison.pop("new_mean_cost"))
        for name, values in comparison.items():
            texts = (
                [f"{v:.1%}" for v in values]
                if name == "new_share"
                else shown_values(values.tolist(), "", True)
            )
            columns.append((name.replace("_", " "), [*texts, ""]))
        return columns

    def _traits(self) -> list[str]:
        is_told = isinstance(self._model, CentreModel)
        return [", ".join(own) for own in traits_of(self._model, self._shown)] if is_told else []

    def __repr__(self) -> str:
        model = self._model
        pairs = zip(cluster_names(model), self._traits(), strict=False)
        traits = [wrapped(f"{name}: {words}", "   ") for name, words in pairs if words]
        parts = [
            [wrapped(self._caption())],
            [text_table(self._columns(), [0] if model.names else [])],
        ]
        parts += [traits and ["Set apart by", *traits], list(map(wrapped, self._notes()))]
        return "\n\n".join("\n".join(lines) for lines in parts if lines)

    def _repr_html_(self) -> str:
        traits = [("set apart by", [*self._traits(), ""])] if any(self._traits()) else []
        return html_table(
            " ".join([self._caption() + ".", *self._notes()]), self._columns() + traits
        )


def summarise(model: Model, new_data: Any = None, spell: Spelling | None = str) -> Summary:
    if new_data is None:
        return Summary(model, {}, spell)
    labels, costs, is_outlier = NewRows(model, new_data, None).costs()
    placed, k = labels >= 0, len(model.sizes)
    sizes = np.bincount(labels[placed], minlength=k)
    totals = np.bincount(labels[placed], costs[placed], k)
    outliers = np.bincount(labels[is_outlier], minlength=k)
    with np.errstate(invalid="ignore"):
        comparison = {
            "new_size": sizes,
            "new_share": sizes / sizes.sum(),
            "mean_cost": model.costs / model.weights,
            "new_mean_cost": totals / (sizes - outliers),
        }
    if model.trimming is not None:
        comparison["new_outliers"] = outliers
    return Summary(model, comparison, spell)
