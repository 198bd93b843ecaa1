"""A table and a request in, a model out: plan, search, validate, fit, calibrate."""

import time
from dataclasses import replace

import numpy as np

from app.errors import Invalid, Notice
from app.learning.assessment import assess, baseline_warning
from app.learning.card import Card, FitCard
from app.learning.fitting import final_spec, fit_candidate
from app.learning.method import LINEAR_REASON
from app.learning.metrics import Answers
from app.learning.model import Model
from app.learning.options import describe
from app.learning.plan import Plan, plan
from app.learning.problem import Candidate, Problem, Training, variances
from app.learning.progress import Progress, Spread, Watch, never_back
from app.learning.request import TrainRequest
from app.learning.samples import Sample
from app.learning.validation import choose, cross_answer
from app.tables import Table
from solver.errors import SolverError
from solver.machine import Machine

SAMPLE_ROWS = 1_000
SAMPLE_VALUES = 100_000


def train(
    table: Table,
    request: TrainRequest,
    *,
    validation_table: Table | None = None,
    watch: Watch | None = None,
    spread: Spread | None = None,
) -> Model:
    started = time.perf_counter()
    deadline = None if request.time_limit is None else time.time() + request.time_limit
    planned = plan(table, request, validation_table)
    try:
        model = _train(planned, Progress(never_back(watch)), spread, deadline)
    except SolverError as error:
        raise Invalid(error.code, error.detail) from error
    model.card.fit.seconds = time.perf_counter() - started
    return model


def _train(planned: Plan, progress: Progress, spread: Spread | None, deadline: float | None) -> Model:
    problem, scheme = planned.problem, planned.scheme
    if scheme is None:
        model = _fit(planned, Candidate(problem.grid[0]), progress)
        model.card.warnings += _training_warning(model, problem)
        return model

    choice = choose(problem, scheme, progress.part(0, 0.7), spread, deadline)
    validating = progress.part(0 if choice.search is None else 0.7, 0.9)
    line_ups = [choice.stand_ins] if scheme.dataset is None else []
    if problem.probability:
        line_ups.append([choice.candidate] * len(scheme.splits))
    answered = cross_answer(problem, scheme.splits, line_ups, validating, spread)
    model = _fit(planned, choice.candidate, progress.part(0.9, 1))
    model.card.search = choice.search
    if choice.search is not None and choice.search.stopped_early:
        detail = f"time_limit stopped the search after {len(choice.search.trials)} trials. This is its best so far."
        model.card.warnings.append(Notice("time_limit", detail))
    return assess(model, problem, scheme, choice, answered)


def _fit(planned: Plan, candidate: Candidate, progress: Progress) -> Model:
    problem, spec = planned.problem, final_spec(planned.problem, candidate)
    training, machine = fit_candidate(problem, candidate, problem.all_rows, progress)
    exact_after_all = spec.landmarks is None and problem.landmarks is not None
    report = {name: value for name, value in machine.report.items() if np.isscalar(value) and np.isfinite(value)}
    card = Card(
        task=problem.task,
        target=planned.target,
        inputs=planned.inputs,
        classes=list(problem.classes.labels) or None,
        svm=describe(spec, problem.classes, machine.kernel.gamma),
        fit=FitCard(
            support_vectors=len(machine.support),
            method="exact" if spec.landmarks is None else "approximate",
            method_reason=LINEAR_REASON if exact_after_all and spec.kernel == "linear" else planned.method_reason,
            rows=len(problem.examples),
            features=training.pipeline.n_features,
            column_weights=_input_weights(training),
            **report,
        ),
        warnings=planned.warnings + _fit_warnings(machine),
        request=problem.request.model_dump(mode="json", exclude_none=True),
    )
    machine = replace(machine, support=problem.examples.rows[machine.support], n_features=training.pipeline.n_features)
    return Model(
        card,
        training.pipeline,
        machine,
        training.scale,
        class_weight=problem.class_weights(spec),
        sample=_sample(problem, training),
    )


def _input_weights(training: Training) -> dict[str, float] | None:
    """For each input, the factor by which its features' spread was stretched."""
    pipeline = training.pipeline
    if pipeline.weights is None:
        return None
    stretched = variances(training.matrix[:: -(-training.matrix.shape[0] // 20_000)])
    before = np.divide(stretched, pipeline.weights**2, out=np.ones(len(stretched)), where=pipeline.weights > 0)
    names = pipeline.schema.names
    after, total = (np.bincount(pipeline.owners, own, len(names)) for own in (stretched, before))
    return {name: float(np.sqrt(after[at] / total[at])) for at, name in enumerate(names) if total[at] > 0}


def _sample(problem: Problem, training: Training) -> Sample:
    values_a_row = max(1, training.matrix.size // training.matrix.shape[0])
    size = min(SAMPLE_ROWS, max(50, SAMPLE_VALUES // values_a_row))
    kept = problem.examples.take(np.sort(np.random.default_rng(0).permutation(len(problem.examples))[:size]))
    table = kept.table.select(training.pipeline.schema.names).compact()
    return Sample(table, kept.rows, None if problem.task == "anomaly" else kept.y)


def _fit_warnings(machine: Machine) -> list[Notice]:
    warnings = []
    if not machine.report["converged"]:
        remedy = (
            "The classes may not be separable by a line."
            if machine.type == "perceptron"
            else ("Scale the columns, or lower svm.C.")
        )
        warnings.append(Notice("not_converged", f"The solver stopped before it reached its tolerance. {remedy}"))
    if not len(machine.support) and machine.type != "perceptron":
        detail = "The model has no support vectors, so it predicts a constant: the target varies less than svm.epsilon."
        warnings.append(Notice("no_support_vectors", detail))
    return warnings


def _training_warning(model: Model, problem: Problem) -> list[Notice]:
    """With no held-out rows, a model can still be seen to have learned nothing."""
    if problem.task == "anomaly":
        return []
    seen = problem.examples.take(problem.splitter.sample(problem.all_rows, SAMPLE_ROWS // 2))
    answers = Answers(seen.y, model.predict(seen.table).values, seen.weight, problem.n_classes)
    return baseline_warning(answers, model.class_weight, 0, "its own training")
