"""Scoring a stored dataset, a few chunks at a time. Each chunk of the result is an Arrow file."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from app.errors import Invalid, Notice
from app.jobs.run import Assignment
from app.learning.model import Model
from app.learning.progress import Progress, Spread, Watch
from app.store import attempts, blobs
from app.tables import Table, conform_rows, from_chunks
from solver.arrays import Ints

CHUNKS_AT_ONCE = 16
ROWS_AT_ONCE = 32_768  # between two chances to stop
MAX_WARNINGS = 50


@dataclass(frozen=True)
class Scoring:
    """What every chunk shares. A worker reads its own chunk from the database."""

    assignment: Assignment
    blob_id: str
    model: Model
    keep: Sequence[str]


class ScoredRows(NamedTuple):
    file: bytes
    rows: int
    errors: int
    warnings: list[Notice]


def run(scoring: Scoring, watch: Watch, spread: Spread | None) -> None:
    db = scoring.assignment.db
    summary: dict[str, Any] = {"rows": 0, "errors": 0, "warnings": []}

    def files() -> Iterator[bytes]:
        positions = range(blobs.count_chunks(db, scoring.blob_id))
        for start in positions[::CHUNKS_AT_ONCE]:
            some = positions[start : start + CHUNKS_AT_ONCE]
            progress = Progress(watch, some.start / len(positions), some.stop / len(positions))
            for scored in chain.from_iterable(progress.run(score_chunk, scoring, some, spread)):
                _add_to_summary(summary, scored)
                yield scored.file

    attempts.succeed_with_rows(db, scoring.assignment.attempt, files(), summary)


def score_chunk(scoring: Scoring, position: int, watch: Watch | None) -> list[ScoredRows]:
    table = from_chunks([blobs.read_chunk(scoring.assignment.db, scoring.blob_id, position)])
    scored = []
    for start in range(0, len(table), ROWS_AT_ONCE):
        if watch:
            watch(start / len(table))
        frame, warnings = score_table(scoring.model, table.take(slice(start, start + ROWS_AT_ONCE)), scoring.keep)
        file = io.BytesIO()
        frame.write_ipc(file)
        scored.append(ScoredRows(file.getvalue(), len(frame), frame["error"].count(), warnings))
    return scored


def score_table(model: Model, table: Table, keep: Sequence[str]) -> tuple[pl.DataFrame, list[Notice]]:
    """The kept columns, the model's answers, and `error`, for which a bad row has a sentence and no answers."""
    kept = [table.series(table.schema.field(name).name) for name in keep]
    readable, errors = conform_rows(table, model.pipeline.schema)
    rows = np.delete(np.arange(len(table)), list(errors))
    answers = _Answers(model, errors)
    answers.add(readable.take(rows) if errors else readable, rows)
    frame = pl.concat([pl.DataFrame(schema=answer_types(model)), *answers.frames])
    error = _nulls(len(table), pl.String()).scatter(list(errors), pl.Series(list(errors.values()), dtype=pl.String))
    if errors:
        answered = np.delete(np.arange(len(table)), list(errors))
        frame = frame[_nulls(len(table), pl.UInt32()).scatter(answered, pl.Series(np.arange(len(frame))))]
    return pl.DataFrame([*kept, *frame, error.alias("error")]), answers.warnings


def answer_types(model: Model) -> dict[str, pl.DataType]:
    number = pl.Float64()
    if model.card.task == "anomaly":
        return {"score": number, "is_anomaly": pl.Boolean()} | ({"p_value": number} if model.reference else {})
    if model.card.task == "regression":
        return {"prediction": number}
    classes = model.classes.labels if model.card.probability else ()
    return {"prediction": _labels(model).dtype} | {f"probability_{label}": number for label in classes}


@dataclass
class _Answers:
    model: Model
    errors: dict[int, str]
    frames: list[pl.DataFrame] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)

    def add(self, table: Table, rows: Ints) -> None:
        """The model refuses a whole table for one row that overflows, so halving finds such rows."""
        if not len(rows):
            return
        try:
            columns, warnings = self._ask(table)
        except Invalid as refusal:
            if len(rows) == 1:
                self.errors[int(rows[0])] = refusal.detail
            else:
                for half in (slice(len(rows) // 2), slice(len(rows) // 2, None)):
                    self.add(table.take(half), rows[half])
        else:
            types = answer_types(self.model)
            self.frames.append(pl.DataFrame(dict(zip(types, columns, strict=True)), types))
            self.warnings += warnings

    def _ask(self, table: Table) -> tuple[list[Any], list[Notice]]:
        if self.model.card.task == "anomaly":
            scored = self.model.score(table)
            p_values = [] if scored.p_values is None else [scored.p_values]
            return [scored.scores, scored.is_anomaly, *p_values], scored.warnings
        said = self.model.predict(table)
        if self.model.card.task == "regression":
            return [said.values], said.warnings
        probabilities = [] if said.probabilities is None else list(said.probabilities.T)
        return [_labels(self.model).gather(said.values), *probabilities], said.warnings


def _nulls(count: int, dtype: pl.DataType) -> pl.Series:
    return pl.Series(dtype=dtype).clear(count)


def _labels(model: Model) -> pl.Series:
    return pl.Series(model.classes.labels, strict=False)


def _add_to_summary(summary: dict[str, Any], scored: ScoredRows) -> None:
    where = f"In rows {summary['rows'] + 1:,} to {summary['rows'] + scored.rows:,}"
    warnings = [asdict(Notice(notice.code, f"{where}: {notice.detail}")) for notice in dict.fromkeys(scored.warnings)]
    summary["warnings"] = (summary["warnings"] + warnings)[:MAX_WARNINGS]
    summary["rows"] += scored.rows
    summary["errors"] += scored.errors
