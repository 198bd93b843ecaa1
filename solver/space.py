"""The training rows under a kernel, shared by all the problems of one fit."""

import threading
from typing import Any

import numpy as np

from solver.arrays import Floats, Ints, Matrix, as_dense
from solver.engine.rows import Rows
from solver.errors import SolverError
from solver.expansion import Expansion
from solver.kernels import check_precomputed, of_dot_products, resolve
from solver.layout import Columns, encode, lay_out, look_up_layout, look_up_rows, source_of
from solver.spec import DETECTORS, Kernel, Spec

_VECTORS_AT_ONCE = 4096


class Space:
    def __init__(self, spec: Spec, matrix: Matrix, kept: Ints, weight: Floats) -> None:
        """Only the rows `kept`, which have these weights, shape gamma and the layout."""
        self.matrix = as_dense(matrix) if spec.kernel == "precomputed" else matrix
        self.source = source_of(self.matrix)
        self._kept = kept
        self._rows: dict[Any, Rows] = {}
        if spec.kernel == "precomputed":
            check_precomputed(self.matrix)
            self.kernel = Kernel("precomputed")
            self.layout, self.cost = look_up_layout(len(self.matrix))
            self._rows[np.float64] = look_up_rows(self.matrix)
        else:
            self.columns = Columns.of(self.source, kept, weight, matrix.shape[1])
            self.kernel = resolve(spec, self.columns)
            # A free intercept absorbs a shift of a linear model's rows.
            centred = spec.kernel == "linear" and spec.type not in DETECTORS and spec.intercept_scaling is None
            self.layout, self.cost = lay_out(self.kernel, self.columns, centred)
        self._lock = threading.RLock()
        self._noise: Floats | None = None
        self.scratch = threading.local()

    def rows(self, dtype: Any) -> Rows:
        with self._lock:
            if dtype not in self._rows:
                self._rows[dtype] = encode(self.source, np.arange(self.matrix.shape[0]), self.layout, dtype)
            return self._rows[dtype]

    def expansion(self, vectors: Ints, dtype: Any) -> Expansion:
        return Expansion(self.source, vectors, self.layout, self.cost, dtype)

    def exact_product(self, which: Ints, vectors: Ints, coef: Floats) -> Floats:
        """K(which, vectors) @ coef, in float64."""
        sums = np.zeros(len(which))
        for first in range(0, len(vectors), _VECTORS_AT_ONCE):
            part = slice(first, first + _VECTORS_AT_ONCE)
            expansion = self.expansion(vectors[part], np.float64)
            sums += expansion.sums(self.source, which, expansion.single(coef[part]))[:, 0]
        return sums

    def noise(self, dtype: Any) -> Floats:
        """For each row, about how many units of rounding one of its kernel values can be off by."""
        with self._lock:
            if self._noise is None:
                self._noise = self._estimate_noise(self.rows(dtype))
            return self._noise

    def _estimate_noise(self, rows: Rows) -> Floats:
        kernel, form, norms = self.kernel, self.layout.form, rows.norms
        if kernel.name == "precomputed":
            return np.full(len(norms), np.abs(self.matrix.diagonal()).max())
        summing = 1 + np.sqrt(self.cost) / 4
        if kernel.by_distance:  # only rows that lie near count, and their norms are alike
            expanded = -rows.offsets.astype(np.float64)
            return np.asarray(2 + 2 * summing * expanded + (np.sqrt(norms) + summing if form.by_differences else 0))
        dots = np.sqrt(norms) * np.sqrt(norms[self._kept].max()) + abs(form.coef0)
        if kernel.name != "poly":
            return np.asarray(2 * (kernel.name == "sigmoid") + summing * dots)
        largest = of_dot_products(Kernel("poly", degree=kernel.degree), dots)
        if not largest[self._kept].max() < 1e150:
            raise SolverError(
                "kernel_overflow",
                f"The polynomial kernel of degree {kernel.degree} overflows on these values. "
                "Scale the features, or lower degree or gamma.",
            )
        return np.asarray(summing * max(kernel.degree, 1) * largest)

    def variance(self, which: Ints) -> float:
        """Of some of these rows, in the kernel's feature space."""
        sample = which[:: max(1, len(which) // 64)].copy()
        values = self.expansion(sample, np.float64).values(self.source, sample)
        return abs(float(values.diagonal().mean() - values.mean()))
