"""What splitting each cluster would save, and what merging it with a neighbour would cost."""

from typing import NamedTuple

import numpy as np

from ...base.arrays import Array, Floats, Indices, Labels
from ...distance.cloud import WIDTH, AnyCloud, Cloud, Clusters, address_of, distance_to, features
from ...lloyd.hartigan import leaving_gain
from ...native.arena import Arena, doubles, indices, numbers, reals
from ...native.jit import inlined, inner
from ...native.vectors import (
    Pointer,
    doubled,
    fill,
    fma,
    iota,
    load,
    prefetch,
    spread,
    store,
    total,
)

BINS = 32  # along an axis; a split is sought between each two
STARTS = 3  # rows whose directions are tried
REFINEMENTS = 1  # steps of 2-means
AHEAD = 4  # rows that are fetched early, as a cluster's lie all over the cloud
PARTNERS = 4  # rows whose runners-up are tried for a merge


class Survey(NamedTuple):
    """Cluster j has the rows members[starts[j]:starts[j + 1]]."""

    masses: Floats  # of the whole clusters, of which these rows may be a sample
    members: Labels
    starts: Indices
    places: Floats  # by position in `members`: above 0 for the rows that a split would take away
    tried: Floats  # STARTS times as long: the places along each axis that is tried
    gains: Floats  # of that split
    shares: Floats  # of the cluster's weight, in those rows
    partners: Indices  # to merge with; the cluster itself if it has none
    prices: Floats  # of that merge


class Surveyor(NamedTuple):
    """Scratch for one cluster at a time."""

    mean: Array  # padded, as are the next two
    axes: Array  # STARTS of them
    sums: Floats
    bins: Floats  # 2 · BINS


def new_survey(n: int, masses: Floats) -> Survey:
    k = len(masses)
    rows = np.empty(n, np.int32), np.empty(k + 1, np.int64), np.empty(n), np.empty(STARTS * n)
    return Survey(masses, *rows, np.empty(k), np.empty(k), np.empty(k, np.int64), np.empty(k))


@inner
def carve_survey(arena: Arena, masses: Pointer, n: int, k: int) -> Survey:
    members, starts = numbers(arena, n), indices(arena, k + 1)
    places, tried = doubles(arena, n), doubles(arena, STARTS * n)
    gains, shares, prices = doubles(arena, k), doubles(arena, k), doubles(arena, k)
    return Survey(masses, members, starts, places, tried, gains, shares, indices(arena, k), prices)


def new_surveyor(clusters: Clusters) -> Surveyor:
    stride, dtype = clusters.stride, clusters.centers.dtype
    mean, axes = np.empty(stride, dtype), np.empty(STARTS * stride, dtype)
    return Surveyor(mean, axes, np.empty(stride), np.empty(2 * BINS))


@inner
def carve_surveyor(arena: Arena, cloud: Cloud) -> Surveyor:
    stride = cloud.d + WIDTH
    mean, axes = reals(arena, stride, cloud.norms), reals(arena, STARTS * stride, cloud.norms)
    return Surveyor(mean, axes, doubles(arena, stride), doubles(arena, 2 * BINS))


@inner
def list_members(survey: Survey, labels: Pointer, counts: Pointer, k: int) -> None:
    n = 0
    for j in range(k):
        survey.starts[j] = n = n + counts[j]
    survey.starts[k] = n
    for row in range(n - 1, -1, -1):
        survey.starts[labels[row]] -= 1
        survey.members[survey.starts[labels[row]]] = row


@inner
def merge_cost(clusters: Clusters, masses: Pointer, one: int, other: int) -> float:
    """What joining two clusters adds to the squared error (Ward, 1963)."""
    if not (clusters.counts[one] and clusters.counts[other]):
        return np.inf
    stride, squares = clusters.stride, spread(0.0, iota(WIDTH))
    share, other_share = 1 / clusters.masses[one], 1 / clusters.masses[other]
    for f in range(0, stride, WIDTH):
        mean = load(clusters.sums + (one * stride + f), WIDTH) * share
        gap = mean - load(clusters.sums + (other * stride + f), WIDTH) * other_share
        squares = fma(gap, gap, squares)
    return float(total(squares) / (1 / masses[one] + 1 / masses[other]))


