"""Telling longitude and latitude by their names."""

import re
from collections.abc import Sequence

_EAST = re.compile(r"(?<![a-z])(lon|lng|long)(?![a-z])|longitude", re.IGNORECASE)


_NORTH = re.compile(r"(?<![a-z])lat(?![a-z])|latitude", re.IGNORECASE)


def as_place(names: Sequence[str]) -> list[str] | None:
    """The two names with the longitude first, if they are those of a longitude and a latitude."""
    for east, north in names, names[::-1]:
        if _EAST.search(east) and _NORTH.search(north):
            return [east, north]
    return None
