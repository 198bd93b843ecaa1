"""Features of number, boolean, datetime and category columns: all made by one compiled loop over the cells."""

import math
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from app.tables import Schema
from solver.arrays import Floats
from solver.compiled import compiled

Scale = Literal["standard", "minmax", "none"]

DAY = 86_400.0
CYCLES = {"day": DAY, "week": 7 * DAY, "year": 365.2425 * DAY}
_QUANTILE_CELLS = 2_000_000
_QUANTILE_ROWS = 20_000
_BLOCK_CELLS = 1 << 20


class Operation(IntEnum):
    VALUE = 0  # x
    ASINH = 1  # asinh((x - centre) / spread)
    SINE = 2  # sin(2 pi x / spread)
    COSINE = 3
    EQUALS = 4  # x == centre: one category
    AT_LEAST = 5  # x >= centre: the rare categories, whose codes come last
    IS_MISSING = 6


FEATURE = np.dtype(
    [("source", "i8"), ("operation", "i8")] + [(name, "f8") for name in ("centre", "spread", "fill", "shift", "factor")]
)


def features_of(sources: Any, operation: Operation, **constants: Any) -> NDArray[np.void]:
    features = np.zeros(np.size(sources), FEATURE)
    for name, value in ({"source": sources, "operation": operation, "spread": 1, "factor": 1} | constants).items():
        features[name] = value
    return features


@dataclass(frozen=True)
class ScalarFeatures:
    """Feature j is `(operation(cell[source]) - shift) * factor`; `fill` stands in for the operation on a missing cell.

    `known[position]` counts the categories seen in training. It is infinite for other columns, and NaN for those
    that make no feature.
    """

    features: NDArray[np.void]
    known: Floats

    @classmethod
    def of(cls, schema: Schema, features: NDArray[np.void]) -> "ScalarFeatures":
        counts = np.array([len(field.levels) if field.type == "category" else np.inf for field in schema.scalars])
        return cls(features, np.where(np.isin(np.arange(len(counts)), features["source"]), counts, np.nan))

    def __len__(self) -> int:
        return len(self.features)

    def transform(self, cells: Floats) -> tuple[Floats, NDArray[np.int64] | None]:
        """The features and, if there are any, each column's counts of missing and of unseen values."""
        if not (cells.flags.c_contiguous and cells.flags.writeable):
            cells = np.array(cells, order="C")
        out = np.empty((len(cells), len(self.features)))
        counts = np.zeros((2, len(self.known)), np.int64)
        return out, (counts if _apply(cells, self.features, self.known, out, counts) else None)


@compiled
def _apply(cells: Floats, features: Any, known: Floats, out: Floats, counts: NDArray[np.int64]) -> bool:
    odd = False
    for row in range(len(cells)):
        for position in range(len(known)):
            x = cells[row, position]
            if not x < known[position] and not math.isnan(known[position]):
                counts[0 if math.isnan(x) else 1, position] += 1
                odd = True
        for column in range(len(features)):
            feature = features[column]
            x, operation = cells[row, feature.source], feature.operation
            if math.isnan(x):
                x = feature.fill
            elif operation == Operation.VALUE:
                pass
            elif operation == Operation.EQUALS:
                x = 1.0 if x == feature.centre else 0.0
            elif operation == Operation.ASINH:
                x = math.asinh((x - feature.centre) / feature.spread)
            elif operation == Operation.AT_LEAST:
                x = 1.0 if x >= feature.centre else 0.0
            elif operation == Operation.IS_MISSING:
                x = 0.0
            else:
                angle = 2 * math.pi * (x / feature.spread % 1.0)
                x = math.sin(angle) if operation == Operation.SINE else math.cos(angle)
            out[row, column] = (x - feature.shift) * feature.factor
    return odd


def is_constant(least: Any, greatest: Any) -> Any:
    """Whether values differ by no more than the rounding of their size."""
    return greatest / 2 - least / 2 <= 1e-15 * np.maximum(np.abs(least), np.abs(greatest))


