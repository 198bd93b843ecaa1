"""Each kind of SVM, as a statement of the one problem in `engine.problem`. β carries the sign of its label."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from solver import dual, linear
from solver.arrays import Floats, Ints
from solver.dual import Effort, Point
from solver.engine.problem import Problem
from solver.errors import SolverError
from solver.kernels import self_similarity
from solver.report import Report, report_on
from solver.space import Space
from solver.spec import Spec, rounding_allowance
from solver.tasks import Task

# A margin below these shares of the rows' variance is taken to be none at all.
_THINNEST_NU_MARGIN = 1e-4
_THINNEST_HARD_MARGIN = 1e-9


class Solution(NamedTuple):
    """f(x) = Σ coef × K(x, row) + intercept."""

    row: Ints
    coef: Floats
    intercept: float
    report: Report
    rounding: float  # how far float32 may move f


@dataclass(frozen=True)
class Work:
    spec: Spec
    space: Space
    task: Task
    effort: Effort
    start: Floats | None = None  # the coefficients of a fit with another C

    @property
    def rounding(self) -> float:
        return rounding_allowance(self.spec.tol)

    def minimise(self, problem: Problem, start: Floats | Point, tol: float) -> Point:
        by_weights = self.space.kernel.name == "linear" and problem.split == len(problem.row) and math.inf > self.spec.C
        if by_weights and not isinstance(start, Point):
            return linear.minimise(self.space, problem, start, tol, self.effort, self.spec)
        return dual.minimise(self.space, problem, start, tol, self.effort)

    def warm_start(self, problem: Problem) -> Floats:
        """The earlier solution, stretched to the new bounds if many of its variables were at the old ones."""
        if self.start is None or not self.start.any():
            return np.zeros(len(problem.row))
        bounds = np.where(self.start > 0, problem.upper, problem.lower)
        if problem.ridge[0]:
            return self.start
        used = np.divide(self.start, bounds, out=np.zeros(len(bounds)), where=self.start != 0)
        most = used.max()
        at_bound = used > most * (1 - 1e-9)
        if most <= 1 and np.count_nonzero(at_bound) < 0.2 * np.count_nonzero(used):
            return self.start
        return np.where(at_bound, bounds, self.start / most)


def state(spec: Spec, task: Task) -> Problem:
    """C-SVC: ½βᵀKβ − yᵀβ with 0 ≤ yβ ≤ C. Epsilon-SVR: ½βᵀKβ − yᵀβ + ε‖β‖₁ with |β| ≤ C. Both keep Σβ = 0.

    A squared loss lifts the bound C, and adds 1/2C to the diagonal instead.
    """
    price, count = spec.C * task.weight, len(task.row)
    squared = spec.loss.startswith("squared") and math.inf > spec.C
    bound, ridge = (np.full(count, np.inf), 0.5 / price) if squared else (price, np.zeros(count))
    if spec.type == "epsilon_svr":
        return Problem(task.row, -task.target, -bound, bound, ridge, float(spec.epsilon), count)
    lower, upper = -bound, bound.copy()
    lower[: task.positives] = upper[task.positives :] = 0.0
    return Problem(task.row, -task.target, lower, upper, ridge, 0.0, count)


def priced(work: Work) -> Solution:
    problem = state(work.spec, work.task)
    point = work.minimise(problem, work.warm_start(problem), work.spec.tol)
    report = report_on(point, work.spec.tol, price=work.spec.C)
    return Solution(problem.row, point.beta, -point.standing.level, report, work.rounding)


def nu_svc(work: Work) -> Solution:
    """½βᵀKβ with 0 ≤ yβ ≤ weight, and each class's Σyβ = nu × Σweight / 2. The margin then rescales β."""
    task, spec = work.task, work.spec
    half = spec.nu * task.weight.sum() / 2
    floor = _THINNEST_NU_MARGIN * work.space.variance(task.row) * min(task.weight.mean(), half)
    point, margin = _nearest_hulls(work, task.weight, half, floor)
    if margin <= floor:
        raise SolverError(
            "collapsed_margin",
            f"With nu = {spec.nu:g} the margin collapses: the classes overlap in more than that share of the rows. "
            "Use a larger nu, or C-SVC.",
        )
    intercept = -(point.standing.level + point.standing.second_level) / 2
    report = report_on(point, spec.tol, unit=margin)
    return Solution(task.row, point.beta / margin, intercept / margin, report, work.rounding)


def hard_margin(work: Work) -> Solution:
    """C-SVC with no bound. That diverges if the classes overlap, so the distance between their hulls is found first."""
    task = work.task
    floor = _THINNEST_HARD_MARGIN * work.space.variance(task.row)
    point, margin = _nearest_hulls(work, np.full(len(task.row), np.inf), 1.0, floor)
    if margin <= floor or margin <= point.standing.gap:
        raise SolverError(
            "not_separable",
            "The classes are not separable with this kernel, so there is no hard margin. Use a soft one: C-SVC.",
        )
    problem = state(replace(work.spec, C=math.inf), task)
    point = work.minimise(problem, replace(point, beta=point.beta / margin), work.spec.tol)
    return Solution(task.row, point.beta, -point.standing.level, report_on(point, work.spec.tol), work.rounding)


