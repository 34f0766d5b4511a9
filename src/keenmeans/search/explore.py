"""The search: seed, then improve by swaps, on a summary where the cloud is large."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..native.threads import parallel_map
from .assignment import Assignment
from .cloud import Cloud
from .divide import divide, summarise
from .partition import Partition, resolves
from .region import new_region
from .swaps import Ledger, open_ledger, try_swaps

T = dict(noise=1.0, local=0.3, far=0.5, hope=3.0, near=8, real=1e-4, refuse=0.3, reach=12, cells=40, least=256,
         patience=1.0, base=10, work=30, floor=1e8, epochs=3, chains=1, tol=1e-5)


def chain(cloud, k, seed, threads, budget):
    partition = Partition(cloud, divide(cloud, k, seed, threads), k, Assignment(cloud, k, threads))
    reach = min(k, T["reach"])
    region = new_region(cloud, min(cloud.n, 4 * reach * cloud.n // k), reach, seed)
    ledger = Ledger(k, partition.labels, np.empty(k, np.int32), np.empty(cloud.n, np.int32), np.empty(k), np.empty(k),
                    np.zeros(2 * k), np.empty(k), np.empty(reach + 1, np.int64), np.zeros(2))
    P = np.array([T[x] for x in "noise local far hope near real refuse".split()], float)
    patience = int(T["base"] + T["patience"] * k)
    epochs = T["epochs"] if k > reach else 1
    for epoch in range(epochs):
        partition.polish(2, 1e-3, lambda: None)
        partition.cost()
        partition.follow(False)
        bounds = partition.assignment.bounds
        open_ledger(cloud, ledger, bounds.near, bounds.slack)
        try_swaps(cloud, partition.clusters, ledger, region, budget * (epoch + 1) / epochs, patience, P)
        if ledger.progress[1] >= patience:
            break
    return partition


def explore(cloud, k, options, trusted):
    seed, threads = options.seed, options.threads
    size = max(T["least"], T["cells"] * k)
    small = summarise(cloud, size, seed, threads) if 3 * size < cloud.n else cloud
    budget = T["floor"] + T["work"] * cloud.n * (k + 8) * (cloud.d + 8)
    chains = parallel_map(lambda i: chain(small, k, (seed + i * 7919) % 2**63, 1, budget), range(T["chains"]), threads)
    best = min(chains, key=Partition.cost) if len(chains) > 1 else chains[0]
    whole = Partition.around(cloud, best.centers, threads) if small is not cloud else best
    if not trusted and not resolves(cloud, whole.last_cost()):
        return None
    whole.polish(100, T["tol"], lambda: None)
    return whole
