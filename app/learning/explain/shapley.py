"""Shapley values by walks: from a typical row to the explained one, changing one column at each step.

A column's share is the mean change of the output at its step. The changes along a walk add up to the whole
difference, so the shares do too, however few the walks. Each order is also walked backwards, which makes the shares
exact wherever columns interact only in pairs. The walks are the same for every row, so a row's shares depend neither
on chance nor on its batch.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from solver.arrays import Floats, Ints, Matrix

STEPS = 768  # for each row, unless the columns are so many that one order takes more
FEWEST_STARTS, MOST_STARTS = 16, 64
BATCH_VALUES = 1_000_000

Function = Callable[[Matrix, Ints], Floats]
"""Rows of features, and for each the number of the explained row that it leads to -> one value for each."""


@dataclass(frozen=True)
class Walks:
    starts: Matrix
    origins: Ints  # for each walk, its row of `starts`
    places: Ints  # (walks, columns): the step at which each column changes

    @classmethod
    def through(cls, typical: Matrix, as_features: Matrix, columns: int) -> "Walks":
        """`as_features` are the `typical` rows as the machine sees them."""
        orders = max(1, STEPS // (2 * columns))
        if 3 * orders >= FEWEST_STARTS:
            orders = int(np.clip(orders, FEWEST_STARTS, MOST_STARTS))
            starts = typical[_representatives(as_features, orders)]
            orders -= orders % starts.shape[0]
        else:
            # A few rows would say more about themselves than about the data, so their mean stands in for them.
            starts = sparse.csr_array(mean_row(typical)[None]) if sparse.issparse(typical) else mean_row(typical)[None]
        forwards = np.random.default_rng(0).permuted(np.tile(np.arange(columns), (orders, 1)), axis=1)
        return cls(
            starts, np.tile(np.arange(orders) % starts.shape[0], 2), np.vstack([forwards, columns - 1 - forwards])
        )

    def shares(self, function: Function, rows: Matrix, owners: Ints, first: Floats, last: Floats) -> Floats:
        """(rows, columns). `first` is each row's output at each start, and `last` that at the row itself."""
        walks, columns = self.places.shape
        shares = np.empty((len(last), columns))
        size = max(1, BATCH_VALUES // self.places.size)
        for begin in range(0, len(last), size):
            part = slice(begin, begin + size)
            path = np.empty((len(last[part]), walks, columns + 1))
            path[..., 0], path[..., -1] = first[part, self.origins], last[part, None]
            between = path[..., 1:-1]
            for batch in batches(between.size, rows, self.starts):
                row, walk, step = np.unravel_index(batch, between.shape)
                changed = self.places[walk] <= step[:, None]
                mixed = mix(changed, owners, rows[begin + row], self.starts[self.origins[walk]])
                between[row, walk, step] = function(mixed, begin + row)
            shares[part] = np.take_along_axis(np.diff(path), self.places[None], axis=2).mean(axis=1)
        return shares


def mix(changed: NDArray[np.bool_], owners: Ints, new: Any, old: Any) -> Matrix:
    """Rows with the features of the `changed` columns from `new`, and the others from `old`."""
    if not sparse.issparse(new):
        return np.where(changed[:, owners], new, old)
    return _keep(changed, owners, new) + _keep(~changed, owners, old)


def batches(count: int, *sources: Matrix) -> Iterator[Ints]:
    """The numbers below `count`, in runs short enough that as many mixed rows take little memory."""
    size = max(1, BATCH_VALUES // (1 + sum(rows.size // rows.shape[0] for rows in sources)))
    return (np.arange(start, min(count, start + size)) for start in range(0, count, size))


def mean_row(rows: Matrix) -> Floats:
    return np.asarray(rows.mean(axis=0)).ravel()


def gram(rows: Any) -> Floats:
    """The dot products of the rows, each taken from their mean."""
    if not sparse.issparse(rows):
        centred = rows - rows.mean(axis=0)
        return np.asarray(centred @ centred.T)
    return _double_centred((rows @ rows.T).toarray())


def _keep(wanted: NDArray[np.bool_], owners: Ints, rows: Any) -> Any:
    kept = wanted[np.repeat(np.arange(rows.shape[0]), np.diff(rows.indptr)), owners[rows.indices]]
    return sparse.csr_array((rows.data * kept, rows.indices, rows.indptr), shape=rows.shape)


def _representatives(rows: Matrix, count: int) -> list[int]:
    """Kernel herding: each row is the one that brings the chosen ones' distribution closest to that of them all."""
    products = gram(rows)
    distances = products.diagonal()[:, None] + products.diagonal() - 2 * products
    alike = _double_centred(np.exp(-2 * np.abs(distances) / (np.abs(distances).mean() or 1.0)))
    cost, chosen = alike.diagonal().copy(), []
    for _ in range(min(count, len(cost))):
        chosen.append(int(cost.argmin()))
        cost += 2 * alike[chosen[-1]]
        cost[chosen[-1]] = np.inf
    return chosen


def _double_centred(square: Floats) -> Floats:
    return np.asarray(square - square.mean(axis=0) - square.mean(axis=1)[:, None] + square.mean())
