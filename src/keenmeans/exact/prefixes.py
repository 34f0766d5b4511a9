"""A line's prefix sums, and the bound on their rounding."""

import numpy as np

from ..native.jit import inlined, reordered
from ..native.vectors import Pointer, where
from .costs import EPSILON, States, rounding_scale, shared_term

SAFE_MAGNITUDE = 1e60  # within this factor of 1, no product of weights and values leaves float64


@inlined
def rounding_of_sum(first: float, second: float) -> float:
    """Exactly what `first + second` loses (Knuth's two-sum)."""
    rounded = first + second
    part = rounded - first
    return (first - (rounded - part)) + (second - part)


@reordered
def magnitudes(costs: States, weights: Pointer) -> tuple[float, float, float, float]:
    """The shared term, and the sums of its, the moments' and the weights' fractions' magnitudes."""
    shared = shared_size = moment_size = fractions = 0.0
    for i in range(costs.line.n):
        weight, value = weights[i], costs.line.values[i] - costs.line.origin
        shared += weight * shared_term(costs, value)
        shared_size += weight * abs(shared_term(costs, value))
        moment_size += weight * abs(value)
        fractions += weight != np.floor(weight)
    return shared, shared_size, moment_size, fractions


@inlined
def fill_prefixes(costs: States, weights: Pointer, k: int) -> tuple[float, float]:
    """Fill the line's prefixes. Returns the shared term and the error bound of a path's cost.

    Rounding is made up for between runs of 8. Within one it only blurs those 8 values a little.
    """
    n, values, origin, weight_prefix, sum_prefix = costs.line
    weight = weight_part = moment = moment_part = 0.0
    weight_prefix[0] = sum_prefix[0] = 0.0
    for start in range(0, n, 8):
        weight_run = moment_run = 0.0
        for i in range(start, min(start + 8, n)):
            weight_run += weights[i]
            moment_run += weights[i] * (values[i] - origin)
            weight_prefix[i + 1] = weight + (weight_part + weight_run)
            sum_prefix[i + 1] = moment + (moment_part + moment_run)
        weight_part += rounding_of_sum(weight, weight_run)
        moment_part += rounding_of_sum(moment, moment_run)
        weight, moment = weight + weight_run, moment + moment_run
    shared, shared_size, moment_size, fractions = magnitudes(costs, weights)
    weight_error = where(fractions > 0 or weight > 2.0**53, 2 * weight, 0.0)
    scale = rounding_scale(costs, k + 6, shared_size, weight_error, 2 * moment_size)
    span = values[n - 1] - values[0]
    safe = min(span, weight) > 1 / SAFE_MAGNITUDE and max(span, weight) < SAFE_MAGNITUDE
    return shared, where(safe, EPSILON * scale, np.inf)
