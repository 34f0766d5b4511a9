"""Running the search that the planner picks."""

from collections.abc import Iterable
from functools import partial

from ..search.anneal.front import on_bytes, on_floats
from ..search.facts import Facts
from ..search.job import Job, Lead, Search
from ..search.projection import through_projection
from ..search.sketch import through_sketch
from ..search.swaps.front import by_race, by_shared_chain, in_one_call, on_some_copy
from .planner import Route, plan_search, plan_swaps


def _search_of(route: Route, facts: Facts) -> Search:
    if route.name == "projection":
        assert facts.span is not None
        return partial(through_projection, search, facts.span)
    searches: dict[str, Search] = {
        "sketch": partial(through_sketch, search),
        "annealing on bytes": partial(on_bytes, _by_swaps, None),
        "annealing by probes": partial(on_bytes, _by_swaps, search),
        "annealing on floats": partial(on_floats, _by_swaps),
        "race in one call": partial(on_some_copy, in_one_call),
        "race": partial(on_some_copy, by_race),
        "shared chain": partial(on_some_copy, by_shared_chain),
    }
    return searches[route.name]


def _by_first_of(routes: Iterable[Route], facts: Facts) -> Lead:
    for route in routes:
        if lead := _search_of(route, facts)(facts.job):
            return lead
    raise AssertionError("swaps never give up")


def _by_swaps(job: Job) -> Lead:
    facts = Facts(job)
    return _by_first_of([plan_swaps(facts)], facts)


def search(job: Job) -> Lead:
    facts = Facts(job)
    return _by_first_of(plan_search(facts), facts)
