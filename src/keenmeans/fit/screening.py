"""A first guess at the outliers, and a scale and imputed values that they play no part in."""

import copy

import numpy as np

from ..base.arrays import Array, Floats
from ..data.distinct import Distinct
from ..distance.assigner import Assigner, placed
from ..lloyd.moments import Moments
from ..lloyd.trimmed import Quota, quota_for
from ..search.isolation import drawn, isolation
from ..transform import Transform
from .dataset import Dataset, moments_of_all, seen_through
from .encoding import standardising
from .options import Start

SAMPLED_ROWS, SAMPLED_CELLS = (32, 512), 1 << 18  # for the first scale; the least and most rows
MOST_STRETCH = 2  # of one column's scale against another's, under which a guess still holds
MOST_REFILL = 0.1  # likewise, the share by which an imputed value may change
MOST_GUESSES = 4


def quota_of(dataset: Dataset, k: int) -> Quota:
    merged = dataset.merged
    return quota_for(dataset.options.outliers, merged.weights, np.diff(merged.starts), k)


def _winsorised(merged: Distinct, quota: Quota) -> Moments:
    """Of a sample, with each column's ends pulled in by a little more than the quota."""
    count = int(np.clip(SAMPLED_CELLS // merged.rows.d, *SAMPLED_ROWS))
    cells = np.sort(merged.read(drawn(quota.amounts, count)).astype(np.float64), axis=0)
    expected = quota.share * count
    ends = min(int(expected + 3 * expected**0.5) + 2, count // 2 - 1)
    low, high = cells[ends], cells[-1 - ends]
    gaps = np.where(low < high, cells.clip(low, high), cells) - low  # a rare flag is all ends
    with np.errstate(over="ignore", invalid="ignore"):
        offsets, variances = gaps.mean(axis=0), gaps.var(axis=0)
    is_usable = (variances > 1e-270) & (variances < 1e270)
    offsets, variances = (np.where(is_usable, own, 0.0)[None] for own in (offsets, variances))
    return Moments(np.ones(1), low[None], offsets, variances)


class Scaler:
    """Gives the dataset as it is when some rows have no say in its scale or its imputed values."""

    def __init__(self, dataset: Dataset, k: int) -> None:
        self.dataset, self.scaling = dataset, dataset.spec.transform
        merged = dataset.merged  # which its copies then share
        if dataset.options.scale:
            self.scaling = standardising(self.scaling, _winsorised(merged, quota_of(dataset, k)))

    def _scaled(self, dataset: Dataset) -> Dataset:
        merged = dataset.merged
        is_plain = not dataset.is_rescaled
        dataset.distinct = merged if is_plain else seen_through(merged, self.scaling.emphasised())
        return dataset

    def roughly(self) -> Dataset:
        return self._scaled(copy.copy(self.dataset))

    def ignoring(self, is_outlier: Array) -> Dataset:
        """A column that only outliers vary in is never divided by more, or they might return."""
        dataset = self.dataset.refilled(is_outlier)
        if self.scaling.deviation is not None:
            kept = dataset.merged.only(~is_outlier[dataset.merged.picks])
            blank = np.minimum(self.scaling.deviation, 1.0)
            self.scaling = standardising(self.scaling, moments_of_all(kept), blank)
        return self._scaled(dataset)


def is_stretched(before: Transform, after: Transform) -> bool:
    return after.is_stretched_from(before, MOST_STRETCH)


def _is_refilled(before: Floats | None, after: Floats | None) -> bool:
    return not (before is None or after is None or np.allclose(before, after, MOST_REFILL, 0))


def _furthest(distinct: Distinct, quota: Quota, distances: Floats) -> Array:
    """Which of the input's rows are beyond the reach, given those of the distinct rows."""
    return distinct.flagged(distances > quota.reach(distances))


def furthest_from(points: Floats, dataset: Dataset, quota: Quota) -> Array:
    distinct = dataset.distinct
    labels, distances = Assigner(points).nearest_with_distances(distinct.rows)
    placed(labels[distinct.picks])
    return _furthest(distinct, quota, distances[distinct.picks])


def screened(scaler: Scaler, k: int, start: Start | None) -> tuple[Dataset, Array]:
    """The dataset under a scale that ignores the likely outliers, and which rows those are."""
    dataset = scaler.roughly()
    for _ in range(MOST_GUESSES):
        distinct, quota, fill = dataset.distinct, quota_of(dataset, k), dataset.spec.fill
        before = distinct.rows.transform
        if start is None:
            is_outlier = _furthest(distinct, quota, isolation(distinct, quota, k))
        else:
            is_outlier = furthest_from(before.to_points(start.centers), dataset, quota)
        dataset = scaler.ignoring(is_outlier)
        if not (
            _is_refilled(fill, dataset.spec.fill)
            or is_stretched(before, dataset.distinct.rows.transform)
        ):
            break
    return dataset, is_outlier
