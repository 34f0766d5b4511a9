"""One record for each objective. Other modules ask the record, and never test its name."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .base.arrays import Floats
from .base.errors import Setting
from .transform import Transform

DIVERGENCE_RANGE = 1e-100, 1e100
EARTH_RADIUS = 6371.0088  # km: the mean radius of the IUGG


class Objective(NamedTuple):
    name: str
    exact: bool = True  # one column is solved to a proven optimum
    lloyd: bool = False  # Lloyd's iteration lowers it, so it takes several columns, init and chunks
    spherical: bool = False  # rows and centres are scaled to unit length
    # For a cost that ignores a shift of the values: scaling them by s scales it by s ** power.
    power: int = 0
    # For a cost that is no function of the distance: that of values within DIVERGENCE_RANGE.
    divergence: Callable[[Floats, Floats], Floats] | None = None
    takes_zero: bool = True
    globe: bool = False  # rows are places, and distances are in km

    @property
    def setting(self) -> Setting:
        return Setting("objective", self.name)

    @property
    def scatter_share(self) -> float:
        """The cost of a unit of squared distance, if Lloyd's iteration applies."""
        return EARTH_RADIUS**2 if self.globe else 0.5 if self.spherical else 1.0

    @property
    def on_points(self) -> "Objective":
        """The objective that clusters this one's points as they are."""
        return OBJECTIVES["cosine"] if self.globe else self

    def row_map(self, log: bool | tuple[int, ...]) -> Transform:
        return Transform(log=log, unit=self.spherical, globe=self.globe)

    def reported(self, euclidean: Floats) -> Floats:
        """The distances that users see, unless the cost is a divergence."""
        if self.globe:
            return 2 * EARTH_RADIUS * np.arcsin(np.minimum(euclidean / 2, 1.0))
        return euclidean * euclidean / 2 if self.spherical else euclidean

    def row_costs(self, reported: Floats) -> Floats:
        if self.globe:
            return np.square(2 * EARTH_RADIUS * np.sin(reported / (2 * EARTH_RADIUS)))
        with np.errstate(over="ignore"):
            return np.square(reported) if self.power == 2 else reported


def _log_ratios(values: Floats, centers: Floats) -> tuple[Floats, Floats]:
    """x / c - 1, and log(x / c)."""
    excess = (values - centers) / centers
    return excess, np.where(np.abs(excess) < 0.5, np.log1p(excess), np.log(values / centers))


@np.errstate(all="ignore")
def _kullback_leibler(values: Floats, centers: Floats) -> Floats:
    costs = values * _log_ratios(values, centers)[1] - (values - centers)
    return np.maximum(np.where(values > 0, costs, centers), 0.0)


@np.errstate(all="ignore")
def _itakura_saito(values: Floats, centers: Floats) -> Floats:
    excess, logs = _log_ratios(values, centers)
    return np.maximum(excess - logs, 0.0)


SQUARED = Objective("squared", lloyd=True, power=2)
_RECORDS = (
    SQUARED,
    Objective("cosine", exact=False, lloyd=True, spherical=True),
    Objective("geographic", exact=False, lloyd=True, spherical=True, globe=True),
    Objective("absolute", power=1),
    Objective("kl", divergence=_kullback_leibler),
    Objective("itakura-saito", divergence=_itakura_saito, takes_zero=False),
)
OBJECTIVES = {objective.name: objective for objective in _RECORDS}