def _nearest_hulls(work: Work, bound: Floats, half: float, floor: float) -> tuple[Point, float]:
    """The point and its margin, solved until the gap is small beside the margin, or the margin is under `floor`."""
    task, split = work.task, work.task.positives
    zeros = np.zeros(len(task.row))
    upper, lower = bound * 1.0, -bound
    lower[:split] = upper[split:] = 0.0
    problem = Problem(task.row, zeros, lower, upper, zeros, 0.0, split)
    start: Floats | Point = np.concatenate([_spread(half, bound[:split]), -_spread(half, bound[split:])])
    tol = work.spec.tol
    while True:
        start = point = work.minimise(problem, start, tol)
        standing = point.standing
        margin = (standing.level - standing.second_level) / 2
        if standing.gap >= tol or standing.gap <= max(margin / 50, floor / 4) or not floor:
            return point, margin
        tol = max(margin / 100, standing.gap / 100, floor / 8)


def nu_svr(work: Work) -> Solution:
    """½βᵀKβ − yᵀβ, with a rising and a falling variable for each row, whose sums are ±C × nu × Σweight / 2."""
    task, spec, count = work.task, work.spec, len(work.task.row)
    price, zeros = spec.C * task.weight, np.zeros(count)
    lower, upper = np.concatenate([zeros, -price]), np.concatenate([price, zeros])
    problem = Problem(np.tile(task.row, 2), -np.tile(task.target, 2), lower, upper, np.zeros(2 * count), 0.0, count)
    start = _spread(spec.nu * price.sum() / 2, price)
    point = work.minimise(problem, np.concatenate([start, -start]), spec.tol)
    intercept = -(point.standing.level + point.standing.second_level) / 2
    coef = point.beta[:count] + point.beta[count:]
    return Solution(task.row, coef, intercept, report_on(point, spec.tol, price=spec.C), work.rounding)


def one_class(work: Work) -> Solution:
    """½βᵀKβ with 0 ≤ β ≤ weight and Σβ = nu × Σweight."""
    point, level, tol = _enclose(work, np.zeros(len(work.task.row)))
    return Solution(work.task.row, point.beta, -level, report_on(point, tol), rounding_allowance(tol))


def svdd(work: Work) -> Solution:
    """The smallest sphere: one-class, with −½ K(x, x) × Σβ as each variable's linear term."""
    task, kernel = work.task, work.space.kernel
    total = work.spec.nu * task.weight.sum()
    own = self_similarity(kernel, work.space.matrix)[task.row]
    constant = kernel.by_distance or kernel.name == "precomputed"
    if constant and np.ptp(own) > 1e-6 * np.abs(own).max():
        raise SolverError(
            "bad_kernel_matrix",
            "SVDD needs each new row's similarity to itself, so a precomputed kernel must have a constant diagonal. "
            "Normalise the kernel, or use the one-class SVM.",
        )
    offset = own[0] if constant else 0.0
    point, level, tol = _enclose(work, -total * (own - offset) / 2)
    squared_radius = (point.standing.squared_norm / total - 2 * level) / total + offset
    report = report_on(point, tol) | {"radius": math.sqrt(max(squared_radius, 0.0))}
    del report["margin_width"]
    return Solution(task.row, point.beta * (2 / total), -2 * level / total, report, rounding_allowance(tol) * 2 / total)


def _enclose(work: Work, linear_term: Floats) -> tuple[Point, float, float]:
    """The point, the level of its boundary, and the tolerance that was used."""
    task, space, count = work.task, work.space, len(work.task.row)
    total, zeros = work.spec.nu * task.weight.sum(), np.zeros(count)
    tol = work.spec.tol * min(1.0, total)  # every gradient is proportional to the total
    problem = Problem(task.row, linear_term, zeros, task.weight, zeros, 0.0, count)
    start = _spread(total, task.weight)
    if space.kernel.by_distance and count > dual.SMALL:  # the outermost rows are the likeliest support vectors
        order = np.argsort(-space.rows(np.float32).norms[task.row])
        start[order] = _pour(total, task.weight[order])
    point = dual.minimise(space, problem, start, tol, work.effort)
    # Rows on the boundary count as inside, so it is drawn through the outermost of them, with room for rounding.
    level = min(point.standing.level, point.standing.lowest_rise)
    slack = rounding_allowance(tol) + 1e-12 * abs(level)
    return point, level - min(slack, abs(level) / 2 or slack), tol


def _pour(total: float, bound: Floats) -> Floats:
    """Fill each variable to its bound in turn, until they hold `total`."""
    bound = np.minimum(bound, total)
    left = total - (np.cumsum(bound) - bound)
    return np.where(left > bound * (1 - 1e-12), bound, np.where(left > 1e-12 * bound, left, 0.0))


def _spread(total: float, bound: Floats) -> Floats:
    """Like `_pour`, in an order that samples the rows evenly however they are sorted."""
    order = np.argsort(np.arange(len(bound)) * 0.6180339887498949 % 1)
    beta = np.empty(len(bound))
    beta[order] = _pour(total, bound[order])
    return beta


def largest_nu(y: Ints, weight: Floats | None) -> float:
    """The largest nu that every pair of these classes can meet."""
    totals = np.bincount(y, weight)
    totals = totals[totals > 0]
    return float(2 * totals.min() / (totals.min() + totals.max()))


FORMULATIONS: dict[str, Callable[[Work], Solution]] = {
    "c_svc": priced,
    "epsilon_svr": priced,
    "nu_svc": nu_svc,
    "nu_svr": nu_svr,
    "hard_margin": hard_margin,
    "one_class": one_class,
    "svdd": svdd,
}
