"""An index-sized codebook, beside faiss."""

from functools import partial

import numpy as np

from . import peers
from .measuring import RACE, cost_of_centers, heading, over_seeds, race_row


def run(data):
    rng = np.random.default_rng(2)
    rows = rng.standard_normal((3000, 128), np.float32)[rng.integers(0, 3000, 500_000)]
    rows += 0.7 * rng.standard_normal(rows.shape, np.float32)
    fast = peers.keenmeans("fast")
    fast(rows[:1000], 4, 0)
    ours, (centers,) = over_seeds(partial(fast, rows, 4096), [0])
    heading("Large k", *RACE, "cost / peer's")
    for name, fit, target in ("faiss", peers.faiss, 10), ("superkmeans", peers.superkmeans, None):
        theirs, (found,) = over_seeds(partial(fit, rows, 4096), [0])
        ratio = cost_of_centers(rows, centers) / cost_of_centers(rows, found)
        race_row("fast, 500,000 × 128, k = 4,096", name, ours, theirs, target, f"{ratio:.3f}")
