"""Folding waiting rows into a stream's summary.

Clumps keep within the clusters of k guiding centres, which follow the summary. Without those,
clumps of many features would blur every border, as the rows are never seen again.
"""

from typing import NamedTuple

import numpy as np

from ..base.arrays import Array, Floats
from ..data.distinct import distinct_rows
from ..data.rows import DenseRows, Rows
from ..data.spec import Spec
from ..data.table import Table
from ..distance.assigner import Assigner
from ..lloyd.loop import Solution, ascending
from ..model.models import CentreModel, Model
from ..search.coreset import Coreset, coreset_of, joined, merge_coresets, rescaled
from ..transform import Transform
from .clumps import moments_of_means, scaling_of
from .column_folding import folded_column
from .dataset import Dataset
from .options import Options, Start, on_points
from .routes import fit_freely
from .several import centre_model, solve

MOST_STRETCH = 1.5  # of one column's scale against another's, under which a guide is kept
FORGOTTEN = 2.0**-100  # of the heaviest clump's weight


class Sizes(NamedTuple):
    waiting: int  # rows that are condensed together
    fresh: int  # clumps that they become
    most: int  # clumps in the summary, past which it is condensed to half


def sizes_for(k: int, d: int) -> Sizes:
    if d == 1:  # each distinct value keeps a clump for as long as may be
        return Sizes(4 * (clumps := max(100 * k, 1 << 16)), 0, 2 * clumps)
    waiting = max(300 * k, min(1 << 17, (1 << 22) // d))
    return Sizes(waiting, max(16 * k, 256, 2048 // d), max(100 * k, 4096, (1 << 15) // d))


class Digest(NamedTuple):
    clumps: Coreset  # their weights are as of the last row
    guide: Floats | None = None


def _rough_scaling(points: Array, weights: Floats, clumps: Coreset) -> Transform:
    """By the spreads so far, so that clumps have about the shape that the last ones will give."""
    kept = np.flatnonzero(weights)[::-1]  # from the latest, which weighs most under a half-life
    step = len(kept) // 4096 + 1
    some, own = points[kept[::step]].astype(np.float64), weights[kept[::step]] * step
    return scaling_of(joined([clumps, Coreset(0, some, own, np.ones(len(some)), 0 * some)]))


def _is_reshaped(clumps: Coreset, scaling: Transform) -> bool:
    """Whether the columns now weigh so differently that the guide's clusters no longer suit."""
    if not clumps.weights.any():
        return True
    return scaling.is_stretched_from(scaling_of(clumps), MOST_STRETCH)


def _is_like(rows: Rows, clumps: Coreset) -> bool:
    """Whether the rows have about the mean of those before them, so that the guide suits them."""
    if not (rows.n and clumps.weights.any()):
        return False
    some = rows.read(slice(None, None, rows.n // 1024 + 1))
    shift = some.mean(axis=0) - np.einsum(
        "i,ij->j", clumps.weights / clumps.weights.sum(), clumps.points
    )
    return bool(np.square(shift).sum() < 0.01 * some.var(axis=0).sum())


def _followed(guide: Floats, clumps: Coreset) -> Floats:
    """One step of Lloyd's iteration."""
    labels = Assigner(guide).nearest(DenseRows(clumps.points, Transform(), 1))
    return moments_of_means(clumps, labels, guide).centers(False)


def _first_guide(rows: Rows, weights: Floats | None, k: int, options: Options) -> Floats:
    return solve(distinct_rows(rows, weights), k, None, options._replace(effort="fast"))[0].centers


def _remembered(clumps: Coreset, half_life: float | None) -> Coreset:
    kept = clumps.weights > (FORGOTTEN * clumps.weights.max(initial=0) if half_life else 0)
    return clumps if kept.all() else Coreset(clumps.rows, *(field[kept] for field in clumps[1:]))


def fold_rows(
    digest: Digest,
    points: Array,
    weights: Floats,
    k: int,
    half_life: float | None,
    options: Options,
    importance: Floats | None,
    other: Coreset | None = None,
) -> Digest:
    """With these rows, and the clumps of any `other` stream."""
    (clumps, guide), seed, threads, d = digest, options.seed, options.threads, points.shape[1]
    sizes, scaling = sizes_for(k, d), Transform()
    if half_life:
        weights = weights * np.exp2(np.arange(1 - len(weights), 1) / half_life)
        fading = 2 ** (-len(weights) / half_life)
        clumps = clumps._replace(weights=clumps.weights * fading, errors=clumps.errors * fading)
    clumps = joined([clumps, other]) if other else clumps
    if d == 1:
        clumps = folded_column(_remembered(clumps, half_life), points[:, 0], weights, sizes.most)
        return Digest(_remembered(clumps, half_life))
    if options.scale and (weights.any() or clumps.weights.any()):
        scaling = _rough_scaling(points, weights, clumps)
        guide = None if _is_reshaped(clumps, scaling) else guide
    scaling = scaling._replace(importance=importance).emphasised()
    rows = DenseRows(points, scaling, threads).held()
    given = None if (weights == 1).all() else weights
    guide = None if guide is None else scaling.to_points(guide)
    if guide is None and np.count_nonzero(weights) > sizes.fresh:
        guide = _first_guide(rows, given, k, options)
    clumps = rescaled(clumps, scaling, True)
    size = sizes.fresh if _is_like(rows, clumps) else 4 * sizes.fresh
    whole = _remembered(joined([clumps, coreset_of(rows, given, size, seed, guide)]), half_life)
    if len(whole.points) > sizes.most:
        whole = merge_coresets([whole], sizes.most // 2, seed, threads, guide)
    guide = None if guide is None else scaling.undo(_followed(guide, whole))
    return Digest(rescaled(whole, scaling, False), guide)


def fit_points(
    points: Array, weights: Floats, spec: Spec, k: int, start: Start | None, options: Options
) -> Model:
    """The model of rows that are all still there, after the spec's log or unit length."""
    factors = spec.transform.importance
    importance = None if factors is None else tuple(factors.tolist())
    dataset = Dataset(
        Table(points),
        None if (weights == 1).all() else weights,
        on_points(options)._replace(scale=options.scale, importance=importance),
    )
    start = start and start._replace(centers=spec.transform.to_points(start.centers))
    model = fit_freely(dataset, min(k, len(points)), start)[0]
    assert isinstance(model, CentreModel)
    transform = spec.transform._replace(
        mean=model.spec.transform.mean, deviation=model.spec.transform.deviation
    )
    order = np.arange(model.k) if start else ascending(transform.undo(model.points))
    ending = model.optimal, order, model.converged, model.steps
    solution = Solution(model.points[order], model.weights[order], model.scatter[order], *ending)
    return centre_model(spec._replace(transform=transform), solution, model.sizes[order], 0)
