"""Pictures of fits and of scores."""

import math
import textwrap
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ..base.arrays import Array, Floats, Labels
from ..base.extras import needing
from ..base.times import DURATION, TIME, as_times
from ..data.opening import rows_of
from ..data.sparse_rows import SparseRows
from ..data.table import is_sparse
from ..model.models import CutModel, Model
from ..model.queries import NewRows
from .colors import colors_of
from .legends import class_ranges
from .sequences import is_a_sequence
from .summary import outlying, standard_scores, telling_columns
from .text import cluster_names, feature_names, shortened

with needing("plot", "plotting"):
    from matplotlib import dates, pyplot, ticker
    from matplotlib.axes import Axes
    from matplotlib.colors import to_rgba_array
    from matplotlib.figure import Figure
    from matplotlib.patches import Patch

MOST_POINTS = 30_000
MOST_PROFILE_COLUMNS = 16
MOST_NAMED_CLUSTERS = 30
MOST_MARKED, MOST_TICKS = 31, 8  # along a curve
BINS = 80
BESIDE: dict[str, Any] = {"loc": "center left", "bbox_to_anchor": (1, 0.5), "frameon": False}
DASHED: dict[str, Any] = {"color": "0.2", "linestyle": "--", "linewidth": 1}
VERBATIM: dict[str, Any] = {"parse_math": False, "usetex": False}  # a "$" in a name is just a "$"


def _axes(
    ax: Axes | None, panels: int = 1, new_figure: Any = pyplot.figure
) -> tuple[Figure, list[Axes]]:
    if ax is not None:
        figure = ax.get_figure()
        assert figure is not None
        return figure.figure, [ax]
    made = new_figure(figsize=(3 + 5 * panels, 4.8), layout="constrained")
    axes = list(made.subplots(1, panels, squeeze=False)[0])
    for each in axes:
        each.spines[["top", "right"]].set_visible(False)
    return made, axes


def _log_axis(ax: Axes, axis: str, offset: float) -> None:
    """Space an axis by the log, as the clustering did, with ticks in the data's own units."""
    functions = (
        lambda x: np.log1p(np.maximum(x / offset, -1 + 1e-9)),
        lambda y: np.expm1(y) * offset,
    )
    getattr(ax, f"set_{axis}scale")("function", functions=functions)
    along = getattr(ax, f"{axis}axis")
    low, high = along.get_data_interval() / offset
    if (1 + high) / (1 + low) > 30:
        ticks = [0, *offset * 10.0 ** np.arange(np.log10(high))]
        along.set_major_locator(ticker.FixedLocator(ticks, nbins=8))
        along.set_major_formatter(ticker.EngFormatter(sep="") if offset == 1 else "{x:g}")


def _legend(ax: Axes, model: Model, labels: Labels, texts: Sequence[str]) -> None:
    if model.k > MOST_NAMED_CLUSTERS:
        return
    sizes = np.bincount(labels + 1, minlength=model.k + 1)[1:]
    texts = [f"{shortened(text, 44)} ({size:,})" for text, size in zip(texts, sizes, strict=True)]
    handles = [Patch(color=color) for color in colors_of(model)]
    for text in ax.legend(
        handles, texts, title="cluster (rows)", ncols=1 + model.k // 17, **BESIDE
    ).get_texts():
        text.set(**VERBATIM)


def _note_hidden(ax: Axes, count: int) -> None:
    if count:
        note = f"{count:,} outlying row{'s' * (count > 1)} not shown"
        ax.text(1, 1, note, transform=ax.transAxes, ha="right", va="top", color="0.4", fontsize=8)


def _histogram(
    ax: Axes, model: CutModel, values: Floats, labels: Labels, edges: Floats | None
) -> None:
    """Each class has bars of its own, so that none straddles a break.

    A line at a break has the words with which the legend ends the class below it.
    """
    breaks = model.limits[:-1] if edges is None else edges[1:-1]
    endings = np.array(class_ranges(model, edges)[1][:-1], object)
    transform, time = model.spec.transform._replace(mean=None, deviation=None), model.spec.time
    spaced = transform.apply(values)
    low, high = np.histogram_bin_edges(spaced[[spaced.argmin(), spaced.argmax()]], 1)
    step = (high - low) / min(BINS, 8 + int(2 * len(spaced) ** 0.5))
    ends = np.concatenate([[low], transform.apply(breaks).clip(low, high), [high]])
    shown = partial(as_times, kind=TIME if time == TIME else "")
    for j, color in enumerate(colors_of(model)):
        if ends[j] < ends[j + 1] or (labels == j).any():
            bins = np.linspace(
                ends[j],
                max(ends[j + 1], ends[j] + step / 20),
                max(round((ends[j + 1] - ends[j]) / step), 1) + 1,
            )
            counts = np.histogram(spaced[labels == j].clip(bins[0], bins[-1]), bins)[0]
            heights = counts * step / np.maximum(np.diff(bins), step / 3)
            ax.fill_between(
                shown(transform.undo(bins)),
                np.append(heights, 0),
                step="post",
                color=color,
                linewidth=0,
            )
    is_inside = (ends[1:-1] > low) & (ends[1:-1] < high)
    inside, texts = breaks[is_inside][:MOST_NAMED_CLUSTERS], endings[is_inside]
    ax.vlines(shown(inside), 0, 1, transform=ax.get_xaxis_transform(), **DASHED)
    places = dates.date2num(shown(inside)) if time == TIME else inside  # type: ignore[no-untyped-call]
    for place, text in zip(places, texts if len(texts) < 13 else (), strict=False):
        ax.annotate(
            text,
            (place, 1),
            (2, 0),
            ax.get_xaxis_transform(),
            "offset points",
            rotation=90,
            va="top",
            fontsize=8,
        )
    if offset := model.columns[0].offset:
        _log_axis(ax, "x", offset)
    if time == TIME:
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(ax.xaxis.get_major_locator()))  # type: ignore[no-untyped-call]
    ax.set_xlabel(
        shortened(feature_names(model)[0], 32) + ", in seconds" * (time == DURATION), **VERBATIM
    )
    ax.set(ylabel="rows", ylim=(0, 1.2 * ax.get_ylim()[1]))


