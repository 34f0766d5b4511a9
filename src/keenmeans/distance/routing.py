"""Labels that may miss the nearest centre, as rows probe only the nearest groups of centres."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..base.arrays import Array, Floats, Labels, rows_by_label
from ..data.rows import DenseRows, Rows
from ..native.jit import implements, kernel
from ..native.lanes import least_lane
from ..native.threads import checkpoint, parallel_map, spans
from ..native.vectors import Pointer, bitmask, iota, lowest_bit, pointers, where
from ..transform import Transform
from .assigner import Assigner
from .byte_cloud import bytes_of
from .cloud import ByteCloud
from .coordinates import Coordinates, coordinates_around
from .probing import Groups, Probes, byte_distances, meet, new_probes, probe_rows
from .rounding import SWEEP, Panels, panels_for
from .shortlist import MOST_RANKED

MOST_PROBES = 64
TASK_ROWS, ROWS_FOR_A_GROUP = 2048, 4  # in a task: the fewest, and enough to fill the tiles


class Routing(NamedTuple):
    """What a model keeps. Each centre is in the group of its nearest middle."""

    middles: Floats
    margin: float


class Ranking(NamedTuple):
    panels: Panels
    names: Labels  # each slot's centre
    top: int
    found: Labels  # `top` for each row, nearest first
    squares: Array


@implements(meet, Ranking)
def rank_slots(
    visitor: Ranking, cloud: ByteCloud, row: int, dots: Pointer, first: int, stop: int
) -> None:
    found, squares = visitor.found + row * visitor.top, visitor.squares + row * visitor.top
    for slot in range(first, stop, SWEEP):
        lanes = byte_distances(cloud, visitor.panels, row, dots + (slot - first), slot)
        while bitmask(lanes < squares[visitor.top - 1]):
            least, at = least_lane(lanes), visitor.top - 1
            lane = lowest_bit(bitmask(lanes <= least) | 1 << (SWEEP - 1))
            while at and least < squares[at - 1]:
                squares[at], found[at], at = squares[at - 1], found[at - 1], at - 1
            squares[at], found[at] = least, visitor.names[slot + lane]
            lanes = where(iota(SWEEP) != lane, lanes, np.inf)


@kernel
def rank_by_probes(ranking: Ranking, cloud: ByteCloud, groups: Groups, probes: Probes) -> int:
    own = pointers(ranking)
    return probe_rows(
        own, pointers(cloud), own.panels, pointers(groups), pointers(probes), 0, cloud.n
    )


class Router:
    """Centres as bytes, group by group."""

    def __init__(
        self, centers: Array, middles: Array, coordinates: Coordinates | None, threads: int
    ) -> None:
        homes = Assigner(middles).nearest(DenseRows(centers, Transform(), threads))
        sizes, k = np.bincount(homes, minlength=len(middles)), len(centers)
        self.homes = (np.cumsum(sizes > 0, dtype=np.int32) - 1)[homes]
        self.middles, sizes = middles[sizes > 0], sizes[sizes > 0]
        starts = np.append(0, np.cumsum(sizes + -sizes % SWEEP)).astype(np.int32)
        self.slots = np.empty(k, np.int32)
        self.slots[rows_by_label(self.homes, len(sizes))] = np.arange(k) + np.repeat(
            starts[:-1] - np.cumsum(sizes) + sizes, sizes
        )
        self.names = np.zeros(starts[-1], np.int32)
        self.names[self.slots] = np.arange(k)
        self.panels = panels_for(centers, coordinates, self.slots, threads)
        self.groups = Groups(
            panels_for(self.middles, coordinates), len(sizes), starts, 0.0, MOST_PROBES
        )
        self.task_rows = max(TASK_ROWS, ROWS_FOR_A_GROUP * len(sizes))

    def rank(self, cloud: ByteCloud, top: int, groups: Groups) -> tuple[Labels, Array, int]:
        """Each row's `top` nearest or -1, their squared distances, and the slots that were met."""
        shape = cloud.n, top
        found, squares = np.full(shape, -1, np.int32), np.full(shape, np.inf, np.float32)
        ranking = Ranking(self.panels, self.names, top, found, squares)
        return (
            found,
            squares,
            rank_by_probes(ranking, cloud, groups, new_probes(groups, cloud.n, cloud.d)),
        )


class RoutedAssigner(Assigner):
    def __init__(self, centers: Floats, routing: Routing, threads: int = 1) -> None:
        super().__init__(centers)
        self.routing, self.threads = routing, threads

    def __reduce__(self) -> tuple[Any, ...]:
        return RoutedAssigner, (self.centers, self.routing)

    @cached_property
    def _prepared(self) -> tuple[Router, Coordinates]:
        coordinates = coordinates_around(self.routing.middles)
        return Router(self.centers, self.routing.middles, coordinates, self.threads), coordinates

    def ranked(self, rows: Rows, top: int) -> Labels:
        """The first is the row's label, whatever the `top`."""
        (router, coordinates), found = self._prepared, np.empty((rows.n, top), np.int32)
        groups, routed = router.groups._replace(margin=self.routing.margin), min(top, MOST_RANKED)

        def place(span: slice) -> None:
            checkpoint()
            cloud = bytes_of(rows, np.arange(span.start, span.stop, dtype=np.int32), coordinates)
            own = found[span]
            own[:, :routed], own[:, routed:] = router.rank(cloud, routed, groups)[0], -1
            own[~(cloud.norms < 1e12)] = -1
            if len(short := np.flatnonzero(own[:, -1] < 0)):
                exact = self.decide(rows.read, span.start + short, 1, top)
                own[short] = with_first(
                    exact, np.where(own[short, 0] < 0, exact[:, 0], own[short, 0])
                )

        parallel_map(place, spans(rows.n, router.task_rows), rows.threads)
        return found


def with_first(ranked: Labels, firsts: Labels) -> Labels:
    """Each row's ranking, with this centre moved or put before the others."""
    every = np.column_stack([firsts, ranked])
    is_repeat = np.column_stack([np.zeros(len(firsts), bool), ranked == firsts[:, None]])
    return np.take_along_axis(every, np.argsort(is_repeat, axis=1, kind="stable")[:, :-1], axis=1)


def assigner_for(centers: Floats, routing: Routing | None, threads: int = 1) -> Assigner:
    return Assigner(centers) if routing is None else RoutedAssigner(centers, routing, threads)
