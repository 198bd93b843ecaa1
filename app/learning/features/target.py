"""Between a target column and what the solver sees: class indices, or scaled numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.errors import Invalid
from app.learning.features.scalars import Scale, fit_scaling
from app.tables import Field, Table, retype
from app.tables.spelling import spell
from app.tables.table import objects
from solver.arrays import Floats, Ints

Label = bool | int | float | str
MISSING, UNKNOWN = -1, -2


@dataclass(frozen=True)
class Classes:
    """The labels, exactly as they were uploaded, in sorted order."""

    labels: tuple[Label, ...]

    @classmethod
    def fit(cls, table: Table, name: str) -> "Classes":
        labels, _ = _distinct(table, name)
        return cls(tuple(sorted(labels) if name in table.levels else labels))

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def _field(self) -> Field:
        return Field("label", "category", levels=tuple(map(spell, self.labels)))

    @cached_property
    def _objects(self) -> NDArray[np.object_]:
        return objects(self.labels)

    def index_of(self, label: Label) -> int | None:
        """Matches as categories do, so that `"1"`, `"+1"` and `1.0` all find the label 1."""
        return self._field.code_of(spell(label))

    def encode(self, table: Table, name: str) -> Ints:
        labels, rows = _distinct(table, name)
        indices = [UNKNOWN if index is None else index for index in map(self.index_of, labels)]
        return np.array([*indices, MISSING], dtype=np.int64)[rows]

    def decode(self, indices: Sequence[int] | NDArray[Any]) -> list[Label]:
        return list(self._objects[indices].tolist())


@dataclass(frozen=True)
class TargetScale:
    centre: float = 0.0
    spread: float = 1.0

    @classmethod
    def fit(cls, y: Floats, weight: Floats | None = None, scale: Scale = "standard") -> "TargetScale":
        if scale == "none":
            return cls()
        _, shift, factor = fit_scaling(y[:, None], np.ones(len(y)) if weight is None else weight, "standard")
        return cls(float(shift[0]), float(1 / factor[0]))

    def encode(self, y: Floats) -> Floats:
        return (y - self.centre) / self.spread

    def decode(self, scaled: Floats) -> Floats:
        return scaled * self.spread + self.centre


def target_numbers(table: Table, name: str) -> Floats:
    """A column as numbers, NaN where it has none; a value that is not a number is refused by row."""
    return retype(table.select([name]), {name: "number"}).numbers(name)


def _distinct(table: Table, name: str) -> tuple[list[Label], NDArray[np.intp]]:
    """A column's distinct values, and which of them each row holds: -1 for none."""
    column = table.column(name)
    if column.field.type == "vector":
        raise Invalid("bad_target", f"Column {name!r} holds vectors, so it cannot be a target. Name another.")
    present = np.flatnonzero(~np.isnan(column.values))
    keys = column.values[present]
    if column.originals is not None and len(keys) and np.abs(keys).max() >= 2**53:
        keys = np.array([int(v) if column.field.whole else v for v in column.originals[present]], dtype=object)
    rows = np.full(len(table), -1)
    _, first, rows[present] = np.unique(keys, return_index=True, return_inverse=True)
    return table.take(present[first]).values(name), rows
