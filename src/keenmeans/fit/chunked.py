"""Fitting centres by passes: search a summary of the rows, and then iterate on them all.

Narrow rows are condensed into clumps. Clumps say little of wide rows, so those are sampled.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from ..base.arrays import Floats, plain
from ..base.errors import nothing_to_cluster
from ..data.capacity import most_sampled
from ..data.distinct import Distinct, distinct_rows
from ..data.rows import DenseRows
from ..data.sampling import enough_rows
from ..data.sources import PIECE_CELLS, Piece, Source
from ..data.spec import Spec
from ..distance.assigner import Assigner
from ..lloyd.chunked import ChunkedStep
from ..lloyd.loop import Stopping, iterate
from ..model.models import Model
from ..native.progress import report_progress
from ..search.coreset import Coreset, coreset_of, directed, merge_coresets
from ..transform import Transform
from .dataset import Dataset
from .encoding import standardising
from .options import Options, Start
from .planner import condenses_chunks
from .several import centre_model, solve


class PassPlan(NamedTuple):
    clumps: int  # for each cluster
    sampled: int  # rows for each cluster, memory allowing
    gain: float  # the share of the cost that a pass must save


PASS_PLANS = {
    "fast": PassPlan(30, 256, 2e-3),
    "default": PassPlan(100, 2000, 2e-4),
    "thorough": PassPlan(300, 10_000, 1e-5),
}
FEWEST_CLUMPS, FEWEST_SAMPLED, FEWEST_SAMPLED_CELLS = 2048, 4, 1 << 25
FAR, MIDDLE_ROWS = 2, 65  # times the usual distance from the middle; rows that find the middle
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


def _telling_rows(spec: Spec, piece: Piece) -> Floats:
    """Odds that favour heavy rows, and those far from the rest, which a small group may be."""
    odds, middle = np.zeros(len(piece.values)), None
    weights = np.zeros(len(odds))
    for span, missing, values, given in piece.blocks(spec):
        kept = slice(None) if missing is None else ~missing
        rows = DenseRows(values, spec.transform, 1)
        if middle is None and rows.n:
            middle = Assigner(np.median(rows.read(slice(MIDDLE_ROWS)), axis=0)[None])
        if middle is not None:
            odds[span][kept] = middle.own_distances(rows, np.zeros(rows.n, np.int32))
            weights[span][kept] = 1.0 if given is None else given
    if not weights.any():
        return weights
    with np.errstate(all="ignore"):
        remoteness = np.square(odds / (FAR * np.median(odds[weights > 0])))
    weights /= weights.max()
    found: Floats = (
        np.clip(np.nan_to_num(remoteness), 1, 1e12) * weights / weights[weights > 0].mean()
    )
    return found


def _sample(source: Source, spec: Spec, k: int, options: Options) -> tuple[Distinct, ChunkedStep]:
    (_, d), itemsize = source.header.values.shape, source.header.values.itemsize
    wanted = max(PASS_PLANS[options.effort].sampled * k, FEWEST_SAMPLED_CELLS // d)
    rows = max(min(wanted, most_sampled(spec.transform.width(d), itemsize)), FEWEST_SAMPLED * k)
    some, _ = enough_rows(source, rows, options.threads, partial(_telling_rows, spec))
    values, weights, _ = some.whole()
    if not len(values):
        raise nothing_to_cluster(0)
    distinct = distinct_rows(DenseRows(values, spec.transform, options.threads).held(), weights)
    return distinct, ChunkedStep(source, spec, distinct.exponent)


def _summary(source: Source, spec: Spec, k: int, options: Options) -> tuple[Distinct, ChunkedStep]:
    size, d = (
        max(FEWEST_CLUMPS, PASS_PLANS[options.effort].clumps * k),
        spec.transform.width(source.header.values.shape[1]),
    )
    if not condenses_chunks(size, d):
        distinct, step = _sample(source, spec, k, options)
        if distinct.n >= k:  # or else the sample may lack a rare row
            return distinct, step
        size = 2 * k
    coreset, step = _first_pass(source, spec, size, options.seed)
    return distinct_clumps(coreset, spec.transform.unit, options.threads), step


def fit_chunks(dataset: Dataset, k: int, start: Start | None) -> tuple[Model, None]:
    source, spec, options = dataset.source, dataset.spec, dataset.options
    report_progress("summarising", 0.05)
    if options.scale:
        coreset, step = _first_pass(source, spec, 2, options.seed)
        step.assign(coreset.points[:1].copy(), np.arange(1))
        spec = spec._replace(transform=standardising(spec.transform, step.moments()))
    spec = spec._replace(transform=spec.transform.emphasised())
    distinct, step = _summary(source, spec, k, options)
    if start and k <= distinct.n:
        centers, stopping = spec.transform.to_points(start.centers), start.stopping
        solution = iterate(step, centers, stopping._replace(gain=ROUNDING), True)
    else:
        solution = solve(distinct, k, None, options)[0]
        centers, step.routing = solution.centers, solution.routing
        del distinct, solution
        solution = iterate(
            step, centers, Stopping(MOST_PASSES, PASS_PLANS[options.effort].gain), False
        )
    return centre_model(spec, solution, step.sizes[solution.order], step.exponent), None
