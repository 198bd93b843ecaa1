"""How steeply a fitted function changes along each feature."""

from collections.abc import Iterable

import numpy as np

from solver.arrays import Floats, Ints, Matrix
from solver.spec import Kernel


def rms_gradient(
    kernel: Kernel, rows: Floats, vectors: Matrix, values: Floats, terms: Iterable[tuple[Ints, Floats]]
) -> Floats:
    """`values` is K(rows, vectors), and `terms` has the vectors and coefficients of each output."""
    if kernel.name == "precomputed":
        return np.zeros(rows.shape[1])
    slopes = _slopes(kernel, rows, vectors, values)
    squares, outputs = np.zeros(rows.shape[1]), 0
    for positions, coef in terms:
        pulls = (slopes if len(positions) == slopes.shape[1] else slopes[:, positions]) * coef
        gradient = pulls @ vectors[positions]
        if kernel.by_distance:
            gradient -= pulls.sum(axis=1, keepdims=True) * rows
        squares, outputs = squares + np.mean(gradient**2, axis=0), outputs + 1
    return np.asarray(np.sqrt(squares / outputs))


def _slopes(kernel: Kernel, rows: Floats, vectors: Matrix, values: Floats) -> Floats:
    """The gradient of K(x, z) in x is this times z − x for a kernel by distance, and times z for the others."""
    if kernel.name == "rbf":
        return 2 * kernel.gamma * values
    if kernel.name == "exponential":  # which has a cusp, and no slope, at the vector itself
        scaled_distances = -np.log(values)
        return np.asarray(kernel.gamma**2 * values / np.where(scaled_distances > 1e-6, scaled_distances, np.inf))
    if kernel.name == "sigmoid":
        return kernel.gamma * (1 - values**2)
    bases = kernel.gamma * (rows @ vectors.T) + kernel.coef0
    return np.asarray(kernel.gamma * kernel.degree * bases ** max(kernel.degree - 1, 0))
