"""Learned column weights: fit, stretch each feature by how much the fitted function changes along it, and repeat.

A feature's gradient is proportional to its weight and to its use, so a useful feature's weight settles, while that of
a noise feature is about squared by every round and fades.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from app.learning import budget
from app.learning.problem import Training, variances
from app.learning.progress import Watch
from app.learning.screening import first_weights
from solver.arrays import Floats
from solver.spec import Spec

TEACHER_C = 16.0  # a close fit, which shows the columns that matter only over short distances
GRADIENT_WORK = 2_000_000  # rows × outputs × features


def learn_weights(
    training: Training, rounds: int, cost: float, watch: Watch | None, known: Sequence[Floats] = ()
) -> list[Floats]:
    """The weights after each round, going on from those known. They keep the total variance, and so gamma's meaning."""
    pupil = _thinned(training, budget.rows_for(budget.TEACHING_ROWS, cost))
    rows, features = pupil.matrix.shape
    spread = variances(pupil.matrix)
    if not spread.any():
        return [np.ones(features)] * rounds
    teacher = Spec(
        type="c_svc" if training.task == "classification" else "epsilon_svr",
        kernel="exponential",
        C=TEACHER_C / (1 if pupil.weight is None else pupil.weight.mean()),
        gamma=0.5 / np.sqrt(spread.sum()),
        epsilon=0.1 * training.scale.spread,
        tol=0.03,
        max_steps=budget.most_steps(rows),
    )
    history = list(known)
    weights = history[-1] if history else first_weights(pupil)
    weights = weights * np.sqrt(spread.sum() / (weights**2 @ spread))
    while len(history) < rounds:
        weighted = pupil.weighted(weights)
        machine = weighted.fit(teacher, watch)
        probes = np.clip(GRADIENT_WORK // (len(machine.intercept) * features), 64, 400)
        gradients = weights * machine.sensitivity(weighted.matrix[:: max(1, rows // probes)])
        if (size := gradients**2 @ spread) > 0:
            weights = gradients * np.sqrt(spread.sum() / size)
        history.append(weights)
    return history


def _thinned(training: Training, most_rows: int) -> Training:
    rows = training.matrix.shape[0]
    if rows <= most_rows:
        return training
    assert training.y is not None
    kept = np.random.default_rng(0).permutation(rows)[:most_rows]
    if training.task == "classification":
        kept = np.union1d(kept, np.unique(training.y, return_index=True)[1])
    weight = None if training.weight is None else training.weight[kept]
    return replace(training, matrix=training.matrix[kept], y=training.y[kept], weight=weight)
