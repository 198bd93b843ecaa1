"""Newton's method on the weights of a model with few of them. Neither the features' scales nor a large C slow it.

It is the proximal point method on the dual. With each β tied to an anchor by a spring, the primal problem is smooth
and piecewise quadratic, so Newton's method solves it exactly; the anchors then move to β, and the springs soften.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.linalg import lapack

from solver.arrays import Floats, Ints
from solver.engine.problem import Problem
from solver.engine.response import Springs, line_search, respond
from solver.progress import Gauge

_SOFTENING = 2.5
_SOFTEST = 1e7
_MOST_STEPS_IN_A_STAGE = 60
_LOOSENESS = 0.1  # of the springs' energy: what an early stage may leave undone
_FINISHING = 3e-3  # the strain below which stages are solved exactly


class Design(Protocol):
    """The features of a problem's rows. The last weight is the intercept."""

    most_gram_rows: int  # a sample of this size stands in for more

    @property
    def penalty(self) -> Floats:
        """The regulariser is ½ wᵀ penalty w."""

    def scores(self, weights: Floats) -> Floats: ...

    def combine(self, variables: Ints, factors: Floats) -> Floats:
        """Σ factor × features."""

    def gram(self, variables: Ints, factors: Floats) -> Floats:
        """Σ factor × features featuresᵀ."""


@dataclass(frozen=True)
class Stage:
    weights: Floats
    scores: Floats
    beta: Floats
    strain: float  # the most that a spring adds to a slope, and so about the KKT gap
    steps: int


def stages(design: Design, problem: Problem, weights: Floats, gauge: Gauge) -> Iterator[Stage]:
    """Ever better solutions. At first the loss is rounded off over a classifier's margin, or a target's spread."""
    squared, regression = bool(problem.ridge[0]), bool(problem.lower[0] and problem.upper[0])
    strain = width = (float(problem.linear.std()) or 1.0) if regression else 1.0
    price = 0.5 / problem.ridge if squared else np.maximum(problem.upper, -problem.lower)
    softness = _SOFTEST if squared else 1 / width  # a squared loss is smooth as it is
    curvature, steps = _Curvature(design, price), 0
    scores = design.scores(weights) if weights.any() else np.zeros(len(price))
    anchor, beta, combined = np.zeros(len(price)), np.zeros(len(price)), np.zeros(len(weights))
    while True:
        springs = Springs(anchor, softness * price, 1 / (1 + softness / 2) if squared else 1.0)
        last_free, length = np.empty(0), 0.0
        for _ in range(_MOST_STEPS_IN_A_STAGE):
            last_beta, (beta, free) = beta, respond(problem, springs, scores)
            moved = (beta != last_beta).nonzero()[0]
            combined += design.combine(moved, beta[moved] - last_beta[moved])
            if length == 1 and np.array_equal(free, last_free) and free[moved].all():
                break  # a whole step that stayed on one quadratic piece is exact
            pull = design.penalty @ weights
            gradient = pull - combined
            step = -_solve(design.penalty + softness * springs.damping * curvature.at(free), gradient)
            stretch = beta - anchor
            slack = 0.0 if squared or strain < _FINISHING * width else _LOOSENESS * stretch @ (stretch / springs.give)
            if -gradient @ step <= slack:
                break
            change = design.scores(step)
            length = line_search(
                problem, springs, scores, change, float(pull @ step), float(step @ design.penalty @ step)
            )
            weights, scores, last_free, steps = weights + length * step, scores + length * change, free, steps + 1
            gauge(strain)
            if squared and design.most_gram_rows < len(price):  # a sampled Hessian never gives an exact step
                yield Stage(weights, scores, beta, strain, steps)
        strain = float(np.max(np.abs(beta - anchor) / springs.give))
        anchor, softness = beta, min(softness * _SOFTENING, _SOFTEST / (1 if squared else width))
        yield Stage(weights, scores, beta, strain, steps)


class _Curvature:
    """Σ price × features featuresᵀ over the free variables, kept up to date as they come and go."""

    def __init__(self, design: Design, price: Floats) -> None:
        self._design, self._price = design, price
        self._free = np.zeros(len(price))
        self._gram = np.zeros_like(design.penalty)

    def at(self, free: Floats) -> Floats:
        counted = free
        members = (free > 0).nonzero()[0]
        if len(members) > self._design.most_gram_rows:  # the same rows each time, so that few come and go
            stride = 2 ** int(np.ceil(np.log2(len(members) / self._design.most_gram_rows)))
            counted = np.zeros(len(free))
            counted[::stride] = free[::stride] * stride
            members = counted.nonzero()[0]
        changed = (counted != self._free).nonzero()[0]
        if len(changed) >= len(members):
            self._gram = self._design.gram(members, (counted * self._price)[members])
        elif len(changed):
            self._gram += self._design.gram(changed, (counted[changed] - self._free[changed]) * self._price[changed])
        self._free = counted
        return self._gram


def _solve(hessian: Floats, gradient: Floats) -> Floats:
    """Damped only as far as rounding makes it necessary, or as a free intercept with no free variable does."""
    diagonal = np.abs(hessian.diagonal())
    diagonal[diagonal == 0] = 1e-6 * (diagonal.max() or 1.0)
    for damping in (1e-15, 1e-12, 1e-9, 1e-6, 1e-3, 1.0):
        np.fill_diagonal(hessian, diagonal * (1 + damping))
        _, solution, failed = lapack.dposv(hessian.T, gradient, lower=True)
        if not failed:
            return np.asarray(solution)
    return np.asarray(gradient / diagonal)
