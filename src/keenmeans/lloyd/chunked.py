"""Lloyd's step for rows that are read piece by piece. Each is one pass."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from ..base.arrays import Array, Floats, Indices, Labels
from ..data.rows import DenseRows
from ..data.sources import BLOCK_CELLS, PIECE_CELLS, Piece, Source
from ..data.spec import Spec
from ..distance.assigner import Assigner, placed
from ..distance.routing import RoutedAssigner, assigner_for
from .loop import FarRows, Step
from .moments import Moments, add_moments, moments_from_sums, new_sums


def _labelled(
    piece: Piece, spec: Spec, assigner: Assigner
) -> Iterator[tuple[DenseRows, Floats, Labels]]:
    for _, _, values, weights in piece.blocks(
        spec, PIECE_CELLS if isinstance(assigner, RoutedAssigner) else 2 * BLOCK_CELLS
    ):
        rows = DenseRows(values, spec.transform, 1)
        yield rows, np.ones(rows.n) if weights is None else weights, placed(assigner.nearest(rows))


def _total(piece: Piece, spec: Spec, assigner: Assigner, exponent: int) -> tuple[Floats, Indices]:
    """The `add_moments` about the centres. Then each one's rows, and those that have weight."""
    (k, d), centers = assigner.centers.shape, assigner.centers
    sums, counts = new_sums(k, d), np.zeros((2, k), np.int64)
    for rows, weights, labels in _labelled(piece, spec, assigner):
        weights = np.ldexp(weights, -exponent)
        weighty = np.flatnonzero(weights).astype(np.int32)
        counts += np.bincount(labels, minlength=k), np.bincount(labels[weighty], minlength=k)
        add_moments(*rows.pick(weighty), weights[weighty], labels[weighty], centers, 1.0, sums)
    return sums, counts


def _add_totals(parts: Sequence[tuple[Floats, Indices]]) -> tuple[Floats, Indices]:
    sums, counts = zip(*parts, strict=True)
    return sum(sums[1:], sums[0]), sum(counts[1:], counts[0])


def _furthest(parts: Sequence[FarRows], count: int) -> FarRows:
    points, labels, distances = (np.concatenate(field) for field in zip(*parts, strict=True))
    kept = np.unique(points, axis=0, return_index=True)[1]
    kept = kept[np.argsort(-distances[kept], kind="stable")[:count]]
    return FarRows(points[kept], labels[kept], distances[kept])


def _far_rows(piece: Piece, spec: Spec, assigner: Assigner) -> FarRows:
    centers, k = assigner.centers, assigner.k
    found = FarRows(centers[:0], np.empty(0, np.int32), np.empty(0))
    for rows, weights, labels in _labelled(piece, spec, assigner):
        distances, weighty = assigner.own_distances(rows, labels), np.flatnonzero(weights)
        # One row for each distance, as copies of the furthest would crowd out the rest.
        far = weighty[np.unique(distances[weighty], return_index=True)[1][-k:]]
        found = _furthest([found, FarRows(rows.read(far), labels[far], distances[far])], k)
    return found


class ChunkedStep(Step):
    def __init__(self, source: Source, spec: Spec, exponent: int) -> None:
        """The weights are divided by 2 ** exponent."""
        self.source, self.spec, self.exponent = source, spec, exponent
        self.transform = spec.transform

    def assign(self, centers: Floats, order: Array) -> Array:
        visit = partial(
            _total,
            spec=self.spec,
            assigner=assigner_for(centers[order], self.routing),
            exponent=self.exponent,
        )
        (sums, (sizes, counts)), numbers = (
            self.source.fold(visit, _add_totals, True),
            np.argsort(order),
        )
        if not np.isfinite(sums).all():
            raise ValueError(
                "chunked data must have squared distances that float64 can hold; rescale it"
            )
        self.order, self.sizes = order, sizes[numbers]
        self.measured = moments_from_sums(sums[numbers], centers, 1.0)
        weighty: Array = counts[numbers]
        return weighty

    def moments(self) -> Moments:
        return self.measured

    def far_rows(self, centers: Floats) -> FarRows:
        visit = partial(
            _far_rows, spec=self.spec, assigner=assigner_for(centers[self.order], self.routing)
        )
        found: FarRows = self.source.fold(visit, partial(_furthest, count=len(centers)), True)
        return found._replace(labels=self.order[found.labels])