def cycles_in(times: Floats) -> list[float]:
    """The periods that these times cover at least twice over, and within which they vary."""
    times = times[~np.isnan(times)]
    if not len(times):
        return []
    return [period for period in CYCLES.values() if np.ptp(times) >= 2 * period and np.ptp(times % period) > period / 8]


def fit_scaling(values: Floats, weight: Floats, scale: Scale) -> tuple[Floats, Floats, Floats]:
    """Each column's weighted mean, shift and factor, from the values that are not missing."""
    width = values.shape[1]
    least, greatest = np.nan_to_num(np.fmin.reduce(values)), np.nan_to_num(np.fmax.reduce(values))
    middle, reach = least / 2 + greatest / 2, greatest / 2 - least / 2
    flat = is_constant(least, greatest)
    # Sums are taken in units of each column's range, so that neither a large offset nor a huge value spoils them.
    unit = np.where(flat, 1.0, np.maximum(reach, 1e-300))
    step = max(1, _BLOCK_CELLS // max(1, width))
    blocks = [slice(start, start + step) for start in range(0, len(values), step)]
    total, first, second = np.zeros((3, width))
    for rows in blocks:
        block = (values[rows] - middle) / unit
        missing = np.isnan(block)
        block[missing] = 0
        total += weight[rows] @ ~missing
        first += weight[rows] @ block
    total[total == 0] = 1
    mean = middle + first / total * unit
    if scale == "none":
        return mean, np.zeros(width), np.ones(width)
    if scale == "minmax":
        return mean, middle, np.where(flat, 0.0, 1 / unit)
    for rows in blocks:
        block = (values[rows] - middle) / unit - first / total
        block[np.isnan(block)] = 0
        second += weight[rows] @ np.square(block, out=block)
    deviation = np.sqrt(second / total) * unit
    return mean, mean, 1 / np.where(flat | (deviation < 1e-300), np.maximum(1.0, np.abs(mean)), deviation)


def fit_numbers(cells: Floats, sources: list[int], weight: Floats, scale: Scale, reshape: bool) -> NDArray[np.void]:
    values = cells[:, sources]
    features = features_of(sources, Operation.VALUE)
    if reshape and scale != "none" and sources:
        stride = -(-len(values) // min(_QUANTILE_ROWS, max(1000, _QUANTILE_CELLS // len(sources))))
        least, greatest = np.fmin.reduce(values), np.fmax.reduce(values)
        for index, column in enumerate(values.T):
            if bend := _choose_bend(column[::stride], weight[::stride], least[index], greatest[index]):
                centre, spread, low, high = bend
                features[["operation", "centre", "spread"]][index] = (Operation.ASINH, centre, spread)
                # The outliers keep their distance as features, but have no say in the scale of the other rows.
                column[:] = np.arcsinh((column.clip(low, high) - centre) / spread)
    features["fill"], features["shift"], features["factor"] = fit_scaling(values, weight, scale)
    return features


def _choose_bend(values: Floats, weight: Floats, least: float, greatest: float) -> tuple[float, ...] | None:
    """The centre and spread for asinh, and the range of the bulk; None for a column that is better left straight."""
    present = ~np.isnan(values)
    values, weight = values[present], weight[present]
    if not len(values) or ((values == least) | (values == greatest)).all():
        return None
    low, median, high = _quantiles(values, weight, [0.05, 0.5, 0.95])
    away = values != median
    (typical,) = _quantiles(np.abs(values[away] - median), weight[away], [0.5])
    bulk = median - 50 * typical, median + 50 * typical
    if least >= 0 and median > 2 * low and high - median > 2 * (median - low):
        return 0.0, max(low, median / 10), *bulk  # sizes and counts: much like a logarithm
    if max(greatest - median, median - least) > 30 * typical:
        return median, 3 * typical, *bulk
    return None


def _quantiles(values: Floats, weight: Floats, shares: list[float]) -> list[float]:
    order = np.argsort(values)
    running = np.cumsum(weight[order])
    return list(values[order[np.searchsorted(running, running[-1] * np.array(shares))]].tolist())
