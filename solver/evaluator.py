"""A machine's support vectors made ready for new rows, in float32 if that proves accurate enough for them."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solver.arrays import Floats, Ints, Matrix, as_dense
from solver.engine.product import Outputs
from solver.engine.rows import IDENTITY
from solver.engine.votes import log_sums
from solver.expansion import Expansion
from solver.layout import Columns, lay_out, look_up_layout, source_of
from solver.spec import Kernel

_FEW_VECTORS = 256  # up to which float64 costs next to nothing
_PROBES = 48
_VALUES_AT_ONCE = 2_000_000


class Evaluator:
    def __init__(
        self, kernel: Kernel, vectors: Matrix, support: Ints, coef: Floats, counts: Ints | None, rounding: float
    ) -> None:
        self._kernel, self._coef, self._counts, self._rounding = kernel, coef, counts, rounding
        self._outputs = len(coef) if counts is None else len(counts) * len(coef) // 2
        self._support = support
        self._source, self._which = source_of(vectors), np.arange(len(support))
        if kernel.name == "precomputed":
            self._layout, self._cost = look_up_layout(len(support))
        else:
            columns = Columns.of(self._source, self._which, np.ones(len(support)), vectors.shape[1])
            self._layout, self._cost = lay_out(kernel, columns, centred=False)

    def sums(self, matrix: Matrix) -> Floats:
        """K(matrix, vectors) @ coef: (rows, outputs)."""
        expansion, coef = self._fastest
        source, which = self._rows(matrix)
        sums = expansion.sums(source, which, coef, self._outputs)
        if expansion.dtype is np.float32 and not self._kernel.by_distance:
            overflowed = np.flatnonzero(~np.isfinite(sums).all(axis=1))
            if len(overflowed):
                expansion, coef = self._exact
                sums[overflowed] = expansion.sums(source, overflowed, coef, self._outputs)
        return sums

    def values(self, matrix: Matrix) -> Floats:
        return self._exact[0].values(*self._rows(matrix))

    def log_sums(self, matrix: Matrix) -> Floats:
        """The logarithm of the one output of a kernel by distance, however small that is."""
        source, which = self._rows(matrix)
        step, logs = max(1, _VALUES_AT_ONCE // len(self._which)), np.empty(len(which))
        for first in range(0, len(which), step):
            exponents = np.ascontiguousarray(self._exponents.values(source, which[first : first + step]))
            if self._kernel.name == "exponential":
                exponents = -np.sqrt(np.maximum(-exponents, 0))
            logs[first : first + step] = log_sums(exponents, np.array(self._coef[0]))
        return logs

    def _rows(self, matrix: Matrix) -> tuple[Any, Ints]:
        if self._kernel.name == "precomputed":
            matrix = as_dense(matrix[:, self._support])
        return source_of(matrix), np.arange(matrix.shape[0])

    @cached_property
    def _exponents(self) -> Expansion:
        layout = self._layout._replace(form=self._layout.form._replace(function=IDENTITY))
        return Expansion(self._source, self._which, layout, self._cost, np.float64)

    @cached_property
    def _exact(self) -> tuple[Expansion, NDArray[Any] | Outputs]:
        return self._prepare(np.float64)

    @cached_property
    def _fastest(self) -> tuple[Expansion, NDArray[Any] | Outputs]:
        """Float32 is tried on some of the support vectors, where kernel values, and so errors, are at their largest."""
        count, form = len(self._which), self._layout.form
        rooted_rounding = self._kernel.name == "exponential" and form.n_common + form.n_rare > 0
        if count <= _FEW_VECTORS or self._kernel.name == "precomputed" or rooted_rounding:
            return self._exact
        probes = self._which[:: count // _PROBES][:_PROBES].copy()
        expansion, coef = self._prepare(np.float32)
        values = Expansion(self._source, probes, self._layout, self._cost, np.float64).values(self._source, self._which)
        with np.errstate(invalid="ignore", over="ignore"):
            error = np.abs(expansion.sums(self._source, probes, coef, self._outputs) - self._weigh(values)).max()
        return (expansion, coef) if 1.5 * error <= self._rounding else self._exact

    def _weigh(self, values: Floats) -> Floats:
        """The outputs from values[vector, row]."""
        sums, (counts, targets) = np.zeros((values.shape[1], self._outputs)), self._groups()
        for end, count, own in zip(np.cumsum(counts), counts, targets, strict=True):
            sums[:, own] += np.einsum("sv,vr->rs", self._coef[:, end - count : end], values[end - count : end])
        return sums

    def _prepare(self, dtype: Any) -> tuple[Expansion, NDArray[Any] | Outputs]:
        expansion = Expansion(self._source, self._which, self._layout, self._cost, dtype)
        with np.errstate(over="ignore"):
            if self._outputs == 1:
                return expansion, expansion.single(self._coef[0])
            return expansion, expansion.grouped(self._coef, *self._groups())

    def _groups(self) -> tuple[Ints, Ints]:
        if self._counts is None:
            return np.array([len(self._which)]), np.arange(self._outputs)[None]
        return self._counts, pair_outputs(len(self._counts))


def pair_outputs(classes: int) -> Ints:
    """[class, slot]: the one-vs-one output that a class's support vectors feed through that row of the coefficients."""
    first, second = np.triu_indices(classes, 1)
    outputs = np.empty((classes, classes - 1), np.int64)
    outputs[first, second - 1] = outputs[second, first] = np.arange(len(first))
    return outputs
