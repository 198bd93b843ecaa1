"""From a spec to a kernel, and what is known of a kernel without its product."""

import numpy as np

from solver.arrays import Floats, Matrix, as_dense
from solver.errors import SolverError
from solver.layout import Columns
from solver.spec import Kernel, Spec

_BAND = 256


def resolve(spec: Spec, columns: Columns) -> Kernel:
    width = len(columns.mean)
    if spec.gamma == "scale":
        variance = columns.overall_variance()
        constant = variance <= 1e-28 * float(columns.mean @ columns.mean) / width  # all that is left is rounding
        gamma = 1.0 if constant else 1 / (width * variance)
    else:
        gamma = 1 / width if spec.gamma == "auto" else float(spec.gamma)
    return Kernel(spec.kernel, gamma, spec.degree, spec.coef0)


def of_dot_products(kernel: Kernel, scaled: Floats) -> Floats:
    """The value of a kernel that is not by distance, from gamma × x·z (or x·z, if it is linear)."""
    if kernel.name == "linear":
        return scaled
    with np.errstate(over="ignore"):
        shifted = scaled + kernel.coef0
        return np.tanh(shifted) if kernel.name == "sigmoid" else shifted**kernel.degree


def self_similarity(kernel: Kernel, matrix: Matrix) -> Floats:
    """K(x, x) for each row."""
    if kernel.by_distance:
        return np.ones(matrix.shape[0])
    if kernel.name == "precomputed":
        return np.array(matrix.diagonal())
    dense = isinstance(matrix, np.ndarray)
    norms = np.einsum("ij,ij->i", matrix, matrix) if dense else np.asarray(matrix.multiply(matrix).sum(axis=1)).ravel()
    return of_dot_products(kernel, norms if kernel.name == "linear" else kernel.gamma * norms)


def check_precomputed(matrix: Matrix) -> None:
    """Refuse a matrix that cannot hold the similarities of the training rows."""
    rows, columns = matrix.shape
    if rows != columns:
        raise SolverError(
            "bad_kernel_matrix",
            f"A precomputed kernel must be a square matrix, and this one is {rows} by {columns}. "
            "Give it one column for each training row.",
        )
    matrix = as_dense(matrix)
    lowest, highest = float(matrix.min()), float(matrix.max())
    if not np.isfinite(lowest + highest):
        raise SolverError("not_finite", "The precomputed kernel holds NaN or infinity. Mend those entries.")
    allowed = 1e-4 * max(-lowest, highest)  # a matrix that was saved as text keeps few digits
    for first in range(0, rows, _BAND):
        differences = np.abs(matrix[first : first + _BAND, first:] - matrix[first:, first : first + _BAND].T)
        if differences.max() > allowed:
            row, column = (first + int(at) for at in np.unravel_index(differences.argmax(), differences.shape))
            raise SolverError(
                "bad_kernel_matrix",
                f"The precomputed kernel is not symmetric: entry ({row}, {column}) is {matrix[row, column]:g}, and "
                f"({column}, {row}) is {matrix[column, row]:g}. Its columns must be its rows, in the same order.",
            )
    if matrix.diagonal().mean() < matrix.mean() - allowed:
        raise SolverError(
            "bad_kernel_matrix",
            "The precomputed matrix looks like distances: its diagonal is below its other entries. "
            "A kernel holds similarities, such as exp(-gamma × distance²).",
        )
