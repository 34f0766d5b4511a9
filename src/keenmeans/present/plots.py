"""Pictures of fits and of scores."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..base.arrays import Array, Floats, Labels
from ..base.extras import needing
from ..base.times import as_times
from ..data.opening import rows_of
from ..data.sparse_rows import SparseRows
from ..model.models import CentreModel, CutModel, Model
from ..model.queries import NewRows
from .summary import standard_scores, telling_columns
from .text import column_names, printable

with needing("plot", "plotting"):
    from matplotlib import colormaps, dates, pyplot, ticker
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_POINTS = 30_000
MOST_PROFILE_COLUMNS = 16
MOST_NAMED_CLUSTERS = 30
BINS = 80
BESIDE: dict[str, Any] = {"loc": "center left", "bbox_to_anchor": (1, 0.5), "frameon": False}
DASHED: dict[str, Any] = {"color": "0.2", "linestyle": "--", "linewidth": 1}
VERBATIM: dict[str, Any] = {"parse_math": False, "usetex": False}  # a "$" in a name is just a "$"


def _axes(ax: Axes | None, panels: int = 1) -> tuple[Figure, list[Axes]]:
    if ax is not None:
        figure = ax.get_figure()
        assert figure is not None
        return figure.figure, [ax]
    made, axes = pyplot.subplots(
        1, panels, figsize=(2 + 5 * panels, 4.6), layout="constrained", squeeze=False
    )
    for each in axes[0]:
        each.spines[["top", "right"]].set_visible(False)
    return made, list(axes[0])


def _colors(k: int) -> Array:
    palette = colormaps["tab10" if k <= 10 else "tab20"]
    return np.asarray(palette(np.arange(k) % palette.N))


def _short(name: str) -> str:
    name = printable(name)
    return name if len(name) <= 32 else name[:31] + "…"


def _log_axis(ax: Axes, axis: str) -> None:
    """Space an axis by log(1 + x), as the clustering did, with ticks in the data's own units."""
    getattr(ax, f"set_{axis}scale")(
        "function", functions=(lambda x: np.log1p(np.maximum(x, -1 + 1e-9)), np.expm1)
    )
    along = getattr(ax, f"{axis}axis")
    low, high = along.get_data_interval()
    if (1 + high) / (1 + low) > 30:
        ticks = [0, *10.0 ** np.arange(np.log10(high))]
        along.set_major_locator(ticker.FixedLocator(ticks, nbins=8))
        along.set_major_formatter(ticker.EngFormatter(sep=""))


def _histogram(ax: Axes, model: CutModel, values: Floats, labels: Labels, name: str) -> None:
    k, transform = model.k, model.spec.transform._replace(mean=None, deviation=None)
    spaced = transform.apply(values)
    edges = np.histogram_bin_edges(
        spaced[[spaced.argmin(), spaced.argmax()]], min(BINS, 8 + int(2 * len(values) ** 0.5))
    )
    bins = ((spaced - edges[0]) / (edges[1] - edges[0])).astype(np.int64).clip(0, len(edges) - 2)
    counts = np.bincount(bins * k + labels, minlength=(len(edges) - 1) * k)
    stacked = counts.reshape(-1, k).cumsum(axis=1)
    shown = as_times if model.spec.time else np.asarray
    edges = shown(transform.undo(edges))
    for j, color in reversed(list(enumerate(_colors(k)))):
        ax.fill_between(edges, np.append(stacked[:, j], 0), step="post", color=color, linewidth=0)
    ax.vlines(shown(model.limits[:-1]), 0, 1, transform=ax.get_xaxis_transform(), **DASHED)
    if transform.log:
        _log_axis(ax, "x")
    if model.spec.time:
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(ax.xaxis.get_major_locator()))  # type: ignore[no-untyped-call]
    ax.set_xlabel(name, **VERBATIM)
    ax.set(ylabel="rows", ylim=(0, None))


