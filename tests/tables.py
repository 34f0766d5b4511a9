"""Seeded tables as people have them, with a mix of options to cluster each by."""

from typing import NamedTuple

import numpy as np
import pandas as pd

ANSWERS = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"]


def _level_among(spellings, groups, chance):
    """Mostly the group's own level, in any of its spellings."""
    levels = np.where(chance.random(len(groups)) < 0.7, groups, chance.integers(0, 9, len(groups)))
    own = (spellings[level % len(spellings)] for level in levels)
    return pd.Series([each[chance.integers(len(each))] for each in own], dtype=object)


def _answers(groups, chance):
    places = np.clip(groups + chance.integers(-1, 2, len(groups)), 0, 4)
    return pd.Categorical.from_codes(places, ANSWERS, ordered=True)


MEASURES = {
    "age": lambda groups, chance: 20 + 9 * groups + chance.integers(0, 15, len(groups)),
    "spend": lambda groups, chance: chance.lognormal(2 + groups, 0.8),
    "rate": lambda groups, chance: chance.lognormal(groups - 9, 0.8),
    "change": lambda groups, chance: chance.normal(groups / 50, 0.03),
    "tiny": lambda groups, chance: np.where(groups % 2, 1e-200, chance.random(len(groups))),
}
OTHERS = {
    "joined": lambda groups, chance: (
        pd.Timestamp("2020-01-01")
        + pd.to_timedelta(9000 * groups + chance.integers(0, 9999, len(groups)), "h")
    ),
    "member": lambda groups, chance: chance.random(len(groups)) < (groups + 1) / 6,
    "zone": lambda *given: _level_among(
        [["east", "east  "], [" o'west", "o'west"], ["Süd"]], *given
    ),
    "size": lambda *given: _level_among([[38, 38.0, "38"], ["S"], [40.5, "40.50"], ["M"]], *given),
    "flag": lambda *given: _level_among([[True, "TRUE", 1], [False, "false"], ["maybe"]], *given),
    "answer": _answers,
}
LOGGABLE = "age", "spend", "rate"


class Job(NamedTuple):
    fitted: pd.DataFrame
    new: pd.DataFrame  # with levels that the first lacks
    k: int
    options: dict


def _table(n, has_gaps, chance):
    groups = chance.integers(0, 5, n)
    table = pd.DataFrame({name: draw(groups, chance) for name, draw in (MEASURES | OTHERS).items()})
    table["lon"] = (178 + groups + chance.normal(size=n) + 180) % 360 - 180
    table["lat"] = chance.normal(3 * groups, 2)
    for name in table.columns.drop(["member", "age"]) if has_gaps else ():
        table.loc[chance.random(n) < 0.04, name] = None
    return table


def _options(chance):
    objective = chance.choice(
        ["squared", "cosine", "geographic", "absolute"], p=[0.7, 0.1, 0.1, 0.1]
    )
    options = {
        "objective": str(objective),
        "missing": str(chance.choice(["raise", "skip", "impute"])),
    }
    if objective == "geographic":
        return options | {"columns": ["lon", "lat"]}
    if objective == "cosine":
        return options | {"columns": chance.permutation([*MEASURES])[:3].tolist()}
    names = [*MEASURES] if objective == "absolute" else [*MEASURES, *OTHERS]
    columns = chance.permutation(names)[: 1 if objective == "absolute" else chance.integers(1, 7)]
    logs = [name for name in columns.tolist() if name in LOGGABLE and chance.random() < 0.6]
    scale = "joined" in columns or chance.random() < 0.7
    return options | {"columns": columns.tolist(), "log": logs, "scale": bool(scale)}


def draw_job(seed):
    chance = np.random.default_rng(seed)
    options = _options(chance)
    fitted, new = (_table(n, options["missing"] != "raise", chance) for n in (200, 60))
    new["answer"] = new["answer"].astype(object)
    for name in "zone", "size", "answer":
        new.loc[chance.integers(0, len(new), 3), name] = "unheard of"
    has_numbers = bool(set(options["columns"]) - set(OTHERS))
    return Job(fitted, new, int(chance.integers(2, 8)) if has_numbers else 2, options)
