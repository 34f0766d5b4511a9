"""Dask arrays and dataframes as pieces. Only small results ever leave a worker."""

import math
import re
import sys
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from operator import itemgetter, methodcaller
from typing import Any

import dask
import dask.array
import numpy as np

from ..base.arrays import Labels
from ..native.threads import Result
from .columns import with_all_levels
from .frames import levels_in
from .reading import chunk_values, read_table
from .sampling import lots
from .sources import UNORDERED, Piece, Source
from .spec import Place
from .table import Table, Wanted, pick_columns
from .weights import read_weights, weight_array

FAN_IN = 8
# The tasks that hand over rows in the order in which they happen to arrive.
_SHUFFLE = re.compile(r"(diskshuffle|p2pshuffle|hashjoinp2p)-\w+")


def _on_piece(
    function: Callable[[Piece], Result],
    wanted: Wanted,
    d: int,
    place: Place,
    chunk: Any,
    weights: Any = None,
) -> Result:
    values = chunk_values(chunk, wanted, d, place)
    return function(Piece(values, read_weights(weights, len(values), place), place))


def _drawn_rows(share: float, chunk: Any, first: int) -> Any:
    return chunk.iloc[lots(Place(first), len(chunk)) < share]


def _merge(merge: Callable[[Sequence[Result]], Result], *parts: Result) -> Result:
    return merge(parts)


def _row_counts(data: Any, chunks: list[Any]) -> list[float]:
    """The rows in each chunk; NaN where only computing it would tell."""
    return list(data.chunks[0]) if hasattr(data, "chunks") else [math.nan] * len(chunks)


def _lengths(chunks: list[Any]) -> list[float]:
    return list(dask.compute(*map(dask.delayed(len), chunks)))


def _header(frame: Any, wanted: Wanted) -> Table:
    """Only rows can tell the length of a column's vectors."""
    dtypes = frame.dtypes if frame.ndim == 2 else [frame.dtype]
    if all(dtype.kind != "O" for dtype in dtypes):
        return read_table(frame._meta, wanted)
    heads = (dask.delayed(methodcaller("head", 100))(chunk).compute() for chunk in _chunks(frame))
    table = read_table(next((head for head in heads if len(head)), frame._meta), wanted)
    return table._replace(values=table.values[:0])


def _chunks(data: Any) -> list[Any]:
    if not hasattr(data, "chunks"):
        return list(data.to_delayed())
    # Optimising drops the futures of persisted chunks, which lazy labels must keep alive.
    return list(np.ravel(data.to_delayed(optimize_graph=not _holds_futures(data))))


def _holds_futures(data: Any) -> bool:
    return "distributed" in sys.modules and bool(sys.modules["distributed"].futures_of(data))


def _shuffles(chunks: list[Any]) -> set[str]:
    """The names of those that these chunks come from."""
    names = {str(key[0] if isinstance(key, tuple) else key) for key in chunks[0].__dask_graph__()}
    return {found[0] for found in map(_SHUFFLE.match, names) if found}


def _pair(data: Any, weights: Any) -> tuple[Any, Any]:
    return data, weights


def _from_one_shuffle(data: Any, weights: Any, count: int) -> list[tuple[Any, Any]] | None:
    """Each chunk of a frame with its weights, if both come from the same `count` shuffles.

    Asked for apart, each would be shuffled by itself, and into another order.
    """
    if not (hasattr(data, "map_partitions") and hasattr(weights, "map_partitions")):
        return None
    if weights.ndim != 1 or data.npartitions != weights.npartitions:
        return None
    both = data.map_partitions(_pair, weights, meta=data._meta, enforce_metadata=False)
    pairs = _chunks(both)
    if not len(_shuffles(pairs)) == len(_shuffles(_chunks(weights))) == count:
        return None
    return [
        (dask.delayed(itemgetter(0))(pair), dask.delayed(itemgetter(1))(pair)) for pair in pairs
    ]


def flattened(raster: Any, weights: Any) -> tuple[Any, Any]:
    """A raster and its weights as columns, block by block, so that nothing moves."""

    def flatten(array: Any) -> Any:
        blocks = [dask.delayed(np.ravel)(block) for block in _chunks(array)]
        return dask.array.concatenate(
            [dask.array.from_delayed(block, (math.nan,), array.dtype) for block in blocks]
        )

    if weights is not None:
        if not dask.is_dask_collection(weights):
            weights = dask.array.asarray(weight_array(weights))
        if not math.isnan(raster.size):
            weights = weights.reshape(raster.shape).rechunk(raster.chunks)
    return flatten(raster), None if weights is None else flatten(weights)


