"""The commonest small call, which would otherwise spend most of its time on checks."""

from typing import Any

import numpy as np

from ..base.arrays import Floats, Labels
from ..exact.classes import TABLE_ROWS
from ..exact.kernels import kernels_for
from ..exact.workspace import workspace_size
from .column_solvers import MOST_FOR_ONE_CALL

_FLOAT64 = np.dtype(np.float64)


def solve_small(data: Any, k: int) -> tuple[Floats, Labels] | None:
    """The flat class table and labels from one compiled call, or None if it takes more care."""
    if type(data) is not np.ndarray:
        if type(data) is not list or not 0 < len(data) <= 5000 or type(data[0]) not in (float, int):
            return None
        try:
            data = np.array(data)
        except ValueError:
            return None
    if data.ndim != 1 or not 0 < k <= len(data) <= MOST_FOR_ONE_CALL or k > 64:
        return None
    if data.dtype is _FLOAT64 and data.flags.carray:
        ordered = data.copy()
        ordered.sort()
    elif data.dtype.kind in "biuf" and data.itemsize <= 8:
        # Four-byte values sort twice as fast, and NumPy vectorises no narrower ones on most hosts.
        sortable = data if data.itemsize >= 4 else data.astype(np.float32)
        ordered = np.sort(sortable).astype(np.float64)
        if data.dtype.kind in "iu" and max(-ordered[0], ordered[-1]) >= 2**53:
            return None
        data = data.astype(np.float64)
    else:
        return None
    n = len(data)
    table, labels = np.empty(TABLE_ROWS * k), np.empty(n, np.int32)
    memory = np.empty(n + workspace_size(n, k))
    if kernels_for("squared").solve_rows(data, ordered, k, memory, table, labels):
        return None
    return table, labels
