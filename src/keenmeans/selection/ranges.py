"""Fitting every k of a range, and judging the fits."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..base.arrays import Array
from ..base.checks import positive_integer
from ..fit.dataset import Dataset
from ..fit.limited import counted_weights
from ..fit.limits import ImpossibleLimitsError
from ..fit.refusals import CHOOSING_K, refuse
from ..fit.routes import fit_dataset
from ..model.models import Model
from ..native.progress import progress_bar
from .verdict import Verdict, judge

DEFAULT_KS = range(1, 11)
MOST_KS = 10_000


def _feasible_ks(dataset: Dataset) -> range:
    """The default range, from the least k that has room for every row."""
    limits = dataset.options.limits
    if limits is None or limits.most is None or limits.most.ndim or not limits.most:
        return DEFAULT_KS
    counted = counted_weights(dataset)
    most = float(limits.most) if dataset.source.weighted else max(float(np.floor(limits.most)), 1)
    first = int(np.clip(np.ceil(counted.sum() / most), 1, len(counted)))
    return range(first, first + len(DEFAULT_KS))


def fit_range(
    dataset: Dataset, ks: Iterable[Any]
) -> tuple[dict[int, tuple[Model, Array]], Verdict]:
    if not dataset.source.in_memory:
        refuse("chunks", CHOOSING_K, "choosing k", "choose it on a sample, then fit all the rows")
    ks = _feasible_ks(dataset) if ks is DEFAULT_KS else ks
    if isinstance(ks, range) and len(ks) > MOST_KS:
        raise ValueError(f"ks has {len(ks):,} values; at most {MOST_KS:,} can be tried")
    if not isinstance(ks, Iterable):
        raise TypeError(f"ks must be several values of k, such as range(1, 11), not {ks!r}")
    wanted = sorted({positive_integer("k", k) for k in ks})
    if not wanted:
        raise ValueError(f"ks must have at least one value, not {ks!r}")
    fits: dict[int, tuple[Model, Array]] = {}
    with progress_bar(dataset.options.progress):
        for k in wanted:
            if fits and k > fits[min(fits)][0].sizes.sum():
                break
            try:
                model, labels = fit_dataset(dataset, k)
            except ImpossibleLimitsError:
                if not fits and k == wanted[-1]:
                    raise
                continue
            if len(model.sizes) < k:
                if fits:
                    break
                raise ValueError(
                    f"every k in ks is above the number of distinct rows, {len(model.sizes)}"
                )
            fits[k] = model, labels.astype(np.min_scalar_type(-k))
        verdict, first = judge(dataset, fits), wanted[0]
    if len(fits) > 1 and (verdict.k == wanted[-1] or verdict.k == first > 1):
        advice = "a wider range may find a better one"
        verdict.notes.append(
            f"The best k, {verdict.k}, is at the end of the range tried; {advice}."
        )
    return fits, verdict
