"""Several columns by passes: summarise the pieces, search the summary, then iterate."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array, Floats, Indices, plain
from ..base.errors import nothing_to_cluster
from ..data.rows import Rows
from ..data.sources import BLOCK_CELLS, PIECE_CELLS, Piece, Source
from ..data.spec import Spec
from ..lloyd.dense import Dense
from ..lloyd.loop import Solution, ascending, solve
from ..lloyd.moments import Moments, add_moments, moments_from_sums, new_sums
from ..model.models import Model
from ..transform import Transform
from .options import Options, Start
from .several import model_of_solution, standardising, transformed_start

# For each effort: summary cells per cluster, and the share of the cost that a pass must save.
PASS_PLANS = {"fast": (30, 2e-3), "default": (100, 2e-4), "thorough": (300, 1e-5)}
FEWEST_CELLS = 2048
MOST_PASSES = 200


class Coreset(NamedTuple):
    rows: int
    points: Floats
    weights: Floats


class Totals(NamedTuple):
    sums: Floats  # as `add_moments` leaves them, measured from the centres
    sizes: Indices


def _condense(
    values: Array, weights: Floats | None, transform: Transform, size: int, seed: int
) -> Coreset:
    """At most `size` weighted points that stand for the rows."""
    if not len(values) or (weights is not None and not weights.any()):
        return Coreset(len(values), np.empty((0, values.shape[1])), np.empty(0))
    problem = Dense(Rows(values, transform, 1), weights, 1)
    labels = problem.cells(size, seed) if problem.n > size else np.arange(problem.n, dtype=np.int32)
    cells = problem.moments(labels, min(size, problem.n))
    return Coreset(
        len(values), cells.centers(False), np.ldexp(cells.weights, problem.distinct.exponent)
    )


def _merge_summaries(parts: Sequence[Coreset], size: int, seed: int) -> Coreset:
    points = np.concatenate([p.points for p in parts])
    weights = np.concatenate([p.weights for p in parts])
    if len(points) > 4 * size:
        _, points, weights = _condense(points, weights, Transform(), 4 * size, seed)
    return Coreset(sum(part.rows for part in parts), points, weights)


def _summarise(piece: Piece, spec: Spec, size: int, seed: int) -> Coreset:
    blocks = [*piece.blocks(spec, PIECE_CELLS)] or [piece.block(slice(0, 0), spec)]
    return _merge_summaries(
        [_condense(b.values, b.weights, spec.transform, size, seed) for b in blocks], size, seed
    )


def _total(piece: Piece, spec: Spec, centers: Floats, exponent: int) -> Totals:
    k, d = centers.shape
    totals = Totals(new_sums(k, d), np.zeros(k, np.int64))
    for _, _, values, weights in piece.blocks(spec, 2 * BLOCK_CELLS):
        rows = Rows(values, spec.transform, 1)
        labels = rows.nearest(centers)
        totals.sizes[:] += np.bincount(labels, minlength=k)
        weights = np.ldexp(np.ones(rows.n) if weights is None else weights, -exponent)
        weighty = np.flatnonzero(weights).astype(np.int32)
        add_moments(
            *rows.pick(weighty), weights[weighty], labels[weighty], centers, 1.0, totals.sums
        )
    return totals


def _add_totals(parts: Sequence[Totals]) -> Totals:
    return Totals(*(np.add.reduce(field) for field in zip(*parts, strict=True)))


def _refill(centers: Floats, empty: Array, summary: Coreset, spherical: bool) -> None:
    """Move the empty clusters' centres to the summary's points that are worst served."""
    rows = Rows(summary.points, Transform(unit=spherical), 1)
    for j in np.flatnonzero(empty):
        distances = rows.own_distances(centers, rows.nearest(centers))
        centers[j] = rows.read(
            np.array([np.argmax(distances * np.sqrt(summary.weights))], np.int32)
        )[0]


def _summary_of(source: Source, spec: Spec, size: int, seed: int) -> Coreset:
    summary: Coreset = source.fold(
        partial(_summarise, spec=spec, size=size, seed=seed),
        partial(_merge_summaries, size=size, seed=seed),
    )
    if not len(summary.points):
        raise nothing_to_cluster(summary.rows)
    if not np.isfinite(summary.weights).all():
        raise ValueError("the weights of chunked data must have a sum that float64 can hold")
    return summary


def fit_by_passes(
    source: Source, spec: Spec, k: int, start: Start | None, options: Options
) -> Model:
    cells, tolerance = PASS_PLANS[options.effort]
    spherical = spec.objective == "cosine"

    def measure(centers: Floats, summary: Coreset) -> tuple[Moments, Indices, int]:
        exponent = math.frexp(summary.weights.max())[1]
        sums, sizes = source.fold(
            partial(_total, spec=spec, centers=centers, exponent=exponent), _add_totals
        )
        if not np.isfinite(sums).all():
            raise ValueError(
                "chunked data must have squared distances that float64 can hold; rescale it"
            )
        return moments_from_sums(sums, centers, 1.0), sizes, exponent

    if options.scale:
        rough = _summary_of(source, spec, 2, options.seed)
        spec = spec._replace(
            transform=standardising(spec.transform, measure(rough.points[:1].copy(), rough)[0])
        )
    options.progress("summarising", 0.05)
    summary = _summary_of(source, spec, max(FEWEST_CELLS, cells * k), options.seed)
    lengths = np.sqrt(np.square(summary.points).sum(axis=1)) if spherical else 1.0
    problem = Dense(
        Rows(summary.points, Transform(unit=spherical), options.threads),
        plain(summary.weights * lengths),
        options.threads,
    )
    start = transformed_start(start, spec) if k <= problem.n else None
    centers = start.centers if start else solve(problem, k, None, options).centers
    last_step = False
    for steps in range(1, (start.most_steps if start else MOST_PASSES) + 2):
        options.progress("Lloyd's iteration", 0.3 + 0.7 * steps / (steps + 5))
        published = centers if start else centers[ascending(spec.transform.undo(centers))]
        moments, sizes, exponent = measure(published, summary)
        centers = moments.centers(spherical)
        if (empty := moments.weights == 0).any():
            _refill(centers, empty, summary, spherical)
            continue
        cost = moments.errors_around(published).sum()
        saving = cost - moments.errors_around(centers).sum()
        if last_step := last_step or saving <= (1e-15 if start else tolerance) * cost:
            break
        last_step = bool(start and np.square(centers - published).sum() <= start.tolerance)
    solution = Solution(np.empty(0, np.int32), published, moments, bool(last_step), steps)
    return model_of_solution(spec, solution, sizes, exponent)
