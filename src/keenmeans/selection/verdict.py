"""Picking one of the fits, and saying why."""

import math
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array
from ..fit.dataset import Dataset
from ..model.models import CutModel, Model
from ..native.threads import checkpoint
from .evidence import Evidence, evidence_in
from .sample import Population, judged_labels, sample_of
from .scores import beats_chance, bic, silhouette


class Verdict(NamedTuple):
    ks: list[int]
    criterion: str
    scores: list[float]
    k: int
    clear: bool
    reason: str  # why k is not where the score peaks; empty if it is
    notes: list[str]


def judge(dataset: Dataset, fits: dict[int, tuple[Model, Array]]) -> Verdict:
    population, one_column = Population(dataset), dataset.is_exact
    scores, evidence = dict.fromkeys(fits, 0.0), dict.fromkeys(fits, Evidence())
    for k, (model, labels) in fits.items():
        checkpoint()
        if (
            model.bounds is not None
            and k > 1
            and not np.bincount(judged_labels(population, model, labels), minlength=k).all()
        ):
            scores[k] = -math.inf  # a cluster has no value of its own
            continue
        if k > 1:
            evidence[k] = evidence_in(sample := sample_of(population, model, labels), one_column)
        if isinstance(model, CutModel):
            scores[k] = bic(model, population, dataset.options.threads)
        elif k > 1:
            scores[k] = silhouette(sample)
    peak, notes = max(fits, key=scores.__getitem__), []
    k = max(fits, key=lambda k: evidence[k].groups)
    clear, cause = evidence[k].groups > 0, "it has the most groups that all stand well apart"
    if not clear and one_column:
        k, clear = peak, evidence[peak].clear_dips
    elif not clear:
        k = max(fits, key=lambda k: (k > 1, evidence[k].dips, scores[k]))
        grouped = evidence[k].dips and beats_chance(dataset, population, fits[k][0], scores[k])
        clear, cause = grouped and evidence[k].clear_dips, "the density dips between its clusters"
        if not grouped and k > 1 and 1 in fits:
            notes = [f"To divide it anyway, try k={k}."]
            k, cause = 1, "no k shows a sign of groups"
    if not clear:
        notes = [
            " ".join(["The data has no clear groups: the clusters run into each other.", *notes])
        ]
    name = "BIC" if one_column else "silhouette"
    reason = f"The {name} peaks at k={peak}, but k={k} is chosen because {cause}." * (k != peak)
    return Verdict(list(fits), name.lower(), list(scores.values()), k, clear, reason, notes)
