"""Held-out answers become a model's calibration or threshold, and its figures."""

from dataclasses import replace

import numpy as np

from app.errors import Notice
from app.learning.alarms import DEFAULT_RATE, Reference, smallest_rate
from app.learning.calibration import Calibration, calibrate, evidence
from app.learning.card import Evaluation, Metrics, ValidationCard
from app.learning.evaluate import answer, summarise
from app.learning.metrics import Answers
from app.learning.model import Model
from app.learning.problem import Problem
from app.learning.samples import HeldOut
from app.learning.scheme import Scheme
from app.learning.trials import Rules
from app.learning.validation import Answered, Choice
from solver.arrays import Floats, Ints

PARTS = 5
KEPT_VALUES = 100_000
KEPT_ROWS = 10_000
CLEAR_GAIN = 2.5  # standard errors


def assess(model: Model, problem: Problem, scheme: Scheme, choice: Choice, answered: list[Answered]) -> Model:
    """`answered` holds the chosen candidate's answers last, and the stand-ins' first."""
    if problem.task == "anomaly":
        return _assess_detector(model, problem, scheme, choice, answered)
    warnings = list(model.card.warnings)
    if problem.probability:
        calibration = _calibration(model, problem, answered[-1])
        model = replace(model, card=model.card.model_copy(update={"probability": True}), calibration=calibration)

    if scheme.dataset is None:
        answers, splits = _held_out_answers(problem, choice, answered[0])
    else:
        said = answer(model, scheme.dataset, model.card.target, warnings)
        assert said is not None
        answers, splits = said, np.zeros(len(said.truth), dtype=np.int64)
    served = answers if problem.probability else replace(answers, probabilities=None, scores=_ranks(answers))
    parts = _parts(splits)
    spread = _spread([served.take(parts == part).metrics() for part in np.unique(parts)])
    evaluation = summarise(served, list(problem.classes.labels))
    warnings += baseline_warning(answers, model.class_weight, CLEAR_GAIN, "held-out")
    card = model.card.model_copy(update={"validation": _card(evaluation, scheme, choice, spread), "warnings": warnings})
    return replace(model, card=card, held_out=_kept(answers, problem.n_classes))


def _calibration(model: Model, problem: Problem, answered: Answered) -> Calibration:
    """A class that was never held out would get no probability at all, so a few of its training rows speak for it."""
    examples, rows, terms = problem.examples, answered.rows, answered.outputs.evidence
    for absent in np.setdiff1d(np.arange(problem.n_classes), examples.y[rows]):
        own = np.flatnonzero(examples.y == absent)[:PARTS]
        decision = model.machine.decision(model.pipeline.transform(examples.table.take(own))[0])
        rows, terms = np.append(rows, own), np.concatenate([terms, evidence(model.machine, decision)])
    return calibrate(terms, examples.y[rows], examples.weight[rows])


def _held_out_answers(problem: Problem, choice: Choice, answered: Answered) -> tuple[Answers, Ints]:
    """Each row's probabilities come from a calibration that did not see it."""
    truth, weight = problem.examples.y[answered.rows], problem.examples.weight[answered.rows]
    outputs, unseen = answered.outputs, np.isin(answered.rows, choice.unseen)
    probabilities = None
    if problem.n_classes:
        probabilities = np.empty((len(truth), problem.n_classes))
        parts = _parts(answered.splits)
        for part in np.unique(parts):
            own = parts == part
            others = own if own.all() else ~own
            fitted = calibrate(outputs.evidence[others], truth[others], weight[others])
            probabilities[own] = fitted.from_evidence(outputs.evidence[own])
    favour = problem.class_weights(choice.candidate.spec)
    answers = Rules.of(problem).answers(outputs, truth, weight, probabilities, favour)
    return answers.take(unseen), answered.splits[unseen]


def _parts(splits: Ints) -> Ints:
    """The folds, or else equal parts of the one holdout."""
    return splits if splits.any() else np.arange(len(splits)) % PARTS


