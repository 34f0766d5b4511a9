"""Tables of numbers and categories, beside kmodes' KPrototypes on its own objective."""

from functools import partial

import numpy as np
import pandas as pd

import keenmeans as km

from .measuring import RACE, heading, race_row, timed


def table(n, k, rng):
    group = rng.integers(0, k, n)
    frame = pd.DataFrame(1.5 * rng.normal(size=(k, 4))[group] + rng.normal(size=(n, 4))).add_prefix(
        "x"
    )
    for name, levels in ("a", 3), ("b", 5), ("c", 8):
        usual = rng.integers(0, levels, k)[group]
        frame[name] = np.where(rng.random(n) < 0.6, usual, rng.integers(0, levels, n)).astype(str)
    return frame


def prototype_cost(numbers, codes, labels, gamma):
    def cost(rows):
        mismatches = sum(len(column) - np.bincount(column).max() for column in codes[rows].T)
        return numbers[rows].var(axis=0).sum() * rows.sum() + gamma * mismatches

    return sum(cost(labels == j) for j in np.unique(labels))


def run(data):
    from kmodes.kprototypes import KPrototypes

    jobs = [("1,000 customers, generated", table(1000, 5, np.random.default_rng(0)), 5)]
    if data:
        jobs.append(("penguins", pd.read_csv(data / "csv" / "penguins.csv").dropna(), 4))
    heading("Mixed tables", *RACE, "its objective / peer's")
    for name, frame, k in jobs:
        numbers = frame.select_dtypes("number")
        codes = np.column_stack([pd.factorize(frame[c])[0] for c in frame if c not in numbers])
        numbers = ((numbers - numbers.mean()) / numbers.std(ddof=0)).to_numpy()
        ours, fit = timed(partial(km.cluster, frame, k, columns=list(frame), scale=True))
        both = np.hstack([numbers, codes])
        rarer = [1 - np.bincount(c).max() / len(c) for c in codes.T]
        # The second gives a category the weight of one numeric column, as `scale` does.
        for words, gamma in ("its default", None), ("matched", 1 / np.mean(rarer)):
            peer = KPrototypes(k, gamma=gamma, random_state=0)
            fit_peer = partial(
                peer.fit_predict, both, categorical=[*range(numbers.shape[1], both.shape[1])]
            )
            theirs, labels = timed(fit_peer, 0.001)
            own, other = (
                prototype_cost(numbers, codes, x, peer.gamma) for x in (fit.labels, labels)
            )
            race_row(
                f"{name}, k = {k}",
                f"KPrototypes, γ {words}",
                ours,
                theirs,
                100,
                f"{own / other:.4f}",
            )
