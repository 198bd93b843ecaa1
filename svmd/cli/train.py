"""`svmd train`: its options as a training request. The server checks their values."""

from contextlib import suppress
from typing import Annotated, Any

import typer

from svmd.cli import options, reports
from svmd.cli.options import Json, Name, Read, Source
from svmd.cli.terminal import print_json, say, tell
from svmd.errors import warn


def _option(metavar: str, about: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=about)


def train(
    name: Name,
    file: Source,
    target: Annotated[str | None, _option("COLUMN", "The column to predict.", "--target", "-t")] = None,
    task: Annotated[str | None, _option("TASK", "classification, regression or anomaly.", "--task")] = None,
    feature: Annotated[list[str] | None, _option("COLUMN", "A column to use. Repeat it for several.")] = None,
    ignore: Annotated[list[str] | None, _option("COLUMN", "A column to leave out. Repeat it for several.")] = None,
    weight: Annotated[str | None, _option("COLUMN", "The column of row weights.")] = None,
    types: Annotated[list[str] | None, _option("COLUMN=TYPE", "Read a column as another type.", "--type")] = None,
    scale: Annotated[str | None, _option("HOW", "standard, minmax or none.")] = None,
    polynomial_features: Annotated[int | None, _option("DEGREE", "Add the products of the features.")] = None,
    svm_type: Annotated[
        str | None, _option("TYPE", "c_svc, nu_svc, epsilon_svr, nu_svr, one_class, svdd, hard_margin or perceptron.")
    ] = None,
    kernel: Annotated[str | None, _option("NAME", "rbf, linear, poly, sigmoid, exponential or precomputed.")] = None,
    cost: Annotated[str | None, _option("X", "The price of a training error.", "--C", "-C")] = None,
    gamma: Annotated[str | None, _option("X", "The kernel's inverse width, or scale or auto.")] = None,
    degree: Annotated[str | None, _option("N", "The degree of the poly kernel.")] = None,
    coef0: Annotated[str | None, _option("X", "The kernel's constant term.")] = None,
    nu: Annotated[str | None, _option("X", "The bound on the share of margin errors.")] = None,
    epsilon: Annotated[str | None, _option("X", "Errors below this, in the target's units, cost nothing.")] = None,
    tol: Annotated[str | None, _option("X", "The KKT gap at which the solver stops.")] = None,
    loss: Annotated[str | None, _option("NAME", "hinge or squared_hinge.")] = None,
    multiclass: Annotated[str | None, _option("HOW", "ovo or ovr.")] = None,
    class_weight: Annotated[list[str] | None, _option("LABEL=X", "A class's weight, or the word balanced.")] = None,
    method: Annotated[str | None, _option("HOW", "auto, exact or approximate.")] = None,
    max_support_vectors: Annotated[int | None, _option("N", "Cap the size of an approximate model.")] = None,
    validation: Annotated[str | None, _option("HOW", "auto, none, or a file or dataset id to validate on.")] = None,
    folds: Annotated[int | None, _option("N", "Cross-validate over N folds.")] = None,
    holdout: Annotated[float | None, _option("SHARE", "Validate on this share of the rows.")] = None,
    group: Annotated[str | None, _option("COLUMN", "With --folds or --holdout: keep its groups whole.")] = None,
    time: Annotated[str | None, _option("COLUMN", "With --folds or --holdout: validate on later rows.")] = None,
    metric: Annotated[str | None, _option("NAME", "What the search optimises, such as f1 or mae.")] = None,
    seed: Annotated[int | None, _option("N", "The seed of every random choice.")] = None,
    time_limit: Annotated[float | None, _option("SECONDS", "When the search stops.")] = None,
    probability: Annotated[bool | None, typer.Option(help="Whether to calibrate class probabilities.")] = None,
    false_alarm_rate: Annotated[float | None, _option("SHARE", "The share of normal rows to flag.")] = None,
    promote: Annotated[str | None, _option("ALIAS", "Take this alias if no worse than its holder.")] = None,
    promote_on: Annotated[str | None, _option("FILE", "The labelled rows on which the two are compared.")] = None,
    promote_target: Annotated[
        str | None, _option("COLUMN", "For an anomaly model: what marks anomalies there.")
    ] = None,
    read: Read = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what training would do.")] = False,
    wait: Annotated[bool, typer.Option(help="With --no-wait, print the job's id and return.")] = True,
    json: Json = False,
) -> None:
    """Train a model's next version, and print its report.

    A --target, or --task anomaly, is enough. An SVM option with one value is fixed, one with several (-C 1,10,100)
    is searched, and one that is left out is chosen for you. Ctrl-C cancels the job.
    """
    client = options.connect()
    svm = {"type": svm_type, "kernel": kernel, "C": cost, "gamma": gamma, "degree": degree, "coef0": coef0, "nu": nu}
    svm |= {"epsilon": epsilon, "tol": tol, "loss": loss, "multiclass": multiclass}
    scheme = _given(folds=folds, holdout=holdout, group=group, time=time)
    if validation in ("auto", "none") and scheme:
        raise typer.BadParameter(f"{validation} does not go with --{next(iter(scheme))}.", param_hint="--validation")
    if validation not in (None, "auto", "none"):
        scheme["dataset"] = options.data_in(client, str(validation))
    if (promote is None) != (promote_on is None):
        raise typer.BadParameter("Give both, or neither.", param_hint="--promote and --promote-on")
    request = _given(
        target=target,
        task=task,
        features=feature,
        ignore=ignore,
        weight=weight,
        types=options.pairs(types, "--type") or None,
        scale=scale,
        polynomial_features=polynomial_features,
        svm=_given(**{key: _grid(text) for key, text in svm.items()}, class_weight=_weights(class_weight)) or None,
        method=method,
        max_support_vectors=max_support_vectors,
        validation=scheme or validation,
        metric=metric,
        seed=seed,
        time_limit=time_limit,
        probability=probability,
        false_alarm_rate=false_alarm_rate,
        promote=_given(alias=promote, dataset=promote_on and options.data_in(client, promote_on), target=promote_target)
        or None,
        read=options.reading(read),
    )
    data = options.data_in(client, file)

    if dry_run:
        plan = client.dry_run(name, data, **request)
        (print_json if json else reports.print_plan)(plan)
        warn(plan["warnings"])
    elif not wait:
        job = client.start_training(name, data, **request)
        print_json(job) if json else say(job.id)
    else:
        with options.telling_of_cancel():
            model = client.train(name, data, **request)
        (print_json if json else reports.print_model)(model)
        if promote:
            verdict = client.job(model["job_id"])["result"]["promotion"]
            tell(f"{model.ref} {'took' if verdict['promoted'] else 'did not take'} {promote}. {verdict['detail']}")


def _given(**fields: Any) -> dict[str, Any]:
    return {field: value for field, value in fields.items() if value is not None}


def _grid(text: str | None) -> Any:
    if text is None:
        return None
    values = [_value(part.strip()) for part in text.split(",")]
    return values if len(values) > 1 else values[0]


def _weights(given: list[str] | None) -> Any:
    if given == ["balanced"]:
        return "balanced"
    return {label: _value(text) for label, text in options.pairs(given, "--class-weight").items()} or None


def _value(text: str) -> int | float | str:
    """`nan` and `inf` stay text, for the server to refuse: as JSON numbers they would be null, which means unset."""
    for kind in (int, float):
        with suppress(ValueError):
            if abs(number := kind(text)) < (2**63 if kind is int else float("inf")):
                return number
    return text
