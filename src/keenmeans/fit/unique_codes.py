"""A code of its own for each row: where too many rows begin alike, the cheapest give way."""

import itertools

import numpy as np

from ..base.arrays import CHUNK_CELLS, Array, Floats, Indices, Labels, plain
from ..data.rows import DenseRows
from ..distance.assigner import Assigner
from ..lloyd.limited.assignment import Assignment, Problem
from ..lloyd.limited.matching import matched
from ..native.threads import parallel_map
from ..transform import Transform

LISTINGS = 40  # the most work for one crowded group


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
