"""Looking for groups beyond a range of k, by the silhouettes of quick fits."""

import copy
import functools

from ..fit.routes import fit_dataset
from .evidence import FEWEST_ROWS
from .sample import sample_of
from .scores import silhouette
from .verdict import Judge

# Up to so many clusters are always probed, as a few among many groups look like those of a lump.
ALWAYS_PROBED, MOST_PROBED = 80, 1280
STEEP_RISE = 1.25  # of the silhouette, to go on past that; noise in many columns rises by less


def peak_beyond(judge: Judge, last: int) -> int | None:
    """The k above `last` whose silhouette is best, if that is a rise from the end of the range."""
    hasty, population = copy.copy(judge.dataset), judge.population
    hasty.options = hasty.options._replace(effort="fast")
    rows = len(population.weights)
    most = min(rows - 1, int(population.counts.sum()) // FEWEST_ROWS, MOST_PROBED)

    @functools.cache
    def score(k: int) -> float:
        return silhouette(sample_of(population, *(judge.fits.get(k) or fit_dataset(hasty, k))))

    if most <= last:
        return None
    best, k = last, last
    while k < most:
        k = min(2 * k, most)
        is_steep = score(k) > STEEP_RISE * score(best)
        best = max(best, k, key=score)
        if k >= ALWAYS_PROBED and not is_steep:
            break
    if best == last and score(last) <= score(last - 1):
        return None
    low, high = max(best // 2, last), min(2 * best, most)
    while best - low > 1 or high - best > 1:  # halve the wider side of the best
        k = (low + best) // 2 if best - low > high - best else (best + high + 1) // 2
        if score(k) > score(best):
            low, high, best = (low, best, k) if k < best else (best, high, k)
        else:
            low, high = (k, high) if k < best else (low, k)
    return best if best > last else None