@inner
def price_merges(clusters: Clusters, survey: Survey, runners_up: Pointer, k: int) -> float:
    """Find each cluster's partner, once the members are listed. Returns the least price."""
    least = np.inf
    for j in range(k):
        start, stop = survey.starts[j], survey.starts[j + 1]
        survey.partners[j], survey.prices[j] = j, np.inf if survey.masses[j] > 0 else 0.0
        for i in range(start, min(start + PARTNERS, stop)):
            other = runners_up[survey.members[i]]
            if other != j and other != survey.partners[j]:
                price = merge_cost(clusters, survey.masses, j, other)
                if price < survey.prices[j]:
                    survey.partners[j], survey.prices[j] = other, price
        least = min(least, survey.prices[j])
    return least


@inlined
def error_of(cloud: AnyCloud, rows: Pointer, count: int, near: Pointer) -> float:
    error = 0.0
    for i in range(count):
        error += cloud.weights[rows[i]] * near[rows[i]]
    return error


@inlined
def starting_rows(
    cloud: AnyCloud, rows: Pointer, count: int, near: Pointer, mass: float
) -> tuple[int, int, int]:
    """The positions of the costliest row, and of the middle rows by error and by weight.

    The first finds a small group within a large one. Where it is a stray, the others do better.
    """
    costliest, most, error, best_gain = 0, 0.0, 0.0, 0.0
    for i in range(count):
        weight = cloud.weights[rows[i]]
        own, rest = weight * near[rows[i]], max(mass - weight, mass / 2)
        error += own
        if own > best_gain * rest:  # a heavy row has drawn the mean towards itself
            costliest, most, best_gain = i, own, own / rest
    by_error = by_weight = 0
    error, mass = (error - most) / 2, mass / 2
    for i in range(count - 1):
        weight = cloud.weights[rows[i]]
        error, mass = error - (i != costliest) * weight * near[rows[i]], mass - weight
        by_error, by_weight = by_error + (error > 0), by_weight + (mass > 0)
    return costliest, by_error, by_weight


@inlined
def project_on_all(cloud: AnyCloud, rows: Pointer, count: int, own: Surveyor, out: Pointer) -> None:
    """The rows' places from the mean along the first axis, then the second, and the third."""
    stride = (cloud.d + WIDTH - 1) & -WIDTH
    for i in range(count):
        first = second = third = fill(0, load(own.mean, WIDTH))
        coming = rows[min(i + AHEAD, count - 1)]
        for f in range(0, stride, WIDTH):
            prefetch(address_of(cloud, coming, f))
            gap = features(cloud, rows[i], f) - load(own.mean + f, WIDTH)
            first = fma(gap, load(own.axes + f, WIDTH), first)
            second = fma(gap, load(own.axes + (stride + f), WIDTH), second)
            third = fma(gap, load(own.axes + (2 * stride + f), WIDTH), third)
        out[i], out[count + i], out[2 * count + i] = total(first), total(second), total(third)


@inlined
def project(cloud: AnyCloud, rows: Pointer, count: int, own: Surveyor, places: Pointer) -> None:
    """The same along the first axis alone."""
    for i in range(count):
        dot = fill(0, load(own.mean, WIDTH))
        for f in range(0, cloud.d, WIDTH):
            gap = features(cloud, rows[i], f) - load(own.mean + f, WIDTH)
            dot = fma(gap, load(own.axes + f, WIDTH), dot)
        places[i] = total(dot)


@inner
def best_cut(
    cloud: AnyCloud, rows: Pointer, count: int, places: Pointer, bins: Pointer
) -> tuple[float, float, float]:
    """About where to cut the places for the least squared error.

    Returns that place, 1 or -1 for the side that is lighter, and the error saved.
    """
    low = high = mass = moment = 0.0
    for i in range(count):
        low, high = min(low, places[i]), max(high, places[i])
    for b in range(2 * BINS):
        bins[b] = 0.0
    scale = (BINS - 0.001) / (high - low + 1e-300)
    for i in range(count):
        b, weight = int((places[i] - low) * scale), cloud.weights[rows[i]]
        bins[b] += weight
        bins[BINS + b] += weight * places[i]
        mass, moment = mass + weight, moment + weight * places[i]
    cut, side, best, below, below_moment = 0.0, 1.0, 0.0, 0.0, 0.0
    for b in range(BINS - 1):
        if bins[b] > 0:
            below, below_moment = below + bins[b], below_moment + bins[BINS + b]
            excess = below_moment - moment * (below / mass)
            saved = excess / below * excess * (mass / (mass - below))
            if best < saved < np.inf:
                cut, side, best = low + (b + 1) / scale, 1.0 if 2 * below > mass else -1.0, saved
    return cut, side, best


