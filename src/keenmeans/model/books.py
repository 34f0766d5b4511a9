"""What a codebook knows, and its saved form. docs/model-format.md describes that."""

import itertools
import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..base.arrays import CHUNK_CELLS, Array, Floats, Labels
from ..base.checks import one_of
from ..data.spec import Spec
from ..distance.coding import Coder
from ..native.jit import kernel
from ..native.threads import parallel_map, spans
from ..native.vectors import pointer
from ..objectives import OBJECTIVES
from .fields import BOOK_FORMAT, numbers_in, optional_numbers, texts_in, write_fields

BOOK_OBJECTIVES = "squared", "cosine"


@kernel
def add_centers(values: Array, centers: Floats, codes: Labels, sign: float) -> None:
    """Add to each row, or take from it, the centres of one level that its codes name."""
    parts, k, width = centers.shape
    for i in range(codes.size):
        cells, center = (
            pointer(values) + i * width,
            pointer(centers) + (i % parts * k + pointer(codes)[i]) * width,
        )
        for f in range(width):
            cells[f] += sign * center[f]


def shift_by(values: Array, centers: Floats, codes: Labels, sign: float, threads: int) -> None:
    parts = spans(len(values), 8 * CHUNK_CELLS // values.shape[1])
    parallel_map(lambda span: add_centers(values[span], centers, codes[span], sign), parts, threads)


@dataclass(eq=False)
class Book:
    spec: Spec
    centers: Floats  # (levels, parts, k, columns in a part)
    prices: Floats | None  # (levels, parts, k), under size limits
    error: float
    is_single: bool  # whether the rows were float32 or narrower

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "coders"}

    @cached_property
    def coders(self) -> list[Coder]:
        prices = [None] * len(self.centers) if self.prices is None else self.prices
        return [
            Coder(own, priced if np.any(priced) else None)
            for own, priced in zip(self.centers, prices, strict=True)
        ]

    @cached_property
    def d(self) -> int:
        return int(self.centers.shape[1] * self.centers.shape[3])

    def encode(self, points: Array) -> Labels | None:
        """For contiguous floats, after any transform. None if a row is not finite."""
        codes, is_finite = self.coders[0].codes(points)
        if len(self.coders) == 1 or not is_finite:
            return codes if is_finite else None
        found, rests = [codes], points.copy()
        for earlier, coder in itertools.pairwise(self.coders):
            add_centers(rests, earlier.centers, found[-1], -1.0)
            found.append(coder.codes(rests)[0])
        return np.hstack(found)

    def decode(self, codes: Array, threads: int) -> Array:
        values = np.zeros((len(codes), self.d), np.float32 if self.is_single else np.float64)
        for centers, own in zip(
            self.centers, np.split(codes, len(self.centers), axis=1), strict=True
        ):
            shift_by(values, centers, np.ascontiguousarray(own, np.int32), 1.0, threads)
        return values


def save_book(book: Book, path: str | os.PathLike[str]) -> None:
    fields: dict[str, Any] = {
        "objective": book.spec.objective.name,
        "columns": book.spec.columns,
        "shape": list(book.centers.shape),
    }
    fields |= {
        "centers": book.centers,
        "prices": book.prices,
        "error": np.array([book.error]),
        "single": book.is_single,
    }
    write_fields(BOOK_FORMAT, fields, path)


def read_book(fields: dict[str, Any]) -> Book:
    one_of("objective", fields["objective"], BOOK_OBJECTIVES)
    one_of("single", fields["single"], (True, False))
    _, parts, _, width = shape = tuple(fields["shape"])
    if not all(type(size) is int and size > 0 for size in shape):
        raise ValueError("'shape' must be four positive integers")
    objective, columns = OBJECTIVES[fields["objective"]], texts_in(fields, "columns", parts * width)
    spec = Spec(objective, "refuse", objective.row_map(False), False, columns)
    centers, prices = (
        numbers_in(fields, "centers", shape),
        optional_numbers(fields, "prices", shape[:3]),
    )
    return Book(
        spec, centers, prices, float(numbers_in(fields, "error", (1,), True)[0]), fields["single"]
    )
