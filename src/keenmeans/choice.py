"""`choose_k`: fit a range of k and pick the one that suits the data."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from .base.arrays import Array
from .base.errors import warn
from .data.sources import UNORDERED
from .fit.dataset import Dataset
from .fit.means import with_means
from .fit.options import read_options
from .fit.routes import fit_dataset
from .model.models import Model
from .objectives import SQUARED
from .present.summary import goodness_of_fit
from .present.text import html_table, shown_values, text_table
from .result import Clustering
from .selection.ranges import DEFAULT_KS, fit_automatically, fit_range, without_outliers
from .selection.stability import ROUNDS, stability_of
from .selection.verdict import Verdict

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Choice(Mapping[int, Clustering]):
    """The outcome of `choose_k`. `choice[k]` is the fit for any k that was tried.

    k: the best of them.
    clear: whether the data has groups with thin places between them.
    reason: why k is not where the score peaks, in words; empty if it is.
    notes: cautions about the choice, in words.
    scores: lists of "k", "cost", and "bic" for one column or "silhouette" for several. One
        column adds "gvf", and `stability` adds the mean, "stability", and "least stable".
    """

    def __init__(
        self,
        fits: dict[int, tuple[Model, Array]],
        verdict: Verdict,
        dataset: Dataset,
        whole: Dataset | None,
    ) -> None:
        """The fits are of `dataset`, which may be only some rows of the `whole`."""
        self._whole = whole
        self._verdict, self._has_order = verdict, dataset.source.has_fixed_order
        _, self.criterion, scores, self.k, self.clear, self.reason, self.notes = verdict
        costs = [model.cost / dataset.share for model, _ in fits.values()]
        self.scores: dict[str, list[Any]] = {"k": list(fits), "cost": costs, self.criterion: scores}
        if dataset.is_exact and dataset.spec.objective == SQUARED:
            self.scores["gvf"] = [goodness_of_fit(model) for model, _ in fits.values()]
        self._fits = {
            k: (with_means(model, dataset.source, labels), labels)
            for k, (model, labels) in fits.items()
        }

    def __getitem__(self, k: int) -> Clustering:
        if k not in self._fits:
            raise KeyError(f"k={k!r} was not tried; the choice has {list(self._fits)}")
        if (whole := self._whole) is not None:
            model, labels = fit_dataset(whole, k)
            model, labels = (
                with_means(model, whole.as_filled_by(model.spec), labels),
                labels if whole.source.has_fixed_order else UNORDERED,
            )
            return Clustering(model, labels, self._verdict)
        model, labels = self._fits[k]
        return Clustering(
            model, labels.astype(np.int32) if self._has_order else UNORDERED, self._verdict
        )

    def __contains__(self, k: object) -> bool:
        return k in self._fits

    def __iter__(self) -> Iterator[int]:
        return iter(self._fits)

    def __len__(self) -> int:
        return len(self._fits)

    def plot(self, *, ax: "Axes | None" = None) -> "Figure":
        """Draw the score against k. Needs the `plot` extra."""
        from .present.plots import plot_scores

        return plot_scores(
            self.scores["k"], self.scores[self.criterion], self.criterion, self.k, self.reason, ax
        )

    def _columns(self) -> list[tuple[str, list[str]]]:
        columns = [
            (
                name,
                [f"{v:.3f}" for v in values]
                if name not in ("k", "cost", "bic")
                else shown_values(values),
            )
            for name, values in self.scores.items()
        ]
        return [*columns, ("", ["best" * (k == self.k) for k in self])]

    def _title(self) -> str:
        return f"The best k is {self.k}. {self.reason}".strip()

    def __repr__(self) -> str:
        return "\n\n".join([self._title(), text_table(self._columns()), *self.notes])

    def _repr_html_(self) -> str:
        return html_table(" ".join([self._title(), *self.notes]), self._columns())


def choose_among(
    dataset: Dataset, ks: Iterable[Any] | None, init: Any, stability: bool = False
) -> Choice:
    """With no `ks`, it is the choice of k="auto"."""
    if init is not None:
        raise ValueError(
            "init cannot be combined with choosing k, as it fixes the number of clusters"
        )
    whole, dataset = None if dataset.source.in_memory else dataset, dataset.on_a_sample()
    if dataset.options.outliers:
        ks = list(ks) if isinstance(ks, Iterator) else ks
        whole, dataset = dataset, without_outliers(dataset, ks)
    fits, verdict = fit_automatically(dataset) if ks is None else fit_range(dataset, ks)
    for note in verdict.notes:
        warn(note)
    if dataset.share < 1:
        verdict.notes.append(f"The choice was made on a sample of {dataset.source.rows:,} rows.")
    choice = Choice(fits, verdict, dataset, whole)
    (_, weights, _) = dataset.source.whole()
    options = dataset.options
    if stability:
        rows = dataset.source.header
        found = [
            stability_of(model, rows, weights, ROUNDS, options.seed, options.threads)
            for model, _ in fits.values()
        ]
        choice.scores["stability"] = [float(np.nanmean(each)) for each in found]
        choice.scores["least stable"] = [float(np.nanmin(each)) for each in found]
    return choice


def choose_k(
    data: Any,
    ks: Iterable[int] = DEFAULT_KS,
    *,
    weights: Any = None,
    stability: bool = False,
    **options: Any,
) -> Choice:
    """Fit every k in `ks` and pick the one with the most groups that all stand well apart.

    Where groups overlap, BIC decides for one column and the silhouette for several.
    It takes the options of `cluster`, but for `init`. Any k above the number of distinct rows is
    left out. It warns when there are no clear groups, or the best k is at the end of the range.

    >>> choice = choose_k([0.9, 1.0, 1.1, 4.9, 5.0, 5.1], range(1, 5))
    >>> choice.k, choice[choice.k].sizes.tolist()
    (2, [3, 3])
    """
    if ks is None:
        raise TypeError("ks must be several values of k, such as range(1, 11), not None")
    init = options.pop("init", None)
    return choose_among(Dataset(data, weights, read_options(**options)), ks, init, stability)
