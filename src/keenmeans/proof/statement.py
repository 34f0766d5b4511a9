"""`Proof`, and how it is put in words."""

from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import Any

NEAR = 0.05  # a gap up to which a clustering is said to be near the best


def _rounded(value: float, digits: int, rounding: str) -> str:
    """In the direction that keeps the sentence true."""
    short = float(Context(digits, rounding).create_decimal(repr(float(value))))
    return f"{short:,.12g}"


@dataclass(frozen=True)
class Proof:
    """No clustering of the rows into `k` costs less than `lower`.

    >>> import keenmeans as km
    >>> rows = [[0, 0], [0, 2], [7, 0], [9, 2], [9, 0]]
    >>> proof = km.cluster(rows, 2).prove(rows)
    >>> proof.lower <= proof.cost, proof.gap <= 0.001
    (True, True)
    """

    k: int
    cost: float  # of the fit
    lower: float
    reason: str = ""  # why the gap is wider than was asked, if it is
    had_limits: bool = False  # on the fit's sizes, which the bound does not assume
    had_outliers: bool = False  # in which case the bound is for the other rows

    @property
    def gap(self) -> float:
        """The most that any clustering could save, as a share of `cost`."""
        return 0.0 if self.lower >= self.cost else 1 - self.lower / self.cost

    def to_dict(self) -> dict[str, Any]:
        return {"lower": self.lower, "gap": self.gap, "reason": self.reason, "text": str(self)}

    def __str__(self) -> str:
        rivals = f"No clustering{' of the rows that were kept' * self.had_outliers} into {self.k:,}"
        rivals += ", with or without size limits," * self.had_limits
        if not self.gap:
            return f"{rivals} costs less than this one."
        if self.gap > 0.999:
            return f"Nothing of use was proven. {self.reason}".rstrip()
        if self.gap <= NEAR:
            excess = _rounded(100 * (self.cost / self.lower - 1), 2, ROUND_CEILING)
            result = f"this one is within {excess}% of the best"
        else:
            saving = _rounded(100 * self.gap, 3, ROUND_CEILING)
            result = f"none can save more than {saving}% of this one's cost"
        lower = _rounded(self.lower, 6, ROUND_FLOOR)
        return f"{rivals} costs less than {lower}, so {result}. {self.reason}".rstrip()
