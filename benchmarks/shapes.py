"""Tables of hundreds of shapes: the cost beside the planted answer's and scikit-learn's."""

import time

import keenmeans as km

from .measuring import duration, geometric_mean, heading, row, verdict
from .planted import draw_shape, has_found_every_group, plant, rival_costs, well_separated

SEEDS = range(100_000, 100_300)  # they played no part in tuning


def beside_rivals():
    ratios, times = {"default": {}, "fast": {}}, {"default": [], "fast": []}
    for shape in map(draw_shape, SEEDS):
        table = plant(shape)
        rival = min(rival_costs(table, shape.k))
        for effort, found in ratios.items():
            start = time.perf_counter()
            fit = km.cluster(table.rows, shape.k, weights=table.weights, effort=effort)
            times[effort].append(time.perf_counter() - start)
            found[shape] = fit.cost / rival
    title = f"{len(SEEDS)} shapes: cost over the better rival's"
    heading(title, "effort", "typical", "over 1.01", "over 1.03", "worst", "time", "target")
    for effort, found in ratios.items():
        above = [sum(ratio > limit for ratio in found.values()) for limit in (1.01, 1.03)]
        met = above[0] <= len(SEEDS) / 200 and not above[1]
        goal = verdict("1 in 200, and none", met) if effort == "default" else ""
        typical, worst = geometric_mean(found.values()), max(found.values())
        seconds = duration(geometric_mean(times[effort]))
        row(effort, f"{typical:.4f}", *above, f"{worst:.4f}", seconds, goal)
    for shape, ratio in ratios["default"].items():
        if ratio > 1.01:
            print(f"\nThe default ends at {ratio:.4f} on {shape}.")


def clear_groups():
    found = 0
    for shape in map(draw_shape, SEEDS):
        table = well_separated(shape)
        found += has_found_every_group(km.cluster(table.rows, shape.k, effort="fast").labels, table)
    goal = verdict("all", found == len(SEEDS))
    print(f'\n"fast" finds every well-separated group of {found} in {len(SEEDS)} shapes; {goal}.')


def run(data):
    beside_rivals()
    clear_groups()
