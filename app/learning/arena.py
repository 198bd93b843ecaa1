"""One set of folds, and every trial that has been run on it."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from app.learning import budget
from app.learning.card import Trial
from app.learning.options import can_approximate, describe
from app.learning.problem import Candidate, Problem
from app.learning.progress import OutOfTime, Progress, Spread, Watch, is_past, until
from app.learning.space import omitted
from app.learning.splits import Split
from app.learning.trials import Chain, Fold, Result, Rules, run_chain
from app.learning.weighting import learn_weights
from solver.arrays import Floats
from solver.spec import Spec

# A simpler candidate wins unless the other is better by this share of the loss, times 1/√rows, for each point.
DOUBT = 0.15
KERNEL_POINTS = {"linear": 0, "exponential": 2}
WEIGHTING_POINTS = 2
TRIAL_TOL = 0.01  # enough to rank candidates


class Arena:
    """The pipeline is fitted once for each fold, and all trials share its matrices and its learned column weights."""

    def __init__(
        self,
        problem: Problem,
        splits: list[Split],
        progress: Progress,
        spread: Spread | None,
        deadline: float | None,
        expected_trials: int,
    ) -> None:
        self.results: dict[Candidate, Result] = {}
        self.landmarks: int | None = None
        self._problem, self._progress, self._spread, self._deadline = problem, progress, spread, deadline
        self._expected = expected_trials
        self._rows = len(splits[-1].train) + len(splits[-1].test)
        self._rules = Rules.of(problem)
        self.folds = [Fold.of(problem, split, problem.recipe.reshape) for split in splits]
        reshaped = any(fold.training.pipeline.reshaped for fold in self.folds) and problem.task != "anomaly"
        as_given = [Fold.of(problem, split, False) for split in splits] if reshaped else self.folds
        self._folds = {True: self.folds, False: as_given}
        self._weights: dict[bool, list[list[Floats]]] = {reshape: [[] for _ in splits] for reshape in self._folds}

    def run(self, candidates: Iterable[Candidate]) -> None:
        """Try those not yet tried. Raises OutOfTime, having kept what was finished."""
        new = [candidate for candidate in dict.fromkeys(candidates) if candidate not in self.results]
        if not new:
            return
        if is_past(self._deadline):
            raise OutOfTime
        groups: defaultdict[Candidate, list[Candidate]] = defaultdict(list)
        for candidate in sorted(new, key=lambda candidate: candidate.spec.C):
            groups[replace(candidate, spec=replace(candidate.spec, C=1.0))].append(candidate)
        slowest_first = sorted(groups.values(), key=_expected_effort, reverse=True)
        chains = [self._chain(group) for group in slowest_first]
        expected = max(self._expected, len(self.results) + len(new))
        stretch = self._progress.part(len(self.results) / expected, (len(self.results) + len(new)) / expected)
        outcomes = stretch.run(run_chain, self._folds, chains, self._spread)
        for group, results in zip(slowest_first, outcomes, strict=True):
            self.results.update(zip(group, results, strict=False))
        if any(candidate not in self.results for candidate in new):
            raise OutOfTime

    def loss(self, candidate: Candidate) -> float:
        """What the search minimises: the trial's loss, leaning to the simpler model in what the user left open."""
        result = self.results[candidate]
        points = WEIGHTING_POINTS * (candidate.weighting > 0)
        if self._problem.request.svm.kernel is None:
            points += KERNEL_POINTS.get(candidate.spec.kernel, 1)
        if not result.converged and omitted(self._problem, candidate.spec):
            points += 100
        return float(result.loss * (1 + points * DOUBT / np.sqrt(self._rows)))

    def best(self, candidates: Iterable[Candidate]) -> Candidate:
        return min(candidates, key=self.loss)

    def trials(self) -> list[Trial]:
        return [
            Trial(
                svm=describe(candidate.spec, self._problem.classes, result.gamma),
                weighting=candidate.weighting,
                reshaped=candidate.reshape and bool(self.folds[0].training.pipeline.reshaped),
                rows=self._rows,
                train_score=result.train_score,
                validation_score=result.validation_score,
                support_vectors=result.support_vectors,
                converged=result.converged,
                error=None if result.error is None else result.error[1],
            )
            for candidate, result in self.results.items()
        ]

    def _chain(self, group: list[Candidate]) -> Chain:
        first = group[0]
        return Chain(
            specs=[self._for_trial(candidate.spec) for candidate in group],
            reshape=first.reshape,
            column_weights=self._column_weights(first),
            class_weights=self._problem.class_weights(first.spec),
            rules=self._rules,
            deadline=self._deadline,
        )

    def _for_trial(self, spec: Spec) -> Spec:
        # Values that the user named are fitted to the end, however long that takes.
        if omitted(self._problem, spec):
            rough = self._problem.request.svm.tol is None and spec.type in ("c_svc", "epsilon_svr")
            tol = TRIAL_TOL if rough and self._problem.recipe.scale != "none" else spec.tol
            spec = replace(spec, max_steps=budget.most_steps(self._rows), tol=tol)
        return replace(spec, landmarks=self.landmarks if can_approximate(spec) else None)

    def _column_weights(self, candidate: Candidate) -> list[Floats | None]:
        if not candidate.weighting:
            return [None] * len(self.folds)
        reshape, rounds = candidate.reshape, candidate.weighting
        if len(self._weights[reshape][0]) < rounds:
            lessons = [
                _Lesson(reshape, fold, known, rounds, self._problem.cost, self._deadline)
                for fold, known in enumerate(self._weights[reshape])
            ]
            self._weights[reshape] = self._progress.part(0, 0).run(_teach, self._folds, lessons, self._spread)
        return [history[rounds - 1] for history in self._weights[reshape]]


def _expected_effort(group: list[Candidate]) -> tuple[int, float, float]:
    spec = group[-1].spec
    return len(group), spec.C, 0.0 if isinstance(spec.gamma, str) else spec.gamma


class _Lesson(NamedTuple):
    reshape: bool
    fold: int
    known: list[Floats]
    rounds: int
    cost: float
    deadline: float | None


def _teach(folds: dict[bool, list[Fold]], lesson: _Lesson, watch: Watch | None) -> list[Floats]:
    training = folds[lesson.reshape][lesson.fold].training
    return learn_weights(training, lesson.rounds, lesson.cost, until(lesson.deadline, watch), lesson.known)
