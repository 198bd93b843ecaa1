"""A table's rows as examples to learn from: the task, the targets and the weights, without the rows that lack them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.errors import Invalid, Notice
from app.learning.features import Classes, target_numbers
from app.learning.request import Task, TrainRequest
from app.tables import Column, Table
from app.tables.spelling import listing
from solver.arrays import Floats, Ints

MAX_CLASSES = 500
MOST_NUMBERED_CLASSES = 30


@dataclass(frozen=True)
class Examples:
    table: Table
    rows: Ints  # their numbers in the uploaded table
    y: NDArray[Any]  # class indices, targets in their own units, or zeros for anomaly detection
    weight: Floats

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, places: Ints) -> "Examples":
        """`places` rise and do not repeat."""
        if len(places) == len(self):
            return self
        return Examples(self.table.take(places), self.rows[places], self.y[places], self.weight[places])

    @property
    def uneven_weight(self) -> Floats | None:
        return None if (self.weight == 1).all() else self.weight


def without_serial_numbers(table: Table) -> Table:
    """LIBSVM's file of a precomputed kernel has each row's number at index 0, which is no kernel value."""
    columns = [table.column(name) for name in table.names]
    for place, column in enumerate(columns):
        field = column.field
        if field.type == "vector" and (field.first_index, field.width) == (0, len(table) + 1):
            serials = column.values @ np.eye(1, field.width)[0]
            if (serials == np.arange(1, field.width)).all():
                columns[place] = Column(replace(field, first_index=1, width=len(table)), column.values[:, 1:])
                return Table.of(columns)
    return table


def infer_task(table: Table, target: str, warnings: list[Notice]) -> Task:
    if table.schema.field(target).type != "number":
        return "classification"
    values, counts = np.unique(table.numbers(target)[~table.missing(target)], return_counts=True)
    few_and_whole = len(values) <= MOST_NUMBERED_CLASSES and bool((values == values.round()).all())
    as_classes = len(values) == 2 or (few_and_whole and bool((counts > 1).all()))
    if few_and_whole and (len(values) >= 5 if as_classes else counts.sum() >= 4 * len(values)):
        taken, other = ("classes", "regression") if as_classes else ("amounts", "classification")
        detail = f"{target!r} has {len(values)} whole-number values, taken as {taken}. If wrong, set task to {other}."
        warnings.append(Notice("task_guessed", detail))
    return "classification" if as_classes else "regression"


def read_examples(table: Table, task: Task, target: str | None, weight: str | None, warnings: list[Notice]) -> Examples:
    """The rows with a target and a positive weight. A classifier's `y` is left for `with_classes` to fill."""
    weights = np.ones(len(table)) if weight is None else _weights(table, weight)
    y, keep = np.zeros(len(table)), weights > 0
    if target is not None and task != "anomaly":
        if table.schema.field(target).type == "vector":
            raise Invalid("bad_target", f"The target {target!r} is a vector. Choose a column of single values.")
        if task == "regression":
            y = target_numbers(table, target)
        missing = table.missing(target)
        if missing.all():
            raise Invalid("bad_target", f"The target {target!r} is empty in every row. Choose another column.")
        if missing.any():
            warnings.append(Notice("missing_target", f"Rows with no {target!r} are left out: {missing.sum():,}."))
        keep &= ~missing
    if not keep.any():
        raise Invalid("no_rows", "No row has both a target and a weight above 0. Check the data.")
    return Examples(table, np.arange(len(table)), y, weights).take(np.flatnonzero(keep))


def _weights(table: Table, name: str) -> Floats:
    if table.schema.field(name).type not in ("number", "boolean"):
        raise Invalid("bad_weight", f"The weight column {name!r} does not hold numbers. Choose one that does.")
    weights = np.array(table.numbers(name))
    if (bad := ~(weights >= 0)).any():
        raise Invalid(
            "bad_weight",
            f"The weight column {name!r} is missing or negative in row {bad.argmax() + 1}. Give a number of 0 or more.",
        )
    return weights


def with_classes(
    examples: Examples, uploaded: Table, target: str, request: TrainRequest, warnings: list[Notice]
) -> tuple[Examples, Classes]:
    """The examples with class indices, and without the classes whose `class_weight` is 0."""
    _check_class_count(len(np.unique(examples.table.numbers(target))), len(examples), target)
    choices = request.svm.given().get("class_weight", [])
    for weights in (choice for choice in choices if isinstance(choice, dict)):
        known = Classes.fit(uploaded, target)
        if unknown := [label for label in weights if known.index_of(label) is None]:
            raise Invalid(
                "unknown_class",
                f"svm.class_weight names {listing(unknown)}, but the classes of {target!r} are "
                f"{listing(list(map(str, known.labels)))}.",
            )
        if len(choices) == 1:
            absent = [known.index_of(label) or 0 for label, weight in weights.items() if weight == 0]
            examples = examples.take(np.flatnonzero(~np.isin(known.encode(examples.table, target), absent)))

    classes = Classes.fit(examples.table, target)
    if len(classes.labels) < 2:
        raise Invalid(
            "one_class",
            f"The target {target!r} has only one class among the rows that count, and classification needs two. "
            "Add rows of another class, or set task to anomaly.",
        )
    y = classes.encode(examples.table, target)
    if lone := [str(classes.labels[index]) for index in np.flatnonzero(np.bincount(y) == 1)]:
        detail = f"There is only one row of class {listing(lone)}. It is learned, but cannot be validated."
        warnings.append(Notice("rare_class", detail))
    return Examples(examples.table, examples.rows, y, examples.weight), classes


def _check_class_count(classes: int, rows: int, target: str) -> None:
    if classes > MAX_CLASSES or classes > max(10, rows / 2):
        raise Invalid(
            "too_many_classes",
            f"The target {target!r} has {classes:,} different values in {rows:,} rows, so it looks like an id or an "
            f"amount. Choose a target with at most {MAX_CLASSES} classes that repeat, or set task to regression.",
        )
