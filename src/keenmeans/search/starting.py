"""The one search for rows in memory. Their values pick the way, never how they are stored."""

from typing import Any, NamedTuple

import numpy as np

from ..base.arrays import Array, Floats, Labels
from ..data.distinct import Distinct
from ..data.rows import DenseRows
from ..data.sparse_rows import SparseRows
from ..distance.byte_cloud import byte_copy
from ..distance.cloud import WIDE, Cloud, clusters_at, head_of
from ..distance.copies import Copy, working_copies
from ..distance.rounding import MOST_FEATURES
from ..lloyd.hamerly import Hamerly
from ..lloyd.hartigan_entries import polish_entries
from ..lloyd.partition import Partition
from ..lloyd.sums import clusters_of
from ..transform import Transform
from .anneal import Annealed, anneal
from .divide import divide
from .plans import PLANS, Plan
from .race import explore, race
from .sketch import as_entries, components_for, sketch
from .small import explore_small, is_small

MOST_MADE_DENSE = 1 << 26  # cells
FEWEST_WIDE = 1000
LEAST_ANNEALED = 60_000  # wide rows times clusters; with fewer, chains are quick enough to race
# A few clusters have optima that differ so much that chains race for the seeds, on the first rows.
MOST_SEEDED, SEEDING = 16, slice(2048)
FEWEST_FLAT, FLAT_DIMENSIONS = 50_000, 5
MOST_FINISHED = 1 << 29  # multiply-adds in a step, up to which wide rows reach a fixed point
MOST_CREEPING = 1 << 14  # rows; among more, that takes hundreds of steps, and epochs do better
LEAST_WEIGHT = 1e-12  # of the heaviest row; running sums would lose a lighter one
TOLERANCE = 1e-4  # the share of the cost that a step must save after annealing rows without groups


class Lead(NamedTuple):
    """Where a search ends: labels, and when Lloyd's iteration from their means may stop."""

    labels: Labels
    gain: float  # as in `Stopping`
    centers: Floats | None = None  # rough means, where those will do
    copy: Copy | None = None
    hamerly: Hamerly | None = None
    proven: bool = False  # that the iteration would change nothing


def _anneal(
    cloud: Any, seeds: Labels, k: int, epochs: int, finish: bool, threads: int
) -> Annealed | None:
    if cloud.weights.min() < LEAST_WEIGHT:
        cloud = cloud._replace(weights=np.maximum(cloud.weights, LEAST_WEIGHT))
    return anneal(cloud, seeds, k, epochs, finish, threads)


def _anneal_wide(distinct: Distinct, k: int, plan: Plan, seed: int) -> Lead | None:
    """Each cluster starts as one row. Between means of so few, Hartigan's rule is a fair judge."""
    cloud, coordinates = byte_copy(distinct)
    if not cloud.norms.max() < 1e30:
        return None
    n, d, uneven = cloud.n, cloud.d, cloud.weights.max() > 4 * cloud.weights.mean()
    odds = cloud.weights if uneven else cloud.weights[: 2 * k]
    seeds = np.full(len(odds), -1, np.int32)
    seeds[np.argsort(np.random.default_rng(seed).exponential(1 / odds))[:k]] = np.arange(k)
    if k <= MOST_SEEDED and not (plan.hasty or uneven):
        head = distinct._replace(picks=distinct.picks[SEEDING], weights=distinct.weights[SEEDING])
        seeds = _search_rows(head, k, plan, seed).labels
    creeps = not plan.hasty and n > MOST_CREEPING
    visits = np.inf if creeps else plan.visits * max(k, 100 * plan.hasty)
    enough = min(visits, plan.ample / ((k + 64) * (d + 16))) / n
    epochs = min(max(round(enough), plan.epochs[0]), plan.epochs[1])
    finish = not (plan.hasty or creeps) and n * (k + 64) * d <= MOST_FINISHED
    if (found := _anneal(cloud, seeds, k, epochs, finish, distinct.rows.threads)) is None:
        return None
    if found.settled:
        return Lead(found.labels, float(plan.hasty))
    return Lead(found.labels, 1.0 if plan.hasty else TOLERANCE, coordinates.leave(found.centers))


