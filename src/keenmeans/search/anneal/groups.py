"""More groups than clusters: which of them should share a centre.

Annealing moves single rows, and an exchange is one split and one merge. Neither can take a whole
group from one cluster to another. So the groups are parted, and clustered as weighted points.
"""

from collections.abc import Callable

import numpy as np

from ...base.arrays import Labels
from ...distance.cloud import AnyCloud, Clusters
from ...lloyd.sums import clusters_of
from ...transform import Transform
from ..job import Job, Lead
from ..swaps.regroup import open_survey, try_splits
from ..swaps.survey import new_survey
from .labelling import Visits

LEAST_SHARE = 0.25  # of the cheapest merge: what parting a group must save, for its move to pay
ABOVE_CHANCE = 2  # and how many times what the best cut through mere noise would save
MOST_ROUNDS, MOST_GROUPS = 16, 16  # the second for each cluster


def _part_groups(job: Job, cloud: AnyCloud, visits: Visits) -> tuple[Labels, int]:
    """Split the clusters for as long as that parts groups. Returns those, and their number."""
    groups, near, count = visits.labels[: cloud.n].copy(), visits.near.copy(), job.k
    cost, least_gain = float(np.einsum("i,i->", near, cloud.weights)), None
    for _ in range(MOST_ROUNDS):
        clusters = clusters_of(cloud, groups, count, job.threads)
        survey = new_survey(cloud.n, clusters.masses)
        price = open_survey(survey, clusters, groups, visits.runners_up)
        least_gain = LEAST_SHARE * price if least_gain is None else least_gain
        try_splits(cloud, clusters, survey, near, least_gain, job.threads)
        # Noise spreads most along a direction of this variance (Marchenko and Pastur, 1967).
        by_chance = cost / cloud.n * np.square(1 + np.sqrt(clusters.counts / cloud.d))
        is_split = survey.gains > np.maximum(ABOVE_CHANCE * by_chance, least_gain)
        if not is_split.any() or count > MOST_GROUPS * job.k:
            break
        near[(survey.gains <= least_gain)[groups]] = 0  # so that they are not tried again
        leavers = survey.members[(survey.places > 0) & is_split[groups[survey.members]]]
        groups[leavers] = (count - 1 + np.cumsum(is_split))[groups[leavers]]
        count, cost = count + int(is_split.sum()), max(cost - survey.gains[is_split].sum(), 0)
    return groups, count


def _explained(clusters: Clusters) -> float:
    """The cost falls as this rises, on the sphere too."""
    squares = np.einsum("jf,jf->j", clusters.sums, clusters.sums)
    return float((squares / np.maximum(clusters.effective_masses, 1e-300)).sum())


def recombined(
    search: Callable[[Job], Lead], job: Job, cloud: AnyCloud, visits: Visits
) -> Labels | None:
    """Labels from a search on the groups within the clusters, if there are any and it gains."""
    labels, (groups, count) = visits.labels[: cloud.n], _part_groups(job, cloud, visits)
    if count == job.k:
        return None
    parts = clusters_of(cloud, groups, count, job.threads)
    if not parts.effective_masses.all():  # opposite unit rows have no mean direction
        return None
    means, transform = parts.centers[:, : cloud.d].copy(), Transform(unit=cloud.spherical)
    found = search(job.on_points(means, transform, parts.effective_masses)).labels[groups]
    before, after = (clusters_of(cloud, each, job.k, job.threads) for each in (labels, found))
    return found if _explained(after) > _explained(before) else None
