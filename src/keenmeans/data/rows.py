"""Reading rows of any dtype and layout, a bounded chunk at a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from ..base.arrays import CHUNK_CELLS, Array, Labels, exact_float, frozen, plain
from ..native.threads import Result, parallel_map, spans
from ..transform import Transform, unit_rows
from .halves import widened
from .spec import Place, Spec, find_missing

MOST_HELD = 1 << 21  # cells


class Rows(ABC):
    """An (n, d) table seen through a transform."""

    def __init__(self, values: Any, transform: Transform, threads: int) -> None:
        self.n, self.d = values.shape[0], transform.width(values.shape[1])
        self.values, self.transform, self.threads = values, transform, threads
        self.copying_threads = threads if self.n * self.d > 2 * CHUNK_CELLS else 1
        self.ready: Array | None = None  # all the rows as `read` gives them, if that costs little

    @abstractmethod
    def read(self, which: slice | Array) -> Array:
        """Some rows, as contiguous read-only float32 or float64."""

    @abstractmethod
    def find_missing(self, spec: Spec, place: Place) -> Array | None:
        """`find_missing`, without a temporary of the rows' size."""

    def held(self) -> "Rows":
        return self

    def pick(self, rows: Labels) -> tuple[Array, Labels]:
        """An array and where `rows` are in it, which spares a copy when none is needed."""
        if self.ready is not None:
            return self.ready, rows
        return self.read(rows), np.arange(len(rows), dtype=np.int32)

    def chunks(self, count: int) -> list[slice]:
        return spans(
            count,
            CHUNK_CELLS // self.d * (1 if self.ready is None or count * self.d < 1 << 23 else 4),
        )

    def each_chunk(self, function: Callable[[slice], Result], count: int) -> list[Result]:
        return parallel_map(function, self.chunks(count), self.copying_threads)


class DenseRows(Rows):
    def __init__(self, values: Array, transform: Transform, threads: int) -> None:
        super().__init__(values, transform, threads)
        self.dtype = exact_float(values.dtype)
        flags = values.flags
        is_native = values.dtype == self.dtype and flags.c_contiguous and flags.aligned
        self.only_scaled = (
            is_native and transform.unit and not (transform.globe or transform.shares)
        )
        if is_native and transform.is_identity:
            self.ready = frozen(values)
        elif self.n * self.d <= CHUNK_CELLS:
            self.ready = self.read(slice(None))

    def held(self) -> "DenseRows":
        """For many passes in no order: with the rows converted once, unless they are large."""
        if self.ready is None and self.n * self.d <= MOST_HELD:
            ready = np.empty((self.n, self.d), self.read(slice(0)).dtype)
            self.each_chunk(lambda span: np.copyto(ready[span], self.read(span)), self.n)
            self.ready = frozen(ready)
        return self

    def read(self, which: slice | Array) -> Array:
        source = self.values if self.ready is None else self.ready
        if isinstance(which, slice):
            chunk = source[which]
        elif self.ready is None and self.only_scaled:
            return frozen(unit_rows(source, which))  # which spares a copy
        else:
            chunk = source.take(which, axis=0) if source.flags.c_contiguous else source[which]
        if self.ready is not None:
            return frozen(chunk)
        if self.transform.is_identity:
            return plain(widened(chunk), self.dtype)
        return frozen(self.transform.apply(widened(chunk)))

    def find_missing(self, spec: Spec, place: Place) -> Array | None:
        parts = spans(self.n, 4 * CHUNK_CELLS // self.d)
        values = self.values if self.ready is None or not self.transform.is_identity else self.ready

        def check(span: slice) -> Array | None:
            return find_missing(values[span], spec, place.after(span.start))

        found = parallel_map(check, parts, self.threads)
        if all(part is None for part in found):
            return None
        missing = np.zeros(self.n, bool)
        for span, part in zip(parts, found, strict=True):
            missing[span] = False if part is None else part
        return missing
