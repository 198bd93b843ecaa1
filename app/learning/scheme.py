"""Which rows validation holds out, for the request and the data's size."""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np

from app.errors import Invalid
from app.learning import budget
from app.learning.request import Task, TrainRequest
from app.learning.splits import Split, Splitter
from app.tables import Table

_TIME_NAME = re.compile(r"(?i)(?:^|[^a-z])(?:t|ts|time|timestamp|date|datetime|epoch|seconds?)(?:$|[^a-z])")


@dataclass(frozen=True)
class Scheme:
    """Beside a second dataset, `splits` serve to calibrate, and the dataset gives the figures."""

    name: Literal["folds", "holdout", "dataset"]
    splits: list[Split]
    group: str | None = None
    time: str | None = None
    dataset: Table | None = None

    @property
    def held_out_rows(self) -> int:
        return sum(len(split.test) for split in self.splits) if self.dataset is None else len(self.dataset)


def choose_scheme(
    request: TrainRequest,
    task: Task,
    splitter: Splitter,
    rows: int,
    cost: float,
    dataset: Table | None,
    group: str | None,
    time: str | None,
) -> Scheme | None:
    """None where validation is off, or too few rows can be spared."""
    if not request.validated:
        return None
    asked, everything = request.splitting, np.arange(rows)
    folds, share = asked.folds, asked.holdout
    if folds is None and share is None:
        if rows <= budget.rows_for(budget.FOLDING_ROWS[task], cost):
            folds = budget.OUTER_FOLDS
        else:
            share = min(0.2, budget.MOST_HOLDOUT_ROWS / rows)
    splits = splitter.folds(everything, folds) if folds else splitter.holdout(everything, share or 0)
    if asked.folds is not None and len(splits) < (asked.folds if time is None else 1):
        parts = "rows" if group is None else f"groups of {group!r}"
        raise Invalid(
            "too_few_rows",
            f"validation.folds is {asked.folds}, but there are {parts} for only {len(splits)}. Use fewer folds.",
        )
    if not splits:
        return None
    held_out = np.concatenate([split.test for split in splits])
    if task == "classification" and request.validation == "auto" and not np.ptp(splitter.strata[held_out]):
        return None  # rows of one class can neither rank candidates nor calibrate
    return Scheme("dataset" if dataset is not None else "folds" if folds else "holdout", splits, group, time, dataset)


def time_column(table: Table) -> str | None:
    """The column of times by which the rows are in order, if there is one."""
    for field in table.fields:
        if field.type == "datetime" or (field.type == "number" and _TIME_NAME.search(field.name)):
            times = table.numbers(field.name)
            steps = np.diff(times)
            forward, back = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
            in_order = min(forward, back) <= 0.02 * max(forward, back) and forward + back >= 2 * budget.OUTER_FOLDS
            if in_order and np.isnan(times).mean() <= 0.02:
                return field.name
    return None
