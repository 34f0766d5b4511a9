"""Reading the rows of a SciPy sparse matrix."""

import sys
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..base.arrays import Array, Floats, Indices, frozen
from ..base.errors import Cell
from .entries import Entries, entries_of
from .rows import Rows
from .spec import Place, Spec, check_directions, check_values
from .table import is_sparse


def canonical(matrix: Any) -> Any:
    """A CSR matrix with sorted, unrepeated, non-zero entries. One column comes back as an array."""
    if matrix.dtype.kind not in "biuf":
        raise TypeError(f"data must be real numbers, not of dtype {matrix.dtype}")
    matrix = sys.modules["scipy.sparse"].csr_array(
        matrix.reshape(-1, 1) if matrix.ndim == 1 else matrix
    )
    if not (matrix.has_canonical_format and matrix.data.all()):
        matrix = matrix.copy()
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
    return dense_rows(matrix, matrix.dtype) if matrix.shape[1] == 1 else matrix


def row_numbers(matrix: Any) -> Array:
    """The row of each stored entry."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def dense_rows(matrix: Any, dtype: Any = np.float64) -> Array:
    values = np.zeros(matrix.shape, dtype)
    values[row_numbers(matrix), matrix.indices] = matrix.data
    return values


class Narrowing(NamedTuple):
    """The columns of d that a matrix uses. One more, of zeros, stands for all the rest."""

    used: Indices
    d: int

    def narrow_points(self, points: Floats) -> Floats:
        """Points at the same distances from the matrix's rows."""
        rest = np.hypot.reduce(np.delete(points, self.used, axis=1), axis=1)
        return np.column_stack([points[:, self.used], rest])

    def widen(self, narrow: Floats, blank: float = 0.0) -> Floats:
        shape = *narrow.shape[:-1], self.d
        wide = np.full(shape, blank) if blank else np.zeros(shape)
        for target, source in zip(np.atleast_2d(wide), np.atleast_2d(narrow), strict=True):
            target[self.used] = source[:-1]
        return wide


def narrowed(values: Any) -> tuple[Any, Narrowing | None]:
    """A sparse matrix without its unused columns, if they are many."""
    if not is_sparse(values):
        return values, None
    (n, d), is_used = values.shape, np.zeros(values.shape[1], bool)
    is_used[values.indices] = True
    if len(used := np.flatnonzero(is_used)) > 0.8 * d:
        return values, None
    columns = (np.cumsum(is_used, dtype=np.int32) - 1)[values.indices]
    matrix = type(values)((values.data, columns, values.indptr), (n, len(used) + 1))
    return matrix, Narrowing(used, d)


class SparseRows(Rows):
    """A canonical matrix. Its entries leave out the transform's shift, which would fill it in."""

    @property
    def shift(self) -> Floats | float:
        mean, deviation = self.transform.mean, self.transform.deviation
        return 0.0 if mean is None or deviation is None else mean / deviation

    @cached_property
    def entries(self) -> Entries:
        matrix, transform = self.values, self.transform
        data = matrix.data.astype(np.float64, copy=False)
        if transform.log:
            offsets = transform.offsets_at(np.arange(self.d))[matrix.indices]
            with np.errstate(all="ignore"):  # the rows may have yet to be checked
                data = np.where(np.isnan(offsets), data, np.log1p(data / offsets))
        if transform.deviation is not None:
            data = data / transform.deviation[matrix.indices]
        if transform.unit:
            rows, largest = row_numbers(matrix), np.full(self.n, 5e-324)
            np.fmax.at(largest, rows, np.abs(data))
            data = data / largest[rows]
            data /= np.sqrt(np.maximum(np.bincount(rows, data * data, self.n), 1.0))[rows]
        return entries_of(matrix.indptr, matrix.indices, data)

    def read(self, which: slice | Array) -> Array:
        if self.transform.unit:  # rows whose entries are equal must read as equal
            return frozen(dense_rows(self.matrix[which]))
        values = dense_rows(self.values[which])
        return frozen(values if self.transform.is_identity else self.transform.apply(values))

    def find_missing(self, spec: Spec, place: Place) -> Array | None:
        matrix = self.values

        def locate(entry: int) -> Cell:
            return place.cell(row_numbers(matrix)[entry], matrix.indices[entry], spec)

        holed = check_values(matrix.data, spec, locate, matrix.indices)
        if spec.objective.spherical:
            check_directions(np.diff(matrix.indptr), spec, place)
        if not holed:
            return None
        return np.bincount(row_numbers(matrix)[np.isnan(matrix.data)], minlength=self.n) > 0

    @cached_property
    def matrix(self) -> Any:
        """The entries as a SciPy matrix."""
        values = self.values
        return type(values)((self.entries.values, values.indices, values.indptr), values.shape)
