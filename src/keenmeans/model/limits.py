"""Limits on the clusters' sizes, and whether they can be met."""

from typing import Any, NamedTuple

import numpy as np

from ..base.arrays import Floats
from ..base.errors import InputError, Setting
from ..data.reals import real_array


class ImpossibleLimitsError(InputError):
    """They cannot be met with this k."""


class Limits(NamedTuple):
    balance: float | None  # the share of the mean by which a size may differ from it
    least: Floats | None  # one number, or one for each cluster
    most: Floats | None
    keeps_ties: bool = False  # for breaks, which cannot part equal values

    @property
    def setting(self) -> Setting:
        if self.balance is not None:
            return Setting("balance", self.balance or True)
        return (
            _setting("max_size", self.most)
            if self.least is None
            else _setting("min_size", self.least)
        )

    @property
    def is_equal(self) -> bool:
        return self.balance == 0

    def for_first(self, k: int) -> "Limits":
        """For a model that has fewer clusters than were asked for."""
        least, most = (x[:k] if x is not None and x.ndim else x for x in (self.least, self.most))
        return self._replace(least=least, most=most)

    def stated(self, k: int, total: float) -> Floats:
        """The (2, k) limits on weighted rows that must hold. Equal sizes are only aimed at."""
        given = (
            0.0 if self.least is None else self.least,
            np.inf if self.most is None else self.most,
        )
        least, most = (np.broadcast_to(each, k) for each in given)
        if self.balance:
            least = np.maximum(least, (1 - self.balance) * total / k)
            most = np.minimum(most, (1 + self.balance) * total / k)
        return np.array([least, most], np.float64)

    def band(self, k: int, total: float, is_weighted: bool) -> tuple[float, float]:
        """What `balance` allows. Whole rows may always differ by one."""
        low, high = (total / k * (1 + side * (self.balance or 0)) for side in (-1, 1))
        if is_weighted:
            return low, high
        return min(np.ceil(low - 1e-9), total // k), max(np.floor(high + 1e-9), -(-total // k))

    def bounds(self, k: int, total: float, heaviest: float | None) -> Floats:
        """The (2, k) least and most weight of each cluster. `heaviest` is None without weights."""
        bounds = np.array([np.zeros(k), np.full(k, np.inf)])
        unit = "rows" if heaviest is None else "of weight"
        for row, name, given in (0, "min_size", self.least), (1, "max_size", self.most):
            if given is None:
                continue
            setting = _setting(name, given)
            if given.shape not in ((), (k,)):
                cause = f" must be one number, or one for each of the {k} clusters"
                raise ImpossibleLimitsError(setting, cause)
            if heaviest is None and ((given > 0) & (given < 1)).any():
                raise InputError(
                    setting, " counts rows, and is no share; multiply it by their number"
                )
            bounds[row] = given if heaviest else (np.floor if row else np.ceil)(given)
            allowed = float(bounds[row].sum())
            if (total - allowed if row else allowed - total) > (1e-9 * total if heaviest else 0):
                sums = (
                    f"their sum, {allowed:,.10g},"
                    if given.ndim
                    else f"{k} × {bounds[row, 0]:,.10g} = {allowed:,.10g}"
                )
                short = f"is {'less' if row else 'more'} than the {total:,.10g} {unit}"
                raise ImpossibleLimitsError(setting, f" cannot be met: {sums} {short}")
            if row and (bounds[1].min() < 1 if heaviest is None else heaviest > bounds[1].max()):
                cause = (
                    f"one row alone weighs {heaviest:,.10g}" if heaviest else "no cluster is empty"
                )
                raise ImpossibleLimitsError(setting, f" cannot be met: {cause}")
        if (crossed := bounds[0] > bounds[1]).any():
            least, most = bounds[:, np.argmax(crossed)]
            cause = (
                f"cluster {np.argmax(crossed)} would need at least {least:,.10g} and at most "
                f"{most:,.10g}"
            )
            raise ImpossibleLimitsError(self.setting, f" cannot be met: {cause} {unit}")
        if self.balance is not None:
            low, high = self.band(k, total, bool(heaviest))
            bounds = np.array([np.maximum(bounds[0], low), np.minimum(bounds[1], high)])
            if (bounds[0] > bounds[1] * (1 + 1e-9)).any() or not bounds[0].sum() * (
                1 - 1e-9
            ) <= total <= bounds[1].sum() * (1 + 1e-9):
                cause = (
                    f"{total:,.10g} / {k} = {total / k:,.10g} {unit} is outside the other limits"
                )
                raise ImpossibleLimitsError(self.setting, f" cannot be met: {cause}")
        if heaviest is None and (needed := np.maximum(bounds[0], 1, out=bounds[0]).sum()) > total:
            cause = (
                f"with a row in every cluster, {needed:,.0f} are needed, but there are {total:,.0f}"
            )
            raise ImpossibleLimitsError(self.setting, f" cannot be met: {cause}")
        return bounds


def _setting(name: str, given: Any) -> Setting:
    values = [int(x) if x.is_integer() else x for x in np.atleast_1d(given).tolist()[:12]]
    return Setting(name, values if given.ndim else values[0])


def _sizes(name: str, given: Any) -> Floats | None:
    if given is None:
        return None
    sizes = real_array(given, name)
    if sizes.dtype.kind not in "iuf" or sizes.ndim > 1 or not sizes.size or not (sizes >= 0).all():
        raise ValueError(
            f"{name} must be a number that is not negative, or one for each cluster, not {given!r}"
        )
    return sizes.astype(np.float64)


def read_limits(balance: Any, min_size: Any, max_size: Any) -> Limits | None:
    if balance is False and min_size is None and max_size is None:
        return None
    if isinstance(balance, float | np.floating) and 0 <= balance < np.inf:
        slack: float | None = float(balance)
    elif isinstance(balance, int | np.integer | np.bool_ | None) and balance in (True, False, None):
        slack = 0.0 if balance else None
    else:
        raise ValueError(f"balance must be True, False or a share such as 0.1, not {balance!r}")
    limits = Limits(slack, _sizes("min_size", min_size), _sizes("max_size", max_size))
    return None if slack is min_size is max_size is None else limits
