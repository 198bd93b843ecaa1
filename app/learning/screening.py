"""A first guess at column weights, from the target's means over a grid on each pair of features.

Among many noise columns a kernel cannot see a fine pattern in two of them, and so has no gradient to learn from.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from app.learning.problem import Training
from solver.arrays import Floats, Ints

LEAST_ROWS = 800
MOST_FEATURES = 100
JUDGED_CLASSES = 3
CLEAR = 5.0  # standard deviations above what chance explains
UNPROVEN_WEIGHT = 0.25


def first_weights(training: Training) -> Floats:
    """1 for a feature that clearly tells something of the target, alone or beside another, and less for the rest."""
    matrix, y = training.matrix, training.y
    rows, features = matrix.shape
    if y is None or sparse.issparse(matrix) or rows < LEAST_ROWS or features > MOST_FEATURES:
        return np.ones(features)
    bins = int(np.clip(np.sqrt(rows / 25), 6, 16))
    edges = np.quantile(matrix, np.arange(1, bins) / bins, axis=0)
    codes = np.array([np.searchsorted(edges[:, own], matrix[:, own]) for own in range(features)])
    targets: list[NDArray[Any]] = [y]
    if training.task == "classification":
        targets = [y == own for own in np.argsort(-np.bincount(y))[: min(JUDGED_CLASSES, int(y.max()))]]
    proven = np.zeros(features, dtype=bool)
    for target in (own for own in targets if np.ptp(own.astype(float)) > 0):
        scores = (target - target.mean()) / target.std()
        for given in [np.zeros(rows, dtype=np.int64), *codes]:
            if not proven.all():
                proven[~proven] = _adds_to(given, codes[~proven], bins, scores)
    return np.where(proven | ~proven.any(), 1.0, UNPROVEN_WEIGHT)


def _adds_to(given: Ints, codes: Ints, bins: int, scores: Floats) -> NDArray[np.bool_]:
    """For each feature, whether its bins explain more than chance of what the `given` bins leave. A chi-square test."""
    sizes = np.bincount(given)
    left = scores - (np.bincount(given, scores) / np.maximum(sizes, 1))[given]
    count = len(codes)
    cells = (codes + given * bins + bins**2 * np.arange(count)[:, None]).ravel()
    counts, sums = (np.bincount(cells, own, count * bins**2).reshape(count, -1) for own in (None, np.tile(left, count)))
    freedom = np.count_nonzero(counts, axis=1) - np.count_nonzero(sizes)
    explained = (sums**2 / np.maximum(counts, 1)).sum(axis=1)
    return np.asarray(explained > left.var() * (freedom + CLEAR * np.sqrt(2 * freedom + 4)))
