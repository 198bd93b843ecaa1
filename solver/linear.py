"""The dual problem under a linear kernel, solved through the weights, so that a pass costs the nonzeros.

Few features take Newton's method and many take coordinate descent. Either ends on the dual's own test of optimality,
and hands over to the kernel solver if it has not passed.
"""

from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property

import numpy as np

from solver import dual, primal
from solver.arrays import Floats, Ints
from solver.dual import Effort, Point
from solver.engine import linear as engine
from solver.engine.problem import Problem, assess
from solver.space import Space
from solver.spec import Spec
from solver.threads import allowance, parallel_map, serial_blas

_MOST_NEWTON_FEATURES = 400
_OVERSHOOT = 1.5  # halves the passes for a hinge, and does nothing for a squared loss
_INTERCEPT_GIVE = 1 / 30  # of a row's squared norm
_DUALITY_GAP = (
    0.01  # times tol, relative: it also ends a fit that need not be LIBSVM's, one with a regularised intercept
)
_NEAR = 100  # times tol: the KKT gap from which the duality gap is worth a look
_MOST_STAGES = 40
_MOST_PASSES = 1_000
_FEW_ROWS = 600  # with which SMO is done before Newton's method is under way, unless the problem is ill-conditioned
_ENTRIES_FOR_THREADS = 2_000_000


