"""Reading dense rows of any dtype and layout, a bounded chunk at a time."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from ..base.arrays import CHUNK_CELLS, Array, Floats, Labels, exact_float, frozen, plain
from ..distance.assigner import Assigner
from ..distance.euclidean import own_distances
from ..native.threads import WORK_PER_TASK, WORK_PER_THREAD, parallel_map, spans
from ..transform import Transform

Result = TypeVar("Result")


class Rows:
    """An (n, d) array seen through a transform, as contiguous read-only float32 or float64."""

    def __init__(self, values: Array, transform: Transform, threads: int) -> None:
        self.n, self.d = values.shape
        self.values, self.transform = values, transform
        self.all_threads = threads
        self.threads = threads if values.size > 2 * CHUNK_CELLS else 1
        self.dtype = exact_float(values.dtype)
        native = values.dtype == self.dtype and values.flags.c_contiguous and values.flags.aligned
        self.ready: Array | None = None
        if native and transform.is_identity:
            self.ready = frozen(values)
        elif values.size <= CHUNK_CELLS:
            self.ready = self.read(slice(None))

    def read(self, which: slice | Labels) -> Array:
        source = self.values if self.ready is None else self.ready
        if isinstance(which, slice):
            chunk = source[which]
        else:
            chunk = source.take(which, axis=0) if source.flags.c_contiguous else source[which]
        if self.ready is not None:
            return frozen(chunk)
        return (
            plain(chunk, self.dtype)
            if self.transform.is_identity
            else frozen(self.transform.apply(chunk))
        )

    def pick(self, rows: Labels) -> tuple[Array, Labels]:
        """An array and where `rows` are in it, which spares a copy when none is needed."""
        if self.ready is not None:
            return self.ready, rows
        return self.read(rows), np.arange(len(rows), dtype=np.int32)

    def chunks(self, count: int) -> list[slice]:
        return spans(count, CHUNK_CELLS // self.d * (1 if self.ready is None else 4))

    def each_chunk(self, function: Callable[[slice], Result], count: int) -> list[Result]:
        return parallel_map(function, self.chunks(count), self.threads)

    def nearest_if_finite(self, centers: Floats) -> Labels | None:
        """Each row's nearest centre by float64 distance, the first of any that tie."""
        labels, ruler = np.empty(self.n, np.int32), Assigner(centers)
        row_work = (len(centers) + 24) * (self.d + 6)
        threads = self.all_threads if self.n * row_work > WORK_PER_THREAD else 1
        size = min(
            -(-self.n // threads),
            WORK_PER_TASK // row_work,
            self.n if self.ready is not None else 2 * CHUNK_CELLS // self.d,
        )
        finite = parallel_map(
            lambda span: ruler.fill_nearest(self.read(span), labels[span]),
            spans(self.n, max(size, 256)),
            threads,
        )
        return labels if all(finite) else None

    def nearest(self, centers: Floats) -> Labels:
        """The same for rows that were checked, though a transform may yet overflow on them."""
        labels = self.nearest_if_finite(centers)
        if labels is None:
            raise ValueError(
                "a row is too far from the fitted data for float64 to hold it once scaled"
            )
        return labels

    def distances_to(self, centers: Floats) -> Callable[[slice, Array], None]:
        """A function that fills in the distances from a span of rows to every centre."""
        ruler = Assigner(centers)
        return lambda span, out: ruler.fill_distances(self.read(span), out)

    def own_distances(self, centers: Floats, labels: Labels) -> Floats:
        found = np.empty(self.n)
        self.each_chunk(
            lambda span: own_distances(self.read(span), frozen(centers), labels[span], found[span]),
            self.n,
        )
        return found
