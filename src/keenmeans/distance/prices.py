"""The least squared distance plus price is the nearest centre in one more dimension.

Rows lie at 0 in it, and each centre at the root of its price.
"""

import numpy as np

from ..base.arrays import Array, Floats, frozen
from ..data.rows import Rows
from ..data.spec import Place, Spec
from .assigner import Assigner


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


def priced_assigner(centers: Floats, prices: Floats) -> Assigner:
    """One for `LiftedRows`."""
    return Assigner(np.column_stack([centers, np.sqrt(prices - prices.min())]))