class Features:
    """A problem's rows as a `primal.Design`. The intercept is free, or the weight of a feature of size `scaling`."""

    most_gram_rows = 2**62

    def __init__(self, space: Space, row: Ints, scaling: float | None) -> None:
        self.rows, self._row, self.scaling = space.rows(np.float64), row, scaling
        form = self.rows.form
        self.width = form.n_dense + form.n_common + form.n_rare
        self._constant = float(scaling != 0)
        entries = len(row) * (form.n_dense + self.rows.starts[-1] / len(self.rows.norms))
        parts = allowance() if entries > _ENTRIES_FOR_THREADS else 1
        self._parts = [slice(len(row) * part // parts, len(row) * (part + 1) // parts) for part in range(parts)]

    @cached_property
    def penalty(self) -> Floats:
        penalty = np.eye(self.width + 1)
        penalty[-1, -1] = 0.0 if self.scaling is None else (self.scaling or 1.0) ** -2
        return penalty

    def scores(self, weights: Floats) -> Floats:
        scores = np.empty(len(self._row))
        parallel_map(lambda part: engine.times(self.rows, self._row[part], weights, scores[part]), self._parts)
        scores += self._constant * weights[-1]
        return scores

    def combine(self, variables: Ints | slice, factors: Floats) -> Floats:
        weights = np.zeros(self.width + 1)
        engine.add_rows(self.rows, self._row[variables], factors, weights)
        weights[-1] = self._constant * factors.sum()
        return weights

    def gram(self, variables: Ints, factors: Floats) -> Floats:
        gram, row, dense = np.zeros((self.width + 1,) * 2), self._row[variables], self.rows.form.n_dense
        engine.add_outer_products(self.rows, row, factors, gram)
        gram[:dense, dense:] = gram[dense:, :dense].T
        for first in range(0, len(row), 4096):
            values = self.rows.dense[row[first : first + 4096]]
            gram[:dense, :dense] += (values.T * factors[first : first + 4096]) @ values
        gram[-1] = gram[:, -1] = self._constant * self.combine(variables, factors)
        return gram

    def judge(self, problem: Problem, beta: Floats, steps: int, tol: float) -> Point:
        """The point as the dual problem sees it."""
        beta = _balanced(problem, beta) if self.scaling is None else beta
        weights = self.combine(slice(None), beta)
        weights[-1] *= (self.scaling or 0.0) ** 2
        gradient = self.scores(weights) + problem.linear + problem.ridge * beta
        if self.scaling is None:
            return Point(beta, gradient, assess(problem, beta, gradient, np.nan), steps)
        standing = assess(problem, beta, gradient, 0.0)._replace(level=-weights[-1])
        near_optimal = standing.primal + standing.objective < _DUALITY_GAP * tol * standing.primal
        return Point(beta, gradient, standing, steps, near_optimal)


def minimise(space: Space, problem: Problem, start: Floats, tol: float, effort: Effort, spec: Spec) -> Point:
    free_intercept, count = spec.intercept_scaling is None, len(start)
    if free_intercept and count <= _FEW_ROWS:
        point = dual.minimise(
            space, problem, start, tol, replace(effort, most_steps=min(effort.most_steps, 20 * count))
        )
        if point.standing.gap < tol or point.steps >= effort.most_steps:
            return point
    features = Features(space, problem.row, spec.intercept_scaling)
    if features.width <= _MOST_NEWTON_FEATURES:
        with serial_blas if count > _FEW_ROWS else nullcontext():
            point = _by_newton(features, problem, tol, effort)
    else:
        point = _by_coordinates(features, problem, start, tol, effort, spec.seed)
    if point.standing.gap < tol or not free_intercept or point.steps >= effort.most_steps:
        return point
    # Past this, rounding is the likely obstacle, and more steps would not remove it.
    limit = min(effort.most_steps, point.steps + 100_000 + 100 * count)
    finished = dual.minimise(space, problem, point, tol, replace(effort, most_steps=limit))
    return finished if finished.standing.gap < tol or finished.standing.primal < point.standing.primal else point


def _by_newton(features: Features, problem: Problem, tol: float, effort: Effort) -> Point:
    best, worth_judging = None, tol if features.scaling is None else _NEAR * tol
    search = primal.stages(features, problem, np.zeros(features.width + 1), effort.gauge)
    for rounds, stage in enumerate(search, 1):
        last = rounds == _MOST_STAGES or stage.steps >= effort.most_steps
        if stage.strain < worth_judging or last:
            point = features.judge(problem, stage.beta, stage.steps, tol)
            if point.standing.gap < tol or point.near_optimal:
                return point
            best = point if best is None or point.standing.gap < best.standing.gap else best
            if last:
                break
    assert best is not None
    return best


def _by_coordinates(
    features: Features, problem: Problem, start: Floats, tol: float, effort: Effort, seed: int
) -> Point:
    """The intercept ties all the variables together, so in each pass a stiff spring holds it near its last value."""
    count, beta, scaling, squared = len(start), start.copy(), features.scaling, bool(problem.ridge[0])
    give = float(features.rows.norms[problem.row].mean()) * _INTERCEPT_GIVE or 1.0
    stiffness = give if scaling is None else give * scaling**2 / (give + scaling**2)
    weights = features.combine(slice(None), beta)
    weights[-1] *= stiffness
    most_passes = min(effort.most_steps, 20 * _MOST_PASSES)
    most_visits = count * (_MOST_PASSES // 10 if scaling is None else most_passes)
    order = everything = np.argsort(problem.row, kind="stable")  # as they lie in memory
    goal, margin, visits, passes = (
        tol if scaling is None else max(tol, tol**0.5 if squared else _NEAR * tol),
        np.inf,
        0,
        0,
    )
    while True:
        order = order.copy() if order is everything else order
        passes, visits = passes + 1, visits + len(order)
        kept, lowest, highest = engine.coordinate_pass(
            features.rows,
            problem,
            order,
            beta,
            weights,
            stiffness,
            margin,
            1.0 if squared else _OVERSHOOT,
            seed + passes,
        )
        drift = stiffness * (beta.sum() + weights[-1] / give) - weights[-1]
        weights[-1] += drift
        gap, order, margin = highest - lowest + abs(drift), order[:kept], max(-lowest, highest)
        effort.gauge(gap)
        spent = passes >= most_passes or visits >= most_visits
        if gap < goal or spent:
            point = features.judge(problem, beta, passes, tol)
            if point.standing.gap < tol or point.near_optimal or spent:
                return point
            order, goal = everything, goal / 3 if point.standing.gap < 4 * goal else goal


def _balanced(problem: Problem, beta: Floats) -> Floats:
    """The nearby point with Σβ = 0. The free variables take up the difference if they can."""
    excess = beta.sum()
    sign = np.sign(excess)
    free = (beta != 0) & (beta > problem.lower) & (beta < problem.upper)
    room = np.where(beta * sign > 0, np.abs(beta), 0.0)
    if room @ free >= 2 * abs(excess):
        room *= free
    return beta - excess * room / room.sum() if excess else beta


def weights_of(space: Space, row: Ints, coef: Floats) -> Floats:
    return Features(space, row, 0.0).combine(slice(None), coef)[:-1]


def in_given_features(space: Space, weights: Floats, intercept: Floats) -> tuple[Floats, Floats]:
    """Undo the layout's order and shift."""
    layout = space.layout
    given = np.zeros((len(weights), len(layout.order)))
    given[:, layout.order[: weights.shape[1]]] = weights
    return given, intercept - weights[:, : len(layout.centre)] @ layout.centre
