"""How a matrix is laid out for a kernel. It follows from the values, however they arrived."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from solver.arrays import Floats, Ints, Matrix, frozen
from solver.engine import rows as engine
from solver.engine.rows import Form, Layout, Rows, Source
from solver.errors import SolverError
from solver.spec import Kernel

# A stored nonzero costs about 2.5 dense features in a panel, and a panel beats lists by feature down to a fill of 8%.
DENSE_FILL = 0.35
COMMON_FILL = 0.08
SPARSE_COST = 2.5
NARROW = 128
_FUNCTION_COST = 14
_LOG2_E = 1 / math.log(2)
_FUNCTIONS = {
    "linear": engine.IDENTITY,
    "poly": engine.POWER,
    "sigmoid": engine.TANH,
    "rbf": engine.GAUSSIAN,
    "exponential": engine.EXPONENTIAL,
    "precomputed": engine.LOOK_UP,
}
_NOT_SPARSE = frozen([], np.int64), frozen([], np.int32), frozen([], np.float64)
_NOT_DENSE = frozen([[]], np.float64)


def source_of(matrix: Matrix) -> Source:
    if isinstance(matrix, np.ndarray):
        return Source(frozen(matrix, np.float64), *_NOT_SPARSE)
    starts, features = frozen(matrix.indptr, np.int64), frozen(matrix.indices, np.int32)
    return Source(_NOT_DENSE, starts, features, frozen(matrix.data, np.float64))


@dataclass(frozen=True)
class Columns:
    """Each feature's share of nonzeros, mean and variance."""

    fill: Floats
    mean: Floats
    variance: Floats

    @classmethod
    def of(cls, source: Source, which: Ints, weight: Floats, width: int) -> "Columns":
        columns = cls(*engine.column_moments(source, which, weight, width))
        if len(which) and not math.isfinite(columns.variance.sum()):
            feature = int(np.argmax(~np.isfinite(columns.variance)))
            raise SolverError(
                "not_finite", f"Feature {feature} holds NaN, infinity or a value too large to square. Mend or scale it."
            )
        return columns

    def overall_variance(self) -> float:
        """Of all the entries together."""
        deviations = self.mean - self.mean.sum() / len(self.mean)
        return float((self.variance.sum() + deviations @ deviations) / len(self.mean))


def lay_out(kernel: Kernel, columns: Columns, centred: bool) -> tuple[Layout, float]:
    """The layout, and what one kernel value costs with it, in multiplications. `centred` allows a shift."""
    fill, width = columns.fill, len(columns.fill)
    scale = _scale(kernel)
    dense = fill >= DENSE_FILL
    n_dense = int(np.count_nonzero(dense))
    cost = n_dense + SPARSE_COST * float(fill @ ~dense) + 4
    if n_dense == width or (cost > 0.9 * width and fill.sum() >= DENSE_FILL * width):
        order, cost, n_dense, n_common, n_rare = np.arange(width), width, width, 0, 0
    else:
        seen = fill > 0
        common = seen if np.count_nonzero(seen) <= NARROW else fill >= COMMON_FILL
        parts = [np.flatnonzero(part) for part in (dense, common & ~dense, seen & ~common, ~seen)]
        order, n_common, n_rare = np.concatenate(parts), len(parts[1]), len(parts[2])
        rare = fill[parts[2]]
        cost += 60 * float(rare @ rare) - SPARSE_COST * float(rare.sum()) + (8 if n_rare else 0)
    place = np.empty(width, np.int32)
    place[order] = np.arange(width)
    centre = columns.mean[order[:n_dense]] if centred or kernel.by_distance else np.zeros(n_dense)
    spread = scale**2 * float(columns.variance[order[:n_dense]].sum())
    by_differences = kernel.name == "exponential" or (kernel.name == "rbf" and spread > max(16, n_dense))
    coef0 = float(kernel.coef0) if kernel.name in ("poly", "sigmoid") else 0.0
    function = _FUNCTIONS[kernel.name]
    form = Form(function, int(kernel.degree), coef0, kernel.by_distance, by_differences, n_dense, n_common, n_rare)
    return Layout(form, scale, order, place, centre), float(cost + _FUNCTION_COST)


def look_up_layout(width: int) -> tuple[Layout, float]:
    """For a precomputed kernel, whose rows stay as they are."""
    form = Form(engine.LOOK_UP, 1, 0.0, False, False, width, 0, 0)
    return Layout(form, 1.0, np.arange(width), np.arange(width, dtype=np.int32), np.zeros(width)), 60.0


def _scale(kernel: Kernel) -> float:
    """Gamma goes into the rows, and so does the change of base from e to 2."""
    if kernel.name == "linear":
        return 1.0
    if kernel.name == "exponential":
        return kernel.gamma * _LOG2_E
    return math.sqrt(kernel.gamma * (_LOG2_E if kernel.name == "rbf" else 1))


def encode(source: Source, which: Ints, layout: Layout, dtype: Any) -> Rows:
    return engine.encode(source, which, layout, np.empty(0, dtype))


def look_up_rows(matrix: Floats) -> Rows:
    """A whole precomputed kernel, which is too large to copy."""
    count, values = len(matrix), np.require(matrix, requirements=["C", "A", "W"])
    starts, form = np.zeros(count + 1, np.int64), look_up_layout(0)[0].form
    return Rows(form, values, starts, starts[:-1], np.empty(0, np.int32), np.empty(0), np.zeros(count), np.zeros(count))
