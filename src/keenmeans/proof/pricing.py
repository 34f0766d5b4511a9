"""The search for prices that prove much. Nothing here has to be right for a proof to hold."""

import math
from functools import partial

import numpy as np

from ..base.arrays import Array, Floats, aligned, tally_by
from ..data.rows import DenseRows
from ..distance.assigner import Assigner
from ..native.relay import relay
from ..native.threads import parallel_map, spans
from ..transform import Transform
from .blocks import SIZE, blocks_of, climb
from .descent import KEPT, MEMORY, METRIC, POINT, RATIOS, SCALES, Descent, Pool, Round, descend

# Lengths are in the frame's unit, in which a row costs about 1.
FIRST_SMOOTHING, COOLING, LAST_SMOOTHING = 0.2, 0.95, 0.01
STIFFNESS, PENALTY = 0.5, 0.1  # the second as a share of a cluster's cost
EVALUATIONS, CLIMBING_STEPS = 45, 12  # in a round
FURTHEST = 1e6  # rows are drawn in to this, which keeps float32 in range
IDLE_ROUNDS = 5  # after which a centre leaves the pool
BLOCKS_IN_TASK, MOST_TASKS = 3000, 16
BLOCK_WORK = 3  # nanoseconds, about


def _first_prices(points: Floats, weights: Floats, centers: Floats) -> Floats:
    """Each row's cost, plus a margin that makes g about as high at every centre.

    A margin stops half way to the row's cost at its second centre.
    """
    assigner, rows = Assigner(centers), DenseRows(points, Transform(), 1)
    ranked = assigner.ranked(rows, 2)
    near, far = np.square(assigner.own_distances(rows, ranked)).T
    room, labels, k = (far - near) / 2, ranked[:, 0], len(centers)
    level = np.median(tally_by(labels, weights * np.minimum(room, 30 * np.median(room)), k))
    caps = level / np.maximum(tally_by(labels, weights, k), 1e-200)
    for _ in range(6):
        held = tally_by(labels, weights * np.minimum(room, caps[labels]), k)
        free = tally_by(labels, weights * (room > caps[labels]), k)
        caps += np.where(free > 0, (level - held) / np.maximum(free, 1e-200), 0)
    prices: Floats = near + np.minimum(room, caps[labels])
    return prices


