"""What can be seen to be wrong with a job before it is queued."""

from contextlib import suppress

from app.errors import Invalid, NotFound
from app.jobs.batch import answer_types
from app.jobs.loading import load_first_rows, load_table
from app.jobs.requests import BatchJob, EvaluateJob, Promotion, TrainJob
from app.learning.metrics import CLASSIFICATION, REGRESSION
from app.learning.model import Model
from app.learning.plan import Plan, plan
from app.store import Database, versions
from app.tables import conform_rows


def check_train(db: Database, name: str, request: TrainJob) -> Plan:
    second = request.validation_dataset
    planned = plan(
        load_table(db, request.dataset), request.training, None if second is None else load_table(db, second)
    )
    if request.promote:
        _check_promotion(db, name, request.promote, planned.task, request.target)
    return planned


def check_evaluate(db: Database, model: Model, request: EvaluateJob) -> None:
    table = load_first_rows(db, request.dataset)
    conform_rows(table.take(slice(1)), model.pipeline.schema)
    if target := request.target or model.card.target:
        table.schema.field(target)


def check_batch(db: Database, model: Model, request: BatchJob) -> None:
    table = load_first_rows(db, request.dataset)
    conform_rows(table.take(slice(1)), model.pipeline.schema)
    taken = {*answer_types(model), "error"}
    for name in request.keep:
        if (own := table.schema.field(name).name) in taken:
            raise Invalid("bad_keep", f"The result would have two columns named {own!r}. Remove it from keep.")
        taken.add(own)


def _check_promotion(db: Database, name: str, promotion: Promotion, task: str, trained_target: str | None) -> None:
    with suppress(NotFound):
        holder = versions.resolve(db, f"{name}@{promotion.alias}")
        if holder.task != task:
            raise Invalid(
                "incompatible_version",
                f"{holder.ref} holds the alias {promotion.alias!r} and its task is {holder.task}, not {task}. "
                "Leave promote out, or name another alias.",
            )
    target = promotion.target or trained_target
    if target is None:
        raise Invalid("no_target", "Anomaly models are compared on labelled rows. Name the column in promote.target.")
    load_first_rows(db, promotion.dataset).schema.field(target)
    if promotion.metric and promotion.metric not in (REGRESSION if task == "regression" else CLASSIFICATION):
        raise Invalid("bad_metric", f"promote.metric {promotion.metric!r} does not apply to {task}. Choose another.")
