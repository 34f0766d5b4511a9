"""One round of the search for prices: L-BFGS on an augmented Lagrangian over a pool of centres.

It wants the prices' sum to be high, and g at each centre of the pool to be at most a level z that
costs k. A centre's multiplier is the share in which it would be opened. The kink in each row's term
is rounded off, and the prices are held near where the round began.
"""

from typing import NamedTuple

from ..base.arrays import Array, Floats, Indices, Labels
from ..native.jit import inlined, inner, kernel
from ..native.relay import take_seat, take_task
from ..native.vectors import fill, fma, load, pointer, pointers, store, total
from .blocks import SIZE, Blocks, margins_in, near_blocks, set_caps

MEMORY = 6  # steps that L-BFGS keeps
# Vectors of the prices and then z, padded; after them come the kept steps and changes of gradient.
ANCHOR, POINT, TRIAL, GRADIENT, NEXT_GRADIENT, DIRECTION, METRIC, SCALES, KEPT = range(9)
VALUE, SLOPE, LENGTH, GAIN, USED, RATIOS = range(6)  # numbers; the last starts 2 · MEMORY of them


class Round(NamedTuple):
    k: int
    smoothing: float  # the half width of a kink, in each row's own scale
    stiffness: float  # of the hold on the prices
    penalty: float  # a centre's excess over z that raises its multiplier by 1
    level_unit: float  # z over its entry in the vectors
    evaluations: int


class Pool(NamedTuple):
    centers: Array
    multipliers: Floats  # at the round's start
    tried: Floats
    accepted: Floats


class Descent(NamedTuple):
    size: int  # of a vector
    vectors: Array
    numbers: Floats
    softness: Array  # for each row, its kink's half width, and then half the inverse
    covers: Array  # for each task and row, the shares of the centres that reach it
    slopes: Array  # scratch for each task
    hits: Labels
    met: Indices  # for each task


@inner
def evaluate(
    blocks: Blocks, pool: Pool, state: Descent, rules: Round, task: int, span: tuple[int, int, int]
) -> None:
    n, zero = blocks.number * SIZE, fill(0, load(blocks.caps, SIZE))
    covers, slopes, hits = (
        state.covers + task * n,
        state.slopes + task * n,
        state.hits + task * blocks.width,
    )
    level, met = state.vectors[TRIAL * state.size + n] * rules.level_unit, 0
    for at in range(0, n, SIZE):
        store(covers + at, zero)
    for j in range(span[0], span[1], span[2]):
        center, height = pool.centers + j * blocks.d, zero
        count = near_blocks(blocks, center, hits)
        for i in range(count):
            at, margins = hits[i] * SIZE, margins_in(blocks, hits[i], center)
            slope = min(max(margins * load(state.softness + (n + at), SIZE), 0), 1)
            term = slope * (margins - slope * load(state.softness + at, SIZE))
            height = fma(term, load(blocks.weights + at, SIZE), height)
            store(slopes + i * SIZE, slope)
        share = pool.tried[j] = max(
            pool.multipliers[j] + (total(height) - level) / rules.penalty, 0.0
        )
        for i in range(count if share else 0):
            own = covers + hits[i] * SIZE
            store(own, fma(load(slopes + i * SIZE, SIZE), share, load(own, SIZE)))
        met += count + blocks.width // SIZE + 4
    state.met[task] += met


@inner
def product(state: Descent, one: int, other: int) -> float:
    vectors, size = state.vectors, state.size
    sums = fill(0, load(vectors, SIZE))
    for at in range(0, size, SIZE):
        scaled = load(vectors + (one * size + at), SIZE) * load(
            vectors + (METRIC * size + at), SIZE
        )
        sums = fma(scaled, load(vectors + (other * size + at), SIZE), sums)
    return float(total(sums))


@inner
def combine(state: Descent, target: int, base: int, factor: float, other: int) -> None:
    vectors, size = state.vectors, state.size
    for at in range(0, size, SIZE):
        lanes = fma(
            load(vectors + (other * size + at), SIZE),
            factor,
            load(vectors + (base * size + at), SIZE),
        )
        store(vectors + (target * size + at), lanes)


