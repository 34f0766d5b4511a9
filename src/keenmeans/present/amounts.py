"""Which columns are amounts, whose total means something, as that of an age does not."""

import re

# From the most telling to the least.
_WORDS = (
    r"spend\w*|spent|revenues?|sales|turnover|monetary|gmv",
    r"amounts?|amt|mnt|profits?|purchases?|payments?|costs?|totals?",
    r"balances?|income|demand|population|volume|usage",
    r"orders|visits|transactions|units|quantity|qty|calls|clicks|counts?",
)
_RATIO = r"avg|average|mean|median|rate|ratio|per|pct|percent|share|freq\w*|since|log|max|min|id"


def _has_word(name: str, words: str) -> bool:
    spaced = re.sub(r"[\W_]|(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return bool(re.search(rf"\b({words})\b", spaced))


def amounts_among(names: list[str], chosen: str | None) -> list[str]:
    """The one that is chosen, or else those named like amounts, the likeliest first.

    `names` are those of the columns that have a total.
    """
    if chosen is not None and chosen not in names:
        listing = ", ".join(map(repr, names[:20])) or "none"
        raise ValueError(
            f"the amount must be a column of numbers with none negative, not {chosen!r}; "
            f"the data has {listing}"
        )
    if chosen is not None:
        return [chosen]
    whole = [name for name in names if not _has_word(name, _RATIO)]
    return list(dict.fromkeys(name for words in _WORDS for name in whole if _has_word(name, words)))
