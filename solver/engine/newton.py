"""Newton's method on a block's free variables, which ends the zigzag that SMO falls into at a large C.

With K = LLᵀ and z = Lᵀ step, the objective is a round bowl. Each constraint, be it a group's sum or a variable that
has met its bound, is then one direction to take out of z, so one factorisation serves however many bounds are met.
"""

import numpy as np

from solver.arrays import Floats, Ints
from solver.compiled import inner, leaf
from solver.engine.simd import filled, fma, item, lanes, load, precision, store, total
from solver.engine.smo import Block, ceiling, floor, move
from solver.engine.system import round_up, zeros


@leaf
def _dot(a: Floats, a_start: int, b: Floats, b_start: int, count: int) -> float:
    """Runs on to a whole number of vectors: one of the two must hold zeros there."""
    sums = filled(load(a, a_start), 0)
    for at in range(0, count, lanes(a)):
        sums = fma(load(a, a_start + at), load(b, b_start + at), sums)
    return total(sums)  # type: ignore[no-any-return]


@leaf
def _add_multiple(target: Floats, start: int, factor: float, source: Floats, source_start: int, count: int) -> None:
    for at in range(0, count, lanes(target)):
        store(target, start + at, fma(factor, load(source, source_start + at), load(target, start + at)))


@leaf
def _factorise(block: Block, free: Ints, stride: int, upper: Floats, pivots: Floats) -> bool:
    """Lᵀ without its diagonal goes to `upper`, and the diagonal's inverse to `pivots`. False if K is indefinite."""
    count, largest = len(free), 0.0
    for variable in free:
        largest = max(largest, block.diagonal[variable])
    damping = 4 * precision(block.matrix) * largest * np.sqrt(count) + 1e-13 * largest
    for row in range(count):
        start, skipped = row * stride, row - row % lanes(upper)
        for column in range(row, count):
            upper[start + column] = item(block.matrix, free[row] * block.stride + free[column])
        for at in range(skipped, count, lanes(upper)):
            even, odd = load(upper, start + at), filled(load(upper, 0), 0)
            for earlier in range(0, row - 1, 2):
                above = earlier * stride
                even = fma(-item(upper, above + row), load(upper, above + at), even)
                odd = fma(-item(upper, above + stride + row), load(upper, above + stride + at), odd)
            if row % 2:
                even = fma(-item(upper, start - stride + row), load(upper, start - stride + at), even)
            store(upper, start + at, even + odd)
        pivot = upper[start + row] + damping
        if not pivot > 0:
            return False
        pivots[row] = 1 / np.sqrt(pivot)
        for column in range(skipped, count):
            upper[start + column] = upper[start + column] * pivots[row] if column > row else 0.0
    return True


@leaf
def _solve_forward(upper: Floats, pivots: Floats, stride: int, vector: Floats) -> None:
    for row in range(len(pivots)):
        if vector[row]:
            vector[row] *= pivots[row]
            skipped = row - row % lanes(upper)
            _add_multiple(vector, skipped, -vector[row], upper, row * stride + skipped, len(pivots) - skipped)


@leaf
def _solve_backward(upper: Floats, pivots: Floats, stride: int, given: Floats, vector: Floats) -> None:
    for row in range(len(pivots) - 1, -1, -1):
        skipped = row - row % lanes(upper)
        vector[row] = (
            given[row] - _dot(upper, row * stride + skipped, vector, skipped, len(pivots) - skipped)
        ) * pivots[row]


@inner
def newton(block: Block, free: Ints) -> None:
    count = len(free)
    stride = round_up(count, lanes(block.beta))
    upper, pivots = zeros(count * stride, block.beta), zeros(count, block.beta)
    if not _factorise(block, free, stride, upper, pivots):
        return
    forbidden = zeros((count + 2) * stride, block.beta)  # orthonormal directions
    aim, step = zeros(stride, block.beta), zeros(stride, block.beta)
    beta, held = zeros(count, block.beta), zeros(count, block.beta)
    for own, variable in enumerate(free):
        beta[own] = block.beta[variable]
        aim[own] = -block.gradient[variable] - block.ups[block.group[variable] * block.stride + variable]
        forbidden[block.group[variable] * stride + own] = 1
    _solve_forward(upper, pivots, stride, aim)
    for constraint in range(count):
        direction = forbidden[constraint * stride : (constraint + 1) * stride]
        _solve_forward(upper, pivots, stride, direction)
        for earlier in range(constraint):
            overlap = _dot(direction, 0, forbidden, earlier * stride, count)
            _add_multiple(direction, 0, -overlap, forbidden, earlier * stride, count)
        length = np.sqrt(_dot(direction, 0, direction, 0, count))
        for own in range(count if length else 0):
            direction[own] /= length
        _add_multiple(aim, 0, -_dot(direction, 0, aim, 0, count), direction, 0, count)
        if constraint + 1 < block.groups:
            continue
        _solve_backward(upper, pivots, stride, aim, step)
        _keep_sums(block, free, held, step)
        share, stopper = _advance(block, free, beta, step)
        if stopper < 0:
            break
        held[stopper] = forbidden[(constraint + 1) * stride + stopper] = 1
        for own in range(count):
            aim[own] *= 1 - share
    for own, variable in enumerate(free):
        change = beta[own] - block.beta[variable]
        _add_multiple(block.gradient, 0, change, block.matrix, variable * block.stride, block.size)
        move(block, variable, beta[own])


@leaf
def _keep_sums(block: Block, free: Ints, held: Floats, step: Floats) -> None:
    """Take out what rounding left of the constraints."""
    for group in range(block.groups):
        drift, movers = 0.0, 0
        for own in range(len(free)):
            if held[own]:
                step[own] = 0
            elif block.group[free[own]] == group:
                drift, movers = drift + step[own], movers + 1
        for own in range(len(free)):
            if not held[own] and block.group[free[own]] == group:
                step[own] -= drift / movers


@leaf
def _advance(block: Block, free: Ints, beta: Floats, step: Floats) -> tuple[float, int]:
    """Go as far along the step as the bounds allow: the share of it taken, and the variable in the way or -1."""
    share, stopper = 1.0, -1
    for own, variable in enumerate(free):
        if step[own]:
            room = ((ceiling(block, variable) if step[own] > 0 else floor(block, variable)) - beta[own]) / step[own]
            if room < share:
                share, stopper = room, own
    for own, variable in enumerate(free):
        reached = step[own] * np.inf if own == stopper else beta[own] + share * step[own]
        beta[own] = min(max(reached, floor(block, variable)), ceiling(block, variable))
    return share, stopper
