"""How often each cluster comes back in refits of resampled rows (Hennig, 2007)."""

from typing import Any

import numpy as np

from ..base.arrays import Floats, Indices, Labels
from ..base.checks import positive_integer
from ..base.errors import nothing_to_cluster
from ..data.sampling import lots
from ..data.sparse_rows import SparseRows
from ..data.spec import Place
from ..fit.dataset import Dataset
from ..fit.options import on_points, read_options
from ..fit.routes import fit_dataset
from ..model.limits import Limits
from ..model.models import Model
from ..model.queries import NewRows
from ..native.progress import progress_bar, report_progress
from ..native.threads import parallel_map

ROUNDS = 40
MOST_RESAMPLED = 20_000  # distinct rows; every cluster keeps some


def sampled_points(new: NewRows) -> tuple[Any, Floats, Indices, Labels]:
    """Some distinct rows after the transform, with their weights, repeats and labels."""
    labels = new.kept_labels()
    if (distinct := new.distinct(labels)) is None:
        if (new.labels() != labels).any():
            raise ValueError("there is nothing to resample: every row is an outlier")
        raise nothing_to_cluster(int(np.count_nonzero(labels >= 0)))
    rows, labels = distinct.rows, labels[distinct.picks]
    odds = np.minimum(np.maximum(MOST_RESAMPLED / distinct.n, 50 / np.bincount(labels).clip(1)), 1)
    some = np.flatnonzero(lots(Place(), distinct.n) < odds[labels])
    points = (
        rows.matrix[distinct.picks[some]] if isinstance(rows, SparseRows) else distinct.read(some)
    )
    return (
        points,
        distinct.weights[some] / odds[labels[some]],
        np.diff(distinct.starts)[some].astype(np.int64),
        labels[some],
    )


def _limits_for(model: Model, weights: Floats) -> Limits:
    """The model's, in proportion, and eased until they can be met by sharing rows."""
    assert model.size_limits is not None
    balance, least, most, _ = model.size_limits
    factor = weights.sum() / model.weights.sum()
    least = None if least is None else least * factor * (1 - 1e-9)
    most = None if most is None else np.maximum(most * factor * (1 + 1e-9), weights.max())
    return Limits(balance, None, None) if balance is not None else Limits(None, least, most)


def stability_of(
    model: Model, data: Any, weights: Any, rounds: int, seed: int, threads: int | None
) -> Floats:
    """Each cluster's mean best Jaccard overlap with a cluster of a refit, among the rows drawn."""
    rounds, k = positive_integer("rounds", rounds), model.k
    options = on_points(read_options(model.spec.objective.name, seed=seed, threads=threads))
    points, masses, repeats, labels = sampled_points(NewRows(model, data, threads, weights).some())

    def overlaps(number: int) -> Floats:
        report_progress("resampling", number / rounds)
        draws = np.random.default_rng([options.seed, number]).multinomial(
            repeats.sum(), repeats / repeats.sum()
        )
        drawn, own = np.flatnonzero(draws), options._replace(seed=options.seed + number, threads=1)
        given, count = (masses * draws / repeats)[drawn], min(k, int(np.count_nonzero(draws)))
        if model.size_limits is not None and count == k and options.objective.lloyd:
            given = given / 2  # or weights of one would be rows, which need whole limits
            own = own._replace(limits=_limits_for(model, given), effort="fast")
        refit = fit_dataset(Dataset(points[drawn], given, own), count)[1]
        shared = np.bincount(
            labels[drawn].astype(np.intp) * k + refit, repeats[drawn] * given / draws[drawn], k * k
        ).reshape(k, k)
        sizes = shared.sum(axis=1)
        with np.errstate(invalid="ignore"):
            return np.where(
                sizes > 0,
                np.fmax.reduce(shared / (sizes[:, None] + shared.sum(axis=0) - shared), axis=1),
                np.nan,
            )

    with progress_bar(None):
        found = np.array(parallel_map(overlaps, range(rounds), options.threads))
    with np.errstate(invalid="ignore"):
        means: Floats = np.nansum(found, axis=0) / np.isfinite(found).sum(axis=0)
    return means
