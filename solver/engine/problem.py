"""The one problem that every formulation states, and its conditions of optimality.

    minimise  ½ βᵀ(K + diag(ridge))β + linearᵀβ + epsilon ‖β‖₁   over  lower ≤ β ≤ upper,

keeping the sum of the variables before `split`, and of those from it on, as they start. The slope of the objective is
gradient + `up` as a variable rises and gradient + `down` as it falls. At the optimum no variable that can rise has a
slope below that of one in its group that can fall, and the gap is the most by which one does.
"""

from typing import NamedTuple

import numpy as np

from solver.arrays import Floats, Ints
from solver.compiled import compiled, inlined, leaf


class Problem(NamedTuple):
    row: Ints  # of the data, for each variable
    linear: Floats
    lower: Floats
    upper: Floats
    ridge: Floats
    epsilon: float
    split: int


def subproblem(problem: Problem, variables: Ints, price: float = 1.0) -> Problem:
    """Some variables of a problem with one group, with their losses costing `price` times as much."""
    lower, upper, ridge = problem.lower[variables] * price, problem.upper[variables] * price, problem.ridge[variables]
    linear = problem.linear[variables]
    return Problem(problem.row[variables], linear, lower, upper, ridge / price, problem.epsilon, len(variables))


@leaf
def up(beta: float, upper: float, epsilon: float) -> float:
    return np.inf if beta >= upper else epsilon if beta >= 0 else -epsilon


@leaf
def down(beta: float, lower: float, epsilon: float) -> float:
    return -np.inf if beta <= lower else epsilon if beta > 0 else -epsilon


@inlined
def _slopes(problem: Problem, beta: Floats, gradient: Floats, variable: int) -> tuple[float, float]:
    rise = gradient[variable] + up(beta[variable], problem.upper[variable], problem.epsilon)
    return rise, gradient[variable] + down(beta[variable], problem.lower[variable], problem.epsilon)


class Standing(NamedTuple):
    """How good a point is. A level is the slope that a group's free variables share: its sum's multiplier."""

    gap: float
    level: float
    second_level: float
    lowest_rise: float  # in the first group
    objective: float
    squared_norm: float  # βᵀKβ
    priced_loss: float
    primal: float
    free: int
    bounded: int


@compiled
def assess(problem: Problem, beta: Floats, gradient: Floats, level: float = np.nan) -> Standing:
    """Giving a `level` says that the sum of the variables is free to change."""
    gap = objective = squared_norm = priced_loss = constraint = first_level = first_rise = 0.0
    n_free = n_bounded = 0
    given = level
    for first, last in ((0, problem.split), (problem.split, len(beta))):
        if first == last:
            continue
        lowest, highest, free_sum, free = np.inf, -np.inf, 0.0, 0
        for variable in range(first, last):
            rise, fall = _slopes(problem, beta, gradient, variable)
            lowest, highest = min(lowest, rise), max(highest, fall)
            if rise == fall:
                free_sum, free = free_sum + rise, free + 1
        if not np.isnan(given):
            lowest, highest = min(lowest, given), max(highest, given)
        elif free:
            level = free_sum / free
        else:
            level = highest if lowest == np.inf else lowest if highest == -np.inf else (lowest + highest) / 2
        gap, n_free = max(gap, highest - lowest), n_free + free
        if first == 0:
            first_level, first_rise = level, lowest
        for variable in range(first, last):
            own, ridge = beta[variable], problem.ridge[variable]
            residual = gradient[variable] - ridge * own
            objective += own * (gradient[variable] + problem.linear[variable]) / 2 + problem.epsilon * abs(own)
            squared_norm += own * (residual - problem.linear[variable])
            constraint += level * own
            n_bounded += own != 0 and (own == problem.lower[variable] or own == problem.upper[variable])
            excess = abs(residual - level) - problem.epsilon
            price = problem.upper[variable] if residual < level else -problem.lower[variable]
            if excess > 0 and price > 0:
                priced_loss += excess**2 / (2 * ridge) if ridge else price * excess if price < np.inf else 0.0
    if np.isnan(objective):
        gap = np.nan
    primal = squared_norm / 2 + priced_loss - constraint
    return Standing(
        gap, first_level, level, first_rise, objective, squared_norm, priced_loss, primal, n_free, n_bounded
    )


@compiled
def doubtful(problem: Problem, beta: Floats, gradient: Floats, error: Floats) -> Ints:
    """The variables that could set the gap, given that each gradient may be off by its `error`."""
    found, count = np.empty(len(beta), np.int64), 0
    for first, last in ((0, problem.split), (problem.split, len(beta))):
        lowest, highest = np.inf, -np.inf
        for variable in range(first, last):
            rise, fall = _slopes(problem, beta, gradient, variable)
            lowest, highest = min(lowest, rise + error[variable]), max(highest, fall - error[variable])
        for variable in range(first, last):
            rise, fall = _slopes(problem, beta, gradient, variable)
            found[count] = variable
            extreme = (rise - error[variable] <= lowest < np.inf) | (fall + error[variable] >= highest > -np.inf)
            count += extreme & (error[variable] > 0)
    return found[:count]
