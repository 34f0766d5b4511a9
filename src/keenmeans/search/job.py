"""What every search takes, and what it gives back."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from ..base.arrays import Array, Floats, Labels
from ..data.distinct import Distinct
from ..data.rows import DenseRows
from ..distance.copies import Copy
from ..distance.routing import Routing
from ..lloyd.hamerly import Hamerly
from ..transform import Transform
from .efforts import Effort

MOST_OUTWEIGHING = 1e16  # over the heaviest row that k centres would leave over


class Job(NamedTuple):
    """Find good labels for 1 < k < n clusters, none of them empty."""

    distinct: Distinct
    k: int
    effort: Effort
    seed: int
    is_approximate: bool = False  # whether the labels may miss their nearest centres

    @property
    def threads(self) -> int:
        return self.distinct.rows.threads

    def with_capped_weights(self) -> "Job":
        """A far heavier row pins a centre anyway, and its rounding would drown the others."""
        weights, k = self.distinct.weights, self.k
        if weights.min() * MOST_OUTWEIGHING >= 1:
            return self
        cap = MOST_OUTWEIGHING * np.partition(weights, -k - 1)[-k - 1]
        weights = np.minimum(weights, cap) / min(cap, 1.0)
        return self._replace(distinct=self.distinct._replace(weights=weights))

    def on_head(self, n: int) -> "Job":
        """The same for the first n rows, which are a fair sample, as they are in hash order."""
        picks, weights = self.distinct.picks[:n], self.distinct.weights[:n]
        return self._replace(distinct=self.distinct._replace(picks=picks, weights=weights))

    def on_points(
        self, points: Array, transform: Transform, weights: Floats | None = None
    ) -> "Job":
        """The same for other coordinates of the distinct rows, or with weights, for other rows."""
        rows = DenseRows(points, transform, self.threads).held()
        picks = np.arange(len(points), dtype=np.int32)
        weights = self.distinct.weights if weights is None else weights / weights.max()
        distinct = self.distinct._replace(rows=rows, picks=picks, weights=weights)
        return self._replace(distinct=distinct, is_approximate=False)


class Lead(NamedTuple):
    """Where a search ends: labels, and when Lloyd's iteration from their means may stop."""

    labels: Labels
    gain: float  # as in `Stopping`
    centers: Floats | None = None  # rough means, where those will do
    copy: Copy | None = None
    hamerly: Hamerly | None = None
    proven: bool = False  # that the iteration would change nothing
    routing: Routing | None = None  # by which rows are to be labelled


# It gives None if its numbers turn out too coarse for these clusters.
Search: TypeAlias = Callable[[Job], Lead | None]
