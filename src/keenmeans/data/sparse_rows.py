"""Reading the rows of a SciPy sparse matrix, and measuring them against dense centres."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from ..base.arrays import CHUNK_CELLS, Array, Floats, Labels, frozen
from ..distance.assigner import Assigner
from ..native.threads import parallel_map, spans
from ..transform import Transform
from .spec import Place, Spec, cell_name, complaints, zero_row_error


def canonical(matrix: Any) -> Any:
    """A CSR matrix with sorted, unrepeated entries. One column comes back as an array."""
    if matrix.dtype.kind not in "biuf":
        raise TypeError(f"data must be real numbers, not of dtype {matrix.dtype}")
    matrix = sparse.csr_array(matrix.reshape(-1, 1) if matrix.ndim == 1 else matrix)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return dense_rows(matrix, matrix.dtype) if matrix.shape[1] == 1 else matrix


def row_numbers(matrix: Any) -> Array:
    """The row of each stored entry."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def dense_rows(matrix: Any, dtype: Any = np.float64) -> Array:
    values = np.zeros(matrix.shape, dtype)
    values[row_numbers(matrix), matrix.indices] = matrix.data
    return values


def with_data(matrix: Any, data: Floats) -> Any:
    return sparse.csr_array((data, matrix.indices, matrix.indptr), matrix.shape)


def squared_norms(matrix: Any) -> Floats:
    with np.errstate(over="ignore"):
        norms: Floats = with_data(matrix, np.square(matrix.data)) @ np.ones(matrix.shape[1])
    return norms


def find_missing_sparse(matrix: Any, spec: Spec) -> Array | None:
    """`find_missing` for a canonical matrix."""
    rules = complaints(matrix.data, spec)
    for bad, complaint in rules:
        if bad.any():
            entry = int(np.argmax(bad))
            cell = cell_name(
                spec, Place(), int(row_numbers(matrix)[entry]), int(matrix.indices[entry])
            )
            raise ValueError(complaint.format(value=matrix.data[entry], cell=cell))
    n = matrix.shape[0]
    if spec.objective == "cosine":
        pointing = np.bincount(row_numbers(matrix)[matrix.data != 0], minlength=n)
        if not pointing.all():
            raise zero_row_error(Place(), int(np.argmin(pointing)))
    missing = (
        np.bincount(row_numbers(matrix)[np.isnan(matrix.data)], minlength=n) > 0 if rules else None
    )
    return missing if missing is not None and missing.any() else None


class SparseRows:
    """A canonical matrix seen through a transform, but for its shift, which would fill it in."""

    def __init__(self, matrix: Any, transform: Transform, threads: int) -> None:
        self.n, self.d = matrix.shape
        self.values, self.transform, self.threads = matrix, transform, threads
        self.shift = np.zeros(self.d)
        data = matrix.data.astype(np.float64, copy=False)
        data = np.log1p(data) if transform.log else data
        if transform.mean is not None and transform.deviation is not None:
            data = data / transform.deviation[matrix.indices]
            self.shift = transform.mean / transform.deviation
        if transform.unit:
            rows, largest = row_numbers(matrix), np.full(self.n, 5e-324)
            np.fmax.at(largest, rows, np.abs(data))
            data = data / largest[rows]
            data /= np.sqrt(np.maximum(np.bincount(rows, data * data, self.n), 1.0))[rows]
        self.matrix = with_data(matrix, data)

    def distances_to(self, centers: Floats) -> Callable[[slice, Array], None]:
        """A function that fills in the distances from a span of rows to every centre.

        Dot products serve unless they cancel, and then a few rows at a time are made dense.
        """
        ruler = Assigner(centers + self.shift)
        columns = np.ascontiguousarray(ruler.centers.T)
        center_norms = np.einsum("ij,ij->i", ruler.centers, ruler.centers)

        def fill(span: slice, out: Array) -> None:
            part = self.matrix[span]
            with np.errstate(all="ignore"):
                lengths = squared_norms(part)[:, None] + center_norms
                squares = lengths - 2 * (part @ columns)
                unsure = np.flatnonzero(~(squares > 1e-5 * lengths + 1e-280).all(axis=1))
                np.sqrt(squares, out=out)
            for some in spans(len(unsure), CHUNK_CELLS // self.d):
                exact = np.empty((some.stop - some.start, len(centers)))
                ruler.fill_distances(frozen(dense_rows(part[unsure[some]])), exact)
                out[unsure[some]] = exact

        return fill

    def nearest_with_distances(self, centers: Floats) -> tuple[Labels, Floats]:
        labels = np.empty(self.n, np.int32)
        least = np.empty(self.n)
        fill = self.distances_to(centers)

        def place(span: slice) -> None:
            distances = np.empty((span.stop - span.start, len(centers)))
            fill(span, distances)
            labels[span], least[span] = distances.argmin(axis=1), distances.min(axis=1)

        parallel_map(place, spans(self.n, CHUNK_CELLS // len(centers)), self.threads)
        return labels, least

    def nearest(self, centers: Floats) -> Labels:
        return self.nearest_with_distances(centers)[0]

    def own_distances(self, centers: Floats, labels: Labels) -> Floats:
        return self.nearest_with_distances(centers)[1]
