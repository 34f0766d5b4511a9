"""Dask arrays and dataframes as pieces. Only small results ever leave a worker."""

import math
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import dask
import dask.array
import numpy as np

from ..base.arrays import Labels
from ..native.threads import Result
from .reading import read_table
from .sources import Piece, Source
from .spec import Place
from .table import pick_columns
from .weights import read_weights, weight_array

FAN_IN = 8


def _on_piece(
    function: Callable[[Piece], Result], place: Place, chunk: Any, weights: Any = None
) -> Result:
    values = read_table(chunk).values
    return function(Piece(values, read_weights(weights, len(values), place), place))


def _merge(merge: Callable[[Sequence[Result]], Result], *parts: Result) -> Result:
    return merge(parts)


def _row_counts(data: Any) -> list[float]:
    """The rows in each chunk; NaN where only computing it would tell."""
    return list(data.chunks[0]) if hasattr(data, "chunks") else [math.nan] * data.npartitions


def _chunks(data: Any) -> list[Any]:
    if not hasattr(data, "chunks"):
        return list(data.to_delayed())
    # Optimising drops the futures of persisted chunks, which lazy labels must keep alive.
    return list(np.ravel(data.to_delayed(optimize_graph=not _holds_futures(data))))


def _holds_futures(data: Any) -> bool:
    return "distributed" in sys.modules and bool(sys.modules["distributed"].futures_of(data))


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
    def __init__(self, data: Any, weights: Any, wanted: tuple[str, ...] | None) -> None:
        if data.ndim not in (1, 2):
            raise ValueError(f"data must have shape (n,) or (n, d), not {data.shape}")
        if hasattr(data, "chunks"):
            if data.ndim == 2 and math.isnan(data.shape[1]):
                raise ValueError(
                    "the number of columns is unknown; call data.compute_chunk_sizes() first"
                )
            data = data.rechunk({1: -1}) if data.ndim == 2 and data.numblocks[1] > 1 else data
            self.header = read_table(np.empty((0, *data.shape[1:]), data.dtype))
        else:
            if data.ndim == 2:
                data = data[
                    [data.columns[i] for i in pick_columns([str(c) for c in data.columns], wanted)]
                ]
            self.header = read_table(data._meta)
        self.counts, self.weighted = _row_counts(data), weights is not None
        self.arguments = [(chunk,) for chunk in _chunks(data)]
        if weights is not None:
            pairs = zip(self.arguments, self._weight_chunks(data, weights), strict=True)
            self.arguments = [(*chunk, weight) for chunk, weight in pairs]

    def _weight_chunks(self, data: Any, weights: Any) -> list[Any]:
        if not dask.is_dask_collection(weights):
            weights = dask.array.from_array(weight_array(weights), chunks=-1)
            if math.isnan(sum(self.counts)):
                self.counts = list(dask.compute(*map(dask.delayed(len), _chunks(data))))
        n, given = sum(self.counts), sum(_row_counts(weights)) if weights.ndim == 1 else -1
        if given == -1 or (n != given and not math.isnan(n + given)):
            raise ValueError(
                f"weights must have shape ({n},), one for each row, not {weights.shape}"
            )
        chunks = _chunks(weights.rechunk((tuple(self.counts),)) if n == given else weights)
        if len(chunks) != len(self.counts):
            raise ValueError(
                f"weights have {len(chunks)} chunks and the data {len(self.counts)}; "
                "where chunk sizes are unknown, they must be chunked alike"
            )
        return chunks

    def _tasks(self, function: Callable[[Piece], Any]) -> list[Any]:
        starts = np.cumsum([0, *self.counts[:-1]])
        places = [Place(0, i) if math.isnan(at) else Place(int(at)) for i, at in enumerate(starts)]
        # As one opaque value, the function and what it carries enter the graph only once.
        shared = dask.delayed(partial(_on_piece, function), traverse=False)
        return [shared(place, *chunk) for place, chunk in zip(places, self.arguments, strict=True)]

    def fold(
        self, visit: Callable[[Piece], Result], merge: Callable[[Sequence[Result]], Result]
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
