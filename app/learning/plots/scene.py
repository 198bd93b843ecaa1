"""A model's known rows, and its answers along any of its number columns."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from app.errors import Invalid
from app.learning.explain import Explainer
from app.learning.explain.explainer import MOST_POSITIONS
from app.learning.explain.known_rows import known_rows
from app.learning.model import Model
from app.tables import Table
from app.tables.spelling import listing, name_key
from solver.arrays import Floats, Matrix

_PADDING = 0.06


@dataclass(frozen=True)
class Number:
    """A number column, or one position of a vector."""

    name: str
    input: str
    position: int | None = None


def numbers_of(model: Model) -> dict[str, Number]:
    numbers = []
    for field in model.pipeline.schema.fields if model.machine.kernel.name != "precomputed" else ():
        if field.used and field.type == "number":
            numbers.append(Number(field.name, field.name))
        elif field.used and field.type == "vector" and field.width <= MOST_POSITIONS:
            numbers += [Number(f"{field.name}[{field.first_index + at}]", field.name, at) for at in range(field.width)]
    return {number.name: number for number in numbers}


class Scene:
    def __init__(self, explainer: Explainer) -> None:
        self.explainer, self.model = explainer, explainer.model
        self.sample = known_rows(self.model)
        self.numbers = numbers_of(self.model)
        self.is_support: NDArray[np.bool_] = np.isin(self.sample.rows, self.model.machine.support)
        self.columns = sum(field.width for field in self.model.pipeline.schema.fields if field.used)

    @cached_property
    def features(self) -> Matrix:
        return self.model.pipeline.transform(self.sample.table)[0]

    @cached_property
    def importance(self) -> dict[str, float]:
        """Of each number, largest first."""
        found = self.explainer.importance
        shares = found.positions or found.importance
        return {name: shares.get(name, 0.0) for name in sorted(self.numbers, key=lambda name: -shares.get(name, 0.0))}

    @property
    def caption(self) -> str:
        """Which rows are drawn."""
        shown, trained = len(self.sample.table), self.model.card.fit.rows
        if self.model.sample is None:
            return "The points are the model's support vectors."
        return f"{shown:,} of {trained:,} training rows are shown." if trained and shown < trained else ""

    def number(self, name: str) -> Number:
        alike = [own for own in self.numbers if name_key(own) == name_key(name)]
        if name not in self.numbers and len(alike) != 1:
            choices = f"Choose among {listing(list(self.numbers))}" if self.numbers else "It has none: leave it out"
            raise Invalid("unknown_column", f"{name[:200]!r} is no number column that the model uses. {choices}.")
        return self.numbers[name if name in self.numbers else alike[0]]

    def values(self, number: Number) -> Floats:
        if number.position is None:
            return self.sample.table.numbers(number.input)
        return _dense(self.sample.table.vectors[number.input][:, [number.position]])[:, 0]

    def span(self, number: Number, points: int) -> Floats:
        """Even steps over a column's values and a little beyond."""
        return span(self.values(number), points)

    def rows_at(self, values: dict[Number, Floats]) -> Table:
        """Rows with these values, and in every other column the median or the commonest category."""
        table, count = self.sample.table, len(next(iter(values.values())))
        typical = [_typical(table.numbers(field.name), field.type) for field in table.schema.scalars]
        cells = np.tile(np.array(typical, np.float64), (count, 1))
        vectors: dict[str, Any] = {}
        for name, block in table.vectors.items():
            if block.shape[1] > MOST_POSITIONS and sparse.issparse(block):
                vectors[name] = sparse.csr_array((count, block.shape[1]))
            else:
                vectors[name] = np.tile([_typical(column, "number") for column in _dense(block).T], (count, 1))
        for number, column in values.items():
            if number.position is None:
                cells[:, table.schema.positions[number.input]] = column
            else:
                vectors[number.input][:, number.position] = column
        return replace(table, cells=cells, vectors=vectors, originals={})


def span(values: Floats, points: int) -> Floats:
    least, greatest = np.nan_to_num([np.fmin.reduce(values), np.fmax.reduce(values)])
    padding = _PADDING * (greatest - least) or 0.1 * abs(least) or 1.0
    return np.linspace(least - padding, greatest + padding, points)


def _typical(values: Floats, kind: str) -> float:
    present = values[~np.isnan(values)]
    if not len(present) or kind == "text":
        return np.nan
    return float(
        np.bincount(present.astype(np.intp)).argmax() if kind in ("category", "boolean") else np.median(present)
    )


def _dense(block: Any) -> Floats:
    return np.asarray(block.toarray() if sparse.issparse(block) else block)
