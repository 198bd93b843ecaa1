"""One trial: fit a candidate on every fold, and score its answers for the held-out rows."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from app.learning.calibration import calibrate
from app.learning.metrics import LOWER_IS_BETTER, Answers, roc_auc
from app.learning.model import likeliest
from app.learning.problem import Outputs, Problem, Training, weigh
from app.learning.progress import OutOfTime, Watch, until
from app.learning.splits import Split
from solver.arrays import Floats, Ints, Matrix
from solver.errors import SolverError
from solver.machine import Machine
from solver.spec import Spec
from solver.threads import parallel_map

SEEN_ROWS = 250  # of each fold's training rows, for the training score
MOST_OUTLIERS = 1_000
TIE_BREAK = 1e-5


@dataclass(frozen=True)
class Fold:
    """`probes` are the held-out rows, then a few of the training rows, then made-up outliers for anomaly detection."""

    training: Training
    probes: Matrix
    truth: NDArray[Any]
    weight: Floats
    roles: Ints

    HELD_OUT, SEEN, OUTLIER = range(3)

    @classmethod
    def of(cls, problem: Problem, split: Split, reshape: bool) -> "Fold":
        training = Training.of(problem, split.train, reshape)
        held_out = training.features(problem.examples.table.take(split.test))
        stride = max(1, len(split.train) // SEEN_ROWS)
        blocks = [held_out, training.matrix[::stride]]
        if problem.task == "anomaly":
            blocks.append(_outliers(held_out, problem.request.seed))
        roles = np.repeat(np.arange(len(blocks)), [block.shape[0] for block in blocks])
        rows = np.concatenate([split.test, split.train[::stride]])
        truth, weight = np.zeros(len(roles), problem.examples.y.dtype), np.ones(len(roles))
        truth[: len(rows)], weight[: len(rows)] = problem.examples.y[rows], problem.examples.weight[rows]
        return cls(training, _stack(blocks), truth, weight, roles)

    def weighted(self, column_weights: Floats | None) -> "Fold":
        return replace(self, training=self.training.weighted(column_weights), probes=weigh(self.probes, column_weights))


def _outliers(normal: Matrix, seed: int) -> Matrix:
    """Rows spliced from two normal ones, which break the columns' relations, and rows pushed out along them."""
    random = np.random.default_rng(seed)
    blocks = []
    for _ in range(10):
        own, other, third = (normal[random.integers(normal.shape[0], size=MOST_OUTLIERS // 20)] for _ in range(3))
        swapped = (random.random(normal.shape[1]) < 0.5).astype(float)
        blocks += [own + weigh(other - own, swapped), own + weigh(other - third, 2 * swapped)]
    return _stack(blocks)


def _stack(blocks: list[Matrix]) -> Matrix:
    return sparse.vstack(blocks, format="csr") if sparse.issparse(blocks[0]) else np.concatenate(blocks)


@dataclass(frozen=True)
class Rules:
    """How outputs become answers, and answers a score."""

    classes: int
    probability: bool
    metric: str

    @classmethod
    def of(cls, problem: Problem) -> "Rules":
        if problem.task != "classification":
            usual = "r2" if problem.task == "regression" else "outlier_auc"
        elif problem.probability:
            usual = "log_loss"
        else:  # votes are not calibrated, so a good log loss would say little about them
            usual = "accuracy" if problem.request.svm.class_weight is None else "balanced_accuracy"
        return cls(problem.n_classes, problem.probability, problem.request.metric or usual)

    def answers(
        self, outputs: Outputs, truth: NDArray[Any], weight: Floats, probabilities: Floats | None, favour: Floats | None
    ) -> Answers:
        if probabilities is None:
            return Answers(truth, outputs.values, weight)
        labels = likeliest(probabilities, favour) if self.probability else outputs.values
        return Answers(truth, labels, weight, self.classes, probabilities)

    def loss(self, answers: Answers) -> float:
        """The metric as an error that is 0 at best. Ties go to the better log loss or squared error."""
        score = answers.metric(self.metric)
        smooth = answers.mean(answers.losses())
        if score is None:
            return smooth
        error = score if self.metric in LOWER_IS_BETTER else 1 - score
        return error + TIE_BREAK * smooth if self.classes else error


@dataclass(frozen=True)
class Chain:
    """Specs that differ only in a rising C, so that each fit starts from the last."""

    specs: list[Spec]
    reshape: bool
    column_weights: list[Floats | None]  # for each fold
    class_weights: Floats | None
    rules: Rules
    deadline: float | None


@dataclass(frozen=True)
class Result:
    loss: float = np.inf
    fold_losses: tuple[float, ...] = ()
    train_score: float | None = None
    validation_score: float | None = None
    gamma: float | None = None
    support_vectors: int | None = None
    converged: bool = True
    bounded: bool = True  # whether C holds any coefficient back
    error: tuple[str, str] | None = None


def run_chain(folds_by_shape: dict[bool, list[Fold]], chain: Chain, watch: Watch | None) -> list[Result]:
    """A result for each spec, or for as many as the deadline allows."""
    folds = [fold.weighted(own) for fold, own in zip(folds_by_shape[chain.reshape], chain.column_weights, strict=True)]
    timed = until(chain.deadline, watch)
    machines: list[Machine | None] = [None] * len(folds)
    results = []
    for spec in chain.specs:
        try:
            timed(0)
            fitted = parallel_map(partial(_fit, spec, timed), list(zip(folds, machines, strict=True)))
        except OutOfTime:
            break
        except SolverError as error:
            results.append(Result(error=(error.code, error.detail)))
            continue
        machines = [machine for machine, _ in fitted]
        score = _score_boundary if folds[0].training.task == "anomaly" else _score
        results.append(
            replace(
                score(folds, Outputs.join([outputs for _, outputs in fitted]), chain),
                gamma=fitted[0][0].kernel.gamma,
                support_vectors=round(sum(len(machine.support) for machine, _ in fitted) / len(folds)),
                converged=all(machine.report["converged"] for machine, _ in fitted),
                bounded=spec.loss != "hinge" or any(own.report.get("bounded_support_vectors", 1) for own, _ in fitted),
            )
        )
    return results


def _fit(spec: Spec, watch: Watch, start: tuple[Fold, Machine | None]) -> tuple[Machine, Outputs]:
    fold, last = start
    machine = fold.training.fit(spec, watch, last)
    return machine, fold.training.outputs(machine, fold.probes)


def _score(folds: list[Fold], outputs: Outputs, chain: Chain) -> Result:
    rules = chain.rules
    truth, weight, roles = (np.concatenate([getattr(fold, name) for fold in folds]) for name in _PER_PROBE)
    held = np.flatnonzero(roles == Fold.HELD_OUT)
    probabilities = None
    if rules.classes:
        probabilities = calibrate(outputs.evidence[held], truth[held], weight[held]).from_evidence(outputs.evidence)
    answers = rules.answers(outputs, truth, weight, probabilities, chain.class_weights)
    held_out = answers.take(held)
    ends = np.cumsum([len(fold.roles) for fold in folds])[:-1]
    return Result(
        loss=rules.loss(held_out),
        fold_losses=tuple(rules.loss(answers.take(own)) for own in np.split(held, held.searchsorted(ends))),
        train_score=answers.take(roles == Fold.SEEN).metric(rules.metric),
        validation_score=held_out.metric(rules.metric),
    )


def _score_boundary(folds: list[Fold], outputs: Outputs, chain: Chain) -> Result:
    """How well normal rows are told from made-up outliers, less a penalty for a boundary that new rows fall outside.

    Such a boundary hugs the training rows: its scores would not carry over from the folds to the final model, and
    anomalies among the training rows would be learned as normal.
    """
    _, weight, roles = (np.concatenate([getattr(fold, name) for fold in folds]) for name in _PER_PROBE)
    scores, made_up = outputs.values, roles == Fold.OUTLIER

    def separation(role: int) -> float | None:
        rows = made_up | (roles == role)
        return roc_auc(made_up[rows], scores[rows], weight[rows])

    seen, held_out = separation(Fold.SEEN), separation(Fold.HELD_OUT)
    outside = {role: float(np.mean(scores[roles == role] > 0.02)) for role in (Fold.SEEN, Fold.HELD_OUT)}
    loss = 1 - (held_out or 0) + max(0, outside[Fold.HELD_OUT] - outside[Fold.SEEN] - 0.03)
    return Result(loss, (loss,) * len(folds), seen, held_out)


_PER_PROBE = ("truth", "weight", "roles")
