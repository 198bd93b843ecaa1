"""Where a search may go. Each omitted option has a ladder of values, and a move is a few rungs up or down."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from app.learning import budget
from app.learning.options import options_of
from app.learning.problem import Candidate, Problem, Training, variances
from solver.spec import Spec

SEARCHED = ("C", "gamma", "nu", "epsilon", "degree", "coef0")
DISTANCE_KERNELS = ("rbf", "exponential")
WEIGHTINGS = (0, 1, 2, 4, 6)

Move = dict[str, int]


def main_moves(stride: int) -> list[Move]:
    """Along each axis, and along the ridge on which a wider kernel makes up for a larger C."""
    ups = [{"C": stride}, {"gamma": stride}, {"nu": stride}, {"C": stride, "gamma": -stride}]
    return ups + [{name: -rungs for name, rungs in move.items()} for move in ups]


def minor_moves(*names: str) -> list[Move]:
    return [{name: rungs} for name in ("epsilon", "degree", "coef0", "weighting", *names) for rungs in (1, -1)]


@dataclass(frozen=True)
class Ladder:
    values: tuple[Any, ...]
    start: Any

    @classmethod
    def doubling(cls, start: float, down: int, up: int) -> "Ladder":
        start = float(f"{start:.3g}")
        return cls(tuple(start * 2.0**rung for rung in range(-down, up + 1)), start)


def omitted(problem: Problem, spec: Spec) -> list[str]:
    if not problem.validated:
        return []
    return [name for name in SEARCHED if name in options_of(spec) and getattr(problem.request.svm, name) is None]


def is_adaptive(problem: Problem) -> bool:
    return any(omitted(problem, spec) for spec in problem.grid)


def plain(problem: Problem, spec: Spec) -> Candidate:
    """The spec with no search. A linear model then stays linear in the user's own columns."""
    return Candidate(spec, reshape=problem.recipe.reshape and spec.kernel != "linear")


class Space:
    """The ladders are centred on what suits the spread of one sample of the data."""

    def __init__(self, problem: Problem, sample: Training) -> None:
        self._problem = problem
        self._sample = sample
        matrix = sample.matrix
        spread = matrix.diagonal().mean() - matrix.mean() if problem.precomputed else variances(matrix).sum()
        self._variance = float(spread) if spread > 0 else 1.0
        self._ladders: dict[tuple[Any, ...], dict[str, Ladder]] = {}

    def starts(self) -> list[Candidate]:
        return [self._start(spec) for spec in self._problem.grid]

    def across_grid(self, leader: Candidate) -> list[Candidate]:
        """Every grid point of the leader's family, with the values that the search found for the rest."""
        found = {name: _value(leader, name) for name in self.ladders(leader.spec)}
        points = [point for point in self.starts() if self.ladders(point.spec) == self.ladders(leader.spec)]
        return [_with(point, found) for point in points if family(point) == family(leader)]

    def neighbours(self, centre: Candidate, moves: list[Move]) -> list[Candidate]:
        ladders, found = self.ladders(centre.spec), []
        if centre.spec.kernel == "exponential" and "C" in ladders:
            # When wide, it is nearly 1 − gamma × distance, so a move in gamma alone would repeat a move in C.
            moves = [move for move in moves if move.keys() != {"gamma"}]
        for move in (move for move in moves if move.keys() <= ladders.keys()):
            rungs = {name: ladders[name].values.index(_value(centre, name)) + step for name, step in move.items()}
            if all(0 <= rung < len(ladders[name].values) for name, rung in rungs.items()):
                found.append(_with(centre, {name: ladders[name].values[rung] for name, rung in rungs.items()}))
        return found

    def ladders(self, spec: Spec) -> dict[str, Ladder]:
        key = (spec.type, spec.kernel, *((spec.class_weight, spec.multiclass) if spec.type == "nu_svc" else ()))
        if key not in self._ladders:
            problem = self._problem
            ladders = {name: self._ladder(spec, name) for name in omitted(problem, spec)}
            if ladders and problem.task != "anomaly":
                if self._sample.pipeline.reshaped:
                    ladders["reshape"] = Ladder((False, True), plain(problem, spec).reshape)
                narrow = 1 < self._sample.matrix.shape[1] <= budget.MOST_WEIGHTED_FEATURES
                if "gamma" in ladders and spec.kernel in DISTANCE_KERNELS and narrow and problem.recipe.scale != "none":
                    ladders["weighting"] = Ladder(WEIGHTINGS, 0)
            self._ladders[key] = ladders
        return self._ladders[key]

    def _start(self, spec: Spec) -> Candidate:
        return _with(plain(self._problem, spec), {name: ladder.start for name, ladder in self.ladders(spec).items()})

    def _ladder(self, spec: Spec, name: str) -> Ladder:
        sample = self._sample
        match name:
            case "C":
                price = 2.0 / (self._variance if spec.kernel in ("linear", "precomputed") else 1)
                if spec.kernel == "exponential" and "gamma" in omitted(self._problem, spec):
                    price *= 16
                if sample.task == "regression" and sample.y is not None:
                    price *= float(sample.y.std()) or 1
                if sample.weight is not None:
                    price /= sample.weight.mean()
                return Ladder.doubling(2.0 ** round(np.log2(price)), down=8, up=12)
            case "gamma":
                if spec.kernel == "exponential":
                    down = 0 if "C" in omitted(self._problem, spec) else 6
                    return Ladder.doubling(0.0625 / self._variance**0.5, down, up=10)
                return Ladder.doubling(1 / self._variance / (8 if spec.kernel == "sigmoid" else 1), down=8, up=10)
            case "epsilon":
                return Ladder(
                    tuple(spec.epsilon * factor for factor in (0.01, 0.04, 0.125, 0.35, 1, 2.5, 5)), spec.epsilon
                )
            case "nu" if sample.task == "anomaly":
                return Ladder.doubling(0.04, down=2, up=2)
            case "nu":
                most = sample.largest_nu(spec) if spec.type == "nu_svc" else 1.0
                shares = (0.004, 0.008, 0.015, 0.03, 0.06, 0.1, 0.15, 0.22, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
                return Ladder(tuple(most * share for share in shares), most * 0.5)
            case "degree":
                return Ladder((2, 3, 4, 5), 3)
            case _:
                return Ladder((0.0, 1.0, 4.0), 1.0) if spec.kernel == "poly" else Ladder((-2.0, -1.0, 0.0, 1.0), 0.0)


def family(candidate: Candidate) -> tuple[str, str]:
    return candidate.spec.type, candidate.spec.kernel


def _value(candidate: Candidate, name: str) -> Any:
    return getattr(candidate.spec if name in SEARCHED else candidate, name)


def _with(candidate: Candidate, values: dict[str, Any]) -> Candidate:
    spec = replace(candidate.spec, **{name: value for name, value in values.items() if name in SEARCHED})
    return replace(candidate, spec=spec, **{name: value for name, value in values.items() if name not in SEARCHED})
