"""From a candidate and some rows to a fitted machine, with nothing learned from any other row."""

from dataclasses import replace

from app.learning.options import can_approximate
from app.learning.problem import Candidate, Problem, Training
from app.learning.progress import Progress, Watch
from app.learning.weighting import learn_weights
from solver.arrays import Ints
from solver.machine import Machine
from solver.spec import Spec


def final_spec(problem: Problem, candidate: Candidate) -> Spec:
    return replace(candidate.spec, landmarks=problem.landmarks if can_approximate(candidate.spec) else None)


def fit_candidate(problem: Problem, candidate: Candidate, rows: Ints, watch: Watch | None) -> tuple[Training, Machine]:
    training = Training.of(problem, rows, candidate.reshape)
    if candidate.weighting:
        rounds = learn_weights(training, candidate.weighting, problem.cost, Progress(watch).part(0, 0))
        training = training.weighted(rounds[-1])
    return training, training.fit(final_spec(problem, candidate), watch)
