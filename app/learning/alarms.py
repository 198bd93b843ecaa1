"""Anomaly scores to p-values and thresholds, by their rank among the scores of held-out normal rows."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from app.errors import Invalid
from solver.arrays import Floats

DEFAULT_RATE = 0.01
ROUNDING = 1e-6


@dataclass(frozen=True)
class Reference:
    """Held-out scores in rising order, with weights of mean 1."""

    scores: Floats
    weights: Floats

    @classmethod
    def of(cls, scores: Floats, weights: Floats) -> "Reference":
        order = np.argsort(scores)
        # A row that repeats a held-out one must not count as stranger for a difference in rounding.
        return cls((scores + ROUNDING * (np.abs(scores) + ROUNDING))[order], weights[order] / weights.mean())

    @cached_property
    def _p_by_rank(self) -> Floats:
        # The new row counts as one of the reference, which is what makes P(p ≤ rate) ≤ rate hold for few rows too.
        as_strange = np.append(np.cumsum(self.weights[::-1])[::-1], 0.0)
        return np.asarray((1 + as_strange) / (1 + as_strange[0]))

    def p_values(self, scores: Floats) -> Floats:
        return self._p_by_rank[self.scores.searchsorted(scores)]

    def threshold(self, rate: float) -> float:
        """The score above which a row's p-value is at most `rate`."""
        require_rows(rate, len(self.scores))
        above = np.count_nonzero(self._p_by_rank[1:-1] > rate)
        return float(self.scores[above])

    def is_sound(self) -> bool:
        shaped = self.scores.ndim == 1 and self.scores.shape == self.weights.shape and len(self.scores) > 0
        return shaped and bool((np.diff(self.scores) >= 0).all() and (self.weights > 0).all())


def smallest_rate(held_out_rows: int) -> float:
    return 1 / (held_out_rows + 1)


def require_rows(rate: float, held_out_rows: int) -> None:
    if rate < smallest_rate(held_out_rows):
        raise Invalid(
            "too_few_rows",
            f"A false_alarm_rate of {rate:g} needs at least {math.ceil(min(1 / rate, 1e18)) - 1} held-out rows, and "
            f"validation gives {held_out_rows}. Train on more rows, or use a rate above "
            f"{smallest_rate(held_out_rows):.3g}.",
        )
