"""The whole search by annealing, on bytes or on floats: seed, anneal, and hand over."""

from collections.abc import Callable

import numpy as np

from ...base.arrays import Labels
from ...distance.byte_cloud import byte_copy
from ...distance.cloud import AnyCloud, ByteCloud, Cloud, head_of
from ...distance.coordinates import Coordinates
from ...distance.copies import Copy, working_copies
from ...lloyd.partition import Partition
from ..facts import LEAST_WEIGHT
from ..job import Job, Lead
from ..swaps.divide import divide
from ..swaps.front import in_one_call, on_some_copy
from .epochs import anneal
from .grouping import Grouper, Grouping
from .groups import recombined

# A few clusters have optima that differ so much that chains race for the seeds, on the first rows.
MOST_RACED_BYTES, MOST_RACED_FLOATS, RACED_ROWS = 16, 64, 2048
SEEDING_ROWS = 8  # for each cluster, where seeds come from a division
HEAVY = 4  # the heaviest row over the mean, from which the first rows are no fair sample
MOST_FINISHED = 1 << 29  # multiply-adds in a step, up to which bytes go on to a fixed point
MOST_CREEPING = 1 << 14  # rows; among more, that takes hundreds of steps, and epochs do better
FLOAT_ROUNDING = 2.0**-23
ROUGH = 2e-3  # the share of the cost that rounded means may add
TOLERANCE = 1e-4  # the share of the cost that a step must save after annealing rows without groups
PROBED_TOLERANCE = 5e-3  # the same where a step takes as long as all the epochs


def _seeds(job: Job, cloud: AnyCloud) -> Labels:
    """Labels for some of the first rows, or -1."""
    k, weights = job.k, cloud.weights
    if isinstance(cloud, Cloud):
        if k > MOST_RACED_FLOATS:
            return divide(head_of(cloud, min(SEEDING_ROWS * k, cloud.n)), k, job.seed, job.threads)
        return on_some_copy(in_one_call, job.on_head(RACED_ROWS // 2)).labels
    is_even = weights.max() <= HEAVY * weights.mean()
    if k <= MOST_RACED_BYTES and is_even and not job.effort.hasty:
        rows = min(RACED_ROWS, max(cloud.n // 3, SEEDING_ROWS * k))
        return on_some_copy(in_one_call, job.on_head(rows)).labels
    # Each cluster starts as one row. Between means of so few, Hartigan's rule is a fair judge.
    odds = weights[: 2 * k] if is_even else weights
    seeds = np.full(len(odds), -1, np.int32)
    seeds[np.argsort(np.random.default_rng(job.seed).exponential(1 / odds))[:k]] = np.arange(k)
    return seeds


def _schedule(job: Job, cloud: AnyCloud) -> tuple[int, bool]:
    """The number of epochs, and whether to go on from them until next to nothing moves."""
    (n, d), k, effort = cloud[:2], job.k, job.effort
    visits, finishes = effort.visits * k, False
    if isinstance(cloud, ByteCloud):
        creeps = not effort.hasty and n > MOST_CREEPING
        visits = np.inf if creeps else effort.visits * max(k, 100 * effort.hasty)
        visits = min(visits, effort.ample / ((k + 64) * (d + 16)))
        finishes = not (effort.hasty or creeps) and n * (k + 64) * d <= MOST_FINISHED
    return min(max(round(visits / n), effort.epochs[0]), effort.epochs[1]), finishes


def _rounding_cost(cloud: AnyCloud) -> float:
    """The most that means of the cloud's rows add to the cost of exact ones."""
    if isinstance(cloud, Cloud):
        return FLOAT_ROUNDING**2 * float(np.einsum("i,i->", cloud.norms, cloud.weights))
    return float(np.einsum("i,i,i->", cloud.losses, cloud.losses, cloud.weights))


def _annealed(
    swaps: Callable[[Job], Lead],
    job: Job,
    cloud: AnyCloud,
    coordinates: Coordinates,
    copy: Copy | None,
    grouping: Grouping | None = None,
) -> Lead | None:
    seeds, effort = _seeds(job, cloud), job.effort
    if cloud.weights.min() < LEAST_WEIGHT:
        cloud = cloud._replace(weights=np.maximum(cloud.weights, LEAST_WEIGHT))
    epochs, finishes = _schedule(job, cloud)
    found = anneal(cloud, seeds, job.k, epochs, finishes, job.threads, grouping)
    if found is None:
        return None
    is_settled, hides_groups = found.signs
    routing = (
        grouping.routing(found.centers, coordinates) if grouping and job.is_approximate else None
    )
    if hides_groups or (is_settled and not effort.hasty):
        labels = recombined(swaps, job, cloud, found.visits)
        if labels is not None:
            return Lead(labels, float(effort.hasty), None, copy, routing=routing)
    if copy and not effort.hasty:
        # Narrow rows' centres drift further than noise carries them, which momentum makes up for.
        whole = Partition.around(copy.cloud, found.centers[:, : cloud.d], job.threads)
        whole.polish(effort.epochs[1])
        return Lead(whole.labels, TOLERANCE, None, copy, whole.hamerly)
    needs_exact_means = finishes or is_settled or _rounding_cost(cloud) > ROUGH * found.cost
    if needs_exact_means:
        return Lead(found.labels, float(effort.hasty), None, copy, routing=routing)
    gain = 1.0 if effort.hasty else PROBED_TOLERANCE if grouping else TOLERANCE
    return Lead(
        found.labels, gain, coordinates.leave(found.centers[:, : cloud.d]), copy, routing=routing
    )


def on_bytes(swaps: Callable[[Job], Lead], grouper: Grouper | None, job: Job) -> Lead | None:
    """With a `grouper` to search for groups of the centres, rows probe those if that pays."""
    cloud, coordinates = byte_copy(job.distinct)
    if not cloud.norms.max() < 1e30:
        return None
    return _annealed(
        swaps, job, cloud, coordinates, None, Grouping(grouper, job, cloud) if grouper else None
    )


def on_floats(swaps: Callable[[Job], Lead], job: Job) -> Lead | None:
    copy = next(working_copies(job.distinct, job.k))
    return None if copy.finest else _annealed(swaps, job, copy.cloud, copy.coordinates, copy)