def _ranks(answers: Answers) -> Floats | None:
    return answers.scores if answers.probabilities is None else answers.probabilities


def _spread(by_part: list[Metrics]) -> Metrics:
    known = {name: [value for own in by_part if (value := own[name]) is not None] for name in by_part[0]}
    return {name: float(np.std(values, ddof=1)) if len(values) > 1 else None for name, values in known.items()}


def _card(evaluation: Evaluation, scheme: Scheme, choice: Choice, spread: Metrics) -> ValidationCard:
    return ValidationCard(
        **dict(evaluation),
        scheme=scheme.name,
        folds=len(scheme.splits) if scheme.name == "folds" else 1,
        group=scheme.group,
        time=scheme.time,
        spread=spread,
        selection=choice.selection,
    )


def _kept(answers: Answers, classes: int) -> HeldOut:
    rows = np.flatnonzero(answers.truth < classes) if classes else np.arange(len(answers.truth))
    most = min(KEPT_ROWS, KEPT_VALUES // max(1, classes))
    kept = answers.take(np.sort(np.random.default_rng(0).permutation(rows)[:most]))
    ranks = _ranks(kept)
    return HeldOut(kept.predicted, kept.truth, None if ranks is None else np.ascontiguousarray(ranks[:, :classes]))


def baseline_warning(answers: Answers, class_weight: Floats | None, margin: float, rows: str) -> list[Notice]:
    """Unless the model's errors are fewer than the baseline's by `margin` standard errors."""
    if answers.classes:
        favour = 1.0 if class_weight is None else np.append(class_weight, 1.0)[answers.truth]
        answers = Answers(answers.truth, answers.predicted, answers.weight * favour, answers.classes)
    gains = replace(answers.baseline(), probabilities=None).losses().astype(float) - answers.losses()
    gain = answers.mean(gains)
    error = np.linalg.norm(answers.weight * (gains - gain)) / answers.weight.sum()
    if gain > margin * error:
        return []
    trivial = "the commonest class" if answers.classes else "the mean"
    detail = (
        f"On {rows} rows the model is {'not clearly' if gain > 0 else 'no'} better than always answering {trivial}. "
        "The columns may say little about the target, or there may be too few rows."
    )
    return [Notice("no_better_than_baseline", detail)]


def _assess_detector(model: Model, problem: Problem, scheme: Scheme, choice: Choice, answered: list[Answered]) -> Model:
    if scheme.dataset is None:
        (own,) = answered
        scores, weight, splits = own.outputs.values, problem.examples.weight[own.rows], own.splits
    else:
        scores = model.score(scheme.dataset).scores
        weight, splits = np.ones(len(scores)), np.zeros(len(scores), dtype=np.int64)
    warnings, rate = list(model.card.warnings), problem.request.false_alarm_rate or DEFAULT_RATE
    if rate < smallest_rate(len(scores)):
        rate = smallest_rate(len(scores))
        detail = (
            f"The usual false_alarm_rate of {DEFAULT_RATE:g} needs {round(1 / DEFAULT_RATE) - 1} held-out rows. "
            f"With {len(scores)}, the rate is {rate:.3g}."
        )
        warnings.append(Notice("too_few_rows", detail))
    reference = Reference.of(scores, weight)
    threshold = reference.threshold(rate)
    flagged, parts = scores > threshold, _parts(splits)

    def alarms(rows: Ints | slice) -> Metrics:
        return {"false_alarm_rate": float(np.average(flagged[rows], weights=weight[rows]))}

    evaluation = Evaluation(rows=len(scores), metrics=alarms(slice(None)), baseline={"false_alarm_rate": rate})
    spread = _spread([alarms(np.flatnonzero(parts == part)) for part in np.unique(parts)])
    found = {"false_alarm_rate": rate, "threshold": threshold, "warnings": warnings}
    card = model.card.model_copy(update=found | {"validation": _card(evaluation, scheme, choice, spread)})
    return replace(model, card=card, reference=reference, held_out=HeldOut(scores[:: -(-len(scores) // KEPT_ROWS)]))
