"""Product and residual codes, beside faiss's quantisers."""

from functools import partial

import numpy as np

import keenmeans as km

from .contextual import patches, vectors
from .measuring import RACE, duration, heading, over_seeds, race_row, speed, timed


def race(job, quantiser, rows, held_out, target, **shape):
    def train(seed):
        quantiser.train(rows)
        return quantiser.compute_codes(rows)

    km.codebook(rows[:2000], 16, **shape)
    ours, (book,) = over_seeds(lambda seed: km.codebook(rows, 256, seed=seed, **shape), [0])
    theirs, _ = over_seeds(train, [0])
    own = np.square(book.decode(book.encode(held_out)) - held_out).sum()
    other = np.square(quantiser.decode(quantiser.compute_codes(held_out)) - held_out).sum()
    speeds = [
        timed(partial(quantiser.compute_codes, some), 0.05)[0]
        / timed(partial(book.encode, some), 0.05)[0]
        for some in (held_out, held_out[:1])
    ]
    race_row(
        job,
        type(quantiser).__name__,
        ours,
        theirs,
        target,
        f"{own / other:.4f}",
        *map(speed, speeds),
    )
    return book


def run(data):
    import faiss

    heading("Codebooks of 256", *RACE, "held-out error / peer's", "`encode`", "of one vector")
    sets = {"sentences": vectors(data, "sentences", 110_000), "patches": patches(110_000)}
    for name, every in ((name, own) for name, own in sets.items() if own is not None):
        (rows, held_out), d = np.split(every, [100_000]), every.shape[1]
        for width in 2, 4, 8, 16:
            quantiser = faiss.ProductQuantizer(d, d // width, 8)
            race(f"{name}, parts of {width}", quantiser, rows, held_out, 2, parts=d // width)
        book = race(
            f"{name}, three levels", faiss.ResidualQuantizer(d, 3, 8), rows, held_out, 20, levels=3
        )
        seconds, (own,) = over_seeds(
            lambda _, x=rows: km.codebook(x, 256, levels=3, unique=True), [0]
        )
        shared = 1 - len(np.unique(book.codes, axis=0)) / len(rows)
        sets[name] = (
            f"On {name}, {shared:.1%} of the rows repeat another's code. `unique=True` takes "
            f"{duration(seconds)}, and adds {own.error / book.error - 1:.2%} to the error."
        )
    print("", *(text for text in sets.values() if text), sep="\n")