def is_flat(cloud: Cloud, first: int, points: Array, octaves: float) -> bool:
    """Whether some rows from `first` on are all about as far from their nearest point, and
    typically within 2 ** octaves as far from the next.

    Among rows that spread in D dimensions, that is 1 / D octaves (Facco and others, 2017). In many,
    swaps have little to find, and a summary says little.
    """
    hamerly = Hamerly(cloud.take(np.arange(first, first + 384)), len(points), 1)
    hamerly.update(clusters_at(cloud, points))
    _, _, near, slack = hamerly.bounds
    is_even = np.square(near).mean() < 1.5 * np.sort(near)[192] ** 2
    return bool(is_even and np.sort(slack / (near + 1e-30))[192] < 2**octaves - 1)


def _anneal_flat(copy: Copy, k: int, plan: Plan, seed: int, threads: int) -> Lead | None:
    """None unless the rows are flat both among themselves and among k centres."""
    cloud, size = copy.cloud, max(8 * k, 1024)
    if not is_flat(
        cloud, size, cloud.points[: 512 * cloud.d].reshape(512, -1), 1 / FLAT_DIMENSIONS
    ):
        return None
    head = head_of(cloud, size)
    if k > 64:
        seeds = divide(head, k, seed, threads)
    else:
        seeds = race(head, k, size, plan, seed, threads)[0].partition.labels
    centers = clusters_of(head, seeds, k, 1).centers[:, : cloud.d]
    if not is_flat(cloud, size, centers, 2 / FLAT_DIMENSIONS):
        return None
    epochs = min(max(round(plan.visits * k / cloud.n), plan.epochs[0]), plan.epochs[1])
    if (found := _anneal(cloud, seeds, k, epochs, False, threads)) is None:
        return None
    if plan.hasty:
        return Lead(found.labels, 1.0, copy.coordinates.leave(found.centers), copy)
    # Narrow rows' centres drift further than the noise carries them, which momentum makes up for.
    whole = Partition.around(cloud, found.centers, threads)
    whole.polish(plan.epochs[1])
    return Lead(whole.labels, TOLERANCE, None, copy, whole.hamerly)


def _search_rows(distinct: Distinct, k: int, plan: Plan, seed: int) -> Lead:
    n, d, threads = distinct.n, distinct.rows.d, distinct.rows.threads
    if d < WIDE:
        anneals = n >= max(FEWEST_FLAT, 32 * k)
    else:
        anneals = (
            d <= MOST_FEATURES and n >= FEWEST_WIDE and (plan.hasty or n * k >= LEAST_ANNEALED)
        )
    if anneals and distinct.weights.min() < LEAST_WEIGHT:  # they are lifted, if that costs little
        anneals = np.sort(distinct.weights)[:-k].sum() > 100 * LEAST_WEIGHT * n
    if anneals and d >= WIDE and (lead := _anneal_wide(distinct, k, plan, seed)):
        return lead
    for copy in working_copies(distinct, k):
        may_anneal = anneals and d < WIDE and not copy.finest
        if may_anneal and (lead := _anneal_flat(copy, k, plan, seed, threads)):
            return lead
        if is_small(copy.cloud, k, plan) and (
            small := explore_small(copy.cloud, k, plan, seed, threads)
        ):
            return Lead(small[0], float(plan.hasty), None, copy, None, small[1])
        if found := explore(copy, k, plan, seed, threads):
            break
    assert found is not None
    return Lead(found[0].labels, float(found[1]), None, copy, found[0].hamerly)


def _search_sketch(distinct: Distinct, k: int, plan: Plan, seed: int) -> Lead | None:
    """None where there are too few columns, or clusters too tight for the entries' float32."""
    if (listed := as_entries(distinct, k)) is None:
        return None
    n, d, threads = distinct.n, distinct.rows.d, distinct.rows.threads
    rows = DenseRows(sketch(listed, d, components_for(k), seed, threads), Transform(), threads)
    sketched = distinct._replace(rows=rows, picks=np.arange(n, dtype=np.int32))
    labels = _search_rows(sketched, k, plan, seed).labels
    cost, creeping = polish_entries(listed, d, labels, k, plan.rounds, threads)
    resolved = cost > 1e-6 * np.einsum("i,i->", listed.norms, listed.weights)
    too_large = isinstance(distinct.rows, SparseRows) and n * d > MOST_MADE_DENSE
    return Lead(labels, float(creeping or plan.hasty)) if resolved or too_large else None


def search(distinct: Distinct, k: int, effort: str, seed: int) -> Lead:
    """Good labels for 1 < k < n clusters, none of them empty."""
    plan = PLANS[effort]
    return _search_sketch(distinct, k, plan, seed) or _search_rows(distinct, k, plan, seed)
