"""The state of mini-batch steps, and the calls that take them."""

import numpy as np

from ...base.arrays import Floats, Indices, Labels, aligned
from ...distance.cloud import AnyCloud, ByteCloud, new_clusters, padded
from ...distance.probing import Groups, new_probes
from ...distance.rounding import SWEEP, TILE_ROWS, new_panels, panels_for
from ...distance.routing import Router
from ...distance.shortlist import MOST_IN_CHUNK
from ...native.jit import kernel
from ...native.relay import relay
from ...native.threads import checkpoint, each_span, parallel_map, spans
from ...native.vectors import BLOCK, pointers
from .labelling import Memory, Visitor, Visits, label_by_probes
from .minibatch import Batching, run_batches

FIRST_BOOST = 1e-60
MOST_GROWTH = 250  # of the boost's logarithm in all, so that squares stay within float64
WORK_PER_RELAY = 1 << 33  # on each thread: a fraction of a second, so that Ctrl-C is heard
BYTE_TASK, FLOAT_TASK = 96, 64  # rows; tasks are multiples, which fill tiles and blocks
SEPARATE_ROWS = 32  # of a batch for each cluster, from which each task sums its own changes
TASKS = 16  # in a batch, if it has the rows


@kernel
def record_batches(
    visits: Visits, first: int, start: int, stop: int, size: int, boosts: Floats
) -> int:
    """Record rows start..stop - 1 of the batches that began at `first`. Returns how many moved."""
    seen, moved = pointers(visits), 0
    for batch in range(start // size, (stop + size - 1) // size):
        boost = boosts[batch]
        for row in range(first + max(batch * size, start), first + min(batch * size + size, stop)):
            moved = moved + (seen.labels[row] != seen.nearest[row])
            seen.labels[row] = seen.nearest[row]
            seen.boosts[row] = boost or seen.boosts[row]
    return moved


def _new_visits(cloud: AnyCloud) -> Visits:
    n, dtype = cloud.n, cloud.norms.dtype
    labels, nearest = (np.full(n + 16, -1, np.int32) for _ in range(2))  # read 16 at a time
    near, far = np.zeros(n, dtype), np.zeros(n, dtype)
    return Visits(labels, nearest, np.zeros(n, np.int32), near, far, np.zeros(n))


def _new_memory(cloud: AnyCloud, k: int, separate: bool) -> Memory:
    panels = new_panels(k, cloud.d) if isinstance(cloud, ByteCloud) else new_panels(1, 1)
    spacing = k + -k % 16 + 48
    room = (TASKS + 1) * spacing if separate else k
    tallies = np.zeros(room), np.zeros(room), np.zeros(room, np.int8)
    lanes, slots = (np.arange(count, dtype=np.int32) for count in (BLOCK, k + SWEEP))
    by_slot = slots[:k], slots, *np.zeros((2, k + SWEEP), np.float32)
    return Memory(k, spacing, new_clusters(cloud, room), *tallies, panels, lanes, *by_slot)


class MiniBatches:
    """The state of k clusters of a `Cloud` or a `ByteCloud`, seeded with its first rows' labels."""

    def __init__(self, cloud: AnyCloud, labels: Labels, k: int, size: int, threads: int) -> None:
        self.cloud, self.k, self.size, self.threads, self.boost = (
            cloud,
            k,
            size,
            threads,
            FIRST_BOOST,
        )
        self.separate = SEPARATE_ROWS * k <= size
        self.visits, self.memory = _new_visits(cloud), _new_memory(cloud, k, self.separate)
        self.counts = self.memory.clusters.counts[:k]
        self.visits.nearest[: len(labels)], self.visits.boosts[: len(labels)] = labels, self.boost
        self.probed: tuple[Router, Groups] | None = None
        self.move(len(labels))

    def probe_by(self, router: Router, groups: Groups | None) -> None:
        """From now on, rows measure only their nearest of these groups, or with none, all."""
        memory, k = self.memory, self.k
        if groups is None and self.probed is None:
            return
        slots = names = np.arange(k, dtype=np.int32)
        if groups is None:
            panels, self.probed = panels_for(memory.clusters.centers[:k]), None
        else:
            panels, slots, names, self.probed = (
                router.panels,
                router.slots,
                router.names,
                (router, groups),
            )
        lightness, prices = by_slot = np.zeros((2, panels.width), np.float32)
        by_slot[:, slots] = memory.lightness[memory.slots], memory.prices[memory.slots]
        self.memory = memory._replace(
            panels=panels, slots=slots, names=names, lightness=lightness, prices=prices
        )

    def _probe(self, first: int, stop: int) -> None:
        cloud = self.cloud
        assert self.probed is not None and isinstance(cloud, ByteCloud)
        router, groups = self.probed
        visitor = Visitor(self.memory, self.visits, router.homes)

        def label(span: slice) -> None:
            checkpoint()
            probes = new_probes(groups, span.stop - span.start, cloud.d)
            label_by_probes(visitor, cloud, groups, probes, first + span.start)

        size = min(router.task_rows, -(-(stop - first) // self.threads))
        parallel_map(label, spans(stop - first, size), self.threads)

    def _batching(self, size: int, relabels: bool) -> Batching:
        is_bytes = isinstance(self.cloud, ByteCloud)
        unit = BYTE_TASK if is_bytes else FLOAT_TASK
        task_size = unit * -(-size // (TASKS * unit))
        tasks = -(-size // task_size) if relabels and not self.probed else 0
        owners = min(self.threads, -(-self.k // 16))
        separate, admits = self.separate and tasks > 0, is_bytes and relabels
        return Batching(size, task_size, tasks, separate, admits, owners)

    def _run(self, starts: Indices, boosts: Floats, size: int, stop: int) -> int:
        cloud, first = self.cloud._replace(n=stop), starts[0]
        plan = self._batching(size, bool(boosts[0]))

        def work(counters: Indices) -> None:
            room = aligned(TILE_ROWS * MOST_IN_CHUNK + (padded(cloud.d) + 8) * BLOCK, np.float32)
            run_batches(cloud, self.memory, self.visits, starts, boosts, plan, room, counters)

        def record(span: slice) -> int:
            return record_batches(self.visits, first, span.start, span.stop, size, boosts)

        relay(work, self.threads)
        return sum(each_span(record, stop - first, self.threads))

    def move(self, rows: int) -> None:
        """Move the first `rows` rows to the clusters that `visits.nearest` names."""
        self._run(np.zeros(1, np.int64), np.zeros(1), rows, rows)

    def visit(self, span: slice, rates: tuple[float, float]) -> int:
        """Label rows in batches. Returns how many moved.

        The logarithm of the boost grows with each row, at a rate that runs between these two.
        """
        size = self.size
        starts, moved = np.arange(span.start, span.stop, size), 0
        slope = (rates[1] - rates[0]) / (span.stop - span.start)
        boosts = self.boost * np.exp(np.cumsum((rates[0] + slope * (starts - span.start)) * size))
        work = size * (self.k + 64) * (self.cloud.d + 16) // self.threads
        for part in spans(len(starts), 1 if self.probed else WORK_PER_RELAY // work):
            checkpoint()
            stop = min(starts[part.stop - 1] + size, span.stop)
            if self.probed:
                self._probe(int(starts[part.start]), int(stop))
            moved += self._run(starts[part], boosts[part], size, int(stop))
        self.boost = boosts[-1]
        return moved
