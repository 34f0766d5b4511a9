"""Some of the rows of data that is never in one place."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np

from ..base.arrays import Array, Floats, plain
from .sources import ArraySource, Piece, Source
from .spec import Place, Spec

SPACING = (5**0.5 - 1) / 2  # its multiples spread evenly, and keep in step with no period
DESCRIBED_CELLS, DESCRIBED_ROWS = 1 << 23, (20_000, 200_000)  # the second at the least and most

# For each row, how many times the usual chance it has of being drawn.
Odds: TypeAlias = Callable[[Piece], Floats]
Drawn: TypeAlias = list[tuple[Array, Floats, Array]]  # values, weights and positions


def describing_share(n: int, d: int) -> float:
    """Of the rows, that is enough for a profile, a picture or a choice of k."""
    return min(float(np.clip(DESCRIBED_CELLS / d, *DESCRIBED_ROWS)) / max(n, 1), 1.0)


def lots(place: Place, n: int) -> Array:
    """A number from 0 to 1 for each of n rows. Those whose lot is below a share are drawn."""
    first = place.first_row + 7919 * (place.chunk or 0)
    return np.arange(first, first + n) * SPACING % 1


def usable_rows(spec: Spec, piece: Piece) -> Floats:
    """Odds that check the rows, and leave out the missing and the weightless."""
    odds = (
        np.ones(len(piece.values)) if piece.weights is None else (piece.weights > 0).astype(float)
    )
    for block in piece.blocks(spec):
        if block.missing is not None:
            odds[block.span] *= ~block.missing
    return odds


def _draw(piece: Piece, share: float, odds: Odds | None) -> Drawn:
    n = len(piece.values)
    chances = np.full(n, share) if odds is None else np.minimum(share * odds(piece), 1)
    kept = np.flatnonzero(lots(piece.place, n) < chances)
    weights = 1.0 if piece.weights is None else piece.weights[kept]
    return [(piece.values[kept], weights * (share / chances[kept]), piece.place.first_row + kept)]


def _chained(parts: Sequence[Drawn]) -> Drawn:
    return [drawn for part in parts for drawn in part]


def sampled(source: Source, share: float, threads: int, odds: Odds | None = None) -> ArraySource:
    """About a share of the rows, in memory. Their weights make up for any `odds`."""
    drawn = source.fold(partial(_draw, share=min(share, 1.0), odds=odds), _chained)
    values, weights, rows = map(np.concatenate, zip(*drawn, strict=True))
    is_even = not source.weighted and (weights == 1).all()
    aside = source.header.aside
    table = source.header._replace(values=values, aside=None if aside is None else aside[rows])
    return ArraySource(table, None if is_even else plain(weights), threads)


def enough_rows(
    source: Source, wanted: float, threads: int, odds: Odds
) -> tuple[ArraySource, float]:
    """About so many of the rows that have any odds, and the share of those that this is."""
    share = min(wanted / max(source.rows, 1), 1.0)
    while (some := sampled(source, share, threads, odds)).rows < wanted / 2 and share < 1:
        share = min(share * wanted / (some.rows + 1), 1.0)
    return some, share
