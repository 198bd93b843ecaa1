"""Sums of kernel values against a fixed set of vectors: what predictions, checks and explanations are made of."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solver.arrays import Floats, Ints
from solver.engine.panels import pack
from solver.engine.product import Outputs, Product, multiply, multiply_many
from solver.engine.rows import LOOK_UP, Layout, Rows, Source
from solver.engine.simd import REGISTER_BYTES
from solver.engine.tiles import TILE_ROWS
from solver.layout import encode
from solver.threads import allowance, parallel_map

_WORK_FOR_A_THREAD = 2e7  # multiplications that outlast waking one
_WORK_IN_A_RUN = 4e8
_VALUES_IN_A_RUN = 500_000
_LANES_IN_A_SUM = 256  # of many outputs, which are summed in the kernel's precision


class Expansion:
    def __init__(self, source: Source, which: Ints, layout: Layout, cost: float, dtype: Any) -> None:
        self.layout, self.dtype, self.size = layout, dtype, len(which)
        if layout.form.function == LOOK_UP:  # a vector is then just a column number
            self._panels = pack(encode(source, which[:0], layout, dtype), which[:0])
            padded = -(-len(which) // 64) * 64
            self._panels = self._panels._replace(which=which, offsets=np.zeros(padded))
        else:
            self._panels = pack(encode(source, which, layout, dtype), np.arange(len(which)))
        self._padded = len(self._panels.offsets)
        self._row_work = cost * self._padded + 20 * len(layout.centre)
        self._nothing = np.empty(0, dtype)

    def single(self, coef: Floats) -> NDArray[Any]:
        """Coefficients for `sums` with one output."""
        padded = np.zeros(self._padded, self.dtype)
        padded[: self.size] = coef
        return padded

    def grouped(self, coef: Floats, counts: Ints, targets: Ints) -> Outputs:
        """Coefficients for `sums` with many. coef[slot, vector] feeds the output targets[the vector's group, slot]."""
        register = REGISTER_BYTES // self._nothing.itemsize
        padded = np.zeros((self.size, -(-len(coef) // register) * register), self.dtype)
        padded[:, : len(coef)] = coef.T
        group_ends = np.cumsum(counts)
        ends = np.union1d(group_ends[group_ends > 0], np.arange(_LANES_IN_A_SUM, self.size, _LANES_IN_A_SUM))
        return Outputs(padded, ends, targets[group_ends.searchsorted(ends)])

    def sums(self, source: Source, which: Ints, coef: NDArray[Any] | Outputs, outputs: int = 1) -> Floats:
        """(rows, outputs)."""
        sums = np.zeros((len(which), outputs))

        def add(rows: Rows, positions: Ints, run: slice) -> None:
            if isinstance(coef, Outputs):
                multiply_many(rows, positions, self._panels, coef, sums[run])
            else:
                self._multiply(rows, positions, coef, sums[run].reshape(-1), self._nothing)

        self._in_runs(source, which, add)
        return sums

    def values(self, source: Source, which: Ints) -> NDArray[Any]:
        """(rows, vectors)."""
        matrix = np.empty((len(which), self._padded), self.dtype)

        def fill(rows: Rows, positions: Ints, run: slice) -> None:
            self._multiply(rows, positions, self._nothing, rows.norms, matrix[run].reshape(-1))

        self._in_runs(source, which, fill)
        return matrix[:, : self.size]

    def _multiply(self, rows: Rows, positions: Ints, coef: NDArray[Any], sums: Floats, matrix: NDArray[Any]) -> None:
        multiply(Product(rows, positions, self._panels, coef, sums, matrix, positions), np.zeros(1, np.int64), 1)

    def _in_runs(self, source: Source, which: Ints, work: Callable[[Rows, Ints, slice], None]) -> None:
        """Rows are encoded a run at a time, so memory stays flat, and runs are shared among threads."""

        def do(run: slice) -> None:
            own = which[run]
            work(encode(source, own, self.layout, self.dtype), np.arange(len(own)), run)

        count, total = len(which), len(which) * self._row_work
        if total < _WORK_FOR_A_THREAD:
            return do(slice(None))
        width = max(source.dense.shape[1], len(self.layout.centre), 1)
        runs = int(max(4 * allowance(), total // _WORK_IN_A_RUN, count * width // _VALUES_IN_A_RUN))
        size = -(-count // (runs * TILE_ROWS)) * TILE_ROWS
        parallel_map(do, [slice(first, first + size) for first in range(0, count, size)])
        return None