def _scatter(
    ax: Axes, model: Model, points: Array, labels: Labels, centers: Array, names: Sequence[str]
) -> None:
    size, present = float(np.clip(12_000 / len(points), 1.5, 22)), np.unique(labels)
    colors = to_rgba_array(colors_of(model))[labels]
    ax.scatter(
        points[:, 0], points[:, 1], s=size, c=colors, alpha=0.7, linewidths=0, rasterized=True
    )
    named = model.k <= MOST_NAMED_CLUSTERS
    ax.scatter(*centers[present].T, s=190 if named else 14, c="white", edgecolors="0.15", zorder=3)  # type: ignore[misc]
    for j in present if named else ():
        ax.annotate(str(j), centers[j], ha="center", va="center_baseline", fontsize=8, zorder=4)
    ax.set_xlabel(shortened(names[0], 48), **VERBATIM)
    ax.set_ylabel(shortened(names[-1], 48), **VERBATIM)


def _map(ax: Axes, model: Model, places: Array, labels: Labels, names: Sequence[str]) -> None:
    """Cut at the widest gap in longitude, with a km as long across as up in the middle."""
    easts = np.sort(places[:, 0] % 360)
    start = easts[(np.diff(easts, append=easts[0] + 360).argmax() + 1) % len(easts)] - 1e-6
    start -= 360 * (start > 180)
    places, centers = (
        np.column_stack([(p[:, 0] - start) % 360 + start, p[:, 1]]) for p in (places, model.centers)
    )
    _scatter(ax, model, places, labels, centers, names)
    middle = (places[:, 1].min() + places[:, 1].max()) / 2
    ax.set_aspect(1 / max(math.cos(math.radians(middle)), 0.05), "datalim")
    ax.xaxis.set_major_formatter(lambda east, _: f"{(east + 180) % 360 - 180:.7g}")


def _components(model: Model, values: Any) -> tuple[Floats, Floats, Floats]:
    """Rows and centres on the first two principal components, and the variance's shares."""
    rows = rows_of(values, model.spec.transform, 1)
    dense = isinstance(values, np.ndarray)
    points: Any = (
        rows.matrix if isinstance(rows, SparseRows) else rows.read(slice(None)).astype(float)
    )
    centers = model.points + rows.shift if isinstance(rows, SparseRows) else model.points
    mean = np.asarray(points.mean(axis=0)).ravel()
    if dense:
        points, centers, mean = points - mean, centers - mean, np.zeros_like(mean)
    basis = np.random.default_rng(0).normal(size=(rows.d, min(rows.d, 8)))
    for _ in range(8):
        basis = np.linalg.qr(points.T @ (points @ basis - mean @ basis))[0]
    projected = points @ basis - mean @ basis
    spreads, turn = np.linalg.eigh(projected.T @ projected)
    whole = (np.square(points) if dense else points.power(2)).sum() - rows.n * (mean @ mean)
    pair = [-1, -min(2, len(spreads))]
    return (
        projected @ turn[:, pair],
        (centers - mean) @ basis @ turn[:, pair],
        spreads[pair] / (whole or 1),
    )


