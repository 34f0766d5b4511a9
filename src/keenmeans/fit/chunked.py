"""Fitting centres by passes: condense the pieces, search the coreset, then iterate."""

import math
from functools import partial

import numpy as np

from ..base.arrays import plain
from ..base.errors import nothing_to_cluster
from ..data.distinct import Distinct, distinct_rows
from ..data.rows import DenseRows
from ..data.sources import PIECE_CELLS, Piece, Source
from ..data.spec import Spec
from ..lloyd.chunked import ChunkedStep
from ..lloyd.loop import Stopping, iterate
from ..model.models import Model
from ..native.progress import report_progress
from ..search.coreset import Coreset, coreset_of, directed, merge_coresets
from ..transform import Transform
from .dataset import Dataset
from .encoding import standardising
from .options import Start
from .several import centre_model, solve

# For each effort: coreset clumps per cluster, and the share of the cost that a pass must save.
PASS_PLANS = {"fast": (30, 2e-3), "default": (100, 2e-4), "thorough": (300, 1e-5)}
FEWEST_CLUMPS = 2048
MOST_PASSES = 200
ROUNDING = 1e-15  # of the cost; chunked means are measured from the centres, and wobble with them


def _condense(piece: Piece, spec: Spec, size: int, seed: int) -> Coreset:
    blocks = [*piece.blocks(spec, PIECE_CELLS)] or [piece.block(slice(0, 0), spec)]
    parts = [
        coreset_of(DenseRows(b.values, spec.transform, 1), b.weights, size, seed) for b in blocks
    ]
    return merge_coresets(parts, 4 * size, seed)


def _first_pass(source: Source, spec: Spec, size: int, seed: int) -> tuple[Coreset, ChunkedStep]:
    coreset: Coreset = source.fold(
        partial(_condense, spec=spec, size=size, seed=seed),
        partial(merge_coresets, size=4 * size, seed=seed),
    )
    if not len(coreset.points):
        raise nothing_to_cluster(coreset.rows)
    return coreset, ChunkedStep(source, spec, math.frexp(coreset.weights.max())[1])


def distinct_clumps(coreset: Coreset, spherical: bool, threads: int) -> Distinct:
    points, weights = directed(coreset) if spherical else (coreset.points, coreset.weights)
    return distinct_rows(
        DenseRows(points, Transform(unit=spherical), threads).held(), plain(weights)
    )


def fit_chunks(dataset: Dataset, k: int, start: Start | None) -> tuple[Model, None]:
    source, spec, options = dataset.source, dataset.spec, dataset.options
    clumps, gain = PASS_PLANS[options.effort]
    report_progress("summarising", 0.05)
    if options.scale:
        coreset, step = _first_pass(source, spec, 2, options.seed)
        step.assign(coreset.points[:1].copy(), np.arange(1))
        spec = spec._replace(transform=standardising(spec.transform, step.moments()))
    coreset, step = _first_pass(source, spec, max(FEWEST_CLUMPS, clumps * k), options.seed)
    distinct = distinct_clumps(coreset, spec.transform.unit, options.threads)
    if start and k <= distinct.n:
        centers, stopping = spec.transform.to_points(start.centers), start.stopping
        solution = iterate(step, centers, stopping._replace(gain=ROUNDING), True)
    else:
        centers = solve(distinct, k, None, options)[0].centers
        solution = iterate(step, centers, Stopping(MOST_PASSES, gain), False)
    return centre_model(spec, solution, step.sizes[solution.order], step.exponent), None
