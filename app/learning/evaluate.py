"""A model's metrics on any table."""

import numpy as np
from numpy.typing import NDArray

from app.errors import Invalid, Notice
from app.learning.card import Evaluation, Label
from app.learning.examples import read_examples
from app.learning.features import UNKNOWN, Classes
from app.learning.metrics import Answers
from app.learning.model import Model
from app.tables import Table
from app.tables.spelling import listing

NORMAL_LABELS = ("0", "false", "no", "normal", "ok", "good", "inlier", "benign")
ANOMALY_LABELS = ("anomaly", "anomalous", "abnormal", "outlier", "fault", "fraud", "attack", "yes", "true", "-1")


def evaluate(model: Model, table: Table, target: str | None = None) -> Evaluation:
    card = model.card
    if target is None and card.target is not None and (card.task != "anomaly" or card.target in table.names):
        target = card.target
    if target is None and card.task != "anomaly":
        target = _only_spare_column(model, table)
    warnings: list[Notice] = []
    answers = answer(model, table, target, warnings)
    if answers is None:
        scores = model.score(table)
        flagged = {"flagged_share": float(scores.is_anomaly.mean())}
        return Evaluation(rows=len(table), metrics=flagged, baseline={}, warnings=scores.warnings)
    evaluation = summarise(answers, list(card.classes or ()) if card.task != "anomaly" else [False, True])
    if card.task == "anomaly":
        normal = answers.predicted[answers.truth == 0]
        evaluation.metrics["flagged_share"] = answers.mean(answers.predicted)
        evaluation.metrics["false_alarm_rate"] = float(normal.mean()) if len(normal) else None
    evaluation.warnings = warnings
    return evaluation


def summarise(answers: Answers, labels: list[Label]) -> Evaluation:
    """Rows of a class that the model does not know count as errors, but have no line in the confusion matrix."""
    known = len(labels)
    return Evaluation(
        rows=len(answers.truth),
        metrics=answers.metrics(),
        baseline=answers.baseline().metrics(),
        classes=labels or None,
        confusion_matrix=answers.confusion()[:known, :known].tolist() if labels else None,
    )


def answer(model: Model, table: Table, target: str | None, warnings: list[Notice]) -> Answers | None:
    """What the model says of the rows that have a target. None where no target is named."""
    if target is None:
        return None
    target = table.schema.field(target).name
    task = model.card.task
    weight = (model.card.request or {}).get("weight")
    weight = weight if weight in table.names else None
    examples = read_examples(table, "classification" if task == "anomaly" else task, target, weight, warnings)
    if task == "anomaly":
        scores = model.score(examples.table)
        warnings += scores.warnings
        truth = _is_anomaly(examples.table, target).astype(np.int64)
        both_ways = np.column_stack([-scores.scores, scores.scores])
        return Answers(truth, scores.is_anomaly.astype(np.int64), examples.weight, 2, scores=both_ways)

    said = model.predict(examples.table, decision_values=task == "classification" and not model.card.probability)
    warnings += said.warnings
    if task == "regression":
        return Answers(examples.y, said.values, examples.weight)
    truth, classes = model.classes.encode(examples.table, target), len(model.classes)
    probabilities, ranks = said.probabilities, said.decision_values
    if ranks is not None and ranks.ndim == 1:
        ranks = np.column_stack([-ranks, ranks])
    if (unknown := truth == UNKNOWN).any():
        strangers = listing(list(map(str, Classes.fit(examples.table.take(unknown), target).labels)), 5)
        if unknown.all():
            known = listing(list(map(str, model.classes.labels)), 5)
            raise Invalid("unknown_class", f"{target!r} holds {strangers}, but the model's classes are {known}.")
        detail = f"The model never saw the class {strangers}. Its rows count as errors: {unknown.sum():,}."
        warnings.append(Notice("unknown_class", detail))
        truth = np.where(unknown, classes, truth)
        probabilities, ranks = (
            None if own is None else np.pad(own, ((0, 0), (0, 1))) for own in (probabilities, ranks)
        )
        classes += 1
    return Answers(truth, said.values, examples.weight, classes, probabilities, ranks)


def _only_spare_column(model: Model, table: Table) -> str:
    spare = set(table.names) - set(model.pipeline.schema.find_in(table.names).values())
    if len(spare) != 1:
        raise Invalid("no_target", "This model does not know its target. Name the column with the answers in target.")
    return spare.pop()


def _is_anomaly(table: Table, target: str) -> NDArray[np.bool_]:
    labels = Classes.fit(table, target)
    codes = labels.encode(table, target)
    for spellings, marks_anomalies in ((NORMAL_LABELS, False), (ANOMALY_LABELS, True)):
        named = [index for index in map(labels.index_of, spellings) if index is not None]
        if named and (not marks_anomalies or len(labels) <= 2):
            return np.asarray(np.isin(codes, named) == marks_anomalies)
    if len(labels) == 1 and labels.index_of(1) is not None:
        return np.ones(len(codes), dtype=bool)
    raise Invalid(
        "bad_target",
        f"{target!r} holds {listing(list(map(str, labels.labels)), 5)}, which does not say which rows are anomalies. "
        "Mark normal rows with 0, false or normal.",
    )
