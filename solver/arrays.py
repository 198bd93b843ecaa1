"""Names for the arrays that cross the solver's boundary."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Matrix: TypeAlias = Any  # rows by features: a NumPy array or a SciPy CSR matrix, which has no type stubs
