"""The one place that picks a route: a solver for the data's storage, and a search for its values.

Each threshold lies where the routes on its two sides take about as long, which
`benchmarks/thresholds.py` checks. `refusals` lists what a route cannot do.
"""

import math
from collections.abc import Iterator
from typing import Literal, NamedTuple

from ..data.capacity import summary_bytes
from ..distance.cloud import WIDE
from ..distance.rounding import MOST_FEATURES
from ..search.facts import Facts
from ..search.sketch import components_for
from .dataset import Dataset

MOSTLY_ZEROS = 1.6  # the share of non-zero cells, times the root of the sketch's width
NARROW = 16  # columns, up to which floats are annealed sooner than bytes
VERY_WIDE = 48  # columns, from which bytes are quicker than swaps even on groups that stand apart
FLAT_DIMENSIONS = 4.5  # from which swaps have little to find, and a summary says little
FEWEST_FLAT, FEWEST_FLAT_EACH = 30_000, 32  # rows; floats are annealed without Hartigan's rule
FEWEST_PRICED_EACH = 8  # rows
CLUMP_BYTES = 1000  # for a cell, in all the pieces that wait to be merged, and their copies
FEWEST_PROBED = 2048  # clusters, from which groups of them may spare a row most of its work
MOST_RACED = 160  # with more clusters, chains end so close that one with all threads does better
MOST_SMALL_ROWS, MOST_SMALL_K, MOST_SMALL_CELLS = 6000, 64, 1 << 18

Solver = Literal["exact in memory", "exact by passes", "centres in memory", "centres by passes"]
SearchName = Literal[
    "sketch",
    "projection",
    "annealing on bytes",
    "annealing by probes",
    "annealing on floats",
    "shared chain",
    "race",
    "race in one call",
]


class Route(NamedTuple):
    name: Solver | SearchName
    reason: str


def plan_solver(dataset: Dataset, has_start: bool) -> Route:
    in_memory = dataset.source.in_memory
    if dataset.is_exact and not has_start:
        return Route("exact in memory" if in_memory else "exact by passes", "there is one column")
    reason = "init gives the centres to start from" if has_start else "there are several features"
    return Route("centres in memory" if in_memory else "centres by passes", reason)


def condenses_chunks(clumps: int, d: int) -> bool:
    """Whether so many clumps are to stand for each piece, and not a sample for all the rows."""
    return d < WIDE and CLUMP_BYTES * (d + 1) * clumps <= summary_bytes()


def _flatness(facts: Facts) -> str:
    """It is empty if the rows lie in few dimensions."""
    dimension = facts.spacing.dimension
    return f"the rows spread in {dimension:.0f} dimensions" if dimension >= FLAT_DIMENSIONS else ""


def plan_search(facts: Facts) -> Iterator[Route]:
    """The routes that suit the rows, best first.

    One gives up if its numbers turn out too coarse for the clusters. The last never does.
    """
    n, d, k, effort = facts.n, facts.d, facts.k, facts.job.effort
    width = components_for(k)
    if 8 * d > width**2 and facts.density * math.sqrt(width) < MOSTLY_ZEROS:
        yield Route("sketch", f"{facts.density:.1%} of the cells in {d:,} columns are not zero")
    if d >= WIDE and facts.span is not None:
        yield Route("projection", f"{len(facts.span)} directions hold the {d:,} columns")
    if NARROW < d <= MOST_FEATURES and n * (k * d) ** 0.75 >= effort.annealed_from:
        reason = f"the rows need {d:,} columns" if d >= VERY_WIDE else _flatness(facts)
        if reason and facts.has_summable_weights:
            probes = k >= max(FEWEST_PROBED, effort.probed)
            yield Route("annealing by probes" if probes else "annealing on bytes", reason)
    if FLAT_DIMENSIONS <= d <= NARROW and n >= FEWEST_FLAT:
        reason = _flatness(facts)
        if reason and facts.weighty_rows >= FEWEST_FLAT_EACH * k:
            yield Route("annealing on floats", reason)
    yield plan_swaps(facts)


def anneals_under_limits(facts: Facts) -> bool:
    """Prices follow the rows that choose each cluster, so each needs a fair number of them."""
    n, d, k = facts.n, facts.d, facts.k
    is_large = NARROW < d <= MOST_FEATURES and n * (k * d) ** 0.75 >= facts.job.effort.annealed_from
    has_rows = facts.has_summable_weights and facts.weighty_rows >= FEWEST_PRICED_EACH * k
    return is_large and has_rows and bool(_flatness(facts))


def plan_swaps(facts: Facts) -> Route:
    n, d, k = facts.n, facts.d, facts.k
    if k > MOST_RACED:
        return Route("shared chain", f"chains of {k:,} clusters would end alike")
    is_small = n <= MOST_SMALL_ROWS and n * d <= MOST_SMALL_CELLS and k <= MOST_SMALL_K
    if is_small and facts.job.effort.finalists == 1:
        return Route("race in one call", f"{n:,} rows are few")
    return Route("race", "swaps suit rows that are few, or lie in few dimensions")
