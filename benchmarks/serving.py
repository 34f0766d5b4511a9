"""Queries against a fitted model, and loading it."""

import itertools
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import keenmeans as km

from .embeddings import embeddings
from .measuring import RACE, heading, race_row, timed


def run(data):
    import faiss

    rows = np.random.default_rng(0).permutation(embeddings("MiniLM"))
    heading("Serving MiniLM's embeddings", *RACE)
    for k in 256, 1024, 4096:
        fit, index = km.cluster(rows[2000:], k, effort="fast"), faiss.IndexFlatL2(rows.shape[1])
        index.add(fit.centers.astype(np.float32))
        for top, n in itertools.product((None, 16), (1, 64, 2000)):
            fit.predict(rows[:n], top=top)
            ours = timed(partial(fit.predict, rows[:n], top=top), 0.2)[0]
            theirs = timed(partial(index.search, rows[:n], top or 1), 0.2)[0]
            job = f"predict({f'top={top}' if top else ''}), n = {n:,}, k = {k:,}"
            race_row(job, "IndexFlatL2", ours, theirs, 1.5 if top else 2)
    with tempfile.TemporaryDirectory() as folder:
        fit.save(model := Path(folder, "model.npz"))
        np.save(centers := Path(folder, "centers.npy"), fit.centers)
        ours, theirs = timed(partial(km.load, model))[0], timed(partial(np.load, centers))[0]
    race_row("load from .npz, k = 4,096", "np.load of the centres", ours, theirs, 0.05)
