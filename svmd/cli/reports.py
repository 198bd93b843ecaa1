"""The server's longer replies, laid out for people."""

from collections.abc import Mapping
from typing import Any

from svmd.cli.terminal import label, print_table, say, shown, when

Reply = Mapping[str, Any]

MOST_CLASSES = 12
MOST_INPUTS = 40
MOST_SHARES = 10
VALUES_WIDTH = 50
_PARAMETERS = ("C", "gamma", "degree", "coef0", "nu", "epsilon")


def svm_line(svm: Reply) -> str:
    values = [f"{name} {shown(svm[name])}" for name in _PARAMETERS if svm.get(name) is not None]
    return ", ".join([svm["type"], f"{svm['kernel']} kernel", *values])


def print_model(model: Reply) -> None:
    fit, validation = model["fit"], model["validation"]
    say(f"{model['ref']}: {_purpose(model)}", bold=True)
    say(f"SVM       {svm_line(model['svm'])}")
    if model["search"]:
        say(f"Search    the best of {len(model['search']['trials']):,} trials, by {model['search']['metric']}")
    facts = [f"{fit['support_vectors']:,} support vectors"]
    if fit["rows"] is not None:
        facts += [f"{fit['rows']:,} rows", fit["method"], f"{fit['seconds']:.1f} s"]
    say(f"Fit       {', '.join(facts)}{', not converged' if fit['converged'] is False else ''}")
    if model["false_alarm_rate"] is not None:
        say(
            f"Alarm     a score above {shown(model['threshold'])}, set for {model['false_alarm_rate']:.2%} false alarms"
        )
    _print_inputs(model["inputs"])
    if validation:
        how = f"{validation['folds']} folds" if validation["scheme"] == "folds" else "held out"
        say()
        say(f"Validation on {validation['rows']:,} rows ({how})", bold=True)
        print_metrics(validation)


def print_plan(plan: Reply) -> None:
    say(f"Training would be {_purpose(plan)}", bold=True)
    say(f"Data      {plan['rows']:,} rows, {plan['features']:,} features")
    say(f"Method    {plan['method']}. {plan['method_reason']}")
    _print_inputs(plan["inputs"])


def print_metrics(evaluation: Reply) -> None:
    columns = {"value": "metrics", "±": "spread", "baseline": "baseline"}
    given = {heading: evaluation[field] for heading, field in columns.items() if evaluation.get(field)}
    names = [name for name, value in evaluation["metrics"].items() if value is not None]
    print_table(["metric", *given], ([name, *(values.get(name) for values in given.values())] for name in names))
    if evaluation.get("confusion_matrix") and len(evaluation["classes"]) <= MOST_CLASSES:
        labels = list(map(label, evaluation["classes"]))
        say()
        counts = zip(labels, evaluation["confusion_matrix"], strict=True)
        print_table(["true \\ predicted", *labels], ([name, *row] for name, row in counts))


def print_dataset(dataset: Reply) -> None:
    say(f"{dataset['name']}: {dataset['rows']:,} rows, {len(dataset['columns']):,} columns", bold=True)
    say(f"Id {dataset['id']}, read as {dataset['reading']['format']}, uploaded {when(dataset['created_at'])}")
    say()
    print_table(
        ["column", "type", "missing", "distinct", "values"],
        ([c["name"], c["type"], c["missing"], c["distinct"], _values(c)] for c in dataset["columns"]),
    )


def print_explanation(reply: Reply) -> None:
    output = reply["output"].replace("_", " ")
    for row, shares in enumerate(reply.get("positions") or reply["contributions"]):
        answer = f"{label(reply['predictions'][row])}, " if "predictions" in reply else ""
        toward = f" (+ speaks for {label(reply['toward'][row])})" if "toward" in reply else ""
        ranked = sorted(((name, share) for name, share in shares.items() if share), key=lambda item: -abs(item[1]))
        if rest := ranked[MOST_SHARES:]:
            ranked = [*ranked[:MOST_SHARES], (f"({len(rest):,} others)", sum(share for _, share in rest))]
        if row:
            say()
        say(f"Row {row + 1:,}: {answer}{output} {shown(reply['outputs'][row])}{toward}", bold=True)
        print_table(["input", "share"], [("(typical row)", reply["base_values"][row]), *ranked])


def _purpose(model: Reply) -> str:
    if model["task"] == "anomaly":
        return "anomaly detection"
    target = f" of {model['target']}" if model["target"] else ""
    classes = f" ({_some(list(map(label, model['classes'])), MOST_CLASSES)})" if model["classes"] else ""
    return f"{model['task']}{target}{classes}"


def _print_inputs(inputs: list[Reply]) -> None:
    say(f"Inputs    {_some([given['name'] for given in inputs if given['used']], MOST_INPUTS)}")
    if unused := [f"{given['name']} ({given['reason']})" for given in inputs if not given["used"]]:
        say(f"Left out  {_some(unused, MOST_INPUTS)}")


def _values(column: Reply) -> str:
    if column["width"]:
        return f"{column['width']:,} in each row"
    if column["min"] is not None:
        return f"{shown(column['min'])} to {shown(column['max'])}"
    commonest = [label(entry["value"]) for entry in column["top"]]
    listed = " | ".join(commonest)
    return (
        listed
        if len(listed) <= VALUES_WIDTH and len(commonest) == column["distinct"]
        else f"{listed[:VALUES_WIDTH]}..."
    )


def _some(names: list[str], most: int) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
