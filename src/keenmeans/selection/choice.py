"""`choose_k`: fit a range of k and pick the one that suits the data."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ..base.arrays import Array
from ..base.checks import positive_integer
from ..base.errors import warn
from ..fit.dataset import Dataset
from ..fit.options import read_options
from ..fit.routes import fit_dataset
from ..model.models import Model
from ..native.progress import progress_bar
from ..present.text import html_table, shown_values, text_table
from ..result import Clustering
from .verdict import Verdict, judge

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

DEFAULT_KS = range(1, 11)
MOST_KS = 10_000


class Choice(Mapping[int, Clustering]):
    """The outcome of `choose_k`. `choice[k]` is the fit for any k that was tried.

    k: the best of them.
    clear: whether the data has groups with thin places between them.
    reason: why k is not where the score peaks, in words; empty if it is.
    notes: cautions about the choice, in words.
    scores: lists of "k", "cost", and "bic" for one column or "silhouette" for several.
    """

    def __init__(self, fits: dict[int, tuple[Model, Array]], verdict: Verdict) -> None:
        self._fits = fits
        self.criterion, scores, self.k, self.clear, self.reason, self.notes = verdict
        costs = [model.cost for model, _ in fits.values()]
        self.scores: dict[str, list[Any]] = {"k": list(fits), "cost": costs, self.criterion: scores}

    def __getitem__(self, k: int) -> Clustering:
        if k not in self._fits:
            raise KeyError(f"k={k!r} was not tried; the choice has {list(self._fits)}")
        model, labels = self._fits[k]
        return Clustering(model, labels.astype(np.int32))

    def __iter__(self) -> Iterator[int]:
        return iter(self._fits)

    def __len__(self) -> int:
        return len(self._fits)

    def plot(self, *, ax: "Axes | None" = None) -> "Figure":
        """Draw the score against k. Needs the `plot` extra."""
        from ..present.plots import plot_scores

        return plot_scores(
            self.scores["k"], self.scores[self.criterion], self.criterion, self.k, self.reason, ax
        )

    def _columns(self) -> list[tuple[str, list[str]]]:
        columns = [
            (name, [shown_values([value])[0] for value in values])
            for name, values in self.scores.items()
        ]
        return [*columns, ("", ["best" * (k == self.k) for k in self])]

    def _title(self) -> str:
        return f"The best k is {self.k}. {self.reason}".strip()

    def __repr__(self) -> str:
        return "\n\n".join([self._title(), text_table(self._columns()), *self.notes])

    def _repr_html_(self) -> str:
        return html_table(" ".join([self._title(), *self.notes]), self._columns())


def choose_among(dataset: Dataset, ks: Iterable[Any], init: Any) -> Choice:
    if init is not None:
        raise ValueError(
            "init cannot be combined with choosing k, as it fixes the number of clusters"
        )
    if not dataset.source.in_memory:
        raise ValueError(
            "choosing k needs the data in memory; choose it on a sample, then fit all the rows"
        )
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
            if fits and k > fits[wanted[0]][0].sizes.sum():
                break
            model, labels = fit_dataset(dataset, k)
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
    for note in verdict.notes:
        warn(note)
    return Choice(fits, verdict)


def choose_k(
    data: Any, ks: Iterable[int] = DEFAULT_KS, *, weights: Any = None, **options: Any
) -> Choice:
    """Fit every k in `ks` and pick the one with the most groups that all stand well apart.

    Where groups overlap, BIC decides for one column and the silhouette for several.
    It takes the options of `cluster`, but for `init`. Any k above the number of distinct rows is
    left out. It warns when there are no clear groups, or the best k is at the end of the range.

    >>> choice = choose_k([0.9, 1.0, 1.1, 4.9, 5.0, 5.1], range(1, 5))
    >>> choice.k, choice[choice.k].sizes.tolist()
    (2, [3, 3])
    """
    init = options.pop("init", None)
    return choose_among(Dataset(data, weights, read_options(**options)), ks, init)
