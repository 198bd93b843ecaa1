"""The arrays that cross the solver's boundary."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Matrix: TypeAlias = Any  # rows by features: a NumPy array or a SciPy CSR matrix, which has no type stubs


def frozen(array: Any, dtype: type[np.generic]) -> NDArray[Any]:
    """A read-only view in C order. numba compiles anew for each mix of flags, so users' arrays all get the same."""
    view = np.ascontiguousarray(array, dtype).view()
    if not view.flags.aligned:
        view = view.copy()
    view.setflags(write=False)
    return view


def as_matrix(matrix: Any) -> Matrix:
    """Float64 in C order, or CSR with sorted indices and no repeats. The argument is never changed."""
    if not hasattr(matrix, "tocsr"):
        return np.ascontiguousarray(matrix, np.float64)
    matrix = matrix.tocsr().astype(np.float64, copy=False)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return matrix


def as_dense(matrix: Matrix) -> Floats:
    return matrix if isinstance(matrix, np.ndarray) else np.asarray(matrix.toarray())
