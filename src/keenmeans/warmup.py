"""Compiling every kernel ahead of its first use."""

import contextlib
import warnings

import numpy as np

from .api import breaks, cluster
from .data.sources import ArraySource
from .data.table import Table
from .fit.column_solvers import MOST_FOR_ONE_CALL
from .fit.planner import FEWEST_FLAT, MOST_RACED, MOST_SMALL_ROWS
from .model.queries import NewRows
from .native.cache_folders import writable_folder
from .objectives import OBJECTIVES
from .quantization import quantize
from .stream import Stream


def _one_column(chance: np.random.Generator) -> None:
    values = chance.lognormal(size=300)
    for objective in (name for name, record in OBJECTIVES.items() if record.exact):
        for k in (3, 200):
            cluster(values, k, objective=objective, weights=values)
    cluster(values, 200, objective="absolute", weights=values**9)
    cluster(values, 3).predict(values)
    cluster(np.tile(values, 9), 3, weights=np.tile(values, 9))
    many = chance.lognormal(size=MOST_FOR_ONE_CALL + 1)
    breaks(many, 3, log=True, round=True)
    breaks(many.astype(np.float32), 3)
    quantize(values.reshape(3, -1), 3, weights=values[:100])


def _several_columns(chance: np.random.Generator) -> None:
    rows = chance.normal(size=(MOST_SMALL_ROWS + 1, 8))
    for dtype in (np.float32, np.float64):
        for offset in (0, 1e6):  # far groups call for the float64 working copy
            data = (rows + offset * (rows[:, :1] > 0)).astype(dtype)
            fit = cluster(data, 4)
            fit.distances(data)
            fit.predict(data[:9], return_distances=True)
            fit.predict(data, top=2)
            cluster(data, 4, init=fit)
            cluster(data[:300], 4, balance=True, effort="fast")
            for table_type in (np.float32, np.float64):
                NewRows(fit._model, data, 1).all_distances(table_type)
        cluster(chance.normal(size=(2000, 80)).astype(dtype), 60, objective="cosine")
        cluster(chance.normal(size=(2000, 80)).astype(dtype), 60)
        cluster(ArraySource(Table(rows.astype(dtype)), None, 1, in_memory=False), 4)
    for offset in 0, 1e6:
        far = offset * (rows[:, :1] > 0)
        cluster(chance.normal(size=(len(rows), 80)) + far, MOST_RACED + 1, effort="fast")
        cluster(rows + far, MOST_RACED + 1, effort="fast")
        cluster(
            np.pad(rows[:200, :2] + far[:200] * (rows[:200, 1:2] > 2) * 1e20, [(0, 0), (0, 40)]), 4
        )
        cluster(np.tile(far, (7, 2)) + chance.normal(size=(7 * len(rows), 2)), 4, effort="fast")
    cluster(chance.random((FEWEST_FLAT, 8)), 4, effort="fast")
    cluster(np.append(rows[:, 0], [0] * 99), 3, balance=True)
    cluster(rows[:, 0], 3, balance=True, objective="absolute")
    Stream(2).add(chance.normal(size=(1 << 17, 2))).fit()
    cluster(np.eye(200), 3)
    with contextlib.suppress(ImportError):
        from scipy import sparse

        wide = chance.normal(size=(40, 400))
        matrix = sparse.csr_array(wide * (wide > 2))
        cluster(matrix, 3).distances(matrix)


def compile_everything() -> str:
    """Run each solver on a little data. Returns the folder that holds the compiled code."""
    folder = writable_folder()
    if folder is None:
        raise OSError(
            "there is no cache folder; set NUMBA_CACHE_DIR to one that only you can write"
        )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        _one_column(np.random.default_rng(0))
        _several_columns(np.random.default_rng(0))
    return str(folder)
