"""What the commands' options come to."""

from pathlib import Path
from typing import NamedTuple


class Picking(NamedTuple):
    """Which columns to use."""

    columns: list[str] | None = None
    exclude: list[str] | None = None
    weights: str | None = None
    by: str | None = None


class Outputs(NamedTuple):
    as_json: bool = False
    table: str | None = None
    model: Path | None = None
    plot: Path | None = None
