"""The commands that put rows to a model."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from svmd import files
from svmd.cli import options, reports, sheets
from svmd.cli.options import Json, Output, Read, Ref, Rows, Source
from svmd.cli.terminal import harmless, print_json, say, tell

if TYPE_CHECKING:
    from svmd import Job, Model
    from svmd.answers import Answer

DecisionValues = Annotated[bool, typer.Option("--decision-values", help="Add the SVM's raw decision values.")]
ResultFormat = Annotated[
    Literal["csv", "parquet"] | None, typer.Option(help="By default csv, or parquet for an --output of that suffix.")
]


def predict(
    ref: Ref,
    file: Rows,
    decision_values: DecisionValues = False,
    threshold: Annotated[
        float | None, typer.Option(metavar="P", help="Of two classes: the probability from which to answer the second.")
    ] = None,
    read: Read = None,
    output: Output = None,
    json: Json = False,
) -> None:
    """Print a prediction for each row, as CSV."""
    model, rows = options.connect().model(ref), options.rows_in(file)
    answer = model.answer(rows, decision_values=decision_values, threshold=threshold, read=options.reading(read))
    _write_answer(model, answer, output, json)


def score(
    ref: Ref,
    file: Rows,
    decision_values: DecisionValues = False,
    false_alarm_rate: Annotated[
        float | None, typer.Option(metavar="SHARE", help="The share of normal rows to flag.")
    ] = None,
    read: Read = None,
    output: Output = None,
    json: Json = False,
) -> None:
    """Print an anomaly score for each row, as CSV."""
    model, rows = options.connect().model(ref), options.rows_in(file)
    answer = model.score(
        rows, decision_values=decision_values, false_alarm_rate=false_alarm_rate, read=options.reading(read)
    )
    _write_answer(model, answer, output, json)


def batch(
    ref: Ref,
    file: Source,
    keep: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="A column to copy, such as an id. Repeat it for several.")
    ] = None,
    format: ResultFormat = None,
    read: Read = None,
    output: Output = None,
) -> None:
    """Predict or score a file of any size, as a job.

    A row that cannot be read gets a sentence in the column `error`, and the others are answered.
    """
    client = options.connect()
    with options.telling_of_cancel():
        job = client.model(ref).batch(options.data_in(client, file), keep=keep, read=options.reading(read))
    write_result(job, format, output)
    if errors := job["result"]["errors"]:
        tell(f"Warning: {errors:,} of {job['result']['rows']:,} rows have no answer. See the column `error`.", "yellow")


def evaluate(
    ref: Ref,
    file: Source,
    target: Annotated[
        str | None, typer.Option("--target", "-t", metavar="COLUMN", help="The right answers. By default as trained.")
    ] = None,
    read: Read = None,
    json: Json = False,
) -> None:
    """Measure a model on labelled rows."""
    client = options.connect()
    model = client.model(ref)
    with options.telling_of_cancel():
        evaluation = model.evaluate(options.data_in(client, file), target, read=options.reading(read))
    if json:
        print_json(evaluation)
    else:
        say(f"{model.ref} on {evaluation.rows:,} rows", bold=True)
        reports.print_metrics(evaluation)


def explain(ref: Ref, file: Rows, read: Read = None, json: Json = False) -> None:
    """Show each input's share in each row's answer."""
    explanation = options.connect().model(ref).explain(options.rows_in(file), read=options.reading(read))
    (print_json if json else reports.print_explanation)(explanation)


def write_result(job: "Job", format: str | None, output: Path | None) -> None:
    format = format or files.format_of(output, files.RESULT_SUFFIXES)
    if not _on_screen(output):
        options.write(job.stream(format), output)
    elif format == "parquet":
        raise typer.BadParameter("Parquet is not for a terminal. Name a file.", param_hint="--output")
    else:
        for line in b"".join(job.stream(format)).decode().splitlines():
            typer.echo(harmless(line))


def _write_answer(model: "Model", answer: "Answer", output: Path | None, json: bool) -> None:
    from svmd.connection import to_json

    pieces = [to_json(answer), b"\n"] if json else sheets.as_csv(answer, model.classes, _on_screen(output))
    options.write(pieces, output)


def _on_screen(output: Path | None) -> bool:
    return str(output or "-") == "-" and sys.stdout.isatty()
