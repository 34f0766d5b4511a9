"""How isolated each row is, so that outliers can be left out before any centre is placed.

A row is isolated if one must go far from it to gather more rows than may be left out (Im, Qaem,
Moseley, Sun and Zhou, 2020). That holds of a far clump as it does of a lone row. A few rows, the
landmarks, stand for those nearest to them, so it takes about one pass.
"""

import numpy as np

from ..base.arrays import Floats, Indices, Labels, tally_by
from ..data.distinct import Distinct
from ..data.opening import rows_of
from ..data.rows import DenseRows
from ..distance.assigner import Assigner, placed
from ..lloyd.trimmed import Quota
from ..transform import Transform

LANDMARKS_EACH, FEWEST_LANDMARKS, MOST_LANDMARKS = 3, 32, 768  # the first, for each cluster
MOST_LANDMARK_CELLS = 1 << 22
LOOKED_AT_AGAIN = 4  # quotas of the rows that are furthest from the first landmarks
SMALL_CLUSTER = 0.25  # of the mean one; a group of this size may well deserve a centre
FAR = 3  # times the usual isolation, beyond which such a group is a far clump after all


def drawn(amounts: Floats, count: int) -> Indices:
    """Positions in proportion to the amounts, with repeats. Distinct rows are in hash order."""
    totals = np.cumsum(amounts)
    places: Indices = np.searchsorted(totals, (np.arange(count) + 0.5) * (totals[-1] / count))
    return places


def _placed_among_landmarks(
    distinct: Distinct, quota: Quota, k: int
) -> tuple[Floats, Labels, Floats]:
    """The landmarks, and each distinct row's nearest and its distance.

    A second draw, among the rows that are left far off, finds small groups that the first missed.
    """
    rows, picks, amounts = distinct.rows, distinct.picks, quota.amounts
    count = min(LANDMARKS_EACH * k, MOST_LANDMARKS, MOST_LANDMARK_CELLS // rows.d)
    count = max(count, FEWEST_LANDMARKS)
    first = distinct.read(np.unique(drawn(amounts, count))).astype(np.float64)
    labels, distances = Assigner(first).nearest_with_distances(rows)
    labels, distances = placed(labels[picks]), distances[picks]
    wider = quota._replace(most=LOOKED_AT_AGAIN * quota.most, fewest_kept=1)
    far = np.flatnonzero(distances > wider.reach(distances))
    if not len(far):
        return first, labels, distances
    second = distinct.read(far[np.unique(drawn(amounts[far], count))]).astype(np.float64)
    far_rows = rows_of(rows.values[picks[far]], rows.transform, rows.threads)
    others, gaps = Assigner(second).nearest_with_distances(far_rows)
    is_nearer = gaps < distances[far]
    labels[far[is_nearer]] = len(first) + others[is_nearer]
    distances[far[is_nearer]] = gaps[is_nearer]
    return np.concatenate([first, second]), labels, distances


def isolation(distinct: Distinct, quota: Quota, k: int) -> Floats:
    """For each distinct row, as a distance."""
    landmarks, labels, distances = _placed_among_landmarks(distinct, quota, k)
    masses = tally_by(labels, quota.amounts, len(landmarks))
    gaps = Assigner(landmarks).distances(DenseRows(landmarks, Transform(), 1))
    order = np.argsort(gaps, axis=1, kind="stable")
    gathered, each = np.cumsum(masses[order], axis=1), np.arange(len(landmarks))

    def way_to_gather(amount: float) -> Floats:
        needed = np.minimum(np.count_nonzero(gathered <= amount, axis=1), len(landmarks) - 1)
        ways: Floats = gaps[each, order[each, needed]]
        return ways

    ways = way_to_gather(quota.most)
    if (small := SMALL_CLUSTER * masses.sum() / k) < quota.most:
        usual = np.median(ways[drawn(masses, len(masses))])
        ways = np.where(ways > FAR * usual, ways, way_to_gather(small))
    return distances + ways[labels]
