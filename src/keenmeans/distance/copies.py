"""Working copies of distinct dense rows, in the coarsest numbers that will do."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array
from ..data.distinct import Distinct
from ..native.threads import each_span
from .cloud import DOT_RESOLUTION, MOST_PROBED, Cloud, new_cloud, suits_dot_form
from .coordinates import Coordinates, coordinates_around, exact_coordinates
from .euclidean import copy_scaled


class Copy(NamedTuple):
    cloud: Cloud
    coordinates: Coordinates
    finest: bool  # no more precise copy follows


def coordinates_for(distinct: Distinct, sample: int) -> Coordinates:
    """Around some of the rows, unless they must stay on the unit sphere."""
    if distinct.rows.transform.unit:
        return Coordinates(np.zeros(distinct.rows.d), 1.0)
    return coordinates_around(distinct.read(slice(sample)))


def _copy(distinct: Distinct, coordinates: Coordinates, dtype: type) -> Copy:
    rows, d = distinct.rows, distinct.rows.d
    cloud = new_cloud(distinct.n, d, dtype, distinct.weights, False, rows.transform.unit)

    def fill(span: slice) -> None:
        values, picks = rows.pick(distinct.picks[span])
        copy_scaled(values, picks, *coordinates, cloud.points[span.start * d :], cloud.norms[span])

    rows.each_chunk(fill, distinct.n)
    return Copy(cloud, coordinates, dtype is np.float64)


def _may_use_dots(cloud: Cloud, k: int) -> bool:
    head = cloud.points[: min(3 * k + 8, cloud.n) * cloud.d].reshape(-1, cloud.d)
    return suits_dot_form(head, cloud.norms[: 1 << 16])


def working_copies(distinct: Distinct, k: int | None = MOST_PROBED) -> Iterator[Copy]:
    """Copies from the quickest to the most precise, until one is fine enough for k clusters.

    With no k, none takes distances from dot products.
    """
    coordinates = coordinates_for(distinct, 31)
    copy = _copy(distinct, coordinates, np.float32)
    if copy.cloud.norms.max() < 1e30:
        if k and _may_use_dots(copy.cloud, k):
            yield copy._replace(cloud=copy.cloud._replace(by_dot=True))
        yield copy
    del copy

    def extremes(span: slice) -> Array:
        chunk = distinct.read(span)
        return np.array([chunk.min(axis=0), chunk.max(axis=0)], np.float64)

    if not distinct.rows.transform.unit:
        found = np.concatenate(distinct.rows.each_chunk(extremes, distinct.n))
        coordinates = exact_coordinates(found.min(axis=0), found.max(axis=0))
    yield _copy(distinct, coordinates, np.float64)


def least_resolved(cloud: Cloud, threads: int = 1) -> float:
    """The cost of clusters beside which a float32 cloud's rounding is no longer small."""
    norms, weights = cloud.norms, cloud.weights
    spreads = each_span(
        lambda s: float(np.einsum("i,i->", norms[s], weights[s])), len(norms), threads
    )
    return (DOT_RESOLUTION if cloud.by_dot else 1e-9) * sum(spreads)
