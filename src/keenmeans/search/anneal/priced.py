"""Annealing under size limits: each cluster's price follows how many rows have just chosen it.

Centres and prices then settle together, which ends lower than pricing a finished fit. The rule
is that of balanced e-means (arXiv:2611.09501).
"""

import numpy as np

from ...base.arrays import Floats, Labels, tally_by
from ...distance.byte_cloud import byte_copy
from ...lloyd.sums import clusters_of
from ...native.progress import report_progress
from ...native.threads import spans
from ..facts import LEAST_WEIGHT
from ..job import Job
from .epochs import schedule

RATE, LAST_RATE = 0.02, 0.002  # of the mean squared distance, for an excess of a mean load
ROWS_EACH, FEWEST_ROUNDS = 4, 16  # for each cluster in a round; rounds in an epoch
MOST_EXCESS = 3  # mean loads, beyond which a price rises no faster
MOST_MISSED = 0.1  # of the weight, beside what chance misses


def anneal_with_prices(
    job: Job, seeds: Labels, amounts: Floats, shares: Floats, epochs: int
) -> tuple[Floats, Floats] | None:
    """Centres and prices that about keep to (2, k) `shares` of the amounts.

    None if they do not, as where some rows lie so close that their prices swing.
    """
    (cloud, coordinates), k, n = byte_copy(job.distinct), job.k, job.distinct.n
    if not cloud.norms.max() < 1e30:
        return None
    cloud = cloud._replace(weights=np.maximum(cloud.weights, LEAST_WEIGHT))
    batches, rates = schedule(cloud, seeds, k, epochs, job.threads)
    visits, prices = batches.visits, np.zeros(k)
    rounds = spans(n, min(max(ROWS_EACH * k, batches.size), n // FEWEST_ROUNDS + 1))
    for epoch in range(epochs):
        report_progress("balancing", 0.1 + 0.7 * epoch / epochs)
        forgetting = np.linspace(rates[epoch], rates[epoch + 1], len(rounds) + 1)
        for at, span in enumerate(rounds):
            batches.visit(span, (forgetting[at], forgetting[at + 1]))
            labels, left = visits.labels[span], 1 - (epoch + at / len(rounds)) / epochs
            usual = float(np.median(visits.near[span] - batches.memory.prices[labels]))
            arrived = tally_by(labels, amounts[span], k) / amounts[span].sum()
            step = usual * (LAST_RATE + RATE * left)
            low, high = prices + step * np.minimum((arrived - shares) * k, MOST_EXCESS)
            prices = np.minimum(low, 0) + np.maximum(high, 0)
            batches.memory.prices[:k] = prices - prices.min()
    loads = tally_by(visits.labels[:n], amounts, k) / amounts.sum()
    if np.abs(loads - np.clip(loads, *shares)).sum() > MOST_MISSED + 0.5 * np.sqrt(k / n):
        return None
    clusters = clusters_of(cloud, visits.labels[:n], k, job.threads)
    centers = np.where(
        clusters.counts[:, None] > 0, clusters.centers, batches.memory.clusters.centers[:k]
    )
    return coordinates.leave(centers[:, : cloud.d]), prices / coordinates.factor**2
