"""Solving for one block of variables while the rest are held."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from solver.arrays import Floats, Ints
from solver.compiled import inner
from solver.engine.newton import newton
from solver.engine.problem import Problem
from solver.engine.simd import lanes
from solver.engine.smo import Block, huge, move, take_steps
from solver.engine.system import aligned, zeros


@inner
def make_block(
    problem: Problem, chosen: Ints, beta: Floats, gradient: Floats, matrix: NDArray[Any], stride: int
) -> Block:
    """`gradient` and `matrix` are of the chosen variables alone."""
    size, groups = len(chosen), 1 + (problem.split < len(beta))
    ups, downs = aligned(groups * stride, matrix), aligned(groups * stride, matrix)
    for at in range(groups * stride):
        ups[at], downs[at] = huge(matrix), -huge(matrix)
    own_beta, lower, upper, group = np.zeros(size), np.empty(size), np.empty(size), np.empty(size, np.int64)
    diagonal, slopes = zeros(stride, matrix), zeros(stride, matrix)
    block = Block(
        size, stride, groups, problem.epsilon, matrix, diagonal, slopes, ups, downs, own_beta, lower, upper, group
    )
    for own, variable in enumerate(chosen):
        lower[own], upper[own], group[own] = problem.lower[variable], problem.upper[variable], variable >= problem.split
        matrix[own * stride + own] += problem.ridge[variable]
        diagonal[own], slopes[own] = matrix[own * stride + own], gradient[own]
        move(block, own, beta[variable])
    return block


@inner
def solve_block(block: Block, goal: float, most_steps: int) -> int:
    """SMO, with a Newton step whenever SMO has spent about what one would cost. Returns the steps taken."""
    free = np.empty(block.size, np.int64)
    step_cost = 150 + 8 * block.size // lanes(block.matrix)  # in cycles, as below
    steps = spent = 0
    while steps < most_steps:
        taken, reached = take_steps(block, goal, min(block.size, most_steps - steps))
        steps, spent = steps + taken, spent + taken * step_cost
        if reached:
            break
        count = 0
        for own in range(block.size):
            at = block.group[own] * block.stride + own
            free[count] = own
            count += block.ups[at] == block.downs[at]
        if count > 2 and spent > count**3 // 12 + 20 * count**2:
            newton(block, free[:count])
            spent = 0
    return steps
