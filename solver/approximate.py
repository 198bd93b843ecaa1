"""Low-rank models: the same loss, minimised over the functions that a few landmark rows span.

Memory is the data and a matrix of landmarks squared, since each pass makes its kernel values afresh.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from solver import primal
from solver.arrays import Floats, Ints, Matrix
from solver.engine.problem import assess, subproblem
from solver.formulations import Solution, Work, state
from solver.landmarks import Fit, precision_for
from solver.machine import Machine
from solver.space import Space
from solver.spec import Spec, Watch
from solver.threads import allowance, parallel_map

_COARSE_ROWS = 40  # for each landmark, in the fit that a large one starts from
_GRAM_ROWS = 6  # likewise, in a Hessian
_DAMPING = 1e-5  # of the landmarks' own kernel matrix: it bounds the coefficients, and so float32's errors
_ROWS_AT_ONCE = 2_048
_MOST_STAGES = 12


class _Similarities:
    """Rows' kernel values against the landmarks, as a `primal.Design`."""

    def __init__(self, space: Space, landmarks: Ints, row: Ints, dtype: Any) -> None:
        self._space, self._landmarks, self._row = space, landmarks, row
        self._expansion = space.expansion(landmarks, dtype)
        self.most_gram_rows = max(_GRAM_ROWS * len(landmarks), 2_000)
        own = space.expansion(landmarks, np.float64).values(space.source, landmarks)
        if space.kernel.name == "sigmoid":  # not a true kernel, so its matrix is no norm
            values, directions = np.linalg.eigh(own)
            own = (directions * np.abs(values)) @ directions.T
        self.penalty = np.zeros((len(landmarks) + 1,) * 2)
        self.penalty[:-1, :-1] = own + np.eye(len(own)) * (_DAMPING * np.abs(own.diagonal()).mean() or 1e-12)

    def scores(self, weights: Floats) -> Floats:
        coef = self._expansion.single(weights[:-1])
        return np.asarray(self._expansion.sums(self._space.source, self._row, coef)[:, 0] + weights[-1])

    def combine(self, variables: Ints, factors: Floats) -> Floats:
        def add(part: slice) -> Floats:
            expansion = self._space.expansion(self._row[variables[part]], self._expansion.dtype)
            return expansion.sums(self._space.source, self._landmarks, expansion.single(factors[part]))[:, 0]

        return np.append(self._total(add, len(variables), np.zeros(len(self._landmarks))), factors.sum())

    def gram(self, variables: Ints, factors: Floats) -> Floats:
        gram = np.zeros_like(self.penalty)
        for sign in (1, -1):
            row, roots = self._row[variables[sign * factors > 0]], np.sqrt(sign * factors[sign * factors > 0])

            def add(part: slice, row: Ints = row, roots: Floats = roots) -> Floats:
                values = np.empty((len(roots[part]), len(self.penalty)))
                np.multiply(
                    self._expansion.values(self._space.source, row[part]), roots[part, None], out=values[:, :-1]
                )
                values[:, -1] = roots[part]
                return values.T @ values

            gram += sign * self._total(add, len(row), 0.0)
        return gram

    @staticmethod
    def _total(term: Callable[[slice], Floats], count: int, zero: Any) -> Any:
        """The sum of `term` over runs of rows. Each thread keeps one running sum."""
        threads = allowance() if count > 256 else 1
        size = min(_ROWS_AT_ONCE, -(-count // threads) or 1)
        runs = [slice(first, first + size) for first in range(0, count, size)]
        return sum(parallel_map(lambda own: sum(map(term, runs[own::threads]), zero), range(threads)))


def solve(work: Work, landmarks: Ints) -> Solution:
    spec, space, problem = work.spec, work.space, state(work.spec, work.task)
    dtype = precision_for(space, landmarks)
    weights, steps = np.zeros(len(landmarks) + 1), 0
    stride = len(problem.row) // max(_COARSE_ROWS * len(landmarks), 20_000)
    shuffled = np.random.default_rng(spec.seed).permutation(len(problem.row))  # so that any stride is a fair sample
    for level in [stride, 1] if stride >= 3 else [1]:
        own = subproblem(problem, shuffled[::level], price=level)
        design = _Similarities(space, landmarks, own.row, dtype)
        last, converged = np.inf, False
        search = primal.stages(design, own, weights, work.effort.gauge)
        for count, stage in enumerate(search, 1):
            weights = stage.weights
            regulariser = float(weights @ design.penalty @ weights) / 2
            loss = assess(own, np.zeros(len(own.row)), stage.scores + own.linear, 0.0).priced_loss
            converged, last = abs(last - regulariser - loss) <= 10 * spec.tol * (regulariser + loss), regulariser + loss
            if converged or count == _MOST_STAGES:
                break
        steps += stage.steps
    report = {
        "converged": bool(converged),
        "primal_objective": last,
        "regulariser": regulariser,
        "loss": loss / spec.C,
        "margin_width": (2 / regulariser) ** 0.5 if regulariser > 0 else None,
        "steps": steps,
    }
    return Solution(landmarks, weights[:-1], float(weights[-1]), report, 10 * work.rounding)


def fit_detector(fit: Fit, spec: Spec, matrix: Matrix, weight: Floats, watch: Watch | None) -> Machine:
    """An exact fit to the largest sample that needs no more support vectors than allowed.

    Free coefficients on landmarks could be negative, and then a far row would no longer be stranger than a near one.
    """
    assert spec.landmarks is not None
    order = np.random.default_rng(spec.seed).permutation(np.flatnonzero(weight > 0))
    size = min(len(order), max(spec.landmarks, int(0.9 * spec.landmarks / spec.nu)), 200_000)
    while True:
        sample = np.sort(order[:size])
        machine = fit(replace(spec, landmarks=None), matrix[sample], None, weight[sample], watch=watch)
        if len(machine.support) <= spec.landmarks:
            return replace(machine, support=sample[machine.support])
        size = max(spec.landmarks, int(0.85 * size * spec.landmarks / len(machine.support)))
