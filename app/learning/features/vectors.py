"""Features of vector columns: embeddings, and LIBSVM's sparse blocks."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from app.learning.features.scalars import Scale, fit_scaling
from app.tables import Table
from solver.arrays import Floats, Ints

# A block this narrow, or this full, takes little more room as an array, and is much quicker to use as one.
_NARROW = 32
_FULL = 0.25
_OUT_OF_SCALE = 10


@dataclass(frozen=True)
class DenseVector:
    """`x * factor + offset`, with `fill` in the place of a missing vector."""

    name: str
    factor: Floats
    offset: Floats
    fill: Floats

    def __len__(self) -> int:
        return len(self.factor)

    def transform(self, table: Table) -> tuple[Floats, int]:
        """The features, and how many rows have no vector."""
        block = table.vectors[self.name]
        if not isinstance(block, np.ndarray):
            block = block.toarray()
        missing = np.isnan(block[:, 0])
        if count := np.count_nonzero(missing):
            block = np.where(missing[:, None], self.fill, block)
        out = np.multiply(block, self.factor, order="C")
        out += self.offset
        return out, int(count)


@dataclass(frozen=True)
class SparseVector:
    """`x * factor`, with one factor for all but the listed positions: a very wide block costs only its nonzeros."""

    name: str
    width: int
    shared_factor: float
    positions: Ints
    factors: Floats

    def __len__(self) -> int:
        return self.width

    def factor_at(self, positions: Any) -> Floats:
        found = np.searchsorted(self.positions, positions)
        listed = np.append(self.positions, -1)[found] == positions
        return np.asarray(np.where(listed, np.append(self.factors, 0.0)[found], self.shared_factor))

    def transform(self, table: Table) -> tuple[Any, int]:
        block, missing = table.vectors[self.name], 0
        if isinstance(block, np.ndarray):
            missing = int(np.count_nonzero(np.isnan(block[:, 0])))
            block = sparse.csr_array(np.nan_to_num(block))
        data = block.data * (self.factor_at(block.indices) if len(self.positions) else self.shared_factor)
        return sparse.csr_array((data, block.indices, block.indptr), shape=block.shape), missing


def fit_vector(table: Table, name: str, weight: Floats, scale: Scale) -> DenseVector | SparseVector:
    block = table.vectors[name]
    rows, width = block.shape
    if not sparse.issparse(block):
        return _fit_embedding(name, block, weight, scale)
    filled = weight @ np.diff(block.indptr) / (weight.sum() * width)
    if width > _NARROW and filled < _FULL:
        return _fit_sparse(name, block, weight, scale)
    # These are ordinary columns in LIBSVM's clothes, so each gets its own scale; but zero stays zero.
    values = block.toarray().reshape(rows, width)
    mean, _, factor = fit_scaling(values, weight, scale)
    if scale == "minmax":
        factor = _inverse(np.abs(values).max(axis=0))
    return DenseVector(name, factor, np.zeros(width), mean)


def _fit_embedding(name: str, block: Floats, weight: Floats, scale: Scale) -> DenseVector:
    """One factor for the whole block, which keeps its geometry. It weighs as much as sqrt(width) plain columns."""
    mean, shift, factors = fit_scaling(block, weight, scale)
    factor = 1.0
    if scale == "minmax" and factors.any():
        factor = factors[factors > 0].min()
    elif scale == "standard":
        variance = weight @ np.nansum(np.square(block - mean), axis=1) / weight.sum()
        factor = math.sqrt(math.sqrt(len(mean)) / variance) if variance > 0 else 1.0
    return DenseVector(name, np.full(len(mean), factor), -shift * factor, mean)


def _fit_sparse(name: str, block: Any, weight: Floats, scale: Scale) -> SparseVector:
    width = block.shape[1]
    if scale == "none" or not block.nnz:
        return SparseVector(name, width, 1.0, np.empty(0, np.int64), np.empty(0))
    if width > block.nnz:
        positions, slots = np.unique(block.indices, return_inverse=True)
    else:
        positions, slots = np.arange(width), block.indices
    peaks = np.zeros(len(positions))
    np.maximum.at(peaks, slots, np.abs(block.data))
    typical = float(np.median(peaks[peaks > 0])) if peaks.any() else 1.0
    # Word weights and indicators share one scale. A position far outside it, such as a price among them, gets its own.
    own = peaks != typical if scale == "minmax" else peaks > _OUT_OF_SCALE * typical
    own &= peaks > 0
    return SparseVector(name, width, 1 / typical, positions[own].astype(np.int64), 1 / peaks[own])


def _inverse(sizes: Floats) -> Floats:
    return 1 / np.where(sizes > 0, sizes, 1.0)