@inlined
def finish_trial(
    blocks: Blocks, pool: Pool, state: Descent, rules: Round, counts: tuple[int, int]
) -> float:
    """Set the gradient there, from the tasks' parts. Returns the value."""
    (centers, tasks), n, vectors, size = counts, blocks.number * SIZE, state.vectors, state.size
    value, opened = (
        rules.k * rules.level_unit * (vectors[TRIAL * size + n] - vectors[ANCHOR * size + n]),
        0.0,
    )
    for j in range(centers):
        value += rules.penalty / 2 * (pool.tried[j] ** 2 - pool.multipliers[j] ** 2)
        opened += pool.tried[j]
    vectors[NEXT_GRADIENT * size + n], terms = (
        (rules.k - opened) * rules.level_unit,
        fill(0, load(vectors, SIZE)),
    )
    for at in range(0, n, SIZE):
        moved, scales = (
            load(vectors + (TRIAL * size + at), SIZE) - load(vectors + (ANCHOR * size + at), SIZE),
            load(vectors + (SCALES * size + at), SIZE),
        )
        lack = fill(-1, moved)
        for task in range(tasks):
            lack += load(state.covers + (task * n + at), SIZE)
        store(vectors + (NEXT_GRADIENT * size + at), fma(lack, scales, rules.stiffness * moved))
        terms = fma(
            moved * (rules.stiffness / 2 * moved - scales),
            load(vectors + (METRIC * size + at), SIZE),
            terms,
        )
    return float(value + total(terms))


@inlined
def remember_step(state: Descent) -> None:
    numbers, slot = state.numbers, int(state.numbers[USED]) % MEMORY
    step, change = KEPT + slot, KEPT + MEMORY + slot
    combine(state, step, TRIAL, -1.0, POINT)
    combine(state, change, NEXT_GRADIENT, -1.0, GRADIENT)
    curvature = product(state, step, change)
    if curvature > 1e-12:
        numbers[RATIOS + slot], numbers[USED] = 1 / curvature, numbers[USED] + 1
        numbers[GAIN] = curvature / product(state, change, change)
    else:
        numbers[USED] = 0


@inlined
def find_direction(state: Descent) -> None:
    numbers, used = state.numbers, int(state.numbers[USED])
    combine(state, DIRECTION, GRADIENT, -2.0, GRADIENT)
    for age in range(min(used, MEMORY)):
        slot = (used - 1 - age) % MEMORY
        along = numbers[RATIOS + MEMORY + slot] = numbers[RATIOS + slot] * product(
            state, KEPT + slot, DIRECTION
        )
        combine(state, DIRECTION, DIRECTION, -along, KEPT + MEMORY + slot)
    combine(state, DIRECTION, DIRECTION, numbers[GAIN] - 1, DIRECTION)
    for age in range(min(used, MEMORY) - 1, -1, -1):
        slot = (used - 1 - age) % MEMORY
        back = numbers[RATIOS + slot] * product(state, KEPT + MEMORY + slot, DIRECTION)
        combine(state, DIRECTION, DIRECTION, numbers[RATIOS + MEMORY + slot] - back, KEPT + slot)
    numbers[SLOPE], numbers[LENGTH] = product(state, GRADIENT, DIRECTION), 1.0


@inlined
def next_trial(blocks: Blocks, state: Descent) -> None:
    combine(state, TRIAL, POINT, state.numbers[LENGTH], DIRECTION)
    for at in range(0, blocks.number * SIZE, SIZE):
        store(
            blocks.reaches + at,
            load(state.vectors + (TRIAL * state.size + at), SIZE) + load(state.softness + at, SIZE),
        )
    set_caps(blocks)


@kernel
def descend(given: Blocks, listed: Pool, kept: Descent, rules: Round, counters: Indices) -> None:
    """From POINT, where the round ends too. Each thread of a relay calls it."""
    blocks, pool, state = pointers(given), pointers(listed), pointers(kept)
    seat, numbers, centers, tasks = (
        take_seat(pointer(counters)),
        state.numbers,
        len(listed.tried),
        len(kept.met),
    )
    while take_task(seat, 1):
        numbers[LENGTH], numbers[USED], numbers[GAIN] = 0.0, 0.0, rules.smoothing
        combine(state, ANCHOR, POINT, 0.0, POINT)
        next_trial(blocks, state)
    for evaluation in range(rules.evaluations):
        while take_task(seat, tasks):
            evaluate(blocks, pool, state, rules, seat.task[0], (seat.task[0], centers, tasks))
        while take_task(seat, 1):
            value = finish_trial(blocks, pool, state, rules, (centers, tasks))
            if not evaluation or value <= numbers[VALUE] + 1e-4 * numbers[LENGTH] * numbers[SLOPE]:
                if evaluation:
                    remember_step(state)
                combine(state, POINT, TRIAL, 0.0, TRIAL)
                combine(state, GRADIENT, NEXT_GRADIENT, 0.0, TRIAL)
                for j in range(centers):
                    pool.accepted[j] = pool.tried[j]
                numbers[VALUE] = value
                find_direction(state)
            else:
                numbers[LENGTH] *= 0.35
            next_trial(blocks, state)
