"""Reading the rows of a SciPy sparse matrix."""

import sys
from typing import Any

import numpy as np

from ..base.arrays import Array, Floats, frozen
from ..base.errors import Cell
from ..transform import Transform
from .spec import Place, Spec, check_directions, check_values


def canonical(matrix: Any) -> Any:
    """A CSR matrix with sorted, unrepeated entries. One column comes back as an array."""
    if matrix.dtype.kind not in "biuf":
        raise TypeError(f"data must be real numbers, not of dtype {matrix.dtype}")
    matrix = sys.modules["scipy.sparse"].csr_array(
        matrix.reshape(-1, 1) if matrix.ndim == 1 else matrix
    )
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
    return type(matrix)((data, matrix.indices, matrix.indptr), matrix.shape)


def squared_norms(matrix: Any) -> Floats:
    with np.errstate(over="ignore"):
        norms: Floats = with_data(matrix, np.square(matrix.data)) @ np.ones(matrix.shape[1])
    return norms


class SparseRows:
    """A canonical matrix seen through a transform, but for its shift, which would fill it in."""

    def __init__(self, matrix: Any, transform: Transform, threads: int) -> None:
        self.n, self.d = matrix.shape
        self.values, self.transform, self.threads = matrix, transform, threads
        self.shift = np.zeros(self.d)
        data = matrix.data.astype(np.float64, copy=False)
        data = Transform(transform.log).apply(data)
        if transform.mean is not None and transform.deviation is not None:
            data = data / transform.deviation[matrix.indices]
            self.shift = transform.mean / transform.deviation
        if transform.unit:
            rows, largest = row_numbers(matrix), np.full(self.n, 5e-324)
            np.fmax.at(largest, rows, np.abs(data))
            data = data / largest[rows]
            data /= np.sqrt(np.maximum(np.bincount(rows, data * data, self.n), 1.0))[rows]
        self.matrix = with_data(matrix, data)

    def read(self, which: slice | Array) -> Array:
        """Some rows, made dense."""
        return frozen(self.transform.apply(dense_rows(self.values[which])))

    def find_missing(self, spec: Spec, place: Place) -> Array | None:
        matrix = self.values

        def locate(entry: int) -> Cell:
            return place.cell(row_numbers(matrix)[entry], matrix.indices[entry], spec)

        holed = check_values(matrix.data, spec, locate)

        def rows_with(entries: Array) -> Array:
            return np.bincount(row_numbers(matrix)[entries], minlength=self.n) > 0

        if spec.objective.spherical:
            check_directions(rows_with(matrix.data != 0), spec, place)
        return rows_with(np.isnan(matrix.data)) if holed else None
