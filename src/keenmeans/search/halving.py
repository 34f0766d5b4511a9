"""A start that meets size limits: the rows are halved again and again, along their longest axis.

Where clusters are small, prices alone would have to carry rows across many of them.
"""

import numpy as np

from ..base.arrays import Array, Floats, Indices, Labels, rows_by_label
from ..lloyd.limited.assignment import Problem
from ..lloyd.limited.pieces import Pieces, nearest_loads
from ..native.jit import kernel, reordered
from ..native.threads import parallel_map, spans
from ..native.vectors import Pointer, pointer

SAMPLED, TURNS = 64, 3  # rows of a run that find its axis; how often they correct it
ROWS_IN_TASK = 4096


@reordered
def along(row: Pointer, middle: Pointer, axis: Pointer, d: int) -> float:
    place = 0.0
    for f in range(d):
        place += (row[f] - middle[f]) * axis[f]
    return place


@kernel
def place_rows(
    values: Array, order: Labels, starts: Indices, places: Floats, scratch: Floats
) -> None:
    """For the runs of the `order` between the `starts`, each row's place along its run's axis.

    An axis leads from one half of a sample to the other. `scratch` has three rows of d.
    """
    d, cells = values.shape[1], pointer(values)
    middle, axis, following = pointer(scratch), pointer(scratch) + d, pointer(scratch) + 2 * d
    for run in range(len(starts) - 1):
        first, stop = starts[run], starts[run + 1]
        step = (stop - first + SAMPLED - 1) // SAMPLED
        share = 1 / ((stop - first + step - 1) // step)
        for f in range(d):
            middle[f], following[f] = 0.0, 0.0
        for i in range(first, stop, step):
            for f in range(d):
                middle[f] += share * cells[order[i] * d + f]
        for turn in range(TURNS + 1):
            furthest = 0.0
            for i in range(first, stop, step):
                row = cells + order[i] * d
                if turn:
                    side = np.sign(along(row, middle, axis, d))
                    for f in range(d):
                        following[f] += side * (row[f] - middle[f])
                    continue
                for f in range(d):
                    axis[f] = row[f] - middle[f]
                length = along(row, middle, axis, d)
                for f in range(d if length > furthest else 0):
                    following[f] = axis[f]
                furthest = max(furthest, length)
            for f in range(d):
                axis[f], following[f] = following[f], 0.0
        for i in range(first, stop):
            places[i] = along(cells + order[i] * d, middle, axis, d)


def _sorted_within(problem: Problem, order: Labels, runs: Labels) -> Labels:
    """Each run of rows, along its own axis."""
    starts = np.append(np.flatnonzero(np.diff(runs, prepend=-1)), problem.n)
    places, count = np.empty(problem.n), len(starts) - 1

    def place(part: slice) -> None:
        own = starts[part.start : part.stop + 1]
        place_rows(problem.values, order, own, places, np.empty((3, problem.d)))

    parallel_map(place, spans(count, ROWS_IN_TASK * count // problem.n), problem.threads)
    by_place = np.argsort(places)
    return order[by_place[rows_by_label(runs[by_place], int(runs[-1]) + 1)]]


def halved(problem: Problem) -> Pieces:
    """Pieces that are about even."""
    n, k, amounts = problem.n, problem.k, problem.amounts
    are_whole = not (amounts % 1).any() and not (problem.bounds % 1).any()
    even = np.linspace(0, problem.total, k + 1)
    loads = nearest_loads(np.diff(np.rint(even) if are_whole else even), problem.bounds, are_whole)
    ends, order = np.cumsum(loads), np.arange(n, dtype=np.int32)
    for level in range((k - 1).bit_length()):
        borders = ends[(np.arange(1, 2**level) * k >> level) - 1]
        middles = np.cumsum(amounts[order]) - amounts[order] / 2
        order = _sorted_within(problem, order, np.searchsorted(borders, middles).astype(np.int32))
    upto = np.cumsum(amounts[order])
    cuts = np.union1d(upto, ends[ends < upto[-1]])
    rows, labels = order[np.searchsorted(upto, cuts)], np.searchsorted(ends[:-1], cuts)
    lost = np.flatnonzero(np.diff(upto, prepend=0) == 0)  # to rounding, beside heavy rows
    pieces = Pieces(
        np.append(rows, order[lost]),
        np.append(labels, np.searchsorted(ends[:-1], upto[lost])).astype(np.int32),
        np.append(np.diff(cuts, prepend=0), amounts[order[lost]]),
    )
    return pieces.merged(n, k)