def _scatter(ax: Axes, points: Array, labels: Labels, centers: Array, names: Sequence[str]) -> None:
    size = float(np.clip(12_000 / len(points), 1.5, 22))
    x, y, colors = points[:, 0], points[:, 1], _colors(len(centers))[labels]
    ax.scatter(x, y, s=size, c=colors, alpha=0.7, linewidths=0, rasterized=True)
    named = len(centers) <= MOST_NAMED_CLUSTERS
    ax.scatter(
        centers[:, 0], centers[:, 1], s=190 if named else 14, c="white", edgecolors="0.15", zorder=3
    )
    for j, center in enumerate(centers if named else ()):
        ax.annotate(str(j), center, ha="center", va="center_baseline", fontsize=8, zorder=4)
    ax.set_xlabel(names[0], **VERBATIM)
    ax.set_ylabel(names[1], **VERBATIM)


def _components(model: Model, values: Any) -> tuple[Floats, Floats]:
    """Rows and centres on the first two principal components, by subspace iteration."""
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
    turn = np.linalg.eigh(projected.T @ projected)[1][:, :-3:-1]
    return projected @ turn, (centers - mean) @ basis @ turn


def _profile(ax: Axes, model: CentreModel, names: Sequence[str]) -> None:
    scores = standard_scores(model)
    columns, k = telling_columns(scores, MOST_PROFILE_COLUMNS), len(scores)
    ax.axvline(0, color="0.8", linewidth=1)
    for j, color in enumerate(_colors(k)):
        ax.plot(scores[j, columns], range(len(columns)), marker="o", color=color, label=str(j))
    ax.set_yticks(range(len(columns)), [names[f] for f in columns], **VERBATIM)
    ax.invert_yaxis()
    ax.set_xlabel("centre, in standard deviations from the mean")
    if k <= MOST_NAMED_CLUSTERS:
        ax.legend(title="cluster", ncols=1 + k // 13, **BESIDE)


def _thinned(labels: Labels, k: int) -> Array:
    """Some of the labelled rows, at random, but all those of small clusters."""
    sizes = np.bincount(labels + 1, minlength=k + 1)
    odds = np.maximum(MOST_POINTS / len(labels), MOST_POINTS / 10 / k / np.maximum(sizes, 1))
    odds[0] = 0
    return np.flatnonzero(np.random.default_rng(0).random(len(labels)) < odds[labels + 1])


def plot_fit(model: Model, data: Any, ax: Axes | None, legend: Sequence[str] = ()) -> Figure:
    rows, (k, d) = NewRows(model, data, None), model.centers.shape
    values, labels = rows.rows.values, rows.labels()
    if not (labels >= 0).any():
        raise ValueError("there is nothing to plot: the data is empty or every row is missing")
    names = [_short(name) for name in column_names(model.spec, d)]
    figure, axes = _axes(ax, 2 if d > 2 else 1)
    if isinstance(model, CutModel):
        _histogram(axes[0], model, values[labels >= 0, 0], labels[labels >= 0], names[0])
        if 0 < len(legend) <= MOST_NAMED_CLUSTERS:
            axes[0].legend(axes[0].collections[k - 1 :: -1], legend, **BESIDE)
        return figure
    shown = _thinned(labels, k)
    values, labels = values[shown], labels[shown]
    if d > 2 or not isinstance(values, np.ndarray) or (model.spec.transform.unit and d == 2):
        points, centers = _components(model, values)
        _scatter(axes[0], points, labels, centers, [f"principal component {i}" for i in (1, 2)])
    else:
        ends = [0, -1]
        _scatter(axes[0], values[:, ends], labels, model.centers[:, ends], [names[0], names[-1]])
        for axis in "xy" if model.spec.transform.log else ():
            _log_axis(axes[0], axis)
    if len(axes) > 1 and isinstance(model, CentreModel):
        _profile(axes[1], model, names)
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
