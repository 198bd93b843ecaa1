"""Sums of kernel values against a fixed set of vectors: what predictions, checks and explanations are made of."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solver.arrays import Floats, Ints
from solver.engine.panels import pack
from solver.engine.product import Outputs, multiply_many, multiply_new
from solver.engine.rows import LOOK_UP, Layout, Source
from solver.engine.simd import REGISTER_BYTES
from solver.engine.tiles import TILE_ROWS
from solver.layout import encode, look_up_rows
from solver.threads import allowance, parallel_map

_WORK_FOR_A_THREAD = 2e7  # multiplications that outlast waking one
_WORK_IN_A_RUN = 4e8
_VALUES_IN_A_RUN = 500_000
_LANES_IN_A_SUM = 64  # for each register of outputs: they are summed in the kernel's precision, so only briefly


class Expansion:
    def __init__(self, source: Source, which: Ints, layout: Layout, cost: float, dtype: Any) -> None:
        self.layout, self.dtype, self.size = layout, dtype, len(which)
        self._nothing = np.empty(0, dtype)
        if layout.form.function == LOOK_UP:  # a vector is then just a column number
            self._panels = pack(look_up_rows(np.empty((0, 0))), which, self._nothing)
        else:
            self._panels = pack(encode(source, which, layout, dtype), np.arange(len(which)), self._nothing)
        self._padded = len(self._panels.offsets)
        self._row_work = cost * self._padded + 20 * len(layout.centre)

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
        longest = _LANES_IN_A_SUM * padded.shape[1] // register
        ends = np.union1d(group_ends[group_ends > 0], np.arange(longest, self.size, longest))
        return Outputs(padded, ends, targets[group_ends.searchsorted(ends)])

    def sums(self, source: Source, which: Ints, coef: NDArray[Any] | Outputs, outputs: int = 1) -> Floats:
        """(rows, outputs)."""
        sums = np.zeros((len(which), outputs))

        def add(run: slice) -> None:
            if isinstance(coef, Outputs):
                multiply_many(source, which[run], self.layout, self._panels, coef, sums[run])
            else:
                multiply_new(source, which[run], self.layout, self._panels, coef, sums[run].ravel(), self._nothing)

        self._in_runs(len(which), add)
        return sums

    def values(self, source: Source, which: Ints) -> NDArray[Any]:
        """(rows, vectors)."""
        matrix = np.empty((len(which), self._padded), self.dtype)

        def fill(run: slice) -> None:
            multiply_new(source, which[run], self.layout, self._panels, self._nothing, np.empty(0), matrix[run].ravel())

        self._in_runs(len(which), fill)
        return matrix[:, : self.size]

    def _in_runs(self, count: int, work: Callable[[slice], None]) -> None:
        """Rows are encoded a run at a time, so memory stays flat, and runs are shared among threads."""
        total = count * self._row_work
        if total < _WORK_FOR_A_THREAD:
            work(slice(None))
            return
        runs = int(max(4 * allowance(), total // _WORK_IN_A_RUN, count * len(self.layout.centre) // _VALUES_IN_A_RUN))
        size = -(-count // (runs * TILE_ROWS)) * TILE_ROWS
        parallel_map(work, [slice(first, first + size) for first in range(0, count, size)])
