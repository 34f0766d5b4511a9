"""`Moves`: who changed cluster between two tables."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..base.arrays import Indices, Labels, frozen
from ..model.models import Model
from .pages import bullets, check_reportable, escaped, page_table, paragraphs, section, write_page
from .text import cluster_names, html_table, shortened, text_table, wrapped

MOST_COMPARED, MOST_PRINTED = 4096, 20  # clusters
MOST_FINDINGS = 5
LEGEND = "Each row is where they were, and each column where they are now."


class Moves:
    """Print it, show it in a notebook, export it with `to_dict`, or write a page with `report`."""

    def __init__(self, model: Model, old: Labels, new: Labels, places: Indices) -> None:
        """`places` has each new row's position among the old, or -1."""
        if (k := model.k) > MOST_COMPARED:
            raise ValueError(f"at most {MOST_COMPARED:,} clusters can be compared, not {k:,}")
        is_matched, has_left = places >= 0, np.ones(len(old), bool)
        has_left[places[is_matched]] = False
        before, after = old[places[is_matched]].astype(np.int64), new[is_matched]
        is_known = (before >= 0) & (after >= 0)
        counts = np.bincount((before * k + after)[is_known], minlength=k * k)
        self.counts: Indices = frozen(counts.reshape(k, k))
        self.joined: Indices = frozen(np.bincount(new[~is_matched] + 1, minlength=k + 1)[1:])
        self.left: Indices = frozen(np.bincount(old[has_left] + 1, minlength=k + 1)[1:])
        keys = len(new) + np.count_nonzero(has_left)
        self.unlabelled = int(keys - counts.sum() - self.joined.sum() - self.left.sum())
        self._titles, self._names = cluster_names(model), model.names

    @property
    def moved(self) -> int:
        """How many are in both tables, and in different clusters."""
        return int(self.counts.sum() - self.counts.trace())

    def to_dict(self) -> dict[str, Any]:
        tallies = {name: getattr(self, name).tolist() for name in ("counts", "joined", "left")}
        return tallies | {"moved": self.moved, "unlabelled": self.unlabelled}

    def _headline(self) -> str:
        both = int(self.counts.sum())
        share = self.moved / max(both, 1)
        changes = f"Of {both:,} in both tables, {self.moved:,} changed segment ({share:.1%})."
        return (
            f"{changes if both else 'No key is in both tables with a segment.'} "
            f"{self.joined.sum():,} joined and {self.left.sum():,} left."
            + f" {self.unlabelled:,} cannot be compared, for missing values."
            * bool(self.unlabelled)
        )

    def _findings(self) -> list[str]:
        others, found = self.counts - np.diag(self.counts.diagonal()), []
        names = self._names or [f"segment {title}" for title in self._titles]
        moves = np.flatnonzero(others)
        for move in moves[np.argsort(-others.flat[moves], kind="stable")[:MOST_FINDINGS]]:
            i, j = divmod(int(move), len(others))
            found.append(f"{others[i, j]:,} went from {names[i]} to {names[j]}.")
        return found

    def _columns(self) -> list[tuple[str, list[str]]]:
        names = [shortened(title, 24) for title in self._titles]
        columns = [
            (name, [f"{count:,}" for count in (*own, joined, own.sum() + joined)])
            for name, own, joined in zip(names, self.counts.T, self.joined, strict=True)
        ]
        before = self.counts.sum(axis=1) + self.left
        return [
            ("from \\ to", [*names, "joined", "now"]),
            *columns,
            ("left", [*(f"{count:,}" for count in self.left), "", ""]),
            ("before", [*(f"{count:,}" for count in before), "", ""]),
        ]

    def __repr__(self) -> str:
        table = [text_table(self._columns(), [0])] if len(self.counts) <= MOST_PRINTED else []
        findings = "\n".join(wrapped(finding, "  ") for finding in self._findings())
        return "\n\n".join(filter(None, [wrapped(self._headline()), *table, findings]))

    def _repr_html_(self) -> str | None:
        is_small = len(self.counts) <= MOST_PRINTED
        return html_table(self._headline(), self._columns()) if is_small else None

    def report(
        self, path: str | os.PathLike[str], *, title: str = "What moved", notes: Sequence[str] = ()
    ) -> None:
        """Write one self-contained HTML page, which ends with any `notes`."""
        check_reportable(k := len(self.counts))
        titles, columns = zip(*self._columns(), strict=True)
        most = max((self.counts - np.diag(self.counts.diagonal())).max(), 1)

        def cell(i: int, j: int, text: str) -> str:
            depth = 0.6 * self.counts[i, j] / most if i != j and max(i, j) < k else 0
            return f'<td style="background:rgba(235,130,40,{depth:.2f})">{text}</td>'

        bodies = []
        for i, (name, *texts) in enumerate(zip(*columns, strict=True)):
            cells = "".join(cell(i, j, text) for j, text in enumerate(texts))
            bodies.append(f"<tr><th>{escaped(name)}</th>{cells}</tr>")
        parts = [
            section("The largest moves", bullets(self._findings())) * bool(self.moved),
            section("Every move", paragraphs(LEGEND), page_table(titles, bodies)),
            section("Notes", bullets(notes)) * bool(notes),
        ]
        write_page(path, title, self._headline(), parts)
