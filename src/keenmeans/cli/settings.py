"""What the commands' options come to."""

from pathlib import Path
from typing import NamedTuple


class Picking(NamedTuple):
    """Which columns to use."""

    columns: list[str] | None = None
    exclude: list[str] | None = None
    weights: str | None = None
    by: str | None = None
    is_imputed: bool = False


class Outputs(NamedTuple):
    as_json: bool = False
    table: str | None = None
    model: Path | None = None
    plot: Path | None = None
    report: Path | None = None
    profile: bool = False
    stability: bool = False
    names: list[str] | None = None
    prove: bool = False
    distances: bool = False
    amount: str | None = None
