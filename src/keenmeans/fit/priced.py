"""Centres and prices under size limits, and a label for each whole row."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..base.arrays import Floats, Labels, summed, total_of
from ..lloyd.limited.assignment import Settled
from ..lloyd.limited.dealing import deal
from ..lloyd.loop import ascending, solution_of
from ..lloyd.moments import Moments, add_moments, moments_from_sums, new_sums
from ..model.limits import Limits
from ..model.models import CentreModel, Model
from ..native.threads import each_span
from ..search.efforts import EFFORTS
from ..search.facts import Facts
from ..search.job import Job
from ..search.under_limits import LIMITED_EFFORTS, Guess, search_under_limits
from .dataset import Dataset
from .options import Start
from .planner import anneals_under_limits
from .several import centre_model, label_weightless
from .sharing import Pricing, Sharing

SETTLED_WORK = 1 << 18  # n · (d + 16), up to which the steps go on to a fixed point
FIXED_POINT = 1e-20  # the share of the cost that a step saves when no row has moved
NEAR_MEANS = 2e-3  # the most that centres may cost above the means, on large data
EVENNESS = 0.01  # how near to the mean weight `balance` tries to bring whole rows
LIGHT_SHARES = 2**-5, 2**-10, 2**-20  # of a mean load: rows that are shared out again, in turn


class Outcome(NamedTuple):
    labels: Labels  # of the input's rows
    moments: Moments
    centers: Floats
    pricing: Pricing


def level_for(weights: Floats, k: int) -> float:
    """What each cluster holds if rows that are heavier than that count as just so heavy."""
    ordered = np.sort(weights)
    heaviest, rests = ordered[::-1][: k - 1], np.append(0, np.cumsum(ordered))[::-1]
    levels = rests[: len(heaviest) + 1] / (k - np.arange(len(heaviest) + 1))
    return float(levels[np.argmax(np.append(heaviest, 0) <= levels)])


def _sharing_for(dataset: Dataset, limits: Limits, bounds: Floats, counted: Floats) -> Sharing:
    k, work = bounds.shape[1], LIMITED_EFFORTS[dataset.options.effort].last_work
    if not dataset.source.weighted:
        return Sharing(dataset.distinct, limits.setting, bounds, None, work)
    if limits.balance is not None and counted.max() > bounds[1].max():
        counted = np.minimum(counted, level := level_for(counted, k))
        bounds = np.outer([max(1 - limits.balance, 0), 1 + limits.balance], np.full(k, level))
    # No cluster may be empty, so each gets a little of the least row.
    little = np.minimum(counted[counted > 0].min() / 2, bounds[1])
    bounds = np.array([np.maximum(bounds[0], little), bounds[1]])
    bounds[0] *= min(total_of(counted) / bounds[0].sum(), 1)
    return Sharing(dataset.distinct, limits.setting, bounds, counted, work)


def _of_rows(sharing: Sharing, found: Settled, nearness: float) -> Outcome:
    """Without weights, the pieces are whole rows already.

    The centres stay if they cost at most a share, `nearness`, more than the means.
    """
    problem, (rows, labels, amounts) = sharing.problem, found.pieces
    weights = amounts * problem.points.densities[rows]

    def moments_about(centers: Floats) -> Moments:
        def add_up(span: slice) -> Floats:
            sums, own = new_sums(*centers.shape), (rows[span], weights[span], labels[span])
            add_moments(problem.values, *own, centers.copy(), 1.0, sums)
            return sums

        return moments_from_sums(
            summed(each_span(add_up, len(rows), problem.threads)), centers, 1.0
        )

    moments, dealt = moments_about(found.centers), sharing.dealt(found)
    means = moments.centers(problem.spherical)
    saving = moments.weights @ np.square(means - found.centers).sum(axis=1)
    if saving <= nearness * moments.errors.sum():
        doubtful = np.union1d(found.doubtful, rows[problem.n :])  # parted rows lie on a border
        return Outcome(dealt, moments, found.centers, Pricing(found.prices, doubtful))
    pricing = sharing.pricing(means, found.prices, dealt, np.ones(len(dealt)))
    return Outcome(dealt, moments_about(means), means, pricing)


def _evened(sharing: Sharing, found: Settled, labels: Labels) -> Labels:
    """Rounding may miss by nearly the heaviest row, which lighter ones can often make up for."""
    counted = sharing.counted
    assert counted is not None
    level = total_of(counted) / sharing.k
    error = np.abs(sharing.loads(labels, counted) - level).max()
    slack = max(EVENNESS * level, float(np.median(counted[counted > 0])) / 2)
    if error <= slack:
        return labels
    band = np.outer([level - slack, level + slack], np.ones(sharing.k))
    packing = sharing.packing(found.centers, found.prices, labels, counted, band)
    packing.fill_empty()
    packing.mend()
    packing.improve(moves_centers=True)
    evened = sharing.labels_of(packing)
    return evened if np.abs(sharing.loads(evened, counted) - level).max() < error else labels


def _with_light_rows_placed(
    sharing: Sharing,
    outcome: Outcome,
    light: Floats,
    weights: Floats,
    stated: Floats,
    is_equal: bool,
) -> Labels | None:
    """Heavy rows keep their labels, and the `light` ones share what room those leave."""
    labels, centers = outcome.labels, outcome.centers
    held, loads = sharing.loads(labels, light), sharing.loads(labels, weights - light)
    least, most = (held, held) if is_equal else stated - loads
    bounds = np.array([np.clip(least, 0, held), np.clip(most, held, total_of(light))])
    found = sharing.resettled(centers, outcome.pricing.prices, labels, light, bounds)
    fresh = np.where(light > 0, deal(sharing.distinct, found.pieces, light), labels)
    before, after = (
        sharing.packing(centers, found.prices, own, weights, stated) for own in (labels, fresh)
    )
    after.fill_empty()
    if after.breach() > before.breach() * (1 + 1e-9):
        after.mend()
    return sharing.labels_of(after) if after.breach() <= before.breach() * (1 + 1e-9) else None


def _of_weighted_rows(sharing: Sharing, found: Settled, weights: Floats, limits: Limits) -> Outcome:
    """Rows are made whole, the centres become their means, and the prices are found afresh."""
    counted, k, stated = sharing.counted, sharing.k, limits.stated(sharing.k, total_of(weights))
    assert counted is not None

    def outcome_of(labels: Labels, prices: Floats, priced: Floats) -> Outcome:
        packing = sharing.packing(found.centers, prices, labels, weights, stated)
        packing.move_to_means()
        moments = packing.move_to_means()  # again, as sums about the means keep every digit
        pricing = sharing.pricing(packing.centers, prices, labels, priced)
        return Outcome(labels, moments, packing.centers, pricing)

    labels = sharing.dealt(found)
    labels = _evened(sharing, found, labels) if limits.is_equal else labels
    packing = sharing.packing(found.centers, found.prices, labels, weights, stated)
    packing.fill_empty()
    if packing.breach() or not limits.is_equal:
        packing.meet_limits(moves_centers=True)
    best = outcome_of(sharing.labels_of(packing), found.prices, counted)
    # Where heavy rows have had to move, the light ones are no longer where any prices put them.
    for share in LIGHT_SHARES:
        light = np.where(counted < share * total_of(counted) / k, counted, 0.0)
        if min(len(best.pricing.doubtful), np.count_nonzero(light)) <= 2 * k + len(light) / 100:
            break
        placed = _with_light_rows_placed(sharing, best, light, weights, stated, limits.is_equal)
        other = best if placed is None else outcome_of(placed, best.pricing.prices, light)
        is_barren = len(other.pricing.doubtful) > 0.9 * len(best.pricing.doubtful)
        best = min(best, other, key=lambda each: len(each.pricing.doubtful))
        if is_barren:
            break
    return best


def fit_priced(
    dataset: Dataset,
    free: Model,
    free_labels: Any,
    start: Start | None,
    bounds: Floats,
    counted: Floats,
) -> tuple[Model, Labels]:
    """From a `free` fit, whose labels may be None. `counted` has the rows' weights."""
    distinct, options, k = dataset.distinct, dataset.options, bounds.shape[1]
    transform, limits = distinct.rows.transform, options.limits
    effort = LIMITED_EFFORTS[options.effort]
    assert limits is not None
    if free.k > 1 and not 1e-140 < np.ptp(free.points, axis=0).max() < 1e140:
        raise ValueError(
            "size limits need squared distances that float64 can hold; rescale the data"
        )
    sharing, gain = _sharing_for(dataset, limits, bounds, counted), effort.gain
    is_small = distinct.n * (sharing.problem.d + 16) <= SETTLED_WORK
    if start:
        guess, gain = Guess(transform.to_points(start.centers), np.zeros(k)), FIXED_POINT
    else:
        job = Job(distinct, k, EFFORTS[options.effort], options.seed)
        free_labels = free.predict(dataset.source, 1) if free_labels is None else free_labels
        fitted = transform.to_points(free.centers), free_labels[distinct.picks]
        anneals = anneals_under_limits(Facts(job))
        guess = search_under_limits(job, sharing.problem, fitted, effort, anneals)
        gain = FIXED_POINT if is_small else gain
    found = sharing.settled(guess.centers, guess.prices, gain, guess.pieces)
    if dataset.source.weighted:
        labels, moments, centers, pricing = _of_weighted_rows(sharing, found, counted, limits)
    else:
        labels, moments, centers, pricing = _of_rows(
            sharing, found, FIXED_POINT if is_small else NEAR_MEANS
        )
    is_uniform = (bounds == bounds[:, :1]).all()
    order = ascending(transform.undo(centers)) if is_uniform and not start else np.arange(k)
    labels = np.append(np.argsort(order), -1).astype(np.int32)[labels]
    solution = solution_of(centers, moments, order, True, max(found.steps, 1))
    sizes, prices = np.bincount(labels + 1, minlength=k + 1)[1:], pricing.prices[order]
    spec = dataset.spec._replace(transform=transform)
    model: CentreModel = centre_model(spec, solution, sizes, distinct.exponent)
    # Of centres that tie, the first is taken, so their new order counts.
    doubtful = np.union1d(pricing.doubtful, sharing.misplaced(model.points, prices, labels))
    model = replace(model, prices=prices, pins=sharing.pins(doubtful, labels))
    return label_weightless(model, labels, dataset)
