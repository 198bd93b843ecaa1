"""`svmd models`, and the commands that turn a model into a file or a file into a model."""

import re
from operator import itemgetter
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from svmd import files
from svmd.cli import options, reports
from svmd.cli.options import Json, Limit, Name, Output, Ref, connect
from svmd.cli.terminal import Columns, print_json, print_list, print_table, say, shown, tell, when
from svmd.errors import warn

_HEADLINES = ("accuracy", "r2", "false_alarm_rate")


def list_models(limit: Limit = None, json: Json = False) -> None:
    """List the models."""
    columns: Columns = {
        "name": itemgetter("name"),
        "task": itemgetter("task"),
        "latest": itemgetter("latest_version"),
        "versions": itemgetter("versions"),
        "aliases": lambda model: ", ".join(f"{alias}={version}" for alias, version in model.aliases.items()),
        "updated": lambda model: when(model.updated_at),
    }
    print_list(connect().models(), columns, limit, json, "There are no models yet. Make one with `svmd train`.")


group = options.subject("models", "List, show and delete models.", list_models)


@group.command()
def versions(name: Name, limit: Limit = None, json: Json = False) -> None:
    """List a model's versions, newest first."""
    columns: Columns = {
        "version": itemgetter("ref"),
        "svm": lambda model: reports.svm_line(model.svm),
        "support vectors": lambda model: model.fit["support_vectors"],
        "validation": _headline,
        "made": lambda model: when(model.created_at),
    }
    print_list(connect().versions(name), columns, limit, json, "It has no versions.")


@group.command()
def show(ref: Ref, json: Json = False) -> None:
    """Print a version's report."""
    model = connect().model(ref)
    (print_json if json else reports.print_model)(model)
    warn(model.warnings)


@group.command()
def importance(ref: Ref, json: Json = False) -> None:
    """Show how much a model relies on each input."""
    shares = connect().model(ref).importance()
    print_json(shares) if json else print_table(["input", "share"], shares.items())


@group.command()
def support_vectors(ref: Ref) -> None:
    """Print the support vectors' rows and coefficients, as JSON."""
    print_json(connect().model(ref).support_vectors())


@group.command()
def delete(
    ref: Annotated[str, typer.Argument(metavar="REF", help="One version, such as churn@3, or a name.")],
    all_versions: Annotated[bool, typer.Option("--all-versions", help="With a name: delete every version.")] = False,
) -> None:
    """Delete a version, or a whole model."""
    if "@" not in ref and not all_versions:
        raise typer.BadParameter(f"Name a version, as in {ref}@3, or add --all-versions.", param_hint="REF")
    connect().delete_model(ref, all_versions=all_versions)
    tell(f"Deleted {ref}.")


def plot(
    ref: Ref,
    kind: Annotated[str | None, typer.Argument(metavar="[KIND]", help="Left out: list the model's plots.")] = None,
    format: Annotated[Literal["png", "svg"] | None, typer.Option(help="By default png, or as --output ends.")] = None,
    x: Annotated[str | None, typer.Option("--x", metavar="COLUMN", help="For boundary and fit: the x axis.")] = None,
    y: Annotated[str | None, typer.Option("--y", metavar="COLUMN", help="For boundary: the y axis.")] = None,
    output: Output = None,
) -> None:
    """Save a picture of a model.

    KIND is boundary, fit, search, confusion, roc, calibration, importance or scores.
    """
    model = connect().model(ref)
    if kind is None:
        for offered in model.plots():
            say(offered)
        return
    format = format or ("svg" if files.format_of(output, files.PLOT_SUFFIXES) else "png")
    options.write([model.plot(kind, format=format, x=x, y=y)], output or _file_named(f"{model.ref}-{kind}.{format}"))


def export(
    ref: Ref,
    format: Annotated[
        Literal["svmd", "libsvm", "libsvm-range", "onnx"] | None,
        typer.Option(help="By default svmd, or as --output ends: .model, .range, .onnx."),
    ] = None,
    output: Output = None,
) -> None:
    """Save a model as a native, LIBSVM or ONNX file."""
    model = connect().model(ref)
    chosen = format or files.format_of(output, files.EXPORT_SUFFIXES) or "svmd"
    suffix = next(suffix for suffix, meant in files.EXPORT_SUFFIXES.items() if meant == chosen)
    options.write([model.export(format=chosen)], output or _file_named(model.ref + suffix))


def import_model(
    name: Name,
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="A native or LIBSVM model file, or - for standard input.")
    ],
    range: Annotated[Path | None, typer.Option(metavar="FILE", help="A LIBSVM model's svm-scale file.")] = None,
    json: Json = False,
) -> None:
    """Store a model file as a model's next version."""
    (print_json if json else reports.print_model)(connect().import_model(name, options.rows_in(file), range))


def _headline(model: Any) -> str:
    metrics = model.validation["metrics"] if model.validation else {}
    return next((f"{name} {shown(metrics[name])}" for name in _HEADLINES if metrics.get(name) is not None), "")


def _file_named(name: str) -> Path:
    """In the current folder, and safe to paste into a shell."""
    return Path(re.sub(r"[^\w@.-]|^-", "_", name))
