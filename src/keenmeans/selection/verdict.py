"""Picking one of the fits, and saying why."""

import math
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array
from ..fit.dataset import Dataset
from ..model.models import CutModel, Model
from .evidence import Evidence, column_of_levels, evidence_in
from .sample import Population, judged_labels, sample_of
from .scores import beats_chance, bic, silhouette

NO_GROUPS = "The data has no clear groups: the clusters run into each other."


class Verdict(NamedTuple):
    ks: list[int]
    criterion: str
    scores: list[float]
    k: int
    clear: bool
    reason: str  # why k is not where the score peaks; empty if it is
    notes: list[str]


class Judge:
    """Takes fits of one dataset, and weighs the evidence for each."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset, self.population = dataset, Population(dataset)
        self.fits: dict[int, tuple[Model, Array]] = {}
        self.scores: dict[int, float] = {}
        self.evidence: dict[int, Evidence] = {}

    def add(self, model: Model, labels: Array) -> None:
        k, population = model.k, self.population
        self.fits[k] = model, labels.astype(np.min_scalar_type(-k))
        self.scores[k], self.evidence[k] = 0.0, Evidence()
        if model.size_limits is not None and k > 1:
            sizes = np.bincount(judged_labels(population, model, labels), minlength=k)
            if not sizes.all():  # a cluster has no value of its own
                self.scores[k] = -math.inf
                return
        if k > 1:
            sample = sample_of(population, model, labels)
            self.evidence[k] = evidence_in(sample, self.dataset.is_exact)
        if isinstance(model, CutModel):
            self.scores[k] = bic(model, population, self.dataset.options.threads)
        elif k > 1:
            self.scores[k] = silhouette(sample)

    def _pick(self, ks: list[int]) -> tuple[int, bool, bool, str]:
        """The best k above 1 if there is one, whether its groups are real and clear, and why it."""
        scores, evidence = self.scores, self.evidence
        k = max(ks, key=lambda k: evidence[k].groups)
        if evidence[k].groups:
            return k, True, True, "it has the most groups that all stand well apart"
        if self.dataset.is_exact:
            k = max(ks, key=lambda k: (k > 1, scores[k]))
            is_real = scores[k] > scores.get(1, -math.inf)
            return k, is_real, is_real and evidence[k].clear_dips, "it is the best that divides"
        k = max(ks, key=lambda k: (k > 1, evidence[k].dips, scores[k]))
        model, cause = self.fits[k][0], "the density dips between its clusters"
        is_real = evidence[k].dips and beats_chance(self.dataset, self.population, model, scores[k])
        return k, is_real, is_real and evidence[k].clear_dips, cause

    def _levels_note(self, k: int) -> list[str]:
        if k == 1 or self.dataset.is_exact:
            return []
        labels = judged_labels(self.population, *self.fits[k])
        if (column := column_of_levels(self.population, labels, k)) is None:
            return []
        names = self.dataset.spec.columns
        name = repr(names[column]) if names else column
        return [f"At k={k} the clusters are only the levels of column {name}."]

    def verdict(self, ks: list[int], must_divide: bool = False) -> Verdict:
        """Among some of the fits. Unless it `must_divide`, data without groups is one cluster."""
        peak, (k, is_real, clear, cause) = max(ks, key=self.scores.__getitem__), self._pick(ks)
        sentences = [] if clear else [NO_GROUPS, *self._levels_note(k)]
        if ks == [1]:
            sentences = ["Only one cluster was possible, or was tried."]
        if not is_real and k > 1 and 1 in ks:
            if must_divide:
                sentences.insert(1, f"To divide it anyway, k={k} was taken.")
            else:
                sentences.insert(1, f"To divide it anyway, try k={k}.")
                k, cause = 1, "no k shows a sign of groups"
        name = "BIC" if self.dataset.is_exact else "silhouette"
        reason = f"The {name} peaks at k={peak}, but k={k} is chosen because {cause}." * (k != peak)
        notes = [" ".join(sentences)] if sentences else []
        return Verdict(
            ks, name.lower(), [self.scores[each] for each in ks], k, clear, reason, notes
        )
