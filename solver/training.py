"""Arrays in, fitted machine out."""

import math
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solver import approximate, linear, perceptron
from solver.arrays import Floats, Ints, Matrix, as_matrix
from solver.dual import Effort
from solver.errors import SolverError
from solver.formulations import FORMULATIONS, Solution, Work, largest_nu
from solver.landmarks import choose_landmarks
from solver.machine import Machine
from solver.progress import Gauge, Progress
from solver.report import combine
from solver.space import Space
from solver.spec import CLASSIFIERS, DETECTORS, Spec, Watch
from solver.tasks import class_factors, is_pairwise, tasks_of
from solver.threads import allowance, parallel_map, serial_blas, thread_limit

_MOST_STEPS = 10_000_000
_WORK_FOR_THREADS = 20_000  # rows × the cost of a kernel value


def fit(
    spec: Spec,
    matrix: Matrix,
    y: NDArray[Any] | None = None,
    weight: Floats | None = None,
    *,
    start: Machine | None = None,
    watch: Watch | None = None,
) -> Machine:
    """`y` holds class indices from 0, or numbers. `start` is a machine that was fitted to the same rows with another C.

    A row of weight k counts as k copies of it, and so one of weight 0 as none.
    """
    matrix = as_matrix(matrix)
    weight = np.ones(matrix.shape[0]) if weight is None else np.asarray(weight, np.float64)
    priced_weight, classes = weight, 0
    if spec.type in CLASSIFIERS:
        y = np.asarray(y, np.int64)
        priced_weight, classes = weight * class_factors(spec, y, weight)[y], int(y.max()) + 1
        _check_classes(spec, y, priced_weight)
    elif y is not None:
        y = np.asarray(y, np.float64)
    kept = np.flatnonzero(priced_weight > 0)
    if not len(kept):
        raise SolverError("no_rows", "All sample weights are zero, so there is nothing to fit.")
    if spec.type == "c_svc" and math.inf == spec.C:
        spec = replace(spec, type="hard_margin")
    if spec.landmarks is not None and spec.type in DETECTORS:
        return approximate.fit_detector(fit, spec, matrix, weight, watch)

    space = Space(spec, matrix, kept, weight[kept])
    tasks = tasks_of(spec, y, priced_weight, kept, classes)
    progress = Progress(watch, len(tasks))
    threads = allowance() if len(kept) * space.cost > _WORK_FOR_THREADS else 1
    memory = spec.memory_mb * 2**20 / min(threads, len(tasks))
    landmarks = None
    if spec.landmarks is not None:
        with serial_blas:
            landmarks = choose_landmarks(fit, spec, space, y, priced_weight, kept, watch)

    def solve(part: int) -> Any:
        task = tasks[part]()
        most_steps = spec.max_steps or max(_MOST_STEPS, 100 * len(task.row))
        effort = Effort(most_steps, memory, Gauge(progress, part, spec.tol))
        work = Work(spec, space, task, effort, None if start is None else start.coef_at(part, task.row))
        if spec.type == "perceptron":
            solution: Any = perceptron.solve(work)
        else:
            solution = FORMULATIONS[spec.type](work) if landmarks is None else approximate.solve(work, landmarks)
        progress.report(part, 1.0)
        return solution if spec.type == "perceptron" else _without_zeros(solution)

    with thread_limit(threads), nullcontext() if landmarks is None else serial_blas:
        solutions = parallel_map(solve, range(len(tasks)))
    if spec.type == "perceptron":
        return perceptron.assemble(space, solutions, classes, is_pairwise(spec, classes))
    return _assemble(spec, space, solutions, y if is_pairwise(spec, classes) else None, classes)


def _check_classes(spec: Spec, y: Ints, weight: Floats) -> None:
    totals = np.bincount(y, weight)
    if len(totals) < 2 or not totals.all():
        raise SolverError("one_class_only", "A classifier needs two or more classes, each with some weight.")
    if spec.type != "nu_svc":
        return
    most = 2 * min(totals.min(), totals.sum() - totals.max()) / totals.sum()
    most = largest_nu(y, weight) if spec.multiclass == "ovo" else most
    if spec.nu > most * (1 + 1e-9):
        shown = math.floor(most * (1 + 1e-10) * 1e6) / 1e6 or most
        raise SolverError(
            "nu_too_large",
            f"nu = {spec.nu:g} is infeasible, as the smallest class has too few rows for it. "
            f"The largest nu that works is {shown:g}.",
        )


def _without_zeros(solution: Solution) -> Solution:
    used = solution.coef.nonzero()[0]
    return solution._replace(row=solution.row[used], coef=solution.coef[used])


def _assemble(spec: Spec, space: Space, solutions: list[Solution], paired: Any, classes: int) -> Machine:
    """`paired` is each row's class for one-vs-one, whose coefficients take LIBSVM's compact layout."""
    rows = np.concatenate([own.row for own in solutions])
    slot = np.repeat(np.arange(len(solutions)), [len(own.row) for own in solutions])
    used = np.zeros(space.matrix.shape[0], bool)
    used[rows] = True
    support, counts = used.nonzero()[0], None
    if paired is not None:
        support = support[np.argsort(paired[support], kind="stable")]
        counts = np.bincount(paired[support], minlength=classes)
        pairs = np.array([(first, second) for first in range(classes) for second in range(first + 1, classes)])[slot]
        slot = np.where(paired[rows] == pairs[:, 0], pairs[:, 1] - 1, pairs[:, 0])
    position = np.empty(len(used), np.int64)
    position[support] = np.arange(len(support))
    coef = np.zeros((len(solutions) if paired is None else classes - 1, len(support)))
    coef[slot, position[rows]] = np.concatenate([own.coef for own in solutions])
    intercept, weights = np.array([own.intercept for own in solutions]), None
    if spec.kernel == "linear":
        weights = np.array([linear.weights_of(space, own.row, own.coef) for own in solutions])
        weights, intercept = linear.in_given_features(space, weights, intercept)
    return Machine(
        type=spec.type,
        kernel=space.kernel,
        n_features=space.matrix.shape[1],
        n_classes=classes,
        support=support,
        vectors=np.empty((len(support), 0)) if spec.kernel == "precomputed" else space.matrix[support],
        coef=coef,
        intercept=intercept,
        class_counts=counts,
        weights=weights,
        rounding=min(own.rounding for own in solutions),
        report=combine([own.report for own in solutions]),
    )