class DaskSource(Source):
    def __init__(self, data: Any, weights: Any, wanted: Wanted) -> None:
        if data.ndim not in (1, 2):
            raise ValueError(f"data must have shape (n,) or (n, d), not {data.shape}")
        self.frame = None if hasattr(data, "chunks") else data
        if self.frame is None:
            if data.ndim == 2 and math.isnan(data.shape[1]):
                raise ValueError(
                    "the number of columns is unknown; call data.compute_chunk_sizes() first"
                )
            data = data.rechunk({1: -1}) if data.ndim == 2 and data.numblocks[1] > 1 else data
            self.header = read_table(np.empty((0, *data.shape[1:]), data.dtype))
        else:
            if data.ndim == 2:
                picked = pick_columns([str(name) for name in data.columns], wanted.names)
                data = data[[data.columns[i] for i in picked]]
            self.header = _header(data, wanted)
        # Dask fuses partitions as it sees fit, so only the chunks themselves tell their number.
        chunks, self.wanted, self.weighted = _chunks(data), wanted, weights is not None
        if wanted.kinds is None and self.header.has_categories:
            found = dask.compute(
                *(dask.delayed(partial(levels_in, self.header))(x) for x in chunks)
            )
            self.header = with_all_levels(self.header, found)
            self.wanted = Wanted(self.header.columns, self.header.kinds)
        self.counts = _row_counts(data, chunks)
        shuffles = _shuffles(chunks)
        self.has_fixed_order = not shuffles
        self.arguments: Sequence[tuple[Any, ...]]
        if weights is None:
            self.arguments = [(chunk,) for chunk in chunks]
        elif shuffles and (pairs := _from_one_shuffle(data, weights, len(shuffles))):
            self.arguments, self.counts = pairs, [math.nan] * len(pairs)
        else:
            own = self._weight_chunks(chunks, weights)
            if shuffles or _shuffles(own):
                raise ValueError(UNORDERED)
            self.arguments = list(zip(chunks, own, strict=True))

    @cached_property
    def rows(self) -> int:
        is_known = not math.isnan(sum(self.counts))
        return int(sum(self.counts if is_known else _lengths([own[0] for own in self.arguments])))

    def frame_sample(self, share: float) -> Any:
        if self.frame is None or (self.weighted and not self.has_fixed_order):
            return None
        counts = _lengths(chunks := _chunks(self.frame))
        starts = np.cumsum([0, *counts[:-1]]).tolist()
        draw = dask.delayed(partial(_drawn_rows, share))
        return sys.modules["pandas"].concat(dask.compute(*map(draw, chunks, starts)))

    def _weight_chunks(self, chunks: list[Any], weights: Any) -> list[Any]:
        if not dask.is_dask_collection(weights):
            weights = dask.array.from_array(weight_array(weights), chunks=-1)
        if weights.ndim == 1:
            own = _chunks(weights)
            counts = _row_counts(weights, own)
            self.counts = _lengths(chunks) if math.isnan(sum(self.counts)) else self.counts
            counts = _lengths(own) if math.isnan(sum(counts)) else counts
        if weights.ndim != 1 or sum(counts) != sum(self.counts):
            found = (sum(counts),) if weights.ndim == 1 else weights.shape
            raise ValueError(
                f"weights must have shape ({sum(self.counts)},), one for each row, not {found}"
            )
        arrays = [dask.delayed(weight_array)(chunk).astype(np.float64) for chunk in own]
        joined = dask.array.concatenate(
            [
                dask.array.from_delayed(array, (n,), np.float64)
                for array, n in zip(arrays, counts, strict=True)
            ]
        )
        return own if counts == self.counts else _chunks(joined.rechunk((tuple(self.counts),)))

    def _tasks(self, function: Callable[[Piece], Any]) -> list[Any]:
        starts = np.cumsum([0, *self.counts[:-1]])
        places = [Place(0, i) if math.isnan(at) else Place(int(at)) for i, at in enumerate(starts)]
        # As one opaque value, the function and what it carries enter the graph only once.
        shared = dask.delayed(
            partial(_on_piece, function, self.wanted, self.header.values.shape[1]), traverse=False
        )
        return [shared(place, *chunk) for place, chunk in zip(places, self.arguments, strict=True)]

    def fold(
        self,
        visit: Callable[[Piece], Result],
        merge: Callable[[Sequence[Result]], Result],
        is_bulky: bool = False,
    ) -> Result:
        level, combine = self._tasks(visit), dask.delayed(partial(_merge, merge))
        while True:
            level = [combine(*level[i : i + FAN_IN]) for i in range(0, len(level), FAN_IN)]
            if len(level) == 1:
                result: Result = level[0].compute()
                return result

    def label(self, function: Callable[[Piece], Labels]) -> Any:
        tasks = zip(self._tasks(function), self.counts, strict=True)
        return dask.array.concatenate(
            [dask.array.from_delayed(task, (rows,), np.int32) for task, rows in tasks]
        )
