"""The whole search by swaps: summarise the rows, run chains on that, and polish the best."""

import itertools
import math
from collections.abc import Callable

import numpy as np

from ...base.arrays import Array, Indices, Labels
from ...distance.cloud import DOT_RESOLUTION, Cloud, cloud_of_centers
from ...distance.copies import Copy, least_resolved, working_copies
from ...lloyd.partition import Partition
from ...lloyd.sums import clusters_of
from ...native.progress import report_progress
from ...native.threads import parallel_map, spans
from ..efforts import Effort, allowance_for, summary_size
from ..job import Job, Lead
from .divide import divide
from .race import AGREEMENT, ENDING, PROVEN, UNPOLISHED, Rules, Standings, race, race_each
from .regroup import regroup
from .shared import shared_chain

WORK_PER_CALL = 10**10  # a fraction of a second, so that Ctrl-C is heard
MOST_OFFSET, LIGHTEST_PROVEN = 1e6, 1e-6  # over the rows' spread; of the heaviest row
HASTY_STEPS, MOST_POLISHING_STEPS = 2, 300
TABLES_PER_CALL = 200


def _rules_for(n: int, d: int, k: int, effort: Effort, seed: int) -> Rules:
    clumps, (chains, legs) = summary_size(n, d, k, effort), zip(*effort.stages, strict=True)
    stages = np.array(chains, np.int64), np.array(list(itertools.accumulate(legs)), np.int64)
    allowance = allowance_for(n, clumps, d, k, effort)
    return Rules(k, seed, clumps, allowance, WORK_PER_CALL, 0.0, 0, *stages)


def _rules(job: Job, cloud: Cloud) -> Rules:
    return _rules_for(cloud.n, cloud.d, job.k, job.effort, job.seed)


def _summarised(job: Job, copy: Copy) -> tuple[Cloud, Rules]:
    """The cloud for chains to run on, and their rules."""
    summary = cloud = copy.cloud
    rules = _rules(job, cloud)
    if rules.clumps < cloud.n:
        report_progress("summarising", 0.0)
        labels = divide(cloud, rules.clumps, job.seed, job.threads)
        summary = cloud_of_centers(cloud, clusters_of(cloud, labels, rules.clumps, job.threads))
    if copy.finest or not (summary is cloud or cloud.by_dot):  # clumps' errors hide the rounding
        return summary, rules
    least = least_resolved(cloud, job.threads)
    if summary is not cloud:  # the chains do not see the error within the clumps
        least -= (least - least_resolved(summary)) / DOT_RESOLUTION
    return summary, rules._replace(least_cost=least)


def _finalists(standings: Standings, most: int) -> list[Array]:
    """The centres of the best chains, without those that agree with a better one."""
    ranks, costs = standings.ranks[:most], standings.costs[standings.ranks[:most]]
    differs = np.append(True, costs[1:] > costs[:-1] * (1 + AGREEMENT))
    return list(standings.centers[ranks[differs]])


def resolved_partition(job: Job, copy: Copy, centers: Array) -> Partition | None:
    """All the rows around these centres, unless the copy is too coarse for such clusters."""
    whole = Partition.around(copy.cloud, centers, job.threads)
    return whole if copy.finest or whole.cost() > least_resolved(copy.cloud, job.threads) else None


def polished(job: Job, copy: Copy, whole: Partition) -> Lead:
    regroup(whole)  # a clump, or a projection, may have hidden a small group
    is_creeping = whole.polish(job.effort.rounds)
    return Lead(whole.labels, float(is_creeping or job.effort.hasty), None, copy, whole.hamerly)


def _best_of(job: Job, copy: Copy, finalists: list[Array]) -> Lead | None:
    """Each set of centres is polished on all the rows."""
    best, least = None, math.inf
    for centers in finalists:
        if (whole := resolved_partition(job, copy, centers)) is None:
            return None
        lead = polished(job, copy, whole)
        if len(finalists) == 1:
            return lead
        whole.hamerly.forget()
        whole.hamerly.update(whole.clusters)
        if (cost := whole.cost()) < least or best is None:
            best, least = lead, cost
    return best


def _has_true_means(copy: Copy) -> bool:
    """Whether float64 holds the means in the data's own units more finely than the copy does."""
    origin, factor = copy.coordinates
    is_near_zero = np.abs(origin).max() < MOST_OFFSET / factor
    return bool(is_near_zero and not copy.finest and copy.cloud.weights.min() > LIGHTEST_PROVEN)


def in_one_call(job: Job, copy: Copy) -> Lead | None:
    cloud, is_hasty = copy.cloud, job.effort.hasty
    rules = _rules(job, cloud)._replace(
        polishing_steps=HASTY_STEPS if is_hasty else MOST_POLISHING_STEPS
    )
    report_progress("summarising", 0.0)
    standings = race(cloud, rules, job.threads)
    if standings.ending[0] == UNPOLISHED:
        return _best_of(job, copy, [standings.centers[standings.ranks[0]]])
    if not copy.finest and not standings.costs[0] > least_resolved(cloud):
        return None
    is_proven = standings.ending[0] == PROVEN and _has_true_means(copy)
    return Lead(standings.labels, float(is_hasty), None, copy, None, is_proven)


def in_one_call_each(
    cloud: Cloud,
    spans_of_rows: Indices,
    k: int,
    effort: Effort,
    seed: int,
    labels: Labels,
    threads: int,
) -> Array:
    """Label some small tables within a cloud. Returns which of them end at a proven fixed point."""
    sizes = spans_of_rows[:, 1] - spans_of_rows[:, 0]
    order, works = np.argsort(-sizes, kind="stable"), np.zeros(sizes.max(initial=0) + 1, np.int64)
    for n in np.unique(sizes).tolist():
        works[n] = allowance_for(n, n, cloud.d, k, effort).work
    tables = np.column_stack([spans_of_rows, works[sizes], np.zeros_like(sizes)])[order]
    rules = _rules_for(k, cloud.d, k, effort, seed)._replace(polishing_steps=MOST_POLISHING_STEPS)
    parallel_map(
        lambda part: race_each(cloud, rules, tables[part], labels),
        spans(len(tables), TABLES_PER_CALL),
        threads,
    )
    is_proven: Array = tables[np.argsort(order), ENDING] == PROVEN
    return is_proven


def by_race(job: Job, copy: Copy) -> Lead | None:
    summary, rules = _summarised(job, copy)
    standings = race(summary, rules, job.threads)
    if standings.costs.min() < rules.least_cost:
        return None
    return _best_of(job, copy, _finalists(standings, job.effort.finalists))


def by_shared_chain(job: Job, copy: Copy) -> Lead | None:
    centers = shared_chain(*_summarised(job, copy), not job.effort.hasty, job.threads)
    return None if centers is None else _best_of(job, copy, [centers])


def on_some_copy(method: Callable[[Job, Copy], Lead | None], job: Job) -> Lead:
    """By one of the methods above, on the quickest working copy that is fine enough."""
    for copy in working_copies(job.distinct, job.k):
        if lead := method(job, copy):
            return lead
    raise AssertionError("the last copy is the finest")
