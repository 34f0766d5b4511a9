"""Data on disk, and on a Dask cluster."""

import tempfile
from pathlib import Path

import dask.array
import numpy as np
from dask_ml.cluster import KMeans
from distributed import Client, LocalCluster, wait

import keenmeans as km

from .measuring import (
    RACE,
    cost_of_centers,
    heading,
    over_seeds,
    peak_megabytes,
    race_row,
    timed,
    verdict,
)


def blobs(block, centers, block_id=None):
    rng = np.random.default_rng(block_id[0])
    return centers[rng.integers(0, len(centers), len(block))] + rng.standard_normal(block.shape)


def on_disk():
    with tempfile.TemporaryDirectory() as folder:
        path, rng = Path(folder, "values.npy"), np.random.default_rng(4)
        values = np.lib.format.open_memmap(path, "w+", np.float32, (500_000_000,))
        for start in range(0, len(values), 10**7):
            values[start : start + 10**7] = rng.standard_normal(10**7, np.float32)
        values.flush()
        values = np.load(path, mmap_mode="r")
        theirs = timed(lambda: np.sum(values))[0]
        ours = timed(lambda: km.breaks(values, 8), budget=5)[0]
        memory = peak_megabytes(lambda: km.breaks(values, 8))
        race_row(
            "breaks, 500,000,000 float32, k = 8",
            "np.sum",
            ours,
            theirs,
            0.0667,
            f"{memory:.0f} MB; " + verdict("500 MB", memory < 500),
        )


def on_a_cluster():
    centers = np.random.default_rng(5).normal(0, 2, (100, 16))
    with (
        LocalCluster(
            threads_per_worker=1, host="127.0.0.1", dashboard_address=None, silence_logs=50
        ) as workers,
        Client(workers),
    ):
        rows = (
            dask.array.empty((20_000_000, 16), chunks=(500_000, 16))
            .map_blocks(blobs, centers, dtype=float)
            .persist()
        )
        wait(rows)
        km.cluster(rows[:2_000_000], 4)
        ours, (fit,) = over_seeds(lambda seed: km.cluster(rows, 64, seed=seed), [0])
        theirs, (model,) = over_seeds(lambda seed: KMeans(64, random_state=seed).fit(rows), [0])
        blocks = rows.to_delayed().ravel()
        costs = [
            sum(dask.compute(*(dask.delayed(cost_of_centers)(block, each) for block in blocks)))
            for each in (fit.centers, model.cluster_centers_)
        ]
        race_row(
            "Dask, 20,000,000 × 16, k = 64",
            "dask-ml",
            ours,
            theirs,
            5,
            f"{costs[0] / costs[1]:.3f} of its cost",
        )


def run(data):
    heading("Chunked data", *RACE, "result")
    on_disk()
    on_a_cluster()
