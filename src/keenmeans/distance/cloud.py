"""The working forms of rows and clusters.

Compiled code sees these named tuples with pointers in place of arrays.
"""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..base.arrays import Array, Floats, Indices, aligned
from ..native.arena import Arena, doubles, indices, reals
from ..native.jit import generic, implements, inlined, inner
from ..native.lanes import first_lanes
from ..native.vectors import Pointer, Vector, fma, load, total

WIDTH = 16  # features are handled this many at a time
WIDE = 32  # features, from which a single row says little about its cluster
DOT_FORM_FROM = 8  # features; below it, differences cost little more than dot products
DOT_RESOLUTION = 1e-3  # of the squared lengths: the least squared distance that those resolve
MOST_PROBED = 512


class Cloud(NamedTuple):
    """n distinct weighted rows, centred and scaled, usually in float32."""

    n: int
    d: int
    points: Array  # row after row, then WIDTH spare entries so that a last load stays inside
    norms: Array  # squared
    weights: Floats
    by_dot: bool  # whether distances are |x|² - 2 x·c + |c|², which is quicker but cancels
    spherical: bool  # whether rows and centres have unit length

    def take(self, rows: Indices) -> "Cloud":
        d, points = self.d, self.points
        some = new_cloud(
            len(rows), d, points.dtype, self.weights[rows], self.by_dot, self.spherical
        )
        some.points[:-WIDTH] = points[: self.n * d].reshape(-1, d).take(rows, 0).reshape(-1)
        some.norms[:] = self.norms[rows]
        return some


class ByteCloud(NamedTuple):
    """The same as bytes, each row on a scale of its own."""

    n: int
    d: int
    codes: Array  # padded rows, each plus OFFSET
    scales: Array
    norms: Array
    losses: Array  # the length of what rounding took from each row
    weights: Floats
    spherical: bool

    def take(self, rows: Indices) -> "ByteCloud":
        n, d, codes, *fields, spherical = self
        codes = codes.reshape(n, -1).take(rows, 0).reshape(-1)
        return ByteCloud._make((len(rows), d, codes, *(f[rows] for f in fields), spherical))


AnyCloud: TypeAlias = Cloud | ByteCloud  # whose rows are read through `features`


class Clusters(NamedTuple):
    """k centres and the sums behind them. Rows are `stride` long, padded with zeros."""

    stride: int
    centers: Array
    norms: Array
    sums: Floats
    masses: Floats
    counts: Array
    effective_masses: Floats  # the weight that a centre acts with: its mass, or on a sphere |sum|


def padded(d: int) -> int:
    return -(-d // WIDTH) * WIDTH


def suits_dot_form(points: Array, norms: Array) -> bool:
    """Whether these points mostly lie far enough apart, beside such squared lengths.

    It is a guess that only affects the speed. Wide rows gain too much not to try.
    """
    if not DOT_FORM_FROM <= points.shape[1] < WIDE or len(points) < 2:
        return bool(points.shape[1] >= WIDE)
    gaps = points[:8, None] - points[:MOST_PROBED]
    squares = np.sort(np.einsum("ijf,ijf->ij", gaps, gaps))[:, 1]
    typical = np.sort(squares)[5 * len(squares) // 8]
    return bool(typical > 2 * DOT_RESOLUTION * norms.sum(dtype=np.float64) / len(norms))


def new_cloud(n: int, d: int, dtype: Any, weights: Floats, by_dot: bool, spherical: bool) -> Cloud:
    points = np.empty(n * d + WIDTH, dtype)
    points[n * d :] = 0
    return Cloud(n, d, points, np.empty(n, dtype), weights, by_dot, spherical)


def new_clusters(cloud: AnyCloud, k: int) -> Clusters:
    stride, dtype = padded(cloud.d), cloud.norms.dtype
    sums = aligned(k * stride, np.float64, zeroed=True).reshape(k, stride)
    totals = np.zeros(k), np.zeros(k, np.int64), np.zeros(k)
    return Clusters(stride, np.zeros((k, stride), dtype), np.zeros(k, dtype), sums, *totals)


@inner
def carve_clusters(arena: Arena, cloud: Cloud, k: int) -> Clusters:
    stride = (cloud.d + WIDTH - 1) & -WIDTH
    centers, norms = reals(arena, k * stride, cloud.norms), reals(arena, k, cloud.norms)
    sums, masses = doubles(arena, k * stride), doubles(arena, k)
    return Clusters(stride, centers, norms, sums, masses, indices(arena, k), doubles(arena, k))


def clusters_at(cloud: Cloud, centers: Array) -> Clusters:
    """Clusters that have centres but no rows yet."""
    clusters = new_clusters(cloud, len(centers))
    limit = math.sqrt(np.finfo(cloud.points.dtype).max / cloud.d) / 4  # still far beyond every row
    inside = clusters.centers[:, : cloud.d]
    inside[:] = np.minimum(np.maximum(centers, -limit), limit)
    np.einsum("ij,ij->i", inside, inside, out=clusters.norms)
    return clusters


@generic
def features(cloud: AnyCloud, row: int, first: int) -> Vector:
    """WIDTH features of a row, with zeros past its end."""
    raise NotImplementedError


@generic
def address_of(cloud: AnyCloud, row: int, first: int) -> Pointer:
    """Where a row's features lie, from the one numbered `first`."""
    raise NotImplementedError


@implements(address_of, Cloud)
def float_address(cloud: Cloud, row: int, first: int) -> Pointer:
    return cloud.points + (row * cloud.d + first)


@implements(features, Cloud)
def float_features(cloud: Cloud, row: int, first: int) -> Vector:
    return first_lanes(load(address_of(cloud, row, first), WIDTH), cloud.d - first)


@inlined
def distance_to(cloud: AnyCloud, row: int, center: Pointer) -> float:
    """The squared distance from a row to a padded centre."""
    gap = features(cloud, row, 0) - load(center, WIDTH)
    squares = gap * gap
    for f in range(WIDTH, cloud.d, WIDTH):
        gap = features(cloud, row, f) - load(center + f, WIDTH)
        squares = fma(gap, gap, squares)
    return float(total(squares))


def cloud_of_centers(cloud: Cloud, clusters: Clusters) -> Cloud:
    """The centres of a cloud's clusters as rows, each with the weight that it acts with."""
    k, d = len(clusters.norms), cloud.d
    weights = np.maximum(clusters.effective_masses, 1e-300)  # opposite unit rows sum to nothing
    centers = new_cloud(k, d, cloud.points.dtype, weights, cloud.by_dot, cloud.spherical)
    centers.points[: k * d].reshape(k, d)[:] = clusters.centers[:, :d]
    centers.norms[:] = clusters.norms
    return centers


def head_of(cloud: Cloud, n: int) -> Cloud:
    """The first n rows, which are a fair sample, as the rows are in hash order."""
    return cloud._replace(n=n, norms=cloud.norms[:n], weights=cloud.weights[:n])


@inlined
def clusters_from(clusters: Clusters, j: int) -> Clusters:
    stride, centers, norms, sums, masses, counts, effective_masses = clusters
    at = j * stride
    return Clusters(
        stride, centers + at, norms + j, sums + at, masses + j, counts + j, effective_masses + j
    )
