"""Fitting every k of a range, and judging the fits."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

from ..base.arrays import Array
from ..base.checks import positive_integer
from ..fit.dataset import Dataset
from ..fit.limited import counted_weights
from ..fit.routes import fit_dataset
from ..model.limits import ImpossibleLimitsError
from ..model.models import Model
from ..native.progress import progress_bar
from .verdict import Judge, Verdict
from .widening import peak_beyond

DEFAULT_KS = range(1, 11)
MOST_KS = 10_000

Fits: TypeAlias = dict[int, tuple[Model, Array]]


def _feasible_ks(dataset: Dataset) -> range:
    """The default range, from the least k that has room for every row."""
    limits = dataset.options.limits
    if limits is None or limits.most is None or limits.most.ndim or not limits.most:
        return DEFAULT_KS
    counted = counted_weights(dataset)
    most = float(limits.most) if dataset.source.weighted else max(float(np.floor(limits.most)), 1)
    first = int(np.clip(np.ceil(counted.sum() / most), 1, len(counted)))
    return range(first, first + len(DEFAULT_KS))


def _checked(dataset: Dataset, ks: Iterable[Any]) -> list[int]:
    ks = _feasible_ks(dataset) if ks is DEFAULT_KS else ks
    if isinstance(ks, range) and len(ks) > MOST_KS:
        raise ValueError(f"ks has {len(ks):,} values; at most {MOST_KS:,} can be tried")
    if not isinstance(ks, Iterable):
        raise TypeError(f"ks must be several values of k, such as range(1, 11), not {ks!r}")
    wanted = sorted({positive_integer("k", k) for k in ks})
    if not wanted:
        raise ValueError(f"ks must have at least one value, not {ks!r}")
    return wanted


def _fit_each(dataset: Dataset, wanted: list[int], judge: Judge | None = None) -> Judge:
    """A judge with the fits, up to the number of distinct rows, and within any limits."""
    first_error = None
    for k in wanted:
        if judge and k > next(iter(judge.fits.values()))[0].sizes.sum():
            break
        if first_error and k > dataset.source.header.values.shape[0]:
            break
        try:
            model, labels = fit_dataset(dataset, k)
        except ImpossibleLimitsError as error:
            first_error = first_error or error
            continue
        if model.k < k:
            if judge:
                break
            raise ValueError(f"every k in ks is above the number of distinct rows, {model.k}")
        judge = judge or Judge(dataset)
        judge.add(model, labels)
    if judge is None:
        assert first_error is not None
        raise first_error
    return judge


def without_outliers(dataset: Dataset, ks: Iterable[Any] | None) -> Dataset:
    """Every k is judged on the same rows: all but the outliers of a fit with the greatest."""
    outliers, rows = dataset.options.outliers, int(np.count_nonzero(counted_weights(dataset)))
    k = min(_checked(dataset, DEFAULT_KS if ks is None else ks)[-1], (rows - int(outliers)) // 4)
    model, labels = fit_dataset(dataset, max(k, 1))
    is_outlier = model.outlier_flags(len(labels))
    return dataset.refilled(is_outlier).without(is_outlier)


def _note_the_end(verdict: Verdict, wanted: list[int]) -> None:
    if len(verdict.ks) > 1 and (verdict.k == wanted[-1] or verdict.k == wanted[0] > 1):
        advice = "a wider range may find a better one"
        verdict.notes.append(
            f"The best k, {verdict.k}, is at the end of the range tried; {advice}."
        )


def fit_range(dataset: Dataset, ks: Iterable[Any]) -> tuple[Fits, Verdict]:
    wanted = _checked(dataset, ks)
    with progress_bar(dataset.options.progress):
        judge = _fit_each(dataset, wanted)
        verdict = judge.verdict(list(judge.fits))
    _note_the_end(verdict, wanted)
    return judge.fits, verdict


def fit_automatically(dataset: Dataset) -> tuple[Fits, Verdict]:
    """For k="auto": the default range, and beyond it if clear groups lie there. It divides any
    data that has two distinct rows.
    """
    wanted = _checked(dataset, DEFAULT_KS)
    with progress_bar(dataset.options.progress):
        judge = _fit_each(dataset, wanted)
        verdict = judge.verdict(list(judge.fits), must_divide=True)
        if dataset.options.limits:  # under which fits are too slow to probe with
            _note_the_end(verdict, wanted)
        elif peak := peak_beyond(judge, wanted[-1]):
            around = range(max(peak - 1, wanted[-1] + 1), peak + 2)
            wider = _fit_each(dataset, list(around), judge).verdict(list(judge.fits), True)
            verdict = wider if wider.clear and wider.k > wanted[-1] else verdict
    return {k: judge.fits[k] for k in verdict.ks}, verdict
