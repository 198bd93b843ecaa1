"""The dual variables as a function of the scores, when each is held near an anchor by a spring."""

from typing import NamedTuple

import numpy as np

from solver.arrays import Floats
from solver.compiled import leaf, vectorised
from solver.engine.problem import Problem


class Springs(NamedTuple):
    """β minimises its own terms of the dual at the given score, plus (β − anchor)² / (2 × give)."""

    anchor: Floats
    give: Floats
    damping: float  # 1 / (1 + give × ridge), the same for every variable


@leaf
def _respond(pulled: float, dead: float, damping: float, lower: float, upper: float) -> tuple[float, bool]:
    aim = (pulled - min(max(pulled, -dead), dead)) * damping
    return min(max(aim, lower), upper), (aim > lower) & (aim < upper) & (abs(pulled) >= dead)


@vectorised
def respond(problem: Problem, springs: Springs, scores: Floats) -> tuple[Floats, Floats]:
    """β, and 1 for each variable that moves with its score."""
    linear, lower, upper, anchor, give = problem.linear, problem.lower, problem.upper, springs.anchor, springs.give
    beta, free = np.empty(len(scores)), np.empty(len(scores))
    for at in range(len(scores)):
        pulled = anchor[at] - give[at] * (scores[at] + linear[at])
        beta[at], free[at] = _respond(pulled, give[at] * problem.epsilon, springs.damping, lower[at], upper[at])
    return beta, free


@vectorised
def line_search(
    problem: Problem, springs: Springs, scores: Floats, change: Floats, slope: float, curvature: float
) -> float:
    """The step at which the objective is least. `slope` and `curvature` are the regulariser's along it."""
    linear, lower, upper, anchor, give = problem.linear, problem.lower, problem.upper, springs.anchor, springs.give
    low, high, step = 0.0, np.inf, 1.0
    for _ in range(60):
        pull = stiffness = 0.0
        for at in range(len(scores)):
            pulled = anchor[at] - give[at] * (scores[at] + step * change[at] + linear[at])
            beta, free = _respond(pulled, give[at] * problem.epsilon, springs.damping, lower[at], upper[at])
            pull += beta * change[at]
            stiffness += free * give[at] * change[at] * change[at]
        derivative = slope + step * curvature - pull
        guess = step - derivative / (curvature + springs.damping * stiffness)
        if derivative == 0 or abs(guess - step) <= 1e-3 * step:
            break
        low, high = (step, high) if derivative < 0 else (low, step)
        step = guess if low < guess < high else 4 * step if high == np.inf else (low + high) / 2 if low else high / 4
    return step
