"""Passes over rows for a model that is one vector of weights. Each costs the nonzeros that it touches."""

import numpy as np

from solver.arrays import Floats, Ints
from solver.compiled import compiled, inlined, leaf
from solver.engine.problem import Problem, down, up
from solver.engine.rows import Rows
from solver.engine.simd import filled, fma, item, lanes, load, store, total
from solver.engine.system import prefetch

_RUN = 16
_ROWS_IN_CACHE = 20_000


@inlined
def _dot(rows: Rows, row: int, weights: Floats) -> float:
    width, even, odd = rows.form.n_dense, 0.0, 0.0
    tail = width - width % lanes(weights)
    if tail:
        sums = filled(load(weights, 0), 0)
        for at in range(0, tail, lanes(weights)):
            sums = fma(load(rows.dense, row * width + at), load(weights, at), sums)
        even = total(sums)
    for at in range(tail, width):
        odd += item(rows.dense, row * width + at) * item(weights, at)
    for entry in range(item(rows.starts, row), item(rows.starts, row + 1)):
        even, odd = odd, even + item(rows.values, entry) * item(weights, item(rows.features, entry))
    return even + odd


@inlined
def _add(rows: Rows, row: int, factor: float, weights: Floats) -> None:
    width = rows.form.n_dense
    tail = width - width % lanes(weights)
    for at in range(0, tail, lanes(weights)):
        store(weights, at, fma(factor, load(rows.dense, row * width + at), load(weights, at)))
    for at in range(tail, width):
        weights[np.uint64(at)] += factor * item(rows.dense, row * width + at)
    for entry in range(item(rows.starts, row), item(rows.starts, row + 1)):
        weights[np.uint32(item(rows.features, entry))] += factor * item(rows.values, entry)


@compiled
def times(rows: Rows, which: Ints, weights: Floats, products: Floats) -> None:
    for position in range(len(which)):
        products[position] = _dot(rows, which[position], weights)


@compiled
def add_rows(rows: Rows, which: Ints, factors: Floats, weights: Floats) -> None:
    for position in range(len(which)):
        if factors[position]:
            _add(rows, which[position], factors[position], weights)


@compiled
def add_outer_products(rows: Rows, which: Ints, factors: Floats, gram: Floats) -> None:
    """Add Σ factor × x xᵀ to the rows of `gram` that belong to features which are not dense, and leave the rest."""
    for position in range(len(which)):
        row = which[position]
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            _add(rows, row, factors[position] * rows.values[entry], gram[rows.features[entry]])


@leaf
def _shuffle(order: Ints, seed: int) -> None:
    """Rows too many for the caches move in short runs, which memory serves several times faster than single rows."""
    run = _RUN if len(order) > _ROWS_IN_CACHE else 1
    state = np.uint64(seed) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(1)
    for position in range(len(order) // run - 1, 0, -1):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = np.int64(((state >> np.uint64(32)) * np.uint64(position + 1)) >> np.uint64(32))
        for own in range(run):
            here, there = np.uint64(position * run + own), np.uint64(other * run + own)
            order[here], order[there] = order[there], order[here]


@inlined
def _fetch_ahead(rows: Rows, row: int) -> None:
    first, last = item(rows.starts, row), item(rows.starts, row + 1)
    for entry in range(first, min(last, first + 64), 8):
        prefetch(rows.values, entry)
        prefetch(rows.features, entry)
    prefetch(rows.dense, row * rows.form.n_dense)


@compiled
def coordinate_pass(
    rows: Rows,
    problem: Problem,
    order: Ints,
    beta: Floats,
    weights: Floats,
    stiffness: float,
    margin: float,
    overshoot: float,
    seed: int,
) -> tuple[int, float, float]:
    """One pass of dual coordinate descent, in random order. The last weight is the intercept, of a feature √stiffness.

    A variable that its bound holds by more than `margin` is dropped from `order`. Returns how many are kept, and the
    steepest slopes met that a rise and a fall would descend.
    """
    _shuffle(order, seed)
    kept, lowest, highest, last = 0, 0.0, 0.0, len(order) - 1
    for position in range(len(order)):
        far, near = order[min(position + 12, last)], order[min(position + 6, last)]
        prefetch(problem.row, far)
        prefetch(problem.linear, near)
        prefetch(problem.upper, near)
        prefetch(problem.lower, near)
        prefetch(problem.ridge, near)
        prefetch(beta, near)
        prefetch(rows.starts, problem.row[near])
        prefetch(rows.norms, problem.row[near])
        _fetch_ahead(rows, problem.row[order[min(position + 3, last)]])
        variable = order[position]
        row, own, ridge = problem.row[variable], beta[variable], problem.ridge[variable]
        slope = _dot(rows, row, weights) + weights[-1] + problem.linear[variable] + ridge * own
        rise = slope + up(own, problem.upper[variable], problem.epsilon)
        fall = slope + down(own, problem.lower[variable], problem.epsilon)
        order[kept] = variable
        kept += rise < margin or fall > -margin
        if rise < 0 or fall > 0:
            lowest, highest = min(lowest, rise), max(highest, fall)
            curvature = max(rows.norms[row] + stiffness + ridge, 1e-300)
            curvature /= overshoot
            aim = own * curvature - slope
            aim = np.sign(aim) * max(abs(aim) - problem.epsilon, 0.0) / curvature
            beta[variable] = min(max(aim, problem.lower[variable]), problem.upper[variable])
            _add(rows, row, beta[variable] - own, weights)
            weights[-1] += stiffness * (beta[variable] - own)
    return kept, lowest, highest


@compiled
def perceptron_pass(
    rows: Rows, which: Ints, pull: Floats, order: Ints, weights: Floats, bias: float, seed: int
) -> Floats:
    """Add pull × row for each row on the wrong side. Returns the count of those and their summed loss.

    The last weight is the intercept, of a feature √bias. A negative seed keeps the order.
    """
    if seed >= 0:
        _shuffle(order, seed)
    tally = np.zeros(2)
    for position in order:
        margin = np.sign(pull[position]) * (_dot(rows, which[position], weights) + weights[-1])
        if margin <= 0:
            tally[0], tally[1] = tally[0] + 1, tally[1] - margin
            _add(rows, which[position], pull[position], weights)
            weights[-1] += bias * pull[position]
    return tally
