"""A request checked against its data: everything that can be settled, or refused, before any fit."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from pydantic import Field

from app.errors import Invalid, Notice
from app.learning import budget, checks
from app.learning.alarms import require_rows
from app.learning.card import InputCard, Label, Method, Part
from app.learning.drift import drift_warning, find_drift
from app.learning.examples import Examples, infer_task, read_examples, with_classes, without_serial_numbers
from app.learning.features import Classes, Pipeline, Recipe, TargetScale, choose_inputs
from app.learning.leaks import find_leaks
from app.learning.method import choose_method
from app.learning.options import grid
from app.learning.problem import Problem
from app.learning.request import Task, TrainRequest
from app.learning.scheme import Scheme, choose_scheme, time_column
from app.learning.splits import Splitter
from app.tables import Table, retype
from solver.spec import Spec

MEASURED_ROWS = 2_000


class DryRun(Part):
    """What training would do."""

    task: Task = Field(description="The task, as given or as judged from the target.")
    target: str | None = Field(description="The column to predict.")
    rows: int = Field(description="How many rows have a target and a weight above 0.")
    inputs: list[InputCard] = Field(description="Every column on offer: whether it would be used, and if not why.")
    features: int = Field(description="How many numbers each row would become.")
    classes: list[Label] | None = Field(description="A classifier's labels.")
    method: Method = Field(description="Whether the fit would be exact or on landmarks.")
    method_reason: str = Field(description="Why.")
    warnings: list[Notice] = Field(description="What to know before training.")


@dataclass(frozen=True)
class Plan:
    problem: Problem
    target: str | None
    scheme: Scheme | None
    method_reason: str
    notices: list[Notice]

    @property
    def task(self) -> Task:
        return self.problem.task

    @cached_property
    def warnings(self) -> list[Notice]:
        return self.notices + find_leaks(self.problem)

    @property
    def inputs(self) -> list[InputCard]:
        return [InputCard.model_validate(offered, from_attributes=True) for offered in self.problem.recipe.inputs]

    @property
    def report(self) -> DryRun:
        problem = self.problem
        return DryRun(
            task=self.task,
            target=self.target,
            rows=len(problem.examples),
            inputs=self.inputs,
            features=Pipeline.fit(problem.examples.table, problem.recipe, problem.examples.uneven_weight).n_features,
            classes=list(problem.classes.labels) or None,
            method="exact" if problem.landmarks is None else "approximate",
            method_reason=self.method_reason,
            warnings=self.warnings,
        )


def plan(table: Table, request: TrainRequest, validation_table: Table | None = None) -> Plan:
    warnings: list[Notice] = []
    table = retype(without_serial_numbers(table) if request.precomputed else table, request.types)
    target, weight, group, time = checks.column_roles(table, request)
    if request.task is not None:
        task = request.task
    elif target is not None:
        task = infer_task(table, target, warnings)
    else:
        raise Invalid("no_target", 'Name the column to predict in target, or set task to "anomaly".')
    checks.options_have_effect(request, task, target)

    examples, classes = read_examples(table, task, target, weight, warnings), Classes(())
    if task == "classification" and target is not None:
        examples, classes = with_classes(examples, table, target, request, warnings)
    if task == "anomaly" and request.validated and group is None and time is None:
        time = time_column(examples.table)
    recipe = _recipe(examples, request, task, [target, weight, group], time)
    splitter = Splitter.of(examples, recipe, task, group, time, request.seed)
    cost = _cost(examples, recipe, len(classes), request)

    scheme = choose_scheme(request, task, splitter, len(examples), cost, validation_table, group, time)
    if scheme is None and request.validated:
        checks.can_do_without_validation(request)
        warnings.append(Notice("not_validated", "There are too few rows to hold any out, so nothing was validated."))
    specs = grid(request, task, classes, _defaults(examples, request, task), searched=scheme is not None)
    landmarks, reason = choose_method(request, task, specs, len(examples), cost)
    problem = Problem(request, task, examples, classes, recipe, specs, splitter, scheme is not None, cost, landmarks)
    if task == "anomaly" and splitter.times is not None:
        drifting = find_drift(examples.table, recipe, splitter.times)
        if request.svm.gamma is None and recipe.scale != "none":
            problem = replace(problem, damped=tuple(drifting))
        warnings += drift_warning(drifting, bool(problem.damped))

    checks.data_suits_options(problem, len(table))
    if validation_table is not None:
        checks.second_dataset_fits(problem, validation_table, target)
    if scheme is not None and request.false_alarm_rate is not None:
        require_rows(request.false_alarm_rate, scheme.held_out_rows)
    return Plan(problem, target, scheme, reason, warnings)


def _recipe(examples: Examples, request: TrainRequest, task: Task, roles: list[str | None], time: str | None) -> Recipe:
    table = examples.table
    scale = "none" if request.precomputed else request.scale
    vouched = {table.schema.field(name).name for name in request.features or ()}
    reserved = [name for name in roles if name is not None]
    inputs = choose_inputs(
        table,
        features=request.features,
        ignore=request.ignore,
        reserved=[name for name in reserved if name not in vouched],
        keep=list(request.types),
        scale=scale,
        anomaly=task == "anomaly",
    )
    if task == "anomaly" and time not in vouched and sum(offered.used for offered in inputs) > 1:
        # Every later row would be strange for being later. Of a datetime, only its place in a cycle is used anyway.
        inputs = tuple(
            replace(own, used=False, reason="absolute_time") if own.name == time and own.type == "number" else own
            for own in inputs
        )
    reshape = request.validated and request.svm.gamma is None and scale == "standard"
    return Recipe(inputs, scale, reshape, task == "anomaly", request.polynomial_features or 1)


def _cost(examples: Examples, recipe: Recipe, classes: int, request: TrainRequest) -> float:
    if request.precomputed:
        return 1.0
    few = examples.table.take(slice(None, None, -(-len(examples) // MEASURED_ROWS)))
    matrix, _ = Pipeline.fit(few, replace(recipe, reshape=False)).transform(few)
    return budget.kernel_cost(matrix, classes)


def _defaults(examples: Examples, request: TrainRequest, task: Task) -> Spec:
    if task != "regression" or request.scale == "none":
        return Spec(seed=request.seed)
    spread = TargetScale.fit(np.asarray(examples.y), examples.uneven_weight).spread
    return Spec(epsilon=0.1 * spread, seed=request.seed)
