"""The one search for rows in memory. Their values pick the way, never how they are stored."""

import numpy as np

from ..base.arrays import Labels
from ..data.distinct import Distinct
from ..data.rows import DenseRows
from ..data.sparse_rows import SparseRows
from ..distance.copies import Copy, working_copies
from ..lloyd.hartigan_entries import polish_entries
from ..lloyd.in_memory import MemoryStep
from ..lloyd.partition import Partition
from ..transform import Transform
from .race import PLANS, Plan, explore
from .sketch import as_entries, components_for, sketch

MOST_MADE_DENSE = 1 << 26  # cells


def _explore_rows(
    distinct: Distinct, k: int, plan: Plan, seed: int
) -> tuple[Copy, Partition, bool]:
    for copy in working_copies(distinct):
        if found := explore(copy, k, plan, seed, distinct.rows.threads):
            break
    assert found is not None
    return copy, *found


def _explore_sketch(
    distinct: Distinct, k: int, plan: Plan, seed: int
) -> tuple[Labels, bool] | None:
    """None where there are too few columns, or clusters too tight for the entries' float32."""
    if (listed := as_entries(distinct, k)) is None:
        return None
    n, d, threads = distinct.n, distinct.rows.d, distinct.rows.threads
    rows = DenseRows(sketch(listed, d, components_for(k), seed, threads), Transform(), threads)
    sketched = distinct._replace(rows=rows, picks=np.arange(n, dtype=np.int32))
    labels = _explore_rows(sketched, k, plan, seed)[1].labels
    cost, creeping = polish_entries(listed, d, labels, k, plan.rounds, threads)
    resolved = cost > 1e-6 * np.einsum("i,i->", listed.norms, listed.weights)
    too_large = isinstance(distinct.rows, SparseRows) and n * d > MOST_MADE_DENSE
    return (labels, creeping or plan.hasty) if resolved or too_large else None


def search(step: MemoryStep, k: int, effort: str, seed: int) -> bool:
    """Give the step good labels. Returns whether to accept them short of a fixed point."""
    plan = PLANS[effort]
    if found := _explore_sketch(step.distinct, k, plan, seed):
        step.take(found[0], k)
        return found[1]
    copy, partition, accept = _explore_rows(step.distinct, k, plan, seed)
    step.resume(copy, partition)
    return accept
