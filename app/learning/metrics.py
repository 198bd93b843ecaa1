"""The usual metrics, with row weights. They are plain NumPy because a search computes them thousands of times."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.learning.card import Card, Metrics
from solver.arrays import Floats

LOWER_IS_BETTER = ("log_loss", "rmse", "mae", "false_alarm_rate")
LEAST_PROBABILITY = 1e-15


@dataclass(frozen=True)
class Answers:
    """What a model said of some rows, beside the truth. Without `classes`, both are numbers."""

    truth: NDArray[Any]
    predicted: NDArray[Any]
    weight: Floats
    classes: int = 0
    probabilities: Floats | None = None
    scores: Floats | None = None  # (rows, classes): what ranks the rows where there are no probabilities

    def take(self, rows: NDArray[Any]) -> "Answers":
        probabilities, scores = (None if given is None else given[rows] for given in (self.probabilities, self.scores))
        return Answers(self.truth[rows], self.predicted[rows], self.weight[rows], self.classes, probabilities, scores)

    def baseline(self) -> "Answers":
        """The answers of a model that knows only the mean, or how common each class is."""
        rows = len(self.truth)
        if not self.classes:
            return Answers(self.truth, np.full(rows, self.mean(self.truth)), self.weight)
        shares = np.bincount(self.truth, self.weight, self.classes) / self.weight.sum()
        everywhere = np.broadcast_to(shares, (rows, self.classes))
        return Answers(self.truth, np.full(rows, shares.argmax()), self.weight, self.classes, everywhere)

    def mean(self, values: NDArray[Any]) -> float:
        return float(self.weight @ values / self.weight.sum())

    def losses(self) -> Floats:
        """Each row's log loss, or its squared error."""
        if self.probabilities is None:
            return np.asarray((self.truth - self.predicted) ** 2 if not self.classes else self.truth != self.predicted)
        own = self.probabilities[np.arange(len(self.truth)), self.truth]
        return np.asarray(-np.log(np.maximum(own, LEAST_PROBABILITY)))

    def confusion(self, weight: Floats | None = None) -> NDArray[Any]:
        cells = np.bincount(self.truth * self.classes + self.predicted, weight, self.classes**2)
        return cells.reshape(self.classes, self.classes)

    @cached_property
    def tallies(self) -> tuple[Floats, Floats, Floats]:
        """For each class: the weight of its rows that were found, of its rows, and of the rows given its label."""
        matrix = self.confusion(self.weight)
        return matrix.diagonal(), matrix.sum(axis=1), matrix.sum(axis=0)

    def metric(self, name: str) -> float | None:
        value = (REGRESSION | CLASSIFICATION)[name](self)
        return None if value is None or not np.isfinite(value) else float(value)

    def metrics(self) -> Metrics:
        return {name: self.metric(name) for name in metric_names(self.classes)}


def metric_names(classes: int) -> list[str]:
    return list(CLASSIFICATION if classes else REGRESSION)


def headline(card: Card) -> tuple[str, bool]:
    """The metric that best sums a model up, and whether higher is better."""
    asked = (card.request or {}).get("metric")
    name = str(asked or {"classification": "accuracy", "regression": "r2", "anomaly": "roc_auc"}[card.task])
    return name, name not in LOWER_IS_BETTER


def roc_auc(positive: NDArray[np.bool_], scores: Floats, weight: Floats) -> float | None:
    hits, misses = _by_falling_score(positive, scores, weight)
    pairs = hits.sum() * misses.sum()
    return float(misses @ (np.cumsum(hits) - hits / 2) / pairs) if pairs else None


def average_precision(positive: NDArray[np.bool_], scores: Floats, weight: Floats) -> float | None:
    hits, misses = _by_falling_score(positive, scores, weight)
    return float(hits @ (np.cumsum(hits) / np.cumsum(hits + misses)) / hits.sum()) if hits.any() else None


def _by_falling_score(positive: NDArray[np.bool_], scores: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """The weight of the positive and of the other rows at each distinct score."""
    _, ranks = np.unique(-scores, return_inverse=True)
    return np.asarray(np.bincount(ranks, weight * positive), float), np.asarray(
        np.bincount(ranks, weight * ~positive), float
    )


def _ranking(answers: Answers, measure: Callable[[NDArray[np.bool_], Floats, Floats], float | None]) -> float | None:
    """For `classes[1]` of two, else the mean over each class against the rest."""
    scores = answers.scores if answers.probabilities is None else answers.probabilities
    if scores is None:
        return None
    judged = [1] if answers.classes == 2 else range(answers.classes)
    values = [measure(answers.truth == own, scores[:, own], answers.weight) for own in judged]
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if known else None


def _share_found(answers: Answers, of_true: float, macro: bool = False) -> float | None:
    """Recall where `of_true` is 1, precision where it is 0, and F1 half way."""
    found, true, said = answers.tallies
    total = of_true * true + (1 - of_true) * said
    shares = np.divide(found, total, out=np.zeros(answers.classes), where=total > 0)
    return float(shares[true + said > 0].mean() if macro or answers.classes > 2 else shares[1])


def _balanced_accuracy(answers: Answers) -> float:
    found, true, _ = answers.tallies
    return float(np.mean(found[true > 0] / true[true > 0]))


def _r2(answers: Answers) -> float | None:
    if np.ptp(answers.truth) == 0:
        return None
    return 1 - answers.mean(answers.losses()) / answers.mean(answers.baseline().losses())


CLASSIFICATION: dict[str, Callable[[Answers], float | None]] = {
    "accuracy": lambda answers: answers.mean(answers.truth == answers.predicted),
    "balanced_accuracy": _balanced_accuracy,
    "precision": lambda answers: _share_found(answers, 0),
    "recall": lambda answers: _share_found(answers, 1),
    "f1": lambda answers: _share_found(answers, 0.5),
    "f1_macro": lambda answers: _share_found(answers, 0.5, macro=True),
    "roc_auc": lambda answers: _ranking(answers, roc_auc),
    "average_precision": lambda answers: _ranking(answers, average_precision),
    "log_loss": lambda answers: None if answers.probabilities is None else answers.mean(answers.losses()),
}
REGRESSION: dict[str, Callable[[Answers], float | None]] = {
    "r2": _r2,
    "rmse": lambda answers: answers.mean(answers.losses()) ** 0.5,
    "mae": lambda answers: answers.mean(np.abs(answers.truth - answers.predicted)),
}
