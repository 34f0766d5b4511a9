from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import keenmeans as km
from keenmeans.fit import refusals
from keenmeans.fit.dataset import Dataset
from keenmeans.fit.options import read_options
from keenmeans.fit.planner import plan_search, plan_solver
from keenmeans.search.efforts import EFFORTS
from keenmeans.search.facts import Facts
from keenmeans.search.job import Job

DOCS = Path(__file__).parents[2] / "docs"


def facts_of(rows, k, weights=None):
    return Facts(Job(Dataset(rows, weights, read_options()).distinct, k, EFFORTS["default"], 0))


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape)


TABLES = [
    ("sketch", lambda: sparse.random(500, 3000, density=0.01, random_state=0), 10),
    ("sketch", lambda: (noise(500, 3000) > 2) * 1.0, 10),
    ("projection", lambda: noise(5000, 3) @ noise(3, 200), 50),
    ("annealing on bytes", lambda: noise(5000, 200), 50),
    ("annealing on bytes", lambda: noise(20_000, 24), 50),
    ("annealing on floats", lambda: noise(40_000, 8), 20),
    ("shared chain", lambda: noise(3000, 2), 300),
    ("race", lambda: noise(40_000, 2), 20),
    ("race", lambda: noise(40_000, 8) + 9 * noise(20, 8)[np.arange(40_000) % 20], 20),
    ("race in one call", lambda: noise(500, 40), 5),
]


@pytest.mark.parametrize(("name", "make", "k"), TABLES)
def test_routes_have_reasons_and_a_place_in_the_manual(name, make, k):
    routes = list(plan_search(facts_of(make(), k)))
    assert routes[0].name == name
    assert all(route.reason for route in routes)
    assert routes[-1].name in ("shared chain", "race", "race in one call")
    assert f"| {name} |" in (DOCS / "several-columns.md").read_text(encoding="utf-8")


def test_solvers_follow_the_storage():
    def name(data, has_start=False):
        return plan_solver(Dataset(data, None, read_options()), has_start).name

    assert name(noise(9)) == "exact in memory"
    assert name(da.from_array(noise(9))) == "exact by passes"
    assert name(noise(9), True) == name(noise(9, 2)) == "centres in memory"
    assert name(da.from_array(noise(9, 2))) == "centres by passes"


@pytest.mark.parametrize("dimensions", [2, 4, 8])
def test_the_measured_dimension_ignores_columns(dimensions):
    rows = noise(3000, dimensions)
    turned = rows @ np.linalg.qr(noise(100, dimensions))[0].T
    for table in rows, turned:
        assert facts_of(table, 60).spacing.dimension == pytest.approx(dimensions, rel=0.3)
    span = facts_of(turned, 60).span
    assert span @ span.T == pytest.approx(np.eye(len(span)), abs=1e-6)
    assert len(span) <= dimensions + 1
    assert np.square(turned - turned @ span.T @ span).mean() < 0.02 * np.square(turned).mean()


def test_the_manual_lists_what_each_route_refuses():
    page = (DOCS / "large-data.md").read_text(encoding="utf-8")
    for job, routes in refusals.REFUSALS.items():
        cells = ["refused" if route in routes else "—" for route in refusals.ROUTES]
        assert f"| {job} | {' | '.join(cells)} |" in page


@pytest.mark.parametrize(
    ("k", "options"),
    [
        (2, {"objective": "absolute", "columns": ["x"]}),
        (2, {"balance": True}),
        (2, {"missing": "impute"}),
        (2, {"columns": ["x", "is_new"]}),
        ("auto", {}),
    ],
)
def test_refusals_name_the_route(k, options):
    import dask.dataframe as dd

    frame = pd.DataFrame({"x": noise(20), "y": noise(20) ** 2, "is_new": list("ab") * 10})
    options = {"columns": ["x", "y"]} | options
    if "objective" in options or "balance" in options:
        with pytest.raises(ValueError, match=refusals.ROUTES["chunks"]):
            km.cluster(dd.from_pandas(frame, npartitions=2), k, **options)
    with pytest.raises(ValueError, match=refusals.ROUTES["stream"]):
        km.Stream(k, **options).add(frame)
