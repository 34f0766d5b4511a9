"""A few weighted points that stand for many rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..base.arrays import Floats, Labels, rows_by_label, summed, tally_by
from ..data.distinct import Distinct, distinct_rows, unmerged_rows
from ..data.rows import DenseRows, Rows
from ..distance.cloud import Cloud, cloud_of_centers
from ..distance.copies import least_resolved, working_copies
from ..lloyd.moments import add_picked, moments_from_sums, new_sums
from ..lloyd.sums import clusters_of
from ..native.threads import parallel_map, spans
from ..transform import Transform
from .swaps.divide import divide, divide_within


class Coreset(NamedTuple):
    """A condensed cloud in the rows' own coordinates, so that it can be merged with others."""

    rows: int  # that it stands for, whatever their weight
    points: Floats  # the clumps' means
    weights: Floats
    sizes: Floats  # each clump's rows of positive weight
    errors: Floats  # each clump's squared error in each column


def joined(parts: Sequence[Coreset]) -> Coreset:
    rows, *fields = zip(*parts, strict=True)
    return Coreset(sum(rows), *map(np.concatenate, fields))


def _is_resolved(cloud: Cloud, clumps: Cloud, labels: Labels) -> bool:
    some, d = slice(None, None, cloud.n // 256 + 1), cloud.d
    means = clumps.points[: clumps.n * d].reshape(-1, d)[labels[some]]
    gaps = cloud.points[: cloud.n * d].reshape(-1, d)[some] - means
    return bool(np.square(gaps).sum(axis=1).mean() * cloud.weights.sum() > least_resolved(cloud))


def _clumps(
    distinct: Distinct, size: int, seed: int, guide: Floats | None
) -> tuple[Labels, Floats]:
    """Each distinct row's clump, and a point near each clump's mean."""
    threads = distinct.rows.threads
    for cloud, coordinates, finest in working_copies(distinct, size):
        if guide is None:
            labels = divide(cloud, size, seed, threads)
        else:
            labels = divide_within(cloud, coordinates.enter(guide), size, seed, threads)
        clumps = cloud_of_centers(cloud, clusters_of(cloud, labels, int(labels.max()) + 1, threads))
        if finest or _is_resolved(cloud, clumps, labels):
            return labels, coordinates.leave(
                clumps.points[: clumps.n * cloud.d].reshape(clumps.n, -1)
            )
    raise AssertionError("the last copy is the finest")


def _condensed(
    distinct: Distinct, size: int, seed: int, guide: Floats | None
) -> tuple[Coreset, Labels]:
    rows = distinct.rows
    if distinct.n <= size:
        labels = np.arange(distinct.n, dtype=np.int32)
        points = distinct.read(slice(None)).astype(np.float64)
        masses, errors = distinct.weights, np.zeros(points.shape)
    else:
        labels, anchors = _clumps(distinct, size, seed, guide)

        chunks, picks, weights = rows.chunks(distinct.n), distinct.picks, distinct.weights

        def add_up(group: slice) -> Floats:
            part = slice(chunks[group.start].start, chunks[group.stop - 1].stop)
            sums = new_sums(*anchors.shape)
            add_picked(rows, picks[part], weights[part], labels[part], anchors, 1.0, sums)
            return sums

        parts = min(max(distinct.n // (16 * size), 1), 8)
        groups = spans(len(chunks), -(-len(chunks) // parts))
        sums = summed(parallel_map(add_up, groups, rows.threads))
        if not np.isfinite(sums).all():
            raise ValueError(
                "data in chunks must have squared distances that float64 can hold; rescale it"
            )
        moments = moments_from_sums(sums, anchors, 1.0)
        points, masses, errors = moments.centers(False), moments.weights, moments.errors
    with np.errstate(over="ignore"):
        masses, errors = np.ldexp(masses, distinct.exponent), np.ldexp(errors, distinct.exponent)
    if not np.isfinite(masses).all():
        raise ValueError("the weights of chunked data must have a sum that float64 can hold")
    repeats = None if distinct.picks is distinct.members else np.diff(distinct.starts)
    return Coreset(rows.n, points, masses, tally_by(labels, repeats), errors), labels


def coreset_of(
    rows: Rows, weights: Floats | None, size: int, seed: int, guide: Floats | None = None
) -> Coreset:
    """At most `size` clumps that stand for the rows, each within one cluster of any `guide`."""
    if not rows.n or (weights is not None and not weights.any()):
        return Coreset(
            rows.n, np.empty((0, rows.d)), np.empty(0), np.empty(0), np.empty((0, rows.d))
        )
    # Only a stream has a guide, and its result depends on the order of the rows anyway.
    arranged = distinct_rows if guide is None else unmerged_rows
    return _condensed(arranged(rows, weights), size, seed, guide)[0]


def rescaled(coreset: Coreset, transform: Transform, forward: bool) -> Coreset:
    """In the space of a standardisation, or back from it."""
    if transform.deviation is None:
        return coreset
    points = (transform.to_points if forward else transform.undo)(coreset.points)
    return coreset._replace(
        points=points, errors=coreset.errors * transform.deviation ** (-2 if forward else 2)
    )


def merge_coresets(
    parts: Sequence[Coreset], size: int, seed: int, threads: int = 1, guide: Floats | None = None
) -> Coreset:
    whole = joined(parts)
    if len(whole.points) <= size:
        return whole
    rows = DenseRows(whole.points, Transform(), threads)
    distinct = distinct_rows(rows, whole.weights)
    merged, labels = _condensed(distinct, size, seed, guide)
    clumps = distinct.spread(labels, np.arange(len(merged.points), dtype=np.int32))[0]
    sizes = tally_by(clumps + 1, whole.sizes)[1:]
    return merged._replace(
        rows=whole.rows,
        sizes=sizes,
        errors=merged.errors + sums_by_label(whole.errors, clumps, len(sizes)),
    )


def sums_by_label(values: Floats, labels: Labels, k: int) -> Floats:
    """The sums of the rows that have each label. Those with -1 are left out."""
    order, sums = rows_by_label(labels, k), np.zeros((k + 1, values.shape[1]))
    starts = np.flatnonzero(np.diff(labels[order], prepend=-2))
    sums[labels[order[starts]]] = np.add.reduceat(values[order], starts)
    return sums[:k]


def directed(coreset: Coreset) -> tuple[Floats, Floats]:
    """For unit rows: points and weights that pull a centre as the clumps do."""
    lengths = np.sqrt(np.einsum("ij,ij->i", coreset.points, coreset.points))
    return np.where(lengths[:, None] > 0, coreset.points, 1.0), np.maximum(
        coreset.weights * lengths, 5e-324
    )
