"""The least squared distance plus price is the nearest centre in one more dimension.

Rows lie at 0 in it, and each centre at the root of its price.
"""

import numpy as np

from ..base.arrays import Array, Floats, Labels, frozen
from ..data.rows import Rows
from ..data.spec import Place, Spec
from .assigner import Assigner
from .euclidean import least_columns


class LiftedRows(Rows):
    def __init__(self, rows: Rows) -> None:
        super().__init__(rows.values, rows.transform, rows.threads)
        self.rows, self.d = rows, rows.d + 1

    def read(self, which: slice | Array) -> Array:
        values = self.rows.read(which)
        lifted = np.empty((len(values), self.d), values.dtype)
        lifted[:, :-1], lifted[:, -1] = values, 0
        return frozen(lifted)

    def find_missing(self, spec: Spec, place: Place) -> Array | None:
        return self.rows.find_missing(spec, place)


class PricedAssigner(Assigner):
    """For `LiftedRows`. The lift only filters, as a far lower price would drown the distances."""

    def __init__(self, centers: Floats, prices: Floats) -> None:
        super().__init__(np.column_stack([centers, np.sqrt(prices - prices.min())]))
        self.flat, self.prices = Assigner(np.column_stack([centers, 0 * prices])), prices

    def _decide(self, values: Array, out: Labels) -> None:
        costs = np.empty((len(values), self.k))
        self.flat._measure(values, costs)
        with np.errstate(over="ignore"):
            np.square(costs, out=costs)
        costs += self.prices
        least_columns(costs, out)
