"""What a model keeps of its data, so that it can be explained and plotted after the dataset is gone."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.learning.card import Card
from app.tables import Table
from solver.arrays import Floats, Ints


@dataclass(frozen=True)
class Sample:
    """Training rows drawn at random, in file order. `y` holds class indices, or targets in their own units."""

    table: Table
    rows: Ints  # their numbers in the uploaded table, as in `Machine.support`
    y: NDArray[Any] | None = None

    def suits(self, card: Card) -> bool:
        count = len(self.table)
        return count > 0 and self.rows.shape == (count,) and _are_targets(self.y, count, card)


@dataclass(frozen=True)
class HeldOut:
    """Validation's answers for rows that the answering machine was not fitted to."""

    predicted: NDArray[Any]  # class indices, targets in their own units, or anomaly scores
    truth: NDArray[Any] | None = None
    probabilities: Floats | None = None  # for every classifier, also one that does not serve them

    def suits(self, card: Card) -> bool:
        count = self.predicted.size
        if card.task == "anomaly":
            return count > 0 and self.predicted.ndim == 1
        shape = None if self.probabilities is None else self.probabilities.shape
        return (
            count > 0
            and _are_targets(self.truth, count, card)
            and _are_targets(self.predicted, count, card)
            and shape == (None if card.classes is None else (count, len(card.classes)))
        )


def _are_targets(values: NDArray[Any] | None, count: int, card: Card) -> bool:
    if values is None:
        return card.task == "anomaly"
    indices = values.dtype.kind == "i" and bool(np.isin(values, range(len(card.classes or ()))).all())
    return values.shape == (count,) and (card.classes is None or indices)