@inlined
def aim_at_row(cloud: AnyCloud, row: int, mean: Pointer, axis: Pointer) -> None:
    """Point an axis at a row, with unit length."""
    share = min(1 / np.sqrt(distance_to(cloud, row, mean) + 1e-300), 1e30)
    for f in range(0, cloud.d, WIDTH):
        store(axis + f, (features(cloud, row, f) - load(mean + f, WIDTH)) * share)


@inlined
def aim_at_leavers(
    cloud: AnyCloud, rows: Pointer, count: int, places: Pointer, own: Surveyor
) -> tuple[float, float]:
    """End the first axis at the mean of the rows above 0. Returns their weight, and its square."""
    leaving, squares = 0.0, spread(0.0, iota(WIDTH))
    for f in range(0, cloud.d, WIDTH):
        store(own.sums + f, squares)
    for i in range(count):
        if places[i] > 0:
            weight = cloud.weights[rows[i]]
            leaving += weight
            for f in range(0, cloud.d, WIDTH):
                gap = features(cloud, rows[i], f) - load(own.mean + f, WIDTH)
                store(own.sums + f, fma(doubled(gap), weight, load(own.sums + f, WIDTH)))
    for f in range(0, cloud.d, WIDTH):
        offset = load(own.sums + f, WIDTH) * (1 / max(leaving, 1e-300))
        store(own.axes + f, offset)
        squares = fma(offset, offset, squares)
    return leaving, float(total(squares))


@inlined
def first_cut(
    cloud: AnyCloud,
    rows: Pointer,
    count: int,
    starts: tuple[int, int, int],
    own: Surveyor,
    tried: Pointer,
    places: Pointer,
) -> None:
    """Set the places by the best cut across the direction of one of the starting rows."""
    stride, best = (cloud.d + WIDTH - 1) & -WIDTH, -1.0
    for axis in range(STARTS):
        aim_at_row(cloud, rows[starts[axis]], own.mean, own.axes + axis * stride)
    project_on_all(cloud, rows, count, own, tried)
    for axis in range(STARTS):
        along, start = tried + axis * count, starts[axis]
        along[start] = 0.0  # a row's product with itself would outweigh those with its group
        cut, side, saved = best_cut(cloud, rows, count, along, own.bins)
        if saved > best:
            for i in range(count):
                places[i] = (along[i] - cut) * side
            places[start], best = side, saved


@inlined
def find_split(
    cloud: AnyCloud, clusters: Clusters, survey: Survey, near: Pointer, j: int, own: Surveyor
) -> None:
    """2-means from the most promising of a few rows, or else the costliest row by itself."""
    rows, places = survey.members + survey.starts[j], survey.places + survey.starts[j]
    count, mass = clusters.counts[j], clusters.masses[j]
    for f in range(0, cloud.d, WIDTH):
        store(own.mean + f, load(clusters.sums + (j * clusters.stride + f), WIDTH) * (1 / mass))
    starts = starting_rows(cloud, rows, count, near, mass)
    first_cut(cloud, rows, count, starts, own, survey.tried + STARTS * survey.starts[j], places)
    for step in range(REFINEMENTS + 1):
        if step:
            project(cloud, rows, count, own, places)
            cut, side, _ = best_cut(cloud, rows, count, places, own.bins)
            for i in range(count):
                places[i] = (places[i] - cut) * side
        leaving, square = aim_at_leavers(cloud, rows, count, places, own)
    gain = leaving * leaving_gain(square, leaving / mass, count, False)
    weight, distance = cloud.weights[rows[starts[0]]], distance_to(cloud, rows[starts[0]], own.mean)
    alone = weight * leaving_gain(distance, weight / mass, count, False)
    if alone > gain and 2 * weight <= mass:
        for i in range(count):
            places[i] = i == starts[0]
        gain, leaving = alone, weight
    survey.gains[j], survey.shares[j] = gain, leaving / mass


@inner
def find_splits(
    cloud: AnyCloud,
    clusters: Clusters,
    survey: Survey,
    near: Pointer,
    span: tuple[int, int],
    least_price: float,
    own: Surveyor,
) -> None:
    """For a span of the clusters, whose sums are fresh. `near` has the rows' squared distances.

    A split saves at most the cluster's error, so many cannot pay and need not be tried.
    """
    for j in range(span[0], span[1]):
        survey.gains[j] = survey.shares[j] = 0.0
        rows, count = survey.members + survey.starts[j], clusters.counts[j]
        if count > 1 and error_of(cloud, rows, count, near) > least_price:
            find_split(cloud, clusters, survey, near, j, own)
