"""Telling longitude and latitude by their names."""

import re
from collections.abc import Sequence

from .errors import InputError, Setting

_EAST = re.compile(r"\b(lon|lng|long)\b|longi?t|l(ä|ae)ngengrad|lengtegraad|долгот|[经経經]度|경도")
_NORTH = re.compile(r"\blat\b|latt?itu|breitengrad|breedtegraad|широт|[纬緯]度|위도")
# These say little alone, but two names that differ only by such a pair are a place.
_PAIRS = ("lat", "lon"), ("lat", "lng"), ("lat", "long"), ("breite", "länge"), ("breite", "laenge")
# And these tell the order of two columns that are known to be a place.
_NORTH_HINT, _EAST_HINT = re.compile(r"\by\b|lat\b"), re.compile(r"\bx\b|(lon|lng|long)\b")


def _words(name: str) -> str:
    """In lower case and parted by spaces, also where a capital began one."""
    return re.sub(r"[\W\d_]+|(?<=[a-z])(?=[A-Z])", " ", name).casefold()


def _easterliness(name: str) -> int:
    return bool(_EAST.search(_words(name))) - bool(_NORTH.search(_words(name)))


def _are_twins(east: str, north: str) -> bool:
    east, north = east.casefold(), north.casefold()
    return any(
        north[: found.start()] + other + north[found.end() :] == east
        for word, other in _PAIRS
        for found in re.finditer(word, north)
    )


def as_place(names: Sequence[str]) -> list[str] | None:
    """The two names with the longitude first, if they are those of a longitude and a latitude."""
    for east, north in names, names[::-1]:
        if _easterliness(east) > 0 > _easterliness(north) or _are_twins(east, north):
            return [east, north]
    return None


def check_longitude_first(names: Sequence[str] | None) -> None:
    """For columns that are known to be a place, one telling name is enough."""
    if names is None or len(names) != 2:
        return
    first, second = names
    are_hinted = _NORTH_HINT.search(_words(first)) and _EAST_HINT.search(_words(second))
    if _easterliness(first) < _easterliness(second) or _are_twins(second, first) or are_hinted:
        advice = " needs the longitude first; pass ", Setting("columns", [second, first])
        raise InputError(Setting("objective", "geographic"), *advice)