def _curves(ax: Axes, model: Model, names: Sequence[str], means: Floats) -> None:
    """Of columns in a natural order, in their own units."""
    marker, is_usual = "o" * (len(names) <= MOST_MARKED), ~outlying(model)
    for j, color in enumerate(colors_of(model)):
        if is_usual[j]:
            ax.plot(means[j], marker=marker, markersize=3, color=color)
    step = -(-len(names) // MOST_TICKS)
    texts = [shortened(name, 16) for name in names[::step]]
    slant: dict[str, Any] = {"rotation": 40, "ha": "right"} if len("".join(texts)) > 36 else {}
    ax.set_xticks(range(0, len(names), step), texts, **VERBATIM, **slant)
    ax.set_ylabel("mean, in the columns' own units")
    ax.set_title("Curves", loc="left", fontsize="medium")


def _profile(ax: Axes, model: Model, names: Sequence[str]) -> None:
    scores, is_usual = standard_scores(model), ~outlying(model)
    columns = telling_columns(scores[is_usual], MOST_PROFILE_COLUMNS)
    ax.axvline(0, color="0.8", linewidth=1)
    for j, color in enumerate(colors_of(model)):
        if is_usual[j]:
            ax.plot(scores[j, columns], range(len(columns)), marker="o", color=color)
    ax.set_yticks(range(len(columns)), [shortened(names[f], 24) for f in columns], **VERBATIM)
    ax.invert_yaxis()
    ax.set_xlabel("standard deviations from the mean")
    some = f", in {len(columns)} of {len(names):,} columns" * (len(columns) < len(names))
    ax.set_title(f"Centres{some}", loc="left", fontsize="medium")


def _thinned(labels: Labels, k: int) -> Array:
    """Some of the labelled rows, at random, but all those of small clusters."""
    sizes = np.bincount(labels + 1, minlength=k + 1)
    odds = np.maximum(MOST_POINTS / len(labels), MOST_POINTS / 10 / k / np.maximum(sizes, 1))
    odds[0] = 0
    return np.flatnonzero(np.random.default_rng(0).random(len(labels)) < odds[labels + 1])


def panel_count(model: Model) -> int:
    return 2 if model.centers.shape[1] > 2 else 1


def _draw_centres(ax: Axes, model: Model, names: Sequence[str]) -> None:
    spec, means = model.spec, model.centers if model.means is None else model.means
    has_units = not spec.kinds and (model.means is not None or not spec.transform.unit)
    if has_units and is_a_sequence(names, means[~outlying(model)]):
        _curves(ax, model, names, means)
    else:
        _profile(ax, model, names)


def draw_fit(
    model: Model, data: Any, axes: Sequence[Axes], edges: Floats | None = None
) -> tuple[Labels, list[str]]:
    """Without a legend, for which it returns the rows' labels and each cluster's text.

    `edges` are the k + 1 breaks of one column that a legend shows.
    """
    rows, names, spec = NewRows(model, data, None).some(), feature_names(model), model.spec
    values, every = rows.rows.values, rows.labels()
    if not (placed := every >= 0).any():
        raise ValueError("there is nothing to plot: the data is empty or every row is missing")
    kept = np.where(outlying(model)[every], -1, rows.kept_labels() if model.trimming else every)
    kept = kept if kept.max() >= 0 else every
    _note_hidden(axes[0], int(np.count_nonzero(kept != every)))
    noun = ("class", "classes") if isinstance(model, CutModel) else ("cluster", "clusters")
    texts = cluster_names(model)
    axes[0].set_title(
        f"{model.k} {noun[model.k > 1]} of {np.count_nonzero(placed):,} rows", loc="left"
    )
    if isinstance(model, CutModel):
        _histogram(axes[0], model, values[kept >= 0, 0], kept[kept >= 0], edges)
        texts = [
            f"{name}: {low} to {high}"
            for name, low, high in zip(texts, *class_ranges(model, edges), strict=True)
        ]
    else:
        shown = _thinned(kept, model.k)
        values, labels = values[shown], every[shown]
        if spec.objective.globe:
            _map(axes[0], model, values, labels, names)
        elif (
            len(names) > 2
            or is_sparse(values)
            or spec.transform.shares
            or (spec.transform.unit and model.d == 2)
        ):
            points, centers, shares = _components(model, values)
            titles = [
                f"principal component {i + 1} ({share:.0%} of the variance)"
                for i, share in enumerate(shares)
            ]
            _scatter(axes[0], model, points, labels, centers, titles)
        else:
            _scatter(axes[0], model, values[:, [0, -1]], labels, model.centers[:, [0, -1]], names)
            for f, axis in (0, "x"), (model.d - 1, "y"):
                if offset := model.columns[f].offset:
                    _log_axis(axes[0], axis, offset)
        if len(axes) > 1:
            _draw_centres(axes[1], model, names)
    return every, texts


def plot_fit(
    model: Model,
    data: Any,
    ax: Axes | None,
    edges: Floats | None = None,
    new_figure: Any = pyplot.figure,
) -> Figure:
    figure, axes = _axes(ax, panel_count(model), new_figure)
    try:
        _legend(axes[-1], model, *draw_fit(model, data, axes, edges))
    except ValueError:
        if ax is None:
            pyplot.close(figure)
        raise
    return figure


def plot_scores(
    ks: list[int], scores: list[float], criterion: str, best: int, reason: str, ax: Axes | None
) -> Figure:
    figure, (axes,) = _axes(ax)
    axes.plot(ks, scores, marker="o")
    axes.axvline(best, **DASHED)
    axes.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
    name = "BIC" if criterion == "bic" else criterion
    axes.set(xlabel="k", ylabel=f"{name} (higher is better)", title=f"The best k is {best}")
    if reason:
        axes.set_title("\n".join([axes.get_title(), *textwrap.wrap(reason, 70)]), fontsize="medium")
    return figure
