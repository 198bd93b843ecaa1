"""A request's `svm` options as solver specs: which options count for what, and the grid that they spell."""

import itertools
import math
from dataclasses import replace
from typing import Any

from app.errors import Invalid
from app.learning.card import SvmCard
from app.learning.features import Classes
from app.learning.model import task_of
from app.learning.request import MAX_GRID_POINTS, Task, TrainRequest
from solver.spec import Spec

DEFAULT_TYPES = {"classification": "c_svc", "regression": "epsilon_svr", "anomaly": "one_class"}
TYPE_OPTIONS = {
    "c_svc": ("C", "tol", "class_weight", "loss", "multiclass"),
    "nu_svc": ("nu", "tol", "class_weight", "multiclass"),
    "epsilon_svr": ("C", "epsilon", "tol"),
    "nu_svr": ("C", "nu", "tol"),
    "one_class": ("nu", "tol"),
    "svdd": ("nu", "tol"),
    "hard_margin": ("tol", "multiclass"),
    "perceptron": ("class_weight", "multiclass"),
}
KERNEL_OPTIONS = {
    "linear": (),
    "precomputed": (),
    "rbf": ("gamma",),
    "exponential": ("gamma",),
    "poly": ("gamma", "degree", "coef0"),
    "sigmoid": ("gamma", "coef0"),
}
LOW_RANK_TYPES = ("c_svc", "epsilon_svr", "one_class", "svdd")


def options_of(spec: Spec) -> tuple[str, ...]:
    """The options that have an effect on this type and kernel."""
    return TYPE_OPTIONS[spec.type] + KERNEL_OPTIONS[spec.kernel]


def can_approximate(spec: Spec) -> bool:
    return spec.type in LOW_RANK_TYPES and spec.kernel not in ("linear", "precomputed")


def grid(request: TrainRequest, task: Task, classes: Classes, defaults: Spec, searched: bool) -> list[Spec]:
    """A spec for every combination of the given values, and for each kernel worth trying where none is given."""
    given = request.svm.given()
    if "class_weight" in given and task == "classification":
        given["class_weight"] = [_by_index(weights, classes) for weights in given["class_weight"]]
    families = []
    for svm_type in given.pop("type", [DEFAULT_TYPES[task]]):
        if task_of(svm_type) != task:
            raise Invalid(
                "wrong_task",
                f"svm.type {svm_type} is for {task_of(svm_type)}, but the task is {task}. Set task, or another type.",
            )
        for kernel in given.get("kernel") or _kernels_to_try(request, svm_type, searched):
            families.append(replace(defaults, type=svm_type, kernel=kernel))
    given.pop("kernel", None)
    _check_families(families, list(given))

    specs: list[Spec] = []
    for family in families:
        own = {name: values for name, values in given.items() if name in options_of(family)}
        if len(specs) + math.prod(map(len, own.values())) > MAX_GRID_POINTS:
            raise Invalid(
                "grid_too_large", f"The lists in svm make over {MAX_GRID_POINTS:,} combinations. Shorten them."
            )
        specs += [replace(family, **dict(zip(own, values, strict=True))) for values in itertools.product(*own.values())]
    return specs


def _kernels_to_try(request: TrainRequest, svm_type: str, searched: bool) -> list[str]:
    if svm_type == "perceptron":
        return ["linear"]
    # A given gamma means something else to each kernel, and is taken to be meant for the usual one.
    if not searched or request.svm.gamma is not None or task_of(svm_type) == "anomaly":
        return ["rbf"]
    return ["rbf", "exponential"] if request.asks_for_landmarks else ["rbf", "exponential", "linear"]


def _check_families(families: list[Spec], given: list[str]) -> None:
    kernels = {spec.kernel for spec in families}
    if "precomputed" in kernels and len(kernels) > 1:
        raise Invalid("bad_kernel", "svm.kernel lists precomputed with others, which read features. Give it alone.")
    if any(spec.type == "perceptron" and spec.kernel != "linear" for spec in families):
        raise Invalid("bad_kernel", "The perceptron is linear. Leave svm.kernel out, or choose another svm.type.")
    for name in given:
        if any(name in options_of(spec) for spec in families):
            continue
        part, table = ("kernel", KERNEL_OPTIONS) if name in KERNEL_OPTIONS["poly"] else ("type", TYPE_OPTIONS)
        chosen = ", ".join(dict.fromkeys(getattr(spec, part) for spec in families))
        takers = ", ".join(taker for taker, options in table.items() if name in options)
        raise Invalid(
            "no_effect", f"svm.{name} has no effect with svm.{part} {chosen}. Remove it, or use one of: {takers}."
        )


def _by_index(weights: Any, classes: Classes) -> Any:
    if not isinstance(weights, dict):
        return weights
    by_index = [1.0] * len(classes.labels)
    for label, weight in weights.items():
        if (index := classes.index_of(label)) is not None:
            by_index[index] = weight
    if not all(by_index):
        raise Invalid("bad_class_weight", "A grid of svm.class_weight cannot hold a weight of 0. Train it on its own.")
    return tuple(by_index)


def describe(spec: Spec, classes: Classes, gamma: float | None) -> SvmCard:
    values: dict[str, Any] = {name: gamma if name == "gamma" else getattr(spec, name) for name in options_of(spec)}
    if isinstance(spec.class_weight, tuple) and "class_weight" in values:
        names = [str(label).lower() if isinstance(label, bool) else str(label) for label in classes.labels]
        values["class_weight"] = dict(zip(names, spec.class_weight, strict=True))
    if "multiclass" in values and spec.landmarks is not None:
        values["multiclass"] = "ovr"
    return SvmCard(type=spec.type, kernel=spec.kernel, **values)
