"""Refusals of a training request whose options contradict each other, or the data."""

from app.errors import Invalid
from app.learning.features import Pipeline
from app.learning.metrics import CLASSIFICATION, REGRESSION
from app.learning.problem import Problem, feasible_nu
from app.learning.request import Task, TrainRequest
from app.tables import Table
from solver.errors import SolverError
from solver.kernels import check_precomputed

NEED_VALIDATION = ("metric", "time_limit", "probability", "false_alarm_rate")


def column_roles(table: Table, request: TrainRequest) -> tuple[str | None, str | None, str | None, str | None]:
    """The target, weight, group and time columns, as the table spells them."""
    asked = (request.target, request.weight, request.splitting.group, request.splitting.time)
    target, weight, group, time = (None if name is None else table.schema.field(name).name for name in asked)
    features = {table.schema.field(name).name for name in request.features or ()}
    ignored = {table.schema.field(name).name for name in request.ignore}
    others = [("weight", weight), ("validation.group", group), ("validation.time", time)]
    for option, name in others + [("features", feature) for feature in features]:
        if target is not None and name == target:
            raise Invalid("bad_column", f"{option} names the target {target!r}. Give it another column.")
    if both := sorted(features & ignored):
        raise Invalid("bad_column", f"{both[0]!r} is in both features and ignore. Remove it from one of them.")
    return target, weight, group, time


def options_have_effect(request: TrainRequest, task: Task, target: str | None) -> None:
    if target is None and task != "anomaly":
        raise Invalid("no_target", f"The task {task} needs a target. Name the column to predict.")
    if request.probability is not None and task != "classification":
        raise _no_effect("probability", f"the task {task}")
    if request.false_alarm_rate is not None and task != "anomaly":
        raise _no_effect("false_alarm_rate", f"the task {task}")
    if request.metric is not None:
        usual = {"classification": CLASSIFICATION, "regression": REGRESSION}.get(task, {})
        if request.metric not in usual:
            remedy = f"Use one of: {', '.join(usual)}." if usual else "Remove it."
            raise Invalid("bad_metric", f"The metric {request.metric} does not apply to the task {task}. {remedy}")
        if request.metric == "log_loss" and request.probability is False:
            raise Invalid("bad_metric", "The metric log_loss needs probabilities. Remove it, or probability.")
    if request.precomputed and request.scale == "minmax":
        raise _no_effect("scale", "a precomputed kernel")
    if request.precomputed and request.polynomial_features is not None:
        raise _no_effect("polynomial_features", "a precomputed kernel")
    if not request.validated and (option := _needs_validation(request)):
        raise Invalid("no_effect", f'{option} needs validation, which is "none". Remove one of the two.')


def can_do_without_validation(request: TrainRequest) -> None:
    option = "validation" if request.validation != "auto" else _needs_validation(request)
    if option:
        raise Invalid("too_few_rows", f"{option} needs held-out rows, and there are too few to hold any out. Add rows.")


def _needs_validation(request: TrainRequest) -> str | None:
    lists = [f"The list in svm.{name}" for name, values in request.svm.given().items() if len(values) > 1]
    return next(iter(lists + [name for name in NEED_VALIDATION if getattr(request, name)]), None)


def _no_effect(option: str, circumstance: str) -> Invalid:
    return Invalid("no_effect", f"{option} has no effect with {circumstance}. Remove it.")


def data_suits_options(problem: Problem, uploaded_rows: int) -> None:
    examples = problem.examples
    if problem.request.svm.nu is not None or not problem.validated:
        for spec in (spec for spec in problem.grid if spec.type == "nu_svc"):
            if spec.nu > (most := feasible_nu(spec, examples.y, examples.weight)) * (1 + 1e-9):
                raise Invalid(
                    "nu_too_large",
                    f"svm.nu {spec.nu:g} is too large for classes of these sizes. The largest nu is {most:.10g}.",
                )
    if problem.precomputed:
        matrix, _ = Pipeline.fit(examples.table, problem.recipe).transform(examples.table)
        if matrix.shape[1] != uploaded_rows:
            raise Invalid(
                "bad_kernel",
                f"A precomputed kernel must be square, but there are {uploaded_rows:,} rows and {matrix.shape[1]:,} "
                "feature columns. Give one column for each training row, and list any others in ignore.",
            )
        try:
            check_precomputed(matrix[:, examples.rows])
        except SolverError as error:
            raise Invalid(error.code, error.detail) from error


def second_dataset_fits(problem: Problem, table: Table, target: str | None) -> None:
    needed = [offered.name for offered in problem.recipe.inputs if offered.used]
    if target is not None and problem.task != "anomaly":
        needed.append(target)
    found = problem.examples.table.schema.find_in(table.names)
    if absent := [name for name in needed if name not in found]:
        raise Invalid("missing_column", f"The validation dataset lacks the column {absent[0]!r}. Add it.")
