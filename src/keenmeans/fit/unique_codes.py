"""A code of its own for each row: where too many rows begin alike, the cheapest give way."""

import itertools
from collections import Counter

import numpy as np

from ..base.arrays import CHUNK_CELLS, Array, Floats, Indices, Labels, plain
from ..base.errors import warn
from ..data.rows import DenseRows
from ..distance.assigner import Assigner
from ..lloyd.limited.assignment import Assignment, Problem
from ..lloyd.limited.matching import matched
from ..model.limits import Limits
from ..native.threads import parallel_map, spans
from ..transform import Transform

LISTINGS = 40  # the most work for one crowded group
MOST_PASSES = 30


def _shared_out(values: Array, centers: Floats, room: int) -> Labels:
    ones, bounds = np.ones(len(values)), np.outer([0.0, room], np.ones(len(centers)))
    problem = Problem(values, ones, ones, bounds, False, 1)
    work = 1e8 + LISTINGS * problem.listing_work
    return (
        Assignment(problem, centers, np.zeros(len(centers)), work).settle(1.0, work).pieces.labels
    )


def spread_out(
    values: Array,
    weights: Floats | None,
    centers: Floats,
    groups: Indices,
    codes: Labels,
    room: int,
    threads: int,
) -> Labels:
    """The codes, changed so that at most `room` rows of a group have any one."""
    k, codes = len(centers), codes.copy()
    keys, counts = np.unique(groups * k + codes, return_counts=True)
    rows = np.flatnonzero(np.isin(groups, keys[counts > room] // k))
    rows = rows[np.argsort(groups[rows], kind="stable")]
    starts = np.append(np.flatnonzero(np.diff(groups[rows], prepend=-1)), len(rows))
    assigner = Assigner(centers)

    def mend(own: Indices) -> None:
        members = rows[own[0] : own[-1]]
        points = plain(values[members], values.dtype)
        if room > 1:
            codes[members] = _shared_out(points, centers, room)
            return
        costs = assigner.distances(DenseRows(points, Transform(), 1))
        costs = np.square(costs / (costs.max() or 1))
        if weights is not None:
            costs *= np.maximum(weights[members] / weights.max(), 1e-9)[:, None]
        codes[members] = matched(costs, own - own[0])

    # Small groups go together, for as many costs as stay in the cache.
    tasks = starts if room > 1 else starts * k // CHUNK_CELLS
    firsts = np.union1d(np.flatnonzero(np.diff(tasks, prepend=-1)), len(starts) - 1)
    parallel_map(mend, [starts[a : b + 1] for a, b in itertools.pairwise(firsts)], threads)
    return codes


def _cheapest_moves(
    values: Array, centers: Floats, codes: Labels, keys: Indices, full: Indices, takers: Indices
) -> tuple[Floats, Indices]:
    """For each row, what it would lose at the best of the `takers` that is open to it, and which.

    Its key plus a code is among the `full` if its group has no room there.
    """
    losses, targets, assigner = (
        np.empty(len(values)),
        np.empty(len(values), np.int64),
        Assigner(centers),
    )
    for span in spans(len(values), CHUNK_CELLS // len(centers) + 1):
        table = assigner.distances(DenseRows(values[span], Transform(), 1))
        table = np.square(table / (table.max() or 1))
        own = np.take_along_axis(table, codes[span, None], axis=1)
        table = np.where(np.isin(keys[span, None] + takers, full), np.inf, table[:, takers] - own)
        losses[span], targets[span] = table.min(axis=1), takers[table.argmin(axis=1)]
    return losses, targets


def restore_limits(
    values: Array,
    weights: Floats | None,
    centers: Floats,
    groups: Indices,
    before: Labels,
    codes: Labels,
    room: int,
    limits: Limits,
) -> None:
    """Move rows, in place and the cheapest first, until the sizes are as good as `before`."""
    k, own = len(centers), np.ones(len(codes)) if weights is None else weights
    earlier, total = np.bincount(before, own, k), own.sum()
    least, most = limits.bounds(k, total, None) if weights is None else limits.stated(k, total)
    least, most = np.minimum(least, earlier) * (1 - 1e-9), np.maximum(most, earlier) * (1 + 1e-9)
    loads, keys = np.bincount(codes, own, k), groups * k
    counts = Counter((keys + codes).tolist())
    for _ in range(MOST_PASSES):
        over, under = loads > most, loads < least
        if not (over | under).any():
            return
        rows = np.flatnonzero((over if over.any() else loads - least >= own.min())[codes])
        takers = np.flatnonzero(most - loads >= own.min() if over.any() else under)
        if not len(takers):
            break
        full = np.array([key for key, count in counts.items() if count >= room], np.int64)
        losses, targets = _cheapest_moves(
            plain(values[rows], values.dtype), centers, codes[rows], keys[rows], full, takers
        )
        order = np.argsort(losses, kind="stable")
        for row, new in zip(rows[order].tolist(), targets[order].tolist(), strict=True):
            old, weight, key = codes[row], own[row], int(keys[row])
            helps = loads[old] > most[old] or loads[new] < least[new]
            fits = loads[old] - weight >= least[old] and loads[new] + weight <= most[new]
            if helps and fits and counts[key + new] < room:
                counts.update({key + int(old): -1, key + new: 1})
                loads[old], loads[new], codes[row] = loads[old] - weight, loads[new] + weight, new
    if ((loads > most) | (loads < least)).any():
        warn("the codes are unique, but miss a size limit, as no way was found to meet both")