class Pricing:
    """Prices are improved against a pool of the peaks of g, which is renewed in each round."""

    def __init__(
        self,
        points: Floats,
        weights: Floats,
        centers: Floats,
        sphere: tuple[Floats | None, float],
        threads: int,
    ) -> None:
        (self.n, d), self.k, self.threads = points.shape, len(centers), threads
        points, centers = points.clip(-FURTHEST, FURTHEST), centers.clip(-FURTHEST, FURTHEST)
        self.points, self.chance, self.work = points, np.random.default_rng(0), 0.0
        self.blocks, self.order = blocks_of(points, weights, threads)
        self.sphere = np.append(np.zeros(d) if sphere[0] is None else sphere[0], sphere[1])
        self.centers, self.multipliers, self.idle = (
            centers.astype(np.float32),
            np.ones(self.k),
            np.zeros(self.k, int),
        )
        self.smoothing, self.level_unit = FIRST_SMOOTHING, math.sqrt(self.n) / self.k
        self.met = self.k * self.blocks.number // 4  # by a pool, in one evaluation
        size = len(self.order)
        self.vectors = aligned((KEPT + 2 * MEMORY) * (size + SIZE), np.float32, True).reshape(
            -1, size + SIZE
        )
        prices = _first_prices(points, weights, centers)[np.minimum(self.order, self.n - 1)]
        scales = np.maximum(prices / max(np.median(prices), 1.0), 1.0)  # far rows take long steps
        self.vectors[POINT, :size], self.vectors[SCALES, :size] = prices, scales
        self.vectors[METRIC, : size + 1] = np.append(self.blocks.weights / scales, 1)
        self.vectors[POINT, size] = (
            np.median(self._climbed(self.centers.copy(), 0)) / self.level_unit
        )

    @property
    def own_prices(self) -> Array:
        """In the order of the blocks."""
        return self.vectors[POINT, : len(self.order)]

    @property
    def total(self) -> float:
        return float(np.einsum("i,i->", self.blocks.weights, self.own_prices, dtype=float))

    def prices(self) -> Floats:
        """In the order of the rows."""
        ordered = np.empty(len(self.order))
        ordered[self.order] = self.own_prices
        return np.nan_to_num(ordered[: self.n], posinf=0, neginf=0)

    def _climbed(self, centers: Array, steps: int) -> Floats:
        """Move them towards the peaks. Returns their heights."""
        blocks, heights = self.blocks, np.empty(len(centers))
        blocks.reaches[:] = self.own_prices
        blocks.caps[: blocks.number] = blocks.reaches.reshape(-1, SIZE).max(axis=1)

        def some(span: slice) -> int:
            scratch = np.empty(blocks.width, np.int32), np.empty(len(self.order), np.float32)
            return climb(blocks, self.sphere, centers[span], steps, heights[span], *scratch)

        parts = spans(
            len(centers), len(centers) // (self.threads if self.met > BLOCKS_IN_TASK else 1) + 1
        )
        self.work += 2 * BLOCK_WORK * sum(parallel_map(some, parts, self.threads))
        return heights

    def survey(self, hints: Floats) -> float:
        """Add the peaks that can be found to the pool. Returns the highest."""
        active, d = self.centers[self.multipliers > 0], self.blocks.d
        shaken = active + self.chance.normal(0, 0.4 / math.sqrt(d), active.shape)
        drawn = self.points[self.chance.integers(self.n, size=2 * self.k + 30)]
        peaks = np.concatenate([active, shaken, drawn, hints], dtype=np.float32)
        heights = self._climbed(peaks, CLIMBING_STEPS)
        level = self.vectors[POINT, len(self.order)] * self.level_unit
        both = np.concatenate([self.centers, peaks[heights > level - 0.02 * self.n / self.k]])
        grain = 0.1 * min(math.sqrt(self.smoothing), 3 * self.smoothing)
        keys = np.einsum("ij,j->i", np.rint(both / grain), 1 / np.arange(math.pi, math.pi + d))
        fresh = (firsts := np.unique(keys, return_index=True)[1])[firsts >= len(self.centers)]
        self.centers = np.concatenate([self.centers, both[fresh]])
        self.multipliers = np.concatenate([self.multipliers, np.zeros(len(fresh))])
        self.idle = np.concatenate([self.idle, np.zeros(len(fresh), int)])
        return float(heights.max())

    def improve(self) -> None:
        size, task_blocks = len(self.order), BLOCKS_IN_TASK + 2 * self.blocks.number
        tasks = int(np.clip(self.met // task_blocks, 1, MOST_TASKS))
        widths = self.smoothing * self.vectors[SCALES, :size]
        softness, numbers = np.append(widths, 0.5 / widths), np.zeros(RATIOS + 2 * MEMORY)
        covers, slopes = np.empty((2, tasks * size), np.float32)
        hits, met = np.empty(tasks * self.blocks.width, np.int32), np.zeros(tasks, np.int64)
        state = Descent(size + SIZE, self.vectors, numbers, softness, covers, slopes, hits, met)
        pool = Pool(self.centers, self.multipliers, *np.empty((2, len(self.centers))))
        rules = Round(
            self.k,
            self.smoothing,
            STIFFNESS,
            PENALTY * self.n / self.k,
            self.level_unit,
            EVALUATIONS,
        )
        relay(partial(descend, self.blocks, pool, state, rules), min(self.threads, tasks))
        self.met = int(met.sum()) // rules.evaluations
        self.work += 2e5 + rules.evaluations * (BLOCK_WORK * self.met + 2 * size)
        self.idle = np.where(pool.accepted > 0, 0, self.idle + 1)
        kept = self.idle < IDLE_ROUNDS
        self.centers, self.multipliers, self.idle = (
            self.centers[kept],
            pool.accepted[kept],
            self.idle[kept],
        )
        self.smoothing = max(COOLING * self.smoothing, LAST_SMOOTHING)
