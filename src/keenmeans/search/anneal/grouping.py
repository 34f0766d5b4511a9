"""Groups of the centres for annealing to probe, and how far a row must probe, by a sample."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from ...base.arrays import Array, tally_by
from ...distance.cloud import ByteCloud
from ...distance.coordinates import Coordinates
from ...distance.probing import Groups
from ...distance.routing import Router, Routing
from ...transform import Transform
from ..coreset import sums_by_label
from ..efforts import EFFORTS
from ..job import Job, Lead
from .batches import MiniBatches

GROUP_SIZE, SIZE_BY_ROOT = 55, 0.4  # centres in a group: the fewest, and times √k
SEARCHED_EACH = 55  # centres for each group, that the groups are found from
SAMPLE = 1536  # rows
MARGINS, BISECTIONS = (0.01, 10.0), 7
MOST_WORK = 0.45  # of measuring every centre, from which that is about as quick

Grouper: TypeAlias = Callable[[Job], Lead]  # the search for the groups


class Grouping:
    def __init__(self, search: Grouper, job: Job, cloud: ByteCloud) -> None:
        self.search, self.job = search, job
        self.sample = cloud.take(np.arange(max(cloud.n - SAMPLE, 0), cloud.n))
        self.middles: Array | None = None

    def _first_middles(self, centers: Array) -> Array:
        count = math.ceil(len(centers) / max(GROUP_SIZE, SIZE_BY_ROOT * math.sqrt(len(centers))))
        some = centers[: SEARCHED_EACH * count]
        job = self.job._replace(k=count, effort=EFFORTS["fast"])
        return _means(
            some, self.search(job.on_points(some, Transform(), np.ones(len(some)))).labels
        )

    def _router(self, centers: Array) -> Router:
        middles = self._first_middles(centers) if self.middles is None else self.middles
        router = Router(centers, middles, None, self.job.threads)
        self.middles = _means(centers, router.homes)
        return router

    def _enough(self, router: Router, excess: float, top: int, least: float) -> Groups | None:
        """With about the least margin that adds at most the `excess` to the sample's squared
        distances to their `top`th centres, and meets the `least` slots. None if that does not pay.
        """
        sample, groups, k = self.sample, router.groups, self.job.k

        def cost_and_slots(groups: Groups) -> tuple[float, float]:
            _, squares, slots = router.rank(sample, top, groups)
            cost = np.einsum("i,i->", squares[:, -1].clip(0, 1e30), sample.weights)
            return float(cost), slots / sample.n

        exact, _ = cost_and_slots(groups._replace(margin=1e30, most=groups.number))
        (low, high), found, most = MARGINS, None, MOST_WORK * k - groups.number
        for _ in range(BISECTIONS):
            tried = groups._replace(margin=math.sqrt(low * high))
            cost, slots = cost_and_slots(tried)
            is_enough = cost <= (1 + excess) * exact
            found = tried if is_enough and slots <= most else found
            is_ample = slots > most or (is_enough and slots >= least)
            low, high = (low, tried.margin) if is_ample else (tried.margin, high)
        return found

    def renew(self, batches: MiniBatches) -> None:
        """Group the centres as they now lie.

        A row's own centre is always probed, so what tells is whether it finds the next.
        """
        router, effort = self._router(batches.memory.clusters.centers[: batches.k]), self.job.effort
        least = effort.probed / (2 if self.job.is_approximate else 1)
        batches.probe_by(router, self._enough(router, effort.training_excess, 2, least))

    def routing(self, centers: Array, coordinates: Coordinates) -> Routing | None:
        """For the model of these last centres, unless routing would not pay."""
        router = self._router(centers)
        groups = self._enough(router, self.job.effort.routing_excess, 1, 0)
        middles = coordinates.leave(router.middles[:, : self.sample.d])
        return None if groups is None else Routing(middles, groups.margin)


def _means(centers: Array, labels: Array) -> Array:
    counts = tally_by(labels, None)
    means: Array = (
        sums_by_label(centers, labels, len(counts))[counts > 0] / counts[counts > 0, None]
    )
    return means
