"""The perceptron: any line that separates will do. It is here to show what a margin buys."""

import math
from typing import NamedTuple

import numpy as np

from solver import linear
from solver.arrays import Floats
from solver.engine.linear import perceptron_pass
from solver.formulations import Work
from solver.machine import Machine
from solver.report import Report, combine
from solver.space import Space

_MOST_PASSES = 1_000


class Line(NamedTuple):
    weights: Floats  # the intercept comes last
    report: Report


def solve(work: Work) -> Line:
    """Passes end when one makes no mistake, or when `patience` in a row have not lowered the mean loss by tol."""
    spec, task = work.spec, work.task
    features = linear.Features(work.space, task.row, spec.intercept_scaling)
    bias = 1.0 if spec.intercept_scaling is None else spec.intercept_scaling**2
    weights, order, pull = np.zeros(features.width + 1), np.argsort(task.row), spec.C * task.weight * task.target
    best, idle, passes, mistakes = math.inf, 0, 0, 1.0
    patience = spec.patience or _MOST_PASSES
    most_passes = min(
        spec.max_steps or _MOST_PASSES, max(_MOST_PASSES if spec.patience else 20, 20_000_000 // len(order))
    )
    while mistakes and idle < patience and passes < most_passes:
        seed = spec.seed + passes if spec.seed >= 0 else -1
        mistakes, loss = perceptron_pass(features.rows, task.row, pull, order, weights, bias, seed)
        idle = idle + 1 if loss / len(order) > best - spec.tol else 0
        best, passes = min(best, loss / len(order)), passes + 1
        work.effort.gauge(math.nan)
    margins, norm = task.target * features.scores(weights), float(np.linalg.norm(weights[:-1]))
    report = {
        "converged": bool(not mistakes or (spec.patience is not None and idle >= patience)),
        "loss": float(task.weight @ np.maximum(-margins, 0)),
        "margin_width": float(2 * margins.min() / norm) if norm and margins.min() > 0 else None,
        "steps": passes,
    }
    return Line(weights, report)


def assemble(space: Space, lines: list[Line], classes: int, pairwise: bool) -> Machine:
    stacked, width = np.array([line.weights for line in lines]), space.matrix.shape[1]
    weights, intercept = linear.in_given_features(space, stacked[:, :-1], stacked[:, -1])
    return Machine(
        type="perceptron",
        kernel=space.kernel,
        n_features=width,
        n_classes=classes,
        support=np.empty(0, np.int64),
        vectors=np.empty((0, width)),
        coef=np.empty((classes - 1 if pairwise else len(lines), 0)),
        intercept=intercept,
        class_counts=np.zeros(classes, np.int64) if pairwise else None,
        weights=weights,
        report=combine([line.report for line in lines]),
    )
