"""Columns that give the target away."""

import numpy as np

from app.errors import Notice
from app.learning.problem import Problem

JUDGED_ROWS = 4_000
LEAST_ROWS = 30
MOST_CELLS = 2_000_000
UNEXPLAINED = {"classification": 0.02, "regression": 0.003}


def find_leaks(problem: Problem) -> list[Notice]:
    """Sorted by such a column, each row has nearly the target of the one before it."""
    used = [offered for offered in problem.recipe.inputs if offered.used]
    if problem.task == "anomaly" or problem.precomputed or len(used) < 2 or len(problem.examples) < LEAST_ROWS:
        return []
    # Shuffled, since in a file that is sorted by its target, ties would pass for agreement.
    size = min(JUDGED_ROWS, max(200, MOST_CELLS // len(used)))
    rows = np.random.default_rng(0).permutation(problem.splitter.sample(problem.all_rows, size))
    y = problem.examples.y[rows]
    classes = problem.n_classes
    by_chance = len(y) - np.sum(np.bincount(y) ** 2) / len(y) if classes else 2 * len(y) * y.var()
    if not by_chance > (LEAST_ROWS / 3 if classes else 0):
        return []
    leaks = []
    for name in (offered.name for offered in used if offered.type != "vector"):
        steps = np.diff(y[np.argsort(problem.examples.table.numbers(name)[rows], kind="stable")])
        unexplained = np.count_nonzero(steps) - (classes - 1) if classes else steps @ steps
        if unexplained <= UNEXPLAINED[problem.task] * by_chance:
            detail = (
                f"Column {name!r} alone predicts the target almost perfectly. "
                "If it is not known until the target is, list it in ignore."
            )
            leaks.append(Notice("target_leak", detail))
    return leaks
