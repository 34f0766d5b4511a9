"""Training a codebook: a fit for each part of each level, on what the earlier levels left."""

import numpy as np

from ..base.arrays import Array, Floats, Labels, plain
from ..data.sources import Piece
from ..data.spec import Place
from ..data.table import Table
from ..distance.coding import Coder
from ..model.books import shift_by
from ..model.models import prices_of
from ..native.progress import report_progress
from ..native.threads import parallel_map, spans
from .dataset import Dataset
from .options import Options
from .routes import fit_dataset, warn_of_missed_limits
from .unique_codes import restore_limits, spread_out

TASK_ROWS = 2048


def _fit_part(
    values: Array, weights: Floats | None, k: int, options: Options
) -> tuple[Floats, Floats, Labels | None]:
    """k centres, their prices, and under size limits the labels."""
    model, labels = fit_dataset(Dataset(Table(values), weights, options), k, labelled=False)
    warn_of_missed_limits(model)
    prices, padded = prices_of(model), np.minimum(np.arange(k), model.k - 1)
    if options.limits and labels is None:
        labels = model.label(Piece(values, None, Place()))
    return (
        model.centers[padded],
        np.zeros(k) if prices is None else prices[padded],
        labels if options.limits else None,
    )


def _fit_level(
    rests: Array, weights: Floats | None, k: int, parts: int, options: Options
) -> tuple[Coder, Labels]:
    width, threads = rests.shape[1] // parts, options.threads
    own = options._replace(threads=-(-threads // parts), progress=False)

    def fit(part: int) -> tuple[Floats, Floats, Labels | None]:
        values = plain(rests[:, part * width :][:, :width], rests.dtype)
        return _fit_part(values, weights, k, own._replace(seed=(options.seed + part) % 2**63))

    centers, prices, labels = zip(*parallel_map(fit, range(parts), threads), strict=True)
    coder = Coder(np.array(centers), np.array(prices) if np.any(prices) else None)
    if options.limits:
        return coder, np.column_stack(labels)
    found = parallel_map(
        lambda span: coder.codes(rests[span])[0], spans(len(rests), TASK_ROWS), threads
    )
    return coder, np.concatenate(found)


def fit_book(
    rests: Array,
    weights: Floats | None,
    shape: tuple[int, int, int],
    is_unique: bool,
    options: Options,
) -> tuple[Floats, Floats | None, Labels]:
    """`shape` is the levels, the parts and k. The rows become what the codes leave of them.

    Returns the centres, any prices, and the codes.
    """
    (levels, parts, k), (n, d) = shape, rests.shape
    coders, every, groups, width = [], [], np.zeros(n, np.int64), d // parts
    if options.effort == "default" and levels * parts > 1 and not options.limits:
        options = options._replace(effort="part")
    for level in range(levels):
        report_progress("training", level / levels)
        coder, codes = _fit_level(rests, weights, k, parts, options)
        for part in range(parts if is_unique else 0):
            room = min(k ** min((levels - level) * parts - part - 1, 32), n)
            values, centers = rests[:, part * width :][:, :width], coder.centers[part]
            before = codes[:, part]
            after = spread_out(values, weights, centers, groups, before, room, options.threads)
            if options.limits:
                restore_limits(
                    values, weights, centers, groups, before, after, room, options.limits
                )
            codes[:, part] = after
            groups = np.unique(groups * k + codes[:, part], return_inverse=True)[1]
        shift_by(rests, coder.centers, codes, -1.0, options.threads)
        coders.append(coder)
        every.append(codes)
    prices = np.array(
        [np.zeros((parts, k)) if own.prices is None else own.prices for own in coders]
    )
    return (
        np.array([own.centers for own in coders]),
        prices if prices.any() else None,
        np.hstack(every),
    )
